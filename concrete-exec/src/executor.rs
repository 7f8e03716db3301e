//! What the scheduler needs of an executor, and the reference interpreter as one.

use std::ops::Range;
use std::sync::Arc;

use waveproof_encoding::Codec;
use waveproof_semantics::Target;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Instruction, Isa};

use crate::reference::{Environment, Interpreter};
use crate::{Cause, Wave};

/// Which executor runs the code. Both give the same results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Executor {
    /// Compiles blocks of instructions to operations on whole waves, with the best vector instructions of the host.
    #[default]
    Fast,
    /// The same, with only the instructions that every host has.
    Portable,
    /// Walks the IR one lane at a time. It is some hundreds of times slower.
    Reference,
}

/// Machine code at an address.
#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub(crate) base: u64,
    pub(crate) bytes: Arc<Vec<u8>>,
    /// The offsets that hold instructions.
    pub(crate) text: Vec<Range<usize>>,
    /// Whether a wave ends when it runs off the last instruction.
    pub(crate) open_ended: bool,
}

impl Code {
    pub(crate) fn ends_at(&self, pc: u64) -> bool {
        self.open_ended && pc == self.base.wrapping_add(self.bytes.len() as u64)
    }

    pub(crate) fn fetch(&self, isa: &Isa, pc: u64) -> Result<Instruction, Cause> {
        let offset = usize::try_from(pc.wrapping_sub(self.base)).map_err(|_| Cause::OutsideCode)?;
        let section =
            self.text.iter().find(|range| range.contains(&offset) && offset % 4 == 0).ok_or(Cause::OutsideCode)?;
        let (dwords, _) = self.bytes[offset..section.end].as_chunks::<4>();
        let words = std::array::from_fn(|index| dwords.get(index).map_or(0, |dword| u32::from_le_bytes(*dword)));
        let instruction = isa.decode_words(&words).filter(|instruction| instruction.size() <= dwords.len() * 4);
        instruction
            .ok_or_else(|| Cause::Undefined(format!("{:#010x} starts no instruction of {}", words[0], isa.arch())))
    }
}

/// How much a wave may still do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Meter {
    /// Execution stops once this is no longer positive.
    pub(crate) left: i64,
    /// Whether `left` counts roughly nanoseconds of work rather than instructions.
    pub(crate) weighted: bool,
    pub(crate) instructions: u64,
    /// After so many instructions, the wave lets others run.
    pub(crate) turn: u64,
}

impl Meter {
    /// Whether the wave gives way, when it goes to `pc` from the instruction that ends at `end`. It does so only on a
    /// jump backward, which every executor sees alike, wherever its blocks end.
    #[inline(always)]
    pub(crate) fn turn_ends(&self, end: u64, pc: u64) -> bool {
        self.instructions >= self.turn && pc < end
    }

    #[inline(always)]
    pub(crate) fn charge(&mut self, instructions: u32, weight: u32) {
        self.left -= i64::from(if self.weighted { weight } else { instructions });
        self.instructions += u64::from(instructions);
    }
}

/// A fault and the address of its instruction.
pub(crate) type Trap = (u64, Cause);

/// Runs waves of one target on one piece of code.
pub(crate) trait Engine {
    /// Runs until the wave asks something of the scheduler, or gives `None` when its turn or its meter ends. If the
    /// wave ends, its registers are kept only with `keep`.
    fn run(
        &mut self,
        wave: &mut Wave,
        outside: &mut dyn Environment,
        meter: &mut Meter,
        keep: bool,
    ) -> Result<Option<Control>, Trap>;

    /// Says which wave runs next, for a trace.
    fn announce(&mut self, _workgroup: [u32; 3], _wave: u32) {}
}

/// Takes the lines of a trace.
pub(crate) type Tracer<'a> = &'a mut dyn FnMut(&str);

/// The reference interpreter, which can also tell what each instruction changes.
pub(crate) struct Stepper<'a> {
    interpreter: Interpreter<'static>,
    codec: &'static Codec<'static>,
    code: Code,
    tracer: Option<Tracer<'a>>,
    who: String,
}

/// What one step of the reference interpreter weighs.
const STEP_WEIGHT: u32 = 1500;

impl<'a> Stepper<'a> {
    pub(crate) fn new(target: Target, code: Code, tracer: Option<Tracer<'a>>) -> Self {
        let semantics = waveproof_snapshots::semantics(target.arch());
        let (interpreter, codec) = (Interpreter::new(semantics), waveproof_encoding::codec(target));
        Stepper { interpreter, codec, code, tracer, who: String::new() }
    }

    fn step(&mut self, wave: &mut Wave, outside: &mut dyn Environment, pc: u64) -> Result<Option<Control>, Cause> {
        let instruction = self.code.fetch(self.codec.isa(), pc)?;
        let Some(tracer) = &mut self.tracer else { return Ok(self.interpreter.step(wave, &instruction, outside)?) };
        let (before, mut recorder) = (wave.clone(), crate::reference::Recorder { inner: outside, stores: Vec::new() });
        let control = self.interpreter.step(wave, &instruction, &mut recorder);
        let mut changed: Vec<Reg> = before.nonzero().chain(wave.nonzero()).filter(|&reg| reg != Reg::Pc).collect();
        changed.sort_unstable();
        changed.dedup();
        changed.retain(|&reg| before.describe(reg) != wave.describe(reg));
        let registers =
            changed.iter().map(|&reg| format!("  {}={}", reg.name(wave.target().arch()), wave.describe(reg)));
        let stores = recorder
            .stores
            .iter()
            .map(|(space, address, value)| format!("  {}[{address:#x}]={value:#x}", space.name()));
        let effects: String = registers.chain(stores).collect();
        let line = format!("{}{:#06x}: {:<48}{effects}", self.who, pc - self.code.base, self.codec.print(&instruction));
        tracer(line.trim_end());
        Ok(control?)
    }
}

impl Engine for Stepper<'_> {
    fn run(
        &mut self,
        wave: &mut Wave,
        outside: &mut dyn Environment,
        meter: &mut Meter,
        _: bool,
    ) -> Result<Option<Control>, Trap> {
        loop {
            let pc = wave.get(Reg::Pc, 0);
            if self.code.ends_at(pc) {
                return Ok(Some(Control::End));
            } else if meter.left <= 0 {
                return Ok(None);
            }
            meter.charge(1, if self.tracer.is_some() { 20 * STEP_WEIGHT } else { STEP_WEIGHT });
            let control = self.step(wave, outside, pc).map_err(|cause| (pc, cause))?;
            if control.is_some() || meter.turn_ends(pc + 1, wave.get(Reg::Pc, 0)) {
                return Ok(control);
            }
        }
    }

    fn announce(&mut self, [x, y, z]: [u32; 3], wave: u32) {
        if self.tracer.is_some() {
            self.who = format!("({x},{y},{z}) w{wave} ");
        }
    }
}
