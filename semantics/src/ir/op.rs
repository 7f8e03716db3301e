//! The IR's primitives. The back ends know these and nothing else.

use super::{Approx, Dot, Reg};

/// An address space. Memory is little-endian bytes, and an access may have any alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    /// Device memory, with `b64` addresses.
    Global,
    /// The workgroup's local data share, with `b32` addresses.
    Lds,
    /// Private memory, with `b32` addresses. Every lane has its own.
    Scratch,
}

impl Space {
    /// Every space.
    pub const ALL: [Space; 3] = [Space::Global, Space::Lds, Space::Scratch];

    /// Its name in snapshots and messages.
    pub fn name(self) -> &'static str {
        match self {
            Space::Global => "global",
            Space::Lds => "lds",
            Space::Scratch => "scratch",
        }
    }

    /// The width of its addresses.
    pub fn address_width(self) -> u32 {
        if self == Space::Global { 64 } else { 32 }
    }
}

/// The shape of one memory operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Access {
    /// Where it goes.
    pub space: Space,
    /// 1, 2, 4 or 8.
    pub bytes: u8,
    /// Whether every enabled lane makes the access, or the wave makes it once.
    pub per_lane: bool,
}

/// A class of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// Any NaN.
    Nan,
    /// A NaN whose quiet bit is clear.
    Signalling,
    /// Either infinity.
    Infinite,
    /// Either zero.
    Zero,
    /// A denormal, which zero is not.
    Denormal,
}

