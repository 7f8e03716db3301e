//! The simplifications made while a graph is built. Each keeps every bit of the result, in every lane.
//!
//! They are what lets one `lift` serve both concrete and symbolic fields: with constants for fields, all the
//! selecting that modifiers need folds away.

use super::{Class, Graph, Op, Type, Value, mask};

/// How deep to look for arithmetic that was widened only to be truncated again.
const NARROWING_DEPTH: u32 = 4;

impl Graph {
    /// A node's primitive and its first three arguments; missing ones repeat the value itself.
    fn view(&self, value: Value) -> (Op, [Value; 3]) {
        let node = self.node(value);
        (node.op, std::array::from_fn(|index| node.args().get(index).copied().unwrap_or(value)))
    }

    pub(super) fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let &first = args.first()?;
        if op.is_exact() && args.iter().all(|&arg| self.as_const(arg).is_some()) {
            let bits: Vec<u128> = args.iter().filter_map(|&arg| self.as_const(arg)).collect();
            return Some(self.constant(ty, op.evaluate(ty, self.ty(first), &bits)));
        }
        match (op, args) {
            (_, &[a, b]) if op.commutes() && (self.as_const(a).is_some(), a) > (self.as_const(b).is_some(), b) => {
                Some(self.add_node(op, ty, &[b, a]))
            }
            (Op::Select, &[condition, a, b]) => self.fold_select(condition, a, b),
            (Op::Extract(low), _) => self.fold_extract(first, low.into(), ty.width()),
            (Op::Concat, &[high, low]) => self.fold_concat(high, low),
            (Op::LaneBit, _) => self.fold_lane_bit(first),
            (Op::Shuffle, &[value, lane]) => {
                (!self.node(value).per_lane || self.node(lane).op == Op::LaneId).then_some(value)
            }
            (Op::FSignal, &[x, condition]) => (self.as_const(condition) == Some(0)).then_some(x),
            (_, &[ref rest @ .., rounding]) if op.can_underflow() && self.width(rounding) == 3 => {
                let (flushing, direction) = (self.bit(rounding, 2), self.extract(rounding, 0, 2));
                (self.as_const(flushing) == Some(0)).then(|| self.add_node(op, ty, &[rest, &[direction]].concat()))
            }
            (Op::FFlush, &[x, condition]) => self.fold_flush(x, condition),
            (Op::Load(_), &[_, _, enable]) if self.as_const(enable) == Some(0) => Some(self.constant(ty, 0)),
            (Op::Store(_), &[memory, _, enable, _]) if self.as_const(enable) == Some(0) => Some(memory),
            (_, &[a]) => self.fold_unary(op, ty, a),
            (_, &[a, b]) => self.fold_binary(op, a, b),
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: Op, ty: Type, a: Value) -> Option<Value> {
        let (inner, [x, ..]) = self.view(a);
        Some(match (op, inner) {
            (Op::Not, Op::Not) | (Op::FNeg, Op::FNeg) | (Op::Reverse, Op::Reverse) => x,
            (Op::Cast, Op::Cast) if self.ty(x) == ty => x,
            (Op::ZExt | Op::SExt, _) if self.ty(a) == ty => a,
            (Op::ZExt | Op::SExt, Op::ZExt) if self.ty(x) != self.ty(a) => self.zext(x, ty.width()),
            (Op::SExt, Op::SExt) => self.sext(x, ty.width()),
            (Op::FAbs | Op::FIs(_), Op::FNeg | Op::FAbs) => self.add_node(op, ty, &[x]),
            (Op::FIs(Class::Nan | Class::Signalling | Class::Infinite), Op::FFlush) => self.add_node(op, ty, &[x]),
            (Op::FIs(class), Op::FSignal) if class != Class::Signalling => self.add_node(op, ty, &[x]),
            (Op::FQuiet, Op::FSignal) => self.add_node(op, ty, &[x]),
            (Op::FQuiet, Op::FQuiet) => a,
            (Op::Ballot, Op::LaneBit) if !self.node(x).per_lane => x,
            (Op::Ballot, Op::Const(bit)) => self.constant(ty, 0u128.wrapping_sub(bit)),
            _ => return None,
        })
    }

    fn fold_binary(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if let Some(constant) = self.as_const(b) {
            return self.fold_with_constant(op, a, constant);
        }
        let opposite = |a: Value, b: Value| matches!(self.view(a), (Op::Not, [x, ..]) if x == b);
        let opposite = opposite(a, b) || opposite(b, a);
        let absorbs = |outer: Value, inner: Value| matches!(self.view(outer), (o, [x, y, _]) if o == op && (x == inner || y == inner));
        Some(match op {
            Op::And | Op::Or if a == b || absorbs(a, b) => a,
            Op::And | Op::Or if absorbs(b, a) => b,
            Op::And if opposite => self.like(a, 0),
            Op::Or if opposite => self.like(a, u128::MAX),
            Op::Add => self.sum_of_bits(a, b)?,
            Op::Xor | Op::Sub if a == b => self.like(a, 0),
            Op::Eq | Op::Ult | Op::Slt if a == b => self.truth(op == Op::Eq),
            Op::Shl | Op::LShr | Op::AShr if self.as_const(a) == Some(0) => a,
            _ => return None,
        })
    }

