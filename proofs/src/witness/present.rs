//! Replays a difference and describes it in the user's own notation.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_concrete_exec::Wave;
use waveproof_semantics::ir::{FloatFormat, Op, Reg, Space, Value, mask, sign_extend};
use waveproof_semantics::isa::{Access, Half, Place as Operand, ValueType};
use waveproof_semantics::lift::Symbolic;
use waveproof_semantics::{Mode, WaveSize};

use super::evaluate::Values;
use super::replay::{Replay, replay};
use super::{Difference, Plan};
use crate::outputs::Place;
use crate::prover::Question;
use crate::report::{Counterexample, Reading, TraceLine};
use crate::run::target_of;

/// The LDS that `waveproof exec` has.
const LDS_BYTES: u64 = 64 << 10;

/// How an operand reads a register: its type, and the bit where it starts.
type Use = (ValueType, u32);

/// What is peculiar about a counterexample, for deciding what might exclude it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub(crate) unusual_mode: bool,
    pub(crate) exec: u64,
    pub(crate) lane_is_inactive: bool,
    pub(crate) has_race: bool,
    /// The register that differs, and its values.
    pub(crate) register: Option<(Reg, [u64; 2])>,
    /// Whether both sides write all of that register as floats.
    pub(crate) is_whole_float: bool,
    /// The float inputs as expressions, on registers and in the user's names, and whether each is a NaN.
    pub(crate) floats: Vec<(String, String, bool)>,
}

fn format_of(ty: ValueType) -> Option<FloatFormat> {
    let formats = [
        (ValueType::F16, FloatFormat::F16),
        (ValueType::Bf16, FloatFormat::Bf16),
        (ValueType::F32, FloatFormat::F32),
        (ValueType::F64, FloatFormat::F64),
    ];
    formats.into_iter().find(|&(element, _)| element == ty.element()).map(|(_, format)| format)
}

fn float_text(format: FloatFormat, bits: u64) -> String {
    match format.to_f64(bits) {
        nan if nan.is_nan() && bits & format.quiet_bit() == 0 => "signalling NaN".into(),
        value if format == FloatFormat::F64 => format!("{value:?}"),
        value => format!("{:?}", value as f32),
    }
}

fn number(ty: ValueType, bits: u128) -> String {
    let width = u32::from(ty.bits());
    let bits = bits & mask(width);
    match format_of(ty) {
        Some(format) => float_text(format, bits as u64),
        None if matches!(ty, ValueType::I16 | ValueType::I32 | ValueType::I64) => sign_extend(bits, width).to_string(),
        None => bits.to_string(),
    }
}

fn next_register(reg: Reg, by: u8) -> Reg {
    match reg {
        Reg::Vgpr(index) => Reg::Vgpr(index + u16::from(by)),
        Reg::Sgpr(code) => Reg::Sgpr(code.saturating_add(by)),
        other => other,
    }
}

fn plain(name: String, value: String) -> Reading {
    Reading { name, value, meaning: String::new(), lanes: Vec::new() }
}

struct Presenter<'a> {
    question: &'a Question<'a>,
    lane: u32,
}

