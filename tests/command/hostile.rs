//! Input that is cut short, endless or enormous ends in exit code 2 and a short message, in 4 GB of memory. A run that
//! is stopped leaves earlier files whole.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};

use crate::{code_object, ends_with, waveproof};

const LAUNCH: &str = r#"{"grid": [1], "workgroup": [1], "args": [{"kind": "buffer", "type": "u32", "bytes": 4}]}"#;

/// Runs the command after `ulimit` with these options.
fn limited(folder: &Path, limit: &str, arguments: &[&str]) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"ulimit -c 0; ulimit {limit}; exec "$@""#), "sh", env!("CARGO_BIN_EXE_waveproof")]);
    shell.args(arguments).current_dir(folder).env("WAVEPROOF_CACHE", folder.join("cache")).output().unwrap()
}

/// The arguments may name the file `input`.
#[track_caller]
fn is_refused(arguments: &str, input: impl AsRef<[u8]>, cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("input", input.as_ref()),
        ("launch.json", LAUNCH.as_bytes()),
        ("k.o", &code_object(0)),
        ("nop.s", b"s_nop 0"),
    ];
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let output = limited(folder.path(), "-v 4000000", &Vec::from_iter(arguments.split(' ')));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && errors.contains(cause) && errors.len() < 2500,
        "{:?}: {errors:.3000}",
        output.status
    );
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn a_file_that_is_cut_short() {
    let object = code_object(0);
    for length in [20, 64, object.len() / 2, object.len() - 1] {
        is_refused("run input --launch launch.json", &object[..length], "damaged");
        is_refused("disasm input", &object[..length], "damaged");
    }
    let path = needs::data("manuals/rdna3.pdf");
    let manual = std::fs::read(path).unwrap();
    for length in [9, manual.len() / 2, manual.len() - 10] {
        is_refused("extract input --check", &manual[..length], "the PDF is damaged or cut short");
    }
}

#[test]
fn an_endless_loop() {
    is_refused("exec input --arch rdna3", "again: s_branch again", "if this is no endless loop, raise it");
}

#[test]
fn an_endless_loop_in_a_snapshot() {
    let folder = tempfile::tempdir().unwrap();
    let text = include_str!("../../snapshots/rdna3/sop2.snap");
    let text = text.replace("    origin manual\n", "    origin manual\n    for %99 from 0 to 2000000000\n");
    std::fs::create_dir(folder.path().join("rdna3")).unwrap();
    std::fs::write(folder.path().join("rdna3/sop2.snap"), text).unwrap();
    std::fs::write(folder.path().join("rdna3/codes.snap"), include_str!("../../snapshots/rdna3/codes.snap")).unwrap();
    let output =
        ends_with(3, &mut waveproof(folder.path(), &["diff", "rdna3", "rdna3/", "s_xor_b32", "--timeout", "300"]));
    assert!(output.contains("it unrolls to too many statements"), "{output}");
}

#[test]
fn a_wild_store() {
    is_refused("run input --launch launch.json", code_object(1 << 30), "offset 1073741824 of argument 0 (4 bytes)");
    is_refused("exec input --arch cdna4 --set v1=-1", "global_store_dword v[0:1], v2, off", "out of bounds");
}

#[test]
fn fifty_thousand_open_parentheses() {
    let open = "(".repeat(50_000);
    is_refused("asm input --arch rdna3 --hex", format!("s_mov_b32 s0, {open}"), "64 levels");
    is_refused("equiv input nop.s --arch rdna3", format!("s_mov_b32 s0, {open}"), "64 levels");
    is_refused(
        &format!("equiv nop.s nop.s --arch rdna3 --assume {open}"),
        "",
        "at column 50001: the text ends too early",
    );
    is_refused(
        "prove input",
        format!("rule r {{\nassume {open}\ns_nop 0\n=>\ns_nop 0\n}}"),
        "input:2: the line is longer",
    );
    is_refused(
        "prove input",
        format!("rule r {{\nassume {}\ns_nop 0\n=>\ns_nop 0\n}}", &open[..9000]),
        "the text ends too early",
    );
    is_refused(&format!("equiv nop.s nop.s --arch rdna3 --assume {}1", "!".repeat(50_000)), "", "nested more than 150");
    is_refused("run k.o --launch input", "[".repeat(50_000), "recursion limit");
    is_refused("extract input --check", format!("<bifrost>{}", "<a>".repeat(50_000)), "line 1");
    is_refused("extract input --check", "> ".repeat(50_000), "not one of AMD's");
}

