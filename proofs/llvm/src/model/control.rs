//! Blocks, branches and phis.
//!
//! Each block is evaluated once, under the condition that a lane reaches it. In a loop that stands for the last time
//! round, with unknown values for the phis of its header, so what follows the loop is still right.

use std::collections::{BTreeMap, HashMap};

use petgraph::algo::dominators;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{DfsPostOrder, Walker};
use waveproof_semantics::ir::Value;

use super::{Evaluator, Result, Scalar};
use crate::ll::Ty;
use crate::ll::tree::{Operand, Terminator, Typed, WrittenType};
use crate::logic::Logic;

/// The most nodes in a model; a larger one would only keep the solver busy.
const MAX_NODES: usize = 500_000;

/// Gives the condition for coming from the block of some label, if there is such an edge.
pub(super) type Edges<'a> = &'a dyn Fn(&str) -> Option<Value>;

impl<'t> Evaluator<'_, 't> {
    pub(super) fn body(&mut self) -> Result<()> {
        let blocks = self.function.body.blocks()?;
        let numbers: HashMap<&str, usize> =
            blocks.iter().enumerate().filter_map(|(number, block)| Some((block.label?, number))).collect();
        let number = |label: &str| numbers.get(label).copied().ok_or(format!("the missing block `%{label}`"));
        let mut flow = DiGraphMap::<usize, ()>::new();
        for (from, block) in blocks.iter().enumerate() {
            flow.add_node(from);
            for label in block.terminator.labels() {
                flow.add_edge(from, number(label)?, ());
            }
        }
        let mut order: Vec<usize> = DfsPostOrder::new(&flow, 0).iter(&flow).collect();
        order.reverse();
        let rank: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let (tree, mut headers) = (dominators::simple_fast(&flow, 0), Vec::new());
        for (from, to, ()) in flow.all_edges().filter(|(from, to, ())| rank.get(from).is_some_and(|at| rank[to] <= *at))
        {
            if !tree.dominators(from).is_some_and(|mut all| all.any(|block| block == to)) {
                return Err("a loop with two entries".into());
            }
            headers.push(to);
        }
        if !headers.is_empty() {
            self.memory.in_loop = true;
            self.forget_memory();
        }
        // For each block, the condition of each edge that leads to it.
        let mut entries: BTreeMap<usize, BTreeMap<usize, Value>> = BTreeMap::new();
        for &at in &order {
            let edges = entries.remove(&at).unwrap_or_default();
            self.path = if at == 0 { self.g.truth(true) } else { self.g.any(edges.values().copied()) };
            // The entry block's label need not be written.
            let edge = |label: &str| edges.get(&number(label).unwrap_or(0)).copied();
            for instruction in &blocks[at].instructions {
                self.check_size()?;
                let result = self.instruction(instruction, if headers.contains(&at) { None } else { Some(&edge) });
                match (result, instruction.name) {
                    (Ok(scalars), Some(name)) => _ = self.values.insert(name, scalars),
                    (Ok(_), None) => {}
                    (Err(what), _) => {
                        (self.model.has_effects, self.model.shares_memory) = (true, true);
                        self.forget_memory();
                        self.doubt_always(what);
                    }
                }
            }
            self.check_size()?;
            for (label, condition) in self.terminator(blocks[at].terminator)? {
                let edge = entries.entry(number(label)?).or_default().entry(at);
                let (edge, taken) = (edge.or_insert(self.g.truth(false)), self.g.and(self.path, condition));
                *edge = self.g.or(*edge, taken);
            }
        }
        let open = !self.model.poisons.is_empty() || !self.model.undefined.is_empty() || !self.model.doubts.is_empty();
        if open && !headers.is_empty() {
            self.path = self.g.truth(true);
            self.doubt_always("poison or undefined behaviour in a loop");
        }
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        if self.g.len() > MAX_NODES { Err("a function of this size".into()) } else { Ok(()) }
    }

    /// A loop's header has no `edge`.
    pub(super) fn phi(
        &mut self,
        ty: &WrittenType<'t>,
        arms: &[(Operand<'t>, &str)],
        edge: Option<Edges<'_>>,
    ) -> Result<Vec<Scalar>> {
        let ty = self.module.resolve(ty)?;
        let Some(edge) = edge else { return self.unknown_result(&ty, "a value that a loop carries") };
        let mut merged: Option<Vec<Scalar>> = None;
        for (operand, label) in arms {
            let Some(condition) = edge(label) else { continue };
            let value = self.value(&ty, operand)?;
            merged = Some(match merged {
                Some(rest) => value.into_iter().zip(rest).map(|(new, old)| self.choose(condition, new, old)).collect(),
                None => value,
            });
        }
        self.elementwise(&[merged.ok_or("an empty `phi`")?], |e, x| e.relax_choice(x[0], &ty))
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
        let bits = self.exposed(tested);
        self.undefined(tested.poison, "a branch on poison");
        Ok((ty, bits))
    }

    fn give_back(&mut self, operand: &Operand<'t>) -> Result<()> {
        let function = self.function;
        let (scalars, earlier) = (self.value(&function.result, operand)?, std::mem::take(&mut self.model.results));
        for (index, (scalar, (ty, _))) in scalars.into_iter().zip(function.result.scalars()?).enumerate() {
            let scalar = self.restrict(scalar, ty, &function.prefix);
            let merged = earlier.get(index).map_or(scalar, |&other| self.choose(self.path, scalar, other));
            self.model.results.push(merged);
        }
        Ok(())
    }
}
