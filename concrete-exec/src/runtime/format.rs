//! Fills in a format of `printf`, with OpenCL's vectors too. This finds each conversion's value, and a crate prints it.

use fish_printf::{Arg, printf_c_locale};

/// A wider field or a higher precision is cut to this, so that a wrong argument cannot ask for gigabytes.
const MAX_WIDTH: i64 = 4096;

/// The arguments of one call, which only the format tells apart.
pub(super) trait Arguments {
    /// The bytes of the next number, or vector of them.
    fn number(&mut self) -> Option<&[u8]>;

    /// The next string.
    fn text(&mut self) -> Option<String>;
}

fn up_to_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// HIP's arguments: a number takes eight bytes, and a string as many eights as it needs.
pub(super) struct Words<'a>(pub(super) &'a [u8]);

impl Words<'_> {
    pub(super) fn word(&mut self) -> Option<u64> {
        self.number().map(bits)
    }

    pub(super) fn string(&mut self) -> Option<String> {
        let text = up_to_nul(self.0);
        self.0.split_off(..(text.len() + 1).next_multiple_of(8))?;
        Some(String::from_utf8_lossy(text).into_owned())
    }
}

impl Arguments for Words<'_> {
    fn number(&mut self) -> Option<&[u8]> {
        self.0.split_off(..8)
    }

    fn text(&mut self) -> Option<String> {
        self.string()
    }
}

/// OpenCL's arguments, whose sizes are known.
pub(super) struct Pieces<'a>(pub(super) std::vec::IntoIter<&'a [u8]>);

impl Arguments for Pieces<'_> {
    fn number(&mut self) -> Option<&[u8]> {
        self.0.next()
    }

    fn text(&mut self) -> Option<String> {
        self.0.next().map(|bytes| String::from_utf8_lossy(up_to_nul(bytes)).into_owned())
    }
}

fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Takes the longest start that is made of these letters.
fn take<'a>(rest: &mut &'a str, letters: &str) -> &'a str {
    let taken = &rest[..rest.len() - rest.trim_start_matches(|letter| letters.contains(letter)).len()];
    *rest = &rest[taken.len()..];
    taken
}

/// Takes a width or a precision, which may be an argument. The inner `None` says that there is none.
fn size(rest: &mut &str, arguments: &mut dyn Arguments) -> Option<Option<i64>> {
    let size = match (take(rest, "*"), take(rest, "0123456789")) {
        ("", "") => return Some(None),
        ("", digits) => digits.parse().unwrap_or(MAX_WIDTH),
        _ => (bits(arguments.number()?) as i32).into(),
    };
    Some(Some(size.clamp(-MAX_WIDTH, MAX_WIDTH)))
}

/// One number as the conversion `letter` takes it. An integer has `width` bits, as its length modifier says.
fn value(bytes: &[u8], letter: char, width: u32) -> Arg<'static> {
    let unused = 64 - width.min(8 * bytes.len() as u32);
    match (letter, bytes.len()) {
        ('d' | 'i', _) => Arg::SInt((bits(bytes) << unused) as i64 >> unused, 64),
        ('o' | 'u' | 'x' | 'X', _) => Arg::UInt(bits(bytes) << unused >> unused),
        ('c', _) => Arg::UInt(bytes[0].into()),
        ('p', _) => Arg::UInt(bits(bytes)),
        (_, 2) => Arg::Float(half::f16::from_bits(bits(bytes) as u16).into()),
        (_, 4) => Arg::Float(f32::from_bits(bits(bytes) as u32).into()),
        _ => Arg::Float(f64::from_bits(bits(bytes))),
    }
}

/// Takes what follows a `%`, and gives its text. There is none if it is malformed or lacks its argument.
fn conversion(rest: &mut &str, arguments: &mut dyn Arguments) -> Option<String> {
    let flags = take(rest, "-+ #0");
    // A negative width brings the flag `-` with it, and a negative precision counts as none.
    let width = size(rest, arguments)?.filter(|&width| width != 0).map(|width| width.to_string()).unwrap_or_default();
    let precision = if take(rest, ".").is_empty() { -1 } else { size(rest, arguments)?.unwrap_or(0) };
    let precision = if precision < 0 { String::new() } else { format!(".{precision}") };
    let count: usize = if take(rest, "v").is_empty() { 1 } else { take(rest, "0123456789").parse().ok()? };
    let integer_bits = match take(rest, "hljztL") {
        "hh" => 8,
        "h" => 16,
        "" | "hl" => 32,
        _ => 64,
    };
    let letter = rest.chars().next().filter(|&letter| "%diouxXcpsfFeEgGaA".contains(letter))?;
    *rest = &rest[1..];
    let values = match letter {
        '%' => return Some("%".into()),
        's' => vec![Arg::String(arguments.text()?)],
        _ => {
            let bytes = arguments.number()?;
            // A vector of three has room for four.
            let each = bytes.len().checked_div(if count == 3 { 4 } else { count }).filter(|&each| each > 0)?;
            bytes.chunks(each).take(count).map(|bytes| value(bytes, letter, integer_bits)).collect()
        }
    };
    let print = |value| {
        let mut text = String::new();
        printf_c_locale(&mut text, &*format!("%{flags}{width}{precision}{letter}"), &mut [value]).ok().map(|_| text)
    };
    Some(values.into_iter().map(print).collect::<Option<Vec<_>>>()?.join(","))
}

/// The text of a call. A conversion that cannot be done stays as it was written.
pub(super) fn format(mut rest: &str, arguments: &mut dyn Arguments) -> String {
    let mut text = String::new();
    while let Some((plain, mut after)) = rest.split_once('%') {
        (text, rest) = (text + plain, after);
        match conversion(&mut after, arguments) {
            Some(converted) => (text, rest) = (text + &converted, after),
            None => text.push('%'),
        }
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_words(text: &str, words: &[u64]) -> String {
        format(text, &mut Words(bytemuck::cast_slice(words)))
    }

    /// The expected texts are what C's rules give.
    #[test]
    fn conversions_follow_c() {
        let minus_two = u64::from(-2i32 as u32);
        assert_eq!(with_words("%d %u %ld %hhx", &[minus_two; 4]), "-2 4294967294 4294967294 fe");
        assert_eq!(with_words("[%*d] [%.*f]", &[minus_two, 7, 2, 2.675f64.to_bits()]), "[7 ] [2.67]");
        assert_eq!(with_words("%+.1e %g 100%%", &[1250f64.to_bits(), 1e-5f64.to_bits()]), "+1.2e+03 1e-05 100%");
        assert_eq!(with_words("%5.2s|%c|%#06x", &[u64::from_le_bytes(*b"abc\0\0\0\0\0"), 65, 255]), "   ab|A|0x00ff");
    }

    #[test]
    fn a_bad_conversion_stays_as_written() {
        assert_eq!(with_words("%n %é %d %d %", &[1]), "%n %é 1 %d %");
        assert_eq!(with_words("%999999999999999999999d", &[1]).len(), MAX_WIDTH as usize);
    }
}
