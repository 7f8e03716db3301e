//! The command as a script sees it.

use std::process::Command;

use serde_json::{Value, json};

const INPUT: &str = "v_lshlrev_b32 v3, v1, v0\nv_add_nc_u32 v4, v3, v2\n";

/// The exit code, standard output and standard error.
fn optimize(input: &str, rules: &str, flags: &[&str]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("in.s", input), ("own.rules", rules)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
    command.current_dir(&folder).args(["optimize", "in.s", "--arch", "gfx1100", "--rules", "own.rules"]).args(flags);
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn assembly_goes_to_standard_output_and_the_report_to_standard_error() {
    let (code, out, report) = optimize(INPUT, "", &["--live-out", "v4"]);
    assert_eq!((code, out.as_str()), (0, "v_lshl_add_u32 v4, v0, v1, v2\n"));
    assert!(report.ends_with("proved: 2 slots, 8 bytes -> 1 slot, 8 bytes\n  rules: lshl_add\n"), "{report}");
    for (flags, reason) in [(&[][..], "no cheaper code"), (&["--live-out", "v9"], "nothing that it writes is live")] {
        let (code, out, report) = optimize(INPUT, "", flags);
        assert!(code == 0 && out == INPUT && report.contains(reason), "{report}");
    }
    let document: Value = serde_json::from_str(&optimize(INPUT, "", &["--live-out", "v4", "--json"]).1).unwrap();
    assert_eq!(
        (&document["after"], &document["rules"]),
        (&json!({"cycles": 1, "slots": 1, "bytes": 8}), &json!(["lshl_add"]))
    );
}

#[test]
fn a_rule_of_the_user_is_used_unless_it_is_wrong() {
    let input = "v_sub_nc_u32 v2, v0, v1\nv_add_nc_u32 v2, v1, v2\n";
    let rule = |directive: &str, result: &str| {
        format!(
            "rule mine {{\n{directive}\nv_sub_nc_u32 %t, %a, %b\nv_add_nc_u32 %d, %t, %b\n=>\nv_mov_b32 %d, {result}\n}}"
        )
    };
    let (_, out, report) = optimize(input, &rule("", "%a"), &[]);
    assert!(out == "v_mov_b32_e32 v2, v0\n" && report.contains("mine"), "{out}{report}");
    let (code, out, report) = optimize(input, &rule("", "%b"), &[]);
    assert!(code == 0 && out == input && report.contains("mine was not proved: it changes v2"), "{out}{report}");
    let (_, out, report) = optimize(input, &rule("expect refuted", "%a"), &[]);
    assert!(out == input && report.contains("rule `mine` gives no rewrite"), "{out}{report}");
}

#[test]
fn rules_that_never_saturate_stop_at_the_limit() {
    let endless = "rule endless {\nv_add_nc_u32 %t, C, %a\nv_sub_nc_u32 %d, %t, %b\n=>\n\
        v_add_nc_u32 %t, C + 1, %a\nv_sub_nc_u32 %d, %t, %b\n}";
    let (code, _, report) = optimize("v_add_nc_u32 v2, 1, v0\nv_sub_nc_u32 v2, v2, v1\n", endless, &[]);
    assert!(code == 0 && report.contains("reached its limit"), "{report}");
}

#[test]
fn bad_input_is_an_error_with_its_place() {
    for (input, rules, flags, message) in [
        ("s_nop 0\nv_nonsense v0", "", &[][..], "in.s:2:"),
        ("// nothing", "", &[], "has no instruction"),
        (INPUT, "rule {", &[], "own.rules:1:"),
        (INPUT, "", &["--live-out", "w4"], "`w4` is not a register"),
        (INPUT, "", &["--assume", "v0.u32 < 3", "--assume", "v0.u32 > 3"], "contradict"),
    ] {
        let (code, out, report) = optimize(input, rules, flags);
        assert!(code == 2 && out.is_empty() && report.contains(message), "{message}: {report}");
    }
}
