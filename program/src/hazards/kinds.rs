//! The kinds of instruction that the rules speak of. An instruction is of several.

use waveproof_semantics::isa::{
    Access, Class, FIRST_VGPR, Field, Format, Instruction, Isa, Opcode, Place, Trait, ValueType, Variant,
};
use waveproof_semantics::{Effects, WaveSize};

use super::pairs::Registers;

/// A set of kinds, with a bit for each.
pub(super) type Kinds = u64;

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name,)* }
        $($(#[$doc])* pub(super) const $name: Kinds = 1 << Position::$name as u32;)*
    };
}

kinds! {
    SALU,
    SMEM,
    VALU,
    /// Buffer and image instructions.
    BUFFER,
    /// Flat, global and scratch instructions.
    FLAT,
    DS,
    EXPORT,
    /// A parameter load or a direct load from LDS.
    LDSDIR,
    S_NOP,
    V_NOP,
    /// It only waits for counters.
    WAITS,
    /// A plain move of a VGPR to itself.
    SELF_MOVE,
    DS_NOP,
    DELAY,
    /// A transcendental function, which has a pipeline of its own.
    TRANS,
    /// A VALU instruction on doubles, which has one too.
    DOUBLE,
    FMA64,
    DOT,
    DPP,
    DUAL,
    CMPX,
    TO_FP4,
    /// It reads a lane mask.
    TAKES_MASK,
    DIV_FMAS,
    PERMLANE,
    /// `v_readlane_b32` and `v_readfirstlane_b32`.
    READLANE,
    WRITELANE,
    /// It shifts its result into a part of a register.
    SHIFTED,
    /// It has VCCZ or EXECZ as a source.
    READS_ZERO_FLAG,
    /// A matrix product of narrow values, dense or sparse.
    XDL,
    /// One of single-precision floats.
    SGEMM,
    /// One of doubles, 4 by 4.
    DGEMM4,
    /// One of doubles, 16 by 16.
    DGEMM16,
    WMMA,
    /// A store or an atomic with more than 64 bits of data.
    WIDE_STORE,
    SCRATCH_STORE,
    SETREG,
    GETREG,
    SETVSKIP,
    /// `s_setprio` and `s_sethalt`.
    SETS_STATE,
    RFE,
    CALL,
    /// It takes M0 without waiting for the SALU.
    TAKES_M0,
    /// The message that frees the wave's VGPRs.
    DEALLOC,
    /// After it, M0 or MODE adds to the numbers of VGPRs.
    STARTS_INDEXING,
    /// It has an SGPR other than VCC as an operand.
    ON_SGPR,
    /// It reads or writes VCC.
    ON_VCC,
    /// It writes an SGPR or VCC.
    TO_SGPR,
    ACC_READ,
    ACC_WRITE,
    BRANCH,
    /// A scalar instruction that computes something.
    SCALAR_WORK,
    /// A VALU instruction that writes an SGPR or VCC.
    VALU_TO_SGPR,
    FLOAT_ATOMIC,
    SETS_DENORMALS,
    SETS_BANKS,
    /// A wave's matrix product of narrow values: a dense one, a sparse one, and either if it takes twice as long.
    DENSE,
    SPARSE,
    SLOW,
    /// The hardware may have been told to leave its dependencies to the program. The history of a path says so.
    EXPERT,
}

pub(super) const ANY: Kinds = SALU | SMEM | VALU | MEMORY | EXPORT | LDSDIR;
/// Instructions that change nothing but timing.
pub(super) const PADDING: Kinds = S_NOP | V_NOP | WAITS | SELF_MOVE;
pub(super) const VMEM: Kinds = BUFFER | FLAT;
pub(super) const MEMORY: Kinds = VMEM | DS;
pub(super) const DGEMM: Kinds = DGEMM4 | DGEMM16;
pub(super) const MFMA: Kinds = XDL | SGEMM | DGEMM;

