//! Draws what an instruction computes, from the registers that it reads to those that it writes.

use std::collections::BTreeMap;

use petgraph::dot::{Config, Dot};
use petgraph::graph::{DiGraph, NodeIndex};
use waveproof_semantics::ir::{Graph, Op};
use waveproof_semantics::lift::State;

use super::description::instruction_named;
use crate::{Error, Mode, Target};

/// What a mnemonic or a whole instruction computes, in Graphviz's language. Float settings that `mode` does not name
/// stay variables. Values that differ between lanes are shaded.
pub fn dataflow(target: impl Into<Target>, name: &str, mode: Mode) -> Result<String, Error> {
    let target = target.into();
    let (semantics, instruction) = (waveproof_snapshots::semantics(target.arch()), &instruction_named(target, name)?);
    let title = waveproof_encoding::codec(target).print(instruction);
    let mut graph = Graph::new(target.wave());
    let mut state = State::with_mode(&mut graph, target.arch(), mode);
    let step = semantics.lift(&mut graph, &mut state, instruction).map_err(Error::new)?;
    let written = step.writes.iter().copied().chain(step.jumps.then_some(waveproof_semantics::ir::Reg::Pc));
    let results: Vec<_> = written.map(|reg| (reg, state.get(&mut graph, reg))).collect();
    let mut picture = DiGraph::<(String, &str), String>::new();
    let mut drawn = BTreeMap::new();
    for value in graph.reachable(results.iter().map(|&(_, value)| value)) {
        let node = graph.node(value);
        let (label, style) = match node.op {
            Op::Const(bits) => (format!("{bits:#x}"), "shape=plain"),
            Op::Input(reg) => (reg.name(target.arch()), "shape=box"),
            Op::Extract(low) => (format!("[{}:{low}]", u32::from(low) + node.ty.width() - 1), ""),
            op => (format!("{} {}", op.name(), node.ty), if node.per_lane { "style=filled" } else { "" }),
        };
        let index = picture.add_node((label, style));
        drawn.insert(value, index);
        let ordered = node.args().len() > 1 && !node.op.commutes();
        for (position, arg) in node.args().iter().enumerate() {
            picture.add_edge(drawn[arg], index, if ordered { position.to_string() } else { String::new() });
        }
    }
    for (reg, value) in results {
        let index = picture.add_node((reg.name(target.arch()), "shape=box peripheries=2"));
        picture.add_edge(drawn[&value], index, String::new());
    }
    let labelled = picture.map(|_, (label, _)| label.clone(), |_, label| label.clone());
    let style = |_, (index, _): (NodeIndex, &String)| picture[index].1.to_owned();
    let body = Dot::with_attr_getters(&labelled, &[Config::GraphContentOnly], &|_, _| String::new(), &style);
    Ok(format!("digraph {{\n    label = {title:?}\n{body}}}\n"))
}
