//! The pairs that RDNA1's hardware should keep apart and does not.

use waveproof_semantics::isa::Field;

use super::Gap::{AcrossBranch, States, Until};
use super::Registers::{Data, Exec, Scalar};
use super::{Pair, any, pair};
use crate::hazards::Counter::{Lgkm, SaSdst, VmVsrc};
use crate::hazards::Traffic;
use crate::hazards::kinds::*;
use crate::hazards::node::Node;

const ACROSS: &str = "LDS and vector memory are used on the two sides of a branch";
const ACROSS_SOURCE: &str = "LLVM's `fixLdsBranchVmemWARHazard`";

fn neither_is_flat(first: &Node<'_>, second: &Node<'_>) -> bool {
    [first, second].iter().all(|node| !matches!(node.traffic, Some(Traffic::FlatLoad | Traffic::FlatStore)))
}

pub(in crate::hazards) const ROWS: &[Pair] = &[
    super::states::CMPX_PERMLANE,
    pair(
        "memory-scalar-write",
        "a scalar register is overwritten that a memory instruction has yet to read",
        "LLVM's `fixVMEMtoScalarWriteHazards`",
        [any(MEMORY).reading(Scalar), any(SALU | SMEM).writing(Scalar)],
        Until(VALU, VmVsrc),
    ),
    pair(
        "scalar-load-valu-write",
        "the VALU overwrites an SGPR that a scalar memory instruction has yet to read",
        "LLVM's `fixSMEMtoVectorWriteHazards`",
        [any(SMEM).reading(Data), any(VALU).writing(Data)],
        Until(SCALAR_WORK, Lgkm),
    ),
    pair(
        "exec-cmpx",
        "the VALU overwrites EXEC while a scalar instruction has yet to read it",
        "LLVM's `fixVcmpxExecWARHazard`",
        [any(SALU).reading(Exec), any(VALU).writing(Exec)],
        Until(VALU_TO_SGPR, SaSdst),
    ),
    pair("lds-branch-memory", ACROSS, ACROSS_SOURCE, [any(DS), any(VMEM)], AcrossBranch).when(neither_is_flat),
    pair("lds-branch-memory", ACROSS, ACROSS_SOURCE, [any(VMEM), any(DS)], AcrossBranch).when(neither_is_flat),
    pair(
        "image-buffer",
        "a buffer access with an odd offset in words comes just after a long image instruction",
        "LLVM's `checkNSAtoVMEMHazard`",
        [any(BUFFER), any(BUFFER)],
        States(1),
    )
    .when(|first, second| first.instruction.size() >= 16 && second.instruction.get(Field::Offset) & 6 != 0),
    pair(
        "atomic-denormals",
        "the handling of denormals is set just after a float atomic",
        "LLVM's `checkFPAtomicToDenormModeHazard`",
        [any(FLOAT_ATOMIC), any(SETS_DENORMALS)],
        States(3),
    )
    .disputed(),
];
