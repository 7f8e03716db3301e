//! The launch file, as `docs/running.md` describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::element::Element;

/// The newest format. A file without a version is of the first.
const VERSION: u32 = 1;
/// Keys that say where a file came from.
const REMARKS: [&str; 5] = ["version", "comment", "expected_from", "wave_instructions", "tinygrad_bit_exact"];

#[derive(Deserialize)]
pub(super) struct Contents {
    pub(super) kernel: Option<String>,
    pub(super) mcpu: Option<String>,
    pub(super) grid: Option<Vec<u32>>,
    pub(super) work_items: Option<Vec<u32>>,
    pub(super) workgroup: Vec<u32>,
    #[serde(default)]
    pub(super) dynamic_lds: u32,
    pub(super) stack_bytes: Option<u32>,
    #[serde(default)]
    pub(super) args: Vec<Argument>,
    #[serde(default)]
    pub(super) variables: Vec<BufferArgument>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Argument {
    Buffer(BufferArgument),
    Scalar {
        #[serde(rename = "type")]
        element: Element,
        value: Value,
    },
    Struct {
        fields: Vec<Argument>,
        #[serde(default)]
        packed: bool,
    },
    Local {
        bytes: u32,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BufferArgument {
    #[serde(rename = "type")]
    pub(super) element: Element,
    /// A variable's. An argument has none.
    pub(super) name: Option<String>,
    pub(super) bytes: Option<u64>,
    pub(super) shape: Option<Vec<u32>>,
    pub(super) input: Option<PathBuf>,
    pub(super) expected: Option<PathBuf>,
    pub(super) rtol: Option<f64>,
    pub(super) atol: Option<f64>,
}

impl Contents {
    pub(super) fn parse(label: &str, text: &str) -> Result<Contents> {
        // This also limits the nesting.
        let whole: Value = serde_json::from_str(text).with_context(|| format!("{label} is not JSON"))?;
        ensure!(whole.is_object(), "{label} is not a JSON object");
        let document = normalised(serde_json::from_str(text)?, "").with_context(|| label.to_owned())?;
        if let Some(version) = document.get("version").filter(|version| **version != VERSION) {
            bail!("{label} is of format version {version}, and this waveproof reads version {VERSION}");
        }
        serde_json::from_value(document).map_err(|error| {
            // Only an error from the text has a line.
            let placed = serde_json::from_str::<Contents>(text).err();
            let placed = placed.filter(|placed| placed.to_string().starts_with(&error.to_string()));
            anyhow!("{label}: {}", placed.unwrap_or(error))
        })
    }

    /// The keys that have no meaning, which may be misspelt ones.
    pub(super) fn unknown_keys(&self) -> impl Iterator<Item = &str> {
        self.others.keys().map(String::as_str).filter(|key| !REMARKS.contains(key))
    }
}

/// Reads an object's members in order, even those with the same key.
struct Members;

impl<'t> Visitor<'t> for Members {
    type Value = Vec<(String, &'t RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// Reads what stands under a key. It puts keys, kinds and types in lower case, and makes integers of sizes such as
/// `2.0`, which Python's division gives. The number of a `value` stays text, to be rounded once, for its own type.
fn normalised(raw: &RawValue, key: &str) -> Result<Value> {
    let text = raw.get();
    if text.starts_with('[') {
        return serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(|item| normalised(item, key)).collect();
    } else if text.starts_with('{') && !REMARKS.contains(&key) {
        let mut members = Map::new();
        for (key, value) in serde_json::Deserializer::from_str(text).deserialize_map(Members)? {
            let key = key.to_ascii_lowercase();
            let is_new = members.insert(key.clone(), normalised(value, &key)?).is_none();
            ensure!(is_new || key == "comment", "an object has the key `{key}` twice");
        }
        return Ok(members.into());
    }
    Ok(match (key, serde_json::from_str(text)?) {
        ("kind" | "type", Value::String(word)) => word.to_ascii_lowercase().into(),
        ("value", Value::Number(_)) => text.into(),
        (_, value) => {
            value.as_f64().filter(|&it| value.is_f64() && it == it as u32 as f64).map_or(value, |it| (it as u32).into())
        }
    })
}

/// One to three sizes, with 1 for those left out.
pub(super) fn extent(key: &str, sizes: &[u32]) -> Result<[u32; 3]> {
    ensure!((1..=3).contains(&sizes.len()), "`{key}` has one to three sizes, and not {}", sizes.len());
    Ok([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

/// The elements of a raw or a `.npy` file, in little-endian bytes, and their shape if it has one.
pub(super) fn contents(path: &Path, bytes: Vec<u8>, element: Element) -> Result<(Vec<u8>, Option<Vec<u64>>)> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
        ensure!(!bytes.starts_with(b"\x93NUMPY"), "{} looks like NumPy's format; name it `.npy`", path.display());
        return Ok((bytes, None));
    }
    npy(&bytes, element).with_context(|| path.display().to_string())
}

fn npy(mut bytes: &[u8], element: Element) -> Result<(Vec<u8>, Option<Vec<u64>>)> {
    // npyz allocates whatever length the header claims, and takes exponential time over nested brackets.
    let length = if bytes.get(6) == Some(&1) { bytes.get(8..10) } else { bytes.get(8..12) }.unwrap_or_default();
    let count = length.iter().rev().fold(0, |count, &byte| count << 8 | usize::from(byte));
    let text = bytes.get(8 + length.len()..).and_then(|rest| rest.get(..count));
    let brackets =
        text.context("not a NumPy array, or one that is cut short")?.iter().filter(|byte| b"{([".contains(byte));
    ensure!(brackets.count() <= 2, "not a NumPy array of plain numbers");
    let header = npyz::NpyHeader::from_reader(&mut bytes).context("not a NumPy array")?;
    let described = header.dtype().descr();
    let code = described.trim_matches('\'');
    // NumPy has no bf16, so its bits come as 16-bit integers or as opaque pairs of bytes.
    let kinds = if element == Element::Bf16 { "uV".into() } else { element.kind().to_string() };
    let fits = kinds.chars().any(|kind| code.get(1..) == Some(&format!("{kind}{}", element.size())));
    ensure!(fits, "its elements are {described}, and the launch file says {}", element.name());
    let columns_first =
        header.order() == npyz::Order::Fortran && header.shape().iter().filter(|&&side| side > 1).count() > 1;
    ensure!(!columns_first, "it is in Fortran order; save numpy.ascontiguousarray of it");
    let size = header.shape().iter().fold(element.size() as u64, |size, &side| size.saturating_mul(side));
    ensure!(size == bytes.len() as u64, "its shape needs {size} bytes, and it has {}", bytes.len());
    let mut bytes = bytes.to_vec();
    if code.starts_with('>') {
        bytes.chunks_mut(element.size()).for_each(<[u8]>::reverse);
    }
    Ok((bytes, Some(header.shape().to_vec())))
}
