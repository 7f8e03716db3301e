//! Whole files: labels, directives and instructions, to bytes.
//!
//! One pass lays everything out. An instruction that uses a label always has the same size, because such a value is
//! never an inline constant, so those lines alone are assembled again once all labels are known.

mod directive;
mod lines;
mod symbols;

use waveproof_semantics::isa::Instruction;

use crate::parse::{Cursor, without_comment};
use crate::{AsmError, Codec, Problem, Span};
use symbols::Symbols;

/// The most code that a text may stand for; `.fill` could otherwise ask for any amount.
const MAX_BYTES: usize = 1 << 28;

/// What a line became.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// An instruction.
    Instruction(Instruction),
    /// Values from `.long` and the like.
    Data,
    /// Filling, from `.p2align`, `.fill` and the like.
    Padding,
    /// Nothing, because of this error.
    Error(Box<AsmError>),
}

/// A line that gave bytes or an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// The offset of its bytes in [`Program::bytes`].
    pub offset: usize,
    /// How many bytes it has.
    pub size: usize,
    /// Its line, from 1.
    pub line: usize,
    /// Its text, without labels and comments.
    pub span: Span,
    /// What it is.
    pub item: Item,
}

/// A name for an offset in the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The name.
    pub name: String,
    /// The offset in [`Program::bytes`].
    pub offset: usize,
    /// The line that defines it, from 1.
    pub line: usize,
    /// Whether `.type` calls it a function, or it heads a function in a disassembly.
    pub is_function: bool,
}

/// A literal that a linker would fill in. It holds 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// The offset of the instruction.
    pub offset: usize,
    /// The symbol, which is not in the code.
    pub symbol: String,
    /// What follows the symbol: `@rel32@lo`, for one.
    pub kind: String,
    /// What is added to the symbol.
    pub addend: i64,
}

/// An `.amdhsa_kernel` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The kernel's name.
    pub name: String,
    /// Each directive whose value is known, without `.amdhsa_`.
    pub settings: Vec<(String, i64)>,
}

/// An assembled text. Its code sections follow each other in the order of the text; other sections are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Program {
    /// The code.
    pub bytes: Vec<u8>,
    /// The lines that gave bytes or errors, in order.
    pub statements: Vec<Statement>,
    /// The labels in the code, in order.
    pub labels: Vec<Label>,
    /// References to what is not in the code.
    pub relocations: Vec<Relocation>,
    /// The kernel descriptors.
    pub kernels: Vec<Kernel>,
}

impl Program {
    /// Each instruction, with the statement that gives its offset and line.
    pub fn instructions(&self) -> impl Iterator<Item = (&Statement, &Instruction)> {
        self.statements.iter().filter_map(|statement| match &statement.item {
            Item::Instruction(instruction) => Some((statement, instruction)),
            _ => None,
        })
    }

    /// Each error, with its statement.
    pub fn errors(&self) -> impl Iterator<Item = (&Statement, &AsmError)> {
        self.statements.iter().filter_map(|statement| match &statement.item {
            Item::Error(error) => Some((statement, &**error)),
            _ => None,
        })
    }

    /// The program, or its first error.
    pub(crate) fn into_result(self) -> Result<Program, AsmError> {
        let first = self.errors().next().map(|(_, error)| error.clone());
        first.map_or(Ok(self), Err)
    }
}

impl Codec<'_> {
    /// Assembles a file, such as the output of `llc`, `clang -S` or `llvm-objdump -d`. Fails with its first error.
    pub fn assemble(&self, text: &str) -> Result<Program, AsmError> {
        self.assemble_all(text, true).into_result()
    }

    /// Assembles every line that it can; see [`Program::errors`] for the others. Without `checked`, instructions may
    /// break the rules that [`Codec::check`] knows.
    pub fn assemble_all(&self, text: &str, checked: bool) -> Program {
        let text = lines::blank_block_comments(text);
        let mut assembler = Assembler {
            codec: self,
            text: &text,
            checked,
            program: Program::default(),
            symbols: Symbols::default(),
            state: directive::State::default(),
            line: 0,
            unfinished: Vec::new(),
        };
        let mut start = 0;
        for line in text.split('\n') {
            assembler.line += 1;
            assembler.line(start, line);
            start += line.len() + 1;
        }
        assembler.finish()
    }
}

