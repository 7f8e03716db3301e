//! Runs both sides of a comparison on inputs that the caller chooses, to learn where they are equal. It proves nothing.

use std::time::Instant;

use waveproof_concrete_exec::fast::Function;
use waveproof_semantics::ir::{Graph, Value};
use waveproof_smt::Collisions;

use crate::goal::Goal;
use crate::question::Question;
use crate::{Comparison, Plan, Sample, Schedule, Side};

/// Both sides, ready to run.
pub struct Trial {
    goal: Goal,
    plan: Plan,
    /// The masks of the lanes that meet the assumptions, and of those in which the sides differ.
    roots: [Value; 2],
    /// The roots on the fast executor, unless they depend on memory.
    compiled: Option<Function>,
}

/// What one input shows, with a bit for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tried {
    /// The lanes that meet the assumptions.
    pub admitted: u64,
    /// The lanes in which a result differs. For a result of the whole wave, that is all of them.
    pub differing: u64,
}

impl Trial {
    /// `Err` says why a side has no meaning.
    pub fn new(comparison: &Comparison, sides: [&Side<'_>; 2], deadline: Instant) -> Result<Trial, String> {
        let mut goal = Question::new(comparison, sides, Schedule::FIRST, deadline)?.goal;
        if !comparison.permissions.is_empty() {
            goal.permit(&comparison.permissions);
        }
        let g = &mut goal.graph;
        let admitted = goal.assumptions.iter().fold(g.truth(true), |all, &one| g.and(all, one));
        let differing = goal.outputs.iter().fold(g.truth(false), |any, output| {
            let same = g.eq(output.bits[0], output.bits[1]);
            let other = g.not(same);
            let here = g.and(output.enable, other);
            g.or(any, here)
        });
        let roots = [admitted, differing].map(|condition| g.ballot(condition));
        Ok(Trial { plan: Plan::new(g, roots), roots, compiled: Function::new(g, &roots), goal })
    }

    /// The comparison's graph, with what the sides compute.
    pub fn graph(&self) -> &Graph {
        &self.goal.graph
    }

    /// The nodes that a run computes, and the leaves that a sample gives values.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Whether it runs on the fast executor, which takes a tenth of the time.
    pub fn is_fast(&self) -> bool {
        self.compiled.is_some()
    }

    /// Runs both sides.
    pub fn run(&mut self, sample: &Sample) -> Tried {
        let [admitted, differing] = match &mut self.compiled {
            Some(function) => {
                for &leaf in &self.plan.leaves {
                    let values = sample.leaves.get(&leaf).map_or(&[0][..], Vec::as_slice);
                    function.set(leaf, |lane| values[lane as usize % values.len()]);
                }
                function.run();
                self.roots.map(|root| function.get(root, 0))
            }
            None => {
                let values = self.plan.evaluate(&self.goal.graph, sample);
                let is_excluded = self.goal.collisions == Collisions::Absent && values.has_race();
                self.roots.map(|root| if is_excluded { 0 } else { values.get(root, 0) })
            }
        };
        Tried { admitted: admitted as u64, differing: differing as u64 }
    }
}

impl Sample {
    /// Gives a leaf one value for all lanes, or one for each.
    pub fn set(&mut self, leaf: Value, values: Vec<u128>) {
        self.leaves.insert(leaf, values);
    }
}
