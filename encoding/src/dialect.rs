//! What differs between generations in LLVM's syntax and in the limits on operands.

use waveproof_semantics::Arch;

/// Numbers with their names.
pub(crate) type Names = &'static [(u32, &'static str)];

/// A counter within an immediate: its name, and the shift and width of each run of its bits, low run first.
pub(crate) type Counter = (&'static str, &'static [(u32, u32)]);

pub(crate) struct Dialect {
    /// How many scalar values a vector instruction may read.
    pub(crate) constant_bus: usize,
    /// Whether tuples of vector registers start at even numbers.
    pub(crate) aligned_vectors: bool,
    /// Whether the second source under DPP may be scalar.
    pub(crate) scalar_dpp_source: bool,
    /// Whether two dual-issued moves may read one bank.
    pub(crate) free_dual_moves: bool,
    /// Whether both halves of a dual issue may read the very same register as their first or their second source.
    pub(crate) shared_dual_sources: bool,
    /// Whether DPP has wave shifts and row broadcasts, and not `row_share` and `row_xmask`.
    pub(crate) wave_dpp: bool,
    /// Whether a typed buffer's format is a data format and a number format.
    pub(crate) split_buffer_format: bool,
    /// Whether a message has an operation and a stream.
    pub(crate) message_operations: bool,
    /// Whether SMEM's offset is printed after a register even when it is 0.
    pub(crate) zero_smem_offset: bool,
    /// Modifiers that have another name here: the usual name, then this one.
    pub(crate) renamed: &'static [(&'static str, &'static str)],
    pub(crate) waitcnt: &'static [Counter],
    pub(crate) hardware_registers: Names,
    /// Further names that are accepted and never printed.
    pub(crate) old_hardware_registers: Names,
    pub(crate) messages: Names,
}

pub(crate) fn of(arch: Arch) -> &'static Dialect {
    match arch {
        Arch::Rdna3 => &RDNA3,
        Arch::Rdna35 => &Dialect { scalar_dpp_source: true, ..RDNA3 },
        Arch::Rdna4 => &RDNA4,
        _ => &CDNA,
    }
}

const RDNA3: Dialect = Dialect {
    constant_bus: 2,
    aligned_vectors: false,
    scalar_dpp_source: false,
    free_dual_moves: false,
    shared_dual_sources: false,
    wave_dpp: false,
    split_buffer_format: false,
    message_operations: false,
    zero_smem_offset: false,
    renamed: &[],
    waitcnt: &[("vmcnt", &[(10, 6)]), ("expcnt", &[(0, 3)]), ("lgkmcnt", &[(4, 6)])],
    hardware_registers: &[
        (1, "MODE"),
        (2, "STATUS"),
        (3, "TRAPSTS"),
        (5, "GPR_ALLOC"),
        (6, "LDS_ALLOC"),
        (7, "IB_STS"),
        (15, "SH_MEM_BASES"),
        (18, "PERF_SNAPSHOT_PC_LO"),
        (19, "PERF_SNAPSHOT_PC_HI"),
        (20, "FLAT_SCR_LO"),
        (21, "FLAT_SCR_HI"),
        (23, "HW_ID1"),
        (24, "HW_ID2"),
        (27, "PERF_SNAPSHOT_DATA"),
        (29, "SHADER_CYCLES"),
    ],
    old_hardware_registers: &[(23, "HW_ID")],
    messages: &[
        (1, "INTERRUPT"),
        (2, "HS_TESSFACTOR"),
        (3, "DEALLOC_VGPRS"),
        (5, "STALL_WAVE_GEN"),
        (6, "HALT_WAVES"),
        (9, "GS_ALLOC_REQ"),
        (128, "RTN_GET_DOORBELL"),
        (129, "RTN_GET_DDID"),
        (130, "RTN_GET_TMA"),
        (131, "RTN_GET_REALTIME"),
        (132, "RTN_SAVE_WAVE"),
        (133, "RTN_GET_TBA"),
        (134, "RTN_GET_TBA_TO_PC"),
    ],
};

