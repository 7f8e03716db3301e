//! The operands of ALU instructions, which MIR lists in one order for each form:
//!
//! ```text
//! [old]  [modifiers] source ...  [clamp] [omod] [tied input] [op_sel ...]  [DPP's four controls | SDWA's selections]
//! ```

use waveproof_encoding::Given;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{self, Access, Class, Field, Format, Half, Trait, ValueType, Variant};

use super::compose::with_half;
use super::lower::{Lowering, Operands, Result, number, unexpected};
use super::opcodes::Form;
use super::parse::Operand;

/// The bits of a source's modifiers. Packed instructions use `ABS` for the high half's negation.
const NEG: i64 = 1;
const ABS: i64 = 2;
const OP_SEL: i64 = 4;
/// On the first source of an instruction that is not packed, this picks the result's half.
const OP_SEL_HIGH: i64 = 8;
/// Before version 21, LLVM used `NEG` for this.
const SEXT: i64 = 16;

const DPP_CONTROLS: [Field; 4] = [Field::DppCtrl, Field::RowMask, Field::BankMask, Field::BoundCtrl];

/// Fields to set once the plain instruction has been made.
#[derive(Default)]
struct Settings {
    values: Vec<(Field, i64)>,
    /// Each with the bit and whether it is set.
    bits: Vec<(Field, u32, bool)>,
}

impl Settings {
    fn apply(&self, form: &Form<'_>, instruction: &mut isa::Instruction) -> Result {
        for &(field, bit, is_set) in &self.bits {
            let old = instruction.get(field);
            let heeded = form.opcode.modifier_mask(field) >> bit & 1 != 0 || field == Field::Sext;
            let is_done = heeded && instruction.set(field, old & !(1 << bit) | u32::from(is_set) << bit);
            if !is_done && is_set && field != Field::OpSelHi {
                return Err(format!("has a modifier, `{field}`, that the instruction does not take"));
            }
        }
        let sets = |&(field, value): &(Field, i64)| {
            // True is 1 or -1.
            let value = if matches!(field, Field::Clamp | Field::BoundCtrl) { value.abs_diff(0) } else { value as u64 };
            u32::try_from(value).is_ok_and(|value| instruction.set(field, value)) || value == 0
        };
        if self.values.iter().all(sets) { Ok(()) } else { Err(unexpected()) }
    }

    fn modify(&mut self, form: &Form<'_>, source: &isa::Operand, bits: i64, half: Option<Half>) -> Result {
        let (Some(index), 0..32) = (source.field.source_index(), bits) else {
            return if bits == 0 { Ok(()) } else { Err(unexpected()) };
        };
        let has = |bit| bits & bit != 0;
        if form.opcode.format == Format::Vop3p {
            let fields = [(Field::Neg, NEG), (Field::NegHi, ABS), (Field::OpSelHi, OP_SEL_HIGH)];
            self.bits.extend(fields.map(|(field, bit)| (field, index, has(bit))));
            self.bits.push((Field::OpSel, index, half.map_or(has(OP_SEL), |half| half == Half::Hi)));
            return Ok(());
        }
        let is_old_sext =
            form.variant == Variant::Sdwa && has(NEG) && form.opcode.modifier_mask(Field::Neg) >> index & 1 == 0;
        self.bits.extend([(Field::Neg, index, has(NEG) && !is_old_sext), (Field::Abs, index, has(ABS))]);
        self.bits.push((Field::Sext, index, has(SEXT) || is_old_sext));
        if !form.opcode.format.is_short_vector() {
            self.bits.push((Field::OpSel, index, half.map_or(has(OP_SEL), |half| half == Half::Hi)));
            self.bits.extend((index == 0 && has(OP_SEL_HIGH) && !form.has("t16")).then_some((Field::OpSel, 3, true)));
        }
        Ok(())
    }

    /// The numbers between the sources and the controls of DPP or SDWA.
    fn read_trailing(&mut self, form: &Form<'_>, mut numbers: &[i64]) -> Result {
        let opcode = form.opcode;
        // SDWA has both whatever the short form takes.
        let takes = |field| opcode.takes(field) || form.variant == Variant::Sdwa;
        let fields: &[Field] = match opcode.format {
            Format::Mai => &[Field::Cbsz, Field::Abid, Field::Blgp],
            _ if opcode.has(Trait::TruthTable) => {
                let &table = numbers.split_off_first().ok_or_else(unexpected)?;
                self.values.extend([
                    (Field::Omod, table >> 6 & 3),
                    (Field::Abs, table >> 3 & 7),
                    (Field::Neg, table & 7),
                ]);
                &[]
            }
            _ if takes(Field::Clamp) && takes(Field::Omod) => &[Field::Clamp, Field::Omod],
            _ if takes(Field::Clamp) => &[Field::Clamp],
            _ => &[],
        };
        self.values.extend(fields.iter().copied().zip(numbers.iter().copied()));
        // The encoder takes op_sel and its kin from the sources' modifiers, and their own operands are idle.
        let is_idle = opcode.format == Format::Vop3p || numbers.iter().skip(fields.len()).all(|&number| number == 0);
        if is_idle { Ok(()) } else { Err("has a modifier that cannot be mapped".into()) }
    }
}

