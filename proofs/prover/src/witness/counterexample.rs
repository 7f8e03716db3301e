//! Replays a difference, and puts together what is said of it.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_concrete_exec::Wave;
use waveproof_semantics::Mode;
use waveproof_semantics::ir::{FloatFormat, Graph, Op, Reg, Space, Value, mask, sign_extend};
use waveproof_semantics::lift::Symbolic;

use super::evaluate::Values;
use super::present::{Presenter, Use, describe_mode, float_text, format_of, next_register, plain};
use super::replay::{Replay, name_of, replay, stated};
use super::{Difference, Plan, Sample, Search};
use crate::Comparison;
use crate::outputs::Place;
use crate::question::Question;
use crate::report::{Counterexample, Reading};
use crate::run::target_of;

/// The LDS that `waveproof exec` has.
const LDS_BYTES: u64 = 64 << 10;

/// A float in a register: where it starts there, and its format.
type Float = (Reg, u32, FloatFormat);

/// What is peculiar about a counterexample, for deciding what might exclude it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub(crate) unusual_mode: bool,
    pub(crate) exec: u64,
    pub(crate) lane_is_inactive: bool,
    pub(crate) has_race: bool,
    /// The register that differs, and its values.
    pub(crate) register: Option<(Reg, [u64; 2])>,
    /// Whether a side writes all of that register as a float.
    pub(crate) is_whole_float: bool,
    /// The float inputs as expressions, on registers and in the user's names, and whether each is a NaN.
    pub(crate) floats: Vec<(String, String, bool)>,
}

/// Every value that the replay or the description needs.
fn roots(question: &Question<'_>, difference: &Difference) -> Vec<Value> {
    let (comparison, output) = (question.comparison, question.goal.outputs[difference.output]);
    let statements = || question.sides.iter().flat_map(|side| side.program.statements());
    let symbolic = statements()
        .flat_map(|statement| &statement.symbolic)
        .map(|&(Symbolic::Field(_, value) | Symbolic::Constant(_, value))| value);
    let mut roots: Vec<Value> = question.goal.roots().into_iter().chain(output.whole).chain(symbolic).collect();
    roots.extend(question.entries.iter().flat_map(|entry| entry.iter().map(|(_, value)| value)));
    roots.extend(comparison.variables.iter().map(|&(_, value)| value).chain(question.epochs.iter().copied()));
    roots.extend(
        question
            .goal
            .assumptions
            .iter()
            .copied()
            .chain([Reg::EXEC_LO, Reg::EXEC_HI, Reg::Mode].map(|reg| question.input(reg))),
    );
    roots.extend(comparison.fixed_memory.iter().flat_map(|fixed| fixed.bytes().iter().copied().chain([fixed.start()])));
    roots
}

/// The wave that each side starts with.
fn entries(question: &Question<'_>, plan: &Plan, values: &Values) -> [Wave; 2] {
    let (graph, comparison) = (&question.goal.graph, question.comparison);
    let inputs: Vec<(Reg, Value)> = plan
        .leaves
        .iter()
        .filter_map(|&leaf| if let Op::Input(reg) = graph.node(leaf).op { Some((reg, leaf)) } else { None })
        .collect();
    [0, 1].map(|side| {
        let mut wave = Wave::new(target_of(question.sides[side], comparison.target));
        let registers = inputs
            .iter()
            .copied()
            .chain(question.entries[side].iter())
            .filter(|(reg, _)| !matches!(reg, Reg::Memory(_)));
        registers.for_each(|(reg, value)| wave.set_lanes(reg, |lane| values.get(value, lane) as u64));
        wave
    })
}

/// How each register is first read while it has its value from the entry, and the floats among those.
fn reads(presenter: &Presenter<'_>, runs: &[Replay<'_>; 2]) -> (BTreeMap<Reg, Use>, BTreeSet<Float>) {
    let mut read: BTreeMap<Reg, Use> = BTreeMap::new();
    let mut floats: BTreeSet<Float> = BTreeSet::new();
    for (side, run) in runs.iter().enumerate() {
        let mut written = BTreeSet::new();
        for &(index, _) in &run.steps {
            for (reg, (ty, low)) in
                presenter.uses(side, index, false).into_iter().filter(|(reg, _)| !written.contains(reg))
            {
                read.entry(reg).or_insert((ty, low));
                let offsets = if ty.element().bits() == 16 && ty.bits() == 32 { vec![0, 16] } else { vec![low] };
                floats.extend(offsets.into_iter().filter_map(|low| Some((reg, low, format_of(ty)?))));
            }
            written.extend(presenter.question.runs[side].writes.get(&index).into_iter().flatten().copied());
        }
    }
    (read, floats)
}

