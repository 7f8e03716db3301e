//! The two reasons why a result can be unspecified: the sources leave a doubt, or the chip forbids the form.
//!
//! `docs/errata.md` is generated from these tables. `lift/forbidden.rs` and the definitions say when a row applies.

use std::fmt;

use crate::Feature;
use crate::isa::named_enum;

macro_rules! doubts {
    ($($variant:ident = $name:literal: $question:literal, $emulated:literal;)*) => {
        named_enum! {
            /// A point on which the sources disagree or are silent. The chip still does one thing, so both sides of a
            /// proof share one unknown answer. Definitions ask for it as `DOUBT.name`, which the emulator takes as false.
            Doubt { $(#[doc = $question] $variant = $name,)* }
        }

        impl Doubt {
            /// What is not known.
            pub fn question(self) -> &'static str {
                match self { $(Doubt::$variant => $question,)* }
            }

            /// The answer that the emulator takes.
            pub fn emulated(self) -> &'static str {
                match self { $(Doubt::$variant => $emulated,)* }
            }
        }
    };
}

doubts! {
    DisputedClamp = "disputed_clamp": "whether `clamp` and `omod` work on this instruction", "They do";
    MixedRounding = "mixed_rounding":
        "whether a mixed-precision product with an f16 result is first rounded to f32, when rounding to nearest", "It is not";
    ByteRounding = "byte_rounding": "whether `v_cvt_pk_u8_f32` truncates or rounds to nearest", "It truncates";
    ScalarMaximumTie = "scalar_maximum_tie": "whether `s_max` of equal sources sets SCC", "As the chip's manual says";
    LongShift = "long_shift": "what `v_lshl_add_u64` does with a count above 4", "It does not shift";
    RandomBits = "random_bits": "which bits of the seed a stochastic rounding adds", "The top ones";
    SmallNan = "small_nan": "what a NaN becomes in a format of 6 or 4 bits", "0";
    ForcedFlushOmod = "forced_flush_omod":
        "whether `omod` works on CDNA's instructions that always flush, while MODE keeps denormals", "It does";
    BrokenConstant = "broken_constant": "what an inline constant gives where it does not work", "0";
    PackedConstant = "packed_constant": "the second dword of an inline float in a packed 32-bit source", "0";
    PackedSigns = "packed_signs": "which halves of a packed source VOP3's `neg` and `abs` act on", "Both";
    AddendNegHi = "addend_neg_hi": "what `neg_hi` does to the addend of a dot product of 16-bit floats", "It is `abs`";
    StrayModifier = "stray_modifier": "what a modifier does that the manuals do not describe for this operand", "It gives 0";
    WriteOrder = "write_order": "which result wins when an instruction writes a register twice", "The register is 0";
    NullResult = "null_result":
        "whether a scalar instruction with `null` as its result still writes SCC and EXEC", "It does";
    TrapTemporaryRead = "trap_temporary_read":
        "whether a kernel reads the trap temporaries as 0, before RDNA4", "It does";
    TrapTemporaryScc = "trap_temporary_scc":
        "whether a scalar instruction that fails to write a trap temporary writes SCC, on CDNA", "It does";
    IndexOutOfRange = "index_out_of_range": "what is read through an index beyond the last register", "0";
    IndexedAddend = "indexed_addend": "which bit of M0 indexes the addend of `v_fmamk_f32`", "That of the third source";
    InactiveSwap = "inactive_swap": "what a swap of lanes does while some lanes are inactive", "It swaps them too";
    MatrixCopy = "matrix_copy": "which copy of A and B a matrix product reads on RDNA3", "That of the result's 16 lanes";
    SparseLayout = "sparse_layout": "the layout of A in CDNA4's double-depth sparse products, and of CDNA5's indices", "By analogy with the others";
    TransposeLayout = "transpose_layout":
        "the layout of the transposing loads of RDNA4 and CDNA5, and of CDNA4's for 4 and 6 bits", "By analogy with the others";
    MatrixReuse = "matrix_reuse": "what a matrix product gives that claims to reuse A or B", "It reads its registers";
    ScaleLanes = "scale_lanes": "which lane and byte hold the scale of a widening conversion on CDNA5", "As its chapter says";
    NegativeScale = "negative_scale": "what a negative value becomes in the unsigned format E5M3", "Its magnitude";
    Bf16Mode = "bf16_mode": "whether arithmetic on bf16 obeys MODE on CDNA5", "It keeps denormals and rounds to nearest";
    BarrierWidth = "barrier_width": "how many bits of a barrier in LDS count the arrivals", "29";
    HalfLoadClears = "half_load_clears":
        "whether CDNA's 16-bit loads clear the other half, as they do with ECC", "They keep it";
    EqualOffsets = "equal_offsets": "which data an LDS access with two equal offsets stores on RDNA", "The second";
    LdsRange = "lds_range":
        "whether a load beyond the largest LDS gives 0, or is reported as a violation", "It is a fault";
    FlatLdsWrap = "flat_lds_wrap": "whether a flat address in LDS keeps only 17 bits on RDNA3", "It keeps 32";
    FlatLdsDenormals = "flat_lds_denormals":
        "whether a flat float atomic that reaches LDS flushes as MODE says, before RDNA4", "As in global memory";
    CacheAdderDenormals = "cache_adder_denormals":
        "whether CDNA's f32 atomic addition in global memory flushes denormals", "It keeps them";
    RawRange = "raw_range":
        "whether the range check of a raw buffer counts the scalar offset and the last byte, before CDNA3", "It does";
    MatrixDenormals = "matrix_denormals": "whether CDNA1's matrix products flush denormals", "They keep them";
    SecondAddress = "second_address": "how an LDS access with two addresses takes the distance from the first", "Signed";
    ScalarBufferSize = "scalar_buffer_size": "whether the stride counts in the size of a scalar buffer on CDNA", "It does";
    FormatSaturation = "format_saturation": "whether a formatted store saturates an integer", "It does";
    FormatRounding = "format_rounding": "how a formatted store rounds to a narrow float", "To nearest";
    MissingComponent = "missing_component": "what a formatted store puts in a component that it has no data for", "0";
}

