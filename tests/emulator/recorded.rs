//! Kernels that tinygrad compiled, against the results that were recorded with them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{data, waveproof};

fn folders(parent: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> =
        parent.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    found.sort();
    found
}

fn check(folder: &Path, object: &str, executor: &str) {
    let (object, launch) = (folder.join(object), folder.join("launch.json"));
    let args =
        ["run", object.to_str().unwrap(), "--launch", launch.to_str().unwrap(), "--executor", executor, "--json"];
    let (code, out, error) = waveproof(args, "");
    assert_eq!(code, 0, "{} on {executor}: {out}{error}", object.display());
    let report: Value = serde_json::from_str(&out).unwrap();
    let recorded: Value = serde_json::from_slice(&std::fs::read(launch).unwrap()).unwrap();
    assert_eq!(report["checked"][0]["matches"], true);
    assert_eq!(report["instructions"], recorded["wave_instructions"], "{}", object.display());
}

/// The reference interpreter takes every eighth kernel, or in a sweep all of them.
#[test]
fn every_kernel_gives_its_expected_buffers() {
    let Some(vectors) = data("vectors") else { return };
    let kernels: Vec<_> = folders(&vectors.join("kernels")).iter().flat_map(|chip| folders(chip)).collect();
    let (benchmarks, sweep) = (folders(&vectors.join("bench")), std::env::var_os("WAVEPROOF_SWEEP").is_some());
    assert_eq!((kernels.len(), benchmarks.len()), (186, 4));
    for (number, folder) in kernels.iter().chain(&benchmarks).enumerate() {
        check(folder, ["kernel.elf", "kernel.o"][number % 2], "fast");
        if sweep || (number % 8 == 0 && number < kernels.len()) {
            check(folder, ["kernel.o", "kernel.elf"][number % 2], "reference");
        }
    }
}