const TRANSCENDENTALS: [&str; 8] = ["tanh_", "exp_", "log_", "rcp_", "rsq_", "sqrt_", "sin_", "cos_"];
/// The number of the message `MSG_DEALLOC_VGPRS`.
const DEALLOC_VGPRS: u32 = 3;
/// The value of `DstSel` for a whole register.
const SDWA_DWORD: u32 = 6;

/// The kinds that every instruction with an opcode is of.
pub(super) fn of_opcode(opcode: &Opcode) -> Kinds {
    let name = opcode.usual_name();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let function = name.strip_prefix("v_s_").or(name.strip_prefix("v_")).unwrap_or_default();
    let (is_product, is_dense) = (starts(&["v_mfma_", "v_smfmac_"]), starts(&["v_mfma_"]));
    let sends = opcode.has(Trait::Store) || opcode.has(Trait::Atomic);
    let unit = match opcode.format {
        format if format.is_scalar_alu() => SALU,
        format if format.is_vector_alu() => VALU,
        Format::Smem => SMEM,
        Format::Ds => DS,
        Format::Exp => EXPORT,
        Format::Ldsdir => LDSDIR,
        Format::Flat | Format::Global | Format::Scratch => FLAT,
        _ => BUFFER,
    };
    let kinds = [
        (S_NOP, name == "s_nop"),
        (V_NOP, name == "v_nop"),
        (DS_NOP, name == "ds_nop"),
        (DELAY, name == "s_delay_alu"),
        (STARTS_INDEXING, name == "s_set_gpr_idx_on"),
        (TRANS, TRANSCENDENTALS.iter().any(|prefix| function.starts_with(prefix))),
        (DOUBLE, unit == VALU && name.contains("_f64")),
        (FMA64, matches!(name, "v_fma_f64" | "v_fmac_f64")),
        (DOT, starts(&["v_dot"])),
        (DUAL, opcode.format.is_dual()),
        (ACC_READ, name == "v_accvgpr_read"),
        (ACC_WRITE, name == "v_accvgpr_write"),
        (BRANCH, starts(&["s_branch", "s_cbranch_"])),
        (SCALAR_WORK, unit == SALU && opcode.format != Format::Sopp && !starts(&["s_waitcnt", "s_version"])),
        (FLOAT_ATOMIC, name.contains("_atomic_f")),
        (SETS_DENORMALS, name == "s_denorm_mode"),
        (SETS_BANKS, name == "s_set_vgpr_msb"),
        (DENSE, starts(&["v_wmma_"]) && !name.ends_with("_f32")),
        (SPARSE, starts(&["v_swmmac_"])),
        (SLOW, name.ends_with("_iu8") && !starts(&["v_dot"])),
        (CMPX, starts(&["v_cmpx_"])),
        (TO_FP4, starts(&["v_cvt_scalef32_pk_fp4_", "v_cvt_scalef32_sr_pk_fp4_"])),
        (TAKES_MASK, opcode.operands.iter().any(|it| it.ty == ValueType::Mask && it.access == Access::Read)),
        (DIV_FMAS, starts(&["v_div_fmas_"])),
        (PERMLANE, starts(&["v_permlane"])),
        (READLANE, starts(&["v_readlane_", "v_readfirstlane_"])),
        (WRITELANE, starts(&["v_writelane_"])),
        (SHIFTED, name.contains("_mixhi_")),
        (XDL, is_product && !(is_dense && (name.ends_with("_f32") || name.ends_with("f64")))),
        (SGEMM, is_dense && name.ends_with("_f32")),
        (DGEMM4, starts(&["v_mfma_f64_4x4"])),
        (DGEMM16, starts(&["v_mfma_f64_16x16"])),
        (WMMA, starts(&["v_wmma_", "v_swmmac_"])),
        (WIDE_STORE, unit & VMEM != 0 && sends && opcode.operand(Field::Data0).is_some_and(|data| data.bits > 64)),
        (SCRATCH_STORE, opcode.format == Format::Scratch && sends),
        (SETREG, starts(&["s_setreg_"])),
        (GETREG, starts(&["s_getreg_"])),
        (SETVSKIP, name == "s_setvskip"),
        (SETS_STATE, matches!(name, "s_setprio" | "s_sethalt")),
        (CALL, matches!(name, "s_swappc_b64" | "s_call_b64")),
        (RFE, starts(&["s_rfe_"])),
        (TAKES_M0, starts(&["s_sendmsg", "s_ttracedata", "s_movrel", "ds_gws_"])),
        (TAKES_M0, matches!(opcode.format, Format::Vintrp | Format::VintrpLong)),
        (TAKES_M0, name.contains("_addtid_") && unit == DS || name.contains("_load_lds_")),
    ];
    kinds.into_iter().filter(|&(_, applies)| applies).fold(unit, |all, (kind, _)| all | kind)
}

