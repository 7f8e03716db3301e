//! Text in, value or IR or error out. The texts are our own.

use proptest::prelude::*;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::Graph;

use crate::{Context, Error, Module, expression, fingerprint, parse_block};

/// Evaluates an expression with `a` and `b` as 32-bit inputs and `v[2:3]` as both together.
fn evaluate(text: &str, a: u32, b: u32) -> Result<u128, Error> {
    let mut graph = Graph::new(WaveSize::W32);
    let mut resolve = |graph: &mut Graph, name: &str| match name {
        "a" => Some(graph.int(32, a.into())),
        "b" => Some(graph.int(32, b.into())),
        "v[2:3]" => Some(graph.int(64, u128::from(b) << 32 | u128::from(a))),
        _ => None,
    };
    let value = expression(text, &mut graph, &mut resolve)?;
    Ok(graph.as_const(value).expect("constant inputs fold"))
}

fn lowered(text: &str) -> Result<String, Error> {
    let body = Module::default().lower_instruction(&[&parse_block(text)?], &Context::default());
    body.map(|body| body.to_string()).map_err(|(_, error)| error)
}

proptest! {
    #[test]
    fn integer_expressions_mean_what_they_do_in_rust(a in any::<u32>(), b in 1..u32::MAX) {
        let (x, y) = (a as i32, b as i32);
        let cases: [(&str, u128); 14] = [
            ("a + b * 3", a.wrapping_add(b.wrapping_mul(3)).into()),
            ("a.i32 / b.i32", (x.wrapping_div(y) as u32).into()),
            ("a.i32 % b.i32", (x.wrapping_rem(y) as u32).into()),
            ("a.i32 >> b[4:0]", ((x >> (b & 31)) as u32).into()),
            ("a[7:0] + b[7:0] >> 1", (((a & 255) + (b & 255)) >> 1).into()),
            ("a.i32 < b.i32", (x < y).into()),
            ("a.i16 < b.u16", (i32::from(a as i16) < i32::from(b as u16)).into()),
            ("a.i >= -8388608 && a.i <= 8388607", (-(1 << 23)..1 << 23).contains(&x).into()),
            ("a[0:31]", a.reverse_bits().into()),
            ("a[b[4:0]]", (a >> (b & 31) & 1).into()),
            ("{ a.h, b.l }", (a & 0xffff_0000 | b & 0xffff).into()),
            ("v[2:3].u64 == (64'U(b) << 32 | a)", 1),
            ("log2(b) + ctz(b) + popcount(a)", (b.ilog2() + b.trailing_zeros() + a.count_ones()).into()),
            ("signext_from_bit(a, 12)", ((x << 20 >> 20) as u32).into()),
        ];
        for (text, expected) in cases {
            prop_assert_eq!(evaluate(text, a, b), Ok(expected), "{}", text);
        }
    }

    #[test]
    fn no_text_makes_it_panic(words in prop::collection::vec(prop::sample::select(WORDS.split(' ').collect::<Vec<_>>()), 1..9)) {
        let text = words.concat();
        for result in [evaluate(&text, 5, 0).map(drop), lowered(&format!("a = S0.u32; b = S1.f32; D0 = {text}")).map(drop)] {
            prop_assert!(result.is_ok() || result.is_err_and(|error| !error.message.is_empty()));
        }
    }
}

const WORDS: &str = "a b 0 1.5 200 128'0 0x80000000 .f16 .u64 .i1 .b200 .fp8 [a] [200:0] [3:9] + - * / << < == ! ? : ( ) { } , \
                     16'F( 200'U( 64'I( abs( ctz( fma( sign( INF";

#[test]
fn widening_keeps_a_signalling_nan() {
    assert_eq!(evaluate("isSignalNAN(64'F(a.f32))", 0x7f80_0001, 0), Ok(1));
    assert_eq!(evaluate("32'F(cvtToQuietNAN(64'F(a.f32)))", 0x7f80_0001, 0), Ok(0x7fc0_0001));
}

