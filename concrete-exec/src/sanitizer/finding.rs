//! What the sanitizer reports.

use std::fmt;

use crate::{Fault, Site};

/// The kind of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// A register is used before the wait for the operation that fills it.
    Wait,
    /// Nothing orders two accesses to the same bytes, or only some waves or lanes reach a barrier.
    Race,
    /// Bits that nothing wrote reach a store to global memory, an address or a branch.
    Uninitialised,
    /// A register lies beyond those that the kernel's descriptor allocates.
    RegisterRange,
}

impl FindingKind {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            FindingKind::Wait => "wait",
            FindingKind::Race => "race",
            FindingKind::Uninitialised => "uninitialised",
            FindingKind::RegisterRange => "register-range",
        }
    }
}

/// A mistake in a kernel that need not show in its results.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub kind: FindingKind,
    /// What is wrong.
    pub message: String,
    /// The instructions that take part, in the order in which they ran.
    pub sites: Vec<Site>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name(), self.message)?;
        self.sites.iter().try_for_each(|site| write!(f, "\n  {site}"))
    }
}

/// All that the sanitizer found in a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Findings {
    /// At least one finding. Each instruction or pair of them is listed once, however often it ran.
    pub list: Vec<Finding>,
    /// Whether there were more than the list takes.
    pub is_cut: bool,
    /// What the launch did, if it ran to its end. Otherwise, the fault that stopped it.
    pub end: Result<crate::Statistics, Fault>,
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        match self.list.len() {
            count if self.is_cut => write!(f, "these are the first {count} findings of more"),
            1 => write!(f, "1 finding"),
            count => write!(f, "{count} findings"),
        }?;
        self.end.as_ref().err().iter().try_for_each(|fault| write!(f, "\nthen the kernel faulted: {fault}"))
    }
}

impl std::error::Error for Findings {}
