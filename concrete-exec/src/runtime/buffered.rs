//! `printf` through a buffer, as in OpenCL and under HIP's `-mprintf-kind=buffered`.
//!
//! The buffer starts with two dwords: how many bytes are taken, and how many there are. Each call adds a record that
//! names its format, which is in the metadata, and has its arguments.

use rustc_hash::FxHashMap;

use super::format::{Pieces, Words, format};
use super::{Sink, Stream};
use crate::memory::Storage;

/// What one wave may print between two barriers. Only the pages that it uses take memory.
const BYTES: usize = 16 << 20;
const HEADER_BYTES: usize = 8;

/// The formats of a code object.
#[derive(Debug, Default)]
pub(crate) struct Formats {
    /// OpenCL's, by number, each with the sizes of its arguments.
    numbered: FxHashMap<u32, (Vec<usize>, String)>,
    /// HIP's, by hash.
    hashed: FxHashMap<u64, String>,
}

/// Undoes what LLVM does to control characters and colons.
fn unescaped(text: &str) -> String {
    let escapes = [("a", "\x07"), ("b", "\x08"), ("f", "\x0c"), ("n", "\n"), ("r", "\r"), ("v", "\x0b"), ("72", ":")];
    escapes.iter().fold(text.to_owned(), |text, (name, letter)| text.replace(&format!("\\{name}"), letter))
}

impl Formats {
    /// Reads entries such as `2:1:4:n is %d\n`, and HIP's `0:0:HASH,FORMAT`.
    pub(crate) fn read<'a>(entries: impl Iterator<Item = &'a str>) -> Formats {
        let mut formats = Formats::default();
        entries.for_each(|entry| _ = formats.add(entry));
        formats
    }

    fn add(&mut self, mut entry: &str) -> Option<()> {
        if let Some((hash, text)) = entry.strip_prefix("0:0:").and_then(|rest| rest.split_once(',')) {
            self.hashed.insert(u64::from_str_radix(hash, 16).ok()?, text.to_owned());
            return Some(());
        }
        let mut field = || {
            let (digits, rest) = entry.split_once(':')?;
            entry = rest;
            digits.parse::<u32>().ok()
        };
        let (number, count) = (field()?, field()?);
        let sizes = (0..count).map(|_| field().map(|size| size as usize)).collect::<Option<_>>()?;
        self.numbered.insert(number, (sizes, unescaped(entry)));
        Some(())
    }

    /// Takes a record off the front. It gives nothing for one that makes no sense, which ends the list.
    fn print(&self, records: &mut &[u8]) -> Option<(Stream, String)> {
        let first = u32::from_le_bytes(records.split_off(..4)?.try_into().ok()?);
        if self.hashed.is_empty() {
            let (sizes, text) = self.numbered.get(&first)?;
            let pieces: Vec<&[u8]> = sizes.iter().map(|&size| records.split_off(..size)).collect::<Option<_>>()?;
            return Some((Stream::Output, format(text, &mut Pieces(pieces.into_iter()))));
        }
        // HIP's first dword has the stream, whether a hash stands for the format, and the size of the record.
        let mut words = Words(records.split_off(..(first as usize >> 2).checked_sub(4)?)?);
        let text = if first & 2 != 0 { self.hashed.get(&words.word()?)?.clone() } else { words.string()? };
        Some((Stream::of(first.into()), format(&text, &mut words)))
    }
}

pub(super) fn empty() -> Option<Storage> {
    let mut buffer = Storage::zeroed(BYTES)?;
    buffer.bytes_mut()[4..HEADER_BYTES].copy_from_slice(&(BYTES as u32).to_le_bytes());
    Some(buffer)
}

/// Prints the records and takes them out.
pub(super) fn drain(buffer: &mut [u8], formats: &Formats, sink: Sink<'_>) {
    /// The library refuses a record that does not fit and leaves no trace of it, so this close counts as full.
    const NEARLY_FULL: usize = BYTES - 4096;
    let (header, rest) = buffer.split_at_mut(HEADER_BYTES);
    let taken = (bytemuck::pod_read_unaligned::<u32>(&header[..4]) as usize).min(rest.len());
    let mut records = &rest[..taken];
    std::iter::from_fn(|| formats.print(&mut records)).for_each(|(stream, text)| sink(stream, &text));
    if taken > NEARLY_FULL {
        sink(Stream::Error, "waveproof: a wave has filled its 16 MiB for printf, and the rest of its text is lost\n");
    }
    rest[..taken].fill(0);
    header[..4].fill(0);
}
