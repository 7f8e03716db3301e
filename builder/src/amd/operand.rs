//! The traits that operands have, and the untyped form in which the builder keeps them.

use std::ops::Neg;

use super::class::{ScalarValue, Value, WaveValue};
use super::{Agpr, Agprs, Half, Label, Mask, Message, Null, Off, Scc, Sgpr, Vgpr, Vgprs, Waitcnt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Vgpr,
    Sgpr,
    Agpr,
    Ttmp,
    Vcc,
    Exec,
    M0,
    Scc,
    Null,
    /// A part that its tuple does not have.
    Outside,
}

/// Registers of any class and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg {
    pub(super) file: File,
    /// The first register's number, or its offset within the temporary.
    pub(super) index: u16,
    pub(super) dwords: u8,
    pub(super) high_half: Option<bool>,
    /// The builder that made it, and its number there.
    pub(super) temporary: Option<(u32, u32)>,
}

impl Reg {
    /// Stands for the width of a lane mask, until a builder knows it.
    pub(super) const MASK: u8 = 0;

    pub(super) const fn named(file: File, index: u16, dwords: u8) -> Reg {
        Reg { file, index, dwords, high_half: None, temporary: None }
    }

    pub(super) fn part(self, first: u8, dwords: u8) -> Reg {
        let file = if first.saturating_add(dwords) <= self.dwords { self.file } else { File::Outside };
        Reg { file, index: self.index.saturating_add(first.into()), dwords, ..self }
    }

    pub(super) fn overlaps(self, other: Reg) -> bool {
        let length = if self.index < other.index { self.dwords } else { other.dwords };
        (self.file, self.temporary) == (other.file, other.temporary) && self.index.abs_diff(other.index) < length.into()
    }
}

/// The most runs of registers in an image's address.
const RUNS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Register(Reg),
    /// A temporary that is yet to be made.
    Fresh(File, u8),
    Integer(i64),
    Float(f64),
    Address([Option<Reg>; RUNS]),
    Label(Label),
    Notation(&'static str),
    Message(Message),
    Waitcnt(Waitcnt),
    Off,
}

/// Any operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Raw {
    pub(super) item: Item,
    pub(super) neg: bool,
    pub(super) abs: bool,
    pub(super) sext: bool,
}

impl From<Item> for Raw {
    fn from(item: Item) -> Raw {
        Raw { item, neg: false, abs: false, sext: false }
    }
}

impl From<Reg> for Raw {
    fn from(reg: Reg) -> Raw {
        Item::Register(reg).into()
    }
}

impl Raw {
    pub(super) fn reg(&self) -> Option<Reg> {
        if let Item::Register(reg) = self.item { Some(reg) } else { None }
    }

    pub(super) fn regs(&self) -> impl Iterator<Item = Reg> + use<> {
        let runs = if let Item::Address(runs) = self.item { runs } else { [None; RUNS] };
        runs.into_iter().flatten().chain(self.reg())
    }
}

/// Something that an instruction can read: registers, a constant, or an earlier instruction's result.
#[diagnostic::on_unimplemented(message = "`{Self}` has no value for the instruction to read")]
pub trait Operand: Copy {
    #[doc(hidden)]
    fn raw(self) -> Raw;
}

/// An operand that a source of the [class](super::class) `C` accepts.
#[diagnostic::on_unimplemented(
    message = "a source of the class `{C}` cannot be `{Self}`",
    label = "wrong class or width"
)]
pub trait In<C>: Operand {}

/// What a destination of the [class](super::class) `C` accepts.
#[diagnostic::on_unimplemented(
    message = "a destination of the class `{C}` cannot be `{Self}`",
    label = "wrong class or width"
)]
pub trait Out<C>: Copy {
    /// The registers that hold the result.
    type Result: Outcome;
    #[doc(hidden)]
    fn place(self) -> Raw;
}

/// Whole registers of a known class, which helpers can write.
pub trait Register: Operand {
    /// The registers themselves, if this is an instruction's result.
    type Plain: Outcome;
    /// The [class](super::class) of what can be copied to them.
    type Source;
}