    fn fold_with_constant(&mut self, op: Op, a: Value, constant: u128) -> Option<Value> {
        let width = self.width(a);
        let ones = mask(width);
        let (inner, [x, y, z]) = self.view(a);
        Some(match op {
            Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Shl | Op::LShr | Op::AShr if constant == 0 => a,
            Op::And | Op::Mul if constant == 0 => self.like(a, 0),
            Op::Shl | Op::LShr if constant >= width.into() => self.like(a, 0),
            Op::Mul | Op::UDiv if constant == 1 => a,
            Op::And if constant == ones => a,
            Op::And if inner == Op::ZExt && !constant & mask(self.width(x)) == 0 => a,
            Op::Or if constant == ones => self.like(a, ones),
            Op::Xor if constant == ones => self.not(a),
            Op::Sub => self.with(Op::Add, a, constant.wrapping_neg()),
            Op::UDiv if constant.is_power_of_two() => self.with(Op::LShr, a, constant.trailing_zeros().into()),
            Op::URem if constant.is_power_of_two() => self.with(Op::And, a, constant - 1),
            Op::And | Op::Or | Op::Xor | Op::Add | Op::Mul if inner == op => {
                let merged = op.evaluate(self.ty(a), self.ty(a), &[self.as_const(y)?, constant]);
                self.with(op, x, merged)
            }
            Op::Ult if constant == 0 => self.truth(false),
            Op::Eq if width == 1 && constant == 1 => a,
            Op::Eq if width == 1 => self.not(a),
            Op::Eq | Op::Ult if inner == Op::ZExt && constant > mask(self.width(x)) => self.truth(op == Op::Ult),
            Op::Eq | Op::Ult if inner == Op::ZExt => self.with(op, x, constant),
            Op::Eq if inner == Op::Select && self.as_const(y).is_some() && self.as_const(z).is_some() => {
                let [y, z] = [y, z].map(|arm| self.with(Op::Eq, arm, constant));
                self.select(x, y, z)
            }
            _ => return None,
        })
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        match self.view(condition) {
            (Op::Const(bit), _) => return Some(if bit == 1 { a } else { b }),
            (Op::Not, [inverse, ..]) => return Some(self.select(inverse, b, a)),
            _ if a == b => return Some(a),
            _ if let Some(count) = self.first_set_bit(condition, a, b) => return Some(count),
            _ => {}
        }
        let is_bits = matches!(self.ty(a), Type::Bits(_));
        let is_bool = self.ty(a) == Type::BOOL;
        Some(match (self.view(a), self.view(b)) {
            ((Op::Select, [tested, a, _]), _) if tested == condition => self.select(condition, a, b),
            (_, (Op::Select, [tested, _, b])) if tested == condition => self.select(condition, a, b),
            ((Op::Const(1), _), (Op::Const(0), _)) if is_bits => self.zext(condition, self.width(a)),
            ((Op::Const(1), _), _) if is_bool => self.or(condition, b),
            (_, (Op::Const(0), _)) if is_bool => self.and(condition, a),
            ((Op::Const(0), _), _) if is_bool => {
                let inverse = self.not(condition);
                self.and(inverse, b)
            }
            _ => return None,
        })
    }

    fn fold_extract(&mut self, a: Value, low: u32, width: u32) -> Option<Value> {
        if width == self.width(a) {
            return Some(a);
        }
        let top = low + width;
        let (inner, [x, y, z]) = self.view(a);
        let shift = self.as_const(y).map(|count| count.min(128) as u32);
        Some(match inner {
            Op::Extract(base) => self.extract(x, u32::from(base) + low, width),
            Op::Concat => match self.width(y) {
                split if top <= split => self.extract(y, low, width),
                split if low >= split => self.extract(x, low - split, width),
                split => {
                    let (high, rest) = (self.extract(x, 0, top - split), self.extract(y, low, split - low));
                    self.concat(high, rest)
                }
            },
            Op::ZExt | Op::SExt if top <= self.width(x) => self.extract(x, low, width),
            Op::ZExt | Op::SExt if low < self.width(x) => {
                let part = self.extract(x, low, self.width(x) - low);
                self.add_node(inner, Type::bits(width), &[part])
            }
            Op::ZExt => self.int(width, 0),
            Op::LShr | Op::AShr if top + shift? <= self.width(a) => self.extract(x, low + shift?, width),
            Op::Select if self.is_assembled(y) && self.is_assembled(z) => {
                let [y, z] = [y, z].map(|arm| self.extract(arm, low, width));
                self.select(x, y, z)
            }
            Op::And | Op::Or | Op::Xor if shift.is_some() && self.width(a) > 32 => {
                let [x, y] = [x, y].map(|arg| self.extract(arg, low, width));
                self.binary(inner, x, y)
            }
            Op::Add | Op::Sub | Op::Mul if self.width(a) > 64 && top <= 64 && width < 64 => {
                let narrower = self.extract(a, 0, 64);
                self.extract(narrower, low, width)
            }
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor
                if low == 0 && (width >= 64 || self.narrows(a, width, NARROWING_DEPTH)) =>
            {
                let [x, y] = [x, y].map(|arg| self.extract(arg, 0, width));
                self.binary(inner, x, y)
            }
            _ => return None,
        })
    }

