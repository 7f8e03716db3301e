//! The sanitizer finds each kind of mistake, and is silent on the same code once it is mended.

use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::emulator::{
    Cause, Device, Executor, Finding, FindingKind, Kernel, Launch, LaunchError, Module, RawKernel,
};

use crate::{CHIPS, OPENCL, clang};

/// Leaves a buffer's address in `s[4:5]`, and four times the work-item's number in `v1`.
const PROLOGUE: &str = "s_load_dwordx2 s[4:5], s[0:1], 0 | v_lshlrev_b32 v1, 2, v0 | s_waitcnt lgkmcnt(0) |";

/// The findings of a launch on a buffer of 1,024 dwords. Every order of the waves must give the same kinds.
fn findings_of(kernel: &Kernel, workgroups: u32, work_items: u32) -> Vec<Finding> {
    let [usual, others @ ..] = [None, Some(1), Some(2), Some(3)].map(|seed| {
        let mut device = Device::new();
        let buffer = device.allocate::<u32>(1024).unwrap();
        let launch = Launch::new([workgroups, 1, 1], [work_items, 1, 1]).buffer(buffer).sanitize(true);
        match device.launch(kernel, &seed.into_iter().fold(launch, Launch::seed)) {
            Ok(_) => Vec::new(),
            Err(LaunchError::Findings(findings)) if findings.end.is_ok() => findings.list,
            Err(error) => panic!("{error}"),
        }
    });
    let races = |list: &[Finding]| list.iter().any(|finding| finding.kind == FindingKind::Race);
    assert!(others.iter().all(|other| races(other) == races(&usual)), "{usual:#?} {others:#?}");
    usual
}

/// Instructions have `|` between them.
fn kernel(arch: Arch, code: &str) -> Kernel {
    let text = format!("{PROLOGUE} {code} | s_endpgm").replace('|', "\n");
    Kernel::from_code(arch, &assemble(arch, &text).unwrap(), &RawKernel::default())
}

/// Those of one workgroup of two waves.
fn findings(code: &str) -> Vec<Finding> {
    findings_of(&kernel(Arch::Rdna3, code), 1, 64)
}

#[track_caller]
fn assert_clean(findings: Vec<Finding>) {
    assert!(findings.is_empty(), "{findings:#?}");
}

/// Asserts that every finding is of this kind, and that the first says this.
#[track_caller]
fn assert_found(findings: Vec<Finding>, kind: FindingKind, words: &str) -> Finding {
    assert!(findings.iter().all(|finding| finding.kind == kind), "{findings:#?}");
    assert!(findings.first().is_some_and(|first| first.to_string().contains(words)), "{findings:#?}");
    findings[0].clone()
}

const FILL: &str = "ds_store_b32 v1, v0 | s_waitcnt lgkmcnt(0)";
const READ_OTHER: &str = "v_xor_b32 v2, 128, v1 | ds_load_b32 v3, v2 | s_waitcnt lgkmcnt(0)";

#[test]
fn a_race_in_lds_has_both_accesses() {
    assert_clean(findings(&format!("{FILL} | s_barrier | {READ_OTHER}")));
    let race = assert_found(findings(&format!("{FILL} | {READ_OTHER}")), FindingKind::Race, "no barrier in between");
    let sites = Vec::from_iter(race.sites.iter().map(|site| (site.role, &*site.disassembly, site.wave, site.lane)));
    assert_eq!(sites, [("load", "ds_load_b32 v3, v2", 0, Some(0)), ("store", "ds_store_b32 v1, v0", 1, Some(0))]);
    assert!(race.message.contains("LDS at 0x80"), "{race}");
}

#[test]
fn lds_may_not_be_reused_before_all_have_read_it() {
    let reuse = |barrier| format!("{FILL} | s_barrier | {READ_OTHER} | {barrier} ds_store_b32 v1, v3");
    assert_clean(findings(&reuse("s_barrier |")));
    assert_found(findings(&reuse("")), FindingKind::Race, "no barrier in between");
}

#[test]
fn a_barrier_does_not_wait_for_a_write() {
    let code = format!("ds_store_b32 v1, v0 | s_barrier | {READ_OTHER}");
    assert_found(findings(&code), FindingKind::Race, "did not wait for its store before the barrier");
    // The next stage of a pipeline may be under way, as long as nobody reads it yet.
    let stages = "ds_store_b32 v1, v0 | ds_store_b32 v1, v0 offset:256 | s_waitcnt lgkmcnt(1) | s_barrier";
    assert_clean(findings(&format!("{stages} | {READ_OTHER}")));
}

