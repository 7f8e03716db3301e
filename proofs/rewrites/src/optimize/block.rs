//! A run of instructions under one EXEC and one MODE, in which every value is written once.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use egg::Id;
use waveproof_encoding::codec;
use waveproof_semantics::Arch;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Instruction;

use super::Cost;
use super::effects::{Effects, Live, Role};
use super::form::{FormId, Forms, Source, Split};
use super::range::Range;
use super::saturate::{Term, Values};
use waveproof_prover::Statement;

/// An index into [`Block::values`].
pub(super) type ValueId = usize;

#[derive(Clone, Copy, Debug)]
pub(super) struct Held {
    /// `None` if nothing is known about it.
    pub(super) class: Option<Id>,
    pub(super) home: Reg,
    /// The first segment that may read it. A load may be in flight until the input first reads its result.
    pub(super) ready: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arg {
    Value(ValueId),
    Const(u32),
}

#[derive(Clone, Debug)]
pub(super) struct Operation {
    /// `None` if it must stay as it is.
    pub(super) form: Option<FormId>,
    pub(super) args: Vec<Arg>,
    pub(super) results: Vec<Option<ValueId>>,
    /// Fences cut a block into segments, and an operation stays in its own.
    pub(super) segment: usize,
    pub(super) instruction: Instruction,
    /// The statement of the input that it is, or that it stands for.
    pub(super) origin: Rc<Statement>,
}

impl Operation {
    pub(super) fn reads(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.args.iter().filter_map(|arg| if let Arg::Value(value) = *arg { Some(value) } else { None })
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.results.iter().flatten().copied()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub(super) arch: Arch,
    pub(super) values: Vec<Held>,
    pub(super) operations: Vec<Rc<Operation>>,
    /// The values that registers hold on entry.
    pub(super) entries: Vec<ValueId>,
    /// The values that must be in their registers at the end.
    pub(super) exits: Vec<ValueId>,
    /// The registers that the input overwrites in each segment. No other is known to be free of pending loads, or
    /// even to be allocated to the wave.
    pub(super) writable: Rc<BTreeSet<(usize, Reg)>>,
}

struct Builder<'a, 'b> {
    block: Block,
    values: &'b mut Values<'a>,
    current: BTreeMap<Reg, ValueId>,
    on_entry: &'b dyn Fn(Reg) -> Range,
}

impl Builder<'_, '_> {
    fn define(&mut self, home: Reg, class: Id, ready: usize) -> ValueId {
        self.block.values.push(Held { class: Some(class), home, ready });
        self.current.insert(home, self.block.values.len() - 1);
        self.block.values.len() - 1
    }

    fn leaf(&mut self, home: Reg, range: Range) -> ValueId {
        let class = self.values.add(Term::Leaf(self.block.values.len(), range.low as u32, range.high as u32));
        self.define(home, class, usize::MAX)
    }

    fn read(&mut self, reg: Reg, segment: usize) -> ValueId {
        let value = self.current.get(&reg).copied().unwrap_or_else(|| {
            let value = self.leaf(reg, (self.on_entry)(reg).meet(Range::any(reg.ty().width())));
            self.block.entries.push(value);
            value
        });
        self.block.values[value].ready = self.block.values[value].ready.min(segment);
        value
    }

