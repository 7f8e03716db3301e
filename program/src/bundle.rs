//! Takes the code objects out of clang's offload bundles.

use std::borrow::Cow;
use std::io::Read;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::ReadError;
use crate::elf::damaged;

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
/// The section of a host object that holds the bundles, one for each source file.
const SECTION: &str = ".hip_fatbin";
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

/// One code object of a bundle.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member<'a> {
    /// The chip with its features, such as `gfx942:xnack-`.
    pub chip: String,
    /// The code object.
    pub bytes: Cow<'a, [u8]>,
    /// Which of the file's bundles it is in. A library has one for each of its source files.
    pub bundle: usize,
}

/// A little-endian number from the front of the bytes.
fn number(bytes: &mut &[u8], size: usize) -> Result<u64, ReadError> {
    let taken = bytes.split_off(..size).ok_or_else(|| damaged("its bundle is cut short"))?;
    Ok(taken.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// The plain bundle, and the length of the compressed one.
fn decompress(whole: &[u8], budget: u64) -> Result<(Vec<u8>, usize), ReadError> {
    let mut bytes = &whole[COMPRESSED.len()..];
    let (version, method) = (number(&mut bytes, 2)?, number(&mut bytes, 2)?);
    let (total, size) = match version {
        1 => (0, 4),
        2 => (4, 4),
        3 => (8, 8),
        _ => return Err(damaged(format_args!("compressed bundles of version {version} are not known"))),
    };
    let (total, expected, _hash) = (number(&mut bytes, total)?, number(&mut bytes, size)?, number(&mut bytes, 8)?);
    let decoder: Box<dyn Read> = match method {
        _ if expected > budget => return Err(ReadError::TooLarge("the bundle unpacks to")),
        0 => Box::new(flate2::read::ZlibDecoder::new(bytes)),
        1 => Box::new(ruzstd::decoding::StreamingDecoder::new(bytes).map_err(damaged)?),
        _ => return Err(damaged(format_args!("compression method {method} is not known"))),
    };
    let mut unpacked = Vec::new();
    decoder.take(expected).read_to_end(&mut unpacked).map_err(damaged)?;
    Ok((unpacked, if total == 0 { whole.len() } else { total as usize }))
}

/// The members of a plain bundle that are for a GPU, and the bundle's length.
fn entries(bundle: &[u8], position: usize) -> Result<(Vec<Member<'_>>, usize), ReadError> {
    let mut header = bundle.strip_prefix(PLAIN).ok_or_else(|| damaged("it holds no offload bundle"))?;
    let (mut members, mut end) = (Vec::new(), PLAIN.len());
    for _ in 0..number(&mut header, 8)? {
        let [offset, size, length] =
            [number(&mut header, 8)?, number(&mut header, 8)?, number(&mut header, 8)?].map(|n| n as usize);
        let (name, code) = (header.split_off(..length), bundle.get(offset..).and_then(|rest| rest.get(..size)));
        let (name, code) = name.zip(code).ok_or_else(|| damaged("its bundle is cut short"))?;
        let name = String::from_utf8_lossy(name);
        let member = |start: usize| Member { chip: name[start..].to_owned(), bytes: code.into(), bundle: position };
        members.extend(name.find("gfx").map(member));
        end = end.max(offset + size);
    }
    Ok((members, end))
}

fn embedded(bytes: &[u8]) -> Option<&[u8]> {
    ElfFile64::<LittleEndian>::parse(bytes).ok()?.section_by_name(SECTION)?.data().ok()
}

/// Whether a file is a bundle, or a host object that holds some.
pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN) || bytes.starts_with(COMPRESSED) || embedded(bytes).is_some()
}

/// Every code object of every bundle in a file, in order.
pub fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>, ReadError> {
    let (mut rest, mut all, mut budget) = (embedded(bytes).unwrap_or(bytes), Vec::new(), MAX_UNPACKED_BYTES);
    loop {
        let position = all.last().map_or(0, |last: &Member<'_>| last.bundle + 1);
        let length = if rest.starts_with(COMPRESSED) {
            let (unpacked, length) = decompress(rest, budget)?;
            for Member { chip, bytes, bundle } in entries(&unpacked, position)?.0 {
                let left = budget.checked_sub(bytes.len() as u64);
                budget = left.ok_or(ReadError::TooLarge("the bundle unpacks to"))?;
                all.push(Member { chip, bytes: bytes.into_owned().into(), bundle });
            }
            length
        } else {
            let (members, length) = entries(rest, position)?;
            all.extend(members);
            length
        };
        rest = rest.get(length.max(1)..).unwrap_or_default();
        match memchr::memchr2_iter(PLAIN[0], COMPRESSED[0], rest)
            .map(|at| &rest[at..])
            .find(|next| next.starts_with(PLAIN) || next.starts_with(COMPRESSED))
        {
            Some(next) => rest = next,
            None => return Ok(all),
        }
    }
}
