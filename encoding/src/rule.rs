//! The rules that an instruction can break.

use waveproof_semantics::isa::{Class, Field};

/// A rule that an instruction breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rule {
    /// A field's value has too many bits, or the sources and the variant disagree about a literal.
    #[error("the value does not fit its field")]
    DoesNotFit,
    /// The operand is of the wrong kind.
    #[error("this operand must be {}", describe(*.0))]
    Class(Class),
    /// A tuple does not start at a multiple of this number.
    #[error("register alignment: this tuple must start at a multiple of {0}")]
    Alignment(u8),
    /// A tuple runs past the last register of its kind.
    #[error("the registers do not all exist")]
    Range,
    /// A short encoding reaches only the halves of the first 128 VGPRs.
    #[error("a 16-bit operand of a 32-bit encoding must be in v0 to v127")]
    HalfRange,
    /// One bit chooses VGPRs or AGPRs for several operands.
    #[error("the data and the result must all be VGPRs or all be AGPRs")]
    MixedFiles,
    /// The opcode does not take the modifier, or not with this value.
    #[error("the instruction does not take this `{0}`")]
    Modifier(Field),
    /// A field that the opcode does not use has bits set.
    #[error("the instruction does not use these bits, and they do not have their usual value")]
    Unused,
    /// The encoding has no room for a literal.
    #[error("a literal is not allowed here; only an inline constant is")]
    NoLiteral,
    /// There are two different literals.
    #[error("an instruction can have only one literal")]
    OneLiteral,
    /// Too many scalar values are read.
    #[error(
        "constant bus limit: this instruction can read at most {0} different SGPRs and literals, VCC and M0 included"
    )]
    ConstantBus(u8),
    /// The result overlaps a source.
    #[error("the result must not overlap this source")]
    Overlap,
    /// A 64-bit operation has a DPP control that moves 32 bits.
    #[error("a 64-bit operation takes no DPP control but row_newbcast")]
    WideDpp,
    /// A source straight from LDS stands where the hardware cannot take it.
    #[error("`lds_direct` cannot be the source of a reversed operation, or go with DPP or SDWA")]
    LdsDirect,
    /// Dual issue needs wave32.
    #[error("dual issue exists only in wave32")]
    DualWave,
    /// The opcode cannot stand in this half of a pair.
    #[error("the instruction cannot be this half of a dual-issue pair")]
    DualOpcode,
    /// Both results are even, or both odd.
    #[error("of the two results of a dual issue, one must be even and one odd")]
    DualParity,
    /// Corresponding sources of the two halves are in one bank.
    #[error("VGPR banks: this source and the same source of the other half must be in different banks")]
    DualBank,
    /// The return bit and the presence of a result disagree.
    #[error("an atomic has a result exactly if it has glc, sc0 or th:TH_ATOMIC_RETURN")]
    ReturnBit,
    /// The address has the wrong number of registers.
    #[error("the address does not have the registers that dim and a16 call for")]
    ImageAddress,
    /// The component mask does not suit the opcode.
    #[error("dmask must have one bit for a gather, and cover exactly the data of an atomic")]
    ImageMask,
    /// A modifier that the opcode needs is missing.
    #[error("the instruction needs `{0}`")]
    Needs(Field),
}

fn describe(class: Class) -> &'static str {
    match class {
        Class::Source => "a VGPR, a scalar register or a constant",
        Class::NoLiteral => "a VGPR, a scalar register or an inline constant",
        Class::ScalarSource => "a scalar register or a constant",
        Class::ScalarOrInline => "a scalar register or an inline constant",
        Class::Sgpr | Class::SmemOffset | Class::OptionalSgpr | Class::FlatBase => "a scalar register",
        Class::SgprData => "a scalar register other than M0 and EXEC",
        Class::SgprOrOff => "a scalar register or `off`",
        Class::M0OrInline => "M0 or an inline constant",
        Class::Null => "`null`",
        Class::VgprOrInline => "VGPRs or an inline constant",
        Class::Agpr => "an AGPR",
        Class::Av | Class::AvByFormat => "a VGPR or an AGPR",
        Class::AvOrInline => "VGPRs, AGPRs or an inline constant",
        Class::Vcc => "VCC (vcc_lo in wave32) in this encoding",
        Class::Literal => "a constant",
        class if class.is_immediate() => "a value that this target defines",
        _ => "a VGPR",
    }
}

/// A broken rule, and the field of the operand or modifier that breaks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{rule}", .field.map_or(String::new(), |field| format!("{field}: ")))]
pub struct Illegal {
    /// `None` if it is the instruction as a whole.
    pub field: Option<Field>,
    /// The rule.
    pub rule: Rule,
}

impl Illegal {
    pub(crate) fn at(field: Field, rule: Rule) -> Self {
        Illegal { field: Some(field), rule }
    }

    pub(crate) fn whole(rule: Rule) -> Self {
        Illegal { field: None, rule }
    }

    /// The same, said of the second half of a dual-issue pair.
    pub(crate) fn in_second_half(self) -> Self {
        let field = self.field.map(|field| Field::OF_HALVES.iter().find(|it| it[0] == field).map_or(field, |it| it[1]));
        Illegal { field, ..self }
    }
}
