//! What a launch is given: its grid, its arguments and how to run it.

use std::sync::Arc;

use bytemuck::Pod;

use crate::memory::Pointer;
use crate::{Buffer, Executor, Kernel, Progress, Stream};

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

type Print = dyn Fn(Stream, &str) + Send + Sync;

#[derive(Clone)]
struct Output(Arc<Print>);

impl std::fmt::Debug for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Output")
    }
}

/// A grid, arguments, and how to run them. Arguments are given in the kernel's order.
#[derive(Clone, Debug)]
pub struct Launch {
    pub(super) grid: Grid,
    pub(super) workgroup: [u32; 3],
    pub(super) arguments: Vec<Argument>,
    pub(super) names: Arc<[String]>,
    pub(super) dynamic_lds: u32,
    pub(super) stack_bytes: u32,
    pub(super) threads: usize,
    pub(super) executor: Executor,
    pub(super) budget: Option<u64>,
    pub(super) seed: Option<u64>,
    pub(super) sanitize: bool,
    pub(super) progress: Option<Arc<Progress>>,
    pub(super) limit_setting: Option<&'static str>,
    output: Option<Output>,
}

impl Launch {
    /// So many workgroups of this size, both as `[x, y, z]`.
    pub fn new(workgroups: [u32; 3], workgroup: [u32; 3]) -> Launch {
        Launch {
            grid: Grid::Workgroups(workgroups),
            workgroup,
            arguments: Vec::new(),
            names: Arc::default(),
            dynamic_lds: 0,
            stack_bytes: 64 << 10,
            threads: 0,
            executor: Executor::default(),
            budget: None,
            seed: None,
            sanitize: false,
            progress: None,
            limit_setting: None,
            output: None,
        }
    }

    /// So many work-items. The last workgroups are smaller if the size does not divide them.
    pub fn of_work_items(work_items: [u32; 3], workgroup: [u32; 3]) -> Launch {
        Launch { grid: Grid::WorkItems(work_items), ..Launch::new([0; 3], workgroup) }
    }

    /// The same settings for a constructor or a destructor.
    pub(super) fn of_one_work_item(&self) -> Launch {
        let (grid, arguments) = (Grid::Workgroups([1; 3]), Vec::new());
        Launch { grid, workgroup: [1; 3], arguments, dynamic_lds: 0, sanitize: false, ..self.clone() }
    }

    /// What may be a pointer among the arguments, each with words for it.
    pub(super) fn pointers(&self, kernel: &Kernel) -> Vec<Pointer> {
        let mut pointers = Vec::new();
        for (position, argument) in self.arguments.iter().enumerate() {
            let listed = kernel.arguments().get(position);
            let name = match self.names.get(position).or(listed.and_then(|listed| listed.name.as_ref())) {
                Some(name) => format!("argument {position} `{name}`"),
                None => format!("argument {position}"),
            };
            match argument {
                Argument::Pointer(address) => pointers.push((*address, name)),
                Argument::Value { bytes, .. } => {
                    // A 0 is more likely a number, unless the metadata says otherwise.
                    let is_pointer = listed.is_some_and(|listed| listed.kind == "global_buffer");
                    let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).zip((0..).step_by(8));
                    pointers.extend(words.filter(|&(word, _)| word != 0 || is_pointer).map(|(word, at)| {
                        (
                            word,
                            if bytes.len() == 8 { name.clone() } else { format!("the pointer at byte {at} of {name}") },
                        )
                    }));
                }
                Argument::Local(_) => {}
            }
        }
        pointers
    }

    pub(super) fn print(&self, stream: Stream, text: &str) {
        self.output.as_ref().map_or_else(|| stream.write(text), |Output(print)| print(stream, text))
    }

    /// The same launch for a debugger, and its [`Progress`]. It shows none, since it may stand still for long.
    pub(crate) fn for_debugger(&self) -> (Launch, Arc<Progress>) {
        let progress = self.progress.clone().unwrap_or_default();
        (Launch { progress: Some(progress.clone()), limit_setting: None, ..self.clone() }, progress)
    }

    fn with(mut self, argument: Argument) -> Launch {
        self.arguments.push(argument);
        self
    }

    /// Passes a pointer to a buffer.
    pub fn buffer<T>(self, buffer: Buffer<T>) -> Launch {
        self.with(Argument::Pointer(buffer.address()))
    }

    /// Passes a pointer by its address: one into a buffer, one into memory that is [lent](crate::Device::lend), or 0.
    pub fn pointer(self, address: u64) -> Launch {
        self.with(Argument::Pointer(address))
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

    /// Gives the arguments names for messages, in the place of any in the metadata.
    pub fn names(self, names: impl IntoIterator<Item = String>) -> Launch {
        Launch { names: names.into_iter().collect(), ..self }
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

    /// Lets each workgroup execute about so many instructions, summed over its waves. By default it may work for
    /// about ten minutes, but the launch ends as soon as it comes back to a state that it was in.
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

    /// Shows on standard error how far the launch is, once it has taken three seconds. `setting` is what your user
    /// would set to limit it, such as `--budget`.
    pub fn show_progress(self, setting: &'static str) -> Launch {
        Launch { limit_setting: Some(setting), ..self }
    }

    /// Gives `print` the text of each lane's calls of `printf`, and of failed assertions. By default that goes to this
    /// process's standard output and standard error.
    pub fn output(self, print: impl Fn(Stream, &str) + Send + Sync + 'static) -> Launch {
        Launch { output: Some(Output(Arc::new(print))), ..self }
    }
}
