//! All functions of an input as one list of nodes, with the ways that control takes within and between them.

use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use waveproof_semantics::Target;
use waveproof_semantics::isa::Field;

use super::kinds::DELAY;
use super::node::{Maker, Node};
use super::{Counters, Site, Unchecked, history};
use crate::Function;
use crate::cfg::{Callee, Cfg, Edge, Exit};

/// Where control goes from the last node of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    To(usize),
    /// To a callee, if it is in the input, and then back to a node, unless the call is the last instruction.
    Call {
        to: Option<usize>,
        back: Option<usize>,
    },
    /// Back to the latest call, or else out of the input.
    Back(Leave),
    Out(Leave),
}

/// Whose code runs once control has left the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Leave {
    /// A function that keeps LLVM's calling convention, and so starts by waiting for every load.
    Callee,
    /// Its caller, which relies on every load being complete.
    Caller,
    /// Whatever follows a snippet.
    Unknown,
}

pub(super) struct Code<'a> {
    pub(super) target: Target,
    pub(super) counters: &'static Counters,
    pub(super) nodes: Vec<Node<'a>>,
    /// Whether control can get to each node.
    pub(super) reached: Vec<bool>,
    /// The first node of each function, and then the number of nodes.
    pub(super) starts: Vec<usize>,
    /// Whether each function is one that LLVM's calling convention applies to.
    pub(super) is_callable: Vec<bool>,
    /// For each function, the nodes after the calls that lead into it.
    pub(super) callers: Vec<Vec<usize>>,
    pub(super) unchecked: Vec<Unchecked>,
    /// For each node that does not go straight on.
    links: FxHashMap<usize, Vec<Link>>,
}

impl<'a> Code<'a> {
    pub(super) fn new(target: Target, functions: &'a [Function]) -> Code<'a> {
        let (maker, mut starts) = (Maker::new(target), vec![0]);
        let mut nodes = Vec::with_capacity(functions.iter().map(|function| function.instructions.len()).sum());
        let mut entries = FxHashMap::default();
        for function in functions {
            let names = function.aliases.iter().chain([&function.name]).filter(|_| !function.instructions.is_empty());
            entries.extend(names.map(|name| (name.as_str(), nodes.len())));
            nodes.extend(function.instructions.iter().map(|placed| maker.node(&placed.instruction)));
            starts.push(nodes.len());
        }
        let mut code = Code {
            target,
            counters: Counters::of(target.arch()),
            reached: vec![false; nodes.len()],
            nodes,
            starts,
            is_callable: Vec::new(),
            callers: vec![Vec::new(); functions.len()],
            unchecked: Vec::new(),
            links: FxHashMap::default(),
        };
        functions.iter().enumerate().for_each(|(index, function)| code.link(index, function, &entries));
        code.spread_delays();
        history::trace(&mut code);
        code
    }

    fn link(&mut self, index: usize, function: &Function, entries: &FxHashMap<&str, usize>) {
        let (cfg, base) = (Cfg::new(self.target, &function.instructions), self.starts[index]);
        let (graph, is_kernel) = (cfg.graph(), function.setup.descriptor.is_some());
        let returns = graph.node_weights().any(|block| block.exits.contains(&Exit::Return));
        let has_subroutines = graph.node_weights().any(|block| block.callee == Some(Callee::Local));
        let is_callable = function.is_declared && returns && !is_kernel;
        self.is_callable.push(is_callable);
        let onward = if function.is_declared { Leave::Callee } else { Leave::Unknown };
        for (id, is_reached) in graph.node_indices().zip(cfg.reachable()) {
            let (block, mut links) = (&graph[id], Vec::new());
            let (last, site) = (base + block.instructions.end - 1, self.site(base + block.instructions.end - 1));
            let by = |kind| graph.edges(id).find(|edge| *edge.weight() == kind).map(|edge| edge.target());
            let by = |kind| by(kind).map(|to| base + graph[to].instructions.start);
            links.extend([Edge::Next, Edge::Taken].into_iter().filter_map(by).map(Link::To));
            if let Some(callee) = &block.callee {
                let named = if let Callee::Named(name) = callee { entries.get(name.as_str()).copied() } else { None };
                let (to, back) = (named.or(by(Edge::Call)), by(Edge::AfterCall));
                if let Some((callee, back)) = to.map(|to| self.site(to).function).zip(back) {
                    self.callers[callee].push(back);
                }
                links.push(Link::Call { to, back });
            }
            for exit in &block.exits {
                let into = |name: Option<&str>| entries.get(name?).map(|&to| Link::To(to));
                links.push(match exit {
                    Exit::End => continue,
                    Exit::Return => Link::Back(if is_callable { Leave::Caller } else { onward }),
                    Exit::Indirect => Link::Back(onward),
                    Exit::To(name) => into(Some(name)).unwrap_or(Link::Out(onward)),
                    // A compiler lets a function end without a return where its source cannot get there.
                    Exit::PastEnd if function.is_declared => continue,
                    Exit::PastEnd => into(function.runs_into.as_ref().map(|it| &*it.0)).unwrap_or(Link::Out(onward)),
                    Exit::Outside | Exit::IntoData => Link::Out(Leave::Unknown),
                });
                self.unchecked.extend(match exit {
                    Exit::IntoData if is_reached => Some(Unchecked::Data(site)),
                    Exit::Indirect | Exit::Return | Exit::Outside if is_reached && is_kernel && !has_subroutines => {
                        Some(Unchecked::Jump(site))
                    }
                    _ => None,
                });
            }
            self.reached[base + block.instructions.start..=last].fill(is_reached);
            self.nodes[last].goes_straight = false;
            self.links.insert(last, links);
        }
    }

    /// Tells each instruction what the `s_delay_alu` before it says of it.
    fn spread_delays(&mut self) {
        for at in 0..self.nodes.len() {
            let word = if self.nodes[at].is(DELAY) { self.nodes[at].instruction.get(Field::Simm16) } else { continue };
            for (distance, cause) in [(1, word & 15), (1 + (word >> 4 & 7), word >> 7 & 15)] {
                self.nodes.get_mut(at + distance as usize).into_iter().for_each(|node| node.delays |= 1 << cause);
            }
        }
    }

    /// Where control goes from a node that does not go straight on.
    pub(super) fn links(&self, at: usize) -> &[Link] {
        self.links.get(&at).map_or(&[], Vec::as_slice)
    }

    pub(super) fn site(&self, at: usize) -> Site {
        let function = self.starts.partition_point(|&start| start <= at) - 1;
        Site { function, index: at - self.starts[function] }
    }
}
