//! Makes a question for the prover from a function's IR and its code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use waveproof_encoding::codec;
use waveproof_prover::{Comparison, Ending, Program, Readable, Report, Rounds, Verdict};
use waveproof_semantics::ir::{Reg, Space, Type, Value};
use waveproof_semantics::{Feature, Mode};

use crate::abi::{Convention, Interface, Launch, mode_with_options};
use crate::calls::Callees;
use crate::code::scalar_inputs;
use crate::decide::{Doubts, Question, assume_running, decide};
use crate::function::{Definition, Pair};
use crate::ll::Ty;
use crate::ll::tree::Callee;
use crate::model::{Inputs, Lds, Model, Picks, Setting, evaluate};
use crate::review::Finding;
use crate::{Error, Options};

/// The most arguments and results that a counterexample lists by their names in the IR.
const MAX_SHOWN: usize = 24;

#[derive(Clone)]
pub(crate) struct Prepared {
    pub(crate) question: Question,
    pub(crate) model: Model,
    notes: Vec<String>,
    /// The scalars of the arguments, by their names in the IR.
    arguments: Vec<(String, Value)>,
    active: Value,
    /// Whether a loop of the IR goes on after the rounds that were evaluated.
    unfinished: Value,
}

impl Prepared {
    pub(crate) fn has_open_loop(&self) -> bool {
        self.question.comparison.graph.as_const(self.unfinished) != Some(0)
    }

    /// The question for the inputs on which every loop of the IR ends within those rounds.
    pub(crate) fn within_its_rounds(mut self) -> Prepared {
        rule_out(&mut self.question.comparison, self.active, "its loops end soon".into(), self.unfinished);
        self
    }
}

