//! Loads kernels and launches them.

use std::sync::Arc;

use pyo3::prelude::*;
use waveproof::Arch;
use waveproof::emulator::{self, Device, Launch, LaunchError, Module, Progress, RawKernel};

use crate::arguments::{Arguments, Given};
use crate::errors::{self, bad_value};
use crate::interrupt::interruptible;

#[pyclass(frozen, module = "waveproof._native")]
pub(crate) struct Kernel(emulator::Kernel);

/// The attributes of `_kernel._Settings`.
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
}

impl Settings {
    fn launch(&self) -> Launch {
        let start = if self.in_work_items { Launch::of_work_items } else { Launch::new };
        let launch = start(self.grid, self.workgroup).dynamic_lds(self.dynamic_lds).threads(self.threads);
        let launch = self.stack_bytes.into_iter().fold(launch, Launch::stack_bytes);
        let launch = self.seed.into_iter().fold(launch, Launch::seed).sanitize(self.sanitize);
        self.budget.into_iter().fold(launch, Launch::budget)
    }
}

/// A code object's architecture and kernels.
#[pyfunction]
pub(crate) fn load(py: Python<'_>, bytes: &[u8], arch: Option<&str>) -> PyResult<(&'static str, Vec<Kernel>)> {
    let arch = arch.map(str::parse::<Arch>).transpose().map_err(bad_value)?;
    let module = py.detach(|| arch.map_or_else(|| Module::load(bytes), |arch| Module::load_for(bytes, arch)));
    let module = module.map_err(|error| errors::named(py, "LoadError", error))?;
    Ok((module.arch().name(), module.kernels().iter().cloned().map(Kernel).collect()))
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

    /// Gives how many workgroups and instructions ran.
    fn launch(&self, py: Python<'_>, settings: Settings, arguments: Vec<Given<'_>>) -> PyResult<(u64, u64)> {
        let (mut arguments, progress) = (Arguments::hold(arguments)?, Arc::new(Progress::default()));
        if let Some(position) = arguments.straddling() {
            let why = format!("argument {position} is read-only, and partly overlaps one that is not");
            return Err(errors::named(py, "LaunchError", why));
        }
        let work = || {
            let mut device = Device::new();
            let passed = arguments.pass(&mut device, settings.launch().progress(progress.clone()));
            let (launch, copies) = passed.map_err(|error| LaunchError::Invalid(error.to_string()))?;
            let statistics = device.launch(&self.0, &launch)?;
            Ok((statistics, copies.iter().find_map(|copy| copy.changed(&device))))
        };
        match interruptible(py, work, || progress.cancel())? {
            Ok((statistics, None)) => Ok((statistics.workgroups, statistics.instructions)),
            Ok((_, Some(position))) => {
                Err(errors::named(py, "Fault", format!("the kernel wrote to argument {position}, which is read-only")))
            }
            Err(LaunchError::Fault(fault)) => Err(errors::fault(py, &fault)),
            Err(LaunchError::Findings(findings)) => Err(errors::findings(py, &findings)),
            Err(error) => Err(errors::named(py, "LaunchError", error)),
        }
    }
}
