//! Writes an instruction set as snapshot text.

use super::{BODY_INDENT, CODES_FILE};
use crate::isa::bits::{Piece, Placement};
use crate::isa::{Access, Format, Isa, Layout, Opcode, Operand, ValueType};

/// Each snapshot file's name and text, without insta's header.
pub fn render(isa: &Isa) -> Vec<(String, String)> {
    let codes = isa.codes().iter().map(|run| {
        let range = if run.first == run.last { run.first.to_string() } else { format!("{}..{}", run.first, run.last) };
        format!("{}\n", format!("code {range} {} {}", run.kind, run.name).trim_end())
    });
    let mut files = vec![(CODES_FILE.to_owned(), codes.collect())];
    for &format in Format::ALL {
        let layouts = isa.layouts().iter().filter(|layout| layout.format == format).map(render_layout);
        let opcodes = isa.opcodes().filter(|(_, opcode)| opcode.format == format);
        let blocks: Vec<String> = layouts.chain(opcodes.map(|(_, opcode)| render_opcode(opcode))).collect();
        if !blocks.is_empty() {
            files.push((format!("{format}.snap"), blocks.join("\n")));
        }
    }
    files
}

fn range(piece: Piece) -> String {
    match piece.range() {
        (high, low) if high == low => low.to_string(),
        (high, low) => format!("{high}:{low}"),
    }
}

fn placement(at: &Placement) -> impl Iterator<Item = String> {
    let piece = |&piece: &Piece| if piece.to == 0 { range(piece) } else { format!("{}@{}", range(piece), piece.to) };
    at.pieces.iter().map(piece).chain((at.flipped != 0).then(|| format!("^{:#x}", at.flipped)))
}

/// Adds a line of words under a key, unless there are none.
fn line(text: &mut String, key: &str, words: impl IntoIterator<Item = impl ToString>) {
    let words: Vec<String> = words.into_iter().map(|word| word.to_string()).collect();
    if !words.is_empty() {
        *text += &format!("  {key} {}\n", words.join(" "));
    }
}

fn render_layout(layout: &Layout) -> String {
    let mut text = format!("layout {} {} {}\n", layout.format, layout.variant, layout.dwords);
    let mut runs = Vec::new();
    for (dword, (&mask, &value)) in (0..).zip(layout.pattern.mask.iter().zip(&layout.pattern.value)) {
        let mut rest = mask;
        while rest != 0 {
            let from = rest.trailing_zeros();
            let ones = u32::MAX >> (32 - (rest >> from).trailing_ones());
            let piece = Piece { dword, from: from as u8, to: 0, mask: ones };
            runs.push(format!("{}={:#x}", range(piece), value >> from & ones));
            rest &= !(ones << from);
        }
    }
    line(&mut text, "fixed", runs);
    line(&mut text, "opposite", layout.pattern.opposite.map(range));
    layout.opcodes.iter().for_each(|opcode| line(&mut text, "opcode", placement(&opcode.at)));
    layout.fields.iter().for_each(|(field, at)| line(&mut text, field.name(), placement(at)));
    text
}

/// An operand as a snapshot has it.
pub fn render_operand(operand: &Operand) -> String {
    let access = if operand.access == Access::Read { String::new() } else { format!("{} ", operand.access) };
    let mut text = format!("{access}{} {} {}", operand.field, operand.class, operand.ty);
    let (count, count32) = (operand.bits / operand.ty.bits(), operand.wave32_bits / operand.ty.bits());
    if operand.ty != ValueType::Mask && (count != 1 || count32 != 1) {
        text += &format!("*{count}");
        if count32 != count {
            text += &format!("/{count32}");
        }
    }
    if operand.written_as != operand.ty {
        text += &format!("~{}", operand.written_as);
    }
    text
}

/// An opcode's block.
fn render_opcode(opcode: &Opcode) -> String {
    let mut text = format!("{} {} {}\n", opcode.format, opcode.number, opcode.name);
    line(&mut text, "source", Some(&opcode.source).filter(|source| !source.is_empty()));
    line(&mut text, "llvm", &opcode.llvm_name);
    line(&mut text, "aliases", &opcode.aliases);
    let operands: Vec<String> = opcode.operands.iter().map(render_operand).collect();
    line(&mut text, "operands", (!operands.is_empty()).then(|| operands.join(", ")));
    let modifier = |&(field, mask): &(_, u32)| match mask {
        u32::MAX => format!("{field}"),
        _ => format!("{field}={mask:#x}"),
    };
    line(&mut text, "modifiers", opcode.modifiers.iter().map(modifier));
    line(&mut text, "fixed", opcode.fixed.iter().map(|(field, value)| format!("{field}={value:#x}")));
    line(&mut text, "variants", &opcode.variants);
    line(&mut text, "traits", &opcode.traits);
    for body in opcode.body.lines().filter(|line| !line.trim().is_empty()) {
        text += &format!("{BODY_INDENT}{}\n", body.trim_end());
    }
    text
}