/// Which sources have an operand for their modifiers before them. MIR does not say, but the count tells.
fn with_modifiers(form: &Form<'_>, sources: &[&isa::Operand], count: usize) -> Vec<bool> {
    let is_plain =
        form.opcode.format.is_short_vector() && form.variant == Variant::Plain || form.opcode.format == Format::Mai;
    let has_tied = form.opcode.format.is_short_vector() && sources.iter().any(|source| source.class == Class::Tied);
    let all = sources.iter().map(|source| source.ty != ValueType::Mask && !(has_tied && source.class == Class::Tied));
    let all: Vec<bool> = all.collect();
    let fits = count >= sources.len() + all.iter().filter(|&&has| has).count();
    // One integer source with clamp and omod is as long as one with modifiers and clamp.
    let is_bare = matches!(sources, [only] if !only.ty.is_float())
        && count == 3
        && form.variant != Variant::Sdwa
        && !form.has("t16");
    match sources.len() {
        length if is_plain || is_bare => vec![false; length],
        _ if fits => all,
        2 if form.opcode.name.contains("_class_") && count == 3 => vec![true, false],
        length => vec![false; length],
    }
}

/// The bits of a dword that an instruction writes, where it keeps the others.
pub(super) fn written_bits(name: &str) -> u32 {
    match name {
        _ if name.contains("mixhi") || name.contains("d16_hi") => 0xffff_0000,
        _ if name.contains("mixlo") || name.contains("d16") && !name.contains("format") => 0xffff,
        _ => !0,
    }
}

