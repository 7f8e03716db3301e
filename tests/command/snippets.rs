//! What `equiv` must account for in two snippets, besides the registers that they leave.

use crate::run;

/// Checks the exit code and a part of the output. `|` stands between the lines of a side.
#[track_caller]
fn check([before, after]: [&str; 2], flags: &str, code: i32, part: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), before.replace('|', "\n")).unwrap();
    let arguments = format!("equiv a.s - --arch gfx1100 --timeout 300 {flags}");
    let (got, output, errors) = run(folder.path(), arguments.trim_end(), &after.replace('|', "\n"));
    assert!(got == code && (output.contains(part) || errors.contains(part)), "{got}: {output}{errors}");
}

#[test]
fn a_named_live_out_counts_after_the_end_and_must_be_used() {
    let sides = ["v_mov_b32 v1, 1|s_endpgm", "v_mov_b32 v1, 2|s_endpgm"];
    check(sides, "--live-out v1", 1, "v1 differs");
    check(sides, "--live-out v11", 2, "neither side reads or writes the live-out `v11`");
}

#[test]
fn code_that_the_run_does_not_reach_counts() {
    let with = |start: &str| ["1", "2"].map(|value| format!("{start}|v_mov_b32 v0, {value}"));
    for (start, reason) in [
        ("s_swappc_b64 s[30:31], s[4:5]", "nothing says what"),
        ("s_call_b64 s[30:31], elsewhere", "nothing says what"),
        ("s_setpc_b64 s[4:5]", "only an indirect jump can reach"),
        ("f:|s_endpgm|g:", "`g` is a function of its own"),
    ] {
        check(with(start).each_ref().map(String::as_str), "", 3, reason);
    }
    check(with("s_endpgm").each_ref().map(String::as_str), "", 0, "proved");
}

#[test]
fn data_counts_wherever_it_lies() {
    let named =
        "s_getpc_b64 s[0:1]|s_add_u32 s0, s0, t@rel32@lo+4|s_addc_u32 s1, s1, t@rel32@hi+12|s_load_b32 s2, s[0:1], 0";
    let table = |start: &str, value: u32| format!("{start}|.rodata|t: .long {value}");
    check([&table(named, 1), &table(named, 2)], "", 3, "`t`, or something that it refers to");
    check([&table(named, 1), &table(&format!("s_nop 0|{named}"), 1)], "--live-out s2", 0, "proved");
    let inline = |value: u32| format!("s_getpc_b64 s[0:1]|s_load_b32 s2, s[0:1], 12|s_branch 1|.long {value}");
    check([&inline(1), &inline(2)], "", 3, "reads its own address");
}

#[test]
fn the_same_code_is_proved_whatever_it_holds() {
    let code = "again:|image_load v0, v[1:2], s[0:7] dmask:1 dim:2D|s_sub_u32 s8, s8, 1|s_cbranch_scc0 again";
    check([code, code], "", 0, "proved (identical)");
    check([code, code], "--assume s8==1 --assume s8==2", 2, "contradict");
}

#[test]
fn a_wave_size_that_nobody_chose_is_not_assumed() {
    let sides = ["v_mbcnt_lo_u32_b32 v0, -1, 0", "v_mbcnt_lo_u32_b32 v0, -1, 0|v_mbcnt_hi_u32_b32 v0, -1, v0"];
    check(sides, "", 3, "proved in wave32 but refuted in wave64");
    check(sides, "--wave 32", 0, "proved");
    check(["v_cmp_eq_u32 vcc, v0, v1", "v_cmp_eq_u32 vcc, v1, v0"], "--json", 0, "\"wave\": 64");
}

#[test]
fn the_optimizer_does_not_assume_a_wave_size_either() {
    let (folder, code) = (tempfile::tempdir().unwrap(), "s_mov_b32 exec_hi, 0\nv_mov_b32 v0, 1\n");
    let code = format!("s_mov_b32 vcc_hi, 0\ns_cbranch_vccz out\n{code}v_mov_b32 v0, 2\n");
    let optimized = |flags: &str| run(folder.path(), &format!("optimize --arch gfx1100 --live-out v0{flags}"), &code).1;
    assert!(optimized("").contains("exec_hi") && optimized("").contains("vcc_hi"));
    assert!(!optimized(" --wave 32").contains("v0, 1"));
}

#[test]
fn a_new_load_may_fault() {
    let (plain, loads) = ("v_mov_b32 v2, 0", "global_load_b32 v2, v[0:1], off|s_waitcnt vmcnt(0)|v_mov_b32 v2, 0");
    check([plain, loads], "", 3, "may touch a page");
    check([loads, plain], "", 0, "proved");
    let (vector, scalar) = (
        "v_mov_b32 v1, 0|global_load_b32 v0, v1, s[0:1]|s_waitcnt vmcnt(0)",
        "s_load_b32 s2, s[0:1], 0|s_waitcnt lgkmcnt(0)|v_mov_b32 v0, s2",
    );
    check([vector, scalar], "--live-out v0 --assume s0%4==0", 3, "may touch a page");
    check([vector, scalar], "--live-out v0 --assume s0%4==0 --assume exec!=0", 0, "proved");
}

#[test]
fn harmless_differences_are_no_refutation() {
    let store = |product: &str| format!("v_mul_f32 v2, {product}|global_store_b32 v[0:1], v2, off|s_endpgm");
    check([&store("v2, v3"), &store("v3, v2")], "--nan any", 0, "proved");
    check([&store("v2, v3"), &store("v3, v3")], "--nan any", 1, "refuted");
    let releases = store("v2, v3").replace("s_endpgm", "s_nop 0|s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)|s_endpgm");
    check([&store("v2, v3"), &releases], "", 0, "proved");
}

#[test]
fn a_counterexample_has_the_codes_own_addresses() {
    let sides =
        [8, 16].map(|offset| format!("s_barrier|ds_load_b32 v1, v0 offset:{offset}|ds_store_b32 v0, v1 offset:64"));
    check(sides.each_ref().map(String::as_str), "--assume v0==0 --live-out exec", 1, "refuted: lds[0x40] differs");
}
