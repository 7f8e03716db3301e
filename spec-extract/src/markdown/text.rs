//! Decodes a text file, whichever editor or shell saved it last.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::ReadError;

/// The text, with `\n` for line ends and plain spaces for no-break ones.
pub(super) fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    // Without a byte order mark, UTF-16 shows in the zero half of its first character.
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [0, 1..=255, ..] => (UTF_16BE, 0),
        [1..=255, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    // A file that was cut within a character is still text, so the decoder is not told that the input ends here.
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let capacity = decoder.max_utf8_buffer_length_without_replacement(bytes.len()).ok_or(ReadError::NotText)?;
    let mut text = String::with_capacity(capacity);
    let (result, _) = decoder.decode_to_string_without_replacement(&bytes[mark..], &mut text, false);
    if result != encoding_rs::DecoderResult::InputEmpty || text.contains('\0') {
        return Err(ReadError::NotText);
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{a0}', '\u{202f}'], " "))
}
