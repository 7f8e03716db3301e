//! A sequence of instructions, and where its branches lead.

use std::collections::BTreeMap;

use waveproof_encoding::{AsmError, Codec, Item, Problem, codec};
use waveproof_semantics::definition::{Action, Named, Storage};
use waveproof_semantics::ir::{Graph, Reg, Value};
use waveproof_semantics::isa::{
    Access, Class, Field, Instruction, Isa, LITERAL_CODE, Place, Trait, ValueType, Variant,
};
use waveproof_semantics::lift::{Symbolic, constant_operand};
use waveproof_semantics::{Semantics, Target, WaveSize};

use crate::Error;

const MAX_STATEMENTS: usize = 1 << 20;

/// How control leaves a sequence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    FallsThrough,
    Ends,
    /// A label that the sequence does not define.
    Label(String),
    /// So many bytes past the end, or if negative, before the start.
    Outside(i64),
    Indirect,
}

impl Exit {
    pub(crate) fn describe(&self, pc: u64) -> String {
        match self {
            Exit::FallsThrough => "falls through".into(),
            Exit::Ends => "ends the wave".into(),
            Exit::Label(label) => format!("branches to {label}"),
            Exit::Outside(bytes @ ..0) => format!("branches to {} bytes before the start", bytes.unsigned_abs()),
            Exit::Outside(bytes) => format!("branches to {bytes} bytes past the end"),
            Exit::Indirect => format!("jumps to {pc:#x}"),
        }
    }
}

pub(crate) enum Next {
    /// The number of statements stands for the end.
    Index(usize),
    Exit(Exit),
}

/// An instruction in a sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    /// The instruction.
    pub instruction: Instruction,
    /// Its parts that are values of the comparison's graph.
    pub symbolic: Vec<Symbolic>,
    /// How to show it in a counterexample.
    pub text: String,
    /// Its line in the source, from 1, or 0.
    pub line: usize,
    /// For a branch out of the sequence, the label. The instruction itself must branch to its own address.
    pub leaves_to: Option<String>,
    /// What a linker would put in its literal. Unless `symbolic` gives that a value, running it is "unknown".
    pub relocation: Option<String>,
}

impl Statement {
    /// An instruction with nothing symbolic.
    pub fn new(instruction: Instruction, text: impl Into<String>) -> Statement {
        Statement { instruction, symbolic: Vec::new(), text: text.into(), line: 0, leaves_to: None, relocation: None }
    }

    /// The registers that its operands name.
    pub fn registers(&self, isa: &Isa, wave: WaveSize) -> Vec<(Reg, Access)> {
        let mut registers = Vec::new();
        for half in self.instruction.halves().map_or(vec![self.instruction], Vec::from) {
            for operand in &isa.opcode(half.opcode()).operands {
                let location = isa.place(&half, operand, wave);
                let reg = |dword: u8| match location.place {
                    Place::Scalar(code) => Some(Reg::Sgpr(code.saturating_add(dword))),
                    Place::Vector(index) => Some(Reg::Vgpr(u16::from(index) + u16::from(dword))),
                    Place::Acc(index) => Some(Reg::Vgpr(Reg::FIRST_ACC + u16::from(index) + u16::from(dword))),
                    _ => None,
                };
                registers.extend((0..location.dwords).filter_map(reg).map(|reg| (reg, operand.access)));
            }
        }
        registers
    }

    fn has_label(&self, isa: &Isa) -> bool {
        isa.opcode(self.instruction.opcode()).operands.iter().any(|operand| operand.class == Class::Label)
    }

    pub(crate) fn jumps_indirectly(&self, semantics: &Semantics<'_>) -> bool {
        let mut sets_pc = false;
        if let Ok(definition) = semantics.definition(self.instruction.opcode()) {
            definition.body.actions(&mut |action| sets_pc |= matches!(action, Action::Set(Storage::Named(Named::Pc))));
        }
        sets_pc && !self.has_label(semantics.isa())
    }

    /// The instruction with these values for its symbolic parts, if there is such an instruction.
    pub(crate) fn concrete(&self, codec: &Codec<'_>, value_of: &dyn Fn(Value) -> u128) -> Option<Instruction> {
        let mut instruction = self.instruction;
        for part in &self.symbolic {
            match *part {
                Symbolic::Field(field, value) => instruction.set(field, value_of(value) as u32).then_some(())?,
                Symbolic::Constant(field, value) => {
                    instruction = with_constant(codec, instruction, field, value_of(value))?
                }
            }
        }
        (self.symbolic.is_empty() || codec.check(&instruction).is_ok()).then_some(instruction)
    }
}

