//! The pairs that need a wait on one of the counters of `s_wait_alu`, and the waits that the hardware makes itself.

use waveproof_semantics::isa::{FIRST_VGPR, Field};

use super::Gap::{Counted, Delayed, Drained, DrainedOrDelayed, Settled, Unforwarded};
use super::Registers::{Data, Sgpr, Vcc, Vector};
use super::{Interlock, Pair, any, pair};
use crate::hazards::Counter::{self, SaSdst, VaSdst, VaVcc, VaVdst, VmVsrc};
use crate::hazards::kinds::*;
use crate::hazards::node::Node;

const fn interlock(unit: Kinds, kinds: Kinds, counter: Counter) -> Interlock {
    Interlock { unit, kinds, counter }
}

/// From LLVM's `GCNHazardRecognizer` and `AMDGPUWaitSGPRHazards`, and from `parse_depctr_wait` in Mesa's ACO.
pub(in crate::hazards) const INTERLOCKS: &[Interlock] = &[
    interlock(ANY, MEMORY | EXPORT, VaVdst),
    interlock(ANY, VALU | EXPORT, VmVsrc),
    interlock(ANY, VMEM | SMEM, SaSdst),
    interlock(ANY, VMEM | SMEM, VaSdst),
    interlock(ANY, VMEM | SMEM, VaVcc),
    interlock(SALU, ON_SGPR, VaSdst),
    interlock(SALU, ON_VCC, VaVcc),
];

pub(in crate::hazards) const PARAMETER_LOADS: &[Pair] = &[
    pair(
        "valu-parameter",
        "a parameter load overwrites a VGPR that the VALU may still be using",
        "RDNA3, RDNA3.5 and RDNA4 manuals, 12.2.1.2",
        [any(VALU).except(EXPERT).using(Vector), any(LDSDIR).writing(Vector)],
        Counted(VaVdst),
    ),
    pair(
        "memory-parameter",
        "a parameter load overwrites a VGPR that a memory instruction has yet to read",
        "RDNA3, RDNA3.5 and RDNA4 manuals, 12.2.1.2",
        [any(MEMORY).except(EXPERT).reading(Vector), any(LDSDIR).writing(Vector)],
        Counted(VmVsrc),
    ),
];

pub(in crate::hazards) const TRANS_USE: &[Pair] = &[pair(
    "trans-use",
    "the VALU reads the result of a transcendental function too soon",
    "LLVM's `fixVALUTransUseHazard`",
    [any(TRANS).writing(Vector), any(VALU).reading(Vector)],
    Settled { valus: 6, transcendentals: 2 },
)];

pub(in crate::hazards) const DUAL_PARITY: &[Pair] = &[pair(
    "dual-parity",
    "a dual-issue pair reads a fresh result, and the same source of its other half is as even or as odd",
    "LLVM's pull request 220348",
    [any(VALU).writing(Vector), any(DUAL).reading(Vector).at(&[Field::Src0, Field::Src1])],
    Delayed(2),
)
.when(shares_parity)];

fn shares_parity(first: &Node<'_>, second: &Node<'_>) -> bool {
    let Some(halves) = second.instruction.halves() else { return false };
    [Field::Src0, Field::Src1].into_iter().any(|field| {
        let [x, y] = halves.map(|half| half.get(field));
        let sources = second.effects.touches().iter().filter(|it| it.field == Some(field) && it.run.is_vector());
        let is_fresh = |run| first.effects.writes().any(|written| written.shared(run).is_some());
        let are_vgprs = x.min(y) >= FIRST_VGPR && sources.clone().count() == 2;
        are_vgprs && x != y && x % 2 == y % 2 && sources.into_iter().any(|touch| is_fresh(touch.run))
    })
}

const MASK: &str = "an SGPR that the VALU read as a lane mask is written and then read again";
const MASK_SOURCE: &str = "LLVM's `fixVALUMaskWriteHazard`";

/// For wave64 on chips that run it in two halves.
pub(in crate::hazards) const TWO_HALVES: &[Pair] = &[
    pair(
        "partial-forwarding",
        "the VALU reads two fresh results, and EXEC changed between them",
        "LLVM's `fixVALUPartialForwardingHazard`",
        [any(VALU).writing(Vector), any(VALU).reading(Vector)],
        Unforwarded,
    ),
    pair(
        "mask-write",
        MASK,
        MASK_SOURCE,
        [any(SALU).except(CALL).writing(Data).exposed(), any(SALU | VALU).reading(Data)],
        Drained(SaSdst),
    ),
    pair(
        "mask-write",
        MASK,
        MASK_SOURCE,
        [any(VALU).writing(Sgpr).exposed(), any(VALU).reading(Sgpr)],
        DrainedOrDelayed(VaSdst),
    ),
    pair(
        "mask-write",
        MASK,
        MASK_SOURCE,
        [any(VALU).writing(Vcc).exposed(), any(VALU).reading(Vcc)],
        DrainedOrDelayed(VaVcc),
    ),
];

const REWRITE: &str = "an SGPR of a pair that the VALU has read is written and then read again";
const REWRITE_SOURCE: &str = "RDNA4 manual, 5.7";

pub(in crate::hazards) const SGPR_READS: &[Pair] = &[
    pair(
        "sgpr-rewrite",
        REWRITE,
        REWRITE_SOURCE,
        [any(SALU).except(CALL).writing(Data).exposed(), any(SALU | VALU).reading(Data)],
        Drained(SaSdst),
    ),
    pair(
        "sgpr-rewrite",
        REWRITE,
        REWRITE_SOURCE,
        [any(VALU).writing(Sgpr).exposed(), any(VALU).reading(Sgpr)],
        Drained(VaSdst),
    ),
    pair(
        "sgpr-rewrite",
        REWRITE,
        REWRITE_SOURCE,
        [any(VALU).writing(Vcc).exposed(), any(VALU).reading(Vcc)],
        Drained(VaVcc),
    ),
];

const OTHER_UNITS: Kinds = MEMORY | EXPORT | LDSDIR;

/// In expert scheduling mode the hardware no longer orders the VALU and memory instructions by their VGPRs.
pub(in crate::hazards) const EXPERT_MODE: &[Pair] = &[
    pair(
        "expert-result",
        "in expert mode, a memory instruction uses a VGPR that the VALU may still be writing",
        "LLVM's `SIInsertWaitcnts`",
        [any(VALU).also(EXPERT).writing(Vector), any(OTHER_UNITS).using(Vector)],
        Counted(VaVdst),
    ),
    pair(
        "expert-valu-source",
        "in expert mode, a load overwrites a VGPR that the VALU may still be reading",
        "LLVM's `SIInsertWaitcnts`; pull request 1793 of ROCm's LLVM",
        [any(VALU).also(EXPERT).reading(Vector), any(OTHER_UNITS).writing(Vector)],
        Counted(VaVdst),
    ),
    pair(
        "expert-memory-source",
        "in expert mode, a VGPR is overwritten that a memory instruction has yet to read",
        "LLVM's `SIInsertWaitcnts`",
        [any(MEMORY).also(EXPERT).reading(Vector), any(VALU | OTHER_UNITS).writing(Vector)],
        Counted(VmVsrc),
    ),
];
