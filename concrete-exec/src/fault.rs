//! What went wrong in guest code, and where.

use std::fmt;

use waveproof_program::SourceLine;
use waveproof_semantics::ir::Space;
use waveproof_semantics::lift::LiftError;
use waveproof_semantics::{Forbidden, Target};

use crate::executor::Code;
use crate::memory::HEAP;
use crate::reference::{BadAccess, StepError};
use crate::site::write_source;

/// The buffer that a bad address is closest to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NearestBuffer {
    /// Which it is, such as `argument 2`.
    pub name: String,
    /// Its first address.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
}

/// Why a wave cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// An access outside every buffer, the LDS or the scratch that the kernel has, or a misaligned atomic.
    #[non_exhaustive]
    OutOfBounds {
        /// `global`, `lds` or `scratch`.
        space: &'static str,
        /// Its first byte.
        address: u64,
        /// Its size.
        bytes: u8,
        /// The lane that made it, unless it is a scalar access.
        lane: Option<u32>,
        /// The nearest buffer, or else the LDS or the scratch.
        nearest: Option<NearestBuffer>,
    },
    /// The bytes are no instruction, the instruction has no meaning here, or it is a forbidden form. The text says which.
    Undefined(String),
    /// The wave jumped to an address that holds no code.
    OutsideCode,
    /// The wave waits at a barrier that no wave will complete.
    Deadlock,
    /// The workgroup has used up its budget of instructions.
    BudgetExhausted,
    /// Every workgroup that runs has come back to a state that it was in, and so has memory.
    #[non_exhaustive]
    Endless {
        /// How many workgroups have not started, because too many others wait.
        unstarted: u64,
    },
    /// The wave has trapped, as it does when an assertion fails.
    #[non_exhaustive]
    Trapped {
        /// The first thing that its workgroup printed on standard error.
        message: Option<String>,
    },
    /// The kernel needs something of a runtime that this one lacks. The text says what.
    Unsupported(String),
}

impl Cause {
    /// Says which memory a bad access was close to. `sizes` are of LDS and scratch, and `global` searches the rest.
    pub(crate) fn placed(mut self, sizes: [u64; 2], global: impl FnOnce(u64) -> Option<NearestBuffer>) -> Cause {
        if let Cause::OutOfBounds { space, address, nearest, .. } = &mut self {
            let whole = |name: &str, bytes| Some(NearestBuffer { name: name.into(), address: 0, bytes });
            *nearest = match Space::ALL.into_iter().find(|known| known.name() == *space) {
                Some(Space::Lds) => whole("the workgroup's LDS", sizes[0]),
                Some(Space::Scratch) => whole("the lane's scratch", sizes[1]),
                _ if *address >> 32 == HEAP.into() => {
                    return Cause::Unsupported("`malloc` and `new` are not supported in a kernel".into());
                }
                _ => global(*address),
            };
        }
        self
    }
}

impl From<BadAccess> for Cause {
    fn from(BadAccess { access, lane, address }: BadAccess) -> Cause {
        let (space, lane) = (access.space.name(), access.per_lane.then_some(lane));
        Cause::OutOfBounds { space, address, bytes: access.bytes, lane, nearest: None }
    }
}

impl From<LiftError> for Cause {
    fn from(error: LiftError) -> Cause {
        Cause::Undefined(error.to_string())
    }
}

impl From<Forbidden> for Cause {
    fn from(row: Forbidden) -> Cause {
        Cause::Undefined(row.describe())
    }
}

impl From<StepError> for Cause {
    fn from(error: StepError) -> Cause {
        match error {
            StepError::Lift(error) => error.into(),
            StepError::Access(access) => access.into(),
            StepError::Forbidden(row) => row.into(),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::OutOfBounds { space, address, bytes, lane, nearest } => {
                let who = lane.map_or("a scalar access".into(), |lane| format!("lane {lane}"));
                let inside = |near: &&NearestBuffer| {
                    address
                        .checked_sub(near.address)
                        .is_some_and(|at| at < near.bytes.saturating_sub(u64::from(*bytes) - 1))
                };
                let what =
                    if nearest.as_ref().filter(inside).is_some() { "a misaligned atomic" } else { "out of bounds" };
                write!(f, "{what}: {who} reaches {bytes} bytes of {space} memory at {address:#x}")?;
                match nearest {
                    Some(NearestBuffer { name, address: start, bytes }) => {
                        write!(
                            f,
                            ", which is at offset {} of {name} ({bytes} bytes)",
                            i128::from(*address) - i128::from(*start)
                        )
                    }
                    None => f.write_str(", and there is no buffer"),
                }
            }
            Cause::Undefined(why) => write!(f, "undefined instruction: {why}"),
            Cause::OutsideCode => f.write_str("the wave has left the code"),
            Cause::Deadlock => {
                f.write_str("this barrier cannot complete: a wave waits without every other having signalled")
            }
            Cause::BudgetExhausted => f.write_str(
                "the instruction budget is exhausted; if this is no endless loop, raise it with --budget, `budget` or \
                 WAVEPROOF_BUDGET",
            ),
            Cause::Endless { unstarted: 0 } => {
                f.write_str("an endless loop: the registers and memory are again as they were, and nothing else runs")
            }
            Cause::Endless { unstarted } => write!(
                f,
                "an endless wait: more workgroups wait than a GPU would hold, so the other {unstarted} cannot start"
            ),
            Cause::Trapped { message: None } => f.write_str("the kernel trapped"),
            Cause::Trapped { message: Some(message) } => write!(f, "the kernel trapped: {message}"),
            Cause::Unsupported(what) => f.write_str(what),
        }
    }
}

/// A fault of guest code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub cause: Cause,
    /// The kernel's name; empty for a snippet.
    pub kernel: String,
    /// The instruction's address, as a disassembly of the code object shows it.
    pub address: u64,
    /// The instruction, if the bytes there are one.
    pub disassembly: Option<String>,
    /// Its line, then each call that it was inlined at. There are none unless it was compiled with `-g`.
    pub source: Vec<SourceLine>,
    /// The workgroup's position in the grid.
    pub workgroup: [u32; 3],
    /// The wave's number in its workgroup.
    pub wave: u32,
}

impl Fault {
    /// A fault of the first wave of the first workgroup, for the caller to place.
    pub(crate) fn new(cause: Cause, pc: u64, code: &Code, target: Target) -> Fault {
        Fault {
            cause,
            kernel: String::new(),
            address: pc.wrapping_sub(code.base),
            disassembly: code.disassembly(target, pc),
            source: code.source(pc),
            workgroup: [0; 3],
            wave: 0,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  at {:#x}", self.cause, self.address)?;
        self.disassembly.iter().try_for_each(|text| write!(f, ": {text}"))?;
        write_source(f, &self.source, "  ")?;
        let [x, y, z] = self.workgroup;
        if self.kernel.is_empty() {
            Ok(())
        } else {
            write!(f, "\n  in kernel {}, workgroup ({x}, {y}, {z}), wave {}", self.kernel, self.wave)
        }
    }
}

impl std::error::Error for Fault {}