/// The kinds of an instruction, given those of its opcode.
pub(super) fn of(isa: &Isa, wave: WaveSize, instruction: &Instruction, effects: &Effects, mut kinds: Kinds) -> Kinds {
    let (opcode, get) = (isa.opcode(instruction.opcode()), |field| instruction.get(field));
    let when = |applies: bool, kind: Kinds| if applies { kind } else { 0 };
    if kinds & VALU != 0 {
        let selects = if opcode.format.is_vop3() { get(Field::OpSel) & opcode.modifier_mask(Field::OpSel) } else { 0 };
        // A conversion to one byte has the byte's number in the two highest bits.
        let picks_byte = selects & 0b100 != 0 && opcode.name.starts_with("v_cvt_") && opcode.name.contains("_sr_");
        kinds |= when(selects & 0b1000 != 0 || picks_byte, SHIFTED);
        // The first two formats are those of bytes.
        kinds |= when(opcode.has(Trait::MatrixFormats) && get(Field::OpSel).min(get(Field::OpSelHi)) < 2, SLOW);
        kinds |= match instruction.variant() {
            Variant::Dpp16 | Variant::Dpp8 => DPP,
            Variant::Sdwa => when(opcode.format != Format::Vopc && get(Field::DstSel) != SDWA_DWORD, SHIFTED),
            _ if opcode.format == Format::Vop1 && get(Field::Src0) == FIRST_VGPR + get(Field::Dst) => {
                when(opcode.name == "v_mov_b32", SELF_MOVE)
            }
            _ => 0,
        };
    } else if kinds & SETS_BANKS != 0 {
        kinds |= when(get(Field::Simm16) & 0xff != 0, STARTS_INDEXING);
    } else if kinds & TAKES_M0 == 0 {
        kinds |= when(get(Field::Lds) | get(Field::Gds) != 0, TAKES_M0);
    } else if opcode.operand(Field::Simm16).is_some_and(|operand| operand.class == Class::Sendmsg) {
        kinds |= when(get(Field::Simm16) == DEALLOC_VGPRS, DEALLOC);
    }
    for touch in effects.touches().iter().filter(|touch| !touch.run.is_vector()) {
        let (is_vcc, is_data) = (Registers::Vcc.has(touch.run), Registers::Data.has(touch.run));
        kinds |= when(is_vcc, ON_VCC) | when(is_data && !is_vcc, ON_SGPR) | when(is_data && touch.writes, TO_SGPR);
        if kinds & VALU != 0 && touch.reads && (is_vcc || Registers::Exec.has(touch.run)) {
            let place = touch.field.and_then(|field| opcode.operand(field)).map(|it| isa.place(instruction, it, wave));
            kinds |= when(place.is_some_and(|it| matches!(it.place, Place::Special(_))), READS_ZERO_FLAG);
        }
    }
    kinds | when(kinds & VALU != 0 && kinds & TO_SGPR != 0, VALU_TO_SGPR)
}
