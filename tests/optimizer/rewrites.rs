//! Particular sequences, and what must become of them.

use fastrand::Rng;
use waveproof::{Arch, Target};

use crate::{Bench, code};

/// Each case is the live-outs, the input, and the output or `=` for the input itself.
#[track_caller]
fn check(arch: Arch, cases: &[(&str, &str, &str)]) {
    let bench = Bench::new(arch);
    for &(live, input, output) in cases {
        let result = bench.optimize(live, &code(bench.target, input));
        assert_eq!(result.assembly, code(bench.target, if output == "=" { input } else { output }), "{result:?}");
        assert!(output != "=" || result.reason.as_deref() == Some("no cheaper code was found"), "{result:?}");
    }
}

#[test]
fn shift_add_not_and_min_min_become_three_instructions_with_any_registers_and_order() {
    let mut rng = Rng::with_seed(1);
    for bench in Target::all().map(Bench::new) {
        for ty in ["i32", "u32", "f32", "i32", "u32"] {
            // The inputs are v0 to v5. A result goes to a new register, or to one that has just been read for the last time.
            let mut result = |choices: &[u32]| choices[rng.usize(..choices.len())];
            let shifted = result(&[0, 1, 10]);
            let (sum, inverse) = (result(&[shifted, 2, 11]), result(&[3, 12]));
            let masked = result(&[sum, inverse, 13]);
            let least = result(&[masked, 4, 14]);
            let last = result(&[least, 5, 0, 15]);
            let mut line = |name: &str, result, a, b| {
                let (a, b) = if rng.bool() && name != "min_f32" { (b, a) } else { (a, b) };
                format!("v_{name} v{result}, v{a}, v{b}")
            };
            let mut lines = [
                format!("v_lshlrev_b32 v{shifted}, v1, v0"),
                line("add_nc_u32", sum, shifted, 2),
                format!("v_not_b32 v{inverse}, v3"),
                line("and_b32", masked, sum, inverse),
                line(&format!("min_{ty}"), least, masked, 4),
                line(&format!("min_{ty}"), last, least, 5),
            ];
            lines.swap(2, rng.usize(1..=2));
            let result = bench.optimize(&format!("v{last}"), &code(bench.target, &lines.join(";")));
            let names: Vec<&str> = result.assembly.lines().map(|line| line.split(['_', ' ']).nth(1).unwrap()).collect();
            assert_eq!(names, ["lshl", "bfi", "min3"], "{lines:?} {result:?}");
            assert!(["lshl_add", "and_of_not"].iter().all(|rule| result.rules.iter().any(|used| used == rule)));
        }
    }
}

#[test]
fn a_rule_that_makes_an_instruction_redundant_is_listed() {
    let bench = Bench::new(Arch::Rdna3);
    let result = bench.optimize("s1", &code(bench.target, "v_cmp_lt_i32 s0, v0, v1; s_and_b32 s1, exec_lo, s0"));
    assert_eq!(result.assembly, "v_cmp_lt_i32_e64 s1, v0, v1\n");
    assert_eq!(result.rules, ["commute_scalar", "compare_is_within_exec"]);
}

#[test]
fn live_registers_and_flags_are_kept() {
    let shift_add = "s_lshl_b32 s2, s0, 2; s_add_u32 s2, s2, s1";
    check(
        Arch::Rdna3,
        &[
            ("", "v_lshlrev_b32 v3, v1, v0; v_add_nc_u32 v4, v3, v2", "="),
            ("", "v_lshlrev_b32 v0, v1, v0; v_add_nc_u32 v0, v0, v2", "v_lshl_add_u32 v0, v0, v1, v2"),
            ("s2", shift_add, "s_lshl2_add_u32 s2, s0, s1"),
            ("s2,scc", shift_add, "="),
            ("", "s_and_b32 s0, s1, s2; s_cmp_lg_u32 s0, 0", "s_and_b32 s0, s1, s2"),
            ("s0,scc", "s_mul_i32 s0, s1, 0x100", "="),
            ("s0", "s_mul_i32 s0, s1, 0x100", "s_lshl_b32 s0, s1, 8"),
            ("v0", "v_add_co_u32 v0, vcc_lo, v1, v2", "v_add_nc_u32_e32 v0, v1, v2"),
            ("v0,vcc", "v_add_co_u32 v0, vcc_lo, v1, v2", "="),
            ("", "v_not_b32 v1, v0; s_endpgm", "="),
            ("v1", "v_not_b32 v1, v0; v_not_b32 v1, v1; v_not_b32 v2, v0; s_endpgm", "v_mov_b32_e32 v1, v0; s_endpgm"),
            ("", "v_mov_b32 v0, v0", "="),
            ("", "v_mov_b32 v0, v0; s_mov_b32 s0, s0", "s_nop 0"),
        ],
    );
}

