//! The other ways in which the e-graph lets a block compute what one of its operations does.

use std::rc::Rc;

use egg::Id;
use rustc_hash::FxHashMap;
use waveproof_semantics::Feature;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Class, ValueType};

use super::block::{Arg, Block, Held, Operation, ValueId};
use super::form::{FormId, neighbour};
use super::saturate::{Rules, Term, Values};

/// The most nodes of a class that are tried, holders of one source, and combinations of holders for one node.
const MAX_TERMS: usize = 64;
const MAX_HOLDERS: usize = 3;
const MAX_COMBINATIONS: usize = 32;

/// A block that may still overwrite a value too early, and the rules that it rests on.
#[derive(Clone)]
pub(super) struct Choice<'a> {
    pub(super) block: Block,
    pub(super) rules: Rules<'a>,
}

struct Chooser<'a, 'b> {
    values: &'b Values<'a>,
    block: &'b Block,
    at: usize,
    /// The values that exist before the operation, earliest first.
    holders: FxHashMap<Id, Vec<ValueId>>,
}

/// The replacements for the operation at a position that read none of the `banned` values, each without dead code.
pub(super) fn choices<'a>(values: &Values<'a>, block: &Block, at: usize, banned: &[ValueId]) -> Vec<Choice<'a>> {
    let (operation, used) = (&block.operations[at], block.used());
    let mut holders: FxHashMap<Id, Vec<ValueId>> = FxHashMap::default();
    let earlier = block.operations[..at].iter().flat_map(|operation| operation.writes());
    for value in block.entries.iter().copied().chain(earlier).filter(|value| !banned.contains(value)) {
        if let Held { class: Some(class), ready, .. } = block.values[value]
            && ready <= operation.segment
        {
            holders.entry(class).or_default().push(value);
        }
    }
    let needed: Vec<ValueId> = operation.writes().filter(|&value| used[value]).collect();
    let Some(class) = needed.first().and_then(|&value| block.values[value].class) else { return Vec::new() };
    let chooser = Chooser { values, block, at, holders };
    let mut all: Vec<Choice<'a>> = chooser.nothing(&needed).into_iter().collect();
    all.extend(values.egraph[class].iter().take(MAX_TERMS).flat_map(|term| chooser.computing(term, &needed)));
    all.iter_mut().for_each(|choice| choice.block.drop_dead_code());
    all
}

