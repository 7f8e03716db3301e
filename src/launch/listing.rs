//! What `waveproof kernels` prints: the chips, kernels, arguments and resources in a file.

use std::fmt;

use serde_json::{Value, json};
use waveproof_program::{Descriptor, Image, Interface, KernelKind, Place, ReadError, bundle, is_elf, signature};

use crate::Error;
use crate::emulator::KernelArgument;

struct Entry {
    symbol: String,
    descriptor: Descriptor,
    interface: Interface,
}

/// The kernels of a code object, or of each in the bundles of a file. Nothing is linked, so symbols may be undefined.
pub struct Listing {
    /// Each chip, with its kernels unless it is not supported.
    chips: Vec<(String, Option<Vec<Entry>>)>,
}

fn entries(image: &Image<'_>) -> Result<Vec<Entry>, ReadError> {
    let mut interfaces = image.interfaces()?;
    let entry = |(name, symbol): (&str, &waveproof_program::Symbol)| {
        let bytes = if let Place::In(section, at) = symbol.place {
            image.sections[section].bytes.get(at as usize..)
        } else {
            None
        };
        let descriptor = bytes.and_then(|bytes| Descriptor::read(image.arch, bytes));
        let descriptor = descriptor.ok_or_else(|| ReadError::Damaged("a kernel descriptor lies outside it".into()))?;
        Ok(Entry { symbol: name.into(), descriptor, interface: interfaces.remove(name).unwrap_or_default() })
    };
    image.kernels().map(entry).collect()
}

impl Listing {
    /// Reads a code object, an offload bundle, or a host object, library or program that has bundles.
    pub fn of(bytes: &[u8]) -> Result<Listing, Error> {
        let mut chips: Vec<(String, Option<Vec<Entry>>)> = Vec::new();
        if bundle::is_bundle(bytes) {
            for member in bundle::members(bytes).map_err(Error::new)? {
                let kernels = match Image::read(&member.bytes) {
                    Err(ReadError::UnsupportedGpu(_)) => None,
                    image => Some(image.and_then(|image| entries(&image)).map_err(Error::new)?),
                };
                match chips.iter_mut().find(|(chip, _)| *chip == member.chip) {
                    Some((_, known)) => known.iter_mut().zip(kernels).for_each(|(known, more)| known.extend(more)),
                    None => chips.push((member.chip, kernels)),
                }
            }
        } else if is_elf(bytes) {
            let image = Image::read(bytes).map_err(Error::new)?;
            let chip = image.chip().unwrap_or(image.arch.name());
            chips.push((chip.into(), Some(entries(&image).map_err(Error::new)?)));
        } else {
            return Err(Error::new("it is neither an ELF file nor an offload bundle"));
        }
        for kernels in chips.iter_mut().filter_map(|(_, kernels)| kernels.as_mut()) {
            kernels.sort_by(|a, b| a.symbol.cmp(&b.symbol));
            kernels.dedup_by(|a, b| a.symbol == b.symbol);
        }
        Ok(Listing { chips })
    }

    /// The JSON of `waveproof kernels`.
    pub fn json(&self) -> Value {
        let chip = |(chip, kernels): &(String, Option<Vec<Entry>>)| {
            let listed = Value::from_iter(kernels.iter().flatten().map(Entry::json));
            json!({"chip": chip, "supported": kernels.is_some(), "kernels": listed})
        };
        json!({"chips": Value::from_iter(self.chips.iter().map(chip))})
    }
}

impl Entry {
    fn kind(&self) -> &'static str {
        match self.interface.kind {
            KernelKind::Normal => "normal",
            KernelKind::Init => "init",
            KernelKind::Fini => "fini",
        }
    }

    fn json(&self) -> Value {
        let Entry { symbol, descriptor, interface } = self;
        let arguments = |list: &[KernelArgument]| -> Value {
            let entry = |it: &KernelArgument| json!({"kind": it.kind, "name": it.name, "type": it.type_name, "offset": it.offset, "bytes": it.size});
            list.iter().map(entry).collect()
        };
        json!({
            "name": waveproof_program::plain_name(symbol), "signature": signature(symbol), "symbol": symbol,
            "kind": self.kind(), "wave": descriptor.wave().lanes(),
            "vgprs": interface.vgprs, "sgprs": interface.sgprs, "spills": interface.spills,
            "lds_bytes": descriptor.get("group_segment_fixed_size"),
            "scratch_bytes": descriptor.get("private_segment_fixed_size"),
            "dynamic_stack": descriptor.get("uses_dynamic_stack") == 1,
            "max_workgroup": interface.max_workgroup, "required_workgroup": interface.required_workgroup,
            "arguments": arguments(&interface.arguments), "hidden_arguments": arguments(&interface.hidden),
        })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Entry { symbol, descriptor, interface } = self;
        let name = signature(symbol);
        writeln!(f, "  {name}")?;
        if name != *symbol {
            writeln!(f, "    symbol {symbol}")?;
        }
        let counts =
            [(interface.vgprs, "VGPRs"), (interface.sgprs, "SGPRs"), (interface.spills.filter(|&it| it > 0), "spills")];
        write!(f, "    wave{}", descriptor.wave().lanes())?;
        counts.iter().try_for_each(|(count, what)| count.map_or(Ok(()), |count| write!(f, ", {count} {what}")))?;
        let [lds, scratch] = ["group_segment_fixed_size", "private_segment_fixed_size"].map(|key| descriptor.get(key));
        let stack = if descriptor.get("uses_dynamic_stack") == 1 { " and a stack" } else { "" };
        writeln!(f, ", {lds} bytes of LDS, {scratch} bytes of scratch{stack}")?;
        match (interface.kind, interface.required_workgroup, interface.max_workgroup) {
            (KernelKind::Init, ..) => writeln!(f, "    runs by itself, before the others")?,
            (KernelKind::Fini, ..) => writeln!(f, "    runs by itself, after the others")?,
            (_, Some(size), _) => writeln!(f, "    workgroups of {size:?} only")?,
            (_, _, Some(most)) => writeln!(f, "    workgroups of at most {most}")?,
            _ => {}
        }
        for (position, KernelArgument { kind, size, name, type_name, .. }) in interface.arguments.iter().enumerate() {
            let words = Vec::from_iter([type_name, name].into_iter().flatten().map(|word| format!("{word} ")));
            writeln!(f, "    argument {position}: {}({kind}, {size} bytes)", words.concat())?;
        }
        Ok(())
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (chip, kernels) in &self.chips {
            match kernels.as_deref() {
                None => writeln!(f, "{chip}: not supported")?,
                Some([_]) => writeln!(f, "{chip}: 1 kernel")?,
                Some(kernels) => writeln!(f, "{chip}: {} kernels", kernels.len())?,
            }
            kernels.iter().flatten().try_for_each(|kernel| write!(f, "{kernel}"))?;
        }
        Ok(())
    }
}
