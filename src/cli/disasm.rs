//! `waveproof disasm`: raw bytes, hex or an ELF code object to assembly text.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use waveproof::assembly::Listed;
use waveproof::files::label;
use waveproof::{Arch, Outcome, Target, WaveSize};

use super::streams::{FILES, print, print_json};
use super::{Reported, report_errors};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Machine code, an ELF code object, or a bundle or a library with some.
    #[arg(default_value = "-")]
    file: PathBuf,
    /// An architecture such as rdna3 or cdna2, or an LLVM name such as gfx1100. An ELF file names its own.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: that of an ELF file's first kernel, or the smaller that the chip has].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Read one instruction a line, as hex digits in memory order.
    #[arg(long)]
    hex: bool,
    /// With --hex, print the line `error` for a bad instruction and go on.
    #[arg(long)]
    keep_going: bool,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let (file, bytes) = (label(&args.file), FILES.read(&args.file)?);
    let target = || {
        let arch = args.arch.context("--arch is needed unless the input is an ELF file")?;
        anyhow::Ok(Target::with_wave(arch, args.wave)?)
    };
    let listed = match (Listed::is_object(&bytes), args.hex) {
        (true, true) => bail!("{file} is an ELF file, not hex; leave --hex out"),
        (true, false) => Listed::of_object(&bytes, args.arch, args.wave).context(file.clone())?,
        (false, true) => Listed::of_hex(target()?, &waveproof::files::text(&bytes), args.keep_going),
        (false, false) => Listed::of_code(target()?, &bytes),
    };
    report_errors(listed.errors(&file), listed.count_errors(), args.keep_going);
    if let Some((offset, why)) = listed.undecoded.first() {
        eprintln!("error: {file}: cannot decode {} dwords, the first at {offset:#x}: {why}", listed.undecoded.len());
        if bytes.iter().all(|byte| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace()) {
            eprintln!("note: the input looks like hex digits; --hex reads those");
        }
    }
    if json {
        print_json(&listed.json())?;
    } else if listed.count_errors() == 0 || args.keep_going {
        print(&listed.text)?;
    }
    if listed.count_errors() + listed.undecoded.len() == 0 { Ok(Outcome::Success) } else { Err(Reported.into()) }
}
