//! Whole files: what compilers and disassemblers write, and ELF code objects.

use waveproof_encoding::{Codec, Problem, codec};
use waveproof_program::{Fixup, Image, Place, ReadError, Section, SectionKind, Wave};
use waveproof_semantics::{Arch, WaveSize};

use crate::{assembled, clang, mc, problem, tool};

fn code(object: &[u8]) -> Vec<u8> {
    Image::read(object).unwrap().code().flat_map(|(_, section)| section.bytes.iter()).copied().collect()
}

/// Each section that is loaded: its name, kind and bytes, and what each relocation leads to.
fn sections(image: &Image<'_>) -> Vec<String> {
    let matters = |section: &&Section<'_>| {
        section.size > 0 && !matches!(section.kind, SectionKind::Irrelevant | SectionKind::Tables)
    };
    let describe = |section: &Section<'_>| {
        let relocations = section.relocations.iter().map(|it| match &image.symbols[it.symbol] {
            symbol if let Place::In(to, at) = symbol.place => {
                (it.offset, it.fixup, &image.sections[to].name, at as i64 + it.addend)
            }
            symbol => (it.offset, it.fixup, &symbol.name, it.addend),
        });
        let mut bytes = section.bytes.to_vec();
        bytes.resize(section.size as usize, 0);
        format!("{} {:?} {bytes:x?} {:?}", section.name, section.kind, Vec::from_iter(relocations))
    };
    let mut all = Vec::from_iter(image.sections.iter().filter(matters).map(describe));
    all.sort();
    all
}

#[needs::executable("llvm-mc-22")]
#[test]
fn a_compilers_text_gives_the_sections_of_its_object() {
    for (&arch, options) in Arch::ALL.iter().flat_map(|arch| [(arch, "-O2 -S"), (arch, "-O0 -g -S")]) {
        let text = String::from_utf8(clang(arch, options)).unwrap();
        let (ours, object) = (assembled(arch, &text).image, mc(arch, &text));
        let theirs = Image::read(&object).unwrap();
        assert!(sections(&ours) == sections(&theirs), "{arch} {options}");
        assert_eq!(ours.parameters(), theirs.parameters());
        assert!(ours.kernels().any(|(name, _)| name == "reduce") && !ours.parameters().unwrap()["reduce"].is_empty());
    }
}

#[needs::executable("llvm-mc-22")]
#[test]
fn data_and_descriptors_have_the_bytes_that_llvm_gives_them() {
    let data = r#"
        .globl k
        k: v_mov_b32 v17, s20
        s_mov_b32 s0, elsewhere@abs32@hi+1
        s_endpgm
        .section .text.cold,"ax"
        cold: s_branch k
        .data
        a: .ascii "tab\t; \"quoted\" \\ \101\x42 // é", "second"
        .asciz ""
        .balign 8, 0x55
        .quad b+3, elsewhere, cold-., b-a
        .long b-., -2
        b: .float 0.1, -1e10
        .double 0.1
        .fill 2, 8, 0x1122334455
        .short 0xfffe
        .zero 5
        .rodata
        .p2align 6
        .amdhsa_kernel k
            .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
            .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
            .amdhsa_user_sgpr_queue_ptr 1
    "#;
    // On RDNA1, LLVM puts an `s_nop` after each branch that it cannot resolve, in case it meets a bug of those chips.
    for &arch in Arch::ALL.iter().filter(|&&arch| arch != Arch::Rdna1) {
        let text = format!(
            "{data}{}\n.end_amdhsa_kernel",
            if arch.has(waveproof_semantics::Feature::UnifiedAgprs) { ".amdhsa_accum_offset 12" } else { "" }
        );
        let mut theirs = mc(arch, &text);
        // LLVM leaves 0 in a branch that a linker fills in, where we make it lead to itself.
        let at = theirs
            .windows(4)
            .position(|word| word[..2] == [0, 0] && [0xa0, 0x82].contains(&word[2]) && word[3] == 0xbf);
        at.into_iter().for_each(|at| theirs[at..at + 2].fill(0xff));
        assert_eq!(sections(&assembled(arch, &text).image), sections(&Image::read(&theirs).unwrap()), "{arch}");
    }
}

#[test]
fn what_would_change_the_code_unseen_is_refused() {
    for line in ["#if 0", "#define v1 v2", "# endif", "  #include \"a.h\""] {
        assert_eq!(problem(line), Problem::Preprocessor, "{line}");
    }
    assert_eq!(assembled(Arch::Rdna3, "# if in doubt, /* read this\ns_nop 0 ; */").code().bytes.len(), 4);
    for line in [".reloc 0, R_AMDGPU_ABS32, a", ".weakref a, b", ".data\n.org 16", ".data\n.incbin \"a\"", ". = 8"] {
        assert_eq!(problem(line), Problem::UnsupportedDirective, "{line}");
    }
    assert_eq!(problem("a:\ns_mov_b32 s0, a & 4"), Problem::Expected("one address, plus or minus a number"));
    assert_eq!(problem(".text 1"), Problem::Expected("the end of the line"));
    assert!(matches!(problem("s_add_u32 s0, a@rel32@lo, b@rel32@lo"), Problem::Illegal(_)));
}

