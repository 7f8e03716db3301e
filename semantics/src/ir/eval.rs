//! The value of each lane-local primitive on concrete bits. Constant folding and the emulator share it.

use std::cmp::Ordering;

use super::{Class, FloatFormat, Op, Rounding, Type, mask, sign_extend, softfloat};

impl Op {
    /// Computes a lane-local primitive. `first` is the type of its first argument, and `result` that of its result.
    ///
    /// # Panics
    /// If the primitive is not [lane-local](Op::is_lane_local), or the arguments do not fit it.
    pub fn evaluate(self, result: Type, first: Type, args: &[u128]) -> u128 {
        let (a, b) = (args.first().copied().unwrap_or(0), args.get(1).copied().unwrap_or(0));
        let width = first.width();
        let count = || b.min(width.into()) as u32;
        let bits = match self {
            Op::Const(bits) => bits,
            Op::Not => !a,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::UDiv => a.checked_div(b).unwrap_or(u128::MAX),
            Op::URem => a.checked_rem(b).unwrap_or(a),
            Op::Shl => a.checked_shl(count()).unwrap_or(0),
            Op::LShr => a.checked_shr(count()).unwrap_or(0),
            Op::AShr => (sign_extend(a, width) >> count().min(127)) as u128,
            Op::Popcount => a.count_ones().into(),
            Op::Clz => (a.leading_zeros() - (128 - width)).into(),
            Op::Ctz => a.trailing_zeros().min(width).into(),
            Op::Reverse => a.reverse_bits() >> (128 - width),
            Op::Eq => (a == b).into(),
            Op::Ult => (a < b).into(),
            Op::Slt => (sign_extend(a, width) < sign_extend(b, width)).into(),
            Op::Select => args[if a != 0 { 1 } else { 2 }],
            Op::Extract(low) => a >> low,
            Op::Concat => a << (result.width() - width) | b,
            Op::ZExt | Op::Cast => a,
            Op::SExt => sign_extend(a, width) as u128,
            Op::Dot(dot) => dot.evaluate(a, b, args[2] as u32, args[3] != 0).into(),
            Op::Opaque => super::opaque::evaluate(a as u64, args[2], args[3]),
            _ => self.evaluate_float(result, first, args),
        };
        bits & mask(result.width())
    }

    fn evaluate_float(self, result: Type, first: Type, args: &[u128]) -> u128 {
        let arg = |index: usize| args.get(index).copied().unwrap_or(0) as u64;
        let (x, y, z) = (arg(0), arg(1), arg(2));
        let last = args.last().copied().unwrap_or(0);
        let rm = Rounding::from_bits(last);
        let style = softfloat::Style { direction: rm, flushing: last & 4 != 0 };
        let format: FloatFormat = first.float().or(result.float()).expect("a lane-local primitive");
        let order = || softfloat::compare(format, x, y);
        let saturate = |low: i128, high: i128| softfloat::to_integer(format, x).clamp(low, high) as u64;
        let largest = mask(result.width()) as i128;
        u128::from(match self {
            Op::FNeg => x ^ format.sign_bit(),
            Op::FAbs => x & !format.sign_bit(),
            Op::FQuiet => softfloat::first_nan(format, &[x]).unwrap_or(x),
            Op::FSignal if y != 0 && softfloat::is(format, Class::Nan, x & !format.quiet_bit()) => {
                x & !format.quiet_bit()
            }
            Op::FSignal => x,
            Op::FFlush if y != 0 && softfloat::is(format, Class::Denormal, x) => x & format.sign_bit(),
            Op::FFlush => x,
            Op::FIs(class) => softfloat::is(format, class, x).into(),
            Op::FEq => (order() == Some(Ordering::Equal)).into(),
            Op::FLt => (order() == Some(Ordering::Less)).into(),
            Op::FLe => order().is_some_and(Ordering::is_le).into(),
            Op::FAdd => softfloat::add(format, x, y, rm),
            Op::FMul => softfloat::mul(format, x, y, style),
            Op::Fma => softfloat::fma(format, x, y, z, style),
            Op::FmaOdd => softfloat::fma_to_odd(format, x, y, z, rm),
            Op::FDiv => softfloat::div(format, x, y, rm),
            Op::FSqrt => softfloat::sqrt(format, x, rm),
            Op::FScale => softfloat::scale(format, x, y as i32, style),
            Op::FRound => softfloat::round_to_integral(format, x, rm),
            Op::FConvert => softfloat::convert(format, result.float().unwrap_or(format), x, style),
            Op::FromSigned => softfloat::from_integer(format, sign_extend(x.into(), first.width()), rm),
            Op::FromUnsigned => softfloat::from_integer(format, x.into(), rm),
            Op::ToSigned => saturate(-(largest >> 1) - 1, largest >> 1),
            Op::ToUnsigned => saturate(0, largest),
            Op::Approx(function) => function.emulate(format, &[x, y, z]),
            _ => panic!("`{}` is not lane-local", self.name()),
        })
    }

