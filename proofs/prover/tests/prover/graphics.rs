//! Exports, images, parameter loads, and the preset for Vulkan.

use waveproof_prover::Terms;

use crate::{expect, vulkan};

const EXPORT: &str = "exp mrt0 v0, v1, off, off done ; s_endpgm";
const UNMODELLED: &str = "unknown: whether the sides differ depends on what an image instruction, a parameter load";

fn exported(code: &str) -> String {
    format!("{code} ; {EXPORT}")
}

fn sample(address: &str) -> String {
    format!("image_sample v[0:1], {address}, s[0:7], s[8:11] dmask:0x3 dim:SQ_RSRC_IMG_2D ; s_waitcnt vmcnt(0)")
}

#[test]
fn an_export_is_its_target_its_flags_exec_and_its_data() {
    let terms = Terms::default();
    expect("proved", &terms, &exported("v_mov_b32 v0, v2"), "exp mrt0 v2, v1, off, off done ; s_endpgm");
    for other in [
        "exp mrt1 v0, v1, off, off done ; s_endpgm",
        "exp mrt0 v0, v1, off, off ; s_endpgm",
        "exp mrt0 v0, off, v1, off done ; s_endpgm",
        "exp mrt0 v1, v0, off, off done ; s_endpgm",
        "s_and_b32 exec_lo, exec_lo, s0 ; exp mrt0 v0, v1, off, off done ; s_endpgm",
        "s_cbranch_scc1 end ; exp mrt0 v0, v1, off, off done ; end: ; s_endpgm",
        "s_endpgm",
    ] {
        expect("refuted: export 1 differs", &terms, EXPORT, other);
    }
    expect("refuted: export 2 differs", &terms, EXPORT, &exported("exp mrt0 v0, v1, off, off done"));
    let (message, position) = ("s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)", "exp pos0 v0, v1, v2, v3");
    expect("refuted: export 1 differs", &terms, &format!("{message} ; {position}"), &format!("{position} ; {message}"));
    let row = |m0| format!("s_mov_b32 m0, {m0} ; s_nop 0 ; exp pos0 v0, v1, v2, v3 row_en ; s_endpgm");
    expect("refuted: export 1 differs", &terms, &row(0), &row(1));
}

#[test]
fn exports_on_two_paths_are_one_event_and_loads_may_pass_them() {
    let both = format!("s_cbranch_scc1 other ; {EXPORT} ; other: ; exp mrt0 v2, v1, off, off done ; s_endpgm");
    expect("proved", &Terms::default(), &both, &format!("s_cbranch_scc0 on ; v_mov_b32 v0, v2 ; on: ; {EXPORT}"));
    let (load, position) = ("global_load_b32 v0, v[4:5], off ; s_waitcnt vmcnt(0)", "exp pos0 v2, v2, v2, v2");
    let [early, late] = [format!("{load} ; {position}"), format!("{position} ; {load}")].map(|code| exported(&code));
    expect("proved", &Terms::default(), &late, &early);
}

#[test]
fn an_image_is_a_function_of_its_operands() {
    let terms = Terms::default();
    let doubled = |how: &str| exported(&format!("s_wqm_b32 exec_lo, exec_lo ; {how} ; {}", sample("[v4, v3]")));
    expect("proved", &terms, &doubled("v_add_nc_u32 v4, v2, v2"), &doubled("v_lshlrev_b32 v4, 1, v2"));
    let plain = exported(&sample("v[2:3]"));
    for (from, to) in [("v[2:3]", "v[4:5]"), ("s[8:11]", "s[12:15]"), ("0x3", "0x5"), ("_2D", "_2D unorm")] {
        expect(UNMODELLED, &terms, &plain, &plain.replace(from, to));
    }
    // The level of detail comes from the whole quad, in which the copy has not been made.
    expect(UNMODELLED, &terms, &plain, &exported(&format!("v_mov_b32 v4, v2 ; {}", sample("[v4, v3]"))));
    // A difference beside it is still real.
    let with = |bits| exported(&format!("{} ; v_mov_b32 v1, {bits}", sample("v[2:3]")));
    expect("refuted: export 1 differs", &terms, &with(1), &with(2));
}

#[test]
fn an_image_load_sees_what_was_written_before_it() {
    let load = "image_load v0, v2, s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_1D ; s_waitcnt vmcnt(0)";
    for write in ["global_store_b32 v[4:5], v6, off", "image_store v6, v4, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D"] {
        let [early, late] = [format!("{load} ; {write}"), format!("{write} ; {load}")].map(|code| exported(&code));
        assert!(expect("unknown", &Terms::default(), &early, &late).contains("on what an image instruction"));
    }
}

#[test]
fn an_image_store_is_kept_but_never_refuted() {
    let store = |data: &str| format!("image_store {data}, v4, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D ; s_endpgm");
    expect("proved", &Terms::default(), &store("v0"), &format!("v_mov_b32 v1, v0 ; {}", store("v1")));
    expect(UNMODELLED, &Terms::default(), &store("v0"), &store("v1"));
    expect(UNMODELLED, &Terms::default(), &store("v0"), "s_endpgm");
}

#[test]
fn a_parameter_is_a_function_of_its_attribute_and_m0() {
    let load = |m0: &str, attribute: &str| {
        exported(&format!("s_mov_b32 m0, {m0} ; s_nop 0 ; lds_param_load v0, {attribute} ; s_waitcnt expcnt(0)"))
    };
    let plain = load("s2", "attr0.x");
    expect("proved", &Terms::default(), &plain, &format!("s_mov_b32 s3, s2 ; {}", load("s3", "attr0.x")));
    for other in [load("s3", "attr0.x"), load("s2", "attr0.y"), load("s2", "attr1.x")] {
        expect(UNMODELLED, &Terms::default(), &plain, &other);
    }
}

#[test]
fn vulkan_allows_contraction_and_names_it_only_where_it_is_needed() {
    let (split, fused) =
        (exported("v_mul_f32 v0, v2, v3 ; v_add_f32 v0, v0, v4"), exported("v_fma_f32 v0, v2, v3, v4"));
    expect("refuted: export 1 differs", &Terms::default(), &split, &fused);
    assert!(expect("proved", &vulkan(), &split, &fused).contains("may be fused"));
    assert!(!expect("proved", &vulkan(), &fused, &exported("v_fma_f32 v0, v3, v2, v4")).contains("may be fused"));
    expect("refuted: export 1 differs", &vulkan(), &split, &exported("v_fma_f32 v0, v2, v4, v3"));
}

#[test]
fn vulkan_forgets_scratch_only_at_the_end_of_the_wave() {
    let spill = |end: &str| ["0", "4"].map(|offset| format!("scratch_store_b32 off, v0, off offset:{offset} ; {end}"));
    let [first, second] = spill("s_endpgm");
    expect("proved", &vulkan(), &first, &second);
    let [first, second] = spill("s_setpc_b64 s[0:1]");
    expect("refuted: scratch", &vulkan(), &first, &second);
}

#[test]
fn vulkan_lets_lanes_talk_through_lds() {
    let (store, load) = ("ds_store_b32 v2, v3", "v_xor_b32 v4, 4, v2 ; ds_load_b32 v0, v4 ; s_waitcnt lgkmcnt(0)");
    let [after, before] = [format!("{store} ; {load}"), format!("{load} ; {store}")].map(|code| exported(&code));
    expect("unknown: the sides are equal if no lane touches memory that another writes", &vulkan(), &after, &before);
}
