//! Opcodes and their operands.

use super::names::named_enum;
use super::{Field, Format, Variant};

/// An opcode's index in its [`Isa`](super::Isa).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpcodeId(pub(super) u16);

impl OpcodeId {
    /// The position in [`Isa::opcodes`](super::Isa::opcodes).
    pub fn index(self) -> usize {
        self.0.into()
    }
}

named_enum! {
    /// How an operand's bits are read, which decides what constants and modifiers do to it.
    ValueType {
        B16 = "b16",
        I16 = "i16",
        U16 = "u16",
        F16 = "f16",
        Bf16 = "bf16",
        PkB16 = "pk_b16",
        PkI16 = "pk_i16",
        PkU16 = "pk_u16",
        PkF16 = "pk_f16",
        PkBf16 = "pk_bf16",
        /// A pair of f16 whose inline constants fill both halves. Only for [`Operand::written_as`].
        SplatF16 = "splat_f16",
        B32 = "b32",
        I32 = "i32",
        U32 = "u32",
        F32 = "f32",
        PkB32 = "pk_b32",
        PkF32 = "pk_f32",
        B64 = "b64",
        I64 = "i64",
        U64 = "u64",
        F64 = "f64",
        /// One bit a lane.
        Mask = "mask",
        /// More than 64 bits without further structure.
        Wide = "wide",
    }
}

impl ValueType {
    /// The width of one value. An operand may hold several, as a matrix does.
    pub fn bits(self) -> u16 {
        use ValueType::*;
        match self {
            B16 | I16 | U16 | F16 | Bf16 => 16,
            PkB16 | PkI16 | PkU16 | PkF16 | PkBf16 | SplatF16 | B32 | I32 | U32 | F32 | Wide => 32,
            PkB32 | PkF32 | B64 | I64 | U64 | F64 | Mask => 64,
        }
    }

    /// Whether the value, or each half of it, is a float.
    pub fn is_float(self) -> bool {
        use ValueType::*;
        matches!(self, F16 | Bf16 | PkF16 | PkBf16 | SplatF16 | F32 | PkF32 | F64)
    }

    /// The type of each half of a packed value, or the type itself.
    pub fn element(self) -> ValueType {
        use ValueType::*;
        match self {
            PkB16 => B16,
            PkI16 => I16,
            PkU16 => U16,
            PkF16 | SplatF16 => F16,
            PkBf16 => Bf16,
            PkB32 => B32,
            PkF32 => F32,
            other => other,
        }
    }
}

named_enum! {
    /// What an instruction does with an operand.
    Access {
        Read = "in",
        Write = "out",
        ReadWrite = "inout",
        /// Read, and written as well if [`Isa::returns`](super::Isa::returns).
        Atomic = "atomic",
    }
}

named_enum! {
    /// What an operand's field may name, and how it is written.
    Class {
        /// Any register or constant.
        Source = "any",
        /// Any register or inline constant.
        NoLiteral = "nolit",
        /// A scalar register or any constant.
        ScalarSource = "scalar",
        /// A scalar register or an inline constant.
        ScalarOrInline = "scalar_nolit",
        /// A scalar register, named ones included.
        Sgpr = "sgpr",
        /// A scalar register other than M0 and EXEC.
        SgprData = "sgpr_data",
        /// A scalar register, or `off`.
        SgprOrOff = "sgpr_off",
        /// A scalar register, or nothing in the text.
        OptionalSgpr = "sgpr_optional",
        /// A scalar register or nothing in the text, after which a flat address has one VGPR.
        FlatBase = "flat_base",
        /// M0 or an inline constant.
        M0OrInline = "m0_inline",
        /// `null` and nothing else.
        Null = "null",
        /// SMEM's register offset, if it has one.
        SmemOffset = "smem_offset",
        Vgpr = "vgpr",
        VgprOrInline = "vgpr_inline",
        Agpr = "agpr",
        /// A VGPR or an AGPR, by `Acc` or `AccCd`.
        Av = "av",
        AvOrInline = "av_inline",
        /// A matrix whose width follows from the format in `Cbsz` or `Blgp`, or else in `OpSel` or `OpSelHi`.
        AvByFormat = "av_format",
        /// Two VGPRs, or one if there is a scalar base.
        GlobalAddress = "global_address",
        /// One VGPR or none.
        ScratchAddress = "scratch_address",
        /// One VGPR for each of `Idxen` and `Offen`.
        BufferAddress = "buffer_address",
        /// One more register with `Tfe`, and none with `Lds`.
        BufferData = "buffer_data",
        /// An atomic's result, if it returns one.
        Returned = "returned",
        /// As many VGPRs as `Dmask`, `D16` and `Tfe` ask for.
        ImageData = "image_data",
        /// Four components, whatever `Dmask` says.
        GatherData = "gather_data",
        /// The first of an image instruction's address registers.
        ImageAddress = "image_address",
        /// A VGPR if its bit of `Enable` is set.
        ExportSource = "export_source",
        /// Implicit, but written in the text.
        Vcc = "vcc",
        /// Implicit, and not written in the text.
        HiddenVcc = "hidden_vcc",
        /// Implicit, and not written in the text.
        Exec = "exec",
        /// The same register as `Dst`, and not written in the text.
        Tied = "tied",
        /// The dword after the instruction.
        Literal = "literal",
        /// A number, printed in decimal if it is small.
        Number = "number",
        /// A number that may be left out when it is 0.
        OptionalNumber = "optional",
        /// A number, printed in hexadecimal.
        Hex = "hex",
        /// A signed number, printed in hexadecimal.
        SignedHex = "signed_hex",
        /// A literal that is printed as an inline constant would be.
        Constant = "constant",
        /// A signed count of dwords from the next instruction.
        Label = "label",
        Waitcnt = "waitcnt",
        Depctr = "depctr",
        DelayAlu = "delay_alu",
        Hwreg = "hwreg",
        Sendmsg = "sendmsg",
        Version = "version",
        GprIdx = "gpr_idx",
        Attribute = "attribute",
        ExportTarget = "export_target",
        /// Which of a triangle's three parameters is read.
        Parameter = "parameter",
    }
}

