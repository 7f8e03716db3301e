//! A fuzz target for each kind of input. `scripts/fuzz` runs them under libFuzzer, and the tests run a seeded sample.
//!
//! A target reads its input as the product does, and then uses what it got. It must neither panic nor hang.

mod targets;
#[cfg(test)]
mod tests;

pub use targets::TARGETS;

/// One kind of input.
pub struct Target {
    /// What `scripts/fuzz` calls it.
    pub name: &'static str,
    /// Valid inputs to start from, all of them our own.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Tries an input, and tells whether it was taken or refused.
    pub run: fn(&[u8]) -> bool,
}
