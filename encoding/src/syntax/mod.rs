//! The lowest layer of the syntax: tokens, expressions and numbers. An assembler of whole files shares it.

mod cursor;
mod expression;
mod text;
mod value;

pub use cursor::{Cursor, is_word_byte, without_comment};
pub(crate) use expression::{FUNCTIONS, Number};
pub(crate) use text::Text;
pub use value::{Anchor, Fixup, Scope, Value};