impl<'a> Chooser<'a, '_> {
    fn operation(&self) -> &Operation {
        &self.block.operations[self.at]
    }

    /// Drops the operation, if its registers have held the same values before.
    fn nothing(&self, needed: &[ValueId]) -> Option<Choice<'a>> {
        let mut block = self.block.clone();
        block.operations.remove(self.at);
        for &value in needed {
            let Held { class, home, .. } = block.values[value];
            let &same = self.holders.get(&class?)?.iter().rfind(|&&other| block.values[other].home == home)?;
            block.exits.iter_mut().filter(|exit| **exit == value).for_each(|exit| *exit = same);
            for user in block.operations.iter_mut().filter(|user| user.args.contains(&Arg::Value(value))) {
                let args = &mut Rc::make_mut(user).args;
                args.iter_mut().filter(|arg| **arg == Arg::Value(value)).for_each(|arg| *arg = Arg::Value(same));
            }
        }
        Some(Choice { block, rules: Rules::new() })
    }

    /// Where a source could come from: what the operation reads now, a constant, or the earliest and latest copies.
    fn args(&self, class: Id) -> Vec<Arg> {
        let all = self.holders.get(&class).map_or(&[][..], Vec::as_slice);
        let present = self.operation().reads().filter(|value| all.contains(value));
        let mut args = Vec::new();
        for arg in present.chain(all.first().copied()).chain(all.iter().rev().copied()).map(Arg::Value) {
            if args.len() < MAX_HOLDERS && !args.contains(&arg) {
                args.push(arg);
            }
        }
        args.splice(0..0, self.values.constant(class).map(Arg::Const));
        args
    }

    /// The ways of putting a node in the operation's place. One source may get a new instruction: one that nothing
    /// holds, or else a constant that the encoding has no room for.
    fn computing(&self, term: &Term, needed: &[ValueId]) -> Vec<Choice<'a>> {
        let Term::Result(form, _, classes) = term else { return Vec::new() };
        let options: Vec<Vec<Arg>> = classes.iter().map(|&class| self.args(class)).collect();
        let with = |helped: Option<Id>| {
            let mut start = Choice { block: self.block.clone(), rules: self.values.made_by(term).collect() };
            let (mut options, at) = (options.clone(), self.at + usize::from(helped.is_some()));
            if let Some(class) = helped {
                let value = self.helper(&mut start, class)?;
                let places = options.iter_mut().zip(classes).filter(|(_, other)| **other == class);
                places.for_each(|(options, _)| *options = vec![Arg::Value(value)]);
            }
            let mut results = self.results(&mut start.block, *form, classes, needed)?;
            take_over(&mut start.block, at, &mut results, needed);
            let choice = |args: Vec<Arg>| {
                results.iter().flatten().all(|&result| !args.contains(&Arg::Value(result))).then_some(())?;
                let operation = self.encode(&start.block, *form, args, results.clone())?;
                let mut choice = start.clone();
                choice.block.operations[at] = operation;
                Some(choice)
            };
            Some(Vec::from_iter(combinations(&options).into_iter().filter_map(choice))).filter(|all| !all.is_empty())
        };
        let lacking = options.iter().position(Vec::is_empty).map(|position| classes[position]);
        let constants = options.iter().zip(classes).filter(|(args, _)| matches!(args[..], [Arg::Const(_)]));
        let mut constants = constants.map(|(_, &class)| class).filter(|_| lacking.is_none());
        with(lacking).or_else(|| constants.find_map(|class| with(Some(class)))).unwrap_or_default()
    }

    /// Inserts the shortest instruction that computes a class from values that are there.
    fn helper(&self, choice: &mut Choice<'a>, class: Id) -> Option<ValueId> {
        let value = choice.block.values.len();
        let attempt = |term: &Term| {
            let Term::Result(form, 0, classes) = term else { return None };
            let options: Vec<Vec<Arg>> = classes.iter().map(|&class| self.args(class)).collect();
            let signature = self.values.forms.signature(*form);
            let slot = signature.results.first().filter(|_| options.iter().all(|options| !options.is_empty()))?;
            let home = if slot.operand.class == Class::Vgpr { Reg::Vgpr(0) } else { Reg::Sgpr(0) };
            let mut block = choice.block.clone();
            block.values.push(Held { class: Some(class), home, ready: 0 });
            let results = self.results(&mut block, *form, classes, &[value])?;
            let encode = |args| self.encode(&block, *form, args, results.clone());
            let operation = combinations(&options).into_iter().find_map(encode)?;
            Some((operation, block, term.clone()))
        };
        let attempts = self.values.egraph[class].iter().take(MAX_TERMS).filter_map(attempt);
        let (operation, block, term) = attempts.min_by_key(|(operation, ..)| operation.instruction.size())?;
        choice.block = block;
        choice.block.operations.insert(self.at, operation);
        choice.rules.extend(self.values.made_by(&term));
        Some(value)
    }

    /// The results of a node: each `needed` value where its class comes out, and new values for the rest.
    fn results(
        &self,
        block: &mut Block,
        form: FormId,
        args: &[Id],
        needed: &[ValueId],
    ) -> Option<Vec<Option<ValueId>>> {
        let signature = self.values.forms.signature(form);
        let count = signature.result_count();
        let class = |index| self.values.egraph.lookup(Term::Result(form, index, args.to_vec()));
        let (mut results, scc) = (vec![None; count], signature.writes_scc.then_some(count - 1));
        for &value in needed {
            let Held { class: wanted, home, .. } = block.values[value];
            let fits = |&index: &usize| results[index].is_none() && (home == Reg::Scc) == (scc == Some(index));
            let index = (0..count).filter(fits).find(|&index| wanted.is_some() && class(index) == wanted)?;
            results[index] = Some(value);
        }
        let mut homes: Vec<(usize, Reg)> = scc.map(|index| (index, Reg::Scc)).into_iter().collect();
        for slot in &signature.results {
            let dwords = slot.first..slot.first + slot.dwords;
            let (index, reg) = match dwords.clone().find_map(|index| Some((index, block.values[results[index]?].home)))
            {
                Some(known) => known,
                None if slot.operand.class != Class::Vgpr
                    && self.values.forms.target.arch().has(Feature::NullRegister) =>
                {
                    continue;
                }
                None if slot.operand.ty == ValueType::Mask => (slot.first, Reg::VCC_LO),
                None => (slot.first, if slot.operand.class == Class::Vgpr { Reg::Vgpr(0) } else { Reg::Sgpr(0) }),
            };
            for other in dwords {
                homes.push((other, neighbour(reg, other as isize - index as isize)?));
            }
        }
        for (index, home) in homes {
            results[index].get_or_insert_with(|| {
                block.values.push(Held { class: class(index), home, ready: 0 });
                block.values.len() - 1
            });
        }
        Some(results)
    }

    fn encode(
        &self,
        block: &Block,
        form: FormId,
        args: Vec<Arg>,
        results: Vec<Option<ValueId>>,
    ) -> Option<Rc<Operation>> {
        let instruction = self.values.forms.join(&block.split(form, &args, &results))?;
        let (segment, origin) = (self.operation().segment, Rc::clone(&self.operation().origin));
        Some(Rc::new(Operation { form: Some(form), args, results, segment, instruction, origin }))
    }
}

/// Lets a new operation's spare results stand for the same values that earlier operations put in the same registers,
/// if nothing reads those in between. That is how two halves come to be computed by one instruction.
fn take_over(block: &mut Block, at: usize, results: &mut [Option<ValueId>], needed: &[ValueId]) {
    for spare in results.iter_mut().flatten().filter(|value| !needed.contains(value)) {
        let Held { class: class @ Some(_), home: home @ (Reg::Vgpr(_) | Reg::Sgpr(_)), .. } = block.values[*spare]
        else {
            continue;
        };
        let is_same = |value: &ValueId| (block.values[*value].class, block.values[*value].home) == (class, home);
        let earlier = &mut block.operations[..at];
        let found =
            earlier.iter().enumerate().rev().find_map(|(writer, it)| Some((writer, it.writes().find(is_same)?)));
        if let Some((writer, value)) = found
            && earlier[writer].form.is_some()
            && earlier.iter().all(|operation| operation.reads().all(|read| read != value))
        {
            let old = Rc::make_mut(&mut earlier[writer]).results.iter_mut().flatten().filter(|old| **old == value);
            old.for_each(|old| *old = *spare);
            *spare = value;
        }
    }
}

fn combinations(options: &[Vec<Arg>]) -> Vec<Vec<Arg>> {
    options.iter().fold(vec![Vec::new()], |starts, options| {
        let longer = starts.iter().flat_map(|start| options.iter().map(move |&arg| [&start[..], &[arg]].concat()));
        longer.take(MAX_COMBINATIONS).collect()
    })
}
