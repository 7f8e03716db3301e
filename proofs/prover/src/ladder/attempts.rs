//! The ways of putting one obligation to the solver, and the order to try them in.

use std::time::Duration;

use waveproof_semantics::ir::Op;
use waveproof_smt::{Answer, Arithmetic, Collisions, Encoding, Lanes, Query, Script, Unknown};

use super::coefficients::without_products;
use super::{Climb, Ladder};
use crate::Rung;
use crate::goal::Obligation;

/// Loads are replaced by variables only if that saves so many nodes.
const MIN_CUT: usize = 30;

/// An obligation, and the encodings that may yet decide it.
pub(super) struct Pending {
    pub(super) obligation: Obligation,
    ways: Vec<Encoding>,
    /// Whether one lane with exact arithmetic has failed for another reason than time.
    needs_all_lanes: bool,
}

impl Pending {
    pub(super) fn is_exhausted(&self) -> bool {
        self.ways.is_empty()
    }
}

fn rung_of(encoding: Encoding) -> Rung {
    match (encoding.lanes, encoding.arithmetic) {
        (Lanes::All, _) => Rung::Exact,
        (_, Arithmetic::Exact) => Rung::OneLane,
        (_, Arithmetic::Abstract | Arithmetic::Identities) => Rung::Abstraction,
        (_, Arithmetic::Integers | Arithmetic::NonlinearIntegers) => Rung::Integers,
    }
}

