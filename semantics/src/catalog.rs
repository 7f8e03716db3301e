//! An instruction set together with the meanings of its opcodes, read from their text on first use.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::definition::{Action, Body, Definition, Function, Meaning, NotationError, Origin, Storage, parse_library};
use crate::effects::Implicit;
use crate::isa::{Field, Isa, OpcodeId};
use crate::lift::LiftError;

/// Our helpers, definitions and errata, which all architectures share.
#[derive(Clone, Debug, Default)]
pub struct Library {
    /// By name: the text, if it has not been read at once, and what that says.
    functions: FxHashMap<Cow<'static, str>, (&'static str, OnceLock<Option<Function>>)>,
}

impl Library {
    /// The name of the library's folder among the snapshots.
    pub const FOLDER: &'static str = "library";

    /// Reads the texts of the library's snapshots, with or without insta's header.
    pub fn parse<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Library, NotationError> {
        let mut functions = FxHashMap::default();
        let entry = |function: Function| (function.name.clone().into(), ("", Some(function).into()));
        for text in texts {
            let text =
                text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).map_or(text, |(_, body)| body);
            functions.extend(parse_library(text)?.into_iter().map(entry));
        }
        Ok(Library { functions })
    }

    /// Like [`Library::parse`], for texts that are known to be sound. Each function is read when it is first used.
    pub fn unread(texts: impl IntoIterator<Item = &'static str>) -> Library {
        let mut functions = FxHashMap::default();
        for text in texts {
            let starts = Vec::from_iter(text.match_indices("\nfn @").map(|(at, _)| at + 1).chain([text.len()]));
            for source in starts.array_windows().map(|&[start, end]| &text[start..end]) {
                let name = source["fn @".len()..].split(|c: char| c.is_ascii_whitespace() || c == '(').next();
                functions.insert(name.unwrap_or_default().into(), (source, OnceLock::new()));
            }
        }
        Library { functions }
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        let (source, function) = self.functions.get(name)?;
        function.get_or_init(|| parse_library(source).ok()?.pop()).as_ref()
    }
}

/// What an opcode's meaning rests on besides the manual's pseudocode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reliance {
    /// The errata that it, or an instruction that it calls, is subject to.
    pub errata: BTreeSet<String>,
    /// The instructions among those whose definitions are our own or were restored.
    pub definitions: BTreeSet<String>,
    /// The functions of our library that it calls, directly or not.
    pub functions: BTreeSet<String>,
    /// The fields that it interprets itself, so that `lift` must not.
    pub(crate) fields: BTreeSet<Field>,
}

/// An architecture's opcodes with their meanings: what `lift` needs.
#[derive(Debug)]
pub struct Semantics<'a> {
    isa: &'a Isa,
    library: &'a Library,
    meanings: Vec<OnceLock<Result<Meaning, NotationError>>>,
    reliances: Vec<OnceLock<Reliance>>,
    /// For each name in the library, the instruction that takes its place here. A matrix product asks very often.
    replacements: OnceLock<FxHashMap<String, OnceLock<Option<OpcodeId>>>>,
    pub(crate) implicits: Vec<OnceLock<Implicit>>,
}

impl<'a> Semantics<'a> {
    /// Pairs the two. No definition is read yet.
    pub fn new(isa: &'a Isa, library: &'a Library) -> Self {
        let count = isa.opcodes().len();
        let (meanings, reliances) = (vec![OnceLock::new(); count], vec![OnceLock::new(); count]);
        Semantics {
            isa,
            library,
            meanings,
            reliances,
            implicits: vec![OnceLock::new(); count],
            replacements: OnceLock::new(),
        }
    }

    /// The instruction set.
    pub fn isa(&self) -> &'a Isa {
        self.isa
    }

    /// The functions that definitions call.
    pub fn library(&self) -> &'a Library {
        self.library
    }

    /// What the snapshots say about an opcode.
    pub fn meaning(&self, id: OpcodeId) -> Result<&Meaning, LiftError> {
        let opcode = self.isa.opcode(id);
        let name = || opcode.mnemonic().to_owned();
        match self.meanings[id.index()].get_or_init(|| opcode.body.parse()) {
            Ok(meaning) => Ok(meaning),
            Err(_) if opcode.body.trim().is_empty() => Err(LiftError::Undefined { name: name() }),
            Err(error) => Err(LiftError::Malformed { name: name(), cause: error.to_string() }),
        }
    }

    /// An opcode's definition, or why it has none.
    pub fn definition(&self, id: OpcodeId) -> Result<&Definition, LiftError> {
        match self.meaning(id)? {
            Meaning::Defined(definition) => Ok(definition),
            Meaning::OutOfScope(reason) => {
                Err(LiftError::OutOfScope { name: self.isa.opcode(id).mnemonic().to_owned(), reason: reason.clone() })
            }
        }
    }

    /// What an opcode's meaning rests on. It is empty for an opcode without a definition.
    pub fn reliance(&self, id: OpcodeId) -> &Reliance {
        self.reliances[id.index()].get_or_init(|| {
            let mut reliance = Reliance::default();
            self.gather_opcode(id, &mut reliance, &mut BTreeSet::new());
            reliance
        })
    }

    fn gather_opcode(&self, id: OpcodeId, reliance: &mut Reliance, seen: &mut BTreeSet<OpcodeId>) {
        let Some(definition) = self.definition(id).ok().filter(|_| seen.insert(id)) else { return };
        reliance.errata.extend(definition.errata.iter().cloned());
        if matches!(definition.origin, Origin::Ours | Origin::Restored) {
            reliance.definitions.insert(self.isa.opcode(id).mnemonic().to_owned());
        }
        if let Some(name) = &definition.saturation {
            self.gather_call(name, reliance, seen);
        }
        self.gather_body(&definition.body, reliance, seen);
    }

    fn gather_body(&self, body: &Body, reliance: &mut Reliance, seen: &mut BTreeSet<OpcodeId>) {
        body.actions(&mut |action| match action {
            Action::Call(name) => self.gather_call(name, reliance, seen),
            Action::Get(Storage::Field(field)) => drop(reliance.fields.insert(*field)),
            _ => {}
        });
    }

    fn gather_call(&self, name: &str, reliance: &mut Reliance, seen: &mut BTreeSet<OpcodeId>) {
        match (self.callee(name), self.library.function(name)) {
            (Some(id), _) => self.gather_opcode(id, reliance, seen),
            (_, Some(function)) if reliance.functions.insert(name.to_owned()) => {
                self.gather_body(&function.body, reliance, seen)
            }
            _ => {}
        }
    }

    /// The instruction that a call by this name runs. A function of the library stands in where there is none.
    pub(crate) fn callee(&self, name: &str) -> Option<OpcodeId> {
        let search = || self.isa.named(name).next().filter(|&id| self.isa.opcode(id).operand(Field::Dst).is_some());
        let unasked = || self.library.functions.keys().map(|name| (name.to_string(), OnceLock::new())).collect();
        self.replacements.get_or_init(unasked).get(name).map_or_else(search, |known| *known.get_or_init(search))
    }
}
