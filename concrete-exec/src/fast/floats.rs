//! Lowers float primitives: signs and classes on their bits, and f32 and f16 arithmetic to the host's.
//!
//! An f16 sum, product, quotient or root can be computed in binary32 and rounded again, since that has more than
//! twice the precision. What rounds in another direction than to nearest is left to `doubles`.

use waveproof_semantics::ir::{Approx, Class, FloatFormat, Node, Op, Rounding, Type};

use super::emit::Plane;
use super::lower::{Lowering, Planes};
use super::program::Kind;

impl Lowering<'_> {
    /// The planes of a float primitive, unless it is one that has no operations of its own.
    pub(super) fn float(&mut self, node: &Node, args: &[Planes]) -> Option<Planes> {
        let (source, x) = (self.graph.ty(node.args()[0]), &args[0]);
        let format = source.float().or(node.ty.float())?;
        let sign = format.sign_bit();
        Some(match node.op {
            Op::FNeg => self.bitwise(Kind::Xor, x, sign),
            Op::FAbs => self.bitwise(Kind::And, x, !sign),
            Op::FIs(class) => vec![self.is(class, format, x)],
            Op::FQuiet => {
                let (is_nan, quiet) = (self.is(Class::Nan, format, x), self.bitwise(Kind::Or, x, format.quiet_bit()));
                self.choose(is_nan, &quiet, x)
            }
            Op::FSignal => {
                let signalling = self.bitwise(Kind::And, x, !format.quiet_bit());
                let is_nan = self.is(Class::Nan, format, &signalling);
                let changes = self.e.op(Kind::And, &[is_nan, args[1][0]]);
                self.choose(changes, &signalling, x)
            }
            Op::FFlush if format == FloatFormat::F32 => {
                let flushed = self.e.op(Kind::FFlush, x);
                self.choose(args[1][0], &[flushed], x)
            }
            Op::FFlush => {
                let (is_denormal, zero) = (self.is(Class::Denormal, format, x), self.bitwise(Kind::And, x, sign));
                let flushes = self.e.op(Kind::And, &[is_denormal, args[1][0]]);
                self.choose(flushes, &zero, x)
            }
            _ => vec![self.arithmetic(node, source, args)?],
        })
    }

    fn bitwise(&mut self, kind: Kind, x: &[Plane], constant: u64) -> Planes {
        x.iter().zip([0, 32]).map(|(&plane, low)| self.e.with(kind, plane, (constant >> low) as u32)).collect()
    }

    fn choose(&mut self, condition: Plane, a: &[Plane], b: &[Plane]) -> Planes {
        a.iter().zip(b).map(|(&x, &y)| self.e.op(Kind::Select, &[condition, x, y])).collect()
    }

    /// Each class is a range of magnitudes.
    fn is(&mut self, class: Class, format: FloatFormat, x: &[Plane]) -> Plane {
        let (infinity, magnitude) = (format.infinity(), self.bitwise(Kind::And, x, !format.sign_bit()));
        let (above, below) = match class {
            Class::Nan => (Some(infinity), None),
            Class::Signalling => (Some(infinity), Some(infinity | format.quiet_bit())),
            Class::Infinite => (Some(infinity - 1), Some(infinity + 1)),
            Class::Zero => (None, Some(1)),
            Class::Denormal => (Some(0), Some(1 << format.fraction_bits())),
        };
        let mut within = self.e.constant(1);
        for (bound, is_lower) in [(above, true), (below, false)] {
            let Some(bound) = bound.map(|bound| self.constant(bound.into(), format.width())) else { continue };
            let holds = if is_lower {
                self.less(Kind::Ult, &bound, &magnitude)
            } else {
                self.less(Kind::Ult, &magnitude, &bound)
            };
            within = self.e.op(Kind::And, &[holds, within]);
        }
        within
    }

    fn arithmetic(&mut self, node: &Node, source: Type, args: &[Planes]) -> Option<Plane> {
        let native = |ty: Type| {
            ty.float().map_or(ty.width() <= 32, |format| matches!(format, FloatFormat::F32 | FloatFormat::F16))
        };
        let style = match node.op {
            Op::Approx(_) => 0,
            op if op.takes_rounding() => self.e.as_constant(args[args.len() - 1][0])?,
            _ => 0,
        };
        let (rounding, flushing) = (Rounding::from_bits(style.into()), style & 4 != 0);
        if !native(source) || !native(node.ty) || rounding != Rounding::NearestEven && node.op != Op::FRound {
            return None;
        }
        let half = Type::Float(FloatFormat::F16);
        let mut operands: Planes = args.iter().map(|planes| planes[0]).collect();
        for (operand, _) in operands.iter_mut().zip(node.args()).filter(|(_, arg)| self.graph.ty(**arg) == half) {
            *operand = self.e.op(Kind::FromHalf, &[*operand]);
        }
        let (kind, arity) = match node.op {
            Op::FMul if flushing && node.ty != half => (Kind::FMulFlushing, 2),
            Op::Fma if flushing && node.ty != half => (Kind::FmaFlushing, 3),
            Op::FScale if flushing && node.ty != half => (Kind::FScaleFlushing, 2),
            Op::FmaOdd if node.ty != half => (Kind::FmaOdd, 3),
            Op::FAdd => (Kind::FAdd, 2),
            Op::FMul => (Kind::FMul, 2),
            Op::FDiv => (Kind::FDiv, 2),
            Op::Fma | Op::Approx(Approx::Mac) => (if node.ty == half { Kind::FmaOfHalves } else { Kind::Fma }, 3),
            Op::FSqrt | Op::Approx(Approx::Sqrt) => (Kind::FSqrt, 1),
            Op::Approx(Approx::Rsq) if node.ty != half => (Kind::FRsq, 1),
            Op::Approx(Approx::Rcp) => {
                operands.insert(0, self.e.constant(1f32.to_bits()));
                (Kind::FDiv, 2)
            }
            Op::FScale => (Kind::FScale, 2),
            Op::FEq => (Kind::FEq, 2),
            Op::FLt => (Kind::FLt, 2),
            Op::FLe => (Kind::FLe, 2),
            Op::FRound => ([Kind::RoundEven, Kind::Ceil, Kind::Floor, Kind::Trunc][rounding as usize], 1),
            Op::FConvert => (Kind::Copy, 1),
            Op::ToSigned if node.ty == Type::B32 => (Kind::ToSigned, 1),
            Op::ToUnsigned if node.ty == Type::B32 => (Kind::ToUnsigned, 1),
            // An integer that binary32 would round is too large for f16 either way.
            Op::FromUnsigned => (Kind::FromUnsigned, 1),
            Op::FromSigned => {
                operands = self.signed(&operands[..1], source.width(), 32);
                (Kind::FromSigned, 1)
            }
            _ => return None,
        };
        let result = if kind == Kind::Copy { operands[0] } else { self.e.op(kind, &operands[..arity]) };
        let narrow = if flushing { Kind::ToHalfFlushing } else { Kind::ToHalf };
        Some(if node.ty == half { self.e.op(narrow, &[result]) } else { result })
    }
}
