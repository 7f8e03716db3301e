//! Builds a kernel that sums an array, for RDNA3, RDNA4 and CDNA3, runs each on the emulator and checks the result.
//!
//! `cargo run --example reduction` prints the code. With a folder as its argument, it also writes the code objects there.

use std::error::Error;

use waveproof::builder::amd::*;
use waveproof::builder::{cdna3, rdna3, rdna4};
use waveproof::emulator::{Device, Launch, Module};

const WORKGROUP: u32 = 256;
const WORKGROUPS: u32 = 3;

/// The memory instructions, whose names differ between generations.
struct Memory<'a> {
    arguments: &'a dyn Fn() -> (Sgpr<4>, Sgpr),
    load: &'a dyn Fn(Vgpr, Sgpr<2>) -> Vgpr,
    atomic_add: &'a dyn Fn(Vgpr, Vgpr, Sgpr<2>),
}

/// `sum(total: *u32, input: *u32, count: u32)` adds `input[..count]` to `*total`.
fn sum(b: &Builder, memory: Memory) -> Result<Code, waveproof::builder::Error> {
    let (pointers, count) = (memory.arguments)();
    let first = b.s_mul_i32(TEMP, b.workgroup_id_x(), WORKGROUP);
    let index = b.add(TEMP, first, WORK_ITEM_IDS);
    let partial = b.load_constant(b.vgpr(), 0);

    // Each lane sums every 768th element, and drops out at the end of the array.
    let (again, done) = (b.label(), b.label());
    let everyone = b.copy(b.mask(), EXEC);
    b.bind(again);
    b.mask_and(EXEC, EXEC, b.v_cmp_gt_u32(VCC, count, index));
    b.s_cbranch_execz(done);
    let element = (memory.load)(b.multiply(TEMP, index, 4).result(), pointers.parts(2));
    b.add(partial, partial, element);
    b.add(index, index, WORKGROUP * WORKGROUPS);
    b.s_branch(again);
    b.bind(done);
    b.copy(EXEC, everyone);

    // Four steps leave the sum of each row of 16 lanes in the row's last lane.
    for shift in [1, 2, 4, 8] {
        b.add(partial, partial, b.v_mov_b32(TEMP, partial).dpp(Dpp::row_shr(shift)).bound_ctrl());
    }
    let total = b.read_lane(TEMP, partial, 15);
    for row in 1..b.target().wave().lanes() / 16 {
        b.s_add_u32(total, total, b.read_lane(TEMP, partial, 16 * row + 15));
    }

    // One lane of each wave adds the wave's sum.
    b.copy(EXEC, 1);
    (memory.atomic_add)(b.copy(b.vgpr(), 0).result(), b.copy(b.vgpr(), total).result(), pointers.parts(0));
    b.s_endpgm();
    // This puts in the waits for the loads, and the wait states that CDNA needs before DPP.
    b.finish_with_waits()
}

/// The kernel for each of the three architectures.
pub(crate) fn kernels() -> Result<[Code; 3], waveproof::builder::Error> {
    let b = rdna3::Builder::new();
    let rdna3 = Memory {
        arguments: &|| (*b.s_load_b128(TEMP, KERNARG, 0), *b.s_load_b32(TEMP, KERNARG, 16)),
        load: &|offset, base| *b.global_load_b32(TEMP, offset, base),
        atomic_add: &|offset, value, base| _ = b.global_atomic_add_u32(OFF, offset, value, base),
    };
    let rdna3 = sum(&b, rdna3)?;

    let b = rdna4::Builder::new();
    let rdna4 = Memory {
        arguments: &|| (*b.s_load_b128(TEMP, KERNARG, 0), *b.s_load_b32(TEMP, KERNARG, 16)),
        load: &|offset, base| *b.global_load_b32(TEMP, offset, base),
        atomic_add: &|offset, value, base| _ = b.global_atomic_add_u32(OFF, offset, value, base).scope(Scope::Device),
    };
    let rdna4 = sum(&b, rdna4)?;

    let b = cdna3::Builder::new();
    let cdna3 = Memory {
        arguments: &|| (*b.s_load_dwordx4(TEMP, KERNARG, 0), *b.s_load_dword(TEMP, KERNARG, 16)),
        load: &|offset, base| *b.global_load_dword(TEMP, offset, base),
        atomic_add: &|offset, value, base| _ = b.global_atomic_add(OFF, offset, value, base),
    };
    Ok([rdna3, rdna4, sum(&b, cdna3)?])
}

/// The kernel as an ELF file.
pub(crate) fn code_object(code: &Code) -> Vec<u8> {
    code.elf(&Kernel::new("sum").buffer().buffer().value::<u32>())
}

/// What a code object makes of the input.
pub(crate) fn run(elf: &[u8], input: &[u32]) -> Result<u32, Box<dyn Error>> {
    let (module, mut device) = (Module::load(elf)?, Device::new());
    let (total, elements) = (device.upload(&[0u32])?, device.upload(input)?);
    let launch = Launch::new([WORKGROUPS, 1, 1], [WORKGROUP, 1, 1]);
    device.launch(module.kernel("sum")?, &launch.buffer(total).buffer(elements).value(input.len() as u32))?;
    Ok(device.read(total)[0])
}

fn main() -> Result<(), Box<dyn Error>> {
    let input: Vec<u32> = (1..=10_000).collect();
    for code in kernels()? {
        let (elf, target) = (code_object(&code), code.target());
        let total = run(&elf, &input)?;
        println!("{}// {target}: 1 + 2 + ... + 10000 = {total}\n", code.text());
        assert_eq!(total, 50_005_000);
        if let Some(folder) = std::env::args_os().nth(1) {
            std::fs::write(std::path::Path::new(&folder).join(format!("sum-{}.o", target.arch())), elf)?;
        }
    }
    Ok(())
}
