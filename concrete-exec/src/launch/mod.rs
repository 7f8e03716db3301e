//! Runs a kernel over a grid.

mod grid;
mod limits;
mod plan;
mod progress;
mod runner;
mod scratch;
mod settings;
mod workgroup;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

pub(crate) use plan::Plan;
pub use progress::Progress;
use progress::Ticker;
pub(crate) use runner::Monitor;
use runner::Runner;
pub use settings::Launch;
use settings::{Argument, Grid};
use waveproof_program::KernelKind;

use crate::memory::{Global, Storage};
use crate::module::Loaded;
use crate::sanitizer::Sanitizer;
use crate::{Device, Fault, Findings, Kernel, Module, Region};

/// The default budget of a workgroup, in units of roughly a nanosecond of the emulator's time. That is ten minutes.
const DEFAULT_BUDGET: i64 = 600_000_000_000;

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
    launch: &'a Launch,
    plan: &'a Plan,
    global: &'a Global,
    progress: &'a Progress,
    ticker: Option<Ticker<'a>>,
    /// What the clocks show at the start.
    clock: u64,
    next: AtomicU64,
    /// How many workgroups a thread takes at once.
    batch: u64,
    pool: Mutex<grid::Pool>,
    failed: AtomicBool,
    fault: Mutex<Option<Box<Fault>>>,
}

impl Shared<'_> {
    fn stopped(&self) -> bool {
        self.failed.load(Ordering::Relaxed) || self.progress.is_cancelled()
    }

    fn work(&self, monitor: Monitor<'_, '_>) {
        Runner::with(self.kernel, self.launch.executor, monitor, |runner| grid::work(self, runner))
    }
}

impl Device<'_> {
    /// Runs a kernel to its end. The first launch from a code object runs its constructors beforehand.
    pub fn launch(&mut self, kernel: &Kernel, launch: &Launch) -> Result<Statistics, LaunchError> {
        self.run(kernel, launch, Monitor::Nobody)
    }

    /// Runs a module's constructors, unless they have run. Do that before you touch its variables. `settings` says how
    /// to run them and where they print; its grid and its arguments do not count.
    pub fn construct(&mut self, module: &Module, settings: &Launch) -> Result<(), LaunchError> {
        module.objects().try_for_each(|loaded| self.run_hook(loaded, KernelKind::Init, settings))
    }

    /// Runs a module's destructors, if its constructors have run.
    pub fn destruct(&mut self, module: &Module, settings: &Launch) -> Result<(), LaunchError> {
        module.objects().try_for_each(|loaded| self.run_hook(loaded, KernelKind::Fini, settings))
    }

    fn run_hook(
        &mut self,
        loaded: &std::sync::Arc<Loaded>,
        kind: KernelKind,
        settings: &Launch,
    ) -> Result<(), LaunchError> {
        let mut is_constructed = loaded.is_constructed.lock().unwrap_or_else(PoisonError::into_inner);
        if *is_constructed != (kind == KernelKind::Init) {
            for kernel in Loaded::kernels(loaded).filter(|kernel| kernel.interface.kind == kind) {
                let launch = settings.of_one_work_item();
                let plan = Plan::new(&kernel, &launch).map_err(LaunchError::Invalid)?;
                self.execute(&kernel, &launch, &plan, Monitor::Nobody)?;
            }
            *is_constructed = kind == KernelKind::Init;
        }
        Ok(())
    }

    pub(crate) fn run(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        monitor: Monitor<'_, '_>,
    ) -> Result<Statistics, LaunchError> {
        if launch.sanitize && !matches!(monitor, Monitor::Nobody) {
            return Err(LaunchError::Invalid("a launch cannot be sanitized while it is traced or watched".into()));
        }
        let plan = Plan::new(kernel, launch).map_err(LaunchError::Invalid)?;
        self.run_hook(&kernel.loaded, KernelKind::Init, launch)?;
        self.execute(kernel, launch, &plan, monitor)
    }

    fn execute(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        plan: &Plan,
        monitor: Monitor<'_, '_>,
    ) -> Result<Statistics, LaunchError> {
        let mut image = kernel.loaded.memory();
        let (mut kernarg, mut packet) = (Storage::copy_of(&plan.kernarg), Storage::copy_of(&plan.packet));
        let (slot, in_host) = image.places();
        let own = [slot, kernarg.bytes_mut(), packet.bytes_mut()];
        let regions = own.into_iter().chain(self.buffers.iter_mut().map(|memory| memory.bytes_mut())).map(Region::of);
        let global = Global {
            regions: regions.collect(),
            lent: self.lent.clone(),
            image: in_host,
            host: self.host,
            has_services: !kernel.interface.hidden.is_empty(),
        };
        let progress = launch.progress.clone().unwrap_or_default();
        progress.total.store(plan.count, Ordering::Relaxed);
        progress.done.store(0, Ordering::Relaxed);
        progress.instructions.store(0, Ordering::Relaxed);
        let threads = match launch.threads {
            _ if !matches!(monitor, Monitor::Nobody) || launch.sanitize || plan.count <= 1 => 1,
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads.min(1024),
        };
        let (next, pool, failed, fault) = Default::default();
        let shared = Shared {
            kernel,
            launch,
            plan,
            global: &global,
            progress: &progress,
            ticker: launch.limit_setting.map(|setting| Ticker::new(kernel.plain_name(), setting)),
            clock: self.clock,
            next,
            batch: (plan.count / (threads as u64 * 64)).clamp(1, 64),
            pool,
            failed,
            fault,
        };
        let mut sanitizer = launch.sanitize.then(|| Sanitizer::new(kernel, plan, &global, launch.pointers(kernel)));
        std::thread::scope(|scope| {
            for _ in 1..plan.count.min(threads as u64) {
                // If the host refuses another thread, the others do its share.
                _ = std::thread::Builder::new().spawn_scoped(scope, || shared.work(Monitor::Nobody));
            }
            match &mut sanitizer {
                Some(sanitizer) => shared.work(Monitor::Sanitizer(sanitizer)),
                None => shared.work(monitor),
            }
        });
        self.clock += progress.instructions();
        let end = match shared.fault.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some(fault) => Err(fault),
            None if progress.is_cancelled() => return Err(LaunchError::Cancelled),
            None if sanitizer.as_ref().is_some_and(Sanitizer::is_full) => return Err(LaunchError::TooLarge),
            None => Ok(Statistics { workgroups: plan.count, instructions: progress.instructions() }),
        };
        match sanitizer.map(Sanitizer::finish).filter(|(list, _)| !list.is_empty()) {
            Some((list, is_cut)) => {
                Err(LaunchError::Findings(Box::new(Findings { list, is_cut, end: end.map_err(|fault| *fault) })))
            }
            None => end.map_err(LaunchError::Fault),
        }
    }
}
