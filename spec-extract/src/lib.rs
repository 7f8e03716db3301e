//! Readers that turn AMD's GPU manuals into waveproof's snapshots.

mod document;
pub mod manual;
mod markdown;
mod pdf;
mod read;
pub mod tables;

pub use manual::Manual;
pub use read::{ReadError, read};
