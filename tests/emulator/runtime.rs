//! What a runtime does for a kernel: choosing and starting its code, printing, clocks, and letting workgroups wait.

use std::sync::{Arc, Mutex};

use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::emulator::{Cause, Device, Executor, Kernel, Launch, LaunchError, LoadError, Module, RawKernel};

use crate::{OPENCL, clang};

const C: &str = "-x c -target amdgcn-amd-amdhsa -nogpulib -O2";
const HIP: &str = "-x hip -O2 -nogpulib -nogpuinc --cuda-device-only";

fn bare(arch: Arch, text: &str) -> Kernel {
    Kernel::from_code(arch, &assemble(arch, text).unwrap(), &RawKernel::default())
}

fn cause<T: std::fmt::Debug>(end: Result<T, LaunchError>) -> Cause {
    match end {
        Err(LaunchError::Fault(fault)) => fault.cause,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_launch_that_repeats_itself_is_endless_and_one_that_only_seems_to_is_not() {
    let run = |text: &str, workgroups, threads| {
        let (kernel, mut device) = (bare(Arch::Rdna3, &format!("s_load_b64 s[4:5], s[0:1], 0\n{text}")), Device::new());
        let counter = device.allocate::<u32>(1).unwrap();
        let end = device.launch(&kernel, &Launch::new([workgroups, 1, 1], [1; 3]).buffer(counter).threads(threads));
        end.map(|_| device.read(counter)[0])
    };
    let toggle = "again: v_xor_b32 v1, 1, v1\nglobal_store_b32 v0, v1, s[4:5]\ns_branch again";
    let wait = "again: global_load_b32 v1, v0, s[4:5] glc\nv_cmp_eq_u32 vcc_lo, 0, v1\ns_cbranch_vccnz again";
    for (text, workgroups, threads) in [("again: s_branch again", 1, 1), (toggle, 1, 1), (wait, 40, 3)] {
        assert!(matches!(cause(run(text, workgroups, threads)), Cause::Endless { unstarted: 0, .. }), "{text}");
    }
    assert!(matches!(cause(run(wait, 20_000, 1)), Cause::Endless { unstarted: 3616, .. }));
    // At each jump the registers are the same, and only memory has moved on.
    let count = "again: global_load_b32 v1, v0, s[4:5]\nv_add_nc_u32 v1, 1, v1\nglobal_store_b32 v0, v1, s[4:5]
        v_cmp_gt_u32 vcc_lo, 300000, v1\nv_mov_b32 v1, 0\ns_cbranch_vccnz again";
    assert_eq!(run(count, 1, 1), Ok(300_000));
}

/// Each workgroup passes a number to the one before it, three times, with a barrier of the grid in between.
const ROTATE: &str = "
    static void meet(global atomic_uint *arrived, uint all, global uint *tries) {
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, \"agent\");
        __builtin_amdgcn_s_barrier();
        uint count = 0;
        if (__builtin_amdgcn_workitem_id_x() == 0) {
            __opencl_atomic_fetch_add(arrived, 1, memory_order_release, memory_scope_device);
            while (__opencl_atomic_load(arrived, memory_order_acquire, memory_scope_device) < all) count += COUNTS;
            *tries = count;
        }
        __builtin_amdgcn_s_barrier();
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, \"agent\");
    }
    kernel void rotate(global atomic_uint *arrived, global uint *cells, global uint *tries, uint groups) {
        uint me = __builtin_amdgcn_workgroup_id_x(), is_last = __builtin_amdgcn_workitem_id_x() == 127;
        for (uint round = 0; round < 3; round++) {
            if (is_last) cells[(round + 1) * groups + me] = cells[round * groups + (me + 1) % groups];
            if (MEETS) meet(arrived, (round + 1) * groups, tries + me);
        }
    }";

#[needs::executable("clang-22")]
#[test]
fn workgroups_wait_for_each_other_also_under_the_sanitizer() {
    const GROUPS: u32 = 37;
    let run = |flags: &str, threads, sanitize| {
        let (module, mut device) =
            (Module::load(&clang(&format!("{OPENCL} -O2 -c {flags}"), ROTATE)).unwrap(), Device::new());
        let cells = device.upload(&Vec::from_iter(0..4 * GROUPS)).unwrap();
        let [arrived, tries] = [1, GROUPS as usize].map(|count| device.allocate::<u32>(count).unwrap());
        let launch = Launch::new([GROUPS, 1, 1], [128, 1, 1]).buffer(arrived).buffer(cells).buffer(tries).value(GROUPS);
        let end = device.launch(&module.kernels()[0], &launch.threads(threads).sanitize(sanitize));
        end.map(|_| device.read(cells)[3 * GROUPS as usize..].to_vec())
    };
    let want = Vec::from_iter((0..GROUPS).map(|me| (me + 3) % GROUPS));
    // A wait that counts its tries never repeats itself.
    for flags in ["-mcpu=gfx1100 -DCOUNTS=0", "-mcpu=gfx942 -DCOUNTS=1", "-mcpu=gfx1201 -DCOUNTS=1"] {
        for (threads, sanitize) in [(1, false), (4, false), (1, true)] {
            assert_eq!(run(&format!("{flags} -DMEETS=1"), threads, sanitize).as_ref(), Ok(&want), "{flags} {threads}");
        }
    }
    let Err(LaunchError::Findings(found)) = run("-mcpu=gfx1100 -DCOUNTS=0 -DMEETS=0", 1, true) else { panic!() };
    assert!(found.list[0].message.contains("two workgroups"), "{found}");
}

#[test]
fn clocks_count_instructions_on_both_executors_and_a_debug_trap_does_nothing() {
    for (arch, read, store) in [
        (Arch::Cdna3, "s_memtime s[N:N+1]", "global_store_dwordx2"),
        (Arch::Cdna4, "s_memrealtime s[N:N+1]", "global_store_dwordx2"),
        (Arch::Rdna3, "s_getreg_b32 s[N], hwreg(HW_REG_SHADER_CYCLES, 0, 20)", "global_store_b64"),
        (Arch::Rdna4, "s_sendmsg_rtn_b64 s[N:N+1], sendmsg(MSG_RTN_GET_REALTIME)", "global_store_b64"),
    ] {
        let [first, second] = ["8", "10"]
            .map(|register| read.replace("[N", &format!("[{register}")).replace("N+", &format!("{register}+")));
        let text = format!(
            "s_load_dwordx2 s[4:5], s[0:1], 0\n{first}\ns_nop 0\ns_trap 3\n{second}
            v_mov_b32 v2, s8\nv_mov_b32 v3, s10\n{store} v0, v[2:3], s[4:5]\ns_endpgm"
        );
        for executor in [Executor::Fast, Executor::Reference] {
            let mut device = Device::new();
            let times = device.allocate::<u32>(2).unwrap();
            for before in [0, 9] {
                device
                    .launch(&bare(arch, &text), &Launch::new([1; 3], [1; 3]).buffer(times).executor(executor))
                    .unwrap();
                assert_eq!(device.read(times), [before + 2, before + 5], "{read}");
            }
        }
    }
}

#[test]
fn a_load_may_pass_the_end_only_within_its_alignment() {
    // The load, its offset, the size of the buffer, and whether it is a fault.
    for (load, offset, bytes, faults) in [
        ("global_load_b128 v[2:5], v0, s[4:5]", 0, 10, false),
        ("global_load_b128 v[2:5], v0, s[4:5]", 16, 16, true),
        ("global_load_b128 v[2:5], v0, s[4:5]", 8, 20, false),
        ("global_load_b128 v[2:5], v0, s[4:5]", 12, 20, true),
        ("global_load_b32 v2, v0, s[4:5]", 8, 10, false),
        ("global_load_b32 v2, v0, s[4:5]", 12, 10, true),
        ("global_store_b128 v0, v[2:5], s[4:5]", 0, 10, true),
        ("s_load_b256 s[8:15], s[4:5], null", 0, 4, false),
        ("s_load_b32 s8, s[4:5], null", 4, 4, true),
    ] {
        let kernel = bare(Arch::Rdna3, &format!("s_load_b64 s[4:5], s[0:1], 0\n{load} offset:{offset}"));
        for executor in [Executor::Fast, Executor::Reference] {
            let mut device = Device::new();
            let launch = Launch::new([1; 3], [1; 3]).buffer(device.allocate::<u8>(bytes).unwrap()).executor(executor);
            match device.launch(&kernel, &launch) {
                end if faults => assert!(matches!(cause(end), Cause::OutOfBounds { .. })),
                end => assert!(end.is_ok(), "{load} at {offset} of {bytes}: {end:?}"),
            }
        }
    }
}

#[test]
fn an_atomic_on_the_last_half_of_a_buffer_must_leave_the_rest_of_its_dword() {
    let add = |term: u32| {
        let text = format!(
            "s_load_b64 s[4:5], s[0:1], 0\nv_mov_b32 v1, {term}\nglobal_atomic_add_u32 v2, v1, s[4:5] offset:4"
        );
        let mut device = Device::new();
        let halves = device.upload(&[1u16, 2, 3]).unwrap();
        let launch = Launch::new([200, 1, 1], [50, 1, 1]).buffer(halves).threads(3);
        device.launch(&bare(Arch::Rdna3, &text), &launch).map(|_| device.read(halves).to_vec())
    };
    assert_eq!(add(2), Ok(vec![1, 2, 20_003]));
    assert!(matches!(cause(add(1 << 16)), Cause::OutOfBounds { .. }));
}

#[test]
fn lent_memory_has_its_own_addresses_and_both_of_its_ends() {
    let kernel =
        bare(Arch::Rdna3, "s_load_b64 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\nglobal_store_b32 v1, v0, s[4:5]");
    let mut cells = [9u32; 40];
    let start = cells.as_mut_ptr().expose_provenance() as u64 + 16;
    let mut device = Device::new();
    // SAFETY: these are 32 of the cells, which nothing else touches until the launches are over.
    unsafe { device.lend([start..start + 100, start + 60..start + 128]) };
    let mut store = |at: u64| device.launch(&kernel, &Launch::new([1; 3], [32, 1, 1]).pointer(at));
    assert!(store(start - 4).unwrap_err().to_string().contains("offset -4 of the memory at"));
    assert!(store(start + 4).unwrap_err().to_string().contains("offset 128 of the memory that argument 0 points into"));
    store(start).unwrap();
    assert_eq!(cells[..], Vec::from_iter([9; 4].into_iter().chain(0..32).chain([9; 4])));
}

#[needs::executable("clang-22")]
#[test]
fn a_launch_that_the_metadata_forbids_is_refused() {
    let source = "kernel __attribute__((reqd_work_group_size(8, 4, 1))) void exact() {}
        kernel __attribute__((amdgpu_max_num_work_groups(5, 2))) void few() {}
        kernel void whole(global int *out) { *out = __builtin_amdgcn_workgroup_size_x(); }";
    let module = Module::load(&clang("-x cl -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -c", source)).unwrap();
    for (name, launch, words) in [
        ("exact", Launch::new([1; 3], [32, 1, 1]), "workgroups of [8, 4, 1] only"),
        ("few", Launch::new([1; 3], [257, 1, 1]), "at most 256 work-items"),
        ("few", Launch::new([5, 3, 1], [1; 3]), "at most 2 workgroups along y"),
        ("whole", Launch::of_work_items([70, 1, 1], [64, 1, 1]).pointer(0), "64 does not divide the 70"),
    ] {
        let error = Device::new().launch(module.kernel(name).unwrap(), &launch).unwrap_err();
        assert!(matches!(&error, LaunchError::Invalid(why) if why.contains(words)), "{error}");
    }
    Device::new().launch(module.kernel("few").unwrap(), &Launch::new([5, 2, 1], [256, 1, 1])).unwrap();
}

#[needs::executable("clang-22")]
#[test]
fn constructors_run_once_and_destructors_after_them() {
    let source = "static volatile int step = 6; int total;
        __attribute__((constructor)) static void begin(void) { total += step; }
        __attribute__((destructor)) static void end(void) { total = -total * step; }
        __attribute__((amdgpu_kernel)) void twice(void) { total *= 2; }";
    for flags in ["-mcpu=gfx1100 -c", "-mcpu=gfx942"] {
        let (module, mut device) = (Module::load(&clang(&format!("{C} {flags}"), source)).unwrap(), Device::new());
        let (one, total) = (Launch::new([1; 3], [1; 3]), module.variable("total").unwrap());
        assert_eq!(module.kernels().len(), 1);
        (0..2).for_each(|_| _ = device.launch(&module.kernels()[0], &one).unwrap());
        (0..2).for_each(|_| device.destruct(&module, &one).unwrap());
        assert_eq!(total.with_bytes(|bytes| bytes.to_vec()), (-144i32).to_le_bytes(), "{flags}");
    }
}

#[needs::executable("clang-22")]
#[test]
fn a_bundle_gives_the_best_code_and_kernels_go_by_plain_names() {
    let source = "#define KERNEL __attribute__((global)) void
        KERNEL which(int *out) { *out = __amdgcn_processor__[6]; }
        namespace blas { template <class T> KERNEL scale(T *) {} template KERNEL scale(float *); template KERNEL scale(int *); }
        KERNEL twin(int, int) {} KERNEL twin(float) {}";
    let bundle =
        clang(&format!("{HIP} --offload-arch=gfx1100 --offload-arch=gfx1102 --offload-arch=gfx11-generic"), source);
    // The seventh letter of `gfx11_generic` is a g.
    for (chip, letter) in [("gfx1102", b'2'), ("gfx1100", b'0'), ("gfx1101", b'g'), ("gfx1151", b'g')] {
        let (module, mut device) = (Module::load_for_chip(&bundle, chip).unwrap(), Device::new());
        let out = device.allocate::<u32>(1).unwrap();
        device.launch(module.kernel("which").unwrap(), &Launch::new([1; 3], [1; 3]).buffer(out)).unwrap();
        assert_eq!((device.read(out)[0], Ok(module.arch())), (letter.into(), chip.parse()), "{chip}");
    }
    let module = Module::load(&bundle).unwrap();
    for (name, symbol) in
        [("scale<int>", "_ZN4blas5scaleIiEEvPT_"), ("twin(int,int)", "_Z4twinii"), ("_Z4twinf", "_Z4twinf")]
    {
        assert_eq!(module.kernel(name).unwrap().name(), symbol);
    }
    for name in ["scale", "blas::scale", "twin"] {
        assert!(matches!(module.kernel(name), Err(LoadError::Ambiguous { candidates, .. }) if candidates.len() == 2));
    }
}

#[needs::env(WAVEPROOF_ROCM)]
#[test]
fn ordinary_opencl_prints_scalars_vectors_and_strings() {
    const LATE: &str = "-Xclang -mlink-builtin-bitcode-postopt";
    let source = r#"kernel void print(float x) {
        int i = get_global_id(0);
        printf("%d: %s %5.2f %v4hlf %ld %c\n", i, "a:b", x + i, (float4)(x, 1, 2, -i), -(1L << 40), 'y');
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i == 0) printf("%v2hhd %#v3hx%%\n", (char2)(-1, 2), (ushort3)(10, 11, 65535));
    }"#;
    let libraries = format!("--rocm-device-lib-path={}/lib/amdgcn/bitcode", std::env::var("WAVEPROOF_ROCM").unwrap());
    let object = clang(&format!("-x cl -target amdgcn-amd-amdhsa -mcpu=gfx1100 -O2 -w {libraries} {LATE}"), source);
    let printed = Arc::new(Mutex::new(String::new()));
    let sink = printed.clone();
    let launch = Launch::new([1; 3], [2, 1, 1]).value(0.5f32).output(move |_, text| *sink.lock().unwrap() += text);
    Device::new().launch(Module::load(&object).unwrap().kernel("print").unwrap(), &launch).unwrap();
    let want = "0: a:b  0.50 0.500000,1.000000,2.000000,0.000000 -1099511627776 y
1: a:b  1.50 0.500000,1.000000,2.000000,-1.000000 -1099511627776 y
-1,2 0xa,0xb,0xffff%
";
    assert_eq!(*printed.lock().unwrap(), want);
}
