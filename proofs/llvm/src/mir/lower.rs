//! Turns machine instructions into real ones: the generic opcodes here, and the others in `alu` and `memory`.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::{Codec, Given, codec};
use waveproof_prover::{Program, Statement};
use waveproof_semantics::Feature;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{self, Field, Half, Variant};

use super::blocks::LABEL;
use super::compose::{NULL, constant, is_null, with_half};
use super::observe::RESULT;
use super::opcodes::Form;
use super::ordering::FENCE;
use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::{Bank, Place, Places};

/// The reason for "unknown".
pub(super) type Result<T = ()> = std::result::Result<T, String>;

/// Moves of 64 bits, or to either kind of vector register, that become one move for each dword.
const MOVES: [&str; 4] = ["V_MOV_B64_PSEUDO", "S_MOV_B64_IMM_PSEUDO", "AV_MOV_B32_IMM_PSEUDO", "AV_MOV_B64_IMM_PSEUDO"];

/// SDWA's selection of bits 15:0. The next one selects bits 31:16.
const SDWA_LOW_WORD: i64 = 4;
/// The value of `dst_unused` that keeps the rest of the result's register.
const SDWA_PRESERVE: i64 = 2;

pub(super) struct Lowered {
    pub(super) program: Program,
    /// The bits of each register that the side leaves undefined.
    pub(super) undefined: BTreeMap<Reg, u32>,
    pub(super) stores: bool,
}

pub(super) struct Lowering<'a> {
    pub(super) codec: &'static Codec<'static>,
    function: &'a MachineFunction,
    places: &'a Places,
    at: &'a Instruction,
    statements: Vec<Statement>,
    undefined: BTreeMap<Reg, u32>,
    /// The statement that follows each label, and the label that each branch leads to.
    labels: BTreeMap<i64, usize>,
    branches: Vec<(usize, i64)>,
    pub(super) stores: bool,
}

/// An instruction's explicit operands.
pub(super) struct Operands<'a> {
    pub(super) results: Vec<&'a Register>,
    pub(super) uses: Vec<&'a Operand>,
    /// An implicit operand whose bits the result keeps.
    pub(super) kept: Option<&'a Register>,
}

pub(super) fn lower(function: &MachineFunction, places: &Places) -> Result<Lowered> {
    let nothing = Instruction { text: "(nothing)".into(), ..Instruction::default() };
    let undefined = places.names().into_keys().map(|reg| (reg, !0)).collect();
    let mut lowering = Lowering {
        codec: codec(places.target),
        function,
        places,
        at: &nothing,
        statements: Vec::new(),
        undefined,
        labels: BTreeMap::new(),
        branches: Vec::new(),
        stores: false,
    };
    let has_labels = function.instructions.iter().any(|it| it.opcode == LABEL);
    let place = |register: &Register| places.of(function, register).map(|place| place.registers).unwrap_or_default();
    let written = BTreeSet::from_iter(
        function.instructions.iter().flat_map(Instruction::registers).filter(|it| it.is_def).flat_map(place),
    );
    for reg in function.frame.registers().flat_map(|address| place(&Register::named(address))) {
        lowering.undefined.remove(&reg);
    }
    // What is undefined in each result wherever that is copied aside.
    let mut in_results = BTreeMap::<Reg, u32>::new();
    for (at, instruction) in function.instructions.iter().enumerate() {
        lowering.at = instruction;
        let next = function.instructions.get(at + 1).filter(|it| it.opcode == LABEL).and_then(Instruction::label);
        if instruction.opcode != "S_BRANCH" || instruction.label() != next {
            let failed = |why| format!("`{}` on line {} {why}", instruction.opcode, instruction.line);
            lowering.instruction().map_err(failed)?;
        }
        for reg in instruction.registers().filter(|it| it.is_def && it.name[1..].starts_with(RESULT)).flat_map(place) {
            *in_results.entry(reg).or_insert(!0) &= lowering.undefined.get(&reg).copied().unwrap_or(0);
        }
        // Another path, or other lanes, may have defined anything that is written anywhere.
        if has_labels && (instruction.opcode == LABEL || instruction.may_write_exec()) {
            lowering.undefined.retain(|reg, _| !written.contains(reg));
        }
    }
    if lowering.statements.is_empty() {
        lowering.emit_named("S_NOP", vec![Given::Integer(0)], &[])?;
    }
    let Lowering { statements, undefined, labels, branches, stores, .. } = lowering;
    let mut program = Program::new(statements);
    for (index, label) in branches {
        let distance = (program.offset(labels[&label]) as i64 - program.offset(index + 1) as i64) / 4;
        let distance = i16::try_from(distance).map_err(|_| "a side is too long for its branches")?;
        program.statements_mut()[index].instruction.set(Field::Simm16, (distance as u16).into());
    }
    Ok(Lowered { program, undefined: if has_labels { in_results } else { undefined }, stores })
}

