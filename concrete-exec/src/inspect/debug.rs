//! Stops a kernel before an instruction, so that its registers can be looked at.

use rustc_hash::FxHashMap;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Reg, Space};
use waveproof_semantics::isa::Instruction;

use super::{Execute, Inspector, Selection};
use crate::launch::Monitor;
use crate::reference::Environment;
use crate::site::Who;
use crate::{Cause, Device, Kernel, Launch, LaunchError, Progress, Site, Statistics, Wave};

/// A wave that is about to execute an instruction.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stop<'a> {
    /// The instruction, and which wave it is.
    pub site: Site,
    /// Its registers.
    pub wave: &'a Wave,
    /// Its workgroup's LDS.
    pub lds: &'a [u8],
    /// Where to stop next. Change it to step, or set it to `None` to run to the end.
    pub until: &'a mut Option<Selection>,
}

struct Debugger<'a> {
    kernel: &'a Kernel,
    progress: &'a Progress,
    until: Option<Selection>,
    on_stop: &'a mut dyn FnMut(Stop<'_>),
    who: Who,
    /// The address of the instruction that each wave last ran, as far as it was followed.
    last: FxHashMap<Who, u64>,
}

impl Inspector for Debugger<'_> {
    fn turn(&mut self, who: Who) -> bool {
        self.who = who;
        let is_followed = self.until.as_ref().is_some_and(|until| until.has_wave(who));
        if !is_followed {
            self.last.remove(&who);
        }
        is_followed
    }

    fn step(
        &mut self,
        _: &Instruction,
        wave: &mut Wave,
        outside: &mut dyn Environment,
        execute: Execute<'_>,
    ) -> Result<Option<Control>, Cause> {
        let (code, pc) = (&self.kernel.loaded.code, wave.get(Reg::Pc, 0));
        let address = pc.wrapping_sub(code.base);
        let last = self.last.insert(self.who, address);
        let stops = |until: &Selection| {
            let goes_on =
                until.code.is_some() && last.is_some_and(|last| last < address && until.has_instruction(last));
            until.has_wave(self.who) && until.has_instruction(address) && !goes_on
        };
        if self.until.as_ref().is_some_and(stops) && !self.progress.is_cancelled() {
            let lds = outside.region(Space::Lds, 0).map(|region| region.to_vec()).unwrap_or_default();
            let site = Site::new("stopped", code, self.kernel.target, pc, self.who);
            (self.on_stop)(Stop { site, wave, lds: &lds, until: &mut self.until });
        }
        let control = execute(wave, outside)?;
        if control == Some(Control::End) {
            self.last.remove(&self.who);
        }
        Ok(control)
    }
}

impl Device<'_> {
    /// Runs a kernel on one thread, and calls `on_stop` whenever a wave comes to what is selected. A wave that might
    /// runs on the reference interpreter, so narrow the selection to a workgroup if you can.
    pub fn debug(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        until: Selection,
        mut on_stop: impl FnMut(Stop<'_>),
    ) -> Result<Statistics, LaunchError> {
        let ((launch, progress), (who, last)) = (launch.for_debugger(), Default::default());
        let mut debugger =
            Debugger { kernel, progress: &progress, until: Some(until), on_stop: &mut on_stop, who, last };
        self.run(kernel, &launch, Monitor::Inspector(&mut debugger))
    }
}
