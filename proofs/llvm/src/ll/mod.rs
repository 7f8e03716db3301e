//! Reads LLVM IR's text form, of any recent version, as far as signatures. A body stays a run of tokens.

mod attributes;
mod lex;
mod module;
mod types;
mod vocabulary;

pub(crate) use attributes::Attributes;
pub(crate) use lex::{Cursor, Token, Tokens};
pub(crate) use module::{Function, Module};
pub(crate) use types::Ty;
