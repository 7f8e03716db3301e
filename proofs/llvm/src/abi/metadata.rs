//! Holds what a file tells a runtime about a kernel against the kernel's IR.

use waveproof_program::{Parameter, Setup};

use crate::ll::Function;

/// The hidden arguments of code objects from version 5 on, each with its distance from the first.
const HIDDEN: &str = "block_count_x 0 block_count_y 4 block_count_z 8 group_size_x 12 group_size_y 14 group_size_z 16
    remainder_x 18 remainder_y 20 remainder_z 22 global_offset_x 40 global_offset_y 48 global_offset_z 56 grid_dims 64
    printf_buffer 72 hostcall_buffer 80 multigrid_sync_arg 88 heap_v1 96 default_queue 104 completion_action 112
    dynamic_lds_size 120 private_base 192 shared_base 196 queue_ptr 200";
/// So many of those are there whenever any is.
const ALWAYS: usize = 13;
const EXCEPTIONS: [&str; 7] = [
    "fp_ieee_invalid_op",
    "fp_denorm_src",
    "fp_ieee_div_zero",
    "fp_ieee_overflow",
    "fp_ieee_underflow",
    "fp_ieee_inexact",
    "int_div_zero",
];

/// Why a runtime would not launch a kernel as its IR expects.
pub(crate) fn mismatch(function: &Function<'_>, setup: &Setup) -> Option<String> {
    let descriptor = setup.descriptor.as_ref()?;
    if let Some(name) = EXCEPTIONS.iter().find(|name| descriptor.get(&format!("exception_{name}")) != 0) {
        return Some(format!("its descriptor makes `{name}` trap"));
    }
    let (mut end, mut places) = (0u64, Vec::new());
    for ty in function.parameters.iter().map(|it| &it.ty).filter(|ty| ty.size() > 0) {
        let start = end.next_multiple_of(ty.alignment());
        end = start.saturating_add(ty.size());
        places.push((start, ty.size()));
    }
    if descriptor.get("kernarg_size") < end {
        return Some("its descriptor has no room for all of its arguments".into());
    }
    let (hidden, given): (Vec<&Parameter>, Vec<_>) =
        setup.parameters.as_ref()?.iter().partition(|it| it.kind.starts_with("hidden_"));
    if given.iter().filter(|it| it.size > 0).map(|it| (it.offset as u64, it.size as u64)).ne(places) {
        return Some("its metadata does not put the arguments where the IR has them".into());
    }
    let words = Vec::from_iter(HIDDEN.split_whitespace());
    let is_wrong =
        |(position, row): (usize, &[&str])| match hidden.iter().find(|it| it.kind["hidden_".len()..] == *row[0]) {
            Some(it) => row[1].parse::<u64>().ok() != (it.offset as u64).checked_sub(end.next_multiple_of(8)),
            None => position < ALWAYS,
        };
    let is_recent =
        hidden.iter().any(|it| it.kind.starts_with("hidden_block_count") || it.kind.starts_with("hidden_group_size"));
    (is_recent && words.chunks(2).enumerate().any(is_wrong))
        .then(|| "its metadata does not put the hidden arguments where code expects them".into())
}