/// The codes of the inline constants, each with the value that an operand of this type reads for it.
pub(crate) fn inline_constants(ty: ValueType) -> impl Iterator<Item = (u32, u128)> {
    (128..=208).chain(240..=248).map(move |code| (code, expand(ty, code, 0)))
}

fn expand(ty: ValueType, code: u32, literal: u32) -> u128 {
    let mut graph = Graph::new(WaveSize::W32);
    let [code, literal] = [code, literal].map(|bits| graph.int(32, bits.into()));
    let value = constant_operand(&mut graph, ty, code, literal);
    graph.as_const(value).unwrap_or_default()
}

fn with_constant(codec: &Codec<'_>, mut instruction: Instruction, field: Field, bits: u128) -> Option<Instruction> {
    let opcode = codec.isa().opcode(instruction.opcode());
    let ty = opcode.operand(field).filter(|_| instruction.second_opcode().is_none())?.ty;
    // What an inline constant means to narrower operands depends on the opcode.
    let is_plain =
        ty.element().bits() >= 32 && ty == ty.element() && !opcode.has(Trait::Mix) && field != Field::Literal;
    if let Some((code, _)) =
        inline_constants(ty).find(|&(_, value)| value == bits && (is_plain || bits == 0 && field != Field::Literal))
    {
        return instruction.set(field, code).then_some(instruction);
    }
    let literal =
        [bits as u32, (bits >> 32) as u32].into_iter().find(|&literal| expand(ty, LITERAL_CODE, literal) == bits)?;
    let is_free = field == Field::Literal || instruction.field(Field::Literal).is_none_or(|other| other == literal);
    let mut longer = codec
        .isa()
        .instruction(instruction.opcode(), Variant::Literal)
        .filter(|_| is_free && matches!(instruction.variant(), Variant::Plain | Variant::Literal))?;
    let settings = instruction.fields().chain([(field, LITERAL_CODE), (Field::Literal, literal)]);
    settings.into_iter().all(|(field, value)| longer.set(field, value)).then_some(longer)
}

/// A sequence of instructions at known offsets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    statements: Vec<Statement>,
    /// One for each statement, and then the end.
    offsets: Vec<u64>,
}

impl Program {
    /// The statements, one after the other without gaps.
    pub fn new(statements: Vec<Statement>) -> Program {
        let mut offsets = vec![0];
        statements
            .iter()
            .for_each(|statement| offsets.push(offsets[offsets.len() - 1] + statement.instruction.size() as u64));
        Program { statements, offsets }
    }

    /// Assembles text in LLVM's syntax. A branch to a label that the text does not define is an exit of that name.
    pub fn parse(target: Target, file: &str, text: &str) -> Result<Program, Error> {
        let error = |line, error: &AsmError, text: &str| {
            let place = text.get(error.span.start..error.span.end).map(str::trim).filter(|place| !place.is_empty());
            let place = place
                .map(|place| format!(" (at `{}`)", place.chars().take(60).collect::<String>()))
                .unwrap_or_default();
            Error::Syntax { file: file.to_owned(), line, message: format!("{error}{place}") }
        };
        let codec = codec(target);
        let (mut assembled, mut patched, mut exits) =
            (codec.assemble_all(text, true), text.to_owned(), BTreeMap::new());
        let errors: Vec<_> =
            assembled.errors().filter(|(_, error)| error.problem == Problem::UndefinedSymbol).collect();
        for (statement, AsmError { span, .. }) in errors.into_iter().rev() {
            let words: Vec<&str> = text[statement.span.start..span.start].split_whitespace().collect();
            let opcode = words.first().and_then(|word| codec.opcode_named(word)).map(|id| codec.isa().opcode(id));
            let is_whole =
                span.end == statement.span.end && opcode.is_some_and(|opcode| opcode.operands.len() == words.len());
            if is_whole
                && opcode.and_then(|opcode| opcode.operands.last()).is_some_and(|last| last.class == Class::Label)
            {
                exits.insert(
                    statement.line,
                    (text[span.start..span.end].to_owned(), text[statement.span.start..span.end].to_owned()),
                );
                patched.replace_range(span.start..span.end, "-1");
            }
        }
        if !exits.is_empty() {
            assembled = codec.assemble_all(&patched, true);
        }
        if let Some((statement, first)) = assembled.errors().next() {
            return Err(error(statement.line, first, &patched));
        }
        let mut program = Program::from_assembled(codec, &assembled, &patched, 0..assembled.bytes.len());
        for statement in &mut program.statements {
            if let Some((label, text)) = exits.remove(&statement.line) {
                (statement.leaves_to, statement.text) = (Some(label), text);
            }
        }
        if program.statements.is_empty() {
            return Err(Error::Empty(file.to_owned()));
        }
        Ok(program)
    }

