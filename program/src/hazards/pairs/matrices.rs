//! The pairs that need wait states around the matrix cores and the dot products.

use waveproof_semantics::Run;
use waveproof_semantics::isa::Field;

use super::Gap::{ByPasses, States};
use super::Registers::{Exec, Vector};
use super::{Pair, Side, any, pair};
use crate::hazards::kinds::*;
use crate::hazards::node::Node;

const MANUAL: &str = "CDNA2 manual, 7.2; CDNA3 manual, 7.5; CDNA4 manual, 7.6";
const WITH_LLVM: &str =
    "CDNA2 manual, 7.2; CDNA3 manual, 7.5; CDNA4 manual, 7.6; LLVM's `checkMAIHazards90A` and `checkMAIVALUHazards`";

/// The wait states that differ between chips. An array has them for 2, 4, 8 and 16 passes.
pub(in crate::hazards) struct Latencies {
    /// From an XDL result to the accumulator of an XDL instruction, and of another matrix instruction.
    pub(in crate::hazards) xdl_to_xdl: [u8; 4],
    pub(in crate::hazards) xdl_to_gemm: [u8; 4],
    /// From an XDL result to any other use.
    pub(in crate::hazards) xdl_result: [u8; 4],
    /// From a product of 16 by 16 doubles to an accumulator, and to any other read by the VALU.
    pub(in crate::hazards) double_accumulator: u8,
    pub(in crate::hazards) double_result: u8,
    /// Whether a result goes straight on as the accumulator of any product, even a short one or one of other passes.
    pub(in crate::hazards) always_forwards: bool,
}

/// The registers that a product adds to. A sparse one has them as its result, and an index as its third source.
fn accumulator(node: &Node<'_>) -> Option<Run> {
    let read = |field| node.effects.touches().iter().find(|touch| touch.reads && touch.field == Some(field));
    read(Field::Dst).or(read(Field::Src2)).map(|touch| touch.run)
}

fn result(node: &Node<'_>) -> Run {
    node.effects.writes().next().unwrap_or_default()
}

fn accumulates(first: &Node<'_>, second: &Node<'_>) -> bool {
    accumulator(second).is_some_and(|run| run.shared(result(first)).is_some())
}

/// Whether the second reads the result of the first, if at all, only to add to it.
pub(super) fn only_accumulates(first: &Node<'_>, second: &Node<'_>) -> bool {
    let readers = second.effects.touches().iter().filter(|it| it.reads && it.run.shared(result(first)).is_some());
    readers.count() == usize::from(accumulates(first, second))
}

/// Whether the result goes straight on as the accumulator: the same registers, and as many passes.
fn is_forwarded(first: &Node<'_>, second: &Node<'_>) -> bool {
    accumulator(second) == Some(result(first)) && first.passes == second.passes
}

/// Whether the two multiply equally many values of a row. One that takes twice as many reads its accumulator later.
fn is_as_deep(first: &Node<'_>, second: &Node<'_>) -> bool {
    let depth = |node: &Node<'_>| {
        let factors = node.effects.touches().iter().filter(|touch| touch.field == Some(Field::Src0));
        factors.map(|touch| touch.run.len() > 2).next()
    };
    depth(first) == depth(second)
}

fn overlaps(first: &Node<'_>, second: &Node<'_>) -> bool {
    accumulates(first, second) && !is_forwarded(first, second)
}

fn straddles(first: &Node<'_>, second: &Node<'_>) -> bool {
    accumulates(first, second) && accumulator(second) != Some(result(first))
}

fn is_factor(first: &Node<'_>, second: &Node<'_>) -> bool {
    !only_accumulates(first, second)
}

fn is_other_opcode(first: &Node<'_>, second: &Node<'_>) -> bool {
    first.instruction.opcode() != second.instruction.opcode()
}

const fn writes(kinds: Kinds) -> Side {
    any(kinds).writing(Vector)
}

const fn reads(kinds: Kinds) -> Side {
    any(kinds).reading(Vector)
}

const fn accumulator_row(sides: [Side; 2], gap: super::Gap, always_forwards: bool) -> Pair {
    let about = "a matrix product adds to registers that another is still writing";
    pair("matrix-accumulator", about, WITH_LLVM, sides, gap).when(if always_forwards { straddles } else { overlaps })
}

const fn factor_row(first: Kinds, gap: super::Gap) -> Pair {
    let about = "a matrix product has a factor or an index that another is still writing";
    pair("matrix-factor", about, WITH_LLVM, [writes(first), reads(MFMA)], gap).when(is_factor)
}

const fn result_row(first: Kinds, second: Side, gap: super::Gap) -> Pair {
    let about = "registers are used that a matrix product is still writing";
    pair("matrix-result", about, WITH_LLVM, [writes(first), second.except(MFMA)], gap)
}

