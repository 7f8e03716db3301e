//! `waveproof run`: a kernel, launched as a file says.

mod arguments;
mod element;
mod file;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use arguments::Arguments;
use file::LaunchFile;
use serde_json::{Value, json};
use waveproof::Arch;
use waveproof::emulator::{Device, Kernel, Launch, LaunchError, Module, Progress, Statistics};

use super::options::EmulatorArgs;
use super::{Outcome, files};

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

fn kernel(args: &Args, file: &LaunchFile) -> Result<Kernel> {
    let bytes = files::read_bytes(Some(&args.code_object))?;
    let wanted = file.mcpu.as_deref().map(str::parse::<Arch>).transpose()?;
    let module = match (args.arch, wanted) {
        (Some(arch), _) => Module::load_for(&bytes, arch),
        // The target comes from the code, so one launch file serves every target; `mcpu` chooses within a bundle.
        (None, Some(arch)) => Module::load(&bytes).or_else(|_| Module::load_for(&bytes, arch)),
        (None, None) => Module::load(&bytes),
    }?;
    match (&file.kernel, module.kernels()) {
        (Some(name), _) => Ok(module.kernel(name)?.clone()),
        (None, [only]) => Ok(only.clone()),
        (None, all) => bail!("it has {} kernels, and the launch file names none", all.len()),
    }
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
    let label = files::label(Some(&args.launch));
    let file = LaunchFile::parse(&label, &files::read_text(Some(&args.launch))?)?;
    file.unknown_keys().for_each(|key| eprintln!("warning: {label}: the key `{key}` means nothing here"));
    let kernel = kernel(&args, &file).with_context(|| files::label(Some(&args.code_object)))?;
    let folder = args.launch.parent().unwrap_or(Path::new(""));
    let read = |name: &Path| files::read_bytes(Some(&folder.join(name)));
    let mut arguments = Arguments { read: &read, device: Device::new(), buffers: Vec::new() };
    let launch = arguments.launch(&file).context(label)?;
    let launch = launch.threads(args.threads.map_or(0, usize::from)).executor(args.emulator.executor());
    let launch = args.emulator.budget.into_iter().fold(launch, Launch::budget);
    let Arguments { mut device, buffers, .. } = arguments;
    let names = buffers.iter().map(|placed| format!("{}.bin", placed.name));
    let outputs = args.out.as_deref().map(|out| files::claim_in(out, names)).transpose()?.unwrap_or_default();
    let Statistics { workgroups, instructions, .. } = if args.emulator.trace {
        device.trace(&kernel, &launch, files::tracer())
    } else if std::io::stderr().is_terminal() {
        watched(&mut device, &kernel, launch)
    } else {
        device.launch(&kernel, &launch)
    }?;
    files::write_together(&Vec::from_iter(
        outputs.iter().zip(buffers.iter().map(|placed| device.read(placed.buffer))),
    ))?;
    let checks: Vec<_> = buffers.iter().filter_map(|placed| placed.check(device.read(placed.buffer))).collect();
    let (name, target, matches) = (kernel.name(), kernel.target(), checks.iter().all(|check| check.matches));
    if json {
        files::print_json(&json!({
            "kernel": name, "arch": target.arch().to_string(), "wave": target.wave().lanes(),
            "workgroups": workgroups, "instructions": instructions, "matches": matches,
            "checked": Value::from_iter(checks.into_iter().map(|check| check.json)),
        }))?;
    } else {
        let lines: String = checks.iter().map(|check| format!("{}\n", check.line)).collect();
        files::print(format!(
            "{name} on {target}: {workgroups} workgroups, {instructions} wave-instructions\n{lines}"
        ))?;
    }
    Ok(if matches { Outcome::Success } else { Outcome::Differs })
}
