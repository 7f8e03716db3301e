//! Compares two compilations of one function, or hands one to be held against its IR.

use waveproof_program::{Descriptor, Function as Code};
use waveproof_prover::{Comparison, DeadMemory, Program, Report, Rounds, Schedule, Statement, Verdict};
use waveproof_semantics::ir::{Reg, Space};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Mode, Target, WaveSize};

use crate::abi::{Convention, Denormals, give_to_kernel};
use crate::calls::{Callees, Linker};
use crate::code::{Unit, call};
use crate::decide::{Doubts, Question, check_assumptions, decide};
use crate::ll::{Function, Module};
use crate::model::{Picks, unordered};
use crate::prepare::Plan;
use crate::review::Finding;
use crate::runs::Run;
use crate::{Error, Options};

/// Any one round of each loop, which stands for the last.
const ANY_ROUND: Rounds = Rounds::Cut { peeled: 0, rotated: false, factor: 1 };

/// A function's IR, and how it was compiled.
#[derive(Clone)]
pub(crate) struct Definition<'t> {
    pub(crate) module: &'t Module<'t>,
    pub(crate) function: &'t Function<'t>,
    pub(crate) triple: &'t str,
    /// Fast-math flags that an option of `llc` puts on every instruction.
    pub(crate) flags: Vec<&'static str>,
    pub(crate) denormals: Denormals<'t>,
    /// The features that an option of `llc` gives every function.
    pub(crate) features: String,
}

impl<'t> Definition<'t> {
    pub(crate) fn new(module: &'t Module<'t>, function: &'t Function<'t>, triple: &'t str) -> Self {
        Definition { module, function, triple, flags: Vec::new(), denormals: [None; 2], features: String::new() }
    }

    pub(crate) fn compiled_by(self, run: &'t Run) -> Self {
        Definition { flags: run.flags(), denormals: run.denormals(), features: run.features(), ..self }
    }
}

/// Whether a function's code may rightly stop without a return: a shader goes on in code that the driver appends, and
/// nothing follows `unreachable`.
pub(crate) fn may_run_out(function: &Function<'_>) -> bool {
    Convention::of(function).is_ok_and(Convention::is_shader) || function.body.has_unreachable()
}