impl Class {
    /// Whether the field's value stands for itself rather than for a register or a constant.
    pub fn is_immediate(self) -> bool {
        self >= Class::Number
    }

    /// Whether the operand is left out of the text.
    pub fn is_hidden(self) -> bool {
        matches!(self, Class::HiddenVcc | Class::Exec | Class::Tied)
    }

    /// Whether the operand is left out of the text when it is not used.
    pub fn is_optional(self) -> bool {
        matches!(self, Class::OptionalSgpr | Class::FlatBase)
    }

    /// Whether no bits of the instruction choose the operand.
    pub fn is_implicit(self) -> bool {
        self == Class::Vcc || self.is_hidden()
    }

    /// Whether code 255 in the operand's field calls for a literal.
    pub fn takes_literal(self) -> bool {
        matches!(self, Class::Source | Class::ScalarSource)
    }
}

/// One operand of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// Its field. An implicit operand has the field that its VOP3 twin uses: a carry in is `Src2`, a carry out `Sdst`,
    /// a compare's result `Dst` and an accumulator `Src2`.
    pub field: Field,
    /// What the field may name.
    pub class: Class,
    /// Whether it is read or written.
    pub access: Access,
    /// How its bits are read.
    pub ty: ValueType,
    /// The type by which LLVM reads and prints a constant here. Nearly always `ty`.
    pub written_as: ValueType,
    /// Its width in wave64, before any field changes it.
    pub bits: u16,
    /// Its width in wave32, where masks are half as wide and some matrices twice.
    pub wave32_bits: u16,
}

named_enum! {
    /// A property of an opcode that its operands do not show.
    Trait {
        /// The manual does not have it; LLVM does.
        Undocumented = "undocumented",
        /// Its 16-bit operands are halves of VGPRs, written `v1.l` and `v1.h`.
        True16 = "true16",
        /// `op_sel` may be written only together with `.l` and `.h`.
        HalvesOnly = "halves_only",
        /// `lds` is written before the cache policies.
        LdsFirst = "lds_first",
        /// `op_sel` is never printed.
        SilentOpSel = "silent_op_sel",
        /// A memory atomic.
        Atomic = "atomic",
        /// An atomic that exists only with its return bit set.
        AlwaysReturns = "always_returns",
        /// Its three data registers may start at an odd number.
        Unaligned = "unaligned",
        /// Under SDWA it has no `DstSel`.
        WholeResult = "whole_result",
        /// A memory store.
        Store = "store",
        /// LLVM prints no `_e32` or `_e64` after it.
        NoSuffix = "no_suffix",
        /// It reads M0 over the constant bus.
        ReadsM0 = "reads_m0",
        /// It may read only one scalar value, where the target allows two.
        OneScalar = "one_scalar",
        /// M0 as its lane select does not go over the constant bus.
        LaneAccess = "lane_access",
        /// Its result must not overlap a source.
        EarlyClobber = "early_clobber",
        /// `OpSel` and `OpSelHi` choose between f32 and either f16 half, and `NegHi` means abs.
        Mix = "mix",
        /// A VOPD opcode that only the second half may have.
        OnlyY = "only_y",
        /// One that only the first half may have.
        OnlyX = "only_x",
        /// `Offset0` and `Offset1` are two offsets, not the halves of one.
        TwoOffsets = "two_offsets",
        /// Its offset is a swizzle pattern.
        Swizzle = "swizzle",
        /// `OpSel` is written as `byte_sel`.
        ByteSel = "byte_sel",
        /// `OpSel` is written as `index_key`.
        IndexKey = "index_key",
        /// `OpSel` is written as `fi` and `bound_ctrl`.
        SwapControls = "swap_controls",
        /// `Omod`, `Abs` and `Neg` hold bits 7:6, 5:3 and 2:0 of a truth table.
        TruthTable = "truth_table",
        /// `OpSel` is written as `scale_sel`.
        ScaleSel = "scale_sel",
        /// `OpSel` and `OpSelHi` are the formats of two matrices.
        MatrixFormats = "matrix_formats",
        /// The top bits of `OpSel` and `OpSelHi` say that the next product has the same A or B.
        MatrixReuse = "matrix_reuse",
        /// Half of a dual issue whose `Src2` is a truth table.
        DualTruthTable = "dual_truth_table",
        /// Its first source cannot be read straight from LDS, as the hardware exchanges its sources.
        Reversed = "reversed",
        /// An atomic that exists only with its return bit clear.
        NeverReturns = "never_returns",
        /// `Blgp` is written as `neg`.
        BlgpNeg = "blgp_neg",
        /// An image instruction with a sampler's level of detail, clamp or mip level after its coordinates.
        Lod = "lod",
        /// An image instruction with gradients.
        Gradients = "gradients",
        /// Its gradients have 16 bits.
        G16 = "g16",
        /// An image instruction with no coordinates.
        NoCoordinates = "no_coordinates",
        /// An image instruction with a bias.
        Bias = "bias",
        /// An image instruction with a depth to compare.
        Compare = "compare",
        /// An image instruction with texel offsets.
        TexelOffset = "texel_offset",
        /// It traces rays; its address is a fixed list of vectors.
        Ray = "ray",
        /// It needs a multisampled image.
        Msaa = "msaa",
    }
}

