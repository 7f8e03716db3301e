//! The fast executor, compiled from the same IR as everything else.
//!
//! ```text
//! instructions ─ lift ─► graph ─ lower ─► operations on dwords ─ schedule ─► program ─ kernels ─► a whole wave at a time
//! ```
//!
//! A block is lifted once for each MODE, and once more if EXEC is full, so that both fold away with the modifiers and
//! the constants. Values are split into planes of one dword a lane. A uniform value is kept as a vector of copies, which
//! lets every operation take uniform and per-lane arguments alike by stepping through them with a stride of 0 or 1.

mod access;
mod arena;
mod atomics;
mod batches;
mod blocks;
mod dots;
mod doubles;
mod elementary;
mod emit;
mod floats;
mod frame;
mod function;
mod fusion;
mod host;
mod integers;
mod kernels;
mod lower;
mod probes;
mod program;
mod registers;
mod rounding;
mod schedule;
mod shadow;
mod singles;
mod survey;
mod tiles;
mod updates;
mod wide;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use blocks::{FastEngine, Flavor};
pub use function::Function;
