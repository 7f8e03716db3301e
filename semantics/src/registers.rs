//! Runs and sets of registers, for analyses that look at every instruction of a large file.

use std::ops::{BitOrAssign, SubAssign};

use crate::Arch;
use crate::ir::Reg;

// All registers are numbered in one sequence: the scalar codes, SCC and MODE, and then the VGPRs and the AGPRs.
const SCC: u16 = 128;
const MODE: u16 = 129;
const VECTORS: u16 = 192;
const END: u16 = VECTORS + 2 * Reg::FIRST_ACC;

/// Consecutive registers of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Run {
    first: u16,
    count: u8,
}

impl Run {
    /// So many registers from this one on, as far as its file goes. Memory, the PC and the like give an empty run.
    #[inline]
    pub fn new(first: Reg, count: u8) -> Run {
        let (first, end) = match first {
            Reg::Sgpr(code) => (code.into(), SCC),
            Reg::Vgpr(index) => (VECTORS.saturating_add(index), END),
            Reg::Scc => (SCC, SCC + 1),
            Reg::Mode => (MODE, MODE + 1),
            _ => (0, 0),
        };
        Run { first: first.min(end), count: end.saturating_sub(first).min(count.into()) as u8 }
    }

    /// How many registers it has.
    pub fn len(self) -> usize {
        self.count.into()
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    /// Whether they are VGPRs or AGPRs.
    #[inline]
    pub fn is_vector(self) -> bool {
        self.first >= VECTORS
    }

    /// The registers that both have, if there are any.
    #[inline]
    pub fn shared(self, other: Run) -> Option<Run> {
        let (first, end) = (self.first.max(other.first), self.end().min(other.end()));
        (first < end).then(|| Run { first, count: (end - first) as u8 })
    }

    /// Its registers, lowest first.
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        (self.first..self.end()).map(numbered)
    }

    /// A word in which runs that share a register share a bit. Most runs that do not, do not.
    #[inline]
    pub fn signature(self) -> u64 {
        u64::MAX.unbounded_shr(64 - u32::from(self.count.min(64))).rotate_left(self.first.into())
    }

    /// A bit for each scalar code in it.
    #[inline]
    pub fn scalars(self) -> u128 {
        u128::MAX.unbounded_shr(128 - u32::from(self.count.min(128))).unbounded_shl(self.first.into())
    }

    /// Its name in assembly, such as `v[4:7]` or `vcc`.
    pub fn name(self, arch: Arch) -> String {
        let (first, last) = (numbered(self.first).name(arch), numbered(self.end().max(1) - 1).name(arch));
        let file = first.trim_end_matches(|letter: char| letter.is_ascii_digit());
        match (first.strip_suffix("_lo"), last.strip_prefix(file)) {
            _ if self.count <= 1 => first,
            (Some(pair), _) if self.count == 2 => pair.to_owned(),
            (_, Some(number)) if number.parse::<u8>().is_ok() => format!("{file}[{}:{number}]", &first[file.len()..]),
            _ => format!("{first} to {last}"),
        }
    }

    #[inline]
    fn end(self) -> u16 {
        self.first + u16::from(self.count)
    }
}

fn numbered(number: u16) -> Reg {
    match number {
        ..SCC => Reg::Sgpr(number as u8),
        SCC => Reg::Scc,
        MODE..VECTORS => Reg::Mode,
        _ => Reg::Vgpr(number - VECTORS),
    }
}

/// A set of scalar and vector registers, SCC and MODE.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([u64; END as usize / 64]);

impl RegSet {
    /// Every register.
    pub fn all() -> RegSet {
        let mut all = RegSet([u64::MAX; _]);
        all.0[usize::from(SCC / 64)] = 0b11;
        all
    }

    /// Whether it has a register.
    pub fn contains(&self, reg: Reg) -> bool {
        let run = Run::new(reg, 1);
        !run.is_empty() && self.has(run.first)
    }

    /// Adds registers.
    pub fn insert(&mut self, run: Run) {
        (run.first..run.end()).for_each(|number| self.0[usize::from(number / 64)] |= 1 << (number % 64));
    }

    /// Takes registers out.
    pub fn remove(&mut self, run: Run) {
        (run.first..run.end()).for_each(|number| self.0[usize::from(number / 64)] &= !(1 << (number % 64)));
    }

    /// Its VGPRs and AGPRs.
    #[must_use]
    pub fn vectors(mut self) -> RegSet {
        self.0[..usize::from(VECTORS / 64)].fill(0);
        self
    }

    /// Its registers, the scalar ones first.
    pub fn iter(&self) -> impl Iterator<Item = Reg> + '_ {
        (0..END).filter(|&number| self.has(number)).map(numbered)
    }

    fn has(&self, number: u16) -> bool {
        self.0[usize::from(number / 64)] >> (number % 64) & 1 != 0
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

impl SubAssign for RegSet {
    fn sub_assign(&mut self, other: RegSet) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours &= !theirs);
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> RegSet {
        let mut set = RegSet::default();
        registers.into_iter().for_each(|reg| set.insert(Run::new(reg, 1)));
        set
    }
}
