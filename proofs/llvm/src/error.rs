//! Reviews that cannot be made.

/// Why there are no verdicts at all. A function that cannot be decided is not among these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A line of a file is wrong.
    #[error("{file}:{line}: {message}")]
    Syntax {
        /// The file.
        file: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong.
        message: String,
    },
    /// The files leave nothing to compare, or do not say for which target.
    #[error("{0}")]
    Question(String),
    /// An assumption or a live-out is wrong.
    #[error("in `{0}`: {1}")]
    Function(String, waveproof_prover::Error),
}
