//! A slice as a puzzle: the values that a candidate may read, the constants to try, and tests with their answers.

use rustc_hash::FxHashMap;
use waveproof_prover::{Generator, Plan, inline_constants};
use waveproof_semantics::ir::{FloatFormat, Op, Reg, Value};
use waveproof_semantics::isa::ValueType;
use waveproof_semantics::{RegSet, Run};

use super::Terms;
use super::operation::Given;
use super::slice::{Entry, Kind, Slice, constants, effects, exec};
use crate::cases::{Cases, LANES, Wanted};
use crate::infer::Point;

/// How many tests there are. The first [`LANES`] sort out the candidates, and the others confirm those that are left.
const TESTS: usize = 8 * LANES;

/// A value that a candidate may read.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub(super) given: Given,
    pub(super) kind: Kind,
    /// A bit for each input that it depends on.
    pub(super) uses: u32,
}

pub(super) struct Test {
    /// The value of each term.
    pub(super) terms: Vec<u64>,
    pub(super) exec: u64,
    /// That of each result.
    pub(super) wanted: [u64; 2],
}

pub(super) struct Problem {
    /// The first is the 32-bit constant 0, to which a row adds the bits of any other. Then come the 64-bit constants.
    pub(super) terms: Vec<Term>,
    pub(super) tests: Vec<Test>,
    /// The inputs that the results were seen to depend on.
    pub(super) needed: u32,
    /// The 32-bit constants to try, the likeliest first. The first is 0.
    pub(super) constants: Vec<u32>,
}

/// The registers that a candidate may read once the instruction that stays has run. Scalars come first, as the short
/// encodings want them.
fn readable(slice: &Slice) -> Vec<Run> {
    let mut defined = RegSet::from_iter(slice.inputs.iter().flat_map(|run| run.iter()));
    slice.staying().iter().for_each(|it| effects(slice.target, it).writes().for_each(|run| defined.insert(run)));
    let halves = slice.holders.iter().filter(|it| it.len() == 2 && !slice.masks.contains(it)).flat_map(|it| it.iter());
    let mut all =
        Vec::from_iter(halves.chain([Reg::Scc]).map(|reg| Run::new(reg, 1)).chain(slice.holders.iter().copied()));
    all.retain(|run| run.iter().all(|reg| defined.contains(reg)));
    all.extend((!slice.masks.is_empty()).then(|| exec(slice.target)));
    all.sort();
    all
}

/// Constants that may be in a replacement, given the slice's own and its answers to a few plain inputs.
fn likely_constants(own: &[u32], answers: &[u32], floats: &[ValueType]) -> Vec<u32> {
    let mut all = vec![0];
    all.extend(own.iter().take(5));
    all.extend([1, u32::MAX]);
    all.extend(answers);
    let pairs = || own.iter().take(4).enumerate().flat_map(|(at, &a)| own[..at].iter().map(move |&b| (a, b)));
    all.extend(own.iter().filter(|&&it| it < 32).map(|it| 32 - it));
    all.extend(pairs().map(|(a, b)| a.wrapping_add(b)));
    let masks = || own.iter().chain(answers).filter(|&&it| it > 1 && it != u32::MAX);
    all.extend(masks().flat_map(|it| [it.count_ones(), it.trailing_zeros()]));
    all.extend(pairs().map(|(a, b)| a.abs_diff(b)));
    all.extend([31, 2, 16, 8]);
    all.extend(own.iter().flat_map(|&it| [!it, it.wrapping_neg(), it.wrapping_add(1), it.wrapping_sub(1)]));
    all.extend(masks().map(|it| it.ilog2()));
    all.extend(
        own.iter().filter(|&&it| it < 32).flat_map(|it| [1 << it, (1 << it) - 1, u32::MAX << it, u32::MAX >> it]),
    );
    all.extend(
        pairs().flat_map(|(a, b)| [a & b, a | b, a ^ b, a.wrapping_mul(b), a.wrapping_shl(b), b.wrapping_shl(a)]),
    );
    all.extend(
        own.iter().flat_map(|&it| [it.reverse_bits(), it ^ 1 << 31]).chain(3..=32).chain([-2i32 as u32, 1 << 31]),
    );
    for ty in [ValueType::F32, ValueType::F16].into_iter().filter(|ty| floats.contains(ty)) {
        all.extend(inline_constants(ty).skip_while(|it| it.1 <= 64).map(|it| it.1 as u32));
    }
    // Two small numbers in the halves of one operand, such as the place and the width of a field.
    let counts = || own.iter().copied().filter(|&it| it < 32);
    let places = counts().chain(pairs().map(|(a, b)| a.abs_diff(b))).chain(masks().map(|it| it.trailing_zeros()));
    let widths = || counts().map(|it| 32 - it).chain(masks().map(|it| it.count_ones()));
    all.extend(places.chain([0]).filter(|&it| it < 32).flat_map(|low| widths().map(move |high| high << 16 | low)));
    let mut seen = rustc_hash::FxHashSet::default();
    all.retain(|&constant| seen.insert(constant));
    all
}

/// Whether a result is one that the terms let a replacement give otherwise, so that it is no test.
fn is_excused(terms: Terms, floats: &[ValueType], result: u64) -> bool {
    let formats =
        [(ValueType::F16, FloatFormat::F16), (ValueType::F32, FloatFormat::F32), (ValueType::F64, FloatFormat::F64)];
    formats.into_iter().filter(|(ty, _)| floats.contains(ty)).any(|(_, format)| {
        let number = format.to_f64(result & (format.sign_bit() << 1).wrapping_sub(1));
        terms.any_nan && number.is_nan() || terms.any_zero && number == 0.0
    })
}

