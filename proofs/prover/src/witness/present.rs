//! Registers, traces and results of a replay, in the user's own notation.

use waveproof_concrete_exec::Wave;
use waveproof_semantics::Mode;
use waveproof_semantics::ir::{FloatFormat, Reg, mask, sign_extend};
use waveproof_semantics::isa::{Access, Half, Place as Operand, ValueType};

use super::evaluate::Values;
use super::replay::{Replay, name_of};
use crate::outputs::{EventPlace, Place};
use crate::question::Question;
use crate::report::{Reading, TraceLine};

/// How an operand reads a register: its type, and the bit where it starts.
pub(super) type Use = (ValueType, u32);

pub(super) fn format_of(ty: ValueType) -> Option<FloatFormat> {
    let formats = [
        (ValueType::F16, FloatFormat::F16),
        (ValueType::Bf16, FloatFormat::Bf16),
        (ValueType::F32, FloatFormat::F32),
        (ValueType::F64, FloatFormat::F64),
    ];
    formats.into_iter().find(|&(element, _)| element == ty.element()).map(|(_, format)| format)
}

pub(super) fn float_text(format: FloatFormat, bits: u64) -> String {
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

pub(super) fn next_register(reg: Reg, by: u8) -> Reg {
    match reg {
        Reg::Vgpr(index) => Reg::Vgpr(index + u16::from(by)),
        Reg::Sgpr(code) => Reg::Sgpr(code.saturating_add(by)),
        other => other,
    }
}

pub(super) fn plain(name: String, value: String) -> Reading {
    Reading { name, value, meaning: String::new(), lanes: Vec::new() }
}

pub(super) struct Presenter<'a> {
    pub(super) question: &'a Question<'a>,
    pub(super) lane: u32,
}

impl Presenter<'_> {
    /// How an instruction reads, or writes, the first register of each value among its operands.
    pub(super) fn uses(&self, side: usize, index: usize, writes: bool) -> Vec<(Reg, Use)> {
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

    pub(super) fn reading(&self, wave: &Wave, reg: Reg, used: Option<Use>, all_lanes: bool) -> Reading {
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

    pub(super) fn last_written_as(&self, side: usize, run: &Replay<'_>, reg: Reg) -> Option<Use> {
        run.steps.iter().rev().find_map(|&(index, _)| self.written_as(side, index, reg))
    }

    pub(super) fn trace(&self, side: usize, run: &Replay<'_>) -> Vec<TraceLine> {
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
    pub(super) fn results(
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
                texts(name_of(runs, (access.space, 0, address)), read.map(|bits| format!("{bits:#0digits$x}")))
                    .filter(|_| read == whole)
            }
            Place::Claim => None,
            Place::Exit => {
                texts("the exit".into(), runs.each_ref().map(|run| run.exit.describe(run.wave.get(Reg::Pc, 0))))
            }
            Place::Event(EventPlace { fences, position, operand }) => {
                let events =
                    runs.each_ref().map(|run| run.events.iter().filter(|it| it.fences == fences).nth(position));
                let name = format!("{} {}", if fences { "barrier or message" } else { "export" }, position + 1);
                let quoted = |side: usize| match events[side] {
                    Some(event) => format!("`{}`", self.question.sides[side].program.statements()[event.index].text),
                    None => "nothing".into(),
                };
                let Some(operand) = operand else {
                    let [first, second] = events.map(|event| event.map(|event| (event.code, event.after)));
                    let describe = |side: usize| match events[side].map_or(0, |event| event.after) {
                        0 => quoted(side),
                        count => format!("{} after barrier or message {count}", quoted(side)),
                    };
                    return texts(name, [0, 1].map(describe)).filter(|_| first != second);
                };
                let sent = events.map(|event| Some(event?.operands.get(operand)?[self.lane as usize]));
                let what = match operand {
                    _ if fences => "m0".into(),
                    0 => "exec".into(),
                    _ => format!("value {operand}"),
                };
                let describe = |side: usize| format!("{} with {what} = {:#x}", quoted(side), whole[side]);
                texts(name, [0, 1].map(describe)).filter(|_| sent == whole.map(Some))
            }
        }
    }

    /// The `waveproof exec` line for a side, if every instruction can be written out.
    pub(super) fn command(&self, side: usize, entry: &Wave, run: &Replay<'_>, mode: &str) -> Option<String> {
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
pub(super) fn describe_mode(register: u32, arch: waveproof_semantics::Arch) -> String {
    let changed = register ^ Mode::STANDARD.register(arch);
    let whole_fields =
        [0x3, 0xc].into_iter().filter(|field| changed & field != 0).fold(changed, |bits, field| bits | field);
    let settings = Mode::from_register(register, whole_fields & Mode::float_bits(arch)).to_string();
    if settings.is_empty() { "default".into() } else { format!("default,{settings}") }
}
