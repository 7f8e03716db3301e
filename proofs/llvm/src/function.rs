//! Compares two compilations of one function.

use std::collections::BTreeMap;

use waveproof_program::{Descriptor, Function as Code};
use waveproof_prover::{Comparison, DeadMemory, Program, Readable, Report, Statement, Verdict};
use waveproof_semantics::ir::{Space, Type, Value};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Target, WaveSize};

use crate::abi::{Convention, Denormals, Interface, Launch, mode_with_options};
use crate::code::{call, scalar_inputs};
use crate::decide::{Doubts, Question, assume_running, check_assumptions, decide};
use crate::ll::{Function, Module, Ty};
use crate::model::{Inputs, Model, evaluate, unordered};
use crate::review::Finding;
use crate::{Error, Options};

/// The most arguments and results that a counterexample lists by their names in the IR.
const MAX_SHOWN: usize = 24;

/// A function's IR, and how it was compiled.
#[derive(Clone)]
pub(crate) struct Definition<'t> {
    pub(crate) module: &'t Module<'t>,
    pub(crate) function: &'t Function<'t>,
    pub(crate) triple: &'t str,
    /// Fast-math flags that an option of `llc` puts on every instruction.
    pub(crate) flags: Vec<&'static str>,
    pub(crate) denormals: Denormals<'t>,
}

impl<'t> Definition<'t> {
    pub(crate) fn new(module: &'t Module<'t>, function: &'t Function<'t>, triple: &'t str) -> Self {
        Definition { module, function, triple, flags: Vec::new(), denormals: [None; 2] }
    }

    /// Whether its code may rightly stop without a return: a shader goes on in code that the driver appends, and
    /// nothing follows `unreachable`.
    fn may_run_out(&self) -> bool {
        Convention::of(self.function).is_ok_and(Convention::is_shader) || self.function.body.has_unreachable()
    }
}

#[derive(Clone)]
pub(crate) struct Pair<'t> {
    pub(crate) name: String,
    pub(crate) target: Target,
    /// Whether nothing says that the wave size is the target's.
    pub(crate) is_open: bool,
    pub(crate) code: [&'t Code; 2],
    /// Without it, the user has said what is live, or the function is a kernel.
    pub(crate) definition: Option<Definition<'t>>,
    /// What is not the same in the rest of the two files, and bears on this function.
    pub(crate) difference: Option<String>,
}

struct Prepared {
    question: Question,
    model: Model,
    notes: Vec<String>,
    /// The scalars of the arguments, by their names in the IR.
    arguments: Vec<(String, Value)>,
    active: Value,
}

/// Scalars by name, with floats as floats: `%a`, or `%a[1]` for an element.
fn named(comparison: &mut Comparison, name: &str, ty: &Ty, values: &[Value]) -> Vec<(String, Value)> {
    let scalars = ty.scalars().unwrap_or_default().into_iter().zip(values).enumerate();
    let scalar = |(index, ((ty, _), &value)): (usize, ((&Ty, u64), &Value))| {
        let value = ty.format().map_or(value, |format| comparison.graph.cast(value, Type::Float(format)));
        (if values.len() == 1 { name.to_owned() } else { format!("{name}[{index}]") }, value)
    };
    scalars.map(scalar).collect()
}

/// Assumes that a condition fails in every active lane.
fn rule_out(comparison: &mut Comparison, active: Value, text: String, condition: Value) {
    let g = &mut comparison.graph;
    // Some lane is active, so a uniform condition needs no guard.
    let here = if g.node(condition).per_lane { g.and(active, condition) } else { condition };
    comparison.assumptions.push((text, g.not(here)));
}

