//! Proves a rewritten block step by step, for code that is too large or too branched to be proved whole.
//!
//! A step changes a few neighbouring instructions. They are compared from any state, bit for bit, in everything that
//! is live after them. Such proofs compose. Those that lean on `--assume`, `--nan` or `--nsz` do not, so a step that
//! needs them is proved on the whole input.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use waveproof_encoding::codec;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{Mode, Target};

use super::block::Block;
use super::effects::{Effects, Live, Role};
use super::form::Forms;
use super::saturate::Rules;
use waveproof_prover::{Comparison, Error, LiveBits, Program, Prover, Side, Statement, Verdict};

/// Hard steps, which are those that stay undecided or need the whole input, get this part of the time between them.
const HARD_SHARE: u32 = 60;
/// The time for a step once that is spent.
const LEAST_TIME: Duration = Duration::from_millis(200);
/// How many earlier instructions a step's second try includes.
const NEAR: usize = 4;
const MAX_FAILURES: usize = 20;

/// What stands for no instruction at all.
pub(super) fn or_nop(target: Target, mut statements: Vec<Statement>) -> Vec<Statement> {
    if statements.is_empty() {
        let nop = codec(target).parse("s_nop 0").map(|instruction| Statement::new(instruction, "s_nop 0"));
        statements.extend(nop);
    }
    statements
}

/// Compares two sequences in at most this time.
pub(super) fn compare(
    prover: &Prover,
    terms: &Comparison,
    sides: [&[Statement]; 2],
    time: Duration,
) -> Result<Verdict, Error> {
    let semantics = waveproof_snapshots::semantics(terms.target.arch());
    // The prover compares no register of a wave that has ended, but the live-outs must be right even so.
    let ends = |last: &Statement| Effects::of(&Forms::new(terms.target), last).role == Role::End;
    let cut = usize::from(sides[0].last() == sides[1].last() && sides[0].last().is_some_and(ends));
    let [before, after] = sides.map(|side| Program::new(or_nop(terms.target, side[..side.len() - cut].to_vec())));
    let mut brief = Prover::default();
    (brief.solver, brief.memory, brief.timeout, brief.explain) = (prover.solver.clone(), prover.memory, time, false);
    Ok(brief.compare(terms, &Side::new(semantics, &before), &Side::new(semantics, &after))?.verdict)
}

pub(super) fn describe(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Refuted(refutation) => format!("it changes {}", refutation.counterexample.place),
        Verdict::Unknown(why) => why.clone(),
        other => format!("it is only {}", other.name()),
    }
}

/// Where a block stands.
pub(super) struct Context<'a> {
    /// What comes before and after it, if one proof can cover the whole.
    pub(super) around: Option<[&'a [Statement]; 2]>,
    /// What is live at its end.
    pub(super) live: &'a Live,
}

pub(super) struct Steps<'a> {
    prover: &'a Prover,
    forms: &'a Forms,
    terms: &'a Comparison,
    mode: Mode,
    deadline: Instant,
    /// What is left of the time for hard steps.
    patience: Duration,
    /// Once a step has needed the terms, the last sequence that did not.
    exact: Option<Vec<Statement>>,
    refused: FxHashSet<[Vec<Instruction>; 2]>,
    pub(super) proved: usize,
    /// The first steps that were left out, and why.
    pub(super) failures: Vec<String>,
}

impl<'a> Steps<'a> {
    pub(super) fn new(
        prover: &'a Prover,
        forms: &'a Forms,
        terms: &'a Comparison,
        mode: Mode,
        deadline: Instant,
    ) -> Self {
        let (exact, refused, failures) = Default::default();
        Steps {
            prover,
            forms,
            terms,
            mode,
            deadline,
            patience: prover.timeout / HARD_SHARE,
            exact,
            refused,
            proved: 0,
            failures,
        }
    }