    /// The part of an assembled text that lies in a range of bytes, such as one function. Data and padding count as
    /// instructions as far as they decode.
    pub fn from_assembled(
        codec: &Codec<'_>,
        assembled: &waveproof_encoding::Program,
        text: &str,
        range: std::ops::Range<usize>,
    ) -> Program {
        let mut program = Program::default();
        let relocations: BTreeMap<usize, _> =
            assembled.relocations.iter().map(|relocation| (relocation.offset, relocation)).collect();
        for source in assembled.statements.iter().filter(|source| range.contains(&source.offset)) {
            let mut offset = source.offset;
            while offset < source.offset + source.size && program.statements.len() < MAX_STATEMENTS {
                let statement = match &source.item {
                    Item::Instruction(instruction) => {
                        Statement::new(*instruction, text.get(source.span.start..source.span.end).unwrap_or_default())
                    }
                    _ if program.offsets.last().zip(program.statements.last()).is_some_and(|(at, last)| {
                        at + last.instruction.size() as u64 > (offset - range.start) as u64
                    }) =>
                    {
                        offset += 4;
                        continue;
                    }
                    _ => match codec.decode(&assembled.bytes, offset) {
                        Ok(instruction) => Statement::new(instruction, codec.print(&instruction)),
                        Err(_) => break,
                    },
                };
                let relocation = relocations.get(&offset).map(|at| format!("{}{}{:+}", at.symbol, at.kind, at.addend));
                program.offsets.push((offset - range.start) as u64);
                offset += statement.instruction.size();
                program.statements.push(Statement { line: source.line, relocation, ..statement });
            }
        }
        if program.offsets.first() != Some(&0) {
            return Program::new(Vec::new());
        }
        program.offsets.push(range.len() as u64);
        program
    }

    /// Its instructions.
    pub fn statements(&self) -> &[Statement] {
        &self.statements
    }

    /// Its instructions, for giving them symbolic parts. Their sizes must stay as they are.
    pub fn statements_mut(&mut self) -> &mut [Statement] {
        &mut self.statements
    }

    /// The offset of a statement in bytes.
    pub fn offset(&self, index: usize) -> u64 {
        self.offsets[index]
    }

    /// Where control goes if the statement at `index` sets the PC to this offset.
    pub(crate) fn next(&self, index: usize, offset: i64) -> Result<Next, String> {
        let end = self.offsets[self.statements.len()] as i64;
        match (&self.statements[index].leaves_to, self.offsets.binary_search(&(offset as u64))) {
            (Some(label), Ok(to)) if to == index => Ok(Next::Exit(Exit::Label(label.clone()))),
            (_, Ok(to)) => Ok(Next::Index(to)),
            _ if offset < 0 => Ok(Next::Exit(Exit::Outside(offset))),
            _ if offset > end => Ok(Next::Exit(Exit::Outside(offset - end))),
            _ => {
                Err(format!("`{}` leads into data, or into the middle of an instruction", self.statements[index].text))
            }
        }
    }

    /// These instructions in the place of its own, as lines that run alone: every exit leads to the end.
    pub(crate) fn listing(
        &self,
        semantics: &Semantics<'_>,
        wave: WaveSize,
        instructions: &[Option<Instruction>],
    ) -> Option<Vec<String>> {
        let (codec, end) = (Codec::new(semantics.isa(), wave), self.statements.len());
        let target = |index: usize| {
            let instruction = &self.statements[index].instruction;
            let offset = self.offsets[index] as i64
                + instruction.size() as i64
                + 4 * i64::from(instruction.get(Field::Simm16) as i16);
            self.statements[index]
                .has_label(semantics.isa())
                .then(|| if let Ok(Next::Index(to)) = self.next(index, offset) { to } else { end })
        };
        let targets: Vec<Option<usize>> = (0..end).map(target).collect();
        let mut lines = Vec::new();
        for index in 0..=end {
            lines.extend(targets.contains(&Some(index)).then(|| format!("L{index}:")));
            match self.statements.get(index) {
                Some(statement) if statement.jumps_indirectly(semantics) => {
                    (index + 1 == end && index > 0).then_some(())?
                }
                Some(_) => {
                    let mut line = String::new();
                    codec.print_to(
                        &mut line,
                        &instructions[index]?,
                        targets[index].map(|to| format!("L{to}")).as_deref(),
                    );
                    lines.push(line);
                }
                None => {}
            }
        }
        Some(lines)
    }
}
