//! Comments, and the few of them that mean something.

use std::borrow::Cow;

use waveproof_encoding::{Problem, Span};

use super::Pass;
use crate::image::Subject;
use crate::setup::INLINE_ASSEMBLY;

/// Words after `#` that are directives of the C preprocessor. The first few may also start a sentence.
const PREPROCESSOR: [&str; 12] =
    ["if", "else", "error", "define", "include", "line", "ifdef", "ifndef", "elif", "endif", "undef", "pragma"];
const SENTENCE_STARTS: usize = 6;

/// The text with spaces in place of `/* */` comments, so that offsets and line numbers stay as they are.
pub(super) fn blank_block_comments(text: &str) -> Cow<'_, str> {
    if !text.contains("/*") {
        return Cow::Borrowed(text);
    }
    let (mut bytes, mut at, mut quoted) = (text.as_bytes().to_vec(), 0, false);
    let starts_line =
        |at: usize| text[..at].bytes().rev().find(|byte| !b" \t".contains(byte)).is_none_or(|it| it == b'\n');
    while at < bytes.len() {
        at += match bytes[at..] {
            [b'\n', ..] | [b'"', ..] => {
                quoted = bytes[at] == b'"' && !quoted;
                1
            }
            [b'\\', b'"' | b'\\', ..] if quoted => 2,
            [b';', ..] | [b'/', b'/', ..] if !quoted => text[at..].find('\n').unwrap_or(text.len()),
            [b'#', ..] if starts_line(at) => text[at..].find('\n').unwrap_or(text.len()),
            [b'/', b'*', ..] if !quoted => {
                // A comment that never ends stays in the text, where it is an error.
                let Some(length) = text[at + 2..].find("*/") else { break };
                bytes[at..at + length + 4].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
                length + 4
            }
            _ => 1,
        };
    }
    Cow::Owned(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether what follows a `#` is for the C preprocessor.
fn is_for_preprocessor(rest: &str) -> bool {
    let spaced = rest.trim_ascii_start();
    let (word, after) = spaced.split_at(spaced.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(spaced.len()));
    let names_file = word == "include" && after.trim_ascii_start().starts_with(['"', '<']);
    let position = PREPROCESSOR.iter().position(|&directive| directive == word);
    position.is_some_and(|position| spaced.len() == rest.len() || position >= SENTENCE_STARTS || names_file)
}

impl Pass<'_, '_> {
    /// Looks at the comment that starts at this offset of the text.
    pub(super) fn comment(&mut self, start: usize, comment: &str, is_alone: bool) {
        let text = comment.trim_ascii();
        if !is_alone {
            return;
        } else if text.strip_prefix('#').is_some_and(is_for_preprocessor) {
            let start = start + comment.len() - comment.trim_ascii_start().len();
            return self.fail(Problem::Preprocessor.at(Span::new(start, start + text.len())));
        }
        // LLVM's tests name the operands of inline assembly in comments between these two.
        let (starts, ends) = (text.ends_with("#ASMSTART"), text.ends_with("#ASMEND"));
        if starts || self.blocks.in_inline_assembly {
            let place = Subject::Code(self.sections.current, self.offset() as u64);
            self.remark(place, INLINE_ASSEMBLY, text.trim_start_matches([';', ' ']));
            self.blocks.in_inline_assembly = !ends;
        }
    }
}
