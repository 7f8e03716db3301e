//! Collects findings, each once.

use rustc_hash::FxHashSet;
use waveproof_encoding::Codec;

use super::{Finding, FindingKind, Site};
use crate::executor::Code;

/// One mistake in a loop that has been unrolled can be hundreds of findings.
const MAX_FINDINGS: usize = 100;

/// A workgroup's position, and a wave's number in it.
pub(super) type Who = ([u32; 3], u32);

/// A [`Site`] before it is put into words.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub(super) role: &'static str,
    pub(super) pc: u64,
    /// Who ran it, if not the running wave.
    pub(super) who: Option<Who>,
    pub(super) lane: Option<u32>,
}

impl Spot {
    /// An instruction of the running wave as a whole.
    pub(super) fn of(role: &'static str, pc: u64) -> Spot {
        Spot { role, pc, who: None, lane: None }
    }
}

pub(super) struct Report<'a> {
    pub(super) codec: &'static Codec<'static>,
    pub(super) code: &'a Code,
    pub(super) running: Who,
    pub(super) findings: Vec<Finding>,
    pub(super) is_cut: bool,
    known: FxHashSet<(FindingKind, u64, u64)>,
}

impl<'a> Report<'a> {
    pub(super) fn new(codec: &'static Codec<'static>, code: &'a Code) -> Self {
        let (running, findings, is_cut, known) = Default::default();
        Report { codec, code, running, findings, is_cut, known }
    }

    /// Adds a finding, unless there is one for the same instructions. The last spot is where it shows.
    pub(super) fn add(&mut self, kind: FindingKind, spots: &[Spot], message: impl FnOnce() -> String) {
        let (first, last) = (spots[0].pc, spots[spots.len() - 1].pc);
        let key = match kind {
            FindingKind::Race => (kind, first.min(last), first.max(last)),
            // One wait mends every use of what an operation brings.
            FindingKind::Wait => (kind, first, first),
            _ => (kind, last, last),
        };
        if !self.known.insert(key) {
            return;
        } else if self.findings.len() == MAX_FINDINGS {
            return self.is_cut = true;
        }
        let site = |&Spot { role, pc, who, lane }: &Spot| {
            let (instruction, (workgroup, wave)) = (self.code.fetch(self.codec.isa(), pc), who.unwrap_or(self.running));
            let disassembly = instruction.map(|instruction| self.codec.print(&instruction)).unwrap_or_default();
            Site { role, address: pc.wrapping_sub(self.code.base), disassembly, workgroup, wave, lane }
        };
        self.findings.push(Finding { kind, message: message(), sites: spots.iter().map(site).collect() });
    }
}
