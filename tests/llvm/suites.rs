//! What `validate` does around its proofs: running `llc`, reading RUN lines, the cache, samples, shards and JUnit.
//!
//! Most of these use a shell script for `llc`, which shows what it was given and makes whatever code the test needs.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Notes its arguments, and makes a function that doubles `v0` for each definition. The name of a function can make it
/// fail or hang, and `-wrong` makes it quadruple in those whose names start with `bad`.
const COMPILER: &str = r#"
echo "$*" >> log
for name in $(sed -n 's/^define.*@\([a-z0-9_]*\)(.*/\1/p'); do
    case "$name $*" in
        fails*) echo "LLVM ERROR: Cannot select (in function: $name)" >&2; exit 1;;
        hangs*) exec sleep 100;;
        stops*) [ -e go ] || kill -9 $PPID;;
    esac
    case "$name $*" in bad*-wrong*) shift=2;; *) shift=1;; esac
    printf '.type %s,@function\n%s:\n' $name $name
    case "$*" in *gfx1100*) echo s_waitcnt 0;; esac
    printf 'v_lshlrev_b32 v0, %s, v0\ns_setpc_b64 s[30:31]\n' $shift
done
"#;
const BOTH: &str = "--llc 'sh llc -wrong' --against 'sh llc' --jobs 1";
const RUN: &str = "; RUN: llc -mcpu=gfx1100 < %s\n";

fn functions(names: &str) -> String {
    let define = |name: &str| {
        let statement = if name.starts_with("bad") { "shl i32 %a, 1" } else { "add i32 %a, %a" };
        format!("define i32 @{name}(i32 %a) {{\n%r = {statement}\nret i32 %r\n}}\n")
    };
    names.split(' ').map(define).collect()
}

/// A folder with the script, and with `tests` that has these files, each given by its RUN lines and its functions.
fn suite(files: &[(&str, &str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("llc"), COMPILER).unwrap();
    for (name, lines, names) in files {
        let path = folder.path().join("tests").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{lines}{}", functions(names))).unwrap();
    }
    folder
}

fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
    command.current_dir(folder).env("WAVEPROOF_CACHE", "cache").arg("validate");
    command.args(shlex::split(arguments).unwrap()).output().unwrap()
}

#[track_caller]
fn document(folder: &Path, arguments: &str) -> (i32, Value) {
    let output = run(folder, &format!("{arguments} --json"));
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
}

#[track_caller]
fn assert_refused(folder: &Path, arguments: &str, message: &str) {
    let output = run(folder, arguments);
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
}

/// These keys of each entry of a list, with spaces between them.
fn listed(list: &Value, keys: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |entry: &Value| Vec::from_iter(keys.iter().map(|&key| text(&entry[key]))).join(" ");
    list.as_array().unwrap().iter().map(line).collect()
}

fn log(folder: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(folder.join("log")).unwrap();
    std::fs::remove_file(folder.join("log")).unwrap();
    text.lines().map(str::to_owned).collect()
}

