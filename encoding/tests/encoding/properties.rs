//! Text, instructions and bytes agree in each direction, and no input causes a panic.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use waveproof_encoding::Codec;
use waveproof_program::{Assembler, assemble};
use waveproof_semantics::isa::{Half, Location, Place};
use waveproof_semantics::{Arch, Target};

use crate::sweep::{Aim, draw};
use crate::{codec, llvm};

static CODECS: LazyLock<Vec<Codec<'static>>> = LazyLock::new(|| Target::all().map(codec).collect());

fn any_codec() -> impl Strategy<Value = usize> {
    0..CODECS.len()
}

/// The texts of some legal instructions.
fn legal_lines(codec: &Codec<'_>, count: usize, seed: u64) -> Vec<String> {
    let decoded = draw(codec, Aim::AtOpcodes, count, seed).into_iter().map(|bytes| codec.decode(&bytes, 0).unwrap());
    let lines =
        decoded.filter(|instruction| codec.check(instruction).is_ok()).map(|instruction| codec.print(&instruction));
    lines.filter(|line| !is_beyond_the_syntax(line)).collect()
}

/// Values that LLVM prints and that neither assembler takes; `docs/assembly.md` lists them.
fn is_beyond_the_syntax(line: &str) -> bool {
    let number_after =
        |word: &str| line.split_once(word).and_then(|(_, rest)| rest.split(['.', ' ']).next()?.parse::<u32>().ok());
    let wide_constant = line.contains("16")
        && line.split("0x").skip(1).any(|rest| rest.bytes().take_while(u8::is_ascii_hexdigit).count() > 4);
    let odd_hint = line.contains("TH_ATOMIC_0x");
    wide_constant
        || odd_hint
        || (line.contains(" compr") && line.contains("off"))
        || number_after("attr") > Some(32)
        || (line.starts_with("s_set_gpr_idx") && !line.contains("gpr_idx("))
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn an_instruction_survives_its_bytes(index in any_codec(), seed: u64) {
        let codec = &CODECS[index];
        for bytes in draw(codec, Aim::AtOpcodes, 50, seed) {
            let (instruction, mut again) = (codec.decode(&bytes, 0).unwrap(), Vec::new());
            codec.encode(&instruction, &mut again).unwrap();
            prop_assert_eq!(codec.decode(&again, 0), Ok(instruction));
        }
    }

    #[test]
    fn any_bytes_survive_their_instruction_but_for_ignored_bits(index in any_codec(), words: [u32; 4]) {
        let codec = &CODECS[index];
        if let Ok(instruction) = codec.decode(&words.map(u32::to_le_bytes).concat(), 0) {
            let (ignored, mut again) = (codec.isa().layout_of(&instruction).ignored_bits(), Vec::new());
            codec.encode(&instruction, &mut again).unwrap();
            let kept: Vec<u8> = words.iter().zip(ignored).flat_map(|(word, ignored)| (word & !ignored).to_le_bytes()).collect();
            prop_assert_eq!(&again[..], &kept[..instruction.size()]);
        }
    }

    #[test]
    fn a_text_survives_its_instruction_and_the_instruction_its_text(index in any_codec(), seed: u64) {
        let codec = &CODECS[index];
        for line in legal_lines(codec, 50, seed) {
            let instruction = codec.parse(&line).map_err(|error| TestCaseError::fail(format!("{line}: {error}")))?;
            let printed = codec.print(&instruction);
            prop_assert_eq!(codec.parse(&printed), Ok(instruction), "{}", line);
            // LLVM's syntax drops `op_sel` on a scalar source, and has two spellings for a null offset register
            // and for some swizzles.
            prop_assert!(printed == line || ["op_sel", "null", "BITMASK_PERM"].iter().any(|word| line.contains(word)), "{} became {}", line, printed);
        }
    }

    #[test]
    fn what_is_listed_assembles_to_an_instruction_with_the_same_operands(index in any_codec(), seed: u64) {
        let codec = &CODECS[index];
        let places = |instruction: &waveproof_semantics::isa::Instruction| {
            let operands = &codec.isa().opcode(instruction.opcode()).operands;
            let sources = operands.iter().filter(|operand| operand.field.source_index().is_some());
            let place = |operand| codec.isa().place(instruction, operand, codec.wave());
            // A literal's unused half is not printed.
            let is_literal = |at: &Location| matches!(at.place, Place::Literal(_)) && at.half != Some(Half::Hi);
            Vec::from_iter(sources.map(place).map(|at| Some(at).filter(|at| !is_literal(at))))
        };
        for bytes in draw(codec, Aim::AtOpcodes, 50, seed) {
            let (instruction, text) = (codec.decode(&bytes, 0).unwrap(), codec.disassemble(&bytes).text);
            if codec.check(&instruction).is_ok() && instruction.second_opcode().is_none() && !text.contains("TH_ATOMIC_0x") {
                let again = assemble(codec, &text).map_err(|error| TestCaseError::fail(format!("{text}: {error}")))?;
                prop_assert_eq!(again.len(), bytes.len(), "{}", text);
                prop_assert_eq!(places(&codec.decode(&again, 0).unwrap()), places(&instruction), "{}", text);
            }
        }
    }

    #[test]
    fn any_bytes_can_be_listed(index in any_codec(), bytes in prop::collection::vec(any::<u8>(), 0..200)) {
        let codec = &CODECS[index];
        let lines = codec.disassemble(&bytes).text.lines().count();
        prop_assert!(lines >= bytes.len().div_ceil(16));
    }

    #[test]
    fn a_damaged_line_gives_bytes_or_an_error_within_the_text(
        index in any_codec(),
        seed: u64,
        at: prop::sample::Index,
        cut in 0..4usize,
        junk in r#"[-+|()\[\]:,.;@"*/<>~=a-z0-9_ é\n]{0,4}|0x[0-9a-f]{1,17}|\.(fill|long|set|p2align) "#,
    ) {
        let codec = &CODECS[index];
        for mut text in legal_lines(codec, 40, seed) {
            let start = at.index(text.len() + 1);
            text.replace_range(start..text.len().min(start + cut), &junk);
            for (_, error) in Assembler::new(codec).assemble(&text).errors() {
                prop_assert!(error.span.start <= error.span.end && error.span.end <= text.len(), "{}", text);
                prop_assert!(error.render("file", &text).contains('^'));
            }
        }
    }
}

