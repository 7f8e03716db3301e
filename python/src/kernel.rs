//! Launches kernels.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use waveproof::emulator::{self, Device, Launch, LaunchError, Progress, RawKernel, Stream};

use crate::arguments::{Arguments, Given};
use crate::errors::{self, bad_value};
use crate::inspect::{Until, Writers, show};
use crate::interrupt::attended;

#[pyclass(frozen, module = "waveproof._native")]
pub(crate) struct Kernel(pub(crate) emulator::Kernel);

/// The attributes of `_kernel.Settings`.
#[derive(FromPyObject)]
struct Settings {
    grid: [u32; 3],
    workgroup: [u32; 3],
    in_work_items: bool,
    dynamic_lds: u32,
    stack_bytes: Option<u32>,
    threads: usize,
    budget: Option<u64>,
    seed: Option<u64>,
    sanitize: bool,
    from_environment: bool,
    names: Vec<String>,
    lent: Vec<(u64, u64)>,
}

impl Settings {
    fn launch(&self) -> Result<Launch, String> {
        let start = if self.in_work_items { Launch::of_work_items } else { Launch::new };
        let launch = start(self.grid, self.workgroup).dynamic_lds(self.dynamic_lds).threads(self.threads);
        let launch = self.stack_bytes.into_iter().fold(launch, Launch::stack_bytes).names(self.names.iter().cloned());
        let launch = self.seed.into_iter().fold(launch, Launch::seed).sanitize(self.sanitize);
        let launch = self.budget.into_iter().fold(launch, Launch::budget).show_progress("`budget`");
        if self.from_environment { waveproof_c::with_environment(launch) } else { Ok(launch) }
    }
}

/// What a kernel has printed, on its way to `sys.stdout` and `sys.stderr`, where pytest and notebooks look for it.
#[derive(Default)]
pub(crate) struct Console(Mutex<Vec<(Stream, String)>>);

impl Console {
    fn add(&self, stream: Stream, text: &str) {
        let mut texts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match texts.last_mut() {
            Some((last, so_far)) if *last == stream => *so_far += text,
            _ => texts.push((stream, text.to_owned())),
        }
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        let texts = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for (stream, text) in texts {
            let file = py.import("sys")?.getattr(if stream == Stream::Output { "stdout" } else { "stderr" })?;
            if !file.is_none() {
                file.call_method1("write", (text,))?;
            }
        }
        Ok(())
    }

    /// Has `work` run guest code with a launch that prints here and that Ctrl-C stops, and raises what goes wrong.
    pub(crate) fn run<T: Send>(
        py: Python<'_>,
        launch: Launch,
        work: impl FnOnce(Launch, &Progress) -> Result<T, LaunchError> + Send,
    ) -> PyResult<T> {
        let (console, progress) = (Arc::new(Console::default()), Arc::new(Progress::default()));
        let sink = console.clone();
        let launch = launch.progress(progress.clone()).output(move |stream, text| sink.add(stream, text));
        let end = attended(py, || work(launch, &progress), || progress.cancel(), |py| console.flush(py))?;
        end.map_err(|error| match error {
            LaunchError::Fault(fault) => errors::fault(py, &fault),
            LaunchError::Findings(findings) => errors::findings(py, &findings),
            error => errors::named(py, "LaunchError", error),
        })
    }
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(arch: &str, wave: Option<u32>, code: &[u8], mode: &str) -> PyResult<Kernel> {
        let mut raw = RawKernel::default();
        raw.mode = mode.parse().map_err(bad_value)?;
        Ok(Kernel(emulator::Kernel::from_code(crate::target(arch, wave)?, code, &raw)))
    }

    fn describe(&self) -> (&str, &'static str, u32) {
        (self.0.name(), self.0.target().arch().name(), self.0.target().wave().lanes())
    }

    /// The type of each argument, where it is known.
    fn types(&self) -> Vec<Option<&str>> {
        self.0.arguments().iter().map(|argument| argument.type_name.as_deref()).collect()
    }

    /// Its VGPRs, its bytes of scratch in each lane, and the most work-items in a workgroup.
    fn resources(&self) -> (u32, u32, u32) {
        let resources = self.0.resources();
        (resources.vgprs, resources.scratch_bytes, resources.max_workgroup)
    }

    fn instructions_at(&self, place: &str) -> PyResult<Vec<(u64, u64)>> {
        Ok(self.0.instructions_at(place).map_err(bad_value)?.into_iter().map(|it| (it.start, it.end)).collect())
    }

    /// Gives how many workgroups and instructions ran, and with `watch` who wrote what. A debugger is where to stop
    /// first, and what to call there.
    fn launch(
        &self,
        py: Python<'_>,
        settings: Settings,
        arguments: Vec<Given<'_>>,
        watch: bool,
        debugger: Option<(Until, Py<PyAny>)>,
    ) -> PyResult<(u64, u64, Option<Writers>)> {
        let mut arguments = Arguments::hold(arguments)?;
        if let Some(position) = arguments.straddling() {
            let why = format!("argument {position} is read-only, and partly overlaps one that is not");
            return Err(errors::named(py, "LaunchError", why));
        }
        let launch = settings.launch().map_err(|why| errors::named(py, "LaunchError", why))?;
        let (statistics, writers, changed) = Console::run(py, launch, |launch, progress| {
            let (mut device, lent) = (Device::new(), settings.lent.iter().map(|&(start, end)| start..end));
            // SAFETY: only this package lends memory, and it holds the tensors that own it until the launch is over.
            unsafe { device.lend(lent.clone()) };
            let passed = arguments.pass(&mut device, launch);
            let (launch, copies, mut spans) = passed.map_err(|error| LaunchError::Invalid(error.to_string()))?;
            spans.extend(lent.map(|span| (span.clone(), span.start)));
            let (statistics, writers) = match debugger {
                // A debugger raises to give the launch up.
                Some((until, debugger)) => {
                    let on_stop =
                        |stop: emulator::Stop<'_>| show(&debugger, stop).unwrap_or_else(|_| progress.cancel());
                    (device.debug(&self.0, &launch.sanitize(false), until.into(), on_stop)?, None)
                }
                None if watch => {
                    let everything = std::iter::once(0..u64::MAX).collect();
                    let (statistics, writers) = device.watch(&self.0, &launch.sanitize(false), everything)?;
                    (statistics, Some(Writers { writers, spans }))
                }
                None => (device.launch(&self.0, &launch)?, None),
            };
            Ok((statistics, writers, copies.iter().find_map(|copy| copy.changed(&device))))
        })?;
        match changed {
            None => Ok((statistics.workgroups, statistics.instructions, writers)),
            Some(position) => {
                Err(errors::named(py, "Fault", format!("the kernel wrote to argument {position}, which is read-only")))
            }
        }
    }
}
