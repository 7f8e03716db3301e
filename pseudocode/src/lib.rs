//! The language of AMD's GPU manuals: a parser, a type checker, and lowering to the IR.
//!
//! The manuals' blocks, our own helpers and errata, and users' assumptions are all in this language, which
//! `docs/language.md` describes. Checking and lowering are one pass, since most types decide what is emitted.

mod ast;
mod error;
mod expression;
mod lower;
mod module;
mod parse;
mod types;

pub use ast::{Block, Clause, Declaration};
pub use error::{Error, Span};
pub use expression::{Typed, expression, typed_expression};
pub use lower::{Context, Memory};
pub use module::Module;
pub use parse::{fingerprint, parse_block};
pub use types::{Kind, Signature, Ty};

#[cfg(test)]
mod tests;
