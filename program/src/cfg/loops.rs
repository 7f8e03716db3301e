//! The loops of a function, nested.
//!
//! A loop is a set of blocks that can all reach each other. Without the edges into its head, what is still a loop
//! inside it is an inner one. This also covers loops that can be entered at several blocks.

use std::collections::BTreeSet;

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::{BlockId, Cfg};

/// Blocks that can run again and again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    /// The first block at which it can be entered.
    pub head: BlockId,
    /// Its blocks, with those of the loops inside it.
    pub blocks: BTreeSet<BlockId>,
    /// Its blocks that lead back to the head.
    pub latches: Vec<BlockId>,
    /// Whether it can be entered only at its head.
    pub is_natural: bool,
    /// The position of the loop around it.
    pub parent: Option<usize>,
}

impl Cfg {
    /// Its loops, each before those inside it.
    pub fn loops(&self) -> Vec<Loop> {
        let mut loops = self.outermost(&self.graph.node_indices().collect(), None);
        let mut outer = 0;
        while let Some(Loop { head, blocks, .. }) = loops.get(outer) {
            let inner = self.outermost(blocks, Some(*head));
            loops.extend(inner.into_iter().map(|inner| Loop { parent: Some(outer), ..inner }));
            outer += 1;
        }
        loops
    }

    /// The largest loops among some blocks, if nothing led to `cut`.
    fn outermost(&self, blocks: &BTreeSet<BlockId>, cut: Option<BlockId>) -> Vec<Loop> {
        let edges = blocks.iter().flat_map(|&from| self.graph.neighbors(from).map(move |to| (from, to)));
        let part: DiGraphMap<BlockId, ()> = edges.filter(|(_, to)| blocks.contains(to) && Some(*to) != cut).collect();
        let cycles = kosaraju_scc(&part).into_iter().filter(|ids| ids.len() > 1 || part.contains_edge(ids[0], ids[0]));
        let described = cycles.map(|ids| {
            let blocks = BTreeSet::from_iter(ids.iter().copied());
            let sources = |id| self.graph.neighbors_directed(id, Incoming);
            let is_entry = |id: &&BlockId| id.index() == 0 || sources(**id).any(|from| !blocks.contains(&from));
            let entries = Vec::from_iter(blocks.iter().filter(is_entry).copied());
            let head = entries.first().copied().unwrap_or(ids[0]);
            let latches = BTreeSet::from_iter(sources(head).filter(|from| blocks.contains(from)));
            Loop { head, latches: Vec::from_iter(latches), is_natural: entries.len() <= 1, blocks, parent: None }
        });
        let mut loops = Vec::from_iter(described);
        loops.sort_by_key(|it| it.head);
        loops
    }
}
