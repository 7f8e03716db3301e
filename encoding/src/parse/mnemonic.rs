//! Finds the opcodes that a mnemonic may mean, and explains one that means none.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use waveproof_semantics::Arch;
use waveproof_semantics::isa::{Isa, Opcode, OpcodeId, Variant};

use crate::Codec;

/// Each name's opcode: the short one, if it has a twin.
pub(crate) struct Mnemonics(FxHashMap<Box<str>, OpcodeId>);

/// What a suffix leaves of an instruction's forms.
#[derive(Clone, Copy)]
pub(super) struct Suffix {
    pub(super) text: &'static str,
    pub(super) short: bool,
    pub(super) long: bool,
    pub(super) variants: &'static [Variant],
}

const DPP: &[Variant] = &[Variant::Dpp16, Variant::Dpp8];

/// A suffix comes before any that it ends in. Variants are in the order in which they are tried.
pub(super) const SUFFIXES: [Suffix; 6] = [
    Suffix {
        text: "",
        short: true,
        long: true,
        variants: &[Variant::Plain, Variant::Dpp16, Variant::Dpp8, Variant::Sdwa, Variant::Nsa, Variant::LongNsa],
    },
    Suffix { text: "_e32", short: true, long: false, variants: &[Variant::Plain, Variant::Nsa, Variant::LongNsa] },
    Suffix { text: "_e64", short: false, long: true, variants: &[Variant::Plain] },
    Suffix { text: "_e64_dpp", short: false, long: true, variants: DPP },
    Suffix { text: "_dpp", short: true, long: false, variants: DPP },
    Suffix { text: "_sdwa", short: true, long: false, variants: &[Variant::Sdwa] },
];

fn names(opcode: &Opcode) -> impl Iterator<Item = &str> {
    [opcode.mnemonic(), &opcode.name].into_iter().chain(opcode.aliases.iter().map(String::as_str))
}

impl Mnemonics {
    fn new(isa: &Isa) -> Self {
        let mut map = FxHashMap::default();
        map.reserve(2 * isa.opcodes().len());
        for (id, opcode) in isa.opcodes() {
            map.entry(opcode.mnemonic().into()).or_insert(id);
        }
        for (id, opcode) in isa.opcodes() {
            names(opcode).skip(1).for_each(|name| _ = map.entry(name.into()).or_insert(id));
        }
        Mnemonics(map)
    }
}

impl Codec<'_> {
    fn mnemonics(&self) -> &Mnemonics {
        self.mnemonics.get_or_init(|| Mnemonics::new(self.isa))
    }

    /// The opcode that a mnemonic names, in any of its spellings and with or without a suffix; the short one of twins.
    pub fn opcode_named(&self, mnemonic: &str) -> Option<OpcodeId> {
        self.find_mnemonic(mnemonic).map(|(id, _)| id)
    }

    pub(super) fn find_mnemonic(&self, word: &str) -> Option<(OpcodeId, Suffix)> {
        let upper = word.bytes().any(|byte| byte.is_ascii_uppercase());
        let word = if upper { Cow::Owned(word.to_ascii_lowercase()) } else { Cow::Borrowed(word) };
        let suffix = SUFFIXES[1..].iter().find(|suffix| word.ends_with(suffix.text)).unwrap_or(&SUFFIXES[0]);
        Some((*self.mnemonics().0.get(&word[..word.len() - suffix.text.len()])?, *suffix))
    }

    /// What to say of a word that is no mnemonic here: its name here, who has it, or the nearest.
    pub(crate) fn unknown_mnemonic(&self, word: &str) -> String {
        let word: String = word.chars().take(64).collect::<String>().to_ascii_lowercase();
        let stem = SUFFIXES[1..].iter().find_map(|suffix| word.strip_suffix(suffix.text)).unwrap_or(&word);
        let here = |name: &str| self.mnemonics().0.get(name).map(|&id| self.isa.opcode(id).mnemonic());
        let (mut owners, mut renamed) = (Vec::new(), None);
        for isa in Arch::ALL.iter().map(|&arch| waveproof_snapshots::isa(arch)) {
            if let Some((_, opcode)) = isa.opcodes().find(|(_, opcode)| names(opcode).any(|name| name == stem)) {
                owners.push(isa.arch().name());
                renamed = renamed.or_else(|| names(opcode).find_map(here));
            }
        }
        let nearest = || {
            // The length bounds the distance, and is far cheaper to compare.
            let close = self.mnemonics().0.keys().filter(|name| name.len().abs_diff(stem.len()) <= 3);
            let (distance, name) = close.map(|name| (strsim::osa_distance(name, stem), &**name)).min()?;
            here(name).filter(|_| distance <= 1 + stem.len() / 6)
        };
        let arch = self.isa.arch();
        match (renamed, owners.join(", ")) {
            (Some(name), _) => format!("`{stem}` is called `{name}` on {arch}"),
            (None, owners) if !owners.is_empty() => format!("{arch} lacks `{stem}`, which is on {owners}"),
            _ => match nearest() {
                Some(name) => format!("`{word}` is no instruction; did you mean `{name}`?"),
                None => format!("`{word}` is no instruction"),
            },
        }
    }
}
