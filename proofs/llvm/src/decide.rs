//! Asks the prover, and makes sure that a difference is one that LLVM does not allow.

use std::time::Instant;

use waveproof_prover::{Comparison, Error as ProofError, Program, Prover, Report, Side, Verdict};
use waveproof_semantics::Target;
use waveproof_semantics::ir::{Type, Value};
use waveproof_semantics::lift::State;

use crate::ll::Function;
use crate::logic::Logic;
use crate::{Error, Finding, Options};

/// A comparison with its two sides.
#[derive(Clone)]
pub(crate) struct Question {
    pub(crate) comparison: Comparison,
    pub(crate) programs: [Program; 2],
    pub(crate) entries: [State; 2],
}

impl Question {
    pub(crate) fn sides(&self) -> [Side<'_>; 2] {
        let semantics = waveproof_snapshots::semantics(self.comparison.target.arch());
        [0, 1].map(|index| {
            let mut side = Side::new(semantics, &self.programs[index]);
            side.entry = self.entries[index].clone();
            side
        })
    }

    pub(crate) fn ask(&self, prover: &Prover) -> Result<Report, ProofError> {
        let [before, after] = self.sides();
        prover.compare(&self.comparison, &before, &after)
    }
}

/// Assumes that some lane is active on entry, and gives whether this lane is.
pub(crate) fn assume_running(comparison: &mut Comparison) -> Value {
    let exec = State::default().exec(&mut comparison.graph);
    comparison.assumptions.push(("EXEC is not empty".into(), comparison.graph.is_nonzero(exec)));
    comparison.graph.lane_bit(exec)
}

/// Refuses the assumptions about a function that name what it lacks, whether or not a proof will need them.
pub(crate) fn check_assumptions(
    options: &Options<'_>,
    name: &str,
    target: Target,
    function: Option<&Function<'_>>,
) -> Result<(), Error> {
    if options.assumptions_for(name).next().is_none() {
        return Ok(());
    }
    let (mut comparison, mut arguments) = (Comparison::new(target, options.terms.mode), Vec::new());
    for parameter in function.into_iter().flat_map(|function| &function.parameters) {
        let scalars = parameter.ty.scalars().unwrap_or_default();
        for (index, (ty, _)) in scalars.iter().enumerate() {
            let element = if scalars.len() == 1 { String::new() } else { format!("[{index}]") };
            let value = comparison.graph.var(ty.format().map_or(Type::bits(ty.width()), Type::Float), true);
            arguments.push((format!("%{}{element}", parameter.name), value));
        }
    }
    options.assume(name, &mut comparison, &arguments)
}

/// What a difference may rest on, and the question with all of that ruled out. There is none if nothing would be left.
#[derive(Default)]
pub(crate) struct Doubts {
    pub(crate) reasons: Vec<String>,
    pub(crate) without: Option<Question>,
}

/// Fills in a finding. `doubts` is asked only after a refutation, which then stands only if one is found without them.
pub(crate) fn decide(
    options: &Options<'_>,
    question: &Question,
    doubts: impl FnOnce() -> Doubts,
    mut finding: Finding,
) -> Result<Finding, Error> {
    let (start, prover) = (Instant::now(), options.prover);
    finding.assumptions.extend(question.comparison.terms(true));
    finding.report = match question.ask(prover) {
        Err(error @ ProofError::Contradiction(_)) if options.assumptions_for(&finding.name).next().is_some() => {
            return Err(Error::Function(finding.name, error));
        }
        Err(ProofError::Contradiction(_)) => Report::unknown("the IR is undefined on every input"),
        other => other.unwrap_or_else(|error| Report::unknown(error.to_string())),
    };
    match &mut finding.report.verdict {
        Verdict::Proved(reliance) => reliance.assumptions = finding.assumptions.clone(),
        Verdict::Refuted(first) if !first.counterexample.is_timing() => {
            let (example, Doubts { reasons, without }) = (first.counterexample.clone(), doubts());
            let second = without.filter(|_| !reasons.is_empty()).and_then(|question| question.ask(prover).ok());
            match second {
                _ if reasons.is_empty() => {}
                Some(second) if matches!(second.verdict, Verdict::Refuted(_)) => finding.report = second,
                _ => {
                    let is_settled = second.is_some_and(|second| matches!(second.verdict, Verdict::Proved(_)));
                    let link = if is_settled { "only in ways that" } else { "in a way that" };
                    finding.report =
                        Report::unknown(format!("the sides differ, but {link} may rest on {}", reasons.join("; or ")));
                    finding.difference = Some(example);
                }
            }
        }
        _ => {}
    }
    finding.report.time = start.elapsed();
    Ok(finding)
}