/// Gives a destination its type back.
pub trait Outcome: Copy {
    fn from_reg(reg: Reg) -> Self;
}

/// A source with `-`, `abs` or `sext`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Modified<T>(Raw, std::marker::PhantomData<T>);

impl<T: Copy> Operand for Modified<T> {
    fn raw(self) -> Raw {
        self.0
    }
}

impl<T> Modified<T> {
    /// The absolute value.
    pub fn abs(self) -> Self {
        Modified(Raw { neg: false, abs: true, ..self.0 }, self.1)
    }
}

impl<T> Neg for Modified<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Modified(Raw { neg: !self.0.neg, ..self.0 }, self.1)
    }
}

macro_rules! modifiable {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> $ty {
            /// The absolute value, for a float source.
            pub fn abs(self) -> Modified<Self> {
                Modified(self.raw(), Default::default()).abs()
            }

            /// With its sign extended from the part that SDWA selects.
            pub fn sext(self) -> Modified<Self> {
                Modified(Raw { sext: true, ..self.raw() }, Default::default())
            }
        }

        impl<$($generics)*> Neg for $ty {
            type Output = Modified<Self>;

            fn neg(self) -> Modified<Self> {
                -Modified(self.raw(), Default::default())
            }
        }
    )*};
}

modifiable!([const N: u8] Vgpr<N>, [const N: u8] Sgpr<N>, [] Half);

macro_rules! registers {
    ($([$($generics:tt)*] $name:ident $(<$n:ident>)?;)*) => {$(
        impl<$($generics)*> Operand for $name $(<$n>)? {
            fn raw(self) -> Raw {
                self.0.into()
            }
        }

        impl<$($generics)*> Outcome for $name $(<$n>)? {
            fn from_reg(reg: Reg) -> Self {
                $name(reg)
            }
        }
    )*};
}

registers! { [const N: u8] Vgpr<N>; [const N: u8] Sgpr<N>; [const N: u8] Agpr<N>; [] Vgprs; [] Agprs; [] Half; [] Mask; }

impl<const N: u8> Register for Vgpr<N> {
    type Plain = Self;
    type Source = Value<N>;
}

impl<const N: u8> Register for Agpr<N> {
    type Plain = Self;
    type Source = Value<N>;
}

impl<const N: u8> Register for Sgpr<N> {
    type Plain = Self;
    type Source = ScalarValue<N>;
}

impl Register for Mask {
    type Plain = Self;
    type Source = WaveValue;
}

impl Outcome for () {
    fn from_reg(_: Reg) {}
}

impl Outcome for Off {
    fn from_reg(_: Reg) -> Off {
        Off
    }
}

impl Outcome for Null {
    fn from_reg(_: Reg) -> Null {
        Null
    }
}

macro_rules! operands {
    ($($ty:ty => |$value:pat_param| $item:expr;)*) => {$(
        impl Operand for $ty {
            fn raw(self) -> Raw {
                let $value = self;
                $item.into()
            }
        }
    )*};
}

operands! {
    i32 => |value| Item::Integer(value.into());
    u32 => |value| Item::Integer(value.into());
    i64 => |value| Item::Integer(value);
    u64 => |value| Item::Integer(value as i64);
    f32 => |value| Item::Float(value.into());
    f64 => |value| Item::Float(value);
    &'static str => |text| Item::Notation(text);
    Label => |label| Item::Label(label);
    Message => |message| Item::Message(message);
    Waitcnt => |counts| Item::Waitcnt(counts);
    Off => |_| Item::Off;
    Null => |_| Reg::named(File::Null, 0, 1);
    Scc => |_| Reg::named(File::Scc, 0, 1);
}

impl<T: Operand, const N: usize> Operand for [T; N] {
    fn raw(self) -> Raw {
        const { assert!(N > 0 && N <= RUNS, "an image's address has one to five runs of registers") };
        Item::Address(std::array::from_fn(|index| self.get(index).and_then(|run| run.raw().reg()))).into()
    }
}
