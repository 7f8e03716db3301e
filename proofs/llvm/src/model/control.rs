//! Blocks, branches and phis.
//!
//! A block is evaluated for all lanes at once, under the condition that a lane reaches it. An edge has the values that
//! it gives the phis at its end.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use waveproof_program::cfg::{Part, nest};
use waveproof_semantics::ir::Value;

use super::loops::Exits;
use super::{Evaluator, Result, Scalar};
use crate::ll::tree::{Operand, Operation, Terminator, Typed};
use crate::ll::{Block, Ty};
use crate::logic::Logic;

/// The most nodes in a model; a larger one would only keep the solver busy.
const MAX_NODES: usize = 500_000;
/// The most instructions that are evaluated. An endless loop may add no node.
const MAX_STEPS: usize = 100_000;
const TOO_LARGE: &str = "a function of this size";

#[derive(Clone)]
pub(super) struct Edge {
    /// The lanes that take it.
    pub(super) condition: Value,
    /// The scalars of each phi.
    pub(super) phis: Vec<Vec<Scalar>>,
}

/// The blocks of a function, and the lanes that wait at each.
pub(super) struct Flow<'b, 't> {
    pub(super) blocks: Vec<Block<'b, 't>>,
    numbers: HashMap<&'t str, usize>,
    pub(super) successors: Vec<Vec<usize>>,
    pub(super) waiting: BTreeMap<usize, Vec<Edge>>,
    /// The loops that are being gone round, the innermost last.
    pub(super) loops: Vec<Exits<'t>>,
    /// Conditions, each with those that it was split into at a branch.
    splits: Vec<(Value, BTreeSet<Value>)>,
}

impl<'b, 't> Flow<'b, 't> {
    fn new(blocks: Vec<Block<'b, 't>>) -> Result<Self> {
        let numbers = blocks.iter().enumerate().filter_map(|(number, block)| Some((block.label?, number))).collect();
        let (successors, waiting, loops, splits) = Default::default();
        let mut flow = Flow { blocks, numbers, successors, waiting, loops, splits };
        let targets = |block: &Block<'_, 't>| block.terminator.labels().into_iter().map(|it| flow.number(it)).collect();
        flow.successors = flow.blocks.iter().map(targets).collect::<Result<_>>()?;
        Ok(flow)
    }

    fn number(&self, label: &str) -> Result<usize> {
        self.numbers.get(label).copied().ok_or(format!("the missing block `%{label}`"))
    }

    /// The block that an arm of a phi comes from. The entry block's label need not be written.
    pub(super) fn origin(&self, label: &str) -> usize {
        self.number(label).unwrap_or(0)
    }
}

