//! One instruction: an opcode, a variant and the values of its fields.

use std::fmt;

use super::{Field, Layout, OpcodeId, Variant};

/// The most fields of up to 16 bits that a layout may have.
pub(super) const SLOTS: usize = 19;

/// A set of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct FieldSet([u64; 2]);

impl FieldSet {
    pub(super) fn insert(&mut self, field: Field) {
        self.0[field as usize / 64] |= 1 << (field as usize % 64);
    }

    #[inline]
    fn contains(self, field: Field) -> bool {
        self.0[field as usize / 64] >> (field as usize % 64) & 1 != 0
    }

    /// How many members come before this field.
    #[inline]
    fn rank(self, field: Field) -> usize {
        let (word, below) = (field as usize / 64, (1u64 << (field as usize % 64)) - 1);
        let earlier = if word == 0 { 0 } else { self.0[0].count_ones() };
        (earlier + (self.0[word] & below).count_ones()) as usize
    }
}

/// A decoded or parsed instruction. It means something only together with its [`Isa`](super::Isa).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    present: FieldSet,
    pub(super) wide: u32,
    /// The narrow fields that are present, in their order.
    pub(super) slots: [u16; SLOTS],
    opcode: OpcodeId,
    /// The same as `opcode` unless this is a dual-issue pair.
    second: OpcodeId,
    variant: Variant,
    dwords: u8,
}

impl Instruction {
    /// An instruction whose fields are all 0.
    #[inline]
    pub(super) fn zeroed(layout: &Layout, opcode: OpcodeId, second: OpcodeId) -> Self {
        let (present, variant, dwords) = (layout.present, layout.variant, layout.dwords);
        Instruction { present, wide: 0, slots: [0; SLOTS], opcode, second, variant, dwords }
    }

    /// Its opcode; for a dual-issue pair, that of the first half.
    pub fn opcode(&self) -> OpcodeId {
        self.opcode
    }

    /// The opcode of a dual-issue pair's second half.
    pub fn second_opcode(&self) -> Option<OpcodeId> {
        self.present.contains(Field::DstY).then_some(self.second)
    }

    /// Which extra dword it has.
    pub fn variant(&self) -> Variant {
        self.variant
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        usize::from(self.dwords) * 4
    }

    /// A field's value, if its layout has the field.
    #[inline]
    pub fn field(&self, field: Field) -> Option<u32> {
        if !self.present.contains(field) {
            return None;
        }
        Some(if field.is_wide() { self.wide } else { self.slots[self.present.rank(field)].into() })
    }

    /// A field's value, or 0 if its layout lacks the field.
    #[inline]
    pub fn get(&self, field: Field) -> u32 {
        self.field(field).unwrap_or(0)
    }

    /// Sets a field. Returns false, and changes nothing, if the layout lacks the field or no layout could hold the
    /// value. Whether this layout can is checked on encoding.
    #[inline]
    pub fn set(&mut self, field: Field, value: u32) -> bool {
        match u16::try_from(value) {
            _ if !self.present.contains(field) => return false,
            _ if field.is_wide() => self.wide = value,
            Ok(value) => self.slots[self.present.rank(field)] = value,
            Err(_) => return false,
        }
        true
    }

    /// Every field that it has, with its value.
    pub fn fields(&self) -> impl Iterator<Item = (Field, u32)> + '_ {
        Field::ALL.iter().filter_map(|&field| Some((field, self.field(field)?)))
    }

    /// A dual-issue pair as two instructions, each with `Dst`, `Src0`, `Src1` and the shared `Literal`.
    pub fn halves(&self) -> Option<[Instruction; 2]> {
        let second = self.second_opcode()?;
        let half = |opcode, values: [u32; 3]| {
            let mut half =
                Instruction { present: FieldSet::default(), slots: [0; SLOTS], opcode, second: opcode, ..*self };
            for (slot, field) in [Field::Dst, Field::Src0, Field::Src1].into_iter().enumerate() {
                half.present.insert(field);
                half.slots[slot] = values[slot] as u16;
            }
            if self.present.contains(Field::Literal) {
                half.present.insert(Field::Literal);
            }
            half
        };
        let x = [Field::Dst, Field::Src0, Field::Src1].map(|field| self.get(field));
        let y = [self.get(Field::DstY) | !x[0] & 1, self.get(Field::Src0Y), self.get(Field::Src1Y)];
        Some([half(self.opcode, x), half(second, y)])
    }
}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.opcode.0)?;
        if let Some(second) = self.second_opcode() {
            write!(f, "::#{}", second.0)?;
        }
        write!(f, " {}", self.variant)?;
        self.fields().try_for_each(|(field, value)| write!(f, " {field}={value:#x}"))
    }
}
