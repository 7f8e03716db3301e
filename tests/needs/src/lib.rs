//! What tests need from outside. A test with `#[needs::env(WAVEPROOF_DATA)]` or `#[needs::executable("llc-22")]` is
//! counted as ignored if that was missing when it was compiled. With `--include-ignored` it runs, and fails.

use std::path::{Path, PathBuf};

pub use test_with::{env, executable};

/// A file or a folder of the outside data. A relative `WAVEPROOF_DATA` starts at the workspace.
pub fn data(path: &str) -> PathBuf {
    // Reading it at compile time makes Cargo compile the tests again when it changes.
    let Some(root) = option_env!("WAVEPROOF_DATA") else { panic!("WAVEPROOF_DATA is not set") };
    let path = Path::new(std::env!("CARGO_MANIFEST_DIR")).join("../..").join(root).join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// The bytes of a file of the outside data.
pub fn bytes(path: &str) -> Vec<u8> {
    std::fs::read(data(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}
