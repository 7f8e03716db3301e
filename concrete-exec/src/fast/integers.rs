//! Lowers integer primitives of any width to operations on dwords.

use waveproof_semantics::ir::{Node, Op};

use super::emit::Plane;
use super::lower::{Lowering, Planes};
use super::program::Kind;

impl Lowering<'_> {
    /// The planes of an integer primitive, unless it is one that has no operations of its own.
    pub(super) fn integer(&mut self, node: &Node, args: &[Planes]) -> Option<Planes> {
        let (width, source) = (node.ty.width(), self.graph.width(node.args()[0]));
        let (a, b) = (&args[0], args.get(1).unwrap_or(&args[0]));
        let mut each = |kind, b: &[Plane]| a.iter().zip(b).map(|(&x, &y)| self.e.op(kind, &[x, y])).collect::<Planes>();
        let unmasked = match node.op {
            Op::And => return Some(each(Kind::And, b)),
            Op::Or => return Some(each(Kind::Or, b)),
            Op::Xor => return Some(each(Kind::Xor, b)),
            Op::Eq => {
                return each(Kind::Eq, b).into_iter().reduce(|x, y| self.e.op(Kind::And, &[x, y])).map(|all| vec![all]);
            }
            Op::Select => {
                return Some(b.iter().zip(&args[2]).map(|(&x, &y)| self.e.op(Kind::Select, &[a[0], x, y])).collect());
            }
            Op::Not => {
                let ones = self.constant(waveproof_semantics::ir::mask(width), width);
                return Some(a.iter().zip(ones).map(|(&x, ones)| self.e.op(Kind::Xor, &[x, ones])).collect());
            }
            Op::Ult => return Some(vec![self.less(Kind::Ult, a, b)]),
            Op::Slt => {
                let (a, b) = (self.signed(a, source, source), self.signed(b, source, source));
                return Some(vec![self.less(Kind::Slt, &a, &b)]);
            }
            Op::Cast | Op::ZExt => return Some(self.window(a, 0, width)),
            Op::Extract(low) if u32::from(low) + width == source => return Some(self.window(a, low.into(), width)),
            Op::Extract(low) => self.window(a, low.into(), width),
            Op::Concat => {
                let (high, low) = (self.window(a, -((width - source) as i32), width), self.window(b, 0, width));
                return Some(high.iter().zip(low).map(|(&x, y)| self.e.op(Kind::Or, &[x, y])).collect());
            }
            Op::SExt => self.signed(a, source, width),
            Op::Add | Op::Sub => self.sum(node.op == Op::Sub, a, b),
            Op::Mul => self.product(node, a, b)?,
            Op::Shl | Op::LShr | Op::AShr => self.shift(node.op, a, b, width)?,
            Op::Popcount if width <= 32 => return Some(vec![self.e.op(Kind::Popcount, a)]),
            Op::Clz if width == 32 => vec![self.e.op(Kind::Clz, a)],
            Op::Ctz if width == 32 => vec![self.e.op(Kind::Ctz, a)],
            Op::Reverse if width % 32 == 0 => a.iter().rev().map(|&x| self.e.op(Kind::Reverse, &[x])).collect(),
            _ => return None,
        };
        Some(self.masked(unmasked, width))
    }

    fn masked(&mut self, mut planes: Planes, width: u32) -> Planes {
        if let Some(top) = planes.last_mut() {
            *top = self.e.with(Kind::And, *top, u32::MAX >> (width.wrapping_neg() % 32));
        }
        planes
    }

    /// The planes of the bits from `low` up, which may be below bit 0. Bits that the value lacks are 0.
    fn window(&mut self, planes: &[Plane], low: i32, width: u32) -> Planes {
        let zero = self.e.constant(0);
        let at = |index: i32| usize::try_from(index).ok().and_then(|index| planes.get(index)).copied().unwrap_or(zero);
        let shift = low.rem_euclid(32) as u32;
        let plane = |start: u32| {
            let index = (low + start as i32).div_euclid(32);
            let below = self.e.with(Kind::LShr, at(index), shift);
            let above =
                if width - start + shift > 32 { self.e.with(Kind::Shl, at(index + 1), 32 - shift) } else { zero };
            self.e.op(Kind::Or, &[below, above])
        };
        (0..width).step_by(32).map(plane).collect()
    }

    /// Extends the sign of a value through whole planes.
    pub(super) fn signed(&mut self, planes: &[Plane], from: u32, to: u32) -> Planes {
        let (mut planes, spare) = (planes.to_vec(), from.wrapping_neg() % 32);
        let last = planes.len() - 1;
        let raised = self.e.with(Kind::Shl, planes[last], spare);
        planes[last] = self.e.with(Kind::AShr, raised, spare);
        planes.resize(to.div_ceil(32) as usize, self.e.with(Kind::AShr, raised, 31));
        planes
    }

    /// Compares from the low plane up. Only the top one is compared as `kind`.
    pub(super) fn less(&mut self, kind: Kind, a: &[Plane], b: &[Plane]) -> Plane {
        let mut less = self.e.constant(0);
        for (index, (&x, &y)) in a.iter().zip(b).enumerate() {
            let (here, equal) =
                (self.e.op(if index + 1 == a.len() { kind } else { Kind::Ult }, &[x, y]), self.e.op(Kind::Eq, &[x, y]));
            let below = self.e.op(Kind::And, &[equal, less]);
            less = self.e.op(Kind::Or, &[here, below]);
        }
        less
    }

    fn sum(&mut self, subtract: bool, a: &[Plane], b: &[Plane]) -> Planes {
        let kind = if subtract { Kind::Sub } else { Kind::Add };
        let mut carry = self.e.constant(0);
        let mut plane = |(&x, &y): (&Plane, &Plane)| {
            let partial = self.e.op(kind, &[x, y]);
            let whole = self.e.op(kind, &[partial, carry]);
            let wraps = if subtract { [[x, y], [partial, carry]] } else { [[partial, x], [whole, partial]] };
            let wraps = wraps.map(|pair| self.e.op(Kind::Ult, &pair));
            carry = self.e.op(Kind::Or, &wraps);
            whole
        };
        a.iter().zip(b).map(&mut plane).collect()
    }

    fn product(&mut self, node: &Node, a: &[Plane], b: &[Plane]) -> Option<Planes> {
        let low = self.e.op(Kind::Mul, &[a[0], b[0]]);
        let extended = |op| {
            node.args()
                .iter()
                .map(|&arg| self.graph.node(arg))
                .all(|arg| arg.op == op && self.graph.width(arg.args()[0]) <= 32)
        };
        if a.len() > 1 && extended(Op::SExt) {
            let high = self.e.op(Kind::MulHighSigned, &[a[0], b[0]]);
            return Some(self.signed(&[low, high], 64, node.ty.width()));
        }
        let mut planes = vec![low, self.e.op(Kind::MulHigh, &[a[0], b[0]])];
        if a.len() > 2 && !a[1..].iter().chain(&b[1..]).all(|&plane| self.e.as_constant(plane) == Some(0)) {
            return None;
        }
        for (x, y) in [(a.get(1), b[0]), (b.get(1), a[0])] {
            if let Some(&x) = x {
                let cross = self.e.op(Kind::Mul, &[x, y]);
                planes[1] = self.e.op(Kind::Add, &[planes[1], cross]);
            }
        }
        planes.resize(a.len(), self.e.constant(0));
        Some(planes)
    }

    fn shift(&mut self, op: Op, a: &[Plane], count: &[Plane], width: u32) -> Option<Planes> {
        if !count[1..].iter().all(|&plane| self.e.as_constant(plane) == Some(0)) {
            return None;
        }
        let (a, count) = (if op == Op::AShr { self.signed(a, width, width) } else { a.to_vec() }, count[0]);
        let kind = match op {
            Op::Shl => Kind::Shl,
            Op::LShr => Kind::LShr,
            _ => Kind::AShr,
        };
        // `near` is the plane that bits leave, and `far` the one that they enter.
        let (near, far, across, back) = match (&a[..], kind) {
            ([only], _) => return Some(vec![self.e.op(kind, &[*only, count])]),
            (&[low, high], Kind::Shl) => (low, high, Kind::Shl, Kind::LShr),
            (&[low, high], _) => (high, low, Kind::LShr, Kind::Shl),
            _ => return None,
        };
        let dword = self.e.constant(32);
        let (rest, excess) = (self.e.op(Kind::Sub, &[dword, count]), self.e.op(Kind::Sub, &[count, dword]));
        let parts = [self.e.op(across, &[far, count]), self.e.op(back, &[near, rest])];
        let choices =
            [self.e.op(Kind::Ult, &[count, dword]), self.e.op(Kind::Or, &parts), self.e.op(kind, &[near, excess])];
        let (near, far) = (self.e.op(kind, &[near, count]), self.e.op(Kind::Select, &choices));
        Some(if kind == Kind::Shl { vec![near, far] } else { vec![far, near] })
    }
}
