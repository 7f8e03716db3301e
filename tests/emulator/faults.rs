//! Guest code that goes wrong is stopped, and the fault says where.

use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::emulator::{Cause, Device, Executor, Fault, Kernel, Launch, LaunchError, RawKernel};

/// The fault of three workgroups of two waves on a buffer of 100 dwords, which is the same on both executors.
fn fault(arch: Arch, text: &str) -> Fault {
    let kernel = Kernel::from_code(arch, &assemble(arch, text).unwrap(), &RawKernel::default());
    let [fast, reference] = [Executor::Fast, Executor::Reference].map(|executor| {
        let mut device = Device::new();
        let buffer = device.allocate::<u32>(100).unwrap();
        let launch = Launch::new([3, 1, 1], [64, 1, 1]).buffer(buffer).threads(1).budget(10_000).executor(executor);
        match device.launch(&kernel, &launch) {
            Err(LaunchError::Fault(fault)) => *fault,
            other => panic!("{other:?}"),
        }
    });
    assert_eq!(fast, reference);
    fast
}

#[test]
fn a_store_past_the_end_names_the_lane_and_the_buffer() {
    let text = "s_load_b64 s[4:5], s[0:1], 0\nv_lshl_add_u32 v0, s2, 6, v0\nv_lshlrev_b32 v1, 2, v0\nglobal_store_b32 v1, v0, s[4:5]\ns_endpgm";
    let fault = fault(Arch::Rdna3, text);
    assert_eq!((fault.workgroup, fault.wave, fault.address), ([1, 0, 0], 1, 20));
    assert_eq!(fault.disassembly.as_deref(), Some("global_store_b32 v1, v0, s[4:5]"));
    assert!(matches!(fault.cause, Cause::OutOfBounds { lane: Some(4), .. }));
    assert!(fault.to_string().contains("offset 400 of argument 0 (400 bytes)"), "{fault}");
}

#[test]
fn a_host_address_is_out_of_bounds() {
    let host = Box::new(7u32);
    let address = &raw const *host as u64;
    let text =
        format!("v_mov_b32 v0, {}\nv_mov_b32 v1, {}\nglobal_store_b32 v[0:1], v2, off", address as u32, address >> 32);
    assert!(matches!(fault(Arch::Rdna3, &text).cause, Cause::OutOfBounds { address: at, .. } if at == address));
    assert_eq!(*host, 7);
}

#[test]
fn a_forbidden_form_is_a_fault_that_names_its_row() {
    for (arch, text, row) in [
        (Arch::Rdna3, "s_nop 0\nv_mad_u64_u32 v[2:3], null, v3, v0, 0", "mad64_overlap"),
        (Arch::Cdna3, "s_mov_b32 m0, 1\ns_movrels_b64 s[8:9], s[10:11]", "odd_index"),
        (Arch::Rdna4, "s_mov_b32 s8, 4\ns_load_b32 s9, s[0:1], s8 offset:-8", "negative_scalar_offset"),
    ] {
        let fault = fault(arch, text);
        assert!(matches!(&fault.cause, Cause::Undefined(why) if why.contains(row)), "{fault}");
        assert_eq!(fault.address, 4);
    }
}

#[test]
fn other_faults_have_their_causes() {
    assert_eq!(fault(Arch::Rdna3, "again: s_branch again").cause, Cause::BudgetExhausted);
    assert_eq!(fault(Arch::Rdna4, "s_barrier_wait -1\ns_endpgm").cause, Cause::Deadlock);
    assert_eq!(fault(Arch::Rdna3, "s_setpc_b64 s[20:21]").cause, Cause::OutsideCode);
    assert!(matches!(fault(Arch::Rdna3, "s_nop 0\ns_trap 2").cause, Cause::Trapped { message: None, .. }));
    assert!(matches!(fault(Arch::Rdna3, "s_sethalt 1").cause, Cause::Undefined(why) if why.contains("s_sethalt")));
}

#[test]
fn atomics_stay_atomic_across_threads() {
    let text = "s_load_b64 s[4:5], s[0:1], 0\nv_mov_b32 v1, 0\nv_mov_b32 v2, 1\nglobal_atomic_add_u32 v1, v2, s[4:5]\ns_endpgm";
    let kernel = Kernel::from_code(Arch::Rdna3, &assemble(Arch::Rdna3, text).unwrap(), &RawKernel::default());
    let mut device = Device::new();
    let counter = device.allocate::<u32>(1).unwrap();
    device.launch(&kernel, &Launch::new([4000, 1, 1], [50, 1, 1]).buffer(counter).threads(4)).unwrap();
    assert_eq!(device.read(counter), [200_000]);
}
