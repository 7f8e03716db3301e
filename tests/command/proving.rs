//! `equiv`, `prove` and `selfcheck` as a script sees them.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const SHIFT_THEN_ADD: &str = "v_lshlrev_b32 v3, v1, v0\nv_add_nc_u32 v4, v3, v2\n";
const RULES: &str = "rule right {\neach OP in and, or\ns_${OP}_b32 %d, %a, %b\n=>\ns_${OP}_b32 %d, %b, %a\n}\n";
const WRONG: &str = "rule wrong {\nassume %a < 9 && %b > 1\ns_sub_u32 %d, %a, %b\n=>\ns_sub_u32 %d, %b, %a\n}\n";

fn run(folder: &Path, files: &[(&str, &str)], args: &[&str]) -> Output {
    files.iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
    crate::waveproof(folder, args).output().unwrap()
}

fn equiv(before: &str, after: &str, flags: &[&str]) -> Output {
    let args = [&["equiv", "a.s", "b.s", "--arch", "gfx1100", "--timeout", "300"], flags].concat();
    run(TempDir::new().unwrap().path(), &[("a.s", before), ("b.s", after)], &args)
}

#[track_caller]
fn json(output: &Output, code: i32) -> Value {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_bad_input(output: &Output, message: &str) {
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
}

#[test]
fn equiv_proves_a_fusion_and_refutes_its_mistakes() {
    let fused = "v_lshl_add_u32 v4, v0, v1, v2";
    let result = &json(&equiv(SHIFT_THEN_ADD, fused, &["--live-out", "v4", "--json"]), 0)["results"][0];
    assert_eq!((&result["verdict"], &result["arch"], &result["wave"]), (&"proved".into(), &"rdna3".into(), &32.into()));
    let swapped = equiv(SHIFT_THEN_ADD, "v_lshl_add_u32 v4, v1, v0, v2", &["--live-out", "v4", "--json"]);
    assert_eq!(json(&swapped, 1)["results"][0]["counterexample"]["place"], "v4");
    assert_eq!(json(&equiv(SHIFT_THEN_ADD, fused, &["--json"]), 1)["results"][0]["counterexample"]["place"], "v3");
    let undefined = "image_sample v[0:3], v[4:5], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_2D";
    assert_eq!(json(&equiv(undefined, "s_nop 0", &["--json"]), 3)["results"][0]["verdict"], "unknown");
}

#[test]
fn equiv_refuses_bad_questions() {
    assert_bad_input(
        &equiv(SHIFT_THEN_ADD, SHIFT_THEN_ADD, &["--assume", "v1.u32 < 3", "--assume", "v1.u32 > 3"]),
        "contradict",
    );
    assert_bad_input(&equiv(SHIFT_THEN_ADD, "; only a comment\n", &[]), "b.s has no instruction");
    assert_bad_input(&equiv(SHIFT_THEN_ADD, "s_nop 0\nv_mov_b32 v0\n", &[]), "b.s:2: too few operands");
    assert_bad_input(&equiv(SHIFT_THEN_ADD, SHIFT_THEN_ADD, &["--live-out", "w4"]), "`w4` is not a register");
    assert_bad_input(
        &equiv(SHIFT_THEN_ADD, SHIFT_THEN_ADD, &["--solver", "echo unsat"]),
        "answers `unsat` where `sat` is right",
    );
}

#[test]
fn another_solver_gets_the_scripts_that_are_emitted() {
    let folder = TempDir::new().unwrap();
    // It passes the check on solvers, keeps what it is asked, and gives up.
    let solver = "cat > last; case $(cat last) in *'(assert true)'*) echo sat;; *'(assert false)'*) echo unsat;; *) cat last >> asked; echo unknown;; esac";
    let files = [("a.s", "v_bfi_b32 v0, v1, 0, -1"), ("b.s", "v_sub_nc_u32 v0, -1, v1"), ("solver", solver)];
    let args = ["equiv", "a.s", "b.s", "--arch", "rdna3", "--solver", "sh solver", "--emit-smt", "smt", "--json"];
    assert_eq!(json(&run(folder.path(), &files, &args), 3)["results"][0]["reason"], "the solver gave up");
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("asked").contains(&read("smt/equiv.1-one-lane.smt2")));
    let answer = waveproof_smt::Solver::Z3.run(&read("smt/equiv.question.smt2"), Default::default());
    assert_eq!(answer.as_deref(), Ok("unsat\n"));
}

#[test]
fn prove_reports_every_instance_and_escapes_its_xml() {
    let folder = TempDir::new().unwrap();
    let files = [("a&b.rules", &*format!("{RULES}{WRONG}"))];
    let document =
        json(&run(folder.path(), &files, &["prove", ".", "--arch", "cdna3", "--json", "--junit", "out.xml"]), 1);
    let verdicts: Vec<&Value> =
        document["results"].as_array().unwrap().iter().map(|result| &result["verdict"]).collect();
    assert_eq!(verdicts, ["proved", "proved", "refuted"]);
    let xml = std::fs::read_to_string(folder.path().join("out.xml")).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suite = document.descendants().find(|node| node.has_tag_name("testsuite")).unwrap();
    let attributes = ["name", "tests", "failures", "errors"].map(|name| suite.attribute(name).unwrap());
    assert_eq!(attributes, ["./a&b.rules", "3", "1", "0"]);
}

