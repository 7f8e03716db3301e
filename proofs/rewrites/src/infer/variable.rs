//! What a condition may speak of, and the parts of each that the rewrite looks at.

use std::collections::BTreeSet;

use waveproof_prover::names::typed_expression;
use waveproof_pseudocode::Typed;
use waveproof_semantics::ir::{FloatFormat, Graph, Op, Value, mask};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Arch, Target};

/// The most parts of one variable, and the most numbers, that are taken from a graph.
const MAX_PARTS: usize = 4;
const MAX_NUMBERS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Constant,
    Input,
    /// EXEC, of which only emptiness and fullness are worth saying.
    Exec,
    /// MODE, of which only its fields are.
    Mode,
    /// State that no condition should name, such as what a result held before.
    Hidden,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    /// As a rule writes it.
    pub(crate) name: String,
    pub(crate) width: u32,
    pub(crate) role: Role,
    /// Runs of its bits, each as its lowest and their count.
    pub(crate) parts: Vec<(u32, u32)>,
    /// The floats that it may be, or may hold two of.
    pub(crate) floats: Vec<FloatFormat>,
}

impl Variable {
    /// A variable whose lowest bits are `leaf`, with the uses that some nodes make of it.
    pub(crate) fn new(name: &str, role: Role, width: u32, graph: &Graph, leaf: Value, nodes: &[Value]) -> Variable {
        let (mut parts, mut floats) = (BTreeSet::new(), BTreeSet::new());
        for node in nodes.iter().map(|&value| graph.node(value)) {
            floats.extend(node.ty.float().filter(|it| it.width() == width || (it.width(), width) == (16, 32)));
            match (node.op, node.args()) {
                (Op::Extract(low), &[whole]) if whole == leaf => _ = parts.insert((low.into(), node.ty.width())),
                (Op::And, &[whole, kept]) if whole == leaf => {
                    let run = graph.as_const(kept).filter(|&bits| bits != 0).map(|bits| (bits.trailing_zeros(), bits));
                    let run = run.filter(|&(low, bits)| bits >> low == mask(bits.count_ones()));
                    parts.extend(run.map(|(low, bits)| (low, bits.count_ones())));
                }
                _ => {}
            }
        }
        // A constant of a few bits is a modifier, with a bit for each source.
        parts.extend((0..width).filter(|_| (2..=4).contains(&width)).map(|bit| (bit, 1)));
        let parts = parts.into_iter().filter(|&(_, count)| count < width).take(MAX_PARTS).collect();
        Variable { name: name.to_owned(), width, role, parts, floats: floats.into_iter().collect() }
    }
}

/// The constants among some nodes, the smallest first.
pub(crate) fn numbers(graph: &Graph, nodes: &[Value]) -> Vec<u64> {
    let all = BTreeSet::from_iter(nodes.iter().filter_map(|&value| u64::try_from(graph.as_const(value)?).ok()));
    all.into_iter().filter(|&number| number > 32 && !number.is_power_of_two()).take(MAX_NUMBERS).collect()
}

/// Adds an expression of the rule language over some named values, unless the language refuses it. Going through the
/// language means that what is tested is what will be printed.
pub(crate) fn parse(graph: &mut Graph, names: &[(&str, Value)], text: &str) -> Option<Value> {
    let own = |_: &mut Graph, name: &str| names.iter().find(|it| it.0 == name).map(|it| Typed::from(it.1));
    // No register is named, so any target will do.
    let target = Target::from(Arch::ALL[0]);
    Some(typed_expression(text, graph, (target, &State::default()), &own, 32).ok()?.value)
}
