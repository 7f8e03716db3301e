//! `waveproof hazards`: missing waits and wait states.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use waveproof::files::label;
use waveproof::hazards::{self, HazardError, Options, Rigour};
use waveproof::{Arch, Outcome, WaveSize};

use super::streams::{FILES, print, print_either, print_json};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Assembly, a listing, a code object or a bundle.
    #[arg(default_value = "-")]
    file: PathBuf,
    /// An architecture such as rdna3 or cdna2, or an LLVM name such as gfx1100 [default: what the file names].
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: what the file shows, or else the smaller that the chip has].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Print the mended assembly, and the findings on standard error.
    #[arg(long)]
    fix: bool,
    /// Also list the waits and nops that are stronger than needed.
    #[arg(long)]
    surplus: bool,
    /// Leave out the disputed rules, which LLVM keeps and AMD's hand-written kernels do not.
    #[arg(long, conflicts_with = "strict")]
    lenient: bool,
    /// Also report what is wrong only in some surroundings, such as a snippet that ends before its load does.
    #[arg(long)]
    strict: bool,
    /// The code may run with XNACK on [default: if its target says xnack+].
    #[arg(long)]
    xnack: bool,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let (file, input) = (label(&args.file), FILES.read(&args.file)?);
    let mut options = Options::default();
    (options.arch, options.wave, options.xnack, options.surplus) = (args.arch, args.wave, args.xnack, args.surplus);
    options.rigour = match (args.lenient, args.strict) {
        (true, _) => Rigour::Lenient,
        (_, true) => Rigour::Cautious,
        _ => Rigour::Usual,
    };
    let report = match hazards::check(&input, &options) {
        Err(HazardError::NoArch) => bail!("{file} does not name its chip, so --arch is needed"),
        Err(HazardError::Assembly(error)) => bail!("{file}:{error}"),
        other => other.with_context(|| file.clone())?,
    };
    let mended = args.fix.then(|| hazards::fix(&input, &options)).transpose().with_context(|| file.clone())?;
    match (json, &mended) {
        (_, None) => print_either(json, || &report, &report)?,
        (true, Some(text)) => {
            let mut document = serde_json::to_value(&report)?;
            document["assembly"] = text.as_str().into();
            print_json(&document)?;
        }
        (false, Some(text)) => {
            eprint!("{report}");
            print(text)?;
        }
    }
    if !json && report.findings.iter().any(|finding| finding.disputed) {
        eprintln!("note: --lenient leaves out the disputed rules");
    }
    Ok(Outcome::of(!report.findings.is_empty() && !args.fix, !report.unchecked.is_empty()))
}
