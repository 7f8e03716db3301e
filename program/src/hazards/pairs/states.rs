//! The pairs that need wait states or another instruction between them, other than those of the matrix cores.

use waveproof_semantics::isa::Field;

use super::Gap::{AtLowPriority, OtherThan, States, Valu};
use super::Registers::{Any, Exec, M0, Scalar, Vcc, VccOrExec, Vector};
use super::{Pair, any, pair};
use crate::hazards::kinds::*;
use crate::hazards::node::Node;

const MANUAL: &str = "Vega and CDNA1 to CDNA4 manuals, 4.5";

/// The numbers of hardware registers, and the bit of MODE that skips vector instructions.
const MODE: u32 = 1;
const STATUS: u32 = 2;
const TRAPSTS: u32 = 3;
const STATE_PRIV: u32 = 4;
const VSKIP: u32 = 28;

fn register(node: &Node<'_>) -> u32 {
    node.instruction.get(Field::Simm16) & 0x3f
}

fn sets_vskip(node: &Node<'_>) -> bool {
    let (low, width) = (node.instruction.get(Field::Simm16) >> 6 & 31, (node.instruction.get(Field::Simm16) >> 11) + 1);
    register(node) == MODE && (low..low + width).contains(&VSKIP)
}

fn has_offset_register(node: &Node<'_>) -> bool {
    node.effects.touches().iter().any(|touch| touch.field == Some(Field::Soffset))
}

/// For chips whose hardware checks few dependencies between its units.
pub(in crate::hazards) const UNCHECKED: &[Pair] = &[
    pair(
        "setreg",
        "a hardware register is read or set just after it was set",
        MANUAL,
        [any(SETREG), any(GETREG | SETREG)],
        States(2),
    )
    .when(|first, second| register(first) == register(second)),
    pair("vskip-getreg", "MODE is read just after `s_setvskip`", MANUAL, [any(SETVSKIP), any(GETREG)], States(2))
        .when(|_, second| register(second) == MODE),
    pair(
        "vskip-vector",
        "a vector instruction runs just after MODE's VSKIP was set",
        MANUAL,
        [any(SETREG), any(VALU | MEMORY)],
        States(2),
    )
    .when(|first, _| sets_vskip(first)),
    pair("trapsts-rfe", "a trap handler returns just after it set TRAPSTS", MANUAL, [any(SETREG), any(RFE)], States(1))
        .when(|first, _| register(first) == TRAPSTS),
    pair(
        "valu-zero-flag",
        "the VALU reads VCCZ or EXECZ soon after it wrote VCC or EXEC",
        MANUAL,
        [any(VALU).writing(VccOrExec), any(READS_ZERO_FLAG).reading(VccOrExec).by_name()],
        States(5),
    ),
    pair(
        "valu-lane-select",
        "a lane is chosen by an SGPR that the VALU has just written",
        "CDNA3 and CDNA4 manuals, 4.5; LLVM's `checkRWLaneHazards`",
        [any(VALU).writing(Scalar), any(READLANE | WRITELANE).reading(Scalar).at(&[Field::Src1])],
        States(4),
    ),
    pair(
        "valu-div-fmas",
        "`v_div_fmas` reads VCC soon after the VALU wrote it",
        MANUAL,
        [any(VALU).writing(Vcc), any(DIV_FMAS).reading(Vcc)],
        States(4),
    ),
    pair(
        "valu-sgpr-vmem",
        "a vector memory instruction reads an SGPR that the VALU has just written",
        MANUAL,
        [any(VALU).writing(Scalar), any(VMEM).reading(Scalar)],
        States(5),
    ),
    pair(
        "salu-m0",
        "M0 is used just after the SALU wrote it",
        "CDNA3 and CDNA4 manuals, 4.5; LLVM's `checkReadM0Hazards`",
        [any(SALU).writing(M0), any(TAKES_M0).except(BUFFER)],
        States(1),
    ),
    pair(
        "salu-m0-buffer",
        "a buffer load into LDS uses M0 just after the SALU wrote it",
        "LLVM's `checkReadM0Hazards`",
        [any(SALU).writing(M0), any(TAKES_M0).also(BUFFER)],
        States(1),
    )
    .disputed(),
    pair(
        "valu-dpp",
        "a DPP instruction reads a VGPR that the VALU has just written",
        MANUAL,
        [any(VALU).writing(Vector), any(DPP).reading(Vector).at(&[Field::Src0])],
        States(2),
    ),
    pair(
        "valu-dpp-unmoved",
        "a DPP instruction uses a VGPR that the VALU has just written, though only in the same lane",
        "CDNA3 and CDNA4 manuals, 4.5; LLVM's `checkDPPHazards`",
        [any(VALU | MEMORY).writing(Vector), any(DPP).using(Vector).at(&[Field::Src1, Field::Src2, Field::Dst])],
        States(2),
    )
    .disputed(),
    pair(
        "exec-dpp",
        "a DPP instruction runs soon after the VALU wrote EXEC",
        MANUAL,
        [any(VALU).writing(Exec), any(DPP)],
        States(5),
    ),
];