    /// Whether taking bits of the value is likely to find a part that it was made from.
    fn is_assembled(&self, value: Value) -> bool {
        matches!(self.node(value).op, Op::Const(_) | Op::Concat | Op::ZExt)
    }

    /// Whether the value is arithmetic on constants and on things of at most `width` bits.
    fn narrows(&self, value: Value, width: u32, depth: u32) -> bool {
        match self.view(value) {
            (Op::Const(_), _) => true,
            (Op::ZExt | Op::SExt, [x, ..]) => self.width(x) <= width,
            (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor, [x, y, _]) => {
                depth > 0 && self.narrows(x, width, depth - 1) && self.narrows(y, width, depth - 1)
            }
            _ => false,
        }
    }

    fn fold_concat(&mut self, high: Value, low: Value) -> Option<Value> {
        let width = self.width(high) + self.width(low);
        // A run of single bits in falling order of source is a reversal.
        let reversed = |graph: &Graph, value: Value| match graph.view(value) {
            (Op::Reverse, [x, ..]) => Some(x),
            _ => (graph.width(value) == 1).then_some(value),
        };
        if let (Some(a), Some(b)) = (reversed(self, high), reversed(self, low))
            && let Some(run) = self.adjacent(b, a)
        {
            return Some(self.unary(Op::Reverse, run));
        }
        if let Some(whole) = self.adjacent(high, low) {
            return Some(whole);
        }
        Some(match (self.view(high), self.view(low)) {
            ((Op::Const(0), _), _) => self.zext(low, width),
            ((Op::ZExt, [x, ..]), _) => {
                let rest = self.concat(x, low);
                self.zext(rest, width)
            }
            ((Op::Select, [condition, a, b]), (Op::Select, [other, c, d])) if condition == other && width <= 64 => {
                let (if_true, if_false) = (self.adjacent(a, c)?, self.concat(b, d));
                self.select(condition, if_true, if_false)
            }
            _ => return None,
        })
    }

    /// The one slice that two neighbouring slices of a value make.
    fn adjacent(&mut self, high: Value, low: Value) -> Option<Value> {
        match (self.view(high), self.view(low)) {
            ((Op::Extract(above), [x, ..]), (Op::Extract(below), [y, ..]))
                if x == y && u32::from(above) == u32::from(below) + self.width(low) =>
            {
                Some(self.extract(x, below.into(), self.width(high) + self.width(low)))
            }
            _ => None,
        }
    }

    fn fold_flush(&mut self, x: Value, condition: Value) -> Option<Value> {
        let again = matches!(self.view(x), (Op::FFlush, [_, earlier, _]) if earlier == condition || self.as_const(earlier) == Some(1));
        let normal = self
            .as_const(x)
            .is_some_and(|bits| Op::FIs(Class::Denormal).evaluate(Type::BOOL, self.ty(x), &[bits]) == 0);
        (again || normal || self.as_const(condition) == Some(0)).then_some(x)
    }

    fn fold_lane_bit(&mut self, mask: Value) -> Option<Value> {
        self.lane_bit_within(mask, NARROWING_DEPTH)
    }

    /// Pushes a lane's bit through mask logic. The depth is bounded because masks share their parts.
    fn lane_bit_within(&mut self, value: Value, depth: u32) -> Option<Value> {
        let (inner, [x, y, z]) = self.view(value);
        let all = mask(self.width(value));
        let mut part = |mask: Value| {
            self.lane_bit_within(mask, depth - 1)
                .unwrap_or_else(|| self.add_unsimplified(Op::LaneBit, Type::BOOL, &[mask]))
        };
        Some(match inner {
            Op::Ballot => x,
            Op::Const(bits) if bits == 0 || bits == all => self.truth(bits != 0),
            _ if depth == 0 => return None,
            Op::Not => {
                let x = part(x);
                self.not(x)
            }
            Op::And | Op::Or | Op::Xor => {
                let (x, y) = (part(x), part(y));
                self.binary(inner, x, y)
            }
            Op::Select => {
                let (y, z) = (part(y), part(z));
                self.select(x, y, z)
            }
            _ => return None,
        })
    }
}
