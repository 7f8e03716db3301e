//! Counts what needs no timing: the mix of instructions, active lanes, bank conflicts and cache lines.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use waveproof_program::SourceLine;
use waveproof_semantics::ir::Space;
use waveproof_semantics::isa::{Format, Isa, Opcode};

use super::{Listener, Touch};
use crate::executor::Code;
use crate::launch::Monitor;
use crate::memory::is_service;
use crate::{Device, Kernel, Launch, LaunchError, Statistics};

const CACHE_LINE_BYTES: u64 = 128;
/// LDS serves at most so many lanes at once.
const LANES_AT_ONCE: u32 = 32;

/// What a launch has done, beyond its [`Statistics`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// How many instructions ran of each class, such as `vector` or `lds`, the most frequent first.
    pub classes: Vec<(&'static str, u64)>,
    /// The same for each mnemonic.
    pub mnemonics: Vec<(String, u64)>,
    /// How many lanes were active, summed over the instructions that have lanes.
    pub active_lanes: u64,
    /// How many would have been in full waves.
    pub lanes: u64,
    /// Each instruction with which lanes reached LDS or global memory, by address.
    pub accesses: Vec<AccessProfile>,
}

/// How well one instruction's lanes fit the memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessProfile {
    /// Its address, as a disassembly of the code object shows it.
    pub address: u64,
    /// The instruction.
    pub disassembly: String,
    /// Its line, then each call that it was inlined at.
    pub source: Vec<SourceLine>,
    /// `lds` or `global`.
    pub space: &'static str,
    /// How often a wave ran it with any lane.
    pub runs: u64,
    /// Summed over those: the cache lines of 128 bytes that it reached, or its passes through the banks of LDS.
    pub cost: u64,
    /// What that would be if its bytes lay side by side, or if no two lanes met in a bank.
    pub least_cost: u64,
}

fn class(opcode: &Opcode) -> &'static str {
    let has = |parts: &[&str]| parts.iter().any(|part| opcode.name.contains(part));
    match opcode.format {
        _ if has(&["_mfma", "_smfmac", "wmma"]) => "matrix",
        _ if has(&["branch", "s_setpc", "s_swappc", "s_set_pc", "s_swap_pc", "s_call", "s_endpgm"]) => "branch",
        _ if has(&["s_barrier"]) => "barrier",
        _ if has(&["s_wait", "s_nop", "s_delay", "s_clause", "s_sleep"]) => "wait",
        Format::Smem => "scalar memory",
        Format::Ds => "lds",
        Format::Scratch => "scratch",
        format if format.is_scalar_alu() => "scalar",
        format if format.is_vector_alu() => "vector",
        _ => "vector memory",
    }
}

fn has_two_addresses(opcode: &Opcode) -> bool {
    ["_2addr", "_read2", "_write2", "xchg2"].iter().any(|part| opcode.name.contains(part))
}

/// The distinct units of so many bytes that some touches reach.
fn units<'a>(touches: impl Iterator<Item = &'a Touch>, bytes: u64) -> Vec<u64> {
    let mut units: Vec<u64> = touches.flat_map(|it| it.address / bytes..it.bytes().end.div_ceil(bytes)).collect();
    units.sort_unstable();
    units.dedup();
    units
}

/// The passes through the banks, and how many there must be. As many neighbouring lanes as fit the banks are served
/// together. Each bank gives one dword in a pass, to all lanes that want it.
fn passes(touches: &[Touch], banks: u32) -> [u64; 2] {
    let dwords = units(touches.iter().filter(|it| it.lane == touches[0].lane), 4).len() as u32;
    let together = (banks / dwords.next_power_of_two()).clamp(1, LANES_AT_ONCE);
    let groups = touches.chunk_by(|a, b| a.lane / together == b.lane / together).map(|group| {
        let mut depths = vec![0; banks as usize];
        units(group.iter(), 4).into_iter().for_each(|dword| depths[(dword % u64::from(banks)) as usize] += 1);
        depths.into_iter().max().unwrap_or(0)
    });
    groups.fold([0, 0], |[passes, least], depth| [passes + depth, least + 1])
}

struct Counter<'a> {
    code: &'a Code,
    isa: &'static Isa,
    banks: u32,
    /// For each run of instructions: how often it ran, and with how many lanes in all.
    runs: FxHashMap<(u64, u32), [u64; 2]>,
    /// The address of the last instruction of each run that has accessed memory, and whether it has two addresses.
    makers: FxHashMap<(u64, u32), (u64, bool)>,
    running: (u64, u32),
    touches: Vec<Touch>,
    /// The runs, the cost and the least cost of each instruction in each space.
    costs: BTreeMap<(u64, Space), [u64; 3]>,
}

