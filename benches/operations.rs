//! Times kinds of instructions on the emulator, each against a multiply-add of f32 in the same gfx1201 kernel.
//!
//! `cargo bench --bench operations`
//!
//! A work-item loads eight values, puts each through the instruction, and stores the results. That is timed as it is,
//! and with the eight instructions in a long loop, which leaves little but their own cost.

use std::error::Error;
use std::fmt::Write;
use std::time::Instant;

use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::emulator::{Device, Executor, Kernel, Launch, RawKernel};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// `{d}` and `{x}` are a result and a value, and `{D}` and `{X}` are pairs that start with them. `{at}` is an offset
/// of the value's own. A line before a `;` comes once, ahead of the others.
const KINDS: &[(&str, &str)] = &[
    ("f32", "v_fma_f32 {d}, {x}, {x}, {d}"),
    ("f64 multiply-add", "v_fma_f64 {D}, {X}, {X}, {D}"),
    ("f64 sum", "v_add_f64 {D}, {X}, {D}"),
    ("f64 reciprocal", "v_rcp_f64 {D}, {X}"),
    ("Exponential", "v_exp_f32 {d}, {x}"),
    ("Logarithm", "v_log_f32 {d}, {x}"),
    ("Sine", "v_sin_f32 {d}, {x}"),
    ("Reciprocal root", "v_rsq_f32 {d}, {x}"),
    ("To f16", "v_cvt_f16_f32 {d}, {x}"),
    ("To two f16, toward zero", "v_cvt_pk_rtz_f16_f32 {d}, {x}, {x}"),
    ("To two FP8", "v_cvt_pk_fp8_f32 {d}, {x}, {x}"),
    ("f32, rounding up", "s_round_mode 5; v_fma_f32 {d}, {x}, {x}, {d}"),
    ("f64, rounding up", "s_round_mode 5; v_fma_f64 {D}, {X}, {X}, {D}"),
    ("Atomic integer sum", "global_atomic_add_u32 v1, {x}, s[6:7] offset:{at}"),
    ("Atomic f32 sum", "global_atomic_add_f32 v1, {x}, s[6:7] offset:{at}"),
    ("Atomic f32 sum, one address", "v_mov_b32 v3, 0; global_atomic_add_f32 v3, {x}, s[6:7]"),
    ("Atomic integer sum in LDS", "ds_add_u32 v2, {x} offset:{at}"),
];
const WORKGROUP: u32 = 256;
const WORKGROUPS: u32 = 256;
const ROUNDS: u32 = 256;

fn source(kind: &str) -> Result<String> {
    let (first, line) = kind.split_once(';').unwrap_or(("", kind));
    let mut text = format!(
        "s_load_b128 s[4:7], s[0:1], 0\ns_load_b32 s8, s[0:1], 16\nv_lshl_add_u32 v1, ttmp9, 8, v0\n\
         v_lshlrev_b32 v1, 6, v1\nv_lshlrev_b32 v2, 6, v0\n{first}\ns_wait_kmcnt 0\n"
    );
    for n in [0, 4, 8, 12] {
        writeln!(text, "global_load_b128 v[{}:{}], v1, s[4:5] offset:{}", 16 + n, 19 + n, 4 * n)?;
    }
    text += "s_wait_loadcnt 0\nagain:\n";
    for n in (0..16).step_by(2) {
        let mut line = line.replace("{at}", &(4 * n).to_string());
        for (one, pair, first) in [("{x}", "{X}", 16 + n), ("{d}", "{D}", 32 + n)] {
            line = line.replace(one, &format!("v{first}")).replace(pair, &format!("v[{first}:{}]", first + 1));
        }
        writeln!(text, "{line}")?;
    }
    text += "s_add_co_i32 s8, s8, -1\ns_cmp_lg_u32 s8, 0\ns_cbranch_scc1 again\n";
    for n in [0, 4, 8, 12] {
        writeln!(text, "global_store_b128 v1, v[{}:{}], s[6:7] offset:{}", 32 + n, 35 + n, 4 * n)?;
    }
    Ok(text + "s_endpgm")
}

/// The least time for one wave's instruction, in nanoseconds, with its share of the rest of the kernel.
fn nanoseconds(kernel: &Kernel, executor: Executor, workgroups: u32, rounds: u32) -> Result<f64> {
    let (mut device, count) = (Device::new(), (workgroups * WORKGROUP * 16) as usize);
    // Read in pairs as f64, these are ordinary numbers too.
    let mut random = fastrand::Rng::with_seed(0);
    let values: Vec<f32> = (0..count).map(|_| 0.5 + random.f32()).collect();
    let launch = Launch::new([workgroups, 1, 1], [WORKGROUP, 1, 1]).threads(1).executor(executor);
    let launch = launch.buffer(device.upload(&values)?).buffer(device.upload(&values)?).value(rounds);
    let mut least = f64::MAX;
    for _ in 0..7 {
        let start = Instant::now();
        device.launch(kernel, &launch)?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok(least * 1e9 / f64::from(workgroups * WORKGROUP / 32 * rounds * 8))
}

fn main() -> Result<()> {
    println!("| Instruction | Kernel / f32's | In a loop | Loop / f32's | With AVX2 | Portable |");
    let mut plain = None;
    for (name, kind) in KINDS {
        let mut raw = RawKernel::default();
        raw.lds_bytes = WORKGROUP * 64;
        let kernel = Kernel::from_code(Arch::Rdna4, &assemble(Arch::Rdna4, &source(kind)?)?, &raw);
        let looped = |executor| nanoseconds(&kernel, executor, 2, ROUNDS);
        let (once, fast) = (nanoseconds(&kernel, Executor::Fast, WORKGROUPS, 1)?, looped(Executor::Fast)?);
        let (plain_once, plain_fast) = *plain.get_or_insert((once, fast));
        print!("| {name} | {:.1} | {fast:.1} ns | {:.1} ", once / plain_once, fast / plain_fast);
        println!("| {:.1} ns | {:.1} ns |", looped(Executor::Avx2)?, looped(Executor::Portable)?);
    }
    Ok(())
}
