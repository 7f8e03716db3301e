//! An operand, the value of a modifier, or the expression of a directive, as a tree.
//!
//! ```text
//!  term = node*
//!  node = placeholder | name | number | ".l" | "(" term ")" | any other character
//!  placeholder = "%" name [".lo" | ".hi" | ".[" index "]" | ".[" first ":" last "]"]
//! ```
//!
//! Operators stay in a row, as symbols. How they bind depends on who reads the term in the end: the assembler has
//! LLVM's precedence, and expressions of constants have the manuals'. A term prints as it was written, spaces included,
//! since messages quote it and count its columns.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use waveproof_semantics::Arch;
use waveproof_semantics::ir::Reg;

/// Parentheses that lie deeper stay symbols, so that no walk of a tree can overflow the stack.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Term(pub(super) Vec<Node>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Node {
    Placeholder(Placeholder),
    /// The registers that a placeholder was given.
    Registers {
        first: Reg,
        last: Reg,
        arch: Arch,
    },
    /// A constant, a function, a suffix, a label or a real register.
    Name(String),
    /// A word that starts with a digit, such as `0xFF` or `64'U`.
    Number(String),
    /// `.l`, which a target without 16-bit registers does not write.
    LowHalf,
    /// What stands between a pair of parentheses.
    Group(Term),
    /// An operator, a space, a bracket, or a parenthesis without a partner.
    Symbol(char),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Placeholder {
    /// With its `%`.
    pub(super) name: String,
    pub(super) part: Option<Part>,
}

/// Some of the registers of a wide placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Low,
    High,
    One(u8),
    Run(u8, u8),
}

impl Part {
    /// The part that a text starts with, and the text after it.
    fn parse(text: &str) -> Option<(Part, &str)> {
        for (suffix, part) in [(".lo", Part::Low), (".hi", Part::High)] {
            if let Some(rest) = text.strip_prefix(suffix) {
                return (!rest.starts_with(|c: char| c.is_alphanumeric() || c == '_')).then_some((part, rest));
            }
        }
        let (range, rest) = text.strip_prefix(".[")?.split_once(']')?;
        let part = match range.split_once(':') {
            Some((first, last)) => Part::Run(first.parse().ok()?, last.parse().ok()?),
            None => Part::One(range.parse().ok()?),
        };
        let (first, last) = part.bounds();
        (first <= last && last < 32).then_some((part, rest))
    }

    /// Its first register and its last, counted from the placeholder's first.
    pub(super) fn bounds(self) -> (u8, u8) {
        match self {
            Part::Low => (0, 0),
            Part::High => (1, 1),
            Part::One(index) => (index, index),
            Part::Run(first, last) => (first, last),
        }
    }

    /// The fewest registers that a placeholder with this part has.
    pub(super) fn least_dwords(self) -> u8 {
        if self == Part::Low { 2 } else { self.bounds().1 + 1 }
    }
}

/// The length of the word that a text starts with: a number, or a name with any leading `%` or `$`.
fn word_length(text: &[u8]) -> Option<usize> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let first = text.first()?;
    let is_marked = b"%$".contains(first) && text.get(1).is_some_and(|next| is_word(next) && !next.is_ascii_digit());
    // An apostrophe belongs to a sized type or number, as in `64'U`.
    let goes_on = |byte: &&u8| is_word(byte) || **byte == b'\'' && first.is_ascii_digit();
    (is_marked || is_word(first)).then(|| 1 + text[1..].iter().take_while(goes_on).count())
}

/// Where the words of a text are.
pub(super) fn words(text: &str) -> Vec<Range<usize>> {
    let (mut words, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let length = word_length(&text.as_bytes()[at..]);
        words.extend(length.map(|length| at..at + length));
        at += length.unwrap_or(1);
    }
    words
}

/// The node that a text starts with, and the text after it. A parenthesis is still a symbol here.
fn token(text: &str) -> Option<(Node, &str)> {
    let first = text.chars().next()?;
    let Some((word, rest)) = word_length(text.as_bytes()).map(|length| text.split_at(length)) else {
        let is_half = text.starts_with(".l") && word_length(&text.as_bytes()[1..]) == Some(1);
        return Some(if is_half {
            (Node::LowHalf, &text[2..])
        } else {
            (Node::Symbol(first), &text[first.len_utf8()..])
        });
    };
    Some(match first {
        '%' => {
            let (part, after) = Part::parse(rest).unzip();
            (Node::Placeholder(Placeholder { name: word.into(), part }), after.unwrap_or(rest))
        }
        '0'..='9' => (Node::Number(word.into()), rest),
        _ => (Node::Name(word.into()), rest),
    })
}

impl Term {
    /// Any text is a term. Whether it means something is for the assembler or the expression language to say.
    pub(super) fn parse(mut text: &str) -> Term {
        // `open` has the position in `nodes` of each parenthesis that waits for its partner.
        let (mut nodes, mut open) = (Vec::new(), Vec::new());
        while let Some((node, rest)) = token(text) {
            text = rest;
            if node == Node::Symbol('(') {
                open.push(nodes.len());
            } else if node == Node::Symbol(')')
                && let Some(start) = open.pop()
                && open.len() < MAX_DEPTH
            {
                let inner = nodes.split_off(start + 1);
                nodes[start] = Node::Group(Term(inner));
                continue;
            }
            nodes.push(node);
        }
        Term(nodes)
    }

