//! What running code tells the sanitizer, or whoever else listens.

use std::ops::Range;

use waveproof_semantics::ir::{Space, mask};

/// Shadow memory has a 1 for each bit of LDS or scratch that nothing has written. Compiled code reaches it as global
/// memory with these high halves of an address, which no host or guest memory has.
pub(crate) const SHADOW_LDS: u32 = 0xdead_1d50;
pub(crate) const SHADOW_SCRATCH: u32 = 0xdead_5c70;

/// Something that the running wave does.
#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// It is about to run so many instructions in a row, from this address on.
    Block { pc: u64, instructions: u32 },
    /// The same for a listener. Only the last of them may access memory, and those on vectors all have this EXEC.
    Run { pc: u64, instructions: u32, exec: u64 },
    /// It is about to access LDS or global memory.
    Access(Seen<'a>),
    /// An instruction has met bits that nothing wrote. There is no lane if they are in a scalar.
    Unwritten { pc: u64, lane: Option<u32>, usage: Usage },
}

/// What an instruction does with unwritten bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It loads them, which is harmless by itself.
    Load(Space),
    /// It stores them to global memory.
    Store,
    /// They decide where it accesses memory.
    Address,
    /// They decide the PC, EXEC or MODE.
    Branch,
}

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Deed {
    Load,
    Store,
    Atomic,
}

/// The part of an access that is known when it is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub pc: u64,
    pub space: Space,
    pub deed: Deed,
    /// How many bytes each lane reaches. A store has at most four.
    pub bytes: u32,
    /// What to add to each lane's address.
    pub offset: i64,
    /// Whether lanes make it, or the wave as a whole.
    pub per_lane: bool,
}

/// A dword for each lane, or some copies of one that all lanes share. The length is a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Dwords<'a>(pub &'a [u32]);

impl Dwords<'_> {
    #[inline(always)]
    pub(crate) fn at(self, lane: u32) -> u32 {
        self.0[lane as usize & (self.0.len() - 1)]
    }
}

/// An access by some lanes of a wave.
#[derive(Clone, Debug)]
pub struct Seen<'a> {
    pub shape: &'a Shape,
    /// A bit for each lane that takes part. Of lanes that are known to do the same, it has only the first.
    pub lanes: u64,
    pub low: Dwords<'a>,
    pub high: Dwords<'a>,
    /// What a store writes.
    pub value: Dwords<'a>,
    /// Addresses that include every byte reached, if they are known without looking at each lane.
    pub span: Option<Range<u64>>,
}

impl Seen<'_> {
    #[inline(always)]
    pub(crate) fn address(&self, lane: u32) -> u64 {
        let base = u64::from(self.high.at(lane)) << 32 | u64::from(self.low.at(lane));
        base.wrapping_add_signed(self.shape.offset) & mask(self.shape.space.address_width()) as u64
    }
}

/// The numbers of a mask's ones, lowest first.
#[inline(always)]
pub(crate) fn each_lane(mut lanes: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros())?;
        lanes &= lanes - 1;
        Some(lane)
    })
}
