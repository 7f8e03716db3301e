//! The address spaces of a launch.
//!
//! Every buffer starts at a multiple of 4 GiB, so the high half of an address says which buffer it is in, and an
//! access that strays from one cannot land in another. Memory that the host lends keeps the host's own addresses.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Access, HwReg, Reg, Space};

use crate::reference::{Environment, Piece};
use crate::runtime::Services;
use crate::{NearestBuffer, Region, Wave};

/// The high halves of the addresses of a launch's own regions; buffers follow. There is nothing at `HEAP`.
pub(crate) const HEAP: u32 = 0xfd;
pub(crate) const HOSTCALL: u32 = 0xfe;
pub(crate) const PRINTF_BUFFER: u32 = 0xff;
pub(crate) const IMAGE: u32 = 0x100;
pub(crate) const KERNARG: u32 = 0x101;
pub(crate) const PACKET: u32 = 0x102;
pub(crate) const FIRST_BUFFER: u32 = 0x103;
/// Above any host address, so that they serve for host memory too.
pub(crate) const SHARED_APERTURE: u32 = 0x1_0000;
pub(crate) const PRIVATE_APERTURE: u32 = 0x2_0000;

pub(crate) fn address_of(slot: u32) -> u64 {
    u64::from(slot) << 32
}

/// Whether an address is in the memory through which a wave prints.
pub(crate) fn is_service(address: u64) -> bool {
    matches!((address >> 32) as u32, HOSTCALL | PRINTF_BUFFER)
}

pub(crate) fn set_apertures(wave: &mut Wave) {
    wave.set(Reg::Hw(HwReg::SharedAperture), SHARED_APERTURE.into());
    // Where scratch has global addresses, only the six highest bits tell them from others.
    let is_global = wave.target().arch().has(waveproof_semantics::Feature::GlobalScratch);
    wave.set(Reg::Hw(HwReg::PrivateAperture), if is_global { 1 << 29 } else { PRIVATE_APERTURE.into() });
}

/// Zeroed bytes that are aligned for any atomic.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Storage {
    words: Vec<u64>,
    len: usize,
}

