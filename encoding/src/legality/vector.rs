//! The rules of the vector ALU: the constant bus, DPP, overlaps and dual issue.

use waveproof_semantics::isa::{Access, Class, Field, Format, Instruction, Location, Opcode, Place, Trait, Variant};
use waveproof_semantics::{Feature, WaveSize};

use super::{Illegal, Rule, require};
use crate::Codec;
use crate::symbolic::dpp::ROW_SHARE;

/// The different scalar values that an instruction reads, each with its width.
struct Bus {
    values: [(Place, u8); 2],
    count: usize,
    limit: usize,
}

impl Bus {
    fn read(&mut self, value: (Place, u8), field: Field) -> Result<(), Illegal> {
        if !self.values[..self.count].contains(&value) {
            require(self.count < self.limit, field, Rule::ConstantBus(self.limit as u8))?;
            self.values[self.count] = value;
            self.count += 1;
        }
        Ok(())
    }
}

fn overlap(a: Location, b: Location) -> bool {
    match (a.place, b.place) {
        (Place::Vector(x), Place::Vector(y)) | (Place::Acc(x), Place::Acc(y)) => {
            x.abs_diff(y) < if x < y { a.dwords } else { b.dwords }
        }
        _ => false,
    }
}

impl Codec<'_> {
    pub(super) fn check_vector(&self, opcode: &Opcode, instruction: &Instruction) -> Result<(), Illegal> {
        let limit = if opcode.has(Trait::OneScalar) { 1 } else { self.dialect.constant_bus };
        let mut bus = Bus { values: [(Place::Off, 0); 2], count: 0, limit };
        if let Some([x, y]) = instruction.halves() {
            if self.wave != WaveSize::W32 {
                return Err(Illegal::whole(Rule::DualWave));
            }
            self.read_scalars(&mut bus, &x)?;
            self.read_scalars(&mut bus, &y).map_err(Illegal::in_second_half)?;
            return self.check_banks(&x, &y).map_err(Illegal::in_second_half);
        }
        self.read_scalars(&mut bus, instruction)?;
        let locate = |field| opcode.operand(field).map(|operand| self.isa.place(instruction, operand, self.wave));
        if matches!(locate(Field::Src0), Some(Location { place: Place::Special(code), .. }) if self.is_lds_direct(code))
        {
            let reaches = !opcode.has(Trait::Reversed) && instruction.variant().is_plain_or_literal();
            require(reaches, Field::Src0, Rule::LdsDirect)?;
        }
        if !self.dialect.scalars_to_agprs && opcode.operand(Field::Dst).is_some_and(|it| it.class == Class::Agpr) {
            require(bus.count == 0, Field::Src0, Rule::Class(Class::VgprOrInline))?;
        }
        if matches!(instruction.variant(), Variant::Dpp16 | Variant::Dpp8) {
            let is_vgpr = locate(Field::Src1).is_none_or(|source| matches!(source.place, Place::Vector(_)));
            require(
                is_vgpr || (self.dialect.scalar_dpp_source && !opcode.has(Trait::Mix)),
                Field::Src1,
                Rule::Class(Class::Vgpr),
            )?;
            let wide = locate(Field::Src0).is_some_and(|source| source.dwords > 1)
                || locate(Field::Dst)
                    .filter(|_| self.isa.arch().has(Feature::RowShare))
                    .is_some_and(|result| result.dwords > 1 && matches!(result.place, Place::Vector(_)));
            require(!wide || instruction.get(Field::DppCtrl) & !15 == ROW_SHARE, Field::DppCtrl, Rule::WideDpp)?;
        }
        let matrix = matches!(opcode.format, Format::Mai | Format::MaiScaled);
        if let Some(result) = (matrix || opcode.has(Trait::EarlyClobber)).then(|| locate(Field::Dst)).flatten() {
            for field in [Field::Src0, Field::Src1, Field::Src2] {
                let Some(source) = locate(field) else { continue };
                // A large accumulator is read in several passes, so it must be the result itself or apart from it.
                let in_passes = field == Field::Src2 && source.dwords > 4 && source != result;
                require(!overlap(result, source) || (matrix && !in_passes), field, Rule::Overlap)?;
            }
        }
        Ok(())
    }

    fn read_scalars(&self, bus: &mut Bus, instruction: &Instruction) -> Result<(), Illegal> {
        let opcode = self.isa.opcode(instruction.opcode());
        let m0 = || Place::Scalar(self.isa.code_named("m0").unwrap_or_default());
        if opcode.has(Trait::ReadsM0) {
            bus.read((m0(), 1), Field::Src0)?;
        }
        // Implicit operands go first, so that the one to be blamed is one that the user can change.
        for implicit in [true, false] {
            for operand in opcode.operands.iter().filter(|operand| operand.class.is_implicit() == implicit) {
                if operand.access != Access::Read {
                    continue;
                }
                let Location { place, dwords, .. } = self.isa.place(instruction, operand, self.wave);
                match place {
                    Place::Scalar(_)
                        if opcode.has(Trait::LaneAccess) && operand.field == Field::Src1 && place == m0() => {}
                    Place::Special(code) if self.is_lds_direct(code) => {}
                    Place::Scalar(_) | Place::Literal(_) | Place::LongLiteral => {
                        bus.read((place, dwords), operand.field)?
                    }
                    Place::Special(_) => bus.read((place, 1), operand.field)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The halves share three read ports. The first two reach one of four banks each, and the third one of two.
    fn check_banks(&self, x: &Instruction, y: &Instruction) -> Result<(), Illegal> {
        let ports = |half: &Instruction| {
            let operands = self.isa.opcode(half.opcode()).operands.iter();
            operands.map(|operand| (operand.field, self.isa.place(half, operand, self.wave))).collect::<Vec<_>>()
        };
        let has_three = self.isa.opcode(x.opcode()).format == Format::Vopd3;
        let (x, y) = (ports(x), ports(y));
        require(!overlap(x[0].1, y[0].1), Field::Dst, Rule::Overlap)?;
        if self.dialect.free_dual_moves && x.len() == 2 && y.len() == 2 {
            return Ok(());
        }
        for ((&(_, a), &(field, b)), banks) in x.iter().zip(&y).skip(1).zip([4, 4, if has_three { 4 } else { 2 }]) {
            let (is_same, a, b) = (a == b, a.place, b.place);
            let clash = matches!((a, b), (Place::Vector(a), Place::Vector(b)) if a % banks == b % banks);
            let shared = self.dialect.shared_dual_sources && is_same && banks == 4;
            require(
                !clash || shared,
                if field == Field::Src2 && !has_three { Field::Dst } else { field },
                Rule::DualBank,
            )?;
        }
        Ok(())
    }
}
