//! What sets the chips of one architecture apart from the others, as data.

use crate::Arch;
use crate::isa::named_enum;

named_enum! {
    /// A property that some chips have. Definitions ask for one as `HAS.name`.
    Feature {
        /// MODE has the IEEE and DX10_CLAMP bits. While IEEE is clear, arithmetic leaves a signalling NaN as it is.
        IeeeMode = "ieee_mode",
        /// `omod` works on an instruction that always flushes its result, whatever MODE says of denormals.
        OmodWithForcedFlush = "omod_with_forced_flush",
        /// Dot and matrix products are added up as [`Adder::OnesComplement`](crate::ir::Adder) says.
        OnesComplementAdder = "ones_complement_adder",
        /// Dot and matrix products are added up as [`Adder::Grouped`](crate::ir::Adder) says.
        GroupedAdder = "grouped_adder",
        /// Dense matrix products of narrow floats are added up as [`Adder::Wide`](crate::ir::Adder) says.
        WideAdder = "wide_adder",
        /// Results of its adder have been recorded on a GPU.
        RecordedAdder = "recorded_adder",
        /// A kernel can read the trap temporaries.
        ReadableTrapTemporaries = "readable_trap_temporaries",
        /// A scalar instruction that fails to write a trap temporary leaves SCC alone.
        FailedWriteKeepsScc = "failed_write_keeps_scc",
        /// A relative scalar move can reach VCC, which follows the last SGPR.
        IndexReachesVcc = "index_reaches_vcc",
        /// The registers before VCC hold the base of scratch and the XNACK mask.
        ScratchBaseRegisters = "scratch_base_registers",
        /// The registers of a scratch address are signed, and their sum wraps.
        SignedScratchOffsets = "signed_scratch_offsets",
        /// A flat address in the LDS aperture keeps only 17 bits.
        FlatLdsWraps = "flat_lds_wraps",
        /// An LDS access with two equal offsets uses only its first data.
        EqualOffsetsUseFirst = "equal_offsets_use_first",
        /// A scalar buffer's size is rounded down to the size of the access.
        AlignedScalarBufferSize = "aligned_scalar_buffer_size",
        /// Packed math cannot read EXEC.
        NoExecInPackedMath = "no_exec_in_packed_math",
        /// A dot product cannot choose halves with `op_sel`.
        NoOpSelInDots = "no_op_sel_in_dots",
        /// A 64-bit multiply-add can forward its own result to its sources.
        MadForwardingBug = "mad_forwarding_bug",
        /// A scratch address with two registers is swizzled wrongly if their two lowest bits carry.
        ScratchSwizzleBug = "scratch_swizzle_bug",
        /// A scratch address with a scalar register cannot have a negative offset.
        NegativeScratchOffsetBug = "negative_scratch_offset_bug",
        /// The short encoding of the conversion of one 8-bit float is unreliable without SDWA.
        ShortByteConversionBug = "short_byte_conversion_bug",
    }
}

/// The features and the sizes of an architecture's chips.
struct Row {
    features: &'static [Feature],
    lds_bytes: u32,
    lds_granule: u32,
}

impl Arch {
    fn row(self) -> &'static Row {
        use Feature::*;
        match self {
            Arch::Rdna3 => &Row {
                features: &[
                    OnesComplementAdder,
                    RecordedAdder,
                    IeeeMode,
                    OmodWithForcedFlush,
                    FailedWriteKeepsScc,
                    IndexReachesVcc,
                    ScratchSwizzleBug,
                    MadForwardingBug,
                ],
                lds_bytes: 64 << 10,
                lds_granule: 1024,
            },
            Arch::Rdna35 => &Row {
                features: &[
                    OnesComplementAdder,
                    IeeeMode,
                    OmodWithForcedFlush,
                    FailedWriteKeepsScc,
                    IndexReachesVcc,
                    ScratchSwizzleBug,
                ],
                lds_bytes: 64 << 10,
                lds_granule: 1024,
            },
            Arch::Rdna4 => &Row {
                features: &[
                    GroupedAdder,
                    RecordedAdder,
                    ReadableTrapTemporaries,
                    FailedWriteKeepsScc,
                    IndexReachesVcc,
                    SignedScratchOffsets,
                    FlatLdsWraps,
                    AlignedScalarBufferSize,
                    NoExecInPackedMath,
                ],
                lds_bytes: 64 << 10,
                lds_granule: 1024,
            },
            Arch::Cdna3 => &Row {
                features: &[
                    WideAdder,
                    RecordedAdder,
                    IeeeMode,
                    ScratchBaseRegisters,
                    EqualOffsetsUseFirst,
                    NoOpSelInDots,
                    NegativeScratchOffsetBug,
                    ShortByteConversionBug,
                ],
                lds_bytes: 64 << 10,
                lds_granule: 512,
            },
            Arch::Cdna4 => &Row {
                features: &[
                    IeeeMode,
                    ScratchBaseRegisters,
                    EqualOffsetsUseFirst,
                    NoOpSelInDots,
                    NegativeScratchOffsetBug,
                ],
                lds_bytes: 160 << 10,
                lds_granule: 1280,
            },
        }
    }

    /// Whether its chips have a feature.
    #[doc(hidden)]
    pub fn has(self, feature: Feature) -> bool {
        self.row().features.contains(&feature)
    }

    /// The most bytes of LDS that a workgroup can have.
    pub fn lds_bytes(self) -> u32 {
        self.row().lds_bytes
    }

    /// LDS is handed out in blocks of this many bytes.
    pub fn lds_granule(self) -> u32 {
        self.row().lds_granule
    }
}
