//! Formats, their variants and their fields, under names that all architectures share.

use super::names::named_enum;

named_enum! {
    /// A family of instructions that share a bit layout and an opcode table.
    Format {
        Sop1 = "sop1",
        Sop2 = "sop2",
        Sopc = "sopc",
        Sopk = "sopk",
        Sopp = "sopp",
        Smem = "smem",
        Vop1 = "vop1",
        Vop2 = "vop2",
        Vopc = "vopc",
        /// CDNA calls it VOP3A.
        Vop3 = "vop3",
        /// VOP3 with a scalar result too. CDNA calls it VOP3B.
        Vop3sd = "vop3sd",
        Vop3p = "vop3p",
        /// A wave's matrix product behind two dwords that load a scale for every 32 values.
        WmmaScaled = "wmma_scaled",
        /// Likewise for every 16 values.
        WmmaScaled16 = "wmma_scaled16",
        /// CDNA's matrix instructions.
        Mai = "mai",
        /// A matrix instruction behind two dwords that load its scales.
        MaiScaled = "mai_scaled",
        Vopd = "vopd",
        /// Dual issue with three sources, and `neg`.
        Vopd3 = "vopd3",
        /// Interpolation that reads its parameters from LDS.
        Vintrp = "vintrp",
        /// The same in VOP3's bits.
        VintrpLong = "vintrp_long",
        Vinterp = "vinterp",
        /// RDNA4 calls it VDSDIR.
        Ldsdir = "ldsdir",
        Ds = "ds",
        /// Also RDNA4's VBUFFER.
        Mubuf = "mubuf",
        Mtbuf = "mtbuf",
        /// Also RDNA4's VIMAGE.
        Mimg = "mimg",
        Vsample = "vsample",
        /// A move of a tile between global memory and LDS, in VIMAGE's bits.
        Tensor = "tensor",
        Flat = "flat",
        Global = "global",
        Scratch = "scratch",
        Exp = "exp",
    }
}

impl Format {
    /// The formats of the vector ALU that fit one dword.
    pub fn is_short_vector(self) -> bool {
        matches!(self, Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vintrp)
    }

    /// The formats that have VOP3's bits.
    pub fn is_vop3(self) -> bool {
        matches!(self, Format::Vop3 | Format::Vop3sd | Format::VintrpLong)
    }

    /// The formats that hold two instructions.
    pub fn is_dual(self) -> bool {
        matches!(self, Format::Vopd | Format::Vopd3)
    }

    /// The formats that start with what would otherwise be an instruction of VOP3P.
    pub fn is_prefixed(self) -> bool {
        matches!(self, Format::MaiScaled | Format::WmmaScaled | Format::WmmaScaled16)
    }

    /// The formats of the scalar ALU and of program control.
    pub fn is_scalar_alu(self) -> bool {
        self <= Format::Sopp
    }

    /// The formats of the vector ALU.
    pub fn is_vector_alu(self) -> bool {
        (Format::Vop1..=Format::Vinterp).contains(&self)
    }
}

named_enum! {
    /// Which extra dword, if any, follows the format's own.
    Variant {
        Plain = "plain",
        Literal = "literal",
        Dpp16 = "dpp16",
        /// Marked by one of two source codes; the second sets `Fi`.
        Dpp8 = "dpp8",
        Sdwa = "sdwa",
        /// An image instruction whose address registers are not consecutive.
        Nsa = "nsa",
        /// The same with two dwords of them.
        LongNsa = "long_nsa",
        /// A literal of two dwords.
        LongLiteral = "long_literal",
    }
}

impl Variant {
    /// Whether its extra dwords, if it has any, are a literal.
    pub fn is_plain_or_literal(self) -> bool {
        matches!(self, Variant::Plain | Variant::Literal | Variant::LongLiteral)
    }

    /// Whether its extra dwords are an image's address registers.
    pub fn is_nsa(self) -> bool {
        matches!(self, Variant::Nsa | Variant::LongNsa)
    }
}

