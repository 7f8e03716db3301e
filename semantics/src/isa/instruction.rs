//! One instruction: an opcode, a variant and the values of its fields.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use super::{Field, Layout, OpcodeId, Variant};

/// The most fields of up to 16 bits that a layout may have.
pub(super) const SLOTS: usize = 19;

/// The place of a wide field, after the slots.
const WIDE: u8 = SLOTS as u8;
const ABSENT: u8 = u8::MAX;

/// Where an instruction keeps each field. Instructions refer to one, so that reading a field takes no search.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Shape([u8; Field::ALL.len()]);

impl Shape {
    /// The shape for these fields, which are in order.
    const fn new(fields: &[Field]) -> Shape {
        let (mut places, mut index) = ([ABSENT; Field::ALL.len()], 0);
        while index < fields.len() {
            places[fields[index] as usize] = if fields[index].is_wide() || index > SLOTS { WIDE } else { index as u8 };
            index += 1;
        }
        Shape(places)
    }

    /// Like [`Shape::new`], kept for the rest of the run. All architectures together have about a hundred.
    pub(super) fn interned(fields: &[Field]) -> &'static Shape {
        static ALL: Mutex<Vec<&'static Shape>> = Mutex::new(Vec::new());
        let (shape, mut all) = (Shape::new(fields), ALL.lock().unwrap_or_else(PoisonError::into_inner));
        all.iter().copied().find(|&known| *known == shape).unwrap_or_else(|| {
            let kept = &*Box::leak(Box::new(shape));
            all.push(kept);
            kept
        })
    }

    /// A field's slot, which is [`SLOTS`] for a wide one and more for one that is absent.
    #[inline]
    pub(super) fn slot(&self, field: Field) -> usize {
        self.0[field as usize].into()
    }
}

/// The opcode and the variant nearly settle the shape, so it is not worth hashing.
impl Hash for Shape {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// The shapes of half of a dual-issue pair.
static HALF: Shape = Shape::new(&[Field::Dst, Field::Src0, Field::Src1]);
static HALF_WITH_LITERAL: Shape = Shape::new(&[Field::Dst, Field::Src0, Field::Src1, Field::Literal]);
static HALF_OF_THREE: Shape = Shape::new(&[Field::Dst, Field::Src0, Field::Src1, Field::Src2, Field::Neg]);

/// A decoded or parsed instruction. It means something only together with its [`Isa`](super::Isa).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    shape: &'static Shape,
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
        let (shape, variant, dwords) = (layout.shape, layout.variant, layout.dwords);
        Instruction { shape, wide: 0, slots: [0; SLOTS], opcode, second, variant, dwords }
    }

    /// Its opcode; for a dual-issue pair, that of the first half.
    pub fn opcode(&self) -> OpcodeId {
        self.opcode
    }

    /// The opcode of a dual-issue pair's second half.
    #[inline]
    pub fn second_opcode(&self) -> Option<OpcodeId> {
        self.field(Field::DstY).map(|_| self.second)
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
        let slot = self.shape.slot(field);
        self.slots.get(slot).map(|&value| value.into()).or((slot == SLOTS).then_some(self.wide))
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
        match (self.shape.slot(field), u16::try_from(value)) {
            (SLOTS, _) => self.wide = value,
            (slot @ ..SLOTS, Ok(value)) => self.slots[slot] = value,
            _ => return false,
        }
        true
    }

    /// Its literal, of one dword or of two; 0 if it has none.
    pub fn literal(&self) -> u64 {
        let [low, middle, top] = [Field::Literal, Field::Literal2, Field::Literal3].map(|it| u64::from(self.get(it)));
        top << 48 | middle << 32 | low
    }

    /// How many bytes at its end are a literal.
    pub fn literal_size(&self) -> usize {
        [Field::Literal, Field::Literal2].iter().filter(|&&field| self.field(field).is_some()).count() * 4
    }

    /// Sets as much of the literal as it has.
    pub fn set_literal(&mut self, value: u64) {
        self.set(Field::Literal, value as u32);
        self.set(Field::Literal2, (value >> 32 & 0xffff) as u32);
        self.set(Field::Literal3, (value >> 48) as u32);
    }

    /// Every field that it has, with its value.
    pub fn fields(&self) -> impl Iterator<Item = (Field, u32)> + '_ {
        Field::ALL.iter().filter_map(|&field| Some((field, self.field(field)?)))
    }

    /// A dual-issue pair as two instructions, each with `Dst`, `Src0` and `Src1`, and either the shared `Literal` or
    /// `Src2` and `Neg`.
    #[inline]
    pub fn halves(&self) -> Option<[Instruction; 2]> {
        let second = self.second_opcode()?;
        let has_three = self.field(Field::Src2Y).is_some();
        let shape = match self.variant {
            _ if has_three => &HALF_OF_THREE,
            Variant::Literal => &HALF_WITH_LITERAL,
            _ => &HALF,
        };
        let half = |opcode, values: [u32; 5]| {
            let slots = std::array::from_fn(|slot| values.get(slot).map_or(0, |&value| value as u16));
            Instruction { shape, slots, opcode, second: opcode, ..*self }
        };
        let [x, mut y] = [0, 1].map(|side| Field::OF_HALVES.map(|fields| self.get(fields[side])));
        y[0] |= if has_three { 0 } else { !x[0] & 1 };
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