/// Whether the code is the same but for the unused half of 16-bit literals, which our text leaves out.
fn same_code(codec: &Codec<'_>, a: &[u8], b: &[u8]) -> bool {
    let dwords_agree = a.chunks(4).zip(b.chunks(4)).all(|(a, b)| a[..2] == b[..2]);
    a.len() == b.len() && dwords_agree && codec.disassemble(a) == codec.disassemble(b)
}

#[needs::executable("llvm-mc-22")]
#[test]
fn listings_of_an_object_assemble_to_its_code() {
    for &arch in Arch::ALL.iter() {
        let (codec, object) = (codec(arch), clang(arch, "-O2 -c"));
        for flags in ["-d", "-d --symbolize-operands", "-d -r"] {
            let listing = String::from_utf8(tool(&format!("llvm-objdump-22 {flags} IN"), &object)).unwrap();
            let image = assembled(arch, &listing).image;
            assert!(image.sections[0].bytes == code(&object), "{arch} {flags}");
            let is_table = |it: &waveproof_program::Relocation| {
                image.symbols[it.symbol].name == "weights" && matches!(it.fixup, Fixup::RelativeLow | Fixup::Relative64)
            };
            assert_eq!(image.sections[0].relocations.iter().any(is_table), flags.ends_with("-r"));
        }
        let read = Image::read(&object).unwrap();
        assert_eq!((read.arch, read.wave()), (arch, Wave::Certain(arch.wave_sizes()[0])));
        let listing = read.print(codec);
        assert_eq!(listing.undecoded, []);
        assert!(["\nreduce:\n", "s_cbranch_execz .L", "weights@rel"].iter().all(|part| listing.text.contains(part)));
        let again = code(&mc(arch, &listing.text));
        assert!(
            same_code(codec, &again, &code(&object)) && assembled(arch, &listing.text).image.sections[0].bytes == again
        );
    }
}

#[needs::executable("llvm-mc-22")]
#[test]
fn objects_name_their_chip_and_wave_size() {
    let object = |chip: &str| {
        tool(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={chip} -filetype=obj IN -o OUT"), "s_endpgm")
    };
    // LLVM 22 no longer knows the first two chips of CDNA3.
    for (&arch, chip) in Arch::ALL.iter().flat_map(|arch| arch.chips().iter().map(move |chip| (arch, chip))) {
        if !["gfx940", "gfx941"].contains(chip) {
            assert_eq!(Image::read(&object(chip)).map(|object| object.arch), Ok(arch), "{chip}");
        }
    }
    assert_eq!(Image::read(&object("gfx803")), Err(ReadError::UnsupportedGpu(0x2a)));
    let wide = clang(Arch::Rdna3, "-O2 -c -mwavefrontsize64");
    assert_eq!(Image::read(&wide).unwrap().wave(), Wave::Certain(WaveSize::W64));
    assert!(matches!(Image::read(&wide[..100]), Err(ReadError::Damaged(_))));
}

#[needs::executable("llvm-mc-22")]
#[test]
fn labels_expressions_and_directives_mean_what_they_do_in_llvm() {
    let text = "
        .set size, 4 * (1 + 2)   // not a label
        base = 8
        start: s_mov_b32 s[base], size | 1 << 5 + 1   /* precedence
           differs from C's */
        s_mov_b32 s1, end - start
        s_mov_b32 s3, start
        s_mov_b32 s4, 0b101 + 017 + 0xff + (3 > 2) + ~1 % 5
        v_mov_b32 v[base + 1], 0x1.8p1
        v_add_f32 v0, -|1.5e0|, v1
        s_mov_b64 [s4, s5], [exec_lo, exec_hi]
        s_waitcnt vmcnt(1) & lgkmcnt_sat(99)
        s_getreg_b32 s0, {id: 1, size: 3}
        .p2align 4
    .Lagain:
        S_CBRANCH_SCC1 .Lagain ; back
        s_branch end
        .long end - start, -1
        .fill 2, 4, 0xbf800001
        .section .rodata
        .byte 1
        .text
        base = base + 1
        s_mov_b32 s[base], base
    end:
        s_endpgm
    ";
    for &arch in Arch::ALL.iter() {
        let text = &if arch == Arch::Cdna5 { text.replace("s_waitcnt", ";") } else { text.into() };
        assert_eq!(assembled(arch, text).code().bytes, code(&mc(arch, text)), "{arch}");
    }
}

#[test]
fn a_call_within_the_code_is_resolved() {
    let text = "callee: s_nop 0\ns_getpc_b64 s[0:1]\ns_add_u32 s0, s0, callee@rel32@lo+4\ns_addc_u32 s1, s1, callee@rel32@hi+12";
    let program = assembled(Arch::Rdna3, text).code();
    // s_getpc_b64 gives 8, so the two literals together are -8.
    assert_eq!([&program.bytes[12..16], &program.bytes[20..24]].concat(), (-8i64).to_le_bytes());
    assert_eq!(program.unresolved, []);
}

#[test]
fn a_symbol_that_is_set_later_is_a_literal() {
    let program = assembled(Arch::Rdna3, "s_mov_b32 s2, later\nlater = last + 1\nlast = 2").code();
    assert_eq!(program.bytes, [0xff, 0, 0x82, 0xbe, 3, 0, 0, 0]);
}
