//! `waveproof run`: a kernel, launched as a file says.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use waveproof::emulator::{Device, Kernel, Launch, LaunchError, Progress, Statistics};
use waveproof::files::{label, write_together};
use waveproof::launch::{Check, LaunchFile, finding_json};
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
    /// Also look for races, missing waits, unwritten values and registers beyond the descriptor.
    #[arg(long, conflicts_with = "trace")]
    sanitize: bool,
    /// Let the waves of each workgroup take turns in another order, which N decides.
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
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
    let launch = args.seed.into_iter().fold(launch, Launch::seed).sanitize(args.sanitize);
    let names = job.buffers().map(|(name, _)| format!("{name}.bin"));
    let outputs = args.out.as_deref().map(|out| FILES.claim_in(out, names)).transpose()?.unwrap_or_default();
    let end = if args.emulator.trace {
        job.device.trace(&kernel, &launch, tracer())
    } else if std::io::stderr().is_terminal() {
        watched(&mut job.device, &kernel, launch)
    } else {
        job.device.launch(&kernel, &launch)
    };
    let (statistics, findings) = match end {
        Err(LaunchError::Findings(findings)) => (findings.end.clone().ok(), Some(findings)),
        end => (Some(end?), None),
    };
    let (name, target) = (kernel.name(), kernel.target());
    let mut document = json!({"kernel": name, "arch": target.arch().to_string(), "wave": target.wave().lanes()});
    let (mut text, mut matches) = (String::new(), false);
    // After a fault there are only the findings, which may be what explains it.
    if let Some(Statistics { workgroups, instructions, .. }) = statistics {
        write_together(&Vec::from_iter(outputs.iter().zip(job.buffers().map(|(_, bytes)| bytes))))?;
        let checks = job.check();
        matches = checks.iter().all(Check::matches);
        text += &format!("{name} on {target}: {workgroups} workgroups, {instructions} wave-instructions\n");
        text.extend(checks.iter().map(|check| format!("{check}\n")));
        (document["workgroups"], document["instructions"]) = (workgroups.into(), instructions.into());
        (document["matches"], document["checked"]) = (matches.into(), checks.iter().map(Check::json).collect());
    }
    if args.sanitize {
        text += &findings.as_ref().map_or("no findings\n".into(), |findings| format!("{findings}\n"));
        document["findings"] = findings.iter().flat_map(|findings| &findings.list).map(finding_json).collect();
        document["more_findings"] = findings.as_ref().is_some_and(|findings| findings.is_cut).into();
        document["fault"] = findings.as_ref().and_then(|it| it.end.as_ref().err()).map(ToString::to_string).into();
    }
    if json { print_json(&document) } else { print(text) }?;
    Ok(if matches && findings.is_none() { Outcome::Success } else { Outcome::Differs })
}
