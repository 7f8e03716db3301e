//! Recognises the forbidden forms that show in an instruction's bits. Those that depend on a value, such as an address
//! or EXEC, are in the definitions.

use super::{State, Symbolic};
use crate::ir::{Graph, Reg};
use crate::isa::{Access, EXEC, Field, Format, Instruction, Isa, Location, Opcode, Operand, Place, VCC, Variant};
use crate::{Forbidden, Semantics, WaveSize};

const SOURCES: [Field; 3] = [Field::Src0, Field::Src1, Field::Src2];
/// The most registers that a matrix core writes in one pass.
const ONE_PASS: u8 = 4;
/// The code of `flat_scratch_lo`, on the chips that have it.
const SCRATCH_BASE: u8 = 102;
/// The offset at which some chips branch to the wrong place.
const BAD_BRANCH: u32 = 0x3f;

/// One instruction, or one half of a pair.
pub(super) struct Form<'a> {
    pub(super) isa: &'a Isa,
    pub(super) opcode: &'a Opcode,
    pub(super) instruction: &'a Instruction,
    pub(super) symbolic: &'a [Symbolic],
    pub(super) wave: WaveSize,
}

impl Form<'_> {
    /// The first row of the table that the instruction meets whatever its inputs.
    pub(super) fn forbidden(&self) -> Option<Forbidden> {
        let applies = |row: &Forbidden| row.feature().is_none_or(|feature| self.isa.arch().has(feature));
        Forbidden::ALL.iter().copied().filter(applies).find(|&row| self.meets(row))
    }

    /// The low register of a 64-bit multiply-add's result, if it holds the addend's high half and nothing else overlaps.
    /// llc emits that where it wants only the low half, so that half is right.
    pub(super) fn sound_low_half(&self) -> Option<Reg> {
        let (Place::Vector(low), Place::Vector(addend)) =
            (self.place(Field::Dst)?.place, self.place(Field::Src2)?.place)
        else {
            return None;
        };
        let is_alone = low.checked_sub(1) == Some(addend) && !self.overlaps(&SOURCES[..2]);
        (is_alone && !self.departs(Field::Clamp, 1, 0)).then_some(Reg::Vgpr(low.into()))
    }

    fn meets(&self, row: Forbidden) -> bool {
        let (name, format) = (self.opcode.name.as_str(), self.opcode.format);
        let is_wave_matrix = || name.starts_with("v_wmma_") || name.starts_with("v_swmmac_");
        let is_of_bytes = || name.ends_with("_fp8") || name.ends_with("_bf8");
        match row {
            Forbidden::Mad64Overlap => matches!(name, "v_mad_u64_u32" | "v_mad_i64_i32") && self.overlaps(&SOURCES),
            Forbidden::SadOverlap => {
                (name.starts_with("v_qsad_") || name.starts_with("v_mqsad_")) && self.overlaps(&SOURCES)
            }
            Forbidden::ConversionOverlap => {
                name.starts_with("v_cvt_scale")
                    && ["_pk8_", "_pk16_", "_pk32_", "_sr_pk_fp4_"].iter().any(|part| name.contains(part))
                    && self.overlaps(&SOURCES)
            }
            Forbidden::MatrixOverlap => {
                let is_large = || self.place(Field::Dst).is_some_and(|result| result.dwords > ONE_PASS);
                let in_passes = is_wave_matrix() || name.starts_with("v_mfma_") && is_large();
                let in_place = || self.place(Field::Src2) == self.place(Field::Dst);
                in_passes && self.overlaps(&SOURCES[..if in_place() { 2 } else { 3 }])
            }
            Forbidden::MatrixBroadcast => {
                // The other products give these fields other uses.
                let broadcasts = name.starts_with("v_mfma_") && !name.ends_with("_f8f6f4") && !name.ends_with("f64");
                let blocks = || {
                    let side = name.split(['_', 'x']).find_map(|part| part.parse::<u32>().ok()).unwrap_or(1);
                    self.place(Field::Dst).map_or(0, |result| u32::from(result.dwords) * 64 / side.max(1).pow(2))
                };
                broadcasts
                    && self.place(Field::Dst).is_some()
                    && self
                        .known(Field::Cbsz)
                        .zip(self.known(Field::Abid))
                        .is_none_or(|(size, block)| 1 << size > blocks() || block >= 1 << size)
            }
            Forbidden::IntegerProductSigns => {
                (name.ends_with("_iu8") || name.ends_with("_iu4"))
                    && (self.departs(Field::Neg, 0b100, 0) || self.departs(Field::NegHi, 0b111, 0))
            }
            Forbidden::ByteProductSigns => {
                is_wave_matrix()
                    && is_of_bytes()
                    && (self.departs(Field::Neg, 0b11, 0) || self.departs(Field::NegHi, 0b11, 0))
            }
            Forbidden::ByteProductConstant => {
                name.starts_with("v_dot4_f32_") && SOURCES[..2].iter().any(|&field| self.may_be_inline(field))
            }
            Forbidden::DotOpSel => {
                format == Format::Vop3p
                    && name.starts_with("v_dot")
                    && (self.departs(Field::OpSel, 0b11, 0) || self.departs(Field::OpSelHi, 0b11, 0b11))
            }
            Forbidden::PackedExec => name.starts_with("v_pk_") && SOURCES.iter().any(|&field| self.is_exec(field)),
            Forbidden::ShortByteConversion => {
                format == Format::Vop1
                    && matches!(name, "v_cvt_f32_fp8" | "v_cvt_f32_bf8")
                    && self.instruction.variant() != Variant::Sdwa
            }
            Forbidden::PseudoScalarResult => {
                name.starts_with("v_s_") && (self.is_exec(Field::Dst) || self.departs(Field::OpSel, 0b1000, 0))
            }
            Forbidden::ExecWrittenTwice => {
                format == Format::Sop1 && name.contains("_wrexec_") && self.is_exec(Field::Dst)
            }
            Forbidden::MisalignedScalars => {
                self.scalars().any(|(_, first, dwords)| dwords > 1 && first % if dwords > 2 { 4 } else { 2 } != 0)
            }
            Forbidden::ScratchBaseWritten => self.scalars().any(|(operand, first, dwords)| {
                operand.access != Access::Read && first < VCC && first + dwords > SCRATCH_BASE
            }),
            Forbidden::FlatOffset => format == Format::Flat && self.departs(Field::Offset, !0, 0),
            Forbidden::BranchOffset => {
                let is_branch = format == Format::Sopp && name.contains("branch");
                is_branch && self.known(Field::Simm16) == Some(BAD_BRANCH)
            }
            _ => false,
        }
    }

    fn place(&self, field: Field) -> Option<Location> {
        self.opcode.operand(field).map(|operand| self.isa.place(self.instruction, operand, self.wave))
    }

    /// The operands that are in scalar registers, each with its first register and their number.
    fn scalars(&self) -> impl Iterator<Item = (&Operand, u8, u8)> {
        self.opcode.operands.iter().filter_map(|operand| match self.isa.place(self.instruction, operand, self.wave) {
            Location { place: Place::Scalar(first), dwords, .. } if !self.is_symbolic(operand.field) => {
                Some((operand, first, dwords))
            }
            _ => None,
        })
    }

    fn is_symbolic(&self, field: Field) -> bool {
        self.symbolic.iter().any(|&(Symbolic::Field(other, _) | Symbolic::Constant(other, _))| other == field)
    }

    fn known(&self, field: Field) -> Option<u32> {
        (!self.is_symbolic(field)).then(|| self.instruction.get(field))
    }

    /// Whether some bits of a modifier may differ from their usual value.
    fn departs(&self, field: Field, bits: u32, usual: u32) -> bool {
        self.known(field).is_none_or(|value| value & bits != usual)
    }

    fn may_be_inline(&self, field: Field) -> bool {
        self.is_symbolic(field) || self.place(field).is_some_and(|at| matches!(at.place, Place::Inline(_)))
    }

    fn is_exec(&self, field: Field) -> bool {
        self.scalars().any(|(operand, first, _)| operand.field == field && first >= EXEC)
    }

    /// Whether the result shares a vector register with one of these sources.
    fn overlaps(&self, sources: &[Field]) -> bool {
        let Some(result) = self.place(Field::Dst) else { return false };
        let mut sources =
            sources.iter().filter(|&&field| !self.is_symbolic(field)).filter_map(|&field| self.place(field));
        sources.any(|source| match (result.place, source.place) {
            (Place::Vector(a), Place::Vector(b)) | (Place::Acc(a), Place::Acc(b)) => {
                a.abs_diff(b) < if a < b { result.dwords } else { source.dwords }
            }
            _ => false,
        })
    }
}

