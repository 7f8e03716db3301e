//! An instruction as one wave ran it, for reports.

use std::fmt;

use waveproof_program::SourceLine;
use waveproof_semantics::Target;

use crate::executor::Code;

/// A workgroup's position, and a wave's number in it.
pub(crate) type Who = ([u32; 3], u32);

/// One instruction, as one wave ran it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// Its part in the report, such as `store` or `likely source`.
    pub role: &'static str,
    /// Its address, as a disassembly of the code object shows it.
    pub address: u64,
    /// The instruction.
    pub disassembly: String,
    /// Its line, then each call that it was inlined at. There are none unless it was compiled with `-g`.
    pub source: Vec<SourceLine>,
    /// The workgroup's position in the grid.
    pub workgroup: [u32; 3],
    /// The wave's number in its workgroup.
    pub wave: u32,
    /// The lane, unless the whole wave is meant.
    pub lane: Option<u32>,
}

impl Site {
    pub(crate) fn new(role: &'static str, code: &Code, target: Target, pc: u64, (workgroup, wave): Who) -> Site {
        let (disassembly, source) = (code.disassembly(target, pc).unwrap_or_default(), code.source(pc));
        Site { role, address: pc.wrapping_sub(code.base), disassembly, source, workgroup, wave, lane: None }
    }
}

/// Writes each of an instruction's lines of source on a new line, behind `indent`.
pub(crate) fn write_source(f: &mut fmt::Formatter<'_>, source: &[SourceLine], indent: &str) -> fmt::Result {
    let words = std::iter::once("from").chain(std::iter::repeat("inlined at"));
    source.iter().zip(words).try_for_each(|(line, word)| write!(f, "\n{indent}{word} {line}"))
}

/// It takes several lines, and all but the first are indented by four spaces.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Site { role, address, disassembly, source, workgroup: [x, y, z], wave, lane } = self;
        write!(f, "{role} at {address:#x}: {disassembly}")?;
        write_source(f, source, "    ")?;
        write!(f, "\n    in workgroup ({x}, {y}, {z}), wave {wave}")?;
        lane.iter().try_for_each(|lane| write!(f, ", lane {lane}"))
    }
}