#[test]
fn overwritten_sources_are_renamed_or_read_earlier() {
    let bench = Bench::new(Arch::Rdna4);
    let text = "v_lshlrev_b32 v3, v1, v0; v_sub_nc_u32 v0, v5, v6; v_add_nc_u32 v4, v3, v2";
    for (live, rest, slots) in [("v0,v4", "", 2), ("v4", "; v_mul_hi_u32 v4, v4, v0", 3)] {
        assert_eq!(bench.optimize(live, &code(bench.target, &format!("{text}{rest}"))).after.slots, slots);
    }
    let needs_a_new_name = "v_lshlrev_b32 v3, v1, v0; v_sub_nc_u32 v0, v5, v6; v_add_nc_u32 v4, v3, v0";
    let shared = "v_lshlrev_b32 v3, 2, v0; v_add_nc_u32 v4, v3, v1; v_or_b32 v5, v2, v3";
    for (live, text) in [("v4", needs_a_new_name), ("v4,v5", shared)] {
        assert_eq!(bench.optimize(live, &code(bench.target, text)).after.slots, 2);
    }
}

#[test]
fn results_are_encodable() {
    let (literal, two_scalars) =
        ("v_lshlrev_b32 v1, 2, v0; v_add_nc_u32 v1, 0x1234, v1", "v_lshlrev_b32 v1, s0, v0; v_add_nc_u32 v1, s1, v1");
    check(Arch::Cdna3, &[("", literal, "="), ("", two_scalars, "=")]);
    check(
        Arch::Rdna3,
        &[
            ("", literal, "v_lshl_add_u32 v1, v0, 2, 0x1234"),
            ("", two_scalars, "v_lshl_add_u32 v1, v0, s0, s1"),
            ("", "v_and_b32 v1, 0x777, v0; v_or_b32 v1, 0x1234, v1", "="),
            ("", "v_sub_nc_u32_e64 v1, v0, s0", "v_subrev_nc_u32_e32 v1, s0, v0"),
            ("", "v_fma_f32 v2, v0, v1, v2", "v_fmac_f32_e32 v2, v0, v1"),
            ("", "v_fma_f32 v3, v0, v1, v2", "="),
            ("v4", "v_min_f32 v3, -v0, |v1|; v_min_f32 v4, v3, -v2", "v_min3_f32 v4, -v0, |v1|, -v2"),
            ("", "v_add_f16_e64 v0.h, v1.l, v2.h", "v_add_f16_e32 v0.h, v1.l, v2.h"),
            ("", "v_mul_lo_u32 v1, v0, 16", "v_lshlrev_b32_e32 v1, 4, v0"),
            ("", "v_mul_lo_u32 v1, v0, 22", "="),
            ("v2", "v_mov_b32 v0, 5; v_mov_b32 v1, 7; v_mul_lo_u32 v2, v0, v1", "v_mov_b32_e32 v2, 35"),
        ],
    );
}

#[test]
fn a_slow_instruction_gives_way_to_two_quick_ones() {
    let result = Bench::new(Arch::Rdna3).optimize("v1", "v_mul_lo_u32 v1, v0, 10\n");
    assert_eq!(result.assembly, "v_lshlrev_b32_e32 v1, 1, v0\nv_lshl_add_u32 v1, v0, 3, v1\n");
    assert_eq!(
        [result.before, result.after].map(|cost| cost.to_string()),
        ["1 slot (4 cycles), 8 bytes", "2 slots, 12 bytes"]
    );
}

#[test]
fn two_halves_can_become_one_instruction() {
    let sum = "v_lshlrev_b64 v[4:5], 2, v[0:1]; v_add_co_u32 v4, vcc, v4, v2; v_addc_co_u32 v5, vcc, v5, v3, vcc";
    check(Arch::Cdna3, &[("v4,v5", sum, "v_lshl_add_u64 v[4:5], v[0:1], 2, v[2:3]"), ("v4,v5,vcc", sum, "=")]);
}

#[test]
fn exec_lanes_and_memory_are_respected() {
    check(
        Arch::Rdna3,
        &[
            ("v4", "v_lshlrev_b32 v3, v1, v0; s_mov_b32 exec_lo, s0; v_add_nc_u32 v4, v3, v2", "="),
            // The second write leaves the first in some lanes.
            ("v1", "v_not_b32 v1, v0; s_mov_b32 exec_lo, s0; v_mov_b32 v1, 0", "="),
            ("s1", "v_not_b32 v1, v0; s_mov_b32 exec_lo, s0; v_mov_b32 v1, 0; v_readlane_b32 s1, v1, 5", "="),
            ("v4", "v_mov_b32 v0, 8; v_not_b32 v3, v1; ds_store_b32 v0, v3; v_and_b32 v4, v3, v2", "="),
            (
                "v4",
                "v_mov_b32 v0, 8; v_lshlrev_b32 v3, 2, v1; ds_load_b32 v2, v0; s_waitcnt 0; v_add_nc_u32 v4, v3, v2",
                "v_mov_b32 v0, 8; ds_load_b32 v2, v0; s_waitcnt 0; v_lshl_add_u32 v4, v1, 2, v2",
            ),
        ],
    );
}

