//! The kernels' arguments, from a code object's MessagePack note.

use std::collections::BTreeMap;

use rmpv::Value;

use super::{LoadError, malformed};

/// Real kernels have at most 4 KiB of arguments.
const MAX_KERNARG_BYTES: u64 = 1 << 20;
const MAX_DEPTH: usize = 32;

/// One argument in the kernarg segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    /// Such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    pub(crate) kind: String,
    pub(crate) offset: usize,
    pub(crate) size: usize,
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

/// Each kernel's arguments, by the kernel's symbol.
pub(super) fn parameters(notes: Vec<&[u8]>) -> Result<BTreeMap<String, Vec<Parameter>>, LoadError> {
    let mut all = BTreeMap::new();
    for mut note in notes {
        let document = rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH).map_err(malformed)?;
        for kernel in document["amdhsa.kernels"].as_array().into_iter().flatten() {
            let name = kernel[".symbol"].as_str().map(|symbol| symbol.trim_end_matches(".kd").to_owned());
            let parameters: Option<Vec<Parameter>> =
                kernel[".args"].as_array().into_iter().flatten().map(parameter).collect();
            all.extend([name.zip(parameters).ok_or_else(|| malformed("a kernel's metadata is incomplete"))?]);
        }
    }
    Ok(all)
}
