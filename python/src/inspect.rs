//! What `_inspect.py` needs of a launch: stops, and who wrote what.

use std::ops::Range;

use pyo3::prelude::*;
use waveproof::emulator::{self, Selection, Site, Stop};

use crate::arguments::Spans;
use crate::errors::lines;
use crate::wave::Wave;

/// Where to stop: a workgroup, a wave and ranges of instructions, each of which may be any.
#[derive(FromPyObject)]
pub(crate) struct Until(Option<[u32; 3]>, Option<u32>, Option<Vec<(u64, u64)>>);

impl From<Until> for Selection {
    fn from(Until(workgroup, wave, ranges): Until) -> Selection {
        let selection = workgroup.into_iter().fold(Selection::all(), Selection::workgroup);
        let ranges = ranges.map(|ranges| ranges.into_iter().map(|(start, end)| start..end).collect());
        ranges.into_iter().fold(wave.into_iter().fold(selection, Selection::wave), Selection::instructions)
    }
}

/// The fields of `_inspect.Site`, in order.
type SiteFields = (u64, String, Vec<(String, u32)>, (u32, u32, u32), u32, Option<u32>, String);

fn fields(site: &Site) -> SiteFields {
    let Site { address, disassembly, source, workgroup, wave, lane, .. } = site;
    (*address, disassembly.clone(), lines(source), (*workgroup).into(), *wave, *lane, site.to_string())
}

/// Shows a stop to a debugger, which answers with where to stop next.
pub(crate) fn show(debugger: &Py<PyAny>, stop: Stop<'_>) -> PyResult<()> {
    *stop.until = None;
    let arguments = (fields(&stop.site), Wave::copy_of(stop.wave), stop.lds);
    let until = Python::attach(|py| debugger.call1(py, arguments)?.extract::<Option<Until>>(py))?;
    *stop.until = until.map(Selection::from);
    Ok(())
}

#[pyclass(frozen, module = "waveproof._native")]
pub(crate) struct Writers {
    pub(crate) writers: emulator::Writers,
    pub(crate) spans: Spans,
}

#[pymethods]
impl Writers {
    /// Who last wrote so many bytes at an address of this process.
    fn last(&self, address: u64, bytes: u64) -> Option<SiteFields> {
        let (Range { start, .. }, guest) = self.spans.iter().find(|(span, _)| span.contains(&address))?;
        let first = guest + (address - start);
        self.writers.last(first..first + bytes).as_ref().map(fields)
    }
}