impl Storage {
    pub(crate) fn zeroed(len: usize) -> Option<Storage> {
        Some(Storage { words: bytemuck::try_zeroed_vec(len.div_ceil(8)).ok()?, len })
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Storage {
        let mut storage = Storage { words: vec![0; bytes.len().div_ceil(8)], len: bytes.len() };
        storage.bytes_mut().copy_from_slice(bytes);
        storage
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

/// An address that a kernel is given, with words for where it is given, such as `argument 2`.
pub(crate) type Pointer = (u64, String);

/// Global memory.
#[derive(Debug, Default)]
pub(crate) struct Global {
    /// The regions from [`IMAGE`] on.
    pub(crate) regions: Vec<Region>,
    /// The host's memory that is lent, in order and without overlaps.
    pub(crate) lent: Arc<Vec<Range<u64>>>,
    /// The code object, if it lies at its own address in the host.
    pub(crate) image: Range<u64>,
    /// Whether any other address is taken for one of the host's.
    pub(crate) host: bool,
    /// Whether the kernel has been given memory to print through.
    pub(crate) has_services: bool,
}

impl Global {
    /// The region that holds an address, or at least shares its high half.
    #[inline]
    fn region(&self, address: u64) -> Option<Region> {
        let known = self.regions.get(((address >> 32) as u32).wrapping_sub(IMAGE) as usize);
        known.copied().or_else(|| self.of_host(address))
    }

    fn of_host(&self, address: u64) -> Option<Region> {
        let lent = self.lent.get(self.lent.partition_point(|range| range.end <= address));
        let everything = self.host.then_some(0..u64::MAX);
        let range = lent.into_iter().chain([&self.image]).chain(&everything).find(|range| range.contains(&address))?;
        // It may reach into the next 4 GiB, for an access that straddles the boundary.
        let window = address >> 32 << 32;
        Some(Region {
            start: std::ptr::with_exposed_provenance_mut(window as usize),
            first: range.start.saturating_sub(window) as usize,
            len: (range.end - window).min(isize::MAX as u64) as usize,
        })
    }

    /// The memory that an address is closest to, named after the argument that points there.
    pub(crate) fn nearest(&self, address: u64, pointers: &[Pointer]) -> Option<NearestBuffer> {
        let slots =
            self.regions.iter().zip(IMAGE..).map(|(it, slot)| address_of(slot)..address_of(slot) + it.len as u64);
        let all = slots.chain(self.lent.iter().cloned()).chain([self.image.clone(), 0..0]);
        let Range { start, end } = all
            .filter(|_| !self.regions.is_empty())
            .min_by_key(|range| range.start.saturating_sub(address).max(address.saturating_sub(range.end)))?;
        // An empty array has an address too. Of several pointers into one buffer, the closest below is the likeliest.
        let inside = pointers.iter().filter(|(at, _)| *at == start || (start..end).contains(at));
        let pointer = inside.min_by_key(|(at, _)| (*at > address, at.abs_diff(address)));
        let name = match (pointer, start >> 32 << 32 == start, (start >> 32) as u32) {
            (Some((0, name)), ..) => format!("a null pointer, such as {name}"),
            _ if start == 0 => "a null pointer".into(),
            (Some((at, name)), ..) if *at == start => name.clone(),
            (Some((_, name)), ..) => format!("the memory that {name} points into"),
            _ if start == self.image.start || start == address_of(IMAGE) => "the code object".into(),
            (_, true, KERNARG) => "the kernel's arguments".into(),
            (_, true, PACKET) => "the dispatch packet".into(),
            (_, true, slot) if slot.wrapping_sub(IMAGE) < self.regions.len() as u32 => {
                format!("buffer {}", slot - FIRST_BUFFER)
            }
            _ => format!("the memory at {start:#x}"),
        };
        Some(NearestBuffer { name, address: start, bytes: end - start })
    }
}

/// A wave's private memory. It grows as it is used, with the lanes' dwords interleaved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scratch {
    pub(crate) bytes: Vec<u8>,
    /// The size for one lane.
    pub(crate) limit: u32,
    pub(crate) lanes: u32,
}

impl Scratch {
    /// A lane's bytes from an address to the end of its dword.
    #[inline]
    fn rest_of_dword(&mut self, lane: u32, address: u64) -> &mut [u8] {
        let start = (address / 4 * u64::from(self.lanes) + u64::from(lane)) as usize * 4;
        if start >= self.bytes.len() {
            self.bytes.resize((start + 4).next_multiple_of(4096), 0);
        }
        &mut self.bytes[start + address as usize % 4..start + 4]
    }

    fn byte(&mut self, lane: u32, address: u64) -> &mut u8 {
        &mut self.rest_of_dword(lane, address)[0]
    }

    /// The bytes of an access that is one whole dword, as nearly all are.
    #[inline]
    fn dword(&mut self, access: Access, lane: u32, address: u64) -> Option<&mut [u8; 4]> {
        self.rest_of_dword(lane, address).first_chunk_mut().filter(|_| access.bytes == 4)
    }

    fn addresses(&self, access: Access, address: u64) -> Option<Range<u64>> {
        Some(address..address + u64::from(access.bytes)).filter(|range| range.end <= self.limit.into())
    }
}

/// What the bytes of global memory held before they were first written, which tells whether anything has changed.
#[derive(Debug, Default)]
pub(crate) struct Journal(FxHashMap<u64, Option<u64>>);

impl Journal {
    fn byte(global: &Global, address: u64) -> Option<u64> {
        global.region(address)?.load(address & u64::from(u32::MAX), 1)
    }

    pub(crate) fn shows_change(&self, global: &Global) -> bool {
        self.0.iter().any(|(&address, &old)| Journal::byte(global, address) != old)
    }
}

/// All that one wave can reach.
pub(crate) struct View<'a> {
    pub(crate) global: &'a Global,
    pub(crate) lds: &'a mut Storage,
    pub(crate) scratch: &'a mut Scratch,
    pub(crate) services: Option<&'a mut Services>,
    pub(crate) journal: Option<&'a mut Journal>,
}

impl<'a> View<'a> {
    pub(crate) fn new(global: &'a Global, lds: &'a mut Storage, scratch: &'a mut Scratch) -> Self {
        View { global, lds, scratch, services: None, journal: None }
    }