/// One more of those, before CDNA3.
pub(in crate::hazards) const EARLY: &[Pair] = &[pair(
    "store-data",
    "the VALU overwrites the data of a wide store that has yet to read them",
    MANUAL,
    [any(WIDE_STORE).reading(Vector).at(&[Field::Data0]), any(VALU).writing(Vector)],
    States(1),
)
.when(|first, _| !has_offset_register(first))];

/// More of those, from CDNA3 on.
pub(in crate::hazards) const LATE: &[Pair] = &[
    pair(
        "store-data",
        "the VALU overwrites the data of a wide store that has yet to read them",
        "CDNA3 and CDNA4 manuals, 4.5",
        [any(WIDE_STORE).reading(Vector).at(&[Field::Data0]), any(VALU).writing(Vector)],
        States(2),
    )
    .when(|first, _| !has_offset_register(first)),
    pair(
        "store-data-offset",
        "the VALU overwrites the data of a wide store with an offset in an SGPR",
        "LLVM's pull request 197267, measured on gfx950; the manuals exempt such a store",
        [any(WIDE_STORE).reading(Vector).at(&[Field::Data0]), any(VALU).writing(Vector)],
        States(1),
    )
    .when(|first, _| has_offset_register(first)),
    pair(
        "valu-sgpr-valu",
        "the VALU reads an SGPR that it has just written",
        "CDNA3 and CDNA4 manuals, 4.5; LLVM's `checkVALUHazards`",
        [any(VALU).writing(Scalar), any(VALU).reading(Scalar).by_name()],
        States(2),
    )
    .when(|first, second| !is_mask(first, second)),
    pair(
        "valu-mask-valu",
        "the VALU reads a carry or a lane mask that it has just written",
        "LLVM's `checkVALUHazards`; the manuals ask no wait for a carry",
        [any(VALU).writing(Scalar), any(TAKES_MASK).except(DIV_FMAS).reading(Scalar).at(&[Field::Src2])],
        States(2),
    )
    .disputed(),
    pair(
        "exec-lane",
        "a lane is read or written soon after the VALU wrote EXEC",
        "CDNA3 and CDNA4 manuals, 4.5; LLVM's `checkVALUHazards`",
        [any(VALU).writing(Exec), any(READLANE | WRITELANE)],
        States(4),
    ),
    pair(
        "valu-readlane",
        "a lane is read from a VGPR that the VALU has just written",
        "CDNA3 and CDNA4 manuals, 4.5",
        [any(VALU).writing(Vector), any(READLANE).reading(Vector)],
        States(1),
    ),
    pair(
        "shifted-result",
        "the VALU uses a register just after it shifted a result into a part of it",
        "CDNA3 and CDNA4 manuals, 4.5; LLVM's `getDstSelForwardingOperand`",
        [any(SHIFTED).writing(Vector), any(VALU).reading(Vector).or_keeping()],
        States(1),
    ),
    pair(
        "shifted-overwrite",
        "the VALU overwrites a register just after it shifted a result into a part of it",
        "LLVM's `consumesDstSelForwardingOperand`",
        [any(SHIFTED).writing(Vector), any(VALU).writing(Vector)],
        States(1),
    )
    .when(|first, second| !second.effects.reads().any(|run| first.effects.writes().any(|it| it.shared(run).is_some())))
    .disputed(),
    pair(
        "fp4-result",
        "the VALU uses a register just after it converted to 4-bit floats in it",
        "LLVM's `getDstSelForwardingOperand`",
        [any(TO_FP4).except(SHIFTED).writing(Vector), any(VALU).using(Vector)],
        States(1),
    )
    .disputed(),
    pair(
        "trans-result",
        "the VALU reads the result of a transcendental function at once",
        "CDNA3 and CDNA4 manuals, 4.5; LLVM's `checkVALUHazards`",
        [any(TRANS).writing(Vector), any(VALU).except(TRANS).reading(Vector)],
        States(1),
    ),
    pair(
        "cmpx-permlane",
        "lanes are exchanged soon after `v_cmpx`",
        "CDNA4 manual, 4.5",
        [any(CMPX), any(PERMLANE)],
        States(4),
    ),
    pair(
        "valu-permlane",
        "lanes are exchanged in a VGPR that the VALU has just written",
        "CDNA4 manual, 4.5",
        [any(VALU).writing(Vector), any(PERMLANE).reading(Vector)],
        States(2),
    ),
];

