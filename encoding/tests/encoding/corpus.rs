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

/// Lines that LLVM takes and we refuse or treat otherwise, by something that they contain. `docs/assembly.md` has the reasons.
const REFUSED: [(Option<Arch>, &[&str]); 7] = [
    (None, &["lds_direct"]),
    (Some(Arch::Gcn5), &["v_mqsad_u32_u8"]),
    (Some(Arch::Gfx906), &["v_interp_p2_f16"]),
    (Some(Arch::Cdna1), &["v_mqsad_u32_u8", "v_interp_p2_f16", "\texp "]),
    (Some(Arch::Cdna5), &["exec", "tensor_stop", "v_cvt_pk_bf8_f16", "v_cvt_pk_fp8_f16", "x64_iu4", "x32_f16", "lit("]),
    (Some(Arch::Cdna5), &["\tv_dual_dot2acc_f32_bf16"]),
    (None, &["v191, v0]", "2D_MSAA_ARRAY"]),
];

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
        let reasons =
            Vec::from_iter(REFUSED.iter().filter(|it| it.0.is_none_or(|only| only == arch)).flat_map(|it| it.1));
        wrong.retain(|row| !reasons.iter().any(|&reason| row.contains(reason)));
        assert_eq!(wrong, Vec::<String>::new(), "{arch}");
    }
}

/// Lines that LLVM refuses and we take on purpose, by their start. `docs/assembly.md` has the reasons.
const ACCEPTED: [&str; 5] = ["v_mov_b16", "v_swap_b16", "v_dual_max_f32", "v_dual_min_f32", "v_mad_mix"];
/// What the chips of RDNA1 other than gfx1010 have, and one form of an interpolation.
const ACCEPTED_ON_RDNA1: [&str; 3] = ["v_dot", "image_msaa_load", "v_interp_p1ll_f16"];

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
        taken.retain(|line| arch != Arch::Rdna1 || !ACCEPTED_ON_RDNA1.iter().any(|start| line.starts_with(start)));
        assert_eq!(taken, Vec::<&str>::new(), "{arch}");
    }
}