#[needs::executable("llvm-mc-22")]
#[test]
fn what_is_printed_assembles_to_the_same_bytes_in_llvm() {
    for codec in CODECS.iter() {
        let mut lines = legal_lines(codec, 10_000, 2);
        // There LLVM gives a 64-bit operand a longer literal, and one pair the longer form; `docs/assembly.md` lists both.
        let differs = |line: &str| line.contains("lit(") || line.starts_with("v_dual_dot2acc_f32_bf16");
        lines.retain(|line| codec.isa().arch() != Arch::Cdna5 || !differs(line));
        let compared =
            lines.iter().zip(llvm::assemble(codec, &lines)).filter_map(|(line, theirs)| Some((line, theirs?)));
        let (same, different): (Vec<_>, Vec<_>) =
            compared.partition(|(line, theirs)| assemble(codec, line).is_ok_and(|ours| ours == *theirs));
        // LLVM's assembler drops a few modifiers without a word. Its disassembler must then show the loss.
        let ours: Vec<_> = different.iter().map(|(line, _)| assemble(codec, line).expect(line)).collect();
        for ((line, theirs), text) in different.iter().zip(llvm::disassemble(codec, &ours)) {
            assert!(text.is_none_or(|text| text == **line), "{line}");
            assert_ne!(llvm::disassemble(codec, std::slice::from_ref(theirs))[0].as_ref(), Some(*line));
        }
        assert!(same.len() * 100 >= lines.len() * 95, "LLVM takes only {} of {} lines", same.len(), lines.len());
    }
}
