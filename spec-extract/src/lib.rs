//! Readers that turn AMD's GPU manuals into waveproof's snapshots.

pub mod manual;
mod read;

pub use manual::Manual;
pub use read::{ReadError, read};
