//! How an operation reads its arguments and writes its result, a vector of lanes at a time.

use std::marker::PhantomData;

use super::arena::Arena;
use super::host::Host;
use super::program::{Operation, Slot};

/// The arena's memory while a program runs. A wave has `N` chunks of `W` lanes.
///
/// A program is only ever run on the arena that its slots were allocated from, and an arena never shrinks, so every
/// offset in an operation is that of a whole slot. Checking them again would cost as much as the operations do.
#[derive(Clone, Copy)]
pub(super) struct Frame<H, const W: usize, const N: usize>(*mut u8, PhantomData<H>);

impl<H: Host<W>, const W: usize, const N: usize> Frame<H, W, N> {
    /// It may be used until the arena's slots are next reached in another way.
    #[inline(always)]
    pub(super) fn of(arena: &mut Arena) -> Self {
        debug_assert_eq!(arena.lanes as usize, W * N);
        Frame(arena.chunks.as_mut_ptr().cast(), PhantomData)
    }

    /// A chunk of an argument. A uniform argument has the same for every index.
    #[inline(always)]
    pub(super) fn arg(self, op: &Operation, arg: usize, chunk: usize) -> [u32; W] {
        let offset = op.args[arg] as usize + chunk * W * usize::from(op.strides[arg]);
        // SAFETY: see the type's comment; `chunk` is below `N`, and a uniform slot's stride is 0.
        unsafe { self.0.add(offset).cast::<[u32; W]>().read() }
    }

    /// A slot of one of the program's operations, in every lane.
    #[inline(always)]
    pub(super) fn read(self, slot: Slot) -> [[u32; W]; N] {
        let (mut chunks, first) = ([[0; W]; N], self.0.wrapping_add(slot.offset as usize).cast::<[u32; W]>());
        for (index, chunk) in chunks.iter_mut().enumerate() {
            // SAFETY: see the type's comment; only the first chunk of a uniform slot is read.
            *chunk = unsafe { first.add(index * usize::from(slot.per_lane)).read() };
        }
        chunks
    }

    /// Writes such a slot. For a uniform one, all lanes must be the same.
    #[inline(always)]
    pub(super) fn put(self, slot: Slot, chunks: &[[u32; W]; N]) {
        let first = self.0.wrapping_add(slot.offset as usize).cast::<[u32; W]>();
        for (index, &chunk) in chunks.iter().enumerate() {
            // SAFETY: as for `read`.
            unsafe { first.add(index * usize::from(slot.per_lane)).write(chunk) }
        }
    }

    #[inline(always)]
    pub(super) fn lane(self, op: &Operation, arg: usize, lane: usize) -> u32 {
        let offset = op.args[arg] as usize + lane % (W * N) * usize::from(op.strides[arg]);
        // SAFETY: see the type's comment; the offset is within a per-lane slot, and 0 in a uniform one.
        unsafe { self.0.add(offset).cast::<u32>().read() }
    }

    /// A bit for each lane in which an argument is not 0.
    #[inline(always)]
    pub(super) fn nonzero(self, op: &Operation, arg: usize) -> u64 {
        self.nonzero_in(op.slot(arg))
    }

    #[inline(always)]
    pub(super) fn nonzero_in(self, slot: Slot) -> u64 {
        Self::nonzero_lanes(self.read(slot))
    }

    #[inline(always)]
    pub(super) fn nonzero_lanes(chunks: [[u32; W]; N]) -> u64 {
        let mut mask = 0;
        for (index, chunk) in chunks.into_iter().enumerate() {
            mask |= u64::from(H::nonzero(chunk)) << (index * W);
        }
        mask
    }

    /// The chunk must be 0 unless the operation is per lane.
    #[inline(always)]
    pub(super) fn write(self, op: &Operation, chunk: usize, lanes: [u32; W]) {
        // SAFETY: see the type's comment; a result's slot is per lane exactly if its operation is.
        unsafe { self.0.add(op.result as usize).cast::<[u32; W]>().add(chunk).write(lanes) }
    }

    /// Fills the result, one chunk at a time.
    #[inline(always)]
    pub(super) fn fill(self, op: &Operation, mut chunk: impl FnMut(usize) -> [u32; W]) {
        self.write(op, 0, chunk(0));
        if op.per_lane {
            for index in 1..N {
                self.write(op, index, chunk(index));
            }
        }
    }

    #[inline(always)]
    pub(super) fn set(self, op: &Operation, chunks: &[[u32; W]; N]) {
        self.fill(
            op,
            #[inline(always)]
            |index| chunks[index],
        );
    }

    #[inline(always)]
    pub(super) fn spread(self, op: &Operation, value: u32) {
        self.set(op, &[[value; W]; N]);
    }

    #[inline(always)]
    pub(super) fn map(self, op: &Operation, f: impl Fn(u32, u32, u32) -> u32) {
        self.fill(
            op,
            #[inline(always)]
            |chunk| zip([self.arg(op, 0, chunk), self.arg(op, 1, chunk), self.arg(op, 2, chunk)], &f),
        );
    }
}

#[inline(always)]
pub(super) fn zip<const W: usize>([a, b, c]: [[u32; W]; 3], f: impl Fn(u32, u32, u32) -> u32) -> [u32; W] {
    let mut result = [0; W];
    for lane in 0..W {
        result[lane] = f(a[lane], b[lane], c[lane]);
    }
    result
}

/// Every bit if the condition holds, and otherwise none.
#[inline(always)]
pub(super) fn all(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}
