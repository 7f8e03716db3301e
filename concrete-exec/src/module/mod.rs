//! Code objects, loaded and ready to launch.

mod choice;
mod descriptor;
mod kernel;
mod loaded;
mod source;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use choice::Wanted;
pub use descriptor::RawKernel;
pub(crate) use descriptor::{Descriptor, Preset};
pub use kernel::{Kernel, Resources};
pub(crate) use loaded::Loaded;
pub(crate) use source::Source;
use waveproof_program::{Image, KernelKind, ReadError, bundle, plain_name, signature};
use waveproof_semantics::Arch;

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
    /// Several kernels go by this name.
    #[error("`{name}` may be any of: {}", candidates.join("; "))]
    #[non_exhaustive]
    Ambiguous {
        /// What was asked for.
        name: String,
        /// Their signatures, each of which names one.
        candidates: Vec<String>,
    },
    /// It has no variable of this name.
    #[error("there is no variable `{name}`; the code object has: {}", known.join(", "))]
    #[non_exhaustive]
    NoVariable {
        /// What was asked for.
        name: String,
        /// The variables that it has.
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

/// A variable of a [`Module`], such as one that HIP marks `__device__`. It keeps its value between launches.
#[derive(Clone)]
pub struct Variable {
    loaded: Arc<Loaded>,
    offsets: Range<usize>,
}

impl Variable {
    /// Its addresses for guest code.
    pub fn addresses(&self) -> Range<u64> {
        self.loaded.code.base + self.offsets.start as u64..self.loaded.code.base + self.offsets.end as u64
    }

    /// Lends its bytes, once no kernel of its code object is running.
    pub fn with_bytes<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        work(&mut self.loaded.memory().bytes_mut()[self.offsets.clone()])
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Variable").field(&self.addresses()).finish()
    }
}

/// The code of a file for one chip. That is one code object, or in a library one for each source file.
#[derive(Clone)]
pub struct Module {
    arch: Arch,
    objects: Vec<Arc<Loaded>>,
    kernels: Vec<Kernel>,
}

impl Module {
    /// Loads a linked or a relocatable ELF code object, or clang's offload bundles of them, compressed or not, by
    /// themselves or inside a host object, library or program. Bundles must have code for exactly one supported
    /// architecture.
    pub fn load(bytes: &[u8]) -> Result<Module, LoadError> {
        Module::load_any(bytes, None, false)
    }

    /// Like [`Module::load`], but takes this architecture's code from a bundle, and refuses any other's.
    pub fn load_for(bytes: &[u8], arch: Arch) -> Result<Module, LoadError> {
        Module::load_any(bytes, Some(Wanted { arch, name: arch.name() }), false)
    }

    /// Like [`Module::load_for`], for a chip such as `gfx1102`. It prefers the code for that very chip, then generic
    /// code that runs on it, and then that for another chip of its architecture.
    pub fn load_for_chip(bytes: &[u8], chip: &str) -> Result<Module, LoadError> {
        Module::load_any(bytes, Some(Module::wanted(chip)?), false)
    }

    /// Like [`Module::load_for_chip`], but guest code knows the module's variables by their addresses in this process.
    /// So those of several modules can be [lent](crate::Device::lend) to one device.
    pub fn load_in_host(bytes: &[u8], chip: &str) -> Result<Module, LoadError> {
        Module::load_any(bytes, Some(Module::wanted(chip)?), true)
    }

