//! Compares what LLVM makes of a function before and after a change, as a reviewer has it.
//!
//! ```text
//!  two .s files ── output ─┐                ┌─ abi: arguments, results, mode ───┐
//!  two tests ───── checks ─┴─► function ────┤                                   ├─► decide ─► Review
//!                       .ll ── ll ──────────┴─ model: poison, undefined, doubts ┘     ▲
//!  two .mir files ─ mir: allocate registers, map opcodes ─────────────────────────────┘
//! ```

mod abi;
mod assembly;
mod calls;
mod changes;
mod checks;
mod code;
mod decide;
mod error;
mod function;
mod ll;
mod logic;
mod mir;
mod model;
mod options;
mod output;
mod prepare;
mod render;
mod reproduce;
mod review;
mod runs;
mod validate;

pub use checks::compare_checks;
pub use code::{Compiled, has_functions, has_several_functions};
pub use error::Error;
pub use ll::Outline;
pub use mir::{compare_mir, is_mir};
pub use options::{Options, Source};
pub use output::compare_output;
pub use reproduce::Test;
pub use review::{Finding, Review, Skipped};
pub use runs::run_lines;
pub use validate::validate;
