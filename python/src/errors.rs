//! Turns the facade's errors into the exceptions of `waveproof._errors`.

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use waveproof::assembly::AssemblyError;
use waveproof::emulator::{Cause, Fault, Findings, SourceLine};
use waveproof::launch::finding_json;

pub(crate) fn bad_value(why: impl Display) -> PyErr {
    PyValueError::new_err(why.to_string())
}

fn with_attributes(
    py: Python<'_>,
    class: &str,
    message: impl Display,
    fill: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<()>,
) -> PyErr {
    let build = || {
        let exception = py.import("waveproof._errors")?.call_method1(class, (message.to_string(),))?;
        fill(&exception).map(|()| PyErr::from_value(exception))
    };
    build().unwrap_or_else(|error| error)
}

pub(crate) fn named(py: Python<'_>, class: &str, message: impl Display) -> PyErr {
    with_attributes(py, class, message, |_| Ok(()))
}

pub(crate) fn assembly(py: Python<'_>, error: &AssemblyError) -> PyErr {
    with_attributes(py, "AssemblyError", error, |exception| {
        exception.setattr("line", error.line)?;
        exception.setattr("column", error.column)
    })
}

/// Each as its file and its line.
pub(crate) fn lines(source: &[SourceLine]) -> Vec<(String, u32)> {
    source.iter().map(|place| (place.file.clone(), place.line)).collect()
}

pub(crate) fn fault(py: Python<'_>, fault: &Fault) -> PyErr {
    let (kind, lane) = match fault.cause {
        Cause::OutOfBounds { lane, .. } => (Some("out_of_bounds"), lane),
        Cause::Undefined(_) => (Some("undefined"), None),
        Cause::OutsideCode => (Some("outside_code"), None),
        Cause::Deadlock => (Some("deadlock"), None),
        Cause::BudgetExhausted => (Some("budget_exhausted"), None),
        Cause::Endless { .. } => (Some("endless"), None),
        Cause::Trapped { .. } => (Some("trapped"), None),
        Cause::Unsupported(_) => (Some("unsupported"), None),
        _ => (None, None),
    };
    with_attributes(py, "Fault", fault, |exception| {
        exception.setattr("kind", kind)?;
        exception.setattr("address", fault.address)?;
        exception.setattr("instruction", fault.disassembly.as_deref())?;
        exception.setattr("source", lines(&fault.source))?;
        exception.setattr("workgroup", <(u32, u32, u32)>::from(fault.workgroup))?;
        exception.setattr("wave", fault.wave)?;
        exception.setattr("lane", lane)
    })
}

pub(crate) fn findings(py: Python<'_>, findings: &Findings) -> PyErr {
    let list: serde_json::Value = findings.list.iter().map(finding_json).collect();
    with_attributes(py, "Findings", findings, |exception| {
        exception.setattr("findings", py.import("json")?.call_method1("loads", (list.to_string(),))?)
    })
}
