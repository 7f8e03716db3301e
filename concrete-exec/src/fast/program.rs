//! The compiled form of a graph.

use std::sync::Arc;

use waveproof_semantics::Forbidden;
use waveproof_semantics::ir::{Access, FloatFormat, Graph, Node, Op, Type};

use super::tiles::Tiles;
use super::updates::Atomic;
use crate::observer::{Shape, Usage};
use crate::reference::Piece;

pub(super) const F32: Type = Type::Float(FloatFormat::F32);
pub(super) const F64: Type = Type::Float(FloatFormat::F64);

/// An operation on dwords, in every lane or once. Truth values are 0 or 1, and shift counts saturate as in the IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Copy,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    MulHigh,
    MulHighSigned,
    Shl,
    LShr,
    AShr,
    Eq,
    Ult,
    Slt,
    Select,
    Popcount,
    Clz,
    Ctz,
    Reverse,
    // Each of these is two of the above, the second on the first's result and a third argument.
    AddAdd,
    ShlAdd,
    UltAdd,
    ShlOr,
    AndOr,
    LShrAnd,
    LShrXor,
    // These are on binary32, and round to nearest even.
    FAdd,
    FMul,
    Fma,
    FDiv,
    FSqrt,
    FRsq,
    FScale,
    FEq,
    FLt,
    FLe,
    FFlush,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    ToSigned,
    ToUnsigned,
    FromSigned,
    FromUnsigned,
    FromHalf,
    ToHalf,
    /// A fused multiply-add that rounds to odd, so that narrowing it afterwards rounds correctly.
    FmaOdd,
    /// The same, for values that were f16, which is quicker.
    FmaOfHalves,
    // These are for a result that will be flushed, and so must not be rounded up to a normal value as a denormal is.
    FMulFlushing,
    FmaFlushing,
    FScaleFlushing,
    ToHalfFlushing,
    /// The mask of 32 lanes from lane `extra` on.
    Ballot,
    Shuffle,
    /// `(low, high, enable)`: surveys the lanes' addresses, for the accesses that follow. `extra` is its number.
    Survey,
    /// `(low, high, enable)`: `extra` is the number of its [`Transfer`].
    Load,
    /// `(low, high, enable, value)`
    Store,
    /// A load that the next three continue, so that each lane's 16 bytes can be moved at once.
    LoadFour,
    /// Likewise.
    StoreFour,
    /// `(condition)`: stops the wave if it holds in any lane. `extra` is the number of its [`Check`].
    Check,
    /// Anything else. `extra` is the number of its [`Wide`].
    Wide,
    // These are for the sanitizer.
    /// `extra` if any bit of three arguments is set, and otherwise 0.
    Smear,
    /// The lowest bit that is set in either of two arguments, and all above it.
    Spread,
    /// Reports the [`Probe`] whose number is `extra`.
    Observe,
    /// Likewise, if the first argument is not 0 in some lane.
    ObserveIfAny,
}

/// What to tell the sanitizer.
#[derive(Clone, Copy, Debug)]
pub(super) enum Probe {
    /// That a block begins.
    Block { pc: u64, instructions: u32 },
    /// `(low, high, enable, value)`: an access, which may have been surveyed.
    Access { shape: Shape, survey: Option<u32> },
    /// `(shadow, enable)`: unwritten bits.
    Unwritten { pc: u64, usage: Usage, per_lane: bool },
}

/// A constant for each lane.
pub(super) type Pattern = Arc<[u32]>;

/// Where a plane is in the arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    /// In bytes.
    pub(super) offset: u32,
    pub(super) per_lane: bool,
}

/// The bytes of a row of 16 dwords. That is the widest vector of any host, and the size of a uniform slot.
pub(super) const CHUNK: u32 = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct Operation {
    pub(super) kind: Kind,
    pub(super) per_lane: bool,
    /// For each argument, the bytes from one lane to the next.
    pub(super) strides: [u8; 4],
    pub(super) args: [u32; 4],
    pub(super) result: u32,
    pub(super) extra: u32,
}

impl Operation {
    #[inline(always)]
    pub(super) fn slot(&self, arg: usize) -> Slot {
        Slot { offset: self.args[arg], per_lane: self.strides[arg] != 0 }
    }
}

/// What a load or a store needs besides its arguments.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub(super) access: Access,
    /// What to add to the address.
    pub(super) offset: i64,
    pub(super) survey: u32,
    /// The address of the instruction.
    pub(super) pc: u64,
    pub(super) piece: Piece,
}

/// The address of an instruction, and a forbidden form that it may meet.
pub(super) type Check = (u64, Forbidden);

/// A primitive with the types that [`Op::evaluate`] takes, and the positions of its arguments among earlier values.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) op: Op,
    pub(super) ty: Type,
    pub(super) first: Type,
    pub(super) args: Vec<usize>,
}

impl Step {
    pub(super) fn of(graph: &Graph, node: &Node, args: Vec<usize>) -> Step {
        Step { op: node.op, ty: node.ty, first: graph.ty(node.args()[0]), args }
    }
}

#[derive(Clone, Debug)]
pub(super) enum WideKind {
    /// A primitive on all the arguments.
    Primitive(Step),
    Atomic(Atomic),
    /// Many steps of matrix products.
    Tiles(Arc<Tiles>),
}

/// An operation whose arguments or result have any number of planes. `P` names a plane.
#[derive(Clone, Debug)]
pub(super) struct Wide<P> {
    pub(super) kind: WideKind,
    pub(super) args: Vec<Vec<P>>,
    pub(super) results: Vec<P>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub(super) operations: Vec<Operation>,
    pub(super) transfers: Vec<Transfer>,
    pub(super) checks: Vec<Check>,
    pub(super) probes: Vec<Probe>,
    /// The address space of each survey.
    pub(super) surveys: Vec<waveproof_semantics::ir::Space>,
    pub(super) wides: Vec<Wide<Slot>>,
    /// Roughly how many nanoseconds it takes.
    pub(super) weight: u32,
}
