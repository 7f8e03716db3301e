//! How a job on whole files goes on, and how it ends.

/// What a job has found. The numbers are the command's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Everything is proved, or is as expected.
    Success = 0,
    /// Something is refuted, or a check has found a difference.
    Differs = 1,
    /// No difference was found, but something is not decided.
    Unknown = 3,
}

impl Outcome {
    /// A difference outweighs a doubt.
    pub(crate) fn of(differs: bool, is_unknown: bool) -> Outcome {
        match (differs, is_unknown) {
            (true, _) => Outcome::Differs,
            (_, true) => Outcome::Unknown,
            _ => Outcome::Success,
        }
    }
}

/// Hears how many things are done, of how many, and what they are, such as `functions`.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize, &str) + Sync);

/// Why a job could not be done. It prints as the place and the cause, in words that may change between releases.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);

#[doc(hidden)]
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Error(error)
    }
}

impl Error {
    /// An error of another type, or a message.
    pub(crate) fn new(cause: impl std::fmt::Display) -> Error {
        Error(anyhow::Error::msg(cause.to_string()))
    }
}
