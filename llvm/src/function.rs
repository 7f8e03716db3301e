//! Compares two compilations of one function.

use std::collections::BTreeMap;

use waveproof_proofs::{Comparison, Reliance, Report, Rung, Verdict};
use waveproof_semantics::Target;
use waveproof_semantics::ir::{Op, Reg, Type, Value};
use waveproof_semantics::lift::State;

use crate::abi::{Convention, Interface, Launch, descriptor_mode, function_mode};
use crate::code::Code;
use crate::decide::{Doubts, Question, assume_running, check_assumptions, decide};
use crate::ll::{Function, Module, Ty};
use crate::model::{Inputs, Model, evaluate, unordered};
use crate::review::Finding;
use crate::{Error, Options};

/// The most arguments and results that a counterexample lists by their names in the IR.
const MAX_SHOWN: usize = 24;
/// Addresses of code have this many bits.
const ADDRESS_BITS: u32 = 47;

/// A function's IR, and how it was compiled.
#[derive(Clone)]
pub(crate) struct Definition<'t> {
    pub(crate) module: &'t Module<'t>,
    pub(crate) function: &'t Function<'t>,
    pub(crate) triple: &'t str,
    /// Fast-math flags that an option of `llc` puts on every instruction.
    pub(crate) flags: Vec<&'static str>,
}

pub(crate) struct Pair<'t> {
    pub(crate) name: String,
    pub(crate) target: Target,
    pub(crate) code: [Code; 2],
    /// Without it, the user has said what is live.
    pub(crate) definition: Option<Definition<'t>>,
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
        let mut finding = Finding::new(&self.name, self.target);
        check_assumptions(options, &self.name, self.target, self.definition.as_ref().map(|it| it.function))?;
        if let Some(branch) = self.code.iter().find_map(|code| code.escape(self.target)) {
            return Ok(Finding { report: Report::unknown(format!("`{branch}` leaves the function")), ..finding });
        } else if self.code[0].is_same(&self.code[1]) {
            let symbols =
                self.code[0].symbols().into_iter().map(|symbol| format!("`{symbol}` is the same on both sides"));
            let mut reliance = Reliance::default();
            reliance.assumptions = symbols.collect();
            finding.assumptions = reliance.assumptions.clone();
            finding.report = Report::new(Verdict::Proved(reliance), Some(Rung::Identical));
            return Ok(finding);
        } else if let Some(call) = self.code.iter().find_map(|code| code.call(self.target)) {
            finding.report = Report::unknown(format!("calls are not modelled, and it has `{call}`"));
            return Ok(finding);
        }
        let Some(definition) = &self.definition else { return self.compare_registers(options, finding) };
        // A first evaluation finds the pointers that must be aligned, so that the second can make them so.
        let prepared = self.prepare(definition, options, &BTreeMap::new()).and_then(|first| {
            let is_kernel = first.question.comparison.fixed_memory.is_some();
            if is_kernel && !first.model.aligned.is_empty() {
                self.prepare(definition, options, &first.model.aligned)
            } else {
                Ok(first)
            }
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

    fn question(&self, mut comparison: Comparison, mut entries: [State; 2], options: &Options<'_>) -> Question {
        let mut symbols = Vec::new();
        let programs = self.code.each_ref().map(|code| code.linked(self.target, &mut comparison.graph, &mut symbols));
        if !symbols.is_empty() {
            let pc = comparison.graph.input(Reg::Pc);
            let is_low = comparison.graph.with(Op::Ult, pc, (1 << ADDRESS_BITS) - (1 << 32));
            comparison.assumptions.push((
                format!("the code lies below 2^{ADDRESS_BITS}, and a symbol is the same on both sides"),
                is_low,
            ));
        }
        comparison.variables.extend(symbols);
        let modes = self.code.each_ref().map(|code| code.descriptor.as_ref().map(descriptor_mode).unwrap_or_default());
        let [first, second] = modes.map(|mode| comparison.mode.overridden_by(mode).overridden_by(options.mode));
        comparison.mode = first;
        if first != second {
            let state = State::with_mode(&mut comparison.graph, self.target.arch(), second);
            state.iter().for_each(|(reg, value)| entries[1].set(reg, value));
        }
        Question { comparison, programs, entries }
    }

    fn compare_registers(&self, options: &Options<'_>, mut finding: Finding) -> Result<Finding, Error> {
        let mut question = self.question(Comparison::new(self.target, options.mode), Default::default(), options);
        let equality = &mut question.comparison.equality;
        (equality.any_nan, equality.any_zero) = (options.any_nan == Some(true), options.any_zero);
        (equality.active_lanes, equality.no_races) = (options.active_lanes, options.no_races);
        for register in &options.live_out {
            question.comparison.live_out(register).map_err(|error| Error::Function(self.name.clone(), error))?;
        }
        options.assume(&self.name, &mut question.comparison, &[])?;
        finding.assumptions.push(format!("of the registers, only {} matter", options.live_out.join(", ")));
        decide(options, &question, Doubts::default, finding)
    }

    /// The error is the reason for "unknown".
    fn prepare(
        &self,
        definition: &Definition<'_>,
        options: &Options<'_>,
        aligned: &BTreeMap<usize, u32>,
    ) -> Result<Prepared, String> {
        let (function, convention) = (definition.function, Convention::of(definition.function)?);
        let mode = function_mode(&function.attributes, convention);
        let mut comparison = Comparison::new(self.target, mode);
        (comparison.others_live, comparison.allow_no_effect) = (false, true);
        (comparison.equality.any_nan, comparison.equality.any_zero) =
            (options.any_nan != Some(false), options.any_zero);
        let active = assume_running(&mut comparison);

        let inputs =
            Inputs { flags: definition.flags.clone(), any_nan: options.any_nan == Some(true), ..Inputs::default() };
        let (entries, notes) = Default::default();
        let mut interface =
            Interface { comparison: &mut comparison, function, convention, active, inputs, entries, notes };
        let descriptors = self.code.each_ref().map(|code| code.descriptor.as_ref());
        let not_modelled = |what| format!("{what} is not modelled");
        let scalar_bases = self.code.each_ref().map(Code::scalar_bases);
        interface
            .enter(&Launch { descriptors, scalar_bases, triple: definition.triple, aligned })
            .map_err(not_modelled)?;
        let (graph, mode) = (&mut interface.comparison.graph, mode.overridden_by(options.mode));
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
        comparison.equality.no_races = options.no_races || model.has_effects && !model.shares_memory;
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
        Ok(Prepared { question: self.question(comparison, entries, options), model, notes, arguments, active })
    }
}
