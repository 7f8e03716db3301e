//! The builders from outside: against the assembler, the prover, the emulator and LLVM's tools.

mod helpers;
mod kernels;
mod operands;
mod structure;

use waveproof::builder::amd::Builder;
use waveproof::builder::{Error, ErrorKind};

/// The kind and the message of a builder's first mistake.
#[track_caller]
fn mistake(b: &Builder) -> (ErrorKind, String) {
    let Error { kind, message, .. } = b.finish().expect_err("a mistake");
    (kind, message)
}
