//! Loads code objects, and reaches their variables.

use pyo3::prelude::*;
use waveproof::Arch;
use waveproof::emulator::{self, Device, Launch, LoadError, Variable};

use crate::errors::{self, bad_value};
use crate::kernel::{Console, Kernel};

#[pyclass(frozen, module = "waveproof._native")]
pub(crate) struct Module(emulator::Module);

fn refused(py: Python<'_>, error: LoadError) -> PyErr {
    errors::named(py, "LoadError", error)
}

impl Module {
    /// A variable, once the constructors have given it its value.
    fn variable(&self, py: Python<'_>, name: &str) -> PyResult<Variable> {
        let variable = self.0.variable(name).map_err(|error| refused(py, error))?;
        Console::run(py, Launch::new([1; 3], [1; 3]), |launch, _| Device::new().construct(&self.0, &launch))?;
        Ok(variable)
    }
}

#[pymethods]
impl Module {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8], arch: Option<&str>) -> PyResult<Module> {
        arch.map(str::parse::<Arch>).transpose().map_err(bad_value)?;
        let load =
            || arch.map_or_else(|| emulator::Module::load(bytes), |it| emulator::Module::load_for_chip(bytes, it));
        py.detach(load).map(Module).map_err(|error| refused(py, error))
    }

    /// Its architecture and its kernels.
    fn describe(&self) -> (&'static str, Vec<Kernel>) {
        (self.0.arch().name(), self.0.kernels().iter().cloned().map(Kernel).collect())
    }

    /// The symbol of the kernel that goes by a name.
    fn symbol(&self, py: Python<'_>, name: &str) -> PyResult<&str> {
        self.0.kernel(name).map(emulator::Kernel::name).map_err(|error| refused(py, error))
    }

    fn read(&self, py: Python<'_>, name: &str) -> PyResult<Vec<u8>> {
        let variable = self.variable(py, name)?;
        Ok(py.detach(|| variable.with_bytes(|bytes| bytes.to_vec())))
    }

    fn write(&self, py: Python<'_>, name: &str, data: &[u8]) -> PyResult<()> {
        let write = |bytes: &mut [u8]| {
            let wrong = format!("`{name}` has {} bytes, and {} were given", bytes.len(), data.len());
            (bytes.len() == data.len()).then(|| bytes.copy_from_slice(data)).ok_or(wrong)
        };
        let variable = self.variable(py, name)?;
        py.detach(|| variable.with_bytes(write)).map_err(bad_value)
    }
}
