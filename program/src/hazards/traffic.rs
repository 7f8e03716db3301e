//! The first table: which counter each kind of memory traffic raises, and in what order it completes.
//!
//! A counter says how much is outstanding, and not what. But if an operation is outstanding, so is every later one in
//! its queue. So with *n* later operations in its queue, it is complete once the counter is down to *n*. Traffic
//! without a queue is known to be complete only at 0.

use super::Counter::{self, *};

/// What an instruction sends out of the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Traffic {
    /// A load from global, scratch, buffer or image memory, or an atomic that returns a value.
    VectorLoad,
    /// A store there, or an atomic that returns nothing.
    VectorStore,
    /// A load from there straight into LDS.
    LoadToLds,
    /// A store there straight from LDS.
    StoreFromLds,
    /// A copy of a tile, in either direction.
    Tile,
    /// A flat load, which has a part in LDS and a part in memory.
    FlatLoad,
    /// A flat store.
    FlatStore,
    /// An image sample or gather.
    Sample,
    /// A ray intersection.
    Ray,
    /// An invalidation of a vector cache.
    Invalidate,
    /// A write-back of a vector cache.
    WriteBack,
    /// Any LDS instruction.
    Lds,
    /// Any instruction on the global data share.
    Gds,
    /// Any scalar memory instruction.
    Scalar,
    /// A message, or a question to the barrier unit.
    Message,
    /// An export of a colour or a depth.
    ColorExport,
    /// An export of a position.
    PositionExport,
    /// Any other export.
    OtherExport,
    /// A parameter load or a direct load from LDS.
    Parameter,
}

/// Operations that complete in the order in which they were issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Queue {
    Vector,
    Stores,
    Samples,
    Rays,
    Lds,
    Gds,
    Colors,
    Positions,
    Primitives,
    Parameters,
    ToLds,
    FromLds,
}

/// The registers that are not to be touched while an operation counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Its results may be neither read nor written.
    Results,
    /// Its vector sources and EXEC may not be written.
    Sources,
}

/// One counter that one kind of traffic raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The traffic.
    pub traffic: Traffic,
    /// The counter.
    pub counter: Counter,
    /// What it completes in order with, if anything.
    pub queue: Option<Queue>,
    /// Which registers it keeps busy.
    pub guard: Guard,
    /// The later traffic that writes its results after this does, and so may have the same registers for them.
    pub writes_before: Option<Traffic>,
    /// Who says so.
    pub source: &'static str,
}

const fn any_order(traffic: Traffic, counter: Counter, source: &'static str) -> Row {
    Row { traffic, counter, queue: None, guard: Guard::Results, writes_before: None, source }
}

/// It is counted in order, though its registers may be written out of order.
const fn counted(traffic: Traffic, counter: Counter, queue: Queue, source: &'static str) -> Row {
    Row { queue: Some(queue), ..any_order(traffic, counter, source) }
}

const fn in_order(traffic: Traffic, counter: Counter, queue: Queue, source: &'static str) -> Row {
    Row { writes_before: Some(traffic), ..counted(traffic, counter, queue, source) }
}

/// The part of a flat load that goes to memory takes the same way as any other load.
const fn as_any_load(row: Row) -> Row {
    Row { writes_before: Some(Traffic::VectorLoad), ..row }
}

const fn reading(traffic: Traffic, queue: Queue, source: &'static str) -> Row {
    Row { guard: Guard::Sources, ..counted(traffic, Exp, queue, source) }
}

const CDNA: &str = "Vega and CDNA1 to CDNA4 manuals, 4.4";
const CDNA_FLAT: &str = "Vega and CDNA1 to CDNA4 manuals, 4.4; LLVM's `hasFlatLgkmVMemCountInOrder`";

