//! Parses the command line, runs one command, and turns its outcome into an exit code.

// The standard `eprint!` and `eprintln!` panic on a closed pipe, which would lose the exit code. These take their place
// in every module below.
macro_rules! eprint {
    ($($part:tt)*) => {{ _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($part)*)); }};
}
macro_rules! eprintln {
    ($($part:tt)*) => { eprint!("{}\n", format_args!($($part)*)) };
}

mod about;
mod asm;
mod coverage;
mod diff;
mod disasm;
mod discover;
mod equiv;
mod exec;
mod extract;
mod hazards;
mod kernels;
mod optimize;
mod options;
mod prove;
mod proving;
mod report;
mod roundtrip;
mod run;
mod selfcheck;
mod show;
mod streams;
mod terms;
mod validate;

use std::ffi::OsString;
use std::io::Write;

use clap::{Parser, Subcommand};
use waveproof::Outcome;

macro_rules! examples {
    ($($line:literal),+ $(,)?) => { concat!("Examples:", $("\n  ", $line),+) };
}

/// Executable, provable semantics for AMD GPU assembly.
#[derive(Parser)]
#[command(name = "waveproof", version, long_version = about::long_version())]
#[command(after_help = examples![
    "waveproof equiv before.s after.s --arch gfx1100 --live-out v4",
    "waveproof show v_fma_f32 --arch rdna4",
    "waveproof prove my.rules",
])]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document on standard output.
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Prove two instruction sequences equal, or find an input on which they differ.
    #[command(after_help = examples![
        "waveproof equiv before.s after.s --arch gfx1100 --live-out v4",
        "waveproof equiv before.s after.s --arch rdna4 --assume 'v1.u32 < 32' --nan any",
        "waveproof equiv dag.s gisel.s --ir kernel.ll --markdown",
        "waveproof equiv old.ll new.ll --check-prefixes GFX11",
        "waveproof equiv before.mir after.mir --arch gfx942",
    ])]
    Equiv(equiv::Args),
    /// Prove that compiled code does what its LLVM IR says, or find an input on which it does not.
    #[command(after_help = examples![
        "waveproof validate kernel.ll kernel.s",
        "waveproof validate kernel.ll --llc 'llc -mcpu=gfx1100 -global-isel' --function saxpy",
        "waveproof validate llvm/test/CodeGen/AMDGPU --llc build/bin/llc --shard 1/4 --junit results.xml",
        "waveproof validate tests/ --llc 'llc -mcpu=gfx942' --against 'llc -mcpu=gfx942 -O0' --sample 200",
    ])]
    Validate(validate::Args),
    /// Prove rewrite rules on every target where they apply.
    #[command(after_help = examples![
        "waveproof prove my.rules",
        "waveproof prove rules/ --arch rdna4,cdna4 --junit results.xml",
        "waveproof prove --only lshl_add --verbose",
        "waveproof prove my.rules --suggest",
    ])]
    Prove(prove::Args),
    /// Make assembly cheaper with the rule library, and prove the result equal.
    #[command(after_help = examples![
        "waveproof optimize block.s --arch rdna3 --live-out v4",
        "waveproof optimize block.s --arch cdna3 --mode default --nan any --rules my.rules",
    ])]
    Optimize(optimize::Args),
    /// Find rewrites that would make real code cheaper, prove them, and print them as rules.
    #[command(after_help = examples![
        "waveproof discover kernel.hsaco",
        "waveproof discover shaders/ --arch gfx1100 --deadline 600 > found.rules",
        "waveproof discover llc-output/ --mode default --nan any --rules found.rules --shard 1/4",
    ])]
    Discover(discover::Args),
    /// Find missing waits and wait states.
    #[command(after_help = examples![
        "waveproof hazards kernel.hsaco",
        "waveproof hazards loop.s --arch gfx942 --fix > mended.s",
        "waveproof hazards gemm.s --lenient --surplus",
    ])]
    Hazards(hazards::Args),
    /// Run a snippet on one wave, and print its registers.
    #[command(after_help = examples![
        "echo 'v_add_f32 v0, v1, s2' | waveproof exec --arch rdna3 --lanes 2 --set v1=1.0,2.0 --set s2=0.5",
        "waveproof exec loop.s --arch cdna4 --set s0=3 --trace",
    ])]
    Exec(exec::Args),
    /// Launch a kernel from a code object, and check its buffers.
    Run(run::Args),
    /// List the chips, kernels, arguments and resources in a code object or a library.
    Kernels(kernels::Args),
    /// Check that the emulator and Z3 agree on every primitive and ALU instruction.
    #[command(after_help = examples!["waveproof selfcheck --arch rdna4 --sample 20"])]
    Selfcheck(selfcheck::Args),
    /// Print an instruction's encoding, operands and meaning.
    #[command(after_help = examples![
        "waveproof show v_div_scale_f32 --arch rdna4 --helpers",
        "waveproof show 'v_fma_f32 v0, -v1, v2, 1.0' --arch rdna3 --dot | dot -Tsvg > fma.svg",
        "waveproof show FMA.f32 --arch bifrost",
    ])]
    Show(show::Args),
    /// Compare two architectures or snapshot folders.
    #[command(after_help = examples![
        "waveproof diff rdna3 rdna4 v_min_f32",
        "waveproof diff rdna3 new-edition/",
    ])]
    Diff(diff::Args),
    /// Write an HTML reference: instructions, differences between generations, and rule verdicts.
    #[command(after_help = examples![
        "waveproof report --out reference --no-diffs --no-rules",
        "waveproof report --out reference --arch rdna3,rdna4 --only v_min",
        "waveproof report my.rules --out reference --arch rdna4",
    ])]
    Report(report::Args),
    /// Count the opcodes that have a meaning, by origin.
    #[command(after_help = examples![
        "waveproof coverage",
        "waveproof coverage --arch cdna4 --json",
    ])]
    Coverage(coverage::Args),
    /// Turn a manual or Bifrost's ISA.xml into snapshots, or check it against the built-in ones.
    #[command(after_help = examples![
        "waveproof extract rdna3.pdf --check",
        "waveproof extract rdna4.md --out new-edition/",
    ])]
    Extract(extract::Args),
    /// Assemble text in LLVM's syntax.
    #[command(after_help = examples![
        "echo 'v_mov_b32 v1, v3' | waveproof asm --arch rdna3 --hex",
        "waveproof asm kernel.s --arch gfx942 -o kernel.bin",
    ])]
    Asm(asm::Args),
    /// Disassemble raw bytes, hex or an ELF code object.
    #[command(after_help = examples![
        "echo 0303027e | waveproof disasm --arch rdna3 --hex",
        "waveproof disasm kernel.o",
    ])]
    Disasm(disasm::Args),
    /// Prove the encoder and the decoder.
    #[command(after_help = examples![
        "waveproof roundtrip --arch rdna4",
        "waveproof roundtrip --arch bifrost",
    ])]
    Roundtrip(roundtrip::Args),
    /// Print a script that completes commands and flags in a shell.
    #[command(after_help = examples![
        "waveproof completions bash > ~/.local/share/bash-completion/completions/waveproof",
        "waveproof completions fish > ~/.config/fish/completions/waveproof.fish",
    ])]
    Completions { shell: clap_complete::Shell },
}