#[derive(Clone)]
pub(crate) struct Pair<'t> {
    pub(crate) name: String,
    pub(crate) target: Target,
    /// Whether nothing says that the wave size is the target's.
    pub(crate) is_open: bool,
    pub(crate) code: [&'t Code; 2],
    /// The files that those are in, unless they come from CHECK lines.
    pub(crate) units: Option<[&'t Unit; 2]>,
    /// Whether the first side is the IR. Both codes are then the same.
    pub(crate) is_stated: bool,
    /// Without it, the user has said what is live, or the function is a kernel.
    pub(crate) definition: Option<Definition<'t>>,
    /// What is not the same in the rest of the two files, and bears on this function.
    pub(crate) difference: Option<String>,
}

impl Pair<'_> {
    pub(crate) fn compare(&self, options: &Options<'_>) -> Result<Finding, Error> {
        let prover = options.prover.starting_now();
        let options = &Options { prover: &prover, ..options.clone() };
        check_assumptions(options, &self.name, self.target, self.definition.as_ref().map(|it| it.function))?;
        let unknown =
            |why: String| Ok(Finding { report: Report::unknown(why), ..Finding::new(&self.name, self.target) });
        let [first, second] = self.code.map(|code| &code.setup);
        if let Some(why) = self.difference.clone().or_else(|| first.difference(second)) {
            return unknown(why);
        }
        let starts_alike = first.mode == second.mode && first.input_difference(second).is_none();
        let is_same = self.code[0].digest == self.code[1].digest && starts_alike && !self.is_stated;
        let has_assembly = self.definition.as_ref().is_some_and(|it| it.function.body.passes_to_assembly());
        let is_apart = self.units.is_some_and(|units| units.iter().all(|unit| unit.has_blocks()));
        if has_assembly && !is_apart && !(is_same && first.inline_assembly == second.inline_assembly) {
            return unknown("only a compiler's text shows where inline assembly stands, and what it is given".into());
        } else if is_same && !is_apart {
            let same = self.compare_whole(options);
            if matches!(same.report.verdict, Verdict::Proved(_)) || first.room == second.room || has_assembly {
                return Ok(same);
            }
        }
        if let Some(call) =
            self.code.iter().find_map(|code| call(code, self.target)).filter(|_| self.definition.is_none())
        {
            let same_text = self.code[0]
                .instructions
                .iter()
                .map(|it| &it.text)
                .eq(self.code[1].instructions.iter().map(|it| &it.text));
            let callee = if same_text && !is_same {
                "; the sides have the same text, but may not refer to the same code and data"
            } else {
                ""
            };
            return unknown(format!("it has `{call}`, and only --ir says what a call is given and gives back{callee}"));
        } else if self.definition.is_none() && options.terms.live_out.is_empty() && first.descriptor.is_none() {
            let advice = "give --ir FILE.ll for their signatures, or name the results with --live-out";
            return Err(Error::Question(format!(
                "these are whole functions, and assembly does not say what they return; {advice}"
            )));
        }
        let mut finding = self.compare_launches(options)?;
        if let Some(target) =
            Target::new(self.target.arch(), WaveSize::W64).ok().filter(|&wide| self.is_open && wide != self.target)
        {
            let wide = || Pair { target, ..self.clone() }.compare_launches(options).ok().map(|finding| finding.report);
            finding.report = finding.report.in_either_wave(wide);
        }
        Ok(finding)
    }

    /// The same code does the same, given that what it refers to is the same, which the prover checks.
    fn compare_whole(&self, options: &Options<'_>) -> Finding {
        let mut comparison = Comparison::new(self.target, options.terms.mode);
        comparison.hazards = options.terms.hazards();
        comparison.allow_no_effect = true;
        let report = self.programs(false, None).and_then(|programs| {
            let question = Question { comparison, programs, entries: Default::default() };
            question.ask(options.prover).map_err(|error| error.to_string())
        });
        let report = report.unwrap_or_else(Report::unknown);
        let assumptions =
            if let Verdict::Proved(reliance) = &report.verdict { reliance.assumptions.clone() } else { Vec::new() };
        Finding { report, assumptions, ..Finding::new(&self.name, self.target) }
    }

    /// A kernel that has its arguments preloaded starts in one place on firmware that can do that, and in another on
    /// firmware that cannot. Both must be right.
    fn compare_launches(&self, options: &Options<'_>) -> Result<Finding, Error> {
        let preloads = self.code.iter().any(|code| code.setup.descriptor.as_ref().is_some_and(|it| it.prologue() > 0));
        let finding = self.compare_code(options, preloads)?;
        if !preloads || !matches!(finding.report.verdict, Verdict::Proved(_)) {
            return Ok(finding);
        }
        let mut without = self.compare_code(options, false)?;
        without.assumptions.push("the firmware does not preload arguments".into());
        Ok(if matches!(without.report.verdict, Verdict::Proved(_)) { finding } else { without })
    }

    /// With `callees`, the calls and the inline assembly are set up too. The error is the reason for "unknown".
    fn programs(&self, preloads: bool, callees: Option<&Callees>) -> Result<[Program; 2], String> {
        let [first, second] = [0, 1].map(|side| {
            let mut code = self.code[side].clone();
            if self.definition.as_ref().is_some_and(|it| may_run_out(it.function)) {
                code.runs_into = None;
            }
            // Without a system, `llc` writes hardware registers for every function, though a callee runs on its caller's.
            if self.definition.as_ref().is_some_and(|it| Convention::of(it.function).is_ok_and(Convention::has_caller))
            {
                code.setup.room = Default::default();
            }
            let start = code.setup.descriptor.as_ref().filter(|_| preloads).map_or(0, Descriptor::prologue);
            if code.size == 0 && code.runs_into.is_none() {
                let nothing =
                    waveproof_encoding::codec(self.target).parse("s_nop 0").map_err(|error| error.to_string())?;
                return Ok(Program::new(vec![Statement::new(nothing, "s_nop 0")]));
            }
            let mut program = Program::of(code);
            if let Some((&Definition { module, function: outer, .. }, callees)) = self.definition.as_ref().zip(callees)
            {
                let unit = self.units.map(|units| units[side]);
                Linker { module, outer, callees, unit, target: self.target }.link(&mut program)?;
            }
            if start == 0 {
                Ok(program)
            } else {
                program.entered_at(start).ok_or("no instruction stands where its waves start".to_owned())
            }
        });
        Ok([first?, second?])
    }

    fn compare_code(&self, options: &Options<'_>, preloads: bool) -> Result<Finding, Error> {
        let finding = Finding::new(&self.name, self.target);
        let callees =
            self.definition.as_ref().zip(self.units).map(|(it, units)| Callees::of(it.module, it.function, &units));
        let callees = callees.unwrap_or_default();
        let programs = match self.programs(preloads, Some(&callees)) {
            Ok(programs) => programs,
            Err(why) => return Ok(Finding { report: Report::unknown(why), ..finding }),
        };
        let Some(definition) = &self.definition else { return self.compare_registers(options, programs, finding) };
        let plan = Plan::new(self, definition, options, (programs, preloads), &callees);
        if self.is_stated {
            return plan.validate();
        }
        // Loops that end within a few rounds are known exactly. Of others, the proof knows only their last round.
        let (picks, unrolled) = (Picks::new(), Schedule::FIRST.0[0]);
        let exact = plan.prepare(unrolled, &picks);
        let has_loops = exact.as_ref().map_or(true, |it| it.has_open_loop());
        let first = plan.decide(if has_loops { plan.prepare(ANY_ROUND, &picks) } else { exact.clone() })?;
        if let (Some(why), Verdict::Proved(_)) =
            (unordered(definition.function, &plan.programs, self.target), &first.report.verdict)
        {
            return Ok(Finding { report: Report::unknown(why), ..first });
        } else if !has_loops || first.difference.is_none() {
            return Ok(first);
        }
        // A difference within the first rounds can be held against what the IR does in those.
        let second = plan.decide(exact.map(|it| it.within_its_rounds()))?;
        Ok(if matches!(second.report.verdict, Verdict::Refuted(_)) { second } else { first })
    }

    pub(crate) fn question(
        &self,
        mut comparison: Comparison,
        programs: [Program; 2],
        mut entries: [State; 2],
        options: &Options<'_>,
    ) -> Question {
        let modes = [if self.is_stated { Mode::default() } else { self.code[0].setup.mode }, self.code[1].setup.mode];
        let [first, second] = modes.map(|mode| comparison.mode.overridden_by(mode).overridden_by(options.terms.mode));
        // What the IR leaves open is as the code has it.
        let first = if self.is_stated { second.overridden_by(first) } else { first };
        comparison.mode = first;
        if first != second {
            let state = State::with_mode(&mut comparison.graph, self.target.arch(), second);
            entries[1].set(Reg::Mode, state.get(&mut comparison.graph, Reg::Mode));
        }
        Question { comparison, programs, entries }
    }

    fn compare_registers(
        &self,
        options: &Options<'_>,
        programs: [Program; 2],
        mut finding: Finding,
    ) -> Result<Finding, Error> {
        if let Some(why) = self.code[0].setup.input_difference(&self.code[1].setup) {
            return Ok(Finding { report: Report::unknown(format!("{why}; with --ir, that is modelled")), ..finding });
        }
        let mut comparison = Comparison::new(self.target, options.terms.mode);
        comparison.hazards = options.terms.hazards();
        (comparison.others_live, comparison.allow_no_effect) = (false, true);
        if self.code[0].setup.descriptor.is_some() {
            let [zero, half] = [0, 1 << 31].map(|address| comparison.graph.int(32, address));
            comparison.dead_memory.extend([zero, half].map(|start| DeadMemory {
                space: Space::Scratch,
                start,
                length: half,
            }));
            finding.assumptions.push("scratch is the kernel's own".into());
        }
        let entries = self.code.map(|code| {
            let mut entry = State::default();
            code.setup
                .descriptor
                .iter()
                .for_each(|it| give_to_kernel(&mut comparison.graph, self.target, &mut entry, it));
            entry
        });
        let mut question = self.question(comparison, programs, entries, options);
        question.comparison.equality = options.terms.equality();
        for register in &options.terms.live_out {
            question.comparison.live_out(register).map_err(|error| Error::Function(self.name.clone(), error))?;
        }
        options.assume(&self.name, &mut question.comparison, &[])?;
        finding.assumptions.push(match options.terms.live_out.join(", ") {
            none if none.is_empty() => "no register matters after a kernel".into(),
            names => format!("of the registers, only {names} matter"),
        });
        decide(options, &question, Doubts::default, finding)
    }
}
