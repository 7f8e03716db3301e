//! Reads LLVM IR's text form, of any recent version.
//!
//! ```text
//!  text ── lex ─► tokens ── module ─► signatures, named types, groups of attributes, metadata
//!                              └─ each body ── parse ─► statements ── terminals, grammar ─► tree
//! ```
//!
//! A word that `vocabulary` lacks, or a statement that the grammar does not cover, makes its function unknown.

mod attributes;
mod body;
mod lex;
mod module;
mod outline;
mod parse;
mod terminals;
#[cfg(test)]
mod tests;
pub(crate) mod tree;
mod types;
mod variables;
mod vocabulary;

pub(crate) use attributes::Attributes;
pub(crate) use body::Block;
pub(crate) use lex::{Cursor, Token, Tokens};
pub(crate) use module::{Function, Module, Parameter};
pub use outline::Outline;
pub(crate) use types::Ty;
pub(crate) use variables::{Variable, unescaped};
