//! One declaration of our files: which opcodes it is about, and what it says. `docs/language.md` lists the clauses.

use regex::Regex;
use waveproof_pseudocode::{Declaration, Error, Memory};
use waveproof_semantics::Arch;
use waveproof_semantics::definition::Flag;
use waveproof_semantics::isa::{Format, Opcode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A definition of our own, where the manual has only prose.
    Define,
    /// A correction: a new body, flags, or both.
    Erratum,
    /// A correction that `lift` makes to many instructions alike. It only goes into the list of errata.
    General,
    /// What the Notes or the chapters say. Its statements run before the instruction's.
    Attributes,
    /// What an integer instruction gives with `clamp`.
    Saturate,
    /// Opcodes that are out of scope.
    Exclude,
    /// The architectures whose instructions lend their meanings where a manual has no usable block.
    Borrow,
    /// Paragraphs of Notes that have been read.
    Notes,
}

/// Each kind with the clauses that it must have.
const KINDS: [(&str, Kind, &[&str]); 8] = [
    ("define", Kind::Define, &["for"]),
    ("erratum", Kind::Erratum, &["for", "on", "wrong", "evidence"]),
    ("general", Kind::General, &["for", "on", "wrong", "evidence"]),
    ("attributes", Kind::Attributes, &["for"]),
    ("saturate", Kind::Saturate, &["for"]),
    ("exclude", Kind::Exclude, &["for", "reason"]),
    ("borrow", Kind::Borrow, &["for", "on", "from"]),
    ("notes", Kind::Notes, &["paragraphs", "say"]),
];
const OPTIONAL: [&str; 9] =
    ["on", "format", "only", "except", "replaces", "flags", "memory", "lowering", "modelled_by"];

#[derive(Debug)]
pub(super) struct Rule {
    pub(super) kind: Kind,
    pub(super) file: usize,
    pub(super) declaration: Declaration,
    pub(super) archs: Vec<Arch>,
    pub(super) flags: Vec<Flag>,
    /// The names of the patterns' captures.
    pub(super) parameters: Vec<String>,
    formats: Vec<Format>,
    patterns: Vec<Regex>,
    /// If there are any, one of these must match as well.
    limits: Vec<Regex>,
    exceptions: Vec<Regex>,
}

/// `*` is anything, `{a,b}` is either, and `<N>` captures a number or the name of a constant.
fn pattern(glob: &str) -> Result<Regex, regex::Error> {
    let mut regex = String::from("^");
    for character in glob.chars() {
        match character {
            '*' => regex += ".*",
            '{' => regex += "(?:",
            ',' => regex += "|",
            '}' => regex += ")",
            '<' => regex += "(?<",
            '>' => regex += ">[a-z0-9]+?)",
            other => regex.push(other),
        }
    }
    Regex::new(&(regex + "$"))
}

impl Rule {
    pub(super) fn new(file: usize, declaration: Declaration) -> Result<Rule, Error> {
        let span = declaration.span;
        let error = |message: String| Error { span, message };
        let known = KINDS.into_iter().find(|(name, ..)| *name == declaration.kind);
        let (_, kind, required) =
            known.ok_or_else(|| error(format!("`{}` is no kind of declaration", declaration.kind)))?;
        let keys: Vec<&str> = declaration.clauses.iter().map(|(key, _)| key.as_str()).collect();
        if let Some(key) = required.iter().find(|key| !keys.contains(key)) {
            return Err(error(format!("`{key}` is missing")));
        }
        if let Some(key) = keys.iter().find(|key| !required.contains(key) && !OPTIONAL.contains(key)) {
            return Err(error(format!("`{key}` is no clause")));
        }
        let none = Vec::new;
        let (archs, flags, formats, parameters) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut rule = Rule {
            kind,
            file,
            declaration,
            archs,
            flags,
            parameters,
            formats,
            patterns: none(),
            limits: none(),
            exceptions: none(),
        };
        let unknown = |word: &str| error(format!("`{word}` is not known here"));
        let archs = |word: &str| match word {
            "all" => Arch::ALL.to_vec(),
            _ => Arch::ALL.iter().copied().filter(|arch| arch.name() == word).chain(Arch::of_family(word)).collect(),
        };
        if let Some(word) = rule.words("on").chain(rule.words("from")).find(|word| archs(word).is_empty()) {
            return Err(unknown(word));
        }
        rule.archs = rule.words("on").flat_map(archs).collect();
        rule.flags = rule
            .words("flags")
            .map(|word| Flag::from_name(word).ok_or_else(|| unknown(word)))
            .collect::<Result<_, _>>()?;
        rule.formats = rule
            .words("format")
            .map(|word| Format::from_name(word).ok_or_else(|| unknown(word)))
            .collect::<Result<_, _>>()?;
        let patterns =
            |key| rule.words(key).map(|word| pattern(word).map_err(|_| unknown(word))).collect::<Result<Vec<_>, _>>();
        (rule.patterns, rule.limits, rule.exceptions) = (patterns("for")?, patterns("only")?, patterns("except")?);
        for name in rule.patterns.iter().flat_map(|pattern| pattern.capture_names().flatten()) {
            if !rule.parameters.iter().any(|known| known == name) {
                rule.parameters.push(name.to_owned());
            }
        }
        Ok(rule)
    }

    pub(super) fn texts(&self, key: &str) -> &[String] {
        self.declaration.clauses.iter().find(|(other, _)| other == key).map_or(&[], |(_, texts)| texts)
    }

    pub(super) fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        self.texts(key).iter().flat_map(|text| text.split(' '))
    }

    /// Whether its statements become a function of the library.
    pub(super) fn is_function(&self) -> bool {
        self.kind != Kind::Attributes && self.declaration.body.is_some()
    }

    pub(super) fn asks_for(&self, option: &str) -> bool {
        self.words("lowering").any(|word| word == option)
    }

    pub(super) fn memory(&self) -> Option<Memory> {
        let [address, load, store] = self.texts("memory") else { return None };
        Some(Memory { address: address.clone(), load: load.clone(), store: store.clone() })
    }

    /// If the rule is about the opcode, the arguments that its captures give; one that is absent is 0.
    pub(super) fn matches(&self, arch: Arch, opcode: &Opcode) -> Option<Vec<String>> {
        let name = single_issue_name(opcode);
        let applies = (self.archs.is_empty() || self.archs.contains(&arch))
            && (self.formats.is_empty() || self.formats.contains(&opcode.format))
            && (self.limits.is_empty() || self.limits.iter().any(|pattern| pattern.is_match(&name)))
            && !self.exceptions.iter().any(|pattern| pattern.is_match(&name));
        let captures = self.patterns.iter().find(|pattern| applies && pattern.is_match(&name))?.captures(&name)?;
        let argument =
            |parameter: &String| captures.name(parameter).map_or("0".into(), |text| text.as_str().to_ascii_uppercase());
        Some(self.parameters.iter().map(argument).collect())
    }
}

/// The opcode's name; for half of a dual-issue pair, that of the same operation on its own.
pub(super) fn single_issue_name(opcode: &Opcode) -> String {
    opcode.name.replacen("v_dual_", "v_", 1)
}
