//! Whether each opcode means the same in its short encoding and in VOP3.
//!
//! Both are lifted from one unknown state, with the same operands and no modifier that only VOP3 has. Constants, the
//! literal and every DPP field are unknowns. Register numbers are not: `lift` needs them, so each [`Sources`] is tried.

use waveproof_semantics::ir::{Graph, Op, Reg, Type, Value};
use waveproof_semantics::isa::{
    Class, FIRST_VGPR, Field, Half, Instruction, Isa, LITERAL_CODE, OpcodeId, Place, Trait, Variant,
};
use waveproof_semantics::lift::{LiftError, State, Symbolic, is_constant_code};
use waveproof_semantics::{Semantics, WaveSize};
use waveproof_smt::{Answer, Arithmetic, Collisions, Encoding, Lanes, Limits, Query, Script, Solver};

use super::{Counterexample, Obligation, Property, Verdict};

/// What the operands are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sources {
    /// Different VGPRs.
    Apart,
    /// One VGPR, which is also the result.
    Same,
    /// The high halves of different VGPRs.
    HighHalves,
    /// The first is an SGPR.
    Scalar,
    /// The first is any inline constant or literal.
    Constant,
}

const CASES: [(Variant, Sources); 9] = [
    (Variant::Plain, Sources::Apart),
    (Variant::Plain, Sources::Same),
    (Variant::Plain, Sources::HighHalves),
    (Variant::Plain, Sources::Scalar),
    (Variant::Plain, Sources::Constant),
    (Variant::Literal, Sources::Constant),
    (Variant::Dpp16, Sources::Apart),
    (Variant::Dpp16, Sources::HighHalves),
    (Variant::Dpp8, Sources::Apart),
];

/// The inline constant 0.
const ZERO_CODE: u32 = 128;

/// Compares every opcode that has a twin with it, in each wave size. The limits are for each query.
pub(crate) fn prove_twins(semantics: &Semantics<'_>, limits: Limits) -> Vec<Obligation> {
    let isa = semantics.isa();
    let short = isa.opcodes().filter(|(_, opcode)| opcode.format.is_short_vector());
    let obligations = short.filter_map(|(id, opcode)| {
        let twin = opcode.twin?;
        let cases = isa.arch().wave_sizes().iter().flat_map(|&wave| CASES.map(|case| (wave, case)));
        let mut verdicts = cases.filter_map(|(wave, (variant, sources))| {
            let pair = instructions(isa, [id, twin], variant, sources, wave)?;
            Some(compare(semantics, pair, sources, wave, limits))
        });
        let verdict = verdicts.find(|verdict| *verdict != Verdict::Proved).unwrap_or(Verdict::Proved);
        Some(Obligation { property: Property::Twins, subject: opcode.name.clone(), verdict })
    });
    obligations.collect()
}

/// The short instruction and the long one with the same operands, if both exist.
fn instructions(
    isa: &Isa,
    ids: [OpcodeId; 2],
    variant: Variant,
    sources: Sources,
    wave: WaveSize,
) -> Option<[Instruction; 2]> {
    let (opcode, twin) = (isa.opcode(ids[0]), isa.opcode(ids[1]));
    let (mut short, mut long) = (isa.instruction(ids[0], variant)?, isa.instruction(ids[1], variant)?);
    let any_first = opcode.operand(Field::Src0).is_some_and(|operand| operand.class == Class::Source);
    match sources {
        Sources::Scalar | Sources::Constant if !any_first => return None,
        Sources::HighHalves if !opcode.has(Trait::True16) => return None,
        _ => {}
    }
    for (index, operand) in (1..).zip(&opcode.operands).filter(|(_, operand)| !operand.class.is_implicit()) {
        let base = if operand.field == Field::Dst { 0 } else { FIRST_VGPR };
        let value = match (sources, operand.field) {
            (Sources::Scalar, Field::Src0) => 8,
            (Sources::Constant, Field::Src0) if variant == Variant::Literal => LITERAL_CODE,
            (Sources::Constant, Field::Src0) => ZERO_CODE,
            (Sources::Same, _) => base + 4,
            (Sources::HighHalves, _) if operand.bits == 16 => base + 0x80 + 4 * index,
            _ => base + 4 * index,
        };
        short.set(operand.field, value);
    }
    for operand in twin.operands.iter().filter(|operand| !operand.class.is_implicit()) {
        let location = isa.place(&short, opcode.operand(operand.field)?, wave);
        let value = match location.place {
            Place::Vector(index) if operand.field == Field::Dst => index.into(),
            Place::Vector(index) => FIRST_VGPR + u32::from(index),
            Place::Scalar(code) => code.into(),
            _ => short.get(operand.field),
        };
        long.set(operand.field, value);
        if location.half == Some(Half::Hi) {
            long.set(Field::OpSel, long.get(Field::OpSel) | 1 << operand.field.source_index().unwrap_or(3));
        }
    }
    Some([short, long])
}

