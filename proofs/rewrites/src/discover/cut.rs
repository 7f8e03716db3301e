//! Cuts slices out of functions, and counts how often each occurs.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Run, Target};

use super::flow::{Flow, ValueId};
use super::rename::{Cut, Renamed};
use super::slice::Slice;
use crate::optimize::form::Forms;

/// Every slice of up to this many instructions is taken.
const SMALL: usize = 4;
/// Longer ones are taken only if they have few inputs, since a short replacement cannot read many.
const MAX_LONG: usize = 32;
const MAX_INPUTS: [usize; 2] = [4, 3];

/// One place where a slice occurs.
#[derive(Clone, Debug)]
pub(super) struct Occurrence {
    /// Which input, and which of its functions.
    pub(super) function: (usize, usize),
    /// The positions there of the instructions that a replacement makes needless. The last has the result.
    pub(super) positions: Vec<usize>,
}

/// The distinct slices of all inputs.
#[derive(Default)]
pub(super) struct Corpus {
    pub(super) slices: Vec<Slice>,
    pub(super) occurrences: Vec<Vec<Occurrence>>,
    /// `None` for code that cannot be given registers of its own.
    ids: FxHashMap<(Target, Renamed), Option<usize>>,
}

/// The nodes that compute what some nodes read, other than those nodes.
fn producers(flow: &Flow, members: &[usize]) -> BTreeSet<usize> {
    let reads = members.iter().flat_map(|&member| flow.nodes[member].reads.iter().flatten());
    reads.filter_map(|&value| flow.values[value].writer).filter(|writer| !members.contains(writer)).collect()
}

fn with(members: &[usize], node: usize) -> Vec<usize> {
    let mut all = members.to_vec();
    all.insert(members.partition_point(|&member| member < node), node);
    all
}

/// The values of a node that something other than these nodes needs.
fn needed<'a>(flow: &'a Flow, node: usize, members: &'a [usize]) -> impl Iterator<Item = ValueId> + 'a {
    flow.nodes[node].writes.iter().flatten().copied().filter(|&value| {
        flow.values[value].escapes || flow.values[value].readers.iter().any(|reader| !members.contains(reader))
    })
}

/// About how many operands from outside some nodes read. Neighbouring registers of one operand count once.
fn count_inputs(flow: &Flow, members: &[usize]) -> usize {
    let reads = members.iter().flat_map(|&member| flow.nodes[member].reads.iter().flatten().copied());
    let outside = reads.filter(|&value| flow.values[value].writer.is_none_or(|writer| !members.contains(&writer)));
    let all = BTreeSet::from_iter(outside.filter(|&it| !matches!(flow.values[it].reg, Reg::EXEC_LO | Reg::EXEC_HI)));
    let is_low = |low: ValueId| all.iter().any(|&high| flow.pairs.binary_search(&[low, high]).is_ok());
    all.iter().filter(|&&value| !is_low(value)).count()
}

/// The sets of nodes that feed some roots: all small ones, and a few long ones that nothing else needs a part of.
fn member_sets(flow: &Flow, roots: &[usize]) -> BTreeSet<Vec<usize>> {
    let (mut all, mut latest) = (BTreeSet::from([roots.to_vec()]), vec![roots.to_vec()]);
    for _ in roots.len()..SMALL {
        let longer = latest.iter().flat_map(|set| producers(flow, set).into_iter().map(|node| with(set, node)));
        latest = longer.filter(|set| all.insert(set.clone())).collect();
    }
    all.retain(|set| count_inputs(flow, set) <= MAX_INPUTS[0]);
    let (mut members, mut inputs) = (roots.to_vec(), usize::MAX);
    loop {
        let next = producers(flow, &members).into_iter().rfind(|&node| needed(flow, node, &members).next().is_none());
        let longer = next.filter(|_| members.len() < MAX_LONG).map(|node| with(&members, node));
        let next_inputs = longer.as_ref().map_or(usize::MAX, |longer| count_inputs(flow, longer));
        // Of a run of sets with as many inputs, the longest will do.
        if members.len() > SMALL && inputs <= MAX_INPUTS[1] && (next_inputs > inputs || members.len() <= SMALL + 2) {
            all.insert(members);
        }
        let Some(longer) = longer else { return all };
        (members, inputs) = (longer, next_inputs);
    }
}