/// All vector memory shares one counter, and flat instructions may leave either of theirs early.
pub(super) const SHARED: &[Row] = &[
    in_order(Traffic::VectorLoad, Vm, Queue::Vector, CDNA),
    in_order(Traffic::VectorStore, Vm, Queue::Vector, CDNA),
    in_order(Traffic::LoadToLds, Vm, Queue::Vector, CDNA),
    in_order(Traffic::Invalidate, Vm, Queue::Vector, "LLVM's `counterOutOfOrder`"),
    in_order(Traffic::WriteBack, Vm, Queue::Vector, "LLVM's pull request 178316"),
    as_any_load(any_order(Traffic::FlatLoad, Vm, CDNA_FLAT)),
    any_order(Traffic::FlatLoad, Lgkm, CDNA_FLAT),
    any_order(Traffic::FlatStore, Vm, CDNA_FLAT),
    any_order(Traffic::FlatStore, Lgkm, CDNA_FLAT),
    in_order(Traffic::Lds, Lgkm, Queue::Lds, CDNA),
    in_order(Traffic::Gds, Lgkm, Queue::Gds, CDNA),
    reading(Traffic::Gds, Queue::Gds, "LLVM's `updateByEvent`"),
    any_order(Traffic::Scalar, Lgkm, CDNA),
    any_order(Traffic::Message, Lgkm, CDNA),
    in_order(Traffic::Sample, Vm, Queue::Vector, CDNA),
    reading(Traffic::ColorExport, Queue::Colors, CDNA),
    reading(Traffic::PositionExport, Queue::Positions, CDNA),
    reading(Traffic::OtherExport, Queue::Primitives, CDNA),
];
pub(super) const SHARED_LIMITS: &[(Counter, u8)] = &[(Vm, 63), (Lgkm, 15), (Exp, 7)];

const RDNA3: &str = "RDNA1 and RDNA2 manuals, 4.4; RDNA3 and RDNA3.5 manuals, 5.6";
const RDNA3_VECTOR: &str = "RDNA1 and RDNA2 manuals, 4.4; RDNA3 and RDNA3.5 manuals, 5.6; LLVM's `counterOutOfOrder`";

/// Stores have a counter of their own.
pub(super) const STORES_APART: &[Row] = &[
    in_order(Traffic::VectorLoad, Vm, Queue::Vector, RDNA3),
    in_order(Traffic::Sample, Vm, Queue::Vector, RDNA3_VECTOR),
    in_order(Traffic::Ray, Vm, Queue::Vector, RDNA3_VECTOR),
    in_order(Traffic::LoadToLds, Vm, Queue::Vector, RDNA3),
    in_order(Traffic::VectorStore, Vs, Queue::Stores, RDNA3),
    as_any_load(counted(Traffic::FlatLoad, Vm, Queue::Vector, RDNA3_VECTOR)),
    counted(Traffic::FlatLoad, Lgkm, Queue::Lds, RDNA3_VECTOR),
    counted(Traffic::FlatStore, Vs, Queue::Stores, RDNA3_VECTOR),
    counted(Traffic::FlatStore, Lgkm, Queue::Lds, RDNA3_VECTOR),
    in_order(Traffic::Lds, Lgkm, Queue::Lds, RDNA3),
    in_order(Traffic::Gds, Lgkm, Queue::Gds, RDNA3),
    reading(Traffic::Gds, Queue::Gds, "LLVM's `updateByEvent`"),
    any_order(Traffic::Scalar, Lgkm, RDNA3),
    any_order(Traffic::Message, Lgkm, RDNA3),
    reading(Traffic::ColorExport, Queue::Colors, RDNA3),
    reading(Traffic::PositionExport, Queue::Positions, RDNA3),
    reading(Traffic::OtherExport, Queue::Primitives, RDNA3),
    in_order(Traffic::Parameter, Exp, Queue::Parameters, "RDNA3 and RDNA3.5 manuals, 12.2.1.2"),
];
pub(super) const STORES_APART_LIMITS: &[(Counter, u8)] = &[(Vm, 63), (Vs, 63), (Lgkm, 63), (Exp, 7)];

const RDNA4: &str = "RDNA4 manual, 5.7.1";