#[test]
fn float_rules_need_their_mode_and_equality_and_permissions_are_never_taken() {
    let bench = Bench::new(Arch::Rdna3);
    let slots = |mode: &str, any_nan, live, text| {
        let mut terms = bench.terms(live);
        (terms.mode, terms.equality.any_nan) = (mode.parse().unwrap(), any_nan);
        let result = bench.with_terms(&terms, &code(bench.target, text));
        (result.after.slots, result.notes.len())
    };
    let negate = "v_mul_f32 v2, -1.0, v0; v_add_f32 v3, v2, v1";
    assert_eq!(slots("default", true, "v3", negate), (1, 0));
    assert_eq!([slots("", true, "v3", negate), slots("default", false, "v3", negate)], [(2, 0); 2]);
    assert_eq!(slots("default", true, "v3", "v_mul_f32 v2, v4, v0; v_add_f32 v3, v1, v2"), (2, 0));
    let swapped = "v_min_f32 v3, v0, v1; v_min_f32 v4, v2, v3";
    assert_eq!([slots("", true, "v4", swapped), slots("", false, "v4", swapped)], [(1, 0), (2, 0)]);
    // An integer instruction would show which NaN it was.
    let exposed = "v_mul_f32_e64 v3, v0, s1; v_bfrev_b32 v3, v3; v_not_b32 v4, v5; v_and_b32 v4, v4, v6";
    let mut terms = bench.terms("v3,v4");
    terms.equality.any_nan = true;
    let result = bench.with_terms(&terms, &code(bench.target, exposed));
    assert!(result.assembly.starts_with("v_mul_f32_e64 v3, v0, s1\n") && result.after.slots == 3, "{result:?}");
}

#[test]
fn bounds_from_assumptions_and_from_the_code_decide_the_assumptions_of_rules() {
    let bench = Bench::new(Arch::Rdna3);
    let text = code(bench.target, "v_and_b32 v1, 0xfff, v1; v_mul_lo_u32 v2, v0, v1; v_add_nc_u32 v2, v2, v3");
    for (assumption, slots) in [("v0.u32 < 1 << 24", 2), ("v0.u32 <= 1 << 24", 3)] {
        let mut terms = bench.terms("v2");
        terms.assume(assumption).unwrap();
        let result = bench.with_terms(&terms, &text);
        assert_eq!((result.after.slots, result.assembly.contains("v_mad_")), (slots, slots == 2), "{result:?}");
    }
}

#[test]
fn every_block_of_a_file_with_branches_is_optimized_and_the_rest_of_its_text_is_kept() {
    let file = |first: &str, second: &str| {
        format!(
            "\t.text\nf: ; entry\n{first}\ts_cbranch_scc1 .L1\n\tv_not_b32 v5, v5\n.L1:\n{second}\ts_endpgm ; done\n"
        )
    };
    let input = file(
        "\tv_lshlrev_b32 v0, 2, v0\n\tv_add_nc_u32 v0, v0, v1\n",
        "\tv_and_b32 v6, 12, v5\n\tv_or_b32 v7, 16, v6\n\tds_store_b32 v7, v0\n",
    );
    let result = Bench::new(Arch::Rdna3).optimize("v31", &input);
    assert_eq!(
        result.assembly,
        file("\tv_lshl_add_u32 v0, v0, 2, v1\n", "\tv_and_or_b32 v7, 12, v5, 16\n\tds_store_b32 v7, v0\n")
    );
    assert_eq!(result.proofs, 2);
}

#[test]
fn code_that_depends_on_its_addresses_comes_back_with_the_reason() {
    let bench = Bench::new(Arch::Cdna3);
    for (line, reason) in [
        ("s_cbranch_scc1 1", "branches by a distance"),
        ("s_getpc_b64 s[0:1]", "reads its own address"),
        (".long 0xbf800000", "data among the instructions"),
        ("s_set_gpr_idx_on s0, 1", "writes MODE"),
    ] {
        let text = format!("{line}\nv_mov_b32 v0, 1\nv_mov_b32 v0, 2");
        let result = bench.with_terms(&bench.terms(""), &text);
        assert!(result.assembly == text && result.reason.as_ref().unwrap().contains(reason), "{result:?}");
    }
}