/// A primitive. The result's type is the node's; `rm` is a [`Rounding`](super::Rounding) as a `b2`.
///
/// Float arithmetic is IEEE 754 with denormals. If an argument is a NaN, the result is the first such argument made
/// quiet; an invalid operation on other arguments gives [`FloatFormat::default_nan`](super::FloatFormat::default_nan).
///
/// A primitive that [can underflow](Op::can_underflow) also takes a `b3` as `rm`. Its top bit says that the result is
/// about to be flushed. A result that would reach the least normal value only because denormals have fewer digits is
/// then the largest denormal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    /// These bits.
    Const(u128),
    /// What the register held on entry.
    Input(Reg),
    /// An input that is not state, such as a symbolic constant or field.
    Var {
        /// Tells it from the graph's other variables.
        id: u32,
        /// Whether lanes may differ.
        per_lane: bool,
    },
    /// A value that the manuals leave open. The emulator takes 0, and a proof must hold for any.
    Unspecified {
        /// Tells it from the graph's other open values.
        id: u32,
        /// Whether lanes may differ.
        per_lane: bool,
    },
    /// Stands for the old contents of memory within the update of an [`Op::Atomic`], and means nothing elsewhere.
    Bound {
        /// Tells it from those of other atomics.
        id: u32,
        /// Whether the atomic is per lane.
        per_lane: bool,
    },

    /// `(a)`
    Not,
    /// `(a, b)`
    And,
    /// `(a, b)`
    Or,
    /// `(a, b)`
    Xor,
    /// `(a, b)`, wrapping.
    Add,
    /// `(a, b)`, wrapping.
    Sub,
    /// `(a, b)`, wrapping.
    Mul,
    /// `(a, b)`; all ones if `b` is 0.
    UDiv,
    /// `(a, b)`; `a` if `b` is 0.
    URem,
    /// `(a, count)`, both of one width; 0 once the count reaches the width.
    Shl,
    /// `(a, count)`, likewise.
    LShr,
    /// `(a, count)`; all sign bits once the count reaches the width.
    AShr,
    /// `(a)`: the number of ones.
    Popcount,
    /// `(a)`: leading zeros; the width for 0.
    Clz,
    /// `(a)`: trailing zeros; the width for 0.
    Ctz,
    /// `(a)`: the bits in the opposite order.
    Reverse,
    /// `(a, b)` on bits, to `b1`.
    Eq,
    /// `(a, b)`: unsigned less than.
    Ult,
    /// `(a, b)`: signed less than.
    Slt,
    /// `(condition, if_true, if_false)`, on bits or floats.
    Select,
    /// `(a)`: as many bits as the result has, from this bit up.
    Extract(u8),
    /// `(high, low)`
    Concat,
    /// `(a)`, widened with zeros.
    ZExt,
    /// `(a)`, widened with its sign.
    SExt,
    /// `(a)`: the same bits, from plain bits to a float or back.
    Cast,

    /// `(x)` with its sign bit flipped, NaN or not.
    FNeg,
    /// `(x)` with its sign bit cleared, NaN or not.
    FAbs,
    /// `(x)`, with the quiet bit set if it is a NaN.
    FQuiet,
    /// `(x, condition)`: a NaN becomes signalling if the condition holds, unless the quiet bit is all its payload.
    FSignal,
    /// `(x, condition)`: a denormal becomes the zero of its sign if the condition holds.
    FFlush,
    /// `(x)` to `b1`.
    FIs(Class),
    /// `(x, y)`: ordered and equal.
    FEq,
    /// `(x, y)`: ordered and less.
    FLt,
    /// `(x, y)`: ordered and less or equal.
    FLe,
    /// `(x, y, rm)`
    FAdd,
    /// `(x, y, rm)`
    FMul,
    /// `(x, y, z, rm)`: `x * y + z`, rounded once. Infinity times zero is invalid even if `z` is a NaN.
    Fma,
    /// `(x, y, z, rm)`: likewise, rounded to the odd neighbour, so that narrowing the result still rounds only once.
    /// `rm` decides only the sign of a sum that cancels.
    FmaOdd,
    /// `(x, y, rm)`
    FDiv,
    /// `(x, rm)`
    FSqrt,
    /// `(x, n, rm)`: `x * 2^n` for a signed `b32`, rounded once.
    FScale,
    /// `(x, rm)`: rounded to an integral value.
    FRound,
    /// `(x, rm)` in another format. A NaN keeps its sign and its top payload bits, and is made quiet.
    FConvert,
    /// `(a, rm)`: a signed integer of at most 64 bits, to a float.
    FromSigned,
    /// `(a, rm)`: an unsigned integer of at most 64 bits, to a float.
    FromUnsigned,
    /// `(x)`, toward zero and saturated, to a signed integer of at most 64 bits. A NaN gives 0.
    ToSigned,
    /// `(x)`, likewise to an unsigned integer.
    ToUnsigned,
    /// A function that the manuals only bound. It is never folded.
    Approx(Approx),
    /// `(a, b, c, saturate)`: `c` plus the products of the elements of `a` and `b`, all as plain bits. `c` and the result
    /// are in the low bits of a `b32`. With `saturate`, an f16 result that overflows is the largest value.
    Dot(Dot),
    /// `(key, memory, a, b)`: 128 bits that follow from a memory and two `b128`, by a function of which nothing is known.
    /// The unspecified `key` stands for which function it is. It is never folded.
    Opaque,

    /// The lane's number, as a `b32`.
    LaneId,
    /// `(mask)`: this lane's bit of a mask as wide as the wave.
    LaneBit,
    /// `(condition)`: the uniform mask of the lanes where it holds, active or not.
    Ballot,
    /// `(value, lane)`: the value in another lane, active or not. The `b32` lane counts modulo the wave size.
    Shuffle,

    /// `(memory, address, enable)`: the bytes there, or 0 where not enabled.
    Load(Access),
    /// `(memory, address, enable, value)`: the memory afterwards. The emulator lets the highest of colliding lanes
    /// win; the hardware promises no order.
    Store(Access),
    /// `(memory, address, enable, bound, update)`: one enabled lane after the other reads memory, and writes `update`
    /// as it evaluates with `bound` (an [`Op::Bound`]) standing for what was read. Gives what was read, or 0 where
    /// not enabled. The emulator starts with the lowest lane; the hardware promises no order.
    Atomic(Access),
    /// `(atomic)`: the memory after that [`Op::Atomic`].
    After,
}