#[test]
fn more_than_a_limit_allows() {
    is_refused(
        "optimize input --arch rdna3",
        "v_mov_b32 v0, v1\n".repeat(200_000),
        "more than the 100000 instructions",
    );
    is_refused("asm input --arch rdna3 --hex", ".zero 1 << 40", "the limit of 256 MiB of code and data");
    is_refused(
        "run k.o --launch input",
        LAUNCH.replace(": 4", ": 4294967296"),
        "cannot allocate a buffer of 4294967296",
    );
    is_refused("asm input --arch rdna3 --hex", "v_frob\n".repeat(500_000), "and 499980 more errors");
    // The relocations become a section of zeros, so the kernel has no entry, but the image is as large as it may be.
    for (size, cause) in [((1u64 << 30) - 4096, "the wave has left the code"), (1 << 30, "the limit of 1 GiB")] {
        let mut object = code_object(0);
        let header = object.len() - 4 * 64;
        object[header + 4..][..8].copy_from_slice(&[8, 0, 0, 0, 2, 0, 0, 0]);
        object[header + 32..][..8].copy_from_slice(&size.to_le_bytes());
        is_refused("run input --launch launch.json", object, cause);
    }
    is_refused("asm /dev/zero --arch rdna3 --hex", "", "larger than the limit of 1 GiB");
}

#[test]
fn a_few_lines_that_stand_for_very_many() {
    let lists = String::from_iter((0..5000).map(|number| format!("list b{number} = $a\n")));
    is_refused("prove input", format!("list a = 1..60000\n{lists}"), "lists and families take more than 64 MiB");
    is_refused("prove input", format!("list a = {}\"\"\n{lists}", ",".repeat(16_000)), "take more than 64 MiB");
    let rule = |number| format!("rule r{number} {{\neach A in 1..256\neach B in 1..256\ns_nop 0\n=>\ns_nop 0\n}}\n");
    is_refused("prove input", String::from_iter((0..17).map(rule)), "more than 1048576 variants");
    is_refused("prove input", "spell a, b\n".repeat(20_000), "more than 256 `spell` lines");
    let (cell, uses) = ("x".repeat(16_000), "$N".repeat(8000));
    is_refused(
        "prove input",
        format!("rule r {{\neach N in {cell}\ns_nop {uses}\n=>\ns_nop 0\n}}"),
        "filled in, the line is longer",
    );
}

#[test]
fn a_numpy_header_that_claims_too_much() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.o"), code_object(0)).unwrap();
    std::fs::write(folder.path().join("launch.json"), LAUNCH.replace(r#""bytes": 4"#, r#""input": "x.npy""#)).unwrap();
    let nested = [&b"\x93NUMPY\x01\x00\x28\x00"[..], &[b'['; 40]].concat();
    for (file, cause) in [(&nested[..], "of plain numbers"), (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "cut short")] {
        std::fs::write(folder.path().join("x.npy"), file).unwrap();
        let output = limited(folder.path(), "-v 4000000", &["run", "k.o", "--launch", "launch.json"]);
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}

/// The files of a folder, apart from hidden ones, which an unfinished write leaves.
fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| !name.starts_with('.'))
        .map(|name| (name.clone(), std::fs::read(folder.join(name)).unwrap()))
        .collect()
}

/// A limit on the size of files stops the process by a signal, just as it writes.
#[test]
fn an_interrupted_run_leaves_earlier_files_whole() {
    let folder = tempfile::tempdir().unwrap();
    let rules = "rule r {\neach N in 1..9\ns_add_u32 %d, %a, $N\n=>\ns_add_u32 %d, $N, %a\n}";
    std::fs::write(folder.path().join("r.rules"), rules).unwrap();
    std::fs::write(folder.path().join("ISA.xml"), include_str!("../fixtures/made-up.xml")).unwrap();
    std::fs::create_dir(folder.path().join("results")).unwrap();
    for (arguments, written) in [
        ("extract ISA.xml --out out", "out/bifrost"),
        ("prove r.rules --no-cache --junit results/junit.xml", "results"),
        ("prove r.rules --emit-smt queries", "cache"),
    ] {
        let arguments = Vec::from_iter(arguments.split(' '));
        ends_with(0, &mut waveproof(folder.path(), &arguments));
        let before = contents(&folder.path().join(written));
        assert!(before.values().any(|file| !file.is_empty()), "{written}");
        assert!(limited(folder.path(), "-f 0", &arguments).status.signal().is_some(), "{arguments:?}");
        assert!(contents(&folder.path().join(written)) == before, "{written}");
    }
}
