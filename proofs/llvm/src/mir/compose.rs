//! Makes real instructions from an opcode and typed operands.

use waveproof_encoding::{Argument, Given, Parts, Problem};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{self, Half, Location, ValueType, Variant};

use super::lower::{Lowering, Result, unexpected};
use super::opcodes::Form;
use super::parse::{Operand, Register};
use super::places::Place;

/// A modifier and its value, as [`Parts`] takes them.
pub(super) type Modifier = (&'static str, i64);

pub(super) const NULL: Given = Given::Register(Location { place: isa::Place::Null, dwords: 1, half: None });

/// The integers that need no literal.
const INLINE: std::ops::RangeInclusive<i64> = -16..=64;

/// The value that an operand of some type gets from a number of MIR. As for LLVM's encoder, a number that fits 32 bits
/// and is no inline constant is the literal itself, which a wider operand then extends.
pub(super) fn constant(number: i64, ty: ValueType) -> Given {
    let is_literal = i32::try_from(number).is_ok() || u32::try_from(number).is_ok();
    Given::Integer(match ty {
        _ if INLINE.contains(&number) => number,
        ValueType::F64 if is_literal => number << 32,
        // A literal such as 0xffffffff must not turn into the inline constant -1. Left as it is, it is refused.
        ValueType::I64 if is_literal && !INLINE.contains(&(number as i32).into()) => (number as i32).into(),
        ValueType::B64 | ValueType::U64 if is_literal => (number as u32).into(),
        _ if ty.bits() == 64 => number,
        _ if ty.bits() == 16 && i32::try_from(number).is_ok() => (number as u16).into(),
        _ => (number as u32).into(),
    })
}

/// Names one half of a VGPR. Nothing else has halves of its own.
pub(super) fn with_half(given: Given, half: Option<Half>) -> Result<Given> {
    match (given, half) {
        (given, None) => Ok(given),
        (Given::Register(whole @ Location { place: isa::Place::Vector(_), .. }), half) => {
            Ok(Given::Register(Location { half, ..whole }))
        }
        _ => Err(unexpected()),
    }
}

impl Lowering<'_> {
    /// Whole registers as an operand.
    pub(super) fn registers(&self, registers: &[Reg]) -> Result<Given> {
        let follows = |pair: &[Reg]| match *pair {
            [Reg::Sgpr(a), Reg::Sgpr(b)] => a.checked_add(1) == Some(b),
            [Reg::Vgpr(a), Reg::Vgpr(b)] => a + 1 == b && b != Reg::FIRST_ACC,
            _ => false,
        };
        let place = match *registers {
            _ if !registers.windows(2).all(follows) => return Err(unexpected()),
            [Reg::Sgpr(code), ..] => isa::Place::Scalar(code),
            [Reg::Vgpr(index @ Reg::FIRST_ACC..), ..] => isa::Place::Acc((index - Reg::FIRST_ACC) as u8),
            [Reg::Vgpr(index), ..] => isa::Place::Vector(index as u8),
            [Reg::Scc] => return self.special("src_scc"),
            _ => return Err(unexpected()),
        };
        let dwords = registers.len().try_into().map_err(|_| unexpected())?;
        Ok(Given::Register(Location { place, dwords, half: None }))
    }

    /// A read-only value, such as `src_shared_base`.
    pub(super) fn special(&self, name: &str) -> Result<Given> {
        let code =
            self.codec.isa().code_named(name).ok_or(format!("has the operand `{name}`, which is not modelled"))?;
        Ok(Given::Register(Location { place: isa::Place::Special(code), dwords: 1, half: None }))
    }

    /// A register or a constant as an operand, and the half if it is one.
    pub(super) fn source(&self, operand: &Operand, ty: ValueType) -> Result<(Given, Option<Half>)> {
        match operand {
            Operand::Register(register) if is_null(register) => Ok((NULL, None)),
            Operand::Register(register) if register.name.starts_with("$src_") => {
                Ok((self.special(register.name[1..].trim_end_matches("_lo"))?, None))
            }
            Operand::Register(register) => {
                let Place { registers, half } = self.place(register)?;
                Ok((self.registers(&registers)?, half))
            }
            Operand::Number(number) => Ok((constant(*number, ty), None)),
            Operand::Other(text) => Err(format!("has the operand `{text}`, which is not modelled")),
        }
    }

    /// The instruction of exactly this form, with one value for each operand that is not hidden.
    pub(super) fn compose(
        &self,
        form: &Form<'_>,
        values: Vec<Given>,
        modifiers: &[Modifier],
    ) -> Result<isa::Instruction> {
        let argument = |given| Argument { given, neg: false, abs: false, sext: false };
        let parts = Parts {
            opcode: form.id,
            arguments: values.into_iter().map(argument).collect(),
            modifiers,
            long: !form.opcode.format.is_short_vector(),
            returning: form.returns(),
        };
        let refused = |why: String| format!("maps to `{}`, which {why}", form.mnemonic());
        let hint = if self.codec.isa().arch().wave_sizes().len() == 1 { "" } else { "; is --wave right?" };
        let instruction = self.codec.compose(&parts).map_err(|misfit| match misfit.problem {
            Problem::Illegal(rule) => refused(format!("is not legal: {rule}")),
            _ => refused(format!("is no instruction: {misfit}{hint}")),
        })?;
        // The codec takes another form where the operands do not fit this one.
        let variant = if instruction.variant() == Variant::Literal { Variant::Plain } else { instruction.variant() };
        if (instruction.opcode(), variant) != (form.id, form.variant) {
            return Err(refused(format!(
                "is no instruction: its operands need the form `{}`",
                self.codec.print(&instruction)
            )));
        }
        Ok(instruction)
    }

    /// Adds an instruction that stands for a generic one, by its name in MIR.
    pub(super) fn emit_named(&mut self, name: &str, values: Vec<Given>, modifiers: &[Modifier]) -> Result {
        let missing = || format!("needs `{name}`, which {} lacks", self.codec.isa().arch());
        let form = Form::new(self.codec, name, false).ok_or_else(missing)?;
        self.emit(self.compose(&form, values, modifiers)?)
    }
}

