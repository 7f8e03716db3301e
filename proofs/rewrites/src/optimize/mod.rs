//! Makes assembly cheaper with the rules of the library, and proves the result equal to the input.
//!
//! ```text
//!  rules ── rewrite ─────────────┐
//!  text ── listing ──► block ── saturate ──► extract: choices, allocate ──► proof ──► text ──► waits and nops
//! ```
//!
//! A wrong rule or a fault in the search cannot make a result wrong, since it would not be proved. A proof in steps
//! does trust `effects` to say which registers are live after each step.

mod allocate;
mod block;
mod choices;
mod effects;
mod extract;
pub(crate) mod form;
mod glance;
mod listing;
mod range;
mod rewrite;
mod saturate;
pub(crate) mod signature;
mod steps;
mod waves;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use waveproof_encoding::codec;
use waveproof_program::hazards::retime;
use waveproof_semantics::ir::{Op, Reg};
use waveproof_semantics::isa::Class;
use waveproof_semantics::{Mode, Target};

use self::block::Block;
use self::effects::{Effects, Live, Role};
use self::form::Forms;
pub(crate) use self::glance::Glance;
use self::listing::Listing;
use self::range::{Formulas, Range};
use self::rewrite::Rewrite;
use self::saturate::Values;
use self::steps::{Context, Steps, compare, describe, or_nop};
pub use self::waves::optimize;
pub use crate::cost::Cost;
use crate::rules::Rule;
use waveproof_prover::{Comparison, Error, Hazards, Prover, Statement, Verdict};

/// How long the proof of the whole may take before the steps are proved one by one.
const WHOLE_PROOF: Duration = Duration::from_millis(400);

/// Cheaper assembly that is proved equal to the input, or the input itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Optimized {
    /// The text.
    pub assembly: String,
    /// The cost of the input.
    pub before: Cost,
    /// The cost of `assembly`.
    pub after: Cost,
    /// The names of the rules that were used. Dropping dead code and copies, and choosing encodings, takes none.
    pub rules: Vec<String>,
    /// How many proofs lead from the input to `assembly`: one for the whole, or one for each step.
    pub proofs: usize,
    /// Why `assembly` is the input, if it is.
    pub reason: Option<String>,
    /// Rewrites that were left out, limits that were reached, and what the proof does not cover.
    pub notes: Vec<String>,
}

/// The rewrites of some rules on one target. Making one takes longer than using it.
pub struct Optimizer {
    forms: Forms,
    rewrites: Vec<Rewrite>,
}

/// What one search found.
#[derive(Default)]
struct Found {
    statements: Vec<Statement>,
    rules: BTreeSet<String>,
    reached_limit: bool,
    /// The line up to which the blocks were left alone, if the time ran out.
    unsearched: Option<usize>,
}

impl Found {
    fn note(&self) -> Option<String> {
        self.unsearched
            .map(|line| format!("the time limit was reached, so the code up to line {line} was not searched"))
    }
}

impl Optimizer {
    /// Derives rewrites from the rules. They need not have been proved, since every result is.
    pub fn new(target: Target, rules: &[Rule]) -> Result<Optimizer, Error> {
        let (forms, mut rewrites) = (Forms::new(target), Vec::new());
        for rule in rules {
            rewrites.extend(rewrite::rewrites(&forms, rule)?);
        }
        Ok(Optimizer { forms, rewrites })
    }

    /// Whether a rule gave any rewrite.
    pub fn uses(&self, rule: &str) -> bool {
        self.rewrites.iter().any(|rewrite| rewrite.conditions.rule == rule)
    }