    /// With the terms of a window, or else with those of the whole.
    fn ask(&mut self, window: Option<&Comparison>, sides: [&[Statement]; 2]) -> Verdict {
        let (start, time) = (Instant::now(), window.map_or(self.patience, |_| self.patience.max(LEAST_TIME)));
        let time = time.min(self.deadline.saturating_duration_since(start));
        if time.is_zero() {
            return Verdict::Unknown("the time limit was reached".into());
        }
        let verdict = compare(self.prover, window.unwrap_or(self.terms), sides, time);
        let verdict = verdict.unwrap_or_else(|error| Verdict::Unknown(error.to_string()));
        if window.is_none() || matches!(verdict, Verdict::Unknown(_)) {
            self.patience = self.patience.saturating_sub(start.elapsed());
        }
        verdict
    }

    /// The terms for instructions that `rest` follows.
    fn window_terms(&self, window: [&[Statement]; 2], rest: &[Statement], live: &Live) -> Comparison {
        let (mut terms, mut live) = (Comparison::new(self.forms.target, self.mode), live.clone());
        rest.iter().rev().for_each(|statement| live.step_back(&Effects::of(self.forms, statement), &Live::default()));
        let exec = terms.initial_state().exec(&mut terms.graph);
        let active = terms.graph.lane_bit(exec);
        let inactive = terms.graph.not(active);
        let effects: Vec<Effects> = window.into_iter().flatten().map(|it| Effects::of(self.forms, it)).collect();
        let written: BTreeSet<Reg> = effects.iter().flat_map(Effects::data_writes).collect();
        for reg in written.into_iter().filter(|&reg| !live.contains(reg)) {
            match reg {
                Reg::Vgpr(_) => terms.live.push(LiveBits { when: Some(inactive), ..LiveBits::whole(reg) }),
                _ => terms.dead.push(reg),
            }
        }
        (terms.allow_no_effect, terms.hazards) = (true, waveproof_prover::Hazards::Ignored);
        terms
    }

    /// Whether the step from one block to the other is proved.
    pub(super) fn prove(&mut self, context: &Context<'_>, blocks: [&Block; 2], rules: &Rules<'_>) -> bool {
        let [old, new] = blocks.map(|block| block.statements(self.forms));
        let same = |(a, b): &(&Statement, &Statement)| (a.instruction, &a.relocation) == (b.instruction, &b.relocation);
        let start = old.iter().zip(&new).take_while(same).count();
        let tail = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(same).count();
        let from = |start: usize| [&old, &new].map(|side| &side[start..side.len() - tail]);
        let key = from(start).map(|side| side.iter().map(|statement| statement.instruction).collect());
        if self.refused.contains(&key) {
            return false;
        }
        let terms = self.window_terms(from(start), &old[old.len() - tail..], context.live);
        let mut verdict = self.ask(Some(&terms), from(start));
        // The step may rest on what earlier instructions compute, such as a constant, a copy or a bound.
        let mut reaches = vec![start, start.saturating_sub(NEAR)];
        // Where NaNs or zeros may differ, that is the likelier cause, and long float windows are slow to refute.
        let is_relaxed = context.around.is_some() && (self.terms.equality.any_nan || self.terms.equality.any_zero);
        reaches.extend((!is_relaxed).then_some(0));
        reaches.dedup();
        for &reach in &reaches[1..] {
            if matches!(verdict, Verdict::Refuted(_)) {
                verdict = self.ask(Some(&terms), from(reach));
            }
        }
        if let (Some([before, after]), Verdict::Refuted(_)) = (context.around, &verdict) {
            let base = self.exact.clone().unwrap_or_else(|| [before, &old, after].concat());
            verdict = self.ask(None, [&base, &[before, &new, after].concat()]);
            if matches!(verdict, Verdict::Proved(_)) {
                self.exact = Some(base);
            }
        }
        if matches!(verdict, Verdict::Proved(_)) {
            self.proved += 1;
            return true;
        }
        let line = from(start).into_iter().flatten().map(|statement| statement.line).max().unwrap_or_default();
        let by = rules.iter().copied().collect::<Vec<_>>().join(", ");
        let by = if by.is_empty() { by } else { format!(" by {by}") };
        let failure = format!("a rewrite of line {line}{by} was not proved: {}", describe(&verdict));
        if self.failures.len() < MAX_FAILURES && !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
        self.refused.insert(key);
        false
    }
}