#[test]
fn a_split_barrier_orders_only_what_comes_before_its_signal() {
    let found = |code: &str| findings_of(&kernel(Arch::Rdna4, code), 1, 64);
    let (signal, wait) = ("s_barrier_signal -1", "s_barrier_wait -1");
    assert_clean(found(&format!("{FILL} | {signal} | {wait} | {READ_OTHER}")));
    assert_found(found(&format!("{signal} | {FILL} | {wait} | {READ_OTHER}")), FindingKind::Race, "LDS at");
    assert_found(found(&format!("{FILL} | {signal} | {READ_OTHER} | {wait}")), FindingKind::Race, "LDS at");
}

#[test]
fn neighbouring_bytes_and_equal_values_are_no_race() {
    // Each wave has every other byte.
    let bytes = "v_and_b32 v2, 31, v0 | v_lshrrev_b32 v3, 5, v0 | v_lshl_add_u32 v2, v2, 1, v3";
    assert_clean(findings(&format!("{bytes} | ds_store_b8 v2, v0 | global_store_b8 v2, v0, s[4:5]")));
    assert_found(
        findings(&format!("{bytes} | v_lshlrev_b32 v2, 1, v3 | ds_store_b32 v2, v3")),
        FindingKind::Race,
        "LDS at 0x2",
    );
    let same = "v_mov_b32 v2, 0 | v_mov_b32 v3, 7 | ds_store_b32 v2, v3 | ds_load_b32 v4, v2 | global_store_b32 v2, v3, s[4:5]";
    assert_clean(findings_of(&kernel(Arch::Rdna3, same), 3, 96));
    assert_found(findings("v_mov_b32 v2, 0 | ds_store_b32 v2, v0"), FindingKind::Race, "two lanes of one store");
}

#[test]
fn workgroups_race_unless_they_use_atomics() {
    let found = |code: &str| findings_of(&kernel(Arch::Rdna3, code), 3, 32);
    let add = "global_load_b32 v2, v1, s[4:5] | s_waitcnt vmcnt(0) | v_add_nc_u32 v2, 1, v2 | global_store_b32 v1, v2, s[4:5]";
    let race = assert_found(found(add), FindingKind::Race, "two workgroups reach byte 0 of argument 0");
    assert_eq!(Vec::from_iter(race.sites.iter().map(|site| site.workgroup[0])), [0, 1]);
    assert_clean(found("global_atomic_add_u32 v1, v0, s[4:5]"));
    // The first load of a compare-and-swap loop is only a guess. Any other must wait for the sum.
    let guess = "global_atomic_add_u32 v1, v0, s[4:5] | global_load_b32 v3, v1, s[4:5] | s_waitcnt vmcnt(0)";
    assert_clean(found(&format!("{guess} | v_mov_b32 v2, 1 | global_atomic_cmpswap_b32 v2, v1, v[2:3], s[4:5] glc")));
    assert_found(found(guess), FindingKind::Race, "two workgroups");
    // All read, which settles the bytes, and then the last one writes.
    let last = "global_load_b32 v2, v1, s[4:5] | s_cmp_eq_u32 s2, 2 | s_cbranch_scc0 end | global_store_b32 v1, v0, s[4:5] | end:";
    assert_found(found(last), FindingKind::Race, "two workgroups");
}

#[test]
fn a_counter_of_arrivals_orders_what_comes_before_it() {
    let code = |count: &str| {
        format!(
            "v_lshl_add_u32 v2, s2, 7, v1 | global_store_b32 v2, v0, s[4:5] offset:1024 | s_waitcnt_vscnt null, 0 | {count} |
            s_cmp_eq_u32 s2, 2 | s_cbranch_scc0 end | global_load_b32 v4, v1, s[4:5] offset:1024 | end:"
        )
    };
    let found = |count| findings_of(&kernel(Arch::Rdna3, &code(count)), 3, 32);
    assert_clean(found("v_mov_b32 v3, 1 | global_atomic_add_u32 v3, v1, v3, s[4:5] glc | s_waitcnt vmcnt(0)"));
    // Without the count that it returns, nobody knows who has arrived.
    assert_found(found("v_mov_b32 v3, 1 | global_atomic_add_u32 v1, v3, s[4:5]"), FindingKind::Race, "byte 1024");
}

