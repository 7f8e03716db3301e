//! Lists what a proof rests on.

use std::collections::BTreeSet;

use waveproof_semantics::Semantics;
use waveproof_semantics::definition::Action;
use waveproof_semantics::ir::Approx::{Log2, Rcp, Rsq};
use waveproof_semantics::ir::{Adder, Dot, FloatFormat, Node, Op, Reg, Type};
use waveproof_semantics::isa::{Field, OpcodeId};

use crate::Rung;
use crate::ladder::Record;
use crate::program::Exit;
use crate::question::Question;
use crate::report::Reliance;

fn sum_in_words(Dot { factors: [a, b], count, result, .. }: Dot) -> String {
    format!("the {result:?} sum of {count} products of {a:?} and {b:?}").to_lowercase()
}

/// Whether an opcode, such as a wait or `s_nop`, has no result to be wrong about.
fn does_nothing(semantics: &Semantics<'_>, id: OpcodeId) -> bool {
    let called = semantics.reliance(id).functions.iter().filter_map(|name| semantics.library().function(name));
    let own = semantics.definition(id).ok().map(|definition| &definition.body);
    let mut acts = false;
    for body in called.map(|function| &function.body).chain(own) {
        body.actions(&mut |action| acts |= !matches!(action, Action::Call(_)));
    }
    !acts
}

pub(crate) fn gather(question: &Question<'_>, record: &Record, solver: Option<&str>) -> Reliance {
    let (comparison, mut errata, mut definitions) = (question.comparison, BTreeSet::new(), BTreeSet::new());
    for side in question.sides {
        let instructions = side.program.statements().iter().map(|statement| statement.instruction);
        for id in
            instructions.flat_map(|instruction| [Some(instruction.opcode()), instruction.second_opcode()]).flatten()
        {
            if does_nothing(side.semantics, id) {
                continue;
            }
            let reliance = side.semantics.reliance(id);
            errata.extend(reliance.errata.iter().cloned());
            definitions.extend(reliance.definitions.iter().chain(&reliance.functions).cloned());
        }
    }
    let (graph, roots) = question.results();
    let nodes: Vec<_> = graph.reachable(roots).into_iter().map(|value| *graph.node(value)).collect();
    let has = |test: fn(Op) -> bool| nodes.iter().any(|node| test(node.op));
    let flushes = |node: &Node| node.op.can_underflow() && node.args().last().is_some_and(|&rm| graph.width(rm) == 3);
    let mut statements = question.sides.iter().flat_map(|side| side.program.statements());
    let is_half = |node: &Node| node.ty.float() == Some(FloatFormat::F16);
    let general = [
        ("signalling_nans_pass", has(|op| op == Op::FSignal)),
        ("tiny_after_rounding", nodes.iter().any(flushes)),
        ("invalid_product_first", has(|op| matches!(op, Op::Fma | Op::FmaOdd)) && !comparison.equality.any_nan),
        ("output_scale", statements.any(|statement| statement.instruction.get(Field::Omod) != 0)),
        (
            "poles_are_limited",
            nodes.iter().any(|node| is_half(node) && matches!(node.op, Op::Approx(Rcp | Rsq | Log2))),
        ),
    ];
    errata.extend(general.into_iter().filter(|(_, bears)| *bears).map(|(name, _)| name.to_owned()));
    let approximation = |op: Op, ty: Type| {
        if let Op::Dot(dot @ Dot { unconfirmed: Some(_), .. }) = op {
            return Some(format!("{} is any function", sum_in_words(dot)));
        }
        let (Op::Approx(function), Some(format)) = (op, ty.float()) else { return None };
        let bound = function.error_bound(format).map_or(String::new(), |bound| format!(", within {bound} ULP"));
        Some(format!(
            "{} on {ty} is any function with the manual's special cases{bound}",
            format!("{function:?}").to_lowercase()
        ))
    };
    let approximations: BTreeSet<String> = nodes.iter().filter_map(|node| approximation(node.op, node.ty)).collect();

    let (equality, stores) = (comparison.equality, has(|op| matches!(op, Op::Store(_) | Op::Atomic(_))));
    let mut assumptions = comparison.terms(stores);
    let written: BTreeSet<_> = question.runs.iter().flat_map(|run| run.written()).collect();
    let is_dead = |reg: &&_| !matches!(reg, Reg::Memory(_)) && question.live.iter().all(|live| live.reg != **reg);
    let dead: Vec<String> = written.iter().filter(is_dead).map(|&reg| comparison.name(reg)).collect();
    let partial = question
        .live
        .iter()
        .filter(|live| live.bits != !0)
        .map(|live| format!("only bits {:#x} of {} are live", live.bits, comparison.name(live.reg)));
    assumptions.extend(partial);
    assumptions.extend((!dead.is_empty()).then(|| format!("dead afterwards: {}", dead.join(", "))));
    assumptions.extend((!comparison.dead_memory.is_empty()).then(|| "some memory is dead afterwards".into()));

    let makes_nans = has(|op| op.takes_rounding() && !matches!(op, Op::FromSigned | Op::FromUnsigned));
    let trusted = [
        (makes_nans && !equality.any_nan, "our choice of NaN payloads (the first NaN operand, made quiet)"),
        (
            has(|op| op == Op::Opaque),
            "what is not modelled, such as an image, is a function of its operands and of memory, and does not fault",
        ),
        (record.used_identities, "IEEE 754 identities for scaling, doubling and exact products"),
        (
            !question.runs[1].cuts.is_empty(),
            "induction over the rounds of its loops, which both sides go through together",
        ),
        (record.rung == Some(Rung::Normalisation), "the normaliser's lemmas, which the tests prove"),
        (
            stores && !equality.no_races,
            "which colliding lane wins depends only on the addresses, and an instruction stores its parts in order",
        ),
        (
            stores || has(|op| matches!(op, Op::Load(_))),
            "no access faults, and memory changes from outside only across barriers",
        ),
        (
            question.runs.iter().any(|run| run.exits.contains_key(&Exit::Indirect)),
            "an indirect jump leaves the sequence",
        ),
    ];
    let model = |node: &Node| match node.op {
        Op::Dot(dot) if node.op.is_exact() => {
            let adder = match dot.adder {
                Adder::OnesComplement => "RDNA3's adder, as recordings on gfx1100",
                Adder::Grouped => "RDNA4's adder, as recordings on gfx1201",
                Adder::Wide => "CDNA3's matrix adder, as recordings on gfx942",
            };
            Some(format!("the model of {adder} confirm it for {}", sum_in_words(dot)))
        }
        _ => None,
    };
    let models: BTreeSet<String> = nodes.iter().filter_map(model).collect();
    Reliance {
        assumptions,
        errata: errata.into_iter().collect(),
        definitions: definitions.into_iter().collect(),
        approximations: approximations.into_iter().collect(),
        trusted: trusted
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, text)| text.to_owned())
            .chain(models)
            .collect(),
        solver: solver.map(str::to_owned),
    }
}
