//! Works out where a jump through registers leads, from the scalar instructions just before it.
//!
//! ```text
//!  s_getpc_b64 s[0:1]
//!  s_add_u32 s0, s0, 0x12340
//!  s_addc_u32 s1, s1, 0
//!  s_setpc_b64 s[0:1]
//! ```
//!
//! No function is as long as 4 GiB, so only the low half of the address is followed.

use rustc_hash::FxHashMap;
use waveproof_semantics::Target;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Field, LITERAL_CODE, LONG_LITERAL_CODE};

use crate::{Fixup, Placed};

/// How many instructions before the jump are looked at.
const MAX_DISTANCE: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Address<'a> {
    /// So far from the start of the function.
    Offset(i32),
    /// The start of a symbol.
    Symbol(&'a str),
}

#[derive(Clone, Copy)]
enum Known<'a> {
    Number(i32),
    Address(Address<'a>),
    /// What a linker fills in: added to this offset, it gives the start of the symbol.
    Distance(i32, &'a str),
}

/// The address that the last instruction of a block jumps to.
pub(super) fn address(target: Target, block: &[Placed]) -> Option<Address<'_>> {
    let semantics = waveproof_snapshots::semantics(target.arch());
    let name = |placed: &Placed| semantics.isa().opcode(placed.instruction.opcode()).usual_name();
    let (jump, before) = block.split_last()?;
    let before = &before[before.len().saturating_sub(MAX_DISTANCE)..];
    before.iter().find(|placed| name(placed) == "s_getpc_b64")?;
    let mut known: FxHashMap<Reg, Known<'_>> = FxHashMap::default();
    for placed in before {
        let [a, b] = [Field::Src0, Field::Src1].map(|field| source(&known, placed, field));
        let result = match (name(placed).replace("_co_", "_").as_str(), a, b) {
            ("s_getpc_b64", ..) => Some(Known::Address(Address::Offset(placed.offset as i32 + 4))),
            ("s_mov_b32" | "s_mov_b64", ..) => a,
            ("s_add_u32" | "s_add_i32" | "s_add_nc_u64", Some(a), Some(b)) => sum(a, b).or(sum(b, a)),
            ("s_sub_u32" | "s_sub_i32", Some(a), Some(Known::Number(b))) => sum(a, Known::Number(b.wrapping_neg())),
            ("s_abs_i32", Some(Known::Number(a)), _) => Some(Known::Number(a.wrapping_abs())),
            _ => None,
        };
        let effects = semantics.effects(&placed.instruction, target.wave());
        if effects.is_indexed {
            known.clear();
        }
        effects.writes().flat_map(|run| run.iter()).for_each(|reg| _ = known.remove(&reg));
        known.extend(result.map(|result| (Reg::Sgpr(placed.instruction.get(Field::Dst) as u8), result)));
    }
    match source(&known, jump, Field::Src0)? {
        Known::Address(address) => Some(address),
        _ => None,
    }
}

fn source<'a>(known: &FxHashMap<Reg, Known<'a>>, placed: &'a Placed, field: Field) -> Option<Known<'a>> {
    match (placed.instruction.field(field)?, &placed.reference) {
        (code @ ..128, _) => known.get(&Reg::Sgpr(code as u8)).copied(),
        (code @ 128..=192, _) => Some(Known::Number(code as i32 - 128)),
        (code @ 193..=208, _) => Some(Known::Number(192 - code as i32)),
        (LITERAL_CODE | LONG_LITERAL_CODE, None) => Some(Known::Number(placed.instruction.get(Field::Literal) as i32)),
        (LITERAL_CODE | LONG_LITERAL_CODE, Some(reference))
            if matches!(reference.fixup, Fixup::RelativeLow | Fixup::Relative64) =>
        {
            let from = (placed.offset as i32 + 4).wrapping_sub(reference.addend as i32);
            Some(Known::Distance(from, &reference.symbol))
        }
        _ => None,
    }
}

fn sum<'a>(a: Known<'a>, b: Known<'a>) -> Option<Known<'a>> {
    Some(match (a, b) {
        (Known::Number(a), Known::Number(b)) => Known::Number(a.wrapping_add(b)),
        (Known::Address(Address::Offset(a)), Known::Number(b)) => Known::Address(Address::Offset(a.wrapping_add(b))),
        (Known::Address(Address::Offset(pc)), Known::Distance(from, symbol)) if pc == from => {
            Known::Address(Address::Symbol(symbol))
        }
        _ => return None,
    })
}
