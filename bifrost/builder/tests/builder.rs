//! Bifrost's builder: every generated method against the decoder, and words worked out from the table's numbers.

use std::collections::BTreeSet;

use waveproof_bifrost_builder::modifiers::*;
use waveproof_bifrost_builder::{Builder, Instruction, Selector, Type, Unit, Word, r};
use waveproof_builder::{Cursor, ErrorKind};

/// An entry, a word of it unless it is a pseudo-instruction, and the calls of both forms that should give that.
type Call = (Unit, &'static str, Option<u32>, [fn(&Builder); 2]);

static CALLS: &[Call] = include!(concat!(env!("OUT_DIR"), "/bifrost_calls.rs"));

#[track_caller]
fn built(build: impl FnOnce(&Builder)) -> Instruction {
    let b = Builder::new();
    build(&b);
    b.finish().unwrap_or_else(|error| panic!("{error}")).pop().unwrap()
}

fn mistake(build: impl FnOnce(&Builder)) -> (ErrorKind, String) {
    let b = Builder::new();
    build(&b);
    b.finish().map_err(|error| (error.kind, error.message)).expect_err("a mistake")
}

fn word(unit: Unit, selectors: &[usize], build: impl FnOnce(&Builder)) -> Word {
    built(build).encode(unit, &selectors.iter().map(|&number| Selector::ALL[number]).collect::<Vec<_>>()).unwrap()
}

#[test]
fn both_forms_of_every_entry_give_the_word_that_decodes_to_their_arguments() {
    assert_eq!(CALLS.iter().map(|(unit, name, ..)| (unit, name)).collect::<BTreeSet<_>>().len(), 362);
    for &(unit, name, bits, forms) in CALLS {
        for (form, fresh) in forms.into_iter().zip([true, false]) {
            let instruction = built(form);
            assert_eq!((instruction.name(), instruction.is_pseudo()), (name, bits.is_none()));
            assert!(instruction.destinations().iter().all(|destination| destination.is_temporary() == fresh));
            if let Some(word) = bits.map(|bits| Word::decode(unit, bits).unwrap()) {
                assert_eq!(instruction.encode(unit, &word.selectors()), Ok(word), "{instruction}");
            }
        }
    }
}

#[test]
fn words_have_their_fields_where_the_table_says() {
    assert_eq!(word(Unit::Fma, &[], |b| _ = b.nop()).bits(), 0x70_1963);
    let fma =
        word(Unit::Fma, &[1, 4, 7], |b| _ = b.fma_f32(r(0), 2.0, r(1)).round(Round::Rtz).neg1().widen1(Widen::H1));
    assert_eq!(fma.bits(), 1 | 4 << 3 | 7 << 6 | 2 << 9 | 3 << 13 | 1 << 17);
    // Rounding to odd has an encoding of its own, and only on the ADD unit.
    let odd = |b: &Builder| _ = b.fadd_f32(r(0), r(1)).round(Round::Rto);
    assert_eq!((word(Unit::Add, &[0, 1], odd).bits(), built(odd).units()), (0x7_5200 | 1 << 3, vec![Unit::Add]));
    let attribute =
        word(Unit::Add, &[0, 1], |b| _ = b.ld_attr_imm(r(0), r(1), RegisterFormat::U32, 9).vecsize(Vecsize::V4));
    assert_eq!(
        (attribute.bits(), attribute.immediate("attribute_index")),
        (0x4_0000 | 1 << 3 | 9 << 6 | 3 << 11 | 3 << 13, Some(9))
    );
    assert_eq!(
        [Word::decode(Unit::Fma, 1 << 23), Word::decode(Unit::Add, 0x6_5000)],
        [None, None],
        "too long, and a reserved segment"
    );
}

#[test]
fn swaps_and_aliases_give_the_word_of_an_equal_instruction() {
    let less = word(Unit::Add, &[0, 1], |b| _ = b.icmp_s32(r(0), r(1), Cmpf::Lt));
    assert_eq!((less.bits(), less.to_string().as_str()), (0x7_b200 | 1, "+ICMP.s32 src0=1 src1=0 cmpf=gt"));
    let absolute = word(Unit::Fma, &[0, 1], |b| _ = b.fadd_v2f16(r(0), r(1)).abs1().neg0());
    assert_eq!(absolute.to_string(), "*FADD.v2f16 src0=1 src1=0 abs0=abs neg1=neg");
    assert_eq!(
        word(Unit::Fma, &[0, 1, 2], |b| _ = b.fma_f32(r(0), r(1), r(2)).neg0().neg1()).modifier("neg0"),
        Some("none")
    );
    assert_eq!(word(Unit::Add, &[0, 1], |b| _ = b.iadd_u32(r(0), r(1))).name(), "IADD.s32");
}

#[test]
fn one_name_chooses_by_type_and_size() {
    assert_eq!(built(|b| _ = b.fadd(16, r(0), r(1))).name(), "FADD.v2f16");
    assert_eq!(built(|b| _ = b.iadd_to(Type::Unsigned, 8, r(2), r(0), r(1))).to_string(), "r2 = IADD.v4u8 r0, r1");
    assert_eq!(built(|b| _ = b.icmp(Type::Signed, 32, r(0), r(1), Cmpf::Eq)).name(), "ICMP.i32");
    assert_eq!(built(|b| _ = b.icmp(Type::Signed, 32, r(0), r(1), Cmpf::Le)).name(), "ICMP.s32");
    assert_eq!(built(|b| _ = b.csel(Type::Float, 32, r(0), r(1), 0, 1, Cmpf::Eq)).name(), "CSEL.f32");
    let no_variant = |message: &str| (ErrorKind::NoVariant, message.to_owned());
    assert_eq!(
        mistake(|b| _ = b.fadd(64, r(0), r(1))),
        no_variant("none of FADD.f32, FADD.v2f16 takes elements of 64 bits")
    );
    let (kind, message) = mistake(|b| _ = b.icmp(Type::Float, 32, r(0), r(1), Cmpf::Eq));
    assert!(
        kind == ErrorKind::NoVariant && message.ends_with("takes float elements of 32 bits with cmpf=eq"),
        "{message}"
    );
}

#[test]
fn narrow_loads_and_stores_extend_with_zeros() {
    let byte = word(Unit::Add, &[0, 1], |b| _ = b.load(8, r(0), r(1)));
    assert_eq!((byte.bits(), byte.modifier("extend")), (0x6_3400 | 1 << 3 | 1 << 6 | 1 << 9, Some("zext")));
    assert_eq!(
        word(Unit::Add, &[0, 1], |b| _ = b.load_i16(r(0), r(1)).extend(Extend::Sext)).bits(),
        0x6_3000 | 1 << 3 | 1 << 6
    );
    assert_eq!(
        word(Unit::Add, &[0, 1], |b| _ = b.load_i16(r(0), r(1)).extend(Extend::None)).modifier("lane_dest"),
        Some("h0")
    );
    for (bits, extension) in [(8, Some("zext")), (24, Some("zext")), (64, None)] {
        assert_eq!(built(|b| _ = b.store(bits, r(2), r(0), r(1))).modifier("extend"), extension);
    }
    assert_eq!(built(|b| _ = b.load_i32(r(0), r(1))).modifier("extend"), Some("none"));
}

#[test]
fn results_feed_operands_and_the_cursor_moves() {
    let b = Builder::new();
    let parts = b.split_i32(2, b.load_i64(r(0), r(1)).byte_offset(8));
    b.imul_i32_to(r(2), parts.results()[0], parts.results()[1]);
    b.set_cursor(Cursor::Before(parts.position()));
    b.nop();
    let lines: Vec<String> = b.finish().unwrap().iter().map(ToString::to_string).collect();
    assert_eq!(lines, ["%0 = LOAD.i64 r0, r1 byte_offset=8", "NOP", "%1, %2 = SPLIT.i32 %0", "r2 = IMUL.i32 %1, %2"]);
}

#[test]
fn what_has_no_word_is_an_error() {
    let illegal = |message: &str| (ErrorKind::Illegal, message.to_owned());
    assert_eq!(mistake(|b| _ = b.mov_i32(r(64))), illegal("MOV.i32: Bifrost has no r64"));
    assert_eq!(mistake(|b| _ = b.mov_i32(r(0)).neg0()), illegal("MOV.i32: it has no `neg0`"));
    assert_eq!(mistake(|b| _ = b.icmp_i32(r(0), r(1), Cmpf::Lt)), illegal("ICMP.i32: its `cmpf` cannot be `lt`"));
    let too_large = mistake(|b| _ = b.ld_attr_imm(r(0), r(1), RegisterFormat::F32, 16));
    assert_eq!(too_large, illegal("LD_ATTR_IMM: its `attribute_index` has 4 bits, too few for 16"));
    let together = mistake(|b| _ = b.load_i8(r(0), r(1)).lane_dest(LaneDest::B1));
    assert_eq!(together, illegal("LOAD.i8: no word has these modifiers and immediates together"));
    // From 24 on, the word would be that of LEA_TEX.
    assert_eq!(
        word(Unit::Add, &[0, 1], |b| _ = b.lea_tex_imm(r(0), r(1), Format::U32, 23)).immediate("texture_index"),
        Some(23)
    );
    let collision = mistake(|b| _ = b.lea_tex_imm(r(0), r(1), Format::U32, 24));
    assert_eq!(collision, illegal("LEA_TEX_IMM: no word has these modifiers and immediates together"));
    assert_eq!(mistake(|b| _ = b.mov_i32(Builder::new().temporary())).0, ErrorKind::Foreign);

    let product = built(|b| _ = b.imul_i32(r(0), r(1)));
    let refusal = |unit, selectors: &[Selector]| product.encode(unit, selectors).unwrap_err().message;
    assert_eq!(refusal(Unit::Add, &[]), "IMUL.i32: the add unit has no word for it");
    assert_eq!(refusal(Unit::Fma, &[Selector::Port0]), "IMUL.i32: it takes 2 selectors, not 1");
    assert_eq!(
        refusal(Unit::Fma, &[Selector::Port0, Selector::Port2]),
        "IMUL.i32: no word is `*IMUL.i32 src0=0 src1=2`"
    );
}
