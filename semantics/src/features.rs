//! The named properties that set chips apart. `chips/rows.rs` says which chips have each.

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
        /// A wave may not write those.
        ReadOnlyScratchBase = "read_only_scratch_base",
        /// A kernel adds its wave's offset to the base of scratch itself, and to a buffer resource that reaches it.
        ScratchBuffer = "scratch_buffer",
        /// A flat address in scratch holds the lane's number, and so means the same in every wave.
        GlobalScratch = "global_scratch",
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
        /// A scratch address with a vector register cannot have a negative offset that is no multiple of 4.
        UnalignedScratchOffsetBug = "unaligned_scratch_offset_bug",
        /// A flat access that reaches global memory ignores its offset.
        FlatOffsetBug = "flat_offset_bug",
        /// A branch cannot skip exactly 63 dwords.
        BranchOffsetBug = "branch_offset_bug",

        // Registers.
        /// There is a second file of vector registers.
        Agprs = "agprs",
        /// That file shares its storage with the VGPRs.
        UnifiedAgprs = "unified_agprs",
        /// MODE holds two more bits of the number of each vector operand.
        VgprBanks = "vgpr_banks",
        /// A tuple of vector registers starts at an even number.
        AlignedVectors = "aligned_vectors",
        /// A 16-bit operand can name either half of a VGPR.
        HalfRegisters = "half_registers",
        /// A scalar result can go to `null`.
        NullRegister = "null_register",
        /// MODE can add an index to the VGPRs that vector instructions name.
        IndexingMode = "indexing_mode",
        /// MODE has a bit that makes vector instructions do nothing.
        Vskip = "vskip",

        // Instructions.
        /// SDWA can choose a byte or a half of an operand.
        Sdwa = "sdwa",
        /// DPP has wave shifts and row broadcasts, and not `row_xmask`.
        WaveDpp = "wave_dpp",
        /// DPP can give every lane of a row the value of one.
        RowShare = "row_share",
        /// Some 16-bit instructions also have an older form, whose name has `legacy`.
        LegacyHalfOpcodes = "legacy_half_opcodes",
        /// Packed math on pairs of f32 takes one dword of a scalar source, for both halves.
        ScalarPairsRepeat = "scalar_pairs_repeat",
        /// `s_max` sets SCC when its sources are equal.
        MaximumTieSetsScc = "maximum_tie_sets_scc",
        /// The LDS permutes reach across all 64 lanes of a wave.
        FullWavePermute = "full_wave_permute",
        /// The 8-bit floats have a bias one higher than OCP's, no infinity, and a NaN in the place of -0.
        FnuzFloats = "fnuz_floats",
        /// A stochastic conversion with a scale takes 16 bits of its seed for each element.
        ShortSeeds = "short_seeds",
        /// A conversion with a scale does not limit an infinity, even with FP16_OVFL.
        ScaledInfinityIsNan = "scaled_infinity_is_nan",
        /// Matrix products run on matrix cores (MFMA), which take no `neg` modifiers.
        MatrixCores = "matrix_cores",
        /// Matrix products of 16-bit floats flush denormals in their sources and their results.
        NarrowProductsFlush = "narrow_products_flush",
        /// The manual does not say what matrix products do with denormals.
        UnsettledMatrixDenormals = "unsettled_matrix_denormals",
        /// A wave holds each element of a matrix once, and packs 16-bit accumulators.
        CompactMatrices = "compact_matrices",

        // Memory.
        /// A buffer resource has GCN's layout: a data and a number format, one bit for swizzling, one range check.
        GcnBufferResource = "gcn_buffer_resource",
        /// Nothing confirms what the range check of a raw buffer counts.
        UnsettledRawRange = "unsettled_raw_range",
        /// A buffer resource has seven bits of format, as the packed data formats go with every number format.
        EveryPackedFormat = "every_packed_format",
        /// A buffer resource has a base of 57 bits and a size of 45, and no format.
        WideBufferBase = "wide_buffer_base",
        /// The vector offset beside a scalar base is signed, and the offsets of a scalar load may sum to less than 0.
        SignedGlobalOffsets = "signed_global_offsets",
        /// An f32 atomic addition in global memory flushes denormals.
        FlushingCacheAdder = "flushing_cache_adder",
        /// `dlc` makes a load miss a cache that other waves do not share. Otherwise it is a hint.
        CoherentDlc = "coherent_dlc",
        /// A buffer resource can scale its stride.
        ScaledBufferStride = "scaled_buffer_stride",
        /// A buffer resource without a format still counts as bound.
        AlwaysBoundBuffers = "always_bound_buffers",
        /// The scalar offset of a buffer access cannot be a constant.
        RegisterBufferOffset = "register_buffer_offset",
        /// M0 is part of the address of `ds_append` and `ds_consume`.
        CounterAddressInM0 = "counter_address_in_m0",
        /// A buffer load into LDS takes only 16 bits of its address from M0.
        ShortLdsBase = "short_lds_base",
        /// The manual leaves open whether a flat address in LDS wraps.
        FlatLdsMayWrap = "flat_lds_may_wrap",

        // Launches.
        /// A wave finds its workgroup's ids in trap temporaries, with 16 bits each for y and z.
        ArchitectedIds = "architected_ids",
        /// Those ids are its cluster's, and another trap temporary has the workgroup's place in the cluster.
        Clusters = "clusters",
        /// A work-item's three ids are in three VGPRs. Otherwise they are packed into one.
        SeparateIds = "separate_ids",
        /// A kernel asks for its SGPRs, among which are VCC and two reserved pairs. Otherwise every wave has all.
        CountedSgprs = "counted_sgprs",
        /// A workgroup may span two compute units. The descriptor also has bits for ordering and forward progress.
        WorkgroupProcessors = "workgroup_processors",
        /// A wave of 64 lanes can ask for VGPRs that its halves share.
        SharedVgprs = "shared_vgprs",
        /// A descriptor can ask for round-robin scheduling, and for a longer prefetch of its code.
        RoundRobinScheduling = "round_robin_scheduling",
        /// Memory instructions can be replayed after a page fault. A code object says whether it runs so.
        Xnack = "xnack",
        /// Registers can have error-correcting codes. A code object says whether it runs so.
        Ecc = "ecc",
    }
}