/// Whether a value is an access to memory that `waveproof exec` does not have.
fn is_beyond_exec(graph: &Graph, values: &Values, value: Value) -> bool {
    match graph.node(value).op {
        Op::Load(access) | Op::Store(access) | Op::Atomic(access) => {
            let reaches =
                |lane| values.get(graph.node(value).args()[1], lane) + u128::from(access.bytes) > LDS_BYTES.into();
            access.space != Space::Lds
                || (0..graph.wave().lanes())
                    .any(|lane| values.get(graph.node(value).args()[2], lane) == 1 && reaches(lane))
        }
        _ => false,
    }
}

/// An entry of [`Findings::floats`].
fn float_input(comparison: &Comparison, entry: &Wave, lane: u32, (reg, low, format): Float) -> (String, String, bool) {
    let bits =
        (entry.get(next_register(reg, 1), lane) << 32 | entry.get(reg, lane)) >> low & mask(format.width()) as u64;
    let write = |name: &dyn Fn(Reg) -> String| match (format, format!("{format:?}").to_lowercase()) {
        (FloatFormat::F64, _) => format!("{{{}, {}}}.f64", name(next_register(reg, 1)), name(reg)),
        (FloatFormat::F32, _) => format!("{}.f32", name(reg)),
        (_, suffix) => format!("{}[{}:{low}].{suffix}", name(reg), low + 15),
    };
    (write(&|reg| reg.name(comparison.target.arch())), write(&|reg| comparison.name(reg)), format.to_f64(bits).is_nan())
}

/// The input with what other waves wrote at barriers already there at the start.
fn without_other_waves(question: &Question<'_>, sample: &Sample, runs: &[Replay<'_>; 2]) -> Sample {
    let mut simpler = sample.clone();
    simpler.leaves.retain(|leaf, _| !question.epochs.contains(leaf));
    for (moved @ &(space, lane, _), &(own, _)) in runs.iter().flat_map(|run| &run.world.origins) {
        simpler.bytes.remove(moved);
        simpler.bytes.extend(sample.bytes.get(moved).map(|&byte| ((space, lane, own), byte)));
    }
    simpler
}

