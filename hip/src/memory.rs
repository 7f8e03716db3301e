//! The memory that kernels may reach: allocating it, and copies and fills that are checked against it.

use std::collections::BTreeMap;
use std::ops::Range;

use waveproof::emulator::Variable;

use crate::device::MEMORY_BYTES;
use crate::ffi::{Bytes, Out};
use crate::{Outcome, Runtime, Status};

const ALIGNMENT: usize = 256;
/// So many bytes on either side of an allocation are nobody's, so that an access which strays does not land in another.
const GAP: usize = 64 << 10;

/// `hipMemoryType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Host = 1,
    Device = 2,
    Managed = 3,
}

/// What keeps a block's bytes alive.
#[expect(dead_code, reason = "the fields are held, and not read")]
enum Owner {
    /// `hipFree` ends it.
    Allocation(Vec<u8>),
    /// A `__managed__` variable, which lasts.
    Lasting(Vec<u8>),
    Variable(Variable),
    /// The program has registered it.
    Program,
}

struct Block {
    bytes: usize,
    kind: Kind,
    owner: Owner,
}

/// `hipPointerAttribute_t`.
#[repr(C)]
struct Attributes {
    kind: i32,
    device: i32,
    device_pointer: u64,
    host_pointer: u64,
    is_managed: i32,
    flags: u32,
}

#[derive(Default)]
pub(crate) struct Memory {
    /// By their first addresses. They do not overlap.
    blocks: BTreeMap<u64, Block>,
    /// Whether the device knows of them as they are.
    is_lent: bool,
}

impl Memory {
    fn insert(&mut self, address: u64, block: Block) {
        self.is_lent = false;
        self.blocks.insert(address, block);
    }

    fn add(&mut self, bytes: usize, kind: Kind, owner: fn(Vec<u8>) -> Owner) -> Outcome<u64> {
        let storage = (bytes <= MEMORY_BYTES).then(|| bytemuck::try_zeroed_vec(bytes + 2 * GAP + ALIGNMENT).ok());
        let mut storage: Vec<u8> =
            Status::OUT_OF_MEMORY.without(storage.flatten(), format_args!("cannot allocate {bytes} bytes"))?;
        let address = (storage.as_mut_ptr().expose_provenance() + GAP).next_multiple_of(ALIGNMENT) as u64;
        self.insert(address, Block { bytes, kind, owner: owner(storage) });
        Ok(address)
    }

    fn allocate(&mut self, out: Out<u64>, bytes: usize, kind: Kind) -> Outcome {
        out.set(0)?;
        if bytes == 0 { Ok(()) } else { out.set(self.add(bytes, kind, Owner::Allocation)?) }
    }

    /// The memory for a `__managed__` variable, with its first value.
    pub(crate) fn add_managed(&mut self, value: Bytes, bytes: usize) -> Outcome<u64> {
        let address = self.add(bytes, Kind::Managed, Owner::Lasting)?;
        // SAFETY: the block has just been made, with that many bytes.
        unsafe { Bytes::of_ours(address) }.copy_from(value, bytes).map(|()| address)
    }

    /// Lets every kernel reach a variable, whose address the program is about to learn.
    pub(crate) fn add_variable(&mut self, variable: Variable) -> Range<u64> {
        let Range { start, end } = variable.addresses();
        if !self.blocks.contains_key(&start) {
            self.insert(
                start,
                Block { bytes: (end - start) as usize, kind: Kind::Device, owner: Owner::Variable(variable) },
            );
        }
        start..end
    }

    fn remove(&mut self, address: u64, is_removable: fn(&Owner) -> bool) -> Option<Block> {
        self.blocks.get(&address).filter(|block| is_removable(&block.owner))?;
        self.is_lent = false;
        self.blocks.remove(&address)
    }

    fn free(&mut self, address: u64) -> Outcome {
        let is_freed = address == 0 || self.remove(address, |owner| matches!(owner, Owner::Allocation(_))).is_some();
        Status::INVALID_VALUE.unless(is_freed, format_args!("{address:#x} is no allocation, or has been freed before"))
    }

    fn register(&mut self, address: u64, bytes: usize) -> Outcome {
        let end = address.checked_add(bytes as u64).filter(|_| address != 0 && bytes != 0);
        let end = Status::INVALID_VALUE.without(end, "that is no memory")?;
        let is_new = self.find(address).is_none() && self.blocks.range(address..end).next().is_none();
        Status::ALREADY_REGISTERED.unless(is_new, "the device already has some of this memory")?;
        self.insert(address, Block { bytes, kind: Kind::Host, owner: Owner::Program });
        Ok(())
    }