impl Doubt {
    /// Whether two instructions that raise it may well have different answers.
    pub(crate) fn is_per_opcode(self) -> bool {
        matches!(self, Doubt::DisputedClamp | Doubt::ScalarMaximumTie | Doubt::ForcedFlushOmod | Doubt::NullResult)
    }
}

macro_rules! forbidden {
    ($($variant:ident = $name:literal $(if $feature:ident)?: $form:literal, $source:literal;)*) => {
        named_enum! {
            /// A form that is illegal, undefined or hit by a bug. Its results are unspecified, and the emulator stops
            /// at it. A definition reads `FORBIDDEN.name` on the path on which it meets one.
            Forbidden { $(#[doc = $form] $variant = $name,)* }
        }

        impl Forbidden {
            /// What the form is.
            pub fn form(self) -> &'static str {
                match self { $(Forbidden::$variant => $form,)* }
            }

            /// Who says that it is forbidden.
            pub fn source(self) -> &'static str {
                match self { $(Forbidden::$variant => $source,)* }
            }

            /// The feature of the chips that forbid it, unless all do that have such instructions.
            pub fn feature(self) -> Option<Feature> {
                match self { $(Forbidden::$variant => None$(.or(Some(Feature::$feature)))?,)* }
            }
        }
    };
}

