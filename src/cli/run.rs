//! `waveproof run`: a kernel, launched as a file says.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use waveproof::emulator::{Device, Kernel, Launch, LaunchError, Progress, Statistics};
use waveproof::files::{label, write_together};
use waveproof::launch::{Check, LaunchFile};
use waveproof::{Arch, Outcome};

use super::options::EmulatorArgs;
use super::streams::{FILES, print, print_json, tracer};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  waveproof run saxpy.o --launch launch.json --out results")]
pub(super) struct Args {
    /// A linked or relocatable code object, or an offload bundle.
    code_object: PathBuf,
    /// The grid and the arguments, as JSON.
    #[arg(long, value_name = "FILE")]
    launch: PathBuf,
    /// Write each buffer to DIR/arg<i>.bin.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run workgroups on N threads; 1 gives the same results every time [default: one for each core].
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Which code to take from a bundle [default: the launch file's `mcpu`].
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    #[command(flatten)]
    emulator: EmulatorArgs,
}

/// Launches, and once that has taken a second, counts the workgroups on the terminal.
fn watched(device: &mut Device<'_>, kernel: &Kernel, launch: Launch) -> Result<Statistics, LaunchError> {
    let (progress, (running, ended)) = (Arc::new(Progress::default()), mpsc::channel::<()>());
    let launch = launch.progress(progress.clone());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = Duration::from_secs(1);
            while ended.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                let (done, total) = progress.workgroups();
                eprint!("\r{done} of {total} workgroups");
                pause = Duration::from_millis(200);
            }
            eprint!("\r\x1b[K");
        });
        let _running = running;
        device.launch(kernel, &launch)
    })
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let file = LaunchFile::read(&FILES, &args.launch)?;
    file.unknown_keys()
        .for_each(|key| eprintln!("warning: {}: the key `{key}` means nothing here", label(&args.launch)));
    let kernel = file.kernel(&FILES.read(&args.code_object)?, args.arch).with_context(|| label(&args.code_object))?;
    let mut job = file.prepare(&FILES)?;
    let launch = job.launch.clone().threads(args.threads.map_or(0, usize::from)).executor(args.emulator.executor());
    let launch = args.emulator.budget.into_iter().fold(launch, Launch::budget);
    let names = job.buffers().map(|(name, _)| format!("{name}.bin"));
    let outputs = args.out.as_deref().map(|out| FILES.claim_in(out, names)).transpose()?.unwrap_or_default();
    let Statistics { workgroups, instructions, .. } = if args.emulator.trace {
        job.device.trace(&kernel, &launch, tracer())
    } else if std::io::stderr().is_terminal() {
        watched(&mut job.device, &kernel, launch)
    } else {
        job.device.launch(&kernel, &launch)
    }?;
    write_together(&Vec::from_iter(outputs.iter().zip(job.buffers().map(|(_, bytes)| bytes))))?;
    let checks = job.check();
    let (name, target, matches) = (kernel.name(), kernel.target(), checks.iter().all(Check::matches));
    if json {
        print_json(&json!({
            "kernel": name, "arch": target.arch().to_string(), "wave": target.wave().lanes(),
            "workgroups": workgroups, "instructions": instructions, "matches": matches,
            "checked": Value::from_iter(checks.iter().map(Check::json)),
        }))?;
    } else {
        let lines: String = checks.iter().map(|check| format!("{check}\n")).collect();
        print(format!("{name} on {target}: {workgroups} workgroups, {instructions} wave-instructions\n{lines}"))?;
    }
    Ok(if matches { Outcome::Success } else { Outcome::Differs })
}
