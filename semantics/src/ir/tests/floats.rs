//! Float primitives against `rustc_apfloat`, a port of LLVM's APFloat.

use proptest::prelude::*;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::ir::{Class, FloatFormat, Op, Rounding, Type};

const ROUNDS: [Round; 4] = [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero];

trait Oracle: Float + FloatConvert<Half> + FloatConvert<BFloat> + FloatConvert<Single> + FloatConvert<Double> {}
impl<F: Float + FloatConvert<Half> + FloatConvert<BFloat> + FloatConvert<Single> + FloatConvert<Double>> Oracle for F {}

/// APFloat chooses NaNs in its own way, so any NaN matches any other here.
fn agree<F: Float>(op: Op, from: Type, to: FloatFormat, args: &[u128], expected: F) {
    let got = op.evaluate(Type::Float(to), from, args);
    assert!(
        got == expected.to_bits() || F::from_bits(got).is_nan() && expected.is_nan(),
        "{op:?} {to:?} {args:x?}: {got:x}"
    );
}

fn converts<F: FloatConvert<T>, T: Float>(from: FloatFormat, to: FloatFormat, x: u128, rm: usize) {
    let expected = F::from_bits(x).convert_r(ROUNDS[rm], &mut false).value;
    agree(Op::FConvert, Type::Float(from), to, &[x, rm as u128], expected);
}

fn unary<F: Oracle>(format: FloatFormat, x: u128, rm: usize) {
    let (ty, a, round) = (Type::Float(format), F::from_bits(x), ROUNDS[rm]);
    agree(Op::FRound, ty, format, &[x, rm as u128], a.round_to_integral(round).value);
    converts::<F, Half>(format, FloatFormat::F16, x, rm);
    converts::<F, BFloat>(format, FloatFormat::Bf16, x, rm);
    converts::<F, Single>(format, FloatFormat::F32, x, rm);
    converts::<F, Double>(format, FloatFormat::F64, x, rm);
    for width in [16, 32, 64] {
        let result = Type::bits(width);
        let signed = a.to_i128(width as usize).value as u128 & crate::ir::mask(width);
        assert_eq!(Op::ToSigned.evaluate(result, ty, &[x]), signed, "{format:?} {x:x}");
        assert_eq!(Op::ToUnsigned.evaluate(result, ty, &[x]), a.to_u128(width as usize).value, "{format:?} {x:x}");
    }
    let classes = [
        (Class::Nan, a.is_nan()),
        (Class::Signalling, a.is_signaling()),
        (Class::Infinite, a.is_infinite()),
        (Class::Zero, a.is_zero()),
        (Class::Denormal, a.is_denormal()),
    ];
    for (class, expected) in classes {
        assert_eq!(Op::FIs(class).evaluate(Type::BOOL, ty, &[x]), expected.into(), "{class:?} {x:x}");
    }
    square_root(format, x, Rounding::ALL[rm]);
}

/// APFloat has no square root. The host's is correctly rounded, and the sign of its residual gives the direction.
fn square_root(format: FloatFormat, x: u128, rm: Rounding) {
    let ty = Type::Float(format);
    let got = Op::FSqrt.evaluate(ty, ty, &[x, rm as u128]) as u64;
    let value = format.to_f64(x as u64);
    if value.is_nan() || value < 0.0 {
        return assert!(format.to_f64(got).is_nan());
    }
    let nearest = format.nearest(value.sqrt());
    let scale = if value < 1e-200 { 2f64.powi(300) } else { 1.0 };
    let root = format.to_f64(nearest) * scale;
    let excess = root.mul_add(root, -value * scale * scale);
    let expected = match rm {
        Rounding::Up if excess < 0.0 => nearest + 1,
        Rounding::Down | Rounding::Zero if excess > 0.0 => nearest - 1,
        _ => nearest,
    };
    assert_eq!(got, expected, "{format:?} {x:x} {rm:?}");
}

