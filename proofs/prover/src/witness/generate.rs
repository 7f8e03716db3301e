//! Edge-case and random values. They depend only on the seed, so every run tries the same inputs.

use waveproof_semantics::ir::{FloatFormat, Graph, Op, Reg, Value, mask};
use waveproof_semantics::{Gap, Mode};

use super::{Plan, Sample};

pub(crate) type Random = fastrand::Rng;

/// Makes inputs that suit a graph: its constants, and floats of the formats that it uses.
pub struct Generator {
    /// Its source of randomness.
    pub random: Random,
    constants: Vec<u128>,
    formats: Vec<FloatFormat>,
    has_memory: bool,
    has_approximations: bool,
}

impl Generator {
    /// A generator that knows the constants in a plan.
    pub fn new(graph: &Graph, plan: &Plan, seed: u64) -> Generator {
        let nodes = || plan.order.iter().map(|&value| graph.node(value));
        let mut constants: Vec<u128> = plan
            .order
            .iter()
            .filter(|&&value| graph.width(value) > 2)
            .filter_map(|&value| graph.as_const(value))
            .collect();
        constants.push(32);
        let mut formats: Vec<FloatFormat> =
            nodes().filter(|node| node.op == Op::Cast).filter_map(|node| node.ty.float()).collect();
        formats.sort();
        formats.dedup();
        let has_memory = nodes().any(|node| node.ty.width() == 0);
        let has_approximations = nodes().any(|node| matches!(node.op, Op::Approx(_)));
        Generator { random: Random::with_seed(seed), constants, formats, has_memory, has_approximations }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn nudge(&mut self, bits: u128) -> u128 {
        bits.wrapping_add_signed(self.pick(&[0, 0, 0, 1, -1, -1, 2, -2]))
    }

    fn integer(&mut self, width: u32) -> u128 {
        let (any, length) = (self.random.u128(..), self.random.u32(0..=width));
        let edge = self.pick(&[7, 8, 15, 16, 23, 24, width - 1, width]).min(width);
        let bits = match self.random.u8(..12) {
            0 => self.random.u128(..70),
            1 => self.nudge(0),
            2 => self.nudge(mask(length) + u128::from(length < 128)),
            3 => self.nudge(mask(edge)),
            4 => self.nudge(!mask(edge)),
            5 => any & mask(length),
            6 => any | !mask(length),
            7 => any & mask(edge),
            8 => mask(length) << self.random.u32(..width),
            9 => {
                let constant = self.constants[self.random.usize(..self.constants.len())];
                self.nudge(constant)
            }
            _ => any,
        };
        bits & mask(width)
    }

    fn float(&mut self, format: FloatFormat) -> u128 {
        let (bias, top) = (format.bias() as u128, mask(format.exponent_bits()));
        let (near, any) = (bias + self.random.u128(..8) - 3, self.random.u128(..=top));
        // The edges of f16's range, and those of the integers, matter to conversions.
        let edge = bias.saturating_add_signed(self.pick(&[-25, -24, -15, -14, 7, 15, 16, 23, 24, 31, 32, 63])).min(top);
        let exponent = self.pick(&[0, 0, 1, bias, near, near, near, edge, any, any, top - 1, top, top]);
        let fraction = match self.random.u8(..6) {
            0 | 1 => 0,
            2 => u128::from(format.quiet_bit()) | self.random.u128(..2),
            3 => self.random.u128(..),
            _ => self.integer(format.fraction_bits()),
        };
        (self.random.u128(..2) << format.exponent_bits() | exponent) << format.fraction_bits()
            | fraction & mask(format.fraction_bits())
    }

    /// A value of a width, perhaps close to one of the values that the lane already has.
    pub fn value(&mut self, width: u32, related: &[u128]) -> u128 {
        let choice = self.random.u8(..10);
        let bits = if choice < 2 && !related.is_empty() {
            let other = self.pick(related) ^ self.pick(&[0, 0, 0, 1 << (width - 1), 1 << 15]);
            self.nudge(other)
        } else if choice < 8 && width >= 16 && !self.formats.is_empty() {
            let format = self.formats[self.random.usize(..self.formats.len())];
            match format.width() {
                64 if width == 32 => self.float(format) >> self.pick(&[32, 32, 0]),
                size => (0..width.div_ceil(size)).fold(0, |bits, _| bits << size | self.float(format)),
            }
        } else if choice == 2 && width == 32 {
            self.integer(16) << 16 | self.integer(16)
        } else {
            self.integer(width)
        };
        bits & mask(width)
    }

    /// Values for all leaves but those that the manuals leave open. Early trials have the usual mode and every lane active.
    pub fn sample(&mut self, graph: &Graph, leaves: &[Value], trial: usize) -> Sample {
        let lanes = graph.wave().lanes() as usize;
        let usual = trial < 2 || self.random.bool();
        let (any, one) = (self.random.u64(..), 1 << self.random.usize(..lanes));
        let exec = match self.has_memory && trial.is_multiple_of(2) {
            true => one,
            false if trial < 2 => u64::MAX,
            false => self.pick(&[u64::MAX, u64::MAX, u64::MAX, any, any, any, one, 0]),
        };
        let (mut sample, mut seen) = (Sample::default(), vec![Vec::new(); lanes]);
        let splat = self.random.u8(..8) == 0 && trial >= 2;
        for &leaf in leaves {
            let node = graph.node(leaf);
            let values: Vec<u128> = match node.op {
                Op::Unspecified { .. } if graph.gap(leaf) == Some(Gap::Opaque) => vec![self.random.u64(..).into()],
                Op::Unspecified { .. } => continue,
                Op::Input(Reg::EXEC_LO) => vec![u128::from(exec) & mask(32)],
                Op::Input(Reg::EXEC_HI) => vec![u128::from(exec) >> 32],
                Op::Input(Reg::Mode) if usual => vec![Mode::STANDARD.full_register().into()],
                Op::Input(Reg::Mode) => vec![self.random.u32(..).into()],
                Op::Input(Reg::Pc) => vec![(self.random.u128(..) & mask(40)) << 2],
                _ => seen[..if node.per_lane && !splat { lanes } else { 1 }]
                    .iter()
                    .map(|related| self.value(node.ty.width(), related))
                    .collect(),
            };
            if !matches!(node.op, Op::Input(Reg::EXEC_LO | Reg::EXEC_HI | Reg::Mode)) {
                seen.iter_mut().zip(values.iter().cycle()).for_each(|(related, &bits)| related.push(bits));
            }
            sample.leaves.insert(leaf, values);
        }
        sample.memory_seed = if self.has_memory && trial >= 1 { self.random.u64(1..) } else { 0 };
        sample.result_seed =
            if self.has_approximations && trial >= 4 && self.random.bool() { self.random.u64(1..) } else { 0 };
        sample
    }
}
