//! Sums of products: values worked out from the accounts of the adders, and the emulator against the definition.

use std::collections::BTreeSet;

use waveproof_semantics::ir::{Dot, Expansion, Factor, Graph, Op, Reg, Type};
use waveproof_semantics::isa::Variant;
use waveproof_semantics::lift::State;
use waveproof_semantics::{Arch, Target};

use crate::machine::{Dice, Machine, check};

#[test]
fn each_rdna_adder_cuts_in_its_own_way() {
    let dot = |inputs, expected| ("default", "v_dot2_f32_f16 v0, v1, v2, v3", inputs, expected);
    // 2 * 2 + 2 * 2 - 8. On RDNA3 each product is one unit of 2^-22 too large.
    let cancelling: &[u32] = &[0x4000_4000, 0x4000_4000, 0xc100_0000];
    // 1 * 1 - 2^-14 * 2^-14. The second product is cut to -2^-24.
    let faint: &[u32] = &[0x8400_3c00, 0x0400_3c00, 0];
    let nan: &[u32] = &[0x7e01, 0, 0x7fc0_0002];
    check(Arch::Rdna3, &[dot(cancelling, 0x3500_0000), dot(faint, 0x3f7f_ffff), dot(nan, 0xffc0_0a3d)]);
    check(Arch::Rdna4, &[dot(cancelling, 0), dot(faint, 0x3f7f_ffff), dot(nan, 0xffc0_0a3d)]);
    let denormal = ("default", "v_dot2_f32_bf16 v0, v1, v2, v3", &[0x0040, 0x3f80, 0][..]);
    check(Arch::Rdna3, &[(denormal.0, denormal.1, denormal.2, 0)]);
    check(Arch::Rdna4, &[(denormal.0, denormal.1, denormal.2, 0x0040_0000)]);
}

#[test]
fn cdna3_cuts_each_product_toward_zero() {
    // 1 * 1 - 1 * 1 + 2^-12 * 2^-12 + 2^-12 * 2^-13. The last is below the grid.
    let mut machine = Machine::new(Arch::Cdna3);
    machine.vgprs(4, &[0xbc00_3c00, 0x0c00_0c00, 0x3c00_3c00, 0x0800_0c00]);
    machine.run("v_mfma_f32_4x4x4_16b_f16 v[0:3], v[4:5], v[6:7], 0");
    assert_eq!(machine.v(0, 0), 0x3380_0000);
}

fn by_definition(Expansion { graph, parameters, result }: &Expansion) -> impl FnMut([u128; 4]) -> u128 {
    let (order, mut values) = (graph.reachable([*result]), vec![0; graph.len()]);
    move |args| {
        for &value in &order {
            let inputs: Vec<u128> = graph.node(value).args().iter().map(|arg| values[arg.index()]).collect();
            let given = parameters.iter().position(|&parameter| parameter == value);
            values[value.index()] = given.map_or_else(|| graph.apply(value, &inputs), |position| args[position]);
        }
        values[result.index()]
    }
}

/// Elements of any size, or with `tame` finite ones that are about as large as each other.
fn source(dice: &mut Dice, factor: Factor, count: u8, tame: bool) -> u128 {
    let exponent = match factor {
        Factor::Fp8 => 4,
        Factor::Bf8 | Factor::F16 => 5,
        Factor::Bf16 | Factor::Xf32 => 8,
    };
    let fraction = factor.width() - exponent - 1;
    let (scale, sparse) = (dice.below((1 << exponent) - 4) >> dice.below(3), dice.below(4) == 0);
    (0..count).fold(0, |all, _| {
        let mut bits = dice.float(exponent, fraction);
        if tame {
            bits = bits & !(((1 << exponent) - 1) << fraction) | (scale + dice.below(4)) << fraction;
        }
        all << factor.width()
            | u128::from(if sparse && dice.below(4) != 0 { bits & 1 << (factor.width() - 1) } else { bits })
    })
}

#[test]
fn the_emulator_computes_what_the_definition_says() {
    let (mut seen, mut dice) = (BTreeSet::new(), Dice(3));
    for &arch in Arch::ALL {
        let semantics = waveproof_snapshots::semantics(arch);
        let kinds = ["v_dot", "v_wmma", "v_mfma_f32_16x16", "v_mfma_f32_4x4"];
        let is_product = |name: &str| arch != Arch::Cdna4 && kinds.iter().any(|kind| name.starts_with(kind));
        for (id, _) in semantics.isa().opcodes().filter(|(_, opcode)| is_product(&opcode.name)) {
            let (mut graph, mut state) = (Graph::new(Target::from(arch).wave()), State::default());
            state.set(Reg::Mode, graph.int(32, 0xf0));
            semantics.lift(&mut graph, &mut state, &semantics.isa().specimen(id, Variant::Plain).unwrap()).unwrap();
            for value in graph.reachable(state.iter().map(|(_, value)| value)) {
                if let Op::Dot(dot) = graph.node(value).op
                    && seen.insert(Dot { unconfirmed: None, ..dot })
                {
                    compare(dot, graph.expansion(dot).unwrap(), &mut dice);
                }
            }
        }
    }
    assert_eq!(seen.len(), 29);
}

fn compare(dot: Dot, definition: &Expansion, dice: &mut Dice) {
    let (mut defined, format) = (by_definition(definition), dot.result);
    let emulated = |args: [u128; 4]| Op::Dot(dot).evaluate(Type::B32, Type::bits(dot.source_width()), &args);
    for round in 0..3000 {
        let [a, b] = dot.factors.map(|factor| source(dice, factor, dot.count, round % 4 != 0));
        // An addend of any size, one that is near the products' sum in size, or one that nearly cancels it.
        let (any, sum) = (dice.float(format.exponent_bits(), format.fraction_bits()), emulated([a, b, 0, 0]) as u64);
        let scaled = sum.wrapping_add((dice.below(60).wrapping_sub(30)) << format.fraction_bits()) ^ dice.below(64);
        let c = [any, scaled ^ any & format.sign_bit(), sum ^ format.sign_bit() ^ dice.below(4)][round % 3];
        let args = [a, b, (c as u32).into(), dice.below(2).into()];
        assert_eq!(emulated(args), defined(args), "{dot:?} on {args:x?}");
    }
}
