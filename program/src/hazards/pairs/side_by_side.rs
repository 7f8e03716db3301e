//! The pairs of CDNA5, which runs other instructions beside a transcendental function or a matrix product, and does not
//! check what they depend on.

use waveproof_semantics::isa::Field;

use super::Gap::{Counted, States, Valus};
use super::Registers::{Any, Vector};
use super::{Pair, Side, any, pair};
use crate::hazards::Counter;
use crate::hazards::kinds::*;

const TRANS_SOURCE: &str = "CDNA5 manual, 5.7.2; LLVM's `fixVALUTransCoexecutionHazards`";
const WMMA_SOURCE: &str = "CDNA5 manual, 7.12.1; LLVM's `fixWMMACoexecutionHazards`";
const OTHER_VALU: Side = any(VALU).except(WMMA | TRANS);

/// The rows of one kind of product, beside which so many VALU instructions can run.
const fn products(first: Side, valus: u8) -> [Pair; 3] {
    [
        pair(
            "wmma-factor",
            "a matrix product has a factor or an index that another is still writing",
            WMMA_SOURCE,
            [first.writing(Vector), any(DENSE | SPARSE).reading(Vector)],
            Valus(valus + 1),
        )
        .when(|first, second| !super::matrices::only_accumulates(first, second)),
        pair(
            "wmma-result",
            "the VALU uses registers that a matrix product is still writing",
            WMMA_SOURCE,
            [first.writing(Vector), OTHER_VALU.using(Vector)],
            Valus(valus),
        ),
        pair(
            "wmma-source",
            "the VALU overwrites a factor that a matrix product is still reading",
            WMMA_SOURCE,
            [first.reading(Vector).at(&[Field::Src0, Field::Src1]), OTHER_VALU.writing(Vector)],
            Valus(valus),
        ),
    ]
}

pub(in crate::hazards) const PRODUCTS: &[Pair] = [
    products(any(DENSE).except(SLOW), 4),
    products(any(DENSE).also(SLOW), 8),
    products(any(SPARSE).except(SLOW), 2),
    products(any(SPARSE).also(SLOW), 4),
]
.as_flattened();

pub(in crate::hazards) const ROWS: &[Pair] = &[
    super::states::CMPX_PERMLANE,
    pair(
        "trans-result",
        "the VALU reads the result of a transcendental function at once",
        TRANS_SOURCE,
        [any(TRANS).writing(Vector), OTHER_VALU.reading(Vector)],
        Valus(1),
    ),
    pair(
        "trans-source",
        "the VALU overwrites the source of a transcendental function at once",
        TRANS_SOURCE,
        [any(TRANS).reading(Vector), OTHER_VALU.writing(Vector)],
        Valus(1),
    ),
    pair(
        "mode-banks",
        "the banks of VGPRs are set just after MODE was",
        "CDNA5 manual, 5.7.2",
        [any(SETREG), any(SETS_BANKS)],
        States(1),
    )
    .when(|first, _| first.instruction.get(Field::Simm16) & 0x3f == 1),
    pair(
        "replay-source",
        "a register is overwritten that a memory instruction needs if it is replayed",
        "CDNA5 manual, 5.7; LLVM's `SIInsertWaitcnts`",
        [any(VMEM | SMEM).reading(Any), any(SALU | VALU | DS).writing(Any)],
        Counted(Counter::X),
    )
    .disputed(),
];
