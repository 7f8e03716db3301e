//! Global variables.

use super::tree::Operand;
use super::{Attributes, Cursor, Module, Token, Ty};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable<'t> {
    /// Its linkage and the like, from before its type and from after its value.
    pub(crate) attributes: Attributes<'t>,
    pub(crate) space: u32,
    pub(crate) is_constant: bool,
    pub(crate) ty: Ty,
    /// There is none if another file defines it.
    pub(crate) initial: Option<Operand<'t>>,
    pub(crate) alignment: u64,
}

/// The bytes of a string, in which `\XX` is one byte in hexadecimal.
pub(crate) fn unescaped(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        let digits = after.get(..2).and_then(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 16).ok());
        let (byte, length) = match (first, digits) {
            (b'\\', Some(byte)) => (byte, 2),
            (b'\\', None) if after.starts_with(b"\\") => (b'\\', 1),
            _ => (first, 0),
        };
        bytes.push(byte);
        rest = &after[length..];
    }
    bytes
}

impl<'t> Module<'t> {
    /// Reads what follows `@name =`.
    pub(super) fn variable(&self, mut rest: Cursor<'t>) -> Result<Variable<'t>, String> {
        let mut attributes = self.attributes(&mut rest, |token| matches!(token, Token::Word("global" | "constant")));
        let is_constant = rest.eat_word("constant");
        if !is_constant && !rest.eat_word("global") {
            return Err("an alias".into());
        }
        let mut items = rest.items();
        let (mut first, space) = (items.next().unwrap_or_default(), attributes.number("addrspace").unwrap_or(0));
        let (whole, ty) = (first, self.ty(&mut first)?);
        let initial = match first.peek() {
            None | Some(Token::Group(_)) => None,
            _ => Some(self.constant(whole).ok_or("a value of this form")?.operand),
        };
        items.for_each(|mut item| attributes.0.extend(self.attributes(&mut item, |_| false).0));
        let alignment = attributes.number("align").unwrap_or(ty.alignment()).clamp(1, 1 << 31);
        let space = u32::try_from(space).map_err(|_| "such an address space")?;
        Ok(Variable { attributes, space, is_constant, ty, initial, alignment })
    }
}