/// One entry of a format's opcode table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opcode {
    /// The manual's name, in lower case.
    pub name: String,
    /// What LLVM prints, where that differs.
    pub llvm_name: Option<String>,
    /// Other names that LLVM accepts.
    pub aliases: Vec<String>,
    /// Its format.
    pub format: Format,
    /// The value of the format's opcode field.
    pub number: u16,
    /// Its operands, in the order of the text.
    pub operands: Vec<Operand>,
    /// The fields other than operands that it heeds, each with the bits that may be set.
    pub modifiers: Vec<(Field, u32)>,
    /// Fields, or bits outside a modifier's mask, that an assembler sets to something other than 0.
    pub fixed: Vec<(Field, u32)>,
    /// The variants that it has besides `Plain` and `Literal`.
    pub variants: Vec<Variant>,
    /// Its other properties.
    pub traits: Vec<Trait>,
    /// The same operation in VOP3, or in VOP1, VOP2 or VOPC. Set by [`Isa::new`](super::Isa::new).
    pub twin: Option<OpcodeId>,
    /// Where the manual describes it: `page 250` or `section 16.7`.
    pub source: String,
    /// Its meaning, as lines of text that this module does not look into.
    pub body: String,
}

impl Opcode {
    /// An opcode with no operands.
    pub fn new(name: impl Into<String>, format: Format, number: u16) -> Self {
        Opcode {
            name: name.into(),
            llvm_name: None,
            aliases: Vec::new(),
            format,
            number,
            operands: Vec::new(),
            modifiers: Vec::new(),
            fixed: Vec::new(),
            variants: Vec::new(),
            traits: Vec::new(),
            twin: None,
            source: String::new(),
            body: String::new(),
        }
    }

    /// The name in assembly text, without a suffix.
    pub fn mnemonic(&self) -> &str {
        self.llvm_name.as_deref().unwrap_or(&self.name)
    }

    /// Its name, but for the jumps that one architecture has renamed: those go by the name that the others use.
    pub fn usual_name(&self) -> &str {
        let is_jump = self.name.ends_with("_pc_i64") || matches!(&*self.name, "s_call_i64" | "s_rfe_i64");
        self.aliases.first().filter(|_| is_jump).unwrap_or(&self.name)
    }

    /// The operand in this field.
    pub fn operand(&self, field: Field) -> Option<&Operand> {
        self.operands.iter().find(|operand| operand.field == field)
    }

    /// The bits of a modifier that it heeds; 0 if it does not take the modifier.
    pub fn modifier_mask(&self, field: Field) -> u32 {
        self.modifiers.iter().find(|(other, _)| *other == field).map_or(0, |(_, mask)| *mask)
    }

    /// Whether it heeds a modifier.
    pub fn takes(&self, field: Field) -> bool {
        self.modifier_mask(field) != 0
    }

    /// Whether it has a property.
    pub fn has(&self, property: Trait) -> bool {
        self.traits.contains(&property)
    }

    /// Whether a literal always follows it.
    pub fn needs_literal(&self) -> bool {
        self.operands.iter().any(|operand| operand.field == Field::Literal)
    }

    /// The variant that has that literal.
    pub fn literal_variant(&self) -> Option<Variant> {
        self.operand(Field::Literal).map(|it| if it.bits == 64 { Variant::LongLiteral } else { Variant::Literal })
    }
}
