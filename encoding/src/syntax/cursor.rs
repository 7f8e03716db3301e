//! A position in one statement, with the small steps that all parsers share.

use super::Scope;
use crate::{AsmError, Problem, Span};

/// A position in one statement. Copy it to try something and go back.
#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    /// The whole text up to the end of the statement, so that spans are offsets into the file.
    text: &'t str,
    at: usize,
    pub(crate) scope: Option<&'t dyn Scope>,
}

/// A line up to its comment, which starts with `;` or `//`, or with `#` at the start.
pub fn without_comment(line: &str) -> &str {
    let (bytes, mut quoted, mut at) = (line.as_bytes(), false, 0);
    if line.trim_ascii_start().starts_with('#') {
        return "";
    }
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' if quoted => at += 1,
            b';' if !quoted => return &line[..at],
            b'/' if !quoted && bytes.get(at + 1) == Some(&b'/') => return &line[..at],
            _ => {}
        }
        at += 1;
    }
    line
}

/// Whether a byte may be part of a name that has no quotes.
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

impl<'t> Cursor<'t> {
    /// A cursor at this offset of a text, which ends where the statement does.
    pub fn new(text: &'t str, at: usize) -> Self {
        Cursor { text, at, scope: None }
    }

    /// The same position, with symbols.
    pub fn with_scope(self, scope: &'t dyn Scope) -> Self {
        Cursor { scope: Some(scope), ..self }
    }

    /// Where the next token starts.
    #[inline]
    pub fn start(&self) -> usize {
        let mut at = self.at;
        while self.text.as_bytes().get(at).is_some_and(u8::is_ascii_whitespace) {
            at += 1;
        }
        at
    }

    /// The text from the next token on.
    #[inline]
    pub fn rest(&self) -> &'t str {
        &self.text[self.start()..]
    }

    /// Moves past the spaces and then this many bytes, which must end on a character.
    #[inline]
    pub fn skip(&mut self, length: usize) {
        self.at = self.start() + length;
    }

    /// The next token's first byte; 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.start()).copied().unwrap_or(0)
    }

    /// Whether only spaces are left.
    pub fn at_end(&self) -> bool {
        self.start() == self.text.len()
    }

    /// Takes this byte, if it stands here.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let start = self.start();
        let found = self.text.as_bytes().get(start) == Some(&byte);
        if found {
            self.at = start + 1;
        }
        found
    }

    /// Takes text that follows without a space.
    pub(crate) fn eat_attached(&mut self, text: &str) -> bool {
        let found = self.text[self.at..].starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Takes this byte, which must stand here.
    pub fn expect(&mut self, byte: u8, what: &'static str) -> Result<(), AsmError> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(what)) }
    }

    /// Takes a name or a number; empty if none stands here.
    #[inline]
    pub fn word(&mut self) -> &'t str {
        let start = self.start();
        let length = self.text.as_bytes()[start..].iter().take_while(|&&byte| is_word_byte(byte)).count();
        if length > 0 {
            self.at = start + length;
        }
        &self.text[start..start + length]
    }

    /// Takes a symbol's name, which may be quoted.
    pub fn symbol(&mut self) -> &'t str {
        self.quoted().unwrap_or_else(|| self.word())
    }

    /// Takes text in double quotes, and gives it with its escapes as they are.
    pub fn quoted(&mut self) -> Option<&'t str> {
        let (inside, mut escaped) = (self.rest().strip_prefix('"')?, false);
        let ends = |byte| {
            let was_escaped = escaped;
            escaped = byte == b'\\' && !was_escaped;
            byte == b'"' && !was_escaped
        };
        let length = inside.bytes().position(ends)?;
        self.skip(length + 2);
        Some(&inside[..length])
    }

    /// Takes this word, if it stands here.
    #[inline]
    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        let after = self.rest().as_bytes().strip_prefix(word.as_bytes());
        let found = after.is_some_and(|after| !after.first().is_some_and(|&byte| is_word_byte(byte)));
        if found {
            self.skip(word.len());
        }
        found
    }

    /// Takes `name(`, if it stands here.
    #[inline]
    pub(crate) fn eat_call(&mut self, name: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat_word(name) && ahead.eat(b'(');
        if found {
            *self = ahead;
        }
        found
    }

    /// Takes a word that is a prefix and then one of the names, and gives the name's number.
    pub(crate) fn eat_name<'n>(
        &mut self,
        prefix: &str,
        names: impl IntoIterator<Item = (u32, &'n str)>,
    ) -> Option<u32> {
        let mut ahead = *self;
        let word = ahead.word().strip_prefix(prefix).filter(|word| !word.is_empty())?;
        let (number, _) = names.into_iter().find(|(_, name)| *name == word)?;
        *self = ahead;
        Some(number)
    }

    /// Like `eat_name`, for names that are numbered from 0 and of which one must stand here.
    pub(crate) fn choice(&mut self, prefix: &str, names: &[&str], what: &'static str) -> Result<u32, AsmError> {
        self.eat_name(prefix, (0..).zip(names.iter().copied())).ok_or_else(|| self.expected(what))
    }

    /// From `start` to what was last taken.
    pub fn since(&self, start: usize) -> Span {
        Span::new(start, self.at.max(start))
    }

    pub(crate) fn text_since(&self, start: usize) -> &'t str {
        &self.text[start..self.at]
    }

    /// The text up to the next space or comma.
    pub fn token(&self) -> Span {
        let length = self.rest().bytes().take_while(|&byte| !byte.is_ascii_whitespace() && byte != b',').count();
        Span::new(self.start(), self.start() + length)
    }

    /// The error that something else should stand here.
    pub fn expected(&self, what: &'static str) -> AsmError {
        Problem::Expected(what).at(self.token())
    }

    pub(crate) fn expected_since(&self, start: usize, what: &'static str) -> AsmError {
        if self.at > start { Problem::Expected(what).at(self.since(start)) } else { self.expected(what) }
    }
}
