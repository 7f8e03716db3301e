//! Temporaries, labels and the cursor.

use waveproof::assembly::assemble;
use waveproof::builder::amd::*;
use waveproof::builder::{Cursor, ErrorKind, cdna3, rdna3};
use waveproof::emulator::{Reg, Snippet};

use crate::mistake;

fn lines(b: &Builder) -> String {
    let code = b.finish().unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(Ok(code.bytes()), assemble(code.target(), &code.text()).as_deref());
    code.text().lines().collect::<Vec<_>>().join("; ")
}

#[test]
fn temporaries_are_aligned_and_avoid_registers_that_are_named_later() {
    let b = cdna3::Builder::new();
    let (single, pair) = (b.v_mov_b32(TEMP, v(0)), b.v_mov_b64(TEMP, 0));
    let carry = b.v_add_co_u32(v(1), TEMP, single, pair.part(1)).carry();
    b.reserve(s(0));
    assert_eq!(lines(&b), "v_mov_b32_e32 v2, v0; v_mov_b64_e32 v[4:5], 0; v_add_co_u32_e64 v1, s[2:3], v2, v5");
    let code = b.finish().unwrap();
    assert_eq!((code.number(pair), code.number(carry), code.number(b.vgpr())), (Some(4), Some(2), None));
}

#[test]
fn running_out_is_an_error_at_the_call_unless_temporaries_are_released() {
    let (b, releasing) = (rdna3::Builder::new(), rdna3::Builder::new());
    (0..106).for_each(|_| _ = b.s_mov_b32(TEMP, 0));
    assert!(lines(&b).ends_with("s_mov_b32 s105, 0"));
    let (_, line) = (b.s_mov_b32(TEMP, 0), line!());
    let error = b.finish().unwrap_err();
    assert_eq!((error.kind, error.location.file(), error.location.line()), (ErrorKind::OutOfRegisters, file!(), line));

    (0..200).for_each(|_| releasing.release(releasing.s_mov_b32(TEMP, 0)));
    releasing.set_cursor(Cursor::Start);
    releasing.s_mov_b32(TEMP, 1);
    assert_eq!(lines(&releasing), "s_mov_b32 s1, 1".to_owned() + &"; s_mov_b32 s0, 0".repeat(200));
}

#[test]
fn the_cursor_inserts_in_order_and_keeps_a_helper_whole() {
    let b = rdna3::Builder::new();
    let (first, copy) = (b.s_nop(1), b.copy(vgprs::<2>(0), vgprs::<2>(2)));
    let places = [Cursor::Start, Cursor::After(first.position()), Cursor::Before(copy.position())];
    for (cursor, number) in places.into_iter().chain([Cursor::End, Cursor::After(copy.position())]).zip(1..) {
        b.set_cursor(cursor);
        b.s_nop(10 * number);
        b.s_nop(10 * number + 1);
    }
    let expected = "10; 11; 1; 20; 21; 30; 31; v_mov_b32_e32 v0, v2; v_mov_b32_e32 v1, v3; 50; 51; 40; 41";
    assert_eq!(lines(&b).replace("s_nop ", ""), expected);
}

#[test]
fn branches_reach_their_labels_over_what_is_inserted_later() {
    let b = rdna3::Builder::new();
    let (again, end) = (b.label(), b.label());
    let count = b.load_constant(s(0), 5);
    let top = b.bind(again);
    b.s_sub_u32(count, count, 1);
    b.s_cbranch_scc1(end);
    b.s_branch(again);
    b.bind(end);
    b.set_cursor(Cursor::After(top));
    b.s_add_u32(s(1), s(1), 1000);
    assert!(lines(&b).ends_with("s_cbranch_scc1 .L1; s_branch .L0; .L1:"));
    let mut snippet = Snippet::new(b.target(), b.finish().unwrap().bytes());
    snippet.run().unwrap();
    assert_eq!(snippet.wave.get(Reg::Sgpr(1), 0), 6000);
}

#[test]
fn labels_and_handles_are_checked() {
    let case = |build: &dyn Fn(&Builder)| {
        let b = rdna3::Builder::new();
        build(&b);
        mistake(&b)
    };
    let label = |message: &str| (ErrorKind::Label, message.to_owned());
    assert_eq!(case(&|b| _ = b.s_branch(b.label())), label("the label is never bound"));
    assert_eq!(case(&|b| _ = [b.label(); 2].map(|label| b.bind(label))), label("the label is bound twice"));
    let far = |b: &Builder| {
        let end = b.label();
        b.s_branch(end);
        (0..1 << 15).for_each(|_| _ = b.s_nop(0));
        b.bind(end);
    };
    assert_eq!(case(&far), label("the label is more than 128 KiB from the branch"));
    let other = rdna3::Builder::new();
    assert_eq!(case(&|b| _ = b.s_branch(other.label())).0, ErrorKind::Foreign);
    assert_eq!(case(&|b| _ = b.v_mov_b32(TEMP, other.vgpr())).0, ErrorKind::Foreign);
    assert_eq!(case(&|b| b.set_cursor(Cursor::After(other.s_nop(0).position()))).0, ErrorKind::Foreign);
}

#[test]
fn a_byte_permute_picks_its_bytes() {
    let b = rdna3::Builder::new();
    let [high, low] = [0x8877_6655u32, 0x4433_2211].map(|value| b.load_constant(b.vgpr(), value));
    b.v_perm_b32(v(0), high, low, byte_permute([Byte::B6, Byte::B0, Byte::SignOfB7, Byte::Zero]));
    let mut snippet = Snippet::new(b.target(), b.finish().unwrap().bytes());
    snippet.run().unwrap();
    assert_eq!(snippet.wave.get(Reg::Vgpr(0), 0), 0x00ff_1177);
}

#[test]
fn waits_are_put_in_on_request_and_labels_stay_before_them() {
    let (b, again) = (cdna3::Builder::new(), "s_cbranch_scc0 .L0");
    let label = b.label();
    b.bind(label);
    b.v_rcp_f32(v(2), v(1));
    b.v_mov_b32(v(3), v(2));
    b.ds_read_b32(v(1), v(0));
    b.s_cbranch_scc0(label);
    assert_eq!(lines(&b), format!(".L0:; v_rcp_f32_e32 v2, v1; v_mov_b32_e32 v3, v2; ds_read_b32 v1, v0; {again}"));
    let code = b.finish_with_waits().unwrap();
    assert_eq!(Ok(code.bytes()), assemble(code.target(), &code.text()).as_deref());
    let start = ".L0:\ns_waitcnt lgkmcnt(0)\nv_rcp_f32_e32 v2, v1\ns_nop 0\nv_mov_b32_e32 v3, v2\n";
    assert!(code.text().starts_with(start), "{}", code.text());
}
