//! A function: its instructions, and all that decides what they do.

use waveproof_encoding::Codec;
use waveproof_semantics::isa::{Field, Instruction};

use super::digests::Digests;
use super::parts::Parts;
use super::{Digest, Input, Reference};
use crate::{Fixup, Item, Setup, Transfer, transfer};

/// What code does with its own address, the most demanding use last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PcUse {
    /// It never reads it.
    #[default]
    None,
    /// It adds the distance to something that has a [`Reference`].
    Named,
    /// It takes the high half for that of other addresses, so it lies within the same 4 GiB as those.
    Near,
    /// It jumps to another of its own instructions.
    FarBranch,
    /// Something else, so it may reach any byte of the file.
    Unexplained,
    /// It reaches something that a listing does not show.
    Lost,
}

/// An instruction of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placed {
    /// Its offset from the start of the function.
    pub offset: u64,
    /// The instruction.
    pub instruction: Instruction,
    /// Its line, from 1, or 0 in a code object.
    pub line: usize,
    /// Its text as the file has it, or else as it disassembles.
    pub text: String,
    /// What a linker puts into its literal, which then holds 0, or into its branch, which then leads to itself.
    pub reference: Option<Reference>,
}

impl Placed {
    /// An instruction that has no text and refers to nothing.
    pub fn new(offset: u64, instruction: Instruction) -> Placed {
        Placed { offset, instruction, line: 0, text: String::new(), reference: None }
    }

    /// Its disassembly.
    pub fn printed(&self, codec: &Codec<'_>) -> String {
        let mut text = String::new();
        codec.print_to(&mut text, &self.instruction, self.reference.as_ref().map(Reference::to_string).as_deref());
        text
    }
}

/// A function, a kernel, a shader, or a snippet of code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Function {
    /// Its symbol, or else its section and offset.
    pub name: String,
    /// Other symbols at its start, without those that are said to have no bytes.
    pub aliases: Vec<String>,
    /// Whether the file says that it is a function or a kernel.
    pub is_declared: bool,
    /// Its instructions in order. There are gaps where bytes are no instruction.
    pub instructions: Vec<Placed>,
    /// Its length in bytes, without padding at its end.
    pub size: u64,
    /// The line of its label or of its first instruction, from 1, or 0 in a code object.
    pub first_line: usize,
    /// Whether it has a jump to an address in registers, as a function that returns to a caller does.
    pub returns: bool,
    /// What it does with its own address.
    pub pc_use: PcUse,
    /// Whether a branch leads out of it by a distance, not by a name.
    pub escapes: bool,
    /// What control runs into if it passes the end.
    pub runs_into: Option<(String, Digest)>,
    /// Whether a linker fills in something that is no instruction's literal or branch.
    pub has_stray_reference: bool,
    /// Its bytes that no branch and no instruction leads to, if there are any.
    pub unreached: Option<Digest>,
    /// Its code and all that that refers to. Functions with the same digest do the same, up to their end.
    pub digest: Digest,
    /// What a loader is told about it.
    pub setup: Setup,
}

impl Function {
    /// A snippet of these instructions, one after the other.
    pub fn of(instructions: impl IntoIterator<Item = Instruction>) -> Function {
        let mut function = Function::default();
        for instruction in instructions {
            function.instructions.push(Placed::new(function.size, instruction));
            function.size += instruction.size() as u64;
        }
        function
    }

    pub(super) fn new(input: &Input<'_>, parts: &Parts, digests: &Digests, index: usize) -> Function {
        let part = &parts.all[index];
        let Some(body) = &part.code else { return Function::default() };
        let (start, isa) = (part.range.start, input.codec.isa());
        let references: Vec<_> =
            part.links.iter().filter_map(|link| Some((link.offset, digests.reference(input, parts, link)?))).collect();
        let (mut unreached, mut used) = (input.image.sections[part.section].bytes_in(part.range.clone()).to_vec(), 0);
        let mut placed = |&(at, mut instruction, is_reached): &(u64, Instruction, bool)| {
            let (offset, size) = (at - start, instruction.size() as u64);
            let fits = |(place, reference): &&(u64, Reference)| match reference.fixup {
                Fixup::Branch => *place == offset && transfer(isa, &instruction, 0).target().is_some(),
                fixup => {
                    *place + instruction.literal_size() as u64 == offset + size
                        && fixup.size() <= instruction.literal_size()
                }
            };
            let first = references.get(references.partition_point(|(place, _)| *place < offset));
            let reference = first.filter(fits).map(|(_, reference)| reference.clone());
            used += usize::from(reference.is_some());
            match reference.as_ref().map(|reference| reference.fixup) {
                Some(Fixup::Branch) => _ = instruction.set(Field::Simm16, 0xffff),
                Some(_) => instruction.set_literal(0),
                None => {}
            }
            if is_reached {
                unreached[offset as usize..][..size as usize].fill(0);
            }
            let source = input.statement(part.section, at);
            let is_own = |it: &&crate::Statement| {
                it.item == Item::Instruction && it.offset as u64 == at && it.span.start < it.span.end
            };
            let text =
                source.filter(is_own).and_then(|it| input.text.get(it.span.start..it.span.end)).map(str::to_owned);
            let line = source.map_or(0, |it| it.line);
            let mut placed = Placed { offset, instruction, line, text: text.unwrap_or_default(), reference };
            if placed.text.is_empty() && input.prints {
                placed.text = placed.printed(input.codec);
            }
            placed
        };
        let instructions: Vec<Placed> = body.instructions.iter().map(&mut placed).collect();
        let words = unreached.chunks(4).filter(|word| *word != [0; 4] && *word != crate::text::data::NOP.to_le_bytes());
        let lines = part.symbols.iter().map(|&symbol| input.image.symbols[symbol].line);
        let first_line = lines.chain(instructions.first().map(|it| it.line)).min().unwrap_or(0);
        let aliases = part.symbols.iter().map(|&symbol| &input.image.symbols[symbol]);
        let neighbour = part.links.iter().find(|link| link.fixup.is_none());
        Function {
            name: part.name.clone(),
            aliases: aliases
                .filter(|it| it.name != part.name && it.size != Some(0))
                .map(|it| it.name.clone())
                .collect(),
            is_declared: body.is_declared,
            size: part.range.end - start,
            first_line,
            returns: instructions.iter().any(|it| transfer(isa, &it.instruction, 0) == Transfer::Indirect),
            instructions,
            pc_use: body.pc_use,
            escapes: body.escapes,
            runs_into: neighbour.and_then(|link| Some((link.name.clone(), digests.deep(link.part?)))),
            has_stray_reference: used < references.len(),
            unreached: Some(Vec::from_iter(words)).filter(|words| !words.is_empty()).map(Digest::of),
            digest: Digest::of((digests.own[index], Vec::from_iter(references.iter().map(|(_, it)| it.definition)))),
            setup: Setup::default(),
        }
    }
}
