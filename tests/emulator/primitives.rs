//! The vector code for each float primitive against the software that defines it, with each set of host instructions.

use fastrand::Rng;
use waveproof_concrete_exec::fast::Function;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Approx, FloatFormat, Graph, Op, Type, Value, mask};

use crate::VECTORISED;

const SERIES: [Approx; 5] = [Approx::Exp2, Approx::Log2, Approx::Sin, Approx::Cos, Approx::Tanh];

/// A primitive on variables, and on a constant that says how to round if it takes one.
struct Case {
    op: Op,
    result: Type,
    types: Vec<Type>,
    style: Option<u128>,
}

fn cases(format: FloatFormat) -> Vec<Case> {
    let (float, mut all) = (Type::Float(format), Vec::new());
    let mut add = |op: Op, result, types: &[Type]| {
        let styles = match op {
            Op::Approx(_) => 1,
            _ if op.can_underflow() => 8,
            _ => 4,
        };
        for style in if op.takes_rounding() { (0..styles).map(Some).collect() } else { vec![None] } {
            all.push(Case { op, result, types: types.to_vec(), style });
        }
    };
    let approximate = [Approx::Rcp, Approx::Rsq, Approx::Sqrt].into_iter().chain(SERIES).map(Op::Approx);
    approximate.chain([Op::FSqrt, Op::FRound]).for_each(|op| add(op, float, &[float]));
    [Op::FAdd, Op::FMul, Op::FDiv].into_iter().for_each(|op| add(op, float, &[float; 2]));
    [Op::Fma, Op::FmaOdd].into_iter().for_each(|op| add(op, float, &[float; 3]));
    [Op::FEq, Op::FLt, Op::FLe].into_iter().for_each(|op| add(op, Type::BOOL, &[float; 2]));
    add(Op::FScale, float, &[float, Type::B32]);
    for other in FloatFormat::ALL.into_iter().filter(|&other| other != format) {
        add(Op::FConvert, Type::Float(other), &[float]);
    }
    for integer in [8, 16, 32, 64].map(Type::Bits) {
        [Op::ToSigned, Op::ToUnsigned].into_iter().for_each(|op| add(op, integer, &[float]));
        [Op::FromSigned, Op::FromUnsigned].into_iter().for_each(|op| add(op, float, &[integer]));
    }
    all
}

/// Rounding goes wrong at the ends of a range and at ties, so exponents and fractions are drawn from near those.
fn draw(random: &mut Rng, ty: Type) -> u128 {
    let Some(format) = ty.float() else {
        let bits = random.u64(..) >> random.u32(..64) << random.u32(..8);
        return u128::from([bits, bits.wrapping_neg(), random.i64(-1100..1100) as u64][random.usize(..3)])
            & mask(ty.width());
    };
    let (places, bias) = (format.fraction_bits(), i64::from(format.bias()));
    let centres = [0, 0, 0, -bias, bias, -bias / 2, bias / 2, -i64::from(places), 7, 15, 31, -14, -24, -126, -149, 127];
    let field = (bias + centres[random.usize(..centres.len())] + random.i64(-2..=2)).clamp(0, 2 * bias + 1);
    let (bits, low) = (random.u64(..), random.u32(..places));
    let fractions = [bits, bits, 0, u64::MAX, bits << low, !(bits << low), 1 << low, bits << low | 1];
    let fraction = fractions[random.usize(..fractions.len())] & mask(places) as u64;
    (u64::from(random.bool()) << (format.width() - 1) | (field as u64) << places | fraction).into()
}

impl Case {
    fn expected(&self, args: &[u128]) -> u128 {
        self.op.evaluate(self.result, self.types[0], &[args, self.style.as_slice()].concat())
    }

