//! Readers that turn AMD's GPU manuals into waveproof's snapshots.

mod document;
mod extract;
pub mod manual;
mod markdown;
pub mod meanings;
mod pdf;
mod read;
pub mod tables;

pub use extract::{ExtractError, extract};
pub use manual::Manual;
pub use read::{ReadError, read};
