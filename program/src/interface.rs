//! What a kernel's metadata tells whoever launches it: its arguments, the launches that it allows, and its formats.

use std::collections::BTreeMap;
use std::fmt;

use cpp_demangle::DemangleOptions;
use rmpv::Value;

use crate::metadata::{KERNELS, kernel_of};
use crate::{Image, ReadError};

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelArgument {
    /// Such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    pub kind: String,
    /// Where it starts among the arguments.
    pub offset: usize,
    /// How many bytes it has.
    pub size: usize,
    /// Its name in the source, if the compiler kept that.
    pub name: Option<String>,
    /// Its type, such as `float*`, from the metadata or else from a C++ kernel's symbol.
    pub type_name: Option<String>,
    /// What a pointer to LDS must be a multiple of.
    pub pointee_align: Option<u32>,
}

/// When a kernel runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KernelKind {
    /// When it is launched.
    #[default]
    Normal,
    /// Before any other of its code object. It calls the constructors.
    Init,
    /// After all others.
    Fini,
}

/// What the metadata says about one kernel. The default is for a kernel that has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    /// The arguments that a launch gives.
    pub arguments: Vec<KernelArgument>,
    /// Those that a runtime fills in.
    pub hidden: Vec<KernelArgument>,
    /// When it runs.
    pub kind: KernelKind,
    /// The most work-items that a workgroup may have.
    pub max_workgroup: Option<u32>,
    /// The only size that a workgroup may have.
    pub required_workgroup: Option<[u32; 3]>,
    /// The most workgroups along each axis.
    pub max_workgroups: [Option<u32>; 3],
    /// Whether the code takes every workgroup to be whole.
    pub is_uniform: bool,
    /// How many VGPRs it uses, AGPRs included.
    pub vgprs: Option<u32>,
    /// How many SGPRs it uses.
    pub sgprs: Option<u32>,
    /// How many VGPRs and SGPRs it spills.
    pub spills: Option<u32>,
}

/// A text that refuses to grow beyond a limit, since a short symbol can stand for an enormous name.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        const MAX_BYTES: usize = 1 << 14;
        self.0 += part;
        if self.0.len() <= MAX_BYTES { Ok(()) } else { Err(fmt::Error) }
    }
}

fn demangled(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a name such as `f` would be read as the type `float`.
    let parsed = cpp_demangle::Symbol::new(Some(symbol).filter(|symbol| symbol.starts_with("_Z"))?).ok()?;
    let mut name = Bounded(String::new());
    parsed.structured_demangle(&mut name, &options.no_return_type()).ok().map(|()| name.0)
}

/// A C++ function's name as its source has it, such as `blas::scale<float>`. Any other symbol stays as it is.
pub fn plain_name(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_params()).unwrap_or_else(|| symbol.to_owned())
}

/// The same with the types of the parameters, which tell overloads apart.
pub fn signature(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new()).unwrap_or_else(|| symbol.to_owned())
}

/// The types of a C++ function's parameters.
fn parameter_types(symbol: &str) -> Option<Vec<String>> {
    let (whole, mut depth) = (signature(symbol), 0);
    let list = whole.strip_prefix(&plain_name(symbol))?.strip_prefix('(')?.strip_suffix(')')?;
    let parts = list.split(|letter| {
        depth += i32::from("<([".contains(letter)) - i32::from(">)]".contains(letter));
        letter == ',' && depth == 0
    });
    Some(parts.map(|part| part.trim().to_owned()).collect())
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64().map(|number| u32::try_from(number).unwrap_or(u32::MAX))
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Interface {
    fn read(symbol: &str, entry: &Value, parameters: Vec<crate::Parameter>) -> Interface {
        let argument = |(crate::Parameter { kind, offset, size }, entry): (_, &Value)| {
            let [name, type_name] = [".name", ".type_name"].map(|key| entry[key].as_str().map(str::to_owned));
            KernelArgument { kind, offset, size, name, type_name, pointee_align: number(&entry[".pointee_align"]) }
        };
        let all = parameters.into_iter().zip(items(&entry[".args"])).map(argument);
        let (hidden, mut arguments): (_, Vec<_>) = all.partition(|argument| argument.kind.starts_with("hidden_"));
        let types = parameter_types(symbol).filter(|types| types.len() == arguments.len());
        for (argument, name) in arguments.iter_mut().zip(types.into_iter().flatten()) {
            argument.type_name.get_or_insert(name);
        }
        let required: Vec<u32> = items(&entry[".reqd_workgroup_size"]).filter_map(number).collect();
        let spills = [".vgpr_spill_count", ".sgpr_spill_count"].into_iter().filter_map(|key| number(&entry[key]));
        Interface {
            arguments,
            hidden,
            kind: match entry[".kind"].as_str() {
                Some("init") => KernelKind::Init,
                Some("fini") => KernelKind::Fini,
                _ => KernelKind::Normal,
            },
            // In all three, 0 stands for no limit.
            max_workgroup: number(&entry[".max_flat_workgroup_size"]).filter(|&most| most > 0),
            required_workgroup: required.try_into().ok().filter(|size| *size != [0; 3]),
            max_workgroups: ["x", "y", "z"]
                .map(|axis| number(&entry[&*format!(".max_num_workgroups_{axis}")]).filter(|&most| most > 0)),
            is_uniform: number(&entry[".uniform_work_group_size"]) == Some(1),
            vgprs: number(&entry[".vgpr_count"]),
            sgprs: number(&entry[".sgpr_count"]),
            spills: spills.reduce(u32::saturating_add),
        }
    }
}

impl Image<'_> {
    /// Each kernel that has metadata, by its symbol.
    pub fn interfaces(&self) -> Result<BTreeMap<String, Interface>, ReadError> {
        let mut parameters = self.parameters()?;
        // Of two entries for one kernel, the parameters are those of the last.
        let entries: Vec<_> = self.metadata.iter().flat_map(|document| items(&document[KERNELS])).collect();
        let interface = |entry: &Value| {
            let (symbol, parameters) = parameters.remove_entry(kernel_of(entry)?)?;
            let interface = Interface::read(&symbol, entry, parameters);
            Some((symbol, interface))
        };
        Ok(entries.into_iter().rev().filter_map(interface).collect())
    }

    /// The entries that describe its calls of `printf`.
    pub fn printf_formats(&self) -> impl Iterator<Item = &str> {
        self.metadata.iter().flat_map(|document| items(&document["amdhsa.printf"])).filter_map(Value::as_str)
    }

    /// The chip that the metadata names, with its features, such as `gfx942:xnack-`.
    pub fn chip(&self) -> Option<&str> {
        let target = self.metadata.iter().find_map(|document| document["amdhsa.target"].as_str())?;
        Some(&target[target.find("gfx")?..])
    }
}