#[test]
fn a_release_covers_only_what_came_before_it_and_lds_orders_no_workgroups() {
    let found = |code: &str| findings_of(&kernel(Arch::Rdna3, code), 2, 32);
    let (count, add) = (
        "global_atomic_add_u32 v3, v1, v0, s[4:5] offset:512 glc | s_waitcnt vmcnt(0)",
        "global_load_b32 v2, v1, s[4:5] | s_waitcnt vmcnt(0) | v_add_nc_u32 v2, 1, v2 | global_store_b32 v1, v2, s[4:5]",
    );
    assert_clean(found(&format!("{count} | {add} | {count}")));
    assert_found(found(&format!("{count} | {count} | {add}")), FindingKind::Race, "two workgroups");
    let in_lds = "ds_add_rtn_u32 v3, v1, v0 | s_waitcnt lgkmcnt(0)";
    assert_found(found(&format!("{FILL} | {in_lds} | {add} | {in_lds}")), FindingKind::Race, "two workgroups");
}

#[test]
fn a_sum_must_be_zeroed_before_a_barrier() {
    let code = |barrier| {
        format!(
            "v_mov_b32 v2, 0 | v_cmpx_eq_u32 0, v0 | ds_store_b32 v2, v2 | s_mov_b32 exec_lo, -1 | s_waitcnt lgkmcnt(0) |
            {barrier} ds_add_u32 v2, v0"
        )
    };
    assert_clean(findings(&code("s_barrier |")));
    assert_found(findings(&code("")), FindingKind::Race, "store at");
}

#[test]
fn a_direct_load_into_lds_needs_its_wait() {
    let found = |wait: &str, offset| {
        let load = |base| format!("s_mov_b32 m0, {base} | s_nop 0 | global_load_lds_dword v1, s[4:5]");
        let code = format!("{} | {} | {wait} ds_read_b32 v2, v1 offset:{offset}", load(0), load(256));
        findings_of(&kernel(Arch::Cdna3, &code), 1, 64)
    };
    assert_clean(found("s_waitcnt vmcnt(1) |", 0));
    assert_found(found("s_waitcnt vmcnt(1) |", 256), FindingKind::Wait, "LDS at 0x100 is used before");
    assert_found(found("", 0), FindingKind::Wait, "LDS at 0x0 is used before");
}

#[needs::executable("clang-22")]
#[test]
fn loops_that_stand_for_atomics_on_lds_are_clean() {
    let source = "#define SYNC (__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"workgroup\"), __builtin_amdgcn_s_barrier())
        kernel void sums(global double *out) {
            local short small;
            local double large[12];
            int me = __builtin_amdgcn_workitem_id_x();
            if (me == 0) small = 0;
            if (me < 12) large[me] = 0;
            SYNC;
            __atomic_fetch_add(&small, 1, __ATOMIC_RELAXED);
            __atomic_fetch_add(&large[8 + me % 4], 0.5, __ATOMIC_RELAXED);
            SYNC;
            out[me] = small + large[me % 12];
        }";
    for chip in CHIPS {
        let object = clang(&format!("{OPENCL} {chip} -w -O2 -c"), source);
        assert_clean(findings_of(&Module::load(&object).unwrap().kernels()[0], 1, 128));
    }
}

#[test]
fn a_barrier_needs_every_wave_and_lane() {
    let some_waves = "v_readfirstlane_b32 s6, v0 | s_cmp_eq_u32 s6, 0 | s_cbranch_scc0 end | s_barrier | end:";
    assert_found(findings(some_waves), FindingKind::Race, "wave 1 ends without it");
    let lanes = assert_found(findings("s_mov_b32 exec_lo, 7 | s_barrier"), FindingKind::Race, "only some lanes");
    assert_eq!(lanes.sites[0].lane, Some(3));
    assert_clean(findings_of(&kernel(Arch::Rdna3, "s_barrier"), 2, 40));
}

