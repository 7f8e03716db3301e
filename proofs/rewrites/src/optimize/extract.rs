//! Extraction: from the input's own choice of nodes, takes steps that each make the block cheaper.
//!
//! The cost of a term alone would mislead. A value with two users is paid for once, and whether a node can be used at
//! all depends on its operands' registers. So every candidate is a whole block, encoded and allocated.

use std::rc::Rc;

use super::allocate::realise;
use super::block::{Arg, Block, Operation, ValueId};
use super::choices::{Choice, choices};
use super::saturate::{Rules, Term, Values};

const MAX_PASSES: usize = 8;
/// The most users that are rewritten at once to be rid of a value.
const MAX_USERS: usize = 4;
/// How many of an operation's replacements are allocated before it is left alone.
const MAX_TRIES: usize = 8;

/// The cheapest block that is found. `accept` sees each step, and may refuse it.
pub(super) fn extract<'a>(
    values: &Values<'a>,
    mut block: Block,
    accept: &mut dyn FnMut(&Block, &Block, &Rules<'a>) -> bool,
) -> Choice<'a> {
    for held in &mut block.values {
        held.class = held.class.map(|class| values.egraph.find(class));
    }
    let mut best = Choice { block, rules: Rules::new() };
    let mut consider = |best: &mut Choice<'a>, step: Option<Choice<'a>>| {
        let Some(mut step) = step.filter(|step| step.block.cost() < best.block.cost()) else { return false };
        step.rules.extend(explain_removals(values, &best.block, &step.block));
        let accepted = accept(&best.block, &step.block, &step.rules);
        if accepted {
            best.block = step.block;
            best.rules.extend(step.rules);
        }
        accepted
    };
    let mut pruned = best.clone();
    pruned.block.drop_dead_code();
    consider(&mut best, Some(pruned));
    // Cycles come first: a step that only saves bytes can stand in the way of one that saves an instruction.
    for saves_time in [true, false, true] {
        for _ in 0..MAX_PASSES {
            let (before, mut at) = (best.block.cost(), 0);
            while let Some(operation) = best.block.operations.get(at).cloned() {
                let (limit, count) = (best.block.cost(), best.block.operations.len());
                let is_better =
                    |block: &Block| if saves_time { block.cost().cycles < limit.cycles } else { block.cost() < limit };
                if operation.form.is_some() {
                    let step = replace(values, &best.block, at, &[], &is_better);
                    if !consider(&mut best, step) && saves_time {
                        let step = eliminate(values, &best.block, &operation);
                        consider(&mut best, step);
                    }
                }
                at = (at + 1 + best.block.operations.len()).saturating_sub(count);
            }
            if best.block.cost() == before {
                break;
            }
        }
    }
    best
}

/// The cheapest replacement for one operation that can be allocated, among those that are `wanted`.
fn replace<'a>(
    values: &Values<'a>,
    block: &Block,
    at: usize,
    banned: &[ValueId],
    wanted: &dyn Fn(&Block) -> bool,
) -> Option<Choice<'a>> {
    let mut all = choices(values, block, at, banned);
    all.retain(|choice| wanted(&choice.block));
    all.sort_by_cached_key(|choice| (choice.block.cost(), choice.rules.len()));
    all.into_iter().take(MAX_TRIES).find_map(|choice| {
        let is_new =
            |new: &Rc<Operation>| new.writes().any(|value| block.operations[at].writes().any(|old| old == value));
        let changed = choice.block.operations.iter().position(is_new);
        Some(Choice { block: realise(values.forms, &choice.block, changed)?, rules: choice.rules })
    })
}

/// Rewrites all the users of an operation, none of which gains alone, so that it is dead.
fn eliminate<'a>(values: &Values<'a>, block: &Block, victim: &Operation) -> Option<Choice<'a>> {
    let banned: Vec<ValueId> = victim.writes().collect();
    let uses = |operation: &Rc<Operation>| operation.reads().any(|value| banned.contains(&value));
    let users = || block.operations.iter().filter(|operation| uses(operation));
    if !(2..=MAX_USERS).contains(&users().count())
        || users().any(|user| user.form.is_none())
        || block.exits.iter().any(|value| banned.contains(value))
    {
        return None;
    }
    let mut choice = Choice { block: block.clone(), rules: Rules::new() };
    for _ in 0..MAX_USERS {
        let Some(at) = choice.block.operations.iter().position(uses) else { break };
        choice.block.operations[at].form?;
        // The victim's register may be one that the rewritten users read, so it is allocated with the last of them.
        let is_last = choice.block.operations.iter().filter(|operation| uses(operation)).count() == 1;
        let step = if is_last {
            replace(values, &choice.block, at, &banned, &|new| new.cost() < block.cost())?
        } else {
            choices(values, &choice.block, at, &banned).into_iter().min_by_key(|step| step.block.cost())?
        };
        choice.block = step.block;
        choice.rules.extend(step.rules);
    }
    Some(Choice { block: realise(values.forms, &choice.block, None)?, rules: choice.rules })
}

/// The rules that showed the operations which a step drops or replaces to be redundant.
fn explain_removals<'a>(values: &Values<'a>, old: &Block, new: &Block) -> Rules<'a> {
    let (mut rules, used) = (Rules::new(), old.used());
    let stays =
        |old: &Rc<Operation>| new.operations.iter().any(|new| (new.form, &new.results) == (old.form, &old.results));
    for operation in old.operations.iter().filter(|operation| !stays(operation)) {
        let class = |arg: &Arg| match *arg {
            Arg::Value(value) => old.values[value].class,
            Arg::Const(bits) => values.egraph.lookup(Term::Const(bits)),
        };
        let (Some(form), Some(args)) = (operation.form, operation.args.iter().map(class).collect::<Option<Vec<_>>>())
        else {
            continue;
        };
        for (index, _) in operation.results.iter().enumerate().filter(|(_, value)| value.is_some_and(|id| used[id])) {
            rules.extend(values.redundant_by(&Term::Result(form, index, args.clone())));
        }
    }
    rules
}
