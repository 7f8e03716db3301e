//! Bits of any width, held as the typed values that they were put together from.
//!
//! Variables and operands can be far wider than an IR value. Keeping the pieces apart means that no wide value is
//! ever built, and that a float which is written and read back is still a float.

use crate::ir::{Graph, Op, Type, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Pieces(pub(super) Vec<Value>);

impl Pieces {
    pub(super) fn width(&self, g: &Graph) -> u32 {
        self.0.iter().map(|&piece| g.width(piece)).sum()
    }

    /// Each piece with its offset, from the low end.
    pub(super) fn placed(&self, g: &Graph) -> Vec<(u32, Value)> {
        let next =
            |offset: &mut u32, &piece: &Value| Some((std::mem::replace(offset, *offset + g.width(piece)), piece));
        self.0.iter().scan(0, next).collect()
    }

    /// The pieces of the bits from `low` up to `top`, as far as they exist.
    fn range(&self, g: &mut Graph, low: u32, top: u32) -> Vec<Value> {
        let mut parts = Vec::new();
        for (offset, piece) in self.placed(g) {
            let (from, to) = (low.max(offset), top.min(offset + g.width(piece)));
            if from < to {
                parts.push(if to - from == g.width(piece) {
                    piece
                } else {
                    g.extract(piece, from - offset, to - from)
                });
            }
        }
        parts
    }

    /// The bits from `low` up, as a value of this type. Those past the end are 0.
    pub(super) fn get(&self, g: &mut Graph, low: u32, ty: Type) -> Value {
        let parts = self.range(g, low, low.saturating_add(ty.width()));
        let Some(joined) = parts.into_iter().reduce(|low, high| g.concat(high, low)) else { return g.constant(ty, 0) };
        let padded = if g.width(joined) < ty.width() { g.zext(joined, ty.width()) } else { joined };
        g.cast(padded, ty)
    }

    /// Replaces the bits from `low` up. Those past the end are dropped.
    pub(super) fn set(&mut self, g: &mut Graph, low: u32, value: Value) {
        let total = self.width(g);
        let mut pieces = self.range(g, 0, low);
        pieces.extend(Pieces(vec![value]).range(g, 0, total.saturating_sub(low)));
        pieces.extend(self.range(g, low.saturating_add(g.width(value)), total));
        self.0 = pieces;
    }

    /// [`Pieces::get`] at a `b32` offset that need not be constant.
    pub(super) fn get_at(&self, g: &mut Graph, offset: Value, ty: Type) -> Value {
        if let Some(low) = g.as_const(offset) {
            return self.get(g, low as u32, ty);
        }
        let total = self.width(g);
        let (window, shift) = if total <= 64 {
            (self.get(g, 0, Type::bits(total.max(ty.width()).next_multiple_of(32))), offset)
        } else {
            let aligned = is_dword_aligned(g, offset);
            let width = (ty.width() + if aligned { 0 } else { 31 }).next_multiple_of(32).min(Type::MAX_WIDTH);
            let mut windows: Vec<Value> =
                (0..total).step_by(32).map(|low| self.get(g, low, Type::bits(width))).collect();
            let zero = g.int(width, 0);
            windows.resize(windows.len().next_power_of_two(), zero);
            let index = g.with(Op::LShr, offset, 5);
            (pick(g, index, &windows, zero), g.with(Op::And, offset, if aligned { 0 } else { 31 }))
        };
        let shift = g.zext(shift, g.width(window));
        let shifted = g.lshr(window, shift);
        let bits = g.extract(shifted, 0, ty.width());
        g.cast(bits, ty)
    }

    /// [`Pieces::set`] at a `b32` offset that need not be constant.
    pub(super) fn set_at(&mut self, g: &mut Graph, offset: Value, value: Value) {
        if let Some(low) = g.as_const(offset) {
            return self.set(g, low as u32, value);
        }
        let (total, width) = (self.width(g), g.width(value));
        if width == 32 && is_dword_aligned(g, offset) {
            for low in (0..total).step_by(32) {
                let (here, old) = (g.with(Op::Eq, offset, low.into()), self.get(g, low, g.ty(value)));
                let new = g.select(here, value, old);
                self.set(g, low, new);
            }
            return;
        }
        for low in (0..total).step_by(64) {
            let chunk = (total - low).min(64).max(width).next_multiple_of(32);
            // The value moves left into a chunk at or below its offset, and right into one above.
            let (start, old) = (g.int(32, low.into()), self.get(g, low, Type::bits(chunk)));
            let (up, down, above) = (g.sub(offset, start), g.sub(start, offset), g.ult(offset, start));
            let (up, down) = (g.zext(up, chunk), g.zext(down, chunk));
            let (bits, ones) = (g.zext(value, chunk), g.int(chunk, crate::ir::mask(width)));
            let [bits, ones] = [bits, ones].map(|part| {
                let (left, right) = (g.shl(part, up), g.lshr(part, down));
                g.select(above, right, left)
            });
            let kept = g.not(ones);
            let kept = g.and(old, kept);
            let new = g.or(kept, bits);
            self.set(g, low, new);
        }
    }

    /// One or the other, piece by piece. Both have the same width.
    pub(super) fn select(g: &mut Graph, condition: Value, a: &Pieces, b: &Pieces) -> Pieces {
        if a == b {
            return a.clone();
        }
        let all = [a.placed(g), b.placed(g)].concat();
        let floats: Vec<(u32, Type)> =
            all.iter().map(|&(at, v)| (at, g.ty(v))).filter(|(_, ty)| ty.float().is_some()).collect();
        let inside_a_float = |cut: u32| floats.iter().any(|&(at, ty)| at < cut && cut < at + ty.width());
        let mut cuts: Vec<u32> = all.iter().map(|&(at, _)| at).filter(|&cut| !inside_a_float(cut)).collect();
        cuts.push(a.width(g));
        cuts.sort_unstable();
        cuts.dedup();
        let piece = |cut: &[u32]| {
            let float = floats.iter().find(|&&(at, ty)| at == cut[0] && at + ty.width() == cut[1]);
            let ty = float.map_or_else(|| Type::bits(cut[1] - cut[0]), |&(_, ty)| ty);
            let (a, b) = (a.get(g, cut[0], ty), b.get(g, cut[0], ty));
            g.select(condition, a, b)
        };
        Pieces(cuts.windows(2).map(piece).collect())
    }
}

fn is_dword_aligned(g: &Graph, offset: Value) -> bool {
    let node = g.node(offset);
    node.op == Op::Mul && g.as_const(node.args()[1]).is_some_and(|factor| factor % 32 == 0)
}

/// `choices[index]` as a tree of selections, or `beyond`. The number of choices is a power of two.
pub(super) fn pick(g: &mut Graph, index: Value, choices: &[Value], beyond: Value) -> Value {
    let mut level = choices.to_vec();
    for bit in 0..choices.len().ilog2() {
        let odd = g.bit(index, bit);
        level = level.chunks(2).map(|pair| g.select(odd, pair[1], pair[0])).collect();
    }
    let within = g.with(Op::Ult, index, choices.len() as u128);
    g.select(within, level[0], beyond)
}