/// The doubts that hold on every input, if there are any; otherwise all, and the question without them.
fn doubts(question: &Question, model: &Model, active: Value) -> Doubts {
    let certain = model.doubts.iter().filter(|&&(_, holds)| question.comparison.graph.as_const(holds) == Some(1));
    let reasons: Vec<String> = certain.map(|(text, _)| text.clone()).collect();
    if !reasons.is_empty() {
        return Doubts { reasons, without: None };
    }
    let mut without = question.clone();
    for (text, condition) in &model.doubts {
        rule_out(&mut without.comparison, active, text.clone(), *condition);
    }
    Doubts { reasons: model.doubts.iter().map(|(text, _)| text.clone()).collect(), without: Some(without) }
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
        let is_same = self.code[0].digest == self.code[1].digest && starts_alike;
        let has_assembly = self.definition.as_ref().is_some_and(|it| it.function.body.passes_to_assembly());
        if has_assembly && !(is_same && first.inline_assembly == second.inline_assembly) {
            return unknown("inline assembly is not modelled, so what it is given cannot be compared".into());
        } else if is_same {
            let same = self.compare_whole(options);
            if matches!(same.report.verdict, Verdict::Proved(_)) || first.room == second.room || has_assembly {
                return Ok(same);
            }
        }
        if let Some(call) = self.code.iter().find_map(|code| call(code, self.target)) {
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
            return unknown(format!("calls are not modelled, and it has `{call}`{callee}"));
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
        let report = self.programs(false).and_then(|programs| {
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

    /// The error is the reason for "unknown".
    fn programs(&self, preloads: bool) -> Result<[Program; 2], String> {
        let [first, second] = self.code.map(|code| {
            let mut code = code.clone();
            if self.definition.as_ref().is_some_and(Definition::may_run_out) {
                code.runs_into = None;
            }
            let start = code.setup.descriptor.as_ref().filter(|_| preloads).map_or(0, Descriptor::prologue);
            if code.size == 0 && code.runs_into.is_none() {
                let nothing =
                    waveproof_encoding::codec(self.target).parse("s_nop 0").map_err(|error| error.to_string())?;
                return Ok(Program::new(vec![Statement::new(nothing, "s_nop 0")]));
            }
            let program = Program::of(code);
            if start == 0 {
                Ok(program)
            } else {
                program.entered_at(start).ok_or("no instruction stands where its waves start".to_owned())
            }
        });
        Ok([first?, second?])
    }

    fn compare_code(&self, options: &Options<'_>, preloads: bool) -> Result<Finding, Error> {
        let mut finding = Finding::new(&self.name, self.target);
        let programs = match self.programs(preloads) {
            Ok(programs) => programs,
            Err(why) => return Ok(Finding { report: Report::unknown(why), ..finding }),
        };
        let Some(definition) = &self.definition else { return self.compare_registers(options, programs, finding) };
        let prepare =
            |aligned: &BTreeMap<usize, u32>| self.prepare(definition, options, (programs.clone(), preloads), aligned);
        // A first evaluation finds the pointers that must be aligned, so that the second can make them so.
        let prepared = prepare(&BTreeMap::new()).and_then(|first| {
            let is_kernel = first.question.comparison.fixed_memory.is_some();
            if is_kernel && !first.model.aligned.is_empty() { prepare(&first.model.aligned) } else { Ok(first) }
        });
        let Prepared { mut question, model, notes, arguments, active } = match prepared {
            Ok(prepared) => prepared,
            Err(why) => return Ok(Finding { report: Report::unknown(why), ..finding }),
        };
        options.assume(&self.name, &mut question.comparison, &arguments)?;
        finding.assumptions = notes;
        let unordered = unordered(definition.function, &question.programs, self.target);
        let first = decide(options, &question, || doubts(&question, &model, active), finding.clone())?;
        if let Some(why) = unordered {
            let is_proved = matches!(first.report.verdict, Verdict::Proved(_));
            return Ok(if is_proved { Finding { report: Report::unknown(why), ..first } } else { first });
        }
        if first.difference.is_none() || model.stored_floats.is_empty() {
            return Ok(first);
        }
        // One side may make a stored float with integer instructions. Allowing for that is slow, so it comes last.
        question.comparison.stored_floats = model.stored_floats;
        let second = decide(options, &question, Doubts::default, finding)?;
        Ok(if matches!(second.report.verdict, Verdict::Proved(_)) { second } else { first })
    }

    fn question(
        &self,
        mut comparison: Comparison,
        programs: [Program; 2],
        mut entries: [State; 2],
        options: &Options<'_>,
    ) -> Question {
        let modes = self.code.map(|code| code.setup.mode);
        let [first, second] = modes.map(|mode| comparison.mode.overridden_by(mode).overridden_by(options.terms.mode));
        comparison.mode = first;
        if first != second {
            let state = State::with_mode(&mut comparison.graph, self.target.arch(), second);
            state.iter().for_each(|(reg, value)| entries[1].set(reg, value));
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
        let mut question = self.question(comparison, programs, Default::default(), options);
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

    /// The error is the reason for "unknown".
    fn prepare(
        &self,
        definition: &Definition<'_>,
        options: &Options<'_>,
        (programs, preloads): ([Program; 2], bool),
        aligned: &BTreeMap<usize, u32>,
    ) -> Result<Prepared, String> {
        let (function, convention) = (definition.function, Convention::of(definition.function)?);
        let mode = mode_with_options(&function.attributes, convention, definition.denormals);
        let mut comparison = Comparison::new(self.target, mode);
        comparison.hazards = options.terms.hazards();
        (comparison.others_live, comparison.allow_no_effect, comparison.live_after_end) = (false, true, false);
        (comparison.equality.any_nan, comparison.equality.any_zero) =
            (options.terms.any_nan != Some(false), options.terms.any_zero);
        let active = assume_running(&mut comparison);

        let inputs = Inputs {
            flags: definition.flags.clone(),
            any_nan: options.terms.any_nan == Some(true),
            ..Inputs::default()
        };
        let (entries, notes) = Default::default();
        let mut interface =
            Interface { comparison: &mut comparison, function, convention, active, inputs, entries, notes };
        let descriptors = self.code.map(|code| code.setup.descriptor.as_ref());
        let not_modelled = |what| format!("{what} is not modelled");
        let scalar_inputs = programs.each_ref().map(|program| scalar_inputs(program, self.target));
        interface
            .enter(&Launch { descriptors, preloads, scalar_inputs, triple: definition.triple, aligned })
            .map_err(not_modelled)?;
        let (graph, mode) = (&mut interface.comparison.graph, mode.overridden_by(options.terms.mode));
        let mut model = evaluate(graph, (definition.module, function), &interface.inputs, mode, active);
        if let Some(callee) = &model.callee {
            return Err(format!("calls are not modelled, and it calls {callee}"));
        }
        if !interface.leave(&model.results).map_err(not_modelled)? && function.result.count() > 0 && !model.has_effects
        {
            return Err("the IR's result is always poison or `undef`, so a proof would be vacuous".into());
        }
        let Interface { inputs, entries, mut notes, .. } = interface;

        for (cause, condition) in &model.undefined {
            if comparison.graph.as_const(*condition) == Some(1) {
                return Err(format!("the IR is undefined on every input, because of {cause}"));
            }
            rule_out(&mut comparison, active, format!("no undefined behaviour from {cause}"), *condition);
        }
        if !model.poisons.is_empty() {
            notes.push(format!("poison is not compared, from {}", Vec::from_iter(model.poisons.clone()).join(", or ")));
        }
        if model.results.iter().any(|result| comparison.graph.as_const(result.undef) != Some(0)) {
            notes.push("bits that are `undef` are not compared".into());
        }
        if model.results.iter().any(|result| comparison.graph.as_const(result.any_zero) != Some(0)) {
            notes.push("a result under `nsz` may be either zero".into());
        }
        comparison.dead_memory.append(&mut model.dead_memory);
        comparison.equality.any_zero |= model.stores_any_zero;
        (comparison.equality.no_races, comparison.source_has_no_races) =
            (options.terms.no_races, model.has_effects && !model.shares_memory);
        for it in model.readable.iter().filter(|it| matches!(it.space, None | Some(Space::Global))) {
            let when = comparison.graph.and(active, it.when);
            comparison.readable.push(Readable { start: it.start, bytes: it.bytes, when });
        }
        comparison.equality.any_nan &= !model.stores_nan_bits;

        let mut arguments = Vec::new();
        for (parameter, values) in function.parameters.iter().zip(&inputs.arguments) {
            let name = format!("%{}", parameter.name);
            arguments.extend(named(&mut comparison, &name, &parameter.ty, values.as_deref().unwrap_or_default()));
        }
        let results: Vec<Value> =
            model.results.iter().filter(|_| model.results_are_known).map(|result| result.bits).collect();
        let results = named(&mut comparison, "the IR's result", &function.result, &results);
        comparison.variables =
            arguments.iter().take(MAX_SHOWN).chain(results.iter().take(MAX_SHOWN)).cloned().collect();
        Ok(Prepared {
            question: self.question(comparison, programs, entries, options),
            model,
            notes,
            arguments,
            active,
        })
    }
}
