//! The prover, for the process that `_prover.py` keeps. An answer is the command's JSON, or a `ValueError`.

use std::time::Duration;

use pyo3::prelude::*;
use serde_json::{Map, Value};
use waveproof::proofs::{Advice, Equivalence, Preset, Report, prove_rules};

use crate::errors::bad_value;
use crate::target;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Question {
    arch: String,
    wave: Option<u32>,
    before: String,
    after: String,
    mode: String,
    live_out: Vec<String>,
    assume: Vec<String>,
    any_nan: bool,
    any_zero: bool,
    active_lanes: bool,
    no_races: bool,
    ignore_hazards: bool,
    preset: Option<String>,
    timeout: f64,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Rules {
    text: String,
    archs: Vec<String>,
    waves: Vec<u32>,
    timeout: f64,
}

fn seconds(timeout: f64) -> PyResult<Duration> {
    let valid = (timeout > 0.0).then(|| Duration::from_secs_f64(timeout.min(1e8)));
    valid.ok_or_else(|| bad_value("the timeout must be a number of seconds above 0"))
}

fn keys(report: &Report, advice: Advice) -> Map<String, Value> {
    let mut keys = report.json(advice);
    keys.insert("details".into(), report.details().into());
    keys
}

#[pyfunction]
pub(crate) fn equiv(py: Python<'_>, question: Question) -> PyResult<String> {
    let target = target(&question.arch, question.wave)?;
    let terms = if question.wave.is_some() { Equivalence::new(target) } else { Equivalence::new(target.arch()) };
    let terms = terms
        .mode(question.mode.parse().map_err(bad_value)?)
        .any_zero(question.any_zero)
        .active_lanes(question.active_lanes)
        .no_races(question.no_races)
        .ignore_hazards(question.ignore_hazards)
        .timeout(seconds(question.timeout)?);
    // A preset frees NaNs unless it is told otherwise.
    let terms = if question.any_nan { terms.any_nan(true) } else { terms };
    let terms = match question.preset.as_deref() {
        None => terms,
        Some("vulkan") => terms.preset(Preset::Vulkan),
        Some(other) => return Err(bad_value(format!("`{other}` is no preset; there is `vulkan`"))),
    };
    let terms = question.live_out.iter().fold(terms, |terms, register| terms.live_out(register));
    let terms = question.assume.iter().fold(terms, |terms, condition| terms.assume(condition));
    let report = py.detach(|| terms.check(&question.before, &question.after)).map_err(bad_value)?;
    Ok(Value::from(keys(&report, Advice::Flags)).to_string())
}

#[pyfunction]
pub(crate) fn prove(py: Python<'_>, rules: Rules) -> PyResult<String> {
    let targets = rules.archs.iter().zip(&rules.waves).map(|(arch, &wave)| target(arch, Some(wave)));
    let (targets, timeout) = (targets.collect::<PyResult<Vec<_>>>()?, seconds(rules.timeout)?);
    let reports = py.detach(|| prove_rules(&rules.text, targets, timeout)).map_err(bad_value)?;
    let entries = reports.into_iter().map(|entry| {
        let mut keys = keys(&entry.report, Advice::Directives);
        let names: [(&str, Value); 5] = [
            ("rule", entry.rule.into()),
            ("variant", entry.variant.into()),
            ("arch", entry.target.arch().name().into()),
            ("wave", entry.target.wave().lanes().into()),
            ("expects_refutation", entry.expects_refutation.into()),
        ];
        keys.extend(names.map(|(key, value)| (key.to_owned(), value)));
        keys
    });
    Ok(entries.collect::<Value>().to_string())
}