    pub(super) fn number(spelling: impl ToString) -> Term {
        Term(vec![Node::Number(spelling.to_string())])
    }

    /// Whether it is this name and nothing else.
    pub(super) fn is_name(&self, name: &str) -> bool {
        matches!(&self.0[..], [Node::Name(own)] if own == name)
    }

    /// What stands in `function(...)`, if that is the whole term.
    pub(super) fn argument(&self, function: &str) -> Option<&Term> {
        let [Node::Name(name), gap @ .., Node::Group(inner)] = &self.0[..] else { return None };
        (name == function && gap.iter().all(Node::is_space)).then_some(inner)
    }

    /// Without the spaces at its ends.
    pub(super) fn trimmed(&self) -> Term {
        let start = self.0.iter().take_while(|node| node.is_space()).count();
        let spaces = self.0[start..].iter().rev().take_while(|node| node.is_space()).count();
        Term(self.0[start..self.0.len() - spaces].to_vec())
    }

    /// What follows a leading minus.
    pub(super) fn after_minus(&self) -> Option<Term> {
        self.0.strip_prefix(&[Node::Symbol('-')]).map(|rest| Term(rest.to_vec()))
    }

    /// Every node but the groups, whose nodes come in their place.
    pub(super) fn leaves(&self) -> Box<dyn Iterator<Item = &Node> + '_> {
        Box::new(self.0.iter().flat_map(|node| match node {
            Node::Group(inner) => inner.leaves(),
            leaf => Box::new(std::iter::once(leaf)),
        }))
    }

    /// Like [`Term::leaves`], for changing them.
    pub(super) fn leaves_mut(&mut self) -> Box<dyn Iterator<Item = &mut Node> + '_> {
        Box::new(self.0.iter_mut().flat_map(|node| match node {
            Node::Group(inner) => inner.leaves_mut(),
            leaf => Box::new(std::iter::once(leaf)),
        }))
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.leaves().filter_map(|node| if let Node::Placeholder(it) = node { Some(it) } else { None })
    }
}

impl Node {
    fn is_space(&self) -> bool {
        matches!(self, Node::Symbol(symbol) if symbol.is_whitespace())
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|node| write!(f, "{node}"))
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Node::Placeholder(Placeholder { name, part }) => match part {
                None => f.write_str(name),
                Some(Part::Low) => write!(f, "{name}.lo"),
                Some(Part::High) => write!(f, "{name}.hi"),
                Some(Part::One(index)) => write!(f, "{name}.[{index}]"),
                Some(Part::Run(first, last)) => write!(f, "{name}.[{first}:{last}]"),
            },
            Node::Registers { first, last, arch } if first == last => f.write_str(&first.name(*arch)),
            Node::Registers { first, last, arch } => {
                // Each name is the letter of a register file and a number.
                let [first, last] = [first, last].map(|reg| reg.name(*arch));
                write!(f, "{}[{}:{}]", &first[..1], &first[1..], &last[1..])
            }
            Node::Name(word) | Node::Number(word) => f.write_str(word),
            Node::LowHalf => f.write_str(".l"),
            Node::Group(inner) => write!(f, "({inner})"),
            Node::Symbol(symbol) => write!(f, "{symbol}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_prints_as_it_was_written() {
        let deep = "(".repeat(8000) + "%a" + &")".repeat(8000);
        for text in ["-|%a.l|", "%r.[2:3]", "64'U( C ) % 4", "{H, L}[15:0]", "(C))", "f((%a)", "é.lé", "%", "", &deep]
        {
            assert_eq!(Term::parse(text).to_string(), text);
        }
        assert_eq!(Term::parse(&deep).placeholders().count(), 1);
    }

    #[test]
    fn placeholders_have_their_parts() {
        let term = Term::parse("%a.lo + neg(%b.hi.l) + %c.[3] + %d.[0:1] + %e.low + %f.[2:1] + %g.[32] + C %4");
        let parts = Vec::from_iter(term.placeholders().map(|it| it.part));
        assert_eq!(
            parts,
            [Some(Part::Low), Some(Part::High), Some(Part::One(3)), Some(Part::Run(0, 1)), None, None, None]
        );
        assert_eq!(term.leaves().filter(|node| **node == Node::LowHalf).count(), 1);
    }

    #[test]
    fn a_call_must_be_the_whole_term() {
        assert_eq!(Term::parse("lit (C + (K))").argument("lit"), Some(&Term::parse("C + (K)")));
        for text in ["lit(C) + lit(K)", "lit(C)(K)", "split(C)", "-lit(C)"] {
            assert_eq!(Term::parse(text).argument("lit"), None, "{text}");
        }
    }
}