pub(in crate::hazards) const fn rows(latencies: Latencies) -> [Pair; 26] {
    let Latencies { xdl_to_xdl, xdl_to_gemm, xdl_result, double_accumulator, double_result, always_forwards } =
        latencies;
    let (gemm, user) = (reads(SGEMM | DGEMM), any(VALU | MEMORY).using(Vector));
    [
        pair(
            "valu-matrix",
            "a matrix product reads a register that the VALU has just written",
            MANUAL,
            [writes(VALU).except(MFMA | DOT), reads(MFMA)],
            States(2),
        ),
        pair(
            "exec-matrix",
            "a matrix product runs soon after the VALU wrote EXEC",
            MANUAL,
            [any(VALU).writing(Exec), any(MFMA)],
            States(4),
        ),
        pair(
            "dot-result",
            "the result of a dot product is used at once by another kind of instruction",
            MANUAL,
            [writes(DOT), user],
            States(3),
        )
        .when(is_other_opcode),
        pair(
            "dot-factor",
            "a dot product has the result of the one just before as a factor",
            MANUAL,
            [writes(DOT), reads(DOT).at(&[Field::Src0, Field::Src1])],
            States(3),
        )
        .when(|first, second| !is_other_opcode(first, second)),
        pair(
            "matrix-chain",
            "a short matrix product adds to the result of the one just before",
            WITH_LLVM,
            [writes(XDL | SGEMM), reads(MFMA)],
            ByPasses([if always_forwards { 0 } else { 2 }, 0, 0, 0]),
        )
        .when(is_forwarded),
        pair(
            "matrix-chain",
            "a short matrix product adds to the result of the one just before",
            MANUAL,
            [writes(DGEMM4), reads(DGEMM4)],
            States(4),
        )
        .when(is_forwarded),
        pair(
            "matrix-mixed-chain",
            "a matrix product adds to the result of one of another depth, which is not forwarded",
            "LLVM's pull request 218363",
            [writes(XDL), reads(XDL)],
            ByPasses([3, 5, 9, 17]),
        )
        .when(|first, second| is_forwarded(first, second) && !is_as_deep(first, second)),
        accumulator_row([writes(XDL), reads(XDL)], ByPasses(xdl_to_xdl), always_forwards),
        accumulator_row([writes(XDL), gemm], ByPasses(xdl_to_gemm), always_forwards),
        accumulator_row([writes(SGEMM), gemm], ByPasses([2, 4, 8, 16]), always_forwards),
        accumulator_row([writes(DGEMM4), gemm], States(4), always_forwards),
        accumulator_row([writes(DGEMM16), gemm], States(double_accumulator), always_forwards),
        factor_row(XDL, ByPasses(xdl_result)),
        factor_row(SGEMM, ByPasses([4, 6, 10, 18])),
        factor_row(DGEMM4, States(6)),
        factor_row(DGEMM16, States(double_result)),
        result_row(XDL, user, ByPasses(xdl_result)),
        result_row(SGEMM, user, ByPasses([4, 6, 10, 18])),
        result_row(DGEMM4, reads(VALU), States(6)),
        result_row(DGEMM4, writes(VALU | MEMORY), States(6)),
        result_row(DGEMM4, reads(MEMORY), States(9)),
        result_row(DGEMM16, reads(VALU), States(double_result)),
        result_row(DGEMM16, writes(VALU | MEMORY), States(11)),
        result_row(DGEMM16, reads(MEMORY), States(18)),
        pair(
            "matrix-overwrite",
            "an accumulator is overwritten that a matrix product is still reading",
            WITH_LLVM,
            [reads(XDL).at(&[Field::Src2]), writes(VALU | MEMORY).except(MFMA)],
            ByPasses([1, 3, 7, 15]),
        ),
        pair(
            "double-matrix-fma",
            "a multiply-add of doubles runs just after a matrix product of doubles",
            "LLVM's `checkMAIVALUHazards`",
            [any(DGEMM), any(FMA64)],
            States(2),
        ),
    ]
}

const FIRST_CORES: &str = "CDNA1 manual, 7.2; LLVM's `checkMAIHazards908`";

const fn first_cores(name: &'static str, about: &'static str, sides: [Side; 2], gap: super::Gap) -> Pair {
    pair(name, about, FIRST_CORES, sides, gap)
}

/// The first matrix cores have their accumulators in a file that only they and two moves can reach.
pub(in crate::hazards) const SEPARATE_FILE: &[Pair] = {
    let (product, moved) =
        ("registers are used that a matrix product is still writing", "an AGPR is read just after it was set");
    let (factors, addend): (&[Field], &[Field]) = (&[Field::Src0, Field::Src1], &[Field::Src2]);
    &[
        first_cores(
            "valu-matrix",
            "the matrix cores read a register that the VALU has just written",
            [writes(VALU).except(MFMA | ACC_WRITE), reads(MFMA | ACC_WRITE)],
            States(2),
        ),
        first_cores(
            "exec-matrix",
            "the matrix cores run soon after the VALU wrote EXEC",
            [any(VALU).writing(Exec), any(MFMA | ACC_WRITE)],
            States(4),
        ),
        first_cores("matrix-accumulator", product, [writes(MFMA), reads(MFMA).at(addend)], States(2)).when(straddles),
        first_cores("matrix-factor", product, [writes(MFMA), reads(MFMA).at(factors)], States(4)),
        first_cores("matrix-result", product, [writes(MFMA), reads(ACC_READ)], ByPasses([4, 6, 10, 18])),
        first_cores("matrix-result", product, [writes(MFMA), writes(ACC_WRITE)], ByPasses([1, 3, 7, 15])),
        first_cores(
            "matrix-overwrite",
            "an accumulator is overwritten that a matrix product is still reading",
            [reads(MFMA).at(addend), writes(ACC_WRITE)],
            ByPasses([0, 1, 5, 13]),
        ),
        first_cores("agpr-write", moved, [writes(ACC_WRITE), reads(MFMA).at(addend)], States(1)),
        first_cores("agpr-write", moved, [writes(ACC_WRITE), reads(MFMA).at(factors)], States(3)),
        first_cores("agpr-write", moved, [writes(ACC_WRITE), reads(ACC_READ)], States(3)),
        first_cores(
            "agpr-read",
            "a memory instruction reads a VGPR that has just come from an AGPR",
            [writes(ACC_READ), reads(MEMORY)],
            States(2),
        ),
    ]
};
