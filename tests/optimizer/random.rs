//! Random sequences on every target. `WAVEPROOF_SWEEP=1000` runs that many, and `--nocapture` shows the tally.

use std::collections::BTreeMap;

use fastrand::Rng;
use waveproof::assembly::assemble;
use waveproof::{Target, WaveSize};

use crate::{Bench, code};

/// `D` is a VGPR result and `V` a VGPR; `T` and `S` are the same for SGPRs. `X` is any source and `Y` any scalar one.
/// `M` is a mask, `P` a pair of VGPRs and `W` the wave size.
const SHAPES: &str = "v_lshlrev_b32 D, X, V | v_lshlrev_b32 D, X, V | v_lshrrev_b32 D, X, V | v_add_nc_u32 D, X, V |
    v_add_nc_u32 D, X, V | v_add_nc_u32_e64 D, V, X | v_sub_nc_u32 D, X, V | v_not_b32 D, V | v_and_b32 D, X, V |
    v_and_b32 D, V, V | v_or_b32 D, X, V | v_xor_b32 D, X, V | v_min_i32 D, X, V | v_min_u32 D, V, V | v_max_i32 D, V, V |
    v_max_u32 D, X, V | v_min_f32 D, X, V | v_max_f32 D, V, -V | v_add_f32 D, X, V | v_mul_f32 D, X, V |
    v_fma_f32 D, V, X, V | v_fmac_f32 D, X, V | v_mov_b32 D, X | v_mov_b32 D, V | v_mul_lo_u32 D, V, X |
    v_mul_u32_u24 D, X, V | v_bfe_u32 D, V, 8, 8 | v_cvt_f32_u32 D, V | v_cmp_lt_u32 M, X, V | v_cndmask_b32 D, V, V, M |
    v_cndmask_b32 D, 0, 1, M | v_add_co_u32 D, M, X, V | v_add_co_ci_u32 D, M, 0, V, M | v_lshlrev_b64 P, 2, P |
    v_min_u16 D, V, V | s_mov_b32 T, Y | s_not_b32 T, S | s_and_b32 T, S, Y | s_lshl_b32 T, S, 2 | s_add_u32 T, S, Y |
    s_addc_u32 T, S, Y | s_add_i32 T, Y, S | s_cmp_lg_u32 S, 0 | s_cselect_b32 T, S, Y | s_and_bW M, M, exec |
    s_not_bW M, M | s_xor_bW exec, exec, M | v_readfirstlane_b32 T, V | v_readlane_b32 T, V, 3 |
    v_mov_b32_dpp D, V row_shr:1 row_mask:0xf bank_mask:0xf | ds_store_b32 v20, V | ds_load_b32 D, v20 | s_waitcnt 0";
const CONSTANTS: [&str; 12] = ["0", "1", "2", "4", "8", "16", "-1", "1.0", "0xff", "0xffff", "0x80000000", "0x12345"];

struct Generator {
    rng: Rng,
    target: Target,
    registers: usize,
    /// The last VGPR and the last SGPR that were written, which the next instruction is likely to read.
    last: [usize; 2],
}

impl Generator {
    fn line(&mut self) -> String {
        let shapes: Vec<&str> = SHAPES.split('|').collect();
        let (shape, mut written) = (shapes[self.rng.usize(..shapes.len())], self.last);
        let (wide, mut line) = (self.target.wave() == WaveSize::W64, String::new());
        for letter in shape.trim().chars() {
            let choices: &[char] = match letter {
                'X' => &['V', 'V', 'S', 'C', 'C'],
                'Y' => &['S', 'C'],
                _ => &[letter],
            };
            let (letter, any) = (choices[self.rng.usize(..choices.len())], self.rng.usize(..self.registers));
            let file = usize::from(matches!(letter, 'S' | 'T'));
            line += &match letter {
                'D' | 'T' => {
                    written[file] = any;
                    format!("{}{any}", ["v", "s"][file])
                }
                'V' | 'S' => format!("{}{}", ["v", "s"][file], if self.rng.bool() { self.last[file] } else { any }),
                'C' => CONSTANTS[self.rng.usize(..CONSTANTS.len())].into(),
                'M' => [["vcc_lo", "s2"], ["vcc", "s[2:3]"]][usize::from(wide)][any % 2].into(),
                'P' => format!("v[{}:{}]", any & !1, any | 1),
                'W' => self.target.wave().to_string(),
                other => other.into(),
            };
        }
        let line = code(self.target, &line.replace("exec", if wide { "exec" } else { "exec_lo" }));
        if assemble(self.target, &line).is_err() {
            return self.line();
        }
        self.last = written;
        line
    }
}

#[test]
fn random_sequences_are_never_costlier_and_never_differ_on_the_emulator() {
    sweep(false);
}

/// No proof covers these whole, so they test the proofs of steps and the liveness that those rest on.
#[test]
fn nor_are_those_with_a_branch() {
    sweep(true);
}

fn sweep(with_branch: bool) {
    let count = std::env::var("WAVEPROOF_SWEEP").map_or(48, |count| count.parse().unwrap());
    let benches: Vec<Bench> = Target::all().map(Bench::new).collect();
    let (mut tally, mut slots) = (BTreeMap::<String, u64>::new(), [0, 0]);
    for (seed, bench) in (0..count).zip(benches.iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let (length, registers) = (if rng.u8(..10) == 0 { 50 } else { rng.usize(2..=16) }, rng.usize(3..=12));
        let mut generator = Generator { rng: rng.fork(), target: bench.target, registers, last: [0, 0] };
        let mut lines: Vec<String> = (0..length).map(|_| generator.line()).collect();
        if with_branch {
            let label = rng.usize(..=length);
            lines.insert(label, "skip:\n".into());
            lines.insert(rng.usize(..=label.min(2)), "s_cbranch_scc1 skip\n".into());
        }
        let text = lines.concat();
        let names = (0..registers).flat_map(|index| [format!("v{index}"), format!("s{index}")]);
        let mut live: Vec<String> = names.chain(["scc".into(), "vcc".into()]).filter(|_| rng.u8(..3) == 0).collect();
        live.push(format!("v{}", generator.last[0]));
        let result = bench.optimize(&if rng.u8(..4) == 0 { String::new() } else { live.join(",") }, &text);
        let unproved: Vec<_> =
            result.notes.iter().chain(&result.reason).filter(|it| it.contains("not proved")).collect();
        if !unproved.is_empty() {
            println!("seed {seed}, {}: {unproved:?}\n{text}", bench.target);
        }
        let outcome = match result.reason {
            None if result.rules.is_empty() => "improved without a rule".into(),
            None => "improved with rules".into(),
            Some(reason) => format!("unchanged: {reason}"),
        };
        *tally.entry(outcome).or_default() += 1;
        *tally.entry("proved in steps".into()).or_default() += u64::from(result.proofs > 1);
        slots = [slots[0] + result.before.slots, slots[1] + result.after.slots];
    }
    println!("{tally:#?}\nslots before and after: {slots:?}");
    assert!(tally["improved with rules"] * 10 >= count, "{tally:?}");
}