#[test]
fn one_file_is_compiled_or_comes_with_its_code() {
    let folder = suite(&[("a.ll", RUN, "f g"), ("b.ll", "", "fails"), ("c.ll", "", "hangs")]);
    let folder = folder.path();
    let (_, compiled) = document(folder, "tests/a.ll --llc 'sh llc -O0 \"a; b\"' --arch rdna4 --wave 64 --function g");
    assert_eq!(listed(&compiled["results"], &["rule", "arch", "wave"]), ["g rdna4 64"]);
    assert_eq!(log(folder), ["-O0 a; b -mtriple=amdgcn -mcpu=gfx1201 -mattr=+wavefrontsize64 -o -"]);
    std::fs::write(folder.join("a.s"), "f:\ns_setpc_b64 s[30:31]\ng:\ns_setpc_b64 s[30:31]").unwrap();
    let (_, given) = document(folder, "tests/a.ll a.s --llc 'absent -mcpu=gfx942'");
    assert_eq!(listed(&given["results"], &["rule", "arch"]), ["f cdna3", "g cdna3"]);
    for (arguments, message) in [
        ("tests/a.ll", "or --llc with a command"),
        ("a.s tests/a.ll", "a suite needs --llc"),
        ("a.s a.s", "a.s defines no function"),
        ("tests/a.ll a.s --function h", "defines no function `h`"),
        ("tests/a.ll a.s --live-out v0", "the IR says which registers"),
        ("tests/a.ll a.s --junit r.xml", "do not go with compiled code"),
        ("tests/a.ll --llc ''", "--llc is empty"),
        ("tests/a.ll --llc 'sh \"llc'", "--llc has an unclosed quote"),
        ("tests/a.ll --llc 'sh llc'", "it names no chip"),
        ("tests/a.ll --llc 'sh llc -mcpu tahiti'", "`tahiti`, which is not modelled"),
        ("tests/a.ll --llc 'sh llc -mcpu=gfx942' --arch rdna3", "not what --arch says"),
        ("tests/a.ll --llc ./absent --arch rdna3", "cannot run `./absent`"),
        ("tests/b.ll --llc 'sh llc' --arch rdna3", "cannot compile tests/b.ll: LLVM ERROR: Cannot select"),
        ("tests/c.ll --llc 'sh llc' --arch rdna3 --llc-timeout 0.2", "did not end within 0.2 s"),
        ("tests --llc ./absent", "cannot run `./absent`"),
        ("tests --llc 'sh llc -mcpu=tahiti'", "no test can be compiled\n  it is for the chip `tahiti`"),
        ("tests --llc 'sh llc' --function h", "defines a function `h`"),
        ("tests --llc 'sh llc' --assume '%a < 2'", "--assume is for one file"),
        ("tests --llc 'sh llc' --junit tests/a.ll", "is not a JUnit file"),
        ("tests absent --llc 'sh llc'", "cannot read absent"),
    ] {
        assert_refused(folder, arguments, message);
    }
}

#[test]
fn run_lines_give_options_and_nothing_else() {
    let lines = "; RUN: llc -mcpu=gfx1100 -O1 -verify-machineinstrs %s -o made.s \\\n; RUN: -global-isel; touch made
        ; RUN: llc -mcpu=tahiti -mattr=+fast-fmaf -global-isel < %s > made | touch made
        ; RUN: llc -mcpu=gfx1100 -load=./made.so < %s
        ; RUN: touch made
        ; RUN: llc -mtriple=r600 -mcpu=redwood < %s\n";
    let folder = suite(&[("deep/a.ll", lines, "f")]);
    let folder = folder.path();
    let (_, own) = document(folder, "tests --llc 'sh llc'");
    assert_eq!(log(folder), ["-O1 -global-isel -mcpu=gfx1100 -mtriple=amdgcn -o -"]);
    assert_eq!(listed(&own["results"], &["file", "rule"]), ["tests/deep/a.ll f"]);
    assert_eq!(
        listed(&own["skipped"], &["rule", "paired", "reason"]),
        [
            "RUN line 3 false it is for the chip `tahiti`, which is not modelled",
            "RUN line 4 false `-load` is not among the options that are passed on",
            "RUN line 5 false it starts with `touch`, not with llc",
            "RUN line 6 false it is for `r600`, not for amdgcn",
        ]
    );
    // The command's own options win, and then the first two lines are the same.
    document(folder, "tests/deep/a.ll --run-lines --llc 'sh llc -mcpu=gfx942 -O0'");
    assert_eq!(log(folder), ["-mcpu=gfx942 -O0 -global-isel -mtriple=amdgcn -o -"]);
    document(folder, "tests --no-run-lines --llc 'sh llc -mcpu=gfx942'");
    assert_eq!(log(folder), ["-mcpu=gfx942 -mtriple=amdgcn -o -"]);
    assert!(folder.read_dir().unwrap().all(|entry| !entry.unwrap().file_name().to_string_lossy().contains("made")));
}

