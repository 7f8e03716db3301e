//! The circuits against the IR's own arithmetic, and against Z3's float theory on formats small enough to prove.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Class, FloatFormat, Op, Type, Value, mask};

use super::{Float, Format};
use crate::functions::Functions;
use crate::print::{Printer, sort};
use crate::term::{Term, Terms};
use crate::{Limits, Solver};

const RM: Type = Type::Bits(2);

/// Bits with edge cases in each field of a float, or small and large integers.
fn bits(ty: Type) -> BoxedStrategy<u128> {
    let field = |width: u32| {
        let ones = mask(width);
        let sparse = (any::<u128>(), 0..width, any::<bool>())
            .prop_map(move |(bits, by, up)| if up { bits << by } else { (bits & ones) >> by });
        let near = (prop::sample::select(vec![0, ones / 2]), -3..4i128).prop_map(|(at, by)| at.wrapping_add_signed(by));
        prop_oneof![any::<u128>(), sparse.clone(), sparse.prop_map(|bits| !bits), near, Just(0)]
            .prop_map(move |bits| bits & ones)
    };
    let Some(format) = ty.float() else { return field(ty.width()).boxed() };
    let parts = (0..2u128, field(format.exponent_bits()), field(format.fraction_bits()));
    parts
        .prop_map(move |(sign, exponent, fraction)| {
            sign << (ty.width() - 1) | exponent << format.fraction_bits() | fraction
        })
        .boxed()
}

fn signatures(format: FloatFormat) -> Vec<(Op, Type, Vec<Type>)> {
    let x = Type::Float(format);
    let mut all = vec![
        (Op::Fma, x, vec![x, x, x, RM]),
        (Op::FmaOdd, x, vec![x, x, x, RM]),
        (Op::FScale, x, vec![x, Type::B32, RM]),
        (Op::FSignal, x, vec![x, Type::BOOL]),
        (Op::FFlush, x, vec![x, Type::BOOL]),
    ];
    all.extend([Op::FAdd, Op::FMul, Op::FDiv].map(|op| (op, x, vec![x, x, RM])));
    all.extend([Op::FSqrt, Op::FRound].map(|op| (op, x, vec![x, RM])));
    all.extend([Op::FNeg, Op::FAbs, Op::FQuiet].map(|op| (op, x, vec![x])));
    all.extend([Op::FEq, Op::FLt, Op::FLe].map(|op| (op, Type::BOOL, vec![x, x])));
    let classes = [Class::Nan, Class::Signalling, Class::Infinite, Class::Zero, Class::Denormal];
    all.extend(classes.map(|class| (Op::FIs(class), Type::BOOL, vec![x])));
    all.extend(
        FloatFormat::ALL.into_iter().filter(|&to| to != format).map(|to| (Op::FConvert, Type::Float(to), vec![x, RM])),
    );
    for integer in [1, 2, 8, 16, 32, 33, 64].map(Type::bits) {
        all.extend([Op::FromSigned, Op::FromUnsigned].map(|op| (op, x, vec![integer, RM])));
        all.extend([Op::ToSigned, Op::ToUnsigned].map(|op| (op, integer, vec![x])));
    }
    // With three bits, the rounding also says whether the result will be flushed.
    for (.., args) in all.iter_mut().filter(|(op, ..)| op.can_underflow()) {
        args.splice(args.len() - 1.., [Type::Bits(3)]);
    }
    all
}

/// The circuit for a primitive, as a function on bits.
fn circuit(op: Op, ty: Type, args: &[Type], identities: bool) -> impl FnMut(&[u128]) -> u128 + use<> {
    let terms = Terms::new(WaveSize::W32, None);
    let vars: Vec<Term<'_>> = args.iter().map(|arg| terms.var(arg.width())).collect();
    let mut functions = Functions::new(&terms);
    functions.identities = identities;
    let root = functions.primitive(op, ty, args[0], &vars).value;
    let graph = terms.0.borrow().clone();
    let (order, mut values) = (graph.reachable([root]), vec![0; graph.len()]);
    move |inputs| {
        values[..inputs.len()].copy_from_slice(inputs);
        for &value in order.iter().filter(|value| value.index() >= inputs.len()) {
            let mut args = [0; 3];
            graph.node(value).args().iter().zip(&mut args).for_each(|(arg, slot)| *slot = values[arg.index()]);
            values[value.index()] = graph.apply(value, &args);
        }
        values[root.index()]
    }
}

