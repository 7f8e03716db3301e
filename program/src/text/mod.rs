//! Assembles a text into an image: labels, directives and instructions, or a disassembler's listing of them.
//!
//! One pass lays everything out. A statement that uses a label always has the same size, because such a value is never
//! an inline constant, so those statements alone are assembled again once all labels are known.

mod blocks;
mod code;
mod comments;
pub(crate) mod data;
mod directive;
mod dump;
mod listing;
mod symbols;

use waveproof_encoding::syntax::{Cursor, Fixup, Value, without_comment};
use waveproof_encoding::{AsmError, Codec, Problem, Span};

pub use self::code::Code;
pub use self::directive::named_target;
pub use self::dump::{DumpedShader, StrayLine, is_dump, shaders_of_dump};
use self::symbols::Symbols;
use crate::image::{Remark, Subject};
use crate::{Image, Origin, Relocation, SectionKind, SymbolKind};

/// The most bytes that a text may stand for; `.fill` could otherwise ask for any amount.
const MAX_BYTES: usize = 1 << 28;

/// What a line became.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// An instruction.
    Instruction,
    /// Values from `.long` and the like.
    Data,
    /// Filling, from `.p2align`, `.fill` and the like.
    Padding,
    /// Nothing, because of this error.
    Error(Box<AsmError>),
}

/// A line that gave bytes or an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    /// The position of its section in the image.
    pub section: usize,
    /// The offset of its bytes there.
    pub offset: usize,
    /// How many bytes it has.
    pub size: usize,
    /// Its line, from 1.
    pub line: usize,
    /// Its text, without labels and comments. It is empty if a listing's bytes stand in for the text.
    pub span: Span,
    /// What it is.
    pub item: Item,
}

/// An assembled text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assembly {
    /// What it stands for, without the lines that have errors.
    pub image: Image<'static>,
    /// The lines that gave bytes or errors, in order.
    pub statements: Vec<Statement>,
}

impl Assembly {
    /// Each error, with its statement.
    pub fn errors(&self) -> impl Iterator<Item = (&Statement, &AsmError)> {
        self.statements.iter().filter_map(|statement| match &statement.item {
            Item::Error(error) => Some((statement, &**error)),
            _ => None,
        })
    }
}

/// The code of a text, such as the output of `llc`, `clang -S` or `llvm-objdump -d`. Fails with its first error.
pub fn assemble(codec: &Codec<'_>, text: &str) -> Result<Vec<u8>, AsmError> {
    let assembly = Assembler::new(codec).assemble(text);
    assembly.errors().next().map_or_else(|| Ok(assembly.code().bytes), |(_, error)| Err(error.clone()))
}

/// Assembles texts for one target.
#[derive(Clone, Copy)]
pub struct Assembler<'c> {
    codec: &'c Codec<'c>,
    exits: bool,
    first_line: usize,
}

impl<'c> Assembler<'c> {
    /// An assembler that refuses every symbol that a text uses in code, does not define, and gives no relocation.
    pub fn new(codec: &'c Codec<'c>) -> Self {
        Assembler { codec, exits: false, first_line: 1 }
    }

    /// Lets a branch lead to a label that the text does not define.
    #[must_use]
    pub fn with_exits(self) -> Self {
        Assembler { exits: true, ..self }
    }

    /// Numbers the lines from here, for a text that is part of a file.
    #[must_use]
    pub fn starting_at(self, first_line: usize) -> Self {
        Assembler { first_line, ..self }
    }

    /// Assembles every line that it can; see [`Assembly::errors`] for the others.
    pub fn assemble(self, text: &str) -> Assembly {
        let (text, arch) = (comments::blank_block_comments(text), self.codec.isa().arch());
        let mut pass = Pass {
            codec: self.codec,
            exits: self.exits,
            text: &text,
            image: Image::new(arch, Origin::Text),
            statements: Vec::new(),
            symbols: Symbols::new(arch, text.contains(".amdgcn.next_free_")),
            sections: directive::Sections::default(),
            blocks: blocks::Blocks::default(),
            listing: listing::Listing::default(),
            line: self.first_line - 1,
            unfinished: Vec::new(),
            out: Output::default(),
            total: 0,
        };
        pass.enter_section(".text", SectionKind::Code);
        let mut start = 0;
        for line in text.split('\n') {
            pass.line += 1;
            pass.read_line(start, line);
            start += line.len() + 1;
        }
        pass.finish()
    }
}