#[test]
fn a_function_that_llc_cannot_compile_hides_no_other() {
    let folder = suite(&[("a.ll", RUN, "f fails g"), ("b.ll", RUN, "h")]);
    let (code, found) = document(folder.path(), &format!("tests {BOTH} --junit r.xml"));
    let results = listed(&found["results"], &["rule", "verdict", "alone"]);
    assert_eq!((code, results.join(", ").as_str()), (3, "f proved true, g proved true, h proved false"));
    assert_eq!(listed(&found["skipped"], &["rule", "paired"]), ["the file false", "fails true"]);
    assert_eq!(listed(&found["causes"]["skipped"], &["count", "cause"]), ["1 llc failed: LLVM ERROR: Cannot select"]);
    let xml = std::fs::read_to_string(folder.path().join("r.xml")).unwrap();
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let count = |tag| xml.descendants().filter(|node| node.has_tag_name(tag)).count();
    assert_eq!(["testsuite", "testcase", "error", "skipped"].map(count), [2, 5, 1, 1]);
    std::fs::write(folder.path().join("known"), "fails: reported\nf: mended").unwrap();
    let (code, found) = document(folder.path(), &format!("tests {BOTH} --known known"));
    assert_eq!((code, &found["stale"]), (0, &json!(["f"])));
}

#[test]
fn a_killed_run_goes_on_and_other_code_is_proved_anew() {
    let folder = suite(&[("a.ll", RUN, "f bad"), ("b.ll", RUN, "stops")]);
    let folder = folder.path();
    assert_eq!(run(folder, &format!("tests {BOTH}")).status.code(), None);
    std::fs::write(folder.join("go"), "").unwrap();
    let states = |flags: &str| {
        listed(&document(folder, &format!("tests {BOTH} {flags}")).1["results"], &["verdict", "cached"]).join(", ")
    };
    assert_eq!(states(""), "proved true, refuted true, proved false");
    assert_eq!(states("--timeout 99"), "proved true, refuted true, proved true");
    assert_eq!(states("--no-cache"), "proved false, refuted false, proved false");
    assert_eq!(states("--nsz"), "proved false, refuted false, proved false");
    // The same command is now another compiler.
    std::fs::write(folder.join("llc"), COMPILER.replace("shift=2", "shift=1")).unwrap();
    assert_eq!(states(""), "proved false, proved false, proved true");
}

#[test]
fn shards_merge_into_the_whole_and_refutations_are_grouped() {
    let two = format!("{RUN}; RUN: llc -mcpu=gfx1201 < %s\n; RUN: opt %s\n");
    let folder = suite(&[("a.ll", &two, "f bad1"), ("b.ll", RUN, "g"), ("c.ll", RUN, "bad2 h")]);
    let folder = folder.path();
    let (code, whole) = document(folder, &format!("tests {BOTH}"));
    let group = json!({"operation": "shl i32", "decided": 3, "instructions": ["v_lshlrev_b32"], "results": [1, 3, 5]});
    assert_eq!((code, &whole["groups"]), (1, &json!([group])));
    for (name, flags) in [("1", "--shard 1/3"), ("2", "--shard 2/3"), ("3", "--shard 3/3"), ("x", "--shard 3/3 --nsz")]
    {
        std::fs::write(folder.join(name), run(folder, &format!("tests {BOTH} {flags} --json")).stdout).unwrap();
    }
    let (code, merged) = document(folder, "--merge 3 1 2");
    let keys = ["file", "llc", "rule", "verdict", "counterexample"];
    assert_eq!((code, listed(&merged["results"], &keys)), (1, listed(&whole["results"], &keys)));
    assert_eq!((&merged["skipped"], &merged["groups"]), (&whole["skipped"], &whole["groups"]));
    let text = String::from_utf8(run(folder, "--merge 1 2 3").stdout).unwrap();
    assert!(text.contains("3 of 3 with `shl i32`, through v_lshlrev_b32: bad1, bad1, bad2\n"), "{text}");
    assert!(text.ends_with("4 equal, 3 different, 0 unknown, 0 skipped, 1 left out\n"), "{text}");
    assert_refused(folder, "--merge 1 3", "shard 2/3 is missing");
    assert_refused(folder, "--merge 1 2 2 3", "are both shard 2/3");
    assert_refused(folder, "--merge 1 2 x", "not shards of the same run");
    assert_refused(folder, "--merge 1 2 llc", "llc is not the JSON of a suite");
}