    /// The region around an address, and the offset in it.
    #[inline]
    fn locate(&mut self, space: Space, address: u64) -> Option<(Region, u64)> {
        let region = match space {
            Space::Global if self.global.has_services && is_service(address) => {
                self.services.as_mut()?.region((address >> 32) as u32)
            }
            Space::Global => self.global.region(address),
            Space::Lds => Some(Region::of(self.lds.bytes_mut())),
            Space::Scratch => None,
        };
        Some((region?, address & u64::from(u32::MAX)))
    }

    fn before_write(&mut self, access: Access, address: u64) {
        if let Some(Journal(old)) = self.journal.as_mut().filter(|_| access.space == Space::Global) {
            for at in (0..access.bytes.into()).map(|byte| address.wrapping_add(byte)) {
                old.entry(at).or_insert_with(|| Journal::byte(self.global, at));
            }
        }
    }
}

impl Environment for View<'_> {
    fn refuses_forbidden_forms(&self) -> bool {
        true
    }

    fn load(&mut self, access: Access, lane: u32, address: u64) -> Option<u64> {
        if access.space == Space::Scratch {
            let addresses = self.scratch.addresses(access, address)?;
            if let Some(dword) = self.scratch.dword(access, lane, address) {
                return Some(u32::from_le_bytes(*dword).into());
            }
            return Some(addresses.rev().fold(0, |value, at| value << 8 | u64::from(*self.scratch.byte(lane, at))));
        }
        let (region, offset) = self.locate(access.space, address)?;
        region.load(offset, access.bytes)
    }

    /// Compilers widen a load up to its alignment, since that cannot cross into another page. What lies beyond the
    /// end reads as zeros.
    fn load_beyond(&mut self, access: Access, address: u64, piece: Piece) -> Option<u64> {
        let start = address.checked_sub(piece.before.into())?;
        let (region, first) = self.locate(Some(access.space).filter(|&space| space == Space::Global)?, start)?;
        let align = 1 << (start | u64::from(piece.total).next_power_of_two()).trailing_zeros();
        let (offset, padded) = (first + u64::from(piece.before), (region.len as u64).next_multiple_of(align));
        let byte = |index: u64| region.load(offset + index, 1).unwrap_or(0) << (8 * index);
        let is_widened = region.load(first, 1).is_some() && offset + u64::from(access.bytes) <= padded;
        is_widened.then(|| (0..access.bytes.into()).map(byte).sum())
    }

    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()> {
        if access.space == Space::Scratch {
            let addresses = self.scratch.addresses(access, address)?;
            match self.scratch.dword(access, lane, address) {
                Some(dword) => *dword = (value as u32).to_le_bytes(),
                None => addresses.zip(value.to_le_bytes()).for_each(|(at, byte)| *self.scratch.byte(lane, at) = byte),
            }
            return Some(());
        }
        self.before_write(access, address);
        let (region, offset) = self.locate(access.space, address)?;
        region.store(offset, access.bytes, value)
    }

    fn update(&mut self, access: Access, lane: u32, address: u64, new: &mut dyn FnMut(u64) -> u64) -> Option<u64> {
        if access.space == Space::Global {
            self.before_write(access, address);
            let (region, offset) = self.locate(access.space, address)?;
            let whole = region.update(offset, access.bytes, &mut *new);
            return whole.or_else(|| (access.bytes == 4).then(|| region.update_last(offset, new))?);
        }
        let old = self.load(access, lane, address)?;
        self.store(access, lane, address, new(old)).map(|()| old)
    }

    fn region(&mut self, space: Space, address: u64) -> Option<Region> {
        let is_direct = self.journal.is_none() || space != Space::Global;
        self.locate(space, address).map(|(region, _)| region).filter(|_| is_direct)
    }
}