impl<'t> Evaluator<'_, 't> {
    /// Evaluates the function at hand, for the lanes on the path.
    pub(super) fn body(&mut self) -> Result<()> {
        let function = self.function;
        let mut flow = Flow::new(function.body.blocks()?)?;
        flow.waiting.insert(0, vec![Edge { condition: self.path, phis: Vec::new() }]);
        let parts = nest(&flow.successors, 0);
        self.go_through(&mut flow, &parts)
    }

    pub(super) fn go_through(&mut self, flow: &mut Flow<'_, 't>, parts: &[Part]) -> Result<()> {
        parts.iter().try_for_each(|part| match part {
            &Part::Node(number) => self.block(flow, number),
            Part::Loop(body) => self.go_round(flow, body),
        })
    }

    /// The edges that wait at a block, as one.
    pub(super) fn arrivals(&mut self, flow: &mut Flow<'_, 't>, number: usize) -> Option<Edge> {
        let edges = flow.waiting.remove(&number)?;
        // Where all arms of a branch meet again, the condition is what it was before.
        let mut conditions = BTreeSet::from_iter(edges.iter().map(|edge| edge.condition));
        for (whole, arms) in flow.splits.iter().rev() {
            if arms.is_subset(&conditions) {
                conditions.retain(|condition| !arms.contains(condition));
                conditions.insert(*whole);
            }
        }
        let merged = edges.into_iter().reduce(|old, new| self.merged(new, old))?;
        Some(Edge { condition: self.g.any(conditions), ..merged })
    }

    pub(super) fn merged(&mut self, new: Edge, old: Edge) -> Edge {
        let phis = new.phis.iter().zip(&old.phis).map(|(ours, theirs)| self.choose_all(new.condition, ours, theirs));
        Edge { phis: phis.collect(), condition: self.g.or(new.condition, old.condition) }
    }

    pub(super) fn choose_all(&mut self, condition: Value, first: &[Scalar], second: &[Scalar]) -> Vec<Scalar> {
        first.iter().zip(second).map(|(&a, &b)| self.choose(condition, a, b)).collect()
    }

    fn block(&mut self, flow: &mut Flow<'_, 't>, number: usize) -> Result<()> {
        let Some(edge) = self.arrivals(flow, number) else { return Ok(()) };
        let (block, mut phis) = (&flow.blocks[number], edge.phis.into_iter());
        (self.path, self.steps) = (edge.condition, self.steps + block.instructions.len() + 1);
        if self.steps > MAX_STEPS {
            return Err(TOO_LARGE.into());
        }
        for (position, instruction) in block.instructions.iter().enumerate() {
            if self.g.len() > MAX_NODES {
                return Err(TOO_LARGE.into());
            }
            self.site = (number, position);
            let (Operation::Phi(ty, _), Some(scalars)) = (&instruction.operation, phis.next()) else {
                self.instruction(instruction);
                continue;
            };
            let ty = self.module.resolve(ty)?;
            self.flags.clone_from(&instruction.flags);
            let scalars = self.elementwise(&[scalars], |e, x| e.relax_choice(x[0], &ty))?;
            self.values.extend(instruction.name.map(|name| (name, scalars)));
        }
        let mut ways = BTreeMap::new();
        for (label, condition) in self.terminator(block.terminator)? {
            let way = ways.entry(flow.number(label)?).or_insert(self.g.truth(false));
            *way = self.g.or(*way, condition);
        }
        // No lane goes where the behaviour is undefined at once, so the other arms have all that count.
        let is_dead_end = |to: &usize| {
            flow.blocks[*to].instructions.is_empty() && *flow.blocks[*to].terminator == Terminator::Unreachable
        };
        let arms = Vec::from_iter(ways.into_iter().map(|(to, way)| (to, self.g.and(self.path, way))));
        let arms = Vec::from_iter(arms.into_iter().filter(|arm| self.g.as_const(arm.1) != Some(0)));
        let live = BTreeSet::from_iter(arms.iter().filter(|arm| !is_dead_end(&arm.0)).map(|arm| arm.1));
        flow.splits.extend((live.len() > 1).then_some((self.path, live)));
        for (to, condition) in arms {
            let phis = self.phis(flow, number, to)?;
            self.send(flow, to, Edge { condition, phis });
        }
        Ok(())
    }

    /// What the phis of a block get from another.
    fn phis(&mut self, flow: &Flow<'_, 't>, from: usize, to: usize) -> Result<Vec<Vec<Scalar>>> {
        let phis = flow.blocks[to].instructions.iter().map_while(|it| match &it.operation {
            Operation::Phi(ty, arms) => Some((ty, arms.iter().find(|arm| flow.origin(arm.1) == from))),
            _ => None,
        });
        phis.map(|(ty, arm)| self.value(&self.module.resolve(ty)?, &arm.ok_or("a `phi` that lacks an arm")?.0))
            .collect()
    }

    /// The labels that it may go to, each with its condition.
    fn terminator(&mut self, terminator: &Terminator<'t>) -> Result<Vec<(&'t str, Value)>> {
        let always = self.g.truth(true);
        match terminator {
            Terminator::Unreachable => self.undefined(always, "reaching `unreachable`"),
            Terminator::Return(None) => {}
            Terminator::Return(Some(operand)) => self.give_back(operand)?,
            Terminator::Jump(label) => return Ok(vec![(label, always)]),
            Terminator::Branch { condition, then, otherwise } => {
                let (Ty::Int(1), holds) = self.tested(condition)? else {
                    return Err("a branch on something other than an `i1`".into());
                };
                let fails = self.g.not(holds);
                return Ok(vec![(otherwise, fails), (then, holds)]);
            }
            Terminator::Switch { tested, otherwise, cases } => {
                let ((ty, bits), mut edges) = (self.tested(tested)?, Vec::new());
                for (case, label) in cases {
                    let case = self.value(&ty, case)?[0];
                    edges.push((*label, self.g.eq(bits, case.bits)));
                }
                if BTreeSet::from_iter(edges.iter().map(|it| it.1).filter(|&it| self.g.as_const(it).is_none())).len()
                    < edges.iter().filter(|it| self.g.as_const(it.1).is_none()).count()
                {
                    return Err("a `switch` with the same case twice".into());
                }
                let elsewhere = self.g.any(edges.iter().map(|&(_, condition)| condition));
                edges.push((otherwise, self.g.not(elsewhere)));
                return Ok(edges);
            }
        }
        Ok(Vec::new())
    }

    /// The type and the bits of what a branch depends on.
    fn tested(&mut self, operand: &Typed<'t>) -> Result<(Ty, Value)> {
        let (ty, value) = self.typed(operand)?;
        let &[tested] = &value[..] else { return Err("a branch on no scalar".into()) };
        let is_undef = self.g.is_all_ones(tested.undef);
        self.undefined(is_undef, "a branch on `undef`");
        self.undefined(tested.poison, "a branch on poison");
        let poison = self.g.or(tested.poison, is_undef);
        let bits = self.exposed(Scalar { poison, ..tested });
        Ok((ty, bits))
    }

    fn give_back(&mut self, operand: &Operand<'t>) -> Result<()> {
        let function = self.function;
        let (scalars, earlier) = (self.value(&function.result, operand)?, std::mem::take(&mut self.returned));
        for (index, (scalar, (ty, _))) in scalars.into_iter().zip(function.result.scalars()?).enumerate() {
            let scalar = self.restrict(scalar, ty, &function.prefix);
            let merged = earlier.get(index).map_or(scalar, |&other| self.choose(self.path, scalar, other));
            self.returned.push(merged);
        }
        Ok(())
    }
}
