//! Registers, with their class and their width in the type.

use super::operand::{File, Reg};

/// `N` consecutive VGPRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vgpr<const N: u8 = 1>(pub(super) Reg);

/// `N` consecutive scalar registers: SGPRs, trap temporaries, M0, or some of VCC or EXEC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sgpr<const N: u8 = 1>(pub(super) Reg);

/// `N` consecutive accumulation registers, which only CDNA has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agpr<const N: u8 = 1>(pub(super) Reg);

/// VGPRs whose number is checked only when the code is finished, as a load with `tfe` needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vgprs(pub(super) Reg);

/// Like [`Vgprs`], for accumulation registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agprs(pub(super) Reg);

/// Sixteen bits of a VGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Half(pub(super) Reg);

/// One bit for each lane: one scalar register in wave32, and two in wave64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(pub(super) Reg);

/// The type of [`TEMP`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Temp;

/// The type of [`OFF`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Off;

/// The type of [`NULL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Null;

/// The type of [`SCC`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scc;

/// As a destination, a fresh temporary of the right class and width.
pub const TEMP: Temp = Temp;
/// An address, a base or a result that a memory instruction does without.
pub const OFF: Off = Off;
/// RDNA's scalar that reads as 0 and drops what is written.
pub const NULL: Null = Null;
/// The scalar condition code, as a source.
pub const SCC: Scc = Scc;
/// The register M0.
pub const M0: Sgpr = Sgpr(Reg::named(File::M0, 0, 1));
/// The vector condition code.
pub const VCC: Mask = Mask(Reg::named(File::Vcc, 0, Reg::MASK));
/// The active lanes.
pub const EXEC: Mask = Mask(Reg::named(File::Exec, 0, Reg::MASK));
/// When a [`Kernel`](super::Kernel) starts, the address of its arguments.
pub const KERNARG: Sgpr<2> = sgprs(0);
/// When a [`Kernel`](super::Kernel) starts, the work-item's x, y and z within its workgroup, in ten bits each.
pub const WORK_ITEM_IDS: Vgpr = v(0);

/// A VGPR.
pub const fn v(number: u16) -> Vgpr {
    vgprs(number)
}

/// An SGPR.
pub const fn s(number: u16) -> Sgpr {
    sgprs(number)
}

/// An accumulation register.
pub const fn a(number: u16) -> Agpr {
    agprs(number)
}

/// A trap temporary.
pub const fn ttmp(number: u16) -> Sgpr {
    Sgpr(Reg::named(File::Ttmp, number, 1))
}

/// The lane mask that starts at an SGPR.
pub const fn mask(first: u16) -> Mask {
    Mask(Reg::named(File::Sgpr, first, Reg::MASK))
}

macro_rules! tuple {
    ($name:ident, $constructor:ident, $example:literal) => {
        #[doc = concat!("`N` registers from `first` on: `", stringify!($constructor), "::<2>(4)` is `", $example, "`.")]
        pub const fn $constructor<const N: u8>(first: u16) -> $name<N> {
            const { assert!(N > 0 && N <= 32, "a tuple has 1 to 32 registers") };
            $name(Reg::named(File::$name, first, N))
        }

        impl<const N: u8> $name<N> {
            /// One of the registers. An index past the last is an error when the code is finished.
            pub fn part(self, index: u8) -> $name {
                self.parts(index)
            }

            /// `M` of the registers, from `first` on.
            pub fn parts<const M: u8>(self, first: u8) -> $name<M> {
                const { assert!(M > 0 && M <= N, "a part must fit its tuple") };
                $name(self.0.part(first, M))
            }
        }
    };
}

tuple!(Vgpr, vgprs, "v[4:5]");
tuple!(Sgpr, sgprs, "s[4:5]");
tuple!(Agpr, agprs, "a[4:5]");

impl<const N: u8> Vgpr<N> {
    /// The same registers, without their number in the type.
    pub fn any_width(self) -> Vgprs {
        Vgprs(self.0)
    }
}

impl<const N: u8> Agpr<N> {
    /// The same registers, without their number in the type.
    pub fn any_width(self) -> Agprs {
        Agprs(self.0)
    }
}

impl Vgpr {
    /// Bits 15:0.
    pub fn l(self) -> Half {
        Half(Reg { high_half: Some(false), ..self.0 })
    }

    /// Bits 31:16.
    pub fn h(self) -> Half {
        Half(Reg { high_half: Some(true), ..self.0 })
    }
}

impl Mask {
    /// Lanes 0 to 31.
    pub fn lo(self) -> Sgpr {
        Sgpr(Reg { dwords: 1, ..self.0 })
    }

    /// Lanes 32 to 63.
    pub fn hi(self) -> Sgpr {
        Sgpr(Reg { dwords: 2, ..self.0 }.part(1, 1))
    }

    /// Both halves, whatever the wave size.
    pub fn pair(self) -> Sgpr<2> {
        Sgpr(Reg { dwords: 2, ..self.0 })
    }
}