    fn movable(&mut self, split: &Split, segment: usize, moves: &[FormId]) -> (Vec<Arg>, Vec<Option<ValueId>>) {
        let (mut args, mut classes, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for &source in &split.sources {
            let (arg, class) = match source {
                Source::Const(bits) => (Arg::Const(bits), Some(self.values.add(Term::Const(bits)))),
                Source::Reg(reg) => {
                    let value = self.read(reg, segment);
                    (Arg::Value(value), self.block.values[value].class)
                }
            };
            args.push(arg);
            classes.extend(class);
        }
        for (index, &reg) in split.results.iter().enumerate() {
            let class = self.values.add(Term::Result(split.form, index, classes.clone()));
            // If the value turns out to be a constant, or to be there already, a move can stand in for this.
            if let Some(&form) = moves.get(usize::from(matches!(reg, Some(Reg::Vgpr(_))))) {
                self.values.add(Term::Result(form, 0, vec![class]));
            }
            results.push(reg.map(|reg| self.define(reg, class, 0)));
        }
        (args, results)
    }
}

impl Block {
    /// Reads the lines into `values`, and gives the classes of EXEC's halves too.
    pub(super) fn new(
        values: &mut Values<'_>,
        lines: &[(Statement, Effects)],
        on_entry: &dyn Fn(Reg) -> Range,
        live: &Live,
    ) -> (Block, Vec<(Reg, Id)>) {
        let forms = values.forms;
        let form_of = |text| Some(forms.split(&codec(forms.target).parse(text).ok()?)?.form);
        let moves: Vec<FormId> = ["s_mov_b32 s0, s1", "v_mov_b32 v0, v1"].into_iter().filter_map(form_of).collect();
        let (held, operations, entries, exits, writable) = Default::default();
        let block = Block { arch: forms.target.arch(), values: held, operations, entries, exits, writable };
        let mut builder = Builder { block, values, current: BTreeMap::new(), on_entry };
        let exec = [Reg::EXEC_LO, Reg::EXEC_HI].map(|reg| (reg, builder.read(reg, 0)));
        let (mut segment, mut writable) = (0, BTreeSet::new());
        for (statement, effects) in lines {
            segment += usize::from(effects.role == Role::Fence);
            let (form, (args, results)) = if let Role::Movable(split) = &effects.role {
                writable.extend(effects.data_writes().map(|reg| (segment, reg)));
                (Some(split.form), builder.movable(split, segment, &moves))
            } else {
                // What a fence reads may be no more than the other half of a register that it loads.
                let args = effects.data_reads().map(|reg| Arg::Value(builder.read(reg, usize::MAX))).collect();
                let results = effects.data_writes().map(|reg| Some(builder.leaf(reg, Range::any(reg.ty().width()))));
                (None, (args, results.collect()))
            };
            let (instruction, origin) = (statement.instruction, Rc::new(statement.clone()));
            builder.block.operations.push(Rc::new(Operation { form, args, results, segment, instruction, origin }));
            segment += usize::from(effects.role == Role::Fence);
        }
        builder.read(Reg::Scc, usize::MAX);
        let Builder { mut block, current, .. } = builder;
        block.exits = current.into_iter().filter(|&(reg, _)| live.contains(reg)).map(|(_, value)| value).collect();
        block.writable = Rc::new(writable);
        let exec = exec.into_iter().filter_map(|(reg, value)| Some((reg, block.values[value].class?))).collect();
        (block, exec)
    }

    pub(super) fn cost(&self) -> Cost {
        Cost::of(self.arch, self.operations.iter().map(|operation| &operation.instruction))
    }

    /// An operation with the registers that its values have now.
    pub(super) fn split(&self, form: FormId, args: &[Arg], results: &[Option<ValueId>]) -> Split {
        let source = |arg: &Arg| match *arg {
            Arg::Value(value) => Source::Reg(self.values[value].home),
            Arg::Const(bits) => Source::Const(bits),
        };
        let results = results.iter().map(|result| result.map(|value| self.values[value].home)).collect();
        Split { form, sources: args.iter().map(source).collect(), results }
    }

    /// Which values something reads, or the end needs.
    pub(super) fn used(&self) -> Vec<bool> {
        let mut used = vec![false; self.values.len()];
        let reads = self.operations.iter().flat_map(|operation| operation.reads());
        reads.chain(self.exits.iter().copied()).for_each(|value| used[value] = true);
        used
    }

    pub(super) fn drop_dead_code(&mut self) {
        let mut used = vec![false; self.values.len()];
        self.exits.iter().for_each(|&value| used[value] = true);
        self.operations.reverse();
        self.operations.retain(|operation| {
            let stays = operation.form.is_none() || operation.writes().any(|value| used[value]);
            operation.reads().for_each(|value| used[value] |= stays);
            stays
        });
        self.operations.reverse();
    }

    /// Its instructions, each with the line of the input where it belongs.
    pub(super) fn statements(&self, forms: &Forms) -> Vec<Statement> {
        let statement = |operation: &Rc<Operation>| {
            let mut statement = Statement::clone(&operation.origin);
            if statement.instruction != operation.instruction {
                statement.instruction = operation.instruction;
                statement.text = codec(forms.target).print(&operation.instruction);
            }
            statement
        };
        self.operations.iter().map(statement).collect()
    }
}
