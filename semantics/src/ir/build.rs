//! Shorthands for adding nodes, which work out the result's type.

use super::{Class, FloatFormat, Graph, Op, Reg, Type, Value, mask};

macro_rules! binary {
    ($($name:ident => $op:ident),* $(,)?) => {$(
        #[doc = concat!("[`Op::", stringify!($op), "`].")]
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.binary(Op::$op, a, b)
        }
    )*};
}

impl Graph {
    /// A constant of any type; bits beyond its width are dropped.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.add_unsimplified(Op::Const(bits & mask(ty.width())), ty, &[])
    }

    /// A constant of plain bits.
    pub fn int(&mut self, width: u32, bits: u128) -> Value {
        self.constant(Type::bits(width), bits)
    }

    /// A constant of the same type as another value.
    pub fn like(&mut self, other: Value, bits: u128) -> Value {
        self.constant(self.ty(other), bits)
    }

    /// A truth value.
    pub fn truth(&mut self, value: bool) -> Value {
        self.constant(Type::BOOL, value.into())
    }

    /// The float nearest to a number.
    pub fn float(&mut self, format: FloatFormat, value: f64) -> Value {
        self.constant(Type::Float(format), format.nearest(value).into())
    }

    /// What a register held on entry.
    pub fn input(&mut self, reg: Reg) -> Value {
        self.add_unsimplified(Op::Input(reg), reg.ty(), &[])
    }

    /// A new [`Op::Var`].
    pub fn var(&mut self, ty: Type, per_lane: bool) -> Value {
        let id = self.fresh_id();
        self.add_unsimplified(Op::Var { id, per_lane }, ty, &[])
    }

    /// A new [`Op::Unspecified`].
    pub fn unspecified(&mut self, ty: Type, per_lane: bool) -> Value {
        let id = self.fresh_id();
        self.add_unsimplified(Op::Unspecified { id, per_lane }, ty, &[])
    }

    /// A new [`Op::Bound`].
    pub fn bound(&mut self, ty: Type, per_lane: bool) -> Value {
        let id = self.fresh_id();
        self.add_unsimplified(Op::Bound { id, per_lane }, ty, &[])
    }

    /// A primitive whose one argument has the result's type.
    pub fn unary(&mut self, op: Op, a: Value) -> Value {
        self.add_node(op, self.ty(a), &[a])
    }

    /// A comparison, or a primitive whose result has its first argument's type.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        let compares = matches!(op, Op::Eq | Op::Ult | Op::Slt | Op::FEq | Op::FLt | Op::FLe);
        self.add_node(op, if compares { Type::BOOL } else { self.ty(a) }, &[a, b])
    }

    binary!(and => And, or => Or, xor => Xor, add => Add, sub => Sub, mul => Mul, shl => Shl, lshr => LShr);
    binary!(ashr => AShr, eq => Eq, ult => Ult, slt => Slt, shuffle => Shuffle);

    /// [`Op::Not`].
    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Op::Not, a)
    }

    /// A binary primitive with a constant as its second argument.
    pub fn with(&mut self, op: Op, a: Value, bits: u128) -> Value {
        let b = self.like(a, bits);
        self.binary(op, a, b)
    }

    /// [`Op::Select`].
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.add_node(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// `width` bits from bit `low` up, of bits or of a float.
    pub fn extract(&mut self, a: Value, low: u32, width: u32) -> Value {
        let a = self.to_bits(a);
        self.add_node(Op::Extract(low as u8), Type::bits(width), &[a])
    }

    /// One bit.
    pub fn bit(&mut self, a: Value, index: u32) -> Value {
        self.extract(a, index, 1)
    }

    /// [`Op::Concat`], of bits or of floats.
    pub fn concat(&mut self, high: Value, low: Value) -> Value {
        let (high, low) = (self.to_bits(high), self.to_bits(low));
        self.add_node(Op::Concat, Type::bits(self.width(high) + self.width(low)), &[high, low])
    }

    /// The bits of `whole` with `part` in the place of those from bit `low` up.
    pub fn insert(&mut self, whole: Value, low: u32, part: Value) -> Value {
        let top = low + self.width(part);
        let mut result = self.to_bits(part);
        if low > 0 {
            let below = self.extract(whole, 0, low);
            result = self.concat(result, below);
        }
        if top < self.width(whole) {
            let above = self.extract(whole, top, self.width(whole) - top);
            result = self.concat(above, result);
        }
        result
    }

    /// Truncates, or widens with zeros.
    pub fn zext(&mut self, a: Value, width: u32) -> Value {
        self.resize(Op::ZExt, a, width)
    }

    /// Truncates, or widens with the sign.
    pub fn sext(&mut self, a: Value, width: u32) -> Value {
        self.resize(Op::SExt, a, width)
    }

    fn resize(&mut self, widen: Op, a: Value, width: u32) -> Value {
        let a = self.to_bits(a);
        if width <= self.width(a) { self.extract(a, 0, width) } else { self.add_node(widen, Type::bits(width), &[a]) }
    }

    /// The same bits as another type of the same width.
    pub fn cast(&mut self, a: Value, ty: Type) -> Value {
        match (self.ty(a), ty) {
            (from, to) if from == to => a,
            (Type::Float(_), Type::Float(_)) => {
                let bits = self.to_bits(a);
                self.cast(bits, ty)
            }
            _ => self.add_node(Op::Cast, ty, &[a]),
        }
    }

    /// The plain bits of a value.
    pub fn to_bits(&mut self, a: Value) -> Value {
        self.cast(a, Type::bits(self.width(a)))
    }

    /// [`Op::FIs`].
    pub fn is(&mut self, class: Class, x: Value) -> Value {
        self.add_node(Op::FIs(class), Type::BOOL, &[x])
    }

    /// [`Op::LaneId`].
    pub fn lane_id(&mut self) -> Value {
        self.add_unsimplified(Op::LaneId, Type::B32, &[])
    }

    /// [`Op::LaneBit`].
    pub fn lane_bit(&mut self, mask: Value) -> Value {
        self.add_node(Op::LaneBit, Type::BOOL, &[mask])
    }

    /// [`Op::Ballot`].
    pub fn ballot(&mut self, condition: Value) -> Value {
        self.add_node(Op::Ballot, Type::bits(self.wave().lanes()), &[condition])
    }

    /// The value as it is wherever `condition` holds: selections on that very condition are looked through.
    pub fn assuming(&self, condition: Value, mut value: Value) -> Value {
        while let (Op::Select, &[tested, if_true, _]) = (self.node(value).op, self.node(value).args())
            && tested == condition
        {
            value = if_true;
        }
        value
    }
}
