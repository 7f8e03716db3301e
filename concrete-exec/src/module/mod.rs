//! Code objects, loaded and ready to launch.

mod descriptor;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

pub use descriptor::RawKernel;
pub(crate) use descriptor::{Descriptor, Preset};
pub(crate) use waveproof_program::Parameter;
use waveproof_program::{Image, Place, ReadError, bundle};
use waveproof_semantics::{Arch, Target};

use crate::executor::Code;
use crate::fast::FastEngine;
use crate::memory::{IMAGE, Storage, address_of};

/// Why a file is no code object that can run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It is damaged, or something else altogether.
    #[error("{0}")]
    Malformed(String),
    /// It needs a symbol that it does not define.
    #[error(
        "the symbol `{0}` is not defined in the code object; under -nogpulib, library functions such as get_global_id are missing"
    )]
    Unresolved(String),
    /// It holds no code for the architecture that was asked for, or for several and none was asked for.
    #[error("{}; it has code for: {}", wanted.map_or("the file is not for one supported architecture".into(), |arch| format!("the file has no code for {arch}")), found.join(", "))]
    #[non_exhaustive]
    Architecture {
        /// What was asked for.
        wanted: Option<Arch>,
        /// The targets that it has.
        found: Vec<String>,
    },
    /// It has no kernel of this name.
    #[error("there is no kernel `{name}`; the code object has: {}", known.join(", "))]
    #[non_exhaustive]
    NoKernel {
        /// What was asked for.
        name: String,
        /// The kernels that it has.
        known: Vec<String>,
    },
}

fn malformed(cause: impl fmt::Display) -> LoadError {
    LoadError::Malformed(format!("the code object is damaged: {cause}"))
}

fn unreadable(error: ReadError) -> LoadError {
    match error {
        ReadError::Unresolved(symbol) => LoadError::Unresolved(symbol),
        other => LoadError::Malformed(other.to_string()),
    }
}

/// What an executor compiles for: a target, with or without the sanitizer.
type Build = (Target, bool);

/// What a module's kernels share.
pub(crate) struct Loaded {
    pub(crate) code: Code,
    /// The image as guest code sees it. Its variables keep their values from one launch to the next.
    pub(crate) memory: Mutex<Storage>,
    /// Executors that are not in use, with the blocks that they have compiled.
    engines: Mutex<Vec<(Build, Box<FastEngine>)>>,
}

impl Loaded {
    fn new(base: u64, mut bytes: Vec<u8>, text: Vec<std::ops::Range<usize>>, open_ended: bool) -> Arc<Loaded> {
        // An image may be very large, and has grown by doubling.
        bytes.shrink_to_fit();
        let memory = Mutex::new(Storage::copy_of(&bytes));
        Arc::new(Loaded {
            code: Code { base, bytes: bytes.into(), text, open_ended },
            memory,
            engines: Mutex::default(),
        })
    }

    /// Lends an executor, which keeps what it compiles for later launches.
    pub(crate) fn with_engine<T>(
        &self,
        build @ (target, sanitizes): Build,
        work: impl FnOnce(&mut FastEngine) -> T,
    ) -> T {
        let idle = || self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        let known = idle().extract_if(.., |(other, _)| *other == build).next();
        let (_, mut engine) =
            known.unwrap_or_else(|| (build, Box::new(FastEngine::new(target, self.code.clone(), sanitizes))));
        let result = work(&mut engine);
        idle().push((build, engine));
        result
    }
}

/// One kernel of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    pub(crate) name: String,
    pub(crate) target: Target,
    pub(crate) loaded: Arc<Loaded>,
    pub(crate) descriptor: Descriptor,
    /// Its arguments, hidden ones included, if the code object has metadata.
    pub(crate) parameters: Option<Vec<Parameter>>,
}

impl Kernel {
    /// Its symbol.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its architecture and wave size.
    pub fn target(&self) -> Target {
        self.target
    }

    /// A kernel that is only machine code, with what a descriptor would say given beside it.
    pub fn from_code(target: impl Into<Target>, code: &[u8], raw: &RawKernel) -> Kernel {
        Kernel::from_code_at(target, address_of(IMAGE), code, raw)
    }

