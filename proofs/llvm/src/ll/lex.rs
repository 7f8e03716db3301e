//! Tokens, and a cursor over them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'t> {
    /// A keyword or a number.
    Word(&'t str),
    /// `%name`
    Local(&'t str),
    /// `@name`
    Global(&'t str),
    /// `!name`, where the name may be empty.
    Meta(&'t str),
    /// `#0`
    Group(&'t str),
    /// A string, without its quotes.
    Text(&'t str),
    Mark(char),
}

pub(crate) struct Tokens<'t> {
    pub(super) tokens: Vec<Token<'t>>,
    /// The line of each, from 1.
    pub(super) lines: Vec<usize>,
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._$-+".contains(c)
}

/// A quoted or plain name, and what follows it.
fn name(text: &str) -> (&str, &str) {
    match text.strip_prefix('"') {
        Some(rest) => rest.split_once('"').unwrap_or((rest, "")),
        None => text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len())),
    }
}

impl<'t> Tokens<'t> {
    /// The tokens of each line that has any.
    pub(crate) fn by_line(&self) -> impl Iterator<Item = &[Token<'t>]> {
        let mut rest = &self.tokens[..];
        self.lines.chunk_by(|a, b| a == b).filter_map(move |line| rest.split_off(..line.len()))
    }

    /// Like [`Tokens::by_line`], but a line goes on while a bracket is open.
    pub(super) fn by_statement(&self) -> impl Iterator<Item = &[Token<'t>]> {
        let (mut lines, mut rest) = (self.by_line(), &self.tokens[..]);
        std::iter::from_fn(move || {
            let (mut length, mut depth) = (0, 0);
            while length == 0 || depth > 0 {
                let line = lines.next()?;
                (length, depth) = (length + line.len(), depth + line.iter().map(|it| it.nesting()).sum::<isize>());
            }
            rest.split_off(..length)
        })
    }

    pub(crate) fn new(text: &'t str) -> Self {
        let (mut tokens, mut lines, mut line, mut rest) = (Vec::new(), Vec::new(), 1, text);
        while let Some(first) = rest.chars().next() {
            let after = &rest[first.len_utf8()..];
            let named = |make: fn(&'t str) -> Token<'t>, text| {
                let (name, next) = name(text);
                (Some(make(name)), next)
            };
            let (token, next) = match first {
                ';' => (None, &after[after.find('\n').unwrap_or(after.len())..]),
                '/' if let Some(comment) = after.strip_prefix('*') => {
                    (None, comment.split_once("*/").map_or("", |(_, next)| next))
                }
                '%' => named(Token::Local, after),
                '@' => named(Token::Global, after),
                '!' => named(Token::Meta, after),
                '#' => named(Token::Group, after),
                '"' => named(Token::Text, rest),
                _ if is_word(first) => named(Token::Word, rest),
                _ if first.is_whitespace() => (None, rest.trim_start()),
                _ => (Some(Token::Mark(first)), after),
            };
            lines.extend(token.map(|_| line));
            tokens.extend(token);
            line += rest[..rest.len() - next.len()].matches('\n').count();
            rest = next;
        }
        Tokens { tokens, lines }
    }
}

/// The tokens that are yet to be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cursor<'t>(pub(crate) &'t [Token<'t>]);

impl Token<'_> {
    /// 1 for an opening bracket, and -1 for a closing one.
    pub(super) fn nesting(self) -> isize {
        match self {
            Token::Mark('(' | '[' | '{' | '<') => 1,
            Token::Mark(')' | ']' | '}' | '>') => -1,
            _ => 0,
        }
    }
}

impl<'t> Cursor<'t> {
    pub(crate) fn peek(&self) -> Option<Token<'t>> {
        self.0.first().copied()
    }

    pub(super) fn next(&mut self) -> Option<Token<'t>> {
        self.0.split_off_first().copied()
    }

    pub(super) fn eat(&mut self, mark: char) -> bool {
        self.peek() == Some(Token::Mark(mark)) && self.next().is_some()
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.peek() == Some(Token::Word(word)) && self.next().is_some()
    }

    /// Takes the next token, if there is one, as a run of its own.
    pub(super) fn take_one(&mut self) -> Cursor<'t> {
        Cursor(self.0.split_off(..1).unwrap_or_default())
    }

    pub(super) fn number(&mut self) -> Result<u64, String> {
        match self.next() {
            Some(Token::Word(word)) if let Ok(number) = word.parse() => Ok(number),
            _ => Err("expected a number".into()),
        }
    }

    /// Takes what lies between this opening bracket and its partner, if the bracket comes next and has one.
    pub(super) fn group(&mut self, open: char) -> Option<Cursor<'t>> {
        self.peek().filter(|&token| token == Token::Mark(open) && token.nesting() == 1)?;
        let mut depth = 0;
        let close = self.0.iter().position(|token| {
            depth += token.nesting();
            depth == 0
        })?;
        let inside = Cursor(&self.0[1..close]);
        self.0 = &self.0[close + 1..];
        Some(inside)
    }

    /// The runs between the commas that are outside all brackets.
    pub(crate) fn items(self) -> impl Iterator<Item = Cursor<'t>> {
        let mut depth = 0;
        let splits = self.0.split(move |&token| {
            depth += token.nesting();
            depth == 0 && token == Token::Mark(',')
        });
        splits.filter(|item| !item.is_empty()).map(Cursor)
    }

    pub(crate) fn globals(self) -> impl Iterator<Item = &'t str> {
        self.0.iter().filter_map(|token| if let Token::Global(name) = token { Some(*name) } else { None })
    }

    pub(crate) fn words(self) -> impl Iterator<Item = &'t str> {
        self.0.iter().filter_map(|token| if let Token::Word(word) = token { Some(*word) } else { None })
    }
}