struct Assembler<'c, 't> {
    codec: &'c Codec<'c>,
    text: &'t str,
    checked: bool,
    program: Program,
    symbols: Symbols<'t>,
    state: directive::State<'t>,
    line: usize,
    /// The statements that use labels or later definitions.
    unfinished: Vec<usize>,
}

impl<'t> Assembler<'_, 't> {
    fn line(&mut self, start: usize, whole: &'t str) {
        let line = without_comment(whole).trim_ascii_end();
        let mut cursor = Cursor::new(&self.text[..start + line.len()], start);
        let offset = self.program.bytes.len();
        self.symbols.start_statement(self.line, offset);
        if cursor.at_end() || self.inside_block(&mut cursor) || self.listing_line(whole, cursor) {
            return;
        }
        let offset = self.program.bytes.len();
        let labelled = self.labels(&mut cursor);
        let span = Span::new(cursor.start(), start + line.len());
        let item = match labelled.and_then(|()| self.statement(cursor)) {
            Ok(None) => return,
            Ok(Some(item)) => item,
            Err(error) => {
                self.program.bytes.truncate(offset);
                Item::Error(Box::new(error))
            }
        };
        if self.symbols.was_late() && matches!(item, Item::Instruction(_) | Item::Data) {
            self.unfinished.push(self.program.statements.len());
        }
        let size = self.program.bytes.len() - offset;
        self.program.statements.push(Statement { offset, size, line: self.line, span, item });
    }

    fn labels(&mut self, cursor: &mut Cursor<'t>) -> Result<(), AsmError> {
        loop {
            let (mut ahead, start) = (*cursor, cursor.start());
            let name = ahead.symbol();
            if name.is_empty() || ahead.rest().starts_with("::") || !ahead.eat(b':') {
                return Ok(());
            }
            self.define_label(name, false).map_err(|problem| problem.at(Span::new(start, start + name.len())))?;
            *cursor = ahead;
        }
    }

    fn define_label(&mut self, name: &'t str, is_function: bool) -> Result<(), Problem> {
        if self.state.in_code() {
            let offset = self.program.bytes.len();
            self.symbols.define_label(name, offset)?;
            self.program.labels.push(Label { name: name.to_owned(), offset, line: self.line, is_function });
        }
        Ok(())
    }

    fn statement(&mut self, cursor: Cursor<'t>) -> Result<Option<Item>, AsmError> {
        let mut ahead = cursor;
        let name = ahead.symbol();
        if cursor.at_end() {
            Ok(None)
        } else if ahead.eat(b'=') {
            self.symbols.assign(name, ahead);
            Ok(None)
        } else if name.starts_with('.') {
            self.directive(cursor)
        } else if !self.state.in_code() {
            Err(cursor.expected("a directive, since this section holds no code"))
        } else {
            let (mut instruction, linked) = self.codec.statement(cursor.with_scope(&self.symbols), self.checked)?;
            if let Some(value) = linked {
                instruction
                    .set(waveproof_semantics::isa::Field::Literal, self.symbols.relocate(value, instruction.size()));
            }
            let encoded = self.codec.encode(&instruction, &mut self.program.bytes);
            encoded.map_err(|illegal| Problem::Illegal(illegal.rule).at(cursor.token()))?;
            Ok(Some(Item::Instruction(instruction)))
        }
    }

    fn finish(mut self) -> Program {
        self.close_blocks();
        self.symbols.settle();
        let mut bytes = std::mem::take(&mut self.program.bytes);
        self.state = directive::State {
            functions: std::mem::take(&mut self.state.functions),
            kernels: std::mem::take(&mut self.state.kernels),
            ..directive::State::default()
        };
        for index in std::mem::take(&mut self.unfinished) {
            let Statement { offset, size, line, span, .. } = self.program.statements[index];
            self.symbols.start_statement(line, offset);
            self.program.bytes.clear();
            self.program.statements[index].item = match self.statement(Cursor::new(&self.text[..span.end], span.start))
            {
                Ok(Some(item)) if self.program.bytes.len() == size => {
                    bytes[offset..offset + size].copy_from_slice(&self.program.bytes);
                    item
                }
                Ok(_) => Item::Error(Box::new(Problem::Expected("a size that no later line changes").at(span))),
                Err(error) => Item::Error(Box::new(error)),
            };
        }
        for label in &mut self.program.labels {
            label.is_function |= self.state.functions.contains(label.name.as_str());
        }
        let kernels = self.kernels();
        self.program.relocations.extend(self.symbols.take_relocations());
        Program { bytes, kernels, ..self.program }
    }
}
