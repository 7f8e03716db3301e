//! One code object in memory: what its kernels share.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use waveproof_program::{Image, Interface, Place, SectionKind, SymbolKind, plain_name};
use waveproof_semantics::Target;

use super::{Descriptor, Kernel, LoadError, Source, malformed, unreadable};
use crate::executor::Code;
use crate::fast::{FastEngine, Flavor};
use crate::memory::{IMAGE, Storage, address_of};
use crate::runtime::Formats;

/// What the start of an image in the host is a multiple of. No section is laid out with a greater alignment.
const HOST_ALIGNMENT: usize = 1 << 16;

/// What an executor compiles for.
type Build = (Target, Flavor);

/// The image as guest code sees it. Its variables keep their values from one launch to the next.
pub(crate) struct Memory {
    storage: Storage,
    /// Where in the storage the image lies, if guest code knows it by its address in the host.
    in_host: Option<Range<usize>>,
}

impl Memory {
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        let all = self.storage.bytes_mut();
        let range = self.in_host.clone().unwrap_or(0..all.len());
        &mut all[range]
    }

    /// What lies at [`IMAGE`], and the image's addresses in the host. One of the two is empty.
    pub(crate) fn places(&mut self) -> (&mut [u8], Range<u64>) {
        if self.in_host.is_none() {
            return (self.bytes_mut(), 0..0);
        }
        let Range { start, end } = self.bytes_mut().as_mut_ptr_range();
        (&mut [], start.expose_provenance() as u64..end.addr() as u64)
    }
}

/// A kernel without the pointer to its code object, which would make a cycle.
struct Entry {
    symbol: String,
    target: Target,
    descriptor: Descriptor,
    interface: Arc<Interface>,
}

pub(crate) struct Loaded {
    pub(crate) code: Code,
    memory: Mutex<Memory>,
    entries: Vec<Entry>,
    /// The offsets of its variables and constants, by their symbols.
    pub(super) variables: BTreeMap<String, Range<usize>>,
    pub(crate) formats: Formats,
    pub(crate) is_constructed: Mutex<bool>,
    /// Executors that are not in use, with the blocks that they have compiled.
    engines: Mutex<Vec<(Build, Box<FastEngine>)>>,
}

/// A linker defines the two ends of the lists of constructors and of destructors. For an object that has not been
/// through one, this does, unless priorities have split a list.
fn define_lists(image: &mut Image<'_>) -> Result<(), LoadError> {
    for symbol in image.symbols.iter_mut().filter(|symbol| symbol.place == Place::Undefined) {
        let Some((list @ ("__init_array" | "__fini_array"), end)) = symbol.name.rsplit_once('_') else { continue };
        let mut parts =
            image.sections.iter().enumerate().filter(|(_, it)| it.name.starts_with(&format!(".{}", &list[2..])));
        symbol.place = match (parts.next(), parts.next()) {
            (None, _) => Place::Absolute(0),
            (Some((index, section)), None) => Place::In(index, if end == "end" { section.size } else { 0 }),
            _ => {
                return Err(LoadError::Malformed(
                    "its constructors have priorities; link it with ld.lld -shared".into(),
                ));
            }
        };
    }
    Ok(())
}

impl Loaded {
    fn new(code: Code, memory: Memory) -> Loaded {
        let (entries, variables, formats, is_constructed, engines) = Default::default();
        Loaded { code, memory: Mutex::new(memory), entries, variables, formats, is_constructed, engines }
    }

    pub(super) fn of_code(address: u64, code: &[u8]) -> Arc<Loaded> {
        Arc::new(Loaded::new(Code::bare(address, code), Memory { storage: Storage::copy_of(code), in_host: None }))
    }

    /// Lays out an image, which was read from `object`.
    pub(super) fn of_image(mut image: Image<'_>, object: &[u8], in_host: bool) -> Result<Arc<Loaded>, LoadError> {
        define_lists(&mut image)?;
        let (mut base, mut linked) = (address_of(IMAGE), image.link(address_of(IMAGE)).map_err(unreadable)?);
        let size = linked.bytes.len();
        let storage = Storage::zeroed(size + if in_host { HOST_ALIGNMENT } else { 0 });
        let mut memory =
            Memory { storage: storage.ok_or_else(|| malformed("it does not fit in memory"))?, in_host: None };
        if in_host {
            let start = memory.storage.bytes().as_ptr().addr().wrapping_neg() % HOST_ALIGNMENT;
            memory.in_host = Some(start..start + size);
            base = memory.places().1.start;
            linked = image.link(base).map_err(unreadable)?;
        }
        // An image may be very large, and has grown by doubling.
        let (mut bytes, text) = (std::mem::take(&mut linked.bytes), linked.code.clone());
        bytes.shrink_to_fit();
        memory.bytes_mut().copy_from_slice(&bytes);

        let offset = |place| if let Place::In(section, offset) = place { linked.offset(section, offset) } else { None };
        let descriptors: BTreeMap<&str, _> = image.kernels().map(|(name, it)| (name, offset(it.place))).collect();
        let mut interfaces = image.interfaces().map_err(unreadable)?;
        let entry = |(symbol, offset): (&str, Option<u64>)| {
            let (descriptor, wave) = Descriptor::read(image.arch, &bytes, offset.unwrap_or(u64::MAX))?;
            let (target, interface) = (Target::new(image.arch, wave).map_err(malformed)?, interfaces.remove(symbol));
            Ok(Entry { symbol: symbol.into(), target, descriptor, interface: interface.unwrap_or_default().into() })
        };
        let entries = descriptors.into_iter().map(entry).collect::<Result<_, LoadError>>()?;
        let data = image.symbols.iter().filter(|it| it.kind == SymbolKind::Object && !it.name.ends_with(".kd"));
        let variables = data.filter_map(|symbol| {
            let start = offset(symbol.place)?;
            let end = start.checked_add(symbol.size?).filter(|&end| end <= size as u64)?;
            Some((symbol.name.clone(), start as usize..end as usize))
        });
        let (variables, formats) = (variables.collect(), Formats::read(image.printf_formats()));
        let has_lines = image.sections.iter().any(|it| it.kind == SectionKind::Irrelevant && it.name == ".debug_line");
        let source = has_lines.then(|| Arc::new(Source::new(object.to_vec(), linked)));
        let code = Code { base, bytes: bytes.into(), text, open_ended: false, source };
        Ok(Arc::new(Loaded { entries, variables, formats, ..Loaded::new(code, memory) }))
    }

    /// All its kernels, also those that only a runtime launches.
    pub(crate) fn kernels(this: &Arc<Loaded>) -> impl Iterator<Item = Kernel> {
        this.entries.iter().map(|Entry { symbol, target, descriptor, interface }| Kernel {
            name: symbol.clone(),
            plain_name: plain_name(symbol),
            target: *target,
            loaded: this.clone(),
            descriptor: descriptor.clone(),
            interface: interface.clone(),
        })
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lends an executor, which keeps what it compiles for later launches.
    pub(crate) fn with_engine<T>(&self, build @ (target, flavor): Build, work: impl FnOnce(&mut FastEngine) -> T) -> T {
        let idle = || self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        let known = idle().extract_if(.., |(other, _)| *other == build).next();
        let (_, mut engine) =
            known.unwrap_or_else(|| (build, Box::new(FastEngine::new(target, self.code.clone(), flavor))));
        let result = work(&mut engine);
        idle().push((build, engine));
        result
    }
}
