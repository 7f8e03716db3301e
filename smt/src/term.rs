//! Bit-vector terms with operators, so that circuits read like arithmetic.

use std::cell::{Cell, RefCell};
use std::ops;
use std::time::Instant;

use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Graph, Op, Type, Value, mask};

use crate::solver::Unknown;

/// The most terms that an encoding may have, and after how many more it looks at the clock.
const MAX_TERMS: usize = 1_500_000;
const CLOCK_TERMS: usize = 10_000;

/// The graph that terms live in. It has only uniform values of plain bits.
pub(crate) struct Terms(pub(crate) RefCell<Graph>, Budget);

/// When to stop making terms.
#[derive(Default)]
struct Budget {
    deadline: Option<Instant>,
    /// How many terms there were when the clock was last read.
    checked: Cell<usize>,
    is_late: Cell<bool>,
}

impl Terms {
    pub(crate) fn new(wave: WaveSize, deadline: Option<Instant>) -> Terms {
        Terms(RefCell::new(Graph::new(wave)), Budget { deadline, ..Budget::default() })
    }

    /// Why the encoding must be given up, if it must. Once there is a reason, there always is one.
    pub(crate) fn excess(&self) -> Option<Unknown> {
        let (count, Budget { deadline, checked, is_late }) = (self.0.borrow().len(), &self.1);
        if count > checked.get() + CLOCK_TERMS {
            checked.set(count);
            is_late.set(deadline.is_some_and(|deadline| Instant::now() > deadline));
        }
        if count > MAX_TERMS { Some(Unknown::TooLarge) } else { is_late.get().then_some(Unknown::Timeout) }
    }

