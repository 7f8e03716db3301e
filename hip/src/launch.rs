//! Launches, and what a program can ask about a kernel.

use std::cell::RefCell;

use waveproof::emulator::{Kernel, Launch, LaunchError, Resources};

use crate::device::{COMPUTE_UNITS, WORK_ITEMS_A_UNIT};
use crate::ffi::{Array, Bytes, Out};
use crate::{Handle, Outcome, Runtime, Status, tell};

/// The keys in the list that may stand for a launch's arguments.
const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;

/// `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Sides([u32; 3]);

/// `hipFuncAttributes`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    binary_version: i32,
    cache_mode: i32,
    constant_bytes: usize,
    scratch_bytes: usize,
    max_dynamic_lds: u32,
    max_workgroup: u32,
    registers: u32,
    carveout: i32,
    ptx_version: i32,
    lds_bytes: usize,
}

thread_local! {
    /// What stands between `<<<` and `>>>`, until the kernel's function in the host fetches it.
    static CONFIGURATIONS: RefCell<Vec<(Sides, Sides, usize, Handle)>> = const { RefCell::new(Vec::new()) };
}

/// Brings out what the program has printed, so that what a kernel prints comes after it.
fn flush_host_output() {
    // SAFETY: null asks for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// A launch that is refused is an error of the call. After a fault the program ends, as it does on a GPU, with the exit
/// code that the command would have.
pub(crate) fn finish<T>(end: Result<T, LaunchError>) -> Outcome {
    let Err(error) = end else { return Ok(()) };
    if let LaunchError::Invalid(why) = error {
        return Status::INVALID_CONFIGURATION.because(why);
    }
    tell(&error);
    // SAFETY: it only ends the process. `exit` would run handlers that call this library, whose lock is held.
    unsafe { libc::_exit(if matches!(error, LaunchError::Findings(_)) { 1 } else { 2 }) }
}

/// Adds the arguments: either a pointer to each, or a list with one buffer that has them all in their places.
fn pass(mut launch: Launch, kernel: &Kernel, each: Array<Bytes>, list: Array<Bytes>) -> Outcome<Launch> {
    if list.is_null() {
        for (position, argument) in kernel.arguments().iter().enumerate() {
            launch = launch.bytes(&each.get(position)?.read(argument.size)?, 1);
        }
        return Ok(launch);
    }
    let keys = [list.get(0)?.address(), list.get(2)?.address()];
    Status::INVALID_VALUE
        .unless(keys == [BUFFER_POINTER, BUFFER_SIZE], "`extra` must have a buffer and then its size")?;
    let all = list.get(1)?.read(bytemuck::pod_read_unaligned(&list.get(3)?.read(size_of::<usize>())?))?;
    if kernel.arguments().is_empty() {
        return Ok(launch.bytes(&all, 1));
    }
    kernel.arguments().iter().try_fold(launch, |launch, argument| {
        let why =
            format_args!("the buffer's {} bytes do not hold all arguments of `{}`", all.len(), kernel.plain_name());
        Ok(launch
            .bytes(Status::INVALID_VALUE.without(all.get(argument.offset..argument.offset + argument.size), why)?, 1))
    })
}

impl Runtime {
    /// A launch without arguments, with the settings of the environment. Memory is ready for it.
    pub(crate) fn settings(&mut self, grid: [u32; 3], workgroup: [u32; 3]) -> Outcome<Launch> {
        Status::INVALID_CONFIGURATION.unless(!grid.contains(&0), format_args!("the grid {grid:?} is empty"))?;
        self.lend_memory();
        flush_host_output();
        let launch = self.stack_bytes.into_iter().fold(Launch::new(grid, workgroup), Launch::stack_bytes);
        waveproof_c::with_environment(launch).or_else(|why| Status::INVALID_VALUE.because(why))
    }

    fn launch(&mut self, key: usize, (grid, workgroup, lds, stream): Shape, arguments: [Array<Bytes>; 2]) -> Outcome {
        self.streams.check(stream)?;
        let kernel = self.kernel(key)?;
        let launch = self.settings(grid, workgroup)?.dynamic_lds(lds.try_into().unwrap_or(u32::MAX));
        finish(self.device.launch(&kernel, &pass(launch, &kernel, arguments[0], arguments[1])?))
    }

    /// How many workgroups of a size fit on a compute unit, by their work-items and their LDS.
    fn occupancy(&mut self, key: usize, size: i32, dynamic_lds: usize) -> Outcome<u32> {
        let (kernel, size) = (self.kernel(key)?, u32::try_from(size).ok().filter(|&size| size > 0));
        let size = Status::INVALID_VALUE.without(size, "a workgroup needs at least one work-item")?;
        let Resources { lds_bytes, max_workgroup, .. } = kernel.resources();
        let by_lds =
            kernel.target().arch().lds_bytes() as usize / dynamic_lds.saturating_add(lds_bytes as usize).max(1);
        let by_size = WORK_ITEMS_A_UNIT / size.next_multiple_of(kernel.target().wave().lanes());
        Ok(if size > max_workgroup { 0 } else { by_size.min(by_lds as u32) })
    }

    fn attributes(&mut self, key: usize) -> Outcome<Attributes> {
        let kernel = self.kernel(key)?;
        let Resources { vgprs, lds_bytes, scratch_bytes, max_workgroup, .. } = kernel.resources();
        Ok(Attributes {
            scratch_bytes: scratch_bytes as usize,
            max_dynamic_lds: kernel.target().arch().lds_bytes().saturating_sub(lds_bytes),
            max_workgroup,
            registers: vgprs,
            lds_bytes: lds_bytes as usize,
            ..Attributes::default()
        })
    }
}

/// The grid in workgroups, their size, their dynamic LDS, and the stream.
type Shape = ([u32; 3], [u32; 3], usize, Handle);

calls! {
    [__hipPushCallConfiguration](grid: Sides, workgroup: Sides, lds: usize, stream: Handle) |_| {
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push((grid, workgroup, lds, stream)));
        Ok(())
    };
    [__hipPopCallConfiguration](grid: Out<Sides>, workgroup: Out<Sides>, lds: Out<usize>, stream: Out<Handle>) |_| {
        let last = CONFIGURATIONS.with_borrow_mut(Vec::pop);
        let last = Status::INVALID_CONFIGURATION.without(last, "a kernel is called without <<<>>>")?;
        grid.set(last.0).and(workgroup.set(last.1)).and(lds.set(last.2)).and(stream.set(last.3))
    };
    [hipLaunchKernel, hipLaunchKernel_spt](
        key: usize, grid: Sides, workgroup: Sides, each: Array<Bytes>, lds: usize, stream: Handle
    ) |runtime| runtime.launch(key, (grid.0, workgroup.0, lds, stream), [each, Array::NULL]);
    [hipLaunchCooperativeKernel, hipLaunchCooperativeKernel_spt](
        key: usize, grid: Sides, workgroup: Sides, each: Array<Bytes>, lds: u32, stream: Handle
    ) |runtime| runtime.launch(key, (grid.0, workgroup.0, lds as usize, stream), [each, Array::NULL]);
    [hipExtLaunchKernel](
        key: usize, grid: Sides, workgroup: Sides, each: Array<Bytes>, lds: usize, stream: Handle, start: Handle,
        stop: Handle
    ) |runtime| {
        (start != 0).then(|| runtime.streams.record(start)).transpose()?;
        runtime.launch(key, (grid.0, workgroup.0, lds, stream), [each, Array::NULL])?;
        (stop != 0).then(|| runtime.streams.record(stop)).transpose().map(drop)
    };
    [hipModuleLaunchKernel](
        key: usize, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32, lds: u32, stream: Handle, each: Array<Bytes>,
        list: Array<Bytes>
    ) |runtime| runtime.launch(key, ([gx, gy, gz], [x, y, z], lds as usize, stream), [each, list]);
    [hipModuleLaunchCooperativeKernel](
        key: usize, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32, lds: u32, stream: Handle, each: Array<Bytes>
    ) |runtime| runtime.launch(key, ([gx, gy, gz], [x, y, z], lds as usize, stream), [each, Array::NULL]);

    [hipFuncSetAttribute, hipFuncSetCacheConfig, hipFuncSetSharedMemConfig](key: usize) |runtime| {
        runtime.kernel(key).map(drop)
    };
    [hipFuncGetAttributes](out: Out<Attributes>, key: usize) |runtime| out.set(runtime.attributes(key)?);
    [hipFuncGetAttribute](out: Out<u32>, attribute: u32, key: usize) |runtime| {
        let it = runtime.attributes(key)?;
        let (lds, scratch) = (it.lds_bytes as u32, it.scratch_bytes as u32);
        let values = [it.max_workgroup, lds, 0, scratch, it.registers, 0, 0, 0, it.max_dynamic_lds, 0];
        out.set(*Status::INVALID_VALUE.without(values.get(attribute as usize), "there is no such attribute")?)
    };
    [hipOccupancyMaxActiveBlocksPerMultiprocessor, hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
        hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags](
        out: Out<u32>, key: usize, size: i32, lds: usize
    ) |runtime| out.set(runtime.occupancy(key, size, lds)?);
    [hipOccupancyMaxPotentialBlockSize, hipModuleOccupancyMaxPotentialBlockSize,
        hipModuleOccupancyMaxPotentialBlockSizeWithFlags](
        grid: Out<u32>, size: Out<i32>, key: usize, lds: usize, limit: i32
    ) |runtime| {
        let most = runtime.attributes(key)?.max_workgroup as i32;
        let best = if limit > 0 { most.min(limit) } else { most };
        grid.set(runtime.occupancy(key, best, lds)? * COMPUTE_UNITS).and(size.set(best))
    };
}
