//! Loops. The lanes of a wave go round together, and one that leaves waits with its values until all have.
//!
//! A loop is either unrolled, or cut: one round is evaluated from variables, which stand for any round.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_program::cfg::Part;
use waveproof_prover::{Carried, Rounds};
use waveproof_semantics::ir::{Type, Value};

use super::control::{Edge, Flow};
use super::{Evaluator, Holds, Result, Scalar};
use crate::ll::tree::{Operand, Operation};
use crate::logic::Logic;

const CARRIED: &str = "a value that a loop carries";
const TWO_ENTRIES: &str = "a loop with two entries";

/// The lanes that have left a loop.
#[derive(Clone, Default)]
pub(super) struct Exits<'t> {
    blocks: BTreeSet<usize>,
    /// The values of the loop that are used after it, each with the blocks that use it.
    escaping: BTreeMap<&'t str, BTreeSet<usize>>,
    /// By where they lead.
    edges: BTreeMap<usize, Edge>,
    /// What those values were when each lane left.
    kept: BTreeMap<&'t str, Vec<Scalar>>,
}

impl<'t> Flow<'_, 't> {
    /// The values that some blocks define and that others use, each with those. A phi uses a value where it comes from.
    fn uses(&self, defining: &BTreeSet<usize>, is_user: impl Fn(usize) -> bool) -> BTreeMap<&'t str, BTreeSet<usize>> {
        let instructions = defining.iter().flat_map(|&number| &self.blocks[number].instructions);
        let (defined, mut uses) = (BTreeSet::from_iter(instructions.filter_map(|it| it.name)), BTreeMap::new());
        for (number, block) in self.blocks.iter().enumerate() {
            let operands = block.instructions.iter().flat_map(|it| match &it.operation {
                Operation::Phi(_, arms) => Vec::from_iter(arms.iter().map(|(value, from)| (value, self.origin(from)))),
                other => Vec::from_iter(other.operands().into_iter().map(|value| (value, number))),
            });
            for (operand, user) in operands.chain(block.terminator.operand().map(|value| (value, number))) {
                if let Operand::Local(name) = *operand
                    && defined.contains(name)
                    && is_user(user)
                {
                    uses.entry(name).or_insert_with(BTreeSet::new).insert(user);
                }
            }
        }
        uses
    }

    /// Whether one of some blocks can be reached from another.
    fn leads_to(&self, from: usize, targets: &BTreeSet<usize>, avoided: &BTreeSet<usize>) -> bool {
        let (mut seen, mut pending) = (avoided.clone(), vec![from]);
        while let Some(number) = pending.pop() {
            pending.extend(self.successors[number].iter().filter(|_| !seen.contains(&number)));
            seen.insert(number);
        }
        !targets.is_disjoint(&seen)
    }

    fn phi_names(&self, number: usize) -> impl Iterator<Item = &'t str> {
        self.blocks[number].instructions.iter().map(|it| it.name.unwrap_or_default())
    }

    fn waits_in(&self, blocks: &BTreeSet<usize>) -> bool {
        self.waiting.keys().any(|number| blocks.contains(number))
    }
}

