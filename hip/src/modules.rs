//! Code: what clang registers as a program starts, what the program loads itself, and the kernels and variables in it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use waveproof::Arch;
use waveproof::emulator::{Kernel, LoadError, Module};
use waveproof_program::{Image, bundle, is_elf};

use crate::ffi::{Array, Bytes, Out, Text};
use crate::launch::finish;
use crate::{Handle, Outcome, Runtime, Status, call};

/// No code object is larger, which `docs/limits.md` states.
const MAX_BYTES: u64 = 1 << 30;

/// The code of one source file, or of one module. It is loaded when it is first needed.
#[derive(Default)]
struct Binary {
    bytes: Vec<u8>,
    module: Option<Module>,
    /// For each `__managed__` variable: the pointer through which kernels reach it, and its address.
    managed: Vec<(String, u64)>,
}

#[derive(Default)]
pub(crate) struct Modules {
    /// In the order of their handles, which is that in which they came.
    binaries: BTreeMap<Handle, Binary>,
    /// Kernels and variables, by the address of what stands for them in the host's code, or else by a handle.
    symbols: HashMap<usize, (Handle, String)>,
    /// The addresses of each `__managed__` variable, by that of the host's pointer to it.
    managed: HashMap<usize, Range<u64>>,
}

impl Modules {
    /// The first supported chip that there is code for.
    pub(crate) fn first_chip(&self) -> Option<String> {
        let chips = |binary: &Binary| match bundle::members(&binary.bytes) {
            Ok(members) => members.into_iter().map(|member| member.chip).collect(),
            Err(_) => Vec::from_iter(Image::read(&binary.bytes).map(|it| it.chip().unwrap_or(it.arch.name()).into())),
        };
        self.binaries.values().flat_map(chips).find(|chip: &String| chip.parse::<Arch>().is_ok())
    }
}

/// A copy of a code object or a bundle. HIP passes only its start, so the size comes from its header.
fn read_image(image: Bytes) -> Outcome<Vec<u8>> {
    let number = |offset: u64, size| {
        let bytes = image.add(offset as usize).read(size)?;
        Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    };
    let size = match &image.read(4)?[..] {
        // The table of sections comes last.
        magic if is_elf(magic) => number(40, 8)?.saturating_add(number(58, 2)? * number(60, 2)?),
        b"CCOB" if number(4, 2)? >= 2 => number(8, if number(4, 2)? == 2 { 4 } else { 8 })?,
        b"__CL" => {
            let (mut entry, mut end) = (32, 32);
            for _ in 0..number(24, 8)?.min(1 << 10) {
                end = end.max(number(entry, 8)?.saturating_add(number(entry + 8, 8)?));
                entry += 24 + number(entry + 16, 8)?.min(1 << 10);
            }
            end.max(entry)
        }
        _ => return Status::INVALID_IMAGE.because("this is neither a code object nor an offload bundle"),
    };
    Status::INVALID_IMAGE.unless(size <= MAX_BYTES, "the code object is damaged, or larger than the limit of 1 GiB")?;
    image.read(size as usize)
}

impl Runtime {
    fn add_binary(&mut self, bytes: Vec<u8>) -> Handle {
        let handle = self.new_handle();
        self.modules.binaries.insert(handle, Binary { bytes, ..Binary::default() });
        handle
    }

    fn binary(&mut self, handle: Handle) -> Outcome<&mut Binary> {
        Status::INVALID_HANDLE.without(self.modules.binaries.get_mut(&handle), "there is no such module")
    }

    /// A binary's module, whose constructors have run.
    fn module(&mut self, handle: Handle) -> Outcome<&Module> {
        if self.binary(handle)?.module.is_none() {
            let (chip, settings) = (self.chip()?.0, self.settings([1; 3], [1; 3])?);
            let binary = self.binary(handle)?;
            let module = Module::load_in_host(&binary.bytes, &chip).or_else(|error| match error {
                LoadError::Architecture { .. } => Status::NO_BINARY.because(error),
                _ => Status::INVALID_IMAGE.because(error),
            })?;
            for (name, address) in &binary.managed {
                let set = |bytes: &mut [u8]| bytes.iter_mut().zip(address.to_le_bytes()).for_each(|(to, it)| *to = it);
                module.variable(name).iter().for_each(|pointer| pointer.with_bytes(set));
            }
            finish(self.device.construct(&module, &settings))?;
            self.binary(handle)?.module = Some(module);
        }
        Status::INVALID_HANDLE.without(self.binary(handle)?.module.as_ref(), "there is no such module")
    }

    fn load(&mut self, out: Out<Handle>, bytes: Vec<u8>) -> Outcome {
        let handle = self.add_binary(bytes);
        let loaded = self.module(handle).map(drop).and_then(|()| out.set(handle));
        loaded.inspect_err(|_| _ = self.modules.binaries.remove(&handle))
    }

    fn unload(&mut self, handle: Handle) -> Outcome {
        let module = self.binary(handle)?.module.take();
        self.modules.binaries.remove(&handle);
        self.modules.symbols.retain(|_, (binary, _)| *binary != handle);
        module.into_iter().try_for_each(|module| {
            let settings = self.settings([1; 3], [1; 3])?;
            finish(self.device.destruct(&module, &settings))
        })
    }

    fn register(&mut self, binary: Handle, key: usize, name: &Text) -> Outcome {
        name.get().map(|name| _ = self.modules.symbols.insert(key, (binary, name)))
    }

