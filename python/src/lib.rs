//! `waveproof._native`: the facade in plain values. The Python code around it gives users their interface.

mod arguments;
mod errors;
mod inspect;
mod interrupt;
mod kernel;
mod module;
mod proofs;
mod wave;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use waveproof::{Arch, Target, assembly};

use errors::bad_value;

fn target(arch: &str, wave: Option<u32>) -> PyResult<Target> {
    let arch: Arch = arch.parse().map_err(bad_value)?;
    let Some(lanes) = wave else { return Ok(arch.into()) };
    lanes.to_string().parse().and_then(|wave| Target::new(arch, wave)).map_err(bad_value)
}

/// Every architecture with each wave size that it has, or only those of one.
#[pyfunction]
fn targets(arch: Option<&str>) -> PyResult<Vec<(&'static str, u32)>> {
    let arch = arch.map(str::parse::<Arch>).transpose().map_err(bad_value)?;
    let wanted = Target::all().filter(|target| arch.is_none_or(|arch| arch == target.arch()));
    Ok(wanted.map(|target| (target.arch().name(), target.wave().lanes())).collect())
}

/// For an architecture or a chip: the usual chip of the architecture, its wave size, and its bytes of LDS.
#[pyfunction]
fn chip(arch: &str) -> PyResult<(&'static str, u32, u32)> {
    let arch: Arch = arch.parse().map_err(bad_value)?;
    Ok((arch.chips()[0], arch.wave_sizes()[0].lanes(), arch.lds_bytes()))
}

#[pyfunction]
fn assemble(py: Python<'_>, arch: &str, wave: Option<u32>, text: &str) -> PyResult<Vec<u8>> {
    let target = target(arch, wave)?;
    py.detach(|| waveproof_c::with_default_floats(|| assembly::assemble(target, text)))
        .map_err(|error| errors::assembly(py, &error))
}

#[pyfunction]
fn disassemble(py: Python<'_>, arch: &str, wave: Option<u32>, code: &[u8]) -> PyResult<String> {
    let target = target(arch, wave)?;
    Ok(py.detach(|| assembly::disassemble(target, code).text))
}

/// Runs the command with these arguments, and gives its exit code. `extension` is the path of this module.
#[pyfunction]
fn command(py: Python<'_>, extension: PathBuf, arguments: Vec<OsString>) -> u8 {
    _ = waveproof::proofs::PROGRAM.set(extension);
    py.detach(|| waveproof::cli::main(["waveproof".into()].into_iter().chain(arguments)))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("Z3_VERSION", waveproof_smt::z3_version())?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<module::Module>()?;
    module.add_class::<inspect::Writers>()?;
    module.add_class::<wave::Wave>()?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(targets, module)?)?;
    module.add_function(wrap_pyfunction!(assemble, module)?)?;
    module.add_function(wrap_pyfunction!(disassemble, module)?)?;
    module.add_function(wrap_pyfunction!(chip, module)?)?;
    module.add_function(wrap_pyfunction!(proofs::equiv, module)?)?;
    module.add_function(wrap_pyfunction!(proofs::prove, module)?)
}