/// Each kind of traffic has a counter of its own.
pub(super) const SPLIT: &[Row] = &[
    counted(Traffic::VectorLoad, Load, Queue::Vector, RDNA4),
    counted(Traffic::LoadToLds, Load, Queue::Vector, RDNA4),
    counted(Traffic::Invalidate, Load, Queue::Vector, "RDNA4 manual, 5.7.1.2"),
    counted(Traffic::Sample, Sample, Queue::Samples, RDNA4),
    counted(Traffic::Ray, Bvh, Queue::Rays, RDNA4),
    counted(Traffic::VectorStore, Store, Queue::Stores, RDNA4),
    counted(Traffic::WriteBack, Store, Queue::Stores, "RDNA4 manual, 5.7.1.2"),
    counted(Traffic::FlatLoad, Load, Queue::Vector, "RDNA4 manual, 5.7.1.3"),
    counted(Traffic::FlatLoad, Ds, Queue::Lds, "RDNA4 manual, 5.7.1.3"),
    counted(Traffic::FlatStore, Store, Queue::Stores, "RDNA4 manual, 5.7.1.3"),
    counted(Traffic::FlatStore, Ds, Queue::Lds, "RDNA4 manual, 5.7.1.3"),
    in_order(Traffic::Lds, Ds, Queue::Lds, "RDNA4 manual, 5.7.1.4"),
    any_order(Traffic::Scalar, Km, "RDNA4 manual, 5.7.1.1"),
    any_order(Traffic::Message, Km, "RDNA4 manual, 5.7.1.6"),
    reading(Traffic::ColorExport, Queue::Colors, "RDNA4 manual, 5.7.1.5"),
    reading(Traffic::PositionExport, Queue::Positions, "RDNA4 manual, 5.7.1.5"),
    reading(Traffic::OtherExport, Queue::Primitives, "RDNA4 manual, 5.7.1.5"),
    in_order(Traffic::Parameter, Exp, Queue::Parameters, "RDNA4 manual, 12.2.1.2"),
];
pub(super) const SPLIT_LIMITS: &[(Counter, u8)] =
    &[(Load, 63), (Store, 63), (Sample, 63), (Bvh, 7), (Ds, 63), (Km, 31), (Exp, 7)];

const CDNA5: &str = "CDNA5 manual, 5.7.1";

/// The same without graphics, and with counters for copies to and from LDS.
pub(super) const SPLIT_WITH_COPIES: &[Row] = &[
    counted(Traffic::VectorLoad, Load, Queue::Vector, CDNA5),
    counted(Traffic::Invalidate, Load, Queue::Vector, CDNA5),
    counted(Traffic::VectorStore, Store, Queue::Stores, CDNA5),
    counted(Traffic::WriteBack, Store, Queue::Stores, CDNA5),
    counted(Traffic::FlatLoad, Load, Queue::Vector, CDNA5),
    counted(Traffic::FlatLoad, Ds, Queue::Lds, CDNA5),
    counted(Traffic::FlatStore, Store, Queue::Stores, CDNA5),
    counted(Traffic::FlatStore, Ds, Queue::Lds, CDNA5),
    in_order(Traffic::Lds, Ds, Queue::Lds, CDNA5),
    any_order(Traffic::Scalar, Km, CDNA5),
    any_order(Traffic::Message, Km, CDNA5),
    counted(Traffic::LoadToLds, Async, Queue::ToLds, "CDNA5 manual, 10.8"),
    counted(Traffic::StoreFromLds, Async, Queue::FromLds, "CDNA5 manual, 10.8"),
    any_order(Traffic::Tile, Tensor, "CDNA5 manual, 10.11"),
];
pub(super) const SPLIT_WITH_COPIES_LIMITS: &[(Counter, u8)] =
    &[(Load, 63), (Store, 63), (Ds, 63), (Km, 31), (Async, 63), (Tensor, 63), (X, 63)];

/// The counters of `s_wait_alu`.
pub(super) const DEPENDENCY_LIMITS: &[(Counter, u8)] =
    &[(VaVdst, 15), (VmVsrc, 7), (VaSdst, 7), (VaVcc, 1), (SaSdst, 1), (VaSsrc, 1), (Hold, 1)];