#[test]
fn an_expected_failure_passes_only_while_it_fails() {
    let expecting = |rules: &str| rules.replacen("{\n", "{\nexpect refuted\n", 1);
    let prove =
        |text: &str| run(TempDir::new().unwrap().path(), &[("r", text)], &["prove", "r", "--arch", "cdna3", "--json"]);
    assert_eq!(json(&prove(&expecting(WRONG)), 0)["expected_failures"][0]["verdict"], "refuted");
    assert_eq!(json(&prove(&expecting(RULES)), 1)["results"][0]["expected"], "refuted");
    assert_bad_input(&prove("// nothing\n"), "r has no rule");
}

#[test]
fn shards_divide_the_work_and_a_deadline_ends_it() {
    let folder = TempDir::new().unwrap();
    let prove = |flags: &[&str]| {
        run(
            folder.path(),
            &[("r", RULES)],
            &[&["prove", "r", "--arch", "cdna3", "--json", "--no-cache"], flags].concat(),
        )
    };
    for (shard, variant) in [("1/2", "OP=and"), ("2/2", "OP=or")] {
        let document = json(&prove(&["--shard", shard]), 0);
        assert_eq!(
            (&document["results"][0]["variant"], &document["summary"]["instances"]["total"]),
            (&variant.into(), &1.into())
        );
    }
    assert_bad_input(&prove(&["--shard", "0/2"]), "i from 1 to n");
    let late = &json(&prove(&["--deadline", "1e-9"]), 3)["results"][0];
    assert_eq!((&late["variant"], &late["verdict"]), (&"2 untried variants".into(), &"unknown".into()));
}

#[test]
fn the_cache_is_used_and_survives_damage() {
    let folder = TempDir::new().unwrap();
    let prove = |text: &str, code| {
        json(&run(folder.path(), &[("r", text)], &["prove", "r", "--arch", "cdna3", "--json"]), code)["summary"]["cached"].clone()
    };
    let entries = || folder.path().join("cache").read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert_eq!([prove(RULES, 0), prove(RULES, 0)], [0, 2]);
    let proof = std::fs::read(entries().next().unwrap()).unwrap();
    assert_eq!([prove(WRONG, 1), prove(WRONG, 1)], [0, 1]);
    // Another rule's valid entry, half of one, and nothing at all.
    for damage in [&proof[..], &proof[..proof.len() / 2], &[]] {
        entries().for_each(|entry| std::fs::write(entry, damage).unwrap());
        assert_eq!(prove(WRONG, 1), 0);
    }
    assert_eq!(prove(&RULES.replace("%d, %b, %a", "%d, %b, %b"), 1), 0);
}

#[test]
fn selfcheck_counts_what_it_compared() {
    let output = run(TempDir::new().unwrap().path(), &[], &["selfcheck", "--arch", "rdna4", "--sample", "3", "--json"]);
    let checked = &json(&output, 0)["checked"];
    assert_eq!((&checked["primitives"], &checked["opcodes"]), (&3.into(), &3.into()));
}

#[test]
fn the_reproduce_lines_show_the_difference() {
    let folder = Path::new(env!("CARGO_BIN_EXE_waveproof")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    // These need a partial EXEC, SCC with a branch, and another float mode.
    let cases = [
        ("v_cmp_eq_u32 s0, v0, v0", "s_mov_b32 s0, -1"),
        ("s_cbranch_scc1 done\ns_mov_b32 s0, 1\ndone:", "s_mov_b32 s0, 1"),
        ("v_cmp_eq_f32 s0, 1, 0", "s_mov_b32 s0, 0"),
    ];
    for (before, after) in cases {
        let example = &json(&equiv(before, after, &["--json"]), 1)["results"][0]["counterexample"];
        for (index, side) in ["before", "after"].into_iter().enumerate() {
            let line = format!("{} --json", example["reproduce"][index].as_str().unwrap());
            let output = Command::new("sh").args(["-c", &line]).env("PATH", &path).output().unwrap();
            let number = |text: &Value| u64::from_str_radix(&text.as_str().unwrap_or("0x0")[2..], 16).unwrap();
            assert_eq!(number(&json(&output, 0)["registers"]["s0"]), number(&example[side]["value"]), "{line}");
        }
    }
}

#[test]
fn a_verdict_says_what_the_rule_does_not() {
    let rules = "rule early {\ns_sub_i32 %d, %a, %b\n=>\ns_mov_b32 %d, %a\ns_sub_i32 %d, %d, %b\n}
        rule far {\nds_load_b32 %d, %a offset:O\n=>\nds_load_b32 %d, %a offset:-O\n}";
    let output = run(TempDir::new().unwrap().path(), &[("r", rules)], &["prove", "r", "--arch", "cdna3"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("provided that %d shares no register with %b\n"), "{text}");
    assert!(text.contains("provided that `offset:-O` can be encoded"), "{text}");
}

#[test]
fn a_solver_and_its_children_end_with_the_command() {
    use std::io::Read;
    let folder = TempDir::new().unwrap();
    // Its child holds a pipe open for as long as it lives.
    std::fs::write(folder.path().join("solver"), "(echo started; exec sleep 1000) > pipe & wait").unwrap();
    assert!(Command::new("mkfifo").arg(folder.path().join("pipe")).status().unwrap().success());
    let mut child = crate::waveproof(folder.path(), &["prove", "--solver", "sh solver"]).spawn().unwrap();
    let mut pipe = std::fs::File::open(folder.path().join("pipe")).unwrap();
    pipe.read_exact(&mut [0; 8]).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(pipe.read(&mut [0]).unwrap()));
    assert_eq!(receiver.recv_timeout(std::time::Duration::from_secs(300)), Ok(0));
}
