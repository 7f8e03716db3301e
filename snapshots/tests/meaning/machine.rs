//! One wave with its memory, driven by assembly text.

use waveproof_concrete_exec::Wave;
use waveproof_concrete_exec::reference::{Interpreter, SparseMemory};
use waveproof_encoding::Codec;
use waveproof_semantics::ir::{Reg, Space};
use waveproof_semantics::{Arch, Mode, Target, WaveSize};

pub(crate) struct Machine {
    pub(crate) wave: Wave,
    pub(crate) memory: SparseMemory,
    interpreter: Interpreter<'static>,
    codec: Codec<'static>,
}

impl Machine {
    pub(crate) fn new(target: impl Into<Target>) -> Machine {
        let target = target.into();
        let semantics = waveproof_snapshots::semantics(target.arch());
        let (interpreter, codec) = (Interpreter::new(semantics), Codec::new(semantics.isa(), target.wave()));
        Machine { wave: Wave::new(target), memory: SparseMemory::default(), interpreter, codec }
    }

    /// Or with 32 lanes, on the chip that has no more.
    pub(crate) fn wave64(arch: Arch) -> Machine {
        Machine::new(Target::new(arch, WaveSize::W64).unwrap_or(arch.into()))
    }

    pub(crate) fn lanes(&self) -> u32 {
        self.wave.target().wave().lanes()
    }

    pub(crate) fn mode(&mut self, mode: &str) -> &mut Self {
        self.wave.set(Reg::Mode, mode.parse::<Mode>().unwrap().register(self.wave.target().arch()).into());
        self
    }

    /// Sets VGPRs from `first` on, the same in every lane.
    pub(crate) fn vgprs(&mut self, first: u16, values: &[u32]) -> &mut Self {
        (first..).zip(values).for_each(|(index, &value)| self.wave.set(Reg::Vgpr(index), value.into()));
        self
    }

    pub(crate) fn sgprs(&mut self, first: u8, values: &[u32]) -> &mut Self {
        (first..).zip(values).for_each(|(index, &value)| self.wave.set(Reg::Sgpr(index), value.into()));
        self
    }

    pub(crate) fn by_lane(&mut self, index: u16, mut value: impl FnMut(u32) -> u32) -> &mut Self {
        self.wave.set_lanes(Reg::Vgpr(index), |lane| value(lane).into());
        self
    }

    /// Sets a pair of VGPRs.
    pub(crate) fn by_lane_64(&mut self, index: u16, value: impl Fn(u32) -> u64) -> &mut Self {
        self.by_lane(index, |lane| value(lane) as u32).by_lane(index + 1, |lane| (value(lane) >> 32) as u32)
    }

    pub(crate) fn poke(&mut self, space: Space, address: u64, bytes: &[u8]) -> &mut Self {
        self.memory.bytes.extend((address..).zip(bytes).map(|(at, &byte)| ((space, 0, at), byte)));
        self
    }

    pub(crate) fn peek(&self, space: Space, address: u64, count: u64) -> Vec<u8> {
        (address..address + count).map(|at| self.memory.bytes.get(&(space, 0, at)).copied().unwrap_or(0)).collect()
    }

    /// Runs straight-line code, one instruction a line.
    pub(crate) fn run(&mut self, text: &str) -> &mut Self {
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let instruction = self.codec.parse(line).unwrap_or_else(|error| panic!("{line}: {error}"));
            let step = self.interpreter.step(&mut self.wave, &instruction, &mut self.memory);
            step.unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        self
    }

    pub(crate) fn v(&self, index: u16, lane: u32) -> u32 {
        self.wave.get(Reg::Vgpr(index), lane) as u32
    }

    pub(crate) fn v64(&self, index: u16, lane: u32) -> u64 {
        u64::from(self.v(index + 1, lane)) << 32 | u64::from(self.v(index, lane))
    }

    pub(crate) fn s(&self, index: u8) -> u32 {
        self.wave.get(Reg::Sgpr(index), 0) as u32
    }

    pub(crate) fn all(&self, index: u16) -> Vec<u32> {
        (0..self.lanes()).map(|lane| self.v(index, lane)).collect()
    }
}

/// Checks a table of `(mode, line, v1.., v0 afterwards)`, with 0xdead_beef in `v0` beforehand.
pub(crate) fn check(arch: Arch, cases: &[(&str, &str, &[u32], u32)]) {
    let mut machine = Machine::new(arch);
    for &(mode, line, inputs, expected) in cases {
        let got = machine.mode(mode).vgprs(0, &[0xdead_beef]).vgprs(1, inputs).run(line).v(0, 0);
        assert_eq!(got, expected, "{arch}: {line} on {inputs:x?} in `{mode}` gives {got:#x}, not {expected:#x}");
    }
}

/// A seeded stream of numbers.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb).rotate_left(33)
    }

    pub(crate) fn below(&mut self, limit: u64) -> u64 {
        self.roll() % limit
    }

    /// A float's bits, often at the ends of its range and with long runs in its fraction.
    pub(crate) fn float(&mut self, exponent_bits: u32, fraction_bits: u32) -> u64 {
        let top = (1 << exponent_bits) - 1;
        let exponent =
            [0, self.below(4), top - self.below(4), top / 2 - 3 + self.below(30), self.below(top), self.below(top)];
        let fraction = [0, !0, self.roll() >> self.below(64), self.roll() << self.below(64), self.roll(), self.roll()];
        let magnitude = exponent[self.below(6) as usize].min(top) << fraction_bits
            | fraction[self.below(6) as usize] >> (64 - fraction_bits);
        magnitude | self.below(2) << (exponent_bits + fraction_bits)
    }
}
