//! The report's comparisons: which are made, and what each finds.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use waveproof_semantics::isa::Opcode;

use crate::Arch;
use crate::differences::{Difference, Kind, place};

/// Each architecture with the nearest of its ancestors that is there. If there are only two, they are compared in any case.
pub(super) fn generations(archs: &[Arch]) -> Vec<[String; 2]> {
    let with_ancestor = |&arch: &Arch| {
        let mut ancestors = std::iter::successors(arch.row().parent, |it| it.row().parent);
        Some([ancestors.find(|it| archs.contains(it))?, arch])
    };
    let pairs = if let &[a, b] = archs { vec![[a, b]] } else { archs.iter().filter_map(with_ancestor).collect() };
    pairs.into_iter().map(|pair| pair.map(|arch| arch.to_string())).collect()
}

/// The comparisons so far, and the opcodes that they speak of.
#[derive(Default)]
pub(super) struct Comparisons {
    pub(super) documents: Vec<Value>,
    /// The name of a side, and an opcode's format and number there.
    mentioned: BTreeSet<(String, String)>,
}

/// Where a difference's opcode is on each side, as `vop2 3`.
fn places(Difference { kind, json, .. }: &Difference) -> [Option<String>; 2] {
    let own = || Some(format!("{} {}", json["format"].as_str()?, json["opcode"].as_u64()?));
    match kind {
        Kind::Added => [None, own()],
        Kind::Removed => [own(), None],
        _ => ["from", "to"].map(|key| json[key].as_str().map(String::from)),
    }
}

impl Comparisons {
    pub(super) fn add(&mut self, sides: [String; 2], differences: impl Iterator<Item = Difference>) {
        let finding = |difference: Difference| {
            let (places, Difference { kind, text, json: mut entry }) = (places(&difference), difference);
            (entry["kind"], entry["heading"]) = (json!(kind.key()), json!(kind.heading()));
            (entry["text"], entry["places"]) = (json!(text), json!(places));
            self.mentioned.extend(sides.iter().zip(places).filter_map(|(side, at)| Some((side.clone(), at?))));
            entry
        };
        let findings: Value = differences.map(finding).collect();
        self.documents.push(json!({"a": sides[0], "b": sides[1], "findings": findings}));
    }

    /// Whether an architecture is a side of a comparison.
    pub(super) fn involve(&self, arch: Arch) -> bool {
        self.documents.iter().any(|one| one["a"] == arch.name() || one["b"] == arch.name())
    }

    /// Whether an opcode is a side of a difference.
    pub(super) fn mention(&self, arch: Arch, opcode: &Opcode) -> bool {
        self.mentioned.contains(&(arch.name().to_owned(), place(opcode)))
    }
}
