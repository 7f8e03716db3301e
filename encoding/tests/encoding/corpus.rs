//! Lines with the bytes and the text that `llvm-mc` gave for them, and lines that it refused.

use std::io::Read;

use waveproof_encoding::parse_hex;
use waveproof_program::assemble;
use waveproof_semantics::{Arch, Target};

use crate::codec;

fn recorded(arch: Arch, kind: &str) -> String {
    let file = needs::bytes(&format!("llvm-mc/{}.{kind}.gz", arch.chips()[0]));
    let mut text = String::new();
    flate2::read::GzDecoder::new(&file[..]).read_to_string(&mut text).expect("compressed text");
    text
}

/// Lines that LLVM takes and we refuse on purpose, by something that they contain. `docs/assembly.md` has the reasons.
const REFUSED: [&str; 1] = ["src_lds_direct"];

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn lines_assemble_to_llvms_bytes_and_disassemble_to_its_text() {
    for &arch in Arch::ALL {
        let text = recorded(arch, "tsv");
        let codecs: Vec<_> = Target::all().filter(|target| target.arch() == arch).map(codec).collect();
        let mut wrong = Vec::new();
        for row in text.lines() {
            let &[wave, typed, hex, printed] = &row.split('\t').collect::<Vec<_>>()[..] else {
                panic!("bad row {row}")
            };
            let codec = codecs.iter().find(|codec| codec.wave().to_string() == wave).expect("a wave size");
            let mut bytes = Vec::new();
            parse_hex(hex, &mut bytes).expect("hex digits");
            let assembled = assemble(codec, typed);
            let listed = codec.disassemble(&bytes).text;
            if assembled.as_ref() != Ok(&bytes) || listed.trim_end() != printed {
                wrong.push(format!("{row} gave {assembled:x?} and {listed}"));
            }
        }
        let total = text.lines().count();
        eprintln!("{arch}: {} of {total} lines match", total - wrong.len());
        assert!(total > 20_000 && wrong.len() * 200 <= total, "{arch}: {} of {total} lines differ", wrong.len());
        wrong.retain(|row| !REFUSED.iter().any(|reason| row.contains(reason)));
        assert_eq!(wrong, Vec::<String>::new(), "{arch}");
    }
}

/// Lines that LLVM refuses and we take on purpose, by their start. `docs/assembly.md` has the reasons.
const ACCEPTED: [&str; 4] = ["v_mov_b16", "v_swap_b16", "v_dual_max_f32", "v_dual_min_f32"];

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn lines_that_llvm_refuses_are_refused() {
    for &arch in Arch::ALL {
        let text = recorded(arch, "rejected.txt");
        let codecs: Vec<_> = Target::all().filter(|target| target.arch() == arch).map(codec).collect();
        let mut taken: Vec<_> =
            text.lines().filter(|line| codecs.iter().any(|codec| assemble(codec, line).is_ok())).collect();
        let total = text.lines().count();
        eprintln!("{arch}: {} of {total} lines are refused", total - taken.len());
        assert!(total > 3_000 && taken.len() * 50 <= total, "{arch}: {} of {total} lines are taken", taken.len());
        taken.retain(|line| !ACCEPTED.iter().any(|start| line.starts_with(start)));
        assert_eq!(taken, Vec::<&str>::new(), "{arch}");
    }
}
