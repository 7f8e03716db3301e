//! Parses the command line, runs one command, and turns its outcome into an exit code.

mod asm;
mod bifrost;
mod coverage;
mod dataflow;
mod diff;
mod disasm;
mod equiv;
mod exec;
mod extract;
mod files;
mod launch;
mod optimize;
mod options;
mod prove;
mod proving;
mod roundtrip;
mod selfcheck;
mod show;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Executable, provable semantics for AMD GPU assembly.
#[derive(Parser)]
#[command(name = "waveproof", version)]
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
    Equiv(equiv::Args),
    /// Prove rewrite rules on every target where they apply.
    Prove(prove::Args),
    /// Make assembly cheaper with the rule library, and prove the result equal.
    Optimize(optimize::Args),
    /// Run a snippet on one wave, and print its registers.
    Exec(exec::Args),
    /// Launch a kernel from a code object, and check its buffers.
    Run(launch::Args),
    /// Check that the emulator and Z3 agree on every primitive and ALU instruction.
    Selfcheck(selfcheck::Args),
    /// Print an instruction's encoding, operands and meaning.
    Show(show::Args),
    /// Compare two architectures or snapshot folders.
    Diff(diff::Args),
    /// Count the opcodes that have a meaning, by origin.
    Coverage(coverage::Args),
    /// Turn a manual or Bifrost's ISA.xml into snapshots, or check it against the built-in ones.
    Extract(extract::Args),
    /// Assemble text in LLVM's syntax.
    Asm(asm::Args),
    /// Disassemble raw bytes, hex or an ELF code object.
    Disasm(disasm::Args),
    /// Prove the encoder and the decoder.
    Roundtrip(roundtrip::Args),
}

/// How a command ended. An `Err` in its place means bad input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Success = 0,
    /// Something was refuted, or a check found a difference.
    Differs = 1,
    /// The command has already reported what was wrong.
    BadInput = 2,
    Unknown = 3,
}

fn run(cli: Cli) -> anyhow::Result<Outcome> {
    match cli.command {
        Command::Equiv(args) => equiv::run(args, cli.json),
        Command::Prove(args) => prove::run(args, cli.json),
        Command::Optimize(args) => optimize::run(args, cli.json),
        Command::Exec(args) => exec::run(args, cli.json),
        Command::Run(args) => launch::run(args, cli.json),
        Command::Selfcheck(args) => selfcheck::run(args, cli.json),
        Command::Show(args) => show::run(args, cli.json),
        Command::Diff(args) => diff::run(args, cli.json),
        Command::Coverage(args) => coverage::run(args, cli.json),
        Command::Extract(args) => extract::run(args, cli.json),
        Command::Asm(args) => asm::run(args, cli.json),
        Command::Disasm(args) => disasm::run(args, cli.json),
        Command::Roundtrip(args) => roundtrip::run(args, cli.json),
    }
}

pub(crate) fn main() -> ExitCode {
    let outcome = run(Cli::parse()).unwrap_or_else(|error| {
        let closed_pipe =
            error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe);
        if closed_pipe {
            return Outcome::Success;
        }
        eprintln!("error: {error:#}");
        Outcome::BadInput
    });
    ExitCode::from(outcome as u8)
}
