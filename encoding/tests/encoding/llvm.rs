//! Runs LLVM's tools as the oracle.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use waveproof_encoding::{Codec, parse_hex};

/// Stands between the cases of one run.
const MARKER: (&str, [u8; 4]) = ("s_nop 0x3039", [0x39, 0x30, 0x80, 0xbf]);

/// What a program prints for this input, unless it cannot be run or crashes.
pub(crate) fn run(program: &str, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let mut file = tempfile::tempfile().ok()?;
    file.write_all(input).and_then(|()| file.rewind()).ok()?;
    let mut command = Command::new(program);
    command.args(arguments).env("LLVM_DISABLE_SYMBOLIZATION", "1").stdin(file).stderr(Stdio::null());
    let output = command.output().ok()?;
    matches!(output.status.code(), Some(0 | 1)).then_some(output.stdout)
}

/// Runs `llvm-mc` for the codec's target, with 16-bit operands as halves.
pub(crate) fn mc(codec: &Codec<'_>, mode: &str, input: &str) -> Option<Vec<u8>> {
    let arch = codec.isa().arch();
    let chip = format!("-mcpu={}", arch.chips()[0]);
    let features = format!(
        "-mattr=+wavefrontsize{}{}",
        codec.wave(),
        if !arch.has(waveproof_semantics::Feature::HalfRegisters) { "" } else { ",+real-true16" }
    );
    run("llvm-mc-22", &["-triple=amdgcn-amd-amdhsa", &chip, &features, mode], input.as_bytes())
}

/// The first line that `llvm-mc` prints for each case. A case that makes it crash is found by halving, and has none.
fn answers(codec: &Codec<'_>, mode: &str, cases: &[String], marker: &str) -> Vec<Option<String>> {
    let input: String = cases.iter().flat_map(|case| [case, "\n", marker, "\n"]).collect();
    let output = mc(codec, mode, &input).unwrap_or_default();
    let (mut all, mut current) = (Vec::new(), None);
    for line in String::from_utf8_lossy(&output).lines().map(str::trim) {
        if line.starts_with(MARKER.0) {
            all.push(current.take());
        } else if current.is_none() && !line.is_empty() && !line.starts_with('.') {
            current = Some(line.to_owned());
        }
    }
    match cases.len() {
        count if count == all.len() => all,
        1 => vec![None],
        count => cases.chunks(count.div_ceil(2)).flat_map(|half| answers(codec, mode, half, marker)).collect(),
    }
}

/// Bytes as `llvm-mc` reads them. It decodes nothing across the brackets.
pub(crate) fn bracketed(bytes: &[u8]) -> String {
    format!("[{}]", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(","))
}

/// LLVM's text for each instruction.
pub(crate) fn disassemble(codec: &Codec<'_>, instructions: &[Vec<u8>]) -> Vec<Option<String>> {
    let cases: Vec<String> = instructions.iter().map(|bytes| bracketed(bytes)).collect();
    cases.chunks(20_000).flat_map(|cases| answers(codec, "--disassemble", cases, &bracketed(&MARKER.1))).collect()
}

/// LLVM's bytes for each line.
pub(crate) fn assemble(codec: &Codec<'_>, lines: &[String]) -> Vec<Option<Vec<u8>>> {
    let bytes = |answer: Option<String>| {
        let mut bytes = Vec::new();
        parse_hex(answer?.split_once("encoding:")?.1, &mut bytes).ok().map(|()| bytes)
    };
    answers(codec, "-show-encoding", lines, MARKER.0).into_iter().map(bytes).collect()
}
