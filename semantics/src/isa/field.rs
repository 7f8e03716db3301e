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
        /// CDNA's matrix instructions.
        Mai = "mai",
        /// A matrix instruction behind two dwords that load its scales.
        MaiScaled = "mai_scaled",
        Vopd = "vopd",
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
        Flat = "flat",
        Global = "global",
        Scratch = "scratch",
        Exp = "exp",
    }
}

impl Format {
    /// VOP1, VOP2 and VOPC, which fit one dword.
    pub fn is_short_vector(self) -> bool {
        matches!(self, Format::Vop1 | Format::Vop2 | Format::Vopc)
    }

    /// VOP3 with or without a scalar result.
    pub fn is_vop3(self) -> bool {
        matches!(self, Format::Vop3 | Format::Vop3sd)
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
        /// Without its lowest bit, which is the opposite of `Dst`'s.
        DstY = "dst_y",
        Src0Y = "src0_y",
        Src1Y = "src1_y",
        ScaleA = "scale_a",
        ScaleB = "scale_b",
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
        Unorm = "unorm",
        R128 = "r128",
        A16 = "a16",
        D16 = "d16",
        Attr = "attr",
        AttrChan = "attr_chan",
        WaitExp = "wait_exp",
        WaitVa = "wait_va",
        WaitVm = "wait_vm",
        Enable = "enable",
        Target = "target",
        Done = "done",
        Row = "row",
        /// Unextended; `Isa::offset` gives the number that it stands for.
        Offset = "offset",
        /// DPP8's eight selectors, three bits each.
        LaneSel = "lane_sel",
        Literal = "literal",
    }
}

impl Field {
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
