//! The functions in a compiler's output.

use std::collections::{BTreeMap, HashMap};

use waveproof_encoding::{Problem, codec};
use waveproof_program::{
    Assembler, Contents, Fixup, Function, Image, PcUse, SectionKind, Transfer, Wave, named_target, transfer,
};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Access, Field};
use waveproof_semantics::{Arch, Target};

use crate::assembly::{Block, set_apart};
use crate::{Error, Source};

/// The register that has a function's return address.
pub(crate) const RETURN_ADDRESS: u32 = 30;

/// What a compiler wrote.
#[derive(Clone, Copy, Debug)]
pub enum Compiled<'a> {
    /// Assembly, or a listing.
    Text(Source<'a>),
    /// A code object, or a bundle of them, with its name for messages.
    Object(&'a str, &'a [u8]),
}

/// A compiler's output, read for one target.
pub(crate) struct File {
    pub(crate) contents: Contents,
    /// Why some functions cannot be compared, by their positions.
    faults: BTreeMap<usize, String>,
}

impl<'a> Compiled<'a> {
    /// What to call it.
    pub fn name(self) -> &'a str {
        match self {
            Compiled::Text(Source { name, .. }) | Compiled::Object(name, _) => name,
        }
    }

    fn image(name: &str, bytes: &'a [u8]) -> Result<Image<'a>, Error> {
        Image::read(bytes).map_err(|error| Error::Question(format!("{name}: {error}")))
    }

    /// The triple, as far as it goes, and the chip that it names.
    pub(crate) fn target(self) -> Result<Option<(&'a str, &'a str)>, Error> {
        Ok(match self {
            Compiled::Text(source) => named_target(source.text),
            Compiled::Object(name, bytes) => Some((Image::system(bytes), Self::image(name, bytes)?.arch.name())),
        })
    }

    pub(crate) fn wave(self, arch: Arch) -> Result<Wave, Error> {
        Ok(match self {
            Compiled::Text(source) => Wave::of_text(arch, source.text),
            Compiled::Object(name, bytes) => Self::image(name, bytes)?.wave(),
        })
    }

    /// `is_function` knows the labels that are functions even if the file does not say so.
    fn read(self, target: Target, is_function: &dyn Fn(&str) -> bool) -> Result<File, Error> {
        let (name, bytes) = match self {
            Compiled::Text(source) => return File::of_text(target, source, 1, is_function),
            Compiled::Object(name, bytes) => (name, bytes),
        };
        let image = Self::image(name, bytes)?;
        if image.arch != target.arch() {
            return Err(Error::Question(format!("{name} is for {}, not {}", image.arch, target.arch())));
        }
        Ok(File { contents: Contents::of_object(codec(target), name, &image, is_function), faults: BTreeMap::new() })
    }
}

/// Whether a text declares functions, as a compiler's output does and a snippet does not.
pub fn has_functions(text: &str) -> bool {
    let declares =
        |line: &str| line.starts_with(".type") && line.contains("function") || line.starts_with(".amdhsa_kernel");
    text.lines().map(str::trim).any(declares)
}

/// Whether a text has several functions, though it may not declare them.
pub fn has_several_functions(arch: Arch, text: &str) -> bool {
    let assembly = Assembler::new(codec(arch)).with_exits().assemble(text);
    let contents = Contents::of_text(codec(arch), "", text, &assembly, &|_| false);
    contents.functions.iter().filter(|function| function.size > 0).nth(1).is_some()
}

impl File {
    /// An instruction that does not assemble is the fault of its function. Any other error is the whole file's.
    pub(crate) fn of_text(
        target: Target,
        source: Source<'_>,
        first_line: usize,
        is_function: &dyn Fn(&str) -> bool,
    ) -> Result<File, Error> {
        let (codec, Source { name: file, text }) = (codec(target), source);
        let assembly = Assembler::new(codec).with_exits().starting_at(first_line).assemble(text);
        let (contents, mut faults) = (Contents::of_text(codec, file, text, &assembly, is_function), BTreeMap::new());
        let starts =
            BTreeMap::from_iter(contents.functions.iter().enumerate().map(|(index, it)| (it.first_line, index)));
        for (at, error) in assembly.errors() {
            let is_instruction = assembly.image.sections[at.section].kind == SectionKind::Code
                && text.as_bytes().get(at.span.start).is_some_and(u8::is_ascii_alphabetic)
                && error.problem != Problem::DuplicateLabel;
            match starts.range(..=at.line).next_back().filter(|_| is_instruction) {
                Some((_, &index)) => _ = faults.entry(index).or_insert_with(|| format!("{file}:{}: {error}", at.line)),
                None => return Err(Error::Syntax { file: file.into(), line: at.line, message: error.to_string() }),
            }
        }
        // The line that is missing may be one that another function leads to.
        let Some(first) = faults.values().next().cloned() else { return Ok(File { contents, faults }) };
        for (index, function) in contents.functions.iter().enumerate() {
            let refers =
                function.instructions.iter().any(|it| it.reference.as_ref().is_some_and(|it| it.definition.is_some()));
            if refers || function.escapes || function.pc_use >= PcUse::Unexplained {
                faults
                    .entry(index)
                    .or_insert_with(|| format!("it refers to the rest of a file that has an error: {first}"));
            }
        }
        Ok(File { contents, faults })
    }

