//! Questions that cannot be asked.

/// Why there is no verdict at all. An instruction without a definition is not among these: it gives "unknown".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A line of assembly or of a rule file is wrong.
    #[error("{file}:{line}: {message}")]
    Syntax {
        /// The file, or what stands for it.
        file: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong.
        message: String,
    },
    /// An assumption or a computed constant is wrong.
    #[error("in `{text:.200}` at column {column}: {message}")]
    Expression {
        /// The expression.
        text: String,
        /// The column, from 1.
        column: usize,
        /// What is wrong.
        message: String,
    },
    /// A live-out names no register or part of one.
    #[error("`{0}` is not a register or a part of one; write v1, s[2:3], vcc, scc, v0.l, v1[7:0] or v2.f32")]
    LiveOut(String),
    /// A live-out is a register that no instruction names.
    #[error("neither side reads or writes the live-out `{0}`; correct it, or leave it out")]
    IdleLiveOut(String),
    /// One side is for wave32, and the other for wave64.
    #[error("the sides are for different wave sizes")]
    MixedWaves,
    /// A side has no instruction.
    #[error("{0} has no instruction; write `s_nop 0` to mean nothing")]
    Empty(String),
    /// No state satisfies the assumptions, so anything would be proved.
    #[error("the assumptions contradict each other, so a proof would be vacuous: {0}")]
    Contradiction(String),
    /// Neither side changes anything that is compared.
    #[error("neither side writes anything that is live, so a proof would be vacuous")]
    NothingToCompare,
    /// There is no rule, or none for the targets that were chosen.
    #[error("no rule applies on the chosen targets, so nothing was proved")]
    NothingApplies,
    /// An input is beyond a limit in `docs/limits.md`. The text says which.
    #[error("{0}")]
    TooLarge(String),
}