    fn wanted(name: &str) -> Result<Wanted<'_>, LoadError> {
        let arch = name.parse::<Arch>().map_err(|error| LoadError::Malformed(error.to_string()))?;
        Ok(Wanted { arch, name })
    }

    fn load_any(bytes: &[u8], wanted: Option<Wanted<'_>>, in_host: bool) -> Result<Module, LoadError> {
        let load = |object: &[u8], wanted: Option<Wanted<'_>>| {
            let mut image = Image::read(object).map_err(unreadable)?;
            if let Some(wanted) = wanted.filter(|wanted| wanted.arch != image.arch) {
                let found = vec![image.arch.to_string()];
                let error = LoadError::Architecture { wanted: Some(wanted.arch), found };
                // Generic code runs as the chip that was asked for.
                image.arch = image.chip().and_then(|chip| wanted.rank(chip)).map(|_| wanted.arch).ok_or(error)?;
            }
            Ok((image.arch, Loaded::of_image(image, object, in_host)?))
        };
        let (arch, objects) = if bundle::is_bundle(bytes) {
            let members = bundle::members(bytes).map_err(unreadable)?;
            let (chip, chosen) = choice::choose(&members, wanted)?;
            let objects = chosen.iter().map(|member| Ok(load(&member.bytes, Some(chip))?.1));
            (chip.arch, objects.collect::<Result<_, LoadError>>()?)
        } else {
            load(bytes, wanted).map(|(arch, object)| (arch, vec![object]))?
        };
        Ok(Module::new(arch, objects))
    }

    fn new(arch: Arch, objects: Vec<Arc<Loaded>>) -> Module {
        let all = objects.iter().flat_map(Loaded::kernels);
        let mut kernels: Vec<Kernel> = all.filter(|kernel| kernel.interface.kind == KernelKind::Normal).collect();
        // Each file that uses a template has a copy of it.
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        kernels.dedup_by(|a, b| a.name == b.name);
        Module { arch, objects, kernels }
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Arc<Loaded>> {
        self.objects.iter()
    }

    /// The architecture that it was compiled for.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Its kernels, by symbol.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel with this symbol. A C++ kernel also goes by as much of its name as tells it from the others:
    /// `blas::scale<float>(float*, int)`, `blas::scale<float>`, `blas::scale` or `scale`. Spaces there do not count.
    pub fn kernel(&self, name: &str) -> Result<&Kernel, LoadError> {
        fn stem(kernel: &Kernel) -> &str {
            kernel.plain_name.split('<').next().unwrap_or_default()
        }
        let is_it = |text: &str| text.replace(' ', "") == name.replace(' ', "");
        let tests: [&dyn Fn(&Kernel) -> bool; 4] = [
            &|kernel| kernel.name == name,
            &|kernel| is_it(&kernel.plain_name) || name.contains('(') && is_it(&signature(&kernel.name)),
            &|kernel| is_it(stem(kernel)),
            &|kernel| {
                kernel.plain_name.rmatch_indices("::").any(|(at, _)| {
                    let rest = &kernel.plain_name[at + 2..];
                    at < stem(kernel).len() && (is_it(rest) || is_it(&stem(kernel)[at + 2..]))
                })
            },
        ];
        let found = |test: &&dyn Fn(&Kernel) -> bool| Vec::from_iter(self.kernels.iter().filter(|it| test(it)));
        match tests.iter().map(found).find(|found| !found.is_empty()).as_deref() {
            Some(&[only]) => Ok(only),
            Some(several) => {
                let candidates = several.iter().map(|kernel| signature(&kernel.name)).collect();
                Err(LoadError::Ambiguous { name: name.into(), candidates })
            }
            None => {
                let known = self.kernels.iter().map(|kernel| kernel.plain_name.clone()).collect();
                Err(LoadError::NoKernel { name: name.into(), known })
            }
        }
    }

    /// The variable with this symbol, or with this name in C++.
    pub fn variable(&self, name: &str) -> Result<Variable, LoadError> {
        let all = || self.objects.iter().flat_map(|loaded| loaded.variables.iter().map(move |entry| (loaded, entry)));
        let found = all().find(|(_, (symbol, _))| *symbol == name);
        let found = found.or_else(|| all().find(|(_, (symbol, _))| plain_name(symbol) == name));
        found.map(|(loaded, (_, offsets))| Variable { loaded: loaded.clone(), offsets: offsets.clone() }).ok_or_else(
            || {
                // Names with two underscores are the compiler's own.
                let known = all().map(|(_, (symbol, _))| plain_name(symbol)).filter(|name| !name.starts_with("__"));
                LoadError::NoVariable { name: name.into(), known: known.collect() }
            },
        )
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("arch", &self.arch).field("kernels", &self.kernels).finish_non_exhaustive()
    }
}