impl Counter<'_> {
    fn opcodes(&self, (mut pc, instructions): (u64, u32)) -> impl Iterator<Item = (u64, &'static Opcode)> {
        (0..instructions).map_while(move |_| {
            let (at, instruction) = (pc, self.code.fetch(self.isa, pc).ok()?);
            pc += instruction.size() as u64;
            Some((at, self.isa.opcode(instruction.opcode())))
        })
    }

    /// Adds up the accesses of the instruction that has just run.
    fn settle(&mut self) {
        if self.touches.is_empty() {
            return;
        }
        let (pc, is_double) = self.makers.get(&self.running).copied().unwrap_or_else(|| {
            let last = self.opcodes(self.running).last();
            last.map_or((self.running.0, false), |(pc, opcode)| (pc, has_two_addresses(opcode)))
        });
        self.makers.insert(self.running, (pc, is_double));
        self.touches.sort_unstable_by_key(|touch| (touch.access.space, touch.lane, touch.address));
        for touches in self.touches.chunk_by(|a, b| a.access.space == b.access.space) {
            let [cost, least] = if touches[0].access.space == Space::Global {
                let bytes = units(touches.iter(), 1).len() as u64;
                [units(touches.iter(), CACHE_LINE_BYTES).len() as u64, bytes.div_ceil(CACHE_LINE_BYTES)]
            } else if is_double {
                // Its two addresses are served one after the other.
                let lanes = touches.chunk_by(|a, b| a.lane == b.lane).map(|lane| lane.split_at(lane.len() / 2));
                let (first, second): (Vec<_>, Vec<_>) = lanes.unzip();
                let halves = [first.concat(), second.concat()];
                let each = halves.iter().filter(|half| !half.is_empty()).map(|half| passes(half, self.banks));
                each.fold([0, 0], |[a, b], [c, d]| [a + c, b + d])
            } else {
                passes(touches, self.banks)
            };
            let sums = self.costs.entry((pc, touches[0].access.space)).or_default();
            *sums = [sums[0] + 1, sums[1] + cost, sums[2] + least];
        }
        self.touches.clear();
    }

    fn finish(mut self, kernel: &Kernel) -> Profile {
        fn by_frequency<T: Ord>(counts: FxHashMap<T, u64>) -> Vec<(T, u64)> {
            let mut list = Vec::from_iter(counts);
            list.sort_unstable_by(|(a, m), (b, n)| n.cmp(m).then(a.cmp(b)));
            list
        }
        self.settle();
        let (mut profile, mut classes, mut mnemonics) =
            (Profile::default(), FxHashMap::default(), FxHashMap::default());
        for (&run, &[times, lanes]) in &self.runs {
            for (_, opcode) in self.opcodes(run) {
                *classes.entry(class(opcode)).or_default() += times;
                *mnemonics.entry(opcode.mnemonic().to_owned()).or_default() += times;
                if !opcode.format.is_scalar_alu() && opcode.format != Format::Smem {
                    profile.active_lanes += lanes;
                    profile.lanes += times * u64::from(kernel.target.wave().lanes());
                }
            }
        }
        let access = |(&(pc, space), &[runs, cost, least_cost]): (&(u64, Space), &[u64; 3])| AccessProfile {
            address: pc.wrapping_sub(self.code.base),
            disassembly: self.code.disassembly(kernel.target, pc).unwrap_or_default(),
            source: self.code.source(pc),
            space: space.name(),
            runs,
            cost,
            least_cost,
        };
        let accesses = self.costs.iter().map(access).collect();
        Profile { classes: by_frequency(classes), mnemonics: by_frequency(mnemonics), accesses, ..profile }
    }
}

impl Listener for Counter<'_> {
    fn run(&mut self, pc: u64, instructions: u32, exec: u64) {
        self.settle();
        self.running = (pc, instructions);
        let [times, lanes] = self.runs.entry(self.running).or_default();
        (*times, *lanes) = (*times + 1, *lanes + u64::from(exec.count_ones()));
    }

    fn touch(&mut self, touch: Touch) {
        if touch.access.per_lane && touch.access.space != Space::Scratch && !is_service(touch.address) {
            self.touches.push(touch);
        }
    }
}

impl Device<'_> {
    /// Runs a kernel on one thread, and counts what it does.
    pub fn profile(&mut self, kernel: &Kernel, launch: &Launch) -> Result<(Statistics, Profile), LaunchError> {
        let (arch, (runs, makers, running, touches, costs)) = (kernel.target.arch(), Default::default());
        // The chips with more than 64 KiB of LDS for a workgroup have twice as many banks.
        let banks = if arch.lds_bytes() > 64 << 10 { 64 } else { 32 };
        let (code, isa) = (&kernel.loaded.code, waveproof_snapshots::isa(arch));
        let mut counter = Counter { code, isa, banks, runs, makers, running, touches, costs };
        Ok((self.run(kernel, launch, Monitor::Listener(&mut counter))?, counter.finish(kernel)))
    }
}
