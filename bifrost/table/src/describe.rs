//! Entries as `waveproof show` prints them.

use std::fmt;

use serde_json::{Value, json};

use crate::{Entry, NAME, Table, Unit, table, text};

/// A name that no entry has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NoSuchEntry(String);

/// One instruction of one unit. It prints as `waveproof show` prints it.
#[derive(Clone, Copy, Debug)]
pub struct Description(&'static Entry);

/// The entries with a name, which may leave out the unit's sign and the type.
pub fn describe(name: &str) -> Result<Vec<Description>, NoSuchEntry> {
    Ok(entries_named(table(), name)?.into_iter().map(Description).collect())
}

impl Description {
    /// Its entry in the command's JSON.
    pub fn json(&self) -> Value {
        document(self.0)
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::render_entry(self.0))?;
        examples(self.0).iter().try_for_each(|example| writeln!(f, "  example {example}"))
    }
}

fn entries_named<'a>(table: &'a Table, name: &str) -> Result<Vec<&'a Entry>, NoSuchEntry> {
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
    Err(NoSuchEntry(format!("{NAME} has no instruction `{}{name}`{hint}", String::from_iter(unit.map(Unit::sign)))))
}

fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// A word of each encoding, with its instruction.
fn examples(entry: &Entry) -> Vec<String> {
    let found =
        entry.encodings.iter().filter(|_| !entry.is_pseudo()).filter_map(|encoding| table().specimen(entry, encoding));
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
        "name": entry.name, "arch": NAME, "unit": entry.unit.name(), "pseudo": entry.is_pseudo(),
        "attributes": entry.attributes, "sources": entry.sources.len(), "modifiers": Value::from_iter(modifiers),
        "immediates": Value::from_iter(immediates), "encodings": Value::from_iter(encodings),
        "examples": examples(entry), "snapshot": text::render_entry(entry),
    })
}
