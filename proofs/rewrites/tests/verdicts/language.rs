//! The rule language: what it means, and how it reports mistakes.

use waveproof_prover::Verdict;
use waveproof_rewrites::rules;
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
fn no_placeholder_is_a_real_register_however_that_is_spelt() {
    for register in ["v1", "v[0+1]", "v [1]", "v[0x1]", "v[(1)]", "[v1]"] {
        expect("refuted", "rdna3", &format!("v_mov_b32 %d, {register} => v_mov_b32 %d, %a"));
    }
    expect("refuted", "rdna3", "s_mov_b64 %d, s[1+1:3] => s_mov_b64 %d, %a");
    expect("refuted", "cdna3", "v_accvgpr_read_b32 %d, acc0 => v_accvgpr_read_b32 %d, %a");
    expect("proved", "rdna3", "v_mov_b32 %d, v[0+1] => v_mov_b32 %d, v1");
    expect("proved", "rdna3", ".set n, 1 ; v_mov_b32 v0, v[n] => v_mov_b32 v0, v1");
    assert_refused(".set n, 1 ; v_mov_b32 %d, v[n] => v_mov_b32 %d, %a", "cannot be kept apart from `v[n]`");
    // The word is `v_mov_b32 v0, v1`.
    assert_refused(".long 0x7e000301 => v_mov_b32 %d, %a", "%d cannot be kept apart from registers that this line");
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
        ("rule r for gfx803 {".to_owned(), "test:1: `gfx803` is not supported"),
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
        (
            rule("dead %d\ns_mov_b32 %d, %a\n=>\ns_mov_b32 %d, 0"),
            "test:1: in rule `r`: on rdna3 wave32: neither side writes anything that is live",
        ),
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
    let guide = include_str!("../../../../docs/rules.md");
    let text: String = guide.split("```rules\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let (rules, batch) =
        (rules::parse("docs/rules.md", &text).unwrap(), waveproof_rewrites::batch::Batch::new(crate::prover()));
    assert!(rules.len() >= 10);
    crate::needs_current_z3();
    for entry in batch.run(&rules, &|_, _| {}).unwrap() {
        assert!(
            entry.status() < waveproof_rewrites::batch::Status::Unknown,
            "{}: {:?}",
            entry.title(),
            entry.report.verdict
        );
    }
}

#[track_caller]
fn assert_refused(body: &str, cause: &str) {
    let message = prove("rdna3", body).expect_err(body).to_string();
    assert!(message.contains(cause), "{body}\n{message}");
}

#[test]
fn an_assumption_leaves_out_only_what_it_says() {
    // The sides differ on one input alone.
    for (condition, input, is_included) in [
        ("%a <= 1 << 48", 0xffff_ffffu32, true),
        ("%a < 65536 * 65536", 0xffff_ffff, true),
        ("%a < 1 << 31", 0x8000_0000, false),
        ("%a < 1 << N && N == 40", 0xffff_ffff, true),
        ("%a < 1 << N && N == 31", 0x7fff_ffff, true),
        ("%a.i32 < C && C <= 8", 0xffff_fff0, true),
        ("%a.i32 < 0x80000000", 0x8000_0001, true),
        ("%a.i32 >= -0x80000000", 5, true),
        ("%a.i32 / C == -2 && C == 4", 0xffff_fff8, true),
        ("min(%a.i32, C) < 0 && C == 1", 0xffff_ffff, true),
        ("%a.f32 < 16777217", 0x4b80_0000, true),
        ("%a != -1", 0xffff_ffff, false),
        ("(%a | 1) == -1", 0xffff_fffe, true),
        ("1 << %a > 100", 40, true),
        ("%a.i32 == LEAST", 0xffff_fffb, true),
    ] {
        let sides = format!("s_cmp_eq_u32 %a, {input:#x} => s_cmp_eq_u32 0, 1");
        let verdict = if is_included { "refuted" } else { "proved" };
        expect(verdict, "rdna3", &format!("let LEAST = -5 ; assume {condition} ; {sides}"));
    }
    for (condition, cause) in [
        ("%a >= -16", "never below -16"),
        ("%a.u32 == -1", "no u32 equals -1"),
        ("%a.i32 + C < 8", "whether this is signed"),
        ("%a.i32 > -C", "whether this is signed"),
        ("%a + C > 0xffffffff", "wraps as u32"),
        ("%a < 1 << 200", "does not fit 128 bits"),
        ("%a < 4 / 0", "divides by zero"),
        ("0 < %a < 9", "cannot be chained"),
        ("%a.f32 < 1e999", "does not fit f64"),
        ("abs(%a) < 9", "add a suffix"),
    ] {
        assert_refused(&format!("assume {condition} ; s_mov_b32 %d, %a => s_mov_b32 %d, 0"), cause);
    }
}

#[test]
fn a_constant_has_the_bits_that_the_assembler_would_give_it() {
    for (value, instruction, plain) in [
        ("1.5", "v_mul_f32 %d, X, %a", "1.5"),
        ("1.5", "v_mul_f16 %d.l, X, %a.l", "1.5"),
        ("1.5", "v_mul_f64 %d, X, %a", "1.5"),
        ("1.5", "v_mul_f64 %d, lit(X), %a", "1.5"),
        ("1.5", "v_mov_b32 %d, X", "1.5"),
        ("-2", "s_mov_b64 %d, X", "-2"),
        ("0xc0400000", "v_mul_f32 %d, abs(X), %a", "0xc0400000"),
        ("0x40400000", "v_mul_f32 %d, -|X|, %a", "0x40400000"),
        ("3.0", "v_mul_f32 %d, neg(X), %a", "3.0"),
    ] {
        let literal = instruction.replace("lit(X)", "X").replace('X', plain);
        expect("proved", "rdna3", &format!("let X = {value} ; {instruction} => {literal}"));
    }
    expect("refuted", "rdna3", "v_add_f32 %d, abs(C), %a => v_add_f32 %d, C, %a");
    expect("refuted", "rdna3", "const K: b1 ; v_mul_f32 %d, K ? -1.0 : 1.0, %a => v_mul_f32 %d, K ? 4.0 : 0.5, %a");
    expect("proved", "rdna3", "const N: b6 ; dead scc ; s_mov_b64 %d, 1 << N => s_lshl_b64 %d, 1, N");
    assert_refused("let X = 1 << 32 ; s_mov_b32 %d, X => s_mov_b32 %d, 0", "does not fit 32 bits");
    assert_refused("let X = 1e9 ; v_mul_f16 %d.l, X, %a.l => s_nop 0", "does not fit f16");
    assert_refused("let X = 1.0 ; ds_load_b32 %d, %a offset:X => ds_load_b32 %d, %a", "not a float");
}

#[test]
fn nothing_in_a_rule_is_passed_over() {
    let sides = "s_mov_b32 %d, %a => s_mov_b32 %d, %a";
    for (start, cause) in [
        ("#if 0", "needs a preprocessor"),
        ("each N in 1, 5..2", "`5..2` is empty"),
        ("any %z", "%z, which is in no instruction"),
        ("live %d ; dead %d", "both live and dead"),
    ] {
        assert_refused(&format!("{start} ; {sides}"), cause);
    }
    expect("refuted", "rdna3", &format!("tag alu, ; s_not_b32 %a, %a ; {sides}"));
    expect("refuted", "rdna3", &format!("tag alu, ; s_barrier ; {sides}"));
    expect("proved", "rdna3", &format!("tag alu, ; family-1, moves ; {sides}"));
    let relative = "assume m0 == 1 ; v_movrels_b32 %d, %a ; v_or_b32 %d, %b, %d => v_mov_b32 %d, %b";
    expect("unknown: `v_movrels_b32 %d, %a` counts registers", "rdna3", relative);
    expect("proved", "rdna3", &relative.replace("%d", "v0").replace("%a", "v1").replace("%b", "v2"));
}

#[test]
fn a_proof_says_when_constants_may_not_fit_their_instruction() {
    let details = |arch, constants: &str| {
        let (first, second) = constants.split_once(", ").unwrap();
        let sums = format!("v_add_u32 %t, {first}, %a ; v_add_u32 %d, {second}, %t");
        prove(arch, &format!("{sums} => v_add3_u32 %d, {constants}, %a")).unwrap()[0].details()
    };
    // RDNA has one literal in VOP3, and CDNA none.
    assert!(details("rdna3", "C, K").contains("`v_add3_u32` can encode `C` and `K`"));
    assert!(!details("rdna3", "C, 1").contains("can encode"));
    assert!(details("cdna3", "C, 1").contains("`v_add3_u32` can encode `C`"));
}
