//! The `waveproof` command.

fn main() -> std::process::ExitCode {
    waveproof::cli::main(std::env::args_os()).into()
}
