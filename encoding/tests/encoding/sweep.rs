//! Disassembles random words here and with LLVM, and compares the texts.

use waveproof_encoding::{Codec, push_hex};
use waveproof_semantics::isa::bits::Concrete;

use crate::llvm;

/// How words are drawn.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Aim {
    /// Every bit is random, so that half of the words are VOP2.
    Uniform,
    /// A random layout and opcode, with few bits set in the other fields, so that rare formats get their share.
    AtOpcodes,
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// Both decode the word, to the same text.
    pub(crate) same: usize,
    /// The texts differ, and LLVM's does not assemble back to the instruction.
    pub(crate) misprinted: Vec<String>,
    /// The texts differ otherwise.
    pub(crate) different: Vec<String>,
    /// LLVM refuses the word, marks an operand as invalid, or crashes.
    pub(crate) only_here: usize,
}

/// The bytes of `count` random instructions that decode here. Those that do not are drawn too, and dropped.
pub(crate) fn draw(codec: &Codec<'_>, aim: Aim, count: usize, seed: u64) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let isa = codec.isa();
    let layouts: Vec<_> = isa
        .layouts()
        .iter()
        .map(|layout| {
            let numbers = layout.opcodes.iter().map(|opcode| opcode.numbers.iter().collect::<Vec<_>>());
            (layout, numbers.collect::<Vec<_>>())
        })
        .collect();
    let one = |_| {
        let words = match aim {
            Aim::Uniform => std::array::from_fn(|_| random.u32(..)),
            Aim::AtOpcodes => {
                let (layout, numbers) = &layouts[random.usize(..layouts.len())];
                let numbers: Vec<u32> = numbers.iter().map(|all| all[random.usize(..all.len())]).collect();
                let blank =
                    isa.numbered(layout.format, numbers[0]).and_then(|id| isa.instruction(id, layout.variant))?;
                let values = layout.fields.iter().map(|(field, _)| match random.u8(..8) {
                    0..3 => blank.get(*field),
                    3 => random.u32(..) & !3,
                    4 if field.source_index().is_some() => 255,
                    4 => 1,
                    5 => random.u32(..) & random.u32(..) & 0xfc | 0x100,
                    _ => random.u32(..),
                });
                let values: Vec<u32> = values.collect();
                layout.pack(&mut Concrete, &numbers, |index| values[index])
            }
        };
        let bytes = words.map(u32::to_le_bytes).concat();
        codec.decode_well_formed(&bytes, 0).ok().map(|instruction| bytes[..instruction.size()].to_vec())
    };
    (0..count).filter_map(one).collect()
}

pub(crate) fn run(codec: &Codec<'_>, aim: Aim, count: usize, seed: u64) -> Tally {
    let (words, mut tally) = (draw(codec, aim, count, seed), Tally::default());
    let as_llvm = |bytes: &[u8]| codec.decode(bytes, 0).map(|it| codec.print_as_llvm(&it)).unwrap_or_default();
    let mut disputed = Vec::new();
    for (bytes, theirs) in words.iter().zip(llvm::disassemble(codec, &words)) {
        let ours = as_llvm(bytes);
        match theirs.filter(|text| !text.contains("/*")) {
            None => tally.only_here += 1,
            Some(theirs) if theirs == ours.trim_end() => tally.same += 1,
            Some(theirs) => disputed.push((bytes, ours, theirs)),
        }
    }
    let texts: Vec<String> = disputed.iter().map(|(_, _, theirs)| theirs.clone()).collect();
    for ((bytes, ours, theirs), again) in disputed.into_iter().zip(llvm::assemble(codec, &texts)) {
        let mut line = String::new();
        push_hex(&mut line, bytes);
        line += &format!(": `{}` here, `{theirs}` in LLVM", ours.trim_end());
        let faithful = again.is_some_and(|again| as_llvm(&again) == ours);
        if faithful { tally.different.push(line) } else { tally.misprinted.push(line) }
    }
    tally
}