    pub(crate) fn reset(&mut self) {
        self.is_lent = false;
        self.blocks.retain(|_, block| matches!(block.owner, Owner::Lasting(_) | Owner::Variable(_)));
    }

    /// The block that has an address, with its start.
    fn find(&self, address: u64) -> Option<(u64, &Block)> {
        let (&start, block) = self.blocks.range(..=address).next_back()?;
        (address - start < block.bytes as u64).then_some((start, block))
    }

    fn known(&self, address: u64) -> Outcome<(u64, &Block)> {
        Status::INVALID_VALUE.without(self.find(address), format_args!("{address:#x} is not in the device's memory"))
    }

    /// Refuses bytes that run over the end of their block, or that should be the device's and are not.
    fn check(&self, at: Bytes, bytes: usize, is_on_device: bool) -> Outcome {
        if !is_on_device && self.find(at.address()).is_none() {
            return Ok(());
        }
        let (start, block) = self.known(at.address())?;
        let offset = (at.address() - start) as usize;
        let why = format_args!("{bytes} bytes from offset {offset} on do not fit in an allocation of {}", block.bytes);
        Status::INVALID_VALUE.unless(bytes <= block.bytes - offset, why)
    }

    /// Copies rows of bytes. Each side is its start and its pitch, and `kind` is a `hipMemcpyKind`.
    fn copy_rows(&self, to: (Bytes, usize), from: (Bytes, usize), [width, height]: [usize; 2], kind: u32) -> Outcome {
        let on_device = match kind {
            HOST_TO_HOST | INFERRED => [false, false],
            HOST_TO_DEVICE => [true, false],
            DEVICE_TO_HOST => [false, true],
            DEVICE_TO_DEVICE | WITHOUT_KERNELS => [true, true],
            _ => return Status::INVALID_DIRECTION.because(format_args!("there is no kind of copy {kind}")),
        };
        if width == 0 || height == 0 {
            return Ok(());
        }
        for ((start, pitch), is_on_device) in [to, from].into_iter().zip(on_device) {
            self.check(start, span(pitch, width, height)?, is_on_device)?;
        }
        (0..height).try_for_each(|row| to.0.add(row * to.1).copy_from(from.0.add(row * from.1), width))
    }

    pub(crate) fn copy(&self, to: Bytes, from: Bytes, bytes: usize, kind: u32) -> Outcome {
        self.copy_rows((to, bytes), (from, bytes), [bytes, 1], kind)
    }

    fn fill(&self, to: Bytes, pattern: &[u8], count: usize) -> Outcome {
        if count == 0 {
            return Ok(());
        }
        self.check(to, count.saturating_mul(pattern.len()), true)?;
        to.fill(pattern, count)
    }

    fn attributes(&self, address: u64) -> Attributes {
        let kind = self.find(address).map(|(_, block)| block.kind);
        Attributes {
            kind: kind.map_or(0, |kind| kind as i32),
            device: if kind.is_some() { 0 } else { -2 },
            device_pointer: kind.map_or(0, |_| address),
            host_pointer: kind.filter(|&kind| kind != Kind::Device).map_or(0, |_| address),
            is_managed: (kind == Some(Kind::Managed)).into(),
            flags: 0,
        }
    }
}

// The values of `hipMemcpyKind`.
const HOST_TO_HOST: u32 = 0;
const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;
const INFERRED: u32 = 4;
const WITHOUT_KERNELS: u32 = 1024;

/// The bytes from the start of the first row to the end of the last.
fn span(pitch: usize, width: usize, height: usize) -> Outcome<usize> {
    Status::INVALID_PITCH.unless(width <= pitch, format_args!("rows of {width} bytes exceed a pitch of {pitch}"))?;
    Ok(pitch.saturating_mul(height.saturating_sub(1)).saturating_add(width))
}

impl Runtime {
    /// Tells the device what memory there is. This must come before each launch.
    pub(crate) fn lend_memory(&mut self) {
        if !std::mem::replace(&mut self.memory.is_lent, true) {
            let blocks = self.memory.blocks.iter().map(|(&start, block)| start..start + block.bytes as u64);
            // SAFETY: each block's owner keeps it alive, or the program has promised to. Removing one clears `is_lent`.
            unsafe { self.device.lend(blocks) }
        }
    }
}