/// The exit code for bad input or a fault. The others are those of an [`Outcome`].
const BAD_INPUT: u8 = 2;
/// How many errors in a text are shown unless the user asks to keep going.
const MOST_ERRORS: usize = 20;

/// Bad input whose errors have already been shown.
#[derive(Debug, thiserror::Error)]
#[error("the input has errors")]
struct Reported;

/// Shows the first of so many errors in a text, or all.
fn report_errors(errors: impl Iterator<Item = String>, count: usize, all: bool) {
    let (mut out, shown) = (std::io::BufWriter::new(std::io::stderr().lock()), if all { count } else { MOST_ERRORS });
    // Nothing can be done about a closed standard error.
    errors.take(shown).for_each(|error| _ = writeln!(out, "{error}"));
    if count > shown {
        _ = writeln!(out, "and {} more errors; --keep-going shows all", count - shown);
    }
}

fn run(cli: Cli) -> anyhow::Result<Outcome> {
    match cli.command {
        Command::Equiv(args) => equiv::run(args, cli.json),
        Command::Validate(args) => validate::run(args, cli.json),
        Command::Prove(args) => prove::run(args, cli.json),
        Command::Optimize(args) => optimize::run(args, cli.json),
        Command::Discover(args) => discover::run(args, cli.json),
        Command::Hazards(args) => hazards::run(args, cli.json),
        Command::Exec(args) => exec::run(args, cli.json),
        Command::Run(args) => run::run(args, cli.json),
        Command::Kernels(args) => kernels::run(args, cli.json),
        Command::Selfcheck(args) => selfcheck::run(args, cli.json),
        Command::Show(args) => show::run(args, cli.json),
        Command::Diff(args) => diff::run(args, cli.json),
        Command::Report(args) => report::run(args, cli.json),
        Command::Coverage(args) => coverage::run(args, cli.json),
        Command::Extract(args) => extract::run(args, cli.json),
        Command::Asm(args) => asm::run(args, cli.json),
        Command::Disasm(args) => disasm::run(args, cli.json),
        Command::Roundtrip(args) => roundtrip::run(args, cli.json),
        Command::Completions { shell } => about::completions(shell, cli.json),
    }
}

/// A message may quote its input, which may be one enormous line. The place is at the start, and the cause at the end.
fn abridged(line: &str) -> String {
    const KEPT_BYTES: usize = 500;
    if line.len() <= 3 * KEPT_BYTES {
        return line.to_owned();
    }
    let (start, end) = (line.floor_char_boundary(KEPT_BYTES), line.floor_char_boundary(line.len() - KEPT_BYTES));
    format!("{} ... {}", &line[..start], &line[end..])
}

/// Runs a command line, which starts with the program's name, and gives the exit code.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    match run(Cli::parse_from(words)) {
        Ok(outcome) => outcome as u8,
        Err(error) if error.is::<Reported>() => BAD_INPUT,
        Err(error) => {
            format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", abridged(line)));
            BAD_INPUT
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        let root = Cli::command();
        for command in root.get_subcommands().chain([&root]) {
            let name = command.get_name();
            let help = command.get_after_help().unwrap_or_else(|| panic!("{name} has no example")).to_string();
            assert!(help.starts_with("Example") && help.lines().count() > 1, "{name}: {help}");
            for line in help.lines().skip(1) {
                let words = shlex::split(line).unwrap();
                let mut stages = words.split(|word| word == "|" || word == ">");
                let ours = stages.find(|stage| stage[0] == "waveproof").unwrap();
                assert!(ours.iter().take(2).any(|word| word == name), "{name}: {line}");
                Cli::try_parse_from(ours).unwrap_or_else(|error| panic!("{line}\n{error}"));
            }
        }
    }
}
