//! Compiled kernels against the results that were recorded with them, and compiled code against the forbidden forms.

use std::path::{Path, PathBuf};

use serde_json::Value;
use waveproof::{Target, WaveSize};
use waveproof_program::Image;
use waveproof_semantics::Forbidden;
use waveproof_semantics::ir::Graph;
use waveproof_semantics::lift::State;

use crate::waveproof;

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
#[needs::env(WAVEPROOF_DATA)]
#[test]
fn every_kernel_gives_its_expected_buffers() {
    let vectors = needs::data("vectors");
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

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn every_triton_kernel_gives_its_expected_buffers() {
    let triton = needs::data("vectors/triton");
    let kernels: Vec<_> = folders(&triton).iter().flat_map(|chip| folders(chip)).collect();
    assert!(kernels.len() >= 100);
    for folder in kernels {
        let (object, launch) = (folder.join("kernel.elf"), folder.join("launch.json"));
        let (code, out, error) = waveproof(["run", object.to_str().unwrap(), "--launch", launch.to_str().unwrap()], "");
        assert_eq!(code, 0, "{}: {out}{error}", folder.display());
    }
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn the_sanitizer_is_silent_on_compiled_kernels() {
    let chips = ["vectors/kernels", "vectors/triton"].into_iter().flat_map(|set| folders(&needs::data(set)));
    let kernels: Vec<_> = chips.flat_map(|chip| folders(&chip)).collect();
    assert!(kernels.len() >= 286);
    for folder in kernels {
        let [object, launch] = ["kernel.elf", "launch.json"].map(|name| folder.join(name).display().to_string());
        let (code, out, error) = waveproof(["run", &object, "--launch", &launch, "--sanitize"], "");
        assert!(code == 0 && out.ends_with("no findings\n"), "{object}: {out}{error}");
    }
}

/// How many instructions the code has. None may be a forbidden form.
fn allowed_instructions(target: Target, code: &[u8], path: &Path) -> usize {
    let (codec, semantics) = (waveproof_encoding::codec(target), waveproof_snapshots::semantics(target.arch()));
    let instructions: Vec<_> = codec.instructions(code).filter_map(|(_, decoded)| decoded.ok()).collect();
    for instruction in &instructions {
        let Some(row) = semantics.forbidden(instruction, target.wave()) else { continue };
        // docs/disagreements.md has the overlaps that compilers emit and that we run, though we never emit them.
        let step = semantics.lift(&mut Graph::new(target.wave()), &mut State::default(), instruction).unwrap();
        let is_listed = matches!(row, Forbidden::Mad64Overlap | Forbidden::MatrixOverlap) && step.forbidden.is_empty();
        assert!(is_listed, "{}: {} is {row}", path.display(), codec.print(instruction));
    }
    instructions.len()
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn compilers_emit_no_forbidden_form() {
    let (vectors, aco) = (needs::data("vectors"), needs::data("aco"));
    let mut count = 0;
    let chips = ["kernels", "triton"].iter().flat_map(|kind| folders(&vectors.join(kind)));
    for path in chips.flat_map(|chip| folders(&chip)).map(|folder| folder.join("kernel.elf")) {
        let bytes = std::fs::read(&path).unwrap();
        let object = Image::read(&bytes).unwrap();
        let target = Target::new(object.arch, object.wave().size().unwrap()).unwrap();
        count += object.code().map(|(_, section)| allowed_instructions(target, &section.bytes, &path)).sum::<usize>();
    }
    for chip in folders(&aco) {
        let Ok(arch) = chip.file_name().unwrap().to_str().unwrap().trim_end_matches("-wave32").parse() else {
            continue;
        };
        for shader in folders(&chip) {
            let is_short = std::fs::read_to_string(shader.join("wave")).unwrap().trim() == "32";
            let target = Target::new(arch, if is_short { WaveSize::W32 } else { WaveSize::W64 }).unwrap();
            for path in ["opt.s", "noopt.s", "nosched.s", "llvm.s"].map(|name| shader.join(name)) {
                // The listings give each instruction's dwords in a comment.
                let listing = std::fs::read_to_string(&path).unwrap_or_default();
                let words =
                    listing.lines().filter_map(|line| line.rsplit_once("; ")).flat_map(|(_, words)| words.split(' '));
                let words = words.filter(|word| word.len() == 8).filter_map(|word| u32::from_str_radix(word, 16).ok());
                count += allowed_instructions(target, &words.flat_map(u32::to_le_bytes).collect::<Vec<u8>>(), &path);
            }
        }
    }
    assert!(count > 100_000, "{count}");
}