/// All that the questions about one function have in common.
pub(crate) struct Plan<'a> {
    pub(crate) pair: &'a Pair<'a>,
    pub(crate) definition: &'a Definition<'a>,
    pub(crate) options: &'a Options<'a>,
    pub(crate) programs: [Program; 2],
    /// Whether the firmware preloads arguments.
    preloads: bool,
    pub(crate) callees: &'a Callees,
    /// The variables in LDS that the function lays out.
    lds: Vec<String>,
    /// The mnemonics in the second side, and the symbols that either refers to.
    opcodes: BTreeSet<&'static str>,
    symbols: BTreeSet<String>,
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
    without.comparison.expects_difference = true;
    for (text, condition) in &model.doubts {
        rule_out(&mut without.comparison, active, text.clone(), *condition);
    }
    Doubts { reasons: model.doubts.iter().map(|(text, _)| text.clone()).collect(), without: Some(without) }
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        pair: &'a Pair<'a>,
        definition: &'a Definition<'a>,
        options: &'a Options<'a>,
        (programs, preloads): ([Program; 2], bool),
        callees: &'a Callees,
    ) -> Plan<'a> {
        let (module, bodies) = (definition.module, callees.with(definition.module, definition.function));
        let is_in_lds = |name: &&str| matches!(module.variables.get(name), Some(Ok(variable)) if variable.space == 3);
        let names = BTreeSet::from_iter(bodies.iter().flat_map(|it| it.body.globals()).filter(is_in_lds));
        let references = programs.iter().flat_map(Program::statements).filter_map(|it| it.relocation.as_ref());
        let symbols = BTreeSet::from_iter(references.map(|it| it.symbol.clone()));
        let (is_linked, mut lds) =
            (names.iter().any(|&name| symbols.contains(name)), Vec::from_iter(names.into_iter().map(str::to_owned)));
        // Code that is not seen here would have to agree on the addresses.
        let is_unseen = |callee: &Callee<'_>| {
            matches!(callee, Callee::Pointer(_)) || matches!(callee, Callee::Function(name) if !callees.has(name))
        };
        let calls_out = bodies.iter().flat_map(|it| it.body.calls()).any(|call| is_unseen(&call.callee));
        if calls_out || is_linked || Convention::of(definition.function).is_ok_and(Convention::has_caller) {
            lds.clear();
        }
        let ids = programs[1]
            .statements()
            .iter()
            .flat_map(|it| [Some(it.instruction.opcode()), it.instruction.second_opcode()]);
        let opcodes = ids.flatten().map(|id| codec(pair.target).isa().opcode(id).name.as_str()).collect();
        Plan { pair, definition, options, programs, preloads, callees, lds, opcodes, symbols }
    }

    fn setting<'s>(&'s self, mode: Mode, rounds: Rounds, picks: &'s Picks) -> Setting<'s> {
        let (Pair { target, is_stated, code, .. }, function) = (self.pair, self.definition.function);
        let descriptors = code.map(|code| code.setup.descriptor.as_ref());
        let sizes = descriptors.map(|it| Some(it?.get("group_segment_fixed_size")));
        let features = [&self.definition.features, function.attributes.text("target-features").unwrap_or_default()];
        let spans_units = target.arch().has(Feature::WorkgroupProcessors)
            && descriptors[1].map_or(!features.iter().any(|it| it.contains("+cumode")), |it| {
                it.get("workgroup_processor_mode") != 0
            });
        Setting {
            is_stated: *is_stated,
            mode,
            rounds,
            picks,
            callees: self.callees,
            lds: Lds { own: &self.lds, size: sizes[0].filter(|_| sizes[0] == sizes[1]) },
            opcodes: &self.opcodes,
            symbols: &self.symbols,
            spans_units,
        }
    }

    /// Decides a question, unless there is none for the given reason.
    pub(crate) fn decide(&self, prepared: Result<Prepared, String>) -> Result<Finding, Error> {
        let (options, mut finding) = (self.options, Finding::new(&self.pair.name, self.pair.target));
        let Prepared { mut question, model, notes, arguments, active, .. } = match prepared {
            Ok(prepared) => prepared,
            Err(why) => return Ok(Finding { report: Report::unknown(why), ..finding }),
        };
        options.assume(&self.pair.name, &mut question.comparison, &arguments)?;
        finding.assumptions = notes;
        let first = decide(options, &question, || doubts(&question, &model, active), finding.clone())?;
        if first.difference.is_none() || model.stored_floats.is_empty() {
            return Ok(first);
        }
        // One side may make a stored float with integer instructions. Allowing for that is slow, so it comes last.
        question.comparison.stored_floats = model.stored_floats;
        let second = decide(options, &question, Doubts::default, finding)?;
        Ok(if matches!(second.report.verdict, Verdict::Proved(_)) { second } else { first })
    }

    /// The error is the reason for "unknown".
    pub(crate) fn prepare(&self, rounds: Rounds, picks: &Picks) -> Result<Prepared, String> {
        // A first evaluation finds the pointers that must be aligned, so that the second can make them so.
        let first = self.prepare_aligned(rounds, picks, &BTreeMap::new())?;
        let is_kernel = first.question.comparison.fixed_memory.is_some();
        if is_kernel && !first.model.aligned.is_empty() {
            self.prepare_aligned(rounds, picks, &first.model.aligned)
        } else {
            Ok(first)
        }
    }

    fn prepare_aligned(
        &self,
        rounds: Rounds,
        picks: &Picks,
        aligned: &BTreeMap<usize, u32>,
    ) -> Result<Prepared, String> {
        let (&Plan { pair, definition, options, preloads, .. }, target) = (self, self.pair.target);
        let (function, convention) = (definition.function, Convention::of(definition.function)?);
        let mode = mode_with_options(&function.attributes, convention, definition.denormals);
        let mut comparison = Comparison::new(target, mode);
        comparison.hazards = options.terms.hazards();
        (comparison.others_live, comparison.allow_no_effect, comparison.live_after_end) = (false, true, false);
        (comparison.equality.any_nan, comparison.equality.any_zero) =
            (options.terms.any_nan != Some(false), options.terms.any_zero);
        let active = assume_running(&mut comparison);

        let inputs = Inputs {
            flags: definition.flags.clone(),
            any_nan: options.terms.any_nan == Some(true),
            has_narrow_pointers: pair.is_stated
                && self.opcodes.iter().any(|it| it.starts_with("buffer_load") || it.starts_with("buffer_store")),
            ..Inputs::default()
        };
        let (entries, notes, returned) = Default::default();
        let mut interface =
            Interface { comparison: &mut comparison, function, convention, active, inputs, entries, notes, returned };
        let descriptors = pair.code.map(|code| code.setup.descriptor.as_ref());
        let not_modelled = |what| format!("{what} is not modelled");
        let scalar_inputs = self.programs.each_ref().map(|program| scalar_inputs(program, target));
        interface
            .enter(&Launch {
                descriptors,
                requests: pair.code.map(|code| code.setup.rsrc2),
                is_stated: pair.is_stated,
                module: definition.module,
                preloads,
                programs: &self.programs,
                has_flat_scratch: [
                    &definition.features,
                    function.attributes.text("target-features").unwrap_or_default(),
                ]
                .iter()
                .any(|features| features.contains("+enable-flat-scratch")),
                scalar_inputs,
                triple: definition.triple,
                aligned,
            })
            .map_err(not_modelled)?;
        let setting = self.setting(mode.overridden_by(options.terms.mode), rounds, picks);
        let (mut model, mut behaviour) =
            evaluate(interface.comparison, (definition.module, function), &interface.inputs, &setting);
        if let Some(what) = model.gap.clone().filter(|_| pair.is_stated) {
            return Err(not_modelled(what));
        }
        let compares = interface.leave(&model.results).map_err(not_modelled)?;
        if !compares && function.result.count() > 0 && !model.has_effects && !pair.is_stated {
            return Err("the IR's result is always poison or `undef`, so a proof would be vacuous".into());
        }
        let Interface { inputs, entries, mut notes, returned, .. } = interface;
        let unfinished = behaviour.unfinished();
        if pair.is_stated {
            let g = &mut comparison.graph;
            let [low, high] = [30, 31].map(|code| g.input(Reg::Sgpr(code)));
            let ending = match convention {
                _ if convention.has_caller() => Ending::Jumps(g.concat(high, low)),
                _ if function.result == Ty::Void => Ending::Ends,
                _ => Ending::FallsThrough,
            };
            behaviour.finish(g, ending, &Vec::from_iter(returned));
            comparison.stated = Some(Arc::new(behaviour));
        }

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
            question: pair.question(comparison, self.programs.clone(), entries, options),
            model,
            notes,
            arguments,
            active,
            unfinished,
        })
    }
}
