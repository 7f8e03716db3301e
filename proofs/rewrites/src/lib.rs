//! Rewrite rules: their language and library, proving many at once, the optimizer that applies them, and the search for
//! new rules and for the assumptions that a rule needs.

pub mod batch;
mod cases;
mod cost;
pub mod discover;
mod infer;
pub mod optimize;
pub mod rules;
pub mod suggest;
