//! The float mode that a function runs in.

use waveproof_semantics::Mode;

use super::Convention;
use crate::ll::{Attributes, Token};

/// The values of `llc`'s `-denormal-fp-math-f32` and `-denormal-fp-math`, for functions that lack those attributes.
pub(crate) type Denormals<'t> = [Option<&'t str>; 2];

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
fn denormal_words<'t>(attributes: &Attributes<'t>, options: Denormals<'t>) -> [Vec<&'t str>; 2] {
    let listed =
        |name, option| attributes.text(name).or(option).map(|text: &'t str| text.split(',').collect::<Vec<_>>());
    let (mut single, mut others) = (listed("denormal-fp-math-f32", options[0]), listed("denormal-fp-math", options[1]));
    for item in attributes.get("denormal_fpenv").into_iter().flat_map(|list| list.items()) {
        let words = item.words().filter(|&word| word != "float").collect();
        *if item.peek() == Some(Token::Word("float")) { &mut single } else { &mut others } = Some(words);
    }
    [single.or(others.clone()).unwrap_or_default(), others.unwrap_or_default()]
}

pub(crate) fn function_mode(attributes: &Attributes<'_>, convention: Convention) -> Mode {
    mode_with_options(attributes, convention, [None; 2])
}

pub(crate) fn mode_with_options<'t>(
    attributes: &Attributes<'t>,
    convention: Convention,
    options: Denormals<'t>,
) -> Mode {
    let [single, others] = denormal_words(attributes, options).map(|words| denormals(&words));
    let flag =
        |name, usual: bool, bit: u32| if attributes.text(name).map_or(usual, |text| text == "true") { bit } else { 0 };
    let flags =
        flag("amdgpu-ieee", !convention.is_shader(), Mode::IEEE) | flag("amdgpu-dx10-clamp", true, Mode::DX10_CLAMP);
    // A caller may have changed the rounding only for a function that says so.
    let rounding = if attributes.has("strictfp") && convention.has_caller() { 0 } else { 0xf };
    Mode::from_register(single.0 << 4 | others.0 << 6 | flags, !0xff | single.1 << 4 | others.1 << 6 | rounding)
}
