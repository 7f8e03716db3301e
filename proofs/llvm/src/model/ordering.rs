//! Volatile and atomic accesses matter even where their results do not, and the prover sees only results.
//!
//! Machine code does not say which of its accesses those are. So where the IR has any, two compilations are held to
//! the same traffic: as many dwords loaded, stored and changed, in the same order, with the same cache maintenance.

use waveproof_encoding::codec;
use waveproof_prover::Program;
use waveproof_semantics::Target;
use waveproof_semantics::isa::{Field, Format};

use crate::ll::Function;

#[derive(Clone, Copy, PartialEq)]
enum Traffic {
    Load,
    Store,
    /// An atomic, or an operation on a cache.
    Other,
}

/// Runs of one kind of access, each with its dwords. A compiler may split or join the accesses within a run.
fn traffic(program: &Program, target: Target, with_scratch: bool) -> Vec<(Traffic, u32)> {
    let mut runs: Vec<(Traffic, u32)> = Vec::new();
    for statement in program.statements() {
        let opcode = codec(target).isa().opcode(statement.instruction.opcode());
        let is_counted = match opcode.format {
            Format::Ds => !["permute", "swizzle"].iter().any(|word| opcode.name.contains(word)),
            Format::Flat | Format::Global | Format::Mubuf => true,
            format => format == Format::Scratch && with_scratch,
        };
        if !is_counted {
            continue;
        }
        let named = |words: [&str; 2]| words.iter().any(|word| opcode.name.contains(word));
        let kind = match (named(["load", "read"]), named(["store", "write"])) {
            (true, _) => Traffic::Load,
            (_, true) => Traffic::Store,
            _ => Traffic::Other,
        };
        let data = opcode.operands.iter().filter(|it| matches!(it.field, Field::Dst | Field::Data0 | Field::Data1));
        let dwords = if kind == Traffic::Other { 1 } else { data.map(|it| u32::from(it.bits).div_ceil(32)).sum() };
        match runs.last_mut() {
            Some((last, total)) if *last == kind => *total += dwords,
            _ => runs.push((kind, dwords)),
        }
    }
    runs
}

/// Why equal results do not make two compilations of a function equal, if they do not.
pub(crate) fn unordered(function: &Function<'_>, programs: &[Program; 2], target: Target) -> Option<String> {
    // Without private pointers, whatever goes to scratch is a spill.
    let with_scratch = function.body.has_private_pointers();
    let [first, second] = programs.each_ref().map(|program| traffic(program, target, with_scratch));
    (function.body.orders_accesses() && first != second).then(|| {
        "the results are equal, but the IR has `volatile` or atomic accesses, and the sides do not access memory \
         equally often in the same order"
            .into()
    })
}