    /// The function at a position, or why it cannot be compared.
    pub(crate) fn function(&self, index: usize) -> Result<&Function, String> {
        self.faults.get(&index).map_or(Ok(&self.contents.functions[index]), |fault| Err(fault.clone()))
    }
}

/// A file with the position of each function. Where two share a name, there is none.
pub(crate) struct Unit {
    pub(crate) file: File,
    positions: HashMap<String, Option<usize>>,
    /// The inline assembly that has been taken out of it, in order.
    blocks: Vec<Block>,
    /// The same file with its inline assembly taken out, if it has any.
    pub(crate) apart: Option<Box<Unit>>,
}

impl Unit {
    /// `is_function` knows the labels that are functions even if the file does not say so.
    pub(crate) fn read(code: Compiled<'_>, target: Target, is_function: &dyn Fn(&str) -> bool) -> Result<Unit, Error> {
        let apart = match code {
            Compiled::Text(source) if let Some((text, blocks)) = set_apart(source.text) => {
                let file = File::of_text(target, Source { text: &text, ..source }, 1, is_function);
                file.ok().map(|file| Box::new(Unit::new(file, blocks)))
            }
            _ => None,
        };
        Ok(Unit { apart, ..Unit::new(code.read(target, is_function)?, Vec::new()) })
    }

    fn new(file: File, blocks: Vec<Block>) -> Unit {
        let mut positions = HashMap::new();
        for (index, function) in file.contents.functions.iter().enumerate() {
            positions.entry(function.name.clone()).and_modify(|position| *position = None).or_insert(Some(index));
        }
        Unit { file, positions, blocks, apart: None }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.file.contents.functions.iter().map(|function| function.name.as_str())
    }

    /// The assembler's name for a private function starts with `.L`.
    fn position(&self, name: &str) -> Option<usize> {
        *self.positions.get(name).or_else(|| self.positions.get(&format!(".L{name}")))?
    }

    /// The function, even if some of its lines do not assemble.
    pub(crate) fn find(&self, name: &str) -> Option<&Function> {
        Some(&self.file.contents.functions[self.position(name)?])
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Function, String> {
        self.file.function(self.position(name).ok_or("no single function has this name")?)
    }

    /// Whether inline assembly has been taken out of it.
    pub(crate) fn has_blocks(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// The inline assembly that the instruction on a line stands for.
    pub(crate) fn block_at(&self, line: usize) -> Option<&Block> {
        self.blocks.binary_search_by_key(&line, |block| block.line).ok().map(|position| &self.blocks[position])
    }
}

/// An instruction that hands control to other code, other than the return.
pub(crate) fn call(function: &Function, target: Target) -> Option<&str> {
    let found = function.instructions.iter().find(|it| match transfer(codec(target).isa(), &it.instruction, 0) {
        Transfer::Indirect => it.instruction.get(Field::Src0) != RETURN_ADDRESS,
        Transfer::Call(_) => true,
        _ => it.reference.as_ref().is_some_and(|reference| reference.fixup == Fixup::Branch),
    });
    found.map(|it| it.text.as_str())
}

/// The scalar registers that a function reads before it writes them, in the order of its text.
pub(crate) fn scalar_inputs(program: &waveproof_prover::Program, target: Target) -> Vec<Reg> {
    let mut first_uses = BTreeMap::new();
    for statement in program.statements() {
        let mut registers = statement.registers(codec(target).isa(), target.wave());
        registers.sort_by_key(|&(_, access)| access == Access::Write);
        registers.into_iter().for_each(|(reg, access)| _ = first_uses.entry(reg).or_insert(access));
    }
    first_uses
        .into_iter()
        .filter(|&(reg, access)| matches!(reg, Reg::Sgpr(..106)) && access != Access::Write)
        .map(|(reg, _)| reg)
        .collect()
}
