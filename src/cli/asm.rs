//! `waveproof asm`: assembly text to bytes or hex.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use waveproof::Outcome;
use waveproof::assembly::Assembled;
use waveproof::files::{has_extension, is_stdin, label};

use super::options::TargetArgs;
use super::streams::{FILES, print, print_json};
use super::{Reported, report_errors};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Assembly in LLVM's syntax, or the output of llc, clang -S or llvm-objdump -d.
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    /// Write one instruction a line, as hex digits in memory order.
    #[arg(long)]
    hex: bool,
    /// Write the output despite errors. With --hex, a bad instruction gives the line `error`.
    #[arg(long)]
    keep_going: bool,
    /// Write to this file instead of standard output.
    #[arg(short, long, value_name = "OUT")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let (target, out) = (args.target.target()?, args.out.as_deref().filter(|path| !is_stdin(path)));
    if !args.hex && !json && out.is_none() && std::io::stdout().is_terminal() {
        bail!("the output is binary; use --hex or -o FILE");
    }
    let text = FILES.read_text(&args.file)?;
    let output = out.map(|path| FILES.claim(path)).transpose()?;
    // After `-o`, a pattern such as `*.s` makes the first source the output.
    if let Some(path) = out.filter(|path| has_extension(path, &["s", "asm"]) && path.is_file()) {
        bail!("{} is named like assembly, and would be lost; remove it or write elsewhere", path.display());
    }
    let assembled = Assembled::new(target, &text);
    let errors = assembled.count_errors();
    report_errors(assembled.errors(&label(&args.file)), errors, args.keep_going);
    if let Some(what) = assembled.unresolved() {
        eprintln!("warning: {what}, and left as 0");
    }
    if errors == 0 || args.keep_going {
        let hex = args.hex.then(|| assembled.hex_lines(args.keep_going));
        let bytes = hex.as_ref().map_or(assembled.bytes(), String::as_bytes);
        match output {
            Some(output) => output.write(bytes)?,
            None if json => {}
            None => print(bytes)?,
        }
    }
    if json {
        print_json(&assembled)?;
    }
    if errors == 0 { Ok(Outcome::Success) } else { Err(Reported.into()) }
}