/// What one statement puts into its section.
#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    /// Zeros after those, which need not be stored.
    zeros: usize,
    /// The addresses among the bytes: where, how they are written unless the text says, and which.
    addresses: Vec<(usize, Fixup, Value)>,
}

struct Pass<'c, 't> {
    codec: &'c Codec<'c>,
    exits: bool,
    text: &'t str,
    image: Image<'static>,
    statements: Vec<Statement>,
    symbols: Symbols<'t>,
    sections: directive::Sections<'t>,
    blocks: blocks::Blocks<'t>,
    listing: listing::Listing<'t>,
    line: usize,
    /// The statements that use labels or later definitions.
    unfinished: Vec<usize>,
    out: Output,
    /// The bytes in all sections.
    total: usize,
}

impl<'t> Pass<'_, 't> {
    fn kind(&self) -> SectionKind {
        self.image.sections[self.sections.current].kind
    }

    fn offset(&self) -> usize {
        self.image.sections[self.sections.current].size as usize
    }

    fn remark(&mut self, subject: Subject, key: impl Into<String>, value: impl Into<String>) {
        self.image.remarks.push(Remark { subject, key: key.into(), value: value.into() });
    }

    fn read_line(&mut self, start: usize, whole: &'t str) {
        self.symbols.start_statement(self.line, self.sections.current, self.offset());
        let line = without_comment(whole).trim_ascii_end();
        let mut cursor = Cursor::new(&self.text[..start + line.len()], start);
        if self.inside_block(whole, cursor) {
            return;
        } else if line.len() < whole.len() {
            self.comment(start + line.len(), &whole[line.len()..], cursor.at_end());
        }
        if cursor.at_end() || self.listing_line(whole, &mut cursor) {
            return;
        }
        let labelled = self.labels(&mut cursor, &whole[line.len()..]);
        let span = Span::new(cursor.start(), cursor.start() + cursor.rest().len());
        let item = labelled.and_then(|()| self.statement(cursor));
        let (item, span) = self.weigh_listed_bytes(item, span, &whole[line.len()..]);
        if self.symbols.was_late() && matches!(item, Ok(Some(Item::Instruction | Item::Data))) && span.start < span.end
        {
            self.unfinished.push(self.statements.len());
        }
        self.append(item, span);
    }

    /// Moves the output to the end of the current section, as a statement.
    fn append(&mut self, item: Result<Option<Item>, AsmError>, span: Span) {
        let (index, offset, is_code) = (self.sections.current, self.offset(), self.kind() == SectionKind::Code);
        let (section, size) = (&mut self.image.sections[index], self.out.bytes.len() + self.out.zeros);
        let stored = if is_code { offset + size } else { offset + self.out.bytes.len() };
        let growth = if is_code || !self.out.bytes.is_empty() { stored - section.bytes.len() } else { 0 };
        let (item, size) = match item {
            Ok(None) => return,
            Ok(Some(_)) if self.total + growth > MAX_BYTES => {
                let name = Cursor::new(&self.text[..span.end], span.start).token();
                (Item::Error(Box::new(Problem::Limit("256 MiB of code and data").at(name))), 0)
            }
            Ok(Some(item)) => (item, size),
            Err(error) => (Item::Error(Box::new(error)), 0),
        };
        if size > 0 && growth > 0 {
            let bytes = section.bytes.to_mut();
            bytes.resize(offset, 0);
            bytes.extend_from_slice(&self.out.bytes);
            bytes.resize(stored, 0);
            self.total += growth;
        }
        section.size += size as u64;
        self.out.clear();
        self.statements.push(Statement { section: index, offset, size, line: self.line, span, item });
    }

    fn fail(&mut self, error: AsmError) {
        let span = error.span;
        self.append(Err(error), span);
    }

    fn labels(&mut self, cursor: &mut Cursor<'t>, comment: &str) -> Result<(), AsmError> {
        loop {
            let (mut ahead, start) = (*cursor, cursor.start());
            let mut name = ahead.symbol();
            if name.is_empty() || ahead.rest().starts_with("::") || !ahead.eat(b':') {
                let Some(spelt_out) = listing::demangled_label(cursor.rest()) else { return Ok(()) };
                (name, ahead) = (spelt_out, *cursor);
                ahead.skip(cursor.rest().len());
            }
            // LLVM repeats a function's name in a comment.
            let is_heading = comment.trim_ascii_start().starts_with("; @") && self.kind() == SectionKind::Code;
            let defined =
                self.symbols.define_label(name, if is_heading { SymbolKind::Heading } else { SymbolKind::Plain });
            defined.map_err(|problem| problem.at(Span::new(start, start + name.len())))?;
            *cursor = ahead;
        }
    }

    fn statement(&mut self, cursor: Cursor<'t>) -> Result<Option<Item>, AsmError> {
        let mut ahead = cursor;
        let name = ahead.symbol();
        self.out.clear();
        if cursor.at_end() {
            Ok(None)
        } else if ahead.eat(b'=') {
            self.symbols.assign(name, ahead).map(|()| None).map_err(|problem| problem.at(cursor.token()))
        } else if name.starts_with('.') {
            self.directive(cursor)
        } else if self.kind() != SectionKind::Code {
            Err(cursor.expected("a directive, since this section holds no code"))
        } else {
            self.instruction(cursor).map(|()| Some(Item::Instruction))
        }
    }

    fn instruction(&mut self, cursor: Cursor<'t>) -> Result<(), AsmError> {
        let read = || self.codec.statement(cursor.with_scope(&self.symbols), true);
        let (instruction, address) = read().or_else(|error| {
            let is_exit = |(_, address): &(_, Option<Value>)| address.is_some_and(|it| it.fixup == Some(Fixup::Branch));
            let may_be_exit = self.exits && error.problem == Problem::UndefinedSymbol;
            may_be_exit.then(|| self.symbols.with_externals(read)).and_then(Result::ok).filter(is_exit).ok_or(error)
        })?;
        let encoded = self.codec.encode(&instruction, &mut self.out.bytes);
        encoded.map_err(|illegal| Problem::Illegal(illegal.rule).at(cursor.token()))?;
        if let Some(address) = address {
            let (at, fixup) = match instruction.literal_size() {
                0 => (0, Fixup::Relative32),
                4 => (instruction.size() - 4, Fixup::Relative32),
                size => (instruction.size() - size, Fixup::Relative64),
            };
            self.out.addresses.push((at, fixup, address));
        }
        self.symbols.count_registers(self.codec, &instruction);
        Ok(())
    }

    /// Assembles a statement again, now that every symbol is known.
    fn complete(&mut self, statement: &Statement) -> Result<(), AsmError> {
        let &Statement { section, offset, size, line, span, .. } = statement;
        self.symbols.start_statement(line, section, offset);
        (self.sections.current, self.line) = (section, line);
        self.statement(Cursor::new(&self.text[..span.end], span.start))?;
        if self.out.bytes.len() != size {
            return Err(Problem::Expected("a size that no later line changes").at(span));
        }
        let section = &mut self.image.sections[section];
        section.bytes.to_mut()[offset..offset + size].copy_from_slice(&self.out.bytes);
        for &(at, usual, value) in &self.out.addresses {
            let place = (statement.section, offset + at);
            let found = self.symbols.relocation(value, usual, place);
            let (fixup, symbol, addend) =
                found.ok_or(Problem::Expected("an address that a linker can fill in").at(span))?;
            section.relocations.push(Relocation { offset: place.1 as u64, fixup, symbol, addend });
        }
        Ok(())
    }

    fn finish(mut self) -> Assembly {
        self.close_blocks();
        self.symbols.settle();
        for index in std::mem::take(&mut self.unfinished) {
            let statement = self.statements[index].clone();
            if !matches!(statement.item, Item::Error(_))
                && let Err(error) = self.complete(&statement)
            {
                self.statements[index].item = Item::Error(Box::new(error));
            }
        }
        self.finish_listing();
        self.finish_blocks();
        self.image.symbols = self.symbols.finish();
        self.image.sections.iter_mut().for_each(|section| section.relocations.sort_by_key(|it| it.offset));
        Assembly { image: self.image, statements: self.statements }
    }
}

impl Output {
    fn clear(&mut self) {
        self.bytes.clear();
        self.addresses.clear();
        self.zeros = 0;
    }
}
