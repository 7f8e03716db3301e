//! A sequence of instructions, and where its branches lead.

use std::collections::BTreeSet;
use std::sync::Arc;

use waveproof_encoding::{Codec, codec};
use waveproof_program::{Assembler, Assembly, Contents, Fixup, Function, Placed, Reference, transfer};
use waveproof_semantics::definition::{Action, Named, Storage};
use waveproof_semantics::ir::{Graph, Reg, Value};
use waveproof_semantics::isa::{
    Access, Class, Field, Instruction, Isa, LITERAL_CODE, Place, Trait, ValueType, Variant,
};
use waveproof_semantics::lift::{Symbolic, constant_operand};
use waveproof_semantics::{Feature, Semantics, Target, WaveSize};

use crate::{Detour, Error};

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
    /// What a linker would put in its literal or its branch.
    pub relocation: Option<Reference>,
    /// Where control goes from here, if that takes more to know than the instruction.
    pub detour: Option<Detour>,
}

impl Statement {
    /// An instruction with nothing symbolic.
    pub fn new(instruction: Instruction, text: impl Into<String>) -> Statement {
        Statement {
            instruction,
            symbolic: Vec::new(),
            text: text.into(),
            line: 0,
            leaves_to: None,
            relocation: None,
            detour: None,
        }
    }

