//! What went wrong in guest code, and where.

use std::fmt;

use waveproof_encoding::codec;
use waveproof_semantics::ir::Space;
use waveproof_semantics::lift::LiftError;
use waveproof_semantics::{Forbidden, Target};

use crate::executor::Code;
use crate::memory::Global;
use crate::reference::{BadAccess, StepError};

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
            Cause::BudgetExhausted => f.write_str("the instruction budget is exhausted; is this an endless loop?"),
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
    /// The workgroup's position in the grid.
    pub workgroup: [u32; 3],
    /// The wave's number in its workgroup.
    pub wave: u32,
}

impl Fault {
    /// A fault of the first wave of the first workgroup, for the caller to place. `sizes` are of LDS and scratch.
    pub(crate) fn new(
        mut cause: Cause,
        pc: u64,
        code: &Code,
        target: Target,
        global: &Global,
        sizes: [u64; 2],
    ) -> Fault {
        if let Cause::OutOfBounds { space, address, nearest, .. } = &mut cause {
            let whole = |name: &str, bytes| Some(NearestBuffer { name: name.into(), address: 0, bytes });
            *nearest = match Space::ALL.into_iter().find(|known| known.name() == *space) {
                Some(Space::Lds) => whole("the workgroup's LDS", sizes[0]),
                Some(Space::Scratch) => whole("the lane's scratch", sizes[1]),
                _ => global.nearest(*address),
            };
        }
        let isa = waveproof_snapshots::isa(target.arch());
        let disassembly = code.fetch(isa, pc).ok().map(|instruction| codec(target).print(&instruction));
        Fault {
            cause,
            kernel: String::new(),
            address: pc.wrapping_sub(code.base),
            disassembly,
            workgroup: [0; 3],
            wave: 0,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  at {:#x}", self.cause, self.address)?;
        self.disassembly.iter().try_for_each(|text| write!(f, ": {text}"))?;
        let [x, y, z] = self.workgroup;
        if self.kernel.is_empty() {
            Ok(())
        } else {
            write!(f, "\n  in kernel {}, workgroup ({x}, {y}, {z}), wave {}", self.kernel, self.wave)
        }
    }
}

impl std::error::Error for Fault {}