/// An unknown for each field that both instructions have and that picks no register.
fn unknowns(isa: &Isa, graph: &mut Graph, [short, long]: &[Instruction; 2], sources: Sources) -> Vec<(Field, Value)> {
    let opcode = isa.opcode(short.opcode());
    let mut unknowns = Vec::new();
    for (field, at) in isa.layout_of(short).fields.iter().filter(|(field, _)| long.field(*field).is_some()) {
        let value = graph.var(Type::B32, false);
        let value = match field {
            Field::Src0 if sources == Sources::Constant && short.variant() == Variant::Plain => {
                let code = graph.with(Op::And, value, at.mask().into());
                let (constant, literal) =
                    (is_constant_code(graph, code), graph.with(Op::Eq, code, LITERAL_CODE.into()));
                let (other, zero) = (graph.not(literal), graph.int(32, ZERO_CODE.into()));
                let inline = graph.binary(Op::And, constant, other);
                graph.select(inline, code, zero)
            }
            Field::Dst | Field::Src0 | Field::Src1 => continue,
            Field::Neg | Field::Abs => graph.with(Op::And, value, (at.mask() & opcode.modifier_mask(*field)).into()),
            _ => graph.with(Op::And, value, at.mask().into()),
        };
        unknowns.push((*field, value));
    }
    unknowns
}

fn compare(
    semantics: &Semantics<'_>,
    pair: [Instruction; 2],
    sources: Sources,
    wave: WaveSize,
    limits: Limits,
) -> Verdict {
    let (isa, mut graph) = (semantics.isa(), Graph::new(wave));
    let unknowns = unknowns(isa, &mut graph, &pair, sources);
    let symbolic: Vec<Symbolic> = unknowns.iter().map(|&(field, value)| Symbolic::Field(field, value)).collect();
    let mut states = [State::default(), State::default()];
    if isa.arch().has(waveproof_semantics::Feature::VgprBanks) {
        // Each operand gets a bank of its own. With any bank, each would be a choice among a thousand registers.
        let (mode, banks) = (graph.input(Reg::Mode), graph.int(8, 0b11_10_01_00));
        let mode = graph.insert(mode, 12, banks);
        states.iter_mut().for_each(|state| state.set(Reg::Mode, mode));
    }
    let [short, long] =
        [0, 1].map(|side| semantics.lift_symbolic(&mut graph, &mut states[side], &pair[side], &symbolic));
    let (short, long) = match (short, long) {
        (Ok(short), Ok(long)) => (short, long),
        (Err(error @ LiftError::OutOfScope { .. }), Err(_)) => return Verdict::Exempt(error.to_string()),
        (Err(error), _) | (_, Err(error)) => return Verdict::Unknown(error.to_string()),
    };
    if let Some((row, _)) = short.forbidden.iter().chain(&long.forbidden).next() {
        return Verdict::Exempt(row.describe());
    }
    let mut written: Vec<Reg> = [short.writes, long.writes].concat();
    written.sort();
    written.dedup();
    let case = format!("{wave} lanes, {}, {sources:?} sources", pair[0].variant()).to_lowercase();
    for reg in written {
        let [a, b] = [0, 1].map(|side| states[side].get(&mut graph, reg));
        let b = with_same_choices(&mut graph, a, b);
        if a == b {
            continue;
        }
        let same = graph.binary(Op::Eq, a, b);
        let differs = graph.not(same);
        let query = Query { graph: &graph, everywhere: &[], somewhere: &[differs] };
        let solve = |lanes, arithmetic| match Script::new(
            query,
            Encoding { lanes, arithmetic, collisions: Collisions::AsEmulated },
        ) {
            Ok(script) => script.solve(&Solver::Z3, limits),
            Err(why) => Answer::Unknown(why),
        };
        if solve(Lanes::Few, Arithmetic::Abstract) == Answer::Unsat {
            continue;
        }
        match solve(Lanes::All, Arithmetic::Exact) {
            Answer::Unsat => {}
            Answer::Unknown(why) => return Verdict::Unknown(format!("{why} ({case})")),
            Answer::Sat(model) => {
                let inputs = model.leaves().filter_map(|leaf| match graph.node(leaf).op {
                    Op::Input(input) => Some((input.name(isa.arch()), model.value(leaf, model.lane()) as u64)),
                    _ => None,
                });
                let failure = format!("{} differs in lane {} ({case})", reg.name(isa.arch()), model.lane());
                return Verdict::Refuted(Counterexample {
                    failure,
                    values: inputs.filter(|(_, bits)| *bits != 0).collect(),
                });
            }
        }
    }
    Verdict::Proved
}

/// `b` with the values that `a` leaves unspecified in place of its own. Twins that leave the same things open are equal.
fn with_same_choices(graph: &mut Graph, a: Value, b: Value) -> Value {
    let open = |root| {
        let mut values = graph.reachable([root]);
        values.retain(|&value| matches!(graph.node(value).op, Op::Unspecified { .. }));
        values.sort();
        values
    };
    let alike = |&(b, a): &(Value, Value)| graph.ty(a) == graph.ty(b);
    // Both already share the answers to doubts.
    let own = |root, other: &[Value]| open(root).into_iter().filter(|value| !other.contains(value)).collect::<Vec<_>>();
    let (of_a, of_b) = (open(a), open(b));
    let pairs: Vec<_> = own(b, &of_a).into_iter().zip(own(a, &of_b)).filter(alike).collect();
    graph.substitute(&[b], &pairs)[0]
}
