//! Takes a code object out of clang's offload bundles.

use std::borrow::Cow;
use std::io::Read;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use waveproof_semantics::Arch;

use super::{LoadError, malformed};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
/// The section of a host object that holds the bundle.
const SECTION: &str = ".hip_fatbin";
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

/// A little-endian number from the front of the bytes.
fn number(bytes: &mut &[u8], size: usize) -> Result<u64, LoadError> {
    let taken = bytes.split_off(..size).ok_or_else(|| malformed("its bundle is cut short"))?;
    Ok(taken.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn decompress(mut bytes: &[u8]) -> Result<Vec<u8>, LoadError> {
    let (version, method) = (number(&mut bytes, 2)?, number(&mut bytes, 2)?);
    let (total, size) = match version {
        1 => (0, 4),
        2 => (4, 4),
        3 => (8, 8),
        _ => return Err(malformed(format_args!("compressed bundles of version {version} are not known"))),
    };
    let (_, expected, _hash) = (number(&mut bytes, total)?, number(&mut bytes, size)?, number(&mut bytes, 8)?);
    let decoder: Box<dyn Read> = match method {
        _ if expected > MAX_UNPACKED_BYTES => {
            return Err(malformed("its bundle unpacks to more than the limit of 1 GiB"));
        }
        0 => Box::new(flate2::read::ZlibDecoder::new(bytes)),
        1 => Box::new(ruzstd::decoding::StreamingDecoder::new(bytes).map_err(malformed)?),
        _ => return Err(malformed(format_args!("compression method {method} is not known"))),
    };
    let mut unpacked = Vec::new();
    decoder.take(expected).read_to_end(&mut unpacked).map_err(malformed)?;
    Ok(unpacked)
}

fn choose(bundle: &[u8], wanted: Option<Arch>) -> Result<&[u8], LoadError> {
    let mut header = bundle.strip_prefix(PLAIN).ok_or_else(|| malformed("it holds no offload bundle"))?;
    let (mut found, mut fitting) = (Vec::new(), Vec::new());
    for _ in 0..number(&mut header, 8)? {
        let [offset, size, length] =
            [number(&mut header, 8)?, number(&mut header, 8)?, number(&mut header, 8)?].map(|n| n as usize);
        let (name, code) = (header.split_off(..length), bundle.get(offset..).and_then(|rest| rest.get(..size)));
        let (name, code) = name.zip(code).ok_or_else(|| malformed("its bundle is cut short"))?;
        let name = String::from_utf8_lossy(name);
        if let Some(chip) = name.find("gfx").map(|start| &name[start..]) {
            found.push(chip.to_owned());
            fitting.extend(
                chip.parse()
                    .ok()
                    .filter(|&arch| wanted.is_none_or(|wanted| wanted == arch))
                    .map(|arch: Arch| (arch, code)),
            );
        }
    }
    let chosen = fitting.first().filter(|(first, _)| fitting.iter().all(|(arch, _)| arch == first));
    chosen.map(|&(_, code)| code).ok_or(LoadError::Architecture { wanted, found })
}

/// The code object in a file, which may be the file itself.
pub(super) fn unpack(bytes: &[u8], wanted: Option<Arch>) -> Result<Cow<'_, [u8]>, LoadError> {
    let embedded =
        ElfFile64::<LittleEndian>::parse(bytes).ok().and_then(|host| host.section_by_name(SECTION)?.data().ok());
    let bytes = embedded.unwrap_or(bytes);
    Ok(match bytes.strip_prefix(COMPRESSED) {
        Some(packed) => Cow::Owned(choose(&decompress(packed)?, wanted)?.to_vec()),
        None if bytes.starts_with(PLAIN) => Cow::Borrowed(choose(bytes, wanted)?),
        None => Cow::Borrowed(bytes),
    })
}