pub(super) fn is_null(register: &Register) -> bool {
    register.name.starts_with("$sgpr_null")
}

#[cfg(test)]
mod tests {
    use waveproof_encoding::codec;
    use waveproof_semantics::{Arch, Target};

    use crate::mir::lower::lower;
    use crate::mir::{MachineFunction, Places};

    /// The assembly that a line of MIR becomes, or the reason why it does not.
    fn lowered(arch: Arch, line: &str) -> String {
        let mut function = MachineFunction::default();
        function.read_body(line, 1).unwrap();
        let places = Places::new(&[function.clone(), function.clone()], Target::from(arch), &[]).unwrap();
        lower(&function, &places)
            .map_or_else(|why| why, |it| codec(arch).print(&it.program.statements()[0].instruction))
    }

    #[test]
    fn numbers_and_halves_keep_their_meaning() {
        for (line, expected) in [
            ("$sgpr0_sgpr1 = S_MOV_B64 -100", "s_mov_b64 s[0:1], 0xffffff9c"),
            ("$vgpr0 = V_CVT_F32_F64_e32 4607182418800017408", "v_cvt_f32_f64_e32 v0, 1.0"),
            ("$vgpr0 = V_CVT_F32_F64_e32 1078530011", "v_cvt_f32_f64_e32 v0, 0x40490fdb"),
            ("$sgpr0_hi16 = COPY $sgpr1_lo16", "s_pack_ll_b32_b16 s0, s0, s1"),
            ("$sgpr0_sgpr1 = COPY $src_shared_base", "s_mov_b64 s[0:1], src_shared_base"),
        ] {
            assert_eq!(lowered(Arch::Rdna3, line), expected);
        }
    }

    #[test]
    fn operands_that_do_not_fit_the_form_are_refused() {
        for (line, reason) in [
            ("$vgpr0 = V_AND_B32_e32 $vgpr1, $sgpr0", "its operands need the form `v_and_b32_e64 v0, v1, s0`"),
            ("$sgpr0_sgpr2 = S_MOV_B64 0", "has operands that cannot be mapped"),
            ("$sgpr0_sgpr1 = S_ASHR_I64 4294967295, 1", "a 32-bit literal"),
            ("$vgpr0 = GLOBAL_ATOMIC_ADD $vgpr0_vgpr1, $vgpr2, 0, 0", "has operands that cannot be mapped"),
            ("$sgpr0 = S_MOV_B32 $src_novel", "has the operand `src_novel`"),
            ("$vcc = V_CMP_EQ_U32_e64 $vgpr0, $vgpr1", "is --wave right?"),
        ] {
            let why = lowered(Arch::Rdna3, line);
            assert!(why.contains(reason), "{line}: {why}");
        }
    }
}