    /// An instruction of a file.
    pub fn placed(Placed { instruction, text, line, reference, .. }: Placed) -> Statement {
        let leaves_to = reference.as_ref().filter(|it| it.fixup == Fixup::Branch).map(Reference::to_string);
        Statement { line, leaves_to, relocation: reference, ..Statement::new(instruction, text) }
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
pub fn inline_constants(ty: ValueType) -> impl Iterator<Item = (u32, u128)> {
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
#[derive(Clone, Debug, Default)]
pub struct Program {
    statements: Vec<Statement>,
    /// One for each statement, and then the end.
    offsets: Vec<u64>,
    /// The statement that runs first.
    pub(crate) start: usize,
    /// What else is known of the code, if it comes from a file. Its instructions are in `statements`.
    pub(crate) function: Function,
    /// The rest of its text, if nothing else compares that.
    pub(crate) beside: Option<Arc<Contents>>,
    /// The functions whose code has been put after its own.
    pub(crate) callees: BTreeSet<String>,
}

/// Assembles a text in which a branch may lead to a label that it does not define. The contents have a function.
pub fn read_text(target: Target, file: &str, text: &str) -> Result<(Assembly, Contents), Error> {
    let assembly = Assembler::new(codec(target)).with_exits().assemble(text);
    if let Some((statement, error)) = assembly.errors().next() {
        let place = text.get(error.span.start..error.span.end).map(str::trim).filter(|place| !place.is_empty());
        let place = place.map(|place| format!(" (at `{place:.60}`)")).unwrap_or_default();
        return Err(Error::Syntax { file: file.to_owned(), line: statement.line, message: format!("{error}{place}") });
    }
    let mut contents = Contents::of_text(codec(target), file, text, &assembly, &|_| false);
    contents.functions.retain(|function| function.size > 0 || function.is_declared);
    match contents.functions.first() {
        Some(first) if !first.instructions.is_empty() => Ok((assembly, contents)),
        _ => Err(Error::Empty(file.to_owned())),
    }
}

impl Program {
    /// The statements, one after the other without gaps.
    pub fn new(statements: Vec<Statement>) -> Program {
        let mut offsets = vec![0];
        statements
            .iter()
            .for_each(|statement| offsets.push(offsets[offsets.len() - 1] + statement.instruction.size() as u64));
        Program { statements, offsets, ..Program::default() }
    }

    /// Assembles text in LLVM's syntax. A branch to a label that the text does not define is an exit of that name.
    /// Any further function or data in the text must be the same on both sides of a comparison.
    pub fn parse(target: Target, file: &str, text: &str) -> Result<Program, Error> {
        let (_, mut contents) = read_text(target, file, text)?;
        let first = Program::of(contents.functions.remove(0));
        Ok(Program { beside: Some(Arc::new(contents)), ..first })
    }

    /// One function of a file. Data and padding in it count as instructions as far as they decode.
    pub fn of(mut function: Function) -> Program {
        let instructions = std::mem::take(&mut function.instructions);
        let offsets = instructions.iter().map(|placed| placed.offset).chain([function.size]).collect();
        Program {
            statements: instructions.into_iter().map(Statement::placed).collect(),
            offsets,
            start: 0,
            function,
            beside: None,
            callees: BTreeSet::new(),
        }
    }

    /// Puts the code of a callee after all that there is, and gives the position of its first statement. Nothing may
    /// run into it, or branch out of it.
    pub fn append(&mut self, callee: &Function) -> Result<usize, String> {
        let (other, first) = (Program::of(callee.clone()), self.statements.len());
        if let Some(why) = crate::surroundings::obstacle(&other).or(callee.escapes.then(|| "a branch leaves it".into()))
        {
            return Err(format!("in the callee `{}`, {why}", callee.name));
        }
        let end = self.offsets.pop().unwrap_or(0);
        self.offsets.extend(other.offsets.iter().map(|offset| end + offset));
        self.statements.extend(other.statements);
        self.callees.insert(callee.name.clone());
        Ok(first)
    }

    /// Whether it has a call or inline assembly of which only a contract is known.
    pub(crate) fn hands_over(&self) -> bool {
        self.statements
            .iter()
            .any(|it| matches!(it.detour, Some(Detour::Call(_) | Detour::TailCall(_) | Detour::Assembly(_))))
    }

    pub(crate) fn has_callees(&self) -> bool {
        !self.callees.is_empty()
    }

    /// Its instructions as they are now, with all else that is known of it.
    pub(crate) fn as_function(&self) -> Function {
        let placed = self.statements.iter().zip(&self.offsets).map(|(statement, &offset)| {
            let mut placed = Placed::new(offset, statement.instruction);
            placed.reference = statement.relocation.clone();
            placed
        });
        let mut function = self.function.clone();
        function.instructions = placed.collect();
        function
    }

    /// The statements that can come right after one, as far as its text shows. The last position is the end.
    pub(crate) fn successors(&self, isa: &Isa, index: usize) -> Vec<usize> {
        let Some(statement) = self.statements.get(index) else { return Vec::new() };
        let way = transfer(isa, &statement.instruction, self.offsets[index]);
        let target = way.target().and_then(|offset| self.next(index, offset).ok());
        match &statement.detour {
            Some(Detour::Into(to, _) | Detour::Back(to)) => vec![*to],
            _ => {
                let target = if let Some(Next::Index(to)) = target { Some(to) } else { None };
                way.goes_on().then_some(index + 1).into_iter().chain(target).collect()
            }
        }
    }

    /// Whether a branch in it leads back.
    pub(crate) fn has_loop(&self, isa: &Isa) -> bool {
        (0..self.statements.len()).any(|from| self.successors(isa, from).iter().any(|&to| to <= from))
    }

    /// The same code, entered at this offset, if an instruction starts there.
    pub fn entered_at(self, offset: u64) -> Option<Program> {
        Some(Program { start: self.offsets[..self.statements.len()].binary_search(&offset).ok()?, ..self })
    }

    /// Whether both are the same code, and refer to the same things.
    pub(crate) fn is_same(&self, other: &Program) -> bool {
        fn key(it: &Statement) -> impl PartialEq + '_ {
            (it.instruction, &it.symbolic, &it.leaves_to, &it.relocation, &it.detour)
        }
        let [ours, theirs] =
            [self, other].map(|it| (it.function.digest, &it.function.runs_into, &it.offsets, it.start));
        ours == theirs && self.statements.iter().zip(&other.statements).all(|(a, b)| key(a) == key(b))
    }

    /// Whether it may use registers that it does not name.
    pub(crate) fn indexes_registers(&self, target: Target) -> bool {
        let name = |it: &Statement| &codec(target).isa().opcode(it.instruction.opcode()).name;
        self.statements.iter().any(|it| ["movrel", "swaprel", "gpr_idx"].iter().any(|word| name(it).contains(word)))
    }

    /// Whether it may set the bits of MODE that extend the numbers of VGPRs.
    pub(crate) fn switches_banks(&self, target: Target) -> bool {
        let switches = |it: &Statement| codec(target).isa().switches_banks(&it.instruction);
        target.arch().has(Feature::VgprBanks) && self.statements.iter().any(switches)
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
        (self.start == 0).then_some(())?;
        let (codec, end) = (Codec::new(semantics.isa(), wave), self.statements.len());
        let target = |index: usize| {
            let offset =
                transfer(semantics.isa(), &self.statements[index].instruction, self.offsets[index]).target()?;
            Some(if let Ok(Next::Index(to)) = self.next(index, offset) { to } else { end })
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
