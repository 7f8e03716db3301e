//! What differs between two architectures, or between two editions of one.
//!
//! ```
//! use waveproof::differences::{Kind, Pair};
//!
//! let pairs = Pair::open(&waveproof::files::Files::new(), "rdna3", "rdna4")?;
//! let time = std::time::Duration::from_secs(60);
//! let found = pairs[0].compare(&|name| name == "v_min_f32", time, &|_, _, _| {})?.unwrap();
//! assert!(found.all.iter().any(|it| it.kind == Kind::Renamed && it.text.contains("v_min_num_f32")));
//! # Ok::<(), waveproof::Error>(())
//! ```

mod edition;
pub(crate) mod matching;
mod meaning;
mod unchanged;

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};
use waveproof_prover::Prover;
use waveproof_semantics::Semantics;
use waveproof_semantics::isa::{Format, Isa, Opcode, Variant};

use self::edition::Edition;
use self::matching::{match_opcodes, names};
use self::meaning::Change;
use crate::catalog::fields::modifiers;
use crate::files::Files;
use crate::{Error, OnProgress, Outcome};

/// The sorts of difference, in the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    /// Only the second side has the opcode.
    Added,
    /// Only the first side has it.
    Removed,
    /// It has another name.
    Renamed,
    /// It has another format or number, or its format's fields have moved.
    Moved,
    /// It has other operands or modifiers.
    Operands,
    /// It gives another result on some input.
    Changed,
    /// Its definition has changed, though a typical instruction is proved to mean the same.
    Restated,
    /// Its meanings could not be compared.
    Unknown,
}

/// Each kind with its key in JSON, and its heading.
const SECTIONS: [(Kind, &str, &str); 8] = [
    (Kind::Added, "added", "Added"),
    (Kind::Removed, "removed", "Removed"),
    (Kind::Renamed, "renamed", "Renamed"),
    (Kind::Moved, "moved", "Encodings moved"),
    (Kind::Operands, "operands", "Operands or modifiers changed"),
    (Kind::Changed, "changed", "Meanings changed"),
    (Kind::Restated, "restated", "Definitions changed, though equal on registers with no modifier but clamp"),
    (Kind::Unknown, "unknown", "Meanings that could not be compared"),
];

impl Kind {
    /// Its key in JSON.
    pub fn key(self) -> &'static str {
        SECTIONS[self as usize].1
    }

    /// The heading of its section.
    pub fn heading(self) -> &'static str {
        SECTIONS[self as usize].2
    }
}

/// One difference.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// Its sort.
    pub kind: Kind,
    /// For a person.
    pub text: String,
    /// Its entry in the command's JSON.
    pub json: Value,
}

/// All that differs between two sides. It prints as `waveproof diff` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Differences {
    /// What the sides are called.
    pub names: [String; 2],
    /// The differences, in the order of their kinds.
    pub all: Vec<Difference>,
}

/// Two instruction sets to compare.
pub struct Pair(Edition, Edition);

/// An opcode's format and number, as `vop2 3`.
pub(crate) fn place(opcode: &Opcode) -> String {
    format!("{} {}", opcode.format, opcode.number)
}

/// Where a format's fields lie. A layout also knows which opcode numbers are taken, but a new opcode moves nothing.
fn bits(isa: &Isa, format: Format) -> Option<impl PartialEq> {
    let layout = isa.layout(format, Variant::Plain)?;
    Some((layout.dwords, &layout.pattern, &layout.fields, Vec::from_iter(layout.opcodes.iter().map(|field| &field.at))))
}

impl Pair {
    /// Each side is an architecture's name, or a folder that `waveproof extract --out` wrote. Where a folder has
    /// several architectures, there is a pair for each that the other side has too.
    pub fn open(files: &Files, a: &str, b: &str) -> Result<Vec<Pair>, Error> {
        Ok(edition::pairs(files, a, b)?.into_iter().map(|(a, b)| Pair(a, b)).collect())
    }

    /// What the sides are called.
    pub fn names(&self) -> [String; 2] {
        [self.0.label.clone(), self.1.label.clone()]
    }