forbidden! {
    Mad64Overlap = "mad64_overlap" if MadForwardingBug: "the result of a 64-bit multiply-add overlaps a source",
        "LLVM's `mad-intra-fwd-bug`, and its issue 57610";
    SadOverlap = "sad_overlap": "the result of a quad sum of differences overlaps a source",
        "LLVM's early-clobber constraints";
    ConversionOverlap = "conversion_overlap":
        "the result of a conversion of 8 or more elements, or of a stochastic one to a pair of fp4, overlaps a source",
        "LLVM's early-clobber constraints, and its pull request 117822";
    MatrixOverlap = "matrix_overlap":
        "the result of a matrix product that takes several passes overlaps A, B, the indices or a part of C",
        "LLVM's early-clobber constraints";
    MatrixBroadcast = "matrix_broadcast": "`cbsz` or `abid` names a block that the matrix product does not have",
        "The CDNA manuals, on broadcasting";
    IntegerProductSigns = "integer_product_signs":
        "a dot or matrix product of `iu` integers has `neg_hi`, or `neg` on its third source",
        "The RDNA manuals, on packed math and on WMMA";
    ByteProductSigns = "byte_product_signs": "a matrix product of 8-bit floats has `neg` on A or B",
        "The RDNA4 manual, 7.12";
    ByteProductConstant = "byte_product_constant": "a dot product of 8-bit floats has an inline constant as a factor",
        "The RDNA4 manual, 7.7.2";
    DotOpSel = "dot_op_sel" if NoOpSelInDots: "a dot product chooses halves with `op_sel`",
        "The CDNA manuals, 6.2.1";
    PackedExec = "packed_exec" if NoExecInPackedMath: "packed math reads EXEC", "The RDNA4 manual, 7.7.1";
    ShortByteConversion = "short_byte_conversion" if ShortByteConversionBug:
        "one 8-bit float is converted in the short encoding, without SDWA", "LLVM's `cvt-fp8-vop1-bug`";
    PseudoScalarResult = "pseudo_scalar_result": "a `v_s_` instruction writes EXEC, or the high half of its result",
        "The RDNA4 manual, 7.2.5 and 7.10; rocjitsu's pull request 9961";
    ExecWrittenTwice = "exec_written_twice": "a `wrexec` instruction has EXEC as its result", "The manuals, on bit-wise instructions";
    MisalignedScalars = "misaligned_scalars": "a tuple of scalar registers is not aligned",
        "The manuals, on the alignment of SGPRs";
    ScratchBaseWritten = "scratch_base_written" if ReadOnlyScratchBase: "`flat_scratch` or `xnack_mask` is written",
        "LLVM's AMDGPUUsage: with architected flat scratch the base is read-only";
    OddIndex = "odd_index": "a 64-bit relative scalar move has an odd index, on CDNA", "The CDNA manuals, on bit-wise instructions";
    PartialTranspose = "partial_transpose": "a transposing load runs while only some lanes are active",
        "The RDNA4 manual, 11.6.2; the CDNA4 manual, 11.4";
    LaneGroup = "lane_group": "the width of a group of lanes is no power of two up to the size of the wave",
        "The entries of `v_permlane_bcast_b32` and its kin";
    MisalignedCounter = "misaligned_counter": "the offset of `ds_append` or `ds_consume` is no multiple of 4",
        "The Notes of those instructions";
    MisalignedLaneBase = "misaligned_lane_base": "M0 is no multiple of 4 in an LDS access that adds the lane's number",
        "The RDNA manuals, 12.5";
    NegativeScalarOffset = "negative_scalar_offset":
        "the offsets of a scalar access sum to less than 0, or a scalar buffer access has a negative offset field",
        "The manuals, on scalar memory addressing; LLVM's pull request 89165";
    NegativeScratchAddress = "negative_scratch_address":
        "the unsigned registers and the offset of a scratch address sum to less than 0, before RDNA4",
        "The RDNA3 manual, 11.2; the CDNA manuals, 10.5";
    ScratchAddressWraps = "scratch_address_wraps":
        "the unsigned registers and the offset of a scratch address sum to 2^32 or more, before RDNA4",
        "The RDNA3 manual, 11.2; the CDNA manuals, 10.5; LLVM's pull request 70634";
    ScratchSwizzle = "scratch_swizzle" if ScratchSwizzleBug:
        "the two lowest bits of the vector and the scalar part of a scratch address carry",
        "LLVM's `hasFlatScratchSVSSwizzleBug`";
    NegativeScratchOffset = "negative_scratch_offset" if NegativeScratchOffsetBug:
        "a scratch address has a scalar register and a negative offset", "LLVM's `negative-scratch-offset-bug`";
    UnalignedScratchOffset = "unaligned_scratch_offset" if UnalignedScratchOffsetBug:
        "a scratch address has a vector register and a negative offset that is no multiple of 4",
        "LLVM's `negative-unaligned-scratch-offset-bug`";
    ScratchNotSetUp = "scratch_not_set_up" if ScratchBuffer:
        "scratch is used while `flat_scratch` is not the wave's own base, or with a scalar offset that is no whole \
        dword of every lane", "LLVM's AMDGPUUsage, on the kernel prolog";
    FormattedScratch = "formatted_scratch" if ScratchBuffer: "a formatted access uses the buffer resource of scratch",
        "Not modelled: no compiler does so";
    ForeignScratch = "foreign_scratch" if GlobalScratch: "a flat address is in the scratch of another lane",
        "Not modelled: LLVM's AMDGPUUsage makes such memory private to a lane";
    FlatOffset = "flat_offset" if FlatOffsetBug: "a flat access has an offset", "LLVM's `flat-segment-offset-bug`";
    BranchOffset = "branch_offset" if BranchOffsetBug: "a branch skips exactly 63 dwords", "LLVM's `offset-3f-bug`";
}

impl Forbidden {
    /// Whether the access works but goes to another place, so that it is its address that is unspecified.
    pub(crate) fn misleads_address(self) -> bool {
        use Forbidden::*;
        matches!(self, NegativeScratchAddress | ScratchAddressWraps | ScratchSwizzle | NegativeScratchOffset)
            || matches!(self, UnalignedScratchOffset | ScratchNotSetUp | ForeignScratch)
    }

    /// The row in a sentence, for a message.
    pub fn describe(self) -> String {
        format!("the forbidden form `{self}`: {} ({})", self.form(), self.source())
    }
}

/// Why a value is unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Gap {
    /// The sources leave a doubt.
    Doubt(Doubt),
    /// The chip forbids the form.
    Forbidden(Forbidden),
    /// It stands for a function that is not modelled.
    Opaque,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Gap::Doubt(doubt) => write!(f, "the doubt `{doubt}`: {}", doubt.question()),
            Gap::Forbidden(row) => f.write_str(&row.describe()),
            Gap::Opaque => {
                f.write_str("what an image instruction, a parameter load or a call gives, which is not modelled")
            }
        }
    }
}
