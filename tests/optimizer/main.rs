//! `waveproof optimize`: what it finds, what it leaves alone, and that the emulator sees no difference.

#![cfg(feature = "cli")]

mod command;
mod discovery;
mod hazards;
mod random;
mod rewrites;
mod suggestions;

use waveproof::assembly::assemble;
use waveproof::emulator::{Reg, Snippet};
use waveproof::optimizer::Optimized;
use waveproof::{Mode, Target};
use waveproof_prover::{Comparison, Prover};
use waveproof_rewrites::optimize::Optimizer;
use waveproof_rewrites::rules;

#[test]
fn blocks_that_the_time_does_not_reach_stay_as_they_are() {
    let (bench, mut prover) = (Bench::new(waveproof::Arch::Rdna3), Prover::default());
    let text = "v_mov_b32 v1, v2\nv_mov_b32 v1, v3\nnext:\nv_mov_b32 v0, v1\n";
    assert_eq!(bench.optimize("", text).after.slots, 2);
    prover.timeout = std::time::Duration::ZERO;
    let result = bench.optimizer.optimize(&prover, &bench.terms(""), "input", text).unwrap();
    assert_eq!(result.assembly, text);
    assert_eq!(result.notes, ["the time limit was reached, so the code up to line 2 was not searched"]);
}

#[test]
fn a_form_that_the_chip_forbids_is_not_made() {
    let text = "v_mov_b32 v4, v1\nv_mad_u64_u32 v[0:1], null, v4, v2, v[6:7]\n";
    for (arch, slots) in [(waveproof::Arch::Rdna35, 1), (waveproof::Arch::Rdna3, 2)] {
        assert_eq!(Bench::new(arch).optimize("v0,v1", text).after.slots, slots, "{arch}");
    }
}

/// The built-in library on one target.
struct Bench {
    target: Target,
    optimizer: Optimizer,
}

impl Bench {
    fn new(target: impl Into<Target>) -> Bench {
        let target = target.into();
        Bench { target, optimizer: Optimizer::new(target, &rules::library().unwrap()).unwrap() }
    }

    /// With no live-outs, every register is live.
    fn terms(&self, live: &str) -> Comparison {
        let mut terms = Comparison::new(self.target, Mode::default());
        live.split_terminator(',').for_each(|register| terms.live_out(register).unwrap());
        terms
    }

    fn with_terms(&self, terms: &Comparison, text: &str) -> Optimized {
        let mut prover = Prover::default();
        prover.timeout *= 4;
        self.optimizer.optimize(&prover, terms, "input", text).unwrap_or_else(|error| panic!("{error} in\n{text}"))
    }

    /// Optimizes, and checks the result without the optimizer's or the prover's help.
    #[track_caller]
    fn optimize(&self, live: &str, text: &str) -> Optimized {
        let result = self.with_terms(&self.terms(live), text);
        let codes = [text, &result.assembly].map(|text| assemble(self.target, text).unwrap());
        let costs = [0, 1].map(|side| {
            let listing = waveproof::assembly::disassemble(self.target, &codes[side]).text;
            let slots = |line: &str| 1 + line.strip_prefix("s_nop ").map_or(0, |idle| idle.parse().unwrap());
            let lines = || listing.lines().filter(|line| !line.ends_with(':'));
            (lines().map(|line| slots(line) * rate(line)).sum(), lines().map(slots).sum(), codes[side].len())
        });
        let story = format!("on {} with {live} live:\n{text}\n=>\n{}\n{result:?}", self.target, result.assembly);
        assert_eq!(costs, [result.before, result.after].map(|cost| (cost.cycles, cost.slots, cost.bytes)), "{story}");
        assert!(if result.reason.is_some() { result.assembly == text } else { costs[1] < costs[0] }, "{story}");
        let mut compared: Vec<Reg> =
            live.split_terminator(',').flat_map(|name| Reg::named(name, self.target).unwrap()).collect();
        if live.is_empty() {
            compared.extend(all_registers());
        }
        compared.extend([Reg::EXEC_LO, Reg::EXEC_HI, Reg::Mode]);
        for seed in 0..6 {
            let [mut before, mut after] = codes.each_ref().map(|code| self.run(code, seed));
            for &reg in &compared {
                assert_eq!(before.wave.describe(reg), after.wave.describe(reg), "{reg:?}, seed {seed}, {story}");
            }
            assert!(before.lds() == after.lds(), "LDS, seed {seed}, {story}");
        }
        result
    }

    fn run(&self, code: &[u8], seed: u64) -> Snippet {
        const EDGES: [u32; 10] = [0, 1, 31, 32, !0, 1 << 31, 0x7fff_ffff, 0x7f80_0001, 0xffc0_1234, 0x3f80_0000];
        let (mut snippet, mut rng) = (Snippet::new(self.target, code), fastrand::Rng::with_seed(seed));
        for reg in all_registers() {
            snippet.wave.set_lanes(reg, |_| if rng.u8(..3) == 0 { EDGES[rng.usize(..10)] } else { rng.u32(..) }.into());
        }
        // The address for LDS.
        snippet.wave.set_lanes(Reg::Vgpr(20), |lane| 4 * u64::from(lane));
        snippet.wave.set_exec([!0, 0, rng.u64(..)][seed.min(2) as usize] & self.target.wave().full_mask());
        snippet.wave.set(Reg::Mode, rng.u64(..) & u64::from(Mode::float_bits(self.target.arch())));
        snippet.run().unwrap();
        snippet
    }
}

/// The cycles of an instruction, by its name and `docs/optimizing.md`.
fn rate(line: &str) -> usize {
    let name = line.split_whitespace().next().unwrap_or_default();
    let has = |parts: &[&str]| name.starts_with("v_") && parts.iter().any(|part| name.contains(part));
    let is_full_product = has(&["mul_lo_u32", "mul_hi_u32", "mul_hi_i32", "64_u32", "64_i32"]) && !has(&["24"]);
    match is_full_product || has(&["_f64", "rcp", "rsq", "sqrt", "v_exp", "v_log", "v_sin", "v_cos"]) {
        true => 4,
        false => 1 + usize::from(has(&["_b64", "_i64", "_u64"]) && !has(&["mov"])),
    }
}

fn all_registers() -> impl Iterator<Item = Reg> {
    (0..32).map(Reg::Vgpr).chain((0..32).map(Reg::Sgpr)).chain([Reg::VCC_LO, Reg::VCC_HI, Reg::Scc])
}

/// Instructions between semicolons, with RDNA's names changed for older chips.
fn code(target: Target, text: &str) -> String {
    let text: String = text.split(';').map(|line| format!("{}\n", line.trim())).collect();
    let renames = [("ds_store", "ds_write"), ("ds_load", "ds_read"), ("_nc_u32", "_u32"), ("add_co_ci", "addc_co")];
    let count = match target.arch().row().generation {
        "gfx9" => 4,
        "gfx10" => 2,
        _ => 0,
    };
    renames[..count].iter().fold(text, |text, (old, new)| text.replace(old, new))
}
