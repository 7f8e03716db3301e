//! Rewrite rules: their language and library, proving many at once, and the optimizer that applies them.

pub mod batch;
pub mod optimize;
pub mod rules;
