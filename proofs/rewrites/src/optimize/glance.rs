//! What the optimizer would make of a few instructions, without the proof. Discovery asks so as not to repeat a rule.

use std::collections::BTreeSet;
use std::rc::Rc;

use waveproof_prover::{Equality, Error, Statement};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{Mode, RegSet};

use super::block::Block;
use super::effects::{Effects, Live};
use super::range::Range;
use super::saturate::Values;
use super::{Optimizer, extract, rewrite};
use crate::rules::Rule;

/// The cheapest code that was found, and the names of the rules that led there.
#[derive(Clone, Debug)]
pub(crate) struct Glance {
    pub(crate) code: Vec<Instruction>,
    pub(crate) rules: BTreeSet<String>,
}

impl Optimizer {
    /// Uses one more rule from now on.
    pub(crate) fn add(&mut self, rule: &Rule) -> Result<(), Error> {
        self.rewrites.extend(rewrite::rewrites(&self.forms, rule)?);
        Ok(())
    }

    /// Optimizes straight code with the rules whose names are `allowed`. Like a compiler, it has some `free` registers.
    pub(crate) fn glance(
        &self,
        code: &[Instruction],
        [live, free]: [RegSet; 2],
        (mode, equality): (Mode, Equality),
        allowed: &dyn Fn(&str) -> bool,
    ) -> Glance {
        let statements = code.iter().map(|&instruction| Statement::new(instruction, ""));
        let lines = Vec::from_iter(statements.map(|it| (it.clone(), Effects::of(&self.forms, &it))));
        let holding = self.rewrites.iter().filter(|it| it.holds_in(self.forms.target.arch(), mode, equality));
        let rewrites = Vec::from_iter(holding.filter(|rewrite| allowed(&rewrite.conditions.rule)));
        let mut values = Values::new(&self.forms);
        let (mut block, exec) = Block::new(&mut values, &lines, &|_| Range::any(32), &Live::of(live.iter()));
        Rc::make_mut(&mut block.writable).extend(free.iter().map(|reg| (0, reg)));
        values.saturate(&rewrites, &exec);
        let best = extract::extract(&values, block, &mut |_, _, _| true);
        Glance {
            code: best.block.operations.iter().map(|operation| operation.instruction).collect(),
            rules: best.rules.into_iter().map(str::to_owned).collect(),
        }
    }
}
