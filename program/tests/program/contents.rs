//! Functions, data and setups: the same in every form of a file, and different after any change that matters.

use waveproof_encoding::codec;
use waveproof_program::{Contents, Digest, Image};
use waveproof_semantics::Arch::{self, Rdna3};

use crate::{mc, of_object, of_text, tool};

fn digests(contents: &Contents) -> Vec<(&str, Digest)> {
    contents.functions.iter().map(|function| (&*function.name, function.digest)).collect()
}

fn names(text: &str) -> Vec<String> {
    of_text(Rdna3, "a", text).functions.into_iter().map(|function| function.name).collect()
}

#[needs::executable("llvm-mc-22")]
#[test]
fn a_text_its_object_its_library_and_their_disassemblies_have_the_same_contents() {
    for arch in [Rdna3, Arch::Rdna4, Arch::Cdna3] {
        let command = format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={} IN -o OUT", arch.chips()[0]);
        let text = String::from_utf8(tool(&command, include_str!("../../../tests/llvm/ir/whole.ll"))).unwrap();
        let (expected, object) = (of_text(arch, "a", &text), mc(arch, &text));
        let library = tool("ld.lld-22 -shared IN -o OUT", &object);
        let again = [&object, &library].map(|bytes| mc(arch, &Image::read(bytes).unwrap().print(codec(arch)).text));
        assert_eq!(expected.functions.len(), 6);
        for (form, contents) in
            [&object, &library, &again[0], &again[1]].map(|bytes| of_object(bytes)).iter().enumerate()
        {
            assert_eq!(digests(contents), digests(&expected), "{arch}, form {form}");
            assert_eq!((expected.data_differences(contents), expected.difference(contents, true)), (Vec::new(), None));
            for (ours, theirs) in expected.functions.iter().zip(&contents.functions) {
                assert_eq!(ours.setup.difference(&theirs.setup).or(ours.setup.input_difference(&theirs.setup)), None);
            }
        }
    }
}

#[test]
fn functions_are_found_without_their_directives() {
    assert_eq!(names("f:\ns_setpc_b64 s[30:31]\ng:\ns_setpc_b64 s[30:31]"), ["f", "g"]);
    assert_eq!(names("s_endpgm\ng:\ns_endpgm"), [".text+0x0", "g"]);
    // Labels that code leads to, or past, are its own.
    assert_eq!(
        names("f:\ns_branch end\nunused:\ns_nop 1\nagain:\ns_nop 2\nend:\ns_cbranch_scc0 again\ns_endpgm"),
        ["f"]
    );
    assert_eq!(names("0000 <f>:\ns_nop 1\n0004 <again>:\ns_cbranch_scc0 again\n0008 <g>:\ns_endpgm"), ["f", "g"]);
    assert_eq!(names("f:\ns_endpgm\ntable:\n.long 1, 2"), ["f"]);
}

const CALLER: &str = ".type f,@function\n.type g,@function\nf:\ns_getpc_b64 s[0:1]\ns_add_u32 s0, s0, g@rel32@lo+4
    s_addc_u32 s1, s1, g@rel32@hi+12\ns_setpc_b64 s[0:1]\ng:\ns_mov_b32 s0, pointers@abs32@lo\ns_setpc_b64 s[30:31]
    .rodata\n.p2align 3\nunused: .long 5\n.size unused, 4\n.p2align 3\npointers: .quad text\n.size pointers, 8\ntext: .ascii \"ab\"\nmore: .byte 7";

#[test]
fn a_digest_covers_all_that_a_function_leads_to_and_nothing_else() {
    let digest = |old: &str, new: &str| of_text(Rdna3, "a", &CALLER.replace(old, new)).functions[0].digest;
    let original = digest("", "");
    for (old, new) in [
        ("\"ab\"", "\"ac\""),
        (".byte 7", ".byte 8"),
        (".quad text", ".quad text+1"),
        (".rodata", ".data"),
        ("s[30:31]", "s[4:5]"),
    ] {
        assert_ne!(digest(old, new), original, "{new}");
    }
    for (old, new) in [(".long 5", ".long 6"), ("\ng:", "\n.p2align 6\ng:"), ("\"ab\"", "\"a\\142\"")] {
        assert_eq!(digest(old, new), original, "{new}");
    }
}

#[test]
fn code_that_reads_its_own_address_depends_on_the_whole_file() {
    let text = |last| {
        format!("f:\ns_getpc_b64 s[0:1]\ns_load_b32 s2, s[0:1], 20\ns_endpgm\n.type g,@function\ng:\ns_nop {last}")
    };
    assert_ne!(digests(&of_text(Rdna3, "a", &text(1)))[0], digests(&of_text(Rdna3, "a", &text(2)))[0]);
}
