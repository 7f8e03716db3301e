//! The address spaces of a launch.
//!
//! Every buffer starts at a multiple of 4 GiB, so the high half of an address says which buffer it is in, and an
//! access that strays from one cannot land in another.

use waveproof_semantics::ir::{Access, HwReg, Reg, Space};

use crate::reference::Environment;
use crate::{NearestBuffer, Region, Wave};

/// The high halves of the addresses of a launch's own regions; buffers follow.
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

pub(crate) fn set_apertures(wave: &mut Wave) {
    wave.set(Reg::Hw(HwReg::SharedAperture), SHARED_APERTURE.into());
    wave.set(Reg::Hw(HwReg::PrivateAperture), PRIVATE_APERTURE.into());
}

/// Zeroed bytes that are aligned for any atomic.
#[derive(Clone, Debug, Default)]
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

/// Global memory: the regions from [`IMAGE`] on, each with a name for messages.
#[derive(Debug, Default)]
pub(crate) struct Global {
    pub(crate) regions: Vec<Region>,
    pub(crate) names: Vec<String>,
    /// Whether any other address is taken for one of the host's.
    pub(crate) host: bool,
}

impl Global {
    fn region(&self, high: u32) -> Option<Region> {
        let known = self.regions.get(high.wrapping_sub(IMAGE) as usize).copied();
        // Its end reaches into the next 4 GiB, for an access that straddles the boundary.
        let host =
            || Region { start: std::ptr::with_exposed_provenance_mut(address_of(high) as usize), len: usize::MAX / 2 };
        known.or_else(|| self.host.then(host))
    }

    /// The region that an address is closest to.
    pub(crate) fn nearest(&self, address: u64) -> Option<NearestBuffer> {
        let candidates = self.regions.iter().zip(&self.names).zip(IMAGE..).filter(|((region, _), _)| region.len > 0);
        let ((region, name), slot) = candidates.min_by_key(|&((region, _), slot)| {
            let start = address_of(slot);
            start.saturating_sub(address).max(address.saturating_sub(start + region.len as u64))
        })?;
        Some(NearestBuffer { name: name.clone(), address: address_of(slot), bytes: region.len as u64 })
    }
}

/// A wave's private memory. It grows as it is used, with the lanes' dwords interleaved.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) bytes: Vec<u8>,
    /// The size for one lane.
    pub(crate) limit: u32,
    pub(crate) lanes: u32,
}

impl Scratch {
    fn byte(&mut self, lane: u32, address: u64) -> &mut u8 {
        let index = ((address / 4 * u64::from(self.lanes) + u64::from(lane)) * 4 + address % 4) as usize;
        if index >= self.bytes.len() {
            self.bytes.resize((index + 1).next_multiple_of(4096), 0);
        }
        &mut self.bytes[index]
    }

    fn addresses(&self, access: Access, address: u64) -> Option<std::ops::Range<u64>> {
        Some(address..address + u64::from(access.bytes)).filter(|range| range.end <= self.limit.into())
    }
}

/// All that one wave can reach.
pub(crate) struct View<'a> {
    pub(crate) global: &'a Global,
    pub(crate) lds: &'a mut Storage,
    pub(crate) scratch: &'a mut Scratch,
}

impl View<'_> {
    fn locate(&mut self, space: Space, address: u64) -> Option<(Region, u64)> {
        Some((self.region(space, (address >> 32) as u32)?, address & u64::from(u32::MAX)))
    }
}

impl Environment for View<'_> {
    fn refuses_forbidden_forms(&self) -> bool {
        true
    }

    fn load(&mut self, access: Access, lane: u32, address: u64) -> Option<u64> {
        if access.space == Space::Scratch {
            let addresses = self.scratch.addresses(access, address)?;
            return Some(addresses.rev().fold(0, |value, at| value << 8 | u64::from(*self.scratch.byte(lane, at))));
        }
        let (region, offset) = self.locate(access.space, address)?;
        region.load(offset, access.bytes).or_else(|| {
            // Compilers widen an aligned load past the end of an object, since that cannot cross into another page.
            let padded = (region.len as u64).next_multiple_of(if access.per_lane { 4 } else { 16 });
            let byte = |index: u64| region.load(offset + index, 1).unwrap_or(0) << (8 * index);
            let widened =
                offset % u64::from(access.bytes.min(4)) == 0 && (offset < region.len as u64 || !access.per_lane);
            (widened && offset + u64::from(access.bytes) <= padded).then(|| (0..access.bytes.into()).map(byte).sum())
        })
    }

    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()> {
        if access.space == Space::Scratch {
            let addresses = self.scratch.addresses(access, address)?;
            addresses.zip(value.to_le_bytes()).for_each(|(at, byte)| *self.scratch.byte(lane, at) = byte);
            return Some(());
        }
        let (region, offset) = self.locate(access.space, address)?;
        region.store(offset, access.bytes, value)
    }

    fn update(&mut self, access: Access, lane: u32, address: u64, new: &mut dyn FnMut(u64) -> u64) -> Option<u64> {
        if access.space == Space::Global {
            let (region, offset) = self.locate(access.space, address)?;
            return region.update(offset, access.bytes, new);
        }
        let old = self.load(access, lane, address)?;
        self.store(access, lane, address, new(old)).map(|()| old)
    }

    fn region(&mut self, space: Space, high: u32) -> Option<Region> {
        match space {
            Space::Global => self.global.region(high),
            Space::Lds => Some(Region::of(self.lds.bytes_mut())),
            Space::Scratch => None,
        }
    }
}
