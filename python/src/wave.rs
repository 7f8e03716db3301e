//! One wave on a snippet.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use waveproof::Mode;
use waveproof::emulator::{self, Reg, Snippet};

use crate::errors::{self, bad_value};
use crate::interrupt::interruptible;

#[pyclass(module = "waveproof._native")]
pub(crate) struct Wave(Snippet);

impl Wave {
    /// A copy of a kernel's wave, which has no code to run.
    pub(crate) fn copy_of(wave: &emulator::Wave) -> Wave {
        let mut snippet = Snippet::new(wave.target(), &[]);
        snippet.wave = wave.clone();
        Wave(snippet)
    }

    fn registers(&self, name: &str) -> PyResult<Vec<Reg>> {
        let target = self.0.wave.target();
        let registers = Reg::named(name.trim(), target).filter(|registers| registers.len() <= 4);
        let unknown = || format!("`{name}` is no register of {}, nor a run of up to four", target.arch());
        registers.ok_or_else(|| PyKeyError::new_err(unknown()))
    }
}

#[pymethods]
impl Wave {
    #[new]
    fn new(arch: &str, wave: Option<u32>, code: &[u8], mode: &str) -> PyResult<Wave> {
        let (target, mode) = (crate::target(arch, wave)?, mode.parse::<Mode>().map_err(bad_value)?);
        let mut snippet = Snippet::new(target, code);
        snippet.wave.set(Reg::Mode, mode.register(target.arch()).into());
        Ok(Wave(snippet))
    }

    fn lanes(&self) -> u32 {
        self.0.wave.target().wave().lanes()
    }

    /// A register's width in bits, and whether each lane has its own.
    fn shape(&self, name: &str) -> PyResult<(usize, bool)> {
        let registers = self.registers(name)?;
        Ok((if registers == [Reg::Scc] { 1 } else { 32 * registers.len() }, matches!(registers[0], Reg::Vgpr(_))))
    }

    /// The value in each lane.
    fn get(&self, name: &str) -> PyResult<Vec<u128>> {
        let (registers, wave) = (self.registers(name)?, &self.0.wave);
        let joined = |lane| registers.iter().rev().fold(0, |value, &reg| value << 32 | u128::from(wave.get(reg, lane)));
        Ok((0..self.lanes()).map(joined).collect())
    }

    /// Sets as many lanes as there are values.
    fn set(&mut self, name: &str, values: Vec<u128>) -> PyResult<()> {
        let before = self.0.wave.clone();
        for (reg, low) in self.registers(name)?.into_iter().zip((0..).step_by(32)) {
            self.0.wave.set_lanes(reg, |lane| {
                values.get(lane as usize).map_or(before.get(reg, lane), |value| u64::from((value >> low) as u32))
            });
        }
        Ok(())
    }

    fn read_lds(&mut self) -> Vec<u8> {
        self.0.lds().to_vec()
    }

    fn write_lds(&mut self, bytes: &[u8]) -> PyResult<()> {
        let size = self.0.lds().len();
        let start = self.0.lds().get_mut(..bytes.len());
        start.ok_or_else(|| bad_value(format!("LDS has {size} bytes, not {}", bytes.len())))?.copy_from_slice(bytes);
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    fn step(&mut self, py: Python<'_>) -> PyResult<()> {
        waveproof_c::with_default_floats(|| self.0.step()).map_err(|fault| errors::fault(py, &fault))
    }

    fn run(&mut self, py: Python<'_>, budget: Option<u64>) -> PyResult<u64> {
        let stop = AtomicBool::new(false);
        self.0.budget = budget;
        interruptible(py, || self.0.run_until(&stop), || stop.store(true, Ordering::Relaxed))?
            .map_err(|fault| errors::fault(py, &fault))
    }
}
