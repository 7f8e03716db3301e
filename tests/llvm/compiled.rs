//! SelectionDAG against GlobalISel, as `llc` really compiles them.

use serde_json::Value;

use crate::{assert_verdict, llc, review};

const ARITHMETIC: &str = include_str!("ir/arithmetic.ll");

fn both(flags: &str, ir: &str) -> [String; 2] {
    [llc(flags, ir), llc(&format!("{flags} -global-isel"), ir)]
}

fn results(sides: [&str; 2], ir: &str, flags: &str) -> Vec<Value> {
    let (_, document) = review(&[("a.s", sides[0]), ("b.s", sides[1]), ("f.ll", ir)], &format!("--ir f.ll {flags}"));
    assert_eq!(document["summary"]["skipped"], 0, "{document:#}");
    document["results"].as_array().unwrap().clone()
}

#[needs::executable("llc-22")]
#[test]
fn correct_pairs_are_proved_on_the_chip_that_the_output_names() {
    for (flags, arch, wave) in [
        ("-mtriple=amdgcn -mcpu=gfx1100", "rdna3", 32),
        ("-mtriple=amdgcn-amd-amdpal -mcpu=gfx1201 -mattr=+wavefrontsize64", "rdna4", 64),
        ("-mtriple=amdgcn -mcpu=gfx942", "cdna3", 64),
    ] {
        let [first, second] = both(flags, ARITHMETIC);
        let all = results([&first, &second], ARITHMETIC, "");
        assert_eq!(all.len(), ARITHMETIC.matches("\ndefine ").count());
        for result in &all {
            assert_verdict(result, "proved");
            assert_eq!((&result["arch"], &result["wave"]), (&arch.into(), &wave.into()));
        }
    }
}

#[needs::executable("llc-22")]
#[test]
fn globalisel_copies_the_low_half_into_the_high_one() {
    let ir = include_str!("../../docs/examples/mix.ll");
    let [first, second] = both("-mtriple=amdgcn -mcpu=gfx1100", ir);
    let result = &results([&first, &second], ir, "--arch gfx1100")[0];
    assert_verdict(result, "refuted");
    let value =
        |side: &str| u32::from_str_radix(&result["counterexample"][side]["value"].as_str().unwrap()[2..], 16).unwrap();
    assert_eq!((value("after") & 0xffff, value("after") >> 16), (value("before") & 0xffff, value("before") & 0xffff));
}

#[needs::executable("llc-22")]
#[test]
fn the_other_findings_reproduce() {
    let ir = include_str!("../../docs/examples/findings.ll");
    for (chip, name) in
        [("gfx942", "extend_48"), ("gfx1100", "uniform_halves"), ("gfx942", "insert_double"), ("gfx942", "multiply_33")]
    {
        let [first, second] = both(&format!("-mtriple=amdgcn -mcpu={chip}"), ir);
        assert_verdict(&results([&first, &second], ir, &format!("--function {name}"))[0], "refuted");
    }
}

/// Each of these changes the result on most inputs that are not poison.
#[needs::executable("llc-22")]
#[test]
fn another_opcode_in_one_side_is_refuted() {
    let [first, second] = both("-mtriple=amdgcn -mcpu=gfx942", ARITHMETIC);
    for (name, old, new) in [
        ("narrow_shifts", "v_lshrrev_b16", "v_ashrrev_i16"),
        ("packed_minimum", "v_pk_min_i16", "v_pk_min_u16"),
        ("leading_zeros", "v_ffbh_u32", "v_ffbl_b32"),
        ("choice", "v_cmp_lt_i32", "v_cmp_lt_u32"),
        ("widening", "v_cvt_f64_u32", "v_cvt_f64_i32"),
        ("conversion", "v_floor_f32", "v_ceil_f32"),
        ("shader", "s_max_u32", "s_max_i32"),
        ("pointers", "offset:10", "offset:12"),
        ("kernel", "v_pk_add_u16", "v_pk_sub_u16"),
    ] {
        assert_verdict(
            &results([&first, &second.replace(old, new)], ARITHMETIC, &format!("--function {name}"))[0],
            "refuted",
        );
    }
}