/// The primitives without a payload of their own, by their names in snapshots.
const NAMES: &[(&str, Op)] = &[
    ("not", Op::Not),
    ("and", Op::And),
    ("or", Op::Or),
    ("xor", Op::Xor),
    ("add", Op::Add),
    ("sub", Op::Sub),
    ("mul", Op::Mul),
    ("udiv", Op::UDiv),
    ("urem", Op::URem),
    ("shl", Op::Shl),
    ("lshr", Op::LShr),
    ("ashr", Op::AShr),
    ("popcount", Op::Popcount),
    ("clz", Op::Clz),
    ("ctz", Op::Ctz),
    ("reverse", Op::Reverse),
    ("eq", Op::Eq),
    ("ult", Op::Ult),
    ("slt", Op::Slt),
    ("select", Op::Select),
    ("concat", Op::Concat),
    ("zext", Op::ZExt),
    ("sext", Op::SExt),
    ("cast", Op::Cast),
    ("fneg", Op::FNeg),
    ("fabs", Op::FAbs),
    ("fquiet", Op::FQuiet),
    ("fsignal", Op::FSignal),
    ("fflush", Op::FFlush),
    ("is_nan", Op::FIs(Class::Nan)),
    ("is_signalling", Op::FIs(Class::Signalling)),
    ("is_infinite", Op::FIs(Class::Infinite)),
    ("is_zero", Op::FIs(Class::Zero)),
    ("is_denormal", Op::FIs(Class::Denormal)),
    ("feq", Op::FEq),
    ("flt", Op::FLt),
    ("fle", Op::FLe),
    ("fadd", Op::FAdd),
    ("fmul", Op::FMul),
    ("fma", Op::Fma),
    ("fma_odd", Op::FmaOdd),
    ("fdiv", Op::FDiv),
    ("fsqrt", Op::FSqrt),
    ("fscale", Op::FScale),
    ("fround", Op::FRound),
    ("fconvert", Op::FConvert),
    ("from_signed", Op::FromSigned),
    ("from_unsigned", Op::FromUnsigned),
    ("to_signed", Op::ToSigned),
    ("to_unsigned", Op::ToUnsigned),
    ("approx_rcp", Op::Approx(Approx::Rcp)),
    ("approx_rsq", Op::Approx(Approx::Rsq)),
    ("approx_sqrt", Op::Approx(Approx::Sqrt)),
    ("approx_exp2", Op::Approx(Approx::Exp2)),
    ("approx_log2", Op::Approx(Approx::Log2)),
    ("approx_sin", Op::Approx(Approx::Sin)),
    ("approx_cos", Op::Approx(Approx::Cos)),
    ("approx_tanh", Op::Approx(Approx::Tanh)),
    ("approx_mac", Op::Approx(Approx::Mac)),
    ("lane_id", Op::LaneId),
    ("lane_bit", Op::LaneBit),
    ("ballot", Op::Ballot),
    ("shuffle", Op::Shuffle),
    ("after", Op::After),
];

impl Op {
    /// Its name in snapshots and listings, without any payload.
    pub fn name(self) -> &'static str {
        match self {
            Op::Const(_) => "const",
            Op::Input(_) => "input",
            Op::Var { .. } => "var",
            Op::Unspecified { .. } => "unspecified",
            Op::Bound { .. } => "bound",
            Op::Extract(_) => "extract",
            Op::Dot(_) => "dot",
            Op::Opaque => "opaque",
            Op::Load(_) => "load",
            Op::Store(_) => "store",
            Op::Atomic(_) => "atomic",
            _ => NAMES.iter().find(|(_, op)| *op == self).map_or("?", |(name, _)| name),
        }
    }

    /// The primitive of that name, if it has no payload.
    pub fn named(name: &str) -> Option<Op> {
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, op)| *op)
    }

    /// Whether the result in a lane follows from the arguments in that lane, so that
    /// [`Graph::apply`](super::Graph::apply) computes it.
    pub fn is_lane_local(self) -> bool {
        !matches!(
            self,
            Op::Input(_)
                | Op::Var { .. }
                | Op::Unspecified { .. }
                | Op::Bound { .. }
                | Op::LaneId
                | Op::LaneBit
                | Op::Ballot
                | Op::Shuffle
                | Op::Load(_)
                | Op::Store(_)
                | Op::Atomic(_)
                | Op::After
        )
    }

    /// Whether it is lane-local and the hardware is known to give the emulator's result, so that it may be folded.
    pub fn is_exact(self) -> bool {
        self.is_lane_local() && !matches!(self, Op::Approx(_) | Op::Opaque | Op::Dot(Dot { unconfirmed: Some(_), .. }))
    }

    /// Whether its last argument is a rounding direction.
    pub fn takes_rounding(self) -> bool {
        use Op::*;
        matches!(
            self,
            FAdd | FMul
                | Fma
                | FmaOdd
                | FDiv
                | FSqrt
                | FScale
                | FRound
                | FConvert
                | FromSigned
                | FromUnsigned
                | Approx(_)
        )
    }

    /// Whether the hardware computes it exactly, and can have to round a result that is below the normal range.
    pub fn can_underflow(self) -> bool {
        matches!(self, Op::FMul | Op::Fma | Op::FScale | Op::FConvert)
    }

    /// Whether its two arguments can be exchanged without changing a bit of the result.
    pub fn commutes(self) -> bool {
        matches!(self, Op::And | Op::Or | Op::Xor | Op::Add | Op::Mul | Op::Eq | Op::FEq)
    }
}