    /// What differs among the opcodes with a name that is `wanted`, or `None` if neither side has such an opcode. The
    /// prover has `timeout` for each.
    pub fn compare(
        &self,
        wanted: &dyn Fn(&str) -> bool,
        timeout: Duration,
        progress: OnProgress<'_>,
    ) -> Result<Option<Differences>, Error> {
        let (Pair(a, b), mut all) = (self, Vec::new());
        let (wanted, mut prover) = (|opcode: &Opcode| names(opcode).any(wanted), Prover::default());
        (prover.timeout, prover.explain) = (timeout, false);
        let (mut matching, terms) = (match_opcodes(&a.isa, &b.isa), meaning::terms(&a.isa, &b.isa)?);
        matching.pairs.retain(|&(old, new)| wanted(a.isa.opcode(old)) || wanted(b.isa.opcode(new)));
        let mut add = |kind, text, json| all.push(Difference { kind, text, json });
        for (kind, isa, ids) in [(Kind::Added, &b.isa, &matching.added), (Kind::Removed, &a.isa, &matching.removed)] {
            for opcode in ids.iter().map(|&id| isa.opcode(id)).filter(|opcode| wanted(opcode)) {
                let entry = json!({"name": opcode.name, "format": opcode.format.to_string(), "opcode": opcode.number});
                add(kind, format!("{} ({})", opcode.name, place(opcode)), entry);
            }
        }
        let (semantics, mut formats) =
            ([a, b].map(|edition| Semantics::new(&edition.isa, &edition.library)), Vec::new());
        for (index, &(old_id, new_id)) in matching.pairs.iter().enumerate() {
            let (old, new) = (a.isa.opcode(old_id), b.isa.opcode(new_id));
            let names = if old.name == new.name { old.name.clone() } else { format!("{} -> {}", old.name, new.name) };
            let title = format!("{names} ({})", old.format);
            let mut entry = json!({"name": old.name, "new_name": new.name, "from": place(old), "to": place(new)});
            if old.name != new.name {
                add(Kind::Renamed, title.clone(), entry.clone());
            }
            if place(old) != place(new) {
                add(Kind::Moved, format!("{names}: {} -> {}", place(old), place(new)), entry.clone());
            }
            if (&old.operands, modifiers(&a.isa, old), &old.variants)
                != (&new.operands, modifiers(&b.isa, new), &new.variants)
            {
                add(Kind::Operands, title.clone(), entry.clone());
            }
            if old.format == new.format && !formats.contains(&old.format) {
                formats.push(old.format);
                if bits(&a.isa, old.format) != bits(&b.isa, old.format) {
                    add(Kind::Moved, format!("the fields of {}", old.format), json!({"format": old.format.name()}));
                }
            }
            match meaning::change(&prover, &terms, [(&semantics[0], old_id), (&semantics[1], new_id)]) {
                Some(Change::Changed(instruction, example)) => {
                    (entry["instruction"], entry["counterexample"]) = (json!(instruction), json!(example));
                    add(Kind::Changed, title + &meaning::describe(&instruction, &example), entry);
                }
                Some(Change::Unknown(why)) => {
                    entry["reason"] = json!(why);
                    add(Kind::Unknown, format!("{title}: {why}"), entry);
                }
                Some(Change::Restated) => add(Kind::Restated, title, entry),
                None => {}
            }
            progress(index + 1, matching.pairs.len(), "opcodes compared");
        }
        all.sort_by_key(|difference| difference.kind);
        Ok((!all.is_empty() || !matching.pairs.is_empty()).then(|| Differences { names: self.names(), all }))
    }
}

impl Differences {
    /// A success if there is none.
    pub fn outcome(&self) -> Outcome {
        Outcome::of(self.all.iter().any(|it| it.kind != Kind::Unknown), !self.all.is_empty())
    }

    /// Its entry in the command's JSON.
    pub fn json(&self) -> Value {
        let mut document = json!({"a": self.names[0], "b": self.names[1]});
        for (kind, key, _) in SECTIONS {
            document[key] = self.all.iter().filter(|it| it.kind == kind).map(|it| it.json.clone()).collect();
        }
        document
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}{}", self.names.join(" -> "), if self.all.is_empty() { ": no difference" } else { "" })?;
        for section in self.all.chunk_by(|a, b| a.kind == b.kind) {
            writeln!(f, "\n{} ({}):", section[0].kind.heading(), section.len())?;
            section.iter().try_for_each(|difference| writeln!(f, "  {}", difference.text))?;
        }
        Ok(())
    }
}
