//! What a launch is given: its grid, its arguments and how to run it.

use std::sync::Arc;

use bytemuck::Pod;

use crate::{Buffer, Executor, Progress};

#[derive(Clone, Debug)]
pub(super) enum Argument {
    Pointer(u64),
    Value {
        bytes: Vec<u8>,
        align: usize,
    },
    /// A pointer to so many bytes of LDS.
    Local(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Grid {
    Workgroups([u32; 3]),
    WorkItems([u32; 3]),
}

/// A grid, arguments, and how to run them. Arguments are given in the kernel's order.
#[derive(Clone, Debug)]
pub struct Launch {
    pub(super) grid: Grid,
    pub(super) workgroup: [u32; 3],
    pub(super) arguments: Vec<Argument>,
    pub(super) dynamic_lds: u32,
    pub(super) stack_bytes: u32,
    pub(super) threads: usize,
    pub(super) executor: Executor,
    pub(super) budget: Option<u64>,
    pub(super) seed: Option<u64>,
    pub(super) sanitize: bool,
    pub(super) progress: Option<Arc<Progress>>,
}

impl Launch {
    /// So many workgroups of this size, both as `[x, y, z]`.
    pub fn new(workgroups: [u32; 3], workgroup: [u32; 3]) -> Launch {
        Launch {
            grid: Grid::Workgroups(workgroups),
            workgroup,
            arguments: Vec::new(),
            dynamic_lds: 0,
            stack_bytes: 64 << 10,
            threads: 0,
            executor: Executor::default(),
            budget: None,
            seed: None,
            sanitize: false,
            progress: None,
        }
    }

    /// So many work-items. The last workgroups are smaller if the size does not divide them.
    pub fn of_work_items(work_items: [u32; 3], workgroup: [u32; 3]) -> Launch {
        Launch { grid: Grid::WorkItems(work_items), ..Launch::new([0; 3], workgroup) }
    }

    fn with(mut self, argument: Argument) -> Launch {
        self.arguments.push(argument);
        self
    }

    /// Passes a pointer to a buffer.
    pub fn buffer<T>(self, buffer: Buffer<T>) -> Launch {
        self.with(Argument::Pointer(buffer.address()))
    }

    /// Passes a number, or a `#[repr(C)]` struct, by value.
    pub fn value<T: Pod>(self, value: T) -> Launch {
        self.bytes(bytemuck::bytes_of(&value), align_of::<T>())
    }

    /// Passes these bytes by value. The alignment counts only if the code object has no metadata.
    pub fn bytes(self, bytes: &[u8], align: usize) -> Launch {
        self.with(Argument::Value { bytes: bytes.to_vec(), align: align.clamp(1, 256) })
    }

    /// Passes a pointer to so many bytes of LDS, as OpenCL does for a `__local` argument.
    pub fn local(self, bytes: u32) -> Launch {
        self.with(Argument::Local(bytes))
    }

    /// Adds LDS behind the kernel's own, as HIP does for `extern __shared__`.
    pub fn dynamic_lds(self, bytes: u32) -> Launch {
        Launch { dynamic_lds: bytes, ..self }
    }

    /// Sets each lane's stack for a kernel whose need is not known; 64 KiB by default.
    pub fn stack_bytes(self, bytes: u32) -> Launch {
        Launch { stack_bytes: bytes, ..self }
    }

    /// Runs workgroups on so many threads; 0, the default, means one for each core. With 1, the results are the same
    /// every time.
    pub fn threads(self, threads: usize) -> Launch {
        Launch { threads, ..self }
    }

    /// Chooses the executor.
    pub fn executor(self, executor: Executor) -> Launch {
        Launch { executor, ..self }
    }

    /// Lets each workgroup execute about so many instructions, summed over its waves. By default it may work for a
    /// few seconds, which is some hundreds of millions of ordinary instructions.
    pub fn budget(self, instructions: u64) -> Launch {
        Launch { budget: Some(instructions), ..self }
    }

    /// Lets the waves of each workgroup take turns in another order, which the seed decides.
    pub fn seed(self, seed: u64) -> Launch {
        Launch { seed: Some(seed), ..self }
    }

    /// Looks for races, missing waits, unwritten values and registers beyond the descriptor, on one thread. If there
    /// are any, the launch ends with [`LaunchError::Findings`](crate::LaunchError::Findings).
    pub fn sanitize(self, sanitize: bool) -> Launch {
        Launch { sanitize, ..self }
    }

    /// Reports to this as it goes.
    pub fn progress(self, progress: Arc<Progress>) -> Launch {
        Launch { progress: Some(progress), ..self }
    }
}
