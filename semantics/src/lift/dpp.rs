//! DPP16 and DPP8: which lane a source comes from, and which lanes then write.

use super::{Lifter, Result};
use crate::Feature;
use crate::ir::{Graph, Op, Value};
use crate::isa::{Field, Variant};

/// Where this lane's permuted source comes from.
#[derive(Clone, Copy)]
pub(super) struct Permutation {
    lane: Value,
    /// False if the source reads as 0 instead.
    valid: Value,
}

/// A run of DPP16 controls.
#[derive(Clone, Copy)]
enum Pattern {
    Quad,
    RowLeft,
    RowRight,
    RowRotate,
    WaveLeft {
        rotate: bool,
    },
    WaveRight {
        rotate: bool,
    },
    /// Reverses groups of this many lanes.
    Mirror(u128),
    /// Lanes from this one on read the last lane of the group of this size before theirs.
    Broadcast(u128),
    Share,
    Xor,
}

/// First control, last control, pattern, and whether it is only for chips with (`Some(true)`) or without wave DPP.
const PATTERNS: [(u128, u128, Pattern, Option<bool>); 14] = [
    (0x000, 0x0ff, Pattern::Quad, None),
    (0x101, 0x10f, Pattern::RowLeft, None),
    (0x111, 0x11f, Pattern::RowRight, None),
    (0x121, 0x12f, Pattern::RowRotate, None),
    (0x130, 0x130, Pattern::WaveLeft { rotate: false }, Some(true)),
    (0x134, 0x134, Pattern::WaveLeft { rotate: true }, Some(true)),
    (0x138, 0x138, Pattern::WaveRight { rotate: false }, Some(true)),
    (0x13c, 0x13c, Pattern::WaveRight { rotate: true }, Some(true)),
    (0x140, 0x140, Pattern::Mirror(16), None),
    (0x141, 0x141, Pattern::Mirror(8), None),
    (0x142, 0x142, Pattern::Broadcast(16), Some(true)),
    (0x143, 0x143, Pattern::Broadcast(32), Some(true)),
    (0x150, 0x15f, Pattern::Share, None),
    (0x160, 0x16f, Pattern::Xor, Some(false)),
];

/// The lane of this lane's group of `size` that the low bits of `position` name.
fn in_group(g: &mut Graph, size: u128, position: Value) -> Value {
    let me = g.lane_id();
    let (group, position) = (g.with(Op::And, me, !(size - 1)), g.with(Op::And, position, size - 1));
    g.or(group, position)
}

/// The lane that a table of `bits`-wide selectors gives for this lane.
fn looked_up(g: &mut Graph, table: Value, bits: u32) -> Value {
    let me = g.lane_id();
    let position = g.with(Op::And, me, (1 << bits) - 1);
    let shift = g.with(Op::Mul, position, bits.into());
    let selector = g.lshr(table, shift);
    in_group(g, 1 << bits, selector)
}

impl Pattern {
    /// The source lane, and whether it is in range.
    fn source(self, g: &mut Graph, control: Value) -> (Value, Value) {
        let (me, always) = (g.lane_id(), g.truth(true));
        let (column, count) = (g.with(Op::And, me, 15), g.with(Op::And, control, 15));
        let below = |g: &mut Graph, lane, limit, wraps| if wraps { always } else { g.with(Op::Ult, lane, limit) };
        match self {
            Pattern::Quad => (looked_up(g, control, 2), always),
            Pattern::RowLeft | Pattern::RowRight | Pattern::RowRotate => {
                let moved = g.binary(if matches!(self, Pattern::RowLeft) { Op::Add } else { Op::Sub }, column, count);
                (in_group(g, 16, moved), below(g, moved, 16, matches!(self, Pattern::RowRotate)))
            }
            Pattern::WaveLeft { rotate } | Pattern::WaveRight { rotate } => {
                let moved = g.with(if matches!(self, Pattern::WaveLeft { .. }) { Op::Add } else { Op::Sub }, me, 1);
                (moved, below(g, moved, 64, rotate))
            }
            Pattern::Mirror(size) => (g.with(Op::Xor, me, size - 1), always),
            Pattern::Broadcast(size) => {
                let first = g.with(Op::And, me, !(size - 1));
                let previous = g.with(Op::Sub, first, 1);
                (previous, below(g, previous, 64, false))
            }
            Pattern::Share => (in_group(g, 16, count), always),
            Pattern::Xor => (g.xor(me, count), always),
        }
    }
}

impl Lifter<'_> {
    pub(super) fn prepare_dpp(&mut self) -> Result<()> {
        let (lane, in_range, zero_if_invalid) = match self.instruction.variant() {
            Variant::Dpp8 => {
                let (table, always) = (self.field(Field::LaneSel), self.g.truth(true));
                (looked_up(self.g, table, 3), always, always)
            }
            Variant::Dpp16 => {
                let (lane, in_range) = self.dpp16_source()?;
                let me = self.g.lane_id();
                for (field, low) in [(Field::RowMask, 4), (Field::BankMask, 2)] {
                    let (mask, position) = (self.field(field), self.g.extract(me, low, 2));
                    if self.g.as_const(mask) != Some(0xf) {
                        let position = self.g.zext(position, 32);
                        let shifted = self.g.lshr(mask, position);
                        let bit = self.g.bit(shifted, 0);
                        self.enabled = self.g.and(self.enabled, bit);
                    }
                }
                let bound_ctrl = self.field(Field::BoundCtrl);
                (lane, in_range, self.g.bit(bound_ctrl, 0))
            }
            _ => return Ok(()),
        };
        // CDNA has no `fi`, and treats an inactive lane as RDNA does without it.
        let fi = self.field(Field::Fi);
        let (fetch_inactive, source_active) = (self.g.bit(fi, 0), self.g.shuffle(self.active, lane));
        let readable = self.g.or(fetch_inactive, source_active);
        let valid = self.g.and(in_range, readable);
        let writes = self.g.or(valid, zero_if_invalid);
        self.enabled = self.g.and(self.enabled, writes);
        self.permutation = Some(Permutation { lane, valid });
        Ok(())
    }

    fn dpp16_source(&mut self) -> Result<(Value, Value)> {
        let control = self.field(Field::DppCtrl);
        let known = self.g.as_const(control);
        let mut source = known.is_none().then(|| (self.open(crate::ir::Type::B32), self.open(crate::ir::Type::BOOL)));
        for (first, last, pattern, needs_wave_dpp) in PATTERNS {
            let exists = needs_wave_dpp.is_none_or(|needs| needs == self.arch.has(Feature::WaveDpp))
                && (!matches!(pattern, Pattern::Share) || self.arch.has(Feature::RowShare));
            if exists && known.is_none_or(|known| (first..=last).contains(&known)) {
                let position = self.g.with(Op::Sub, control, first);
                let chosen = self.g.with(Op::Ult, position, last - first + 1);
                let (lane, in_range) = pattern.source(self.g, control);
                let (other_lane, other_range) = source.unwrap_or((lane, in_range));
                source = Some((self.g.select(chosen, lane, other_lane), self.g.select(chosen, in_range, other_range)));
            }
        }
        source.ok_or_else(|| self.unsupported("its DPP control is reserved"))
    }

    /// A dword as DPP delivers it, or unchanged without DPP.
    pub(super) fn permute(&mut self, dword: Value) -> Value {
        let Some(Permutation { lane, valid }) = self.permutation else { return dword };
        let (moved, zero) = (self.g.shuffle(dword, lane), self.g.like(dword, 0));
        self.g.select(valid, moved, zero)
    }
}
