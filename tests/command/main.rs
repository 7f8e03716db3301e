//! The command as scripts and people use it, and the manual's examples.

mod assembly;
mod bifrost;
mod browser;
mod catalog;
mod hazards;
mod hostile;
mod manners;
mod manual;
mod older;
mod proving;
mod released;
mod report;
mod rough;
mod snippets;

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Output};

use waveproof::builder::amd::{KERNARG, Kernel, TEMP};

fn waveproof(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
    command.current_dir(folder).env("WAVEPROOF_CACHE", folder.join("cache")).args(args);
    command
}

/// Standard output, once the exit code has been checked.
#[track_caller]
fn ends_with(code: i32, command: &mut Command) -> String {
    let output: Output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The exit code, standard output and standard error, for arguments that are separated by spaces.
fn run_for_bytes(folder: &Path, arguments: &str, input: impl AsRef<[u8]>) -> (i32, Vec<u8>, String) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    let output = waveproof(folder, &Vec::from_iter(arguments.split(' '))).stdin(file).output().unwrap();
    (output.status.code().unwrap(), output.stdout, String::from_utf8(output.stderr).unwrap())
}

fn run(folder: &Path, arguments: &str, input: &str) -> (i32, String, String) {
    let (code, output, errors) = run_for_bytes(folder, arguments, input);
    (code, String::from_utf8(output).unwrap(), errors)
}

/// A kernel for RDNA3 that stores 7 so many bytes into its one buffer.
fn code_object(offset: u32) -> Vec<u8> {
    let b = waveproof::builder::rdna3::Builder::new();
    let base = b.s_load_b64(TEMP, KERNARG, 0);
    b.global_store_b32(b.v_mov_b32(TEMP, offset), b.v_mov_b32(TEMP, 7), base);
    b.s_endpgm();
    b.finish().unwrap().elf(&Kernel::new("store").buffer())
}
