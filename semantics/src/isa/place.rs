//! What an operand of an instruction refers to.

use super::names::named_enum;
use super::{Class, Field, Format, Instruction, Isa, Opcode, Operand, Trait, Variant};
use crate::WaveSize;

/// The scalar code of VCC's low half, on every architecture.
pub const VCC: u8 = 106;
/// The scalar code of EXEC's low half, on every architecture.
pub const EXEC: u8 = 126;
/// The source code of `v0`.
pub const FIRST_VGPR: u32 = 256;
/// Where scratch instructions have no `Sve`, the value of `Saddr` that leaves out both registers.
pub const NO_SCRATCH_REGISTERS: u32 = 0x7f;
/// The fields that may hold the format of A, and of B.
const MATRIX_FORMATS: [[Field; 2]; 2] = [[Field::Cbsz, Field::OpSel], [Field::Blgp, Field::OpSelHi]];

named_enum! {
    /// What a source code below 256 stands for.
    CodeKind {
        Reserved = "reserved",
        Sgpr = "sgpr",
        Ttmp = "ttmp",
        /// VCC, EXEC, M0 and the like.
        Register = "register",
        Null = "null",
        Inline = "inline",
        /// A value that can only be read: SCC, VCCZ, EXECZ, an aperture.
        Special = "special",
        Literal = "literal",
        LongLiteral = "long_literal",
    }
}

/// A register, a constant or nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A scalar register, by its code of 0 to 127 on this architecture.
    Scalar(u8),
    /// A VGPR.
    Vector(u8),
    /// An AGPR.
    Acc(u8),
    /// An inline constant, by its code: 128 to 208, or 240 to 248.
    Inline(u8),
    /// The dword after the instruction.
    Literal(u32),
    /// The two dwords after it, which [`Instruction::literal`] gives.
    LongLiteral,
    /// A read-only value, by its code; [`Isa::code_name`] names it.
    Special(u8),
    /// Reads as 0 and drops what is written.
    Null,
    /// The instruction does not use the operand.
    Off,
    /// A number in the instruction, as its field holds it.
    Immediate(u32),
    /// A code that means nothing here.
    Reserved(u32),
}

/// Half of a 32-bit register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Half {
    /// Bits 15:0.
    Lo,
    /// Bits 31:16.
    Hi,
}

/// A place with its extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The first register, or the constant.
    pub place: Place,
    /// How many consecutive registers; 0 for [`Place::Off`].
    pub dwords: u8,
    /// For a 16-bit operand outside VOP3P, the half that the register number or `OpSel` picks; a scalar source can
    /// have one too. `None` where the instruction cannot choose, as in most of CDNA.
    pub half: Option<Half>,
}

