//! Gives opcodes their meanings, from the manual's pseudocode and from our own files in `data/semantics/`.

mod borrow;
mod define;
mod errata;
mod notes;
mod rule;
mod untyped;

use waveproof_pseudocode::{Error, Module};
use waveproof_semantics::Arch;
use waveproof_semantics::isa::Isa;

pub use errata::Erratum;
pub use notes::unsorted_notes;
use rule::{Kind, Rule};

use crate::Manual;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../data/semantics/", $name, ".wp")))),*] };
}

/// Our files, by their names without the extension.
const FILES: &[(&str, &str)] = files![
    "names",
    "scope",
    "control",
    "conversions",
    "small_floats",
    "floats",
    "division",
    "integers",
    "lanes",
    "memory",
    "buffers",
    "buffer_formats",
    "products",
    "matrices",
    "older",
    "cdna5",
    "wide_matrices",
    "notes",
];

/// Everything that stands between a manual and a meaning for each opcode, one problem a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", problems.join("\n"))]
pub struct MeaningError {
    /// Each problem, starting with its place.
    pub problems: Vec<String>,
}

/// Our helpers, definitions, errata and attributes.
#[derive(Debug)]
pub struct Sources {
    files: Vec<(String, String)>,
    module: Module,
    rules: Vec<Rule>,
    /// Whether an untyped block yields to a meaning that can be borrowed.
    prefers_borrowing: bool,
}

fn place(file: &(String, String), error: &Error) -> String {
    format!("{}.wp:{}: {error}", file.0, error.span.line(&file.1) + 1)
}

impl Sources {
    /// The files that are part of the project.
    pub fn builtin() -> Result<Sources, MeaningError> {
        Sources::parse(Sources::builtin_files())
    }

    /// The names and texts of those files.
    pub fn builtin_files() -> Vec<(String, String)> {
        FILES.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect()
    }

    /// Reads files, each given by its name and text.
    pub fn parse(files: Vec<(String, String)>) -> Result<Sources, MeaningError> {
        let (mut module, mut rules) = (Module::default(), Vec::new());
        for (number, file) in files.iter().enumerate() {
            let mut read = || -> Result<(), Error> {
                for declaration in module.add_file(&file.1)? {
                    let rule = Rule::new(number, declaration)?;
                    if rule.is_function() {
                        module.add_declared(&rule.declaration, &rule.parameters)?;
                    }
                    rules.push(rule);
                }
                Ok(())
            };
            read().map_err(|error| MeaningError { problems: vec![place(file, &error)] })?;
        }
        Ok(Sources { files, module, rules, prefers_borrowing: false })
    }

    /// The same, but no untyped block is used where a later manual has the instruction. This is for comparing the two.
    pub fn borrowing(self) -> Sources {
        Sources { prefers_borrowing: true, ..self }
    }

    /// The snapshots of our functions, by file name. They need no manual.
    pub fn render_library(&self) -> Result<Vec<(String, String)>, MeaningError> {
        let functions = self.module.lower_functions();
        let functions =
            functions.map_err(|(file, error)| MeaningError { problems: vec![place(&self.files[file], &error)] })?;
        let render = |group: &[(usize, _)]| {
            let texts: Vec<String> = group.iter().map(|(_, function)| format!("{function}")).collect();
            (format!("{}.snap", self.files[group[0].0].0), texts.join("\n"))
        };
        Ok(functions.chunk_by(|a, b| a.0 == b.0).map(render).collect())
    }

    /// Gives every opcode of the manual's instruction set its body. Where a block is lost or untyped, `sibling`
    /// gives the instruction set that has it.
    pub fn define<'a>(
        &self,
        manual: &Manual,
        isa: &mut Isa,
        sibling: &dyn Fn(Arch) -> &'a Isa,
    ) -> Result<(), MeaningError> {
        let mut problems = Vec::new();
        let mut bodies = Vec::new();
        for (id, opcode) in isa.opcodes() {
            match self.meaning(manual, isa, opcode, sibling) {
                Ok(meaning) => bodies.push((id, meaning.to_string())),
                Err(problem) => problems.push(problem),
            }
        }
        let names_it = |rule: &Rule| rule.words("on").any(|word| word == isa.arch().name());
        for rule in self.rules.iter().filter(|rule| rule.kind == Kind::Erratum && names_it(rule)) {
            if !isa.opcodes().any(|(_, opcode)| rule.matches(isa.arch(), opcode).is_some()) {
                problems.push(self.blame(rule, format!("this erratum matches nothing in {}", isa.arch())));
            }
        }
        if !problems.is_empty() {
            return Err(MeaningError { problems });
        }
        bodies.into_iter().for_each(|(id, body)| isa.set_body(id, body));
        Ok(())
    }

    /// The rules that match no opcode of these instruction sets, and the pins that match no block of these manuals.
    pub fn unused(&self, extracted: &[(&Manual, &Isa)]) -> Vec<String> {
        let mut unused = Vec::new();
        for rule in self.rules.iter().filter(|rule| rule.kind != Kind::Notes) {
            let mut blocks = Vec::new();
            for (manual, isa) in extracted {
                let matching = isa.opcodes().filter(|(_, opcode)| rule.matches(isa.arch(), opcode).is_some());
                blocks.extend(matching.map(|(_, opcode)| define::entry(manual, opcode).map(define::pin)));
            }
            if blocks.is_empty() {
                unused.push(self.blame(rule, "this matches no opcode".into()));
            }
            let stale = rule.words("replaces").filter(|pin| !blocks.iter().flatten().any(|block| block == pin));
            unused.extend(stale.map(|pin| self.blame(rule, format!("no block has the hash {pin}"))));
        }
        unused
    }

    fn blame(&self, rule: &Rule, message: String) -> String {
        place(&self.files[rule.file], &Error { span: rule.declaration.span, message })
    }
}