#[test]
fn scaling_by_a_power_of_two_rounds_once() {
    // 2^200 is no binary32, but the product is.
    assert_eq!(evaluate("a.f32 * 2.0F ** b.i32", 1, 200), Ok(2f32.powi(51).to_bits().into()));
    assert_eq!(evaluate("a.f32 == DENORM.f32", 77, 0), Ok(1));
    assert_eq!(evaluate("1 << a == 0", 32, 0), Ok(1));
}

#[test]
fn plain_variables_need_no_storage() {
    let expected = "%0:b32 = get src0\n%1:b32 = get src1\n%2:b32 = xor %0, %1\n%3:b32 = add %2, %0\nset dst, %3\n";
    assert_eq!(lowered("mixed = S0.u ^ S1.u; mixed += S0.u32; D0.u32 = mixed").as_deref(), Ok(expected));
}

#[test]
fn loops_lambdas_and_joined_targets_are_lowered() {
    let text = "PICK = lambda(n) ( if n > 3 then return 8'1U else return 8'2U endif );
                for k in 0 : 1 do if S0[k] then break endif; { D1.u1, D0[k * 7 + 6 : k * 7] } = PICK(k) endfor";
    insta::assert_snapshot!(lowered(text).unwrap(), @r"
    var $0:8
    for %0 from 0 to 1
      %1:b1 = get src0[%0]
      if %1
        break
      %2:b1 = slt 3:b32, %0
      if %2
        set $0, 1:b8
      else
        set $0, 2:b8
      %3:b8 = get $0
      %4:b32 = mul %0, 7:b32
      %5:b7 = extract.0 %3
      set dst[%4], %5
      %6:b1 = extract.7 %3
      set sdst, %6
    ");
}

#[test]
fn mistakes_are_reported_with_their_line() {
    let cases = [
        ("D0.u32 = 1;\nD0.f32 = S0.u32 + S1.f32", 1, "u32 and f32 do not mix; add a suffix or a cast"),
        ("x = 1;\n\nD0.u32 = y", 2, "`y` is not defined"),
        ("D0 = S0[S1.u32 : 0]", 0, "the width of this slice is not constant"),
        ("D0 = 1;\nD0 = mystery(S0)", 1, "there is no function `mystery` of 1 argument(s)"),
        ("if SCC\nD0 = 1 endif", 1, "`D0` was not expected here"),
        ("D0 = 8'300U", 0, "`8'300U` does not fit its type"),
    ];
    for (text, line, message) in cases {
        let error = lowered(text).unwrap_err();
        assert_eq!((error.span.line(text), error.message.as_str()), (line, message));
    }
}

#[test]
fn deep_nesting_is_refused() {
    assert_eq!(evaluate(&"(".repeat(50_000), 0, 0).unwrap_err().message, "the text ends too early");
    assert_eq!(
        evaluate(&format!("{}a", "~".repeat(50_000)), 0, 0).unwrap_err().message,
        "this is nested more than 150 deep"
    );
    assert_eq!(evaluate(&format!("{}a", "~".repeat(148)), 6, 0), Ok(6));
}

#[test]
fn helpers_that_call_each_other_are_refused() {
    let mut module = Module::default();
    module.add_file("fn ping() pong() end fn pong() ping() end").unwrap();
    assert!(module.lower_functions().unwrap_err().1.message.ends_with("calls itself, so it cannot be inlined"));
}

#[test]
fn a_fingerprint_follows_the_tree_and_not_the_layout() {
    assert_eq!(fingerprint("D0.u32 = (S0.u32+1); // one more"), fingerprint("D0.u32 =\n  S0.u32 + 0x1"));
    assert_ne!(fingerprint("D0.u32 = S0.u32 + 1"), fingerprint("D0.u32 = S0.u32 + 2"));
}
