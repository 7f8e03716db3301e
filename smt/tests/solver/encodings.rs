//! Every encoding must admit what really happens: that is what makes its `unsat` a proof.

use proptest::prelude::*;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Approx, FloatFormat, Graph, Op, Type, Value, mask};
use waveproof_smt::{
    Answer, Arithmetic, Collisions, Encoding, Lanes, Limits, Probe, Query, Script, Solver, within_bound,
};

pub(crate) fn solve(
    graph: &Graph,
    somewhere: &[Value],
    lanes: Lanes,
    arithmetic: Arithmetic,
    collisions: Collisions,
) -> Answer {
    let script = Script::new(Query { graph, everywhere: &[], somewhere }, Encoding { lanes, arithmetic, collisions });
    script.unwrap().solve(&Solver::Z3, Limits { time: std::time::Duration::from_secs(300), ..Limits::default() })
}

fn edgy() -> impl Strategy<Value = u128> {
    prop_oneof![
        any::<u128>(),
        0..40u128,
        (0..64u32).prop_map(mask),
        (0..64u32).prop_map(|n| !mask(n)),
        (0..64u32).prop_map(|n| 1 << n)
    ]
}

/// Grows a graph by one step of a recipe.
fn step(g: &mut Graph, values: &[Value], (kind, a, b, constant): (usize, usize, usize, u128)) -> Value {
    use Op::*;
    const BINARY: [Op; 15] = [Add, Sub, Mul, Mul, And, Or, Xor, Shl, LShr, AShr, UDiv, URem, Ult, Slt, Eq];
    let (x, other) = (values[values.len() - 1 - a % values.len().min(4)], values[b % values.len()]);
    let (width, small) = (g.width(x), constant as u32 % 64);
    let y = g.zext(other, width);
    match kind {
        0..15 => g.binary(BINARY[kind], x, y),
        22..25 => g.with(BINARY[kind - 15], x, (small % (width + 2)).into()),
        15..30 => g.with(BINARY[kind - 15], x, constant),
        30..35 => g.unary([Not, Popcount, Clz, Ctz, Reverse][kind - 30], x),
        35 | 36 => g.zext(x, small + 1),
        37 | 38 => g.sext(x, small + 1),
        39..42 => g.extract(x, small % width, width - small % width),
        42 | 43 if width + g.width(other) <= 64 => g.concat(x, other),
        44 | 45 => {
            let [x, y] =
                [x, y].map(|value| g.zext(value, 16)).map(|value| g.cast(value, Type::Float(FloatFormat::F16)));
            let rounding = g.zext(other, 2);
            let result = g.add_node(if kind == 44 { FAdd } else { FMul }, g.ty(x), &[x, y, rounding]);
            g.to_bits(result)
        }
        _ => {
            let condition = g.bit(other, 0);
            g.select(condition, x, y)
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn random_graphs_keep_their_true_values(inputs in [edgy(), edgy(), edgy()], recipe in prop::collection::vec((0..48usize, 0..4usize, 0..16usize, edgy()), 1..10)) {
        let mut g = Graph::new(WaveSize::W32);
        let mut values: Vec<Value> = [16, 64, 32].map(|width| g.var(Type::bits(width), false)).to_vec();
        let constants: Vec<(Value, Value)> = values.iter().zip(inputs).map(|(&var, bits)| (var, g.like(var, bits))).collect();
        for instruction in recipe {
            values.push(step(&mut g, &values, instruction));
        }
        let truths = g.substitute(&values, &constants);
        let facts: Vec<Value> = values.iter().zip(truths).map(|(&value, truth)| g.eq(value, truth)).collect();
        for arithmetic in [Arithmetic::Exact, Arithmetic::Abstract, Arithmetic::Identities, Arithmetic::Integers, Arithmetic::NonlinearIntegers] {
            let answer = solve(&g, &facts, Lanes::Few, arithmetic, Collisions::AnyOrder);
            prop_assert!(matches!(answer, Answer::Sat(_)), "{arithmetic:?} gave {answer:?} on\n{}", g.listing(facts.clone()));
        }
        let wrong = g.not(facts[facts.len() - 1]);
        prop_assert_eq!(solve(&g, &[facts[0], facts[1], facts[2], wrong], Lanes::All, Arithmetic::Exact, Collisions::AnyOrder), Answer::Unsat);
    }
}

#[test]
fn integers_decide_magic_division() {
    for (magic, right) in [(0x1_2492_4925, true), (0x1_2492_4926, false)] {
        let mut g = Graph::new(WaveSize::W32);
        let x = g.var(Type::B32, true);
        let wide = g.zext(x, 67);
        let product = g.with(Op::Mul, wide, magic);
        let (fast, slow) = (g.extract(product, 35, 32), g.with(Op::UDiv, x, 7));
        let same = g.eq(fast, slow);
        let differs = g.not(same);
        match solve(&g, &[differs], Lanes::Few, Arithmetic::Integers, Collisions::AnyOrder) {
            Answer::Sat(model) => assert!(!right && (model.value(x, 0) * magic) >> 35 != model.value(x, 0) / 7),
            answer => assert!(right && answer == Answer::Unsat),
        }
    }
}

/// Multipliers near a magic one are where rewriting a quotient could go wrong, and only on the largest inputs.
#[test]
fn integers_agree_with_enumeration_near_magic_multipliers() {
    for (divisor, shift, error) in [3u128, 7, 10]
        .into_iter()
        .flat_map(|divisor| (12..17).flat_map(move |shift| (0..3).map(move |error| (divisor, shift, error))))
    {
        let (magic, mut g) = ((1 << shift) / divisor + error, Graph::new(WaveSize::W32));
        let x = g.var(Type::Bits(12), false);
        let x = g.zext(x, 32);
        let product = g.with(Op::Mul, x, magic);
        let (fast, slow) = (g.with(Op::LShr, product, shift), g.with(Op::UDiv, x, divisor));
        let same = g.eq(fast, slow);
        let differs = g.not(same);
        let holds = (0..1 << 12).all(|x| (x * magic) >> shift == x / divisor);
        let answer = solve(&g, &[differs], Lanes::Few, Arithmetic::Integers, Collisions::AnyOrder);
        assert!(
            if holds { answer == Answer::Unsat } else { matches!(answer, Answer::Sat(_)) },
            "{magic} >> {shift}: {answer:?}"
        );
    }
}

/// Axioms that the emulator broke, or that excluded an allowed result, would silently exclude inputs from proofs.
#[test]
fn axioms_admit_the_emulator_and_every_result_within_the_bound() {
    let functions =
        [Approx::Rcp, Approx::Rsq, Approx::Sqrt, Approx::Exp2, Approx::Log2, Approx::Sin, Approx::Cos, Approx::Tanh];
    for (function, format) in
        functions.into_iter().flat_map(|function| FloatFormat::ALL.map(|format| (function, format)))
    {
        let edges = [0, 1, format.quiet_bit() * 2, format.infinity() - 1, format.infinity(), format.infinity() + 1];
        let numbers = [0.25, 0.999, 1.0, 1.001, 2.0, 3.0, 7.0, 100.0].map(|number| format.nearest(number));
        let scattered = (1..20u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (65 - format.width()));
        let inputs: Vec<u64> =
            edges.into_iter().chain(numbers).chain(scattered).flat_map(|x| [x, x | format.sign_bit()]).collect();
        let allowed = |x: u64| {
            let near = (-3..4)
                .map(move |by| function.emulate(format, &[x]).wrapping_add_signed(by) & mask(format.width()) as u64);
            near.filter(move |&result| within_bound(function, format, &[x], result)).map(move |result| (x, result))
        };
        // A constant argument has an axiom of its own.
        for constant in [None].into_iter().chain(inputs.iter().step_by(9).copied().map(Some)) {
            let mut g = Graph::new(WaveSize::W32);
            let x = match constant {
                Some(bits) => g.constant(Type::Float(format), bits.into()),
                None => g.var(Type::Float(format), false),
            };
            let rounding = g.int(2, 0);
            let result = g.add_node(Op::Approx(function), Type::Float(format), &[x, rounding]);
            let probe = Probe::new(&g, &[(result, 0)]).unwrap();
            let case = |&(input, output): &(u64, u64)| {
                probe.inputs().map(|(node, _)| u128::from(if node == x { input } else { output })).collect()
            };
            let pairs: Vec<(u64, u64)> =
                constant.map_or(inputs.clone(), |x| vec![x]).into_iter().flat_map(allowed).collect();
            let values = probe.evaluate(&pairs.iter().map(case).collect::<Vec<_>>(), Limits::default()).unwrap();
            for (pair, value) in pairs.iter().zip(values) {
                assert_eq!(value, Some(vec![pair.1.into()]), "{function:?} {format:?} {pair:x?}");
            }
        }
    }
}

#[test]
fn a_reciprocal_is_within_its_bound_but_not_exact() {
    for (distance, possible) in [(0, true), (1, true), (2, false)] {
        let mut g = Graph::new(WaveSize::W32);
        let (three, rounding) = (g.float(FloatFormat::F32, 3.0), g.int(2, 0));
        let result = g.add_node(Op::Approx(Approx::Rcp), g.ty(three), &[three, rounding]);
        let bits = g.to_bits(result);
        let claim = g.with(Op::Eq, bits, 0x3eaa_aaab - distance);
        assert_eq!(matches!(waveproof_smt::check(&g, &[claim], Limits::default()), Answer::Sat(_)), possible);
    }
}