impl Isa {
    /// What an operand refers to. For a dual-issue pair, pass one of its [`halves`](Instruction::halves).
    pub fn place(&self, instruction: &Instruction, operand: &Operand, wave: WaveSize) -> Location {
        let opcode = self.opcode(instruction.opcode());
        let dwords = self.dwords(instruction, operand, wave);
        if dwords == 0 {
            return Location { place: Place::Off, dwords, half: None };
        }
        let field = match (operand.class, operand.field) {
            (Class::Tied, _) => Field::Dst,
            // The text of a compressed export names each of its two sources twice.
            (Class::ExportSource, Field::Src1) if instruction.get(Field::Compr) != 0 => Field::Src0,
            (Class::ExportSource, Field::Src2 | Field::Src3) if instruction.get(Field::Compr) != 0 => Field::Src1,
            (_, field) => field,
        };
        let value = instruction.get(field);
        let mut place = match operand.class {
            Class::Vcc if field == Field::Dst && instruction.get(Field::SdstEnable) != 0 => {
                self.source(instruction, instruction.get(Field::Sdst))
            }
            Class::Vcc | Class::HiddenVcc => Place::Scalar(VCC),
            Class::Exec => Place::Scalar(EXEC),
            Class::Literal if operand.bits == 64 => Place::LongLiteral,
            Class::Literal | Class::Constant => Place::Literal(value),
            Class::Sgpr if opcode.format == Format::Vopd3 => self.source(instruction, value & 0xff),
            Class::OptionalSgpr | Class::FlatBase => self.source(instruction, value),
            Class::M0OrInline | Class::Null => self.source(instruction, value),
            Class::SmemOffset if instruction.field(Field::Soe) == Some(0) => {
                self.source(instruction, instruction.get(Field::Offset) & 0x7f)
            }
            Class::Source | Class::NoLiteral | Class::ScalarSource | Class::ScalarOrInline => {
                self.source(instruction, value)
            }
            Class::Sgpr | Class::SgprData | Class::SgprOrOff | Class::SmemOffset => self.source(instruction, value),
            class if class.is_immediate() => Place::Immediate(value),
            _ if field.source_index().is_some() && opcode.format != Format::Exp => self.source(instruction, value),
            _ => Place::Vector(value as u8),
        };
        let is_literal = matches!(place, Place::Literal(_) | Place::LongLiteral);
        if is_literal && field != Field::Literal && !operand.class.takes_literal() {
            place = Place::Reserved(value);
        }
        if let Place::Vector(index) = place
            && in_agprs(instruction, opcode, operand)
        {
            place = Place::Acc(index);
        }
        let mut half = None;
        if operand.bits == 16 && opcode.format.is_vector_alu() && opcode.format != Format::Vop3p {
            let bit = field.source_index().unwrap_or(3);
            let pick = |high| Some(if high { Half::Hi } else { Half::Lo });
            if opcode.format.is_short_vector() && opcode.has(Trait::True16) {
                half = pick(matches!(place, Place::Vector(128..)));
                if let Place::Vector(index) = &mut place {
                    *index &= 0x7f;
                }
            } else if opcode.modifier_mask(Field::OpSel) >> bit & 1 != 0 {
                half = pick(instruction.get(Field::OpSel) >> bit & 1 != 0);
            }
        }
        Location { place, dwords, half }
    }

    #[inline]
    fn source(&self, instruction: &Instruction, code: u32) -> Place {
        let Ok(low) = u8::try_from(code) else { return Place::Vector(code as u8) };
        match self.code_kind(low) {
            CodeKind::Sgpr | CodeKind::Ttmp | CodeKind::Register => Place::Scalar(low),
            CodeKind::Null => Place::Null,
            CodeKind::Inline => Place::Inline(low),
            CodeKind::Special => Place::Special(low),
            CodeKind::LongLiteral if instruction.variant() == Variant::LongLiteral => Place::LongLiteral,
            CodeKind::Literal if instruction.variant() != Variant::LongLiteral => {
                instruction.field(Field::Literal).map_or(Place::Reserved(code), Place::Literal)
            }
            _ => Place::Reserved(code),
        }
    }

