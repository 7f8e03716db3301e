//! `waveproof show`: one instruction, for a person.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use waveproof::catalog::{BifrostDescription, Description, dataflow, describe, describe_bifrost};
use waveproof::{Mode, Outcome, Target, WaveSize};

use super::options::AnyArch;
use super::streams::print_either;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A mnemonic, with or without _e32 or _e64. With --dot, a whole instruction will do too.
    name: String,
    /// An architecture such as rdna3 or cdna2, an LLVM name such as gfx1100, or bifrost.
    #[arg(long, value_name = "A")]
    arch: AnyArch,
    /// Lanes in a wave [default: 32 where the chip has it, or else 64].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Draw what the instruction computes, in Graphviz's language.
    #[arg(long)]
    dot: bool,
    /// With --dot, the float settings to draw it in. What is not named stays a variable.
    #[arg(long, value_name = "M", default_value = "default", requires = "dot")]
    mode: Mode,
    /// Also print the helpers that it calls.
    #[arg(long)]
    helpers: bool,
}

fn print_all<D: ToString>(all: &[D], document: fn(&D) -> Value, last_words: &str, json: bool) -> Result<()> {
    let text = Vec::from_iter(all.iter().map(D::to_string)).join("\n") + last_words;
    print_either(json, || json!({"instructions": Value::from_iter(all.iter().map(document))}), text)
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    match args.arch {
        AnyArch::Amd(arch) if args.dot => {
            let dot = dataflow(Target::with_wave(arch, args.wave)?, &args.name, args.mode)?;
            print_either(json, || json!({"dot": dot}), &dot)?;
        }
        AnyArch::Amd(arch) => {
            let all = describe(Target::with_wave(arch, args.wave)?, &args.name, args.helpers)?;
            print_all(&all, Description::json, "", json)?;
        }
        AnyArch::Bifrost => {
            let is_plain = !args.dot && !args.helpers && args.wave.is_none();
            ensure!(is_plain, "--dot, --helpers and --wave are about semantics, and Bifrost's table has none");
            let last_words = "\nBifrost's table has encodings and no semantics.\n";
            print_all(&describe_bifrost(&args.name)?, BifrostDescription::json, last_words, json)?;
        }
    }
    Ok(Outcome::Success)
}
