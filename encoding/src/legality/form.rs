//! Whether each operand and modifier of an instruction means something.

use waveproof_semantics::Feature;
use waveproof_semantics::isa::{
    Class, CodeKind, EXEC, Field, Format, Instruction, Location, Opcode, Operand, Place, Trait, Variant,
};

use super::{Illegal, Rule, require};
use crate::Codec;
use crate::symbolic::names;

/// An operand with the class that it has in a variant. Neither SDWA nor DPP leaves room for a literal; SDWA lets both
/// sources be scalar, and DPP moves a VGPR.
pub(crate) fn in_variant(operand: &Operand, variant: Variant) -> Operand {
    let class = match (variant, operand.field, operand.class) {
        (Variant::Sdwa, Field::Src0 | Field::Src1, _) => Class::NoLiteral,
        (Variant::Dpp16 | Variant::Dpp8, Field::Src0, _) => Class::Vgpr,
        (Variant::Dpp16 | Variant::Dpp8, _, Class::Source) => Class::NoLiteral,
        (.., class) => class,
    };
    Operand { class, ..*operand }
}

impl Codec<'_> {
    /// Whether an operand of this class can be this kind of place.
    #[inline]
    pub(crate) fn allows(&self, operand: &Operand, place: Place) -> bool {
        use Class::*;
        let class = operand.class;
        let any = matches!(class, Source | NoLiteral);
        let scalar_source = any || matches!(class, ScalarSource | ScalarOrInline);
        let scalar = scalar_source
            || class.is_optional()
            || matches!(class, Sgpr | SgprOrOff | SmemOffset | Null | Vcc | HiddenVcc | Exec);
        let is_m0 = |code| self.isa.code_name(code) == Some("m0");
        match place {
            Place::Scalar(code) if class == SgprData => code < EXEC && !is_m0(code),
            Place::Scalar(code) if class == M0OrInline => is_m0(code),
            Place::Scalar(_) => scalar,
            Place::Null => (scalar && operand.bits <= 64) || class == SgprData,
            Place::Special(code) if self.is_lds_direct(code) => {
                (any || class == Vgpr) && operand.field == Field::Src0 && operand.bits <= 32
            }
            Place::Special(_) => scalar_source || (class == Sgpr && operand.bits <= 64),
            Place::Inline(_) => scalar_source || matches!(class, M0OrInline | VgprOrInline | AvOrInline),
            Place::Literal(_) | Place::LongLiteral => class.takes_literal() || operand.field == Field::Literal,
            Place::Vector(_) => any || !(scalar || matches!(class, SgprData | M0OrInline | Agpr | Literal)),
            Place::Acc(_) => {
                let data =
                    matches!(class, BufferData | Returned | ImageData) && self.isa.arch().has(Feature::UnifiedAgprs);
                data || matches!(class, Agpr | Av | AvOrInline | AvByFormat)
            }
            Place::Off | Place::Immediate(_) => true,
            Place::Reserved(_) => false,
        }
    }

    /// Whether a source code reads LDS at the address in M0.
    pub(super) fn is_lds_direct(&self, code: u8) -> bool {
        code == 254 && self.isa.code_kind(code) == CodeKind::Special
    }

    /// Whether an instruction has a text.
    pub(crate) fn check_form(&self, instruction: &Instruction) -> Result<(), Illegal> {
        if let Some([x, y]) = instruction.halves() {
            self.check_form(&x)?;
            return self.check_form(&y).map_err(Illegal::in_second_half);
        }
        let opcode = self.isa.opcode(instruction.opcode());
        for operand in opcode.operands.iter().filter(|operand| !operand.class.is_hidden()) {
            let location = self.isa.place(instruction, operand, self.wave);
            let operand = &in_variant(operand, instruction.variant());
            require(self.allows(operand, location.place), operand.field, Rule::Class(operand.class))?;
            self.check_tuple(opcode, location).map_err(|rule| Illegal::at(operand.field, rule))?;
        }
        for &(field, mask, value) in &self.form(instruction).spare {
            require(instruction.get(field) & mask == value, field, Rule::Unused)?;
        }
        if let Some(field) = self.nameless_modifier(instruction) {
            return Err(Illegal::at(field, Rule::Modifier(field)));
        }
        match opcode.format {
            Format::Exp => {
                let known = names::export_target(instruction.get(Field::Target), self.dialect).is_some();
                require(known, Field::Target, Rule::Class(Class::ExportTarget))
            }
            _ if opcode.operand(Field::Src1).is_some_and(|operand| operand.class == Class::Parameter) => require(
                names::parameter(instruction.get(Field::Src1)).is_some(),
                Field::Src1,
                Rule::Class(Class::Parameter),
            ),
            Format::Mimg | Format::Vsample => {
                let runs = self.isa.image_address(instruction);
                let has_all =
                    runs.iter().all(|run| run.1 == 1) || self.isa.layout(Format::Mimg, Variant::LongNsa).is_none();
                let fits = match instruction.variant() {
                    Variant::Nsa => runs.len() > 1 && has_all,
                    Variant::LongNsa => runs.len() > 5 && has_all,
                    _ => true,
                };
                require(fits, Field::Addr, Rule::ImageAddress)?;
                // LLVM has no sampling with four coordinates and more unless it has gradients, and no gather of three registers.
                let samples = opcode.operand(Field::Ssamp).is_some();
                let long = runs.iter().map(|run| run.1).sum::<u8>() > 4;
                let four = long && instruction.get(Field::Dim) == 7 && instruction.get(Field::A16) == 0;
                require(!samples || !four || opcode.has(Trait::Gradients), Field::Dim, Rule::Modifier(Field::Dim))?;
                let gathers = samples && opcode.operands.iter().any(|operand| operand.class == Class::GatherData);
                let three = instruction.get(Field::D16) & instruction.get(Field::Tfe) != 0;
                require(!gathers || !three, Field::Tfe, Rule::Modifier(Field::Tfe))?;
                let exist = runs.iter().all(|&(first, dwords)| first.checked_add(dwords - 1).is_some());
                require(exist, Field::Addr, Rule::Range)
            }
            _ => Ok(()),
        }
    }

    fn check_tuple(&self, opcode: &Opcode, Location { place, dwords, .. }: Location) -> Result<(), Rule> {
        let (first, last, alignment) = match place {
            _ if dwords <= 1 => return Ok(()),
            Place::Vector(first) | Place::Acc(first) => {
                let aligned =
                    self.isa.arch().has(Feature::AlignedVectors) && !(opcode.has(Trait::Unaligned) && dwords == 3);
                // Where a tuple may run on into the next bank, only its alignment counts.
                (
                    if self.isa.arch().has(Feature::VgprBanks) { first % 2 } else { first },
                    u8::MAX,
                    1 + u8::from(aligned),
                )
            }
            Place::Scalar(first) => match self.isa.code_kind(first) {
                CodeKind::Register if self.isa.code_name(first).is_some_and(|name| name.ends_with("_lo")) => {
                    (first, first + 1, 2)
                }
                CodeKind::Register => (first, first, 1),
                kind => (first, self.scalar_file(kind).1, if dwords == 2 { 2 } else { 4 }),
            },
            _ => return Ok(()),
        };
        if first % alignment != 0 {
            Err(Rule::Alignment(alignment))
        } else if dwords - 1 > last - first {
            Err(Rule::Range)
        } else {
            Ok(())
        }
    }
}
