//! The documents that tell a runtime about a file's kernels: YAML in assembly, and MessagePack in a code object.

use std::collections::BTreeMap;

use rmpv::Value;
use yaml_rust2::Yaml;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::elf::damaged;
use crate::{Image, ReadError};

/// Real kernels have at most 4 KiB of arguments.
const MAX_KERNARG_BYTES: u64 = 1 << 20;
const MAX_DEPTH: usize = 32;
pub(crate) const KERNELS: &str = "amdhsa.kernels";

/// One argument in the kernarg segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    pub kind: String,
    /// Where it starts.
    pub offset: usize,
    /// How many bytes it has.
    pub size: usize,
}

fn parameter(entry: &Value) -> Option<Parameter> {
    let number =
        |key: &str| entry[key].as_u64().filter(|&number| number <= MAX_KERNARG_BYTES).map(|number| number as usize);
    Some(Parameter {
        kind: entry[".value_kind"].as_str()?.to_owned(),
        offset: number(".offset")?,
        size: number(".size")?,
    })
}

/// The kernel that an entry of the list of kernels is about.
pub(crate) fn kernel_of(entry: &Value) -> Option<&str> {
    entry[".symbol"].as_str().map(|symbol| symbol.strip_suffix(".kd").unwrap_or(symbol))
}

impl Image<'_> {
    /// Each kernel's arguments, hidden ones included, by the kernel's name.
    pub fn parameters(&self) -> Result<BTreeMap<String, Vec<Parameter>>, ReadError> {
        let kernels = self.metadata.iter().flat_map(|document| document[KERNELS].as_array().into_iter().flatten());
        let entry = |kernel: &Value| {
            let parameters: Option<_> = kernel[".args"].as_array().into_iter().flatten().map(parameter).collect();
            kernel_of(kernel)
                .map(str::to_owned)
                .zip(parameters)
                .ok_or_else(|| damaged("a kernel's metadata is incomplete"))
        };
        kernels.map(entry).collect()
    }
}

fn scalar(text: String, is_plain: bool) -> Value {
    // LLVM prints a register's name after its number.
    let register =
        text.split_once(" (").filter(|(_, name)| name.ends_with(')')).map(|(number, _)| Yaml::from_str(number));
    match register.unwrap_or_else(|| if is_plain { Yaml::from_str(&text) } else { Yaml::Null }) {
        Yaml::Integer(number) => number.into(),
        Yaml::Boolean(truth) => truth.into(),
        _ => text.into(),
    }
}

/// Reads a block of YAML. An alias could stand for a document of any size,
/// and LLVM neither writes nor reads one, so it is refused.
pub(crate) fn parse(text: &str) -> Result<Vec<Value>, String> {
    let (mut parser, mut open) = (Parser::new_from_str(text), vec![Vec::new()]);
    loop {
        let (event, _) = parser.next_token().map_err(|error| error.info().to_owned())?;
        let value = match event {
            Event::StreamEnd => return Ok(open.pop().unwrap_or_default()),
            Event::Alias(_) => return Err("it has an alias".into()),
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() > MAX_DEPTH => {
                return Err("it is nested more than 32 deep".into());
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::Scalar(text, style, _, tag) => scalar(text, style == TScalarStyle::Plain && tag.is_none()),
            Event::SequenceEnd => Value::Array(open.pop().unwrap_or_default()),
            Event::MappingEnd => {
                let mut items = open.pop().unwrap_or_default().into_iter();
                Value::Map(std::iter::from_fn(|| items.next().zip(items.next())).collect())
            }
            _ => continue,
        };
        if let Some(items) = open.last_mut() {
            items.push(value);
        }
    }
}

/// Visits each number, truth value and string of a document, with the keys and positions that lead to it.
pub(crate) fn visit<'v>(value: &'v Value, path: &mut Vec<String>, visitor: &mut impl FnMut(&[String], &'v Value)) {
    let mut enter = |key: String, inner| {
        path.push(key);
        visit(inner, path, visitor);
        path.pop();
    };
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| enter(format!("[{index}]"), item)),
        Value::Map(pairs) => pairs
            .iter()
            .for_each(|(key, item)| enter(key.as_str().map_or_else(|| key.to_string(), str::to_owned), item)),
        _ => visitor(path, value),
    }
}

fn to_yaml(value: &Value) -> Yaml {
    match value {
        Value::Array(items) => Yaml::Array(items.iter().map(to_yaml).collect()),
        Value::Map(pairs) => Yaml::Hash(pairs.iter().map(|(key, item)| (to_yaml(key), to_yaml(item))).collect()),
        Value::Boolean(truth) => Yaml::Boolean(*truth),
        Value::Integer(_) | Value::F32(_) | Value::F64(_) => Yaml::Real(value.to_string()),
        _ => value.as_str().map_or(Yaml::Null, |text| Yaml::String(text.to_owned())),
    }
}

/// A document as YAML, from its `---` on.
pub(crate) fn print(document: &Value) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    _ = yaml_rust2::YamlEmitter::new(&mut text).dump(&to_yaml(document));
    text
}
