//! Turns machine instructions into real ones: the generic opcodes here, and the others in `alu` and `memory`.

use std::collections::BTreeMap;

use waveproof_encoding::{Codec, codec};
use waveproof_prover::{Program, Statement};
use waveproof_semantics::Feature;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{self, Format, Half};

use super::opcodes::Form;
use super::ordering::FENCE;
use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::{Bank, Place, Places};

/// The reason for "unknown".
pub(super) type Result<T = ()> = std::result::Result<T, String>;

/// Moves of 64 bits, or to either kind of vector register, that become one move for each dword.
const MOVES: [&str; 4] = ["V_MOV_B64_PSEUDO", "S_MOV_B64_IMM_PSEUDO", "AV_MOV_B32_IMM_PSEUDO", "AV_MOV_B64_IMM_PSEUDO"];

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
    let (codec, statements) = (codec(places.target), Vec::new());
    let mut lowering = Lowering { codec, function, places, at: &nothing, statements, undefined, stores: false };
    for instruction in &function.instructions {
        lowering.at = instruction;
        lowering.instruction().map_err(|why| format!("`{}` on line {} {why}", instruction.opcode, instruction.line))?;
    }
    if lowering.statements.is_empty() {
        lowering.emit_text("s_nop 0")?;
    }
    let Lowering { statements, undefined, stores, .. } = lowering;
    Ok(Lowered { program: Program::new(statements), undefined, stores })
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
            // As at a barrier, other waves may have changed memory, and may read what was stored.
            (FENCE, ..) => self.emit_text("s_barrier").or_else(|_| self.emit_text("s_barrier_wait -1")),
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
            (opcode, ..) => match Form::new(self.codec, opcode, is_high) {
                Some(form) if form.opcode.operands.iter().any(|operand| operand.class == isa::Class::Label) => {
                    Err("is a branch, and only straight-line code is compared".into())
                }
                Some(form) if ["s_swappc_b64", "s_getpc_b64"].contains(&&*form.opcode.name) => {
                    Err("is part of a call".into())
                }
                Some(form)
                    if ["movrel", "swaprel", "gpr_idx"].iter().any(|word| form.opcode.name.contains(word))
                        && self.function.has_virtual() =>
                {
                    Err("counts from one register to another, and virtual registers have no order".into())
                }
                Some(form) if form.opcode.format.is_scalar_alu() => self.scalar(&form, operands),
                Some(form) if form.opcode.format.is_vector_alu() && form.opcode.format != Format::Vopd => {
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

    pub(super) fn text(&self, place: &Place) -> String {
        place.text(self.codec.isa().arch())
    }

    /// A register or a constant as assembly has it, and the half if it is one.
    pub(super) fn source(&self, operand: &Operand, ty: isa::ValueType) -> Result<(String, Option<Half>)> {
        let text = match operand {
            Operand::Register(register) if register.name.starts_with("$sgpr_null") => "null".into(),
            Operand::Register(register) if register.name.starts_with("$src_") => {
                register.name[1..].trim_end_matches("_lo").into()
            }
            Operand::Register(register) => return self.place(register).map(|place| (self.text(&place), place.half)),
            Operand::Number(number @ -16..=64) => number.to_string(),
            // A literal is the high half of a double, and the assembler tells the inline constants by all their bits.
            Operand::Number(number) if ty == isa::ValueType::F64 && *number as u32 == 0 => {
                format!("{:?}", f64::from_bits(*number as u64))
            }
            Operand::Number(number) if ty.bits() == 64 => number.to_string(),
            Operand::Number(number) if ty.bits() == 16 && i32::try_from(*number).is_ok() => {
                format!("{:#x}", *number as u16)
            }
            Operand::Number(number) => format!("{:#x}", *number as u32),
            Operand::Other(text) => return Err(format!("has the operand `{text}`, which is not modelled")),
        };
        Ok((text, None))
    }

    /// Records that some bits of a result are now defined, and gives its text.
    pub(super) fn define(&mut self, register: &Register, bits: u32) -> Result<String> {
        if register.name.starts_with("$sgpr_null") {
            return Ok("null".into());
        }
        let place = self.place(register)?;
        place.registers.iter().for_each(|&reg| *self.undefined.entry(reg).or_default() &= !bits);
        Ok(self.text(&place))
    }

    /// Records that some bits of a result have no meaning, whatever the hardware leaves there.
    pub(super) fn undefine(&mut self, register: &Register, bits: u32) -> Result {
        self.place(register)?.registers.iter().for_each(|&reg| *self.undefined.entry(reg).or_default() |= bits);
        Ok(())
    }

    pub(super) fn parse(&self, text: &str) -> Result<isa::Instruction> {
        self.codec.parse_unchecked(text).map_err(|error| {
            let hint = if self.codec.isa().arch().wave_sizes().len() == 1 { "" } else { "; is --wave right?" };
            format!("maps to `{text}`, which is no instruction: {error}{hint}")
        })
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

    pub(super) fn emit_text(&mut self, text: &str) -> Result {
        self.emit(self.parse(text)?)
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
                return self.emit_text(&format!("s_mov_b64 {}, {}", self.text(to), &register.name[1..]));
            }
            _ => {
                for (&reg, shift) in to.registers.iter().zip([0, 32]) {
                    let dword = Operand::Number((number(source)? >> shift) as i32 as i64);
                    self.move_dword(reg, &self.source(&dword, isa::ValueType::B32)?.0, Bank::Scalar)?;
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
                    self.move_dword(a, &b.name(self.codec.isa().arch()), from.shape().0)
                })
            }
            _ => Err("copies between registers of different widths".into()),
        }
    }

    fn move_dword(&mut self, to: Reg, from: &str, bank: Bank) -> Result {
        let mnemonic = match (to, bank) {
            (Reg::Vgpr(Reg::FIRST_ACC..), Bank::Accumulator) => "v_accvgpr_mov_b32",
            (Reg::Vgpr(Reg::FIRST_ACC..), _) => "v_accvgpr_write_b32",
            (Reg::Vgpr(_), Bank::Accumulator) => "v_accvgpr_read_b32",
            (Reg::Vgpr(_), _) => "v_mov_b32",
            (_, Bank::Scalar) => "s_mov_b32",
            _ => return Err("copies a VGPR to an SGPR, which has no meaning until it is legalised".into()),
        };
        self.emit_text(&format!("{mnemonic} {}, {from}", to.name(self.codec.isa().arch())))
    }

    fn copy_condition(&mut self, to: &Place, from: &Place) -> Result {
        let (to_text, from_text) = (self.text(to), self.text(from));
        to.registers.iter().for_each(|&reg| _ = self.undefined.insert(reg, 0));
        match from.registers[..] {
            [Reg::Scc] => self.emit_text(&format!("s_cselect_b{} {to_text}, -1, 0", to.shape().1)),
            _ => self.emit_text(&format!("s_cmp_lg_u{} {from_text}, 0", from.shape().1)),
        }
    }

    /// A whole register stands for its low half.
    fn copy_half(&mut self, (a, to): (Reg, &Place), (b, from): (Reg, &Place)) -> Result {
        let [to_high, from_high] = [to, from].map(|place| place.half == Some(Half::Hi));
        let undefined = |reg| self.undefined.get(&reg).copied().unwrap_or(0);
        let moved = (undefined(b) >> (16 * u32::from(from_high)) & 0xffff) << (16 * u32::from(to_high));
        let others = if to.half.is_none() { 0xffff_0000 } else { undefined(a) & !to.bits() };
        self.undefined.insert(a, moved | others);
        let (to_text, from_text, letter) = (self.text(to), self.text(from), |high| if high { 'h' } else { 'l' });
        self.emit_text(&match (to.shape().0, to_high) {
            (Bank::Scalar, true) => format!("s_pack_l{}_b32_b16 {to_text}, {to_text}, {from_text}", letter(from_high)),
            (Bank::Scalar, false) => format!("s_pack_{}h_b32_b16 {to_text}, {from_text}, {to_text}", letter(from_high)),
            _ if self.codec.isa().arch().has(Feature::Sdwa) => {
                let [to_word, from_word] = [to_high, from_high].map(u32::from);
                format!("v_mov_b32_sdwa {to_text}, {from_text} dst_sel:WORD_{to_word} dst_unused:UNUSED_PRESERVE src0_sel:WORD_{from_word}")
            }
            _ if from.shape().0 == Bank::Scalar => {
                format!("v_mov_b16_e64 {to_text}.{}, {from_text} op_sel:[{},{}]", letter(to_high), u32::from(from_high), u32::from(to_high))
            }
            _ => format!("v_mov_b16_e64 {to_text}.{}, {from_text}.{}", letter(to_high), letter(from_high)),
        })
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