impl Lowering<'_> {
    pub(super) fn scalar(&mut self, form: &Form<'_>, Operands { results, mut uses, .. }: Operands<'_>) -> Result {
        let shown = || form.opcode.operands.iter().filter(|operand| !operand.class.is_hidden());
        let reads = shown().filter(|operand| operand.access == Access::Read).count();
        if let (&[result], true) = (&results[..], uses.len() == reads + 1) {
            let tied = uses.remove(if form.opcode.format == Format::Sopk { 0 } else { reads });
            self.tie(result, tied)?;
        } else if form.opcode.name.starts_with("s_setreg") {
            uses.reverse();
        }
        let (mut results, mut uses, mut values) = (results.into_iter(), uses.into_iter(), Vec::new());
        for operand in shown() {
            values.push(match operand.access {
                Access::Read if operand.field == Field::Simm16 => {
                    Given::Integer((number(uses.next().ok_or_else(unexpected)?)? as u16).into())
                }
                Access::Read => self.source(uses.next().ok_or_else(unexpected)?, operand.written_as)?.0,
                _ => self.define(results.next().ok_or_else(unexpected)?, !0)?,
            });
        }
        if results.next().is_some() || uses.next().is_some() {
            return Err(unexpected());
        }
        self.emit(self.compose(form, values, &[])?)
    }

    pub(super) fn vector(&mut self, form: &Form<'_>, Operands { results, uses, kept }: Operands<'_>) -> Result {
        let (opcode, mut uses, mut settings) = (form.opcode, &uses[..], Settings::default());
        let result =
            opcode.operand(Field::Dst).filter(|result| matches!(result.class, Class::Vgpr | Class::Av | Class::Agpr));
        let is_source = |operand: &&isa::Operand| {
            operand.access == Access::Read && (!operand.class.is_implicit() || operand.class == Class::Tied)
        };
        let sources: Vec<&isa::Operand> = opcode.operands.iter().filter(is_source).collect();
        let kept = kept.cloned().map(Operand::Register);
        let mut tied = kept.as_ref();
        let controls: Vec<Field> = match form.variant {
            Variant::Dpp16 => DPP_CONTROLS.into(),
            Variant::Sdwa => {
                let of_result = [Field::DstSel, Field::DstUnused].into_iter().filter(|_| result.is_some());
                of_result.chain([Field::Src0Sel, Field::Src1Sel].into_iter().take(sources.len())).collect()
            }
            _ => Vec::new(),
        };
        for (field, operand) in controls
            .iter()
            .zip(uses.split_off(uses.len().checked_sub(controls.len()).ok_or_else(unexpected)?..).unwrap_or_default())
        {
            settings.values.push((*field, number(operand)?));
        }
        if form.variant == Variant::Dpp16
            && result.is_some()
            && sources.iter().all(|source| source.class != Class::Tied)
        {
            tied = Some(uses.split_off_first().ok_or_else(unexpected)?);
        }

        let mut inputs = Vec::new();
        for (source, has_modifiers) in sources.iter().zip(with_modifiers(form, &sources, uses.len())) {
            let bits = if has_modifiers { number(uses.split_off_first().ok_or_else(unexpected)?)? } else { 0 };
            let &operand = uses.split_off_first().ok_or_else(unexpected)?;
            if source.class == Class::Tied {
                tied = Some(operand);
                (bits & !OP_SEL_HIGH == 0).then_some(()).ok_or_else(unexpected)?;
                continue;
            }
            let (given, half) = self.source(operand, source.written_as)?;
            if has_modifiers || half.is_some() {
                settings.modify(form, source, bits, half)?;
            }
            inputs.push(with_half(given, half_in_number(form, source, half)?)?);
        }
        let (numbers, registers): (Vec<&Operand>, Vec<&Operand>) =
            uses.iter().partition(|operand| matches!(operand, Operand::Number(_)));
        settings.read_trailing(form, &numbers.into_iter().map(number).collect::<Result<Vec<_>>>()?)?;
        match registers[..] {
            [] => {}
            [input] if result.is_some_and(|result| result.access == Access::ReadWrite || result.bits == 16) => {
                // With DPP there is an `old` operand too, but the register that the result gets is this one's.
                tied = Some(input)
            }
            _ => return Err(unexpected()),
        }
        if let (Some(tied), Some(result)) = (tied, results.first()) {
            self.tie(result, tied)?;
        }

        let (mut results, mut inputs, mut values) = (results.into_iter(), inputs.into_iter(), Vec::new());
        let vcc = &[Reg::VCC_LO, Reg::VCC_HI][..self.codec.wave().lanes() as usize / 32];
        for operand in opcode.operands.iter().filter(|operand| !operand.class.is_hidden()) {
            let is_explicit =
                operand.class != Class::Vcc || form.variant == Variant::Sdwa && operand.field == Field::Dst;
            values.push(match (operand.access, is_explicit) {
                (Access::Read, true) => inputs.next().ok_or_else(unexpected)?,
                (_, true) if let Some(register) = results.next() => {
                    let half = self.place(register).ok().and_then(|place| place.half);
                    let is_high = half == Some(Half::Hi) || settings.bits.contains(&(Field::OpSel, 3, true));
                    settings.bits.extend((is_high && opcode.format.is_vop3()).then_some((Field::OpSel, 3, true)));
                    // Where the hardware keeps the other half, it is whatever the register held.
                    let keeps = operand.bits == 16
                        && (opcode.has(Trait::True16) || opcode.modifier_mask(Field::OpSel) & 8 != 0);
                    let bits = if keeps { 0xffff << (16 * u32::from(is_high)) } else { written_bits(&opcode.name) };
                    // The 32-bit register of such a result is LLVM's stand-in for a half.
                    if keeps && form.has("fake16") && sources.iter().any(|source| source.class == Class::Tied) {
                        self.undefine(register, !bits)?;
                    }
                    with_half(self.define(register, bits)?, half_in_number(form, operand, half)?)?
                }
                _ if operand.class == Class::Vcc => self.registers(vcc)?,
                _ => return Err(unexpected()),
            });
        }
        if results.any(|result| !result.name.starts_with("$exec")) {
            return Err(unexpected());
        }
        // The codec tells the variant by one of its modifiers. `quad_perm` stands for any control of DPP.
        let telling = settings.values.iter().find_map(|&(field, value)| match field {
            Field::DppCtrl => Some(("quad_perm", value)),
            Field::Src0Sel => Some(("src0_sel", value)),
            _ => None,
        });
        let mut instruction = self.compose(form, values, telling.as_slice())?;
        settings.apply(form, &mut instruction)?;
        self.emit(instruction)
    }
}

/// A short instruction has the half in its register's number, and a long one in `op_sel`.
fn half_in_number(form: &Form<'_>, operand: &isa::Operand, half: Option<Half>) -> Result<Option<Half>> {
    let in_number = form.opcode.format.is_short_vector();
    match half {
        Some(half) if in_number && form.opcode.has(Trait::True16) && operand.bits == 16 => Ok(Some(half)),
        Some(Half::Hi) if in_number => Err(unexpected()),
        _ => Ok(None),
    }
}
