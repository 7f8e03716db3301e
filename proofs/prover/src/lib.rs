//! Proves two sequences of AMD GPU instructions equal, or finds an input on which they differ.
//!
//! ```text
//!                                                                             ┌─► proved, and what it relies on
//!  two sequences, Terms ──► Comparison ── run ──► outputs ──► goal ── ladder ─┼─► witness: shrink, replay ─► refuted
//!                                                                             └─► unknown, and why
//! ```
//!
//! ```
//! use waveproof_prover::{Comparison, Program, Prover, Side, Verdict};
//! use waveproof_semantics::{Arch, Mode};
//!
//! let target = "rdna3".parse::<Arch>().unwrap().into();
//! let before = Program::parse(target, "before", "v_lshlrev_b32 v3, v1, v0\nv_add_nc_u32 v4, v3, v2")?;
//! let after = Program::parse(target, "after", "v_lshl_add_u32 v4, v0, v1, v2")?;
//! let mut comparison = Comparison::new(target, Mode::default());
//! comparison.live_out("v4")?;
//!
//! let semantics = waveproof_snapshots::semantics(comparison.target.arch());
//! let report = Prover::default().compare(&comparison, &Side::new(semantics, &before), &Side::new(semantics, &after))?;
//! assert!(matches!(report.verdict, Verdict::Proved(_)));
//! # Ok::<(), waveproof_prover::Error>(())
//! ```

mod attempt;
mod behaviour;
mod coherence;
mod comparison;
mod error;
mod explain;
mod fixed;
mod footprint;
mod goal;
mod induction;
mod ladder;
pub mod names;
mod ordered;
mod outputs;
pub mod parallel;
mod preset;
mod program;
mod prover;
mod question;
mod reliance;
mod render;
mod report;
mod run;
mod schedule;
mod surroundings;
mod symbols;
mod terms;
mod timing;
mod trial;
mod typing;
mod waves;
mod witness;

pub use behaviour::{Behaviour, CacheOperation, Ending, Location, Ordering};
pub use comparison::{Comparison, DeadMemory, Equality, Hazards, LiveBits, Permission, Readable, Side, StoredFloat};
pub use error::Error;
pub use fixed::FixedMemory;
pub use preset::Preset;
pub use program::{Program, Statement, inline_constants, read_text};
pub use prover::Prover;
pub use render::Advice;
pub use report::{Counterexample, Exclusion, Reading, Refutation, Reliance, Report, Rung, TraceLine, Verdict};
pub use run::{Carried, Contract, Detour, OpenLoop};
pub use schedule::{Rounds, Schedule};
pub use symbols::Symbols;
pub use terms::Terms;
pub use trial::{Trial, Tried};
pub use waveproof_smt::Solver;
pub use waves::Platform;
pub use witness::{Generator, Plan, Sample};