impl<'t> Evaluator<'_, 't> {
    /// Sends lanes along an edge. If it leaves a loop, they wait there.
    pub(super) fn send(&mut self, flow: &mut Flow<'_, 't>, to: usize, edge: Edge) {
        let Some(exits) = flow.loops.last_mut().filter(|exits| !exits.blocks.contains(&to)) else {
            return flow.waiting.entry(to).or_default().push(edge);
        };
        let kept = exits.escaping.keys().filter_map(|&name| Some((name, self.values.get(name)?.clone()))).collect();
        self.absorb(exits, edge.condition, (BTreeMap::from([(to, edge)]), kept));
    }

    /// Adds some lanes to those that have left.
    fn absorb(
        &mut self,
        exits: &mut Exits<'t>,
        lanes: Value,
        (edges, kept): (BTreeMap<usize, Edge>, BTreeMap<&'t str, Vec<Scalar>>),
    ) {
        for (name, new) in kept {
            let merged = exits.kept.get(name).map(|old| self.choose_all(lanes, &new, old));
            exits.kept.insert(name, merged.unwrap_or(new));
        }
        for (to, new) in edges {
            let merged = exits.edges.remove(&to).map(|old| self.merged(new.clone(), old));
            exits.edges.insert(to, merged.unwrap_or(new));
        }
    }

    pub(super) fn go_round(&mut self, flow: &mut Flow<'_, 't>, body: &[Part]) -> Result<()> {
        let blocks = Part::nodes(body);
        let arriving = flow.waiting.iter().filter(|(number, _)| blocks.contains(number)).flat_map(|(_, edges)| edges);
        let entering = self.g.any(arriving.map(|edge| edge.condition));
        let escaping = flow.uses(&blocks, |user| !blocks.contains(&user));
        flow.loops.push(Exits { blocks: blocks.clone(), escaping, ..Exits::default() });
        match self.setting.rounds {
            Rounds::Unrolled { open, all } => self.unroll(flow, body, open, all)?,
            Rounds::Cut { peeled, rotated, factor } => {
                self.memory.in_loop = true;
                (0..peeled).try_for_each(|_| self.go_through(flow, body))?;
                let leaves = |part: &Part| flow.successors[part.head()].iter().any(|to| !blocks.contains(to));
                let test = body.iter().position(leaves).filter(|_| rotated);
                let (before, after) = body.split_at(test.map_or(0, |test| (test + 1) % body.len()));
                self.go_through(flow, before)?;
                let early = Part::nodes(before);
                let mut across = flow.uses(&early, |user| !early.contains(&user));
                across.retain(|name, _| self.values.contains_key(name));
                self.cut(flow, &[after, before].concat(), factor, across.into_keys().collect())?;
            }
        }
        self.earlier_cases = self.model.undefined.len();
        let Exits { mut edges, kept, .. } = flow.loops.pop().unwrap_or_default();
        self.values.extend(kept);
        // What follows counts only once all lanes have left, so a lone exit is taken by all that entered.
        if let [only] = &mut Vec::from_iter(edges.values_mut())[..] {
            only.condition = entering;
        }
        edges.into_iter().for_each(|(to, edge)| self.send(flow, to, edge));
        Ok(())
    }

    fn unroll(&mut self, flow: &mut Flow<'_, 't>, body: &[Part], open: usize, all: usize) -> Result<()> {
        let (blocks, mut last, mut opened) = (Part::nodes(body), None, 0);
        for round in 0.. {
            let waiting = Vec::from_iter(flow.waiting.keys().copied().filter(|number| blocks.contains(number)));
            let edges = Vec::from_iter(waiting.iter().filter_map(|&at| Some((at, self.arrivals(flow, at)?))));
            self.path = self.g.any(edges.iter().map(|(_, edge)| edge.condition));
            // Under the same condition as before, nothing unknown has decided on this round.
            opened += usize::from(round > 0 && last != Some(self.path));
            if edges.is_empty() {
                break;
            } else if opened > open || round > all {
                let goes_on = self.is_reached();
                self.behaviour.abandon(self.g, goes_on);
                break;
            }
            last = Some(self.path);
            flow.waiting.extend(edges.into_iter().map(|(at, edge)| (at, vec![edge])));
            self.go_through(flow, body)?;
        }
        Ok(())
    }

    /// A variable for what a scalar is at the head of a loop.
    fn stand_in(&mut self, like: Scalar) -> Scalar {
        let width = self.g.width(like.bits);
        let bits =
            if self.setting.is_stated { self.g.var(Type::bits(width), true) } else { self.unknown(width, CARRIED) };
        Scalar { holds: like.holds, ..Scalar::new(self.g, bits) }
    }

    fn stand_ins(&mut self, like: &[Scalar]) -> Vec<Scalar> {
        like.iter().map(|&scalar| self.stand_in(scalar)).collect()
    }

    /// Describes a value to the prover. `lanes` says where it is needed: on entry, and after a round.
    fn carry(&mut self, name: &str, [entry, back, head]: [&[Scalar]; 3], lanes: [Value; 2]) -> Vec<Carried> {
        let describe = |((entry, back), head): ((&Scalar, &Scalar), &Scalar)| {
            let (g, both) = (&mut *self.g, [entry, back]);
            let mut carried = Carried::new(g, head.bits, both.map(|it| it.bits));
            // Any value will do for poison or `undef`, so the code's is taken.
            carried.counts = [0, 1].map(|at| {
                let is_undef = g.is_all_ones(both[at].undef);
                let open = g.or(both[at].poison, is_undef);
                g.and_not(lanes[at], open)
            });
            if let Holds::Results(format) | Holds::Floats(format) = entry.holds.max(back.holds) {
                let is_free = both.map(|it| {
                    let is_bound = g.or(it.nan.is_quiet, it.nan.has_sign);
                    g.and_not(it.nan.is_free, is_bound)
                });
                carried.free_nan = (g.width(head.bits) == format.width()).then_some((format, is_free));
            }
            carried.name = format!("`%{name}`");
            carried
        };
        entry.iter().zip(back).zip(head).map(describe).collect()
    }

    /// `across` has the values that are defined before the place of the cut, and used after it.
    fn cut(&mut self, flow: &mut Flow<'_, 't>, body: &[Part], factor: usize, across: Vec<&'t str>) -> Result<()> {
        let (first, blocks) = (body[0].head(), Part::nodes(body));
        let entry = self.arrivals(flow, first);
        let (Some(mut earlier), false) = (flow.loops.pop(), flow.waits_in(&blocks)) else {
            return Err(TWO_ENTRIES.into());
        };
        let Some(entry) = entry else {
            flow.loops.push(earlier);
            return Ok(());
        };
        self.path = entry.condition;
        let (enters, reached, never) = (self.enabled(), self.is_reached(), self.g.truth(false));
        let reached = self.g.and_not(reached, self.behaviour.unfinished());
        let (open, flag) = (self.behaviour.open_loop(self.g), Scalar::new(self.g, never));
        (self.earlier_cases, self.memory.is_known) = (self.model.undefined.len(), self.setting.is_stated);

        let still = self.stand_in(flag).bits;
        let running = self.g.and(enters, still);
        let with_across = |e: &Self, phis: &[Vec<Scalar>]| {
            Vec::from_iter(
                phis.iter().cloned().chain(across.iter().map(|name| e.values.get(name).cloned().unwrap_or_default())),
            )
        };
        let on_entry = with_across(self, &entry.phis);
        let at_head = Vec::from_iter(on_entry.iter().map(|scalars| self.stand_ins(scalars)));
        let (phis, others) = at_head.split_at(entry.phis.len());
        self.values.extend(across.iter().copied().zip(others.iter().cloned()));
        flow.waiting.insert(first, vec![Edge { condition: running, phis: phis.to_vec() }]);
        flow.loops.push(Exits { edges: BTreeMap::new(), kept: BTreeMap::new(), ..earlier.clone() });
        (0..factor).try_for_each(|_| self.go_through(flow, body))?;
        let back = self.arrivals(flow, first).unwrap_or(Edge { condition: never, phis: phis.to_vec() });
        let (Some(mut left), false) = (flow.loops.pop(), flow.waits_in(&blocks)) else {
            return Err(TWO_ENTRIES.into());
        };

        let mut carried = vec![Carried::new(self.g, still, [enters, back.condition])];
        carried[0].counts = [enters; 2];
        carried[0].name = "the lanes that go round".into();
        let names = flow.phi_names(first).take(phis.len()).chain(across.iter().copied());
        for (at, (name, after)) in names.zip(with_across(self, &back.phis)).enumerate() {
            carried.extend(self.carry(name, [&on_entry[at], &after, &at_head[at]], [enters, back.condition]));
        }
        carried.extend(self.latch(flow, &mut left, [enters, running, back.condition]));
        let repeats = self.g.in_any_lane(back.condition);
        self.behaviour.close_loop(self.g, open, [reached, repeats], carried);
        self.absorb(&mut earlier, entry.condition, (left.edges, left.kept));
        flow.loops.push(earlier);
        Ok(())
    }

    /// Adds to the lanes that left in one round those that had left before it, of which nothing is known yet.
    fn latch(
        &mut self,
        flow: &Flow<'_, 't>,
        left: &mut Exits<'t>,
        [enters, running, goes_on]: [Value; 3],
    ) -> Vec<Carried> {
        let (never, count, mut carried) = (self.g.truth(false), left.edges.len(), Vec::new());
        let [gone, gone_after] = [running, goes_on].map(|lanes| self.g.and_not(enters, lanes));
        let (mut rest, mut takers) = (gone, BTreeMap::new());
        let keep = |e: &mut Self, name: &str, scalars: &mut Vec<Scalar>, after: Value| {
            let head = e.stand_ins(scalars);
            *scalars = e.choose_all(running, scalars, &head);
            let nothing = Vec::from_iter(head.iter().map(|it| Scalar { bits: e.g.like(it.bits, 0), ..*it }));
            e.carry(name, [&nothing, scalars, &head], [never, after])
        };
        for (position, (&to, edge)) in left.edges.iter_mut().enumerate() {
            // The last exit has the lanes that took no other.
            let (is_last, flag) = (position + 1 == count, Scalar::new(self.g, never));
            let took = if is_last { self.g.truth(true) } else { self.stand_in(flag).bits };
            let before = self.g.and(rest, took);
            edge.condition = self.g.or(edge.condition, before);
            if !is_last {
                let mut flag = Carried::new(self.g, took, [never, edge.condition]);
                (flag.counts, flag.name) = ([never, gone_after], "the exit that was taken".into());
                carried.push(flag);
            }
            for (name, scalars) in flow.phi_names(to).zip(&mut edge.phis) {
                carried.extend(keep(self, name, scalars, edge.condition));
            }
            takers.insert(to, edge.condition);
            rest = self.g.and_not(rest, took);
        }
        for (name, scalars) in &mut left.kept {
            let needed =
                Vec::from_iter(takers.iter().filter(|(to, _)| flow.leads_to(**to, &left.escaping[name], &left.blocks)));
            let lanes = self.g.any(needed.iter().map(|(_, lanes)| **lanes));
            carried.extend(keep(self, name, scalars, lanes));
        }
        carried
    }
}
