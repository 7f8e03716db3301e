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
use crate::ll::{Cursor, Token};
use crate::logic::Logic;

const TERMINATORS: [&str; 8] = ["ret", "br", "switch", "unreachable", "indirectbr", "invoke", "callbr", "resume"];
/// The other words that can begin a statement without a name.
const UNNAMED: [&str; 9] = ["store", "call", "tail", "musttail", "notail", "fence", "load", "atomicrmw", "cmpxchg"];
/// The most nodes in a model; a larger one would only keep the solver busy.
const MAX_NODES: usize = 500_000;

/// Gives the condition for coming from the block of some label, if there is such an edge.
type Edges<'a> = &'a dyn Fn(&str) -> Option<Value>;

struct Statement<'t> {
    name: Option<&'t str>,
    opcode: &'t str,
    rest: Cursor<'t>,
}

struct Block<'t> {
    label: Option<&'t str>,
    statements: Vec<Statement<'t>>,
}

fn blocks(body: Cursor<'_>) -> Result<Vec<Block<'_>>> {
    use Token::*;
    let (tokens, mut depth, mut starts) = (body.0, 0, Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        let continues = index > 0 && matches!(tokens[index - 1], Mark('=') | Word("tail" | "musttail" | "notail"));
        let begins = match tokens[index..] {
            [Local(_), Mark('='), ..] | [Word(_) | Text(_), Mark(':'), ..] | [Group(_), Mark('('), ..] => true,
            [Word(word), ..] => !continues && (TERMINATORS.contains(&word) || UNNAMED.contains(&word)),
            _ => false,
        };
        starts.extend((begins && depth == 0).then_some(index));
        depth += token.nesting();
    }
    let mut blocks = vec![Block { label: None, statements: Vec::new() }];
    for (position, &start) in starts.iter().enumerate() {
        let (name, mut rest) = match &tokens[start..starts.get(position + 1).copied().unwrap_or(tokens.len())] {
            [Word(label) | Text(label), Mark(':'), ..] => {
                blocks.pop_if(|first| first.label.is_none() && first.statements.is_empty());
                blocks.push(Block { label: Some(label), statements: Vec::new() });
                continue;
            }
            [Group(_), ..] => continue,
            [Local(name), Mark('='), rest @ ..] => (Some(*name), Cursor(rest)),
            all => (None, Cursor(all)),
        };
        ["tail", "musttail", "notail"].into_iter().for_each(|word| _ = rest.eat_word(word));
        let (Some(Word(opcode)), Some(block)) = (rest.next(), blocks.last_mut()) else {
            return Err("a statement without an opcode".into());
        };
        if block.statements.last().is_some_and(|last| TERMINATORS.contains(&last.opcode)) {
            return Err("a block without a label".into());
        }
        block.statements.push(Statement { name, opcode, rest });
    }
    let ends = |block: &Block<'_>| block.statements.last().is_some_and(|last| TERMINATORS[..4].contains(&last.opcode));
    if blocks.iter().all(ends) { Ok(blocks) } else { Err("a block that ends in no `ret`, `br` or `switch`".into()) }
}

fn labels<'t>(terminator: Cursor<'t>) -> impl Iterator<Item = &'t str> {
    terminator.0.windows(2).filter_map(|pair| match pair {
        [Token::Word("label"), Token::Local(label)] => Some(*label),
        _ => None,
    })
}

