//! One wave on a piece of machine code, outside any launch.

use std::sync::atomic::{AtomicBool, Ordering};

use waveproof_semantics::Target;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::Reg;

use crate::executor::{Code, Engine, Meter, Stepper};
use crate::fast::{FastEngine, Flavor};
use crate::inspect::{Inspector, Tracer};
use crate::memory::{Global, Scratch, Storage, View, set_apertures};
use crate::{Cause, Executor, Fault, Selection, Wave};

/// The size of LDS, and of each lane's scratch.
const MEMORY_BYTES: u32 = 64 << 10;
/// The default budget, in units of roughly a nanosecond of the emulator's time.
const DEFAULT_BUDGET: i64 = 2_000_000_000;
/// How much of the budget is used between two looks at the flag that stops a run.
const SLICE: i64 = 200_000;

/// A wave that runs code at address 0 until it ends or runs off the last instruction.
///
/// It has 64 KiB of LDS, as much scratch for each lane, and no global memory. Barriers do nothing, as in any
/// workgroup of one wave.
#[derive(Clone, Debug)]
pub struct Snippet {
    /// The registers.
    pub wave: Wave,
    /// The executor that [`Snippet::run`] uses.
    pub executor: Executor,
    /// About how many instructions [`Snippet::run`] may execute. By default it may work for a few seconds.
    pub budget: Option<u64>,
    code: Code,
    lds: Storage,
    scratch: Scratch,
    ended: bool,
    /// How many instructions it has run, which is what its clocks show.
    clock: u64,
}

impl Snippet {
    /// Starts with every lane active, the standard float mode, and zeros in the other registers and in memory.
    pub fn new(target: impl Into<Target>, code: &[u8]) -> Snippet {
        let target = target.into();
        let mut wave = Wave::new(target);
        set_apertures(&mut wave);
        Snippet {
            wave,
            executor: Executor::default(),
            budget: None,
            code: Code::bare(0, code),
            lds: Storage::copy_of(&[0; MEMORY_BYTES as usize]),
            scratch: Scratch { bytes: Vec::new(), limit: MEMORY_BYTES, lanes: target.wave().lanes() },
            ended: code.is_empty(),
            clock: 0,
        }
    }

    /// The LDS.
    pub fn lds(&mut self) -> &mut [u8] {
        self.lds.bytes_mut()
    }

    /// Whether the wave has ended.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Executes one instruction, unless the wave has ended.
    pub fn step(&mut self) -> Result<(), Box<Fault>> {
        let mut stepper = Stepper::new(self.wave.target(), self.code.clone(), None);
        self.advance(&mut stepper, &mut Meter::new(1, false, u64::MAX, self.clock))
    }

    /// Runs to the end, and tells how many instructions that took.
    pub fn run(&mut self) -> Result<u64, Box<Fault>> {
        self.run_until(&AtomicBool::new(false))
    }

    /// Like [`Snippet::run`], but returns early once another thread sets `stop`. A later run goes on from there.
    pub fn run_until(&mut self, stop: &AtomicBool) -> Result<u64, Box<Fault>> {
        if self.executor == Executor::Reference {
            return self.interpret(None, stop);
        }
        let mut engine = FastEngine::new(self.wave.target(), self.code.clone(), Flavor::Plain);
        engine.executor = self.executor;
        self.finish(&mut engine, stop)
    }

    /// Runs to the end on the reference interpreter, and gives `line` each instruction with what it changed.
    pub fn trace(&mut self, mut line: impl FnMut(&str)) -> Result<u64, Box<Fault>> {
        let (code, everything) = (self.code.clone(), Selection::all());
        self.interpret(Some(&mut Tracer::new(&code, &everything, &mut line)), &AtomicBool::new(false))
    }

    fn interpret(&mut self, tracer: Option<&mut dyn Inspector>, stop: &AtomicBool) -> Result<u64, Box<Fault>> {
        self.finish(&mut Stepper::new(self.wave.target(), self.code.clone(), tracer), stop)
    }

    fn finish(&mut self, engine: &mut dyn Engine, stop: &AtomicBool) -> Result<u64, Box<Fault>> {
        let left = self.budget.map_or(DEFAULT_BUDGET, |instructions| instructions.min(i64::MAX as u64) as i64);
        let mut meter = Meter::new(left, self.budget.is_none(), u64::MAX, self.clock);
        while !self.ended && !stop.load(Ordering::Relaxed) {
            if meter.left <= 0 {
                return Err(self.fault(self.wave.get(Reg::Pc, 0), Cause::BudgetExhausted));
            }
            let held_back = (meter.left - SLICE).max(0);
            meter.left -= held_back;
            self.advance(engine, &mut meter)?;
            meter.left += held_back;
            meter.charge(0, 0, 100);
        }
        Ok(meter.instructions)
    }

    fn advance(&mut self, engine: &mut dyn Engine, meter: &mut Meter) -> Result<(), Box<Fault>> {
        if !self.ended {
            let global = Global::default();
            let mut view = View::new(&global, &mut self.lds, &mut self.scratch);
            let control =
                engine.run(&mut self.wave, &mut view, meter, true).map_err(|(pc, cause)| self.fault(pc, cause))?;
            self.clock = meter.clock + meter.instructions;
            self.ended = control == Some(Control::End) || self.code.ends_at(self.wave.get(Reg::Pc, 0));
        }
        Ok(())
    }

    fn fault(&self, pc: u64, cause: Cause) -> Box<Fault> {
        Box::new(Fault::new(cause.placed([MEMORY_BYTES.into(); 2], |_| None), pc, &self.code, self.wave.target()))
    }
}