calls! {
    [hipMalloc, hipMallocAsync, hipExtMallocWithFlags](out: Out<u64>, bytes: usize) |runtime| {
        runtime.memory.allocate(out, bytes, Kind::Device)
    };
    [hipHostMalloc, hipHostAlloc, hipMallocHost, hipMemAllocHost](out: Out<u64>, bytes: usize) |runtime| {
        runtime.memory.allocate(out, bytes, Kind::Host)
    };
    [hipMallocManaged](out: Out<u64>, bytes: usize) |runtime| runtime.memory.allocate(out, bytes, Kind::Managed);
    [hipMallocPitch, hipMemAllocPitch](out: Out<u64>, pitch: Out<usize>, width: usize, height: usize) |runtime| {
        let row = width.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
        pitch.set(row)?;
        runtime.memory.allocate(out, row.saturating_mul(height), Kind::Device)
    };
    [hipFree, hipFreeAsync, hipHostFree, hipFreeHost](address: u64) |runtime| runtime.memory.free(address);
    [hipHostRegister](memory: Bytes, bytes: usize) |runtime| runtime.memory.register(memory.address(), bytes);
    [hipHostUnregister](address: u64) |runtime| {
        let block = runtime.memory.remove(address, |owner| matches!(owner, Owner::Program));
        Status::NOT_REGISTERED.unless(block.is_some(), format_args!("{address:#x} has not been registered"))
    };
    [hipHostGetDevicePointer](out: Out<u64>, address: u64) |runtime| {
        runtime.memory.known(address)?;
        out.set(address)
    };
    [hipMemPrefetchAsync, hipMemAdvise](at: Bytes, bytes: usize) |runtime| runtime.memory.check(at, bytes, true);
    [hipPointerGetAttributes](out: Out<Attributes>, address: u64) |runtime| out.set(runtime.memory.attributes(address));
    [hipMemGetAddressRange](start: Out<u64>, bytes: Out<usize>, address: u64) |runtime| {
        runtime.memory.known(address).map(|(first, block)| {
            start.offer(first);
            bytes.offer(block.bytes);
        })
    };
    [hipMemPtrGetInfo](address: u64, bytes: Out<usize>) |runtime| bytes.set(runtime.memory.known(address)?.1.bytes);
    [hipMemGetInfo](free: Out<usize>, total: Out<usize>) |runtime| {
        let blocks = runtime.memory.blocks.values().filter(|block| block.kind != Kind::Host);
        free.offer(MEMORY_BYTES.saturating_sub(blocks.map(|block| block.bytes).sum()));
        total.offer(MEMORY_BYTES);
        Ok(())
    };

    [hipMemcpy, hipMemcpy_spt, hipMemcpyAsync, hipMemcpyAsync_spt, hipMemcpyWithStream](
        to: Bytes, from: Bytes, bytes: usize, kind: u32
    ) |runtime| runtime.memory.copy(to, from, bytes, kind);
    [hipMemcpyHtoD, hipMemcpyHtoDAsync](to: Bytes, from: Bytes, bytes: usize) |runtime| {
        runtime.memory.copy(to, from, bytes, HOST_TO_DEVICE)
    };
    [hipMemcpyDtoH, hipMemcpyDtoHAsync](to: Bytes, from: Bytes, bytes: usize) |runtime| {
        runtime.memory.copy(to, from, bytes, DEVICE_TO_HOST)
    };
    [hipMemcpyDtoD, hipMemcpyDtoDAsync](to: Bytes, from: Bytes, bytes: usize) |runtime| {
        runtime.memory.copy(to, from, bytes, DEVICE_TO_DEVICE)
    };
    [hipMemcpy2D, hipMemcpy2D_spt, hipMemcpy2DAsync, hipMemcpy2DAsync_spt](
        to: Bytes, to_pitch: usize, from: Bytes, from_pitch: usize, width: usize, height: usize, kind: u32
    ) |runtime| runtime.memory.copy_rows((to, to_pitch), (from, from_pitch), [width, height], kind);

    [hipMemset, hipMemset_spt, hipMemsetAsync, hipMemsetAsync_spt, hipMemsetD8, hipMemsetD8Async](
        to: Bytes, value: u32, count: usize
    ) |runtime| runtime.memory.fill(to, &[value as u8], count);
    [hipMemsetD16, hipMemsetD16Async](to: Bytes, value: u16, count: usize) |runtime| {
        runtime.memory.fill(to, &value.to_le_bytes(), count)
    };
    [hipMemsetD32, hipMemsetD32Async](to: Bytes, value: u32, count: usize) |runtime| {
        runtime.memory.fill(to, &value.to_le_bytes(), count)
    };
    [hipMemset2D, hipMemset2D_spt, hipMemset2DAsync, hipMemset2DAsync_spt](
        to: Bytes, pitch: usize, value: u32, width: usize, height: usize
    ) |runtime| {
        if width == 0 || height == 0 {
            return Ok(());
        }
        runtime.memory.check(to, span(pitch, width, height)?, true)?;
        (0..height).try_for_each(|row| to.add(row * pitch).fill(&[value as u8], width))
    };
}
