//! Concrete inputs: finding one on which the sides differ, shrinking it, and replaying it.

mod counterexample;
mod evaluate;
mod generate;
mod present;
mod replay;
mod search;
mod shrink;

pub(crate) use counterexample::{Findings, counterexample};
pub use evaluate::{Plan, Sample};
pub use generate::Generator;
use generate::Random;
pub(crate) use search::{Difference, Search};