impl Presenter<'_> {
    /// How an instruction reads, or writes, the first register of each value among its operands.
    fn uses(&self, side: usize, index: usize, writes: bool) -> Vec<(Reg, Use)> {
        let (side, wave) = (self.question.sides[side], self.question.comparison.target.wave());
        let (isa, instruction) = (side.semantics.isa(), side.program.statements()[index].instruction);
        let mut uses = Vec::new();
        for half in instruction.halves().map_or(vec![instruction], Vec::from) {
            let operands = isa.opcode(half.opcode()).operands.iter();
            for operand in
                operands.filter(|operand| operand.access != if writes { Access::Read } else { Access::Write })
            {
                let location = isa.place(&half, operand, wave);
                let first = match location.place {
                    Operand::Scalar(code) => Reg::Sgpr(code),
                    Operand::Vector(index) => Reg::Vgpr(index.into()),
                    Operand::Acc(index) => Reg::Vgpr(Reg::FIRST_ACC + u16::from(index)),
                    _ => continue,
                };
                let (low, step) =
                    (if location.half == Some(Half::Hi) { 16 } else { 0 }, (operand.ty.element().bits() / 32).max(1));
                uses.extend(
                    (0..location.dwords)
                        .step_by(step.into())
                        .map(|dword| (next_register(first, dword), (operand.ty, low))),
                );
            }
        }
        uses
    }

    fn reading(&self, wave: &Wave, reg: Reg, used: Option<Use>, all_lanes: bool) -> Reading {
        let get = |reg: Reg| u128::from(wave.get(reg, self.lane));
        let meaning = match used {
            None | Some((ValueType::Mask, _)) => String::new(),
            Some((ty, _)) if ty.element().bits() == 64 => {
                format!("{} with the next register", number(ty, get(next_register(reg, 1)) << 32 | get(reg)))
            }
            Some((ty, _)) if ty.element().bits() == 16 && ty.bits() == 32 => {
                format!("low {}, high {}", number(ty.element(), get(reg)), number(ty.element(), get(reg) >> 16))
            }
            Some((ty, low)) => {
                format!("{}{}", if low == 0 { "" } else { "high " }, number(ty.element(), get(reg) >> low))
            }
        };
        let lanes: Vec<u64> = (0..wave.target().wave().lanes()).map(|lane| wave.get(reg, lane)).collect();
        let varied = all_lanes && lanes.iter().any(|&bits| bits != lanes[0]);
        Reading {
            name: self.question.comparison.name(reg),
            value: if reg == Reg::Scc { format!("{:#x}", get(reg)) } else { format!("{:#010x}", get(reg)) },
            meaning,
            lanes: lanes.iter().filter(|_| varied).map(|bits| format!("{bits:#x}")).collect(),
        }
    }

    fn written_as(&self, side: usize, index: usize, reg: Reg) -> Option<Use> {
        self.uses(side, index, true).into_iter().find(|&(other, _)| other == reg).map(|(_, used)| used)
    }

    fn last_written_as(&self, side: usize, run: &Replay<'_>, reg: Reg) -> Option<Use> {
        run.steps.iter().rev().find_map(|&(index, _)| self.written_as(side, index, reg))
    }

    fn trace(&self, side: usize, run: &Replay<'_>) -> Vec<TraceLine> {
        let line = |&(index, ref wave): &(usize, Wave)| {
            let written = self.question.runs[side]
                .writes
                .get(&index)
                .into_iter()
                .flatten()
                .filter(|reg| !matches!(reg, Reg::Memory(_)));
            let writes =
                written.map(|&reg| self.reading(wave, reg, self.written_as(side, index, reg), false)).collect();
            TraceLine { instruction: self.question.sides[side].program.statements()[index].text.clone(), writes }
        };
        run.steps.iter().map(line).collect()
    }

    /// The place and what each side leaves there, if the replays bear out what the graph computed.
    fn results(
        &self,
        runs: &[Replay<'_>; 2],
        place: Place,
        whole: [u128; 2],
        values: &Values,
    ) -> Option<(String, [Reading; 2])> {
        let texts = |name: String, texts: [String; 2]| {
            (texts[0] != texts[1]).then(|| (name.clone(), texts.map(|text| plain(name.clone(), text))))
        };
        match place {
            Place::Register(registers) => {
                let uses = [0, 1].map(|side| self.last_written_as(side, &runs[side], registers[side]));
                let float = uses.into_iter().flatten().find(|(ty, _)| ty.is_float());
                let agrees =
                    (0..2).all(|side| u128::from(runs[side].wave.get(registers[side], self.lane)) == whole[side]);
                let readings = [0, 1].map(|side| {
                    self.reading(&runs[side].wave, registers[side], float.or(uses[side]).or(uses[1 - side]), false)
                });
                agrees.then(|| (self.question.comparison.name(registers[0]), readings))
            }
            Place::Memory(access, address) => {
                let address = values.get(address, self.lane) as u64;
                let read = runs.each_ref().map(|run| u128::from(run.world.read(access, self.lane, address)));
                let digits = 2 + 2 * usize::from(access.bytes);
                texts(format!("{}[{address:#x}]", access.space.name()), read.map(|bits| format!("{bits:#0digits$x}")))
                    .filter(|_| read == whole)
            }
            Place::Exit => {
                texts("the exit".into(), runs.each_ref().map(|run| run.exit.describe(run.wave.get(Reg::Pc, 0))))
            }
            Place::Event(position) => {
                let events = runs.each_ref().map(|run| run.events.get(position));
                let describe = |side: usize| match events[side] {
                    Some(&((_, m0), index)) => {
                        format!("`{}` with m0 = {m0:#x}", self.question.sides[side].program.statements()[index].text)
                    }
                    None => "nothing".into(),
                };
                let differ = events[0].map(|event| event.0) != events[1].map(|event| event.0);
                texts(format!("barrier or message {}", position + 1), [0, 1].map(describe)).filter(|_| differ)
            }
        }
    }

    /// The `waveproof exec` line for a side, if every instruction can be written out.
    fn command(&self, side: usize, entry: &Wave, run: &Replay<'_>, mode: &str) -> Option<String> {
        let (side, target) = (self.question.sides[side], entry.target());
        let lines = side.program.listing(side.semantics, target.wave(), &run.concrete)?;
        let lines: Vec<String> = lines.iter().map(|line| format!("'{}'", line.replace('\'', "'\\''"))).collect();
        let mut command = format!(
            "printf '%s\\n' {} | waveproof exec --arch {} --wave {}",
            lines.join(" "),
            target.arch(),
            target.wave()
        );
        if mode != "default" {
            command += &format!(" --mode {mode}");
        }
        if entry.exec() != target.wave().full_mask() {
            command += &format!(" --set exec={:#x}", entry.exec());
        }
        for reg in entry.nonzero().filter(|reg| matches!(reg, Reg::Vgpr(_) | Reg::Scc | Reg::Sgpr(..126))) {
            let reading = self.reading(entry, reg, None, true);
            let value =
                if reading.lanes.is_empty() { format!("{:#x}", entry.get(reg, 0)) } else { reading.lanes.join(",") };
            command += &format!(" --set {}={value}", reg.name(target.arch()));
        }
        Some(command)
    }
}

