//! The classes of operands. Each says which types a parameter accepts; `N` is a width in registers.
//!
//! A constant is an `i32`, `u32`, `i64` or `u64`, which gives the operand's bits, or an `f32` or `f64`, which is rounded
//! to the operand's format. An instruction counts as its result.

use super::operand::{File, Item, Raw, Reg};
use super::{
    Agpr, Agprs, Half, In, Label, Mask, Message, Modified, Null, Off, Operand, Out, Scc, Sgpr, Temp, Vgpr, Vgprs,
    Waitcnt,
};

/// Declares a class with the types that it reads, the types that it writes, and what `TEMP` makes.
macro_rules! class {
    ($(#[$doc:meta])* $name:ident $(<$($n:ident),+>)? reads $reads:tt $(writes $writes:tt)? $(fresh $fresh:tt)?) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name $(<$(const $n: u8),+>)? {}

        class!(@all [$($(const $n: u8),+)?] $name $(<$($n),+>)?, reads $reads $(writes $writes)? $(fresh $fresh)?);
    };
    (@all $generics:tt $class:ty, $($how:ident $types:tt)*) => { $(class!(@each $how $generics $class, $types);)* };
    (@each fresh [$($generics:tt)*] $class:ty, ($ty:ty, $file:ident, $dwords:expr)) => {
        impl<$($generics)*> Out<$class> for Temp {
            type Result = $ty;

            fn place(self) -> Raw {
                Item::Fresh(File::$file, $dwords).into()
            }
        }
    };
    (@each $how:ident $generics:tt $class:ty, ($($ty:ty),*)) => { $(class!(@one $how $generics $class, $ty);)* };
    (@one reads [$($generics:tt)*] $class:ty, $ty:ty) => { impl<$($generics)*> In<$class> for $ty {} };
    (@one writes [$($generics:tt)*] $class:ty, $ty:ty) => {
        impl<$($generics)*> Out<$class> for $ty {
            type Result = Self;

            fn place(self) -> Raw {
                self.raw()
            }
        }
    };
}

/// Lets classes read types with whatever generics those need.
macro_rules! also {
    ($($generics:tt $class:ty: $($how:ident $types:tt)*;)*) => { $(class!(@all $generics $class, $($how $types)*);)* };
}

/// Lets classes read constants.
macro_rules! constants {
    ($($generics:tt $class:ty),*) => { $(class!(@all $generics $class, reads (i32, u32, i64, u64, f32, f64));)* };
}

class! {
    /// VGPRs, scalar registers or a constant. Registers may have `-`, `abs` or `sext`.
    Any<N> reads (Vgpr<N>, Sgpr<N>, Modified<Vgpr<N>>, Modified<Sgpr<N>>, Vgprs, Scc, Null)
}
class! {
    /// Like [`Any`], or half of a VGPR. A whole VGPR stands for its low half.
    Any16 reads (Vgpr, Half, Sgpr, Modified<Vgpr>, Modified<Half>, Modified<Sgpr>, Scc, Null)
}
class! {
    /// Scalar registers or a constant.
    Scalar<N> reads (Sgpr<N>, Modified<Sgpr<N>>, Scc, Null)
}
class! {
    /// Scalar registers.
    S<N> reads (Sgpr<N>, Null) writes (Sgpr<N>, Null) fresh (Sgpr<N>, Sgpr, N)
}
class! {
    /// Scalar registers, or `OFF`.
    SOrOff<N> reads (Sgpr<N>, Off)
}
class! {
    /// A lane mask, or scalar registers that are as wide as the wave.
    Lanes reads (Mask, Sgpr, Sgpr<2>, Null) writes (Mask, Sgpr, Sgpr<2>, Null) fresh (Mask, Sgpr, Reg::MASK)
}
class! {
    /// VGPRs.
    V<N> reads (Vgpr<N>, Modified<Vgpr<N>>, Vgprs) writes (Vgpr<N>, Vgprs) fresh (Vgpr<N>, Vgpr, N)
}
class! {
    /// Half of a VGPR. A whole VGPR stands for its low half.
    V16 reads (Vgpr, Half, Modified<Vgpr>, Modified<Half>) writes (Vgpr, Half) fresh (Vgpr, Vgpr, 1)
}
class! {
    /// VGPRs, or `OFF`.
    VOrOff<N> reads (Vgpr<N>, Vgprs, Off) writes (Vgpr<N>, Vgprs, Off) fresh (Vgpr<N>, Vgpr, N)
}
class! {
    /// AGPRs.
    A<N> reads (Agpr<N>) writes (Agpr<N>) fresh (Agpr<N>, Agpr, N)
}
class! {
    /// VGPRs or AGPRs. `TEMP` gives VGPRs.
    Av<N> reads (Vgpr<N>, Agpr<N>, Vgprs, Agprs) writes (Vgpr<N>, Agpr<N>, Vgprs, Agprs) fresh (Vgpr<N>, Vgpr, N)
}
class! {
    /// VGPRs, AGPRs or `OFF`.
    AvOrOff<N> reads (Vgpr<N>, Agpr<N>, Vgprs, Agprs, Off) writes (Vgpr<N>, Agpr<N>, Vgprs, Agprs, Off)
    fresh (Vgpr<N>, Vgpr, N)
}
class! {
    /// VGPRs, AGPRs or an inline constant.
    AvOrConstant<N> reads (Vgpr<N>, Agpr<N>, Vgprs, Agprs)
}
class! {
    /// A matrix in `WAVE64` VGPRs in wave64, and in `WAVE32` VGPRs in wave32.
    Matrix<WAVE64, WAVE32> reads (Vgprs) writes (Vgprs)
}
class! {
    /// Like [`Matrix`], or an inline constant.
    MatrixOrConstant<WAVE64, WAVE32> reads (Vgprs)
}
class! {
    /// As many VGPRs as the modifiers call for.
    Tuple reads (Vgprs) writes (Vgprs)
}
class! {
    /// As many VGPRs or AGPRs as the modifiers call for.
    AvTuple reads (Vgprs, Agprs)
}
class! {
    /// Two VGPRs, or one beside a scalar base.
    GlobalAddress reads (Vgpr, Vgpr<2>, Vgprs)
}
class! {
    /// A VGPR for each of `idxen` and `offen`, or `OFF`.
    BufferAddress reads (Vgpr, Vgpr<2>, Vgprs, Off)
}
class! {
    /// Consecutive VGPRs, or an array of up to five runs of them.
    ImageAddress reads (Vgprs)
}
class! {
    /// A constant that follows the instruction.
    Literal reads ()
}
class! {
    /// A number in the instruction, or LLVM's notation for one, such as `"hwreg(HW_REG_MODE, 0, 4)"`.
    Immediate reads (i32, u32, &'static str)
}
class! {
    /// A [`Waitcnt`], or an [`Immediate`].
    Counters reads (Waitcnt, i32, u32, &'static str)
}
class! {
    /// A [`Message`], or an [`Immediate`].
    Messages reads (Message, i32, u32, &'static str)
}
class! {
    /// A [`Label`].
    Branch reads (Label)
}
class! {
    /// For a helper: any registers, or a constant.
    Value<N> reads (Vgpr<N>, Sgpr<N>, Agpr<N>)
}
class! {
    /// For a helper: scalar registers, or a constant.
    ScalarValue<N> reads (Sgpr<N>)
}
class! {
    /// For a helper: a lane mask, or the bits of one.
    WaveValue reads (Mask, i32, u32, i64, u64)
}
class! {
    /// For a helper: a VGPR, a scalar register or an integer.
    Word reads (Vgpr, Sgpr, i32, u32)
}
class! {
    /// For a helper: a lane mask, or `OFF`.
    Carry reads (Mask, Off)
}

constants!(
    [const N: u8] Any<N>, [] Any16, [const N: u8] Scalar<N>, [const N: u8] AvOrConstant<N>, [] Literal,
    [const N: u8, const M: u8] MatrixOrConstant<N, M>, [] Value<1>, [] Value<2>, [] ScalarValue<1>, [] ScalarValue<2>
);

also! {
    // Which of the two widths a mask has is known only with the wave size.
    [] Any<1>: reads (Mask);
    [] Any<2>: reads (Mask);
    [] Scalar<1>: reads (Mask);
    [] Scalar<2>: reads (Mask);
    [] S<1>: reads (Mask) writes (Mask);
    [] S<2>: reads (Mask) writes (Mask);
    [] Value<1>: reads (Scc);
    [] ScalarValue<1>: reads (Scc);
    [] Matrix<1, 2>: reads (Vgpr<1>, Vgpr<2>) writes (Vgpr<1>, Vgpr<2>);
    [] Matrix<2, 4>: reads (Vgpr<2>, Vgpr<4>) writes (Vgpr<2>, Vgpr<4>);
    [] Matrix<4, 8>: reads (Vgpr<4>, Vgpr<8>) writes (Vgpr<4>, Vgpr<8>);
    [] MatrixOrConstant<2, 4>: reads (Vgpr<2>, Vgpr<4>);
    [] MatrixOrConstant<4, 8>: reads (Vgpr<4>, Vgpr<8>);
    [const N: u8] MatrixOrConstant<N, N>: reads (Vgpr<N>);
    [const N: u8] Tuple: reads (Vgpr<N>) writes (Vgpr<N>);
    [const N: u8] AvTuple: reads (Vgpr<N>, Agpr<N>);
    [const N: u8] ImageAddress: reads (Vgpr<N>);
    [const N: usize] ImageAddress: reads ([Vgpr; N], [Vgprs; N]);
}
