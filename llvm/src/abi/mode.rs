//! The float mode that a function runs in.

use waveproof_encoding::Kernel;
use waveproof_semantics::Mode;

use super::Convention;
use crate::ll::{Attributes, Token};

/// The two bits of a denormal field and which of them are known, from `output,input`. `dynamic` is not known.
fn denormals(words: &[&str]) -> (u32, u32) {
    let (output, input) = (words.first().copied(), words.last().copied());
    [(output, 2), (input, 1)].into_iter().fold((0, 0), |(bits, known), (word, bit)| match word.map(str::trim) {
        None | Some("ieee" | "") => (bits | bit, known | bit),
        Some("dynamic") => (bits, known),
        Some(_) => (bits, known | bit),
    })
}

/// The words for f32 and for the other formats, from the string attributes or from `denormal_fpenv`.
fn denormal_words<'t>(attributes: &Attributes<'t>) -> [Vec<&'t str>; 2] {
    let listed = |name| attributes.text(name).map(|text| text.split(',').collect::<Vec<_>>());
    let (mut single, mut others) = (listed("denormal-fp-math-f32"), listed("denormal-fp-math"));
    for item in attributes.get("denormal_fpenv").into_iter().flat_map(|list| list.items()) {
        let words = item.words().filter(|&word| word != "float").collect();
        *if item.peek() == Some(Token::Word("float")) { &mut single } else { &mut others } = Some(words);
    }
    [single.or(others.clone()).unwrap_or_default(), others.unwrap_or_default()]
}

pub(crate) fn function_mode(attributes: &Attributes<'_>, convention: Convention) -> Mode {
    let [single, others] = denormal_words(attributes).map(|words| denormals(&words));
    let flag =
        |name, usual: bool, bit: u32| if attributes.text(name).map_or(usual, |text| text == "true") { bit } else { 0 };
    let flags =
        flag("amdgpu-ieee", !convention.is_shader(), Mode::IEEE) | flag("amdgpu-dx10-clamp", true, Mode::DX10_CLAMP);
    // A caller may have changed the rounding only for a function that says so.
    let rounding = if attributes.has("strictfp") && convention.has_caller() { 0 } else { 0xf };
    Mode::from_register(single.0 << 4 | others.0 << 6 | flags, !0xff | single.1 << 4 | others.1 << 6 | rounding)
}

/// What a kernel descriptor names.
pub(crate) fn descriptor_mode(kernel: &Kernel) -> Mode {
    let field = |name: &str| match name {
        "float_round_mode_32" => 0x3,
        "float_round_mode_16_64" => 0xc,
        "float_denorm_mode_32" => 0x30,
        "float_denorm_mode_16_64" => 0xc0,
        "dx10_clamp" => Mode::DX10_CLAMP,
        "ieee_mode" => Mode::IEEE,
        "fp16_overflow" => Mode::FP16_OVERFLOW,
        _ => 0,
    };
    kernel.settings.iter().fold(Mode::default(), |mode, (name, value)| {
        let bits: u32 = field(name);
        mode.overridden_by(Mode::from_register((*value as u32) << (bits.trailing_zeros() % 32), bits))
    })
}
