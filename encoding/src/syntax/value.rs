//! What an expression stands for: a number, or an address that only a linker can turn into one.

/// Where symbols get their values.
pub trait Scope {
    /// A symbol's value, if it has one or may yet get one.
    fn lookup(&self, name: &str) -> Option<Value>;
    /// The address of a symbol that another file defines.
    fn external(&self, name: &str) -> Value;
    /// The address of the statement that is being assembled.
    fn here(&self) -> Value;
    /// The value of a function whose result depends on the target.
    fn call(&self, name: &str, arguments: &[i64]) -> Option<i64>;
}

/// A symbol in an expression, by the numbers that its [`Scope`] has given out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    /// The symbol.
    pub symbol: u32,
    /// What its offset counts from. The distance between two symbols with the same base is a plain number.
    pub base: u32,
}

/// How a linker fills in an address. The numbers are those of ELF's relocations for AMDGPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fixup {
    /// The low half of the address.
    AbsoluteLow = 1,
    /// The high half of the address.
    AbsoluteHigh = 2,
    /// The address in 64 bits.
    Absolute64 = 3,
    /// The distance from the place that is filled in, in 32 bits.
    Relative32 = 4,
    /// That distance in 64 bits.
    Relative64 = 5,
    /// The address in 32 bits.
    Absolute32 = 6,
    /// The distance to a table entry that holds the address, in 32 bits.
    Table32 = 7,
    /// The low half of the distance to such an entry.
    TableLow = 8,
    /// Its high half.
    TableHigh = 9,
    /// The low half of the distance from the place that is filled in.
    RelativeLow = 10,
    /// Its high half.
    RelativeHigh = 11,
    /// An address in a linked file, moved to where that is loaded.
    Rebased64 = 13,
    /// A branch's distance in dwords.
    Branch = 14,
}

/// Each kind with what follows a symbol in assembly, and its name in a listing.
const FIXUPS: [(Fixup, &str, &str); 13] = [
    (Fixup::AbsoluteLow, "@abs32@lo", "R_AMDGPU_ABS32_LO"),
    (Fixup::AbsoluteHigh, "@abs32@hi", "R_AMDGPU_ABS32_HI"),
    (Fixup::Absolute64, "@abs64", "R_AMDGPU_ABS64"),
    (Fixup::Relative32, "@rel32", "R_AMDGPU_REL32"),
    (Fixup::Relative64, "@rel64", "R_AMDGPU_REL64"),
    (Fixup::Absolute32, "@abs32", "R_AMDGPU_ABS32"),
    (Fixup::Table32, "@gotpcrel", "R_AMDGPU_GOTPCREL"),
    (Fixup::TableLow, "@gotpcrel32@lo", "R_AMDGPU_GOTPCREL32_LO"),
    (Fixup::TableHigh, "@gotpcrel32@hi", "R_AMDGPU_GOTPCREL32_HI"),
    (Fixup::RelativeLow, "@rel32@lo", "R_AMDGPU_REL32_LO"),
    (Fixup::RelativeHigh, "@rel32@hi", "R_AMDGPU_REL32_HI"),
    (Fixup::Rebased64, "", "R_AMDGPU_RELATIVE64"),
    (Fixup::Branch, "", "R_AMDGPU_REL16"),
];

impl Fixup {
    /// The kind with this number in an ELF file.
    pub fn numbered(number: u32) -> Option<Fixup> {
        FIXUPS.iter().map(|row| row.0).find(|&kind| kind as u32 == number)
    }

    /// The kind with this suffix, such as `@rel32@lo`, or with this name in a listing.
    pub fn named(name: &str) -> Option<Fixup> {
        FIXUPS
            .iter()
            .find(|row| !name.is_empty() && (row.1.eq_ignore_ascii_case(name) || row.2 == name))
            .map(|row| row.0)
    }

    /// What follows the symbol in assembly.
    pub fn suffix(self) -> &'static str {
        FIXUPS.iter().find(|row| row.0 == self).map_or("", |row| row.1)
    }

    /// How many bytes it fills.
    pub fn size(self) -> usize {
        match self {
            Fixup::Absolute64 | Fixup::Relative64 | Fixup::Rebased64 => 8,
            Fixup::Branch => 2,
            _ => 4,
        }
    }

    /// Whether the address is that of a table entry, which holds the symbol's.
    pub fn is_through_table(self) -> bool {
        matches!(self, Fixup::Table32 | Fixup::TableLow | Fixup::TableHigh)
    }

    /// Whether the address of the place itself is subtracted.
    pub fn is_relative(self) -> bool {
        use Fixup::*;
        !matches!(self, AbsoluteLow | AbsoluteHigh | Absolute32 | Absolute64 | Rebased64)
    }

    /// Whether it gives bits 63:32.
    pub fn is_high(self) -> bool {
        matches!(self, Fixup::AbsoluteHigh | Fixup::TableHigh | Fixup::RelativeHigh)
    }

    /// What is written at `place` for an address that includes the addend. The low [`Fixup::size`] bytes count.
    pub fn apply(self, address: u64, place: u64) -> u64 {
        let value = if self.is_relative() { address.wrapping_sub(place) } else { address };
        match self {
            Fixup::Branch => (value.wrapping_sub(4) as i64 / 4) as u64,
            _ if self.is_high() => value >> 32,
            _ => value,
        }
    }
}

/// The value of an expression: `number + plus - minus`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    /// The constant part, which includes each symbol's offset from its base.
    pub number: i64,
    /// The symbol that is added.
    pub plus: Option<Anchor>,
    /// The symbol that is subtracted.
    pub minus: Option<Anchor>,
    /// What the text asks a linker to make of it.
    pub fixup: Option<Fixup>,
    /// It depends on a label or on a later line, so it is never an inline constant.
    pub late: bool,
    /// It depends on something that has no value yet, so the rest means nothing.
    pub pending: bool,
}

impl Value {
    /// A plain number.
    pub fn known(number: i64) -> Self {
        Value { number, ..Value::default() }
    }

    /// Whether it is a number, and no address.
    pub fn is_number(&self) -> bool {
        self.plus.is_none() && self.minus.is_none()
    }

    pub(crate) fn negated(self) -> Value {
        Value { number: self.number.wrapping_neg(), plus: self.minus, minus: self.plus, ..self }
    }

    /// The sum, unless it has more addresses than a linker can handle.
    pub(crate) fn sum(self, other: Value) -> Option<Value> {
        let (mut plus, mut minus) = ([self.plus, other.plus], [self.minus, other.minus]);
        for (added, subtracted) in [(0, 1), (1, 0)] {
            if plus[added].zip(minus[subtracted]).is_some_and(|(a, b)| a.base == b.base) {
                (plus[added], minus[subtracted]) = (None, None);
            }
        }
        fn only<T: Copy>([a, b]: [Option<T>; 2]) -> Option<Option<T>> {
            a.and(b).is_none().then_some(a.or(b))
        }
        let (number, late) = (self.number.wrapping_add(other.number), self.late || other.late);
        let sum = Value {
            number,
            plus: only(plus)?,
            minus: only(minus)?,
            fixup: only([self.fixup, other.fixup])?,
            late,
            pending: false,
        };
        (sum.fixup.is_none() || sum.plus.is_some()).then_some(sum)
    }
}