pub(super) fn unexpected() -> String {
    "has operands that cannot be mapped".into()
}

pub(super) fn number(operand: &Operand) -> Result<i64> {
    if let Operand::Number(number) = operand { Ok(*number) } else { Err(unexpected()) }
}

impl Lowering<'_> {
    fn instruction(&mut self) -> Result {
        let mut operands = Operands { results: Vec::new(), uses: Vec::new(), kept: None };
        for operand in &self.at.operands {
            match operand {
                Operand::Register(register) if register.is_implicit => {
                    operands.kept = operands.kept.or(register.is_tied.then_some(register))
                }
                Operand::Register(register) if register.is_def => operands.results.push(register),
                _ => operands.uses.push(operand),
            }
        }
        let first_half = self.at.registers().find_map(|register| self.place(register).ok()?.half);
        let is_high = self.at.opcode.ends_with("_t16") && first_half == Some(Half::Hi);
        match (&*self.at.opcode, &operands.results[..], &operands.uses[..]) {
            ("KILL", [], _) => Ok(()),
            (LABEL, _, &[&Operand::Number(label)]) => {
                self.labels.insert(label, self.statements.len());
                Ok(())
            }
            (opcode, [], &[&Operand::Number(label)]) if self.at.is_branch() => {
                self.branches.push((self.statements.len(), label));
                self.emit_bare(opcode)
            }
            ("S_ENDPGM", [], []) => self.emit_bare("S_ENDPGM"),
            // As at a barrier, other waves may have changed memory, and may read what was stored.
            (FENCE, ..) => self
                .emit_named("S_BARRIER", Vec::new(), &[])
                .or_else(|_| self.emit_named("S_BARRIER_WAIT", vec![Given::Integer(0xffff)], &[])),
            ("COPY" | "KILL", &[result], &[source]) => self.assign(&self.place(result)?, source),
            (opcode, &[result], &[source]) if MOVES.contains(&opcode) => self.assign(&self.place(result)?, source),
            ("REG_SEQUENCE", &[result], parts) if parts.len().is_multiple_of(2) => {
                parts.chunks(2).try_for_each(|pair| self.assign(&indexed(&self.place(result)?, pair[1])?, pair[0]))
            }
            ("INSERT_SUBREG", &[result], &[whole, part, index]) => {
                let result = self.place(result)?;
                self.assign(&result, whole)?;
                self.assign(&indexed(&result, index)?, part)
            }
            (opcode, ..) if let Some((x, y)) = opcode.strip_prefix("V_DUAL_").and_then(|it| it.split_once("_X_")) => {
                self.dual([x, y], operands)
            }
            (opcode, ..) => match Form::new(self.codec, opcode, is_high) {
                Some(form) if form.opcode.operands.iter().any(|operand| operand.class == isa::Class::Label) => {
                    Err("is a kind of branch that is not modelled".into())
                }
                Some(form) if ["s_swappc_b64", "s_getpc_b64"].contains(&form.opcode.usual_name()) => {
                    Err("is part of a call".into())
                }
                Some(form)
                    if ["movrel", "swaprel", "gpr_idx"].iter().any(|word| form.opcode.name.contains(word))
                        && self.function.has_virtual() =>
                {
                    Err("counts from one register to another, and virtual registers have no order".into())
                }
                Some(form) if form.opcode.format.is_scalar_alu() => self.scalar(&form, operands),
                Some(form) if form.opcode.format.is_vector_alu() && !form.opcode.format.is_dual() => {
                    self.vector(&form, operands)
                }
                Some(form) => self.memory(&form, operands),
                None => Err(format!("cannot be mapped to an instruction of {}", self.codec.isa().arch())),
            },
        }
    }

    pub(super) fn place(&self, register: &Register) -> Result<Place> {
        self.places.of(self.function, register).map_err(|why| format!("cannot be mapped: {why}"))
    }

    /// Records that some bits of a result are now defined, and gives it as an operand.
    pub(super) fn define(&mut self, register: &Register, bits: u32) -> Result<Given> {
        if is_null(register) {
            return Ok(NULL);
        }
        let place = self.place(register)?;
        place.registers.iter().for_each(|&reg| *self.undefined.entry(reg).or_default() &= !bits);
        self.registers(&place.registers)
    }

    /// Records that some bits of a result have no meaning, whatever the hardware leaves there.
    pub(super) fn undefine(&mut self, register: &Register, bits: u32) -> Result {
        self.place(register)?.registers.iter().for_each(|&reg| *self.undefined.entry(reg).or_default() |= bits);
        Ok(())
    }

    pub(super) fn emit(&mut self, instruction: isa::Instruction) -> Result {
        if let Err(illegal) = self.codec.check(&instruction) {
            return Err(format!("maps to `{}`, which is not legal: {}", self.codec.print(&instruction), illegal.rule));
        }
        let mut statement = Statement::new(instruction, &self.at.text);
        statement.line = self.at.line;
        self.statements.push(statement);
        Ok(())
    }

    /// Adds an instruction whose fields are all 0.
    fn emit_bare(&mut self, name: &str) -> Result {
        let form = Form::new(self.codec, name, false);
        let instruction = form.and_then(|form| self.codec.isa().instruction(form.id, Variant::Plain));
        self.emit(instruction.ok_or(format!("cannot be mapped to an instruction of {}", self.codec.isa().arch()))?)
    }

    /// Puts an input where the result will be, for an instruction that reads its result's register.
    pub(super) fn tie(&mut self, result: &Register, input: &Operand) -> Result {
        let first = self.statements.len();
        self.assign(&self.place(result)?, input)?;
        self.statements[first..].iter_mut().for_each(|copy| copy.text = "(the next result's tied input)".into());
        Ok(())
    }

    /// Copies a register or a constant.
    pub(super) fn assign(&mut self, to: &Place, source: &Operand) -> Result {
        let from = match source {
            Operand::Register(register) if !register.name.starts_with("$src_") => self.place(register)?,
            Operand::Register(register) if to.registers.len() == 2 => {
                let values = vec![self.registers(&to.registers)?, self.special(&register.name[1..])?];
                return self.emit_named("S_MOV_B64", values, &[]);
            }
            _ => {
                for (&reg, shift) in to.registers.iter().zip([0, 32]) {
                    let dword = constant((number(source)? >> shift) as i32 as i64, isa::ValueType::B32);
                    self.move_dword(reg, dword, Bank::Scalar)?;
                    self.undefined.insert(reg, 0);
                }
                return Ok(());
            }
        };
        match (&to.registers[..], &from.registers[..]) {
            _ if *to == from => Ok(()),
            (_, [Reg::Scc]) | ([Reg::Scc], _) => self.copy_condition(to, &from),
            (&[a], &[b]) if to.half.or(from.half).is_some() => self.copy_half((a, to), (b, &from)),
            (a, b) if a.len() == b.len() => {
                let mut pairs: Vec<(Reg, Reg)> = a.iter().copied().zip(b.iter().copied()).collect();
                if a[0] > b[0] {
                    pairs.reverse();
                }
                pairs.into_iter().try_for_each(|(a, b)| {
                    self.undefined.insert(a, self.undefined.get(&b).copied().unwrap_or(0));
                    self.move_dword(a, self.registers(&[b])?, from.shape().0)
                })
            }
            _ => Err("copies between registers of different widths".into()),
        }
    }

    fn move_dword(&mut self, to: Reg, from: Given, bank: Bank) -> Result {
        let name = match (to, bank) {
            (Reg::Vgpr(Reg::FIRST_ACC..), Bank::Accumulator) => "V_ACCVGPR_MOV_B32",
            (Reg::Vgpr(Reg::FIRST_ACC..), _) => "V_ACCVGPR_WRITE_B32",
            (Reg::Vgpr(_), Bank::Accumulator) => "V_ACCVGPR_READ_B32",
            (Reg::Vgpr(_), _) => "V_MOV_B32",
            (_, Bank::Scalar) => "S_MOV_B32",
            _ => return Err("copies a VGPR to an SGPR, which has no meaning until it is legalised".into()),
        };
        self.emit_named(name, vec![self.registers(&[to])?, from], &[])
    }

    fn copy_condition(&mut self, to: &Place, from: &Place) -> Result {
        to.registers.iter().for_each(|&reg| _ = self.undefined.insert(reg, 0));
        match from.registers[..] {
            [Reg::Scc] => {
                let values = vec![self.registers(&to.registers)?, Given::Integer(-1), Given::Integer(0)];
                self.emit_named(&format!("S_CSELECT_B{}", to.shape().1), values, &[])
            }
            _ => {
                let values = vec![self.registers(&from.registers)?, Given::Integer(0)];
                self.emit_named(&format!("S_CMP_LG_U{}", from.shape().1), values, &[])
            }
        }
    }

    /// A whole register stands for its low half.
    fn copy_half(&mut self, (a, to): (Reg, &Place), (b, from): (Reg, &Place)) -> Result {
        let [to_high, from_high] = [to, from].map(|place| place.half == Some(Half::Hi));
        let undefined = |reg| self.undefined.get(&reg).copied().unwrap_or(0);
        let moved = (undefined(b) >> (16 * u32::from(from_high)) & 0xffff) << (16 * u32::from(to_high));
        let others = if to.half.is_none() { 0xffff_0000 } else { undefined(a) & !to.bits() };
        self.undefined.insert(a, moved | others);
        let (result, source) = (self.registers(&[a])?, self.registers(&[b])?);
        let letter = if from_high { 'H' } else { 'L' };
        let halved = |given, high| with_half(given, Some(if high { Half::Hi } else { Half::Lo }));
        match (to.shape().0, to_high) {
            (Bank::Scalar, true) => {
                self.emit_named(&format!("S_PACK_L{letter}_B32_B16"), vec![result.clone(), result, source], &[])
            }
            (Bank::Scalar, false) => {
                self.emit_named(&format!("S_PACK_{letter}H_B32_B16"), vec![result.clone(), source, result], &[])
            }
            _ if self.codec.isa().arch().has(Feature::Sdwa) => {
                let [to_word, from_word] = [to_high, from_high].map(|high| SDWA_LOW_WORD + i64::from(high));
                let modifiers = [("dst_sel", to_word), ("dst_unused", SDWA_PRESERVE), ("src0_sel", from_word)];
                self.emit_named("V_MOV_B32_sdwa", vec![result, source], &modifiers)
            }
            _ if from.shape().0 == Bank::Scalar => {
                let op_sel = i64::from(from_high) | i64::from(to_high) << 3;
                self.emit_named("V_MOV_B16_e64", vec![halved(result, to_high)?, source], &[("op_sel", op_sel)])
            }
            _ => self.emit_named("V_MOV_B16_e64", vec![halved(result, to_high)?, halved(source, from_high)?], &[]),
        }
    }
}

/// The part of a place that an operand such as `%subreg.sub1` names.
fn indexed(whole: &Place, index: &Operand) -> Result<Place> {
    let part = if let Operand::Other(text) = index {
        text.strip_prefix("%subreg.").and_then(|part| whole.part(part))
    } else {
        None
    };
    part.ok_or_else(unexpected)
}
