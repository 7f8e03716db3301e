//! A code object's lines of source, which are read when a report first needs them.

use std::fmt;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};

use waveproof_program::{Lines, Linked, SourceLine};

type Reader = Box<dyn FnOnce() -> Option<Mutex<Lines>> + Send>;

pub(crate) struct Source(LazyLock<Option<Mutex<Lines>>, Reader>);

impl Source {
    /// Only the layout of `linked` is used, not its bytes.
    pub(super) fn new(object: Vec<u8>, linked: Linked) -> Source {
        Source(LazyLock::new(Box::new(move || Lines::read(&object, &linked).map(Mutex::new))))
    }

    pub(crate) fn at(&self, offset: u64) -> Vec<SourceLine> {
        let at = |lines: &Mutex<Lines>| lines.lock().unwrap_or_else(PoisonError::into_inner).at(offset);
        self.0.as_ref().map(at).unwrap_or_default()
    }

    /// The parts of the code that come from a line, or were inlined there. `file` is the end of a path.
    pub(super) fn find(&self, text: &[Range<usize>], file: &str, line: u32) -> Vec<Range<u64>> {
        let is_it = |place: &SourceLine| place.line == line && std::path::Path::new(&place.file).ends_with(file);
        let dwords = text.iter().flat_map(|section| section.clone().step_by(4)).map(|offset| offset as u64);
        let mut found: Vec<_> = dwords.filter(|&at| self.at(at).iter().any(is_it)).map(|at| at..at + 4).collect();
        found.dedup_by(|next, run| {
            let continues = next.start == run.end;
            run.end = if continues { next.end } else { run.end };
            continues
        });
        found
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Source")
    }
}
