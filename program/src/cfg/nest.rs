//! An order for running code in which paths meet before they go on, and each loop is a unit.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashMap;

/// Loops that lie deeper than this are not taken apart, since each level takes another pass over the graph.
const MAX_DEPTH: usize = 24;

/// A node of a graph, or a loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// One node.
    Node(usize),
    /// Nodes that can all reach each other. The first part is the head: without the edges into it, the parts have no
    /// edge that leads back.
    Loop(Vec<Part>),
}

impl Part {
    /// The node that comes first.
    pub fn head(&self) -> usize {
        match self {
            Part::Node(node) => *node,
            Part::Loop(parts) => parts[0].head(),
        }
    }

    /// Every node of some parts.
    pub fn nodes(parts: &[Part]) -> BTreeSet<usize> {
        let own = |part: &Part| match part {
            Part::Node(node) => BTreeSet::from([*node]),
            Part::Loop(inner) => Part::nodes(inner),
        };
        parts.iter().flat_map(own).collect()
    }
}

/// All nodes of a graph as nested parts, each after those that lead to it. Where that leaves a choice, the lower node
/// goes first. `successors` has the edges of each node.
pub fn nest(successors: &[Vec<usize>], entry: usize) -> Vec<Part> {
    if successors.iter().enumerate().all(|(from, targets)| targets.iter().all(|&to| to > from)) {
        return (0..successors.len()).map(Part::Node).collect();
    }
    // Padding that nothing reaches may run into a loop, and must not count as a way in.
    let (mut live, mut pending) = (vec![Vec::new(); successors.len()], vec![entry]);
    while let Some(node) = pending.pop() {
        if let Some(own) = live.get_mut(node).filter(|own| own.is_empty()) {
            own.clone_from(&successors[node]);
            pending.extend(&successors[node]);
        }
    }
    parts(&live, &BTreeSet::from_iter(0..successors.len()), (entry, false), 0)
}

/// `first` is where the nodes are entered, and whether the edges into it are left out.
fn parts(successors: &[Vec<usize>], nodes: &BTreeSet<usize>, first: (usize, bool), depth: usize) -> Vec<Part> {
    let mut graph = DiGraphMap::<usize, ()>::new();
    for &from in nodes {
        graph.add_node(from);
        let targets = successors[from].iter().filter(|&&to| nodes.contains(&to) && (to, true) != first);
        targets.for_each(|&to| _ = graph.add_edge(from, to, ()));
    }
    let groups = Vec::from_iter(petgraph::algo::kosaraju_scc(&graph).into_iter().map(BTreeSet::from_iter));
    let numbered = groups.iter().enumerate().flat_map(|(number, group)| group.iter().map(move |&node| (node, number)));
    let group_of = FxHashMap::from_iter(numbered);
    let (mut waiting, mut entries) = (vec![0; groups.len()], BTreeSet::new());
    for (_, to, ()) in graph.all_edges().filter(|(from, to, ())| group_of[from] != group_of[to]) {
        waiting[group_of[&to]] += 1;
        entries.insert(to);
    }
    let ranked = |number: usize| Reverse((groups[number].first().copied(), number));
    let mut ready = BinaryHeap::from_iter((0..groups.len()).filter(|&number| waiting[number] == 0).map(ranked));
    let mut order = Vec::new();
    while let Some(Reverse((Some(least), number))) = ready.pop() {
        let group = &groups[number];
        let entered = group.iter().copied().find(|node| entries.contains(node));
        let head = if group.contains(&first.0) { first.0 } else { entered.unwrap_or(least) };
        order.push(match group.len() {
            1 if !graph.contains_edge(head, head) => Part::Node(head),
            _ if depth == MAX_DEPTH => Part::Loop(group.iter().copied().map(Part::Node).collect()),
            _ => Part::Loop(parts(successors, group, (head, true), depth + 1)),
        });
        for to in group.iter().flat_map(|&from| graph.neighbors(from)).filter(|to| !group.contains(to)) {
            waiting[group_of[&to]] -= 1;
            ready.extend((waiting[group_of[&to]] == 0).then(|| ranked(group_of[&to])));
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::Part::{Loop, Node};
    use super::*;

    #[test]
    fn a_loop_starts_at_its_head_wherever_that_is_laid_out() {
        // 1 is the latch of the loop at 2, 3 is a loop of its own inside that, and 4 comes after 5.
        let successors = [vec![2], vec![2, 5], vec![3], vec![3, 1], vec![], vec![4]];
        let looped = Loop(vec![Node(2), Loop(vec![Node(3)]), Node(1)]);
        assert_eq!(nest(&successors, 0), [Node(0), looped, Node(5), Node(4)]);
    }

    #[test]
    fn padding_before_a_latch_is_no_entry() {
        let successors = [vec![3], vec![2], vec![3, 4], vec![2], vec![]];
        assert_eq!(nest(&successors, 0), [Node(0), Node(1), Loop(vec![Node(3), Node(2)]), Node(4)]);
    }
}
