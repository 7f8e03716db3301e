//! Text as people have it, from any editor or web page, made into what the parsers read.

use std::borrow::Cow;

/// The directives of assembly whose strings are data, in which every character counts.
const STRINGS: [&str; 3] = [".ascii", ".asciz", ".string"];

/// The characters of the plain text, each with its offset in the given one.
fn characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut line, mut is_data, mut in_string, mut escaped) = (0, None, false, false);
    text.char_indices().filter_map(move |(at, character)| {
        match character {
            '\n' | '\r' => (line, is_data, in_string) = (at + 1, None, false),
            '"' if !escaped => {
                let has_directive = || STRINGS.iter().any(|directive| text[line..at].contains(directive));
                in_string = !in_string && *is_data.get_or_insert_with(has_directive);
            }
            _ => {}
        }
        escaped = character == '\\' && !escaped;
        match character {
            '\r' if text[at + 1..].starts_with('\n') => None,
            '\r' => Some((at, '\n')),
            other if in_string => Some((at, other)),
            // A byte-order mark is also found inside files that were joined.
            '\u{feff}' | '\u{200b}' => None,
            '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' => Some((at, ' ')),
            other => Some((at, other)),
        }
    })
}

/// The text with `\n` for line ends, a space for each no-break or typographic one, and no byte-order mark. Strings
/// of data stay as they are.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !text.contains('\r') {
        return text.into();
    }
    characters(text).map(|(_, character)| character).collect()
}

/// Where the character at an offset of the [`plain`] text is in the given one.
pub fn origin(text: &str, mut offset: usize) -> usize {
    let mut passed =
        |&(_, character): &(usize, char)| offset.checked_sub(character.len_utf8()).map(|left| offset = left);
    characters(text).find(|one| passed(one).is_none()).map_or(text.len(), |(at, _)| at)
}

/// The [`plain`] text of a file in UTF-8, or in UTF-16 with a byte-order mark. Whatever is neither, as in a Latin-1
/// comment, becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    plain(&encoding_rs::UTF_8.decode(bytes).0).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let text = "\u{feff}a\u{a0}b\r\n\u{feff}é\u{2009}𝛑\u{200b}\rc";
        let [little, big] =
            [u16::to_le_bytes, u16::to_be_bytes].map(|order| Vec::from_iter(text.encode_utf16().flat_map(order)));
        for bytes in [text.as_bytes(), &text.as_bytes()[3..], &little, &big] {
            assert_eq!(decode(bytes), "a b\né 𝛑\nc");
        }
        assert_eq!(decode(b"; caf\xe9\n"), "; caf\u{fffd}\n");
    }

    #[test]
    fn strings_of_data_keep_their_spaces() {
        let text = "s:\u{a0}.asciz \"5\u{a0}\\\"\u{200b}\",\u{a0}\"\u{202f}\"\n\"a\u{a0}b\":";
        assert_eq!(plain(text), "s: .asciz \"5\u{a0}\\\"\u{200b}\", \"\u{202f}\"\n\"a b\":");
    }

    #[test]
    fn an_offset_leads_back_to_its_character() {
        let text = "\u{feff}a\u{a0}é\r\nb";
        assert_eq!([0, 1, 2, 4, 5, 6].map(|offset| origin(text, offset)), [3, 4, 6, 9, 10, 11]);
    }
}