    /// Random arguments. In some the last one all but cancels the others.
    fn arguments(&self, random: &mut Rng) -> Vec<u128> {
        let mut args = Vec::from_iter(self.types.iter().map(|&ty| draw(random, ty)));
        let (Some(format), 0) = (self.result.float(), random.u8(..4)) else { return args };
        let mut near = |bits: u128| (bits ^ u128::from(format.sign_bit() | random.u64(..2))) & mask(format.width());
        match self.op {
            Op::FAdd => args[1] = near(args[0]),
            Op::Fma | Op::FmaOdd => args[2] = near(Op::FMul.evaluate(self.result, self.result, &[args[0], args[1], 0])),
            _ => {}
        }
        args
    }

    /// Checks some waves. `arguments` gives those of one lane after the other.
    fn check(&self, wave: WaveSize, per_lane: bool, waves: u64, mut arguments: impl FnMut() -> Vec<u128>) {
        let mut g = Graph::new(wave);
        let leaves = Vec::from_iter(self.types.iter().map(|&ty| g.var(ty, per_lane)));
        let style = self.style.map(|style| g.int(2 + u32::from(self.op.can_underflow()), style));
        let root: Value = g.add_node(self.op, self.result, &[&leaves, style.as_slice()].concat());
        let mut function = Function::new(&g, &[root]).unwrap();
        for _ in 0..waves {
            let lanes = Vec::from_iter((0..if per_lane { wave.lanes() } else { 1 }).map(|_| arguments()));
            let expected = Vec::from_iter(lanes.iter().map(|args| self.expected(args)));
            (0..).zip(&leaves).for_each(|(arg, &leaf)| function.set(leaf, |lane| lanes[lane as usize][arg]));
            for executor in VECTORISED {
                function.run_as(executor);
                for (lane, (args, &expected)) in (0..).zip(lanes.iter().zip(&expected)) {
                    let (Case { op, result, types, style }, found) = (self, function.get(root, lane));
                    assert!(
                        found == expected,
                        "{executor:?}: {op:?} of {types:?} to {result:?} in style {style:?} gives {found:#x} for \
                         {args:x?}, not {expected:#x}"
                    );
                }
            }
        }
    }
}

fn check_random_arguments(waves: u64) {
    let mut random = Rng::with_seed(0);
    for case in FloatFormat::ALL.into_iter().flat_map(cases) {
        case.check(WaveSize::W32, true, waves, || case.arguments(&mut random));
        case.check(WaveSize::W64, true, waves, || case.arguments(&mut random));
        case.check(WaveSize::W32, false, 8, || case.arguments(&mut random));
        // A NaN in one lane takes all of a wave off the quickest path.
        let is_number = |args: &Vec<u128>| {
            case.result.float().is_none_or(|format| !format.to_f64(case.expected(args) as u64).is_nan())
        };
        case.check(WaveSize::W32, true, 4, || {
            std::iter::repeat_with(|| case.arguments(&mut random)).find(is_number).unwrap()
        });
    }
}

/// Each function of the format on every code that is a multiple of `step`.
fn check_series(format: FloatFormat, step: u64) {
    for function in SERIES {
        let (float, mut codes) = (Type::Float(format), (0..).map(|n: u64| u128::from(n * step) & mask(format.width())));
        let case = Case { op: Op::Approx(function), result: float, types: vec![float], style: Some(0) };
        case.check(WaveSize::W64, true, (1u64 << format.width()).div_ceil(64 * step), || Vec::from_iter(codes.next()));
    }
}

#[test]
fn each_float_primitive_agrees_with_its_software_in_every_rounding() {
    check_random_arguments(16);
}

#[test]
fn the_series_agree_on_every_narrow_float() {
    check_series(FloatFormat::F16, 1);
    check_series(FloatFormat::Bf16, 1);
    check_series(FloatFormat::F32, 65_521);
}

#[test]
#[ignore = "it takes minutes"]
fn sweep_float_primitives() {
    check_random_arguments(2000);
    check_series(FloatFormat::F32, 127);
}