impl<'t> Evaluator<'_, 't> {
    pub(super) fn body(&mut self) -> Result<()> {
        let blocks = blocks(self.function.body)?;
        let numbers: HashMap<&str, usize> =
            blocks.iter().enumerate().filter_map(|(number, block)| Some((block.label?, number))).collect();
        let number = |label: &str| numbers.get(label).copied().ok_or(format!("the missing block `%{label}`"));
        let mut flow = DiGraphMap::<usize, ()>::new();
        for (from, block) in blocks.iter().enumerate() {
            flow.add_node(from);
            for label in block.statements.last().into_iter().flat_map(|last| labels(last.rest)) {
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
            for statement in &blocks[at].statements {
                if self.g.len() > MAX_NODES {
                    return Err("a function of this size".into());
                }
                let result = match statement.opcode {
                    "phi" if headers.contains(&at) => self.phi(statement.rest, None),
                    // The entry block's label need not be written.
                    "phi" => self.phi(statement.rest, Some(&|label| edges.get(&number(label).unwrap_or(0)).copied())),
                    opcode if TERMINATORS.contains(&opcode) => {
                        for (label, condition) in self.terminator(opcode, statement.rest)? {
                            let edge = entries.entry(number(label)?).or_default().entry(at);
                            let (edge, taken) = (edge.or_insert(self.g.truth(false)), self.g.and(self.path, condition));
                            *edge = self.g.or(*edge, taken);
                        }
                        continue;
                    }
                    opcode => self.instruction(opcode, statement.rest),
                };
                match (result, statement.name) {
                    (Ok(scalars), Some(name)) => _ = self.values.insert(name, scalars),
                    (Ok(_), None) => {}
                    (Err(what), _) => {
                        (self.model.has_effects, self.model.shares_memory) = (true, true);
                        self.forget_memory();
                        self.doubt_always(what);
                    }
                }
            }
        }
        let open = !self.model.poisons.is_empty() || !self.model.undefined.is_empty() || !self.model.doubts.is_empty();
        if open && !headers.is_empty() {
            self.path = self.g.truth(true);
            self.doubt_always("poison or undefined behaviour in a loop");
        }
        Ok(())
    }

    /// A loop's header has no `edge`.
    fn phi(&mut self, mut cursor: Cursor<'t>, edge: Option<Edges<'_>>) -> Result<Vec<Scalar>> {
        self.flags = self.module.attributes(&mut cursor, Token::starts_type);
        let ty = self.module.ty(&mut cursor)?;
        let Some(edge) = edge else { return self.unknown_result(&ty, "a value that a loop carries") };
        let mut merged: Option<Vec<Scalar>> = None;
        for mut arm in cursor.items().filter_map(|mut item| item.group('[')) {
            let Some(&Token::Local(label)) = arm.0.last() else { return Err("a `phi` without a block".into()) };
            let Some(condition) = edge(label) else { continue };
            let value = self.value(&ty, &mut arm)?;
            merged = Some(match merged {
                Some(rest) => value.into_iter().zip(rest).map(|(new, old)| self.choose(condition, new, old)).collect(),
                None => value,
            });
        }
        self.elementwise(&[merged.ok_or("an empty `phi`")?], |e, x| e.relax_choice(x[0], &ty))
    }

    /// The labels that it may go to, each with its condition.
    fn terminator(&mut self, opcode: &str, mut cursor: Cursor<'t>) -> Result<Vec<(&'t str, Value)>> {
        let (targets, always): (Vec<&str>, _) = (labels(cursor).collect(), self.g.truth(true));
        match opcode {
            "unreachable" => self.undefined(always, "reaching `unreachable`"),
            "ret" if cursor.eat_word("void") => {}
            "ret" => self.give_back(cursor)?,
            "br" if targets.len() == 1 => return Ok(vec![(targets[0], always)]),
            _ => {
                let (ty, value) = self.typed(&mut cursor)?;
                let (&[tested], [first, others @ ..]) = (&value[..], &targets[..]) else {
                    return Err("a branch on no scalar".into());
                };
                let bits = self.exposed(tested);
                self.undefined(tested.poison, "a branch on poison");
                let mut conditions = Vec::new();
                if opcode == "br" && ty.width() == 1 {
                    conditions.push(self.g.not(bits));
                } else {
                    cursor.0 = &cursor.0[cursor.0.iter().position(|&token| token == Token::Mark('[')).unwrap_or(0)..];
                    let mut cases = cursor.group('[').unwrap_or_default();
                    while cases.peek().is_some() {
                        self.module.ty(&mut cases)?;
                        let case = self.value(&ty, &mut cases)?[0];
                        conditions.push(self.g.eq(bits, case.bits));
                        cases.expect(',')?;
                        cases.0 = cases.0.get(2..).unwrap_or_default();
                    }
                }
                let elsewhere = self.g.any(conditions.iter().copied());
                return Ok(others.iter().copied().zip(conditions).chain([(*first, self.g.not(elsewhere))]).collect());
            }
        }
        Ok(Vec::new())
    }

    fn give_back(&mut self, mut cursor: Cursor<'t>) -> Result<()> {
        let function = self.function;
        self.module.ty(&mut cursor)?;
        let (scalars, earlier) = (self.value(&function.result, &mut cursor)?, std::mem::take(&mut self.model.results));
        for (index, (scalar, (ty, _))) in scalars.into_iter().zip(function.result.scalars()?).enumerate() {
            let scalar = self.restrict(scalar, ty, &function.prefix);
            let merged = earlier.get(index).map_or(scalar, |&other| self.choose(self.path, scalar, other));
            self.model.results.push(merged);
        }
        Ok(())
    }
}