fn all<F: Oracle>(format: FloatFormat, [x, y, z]: [u128; 3], n: i32, integer: u64, rm: usize) {
    let (ty, round, r) = (Type::Float(format), ROUNDS[rm], rm as u128);
    let [a, b, c] = [x, y, z].map(F::from_bits);
    unary::<F>(format, x, rm);
    agree(Op::FAdd, ty, format, &[x, y, r], a.add_r(b, round).value);
    agree(Op::FMul, ty, format, &[x, y, r], a.mul_r(b, round).value);
    agree(Op::FDiv, ty, format, &[x, y, r], a.div_r(b, round).value);
    agree(Op::Fma, ty, format, &[x, y, z, r], a.mul_add_r(b, c, round).value);
    let cancelling = -(a * b).value;
    agree(Op::Fma, ty, format, &[x, y, cancelling.to_bits(), r], a.mul_add_r(b, cancelling, round).value);
    agree(Op::FScale, ty, format, &[x, (n as u32).into(), r], a.scalbn_r(n, round));
    let unsigned = u128::from(integer);
    agree(Op::FromUnsigned, Type::B64, format, &[unsigned, r], F::from_u128_r(unsigned, round).value);
    agree(Op::FromSigned, Type::B64, format, &[unsigned, r], F::from_i128_r((integer as i64).into(), round).value);
    for (op, expected) in [(Op::FEq, a == b), (Op::FLt, a < b), (Op::FLe, a <= b)] {
        assert_eq!(op.evaluate(Type::BOOL, ty, &[x, y]), expected.into(), "{op:?} {x:x} {y:x}");
    }
}

/// Bits whose exponents cluster at the ends and near 1, and whose fractions have long runs.
fn float(format: FloatFormat) -> impl Strategy<Value = u128> {
    let (top, bias) = ((1u64 << format.exponent_bits()) - 1, format.bias() as u64);
    let exponent = prop_oneof![0..3u64, top - 2..=top, bias - 12..bias + 13, 0..=top];
    let fraction =
        prop_oneof![Just(0), any::<u64>(), (0..64u32).prop_map(|n| !0u64 << n), (0..64u32).prop_map(|n| 1u64 << n)];
    (any::<bool>(), exponent, fraction).prop_map(move |(negative, exponent, fraction)| {
        let magnitude = exponent << format.fraction_bits() | fraction >> (64 - format.fraction_bits());
        u128::from(magnitude | if negative { format.sign_bit() } else { 0 })
    })
}

fn case() -> impl Strategy<Value = (FloatFormat, [u128; 3])> {
    prop::sample::select(&FloatFormat::ALL[..]).prop_flat_map(|f| (Just(f), [float(f), float(f), float(f)]))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40_000))]

    #[test]
    fn every_primitive_agrees_in_every_rounding_mode(
        (format, args) in case(),
        n in prop_oneof![-40..40, -2200..2200, any::<i32>()],
        (integer, shift) in (any::<i64>(), 0..64u32),
    ) {
        let check = match format {
            FloatFormat::F16 => all::<Half>,
            FloatFormat::Bf16 => all::<BFloat>,
            FloatFormat::F32 => all::<Single>,
            FloatFormat::F64 => all::<Double>,
        };
        (0..4).for_each(|rm| check(format, args, n, (integer >> shift) as u64, rm));
    }
}

#[test]
fn unary_16_bit_primitives_agree_on_every_input() {
    for (x, rm) in (0..1 << 16).flat_map(|x| (0..4).map(move |rm| (x, rm))) {
        unary::<Half>(FloatFormat::F16, x, rm);
        unary::<BFloat>(FloatFormat::Bf16, x, rm);
        let half = |op, expected: Half| agree(op, Type::Bits(16), FloatFormat::F16, &[x, rm as u128], expected);
        half(Op::FromUnsigned, Half::from_u128_r(x, ROUNDS[rm]).value);
        half(Op::FromSigned, Half::from_i128_r((x as i16).into(), ROUNDS[rm]).value);
    }
}

#[test]
fn the_first_nan_is_kept_and_made_quiet() {
    let f32 = Type::Float(FloatFormat::F32);
    assert_eq!(Op::FAdd.evaluate(f32, f32, &[0x7f80_0001, 0xffc0_0002, 0]), 0x7fc0_0001);
    assert_eq!(Op::Fma.evaluate(f32, f32, &[0, 0x7f80_0000, 0x7f80_0003, 0]), 0xffc0_0000);
    assert_eq!(Op::FMul.evaluate(f32, f32, &[0, 0x7f80_0000, 0]), 0xffc0_0000);
    assert_eq!(Op::FConvert.evaluate(Type::Float(FloatFormat::F16), f32, &[0xff80_2000, 0]), 0xfe01);
}
