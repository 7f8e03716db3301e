//! A legal call of every method, with the line of assembly that it should equal, for `tests/methods.rs`.
//!
//! The widths come from the tables and not from the methods' types, so a wrong type does not compile.

use waveproof_semantics::isa::{Class, Field, Format, Opcode, Operand, Trait, ValueType, Variant};
use waveproof_semantics::{Arch, Feature};

use crate::amd::{Method, visible};

/// Rust, and assembly.
type Both = (String, String);

fn both(rust: &str, text: &str) -> Both {
    (rust.into(), text.into())
}

fn registers(file: char, first: usize, dwords: usize) -> Both {
    (format!("{file}gprs::<{dwords}>({first})"), format!("{file}[{first}:{}]", first + dwords - 1))
}

/// The component mask and the dimension of an image instruction.
fn image(opcode: &Opcode) -> (u32, u32) {
    let compares = opcode.has(Trait::Atomic) && opcode.operands[0].bits > 32;
    (if compares { 3 } else { 1 }, if opcode.has(Trait::Msaa) { 6 } else { 0 })
}

fn has_field(method: &Method, field: Field) -> bool {
    method.isa.instruction(method.id, Variant::Plain).is_some_and(|it| it.field(field).is_some())
}

fn operand(method: &Method, operand: &Operand, index: usize) -> Both {
    let (isa, opcode) = (method.isa, method.isa.opcode(method.id));
    let is_wide = isa.arch().wave_sizes()[0].lanes() == 64;
    let dwords = usize::from(if is_wide { operand.bits } else { operand.wave32_bits }.div_ceil(32));
    let (vector, scalar) = (32 * index, 16 * index + 16);
    match operand.class {
        _ if operand.ty == ValueType::Mask => (format!("mask({scalar})"), registers('s', scalar, dwords).1),
        Class::Label => both("here", "-1"),
        Class::ExportTarget => both("\"pos0\"", "pos0"),
        Class::Attribute => both("\"attr3.y\"", "attr3.y"),
        Class::Parameter => both("\"p20\"", "p20"),
        Class::Literal if operand.bits == 64 => both("1.5", "1.5"),
        Class::Returned if opcode.has(Trait::NeverReturns) => both("OFF", ""),
        Class::ScratchAddress if !has_field(method, Field::Sve) => both("OFF", "off"),
        Class::OptionalSgpr | Class::FlatBase => registers('s', scalar, dwords),
        Class::OptionalNumber => both("", ""),
        Class::Null => both("NULL", "null"),
        Class::M0OrInline => both("M0", "m0"),
        Class::Literal | Class::Constant => both("0x1234", "0x1234"),
        Class::SmemOffset => both("8", "8"),
        Class::ScalarOrInline => both("3", "3"),
        class if class.is_immediate() => both("1", "1"),
        Class::BufferAddress => both("OFF", "off"),
        Class::ScratchAddress | Class::GlobalAddress => registers('v', vector, 1),
        Class::SgprOrOff | Class::Sgpr | Class::SgprData | Class::ScalarSource => registers('s', scalar, dwords),
        Class::Agpr => registers('a', vector, dwords),
        Class::ImageData => registers('v', vector, image(opcode).0.count_ones() as usize),
        Class::GatherData => registers('v', vector, 4),
        Class::ImageAddress => {
            let mut blank = isa.instruction(method.id, Variant::Plain).expect("a plain form");
            blank.set(Field::Dim, image(opcode).1);
            let runs = isa.image_address(&blank).into_iter().zip(0..);
            let (rust, text): (Vec<_>, Vec<_>) =
                runs.map(|((_, dwords), run)| registers('v', 128 + 16 * run, dwords.into())).unzip();
            match &text[..] {
                [one] => both(&rust[0], one),
                _ => (format!("[{}.any_width()]", rust.join(".any_width(), ")), format!("[{}]", text.join(", "))),
            }
        }
        _ if operand.bits == 16 && opcode.has(Trait::True16) => (format!("v({vector}).h()"), format!("v{vector}.h")),
        _ => registers('v', vector, dwords),
    }
}

