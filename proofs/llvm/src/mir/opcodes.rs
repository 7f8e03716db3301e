//! From the name of a machine opcode, which is the same on every chip, to this chip's instruction.

use waveproof_encoding::Codec;
use waveproof_semantics::Feature;
use waveproof_semantics::isa::{Format, Opcode, OpcodeId, Trait, Variant};

/// What LLVM adds to a name to tell its forms apart.
const SUFFIXES: [&str; 31] = [
    "e32", "e64", "dpp", "sdwa", "t16", "fake16", "gfx9", "gfx10", "gfx11", "gfx12", "pseudo", "term", "nosdst", "ec",
    "mode", "vgprcd", "mac", "twoaddr", "saddr", "rtn", "svs", "st", "imm", "sgpr", "offset", "offen", "idxen",
    "bothen", "vbuffer", "exact", "opsel",
];

/// Names that the assembler does not take as they are, each with the instructions that it may be.
const RENAMED: [(&str, &[&str]); 14] = [
    ("v_add_u32", &["v_add_nc_u32"]),
    ("v_sub_u32", &["v_sub_nc_u32"]),
    ("v_subrev_u32", &["v_subrev_nc_u32"]),
    ("v_add_i32", &["v_add_nc_i32"]),
    ("v_sub_i32", &["v_sub_nc_i32"]),
    ("v_add_i16", &["v_add_nc_i16"]),
    ("v_sub_i16", &["v_sub_nc_i16"]),
    ("s_add_u64", &["s_add_nc_u64"]),
    ("s_sub_u64", &["s_sub_nc_u64"]),
    ("s_load_dwordx3", &["s_load_b96"]),
    ("s_buffer_load_dwordx3", &["s_buffer_load_b96"]),
    ("v_addc_u32", &["v_add_co_ci_u32", "v_addc_co_u32"]),
    ("v_subb_u32", &["v_sub_co_ci_u32", "v_subb_co_u32"]),
    ("v_subbrev_u32", &["v_subrev_co_ci_u32", "v_subbrev_co_u32"]),
];

/// On CDNA, these are the `legacy` instructions unless they end in `_gfx9`.
const LEGACY: [&str; 5] = ["v_mad_f16", "v_mad_u16", "v_mad_i16", "v_fma_f16", "v_div_fixup_f16"];

pub(super) struct Form<'a> {
    pub(super) id: OpcodeId,
    pub(super) opcode: &'a Opcode,
    pub(super) variant: Variant,
    suffixes: Vec<&'static str>,
}

impl<'a> Form<'a> {
    /// `is_high` says that its result, or what it stores, is the high half of a register.
    pub(super) fn new(codec: &Codec<'a>, name: &str, is_high: bool) -> Option<Form<'a>> {
        let (mut stem, mut suffixes) = (name.to_ascii_lowercase(), Vec::new());
        while let Some((rest, suffix)) = stem
            .rsplit_once('_')
            .and_then(|(rest, last)| Some((rest, SUFFIXES.into_iter().find(|&known| known == last)?)))
        {
            if ["s_denorm_mode", "s_round_mode"].contains(&&*stem) {
                break;
            }
            suffixes.push(suffix);
            stem.truncate(rest.len());
        }
        if codec.isa().arch().has(Feature::LegacyHalfOpcodes) && LEGACY.contains(&&*stem) && !suffixes.contains(&"gfx9")
        {
            stem.insert_str(stem.rfind('_')?, "_legacy");
        }
        if stem.starts_with("ds_read") && suffixes.contains(&"t16") && !stem.ends_with("_d16") {
            stem += "_d16";
        }
        // These stand for one of two instructions, by the half.
        if stem == "v_fma_mix_f16" {
            stem = if is_high { "v_fma_mixhi_f16" } else { "v_fma_mixlo_f16" }.into();
        } else if is_high && !stem.starts_with("v_") {
            stem += if stem.ends_with("_d16") { "_hi" } else { "_d16_hi" };
        }
        let renamed = RENAMED.iter().filter(|(old, _)| *old == stem).flat_map(|(_, names)| names.iter().copied());
        let named = renamed.chain([&*stem]).find_map(|name| codec.opcode_named(name))?;
        let short = codec.isa().opcode(named);
        let id = if suffixes.contains(&"e64") && short.format.is_short_vector() { short.twin? } else { named };
        let variants = [("dpp", Variant::Dpp16), ("sdwa", Variant::Sdwa)];
        let variant = variants
            .into_iter()
            .find(|(suffix, _)| suffixes.contains(suffix))
            .map_or(Variant::Plain, |(_, variant)| variant);
        Some(Form { id, opcode: codec.isa().opcode(id), variant, suffixes })
    }

    pub(super) fn has(&self, suffix: &str) -> bool {
        self.suffixes.contains(&suffix)
    }

    /// Whether it is an atomic that has a bit for returning the old value, and sets it.
    pub(super) fn returns(&self) -> bool {
        self.opcode.has(Trait::Atomic) && self.has("rtn") && self.opcode.format != Format::Ds
    }

    /// The mnemonic that picks this very form.
    pub(super) fn mnemonic(&self) -> String {
        let is_short = self.opcode.format.is_short_vector();
        let suffix = match self.variant {
            Variant::Sdwa => "_sdwa",
            Variant::Dpp16 if is_short => "_dpp",
            Variant::Dpp16 => "_e64_dpp",
            _ if is_short => "_e32",
            _ if self.opcode.twin.is_some() => "_e64",
            _ => "",
        };
        format!("{}{suffix}", self.opcode.mnemonic())
    }
}
