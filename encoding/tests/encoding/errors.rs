//! Each kind of bad line gets its own error, under the right words.

use waveproof_encoding::{Codec, DecodeError, Illegal, Problem, Rule, parse_hex};
use waveproof_program::assemble;
use waveproof_semantics::Arch::{self, Cdna3, Rdna3, Rdna4};
use waveproof_semantics::isa::{Class, Field, Half, Location, Place, Variant, text};
use waveproof_semantics::{Target, WaveSize};

use crate::codec;

#[track_caller]
fn refused(target: impl Into<Target>, text: &str, underlined: &str, problem: Problem) {
    let error = assemble(&codec(target), text).expect_err(text);
    assert_eq!((&text[error.span.start..error.span.end], error.problem), (underlined, problem), "{text}");
}

#[track_caller]
fn illegal(target: impl Into<Target>, text: &str, underlined: &str, rule: Rule) {
    refused(target, text, underlined, Problem::Illegal(rule));
}

#[test]
fn broken_rules_are_named_under_their_operand() {
    illegal(Rdna3, "v_fma_f32 v0, s1, s2, s3", "s3", Rule::ConstantBus(2));
    illegal(Cdna3, "v_add_f32 v0, s1, s2", "s2", Rule::ConstantBus(1));
    illegal(Cdna3, "v_cndmask_b32 v0, s1, v2, vcc", "s1", Rule::ConstantBus(1));
    illegal(Rdna3, "v_lshlrev_b64 v[0:1], s0, s[2:3]", "s[2:3]", Rule::ConstantBus(1));
    illegal(Rdna3, "v_fma_f32 v0, 100, v1, 200", "200", Rule::OneLiteral);
    illegal(Cdna3, "v_fma_f32 v0, v1, v2, 100", "100", Rule::NoLiteral);
    illegal(Rdna3, "s_mov_b64 s[1:2], 0", "s[1:2]", Rule::Alignment(2));
    illegal(Rdna3, "s_load_b128 s[2:5], s[0:1], 0", "s[2:5]", Rule::Alignment(4));
    illegal(Cdna3, "v_add_f64 v[1:2], v[2:3], v[4:5]", "v[1:2]", Rule::Alignment(2));
    illegal(Rdna3, "s_add_u32 s0, v1, s2", "v1", Rule::Class(Class::ScalarSource));
    illegal(Rdna3, "v_add_f32_e32 v0, v1, s2", "s2", Rule::Class(Class::Vgpr));
    illegal(Rdna3, "v_add_f16_e32 v0.l, v200.l, v2.l", "v200.l", Rule::HalfRange);
    illegal(Rdna3, "v_and_b32 v0, -v1, v2", "-v1", Rule::Modifier(Field::Neg));
    illegal(Cdna3, "ds_add_rtn_u32 a0, v1, v2", "v2", Rule::MixedFiles);
    illegal(Cdna3, "v_mov_b64 v[0:1], v[2:3] row_shl:1", "row_shl", Rule::WideDpp);
    illegal(Rdna3, "global_atomic_add_u32 v0, v[2:3], v1, off", "v0", Rule::ReturnBit);
    illegal(Rdna3, "image_load v0, v1, s[0:7] dmask:1 dim:2D", "v1", Rule::ImageAddress);
}

#[test]
fn dual_issue_has_rules_of_its_own() {
    illegal(Rdna3, "v_dual_add_f32 v0, v4, v1 :: v_dual_mul_f32 v1, v8, v2", "v8", Rule::DualBank);
    illegal(Rdna3, "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v2, v2", "v2", Rule::DualParity);
    illegal(Rdna3, "v_dual_and_b32 v0, v1, v2 :: v_dual_mov_b32 v1, v2", "v_dual_and_b32", Rule::DualOpcode);
    let line = "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v2";
    illegal(Target::new(Rdna3, WaveSize::W64).unwrap(), line, line, Rule::DualWave);
}

#[test]
fn syntax_errors_point_at_their_cause() {
    refused(Rdna3, "v_add_f32 v0, v1", "", Problem::TooFewOperands);
    refused(Rdna3, "v_add_f32 v0, v1, v2 glc", "glc", Problem::Unexpected);
    refused(Rdna3, "v_add_f32 v0, v1, v2 clamp clamp", "clamp", Problem::Repeated);
    refused(Rdna3, "v_add_f32 v0, v1, v2 mul:2 clamp", "clamp", Problem::Order);
    refused(Rdna3, "v_add_f64 v[0:1], v2, v[4:5]", "v2", Problem::Width(2));
    refused(Rdna3, "v_mov_b32 v256, 0", "v256", Problem::NoSuchRegister);
    refused(Cdna3, "s_mov_b32 null, 0", "null", Problem::NoSuchRegister);
    refused(Rdna3, "v_add_f32_sdwa v0, v1, v2", "v_add_f32_sdwa", Problem::NoSuchForm("_sdwa"));
    refused(
        Rdna3,
        "global_load_b32 v0, v[0:1], off offset:4096",
        "4096",
        Problem::OutOfRange { min: -4096, max: 4095 },
    );
    refused(Rdna3, "s_mov_b32 s0, 1 / (2 - 2)", "1 / (2 - 2)", Problem::DivisionByZero);
    refused(Rdna3, "s_branch nowhere", "nowhere", Problem::UndefinedSymbol);
    refused(Rdna3, "a:\na: s_nop 0", "a", Problem::DuplicateLabel);
    refused(Rdna3, ".macro twice", ".macro", Problem::UnsupportedDirective);
    refused(Rdna3, ".amdgcn_target \"amdgcn--gfx942\"", "\"amdgcn--gfx942\"", Problem::OtherTarget(Rdna3));
}