/// Replays a difference. `None` means that the interpreter does not show it, so it is no refutation.
pub(crate) fn counterexample(question: &Question<'_>, difference: &Difference) -> Option<(Counterexample, Findings)> {
    let (graph, comparison, sample) = (&question.goal.graph, question.comparison, &difference.sample);
    let (output, lane, arch) = (question.goal.outputs[difference.output], difference.lane, comparison.target.arch());
    let plan = Plan::new(graph, roots(question, difference));
    // Where EXEC or MODE does not matter, it has its usual value.
    let mut sample = sample.clone();
    let full = comparison.target.wave().full_mask();
    let usual =
        [(Reg::EXEC_LO, full as u32), (Reg::EXEC_HI, (full >> 32) as u32), (Reg::Mode, Mode::STANDARD.register(arch))];
    for (reg, usual) in usual {
        sample.leaves.entry(question.input(reg)).or_insert(vec![usual.into()]);
    }
    let values = plan.evaluate(graph, &sample);
    let entries = entries(question, &plan, &values);
    let mut whole_input = sample.clone();
    if let Some(fixed) = &comparison.fixed_memory {
        let addresses =
            (0..).map(|offset| (Space::Global, 0, (values.get(fixed.start(), 0) as u64).wrapping_add(offset)));
        whole_input.bytes.extend(addresses.zip(fixed.bytes().iter().map(|&byte| values.get(byte, 0) as u8)));
    }
    for [entry, address] in comparison.symbols.table().map(|both| both.map(|value| values.get(value, 0) as u64)) {
        whole_input
            .bytes
            .extend((0..).map(|offset| (Space::Global, 0, entry.wrapping_add(offset))).zip(address.to_le_bytes()));
    }
    let runs = [0, 1].map(|side| {
        if side == 0 && comparison.stated.is_some() {
            return stated(question, (entries[0].clone(), &whole_input), (output, lane), &values);
        }
        replay(question.sides[side], entries[side].clone(), &whole_input, &question.epochs, &|value| {
            values.get(value, 0)
        })
    });
    let [Some(first), Some(second)] = runs else { return None };
    let (runs, presenter, entry) = ([first, second], Presenter { question, lane }, &entries[0]);
    let other_waves = question.epochs.iter().any(|&epoch| values.get(epoch, 0) != 0);
    let simpler =
        other_waves.then(|| Search::new(&question.goal).try_sample(without_other_waves(question, &sample, &runs)));
    if let Some(found) = simpler.flatten().and_then(|simpler| counterexample(question, &simpler)) {
        return Some(found);
    }
    let whole = output.whole.map(|value| values.get(value, lane));
    let (place, [before, after]) = presenter.results(&runs, output.place, whole, &values)?;

    let (read, floats) = reads(&presenter, &runs);
    let relevant = |reg: &Reg| !matches!(*reg, Reg::Mode | Reg::EXEC_LO | Reg::EXEC_HI);
    let shown: BTreeSet<Reg> = entry.nonzero().chain(read.keys().copied()).filter(relevant).collect();
    let mut readings: Vec<Reading> =
        shown.into_iter().map(|reg| presenter.reading(entry, reg, read.get(&reg).copied(), true)).collect();
    for (name, value) in &comparison.variables {
        let bits = values.get(*value, lane);
        let meaning = match graph.ty(*value).float() {
            Some(format) => float_text(format, bits as u64),
            None => sign_extend(bits, graph.width(*value).max(32)).to_string(),
        };
        let all = Vec::from_iter((0..graph.wave().lanes()).map(|lane| values.get(*value, lane)));
        let is_varied =
            comparison.stated.is_some() && entry.exec().count_ones() > 1 && all.iter().any(|&other| other != bits);
        let lanes = all.iter().filter(|_| is_varied).map(|bits| format!("{bits:#x}")).collect();
        readings.push(Reading { meaning, lanes, ..plain(name.clone(), format!("{bits:#x}")) });
    }
    readings.push(plain("exec".into(), format!("{:#x}", entry.exec())));
    let bytes = sample.bytes.iter().filter(|&(_, &byte)| byte != 0);
    readings.extend(bytes.clone().map(|(&place, byte)| plain(name_of(&runs, place), format!("{byte:#04x}"))));

    let describe = |((function, format, args), result): (&super::evaluate::Call, &u64)| {
        let emulated = function.emulate(*format, args);
        format!(
            "{function:?}({:#x}) = {result:#x}, which is within the manual's bound; the emulator gives {emulated:#x}",
            args[0]
        )
        .to_lowercase()
    };
    let approximations: Vec<String> = values.results.iter().map(describe).collect();
    let unbounded = |&value: &Value| match (graph.node(value).op, graph.ty(value).float()) {
        (Op::Approx(function), Some(format)) => function.error_bound(format).is_none(),
        (op, _) => op.is_lane_local() && !op.is_exact() && op != Op::Opaque,
    };
    let caveats = [
        (
            !approximations.is_empty(),
            "it takes an approximate result that the manual allows but that is not the emulator's",
        ),
        (
            graph.reachable(output.bits).iter().any(unbounded),
            "this rests on the emulator's result for an approximate instruction that the manual gives no error bound for",
        ),
        (other_waves, "it takes another wave using memory across a barrier"),
        (values.has_race(), "lanes touch the same memory, here in the emulator's order"),
    ];
    let mode = describe_mode(entry.get(Reg::Mode, 0) as u32, arch);
    let runnable = approximations.is_empty()
        && !other_waves
        && comparison.stated.is_none()
        && !runs.iter().any(|run| run.has_graphics)
        && comparison.fixed_memory.is_none()
        && bytes.count() == 0
        && !plan.order.iter().any(|&value| is_beyond_exec(graph, &values, value));
    let commands: Option<Vec<String>> =
        (0..2).filter(|_| runnable).map(|side| presenter.command(side, &entries[side], &runs[side], &mode)).collect();

    let is_vector = matches!(output.place, Place::Register([Reg::Vgpr(_), _]));
    let is_sent = matches!(output.place, Place::Event(_)) && output.whole.iter().any(|&it| graph.node(it).per_lane);
    let findings = Findings {
        unusual_mode: entry.get(Reg::Mode, 0) != u64::from(comparison.mode.register(arch)),
        exec: entry.exec(),
        lane_is_inactive: is_vector && runs[0].wave.exec() >> lane & 1 == 0,
        has_race: values.has_race(),
        register: if let Place::Register([reg, _]) = output.place {
            Some((reg, whole.map(|bits| bits as u64)))
        } else {
            None
        },
        is_whole_float: (0..2).any(|side| {
            let Place::Register(registers) = output.place else { return false };
            presenter
                .last_written_as(side, &runs[side], registers[side])
                .is_some_and(|(ty, _)| ty.is_float() && ty.bits() >= 32)
        }),
        floats: floats.into_iter().map(|float| float_input(comparison, entry, lane, float)).collect(),
    };
    let example = Counterexample {
        place,
        lane: (is_vector || is_sent || matches!(output.place, Place::Memory(access, _) if access.per_lane))
            .then_some(lane),
        before,
        after,
        mode,
        inputs: readings,
        approximations,
        before_trace: presenter.trace(0, &runs[0]),
        after_trace: presenter.trace(1, &runs[1]),
        reproduce: commands.filter(|_| runnable).unwrap_or_default(),
        caveats: caveats.into_iter().filter(|&(holds, _)| holds).map(|(_, text)| text.to_owned()).collect(),
    };
    Some((example, findings))
}
