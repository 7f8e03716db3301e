//! A small change in long code leaves the solver only small questions.

use waveproof_prover::{Prover, Report, Rung, Terms, Verdict};
use waveproof_semantics::{Arch, Mode};

use crate::{compare_with, expect};

/// A change between two stretches of 500 instructions, each of which depends on all that came before.
fn amid(operations: &[&str], change: &str) -> String {
    let line = |n: usize| format!("{} v{1}, v{1}, v{2}", operations[n % operations.len()], n % 7, (n + 3) % 7);
    let stretch = Vec::from_iter((0..500).map(line)).join(" ; ");
    format!("{stretch} ; {change} ; {stretch}")
}

/// The verdict, and the length of the longest query that the solver got.
fn with_longest_query(terms: &Terms, texts: [&str; 2]) -> (Report, usize) {
    let mut prover = Prover::default();
    prover.keep_scripts = true;
    let report = compare_with(prover, Arch::Rdna3, terms, texts);
    let longest = report.scripts.iter().filter(|(name, _)| name != "question").map(|(_, text)| text.len()).max();
    (report, longest.unwrap_or(0))
}

#[test]
fn a_peephole_amid_shared_code_is_proved_on_its_own() {
    let operations = ["v_add_nc_u32", "v_xor_b32", "v_mul_lo_u32"];
    let before =
        amid(&operations, "v_min_u32 v8, v1, v2 ; v_max_u32 v1, v1, v2 ; v_add_nc_u32 v1, v1, v8 ; v_mov_b32 v8, 0");
    let after = amid(&operations, "v_add_nc_u32 v1, v1, v2 ; v_mov_b32 v8, 0");
    let (report, longest) = with_longest_query(&Terms::default(), [&before, &after]);
    assert!(matches!(report.verdict, Verdict::Proved(_)) && report.rung == Some(Rung::Merging), "{report}");
    assert!(longest < 5_000, "a query has {longest} bytes");
}

#[test]
fn a_change_that_shows_on_one_input_is_not_merged_away() {
    let rare = "v_xor_b32 v8, 0x1234567, v0 ; v_cmp_eq_u32_e64 s0, v8, v1 ; \
                v_cndmask_b32_e64 v0, v0, 0, s0";
    let tail = Vec::from_iter((0..300).map(|n| format!("v_xor_b32 v0, {n}, v0 ; v_add_nc_u32 v0, v2, v0"))).join(" ; ");
    let mut terms = Terms::default();
    terms.live_out.push("v0".into());
    expect("refuted: v0 differs", &terms, &format!("{rare} ; {tail}"), &tail);
}

#[test]
fn float_operands_in_any_order_need_no_solver_if_nans_are_alike() {
    let mut terms = Terms::default();
    (terms.any_nan, terms.mode) = (Some(true), Mode::STANDARD);
    let chain = |is_swapped: bool| {
        let line = |n: usize| {
            let (a, b) = if is_swapped && n % 5 < 3 { (n % 3 + 1, 0) } else { (0, n % 3 + 1) };
            format!("{} v0, v{a}, v{b}", ["v_add_f32", "v_mul_f32"][n % 2])
        };
        Vec::from_iter((0..200).map(line)).join(" ; ")
    };
    let report = compare_with(Prover::default(), Arch::Rdna3, &terms, [&chain(false), &chain(true)]);
    assert_eq!(report.rung, Some(Rung::Normalisation), "{report}");
}

#[test]
fn spills_and_branches_over_idle_code_need_no_solver() {
    let direct = "s_mov_b32 s0, exec_lo ; v_cmpx_lt_u32 v0, v1 ; v_mul_lo_u32 v0, v0, v1 ; s_mov_b32 exec_lo, s0";
    let spilled = "scratch_store_b32 off, v1, off offset:4 ; v_writelane_b32 v3, exec_lo, 5 ; \
                   v_cmp_lt_u32 vcc_lo, v0, v1 ; s_and_b32 exec_lo, exec_lo, vcc_lo ; s_cbranch_execz end ; \
                   scratch_load_b32 v2, off, off offset:4 ; v_mul_lo_u32 v0, v2, v0 ; \
                   end: ; v_readlane_b32 s0, v3, 5 ; s_mov_b32 exec_lo, s0";
    let mut terms = crate::vulkan();
    terms.ignore_hazards = true;
    let [direct, spilled] = [direct, spilled].map(|code| format!("{code} ; exp mrt0 v0, off, off, off ; s_endpgm"));
    expect("proved (normalisation)", &terms, &direct, &spilled);
    expect("refuted: export 1 differs", &terms, &direct, &spilled.replace("s0, v3, 5", "s0, v3, 6"));
}

#[test]
fn a_reload_sees_the_spill_of_its_own_path() {
    let spills = |slot: u32| {
        format!(
            "scratch_store_b32 off, v0, off ; s_cbranch_scc1 other ; scratch_store_b32 off, v1, off ; \
             scratch_load_b32 v3, off, off ; s_branch end ; other: ; s_cbranch_vccz on ; \
             scratch_store_b32 off, v2, off offset:{slot} ; on: ; scratch_load_b32 v3, off, off ; end:"
        )
    };
    let moves =
        "v_mov_b32 v3, v1 ; s_cbranch_scc0 end ; v_mov_b32 v3, v0 ; s_cbranch_vccz end ; v_mov_b32 v3, v2 ; end:";
    let mut terms = crate::vulkan();
    terms.ignore_hazards = true;
    let exported = |code: &str| format!("{code} ; exp mrt0 v3, off, off, off ; s_endpgm");
    expect("proved", &terms, &exported(moves), &exported(&spills(0)));
    expect("refuted: export 1 differs", &terms, &exported(moves), &exported(&spills(4)));
}

#[test]
fn products_of_one_form_keep_their_own_registers() {
    let product = |sum: u32, a: u32| {
        format!("v_mfma_f32_16x16x16_f16 a[{sum}:{0}], v[{a}:{1}], v[8:9], a[{sum}:{0}]", sum + 3, a + 1)
    };
    let verdict = |before: [String; 2], after: [String; 2]| {
        let texts = [before, after].map(|lines| lines.join(" ; "));
        compare_with(Prover::default(), Arch::Cdna3, &Terms::default(), [&texts[0], &texts[1]]).to_string()
    };
    let before = [product(0, 0), product(4, 2)];
    assert!(verdict(before.clone(), [product(4, 2), product(0, 0)]).starts_with("proved (identical)"));
    assert!(verdict(before, [product(0, 0), product(4, 0)]).starts_with("refuted: a4 differs"));
}