#[test]
fn a_missing_wait_names_the_least_one() {
    let loads = "global_load_b32 v2, v1, s[4:5] | global_load_b32 v3, v1, s[4:5] offset:512";
    assert_clean(findings(&format!("{loads} | s_waitcnt vmcnt(1) | v_mov_b32 v4, v2")));
    assert_found(
        findings(&format!("{loads} | v_mov_b32 v4, v2")),
        FindingKind::Wait,
        "`s_waitcnt vmcnt(1)` is missing",
    );
    // Only the second time round uses the first one's load.
    let turns = |count| {
        format!(
            "s_mov_b32 s6, {count} | v_mov_b32 v2, 0 | again: v_mov_b32 v4, v2 | global_load_b32 v2, v1, s[4:5] |
            s_sub_u32 s6, s6, 1 | s_cbranch_scc0 again"
        )
    };
    assert_clean(findings(&turns(0)));
    assert_found(findings(&turns(1)), FindingKind::Wait, "v2 is read");
}

#[test]
fn unwritten_bits_count_where_they_have_an_effect() {
    let store = "global_store_b32 v1, v2, s[4:5]";
    for (code, words) in [
        (format!("v_add_f32 v2, v9, v0 | {store}"), "a store to global memory, probably from v9"),
        (format!("ds_load_b32 v2, v1 | s_waitcnt lgkmcnt(0) | {store}"), "probably from LDS"),
        (format!("ds_add_u32 v1, v0 | ds_load_b32 v2, v1 | s_waitcnt lgkmcnt(0) | {store}"), "probably from LDS"),
        (format!("scratch_load_b32 v2, off, off offset:8 | s_waitcnt vmcnt(0) | {store}"), "probably from scratch"),
        (format!("ds_store_b32 v1, v9 | ds_load_b32 v2, v1 | s_waitcnt lgkmcnt(0) | {store}"), "a store"),
        (format!("s_mov_b32 exec_lo, 1 | v_mov_b32 v2, 0 | s_mov_b32 exec_lo, 3 | {store}"), "lane 1"),
        ("v_and_b32 v2, 4, v9 | global_load_b32 v3, v2, s[4:5]".into(), "an address"),
        ("s_cmp_eq_u32 s20, 1 | s_cbranch_scc1 end | s_nop 0 | end:".into(), "a branch or EXEC, probably from s20"),
        ("v_cmpx_eq_u32 v9, v0".into(), "a branch or EXEC"),
    ] {
        assert_found(findings(&code), FindingKind::Uninitialised, words);
    }
    for code in [
        format!("v_and_b32 v3, 0xffff0000, v9 | v_add_nc_u32 v3, v3, v0 | v_and_b32 v2, 0xffff, v3 | {store}"),
        format!("v_cmp_eq_u32 v0, v0 | v_cndmask_b32 v2, v9, v0 | {store}"),
        format!("v_writelane_b32 v9, s4, 3 | v_readlane_b32 s6, v9, 3 | v_mov_b32 v2, s6 | {store}"),
        format!("v_mov_b32 v8, v0 | v_mad_u64_u32 v[2:3], null, v0, v0, v[8:9] | {store}"),
        format!("v_cvt_f16_u16 v3, v0 | v_pk_add_f16 v3, v3, v3 | v_cvt_f32_f16 v2, v3 | {store}"),
        format!("v_perm_b32 v2, v9, v0, 0x00010203 | {store}"),
        format!("scratch_store_b32 off, v9, off | scratch_load_b32 v9, off, off | v_mov_b32 v2, v0 | {store}"),
    ] {
        assert_clean(findings(&code));
    }
}

#[test]
fn findings_survive_the_fault_that_they_explain() {
    let (kernel, mut device) = (kernel(Arch::Rdna3, "global_load_b32 v2, v[8:9], off"), Device::new());
    let launch = Launch::new([1; 3], [32, 1, 1]).buffer(device.allocate::<u32>(1).unwrap()).sanitize(true);
    let Err(LaunchError::Findings(findings)) = device.launch(&kernel, &launch) else { panic!() };
    assert_found(findings.list, FindingKind::Uninitialised, "an address");
    assert!(matches!(findings.end.unwrap_err().cause, Cause::OutOfBounds { address: 0, .. }));
}