    /// Optimizes a text, which messages call `file`. The prover's timeout is for the search, and again for all
    /// the proofs together.
    ///
    /// # Panics
    /// If the terms are for another target.
    pub fn optimize(&self, prover: &Prover, terms: &Comparison, file: &str, text: &str) -> Result<Optimized, Error> {
        assert_eq!(terms.target, self.forms.target);
        let listing = Listing::read(&self.forms, file, text)?;
        let input: Vec<Statement> = listing.lines.iter().map(|(statement, _)| statement.clone()).collect();
        let before = self.cost(&input);
        let mut result = Optimized { assembly: text.to_owned(), before, after: before, ..Optimized::default() };
        // This finds assumptions that contradict each other, whether or not there will be anything to prove.
        let mut lenient = terms.clone();
        // Memory instructions stay as they are, and the waits and nops are worked out once the rest is proved.
        (lenient.allow_no_effect, lenient.hazards) = (true, Hazards::Ignored);
        compare(prover, &lenient, [&[], &[]], prover.timeout)?;
        result.reason = match &listing.obstacle {
            Some(obstacle) => Some(obstacle.clone()),
            None => self.improve(prover, &lenient, &listing, &input, terms.hazards, &mut result).err(),
        };
        Ok(result)
    }

    /// Fills in the result, or says why not.
    fn improve(
        &self,
        prover: &Prover,
        terms: &Comparison,
        listing: &Listing<'_>,
        input: &[Statement],
        hazards: Hazards,
        result: &mut Optimized,
    ) -> Result<(), String> {
        let writes_mode = listing.lines.iter().any(|(_, effects)| effects.writes.contains(&Reg::Mode));
        let mode = if writes_mode { Mode::default() } else { terms.mode };
        let deadline = || Instant::now() + prover.timeout.min(Duration::from_secs(1 << 28));
        let mut found = self.search(terms, mode, listing, input, deadline(), None);
        result
            .notes
            .extend(found.reached_limit.then(|| "the e-graph reached its limit before it was saturated".into()));
        let at_exit = Live::at_exit(terms);
        let writes_live = |(_, effects): &listing::Line| effects.data_writes().any(|reg| at_exit.contains(reg));
        let only_leaves = found.statements.iter().all(|statement| Effects::of(&self.forms, statement).leaves());
        if only_leaves && !listing.lines.iter().any(writes_live) {
            return Err("nothing that it writes is live, which is more likely a mistake in the live-outs".into());
        } else if self.cost(&found.statements) >= result.before {
            result.notes.extend(found.note());
            return Err("no cheaper code was found".into());
        }
        let (deadline, brief) = (deadline(), WHOLE_PROOF.min(prover.timeout));
        let whole = |found: &Found, time| {
            let verdict = listing.is_straight().then(|| compare(prover, terms, [input, &found.statements], time));
            verdict.transpose().map_err(|error| error.to_string())
        };
        let (first, mut proofs) = (whole(&found, brief)?, 1);
        if !matches!(first, Some(Verdict::Proved(_))) {
            let mut steps = Steps::new(prover, &self.forms, terms, mode, deadline);
            let checked = self.search(terms, mode, listing, input, deadline, Some(&mut steps));
            // The steps are proved, but a test of the whole is cheap, and does not rest on our liveness.
            let last = if checked.statements == found.statements { first } else { whole(&checked, brief / 4)? };
            if let Some(verdict @ Verdict::Refuted(_)) = last {
                return Err(format!("the cheaper code was not proved: {}", describe(&verdict)));
            } else if steps.proved == 0 {
                return Err(steps.failures.join("; "));
            }
            result.notes.extend(steps.failures);
            (found, proofs) = (checked, steps.proved);
        }
        result.notes.extend(found.note());
        let statements = or_nop(terms.target, found.statements);
        if self.cost(&statements) >= result.before {
            return Err("no cheaper code was found".into());
        }
        let mut assembly = listing.render(&statements);
        self.check_text(&assembly, &statements)?;
        if hazards != Hazards::Ignored {
            assembly = retime(terms.target, &result.assembly, &assembly).map_err(|error| error.to_string())?;
        }
        let statements = listing::statements(terms.target, "the result", &assembly).map_err(|it| it.to_string())?;
        if self.cost(&statements) >= result.before {
            return Err("no cheaper code was found that is still cheaper with the waits and nops that it needs".into());
        }
        result.notes.extend(self.delays(listing));
        (result.assembly, result.after, result.proofs) = (assembly, self.cost(&statements), proofs);
        result.rules = found.rules.into_iter().collect();
        Ok(())
    }

