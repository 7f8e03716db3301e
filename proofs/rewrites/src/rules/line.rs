//! Takes a line of a rule apart, no further than finding its holes needs.

use std::ops::Range;

/// The names in a text, with a leading `%` or `$`. A number such as `0xFF` counts as one word.
pub(super) fn words(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut words, mut at) = (text.as_bytes(), Vec::new(), 0);
    let is_word = |at: usize| bytes.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    while at < bytes.len() {
        let start = at;
        let marked = matches!(bytes[at], b'%' | b'$') && is_word(at + 1) && !bytes[at + 1].is_ascii_digit();
        if marked || is_word(at) {
            at += 1;
            // An apostrophe belongs to a sized type or number, as in `64'U`.
            while is_word(at) || bytes.get(at) == Some(&b'\'') && bytes[start].is_ascii_digit() {
                at += 1;
            }
            words.push(start..at);
        } else {
            at += 1;
        }
    }
    words
}

/// Replaces words. `change` gets a word and what follows it, and says what replaces the word and how much of the rest.
pub(super) fn replace_words<E>(
    text: &str,
    mut change: impl FnMut(&str, &str) -> Result<Option<(String, usize)>, E>,
) -> Result<String, E> {
    let (mut result, mut done) = (String::new(), 0);
    for word in words(text) {
        if word.start >= done
            && let Some((new, more)) = change(&text[word.clone()], &text[word.end..])?
        {
            result = result + &text[done..word.start] + &new;
            done = word.end + more;
        }
    }
    Ok(result + &text[done..])
}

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

/// One instruction, or one half of a dual-issue pair.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Written {
    pub(super) mnemonic: String,
    pub(super) operands: Vec<String>,
    pub(super) modifiers: Vec<String>,
}

impl Written {
    fn parse(text: &str) -> Written {
        let (mnemonic, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        let mut operands: Vec<String> = split_outside(rest, |c| c == ',').into_iter().map(str::to_owned).collect();
        let last = operands.pop().unwrap_or_default();
        let pieces: Vec<&str> =
            split_outside(&last, char::is_whitespace).into_iter().filter(|piece| !piece.is_empty()).collect();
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
        operands.extend(groups.next());
        Written { mnemonic: mnemonic.to_owned(), operands, modifiers: groups.collect() }
    }

    fn text(&self) -> String {
        format!("{} {} {}", self.mnemonic, self.operands.join(", "), self.modifiers.join(" ")).trim_end().to_owned()
    }
}

/// A line of a side: labels, then no instruction, one, or a pair.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Parts {
    pub(super) labels: String,
    pub(super) halves: Vec<Written>,
}

impl Parts {
    pub(super) fn parse(line: &str) -> Parts {
        let mut rest = line.trim();
        while let Some((label, after)) = rest.split_once(':')
            && !label.is_empty()
            && !after.starts_with(':')
            && label.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
        {
            rest = after.trim_start();
        }
        let labels = line.trim()[..line.trim().len() - rest.len()].to_owned();
        Parts { labels, halves: rest.split("::").filter(|half| !half.trim().is_empty()).map(Written::parse).collect() }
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
        assert_eq!(parts.halves[0].operands, ["%d", "|%a|", "C + ctz(K)"]);
        assert_eq!(parts.halves[0].modifiers, ["offset:O + 4", "op_sel:[1, 0]", "clamp"]);
    }
}
