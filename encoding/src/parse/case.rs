//! Lines in upper case, as the manuals and other assemblers write them.

use crate::Codec;
use crate::syntax::{Cursor, is_word_byte};

impl Codec<'_> {
    /// The statement with its registers, modifiers and functions in lower case, if that changes it. Defined symbols and
    /// symbolic constants such as `WORD_1` stay as they are.
    pub(super) fn in_lower_case(&self, cursor: Cursor<'_>) -> Option<String> {
        let (text, mut folded) = (cursor.rest(), String::new());
        if !text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return None;
        }
        let is_word = |c: char| u8::try_from(c).is_ok_and(is_word_byte);
        let (mut rest, mut depth) = (text, 0);
        while let Some(start) = rest.find(is_word) {
            let (gap, word) = rest.split_at(start);
            let (word, after) = word.split_at(word.find(|c| !is_word(c)).unwrap_or(word.len()));
            depth += gap.matches(['(', '[']).count() as isize - gap.matches([')', ']']).count() as isize;
            let lower = word.to_ascii_lowercase();
            let is_value =
                (depth > 0 || gap.trim_end().ends_with(':') && !gap.contains("::")) && !after.starts_with('(');
            let is_register = || self.parse_register(&lower).is_ok() || after.starts_with('[');
            let is_symbol = || cursor.scope.and_then(|scope| scope.lookup(word)).is_some_and(|value| !value.pending);
            folded
                .extend([gap, if lower == word || is_value && !is_register() || is_symbol() { word } else { &lower }]);
            rest = after;
        }
        Some(folded + rest).filter(|folded| folded != text)
    }
}