    /// A kernel, by the host's function for it or by its handle.
    pub(crate) fn kernel(&mut self, key: usize) -> Outcome<Kernel> {
        let symbol = self.modules.symbols.get(&key).cloned();
        let (binary, name) = Status::INVALID_FUNCTION.without(symbol, "that is no kernel")?;
        self.module(binary)?.kernel(&name).cloned().or_else(|error| Status::INVALID_FUNCTION.because(error))
    }

    /// The addresses of a variable. It is not found with the code `missing`.
    fn variable(&mut self, binary: Handle, name: &str, missing: Status) -> Outcome<Range<u64>> {
        let variable = self.module(binary)?.variable(name).or_else(|error| missing.because(error))?;
        Ok(self.memory.add_variable(variable))
    }

    /// The same by the host's counterpart of the variable.
    fn symbol(&mut self, key: usize) -> Outcome<Range<u64>> {
        let mut managed = self.modules.managed.iter();
        if let Some((_, addresses)) = managed.find(|&(&pointer, it)| pointer == key || it.start == key as u64) {
            return Ok(addresses.clone());
        }
        let symbol = self.modules.symbols.get(&key).cloned();
        let (binary, name) = Status::INVALID_SYMBOL.without(symbol, "that is no variable of the device")?;
        self.variable(binary, &name, Status::INVALID_SYMBOL)
    }

    /// So many bytes of a variable, from an offset on.
    fn part_of_symbol(&mut self, key: usize, bytes: usize, offset: usize) -> Outcome<Bytes> {
        let Range { start, end } = self.symbol(key)?;
        let why = format_args!("{bytes} bytes from offset {offset} on do not fit in a variable of {}", end - start);
        Status::INVALID_VALUE.unless(offset.saturating_add(bytes) as u64 <= end - start, why)?;
        // SAFETY: those bytes are in a block of our memory, as was just checked.
        Ok(unsafe { Bytes::of_ours(start + offset as u64) })
    }
}

/// The second word of what clang passes points at the bundle.
#[unsafe(export_name = "__hipRegisterFatBinary")]
extern "C" fn register_binary(wrapper: Array<Bytes>) -> Handle {
    let mut handle = 0;
    call("__hipRegisterFatBinary", |runtime| read_image(wrapper.get(1)?).map(|it| handle = runtime.add_binary(it)));
    handle
}

calls! {
    [__hipUnregisterFatBinary, hipModuleUnload](binary: Handle) |runtime| runtime.unload(binary);
    [__hipRegisterFunction, __hipRegisterVar](binary: Handle, key: usize, name: Text) |runtime| {
        runtime.register(binary, key, &name)
    };
    [__hipRegisterManagedVar](binary: Handle, pointer: Bytes, value: Bytes, name: Text, bytes: usize) |runtime| {
        let address = runtime.memory.add_managed(value, bytes)?;
        runtime.binary(binary)?.managed.push((name.get()?, address));
        runtime.modules.managed.insert(pointer.address() as usize, address..address + bytes as u64);
        pointer.fill(&address.to_le_bytes(), 1)
    };

    [hipModuleLoad](out: Out<Handle>, path: Text) |runtime| {
        let path = std::path::Path::new(OsStr::from_bytes(path.bytes()?));
        let unread = |error| Status::FILE_NOT_FOUND.because(format_args!("{}: {error}", path.display()));
        runtime.load(out, std::fs::read(path).or_else(unread)?)
    };
    [hipModuleLoadData, hipModuleLoadDataEx](out: Out<Handle>, image: Bytes) |runtime| {
        runtime.load(out, read_image(image)?)
    };
    [hipModuleGetFunction](out: Out<Handle>, binary: Handle, name: Text) |runtime| {
        runtime.module(binary)?.kernel(&name.get()?).map(drop).or_else(|error| Status::NOT_FOUND.because(error))?;
        let handle = runtime.new_handle();
        runtime.register(binary, handle, &name).and(out.set(handle))
    };
    [hipGetFuncBySymbol](out: Out<usize>, key: usize) |runtime| runtime.kernel(key).and(out.set(key));
    [hipModuleGetGlobal](address: Out<u64>, bytes: Out<u64>, binary: Handle, name: Text) |runtime| {
        runtime.variable(binary, &name.get()?, Status::NOT_FOUND).map(|Range { start, end }| {
            address.offer(start);
            bytes.offer(end - start);
        })
    };

    [hipGetSymbolAddress](out: Out<u64>, key: usize) |runtime| out.set(runtime.symbol(key)?.start);
    [hipGetSymbolSize](out: Out<u64>, key: usize) |runtime| runtime.symbol(key).and_then(|it| out.set(it.end - it.start));
    [hipMemcpyToSymbol, hipMemcpyToSymbol_spt, hipMemcpyToSymbolAsync, hipMemcpyToSymbolAsync_spt](
        key: usize, from: Bytes, bytes: usize, offset: usize, kind: u32
    ) |runtime| {
        let to = runtime.part_of_symbol(key, bytes, offset)?;
        runtime.memory.copy(to, from, bytes, kind)
    };
    [hipMemcpyFromSymbol, hipMemcpyFromSymbol_spt, hipMemcpyFromSymbolAsync, hipMemcpyFromSymbolAsync_spt](
        to: Bytes, key: usize, bytes: usize, offset: usize, kind: u32
    ) |runtime| {
        let from = runtime.part_of_symbol(key, bytes, offset)?;
        runtime.memory.copy(to, from, bytes, kind)
    };
}