    /// How many registers an operand covers, given the instruction's other fields; 0 if it is unused.
    #[inline]
    pub fn dwords(&self, instruction: &Instruction, operand: &Operand, wave: WaveSize) -> u8 {
        let get = |field| instruction.get(field) as u8;
        let bits = if wave == WaveSize::W32 { operand.wave32_bits } else { operand.bits };
        let plain = bits.div_ceil(32) as u8;
        let has_base = || instruction.get(Field::Saddr) != self.off_code();
        let has_neither = || {
            let is_scratch = self.opcode(instruction.opcode()).format == Format::Scratch;
            is_scratch && instruction.field(Field::Sve).is_none() && get(Field::Saddr) == NO_SCRATCH_REGISTERS as u8
        };
        let image = |components: u8| {
            let packed = if get(Field::D16) != 0 { components.div_ceil(2) } else { components };
            packed + get(Field::Tfe)
        };
        match operand.class {
            Class::SgprOrOff if !has_base() || has_neither() => 0,
            Class::OptionalSgpr | Class::FlatBase if instruction.get(operand.field) == self.off_code() => 0,
            Class::SmemOffset if instruction.field(Field::Soe) == Some(0) && get(Field::Imm) != 0 => 0,
            Class::GlobalAddress => 2 - u8::from(has_base()),
            Class::ScratchAddress => instruction.field(Field::Sve).map_or(!has_base(), |sve| sve != 0).into(),
            Class::BufferAddress => get(Field::Offen) + get(Field::Idxen),
            Class::BufferData if get(Field::Lds) != 0 => 0,
            Class::BufferData => plain + get(Field::Tfe),
            Class::Returned if !self.returns(instruction) => 0,
            Class::ImageData => image(get(Field::Dmask).count_ones().max(1) as u8),
            Class::GatherData => image(4),
            Class::ImageAddress => self.image_address(instruction).first().map_or(1, |&(_, dwords)| dwords),
            Class::ExportSource => {
                get(Field::Enable) >> (operand.field as u8).wrapping_sub(Field::Src0 as u8).min(7) & 1
            }
            Class::AvByFormat => {
                let fields = if operand.field == Field::Src0 { MATRIX_FORMATS[0] } else { MATRIX_FORMATS[1] };
                match fields.into_iter().find_map(|field| instruction.field(field)) {
                    Some(2 | 3) => plain / 4 * 3,
                    Some(4) => plain / 2,
                    _ => plain,
                }
            }
            _ => plain,
        }
    }

    /// Whether an atomic returns the value that was in memory.
    pub fn returns(&self, instruction: &Instruction) -> bool {
        (instruction.get(Field::Glc) | instruction.get(Field::Th)) & 1 != 0
    }

    /// Whether an instruction may set one of the bits of MODE that extend the numbers of VGPRs.
    pub fn switches_banks(&self, instruction: &Instruction) -> bool {
        const BANKS: u64 = 0xff << 12;
        let (name, immediate) = (self.opcode(instruction.opcode()).name.as_str(), instruction.get(Field::Simm16));
        let field = ((2 << (immediate >> 11 & 31)) - 1) << (immediate >> 6 & 31);
        let writes_mode = self.arch().has(crate::Feature::VgprBanks) && immediate & 63 == 1;
        match name {
            "s_set_vgpr_msb" => immediate & 0xff != 0,
            "s_setreg_b32" => writes_mode && field & BANKS != 0,
            "s_setreg_imm32_b32" => writes_mode && instruction.literal() << (immediate >> 6 & 31) & field & BANKS != 0,
            _ => false,
        }
    }

    /// The value of `Saddr` that means no scalar base.
    pub fn off_code(&self) -> u32 {
        self.null.unwrap_or(0x7f).into()
    }

    /// The byte offset that `Offset` stands for, sign-extended in the formats where it is signed. In DS it is
    /// `Offset0` and `Offset1` together.
    pub fn offset(&self, instruction: &Instruction) -> i32 {
        if let Some(low) = instruction.field(Field::Offset0) {
            return (low | instruction.get(Field::Offset1) << 8) as i32;
        }
        let value = instruction.get(Field::Offset);
        if instruction.field(Field::Imm) == Some(0) {
            return 0;
        }
        let (width, signed) = self.offset_range(instruction);
        if signed { (value << (32 - width)) as i32 >> (32 - width) } else { value as i32 }
    }

    /// The width of `Offset` in bits, and whether it is signed.
    pub fn offset_range(&self, instruction: &Instruction) -> (u32, bool) {
        let opcode = self.opcode(instruction.opcode());
        let stored = self.layout_of(instruction).placement(Field::Offset).map_or(0, |at| at.mask());
        // An opcode whose offset cannot be negative leaves the top bit out of its mask.
        let whole = opcode.modifier_mask(Field::Offset) & stored == stored;
        let signed = !matches!(opcode.format, Format::Mubuf | Format::Mtbuf);
        (stored.count_ones().max(1), whole && signed)
    }