impl Ladder<'_> {
    pub(super) fn plan(&self, obligation: Obligation) -> Pending {
        let graph = &self.goal.graph;
        let order = graph.reachable(obligation.iter().chain(&self.goal.assumptions).copied());
        let any = |test: &dyn Fn(Op, bool) -> bool| {
            order
                .iter()
                .map(|&value| graph.node(value))
                .any(|node| test(node.op, node.args().iter().all(|&arg| graph.as_const(arg).is_none())))
        };
        let multiplies = |op| matches!(op, Op::Mul | Op::UDiv | Op::URem);
        let (products, unknown_products) =
            (any(&|op, _| multiplies(op)), any(&|op, unknown| multiplies(op) && unknown));
        let floats = any(&|op, _| {
            matches!(
                op,
                Op::FAdd
                    | Op::FMul
                    | Op::Fma
                    | Op::FmaOdd
                    | Op::FDiv
                    | Op::FSqrt
                    | Op::FScale
                    | Op::Approx(_)
                    | Op::Dot(_)
            )
        });
        let counts = any(&|op, _| op == Op::Popcount);
        let sums = order.iter().filter(|&&value| matches!(graph.node(value).op, Op::Add | Op::Sub)).count();
        let integers_first = (products || counts || sums > 15) && !floats;
        let alone = self.means.rungs.iter().filter(|&&rung| rung > Rung::Testing).count() == 1;
        let arithmetics = [
            (Arithmetic::Integers, integers_first),
            (Arithmetic::Abstract, floats || unknown_products || alone),
            (Arithmetic::Identities, floats),
            (Arithmetic::Exact, true),
            (Arithmetic::Integers, !integers_first && (products || sums > 2 && !floats || alone)),
            (Arithmetic::NonlinearIntegers, unknown_products && !floats),
        ];
        let collisions = self.goal.collisions;
        let mut ways: Vec<Encoding> = arithmetics
            .into_iter()
            .filter(|way| way.1)
            .map(|(arithmetic, _)| Encoding { lanes: Lanes::Few, arithmetic, collisions })
            .collect();
        if floats || unknown_products {
            ways.extend(self.uses(Rung::Abstraction).then_some(Encoding {
                lanes: Lanes::All,
                arithmetic: Arithmetic::Abstract,
                collisions,
            }));
        }
        ways.push(Encoding { lanes: Lanes::All, arithmetic: Arithmetic::Exact, collisions });
        ways.retain(|&way| self.uses(rung_of(way)));
        Pending { obligation, ways, needs_all_lanes: !self.uses(Rung::OneLane) }
    }

    /// Gives each way of each obligation a slice of time, and keeps the obligations that are still open.
    pub(super) fn round(&mut self, pending: Vec<Pending>, slice: Duration, round: usize) -> Climb<Vec<Pending>> {
        let mut open = Vec::new();
        for mut item in pending {
            // One hard obligation is reason enough to let the other rungs have their turn.
            let wait = round == 0 && !open.is_empty();
            if wait || !self.attempt(&mut item, slice, round)? {
                open.push(item);
            }
        }
        Ok(open)
    }

    /// Whether the obligation was ruled out.
    fn attempt(&mut self, item: &mut Pending, slice: Duration, round: usize) -> Climb<bool> {
        if round <= 1 && self.uses(Rung::Integers) && self.has_equal_coefficients(&item.obligation, slice) {
            self.reached(Rung::Integers);
            return Ok(true);
        }
        if round <= 1 && self.uses(Rung::Abstraction) && self.holds_whatever_is_loaded(&item.obligation, slice) {
            self.reached(Rung::Abstraction);
            return Ok(true);
        }
        let ways = std::mem::take(&mut item.ways);
        let mut lanes_matter = true;
        for (position, &way) in ways.iter().enumerate() {
            let too_early = way.lanes == Lanes::All && round == 0 && !item.needs_all_lanes
                || way.arithmetic == Arithmetic::NonlinearIntegers && round == 0;
            if way.lanes == Lanes::All && !lanes_matter {
                continue;
            }
            if too_early || self.left().is_zero() {
                item.ways.push(way);
                continue;
            }
            let query =
                Query { graph: &self.goal.graph, everywhere: &self.goal.assumptions, somewhere: &item.obligation };
            let script = match Script::by(self.deadline, query, way) {
                Ok(script) => script,
                Err(why) => {
                    self.obstacle = Some(why);
                    continue;
                }
            };
            let (rung, exact) = (rung_of(way), way.lanes == Lanes::Few && way.arithmetic == Arithmetic::Exact);
            if rung == Rung::Abstraction && !script.loosens_arithmetic() && self.uses(Rung::OneLane) {
                continue;
            }
            lanes_matter &= !exact || script.loosens_lanes();
            // The only way that is left need not be started again and again.
            let last = item.ways.is_empty()
                && (position + 1 == ways.len() || !lanes_matter && ways[position + 1].lanes == Lanes::All);
            let time = if last && (round >= 2 || self.means.rungs.len() == 1) { Duration::MAX } else { slice };
            match self.solve(&script, &rung.to_string(), time) {
                Answer::Unsat => {
                    self.reached(rung);
                    self.record.used_identities |= script.uses_identities();
                    return Ok(true);
                }
                Answer::Sat(model) => {
                    let found =
                        self.search.samples_of(&model).into_iter().find_map(|sample| self.search.try_sample(sample));
                    self.refute(rung, found)?;
                    item.needs_all_lanes |= exact;
                    if exact && !self.search.gaps.is_empty() {
                        self.search_despite_doubts(item, way, slice)?;
                    }
                    if way.lanes == Lanes::All
                        && way.arithmetic == Arithmetic::Exact
                        && way.collisions == Collisions::AnyOrder
                        && script.loosens_lanes()
                    {
                        self.search_as_emulated(item, slice)?;
                    }
                }
                Answer::Unknown(why) => {
                    item.ways.extend((why == Unknown::Timeout).then_some(way));
                    self.obstacle = self.obstacle.take().filter(|_| why == Unknown::Timeout).or(Some(why));
                }
            }
        }
        Ok(false)
    }

    /// Addresses and range checks are often most of a query, and seldom matter once the sides share their loads.
    fn holds_whatever_is_loaded(&mut self, obligation: &Obligation, time: Duration) -> bool {
        let (g, count) = (&mut self.goal.graph, self.goal.assumptions.len());
        let (roots, mut loads) = ([&self.goal.assumptions[..], obligation].concat(), g.reachable(obligation.clone()));
        let size = loads.len();
        loads.retain(|&value| matches!(g.node(value).op, Op::Load(_)));
        let cuts = Vec::from_iter(loads.into_iter().map(|load| (load, g.var(g.ty(load), g.node(load).per_lane))));
        let roots = g.substitute(&roots, &cuts);
        if size < g.reachable(roots[count..].iter().copied()).len() + MIN_CUT {
            return false;
        }
        let query = Query { graph: g, everywhere: &roots[..count], somewhere: &roots[count..] };
        let encoding =
            Encoding { lanes: Lanes::Few, arithmetic: Arithmetic::Abstract, collisions: self.goal.collisions };
        let Ok(script) = Script::by(self.deadline, query, encoding) else { return false };
        let proved = self.solve(&script, "any-memory", time) == Answer::Unsat;
        self.record.used_identities |= proved && script.uses_identities();
        proved
    }

    fn has_equal_coefficients(&mut self, obligation: &Obligation, time: Duration) -> bool {
        let Some(simpler) = without_products(&mut self.goal.graph, obligation) else { return false };
        let query = Query { graph: &self.goal.graph, everywhere: &self.goal.assumptions, somewhere: &simpler };
        let encoding =
            Encoding { lanes: Lanes::Few, arithmetic: Arithmetic::Abstract, collisions: self.goal.collisions };
        let Ok(script) = Script::by(self.deadline, query, encoding) else { return false };
        let proved = self.solve(&script, "coefficients", time) == Answer::Unsat;
        self.record.used_identities |= proved && script.uses_identities();
        proved
    }

    /// Looks for a counterexample that is one whether all the doubts are answered with yes or with no, since the
    /// solver may have found one that needs a certain answer. That there is none proves nothing.
    fn search_despite_doubts(&mut self, item: &Pending, encoding: Encoding, time: Duration) -> Climb {
        let g = &mut self.goal.graph;
        let mut doubts = g.reachable(item.obligation.iter().copied());
        doubts.retain(|&value| g.gap(value).is_some() && g.width(value) == 1);
        let mut somewhere = Vec::new();
        for answer in [false, true].map(|answer| g.truth(answer)) {
            let answers: Vec<_> = doubts.iter().map(|&doubt| (doubt, answer)).collect();
            somewhere.extend(g.substitute(&item.obligation, &answers));
        }
        let query = Query { graph: g, everywhere: &self.goal.assumptions, somewhere: &somewhere };
        let Some(Ok(script)) = (!doubts.is_empty()).then(|| Script::by(self.deadline, query, encoding)) else {
            return Ok(());
        };
        let Answer::Sat(model) = self.solve(&script, "search", time) else { return Ok(()) };
        let found = self.search.samples_of(&model).into_iter().find_map(|sample| self.search.try_sample(sample));
        self.refute(rung_of(encoding), found)
    }

    /// Looks for a counterexample in the emulator's order of lanes. That there is none proves nothing.
    fn search_as_emulated(&mut self, item: &Pending, time: Duration) -> Climb {
        let query = Query { graph: &self.goal.graph, everywhere: &self.goal.assumptions, somewhere: &item.obligation };
        let encoding =
            Encoding { lanes: Lanes::All, arithmetic: Arithmetic::Exact, collisions: Collisions::AsEmulated };
        let Ok(script) = Script::by(self.deadline, query, encoding) else { return Ok(()) };
        let Answer::Sat(model) = self.solve(&script, "search", time) else { return Ok(()) };
        let found = self.search.samples_of(&model).into_iter().find_map(|sample| self.search.try_sample(sample));
        self.refute(Rung::Exact, found)
    }
}
