//! The values of labels and of symbols that `.set` defines.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::Relocation;
use crate::Problem;
use crate::parse::{Anchor, Cursor, Fixup, Scope, Value};

/// How long a chain of definitions that each refer to a later one may be.
const SETTLING_PASSES: usize = 16;

/// An unknown, which takes a literal.
const PENDING: Value = Value { number: 0, plus: None, minus: None, fixup: None, late: true, pending: true };

#[derive(Default)]
pub(super) struct Symbols<'t> {
    labels: FxHashMap<&'t str, usize>,
    /// Each symbol's values, with the line from which each holds.
    assigned: FxHashMap<&'t str, Vec<(usize, Value)>>,
    /// Assignments that refer to something later: the symbol, its line and offset, and the expression.
    waiting: Vec<(&'t str, usize, usize, Cursor<'t>)>,
    /// Whether the whole text has been seen, so that an unknown name is an error.
    complete: bool,
    line: usize,
    offset: usize,
    late: Cell<bool>,
    externals: RefCell<Vec<String>>,
    relocations: RefCell<Vec<Relocation>>,
}

impl<'t> Symbols<'t> {
    pub(super) fn start_statement(&mut self, line: usize, offset: usize) {
        (self.line, self.offset) = (line, offset);
        self.late.set(false);
    }

    /// Whether this statement used a value that may yet change.
    pub(super) fn was_late(&self) -> bool {
        self.late.get()
    }

    pub(super) fn define_label(&mut self, name: &'t str, offset: usize) -> Result<(), Problem> {
        if *self.labels.entry(name).or_insert(usize::MAX) != usize::MAX {
            return Err(Problem::DuplicateLabel);
        }
        self.labels.insert(name, offset);
        Ok(())
    }

    /// Compilers define many symbols for their own tools, with functions that we lack, so an expression that has no
    /// value is an error only where its symbol is used.
    pub(super) fn assign(&mut self, name: &'t str, expression: Cursor<'t>) {
        let value = self.evaluate(expression).filter(|value| !value.pending);
        if value.is_none() {
            self.waiting.push((name, self.line, self.offset, expression));
        }
        self.assigned.entry(name).or_default().push((self.line, value.unwrap_or(PENDING)));
    }

    pub(super) fn evaluate(&self, expression: Cursor<'t>) -> Option<Value> {
        let mut cursor = expression.with_scope(self);
        cursor.expression().ok().filter(|_| cursor.at_end())
    }

    /// Gives values to the assignments that waited for later lines.
    pub(super) fn settle(&mut self) {
        self.complete = true;
        for _ in 0..SETTLING_PASSES {
            for entry @ (name, line, offset, expression) in std::mem::take(&mut self.waiting).into_iter().rev() {
                self.start_statement(line, offset);
                match (self.evaluate(expression), self.assigned.get_mut(name)) {
                    (Some(value), Some(values)) => {
                        let index = values.partition_point(|(from, _)| *from < line);
                        values[index].1 = Value { late: true, ..value };
                    }
                    _ => self.waiting.push(entry),
                }
            }
        }
    }

    pub(super) fn take_relocations(&mut self) -> Vec<Relocation> {
        self.relocations.take()
    }
}

impl Scope for Symbols<'_> {
    fn lookup(&self, name: &str) -> Option<Value> {
        let label = if name == "." { Some(&self.offset) } else { self.labels.get(name) };
        let value = match (label, self.assigned.get(name)) {
            (Some(&offset), _) => Value { number: offset as i64, ..self.here() },
            (None, Some(values)) => match values.partition_point(|(from, _)| *from < self.line) {
                0 => Value { late: true, ..values[0].1 },
                after => values[after - 1].1,
            },
            (None, None) => PENDING,
        };
        self.late.set(self.late.get() || value.late);
        Some(value).filter(|value| !(value.pending && self.complete))
    }

    fn external(&self, name: &str) -> Value {
        self.externals.borrow_mut().push(name.into());
        let symbol = self.externals.borrow().len() as u32;
        Value { number: 0, plus: Some(Anchor { symbol, base: symbol }), ..self.here() }
    }

    fn here(&self) -> Value {
        Value { plus: Some(Anchor { symbol: 0, base: 0 }), late: true, ..Value::known(self.offset as i64) }
    }

    fn call(&self, _: &str, _: &[i64]) -> Option<i64> {
        None
    }
}

impl Symbols<'_> {
    /// The literal of an instruction of this size.
    pub(super) fn relocate(&self, value: Value, size: usize) -> u32 {
        let fixup = value.fixup.unwrap_or(Fixup::Relative32);
        let symbol = match value.plus.map_or(0, |anchor| anchor.symbol as usize) {
            0 if fixup.is_relative() && !fixup.is_through_table() => {
                return fixup.apply(value.number as u64, (self.offset + size - 4) as u64) as u32;
            }
            0 => ".text".into(),
            number => self.externals.borrow()[number - 1].clone(),
        };
        let relocation = Relocation { offset: self.offset, symbol, kind: fixup.suffix().into(), addend: value.number };
        self.relocations.borrow_mut().extend(self.complete.then_some(relocation));
        0
    }
}