/// The results of one node, by operand.
fn results_of(flow: &Flow, forms: &Forms, root: usize, needed: &[ValueId]) -> Vec<Vec<ValueId>> {
    let node = &flow.nodes[root];
    let Some(signature) = node.split.as_ref().map(|split| forms.signature(split.form)) else { return Vec::new() };
    let slots = signature.results.iter().map(|slot| slot.first..slot.first + slot.dwords);
    let operands = slots.chain(signature.writes_scc.then(|| node.writes.len() - 1..node.writes.len()));
    // Code that is wholly dead was still written for its first result.
    let is_wanted = |first: bool, value: &ValueId| needed.contains(value) || needed.is_empty() && first;
    let values = operands.map(|range| {
        node.writes[range.clone()].iter().flatten().copied().filter(move |it| is_wanted(range.start == 0, it))
    });
    values.map(Vec::from_iter).filter(|values| !values.is_empty()).collect()
}

/// Says which member stays and what the results are, unless the set is no slice.
fn classify(
    flow: &Flow,
    forms: &Forms,
    members: Vec<usize>,
    roots: &[usize],
    pair: Option<[ValueId; 2]>,
) -> Option<Cut> {
    let last = *members.last()?;
    let (mut leaving, mut stays) = (members.clone(), None);
    for &member in members.iter().rev().filter(|member| !roots.contains(member)) {
        if needed(flow, member, &leaving).next().is_some() {
            stays.replace(member).is_none().then_some(())?;
            leaving.retain(|&other| other != member);
        }
    }
    let wanted = Vec::from_iter(roots.iter().flat_map(|&root| needed(flow, root, &leaving)));
    let results = match pair {
        Some(pair) => {
            let mut readers = pair.iter().flat_map(|&value| &flow.values[value].readers);
            let is_early = readers.any(|reader| *reader < last && !leaving.contains(reader));
            (wanted.len() == 2 && wanted.iter().all(|value| pair.contains(value)) && !is_early)
                .then(|| vec![pair.to_vec()])?
        }
        None => results_of(flow, forms, last, &wanted),
    };
    let scc = &flow.values[flow.nodes[last].scc];
    let is_scc_dead = !scc.escapes && scc.readers.iter().all(|&reader| reader <= last);
    let has_scalars = members.iter().any(|&member| {
        flow.nodes[member].writes.iter().flatten().any(|&value| !Run::new(flow.values[value].reg, 1).is_vector())
    });
    let may_write_scc = has_scalars && (is_scc_dead || scc.writer == Some(last));
    (1..=2).contains(&results.len()).then_some(Cut { members, stays, results, may_write_scc })
}

impl Corpus {
    /// Adds the slices of a stretch, which starts at a position in a function. It asks `goes_on` before each result.
    pub(super) fn add(
        &mut self,
        forms: &Forms,
        flow: &Flow,
        function: (usize, usize),
        start: usize,
        goes_on: &dyn Fn() -> bool,
    ) {
        let singles = (0..flow.nodes.len()).filter(|&at| flow.nodes[at].split.is_some()).map(|at| (vec![at], None));
        let pairs = flow.pairs.iter().filter_map(|&pair| {
            let [low, high] = [flow.values[pair[0]].writer?, flow.values[pair[1]].writer?];
            (low != high).then(|| (vec![low.min(high), low.max(high)], Some(pair)))
        });
        for (roots, pair) in singles.chain(pairs).take_while(|_| goes_on()) {
            for cut in member_sets(flow, &roots).into_iter().filter_map(|it| classify(flow, forms, it, &roots, pair)) {
                let Some(renamed) = Renamed::new(flow, forms, &cut) else { continue };
                let id = *self.ids.entry((forms.target, renamed)).or_insert_with_key(|(_, renamed)| {
                    self.slices.push(renamed.slice(forms)?);
                    self.occurrences.push(Vec::new());
                    Some(self.slices.len() - 1)
                });
                let positions = cut.members.iter().filter(|&&it| Some(it) != cut.stays).map(|it| start + it).collect();
                id.into_iter()
                    .zip([positions])
                    .for_each(|(id, positions)| self.occurrences[id].push(Occurrence { function, positions }));
            }
        }
    }
}

/// Instructions that some rewrite has been credited with.
#[derive(Default)]
pub(super) struct Claims(BTreeMap<(usize, usize), BTreeSet<usize>>);

impl Claims {
    /// How many of an occurrence's instructions are claimed.
    pub(super) fn count(&self, occurrence: &Occurrence) -> usize {
        self.0
            .get(&occurrence.function)
            .map_or(0, |all| occurrence.positions.iter().filter(|it| all.contains(it)).count())
    }

    pub(super) fn add(&mut self, occurrence: &Occurrence) {
        self.0.entry(occurrence.function).or_default().extend(&occurrence.positions);
    }

    /// Claims an occurrence, unless a part of it is claimed.
    pub(super) fn take(&mut self, occurrence: &Occurrence) -> bool {
        let is_free = self.count(occurrence) == 0;
        if is_free {
            self.add(occurrence);
        }
        is_free
    }
}
