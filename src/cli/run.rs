//! `waveproof run`: a kernel, launched as a file says.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use waveproof::emulator::{Kernel, Launch, LaunchError, Selection, Statistics, Stream};
use waveproof::files::{label, write_together};
use waveproof::launch::{Check, Job, LaunchFile, finding_json, profile_json, profile_text};
use waveproof::{Arch, Outcome, TargetError};

use super::options::EmulatorArgs;
use super::streams::{FILES, print, print_json, tracer};

const TRACING: [&str; 5] = ["trace", "trace_workgroup", "trace_wave", "trace_at", "trace_memory"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  waveproof run saxpy.o --launch launch.json --out results
  waveproof run saxpy.o --launch launch.json --trace-workgroup 2 --trace-at saxpy.cl:3
  waveproof run libsolver.so --launch launch.json --arch gfx942 --stats")]
pub(super) struct Args {
    /// A linked or relocatable code object, an offload bundle, or a library or a program with HIP code in it.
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
    /// Which chip's or architecture's code to take from a bundle [default: the launch file's `mcpu`].
    #[arg(long, value_name = "A", value_parser = chip)]
    arch: Option<String>,
    /// Also look for races, missing waits, unwritten values and registers beyond the descriptor.
    #[arg(long, conflicts_with_all = TRACING)]
    sanitize: bool,
    /// Also count the instruction mix, active lanes, LDS bank conflicts and cache lines.
    #[arg(long, conflicts_with_all = TRACING, conflicts_with = "sanitize")]
    stats: bool,
    /// Let the waves of each workgroup take turns in another order, which N decides.
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    emulator: EmulatorArgs,
    /// Trace only this workgroup.
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',')]
    trace_workgroup: Vec<u32>,
    /// Trace only the wave with this number in its workgroup.
    #[arg(long, value_name = "N")]
    trace_wave: Option<u32>,
    /// Trace only the instructions at FILE:LINE, at 0xADDRESS, or in 0xFROM..0xTO.
    #[arg(long, value_name = "PLACE")]
    trace_at: Option<String>,
    /// Trace only the accesses to a buffer such as arg2, an element such as 'arg2[3,5]', or 0xADDRESS.
    #[arg(long, value_name = "PLACE")]
    trace_memory: Option<String>,
}

fn chip(name: &str) -> Result<String, TargetError> {
    name.parse::<Arch>().map(|_| name.to_owned())
}

impl Args {
    fn settings(&self, launch: Launch) -> Launch {
        let launch = launch.threads(self.threads.map_or(0, usize::from)).executor(self.emulator.executor());
        let launch = self.emulator.budget.into_iter().fold(launch, Launch::budget);
        self.seed.into_iter().fold(launch, Launch::seed).sanitize(self.sanitize)
    }

    /// What to trace, if anything.
    fn selection(&self, job: &Job, kernel: &Kernel) -> Result<Option<Selection>> {
        let mut selection = self.trace_wave.into_iter().fold(Selection::all(), Selection::wave);
        ensure!(self.trace_workgroup.len() <= 3, "--trace-workgroup takes one to three numbers");
        if !self.trace_workgroup.is_empty() {
            selection = selection.workgroup([0, 1, 2].map(|axis| self.trace_workgroup.get(axis).copied().unwrap_or(0)));
        }
        if let Some(place) = &self.trace_at {
            selection =
                selection.instructions(kernel.instructions_at(place).map_err(|why| anyhow!("--trace-at: {why}"))?);
        }
        if let Some(place) = &self.trace_memory {
            selection = selection.memory(job.addresses(kernel, place).context("--trace-memory")?);
        }
        Ok(Some(selection).filter(|selection| self.emulator.trace || *selection != Selection::all()))
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let file = LaunchFile::read(&FILES, &args.launch)?;
    file.unknown_keys()
        .for_each(|key| eprintln!("warning: {}: the key `{key}` means nothing here", label(&args.launch)));
    let object = FILES.read(&args.code_object)?;
    let load = || file.kernel_for_chip(&object, args.arch.as_deref());
    let kernel = load().with_context(|| label(&args.code_object))?;
    let mut job = file.prepare(&FILES)?;
    let selection = args.selection(&job, &kernel)?;
    job.launch = args.settings(job.launch);
    if selection.is_none() {
        job.launch = job.launch.show_progress("--budget");
    }
    // Standard output is for the one JSON document, so what the kernel prints goes into that.
    let printed = Arc::new(Mutex::new(String::new()));
    let lock = |printed: &Mutex<String>| std::mem::take(&mut *printed.lock().unwrap_or_else(PoisonError::into_inner));
    if json {
        let printed = printed.clone();
        job.launch = job.launch.output(move |stream, text| match stream {
            Stream::Output => *printed.lock().unwrap_or_else(PoisonError::into_inner) += text,
            Stream::Error => eprint!("{text}"),
        });
    }
    let names = job.buffers().map(|(name, _)| format!("{name}.bin"));
    let outputs = args.out.as_deref().map(|out| FILES.claim_in(out, names)).transpose()?.unwrap_or_default();
    let mut profile = None;
    let end = job.run(&kernel, |device, launch| match &selection {
        Some(selection) => device.trace_only(&kernel, launch, selection, tracer()),
        None if args.stats => device.profile(&kernel, launch).map(|(statistics, counts)| {
            profile = Some(counts);
            statistics
        }),
        None => device.launch(&kernel, launch),
    });
    let printed = lock(&printed);
    let (statistics, findings) = match end {
        Err(LaunchError::Findings(findings)) => (findings.end.clone().ok(), Some(findings)),
        end => (Some(end.inspect_err(|_| eprint!("{printed}"))?), None),
    };
    let (name, target) = (kernel.plain_name(), kernel.target());
    let mut document = json!({
        "kernel": kernel.name(), "arch": target.arch().to_string(), "wave": target.wave().lanes(), "output": printed,
    });
    let (mut text, mut matches) = (String::new(), false);
    // After a fault there are only the findings, which may be what explains it.
    if let Some(Statistics { workgroups, instructions, .. }) = statistics {
        write_together(&Vec::from_iter(outputs.iter().zip(job.buffers().map(|(_, bytes)| bytes))))?;
        let checks = job.explain(load)?;
        matches = checks.iter().all(Check::matches);
        text += &format!("{name} on {target}: {workgroups} workgroups, {instructions} wave-instructions\n");
        text.extend(checks.iter().map(|check| format!("{check}\n")));
        (document["workgroups"], document["instructions"]) = (workgroups.into(), instructions.into());
        (document["matches"], document["checked"]) = (matches.into(), checks.iter().map(Check::json).collect());
    }
    if let Some(profile) = profile {
        text += &profile_text(&profile);
        document["stats"] = profile_json(&profile);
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
