//! What a program can ask about the device.

use waveproof::Arch;

use crate::ffi::{Bytes, Out};
use crate::{Outcome, Runtime, Status};

/// What the device claims to be when nothing says otherwise: no variable, and no code in the program.
const DEFAULT_CHIP: &str = "gfx942";
/// HIP 7.1, as `major * 10^7 + minor * 10^5`.
const VERSION: i32 = 70_100_000;
pub(crate) const MEMORY_BYTES: usize = 16 << 30;
/// There are few, so that programs which size their grid by this stay quick.
pub(crate) const COMPUTE_UNITS: u32 = 8;
pub(crate) const WORK_ITEMS_A_UNIT: u32 = 2048;
/// The clocks tick once for each instruction, and claim to do so at 100 MHz.
const CLOCK_KHZ: u64 = 100_000;
const DEFAULT_STACK_BYTES: u32 = 64 << 10;
const STACK_LIMIT: u32 = 0;

/// The size of `hipDeviceProp_t` since HIP 6, and where it has the chip's name and the bits for its abilities.
const PROPERTIES_BYTES: usize = 1472;
const CHIP_OFFSET: usize = 1160;
const ABILITIES_OFFSET: usize = 1428;
/// Atomics, doubles, votes, shuffles, fences and grids of three dimensions; neither surfaces nor launches from kernels.
const ABILITIES: u32 = 0b1011_1111_1111_1111;
/// The numbers of HIP's attributes. One that [`Runtime::facts`] does not list is 0.
const ATTRIBUTES: [std::ops::RangeInclusive<i32>; 2] = [0..=91, 10_000..=10_020];

/// Something about the device: its number as an attribute, its offset and size among the properties, and its value.
type Fact = (i32, usize, usize, u64);

fn only_device(device: i32) -> Outcome {
    Status::INVALID_DEVICE.unless(device == 0, format_args!("there is only device 0, and no device {device}"))
}

impl Runtime {
    /// The chip: that of `WAVEPROOF_ARCH`, or else the first that the program has code for.
    pub(crate) fn chip(&mut self) -> Outcome<(String, Arch)> {
        let given = || std::env::var("WAVEPROOF_ARCH").ok().filter(|name| !name.is_empty());
        self.chip = self.chip.take().or_else(given).or_else(|| self.modules.first_chip());
        let name = self.chip.as_deref().unwrap_or(DEFAULT_CHIP).trim().to_ascii_lowercase();
        let arch: Arch =
            name.parse().or_else(|error| Status::NO_DEVICE.because(format_args!("WAVEPROOF_ARCH: {error}")))?;
        let is_chip = name.starts_with("gfx") && !name.contains("generic");
        Ok((if is_chip { name } else { arch.chips()[0].into() }, arch))
    }

    fn name(&mut self) -> Outcome<String> {
        Ok(format!("waveproof {}", self.chip()?.0))
    }

    /// The two numbers in a chip's name, as 9 and 4 in `gfx942`.
    fn generation(&mut self) -> Outcome<[u64; 2]> {
        let chip = self.chip()?.0;
        let digits = chip["gfx".len()..].split(':').next().unwrap_or_default();
        let (major, minor) = digits.split_at(digits.len().saturating_sub(2));
        Ok([major, minor.get(..1).unwrap_or_default()].map(|number| number.parse().unwrap_or(0)))
    }

    fn facts(&mut self) -> Outcome<Vec<Fact>> {
        let (arch, [major, minor]) = (self.chip()?.1, self.generation()?);
        let (lds, most) = (arch.lds_bytes().into(), i32::MAX as u64);
        Ok(vec![
            (84, 288, 8, MEMORY_BYTES as u64),                 // totalGlobalMem
            (74, 296, 8, lds),                                 // sharedMemPerBlock
            (71, 304, 4, 1 << 16),                             // regsPerBlock
            (87, 308, 4, arch.wave_sizes()[0].lanes().into()), // warpSize
            (58, 312, 8, most),                                // memPitch
            (56, 320, 4, 1024),                                // maxThreadsPerBlock
            (26, 324, 4, 1024),                                // maxThreadsDim
            (27, 328, 4, 1024),
            (28, 332, 4, 1024),
            (29, 336, 4, most), // maxGridSize
            (30, 340, 4, 1 << 16),
            (31, 344, 4, 1 << 16),
            (5, 348, 4, CLOCK_KHZ), // clockRate
            (83, 352, 8, most),     // totalConstMem
            (23, 360, 4, major),
            (61, 364, 4, minor),
            (63, 388, 4, COMPUTE_UNITS.into()),     // multiProcessorCount
            (3, 400, 4, 1),                         // canMapHostMemory
            (85, 604, 4, 1),                        // unifiedAddressing
            (60, 608, 4, CLOCK_KHZ),                // memoryClockRate
            (59, 612, 4, 256),                      // memoryBusWidth
            (19, 616, 4, 4 << 20),                  // l2CacheSize
            (57, 624, 4, WORK_ITEMS_A_UNIT.into()), // maxThreadsPerMultiProcessor
            (76, 640, 8, lds),                      // sharedMemPerMultiprocessor
            (72, 648, 4, 1 << 16),                  // regsPerMultiprocessor
            (24, 652, 4, 1),                        // managedMemory
            (4, 684, 4, 1),                         // canUseHostPointerForRegisteredMem
            (10, 688, 4, 1),                        // cooperativeLaunch
            (75, 696, 8, lds),                      // sharedMemPerBlockOptin
            (25, 712, 4, 32),                       // maxBlocksPerMultiProcessor
            (90, 728, 4, 1),                        // hostRegisterSupported
            (10_002, 1416, 8, lds),                 // maxSharedMemoryPerMultiProcessor
            (10_000, 1424, 4, CLOCK_KHZ),           // clockInstructionRate
            (10_015, 0, 0, COMPUTE_UNITS.into()),   // the physical count, which is no property
            (10_017, 0, 0, CLOCK_KHZ),              // the rate of the wall clock, likewise
        ])
    }

