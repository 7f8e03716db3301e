//! What disassemblers print.

use waveproof_encoding::Problem;
use waveproof_program::PcUse;
use waveproof_semantics::Arch::Rdna3;

use crate::{assembled, of_text, problem};

fn words(text: &str) -> Vec<u32> {
    assembled(Rdna3, text).code().bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

#[test]
fn zeros_that_a_listing_leaves_out_come_back() {
    let text = "a.o:\tfile format elf64-amdgpu\n0000000000001000 <f>:\n\ts_endpgm // 000000001000: BFB00000\n\t\t...\n0000000000001010 <g>:\n\ts_nop 0 // 000000001010: BF800000\n";
    assert_eq!(words(text), [0xbfb0_0000, 0, 0, 0, 0xbf80_0000]);
}

#[test]
fn what_surrounds_an_instruction_is_passed_over() {
    let branch = [0xbfa0_0002];
    assert_eq!(
        words(
            "Dump of assembler code for function k(int):\n=> 0x7fff10 <k(int)+8>:\ts_branch 2  # 0x7fff1c <k+20>\nEnd of assembler dump."
        ),
        branch
    );
    assert_eq!(words("   0x7fff10 <+8>:\t02 00 a0 bf\ts_branch 2"), branch);
    assert_eq!(words("ns::f<int>(float*, int):   ; @ns::f<int>(float*, int)\n  s_branch 2"), branch);
    assert_eq!(words("BB0:\n\ts_nop 1 ; bf800001\n\t(then repeated 2 times)"), [0xbf80_0001; 3]);
    let call = assembled(Rdna3, "s_add_u32 s0, s0, g(int, float)@rel32@lo+4");
    assert_eq!(call.image.symbols[call.code().unresolved[0].symbol].name, "g(int, float)");
}

#[test]
fn bytes_decide_where_the_text_has_lost_something() {
    // These are `v_cvt_f16_f32 v6.h, v3`, `v_add_f16 v0.l, v1.h, v2.l` in both encodings, and a branch.
    assert_eq!(words("(invalid instruction) ; 7f0c1503"), [0x7f0c_1503]);
    assert_eq!(words("v_add_f16_e32 v0, v129, v2 ; 64000581"), [0x6400_0581]);
    assert_eq!(words("v_add_f16_e64 v0, v1, v2 ; d5320800 00020501"), [0xd532_0800, 0x0002_0501]);
    assert_eq!(words("s_branch BB7 ; bfa00003"), [0xbfa0_0003]);
}

#[test]
fn a_listing_that_was_edited_is_refused_and_a_comment_is_no_listing() {
    let edited = "s_nop 0 ; bf800000\nv_mov_b32 v0, v2 ; 7e000301";
    assert_eq!(problem(edited), Problem::StaleBytes("v_mov_b32_e32 v0, v1".into()));
    assert_eq!(words("v_mov_b32 v0, v2 ; 3f800000"), [0x7e00_0302]);
}

#[test]
fn what_a_listing_does_not_show_is_the_same_only_in_the_same_file() {
    let call = "0000000000000000 <f>:\ns_getpc_b64 s[0:1]\ns_add_u32 s0, s0, lit(0)\ns_addc_u32 s1, s1, lit(0)\ns_setpc_b64 s[0:1]";
    assert_eq!(of_text(Rdna3, "a", call).functions[0].pc_use, PcUse::Lost);
    for text in [call, "s_branch \"\" ; BFA00000\ns_endpgm ; BFB00000"] {
        let [a, again, b] = ["a", "a", "b"].map(|name| of_text(Rdna3, name, text).functions[0].digest);
        assert!(a == again && a != b, "{text}");
    }
}

#[test]
fn a_shaders_constants_are_data_that_it_refers_to() {
    let shader = |last: u32| {
        let code =
            "s_getpc_b64 s[4:5] ; be844700\ns_add_u32 s4, s4, lit(0x20) ; 8004ff04 00000020\ns_endpgm ; bfb00000";
        of_text(Rdna3, "shader", &format!("BB0:\n{code}\n\n/* constant data */\n[000000] 00000001 {last:08x}"))
    };
    let [first, second] = [2, 3].map(shader);
    let reference = first.functions[0].instructions[1].reference.as_ref().unwrap();
    assert_eq!((&*reference.symbol, reference.addend), ("constant data", 4));
    assert_ne!(first.functions[0].digest, second.functions[0].digest);
}