named_enum! {
    /// A value that an instruction carries.
    ///
    /// Values are normalised by the layout. A source of the vector ALU is always a 9-bit code with VGPRs from 256,
    /// wherever its bits lie, and `Sbase`, `Srsrc` and `Ssamp` are whole register numbers. `Neg`, `NegHi`, `Abs`,
    /// `Sext`, `OpSel` and `OpSelHi` have bit *n* for source *n* in every variant.
    Field {
        /// The result: scalar, vector or a compare's mask.
        Dst = "dst",
        /// The carry out; under SDWA, where a compare's mask goes if `SdstEnable` is set.
        Sdst = "sdst",
        Src0 = "src0",
        Src1 = "src1",
        Src2 = "src2",
        Src3 = "src3",
        /// In VOPD it lacks its lowest bit, which is the opposite of `Dst`'s.
        DstY = "dst_y",
        Src0Y = "src0_y",
        Src1Y = "src1_y",
        ScaleA = "scale_a",
        ScaleB = "scale_b",
        Src2Y = "src2_y",
        NegY = "neg_y",
        /// Which lanes hold the scales of A, and in what format.
        ScaleRowA = "scale_row_a",
        ScaleRowB = "scale_row_b",
        ScaleFormatA = "scale_format_a",
        ScaleFormatB = "scale_format_b",
        /// A scaled product has the same A (bit 0) or B (bit 1) as the next.
        Reuse = "reuse",
        Simm16 = "simm16",
        Neg = "neg",
        NegHi = "neg_hi",
        Abs = "abs",
        Sext = "sext",
        /// In VOP3, bit 3 is the result's.
        OpSel = "op_sel",
        OpSelHi = "op_sel_hi",
        Clamp = "clamp",
        Omod = "omod",
        DppCtrl = "dpp_ctrl",
        RowMask = "row_mask",
        BankMask = "bank_mask",
        BoundCtrl = "bound_ctrl",
        Fi = "fi",
        DstSel = "dst_sel",
        DstUnused = "dst_unused",
        Src0Sel = "src0_sel",
        Src1Sel = "src1_sel",
        SdstEnable = "sdst_enable",
        Cbsz = "cbsz",
        Abid = "abid",
        Blgp = "blgp",
        /// Data is in AGPRs. Matrix instructions have bit 0 for A and bit 1 for B.
        Acc = "acc",
        /// A matrix instruction's C and D are in AGPRs.
        AccCd = "acc_cd",
        Addr = "addr",
        Addr1 = "addr1",
        Addr2 = "addr2",
        Addr3 = "addr3",
        Addr4 = "addr4",
        /// What a store or an atomic sends; in SMEM, buffer and image formats also what a load returns.
        Data0 = "data0",
        Data1 = "data1",
        Saddr = "saddr",
        Sbase = "sbase",
        Srsrc = "srsrc",
        Ssamp = "ssamp",
        Soffset = "soffset",
        Offset0 = "offset0",
        Offset1 = "offset1",
        /// CDNA's SMEM: `Offset` is a number, not a register.
        Imm = "imm",
        /// CDNA's SMEM: `Soffset` is used.
        Soe = "soe",
        Offen = "offen",
        Idxen = "idxen",
        /// Scratch: `Addr` is used.
        Sve = "sve",
        /// CDNA's SC0 too.
        Glc = "glc",
        /// CDNA's NT too.
        Slc = "slc",
        Dlc = "dlc",
        Sc1 = "sc1",
        Th = "th",
        Scope = "scope",
        Nv = "nv",
        ScaleOffset = "scale_offset",
        Gds = "gds",
        Lds = "lds",
        Tfe = "tfe",
        Lwe = "lwe",
        /// A typed buffer's format. On CDNA, the data format is bits 3:0 and the number format 6:4.
        Format = "format",
        Dmask = "dmask",
        Dim = "dim",
        /// The image is an array. Only formats without `Dim` have it.
        Da = "da",
        Unorm = "unorm",
        R128 = "r128",
        A16 = "a16",
        D16 = "d16",
        Attr = "attr",
        AttrChan = "attr_chan",
        /// The attribute is the high half of its dword.
        High = "high",
        WaitExp = "wait_exp",
        WaitVa = "wait_va",
        WaitVm = "wait_vm",
        Enable = "enable",
        Target = "target",
        Done = "done",
        Row = "row",
        /// An export has two sources of two halves each.
        Compr = "compr",
        /// EXEC says which pixels are valid.
        Vm = "vm",
        /// Bits 47:32 and 63:48 of a long literal. [`Instruction::literal`](super::Instruction::literal) joins them.
        Literal2 = "literal2",
        Literal3 = "literal3",
        /// Unextended; `Isa::offset` gives the number that it stands for.
        Offset = "offset",
        /// DPP8's eight selectors, three bits each.
        LaneSel = "lane_sel",
        Literal = "literal",
        /// The sixth to ninth address registers of an image, a byte each.
        MoreAddrs = "more_addrs",
    }
}

impl Field {
    /// Each field of the first half of a dual-issue pair, with that of the second.
    pub const OF_HALVES: [[Field; 2]; 5] = {
        use Field::*;
        [[Dst, DstY], [Src0, Src0Y], [Src1, Src1Y], [Src2, Src2Y], [Neg, NegY]]
    };

    /// For a source of an ALU, its bit in `Neg`, `Abs`, `OpSel` and the like.
    pub fn source_index(self) -> Option<u32> {
        match self {
            Field::Src0 => Some(0),
            Field::Src1 => Some(1),
            Field::Src2 => Some(2),
            _ => None,
        }
    }

    /// Whether the value may exceed 16 bits. A layout has at most one such field.
    pub(super) const fn is_wide(self) -> bool {
        self as u8 >= Field::Offset as u8
    }
}
