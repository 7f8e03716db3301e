//! Attributes, flags and attached metadata, which are all names with optional arguments.

use super::{Cursor, Module, Token};

/// In the order of the text. The name of metadata lacks its `!`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes<'t>(pub(crate) Vec<(&'t str, Cursor<'t>)>);

impl<'t> Attributes<'t> {
    pub(crate) fn get(&self, name: &str) -> Option<Cursor<'t>> {
        self.0.iter().rev().find(|(other, _)| *other == name).map(|&(_, arguments)| arguments)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The value of `"name"="value"`.
    pub(crate) fn text(&self, name: &str) -> Option<&'t str> {
        if let Token::Text(text) = self.get(name)?.peek()? { Some(text) } else { None }
    }

    pub(crate) fn is_true(&self, name: &str) -> bool {
        self.text(name) == Some("true")
    }

    pub(crate) fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.number().ok()
    }

    /// The integers among the arguments, as of `range(i32 0, 8)` or `!{i32 64, i32 1}`. There are none if one is
    /// written in another way than in decimal.
    pub(crate) fn integers(&self, name: &str) -> Option<Vec<i128>> {
        let is_type = |word: &&str| word.strip_prefix('i').is_some_and(|width| width.parse::<u32>().is_ok());
        self.get(name)?.words().filter(|word| !is_type(word)).map(|word| word.parse().ok()).collect()
    }
}

/// The attribute with a name in quotes. There is none if that could be a keyword, since `"nnan"` does not mean `nnan`.
pub(super) fn quoted<'t>(name: &'t str, value: Cursor<'t>) -> Vec<(&'t str, Cursor<'t>)> {
    let is_like_keyword = name.bytes().all(|letter| letter.is_ascii_lowercase() || letter == b'_');
    if is_like_keyword { Vec::new() } else { vec![(name, value)] }
}

impl<'t> Module<'t> {
    /// Reads attributes up to the first token that `stops`, or that can be none.
    pub(super) fn attributes(&self, cursor: &mut Cursor<'t>, stops: impl Fn(Token<'t>) -> bool) -> Attributes<'t> {
        let mut all = Attributes::default();
        while let Some(token) = cursor.peek().filter(|&token| !stops(token)) {
            let (before, _) = (*cursor, cursor.next());
            match token {
                Token::Word(name @ ("align" | "cc" | "section" | "gc")) if cursor.peek() != Some(Token::Mark('(')) => {
                    all.0.push((name, cursor.take_one()))
                }
                Token::Text(name) => {
                    let value = if cursor.eat('=') { cursor.take_one() } else { Cursor::default() };
                    all.0.extend(quoted(name, value))
                }
                Token::Word(name) if cursor.eat('=') => all.0.push((name, cursor.take_one())),
                Token::Word(name) => all.0.push((name, cursor.group('(').unwrap_or_default())),
                Token::Group(name) => all.0.extend(self.groups.get(name).into_iter().flat_map(|group| &group.0)),
                Token::Meta(name) => {
                    let node = match cursor.next() {
                        Some(Token::Meta("")) => cursor.group('{'),
                        Some(Token::Meta(id)) => self.metadata.get(id).copied(),
                        _ => None,
                    };
                    all.0.push((name, node.unwrap_or_default()));
                }
                _ => {
                    *cursor = before;
                    break;
                }
            }
        }
        all
    }
}