    /// The registers of an image instruction's address: the first VGPR and the length of each run. Without `Dim` the
    /// instruction does not say how many there are, and this gives the fewest.
    pub fn image_address(&self, instruction: &Instruction) -> Vec<(u8, u8)> {
        const FIELDS: [Field; 5] = [Field::Addr, Field::Addr1, Field::Addr2, Field::Addr3, Field::Addr4];
        let mut runs = address_components(instruction, self.opcode(instruction.opcode()));
        let more = instruction.field(Field::MoreAddrs).into_iter().flat_map(u32::to_le_bytes);
        let named = FIELDS.iter().filter_map(|&field| Some(instruction.field(field)? as u8));
        let firsts: Vec<u8> = named.chain(more).collect();
        if instruction.variant().is_nsa() && self.layout(Format::Mimg, Variant::LongNsa).is_some() {
            // The first chips with such addresses name every register.
            runs = vec![1; runs.iter().sum::<u8>().into()];
        }
        if runs.len() > firsts.len().max(1) {
            let rest: u8 = runs.drain(firsts.len().max(1) - 1..).sum();
            // Tuples of 13 to 15 registers do not exist.
            runs.push(if rest > 12 { 16 } else { rest });
        }
        firsts.into_iter().zip(runs).collect()
    }
}

fn in_agprs(instruction: &Instruction, opcode: &Opcode, operand: &Operand) -> bool {
    let matrix = matches!(opcode.format, Format::Mai | Format::MaiScaled);
    match (operand.class, operand.field) {
        (Class::Agpr, _) => true,
        (Class::Av | Class::AvOrInline | Class::Tied, Field::Dst | Field::Src2) if matrix => {
            instruction.field(Field::AccCd) != Some(0)
        }
        (Class::Av | Class::AvByFormat, Field::Src1) => instruction.get(Field::Acc) & 2 != 0,
        (Class::Av | Class::AvByFormat | Class::BufferData | Class::Returned | Class::ImageData, _) => {
            instruction.get(Field::Acc) & 1 != 0
        }
        _ => false,
    }
}

/// The length in dwords of each part of an image address that may lie in registers of its own.
fn address_components(instruction: &Instruction, opcode: &Opcode) -> Vec<u8> {
    let a16 = instruction.get(Field::A16) != 0;
    if opcode.has(Trait::Ray) {
        // A node pointer, an extent, then the origin and the direction. Those with a long result end in node offsets,
        // the others in the inverse direction, which shares the direction's registers if both have 16 bits.
        let dwords = |field| opcode.operand(field).map_or(0, |operand| (operand.bits / 32) as u8);
        // Every part has a register, even if a damaged table leaves it none.
        let rest = dwords(Field::Addr).saturating_sub(10).max(1);
        return match (dwords(Field::Data0) > 4, a16) {
            (true, _) => vec![2, 2, 3, 3, rest],
            (false, true) => vec![rest, 1, 3, 3],
            (false, false) => vec![rest, 1, 3, 3, 3],
        };
    }
    // Coordinates and gradients of 1D, 2D, 3D, cube, 1D array, 2D array, 2D MSAA and 2D MSAA array.
    const DIMENSIONS: [(usize, usize); 8] = [(1, 1), (2, 2), (3, 3), (3, 2), (2, 1), (3, 2), (3, 2), (4, 2)];
    let (coordinates, gradients) = DIMENSIONS[instruction.get(Field::Dim) as usize % 8];
    let has = |property| usize::from(opcode.has(property));
    let extras = has(Trait::TexelOffset) + has(Trait::Bias) + has(Trait::Compare);
    if instruction.field(Field::Da).is_some() {
        return vec![1; extras + has(Trait::Gradients) + 1];
    }
    let body = coordinates * (1 - has(Trait::NoCoordinates)) + has(Trait::Lod);
    let mut count = extras + if a16 { body.div_ceil(2) } else { body };
    count += has(Trait::Gradients) * 2 * if opcode.has(Trait::G16) { gradients.div_ceil(2) } else { gradients };
    vec![1; count.max(1)]
}