    pub(crate) fn term(&self, value: Value) -> Term<'_> {
        Term { terms: self, value }
    }

    fn make(&self, build: impl FnOnce(&mut Graph) -> Value) -> Term<'_> {
        self.term(build(&mut self.0.borrow_mut()))
    }

    pub(crate) fn int(&self, width: u32, bits: u128) -> Term<'_> {
        self.make(|g| g.int(width, bits))
    }

    pub(crate) fn truth(&self, value: bool) -> Term<'_> {
        self.int(1, value.into())
    }

    pub(crate) fn var(&self, width: u32) -> Term<'_> {
        self.make(|g| g.var(Type::bits(width), false))
    }

    pub(crate) fn node(&self, op: Op, width: u32, args: &[Term<'_>]) -> Term<'_> {
        let args: Vec<Value> = args.iter().map(|arg| arg.value).collect();
        self.make(|g| g.add_node(op, Type::bits(width), &args))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Term<'t> {
    pub(crate) terms: &'t Terms,
    pub(crate) value: Value,
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'t> ops::$trait for Term<'t> {
            type Output = Term<'t>;
            fn $method(self, other: Term<'t>) -> Term<'t> {
                self.binary(Op::$op, other)
            }
        }
        impl<'t> ops::$trait<u128> for Term<'t> {
            type Output = Term<'t>;
            fn $method(self, other: u128) -> Term<'t> {
                self.binary(Op::$op, self.like(other))
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(Shl shl Shl, Shr shr LShr);

impl<'t> ops::Not for Term<'t> {
    type Output = Term<'t>;
    fn not(self) -> Term<'t> {
        self.terms.make(|g| g.not(self.value))
    }
}

impl<'t> Term<'t> {
    pub(crate) fn width(self) -> u32 {
        self.terms.0.borrow().width(self.value)
    }

    pub(crate) fn constant(self) -> Option<u128> {
        self.terms.0.borrow().as_const(self.value)
    }

    /// Its primitive and arguments.
    pub(crate) fn view(self) -> (Op, Vec<Term<'t>>) {
        let node = *self.terms.0.borrow().node(self.value);
        (node.op, node.args().iter().map(|&arg| self.terms.term(arg)).collect())
    }

    pub(crate) fn like(self, bits: u128) -> Self {
        self.terms.int(self.width(), bits)
    }

    pub(crate) fn binary(self, op: Op, other: Self) -> Self {
        self.terms.make(|g| g.binary(op, self.value, other.value))
    }

    /// The term as something plus a constant.
    pub(crate) fn split_offset(self) -> (Self, u128) {
        match self.view() {
            (Op::Const(bits), _) => (self.like(0), bits),
            (Op::Add, args) => args[1].constant().map_or((self, 0), |offset| (args[0], offset)),
            _ => (self, 0),
        }
    }

    /// Equality, which is decided on the spot for two offsets from one base.
    pub(crate) fn equals(self, other: Self) -> Self {
        let ((a, x), (b, y)) = (self.split_offset(), other.split_offset());
        if a.value == b.value { self.terms.truth(x == y) } else { self.binary(Op::Eq, other) }
    }

    pub(crate) fn is(self, bits: u128) -> Self {
        self.binary(Op::Eq, self.like(bits))
    }

    pub(crate) fn any(self) -> Self {
        !self.is(0)
    }

    pub(crate) fn below(self, other: Self) -> Self {
        self.binary(Op::Ult, other)
    }

    pub(crate) fn under(self, limit: u128) -> Self {
        if limit > mask(self.width()) { self.terms.truth(true) } else { self.below(self.like(limit)) }
    }

    /// Signed less than.
    pub(crate) fn less(self, other: Self) -> Self {
        self.binary(Op::Slt, other)
    }

    pub(crate) fn implies(self, other: Self) -> Self {
        !self | other
    }

    pub(crate) fn select(self, if_true: Self, if_false: Self) -> Self {
        self.terms.make(|g| g.select(self.value, if_true.value, if_false.value))
    }

    pub(crate) fn slice(self, low: u32, width: u32) -> Self {
        self.terms.make(|g| g.extract(self.value, low, width))
    }

    pub(crate) fn bit(self, index: u32) -> Self {
        self.slice(index, 1)
    }

    pub(crate) fn top(self, width: u32) -> Self {
        self.slice(self.width() - width, width)
    }

    /// This term above `low`.
    pub(crate) fn above(self, low: Self) -> Self {
        self.terms.make(|g| g.concat(self.value, low.value))
    }

    /// This term above so many zeros.
    pub(crate) fn padded(self, zeros: u32) -> Self {
        if zeros == 0 { self } else { self.above(self.terms.int(zeros, 0)) }
    }

    /// Truncates, or widens with zeros.
    pub(crate) fn zext(self, width: u32) -> Self {
        self.terms.make(|g| g.zext(self.value, width))
    }

    pub(crate) fn sext(self, width: u32) -> Self {
        self.terms.make(|g| g.sext(self.value, width))
    }

    /// Shifts left until the top bit is set, and gives the count as a byte. For 0 the count means nothing.
    pub(crate) fn normalised(self) -> (Self, Self) {
        let (mut bits, mut count, width) = (self, self.terms.int(8, 0), self.width());
        for step in (0..7).rev().map(|power| 1 << power).filter(|&step| step < width) {
            let clear = bits.top(step).is(0);
            bits = clear.select(bits.slice(0, width - step).padded(step), bits);
            count = count | clear.select(count.like(step.into()), count.like(0));
        }
        (bits, count)
    }

    pub(crate) fn leading_zeros(self) -> Self {
        self.is(0).select(self.like(self.width().into()), self.normalised().1.zext(self.width()))
    }

    /// The number of ones, in as few bits as hold it.
    pub(crate) fn ones(self) -> Self {
        let width = self.width();
        if width == 1 {
            return self;
        }
        let needed = width.ilog2() + 1;
        self.slice(0, width / 2).ones().zext(needed) + self.top(width - width / 2).ones().zext(needed)
    }

    /// The entry of a table that this term numbers. The table's length is a power of two.
    pub(crate) fn pick(self, table: &[Self]) -> Self {
        match table {
            [only] => *only,
            _ => {
                let (low, high) = table.split_at(table.len() / 2);
                self.bit(low.len().ilog2()).select(self.pick(high), self.pick(low))
            }
        }
    }
}