/// The modifiers that an opcode cannot do without.
fn modifiers(method: &Method) -> Vec<Both> {
    let (opcode, has_dim) = (method.isa.opcode(method.id), has_field(method, Field::Dim));
    let mut all = Vec::new();
    if opcode.takes(Field::Dmask) {
        let (mask, dimension) = image(opcode);
        let (rust, text) = if dimension == 0 { ("D1", "1D") } else { ("D2Msaa", "2D_MSAA") };
        all.push((format!(".dmask({mask})"), format!(" dmask:{mask}")));
        all.extend(has_dim.then(|| (format!(".dim(Dim::{rust})"), format!(" dim:SQ_RSRC_IMG_{text}"))));
    }
    all.extend(opcode.fixed.contains(&(Field::Gds, 1)).then(|| both(".gds()", " gds")));
    all.extend(opcode.has(Trait::LdsFirst).then(|| both(".lds()", " lds")));
    let gives_result = opcode.operands.iter().any(|operand| operand.class == Class::Returned);
    if gives_result && !opcode.has(Trait::NeverReturns) || opcode.has(Trait::AlwaysReturns) {
        let scoped = if method.isa.arch().has(Feature::ScratchBuffer) { " glc" } else { " sc0" };
        let bit = [(Field::Th, " th:TH_ATOMIC_RETURN"), (Field::Sc1, scoped), (Field::Glc, " glc")];
        let (_, text) = bit.into_iter().find(|(field, _)| opcode.takes(*field)).expect("a return bit");
        all.push(both(if gives_result { "" } else { ".returning()" }, text));
    }
    all
}

fn call(method: &Method) -> String {
    let opcode = method.isa.opcode(method.id);
    let (arguments, operands): (Vec<_>, Vec<_>) =
        visible(opcode).enumerate().map(|(index, each)| operand(method, each, index)).unzip();
    let (chain, modifiers): (String, String) = modifiers(method).into_iter().unzip();
    let (name, operands) = (opcode.mnemonic(), operands.join(", ").trim_start_matches(", ").to_owned());
    let operands = if opcode.format == Format::Exp { operands.replacen(',', "", 1) } else { operands };
    let avoids_bug =
        method.isa.arch().has(Feature::ShortByteConversionBug) && matches!(name, "v_cvt_f32_fp8" | "v_cvt_f32_bf8");
    let suffix = if avoids_bug { "_e64" } else { "" };
    let (mut rust, mut text) =
        (format!("b.{name}({}){chain};", arguments.join(", ")), format!("{name}{suffix} {operands}{modifiers}"));
    if opcode.has(Trait::OnlyX) {
        (rust, text) = (format!("{rust} b.v_dual_mov_b32(v(5), v(7));"), format!("{text} :: v_dual_mov_b32 v5, v7"));
    } else if opcode.format.is_dual() {
        (rust, text) = (format!("b.v_dual_mov_b32(v(5), v(7)); {rust}"), format!("v_dual_mov_b32 v5, v7 :: {text}"));
    } else if arguments.iter().any(|argument| argument == "here") {
        rust = format!("let here = b.label(); b.bind(here); {rust}");
    }
    format!("({name:?}, {text:?}, |b| {{ {rust} }}),\n")
}

/// A test that hands an architecture's calls to `check`.
pub(crate) fn test<'a>(arch: Arch, module: &str, methods: impl Iterator<Item = &'a Method>) -> String {
    let (calls, builder) = (methods.map(call).collect::<String>(), format!("waveproof_builder::{module}::Builder"));
    format!(
        "#[needs::executable(\"llvm-mc-22\")]\n#[test]\nfn {module}() {{\nstatic CALLS: &[Call<{builder}>] = &[\n{calls}];\ncheck(Arch::{arch:?}, CALLS);\n}}\n"
    )
}
