//! Collects findings, each once.

use rustc_hash::FxHashSet;
use waveproof_encoding::Codec;
use waveproof_semantics::Target;

use super::{Finding, FindingKind};
use crate::executor::Code;
use crate::site::{Site, Who};

/// One mistake in a loop that has been unrolled can be hundreds of findings.
const MAX_FINDINGS: usize = 100;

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
    target: Target,
    pub(super) code: &'a Code,
    pub(super) running: Who,
    pub(super) findings: Vec<Finding>,
    pub(super) is_cut: bool,
    known: FxHashSet<(FindingKind, u64, u64)>,
}

impl<'a> Report<'a> {
    pub(super) fn new(target: Target, code: &'a Code) -> Self {
        let (running, findings, is_cut, known) = Default::default();
        Report { codec: waveproof_encoding::codec(target), target, code, running, findings, is_cut, known }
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
        let site = |&Spot { role, pc, who, lane }: &Spot| Site {
            lane,
            ..Site::new(role, self.code, self.target, pc, who.unwrap_or(self.running))
        };
        self.findings.push(Finding { kind, message: message(), sites: spots.iter().map(site).collect() });
    }
}