    /// Goes through the blocks from the last, so that each knows what the optimized code after it needs.
    fn search(
        &self,
        terms: &Comparison,
        mode: Mode,
        listing: &Listing<'_>,
        input: &[Statement],
        deadline: Instant,
        mut steps: Option<&mut Steps<'_>>,
    ) -> Found {
        let is_straight = listing.is_straight();
        let equality = if is_straight { terms.equality } else { Default::default() };
        let holds = |rewrite: &&Rewrite| rewrite.holds_in(terms.target.arch(), mode, equality);
        let rewrites: Vec<&Rewrite> = self.rewrites.iter().filter(holds).collect();
        let assumptions: Vec<_> = terms.assumptions.iter().map(|&(_, value)| value).collect();
        let formulas = Formulas::new(terms.graph.clone(), assumptions.iter().copied());
        let (at_exit, mut found, mut start) = (Live::at_exit(terms), Found::default(), input.len());
        let mut live = at_exit.clone();
        for piece in listing.pieces().into_iter().rev() {
            start -= piece.len();
            let mut statements = input[start..start + piece.len()].to_vec();
            if start + piece.len() < input.len() && Instant::now() >= deadline {
                found.unsearched = statements.last().map(|last| last.line);
                found.statements.splice(0..0, input[..start + piece.len()].iter().cloned());
                break;
            } else if piece.iter().any(|(_, effects)| matches!(effects.role, Role::Movable(_))) {
                let on_entry = |reg| {
                    let is_assumed = is_straight && formulas.ops().any(|op| op == Op::Input(reg));
                    let is_kept = || listing.lines[..start].iter().all(|(_, effects)| !effects.writes.contains(&reg));
                    if is_assumed && is_kept() { formulas.narrow(Op::Input(reg), &assumptions) } else { Range::any(32) }
                };
                let mut values = Values::new(&self.forms);
                let (block, exec) = Block::new(&mut values, piece, &on_entry, &live);
                found.reached_limit |= !values.saturate(&rewrites, &exec);
                let context =
                    Context { around: is_straight.then_some([&input[..start], &found.statements]), live: &live };
                let best = extract::extract(&values, block, &mut |old, new, rules| {
                    steps.as_mut().is_none_or(|steps| steps.prove(&context, [old, new], rules))
                });
                found.rules.extend(best.rules.into_iter().map(str::to_owned));
                statements = best.block.statements(&self.forms);
                statements.iter().rev().for_each(|it| live.step_back(&Effects::of(&self.forms, it), &at_exit));
            } else {
                piece.iter().rev().for_each(|(_, effects)| live.step_back(effects, &at_exit));
            }
            found.statements.splice(0..0, statements);
        }
        found
    }

    /// What is printed must be what was proved, apart from the distances of branches.
    fn check_text(&self, text: &str, statements: &[Statement]) -> Result<(), String> {
        let read = listing::statements(self.forms.target, "the result", text).map_err(|error| error.to_string())?;
        let isa = codec(self.forms.target).isa();
        let same = |(a, b): (&Statement, &Statement)| {
            let is_branch = isa.opcode(a.instruction.opcode()).operands.iter().any(|it| it.class == Class::Label);
            a.instruction == b.instruction || is_branch && a.text == b.text
        };
        if read.len() == statements.len() && read.iter().zip(statements).all(same) {
            return Ok(());
        }
        Err("the cheaper code does not assemble to what was proved, as when an operand depends on a label".into())
    }

    /// A warning for code whose speed depends on the distances between its instructions.
    fn delays(&self, listing: &Listing<'_>) -> Option<String> {
        let isa = codec(self.forms.target).isa();
        let mut operands = listing.lines.iter().flat_map(|(it, _)| &isa.opcode(it.instruction.opcode()).operands);
        operands.any(|it| it.class == Class::DelayAlu).then(|| "each `s_delay_alu` was kept as it is".into())
    }

    fn cost(&self, statements: &[Statement]) -> Cost {
        Cost::of(self.forms.target.arch(), statements.iter().map(|statement| &statement.instruction))
    }
}
