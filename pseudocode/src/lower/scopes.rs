//! Decides which variables need storage, and which can simply be names for values.

use std::collections::{BTreeMap, BTreeSet};

use crate::ast::{Block, Expr, Form, StatementKind};

#[derive(Default)]
struct Survey {
    /// For each name, the nesting of the block that first mentions it.
    homes: BTreeMap<String, Vec<u32>>,
    written: BTreeSet<String>,
    escapes: BTreeSet<String>,
    path: Vec<u32>,
    blocks: u32,
}

/// The names that are assigned in part, or in another block than their first, or used outside that block.
pub(super) fn stored_names(block: &Block) -> BTreeSet<String> {
    let mut survey = Survey::default();
    survey.block(block);
    survey.escapes.intersection(&survey.written).cloned().collect()
}

impl Survey {
    fn block(&mut self, block: &Block) {
        for statement in &block.0 {
            statement.expressions().into_iter().for_each(|expr| self.read(expr));
            match &statement.kind {
                StatementKind::Assign(targets, _) => targets.iter().for_each(|target| self.write(target)),
                StatementKind::Lambda(..) => continue,
                _ => {}
            }
            for inner in statement.blocks() {
                self.blocks += 1;
                self.path.push(self.blocks);
                self.block(inner);
                self.path.pop();
            }
        }
    }

    fn read(&mut self, expr: &Expr) {
        if let Some(name) = expr.name()
            && !self.path.starts_with(self.homes.entry(name.to_owned()).or_insert_with(|| self.path.clone()))
        {
            self.escapes.insert(name.to_owned());
        }
        expr.parts.iter().for_each(|part| self.read(part));
    }

    fn write(&mut self, target: &Expr) {
        if target.form == Form::Concat {
            return target.parts.iter().for_each(|part| self.write(part));
        }
        if let Some(name) = target.root().name() {
            self.written.insert(name.to_owned());
            if target.name().is_none() || self.homes.get(name) != Some(&self.path) {
                self.escapes.insert(name.to_owned());
            }
        }
    }
}

/// Whether the block assigns to the name. A parameter that is assigned always needs storage.
pub(super) fn assigns(block: &Block, name: &str) -> bool {
    let mut survey = Survey::default();
    survey.block(block);
    survey.written.contains(name)
}
