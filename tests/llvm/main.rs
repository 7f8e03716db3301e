//! `waveproof equiv` and `waveproof validate` on LLVM's functions, tests and MIR.

mod checks;
mod compiled;
mod conventions;
mod mir;
mod mir_whole;
mod poison;
mod suites;
mod validate;
mod whole;

use std::process::{Command, Output};

use serde_json::Value;

/// Runs `equiv` in a folder with these files, of which the first two are the sides.
fn run(files: &[(&str, &str)], flags: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
    command.current_dir(folder.path()).args(["equiv", files[0].0, files[1].0, "--timeout", "300"]);
    command.args(shlex::split(flags).unwrap()).output().unwrap()
}

/// The exit code and the JSON document.
#[track_caller]
fn review(files: &[(&str, &str)], flags: &str) -> (i32, Value) {
    let output = run(files, &format!("{flags} --json"));
    let document = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), document)
}

#[track_caller]
fn assert_refused(files: &[(&str, &str)], flags: &str, message: &str) {
    let output = run(files, flags);
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
}

/// Asserts a verdict, given by its name or as `unknown: ` and a part of the reason.
#[track_caller]
fn assert_verdict(result: &Value, expected: &str) {
    let (verdict, reason) = expected.split_once(": ").unwrap_or((expected, ""));
    assert!(result["verdict"] == verdict && result["summary"].as_str().unwrap().contains(reason), "{result:#}");
}

/// A function `f` as a compiler would print it, from instructions with `|` between them.
fn function(ir: &str, code: &str) -> String {
    let end = match ir {
        _ if ir.contains("amdgpu_kernel") => "s_endpgm",
        _ if ir.contains("amdgpu_ps") => "",
        _ => "s_setpc_b64 s[30:31]",
    };
    format!(".type f,@function\nf:\n{}\n{end}\n.Lfunc_end0:\n", code.replace('|', "\n"))
}

#[track_caller]
fn check_with(ir: &str, [before, after]: [&str; 2], flags: &str, expected: &str) {
    let files = [("a.s", &*function(ir, before)), ("b.s", &*function(ir, after)), ("f.ll", ir)];
    assert_verdict(&review(&files, &format!("--ir f.ll --arch gfx1100 {flags}")).1["results"][0], expected);
}

/// Asserts the verdict on two bodies for the function `f` of some IR.
#[track_caller]
fn check(ir: &str, before: &str, after: &str, expected: &str) {
    check_with(ir, [before, after], "", expected);
}

/// What `llc` makes of a text.
fn llc(flags: &str, text: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let output = Command::new("llc-22").args(flags.split_whitespace()).args(["-o", "-"]).arg(file.path()).output();
    let output = output.expect("llc-22 is needed");
    assert!(output.status.success(), "llc-22 {flags}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
