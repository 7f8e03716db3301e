//! What differs between generations in LLVM's syntax and in the limits on operands.

mod rows;

use std::ops::RangeInclusive;

pub(crate) use rows::of;

/// Numbers with their names.
pub(crate) type Names = &'static [(u32, &'static str)];

/// A counter within an immediate: its name, and the shift and width of each run of its bits, low run first.
pub(crate) type Counter = (&'static str, &'static [(u32, u32)]);

pub(crate) struct Dialect {
    /// How many scalar values a vector instruction may read.
    pub(crate) constant_bus: usize,
    /// Whether the second source under DPP may be scalar.
    pub(crate) scalar_dpp_source: bool,
    /// Whether two dual-issued moves may read one bank.
    pub(crate) free_dual_moves: bool,
    /// Whether both halves of a dual issue may read the very same register as their first or their second source.
    pub(crate) shared_dual_sources: bool,
    /// The controls of DPP that it has besides those that all have.
    pub(crate) dpp_controls: &'static [&'static str],
    /// Whether a scratch address may have no register at all.
    pub(crate) bare_scratch_offset: bool,
    /// Whether an AGPR can be written from an SGPR.
    pub(crate) scalars_to_agprs: bool,
    /// The runs of numbers that are export targets.
    pub(crate) export_targets: &'static [RangeInclusive<u32>],
    /// Whether the packed data formats of a typed buffer go with every number format.
    pub(crate) every_packed_format: bool,
    /// Whether a typed buffer's format is a data format and a number format.
    pub(crate) split_buffer_format: bool,
    /// Whether a message has an operation and a stream.
    pub(crate) message_operations: bool,
    /// Whether SMEM's offset is printed after a register even when it is 0.
    pub(crate) zero_smem_offset: bool,
    /// Modifiers that have another name here: the usual name, then this one.
    pub(crate) renamed: &'static [(&'static str, &'static str)],
    pub(crate) waitcnt: &'static [Counter],
    pub(crate) dependencies: &'static [Counter],
    pub(crate) hardware_registers: Names,
    /// Further names that are accepted and never printed.
    pub(crate) old_hardware_registers: Names,
    pub(crate) messages: Names,
}

/// The parts of the operand of `s_version`.
pub(crate) const VERSIONS: Names = &[(0, "GFX7"), (4, "GFX10"), (6, "GFX11"), (9, "GFX12")];
pub(crate) const VERSION_BITS: Names = &[(0x2000, "W64_BIT"), (0x4000, "W32_BIT"), (0x8000, "MDP_BIT")];

/// The value of a symbol that the assembler defines.
pub(crate) fn predefined(symbol: &str) -> Option<i64> {
    let name = symbol.strip_prefix("UC_VERSION_")?;
    VERSIONS.iter().chain(VERSION_BITS).find(|(_, other)| *other == name).map(|(value, _)| (*value).into())
}