#[needs::executable("clang-22")]
#[test]
fn registers_must_be_within_the_descriptor() {
    let found = |chip: &str, directives: &str, code: &str| {
        let text = format!(
            ".amdgcn_target \"amdgcn-amd-amdhsa--{chip}\"\n.text\n.globl k\n.p2align 8\n.type k,@function\nk:\n{code}\ns_endpgm
            .rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_next_free_sgpr 8\n{directives}\n.end_amdhsa_kernel\n"
        );
        let object = clang(&format!("-x assembler -target amdgcn-amd-amdhsa -mcpu={chip} -c"), &text);
        findings_of(&Module::load(&object).unwrap().kernels()[0], 1, 64)
    };
    let rdna = ".amdhsa_next_free_vgpr 9\n.amdhsa_wavefront_size32 1";
    assert_clean(found("gfx1100", rdna, "v_mov_b32 v15, 0\ns_mov_b32 s90, 0"));
    assert_found(
        found("gfx1100", rdna, "v_lshlrev_b64 v[15:16], 1, 1"),
        FindingKind::RegisterRange,
        "v16 is beyond the 16 VGPRs",
    );
    let cdna = ".amdhsa_next_free_vgpr 16\n.amdhsa_accum_offset 12";
    assert_clean(found("gfx942", cdna, "v_mov_b32 v11, 0\nv_accvgpr_write_b32 a3, 0\ns_mov_b64 vcc, 0"));
    for (code, words) in
        [("v_mov_b32 v12, 0", "12 VGPRs"), ("v_accvgpr_write_b32 a4, 0", "4 AGPRs"), ("s_mov_b32 s40, 0", "16 SGPRs")]
    {
        assert_found(found("gfx942", cdna, code), FindingKind::RegisterRange, words);
    }
}

#[needs::executable("clang-22")]
#[test]
fn a_compiled_reduction_is_clean_just_with_its_barriers() {
    let source = "#define SYNC (__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"workgroup\"), __builtin_amdgcn_s_barrier())
        kernel void sum(global int *data) {
            local int cells[256];
            int me = __builtin_amdgcn_workitem_id_x(), first = __builtin_amdgcn_workgroup_id_x() * 256;
            cells[me] = data[first + me] + me;
            for (int width = 128; width > 0; width /= 2) {
                if (width >= LEAST && width != SKIPPED) SYNC;
                if (me < width) cells[me] += cells[me + width];
            }
            if (me == 0) data[first] = cells[0];
        }";
    for chip in CHIPS {
        let found = |skipped| {
            let object = clang(&format!("{OPENCL} {chip} -O2 -c -DLEAST=1 -DSKIPPED={skipped}"), source);
            findings_of(&Module::load(&object).unwrap().kernels()[0], 2, 256)
        };
        assert_clean(found(0));
        assert_found(found(64), FindingKind::Race, "LDS at");
    }
}

#[test]
fn waves_take_the_same_turns_on_every_executor() {
    // Each wave adds to one word without any order, for longer than a turn, so the sum shows every switch.
    let code = "s_movk_i32 s6, 5000 | v_mov_b32 v2, 0 | v_readfirstlane_b32 s7, v0 | s_mov_b32 exec_lo, 1 |
        again: ds_load_b32 v3, v2 | s_waitcnt lgkmcnt(0) | v_mad_u32_u24 v3, v3, 3, s7 | v_add_nc_u32 v3, s6, v3 |
        ds_store_b32 v2, v3 | s_sub_u32 s6, s6, 1 | s_cbranch_scc0 again | global_store_b32 v1, v3, s[4:5]";
    let kernel = kernel(Arch::Rdna3, code);
    let result = |executor, seed: Option<u64>, sanitize| {
        let mut device = Device::new();
        let buffer = device.allocate::<u32>(64).unwrap();
        let launch = Launch::new([1; 3], [64, 1, 1]).buffer(buffer).executor(executor).sanitize(sanitize);
        let end = device.launch(&kernel, &seed.into_iter().fold(launch, Launch::seed));
        assert!(if sanitize { matches!(end, Err(LaunchError::Findings(_))) } else { end.is_ok() }, "{end:?}");
        device.read(buffer).to_vec()
    };
    let orders = [None, Some(1)].map(|seed| {
        let fast = result(Executor::Fast, seed, false);
        assert_eq!(fast, result(Executor::Reference, seed, false));
        assert_eq!(fast, result(Executor::Fast, seed, true));
        fast
    });
    assert_ne!(orders[0], orders[1]);
}
