//! Holds the second side to the first's waits and wait states, which its results do not show.

use waveproof_encoding::codec;
use waveproof_program::hazards::{Assume, Checker, Counters, Finding, Regression, Remedy, Site, regression};
use waveproof_semantics::Target;

use crate::report::{Counterexample, Exclusion, Reading, Refutation, Report, Verdict};
use crate::{Comparison, Hazards, Program, Side};

/// The place of a counterexample that is a hazard, and so has no input.
const TIMING: &str = "timing";
const FLAG: &str = "--ignore-hazards";

impl Counterexample {
    /// Whether it is a missing wait or a hazard, which no input shows.
    pub fn is_timing(&self) -> bool {
        self.place == TIMING
    }
}

/// The report, unless the second side has lost something that the first has.
pub(crate) fn review(comparison: &Comparison, sides: [&Side<'_>; 2], report: Report) -> Report {
    let (target, programs) = (comparison.target, sides.map(|side| side.program));
    let is_equal = matches!(report.verdict, Verdict::Proved(_) | Verdict::Permitted(..));
    let applies = match comparison.hazards {
        Hazards::Checked => true,
        Hazards::IfPadded => is_padded(target, programs[0]),
        Hazards::OnlyCoherence | Hazards::Ignored => false,
    };
    // One chip's waits say nothing of another's.
    let is_one_chip = sides.iter().all(|side| side.semantics.isa().arch() == target.arch());
    if comparison.stated.is_some() {
        return if applies && !matches!(report.verdict, Verdict::Refuted(_)) {
            by_itself(comparison, programs[1], report)
        } else {
            report
        };
    } else if !applies
        || !is_one_chip
        || matches!(report.verdict, Verdict::Refuted(_))
        || programs[0].is_same(programs[1])
    {
        return report;
    }
    let [first, second] = programs.map(Program::as_function);
    let verdict = match regression(target, [&first, &second]) {
        None => return report,
        Some(Regression::Finding(finding)) => refuted(comparison, programs[1], &finding, is_equal),
        Some(_) if !is_equal => return report,
        Some(Regression::Doubt(finding)) => doubt(&describe(target, programs[1], &finding)),
        Some(Regression::Overtaken { earlier, later }) => doubt(&format!(
            "{} while {} is outstanding, and the first waits there, as a fence would",
            later.map_or("the second side ends".into(), |it| format!(
                "in the second side {} may run",
                quoted(programs[1], it)
            )),
            quoted(programs[1], earlier),
        )),
        Some(Regression::Inherited(wait)) => doubt(&format!(
            "the first side's {} waits for something from before it, and the second side does not, or does so later",
            quoted(programs[0], wait),
        )),
        Some(Regression::TooLong) => doubt("there are too many paths to check their waits"),
    };
    Report { verdict, rung: None, is_partial: false, ..report }
}

/// The report, unless code that is held against a stated behaviour lacks a wait or a wait state.
fn by_itself(comparison: &Comparison, program: &Program, report: Report) -> Report {
    let (function, is_equal) = (program.as_function(), matches!(report.verdict, Verdict::Proved(_)));
    let checked = Checker::new(comparison.target, std::slice::from_ref(&function), Assume::default()).check();
    let is_spent = checked.unchecked.iter().any(|it| matches!(it, waveproof_program::hazards::Unchecked::Budget(_)));
    let verdict = match checked.findings.iter().min_by_key(|it| it.rule.is_disputed) {
        Some(finding) if !finding.rule.is_disputed => refuted(comparison, program, finding, is_equal),
        Some(finding) if is_equal => doubt(&describe(comparison.target, program, finding)),
        None if is_equal && is_spent => doubt("there are too many paths to check their waits"),
        _ => return report,
    };
    Report { verdict, rung: None, is_partial: false, ..report }
}

/// Why equal results are no proof.
pub(crate) fn objection(why: &str) -> String {
    format!("the results are equal, but {why}; {FLAG} leaves that out")
}

fn doubt(why: &str) -> Verdict {
    Verdict::Unknown(objection(why))
}

fn is_padded(target: Target, program: &Program) -> bool {
    let (counters, isa) = (Counters::of(target.arch()), codec(target).isa());
    let mut instructions = program.statements().iter().map(|statement| &statement.instruction);
    instructions.any(|it| counters.only_waits(it) || isa.opcode(it.opcode()).name.ends_with("_nop"))
}

fn quoted(program: &Program, site: Site) -> String {
    match &program.statements()[site.index] {
        statement if statement.line > 0 => format!("`{}` on line {}", statement.text, statement.line),
        statement => format!("`{}` at {:#x}", statement.text, program.offset(site.index)),
    }
}

fn lacking(target: Target, remedy: Remedy) -> String {
    let lines = remedy.instructions(target.arch()).into_iter().map(|it| format!("`{}`", codec(target).print(&it)));
    Vec::from_iter(lines).join(" and ")
}

fn describe(target: Target, program: &Program, finding: &Finding) -> String {
    let after = finding.first.map(|first| format!(", after {}", quoted(program, first))).unwrap_or_default();
    let (needed, rule) = (lacking(target, finding.remedy), finding.rule);
    let place = match rule.name {
        "exit-before-wait" => "at its end".into(),
        _ => format!("before {}", quoted(program, finding.second)),
    };
    format!("the second side lacks {needed} {place}{after}: {} ({}; {})", rule.about, rule.name, rule.source)
}

fn refuted(comparison: &Comparison, program: &Program, finding: &Finding, is_equal: bool) -> Verdict {
    let reading = |value: &str| Reading {
        name: finding.rule.name.into(),
        value: value.into(),
        meaning: String::new(),
        lanes: Vec::new(),
    };
    let counterexample = Counterexample {
        place: TIMING.into(),
        lane: None,
        before: reading("kept"),
        after: reading("broken"),
        mode: comparison.mode.to_string(),
        inputs: Vec::new(),
        approximations: Vec::new(),
        before_trace: Vec::new(),
        after_trace: Vec::new(),
        reproduce: Vec::new(),
        caveats: vec![describe(comparison.target, program, finding)],
    };
    let differences = "in their waits and wait states".into();
    let exclusion = Exclusion { differences, flag: FLAG.into(), directive: "no waits on the left".into() };
    let holds_with = Vec::from_iter(is_equal.then_some(exclusion));
    Verdict::Refuted(Box::new(Refutation { counterexample, holds_with, modes: Vec::new() }))
}