impl Problem {
    /// `hints` are inputs on which earlier candidates failed.
    pub(super) fn new(slice: &Slice, terms: Terms, hints: &[Point]) -> Option<Problem> {
        let (mut entry, runs, floats) =
            (Entry::new(slice.target, terms.mode, &slice.inputs), readable(slice), slice.floats());
        let results = entry.run(&slice.code, &[], &slice.results)?;
        let values = [results.clone(), entry.run(slice.staying(), &[], &runs)?].concat();
        let mut cases =
            Cases::new(&entry.graph, Wanted { inputs: &entry.leaves, values: &values, ..Wanted::default() })?;
        let mut evaluate = |points: &[Point], count: usize| {
            Vec::from_iter(points.chunks(LANES).flat_map(|chunk| {
                cases.run_on(chunk);
                Vec::from_iter(
                    (0..chunk.len()).map(|lane| Vec::from_iter((0..count).map(|value| cases.value(value, lane)))),
                )
            }))
        };

        let own = constants(slice.target, &slice.code);
        let mut all = vec![Term { given: Given::Constant(0), kind: Kind::Scalar(1), uses: 0 }];
        let small = own.iter().map(|it| if it.is_wide { it.bits } else { it.bits as i32 as u64 });
        for bits in
            [0, u64::MAX].into_iter().chain(small).chain([1]).filter(|_| slice.holders.iter().any(|it| it.len() == 2))
        {
            let term = Term { given: Given::Constant(bits), kind: Kind::Scalar(2), uses: 0 };
            all.extend(all[1..].iter().all(|other| other.given != term.given).then_some(term));
        }
        let fixed =
            Vec::from_iter(all.iter().map(|term| if let Given::Constant(bits) = term.given { bits } else { 0 }));
        let uses = |value: Value| {
            let nodes = entry.graph.reachable([value]);
            (0..slice.inputs.len()).filter(|&input| nodes.contains(&entry.leaves[input])).map(|input| 1 << input).sum()
        };
        let term = |(&run, &value): (&Run, &Value)| Term {
            given: Given::Registers(run),
            kind: slice.kind(run),
            uses: uses(value),
        };
        all.extend(runs.iter().zip(&values[results.len()..]).map(term));

        let plan = Plan::new(&entry.graph, results.iter().copied());
        let mut generator = Generator::new(&entry.graph, &plan, 1);
        let drawn = (hints.len()..TESTS).map(|index| slice.draw(&mut generator, index < 4 || index % 8 == 0));
        let points = Vec::from_iter(hints.iter().cloned().chain(drawn));
        let answers = evaluate(&points, values.len());

        // An input is needed if giving it the value of the next test changes an answer.
        let mut is_needed = |&input: &usize| {
            let mut others = points[..2 * LANES].to_vec();
            others.iter_mut().zip(&points[1..]).for_each(|(point, next)| point[input] = next[input]);
            evaluate(&others, results.len()).iter().zip(&answers).any(|(other, answer)| !answer.starts_with(other))
        };
        let needed = (0..slice.inputs.len()).filter(&mut is_needed).map(|input| 1 << input).sum();

        // A sum, a product or a mask shows its constants when all inputs, or all but one, are 0 or all ones.
        let widths = Vec::from_iter(
            entry.leaves.iter().map(|&leaf| waveproof_semantics::ir::mask(entry.graph.width(leaf)) as u64),
        );
        let probe = |value: &dyn Fn(usize) -> u64| {
            Point::from_iter(
                widths.iter().enumerate().map(|(at, all)| if at < slice.inputs.len() { value(at) & all } else { *all }),
            )
        };
        let ones = (0..slice.inputs.len()).map(|input| probe(&|at| u64::from(at == input)));
        let probes = evaluate(&Vec::from_iter([probe(&|_| 0), probe(&|_| u64::MAX)].into_iter().chain(ones)), 1);
        let (zero, full) = (probes[0][0] as u32, probes[1][0] as u32);
        let slopes = probes[2..].iter().map(|it| (it[0] as u32).wrapping_sub(zero));
        let shown = Vec::from_iter([zero, full, zero ^ full].into_iter().chain(slopes));
        let own = Vec::from_iter(own.iter().map(|constant| constant.bits as u32));
        let constants = likely_constants(&own, &shown, &floats);

        let is_float = plan.order.iter().any(|&value| entry.graph.node(value).op == Op::Cast)
            && slice.kind(slice.results[0]) >= Kind::Scalar(1);
        let mut seen = FxHashMap::<[u64; 2], usize>::default();
        let mut tests =
            Vec::from_iter(points.iter().zip(answers).enumerate().filter_map(|(index, (point, answer))| {
                let wanted = [answer[0], answer[results.len() - 1]];
                let rank = if index < hints.len() {
                    0
                } else {
                    *seen.entry(wanted).and_modify(|count| *count += 1).or_insert(1)
                };
                let test = Test { terms: [&fixed, &answer[results.len()..]].concat(), exec: *point.last()?, wanted };
                (!is_float || !is_excused(terms, &floats, wanted[0])).then_some((rank, test))
            }));
        // Tests whose answers differ come first, since they leave the fewest candidates.
        tests.sort_by_key(|&(rank, _)| rank);
        let tests = Vec::from_iter(tests.into_iter().map(|(_, test)| test));
        (tests.len() >= LANES).then_some(Problem { terms: all, tests, needed, constants })
    }
}