/// The mode as `default` and what differs from it.
fn describe_mode(register: u32, arch: waveproof_semantics::Arch) -> String {
    let changed = register ^ Mode::STANDARD.register(arch);
    let whole_fields =
        [0x3, 0xc].into_iter().filter(|field| changed & field != 0).fold(changed, |bits, field| bits | field);
    let settings = Mode::from_register(register, whole_fields & Mode::float_bits(arch)).to_string();
    if settings.is_empty() { "default".into() } else { format!("default,{settings}") }
}

/// Replays a difference. `None` means that the interpreter does not show it, so it is no refutation.
pub(crate) fn counterexample(question: &Question<'_>, difference: &Difference) -> Option<(Counterexample, Findings)> {
    let (graph, comparison, sample) = (&question.goal.graph, question.comparison, &difference.sample);
    let (output, lane, arch) = (question.goal.outputs[difference.output], difference.lane, comparison.target.arch());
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
    let plan = Plan::new(graph, roots);
    // Where EXEC or MODE does not matter, it has its usual value.
    let mut sample = sample.clone();
    for (reg, usual) in [(Reg::EXEC_LO, u32::MAX), (Reg::EXEC_HI, u32::MAX), (Reg::Mode, Mode::STANDARD.register(arch))]
    {
        sample.leaves.entry(question.input(reg)).or_insert(vec![if reg == Reg::EXEC_HI
            && comparison.target.wave() == WaveSize::W32
        {
            0
        } else {
            usual.into()
        }]);
    }
    let values = plan.evaluate(graph, &sample);
    let inputs: Vec<(Reg, Value)> = plan
        .leaves
        .iter()
        .filter_map(|&leaf| if let Op::Input(reg) = graph.node(leaf).op { Some((reg, leaf)) } else { None })
        .collect();
    let entries = [0, 1].map(|side| {
        let mut wave = Wave::new(target_of(question.sides[side], comparison.target));
        let registers = inputs
            .iter()
            .copied()
            .chain(question.entries[side].iter())
            .filter(|(reg, _)| !matches!(reg, Reg::Memory(_)));
        registers.for_each(|(reg, value)| wave.set_lanes(reg, |lane| values.get(value, lane) as u64));
        wave
    });
    let mut whole_input = sample.clone();
    if let Some(fixed) = &comparison.fixed_memory {
        let addresses =
            (0..).map(|offset| (Space::Global, 0, (values.get(fixed.start(), 0) as u64).wrapping_add(offset)));
        whole_input.bytes.extend(addresses.zip(fixed.bytes().iter().map(|&byte| values.get(byte, 0) as u8)));
    }
    let runs = [0, 1].map(|side| {
        replay(question.sides[side], entries[side].clone(), &whole_input, &question.epochs, &|value| {
            values.get(value, 0)
        })
    });
    let [Some(first), Some(second)] = runs else { return None };
    let (runs, presenter, entry) = ([first, second], Presenter { question, lane }, &entries[0]);
    let whole = output.whole.map(|value| values.get(value, lane));
    let (place, [before, after]) = presenter.results(&runs, output.place, whole, &values)?;

    let mut read: BTreeMap<Reg, Use> = BTreeMap::new();
    let mut floats: BTreeSet<(Reg, u32, FloatFormat)> = BTreeSet::new();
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
            written.extend(question.runs[side].writes.get(&index).into_iter().flatten().copied());
        }
    }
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
        readings.push(Reading { meaning, ..plain(name.clone(), format!("{bits:#x}")) });
    }
    readings.push(plain("exec".into(), format!("{:#x}", entry.exec())));
    let bytes = sample.bytes.iter().filter(|&(_, &byte)| byte != 0);
    readings.extend(
        bytes.clone().map(|(&(space, _, address), byte)| {
            plain(format!("{}[{address:#x}]", space.name()), format!("{byte:#04x}"))
        }),
    );

    let describe = |((function, format, args), result): (&super::evaluate::Call, &u64)| {
        let emulated = function.emulate(*format, args);
        format!(
            "{function:?}({:#x}) = {result:#x}, which is within the manual's bound; the emulator gives {emulated:#x}",
            args[0]
        )
        .to_lowercase()
    };
    let approximations: Vec<String> = values.results.iter().map(describe).collect();
    let unbounded = |&value: &Value| matches!((graph.node(value).op, graph.ty(value).float()), (Op::Approx(function), Some(format)) if function.error_bound(format).is_none());
    let other_waves = question.epochs.iter().any(|&epoch| values.get(epoch, 0) != 0);
    let caveats = [
        (
            !approximations.is_empty(),
            "it takes an approximate result that the manual allows but that is not the emulator's",
        ),
        (
            graph.reachable(output.bits).iter().any(unbounded),
            "this rests on the emulator's result for an approximate instruction that the manual gives no error bound for",
        ),
        (other_waves, "it takes another wave using memory across a barrier, which the addresses shown stand for"),
        (values.has_race(), "lanes touch the same memory, here in the emulator's order"),
    ];
    let mode = describe_mode(entry.get(Reg::Mode, 0) as u32, arch);
    let beyond_exec = |&value: &Value| match graph.node(value).op {
        Op::Load(access) | Op::Store(access) | Op::Atomic(access) => {
            let reaches =
                |lane| values.get(graph.node(value).args()[1], lane) + u128::from(access.bytes) > LDS_BYTES.into();
            access.space != Space::Lds
                || (0..graph.wave().lanes())
                    .any(|lane| values.get(graph.node(value).args()[2], lane) == 1 && reaches(lane))
        }
        _ => false,
    };
    let runnable = approximations.is_empty()
        && !other_waves
        && comparison.fixed_memory.is_none()
        && bytes.count() == 0
        && !plan.order.iter().any(beyond_exec);
    let commands: Option<Vec<String>> =
        (0..2).map(|side| presenter.command(side, &entries[side], &runs[side], &mode)).collect();

    let float_input = |&(reg, low, format): &(Reg, u32, FloatFormat)| {
        let bits =
            (entry.get(next_register(reg, 1), lane) << 32 | entry.get(reg, lane)) >> low & mask(format.width()) as u64;
        let write = |name: &dyn Fn(Reg) -> String| match (format, format!("{format:?}").to_lowercase()) {
            (FloatFormat::F64, _) => format!("{{{}, {}}}.f64", name(next_register(reg, 1)), name(reg)),
            (FloatFormat::F32, _) => format!("{}.f32", name(reg)),
            (_, suffix) => format!("{}[{}:{low}].{suffix}", name(reg), low + 15),
        };
        (write(&|reg| reg.name(arch)), write(&|reg| comparison.name(reg)), format.to_f64(bits).is_nan())
    };
    let is_vector = matches!(output.place, Place::Register([Reg::Vgpr(_), _]));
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
        is_whole_float: (0..2).all(|side| {
            let Place::Register(registers) = output.place else { return false };
            presenter
                .last_written_as(side, &runs[side], registers[side])
                .is_some_and(|(ty, _)| ty.is_float() && ty.bits() >= 32)
        }),
        floats: floats.iter().map(float_input).collect(),
    };
    let example = Counterexample {
        place,
        lane: (is_vector || matches!(output.place, Place::Memory(access, _) if access.per_lane)).then_some(lane),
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
