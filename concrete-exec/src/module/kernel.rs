//! One kernel, and what is known about it before it runs.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use waveproof_program::{Interface, KernelArgument};
use waveproof_semantics::Target;

use super::{Descriptor, Loaded, Module, RawKernel};
use crate::memory::{IMAGE, address_of};

/// One kernel of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    pub(crate) name: String,
    pub(super) plain_name: String,
    pub(crate) target: Target,
    pub(crate) loaded: Arc<Loaded>,
    pub(crate) descriptor: Descriptor,
    pub(crate) interface: Arc<Interface>,
}

/// What a kernel uses, and how large its workgroups may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// VGPRs and AGPRs, or 0 if there is no metadata.
    pub vgprs: u32,
    /// Bytes of LDS, without what a launch adds.
    pub lds_bytes: u32,
    /// Bytes of scratch in each lane, without a stack whose size is not known.
    pub scratch_bytes: u32,
    /// The most work-items in a workgroup.
    pub max_workgroup: u32,
}

impl Kernel {
    /// The most work-items that any workgroup has.
    pub(crate) const MAX_WORKGROUP: u32 = 1024;

    /// Its symbol.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name in the source. For a C++ kernel, that is the symbol demangled and without the parameters.
    pub fn plain_name(&self) -> &str {
        &self.plain_name
    }

    /// Its architecture and wave size.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The arguments that a launch gives it, as far as the metadata lists them.
    pub fn arguments(&self) -> &[KernelArgument] {
        &self.interface.arguments
    }

    /// The code object that it is in, with its variables.
    pub fn module(&self) -> Module {
        Module::new(self.target.arch(), vec![self.loaded.clone()])
    }

    /// What it uses.
    pub fn resources(&self) -> Resources {
        Resources {
            vgprs: self.interface.vgprs.unwrap_or(0),
            lds_bytes: self.descriptor.lds_bytes,
            scratch_bytes: self.descriptor.scratch_bytes,
            max_workgroup: self.interface.max_workgroup.unwrap_or(u32::MAX).min(Kernel::MAX_WORKGROUP),
        }
    }

    /// The instructions at a place: `FILE:LINE`, an address such as `0x1a00`, or a range such as `0x1a00..0x1a40`.
    /// Addresses are those of a disassembly of the code object. The error says why there are none.
    pub fn instructions_at(&self, place: &str) -> Result<Vec<Range<u64>>, String> {
        let (code, place) = (&self.loaded.code, place.trim());
        if let Some((file, Ok(line))) = place.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
            let source = code.source.as_ref().ok_or("the code object has no lines of source; compile it with -g")?;
            let found = source.find(&code.text, file, line);
            return if found.is_empty() { Err(format!("no instruction comes from {place}")) } else { Ok(found) };
        }
        let address = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
        let range = match place.split_once("..") {
            Some((start, end)) => address(start).zip(address(end)),
            None => address(place).map(|start| (start, start.saturating_add(1))),
        };
        let (start, end) =
            range.ok_or_else(|| format!("`{place}` is neither FILE:LINE, 0xADDRESS nor 0xFROM..0xTO"))?;
        let has_code =
            |section: &Range<usize>| start.max(section.start as u64).next_multiple_of(4) < end.min(section.end as u64);
        if start < 1 << 32 && code.text.iter().any(has_code) {
            Ok(std::iter::once(start..end).collect())
        } else {
            Err(format!("there is no instruction at {place}"))
        }
    }

    /// A kernel that is only machine code, with what a descriptor would say given beside it.
    pub fn from_code(target: impl Into<Target>, code: &[u8], raw: &RawKernel) -> Kernel {
        Kernel::from_code_at(target, address_of(IMAGE), code, raw)
    }

    /// Like [`Kernel::from_code`], but the PC starts at this address. On a device with host addresses, give the
    /// code's own, so that it finds the constants that lie around it.
    pub fn from_code_at(target: impl Into<Target>, address: u64, code: &[u8], raw: &RawKernel) -> Kernel {
        let target = target.into();
        Kernel {
            name: "<code>".into(),
            plain_name: "<code>".into(),
            target,
            loaded: Loaded::of_code(address, code),
            descriptor: Descriptor::raw(target.arch(), raw),
            interface: Arc::default(),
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