/// Whether the second reads what the first wrote only as a carry or a lane mask.
fn is_mask(first: &Node<'_>, second: &Node<'_>) -> bool {
    let is_written = |run| first.effects.writes().any(|written| written.shared(run).is_some());
    let mut read = second.effects.touches().iter().filter(|it| it.reads && it.field.is_some() && !it.run.is_vector());
    second.is(TAKES_MASK)
        && !second.is(DIV_FMAS)
        && read.all(|touch| touch.field == Some(Field::Src2) || !is_written(touch.run))
}

const REPLAY: &str = "LLVM's `checkSoftClauseHazards`";

/// For code that runs with XNACK on. After a page fault, a run of memory instructions starts again from its first.
pub(in crate::hazards) const REPLAYED: &[Pair] = &[
    pair(
        "replay-scalar",
        "a run of scalar loads overwrites a register that it needs if it is replayed",
        REPLAY,
        [any(SMEM), any(SMEM)],
        OtherThan(SMEM),
    )
    .when(overwrites_input),
    pair(
        "replay-vector",
        "a run of vector loads overwrites a register that it needs if it is replayed",
        REPLAY,
        [any(VMEM), any(VMEM)],
        OtherThan(VMEM),
    )
    .when(overwrites_input),
];

fn overwrites_input(first: &Node<'_>, second: &Node<'_>) -> bool {
    let both = || first.effects.touches().iter().chain(second.effects.touches()).filter(|it| Any.has(it.run));
    let is_read = |run| both().any(|other| other.reads && other.run.shared(run).is_some());
    first.effects.writes().next().is_some() && both().any(|touch| touch.writes && is_read(touch.run))
}

pub(super) const CMPX_PERMLANE: Pair = pair(
    "cmpx-permlane",
    "`v_permlane` is the next VALU instruction after `v_cmpx`",
    "LLVM's `fixVcmpxPermlaneHazards`",
    [any(CMPX), any(PERMLANE)],
    Valu { or_nop: false },
);

/// For chips whose hardware checks nearly all of them.
pub(in crate::hazards) const CHECKED: &[Pair] = &[
    CMPX_PERMLANE,
    pair(
        "wmma-factor",
        "a matrix product has the result of the one just before as a factor or an index",
        "RDNA3.5 manual, 7.9.1; RDNA4 manual, 7.12.1",
        [any(WMMA).writing(Vector), any(WMMA).reading(Vector).at(&[Field::Src0, Field::Src1, Field::Src2])],
        Valu { or_nop: true },
    )
    .when(|first, second| !super::matrices::only_accumulates(first, second)),
    pair(
        "dealloc",
        "the message that frees the VGPRs has no `s_nop` before it",
        "LLVM's `requiresNopBeforeDeallocVGPRs`",
        [any(ANY).except(S_NOP), any(DEALLOC)],
        States(1),
    ),
];

/// Compilers lower the wave's priority after its exports on these chips. That they do so is not checked, only that
/// the wave then stays low for long enough.
pub(in crate::hazards) const EXPORT_PRIORITY: &[Pair] = &[pair(
    "export-priority",
    "a wave that has lowered its priority after an export goes on too soon",
    "LLVM's `fixRequiredExportPriority`",
    [any(EXPORT), any(ANY).except(S_NOP | WAITS)],
    AtLowPriority(2),
)];

pub(in crate::hazards) const STATE_READ: &[Pair] = &[pair(
    "state-getreg",
    "the wave's state is read just after `s_setprio` or `s_sethalt`",
    "RDNA4 and CDNA5 manuals, 5.7.2",
    [any(SETS_STATE), any(GETREG)],
    States(1),
)
.when(|_, second| matches!(register(second), STATUS | STATE_PRIV))];