    /// Whether the primitive takes arguments of these types and gives that result, in a wave of so many lanes.
    pub fn accepts(self, result: Type, args: &[Type], lanes: u32) -> bool {
        use Type::{Bits, Float, Memory};
        const RM: Type = Bits(2);
        let same = |types: &[Type]| types.iter().all(|&ty| ty == result);
        let accessed = |access: super::Access, address: Type, value: Type| {
            address.width() == access.space.address_width() && value == Bits(access.bytes * 8)
        };
        match (self, result, args) {
            (_, _, [rest @ .., Bits(3)]) if self.can_underflow() => {
                self.accepts(result, &[rest, &[RM]].concat(), lanes)
            }
            (Op::Const(bits), Bits(_) | Float(_), []) => bits <= mask(result.width()),
            (Op::Input(reg), _, []) => result == reg.ty(),
            (Op::Var { .. } | Op::Unspecified { .. } | Op::Bound { .. }, Bits(_) | Float(_), []) => true,
            // Memory at the head of a loop.
            (Op::Var { per_lane: false, .. }, Memory, []) => true,
            (Op::Not | Op::Popcount | Op::Clz | Op::Ctz | Op::Reverse, Bits(_), [_]) => same(args),
            (Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Mul, Bits(_), [_, _]) => same(args),
            (Op::UDiv | Op::URem | Op::Shl | Op::LShr | Op::AShr, Bits(_), [_, _]) => same(args),
            (Op::Eq | Op::Ult | Op::Slt, Type::BOOL, [Bits(a), Bits(b)]) => a == b,
            (Op::Select, Bits(_) | Float(_), [Type::BOOL, _, _]) => same(&args[1..]),
            (Op::Extract(low), Bits(width), [Bits(a)]) => u32::from(low) + u32::from(width) <= u32::from(*a),
            (Op::Concat, Bits(width), [Bits(a), Bits(b)]) => a.checked_add(*b) == Some(width),
            (Op::ZExt | Op::SExt, Bits(width), [Bits(a)]) => *a <= width,
            (Op::Cast, Bits(_), [a @ Float(_)]) | (Op::Cast, Float(_), [a @ Bits(_)]) => a.width() == result.width(),
            (Op::FNeg | Op::FAbs | Op::FQuiet, Float(_), [_]) => same(args),
            (Op::FFlush | Op::FSignal, Float(_), [x, Type::BOOL]) | (Op::FScale, Float(_), [x, Type::B32, RM]) => {
                *x == result
            }
            (Op::FIs(_), Type::BOOL, [Float(_)]) => true,
            (Op::FEq | Op::FLt | Op::FLe, Type::BOOL, [Float(x), Float(y)]) => x == y,
            (Op::FAdd | Op::FMul | Op::FDiv, Float(_), [_, _, RM]) => same(&args[..2]),
            (Op::Fma | Op::FmaOdd, Float(_), [_, _, _, RM]) => same(&args[..3]),
            (Op::Approx(super::Approx::Mac), _, _) => {
                matches!(args, [Float(_), _, _, Type::B64, RM] if same(&args[..3]))
            }
            (Op::FSqrt | Op::FRound | Op::Approx(_), Float(_), [x, RM]) => *x == result,
            (Op::FConvert, Float(_), [x @ Float(_), RM]) => *x != result,
            (Op::FromSigned | Op::FromUnsigned, Float(_), [Bits(..=64), RM]) => true,
            (Op::ToSigned | Op::ToUnsigned, Bits(..=64), [Float(_)]) => true,
            (Op::Dot(dot), Type::B32, [a @ Bits(_), b, Type::B32, Type::BOOL]) => {
                dot.exists() && a == b && a.width() == dot.source_width()
            }
            (Op::Opaque, Bits(128), [Type::B64, Memory, _, _]) => same(&args[2..]),
            (Op::LaneId, Type::B32, []) | (Op::After, Memory, [Bits(_)]) => true,
            (Op::LaneBit, Type::BOOL, [Bits(width)]) => u32::from(*width) == lanes,
            (Op::Ballot, Bits(width), [Type::BOOL]) => u32::from(width) == lanes,
            (Op::Shuffle, Bits(_) | Float(_), [value, Type::B32]) => *value == result,
            (Op::Load(access), _, [Memory, address, Type::BOOL]) => accessed(access, *address, result),
            (Op::Store(access), Memory, [Memory, address, Type::BOOL, value]) => accessed(access, *address, *value),
            (Op::Atomic(access), _, [Memory, address, Type::BOOL, _, _]) => {
                accessed(access, *address, result) && same(&args[3..])
            }
            _ => false,
        }
    }
}