const RDNA4: Dialect = Dialect {
    scalar_dpp_source: true,
    free_dual_moves: true,
    shared_dual_sources: true,
    zero_smem_offset: true,
    renamed: &[("wait_vdst", "wait_va_vdst")],
    hardware_registers: &[
        (1, "WAVE_MODE"),
        (2, "WAVE_STATUS"),
        (4, "WAVE_STATE_PRIV"),
        (5, "WAVE_GPR_ALLOC"),
        (6, "WAVE_LDS_ALLOC"),
        (7, "IB_STS"),
        (10, "PERF_SNAPSHOT_DATA"),
        (11, "PERF_SNAPSHOT_PC_LO"),
        (12, "PERF_SNAPSHOT_PC_HI"),
        (15, "PERF_SNAPSHOT_DATA1"),
        (16, "PERF_SNAPSHOT_DATA2"),
        (17, "WAVE_EXCP_FLAG_PRIV"),
        (18, "WAVE_EXCP_FLAG_USER"),
        (19, "WAVE_TRAP_CTRL"),
        (20, "WAVE_SCRATCH_BASE_LO"),
        (21, "WAVE_SCRATCH_BASE_HI"),
        (23, "WAVE_HW_ID1"),
        (24, "WAVE_HW_ID2"),
        (26, "WAVE_SCHED_MODE"),
        (29, "SHADER_CYCLES_LO"),
        (30, "SHADER_CYCLES_HI"),
        (31, "WAVE_DVGPR_ALLOC_LO"),
        (32, "WAVE_DVGPR_ALLOC_HI"),
    ],
    old_hardware_registers: &[
        (1, "MODE"),
        (2, "STATUS"),
        (4, "STATE_PRIV"),
        (5, "GPR_ALLOC"),
        (6, "LDS_ALLOC"),
        (17, "EXCP_FLAG_PRIV"),
        (18, "EXCP_FLAG_USER"),
        (19, "TRAP_CTRL"),
        (20, "SCRATCH_BASE_LO"),
        (21, "SCRATCH_BASE_HI"),
        (23, "HW_ID1"),
        (24, "HW_ID2"),
        (31, "DVGPR_ALLOC_LO"),
        (32, "DVGPR_ALLOC_HI"),
    ],
    messages: &[
        (1, "INTERRUPT"),
        (2, "HS_TESSFACTOR"),
        (3, "DEALLOC_VGPRS"),
        (9, "GS_ALLOC_REQ"),
        (128, "RTN_GET_DOORBELL"),
        (129, "RTN_GET_DDID"),
        (130, "RTN_GET_TMA"),
        (131, "RTN_GET_REALTIME"),
        (132, "RTN_SAVE_WAVE"),
        (133, "RTN_GET_TBA"),
        (134, "RTN_GET_TBA_TO_PC"),
        (135, "RTN_GET_SE_AID_ID"),
    ],
    ..RDNA3
};

const CDNA: Dialect = Dialect {
    constant_bus: 1,
    aligned_vectors: true,
    scalar_dpp_source: false,
    free_dual_moves: false,
    shared_dual_sources: false,
    wave_dpp: true,
    split_buffer_format: true,
    message_operations: true,
    zero_smem_offset: true,
    renamed: &[("glc", "sc0"), ("slc", "nt")],
    waitcnt: &[("vmcnt", &[(0, 4), (14, 2)]), ("expcnt", &[(4, 3)]), ("lgkmcnt", &[(8, 4)])],
    hardware_registers: &[
        (1, "MODE"),
        (2, "STATUS"),
        (3, "TRAPSTS"),
        (4, "HW_ID"),
        (5, "GPR_ALLOC"),
        (6, "LDS_ALLOC"),
        (7, "IB_STS"),
        (15, "SH_MEM_BASES"),
        (16, "TBA_LO"),
        (17, "TBA_HI"),
        (18, "TMA_LO"),
        (19, "TMA_HI"),
        (20, "XCC_ID"),
        (21, "SQ_PERF_SNAPSHOT_DATA"),
        (22, "SQ_PERF_SNAPSHOT_DATA1"),
        (23, "SQ_PERF_SNAPSHOT_PC_LO"),
        (24, "SQ_PERF_SNAPSHOT_PC_HI"),
    ],
    old_hardware_registers: &[],
    messages: &[
        (1, "INTERRUPT"),
        (2, "GS"),
        (3, "GS_DONE"),
        (4, "SAVEWAVE"),
        (5, "STALL_WAVE_GEN"),
        (6, "HALT_WAVES"),
        (7, "ORDERED_PS_DONE"),
        (8, "EARLY_PRIM_DEALLOC"),
        (9, "GS_ALLOC_REQ"),
        (10, "GET_DOORBELL"),
        (15, "SYSMSG"),
    ],
};

/// The parts of the operand of `s_version`.
pub(crate) const VERSIONS: Names = &[(0, "GFX7"), (4, "GFX10"), (6, "GFX11"), (9, "GFX12")];
pub(crate) const VERSION_BITS: Names = &[(0x2000, "W64_BIT"), (0x4000, "W32_BIT"), (0x8000, "MDP_BIT")];

/// The value of a symbol that the assembler defines.
pub(crate) fn predefined(symbol: &str) -> Option<i64> {
    let name = symbol.strip_prefix("UC_VERSION_")?;
    VERSIONS.iter().chain(VERSION_BITS).find(|(_, other)| *other == name).map(|(value, _)| (*value).into())
}
