//! The rule language: what it means, and how it reports mistakes.

use waveproof_proofs::{Verdict, rules};
use waveproof_semantics::Arch;

use crate::{expect, prove, prove_file};

#[test]
fn temporaries_are_inferred_and_flags_are_live_unless_dead() {
    let fuse = "v_lshlrev_b32 %t, %n, %a ; v_add_nc_u32 %d, %t, %b => v_lshl_add_u32 %d, %a, %n, %b";
    expect("proved", "cdna3", fuse);
    expect("refuted", "cdna3", &format!("live %t ; {fuse}"));
    // A result that nothing reads is not a temporary.
    expect("refuted", "rdna3", "v_add_co_u32 %d, %c, %a, %b => v_add_nc_u32 %d, %a, %b");
    expect("refuted", "rdna3", "s_lshl_b32 %d, %a, 1 => s_mul_i32 %d, %a, 2");
}

#[test]
fn placeholders_are_distinct_unless_aliased() {
    let early_write = "v_sub_nc_u32 %d, %a, %b => v_mov_b32 %d, %a ; v_sub_nc_u32 %d, %d, %b";
    expect("proved", "rdna3", early_write);
    let verdicts: Vec<&str> = prove("rdna3", &format!("alias %d, %a, %b ; {early_write}"))
        .unwrap()
        .iter()
        .map(|report| report.verdict.name())
        .collect();
    assert_eq!(verdicts, ["proved", "proved", "refuted"]);
    expect("refuted", "rdna3", "v_mov_b32 v0, %a => s_nop 0");
}

#[test]
fn a_counterexample_gives_constants_and_uses_the_rules_names() {
    let report =
        prove("rdna3", "assume C >= 0x8000 && C <= 0x8000 ; s_mov_b32 %d, C => s_movk_i32 %d, C").unwrap().remove(0);
    let Verdict::Refuted(refutation) = report.verdict else { panic!("not refuted") };
    let example = refutation.counterexample;
    assert_eq!(
        (example.place.as_str(), example.before.value.as_str(), example.after.value.as_str()),
        ("%d", "0x00008000", "0xffff8000")
    );
    assert!(example.inputs.iter().any(|input| input.name == "C" && input.value == "0x8000"));
    assert!(example.reproduce[1].contains("s_movk_i32 s0, 0x8000"), "{:?}", example.reproduce);
}

#[test]
fn symbolic_modifiers_and_encodings_are_not_ignored() {
    expect("refuted", "rdna3", "nan any ; v_add_f32 %d, %a, %b neg:N => v_add_f32 %d, %b, %a neg:N");
    expect("refuted", "rdna3", "ds_load_b32 %d, %a offset:O => ds_load_b32 %d, %a offset:O & 255");
    expect("refuted", "rdna3", "s_mov_b64 %d, lit(C) => s_mov_b32 %d.lo, C ; s_mov_b32 %d.hi, C.i32 >> 31");
    expect("refuted", "rdna3", "s_mov_b64 %d, inline(K) => s_mov_b32 %d.lo, inline(K) ; s_mov_b32 %d.hi, 0");
}

#[test]
fn mistakes_are_reported_with_their_line() {
    let rule = |body: &str| format!("rule r {{\n{body}\n}}\n");
    let nop = |directive: &str| rule(&format!("{directive}\ns_mov_b32 %d, %a\n=>\ns_mov_b32 %d, %a"));
    let cases = [
        ("version 2".to_owned(), "test:1: this release reads rule files of version 1, not `2`"),
        ("rule r {\ns_nop 0".to_owned(), "test:1: in rule `r`: its `}` is missing"),
        ("rule r for gfx90a {".to_owned(), "test:1: `gfx90a` is not supported"),
        (rule("s_nop 0"), "test:3: the rule has no `=>`"),
        (rule("s_nop 0\n=>"), "test:4: a side has no instruction"),
        (nop("") + &nop(""), "test:7: there is already a rule called `r`"),
        (nop("each A B in x y, z"), "test:2: the row `z` should have 2 values"),
        (nop("each N in 0..9999999999"), "test:2: there are more than 65536 rows"),
        (nop("assume $X"), "test:2: in rule `r`: no `each` gives `$X` a value"),
        (nop("assume %q == 0"), "test:2: in rule `r`: %q is in no instruction"),
        (nop("assume %a <"), "test:2: in rule `r`: in `s1 <` at column"),
        (nop("assume %a < 1 && %a > 1"), "test:1: in rule `r`: on rdna3 wave32: the assumptions contradict"),
        (nop("nan some"), "test:2: in rule `r`: `nan` is `exact` or `any`"),
        (nop("dead exec"), "test:2: in rule `r`: EXEC and MODE are always compared"),
        (nop("dead %d"), "test:1: in rule `r`: on rdna3 wave32: neither side writes anything that is live"),
        (
            rule("s_mov_b32 %d, C + s5\n=>\ns_nop 0"),
            "test:2: in rule `r`: in `C + s5` at column 1: a constant cannot depend on a register",
        ),
        // A misspelt row must not pass for an instruction that the target lacks.
        (
            rule("each OP in and, adn\ns_${OP}_b32 %d, %a, %a\n=>\ns_or_b32 %d, %a, %a"),
            "test:3: in rule `r`: `s_adn_b32 %d, %a, %a`",
        ),
        (
            "rule r for rdna3, cdna3 {\nv_xor3_b32 v0, v1, v2, v3\n=>\nv_xor3_b32 v0, v3, v2, v1\n}".to_owned(),
            "test:2: in rule `r`: `v_xor3_b32 v0, v1, v2, v3` on cdna3",
        ),
    ];
    for (text, start) in cases {
        let message = prove_file(Arch::Rdna3.into(), &text).expect_err(&text).to_string();
        assert!(message.starts_with(start), "expected {start}\ngot {message}");
    }
}

#[test]
fn a_register_in_upper_case_is_no_constant() {
    // A constant would keep its value across the first move.
    expect("refuted", "rdna3", "s_mov_b32 m0, 1 ; s_mov_b32 %d, M0 => s_mov_b32 %d, M0 ; s_mov_b32 m0, 1");
    expect("proved", "rdna3", "START: ; S_NOP 0 ; END: ; S_MOV_B32 %d, END - START => s_mov_b32 %d, 4");
    expect("proved", "rdna3", "V_MOV_B32 %d, V2 => v_mov_b32 %d, v2");
    expect("refuted", "rdna3", "const V2 ; v_mov_b32 %d, V2 => v_mov_b32 %d, v2");
}

#[test]
fn the_examples_in_the_guide_hold() {
    let guide = include_str!("../../../docs/rules.md");
    let text: String = guide.split("```rules\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let (rules, batch) =
        (rules::parse("docs/rules.md", &text).unwrap(), waveproof_proofs::batch::Batch::new(crate::prover()));
    assert!(rules.len() >= 10);
    for entry in batch.run(if crate::z3_is_current() { &rules } else { &[] }, &|_, _| {}).unwrap() {
        assert!(
            entry.status() < waveproof_proofs::batch::Status::Unknown,
            "{}: {:?}",
            entry.title(),
            entry.report.verdict
        );
    }
}
