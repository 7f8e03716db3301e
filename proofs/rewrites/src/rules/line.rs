//! Takes a line of a rule apart, into labels, mnemonics, operands and modifiers.

use std::fmt::{self, Display, Formatter};

use super::term::Term;

/// Splits at separators that are outside brackets and quotes.
pub(super) fn split_outside(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let (mut parts, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0, false);
    for (at, c) in text.char_indices() {
        match c {
            '"' => quoted = !quoted,
            '(' | '[' | '{' if !quoted => depth += 1,
            ')' | ']' | '}' if !quoted => depth -= 1,
            _ if depth == 0 && !quoted && is_separator(c) => {
                parts.push(text[start..at].trim());
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts
}

/// What follows the operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Modifier {
    /// Such as `clamp` or `lgkmcnt(0)`.
    Flag(Term),
    /// Such as `offset:O + 4`.
    Setting { name: String, value: Term },
}

impl Modifier {
    pub(super) fn parse(text: &str) -> Modifier {
        match text.split_once(':') {
            Some((name, value)) => Modifier::Setting { name: name.into(), value: Term::parse(value) },
            None => Modifier::Flag(Term::parse(text)),
        }
    }

    pub(super) fn is_flag(&self, name: &str) -> bool {
        matches!(self, Modifier::Flag(term) if term.is_name(name))
    }
}

impl Display for Modifier {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Modifier::Flag(term) => write!(f, "{term}"),
            Modifier::Setting { name, value } => write!(f, "{name}:{value}"),
        }
    }
}

/// One instruction, or one half of a dual-issue pair.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Written {
    pub(super) mnemonic: String,
    pub(super) operands: Vec<Term>,
    pub(super) modifiers: Vec<Modifier>,
}

impl Written {
    fn parse(text: &str) -> Written {
        let (mnemonic, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        let mut operands = split_outside(rest, |c| c == ',');
        let last = operands.pop().unwrap_or_default();
        let pieces: Vec<&str> =
            split_outside(last, char::is_whitespace).into_iter().filter(|piece| !piece.is_empty()).collect();
        // A modifier starts with a letter, and follows something that does not end in an operator.
        let starts_modifier = |&index: &usize| {
            let is_closed = |piece: &str| {
                piece.ends_with(|c: char| c.is_alphanumeric() || ")]}".contains(c))
                    || piece.len() > 1 && piece.ends_with('|')
            };
            pieces[index].starts_with(|c: char| c.is_ascii_lowercase()) && is_closed(pieces[index - 1])
        };
        let starts: Vec<usize> =
            [0].into_iter().chain((1..pieces.len()).filter(starts_modifier)).chain([pieces.len()]).collect();
        let mut groups =
            starts.windows(2).map(|range| pieces[range[0]..range[1]].join(" ")).filter(|group| !group.is_empty());
        let last = groups.next();
        Written {
            mnemonic: mnemonic.to_owned(),
            operands: operands.into_iter().chain(last.as_deref()).map(Term::parse).collect(),
            modifiers: groups.map(|text| Modifier::parse(&text)).collect(),
        }
    }

    /// Whether a placeholder is anywhere in it.
    pub(super) fn mentions(&self, name: &str) -> bool {
        let values = self.modifiers.iter().map(|(Modifier::Flag(value) | Modifier::Setting { value, .. })| value);
        self.operands.iter().chain(values).flat_map(Term::placeholders).any(|it| it.name == name)
    }

    fn text(&self) -> String {
        let operands = Vec::from_iter(self.operands.iter().map(Term::to_string)).join(", ");
        let modifiers = Vec::from_iter(self.modifiers.iter().map(Modifier::to_string)).join(" ");
        format!("{} {operands} {modifiers}", self.mnemonic).trim_end().to_owned()
    }
}

/// The labels that a line starts with, each with its colon, and the rest of the line.
pub(super) fn split_labels(line: &str) -> (&str, &str) {
    let line = line.trim();
    let mut rest = line;
    while let Some((label, after)) = rest.split_once(':')
        && !label.is_empty()
        && !after.starts_with(':')
        && label.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
    {
        rest = after.trim_start();
    }
    line.split_at(line.len() - rest.len())
}

/// A line of a side: labels, then no instruction, one, or a pair.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Parts {
    pub(super) labels: String,
    pub(super) halves: Vec<Written>,
}

impl Parts {
    pub(super) fn parse(line: &str) -> Parts {
        let (labels, rest) = split_labels(line);
        let halves = rest.split("::").filter(|half| !half.trim().is_empty()).map(Written::parse).collect();
        Parts { labels: labels.to_owned(), halves }
    }

    pub(super) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        self.halves.iter_mut().flat_map(|written| &mut written.operands)
    }

    /// Without the labels.
    pub(super) fn instruction(&self) -> String {
        self.halves.iter().map(Written::text).collect::<Vec<_>>().join(" :: ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_and_modifiers_are_told_apart() {
        let parts = Parts::parse("L: v_op %d, |%a|, C + ctz(K) offset:O + 4 op_sel:[1, 0] clamp");
        assert_eq!(parts.labels, "L: ");
        assert_eq!(parts.halves[0].operands, ["%d", "|%a|", "C + ctz(K)"].map(Term::parse));
        assert_eq!(parts.halves[0].modifiers, ["offset:O + 4", "op_sel:[1, 0]", "clamp"].map(Modifier::parse));
    }
}