#[test]
fn sizes_and_depths_are_bounded() {
    let deep = format!("s_mov_b32 s0, {}1", "(".repeat(100_000));
    assert_eq!(codec(Rdna3).parse(&deep).unwrap_err().problem, Problem::Limit("64 levels in an expression"));
    refused(Rdna3, ".fill 200000000, 8, 0", ".fill", Problem::Limit("256 MiB of code and data"));
    refused(Rdna3, "a = b\nb = a\ns_mov_b32 s0, a", "a", Problem::UndefinedSymbol);
    let far = "s_branch end\n.fill 40000, 4, 0\nend:";
    refused(Rdna3, far, "end", Problem::Expected("a label on a dword, within 128 KiB of the branch"));
}

#[test]
fn a_table_with_too_short_an_address_still_gives_an_error() {
    let files = waveproof_snapshots::files(Rdna4).iter();
    let files =
        Vec::from_iter(files.map(|(name, text)| (*name, text.replace("image_address wide*11", "image_address wide"))));
    let isa = text::parse(Rdna4, files.iter().map(|(name, text)| (*name, text.as_str()))).unwrap();
    let mut ray = isa.specimen(isa.named("image_bvh8_intersect_ray").next().unwrap(), Variant::Plain).unwrap();
    let codec = Codec::new(&isa, WaveSize::W32);
    assert_eq!(codec.check(&ray), Ok(()));
    ray.set(Field::Addr3, 254);
    assert_eq!(codec.check(&ray).map_err(|illegal| illegal.rule), Err(Rule::Range));
}

#[test]
fn unknown_mnemonics_get_a_suggestion() {
    let message = |arch: Arch, line| codec(arch).parse(line).unwrap_err().to_string();
    assert_eq!(message(Rdna3, "v_ad_f32 v0, v1, v2"), "`v_ad_f32` is no instruction; did you mean `v_add_f32`?");
    assert_eq!(message(Cdna3, "ds_load_b32 v0, v1"), "`ds_load_b32` is called `ds_read_b32` on cdna3");
    assert_eq!(message(Rdna3, "s_add_co_u32 s0, s1, s2"), "`s_add_co_u32` is called `s_add_u32` on rdna3");
    assert_eq!(message(Rdna3, "s_mul_f32 s0, s1, s2"), "rdna3 lacks `s_mul_f32`, which is on rdna3.5, rdna4, cdna5");
    assert_eq!(message(Rdna4, "frobnicate"), "`frobnicate` is no instruction");
}

#[test]
fn an_error_is_shown_under_its_line() {
    let text = "s_nop 0\n\ts_mov_b64 s[1:2], 0 ; \u{e9}\n";
    assert_eq!(
        assemble(&codec(Rdna3), text).unwrap_err().render("a.s", text),
        "a.s:2:12: error: register alignment: this tuple must start at a multiple of 2\n  |\n\
         2 |     s_mov_b64 s[1:2], 0 ; \u{e9}\n  |               ^^^^^^"
    );
}

#[test]
fn legality_can_be_checked_apart_from_parsing() {
    let codec = codec(Cdna3);
    let mut instruction = codec.parse_unchecked("v_add_f32 v0, s1, s2").unwrap();
    assert_eq!(codec.check(&instruction), Err(Illegal { field: Some(Field::Src1), rule: Rule::ConstantBus(1) }));
    instruction.set(Field::Src1, 1);
    assert_eq!(codec.check(&instruction), Ok(()));
    instruction.set(Field::Dst, 256);
    assert_eq!(codec.check(&instruction), Err(Illegal { field: Some(Field::Dst), rule: Rule::DoesNotFit }));
}

#[test]
fn registers_are_read_by_name() {
    let at = |place, dwords, half| Ok(Location { place, dwords, half });
    assert_eq!(codec(Rdna3).parse_register("s[2:3]"), at(Place::Scalar(2), 2, None));
    assert_eq!(codec(Rdna3).parse_register("v7.h"), at(Place::Vector(7), 1, Some(Half::Hi)));
    assert_eq!(codec(Rdna3).parse_register("m0"), at(Place::Scalar(125), 1, None));
    assert_eq!(codec(Cdna3).parse_register("m0"), at(Place::Scalar(124), 1, None));
    assert_eq!(codec(Cdna3).parse_register("a3"), at(Place::Acc(3), 1, None));
    assert_eq!(codec(Cdna3).parse_register("s102").unwrap_err().problem, Problem::NoSuchRegister);
}

#[test]
fn bytes_that_are_no_instruction_are_marked() {
    let listing = codec(Rdna3).disassemble(&[0xff, 0xff, 0xff, 0xff, 0, 0, 0x80, 0xbf, 0xff, 0, 0x80, 0xbe, 7]);
    let truncated = |needed, left| DecodeError::Truncated { needed, left };
    assert_eq!(listing.undecoded, [(0, DecodeError::Unknown(u32::MAX)), (8, truncated(8, 5)), (12, truncated(4, 1))]);
    let lines: Vec<_> = listing.text.lines().filter_map(|line| line.split(" ;").next()).collect();
    assert_eq!(lines, [".long 0xffffffff", "s_nop 0", ".long 0xbe8000ff", ".byte 0x07"]);
    let problem = |line| parse_hex(line, &mut Vec::new()).unwrap_err().problem;
    assert_eq!(problem("0203027"), Problem::Expected("an even number of hex digits"));
    assert_eq!(problem("02zz"), Problem::Expected("hex digits"));
}