    /// Like [`Kernel::from_code`], but the PC starts at this address. On a device with host addresses, give the
    /// code's own, so that it finds the constants that lie around it.
    pub fn from_code_at(target: impl Into<Target>, address: u64, code: &[u8], raw: &RawKernel) -> Kernel {
        let (target, loaded) =
            (target.into(), Loaded::new(address, code.to_vec(), std::iter::once(0..code.len()).collect(), true));
        Kernel {
            name: "<code>".into(),
            target,
            loaded,
            descriptor: Descriptor::raw(target.arch(), raw),
            parameters: None,
        }
    }

    /// The same code with other settings. It shares what has been compiled.
    pub fn with_settings(&self, raw: &RawKernel) -> Kernel {
        let descriptor = Descriptor { entry: self.descriptor.entry, ..Descriptor::raw(self.target.arch(), raw) };
        Kernel { descriptor, ..self.clone() }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).field("target", &self.target).finish_non_exhaustive()
    }
}

/// A code object.
#[derive(Clone, Debug)]
pub struct Module {
    arch: Arch,
    kernels: Vec<Kernel>,
}

impl Module {
    /// Loads a linked or a relocatable ELF code object, or clang's offload bundle of them, compressed or not, by
    /// itself or inside a host object. A bundle must have code for exactly one supported architecture.
    pub fn load(bytes: &[u8]) -> Result<Module, LoadError> {
        Module::load_any(bytes, None)
    }

    /// Like [`Module::load`], but takes this architecture's code from a bundle, and refuses any other's.
    pub fn load_for(bytes: &[u8], arch: Arch) -> Result<Module, LoadError> {
        Module::load_any(bytes, Some(arch))
    }

    fn load_any(bytes: &[u8], wanted: Option<Arch>) -> Result<Module, LoadError> {
        if !bundle::is_bundle(bytes) {
            return Module::load_elf(bytes, wanted);
        }
        let members = bundle::members(bytes).map_err(unreadable)?;
        let supported = members.iter().filter_map(|member| Some((member.chip.parse::<Arch>().ok()?, member)));
        let fitting: Vec<_> = supported.filter(|&(arch, _)| wanted.is_none_or(|wanted| wanted == arch)).collect();
        match fitting.first().filter(|(first, _)| fitting.iter().all(|(arch, _)| arch == first)) {
            Some((_, member)) => Module::load_elf(&member.bytes, wanted),
            None => Err(LoadError::Architecture { wanted, found: members.iter().map(|it| it.chip.clone()).collect() }),
        }
    }

    fn load_elf(bytes: &[u8], wanted: Option<Arch>) -> Result<Module, LoadError> {
        let image = Image::read(bytes).map_err(unreadable)?;
        let (arch, linked) = (image.arch, image.link(address_of(IMAGE)).map_err(unreadable)?);
        if wanted.is_some_and(|wanted| wanted != arch) {
            return Err(LoadError::Architecture { wanted, found: vec![arch.to_string()] });
        }
        let offset = |place| if let Place::In(section, offset) = place { linked.offset(section, offset) } else { None };
        let descriptors: BTreeMap<&str, _> =
            image.kernels().map(|(name, symbol)| (name, offset(symbol.place))).collect();
        let mut parameters = image.parameters().map_err(unreadable)?;
        let loaded = Loaded::new(address_of(IMAGE), linked.bytes, linked.code, false);
        let kernel = |(name, offset): (&str, Option<u64>)| {
            let (descriptor, wave) = Descriptor::read(arch, &loaded.code.bytes, offset.unwrap_or(u64::MAX))?;
            let (target, parameters) = (Target::new(arch, wave).map_err(malformed)?, parameters.remove(name));
            Ok(Kernel { name: name.into(), target, loaded: loaded.clone(), descriptor, parameters })
        };
        Ok(Module { arch, kernels: descriptors.into_iter().map(kernel).collect::<Result<_, _>>()? })
    }

    /// The architecture that it was compiled for.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Its kernels, by name.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel with this symbol.
    pub fn kernel(&self, name: &str) -> Result<&Kernel, LoadError> {
        let known = || self.kernels.iter().map(|kernel| kernel.name.clone()).collect();
        self.kernels
            .iter()
            .find(|kernel| kernel.name == name)
            .ok_or_else(|| LoadError::NoKernel { name: name.into(), known: known() })
    }
}