#[test]
fn circuits_compute_what_the_ir_does() {
    let mut runner = TestRunner::deterministic();
    for (op, ty, args) in FloatFormat::ALL.into_iter().flat_map(signatures) {
        let arithmetic = matches!(op, Op::FAdd | Op::FMul | Op::Fma);
        let mut circuits = vec![circuit(op, ty, &args, false)];
        circuits.extend(arithmetic.then(|| circuit(op, ty, &args, true)));
        let strategy: Vec<_> = args.iter().map(|&arg| bits(arg)).collect();
        for round in 0..if arithmetic { 8000 } else { 800 } {
            let mut inputs = strategy.new_tree(&mut runner).unwrap().current();
            if op == Op::Fma && round % 4 == 0 {
                // An addend that nearly cancels the product.
                inputs[2] =
                    Op::FMul.evaluate(ty, ty, &[inputs[0], inputs[1], 0]) ^ 1 << (ty.width() - 1) ^ inputs[2] & 3;
            }
            if matches!(op, Op::FMul | Op::Fma) && round % 4 == 1 {
                // A product next to the least normal value.
                let least = 1 << ty.float().unwrap().fraction_bits();
                inputs[1] = Op::FDiv.evaluate(ty, ty, &[least, inputs[0], inputs[1] & 3]);
            }
            for circuit in &mut circuits {
                assert_eq!(
                    circuit(&inputs),
                    op.evaluate(ty, args[0], &inputs),
                    "{op:?} to {ty} from {args:?} on {inputs:x?}"
                );
            }
        }
    }
}

#[test]
fn unary_circuits_are_right_on_every_f16() {
    let half = Type::Float(FloatFormat::F16);
    for (op, ty) in [(Op::FSqrt, half), (Op::FRound, half), (Op::FConvert, Type::Float(FloatFormat::Bf16))] {
        let mut circuit = circuit(op, ty, &[half, RM], false);
        for inputs in (0..1 << 16).map(|x| [x, (x >> 3 ^ x >> 9) & 3]) {
            assert_eq!(circuit(&inputs), op.evaluate(ty, half, &inputs), "{op:?} on {inputs:x?}");
        }
    }
}

/// Every input and rounding direction, with and without the identities, against an independent implementation.
#[test]
fn small_formats_agree_with_the_float_theory_of_z3() {
    assert!(crate::z3_is_supported(), "Z3 {} is too old; run scripts/setup", crate::z3_version());
    let cases = ["add", "mul", "fma", "div", "sqrt"].into_iter().flat_map(|name| [(name, false), (name, true)]);
    for (name, identities) in cases.filter(|&(name, identities)| !identities || !matches!(name, "div" | "sqrt")) {
        let (exponent, fraction) = if name == "fma" { (3, 2) } else { (4, 3) };
        let format = Format { exponent, fraction, flushing: false };
        let terms = Terms::new(WaveSize::W32, None);
        let [x, y, z] = [(); 3].map(|()| Float::new(format, terms.var(1 + format.exponent + format.fraction)));
        let (rounding, mut functions) = (terms.var(2), Functions::new(&terms));
        functions.identities = identities;
        let (result, args) = match name {
            "add" => (functions.add(x, y, rounding), vec![x, y]),
            "mul" => (functions.multiply(x, y, rounding), vec![x, y]),
            "fma" => (functions.fused(x, y, z, rounding), vec![x, y, z]),
            "div" => (functions.divide(x, y, rounding), vec![x, y]),
            _ => (functions.square_root(x, rounding), vec![x]),
        };
        let graph = terms.0.borrow();
        let printer = Printer::new(&graph, &[result.value]);
        let float =
            |value: Value| format!(" ((_ to_fp {} {}) {})", format.exponent, format.fraction + 1, printer.name(value));
        let declare = |var: Value| format!("(declare-fun {} () {})", printer.name(var), sort(graph.width(var)));
        let rm = printer.name(rounding.value);
        let direction = format!("(ite (= {rm} #b00) RNE (ite (= {rm} #b01) RTP (ite (= {rm} #b10) RTN RTZ)))");
        let args: String = args.iter().map(|arg| float(arg.bits.value)).collect();
        let differs = printer.within_lets(&format!("(distinct{} (fp.{name} {direction}{args}))", float(result.value)));
        let script = format!(
            "{}(assert {differs})(check-sat)",
            printer.variables().into_iter().map(declare).collect::<String>()
        );
        let limits = Limits { time: std::time::Duration::from_secs(600), ..Limits::default() };
        assert_eq!(Solver::Z3.run(&script, limits).as_deref(), Ok("unsat\n"), "{name}, identities: {identities}");
    }
}
