//! One thread's executors, and whoever looks on.

use waveproof_semantics::definition::Control;

use crate::executor::{Engine, Meter, Stepper, Trap};
use crate::fast::{FastEngine, Flavor};
use crate::inspect::{Inspector, Listener, Tap};
use crate::memory::View;
use crate::sanitizer::{Sanitizer, Watched};
use crate::site::Who;
use crate::{Executor, Kernel, Wave};

/// Who looks on. With anybody, the launch has one thread.
pub(crate) enum Monitor<'a, 'b> {
    Nobody,
    Sanitizer(&'a mut Sanitizer<'b>),
    /// It hears of runs of instructions and of accesses.
    Listener(&'a mut dyn Listener),
    /// It sees each instruction of some waves, which the reference interpreter runs.
    Inspector(&'a mut dyn Inspector),
}

pub(super) struct Runner<'a, 'b> {
    fast: Option<&'a mut FastEngine>,
    stepper: Stepper<'a>,
    pub(super) sanitizer: Option<&'a mut Sanitizer<'b>>,
    listener: Option<&'a mut dyn Listener>,
}

impl Runner<'_, '_> {
    /// Lends a runner for a kernel.
    pub(super) fn with(
        kernel: &Kernel,
        executor: Executor,
        monitor: Monitor<'_, '_>,
        work: impl FnOnce(&mut Runner<'_, '_>),
    ) {
        let (mut sanitizer, mut listener, mut inspector) = (None, None, None);
        let mut flavor = Flavor::Plain;
        match monitor {
            Monitor::Nobody => {}
            Monitor::Sanitizer(it) => (sanitizer, flavor) = (Some(it), Flavor::Sanitized),
            Monitor::Listener(it) => (listener, flavor) = (Some(it), Flavor::Tapped),
            Monitor::Inspector(it) => inspector = Some(it),
        }
        kernel.loaded.with_engine((kernel.target, flavor), |engine| {
            engine.executor = executor;
            work(&mut Runner {
                fast: Some(engine).filter(|_| executor != Executor::Reference || flavor == Flavor::Sanitized),
                stepper: Stepper::new(kernel.target, kernel.loaded.code.clone(), inspector.map(|it| it as _)),
                sanitizer,
                listener: listener.map(|it| it as _),
            })
        })
    }

    /// Gives a wave its turn. `has_passed` says that the barrier at which it waited has completed.
    #[inline]
    pub(super) fn turn(
        &mut self,
        (who, has_passed): (Who, bool),
        wave: &mut Wave,
        mut view: View<'_>,
        meter: &mut Meter,
    ) -> Result<Option<Control>, Trap> {
        let is_inspected = self.stepper.inspector.as_mut().is_some_and(|inspector| inspector.turn(who));
        let engine: &mut dyn Engine = match &mut self.fast {
            Some(fast) if !is_inspected => *fast,
            _ => &mut self.stepper,
        };
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.resume(who.1 as usize, has_passed);
            engine.run(wave, &mut Watched { view, sanitizer }, meter, false)
        } else if let Some(listener) = &mut self.listener {
            listener.turn(who);
            engine.run(wave, &mut Tap { inner: &mut view, listener: *listener }, meter, false)
        } else {
            engine.run(wave, &mut view, meter, false)
        }
    }
}
