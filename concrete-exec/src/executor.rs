//! What the scheduler needs of an executor, and the reference interpreter as one.

use std::ops::Range;
use std::sync::Arc;

use waveproof_program::SourceLine;
use waveproof_semantics::Target;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Instruction, Isa};

use crate::inspect::Inspector;
use crate::module::Source;
use crate::observer::Event;
use crate::reference::{Environment, Interpreter};
use crate::runtime::{Request, polls};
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
    /// Like `Fast`, but without AVX-512.
    Avx2,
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
    pub(crate) source: Option<Arc<Source>>,
}

impl Code {
    /// Instructions and nothing else.
    pub(crate) fn bare(base: u64, code: &[u8]) -> Code {
        let (bytes, text) = (code.to_vec().into(), std::iter::once(0..code.len()).collect());
        Code { base, bytes, text, open_ended: true, source: None }
    }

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

    pub(crate) fn disassembly(&self, target: Target, pc: u64) -> Option<String> {
        let codec = waveproof_encoding::codec(target);
        self.fetch(codec.isa(), pc).ok().map(|instruction| codec.print(&instruction))
    }

    pub(crate) fn source(&self, pc: u64) -> Vec<SourceLine> {
        self.source.as_ref().map(|source| source.at(pc.wrapping_sub(self.base))).unwrap_or_default()
    }
}

/// A poll shortens a wave's turn by so many instructions, so that one which waits soon lets the others run.
const POLL_COST: u64 = 1 << 10;

/// How much a wave may still do, and what it has done in its turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Meter {
    /// Execution stops once this is no longer positive.
    pub(crate) left: i64,
    /// Whether `left` counts roughly nanoseconds of work rather than instructions.
    pub(crate) weighted: bool,
    pub(crate) instructions: u64,
    /// How many of those may have been looking for another wave's signal.
    pub(crate) polls: u64,
    /// After so many instructions, the wave lets others run.
    pub(crate) turn: u64,
    /// What the clocks showed when the turn began. They tick once for each instruction.
    pub(crate) clock: u64,
    pub(crate) has_read_clock: bool,
}

impl Meter {
    pub(crate) fn new(left: i64, weighted: bool, turn: u64, clock: u64) -> Meter {
        Meter { left, weighted, instructions: 0, polls: 0, turn, clock, has_read_clock: false }
    }

    /// Whether the wave gives way, when it goes to `pc` from the instruction that ends at `end`. It does so only on a
    /// jump backward, which every executor sees alike, wherever its blocks end.
    #[inline(always)]
    pub(crate) fn turn_ends(&self, end: u64, pc: u64) -> bool {
        pc < end && self.instructions + self.polls * POLL_COST >= self.turn
    }

    #[inline(always)]
    pub(crate) fn charge(&mut self, instructions: u32, polls: u32, weight: u32) {
        self.left -= i64::from(if self.weighted { weight } else { instructions });
        self.instructions += u64::from(instructions);
        self.polls += u64::from(polls);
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
}

/// The reference interpreter, which can also show each instruction to an inspector.
pub(crate) struct Stepper<'a> {
    interpreter: Interpreter<'static>,
    target: Target,
    code: Code,
    pub(crate) inspector: Option<&'a mut dyn Inspector>,
}

/// What one step of the reference interpreter weighs.
const STEP_WEIGHT: u32 = 1500;

impl<'a> Stepper<'a> {
    pub(crate) fn new(target: Target, code: Code, inspector: Option<&'a mut dyn Inspector>) -> Self {
        let interpreter = Interpreter::new(waveproof_snapshots::semantics(target.arch()));
        Stepper { interpreter, target, code, inspector }
    }

    /// Gives what the instruction asks of the scheduler, and whether it ends the wave's turn in any case.
    fn step(
        &mut self,
        wave: &mut Wave,
        outside: &mut dyn Environment,
        meter: &mut Meter,
    ) -> Result<(Option<Control>, bool), Cause> {
        let (isa, pc) = (waveproof_snapshots::isa(self.target.arch()), wave.get(Reg::Pc, 0));
        let instruction = self.code.fetch(isa, pc)?;
        let weight = if self.inspector.is_some() { 20 * STEP_WEIGHT } else { STEP_WEIGHT };
        meter.charge(1, polls(isa, &instruction).into(), weight);
        outside.observe(&Event::Run { pc, instructions: 1, exec: wave.exec() });
        let request = Request::of(self.target, &instruction);
        let mut execute = |wave: &mut Wave, outside: &mut dyn Environment| match request {
            Some(request) => request.answer(wave, meter).map(|()| None),
            None => Ok(self.interpreter.step(wave, &instruction, outside)?),
        };
        let control = match &mut self.inspector {
            Some(inspector) => inspector.step(&instruction, wave, outside, &mut execute),
            None => execute(wave, outside),
        };
        Ok((control?, request.is_some()))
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
            let (control, gives_way) = self.step(wave, outside, meter).map_err(|cause| (pc, cause))?;
            if control.is_some() || gives_way || meter.turn_ends(pc + 1, wave.get(Reg::Pc, 0)) {
                return Ok(control);
            }
        }
    }
}