impl Semantics<'_> {
    /// The forbidden form that an instruction is, whatever the registers hold. Code that we emit must have none.
    pub fn forbidden(&self, instruction: &Instruction, wave: WaveSize) -> Option<Forbidden> {
        if let Some(halves) = instruction.halves() {
            return halves.iter().find_map(|half| self.forbidden(half, wave));
        }
        let opcode = self.isa().opcode(instruction.opcode());
        if let Some(row) = (Form { isa: self.isa(), opcode, instruction, symbolic: &[], wave }).forbidden() {
            return Some(row);
        }
        // The definitions have the rows about offsets, and no such row is about an offset of 0.
        if [Field::Offset, Field::Offset0].iter().all(|&field| instruction.get(field) == 0)
            || !matches!(opcode.format, Format::Smem | Format::Scratch | Format::Ds)
        {
            return None;
        }
        let (mut graph, mut state) = (Graph::new(wave), State::default());
        for half in [Reg::EXEC_LO, Reg::EXEC_HI] {
            state.set(half, graph.int(32, u32::MAX.into()));
        }
        let step = self.lift(&mut graph, &mut state, instruction).ok()?;
        step.forbidden.into_iter().find(|&(_, condition)| graph.as_const(condition) == Some(1)).map(|(row, _)| row)
    }
}
