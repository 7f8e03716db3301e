//! Whole files: what compilers and disassemblers write, and ELF code objects.

use waveproof_encoding::{CodeObject, Codec, ElfError};
use waveproof_semantics::{Arch, WaveSize};

use crate::{codec, has_llvm, llvm};

fn clang(arch: Arch, flags: &[&str]) -> Vec<u8> {
    let chip = format!("-mcpu={}", arch.chips()[0]);
    let fixed = ["-x", "cl", "-target", "amdgcn-amd-amdhsa", "-nogpulib", &chip];
    let source = include_str!("kernels.cl");
    let output = llvm::run("clang-22", &[&fixed, flags, &["-", "-o", "-"]].concat(), source.as_bytes());
    output.filter(|output| !output.is_empty()).expect("clang-22 compiles the kernels")
}

fn code(object: &[u8]) -> Vec<u8> {
    CodeObject::read(object).unwrap().sections.iter().flat_map(|section| section.bytes).copied().collect()
}

fn assembled(codec: &Codec<'_>, text: &str) -> waveproof_encoding::Program {
    codec.assemble(text).unwrap_or_else(|error| panic!("{}", error.render("input", text)))
}

#[test]
fn a_compilers_text_gives_the_code_of_its_object() {
    if !has_llvm() {
        return;
    }
    for (&arch, options) in Arch::ALL.iter().flat_map(|arch| [(arch, ["-O2", "-g0"]), (arch, ["-O0", "-g"])]) {
        let text = String::from_utf8(clang(arch, &[options[0], options[1], "-S"])).unwrap();
        let (codec, mut expected) = (codec(arch), code(&llvm::mc(&codec(arch), "-filetype=obj", &text).unwrap()));
        let program = assembled(&codec, &text);
        // An object leaves calls to the linker, where we fill in those that stay within the code.
        for (statement, _) in
            program.instructions().filter(|(at, _)| text[at.span.start..at.span.end].contains("@rel32"))
        {
            let literal = statement.offset + 4..statement.offset + 8;
            expected[literal.clone()].copy_from_slice(&program.bytes[literal]);
        }
        assert!(program.bytes == expected, "{arch} {options:?}");
        assert!(program.relocations.iter().any(|relocation| relocation.symbol == "weights"));
        assert!(program.labels.iter().any(|label| label.name == "reduce" && label.is_function));
        let kernel = program.kernels.iter().find(|kernel| kernel.name == "reduce").unwrap();
        assert!(kernel.settings.contains(&("group_segment_fixed_size".into(), 256)), "{arch} {options:?}");
    }
}

/// Whether the code is the same but for the unused half of 16-bit literals, which LLVM's text leaves out.
fn same_code(codec: &Codec<'_>, a: &[u8], b: &[u8]) -> bool {
    let dwords_agree = a.chunks(4).zip(b.chunks(4)).all(|(a, b)| a[..2] == b[..2]);
    a.len() == b.len() && dwords_agree && codec.disassemble(a) == codec.disassemble(b)
}

#[test]
fn listings_of_an_object_assemble_to_its_code() {
    if !has_llvm() {
        return;
    }
    for &arch in Arch::ALL {
        let (codec, object) = (codec(arch), clang(arch, &["-O2", "-c"]));
        for flags in [&["-d", "-"][..], &["-d", "--symbolize-operands", "-"], &["-d", "-r", "-"]] {
            let listing = String::from_utf8(llvm::run("llvm-objdump-22", flags, &object).unwrap()).unwrap();
            let program = assembled(&codec, &listing);
            assert!(same_code(&codec, &program.bytes, &code(&object)), "{arch} {flags:?}");
            let table = program.relocations.iter().any(|found| found.symbol == "weights" && found.kind == "@rel32@lo");
            assert_eq!(table, flags.contains(&"-r"));
        }
        let read = CodeObject::read(&object).unwrap();
        assert_eq!((read.arch, read.wave), (arch, Some(arch.wave_sizes()[0])));
        let section = &read.sections[0];
        let listing = codec.disassemble_labelled(section.bytes, section.address, &section.symbols);
        assert_eq!(listing.undecoded, []);
        assert!(listing.text.contains("\nreduce:\n") && listing.text.contains("s_cbranch_execz .L"));
        let again = code(&llvm::mc(&codec, "-filetype=obj", &listing.text).unwrap());
        assert!(same_code(&codec, &again, section.bytes) && assembled(&codec, &listing.text).bytes == again, "{arch}");
    }
}

#[test]
fn objects_name_their_chip_and_wave_size() {
    if !has_llvm() {
        return;
    }
    let object = |chip: &str| {
        let arguments = ["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={chip}"), "-filetype=obj"];
        llvm::run("llvm-mc-22", &arguments, b"s_endpgm").unwrap()
    };
    // LLVM 22 no longer knows the first two chips of CDNA3.
    for (&arch, chip) in Arch::ALL.iter().flat_map(|arch| arch.chips().iter().map(move |chip| (arch, chip))) {
        if !["gfx940", "gfx941"].contains(chip) {
            assert_eq!(CodeObject::read(&object(chip)).map(|object| object.arch), Ok(arch), "{chip}");
        }
    }
    assert_eq!(CodeObject::read(&object("gfx90a")), Err(ElfError::UnsupportedGpu(0x3f)));
    let wide = clang(Arch::Rdna3, &["-O2", "-c", "-mwavefrontsize64"]);
    assert_eq!(CodeObject::read(&wide).unwrap().wave, Some(WaveSize::W64));
    assert!(matches!(CodeObject::read(&wide[..100]), Err(ElfError::Damaged(_))));
}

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
    if has_llvm() {
        for &arch in Arch::ALL {
            let codec = codec(arch);
            assert_eq!(
                assembled(&codec, text).bytes,
                code(&llvm::mc(&codec, "-filetype=obj", text).unwrap()),
                "{arch}"
            );
        }
    }
}

#[test]
fn a_call_within_the_code_is_resolved() {
    let text = "callee: s_nop 0\ns_getpc_b64 s[0:1]\ns_add_u32 s0, s0, callee@rel32@lo+4\ns_addc_u32 s1, s1, callee@rel32@hi+12";
    let program = codec(Arch::Rdna3).assemble(text).unwrap();
    // s_getpc_b64 gives 8, so the two literals together are -8.
    assert_eq!([&program.bytes[12..16], &program.bytes[20..24]].concat(), (-8i64).to_le_bytes());
    assert_eq!(program.relocations, []);
}

#[test]
fn zeros_that_a_listing_leaves_out_come_back() {
    let text = "a.o:\tfile format elf64-amdgpu\n0000000000001000 <f>:\n\ts_endpgm // 000000001000: BFB00000\n\t\t...\n0000000000001010 <g>:\n\ts_nop 0 // 000000001010: BF800000\n";
    let program = codec(Arch::Rdna3).assemble(text).unwrap();
    assert_eq!(program.bytes, [&[0, 0, 0xb0, 0xbf][..], &[0; 12], &[0, 0, 0x80, 0xbf]].concat());
}

#[test]
fn a_symbol_that_is_set_later_is_a_literal() {
    let program = codec(Arch::Rdna3).assemble("s_mov_b32 s2, later\nlater = last + 1\nlast = 2").unwrap();
    assert_eq!(program.bytes, [0xff, 0, 0x82, 0xbe, 3, 0, 0, 0]);
}