#[test]
fn a_sample_depends_only_on_its_seed() {
    let two = format!("{RUN}; RUN: llc -mcpu=gfx1201 < %s\n");
    let folder = suite(&[("a.ll", &two, "a b c d e f"), ("b.ll", RUN, "g h i j k l")]);
    let drawn =
        |flags: &str| listed(&document(folder.path(), &format!("{BOTH} {flags}")).1["results"], &["rule", "llc"]);
    let (small, large) = (drawn("tests --sample 4 --seed 1"), drawn("./tests/ --sample 8 --seed 1"));
    assert!(small.len() == 4 && large.len() == 8 && small.iter().all(|it| large.contains(it)), "{small:?} {large:?}");
    assert_ne!(small, drawn("tests --sample 4 --seed 2"));
    assert_eq!(drawn("tests --sample 99").len(), 12);
}

#[test]
fn code_is_held_against_its_ir_with_its_data() {
    let rest = "@table = addrspace(1) global i32 7\n define internal void @unused() {\nret void\n}\n";
    let folder = suite(&[("a.ll", &format!("{RUN}{rest}"), "f bad")]);
    let (code, found) = document(folder.path(), "tests --llc 'sh llc -wrong'");
    assert_eq!(
        (code, listed(&found["results"], &["rule", "verdict"]).join(", ").as_str()),
        (1, "f proved, bad refuted")
    );
    assert_eq!(listed(&found["groups"], &["instructions"]), [r#"["v_lshlrev_b32"]"#]);
    assert_eq!(listed(&found["skipped"], &["rule", "paired"]), ["unused false", "table true"]);
    let codes = ["", "--function f"].map(|flags| document(folder.path(), &format!("tests --llc 'sh llc' {flags}")).0);
    assert_eq!(codes, [3, 0]);
    std::fs::write(folder.path().join("old.ll"), functions("f").replace(") {", ") \"target-cpu\"=\"tahiti\" {"))
        .unwrap();
    let (_, found) = document(folder.path(), "old.ll --llc 'sh llc -mcpu=gfx1100'");
    assert_eq!(listed(&found["results"], &["summary"]), ["unknown: its attributes ask for the chip `tahiti`"]);
}

#[needs::executable("llc-22")]
#[test]
fn llc_itself_compiles_what_is_left_of_a_file() {
    let rest =
        "define amdgpu_ps void @shader() {\nret void\n}\ndefine void @old() \"target-cpu\"=\"tahiti\" {\nret void\n}\n";
    let folder = suite(&[("a.ll", &format!("; RUN: llc -mtriple=amdgcn--amdhsa -mcpu=gfx1100 < %s\n{rest}"), "f")]);
    let (code, found) = document(folder.path(), "tests --llc llc-22 --against 'llc-22 -global-isel' --timeout 300");
    assert_eq!((code, listed(&found["results"], &["rule", "verdict"])), (3, vec!["f proved".to_owned()]));
    let skipped = listed(&found["skipped"], &["rule", "reason"]);
    assert_eq!(skipped[0], "old its attributes ask for the chip `tahiti`");
    assert_eq!(skipped[2], "shader llc failed: unsupported non-compute shaders with HSA");
}

#[needs::executable("llc-22")]
#[test]
fn what_both_compilers_were_permitted_is_no_difference() {
    let ir = "define float @f(float %a, float %b) {\n%c = fcmp ule float %a, %b\n%r = select i1 %c, float %a, float %b\nret float %r\n}\n";
    let folder = suite(&[("a.ll", &format!("{RUN}{ir}"), "g")]);
    let verdict = |others: &str| {
        let flags = format!("--llc 'llc-22 -enable-no-nans-fp-math' --against 'llc-22 -global-isel {others}'");
        listed(
            &document(folder.path(), &format!("tests {flags} --function f --timeout 300")).1["results"],
            &["verdict"],
        )
    };
    assert_eq!([verdict("-enable-no-nans-fp-math"), verdict("")], [["proved"], ["refuted"]]);
}
