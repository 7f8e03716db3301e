//! Runs a kernel over a grid.

mod plan;
mod settings;
mod workgroup;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

pub(crate) use plan::Plan;
pub use settings::Launch;
use settings::{Argument, Grid};
use workgroup::Workgroup;

use crate::executor::{Engine, Stepper, Tracer};
use crate::memory::{FIRST_BUFFER, Global, Storage};
use crate::sanitizer::Sanitizer;
use crate::{Device, Executor, Fault, Findings, Kernel, Region};

/// The default budget of a workgroup, in units of roughly a nanosecond of the emulator's time.
pub(crate) const DEFAULT_BUDGET: i64 = 2_000_000_000;

/// Lets another thread watch and stop a launch.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// How many workgroups have ended, and how many there are.
    pub fn workgroups(&self) -> (u64, u64) {
        (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed))
    }

    /// Makes the launch end soon, with [`LaunchError::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// What a launch did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// How many workgroups ran.
    pub workgroups: u64,
    /// How many instructions ran, summed over all waves.
    pub instructions: u64,
}

/// Why a launch did not succeed. Buffers hold whatever had been written by then.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// The grid or the arguments do not fit the kernel, for this reason. Nothing has run.
    #[error("{0}")]
    Invalid(String),
    /// Guest code faulted.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// The sanitizer has found mistakes.
    #[error(transparent)]
    Findings(Box<Findings>),
    /// The sanitizer has reached one of its limits.
    #[error(
        "the sanitizer follows at most 2^27 dwords, halves or bytes of memory, 2^29 workgroups and barriers, and \
             2^17 instructions that access memory"
    )]
    TooLarge,
    /// [`Progress::cancel`] was called.
    #[error("the launch was cancelled")]
    Cancelled,
}

/// What the threads of a launch share.
struct Shared<'a> {
    kernel: &'a Kernel,
    plan: &'a Plan,
    global: &'a Global,
    progress: &'a Progress,
    next: AtomicU64,
    /// How many workgroups a thread takes at once.
    batch: u64,
    instructions: AtomicU64,
    failed: AtomicBool,
    fault: Mutex<Option<Box<Fault>>>,
}

impl Shared<'_> {
    fn stopped(&self) -> bool {
        self.failed.load(Ordering::Relaxed) || self.progress.cancelled.load(Ordering::Relaxed)
    }

    fn work(&self, engine: &mut dyn Engine, sanitizer: Option<&mut Sanitizer<'_>>) {
        let mut workgroup = Workgroup::new(self, sanitizer);
        while !self.stopped() {
            let first = self.next.fetch_add(self.batch, Ordering::Relaxed).min(self.plan.count);
            let batch = first..(first + self.batch).min(self.plan.count);
            if batch.is_empty() {
                break;
            }
            if let Err(fault) = batch.clone().try_for_each(|number| workgroup.run(number, engine)) {
                self.failed.store(true, Ordering::Relaxed);
                self.fault.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(fault);
            }
            self.progress.done.fetch_add(batch.end - batch.start, Ordering::Relaxed);
        }
        self.instructions.fetch_add(workgroup.instructions, Ordering::Relaxed);
    }

    fn work_with(&self, executor: Executor, tracer: Option<Tracer<'_>>, sanitizer: Option<&mut Sanitizer<'_>>) {
        let Kernel { loaded, target, .. } = self.kernel;
        if sanitizer.is_none() && (executor == Executor::Reference || tracer.is_some()) {
            return self.work(&mut Stepper::new(*target, loaded.code.clone(), tracer), None);
        }
        loaded.with_engine((*target, sanitizer.is_some()), |engine| {
            engine.portable = executor != Executor::Fast;
            self.work(engine, sanitizer)
        })
    }
}

impl Device<'_> {
    /// Runs a kernel to its end.
    pub fn launch(&mut self, kernel: &Kernel, launch: &Launch) -> Result<Statistics, LaunchError> {
        self.run(kernel, launch, None)
    }

    /// Runs a kernel on one thread of the reference interpreter, and gives `line` each instruction and its effect.
    pub fn trace(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        mut line: impl FnMut(&str),
    ) -> Result<Statistics, LaunchError> {
        self.run(kernel, launch, Some(&mut line))
    }

    fn run(&mut self, kernel: &Kernel, launch: &Launch, tracer: Option<Tracer<'_>>) -> Result<Statistics, LaunchError> {
        if launch.sanitize && tracer.is_some() {
            return Err(LaunchError::Invalid("a launch cannot be traced and sanitized at once".into()));
        }
        let plan = Plan::new(kernel, launch).map_err(LaunchError::Invalid)?;
        let mut image = kernel.loaded.memory.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut kernarg, mut packet) = (Storage::copy_of(&plan.kernarg), Storage::copy_of(&plan.packet));
        let own = [image.bytes_mut(), kernarg.bytes_mut(), packet.bytes_mut()];
        let regions = own
            .into_iter()
            .chain(self.buffers.iter_mut().map(|memory| memory.bytes_mut()))
            .map(Region::of)
            .collect::<Vec<_>>();
        let name = |slot: u32| match launch
            .arguments
            .iter()
            .position(|argument| matches!(argument, Argument::Pointer(at) if at >> 32 == slot.into()))
        {
            Some(position) => format!("argument {position}"),
            None => format!("buffer {}", slot - FIRST_BUFFER),
        };
        let names = ["the code object", "the kernel's arguments", "the dispatch packet"].map(String::from);
        let names = names.into_iter().chain((FIRST_BUFFER..).map(name)).take(regions.len()).collect();
        let (global, progress) =
            (Global { regions, names, host: self.host }, launch.progress.clone().unwrap_or_default());
        progress.total.store(plan.count, Ordering::Relaxed);
        progress.done.store(0, Ordering::Relaxed);
        let threads = match launch.threads {
            _ if tracer.is_some() || launch.sanitize || plan.count <= 1 => 1,
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads.min(1024),
        };
        let (next, instructions, failed, fault) = Default::default();
        let batch = (plan.count / (threads as u64 * 64)).clamp(1, 64);
        let shared = Shared {
            kernel,
            plan: &plan,
            global: &global,
            progress: &progress,
            next,
            batch,
            instructions,
            failed,
            fault,
        };
        let mut sanitizer = launch.sanitize.then(|| Sanitizer::new(kernel, &plan, &global));
        std::thread::scope(|scope| {
            for _ in 1..plan.count.min(threads as u64) {
                // If the host refuses another thread, the others do its share.
                _ = std::thread::Builder::new().spawn_scoped(scope, || shared.work_with(launch.executor, None, None));
            }
            shared.work_with(launch.executor, tracer, sanitizer.as_mut());
        });
        let end = match shared.fault.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some(fault) => Err(fault),
            None if progress.cancelled.load(Ordering::Relaxed) => return Err(LaunchError::Cancelled),
            None if sanitizer.as_ref().is_some_and(Sanitizer::is_full) => return Err(LaunchError::TooLarge),
            None => Ok(Statistics { workgroups: plan.count, instructions: shared.instructions.into_inner() }),
        };
        match sanitizer.map(Sanitizer::finish).filter(|(list, _)| !list.is_empty()) {
            Some((list, is_cut)) => {
                Err(LaunchError::Findings(Box::new(Findings { list, is_cut, end: end.map_err(|fault| *fault) })))
            }
            None => end.map_err(LaunchError::Fault),
        }
    }
}
