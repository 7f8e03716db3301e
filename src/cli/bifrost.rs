//! What `show` and `roundtrip` say about Bifrost, and the `--arch` that may name it.

use std::str::FromStr;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use waveproof::Arch;
use waveproof_semantics::bifrost::{self, Entry, Table, Unit, text};

use super::{Outcome, files};

/// One of AMD's architectures, or Bifrost.
#[derive(Clone, Copy)]
pub(super) enum AnyArch {
    Amd(Arch),
    Bifrost,
}

impl FromStr for AnyArch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case(bifrost::NAME) {
            return Ok(AnyArch::Bifrost);
        }
        text.parse().map(AnyArch::Amd).map_err(|error| format!("{error}, or bifrost"))
    }
}

/// The entries with a name, which may leave out the unit's sign and the type.
fn entries_named<'a>(table: &'a Table, name: &str) -> Result<Vec<&'a Entry>> {
    let (unit, name) = Unit::split(name.trim());
    let matching = |part: fn(&Entry) -> &str| -> Vec<&Entry> {
        let of_unit = table.entries().iter().filter(|entry| unit.is_none_or(|unit| unit == entry.unit));
        of_unit.filter(|entry| part(entry).eq_ignore_ascii_case(name)).collect()
    };
    let [whole, by_stem] = [matching(|entry| &entry.name), matching(|entry| stem(&entry.name))];
    if !whole.is_empty() || !by_stem.is_empty() {
        return Ok(if whole.is_empty() { by_stem } else { whole });
    }
    let relatives = table.entries().iter().filter(|entry| stem(&entry.name).eq_ignore_ascii_case(stem(name)));
    let relatives: Vec<String> = relatives.map(Entry::full_name).collect();
    let hint = if relatives.is_empty() { String::new() } else { format!("; it has {}", relatives.join(", ")) };
    bail!("bifrost has no instruction `{}{name}`{hint}", String::from_iter(unit.map(Unit::sign)))
}

fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// A word of each encoding, with its instruction.
fn examples(entry: &Entry) -> Vec<String> {
    let found = entry
        .encodings
        .iter()
        .filter(|_| !entry.is_pseudo())
        .filter_map(|encoding| waveproof_snapshots::bifrost().specimen(entry, encoding));
    found.map(|(word, fields)| format!("{word:#x} is {}", entry.print(&fields))).collect()
}

fn document(entry: &Entry) -> Value {
    let modifiers = entry.modifiers.iter().map(|modifier| {
        let values: Value = (0..modifier.choices.len() as u32).map(|number| modifier.choice(number)).collect();
        json!({"name": modifier.name, "values": values, "default": modifier.default, "pseudo": modifier.pseudo})
    });
    let encodings = entry.encodings.iter().map(|encoding| {
        let fields = entry.fields(encoding).into_iter();
        let fields: Value =
            fields.map(|(name, start, size)| json!({"name": name, "start": start, "size": size})).collect();
        let when = encoding.when.as_ref().map(ToString::to_string);
        json!({"mask": encoding.mask, "exact": encoding.exact, "when": when, "fields": fields})
    });
    let immediates =
        entry.immediates.iter().map(|one| json!({"name": one.name, "size": one.size, "pseudo": one.pseudo}));
    json!({
        "name": entry.name, "arch": bifrost::NAME, "unit": entry.unit.name(), "pseudo": entry.is_pseudo(),
        "attributes": entry.attributes, "sources": entry.sources.len(), "modifiers": Value::from_iter(modifiers),
        "immediates": Value::from_iter(immediates), "encodings": Value::from_iter(encodings),
        "examples": examples(entry), "snapshot": text::render_entry(entry),
    })
}

pub(super) fn show(name: &str, json: bool) -> Result<Outcome> {
    let entries = entries_named(waveproof_snapshots::bifrost(), name)?;
    if json {
        files::print_json(&json!({"instructions": Value::from_iter(entries.into_iter().map(document))}))?;
    } else {
        let describe = |entry: &Entry| {
            let examples: String = examples(entry).iter().map(|example| format!("  example {example}\n")).collect();
            format!("{}{examples}\n", text::render_entry(entry))
        };
        let text: String = entries.into_iter().map(describe).collect();
        files::print(text + "Bifrost's table has encodings and no semantics.\n")?;
    }
    Ok(Outcome::Success)
}

/// The first line of `roundtrip`.
pub(super) fn heading(table: &Table) -> String {
    let real = || table.entries().iter().filter(|entry| !entry.is_pseudo());
    let has_alias = |entry: &&Entry| {
        let derived = entry.derived.iter().chain(entry.encodings.iter().flat_map(|encoding| &encoding.derived));
        let conditions = derived.flat_map(|bits| bits.cases.iter().flatten());
        conditions.chain(entry.encodings.iter().flat_map(|encoding| &encoding.when)).any(|case| case.has_alias())
    };
    let (all, swapping) = (table.entries().len(), real().filter(|entry| !entry.swaps.is_empty()).count());
    format!(
        "bifrost: {all} entries, {} of them pseudo-instructions; {swapping} come back up to their swaps, and {} up to their aliases",
        all - real().count(),
        real().filter(has_alias).count()
    )
}

/// Each encoding's name, and the bits that it ignores.
pub(super) fn ignored_bits(table: &Table) -> Vec<(String, Vec<u32>)> {
    let real = table.entries().iter().filter(|entry| !entry.is_pseudo());
    let each = real.flat_map(|entry| entry.encodings.iter().map(move |encoding| (entry, encoding)));
    each.map(|(entry, one)| (format!("{} {:#x}", entry.full_name(), one.exact), vec![entry.ignored_bits(one)]))
        .collect()
}