    fn properties(&mut self) -> Outcome<[u8; PROPERTIES_BYTES]> {
        let mut bytes = [0; PROPERTIES_BYTES];
        let mut put = |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
        for (offset, text) in [(0, self.name()?), (CHIP_OFFSET, self.chip()?.0)] {
            put(offset, &text.as_bytes()[..text.len().min(255)]);
        }
        put(ABILITIES_OFFSET, &ABILITIES.to_le_bytes());
        self.facts()?.into_iter().for_each(|(_, offset, size, value)| put(offset, &value.to_le_bytes()[..size]));
        Ok(bytes)
    }

    fn attribute(&mut self, attribute: i32) -> Outcome<i32> {
        let is_known = ATTRIBUTES.iter().any(|numbers| numbers.contains(&attribute));
        Status::INVALID_VALUE.unless(is_known, format_args!("there is no attribute {attribute}"))?;
        let value = self.facts()?.into_iter().find(|fact| fact.0 == attribute).map_or(0, |fact| fact.3);
        Ok(i32::try_from(value).unwrap_or(i32::MAX))
    }
}

/// Writes as much of a text as fits in so many bytes, with its NUL.
fn write_text(to: Bytes, room: i32, text: &str) -> Outcome {
    let room = Status::INVALID_VALUE.without(usize::try_from(room).ok().filter(|&it| it > 0), "there is no room")?;
    to.fill(&[&text.as_bytes()[..text.len().min(room - 1)], &[0]].concat(), 1)
}

fn only_stack(limit: u32) -> Outcome {
    Status::UNSUPPORTED_LIMIT.unless(limit == STACK_LIMIT, "only the limit of the stack is supported")
}

calls! {
    [hipInit, hipSetDeviceFlags, hipDeviceSetCacheConfig, hipDeviceSetSharedMemConfig]() |runtime| {
        runtime.chip().map(drop)
    };
    [hipDeviceSynchronize, hipCtxSynchronize, hipProfilerStart, hipProfilerStop]() |_| Ok(());
    [hipRuntimeGetVersion, hipDriverGetVersion](out: Out<i32>) |_| out.set(VERSION);
    [hipGetDeviceCount](out: Out<i32>) |runtime| runtime.chip().and(out.set(1));
    [hipGetDevice, hipChooseDeviceR0600, hipGetDeviceFlags, hipDeviceGetCacheConfig](out: Out<i32>) |_| out.set(0);
    [hipSetDevice](device: i32) |_| only_device(device);
    [hipDeviceGet](out: Out<i32>, device: i32) |_| only_device(device).and(out.set(0));
    [hipDeviceCanAccessPeer](out: Out<i32>, device: i32, peer: i32) |_| {
        only_device(device).and(only_device(peer)).and(out.set(0))
    };
    [hipGetDevicePropertiesR0600](out: Out<[u8; PROPERTIES_BYTES]>, device: i32) |runtime| {
        only_device(device).and(out.set(runtime.properties()?))
    };
    [hipDeviceGetAttribute](out: Out<i32>, attribute: i32, device: i32) |runtime| {
        only_device(device).and(out.set(runtime.attribute(attribute)?))
    };
    [hipDeviceGetName](out: Bytes, room: i32, device: i32) |runtime| {
        only_device(device).and(write_text(out, room, &runtime.name()?))
    };
    [hipDeviceGetPCIBusId](out: Bytes, room: i32, device: i32) |_| {
        only_device(device).and(write_text(out, room, "0000:00:00.0"))
    };
    [hipDeviceComputeCapability](major: Out<i32>, minor: Out<i32>, device: i32) |runtime| {
        let numbers = runtime.generation()?;
        only_device(device).and(major.set(numbers[0] as i32)).and(minor.set(numbers[1] as i32))
    };
    [hipDeviceTotalMem](out: Out<usize>, device: i32) |_| only_device(device).and(out.set(MEMORY_BYTES));
    [hipDeviceGetLimit](out: Out<usize>, limit: u32) |runtime| {
        only_stack(limit)?;
        out.set(runtime.stack_bytes.unwrap_or(DEFAULT_STACK_BYTES) as usize)
    };
    [hipDeviceSetLimit](limit: u32, value: usize) |runtime| {
        only_stack(limit).map(|()| runtime.stack_bytes = Some(value.try_into().unwrap_or(u32::MAX)))
    };
    [hipDeviceReset]() |runtime| {
        runtime.memory.reset();
        (runtime.streams, runtime.stack_bytes) = Default::default();
        Ok(())
    };
}
