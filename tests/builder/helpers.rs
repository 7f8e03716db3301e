//! Proves what each helper emits equal to its specification: the plainest instructions that do the job.
//!
//! Every register is compared, SCC, VCC and M0 included, but for the helpers' own and the specification's.
//! `WAVEPROOF_SWEEP=N` tries N random constants, and every target.

use waveproof::builder::amd::class::{ScalarValue, Word};
use waveproof::builder::amd::*;
use waveproof::emulator::Reg;
use waveproof::{Arch, Mode, Target, WaveSize};
use waveproof_prover::{Comparison, Program, Prover, Side, Verdict};

fn sweep() -> Option<usize> {
    std::env::var("WAVEPROOF_SWEEP").ok().map(|count| count.parse().expect("a number"))
}

fn targets() -> Vec<Target> {
    let some = [Arch::Rdna3.into(), Target::new(Arch::Rdna4, WaveSize::W64).unwrap(), Arch::Cdna3.into()];
    if sweep().is_some() { Target::all().collect() } else { some.into() }
}

struct Proofs {
    target: Target,
    prover: Prover,
    assumption: Option<&'static str>,
}

impl Proofs {
    fn new(target: Target) -> Self {
        let mut prover = Prover::default();
        (prover.timeout, prover.explain) = (std::time::Duration::from_secs(300), false);
        Proofs { target, prover, assumption: None }
    }

    /// The specification may use `v20`, `v21` and `s20`, and has `;` between its instructions.
    fn verdict(&self, specification: &str, build: impl FnOnce(&Builder)) -> (Verdict, String) {
        let b = Builder::new(self.target);
        b.reserve(vgprs::<16>(0));
        b.reserve(sgprs::<16>(0));
        build(&b);
        let emitted = b.finish().unwrap_or_else(|error| panic!("{}, {specification}: {error}", self.target)).text();
        let parse = |text: &str| Program::parse(self.target, "helper", &format!("{text}\ns_nop 0")).unwrap();
        let (before, after) = (parse(&specification.replace(';', "\n")), parse(&emitted));
        let mut comparison = Comparison::new(self.target, Mode::default());
        comparison.dead = [[16, 20, 21].map(Reg::Vgpr), [16, 17, 20].map(Reg::Sgpr)].concat();
        comparison.allow_no_effect = true;
        self.assumption.into_iter().for_each(|text| comparison.assume(text).unwrap());
        let semantics = waveproof_snapshots::semantics(self.target.arch());
        let report = self.prover.compare(&comparison, &Side::new(semantics, &before), &Side::new(semantics, &after));
        (report.unwrap().verdict, emitted)
    }

    /// Gives the mnemonics that were emitted.
    fn prove(&self, specification: &str, build: impl FnOnce(&Builder)) -> Vec<String> {
        let (verdict, emitted) = self.verdict(specification, build);
        assert!(matches!(verdict, Verdict::Proved(_)), "{}: {specification}\n{emitted}{verdict:?}", self.target);
        emitted.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
    }

    fn mask(&self, first: u16) -> String {
        if self.target.wave() == WaveSize::W32 { format!("s{first}") } else { format!("s[{first}:{}]", first + 1) }
    }
}

/// Small numbers, then those with few runs of bits, whose codes are special, mixed with any.
fn constants(usual: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(8);
    let mut sparse = || {
        let mut bit = || 1u32 << random.u32(0..32);
        let terms = [bit(), bit(), bit(), bit()];
        match random.u32(0..8) {
            0 => random.u32(..),
            1 => random.u32(..) >> random.u32(0..32),
            2 => (terms[0] + 1).wrapping_mul(terms[1] + 1),
            3 => terms[0].wrapping_sub(terms[1]),
            4 => (random.i32(-16..65) as u32).reverse_bits() << (terms[0] & 1),
            5 => random.u32(..1 << 24) << random.u32(0..9),
            _ => terms
                .iter()
                .take(random.usize(1..5))
                .fold(0, |sum, term| if random.bool() { sum ^ term } else { !sum ^ term }),
        }
    };
    let edges = [0, 1, 2, 3, 7, 45, 64, 65, 0x7fff, 0x8000, 0xff_ffff, 1 << 24, 1 << 31, 0x3f80_0000, 0x0003_0005];
    let edges =
        edges.into_iter().chain([-1, -2, -16, -17, -65, -0x8000, -0x8001, -0x12_3457].map(|value: i32| value as u32));
    let small = (0..sweep().map_or(0, |_| 130)).chain((0..sweep().map_or(0, |_| 32)).map(|bit| 1 << bit));
    edges.chain(small).chain((0..sweep().unwrap_or(usual)).map(|_| sparse())).collect()
}

/// The targets take turns with a long list of constants, and each gets all of a short one.
fn spread(usual: usize, mut each: impl FnMut(&mut Proofs, u32)) {
    let mut all: Vec<Proofs> = targets().into_iter().map(Proofs::new).collect();
    let count = all.len();
    for (index, constant) in constants(usual).into_iter().enumerate() {
        let chosen = all.iter_mut().enumerate().filter(|(turn, _)| index < 23 || index % count == *turn);
        chosen.for_each(|(_, proofs)| each(proofs, constant));
    }
}

#[test]
fn a_wrong_helper_would_be_refuted() {
    let proofs = Proofs::new(Arch::Rdna3.into());
    let refuted =
        |specification, build: fn(&Builder)| matches!(proofs.verdict(specification, build).0, Verdict::Refuted(_));
    assert!(refuted("v_mul_lo_u32 v0, v1, 46", |b| _ = b.multiply(v(0), v(1), 45)));
    assert!(refuted("v_mul_lo_u32 v0, v1, 1234567", |b| _ = b.multiply_24(v(0), v(1), 1_234_567)));
    assert!(refuted("s_mov_b32 s0, -2", |b| _ = b.s_not_b32(s(0), 1)), "SCC is compared");
}

#[test]
fn constants_are_loaded() {
    let mut previous = 0;
    spread(30, |proofs, value| {
        proofs.prove(&format!("s_mov_b32 s0, {value}; v_mov_b32 v0, {value}"), |b| {
            b.load_constant(s(0), value);
            b.load_constant(v(0), value);
        });
        for wide in
            [value.into(), value as i32 as u64, u64::from(value) << 32, u64::from(previous) << 32 | u64::from(value)]
        {
            let (low, high) = (wide as u32, wide >> 32);
            let text = format!("s_mov_b32 s0, {low}; s_mov_b32 s1, {high}; v_mov_b32 v0, {low}; v_mov_b32 v1, {high}");
            proofs.prove(&text, |b| _ = (b.load_constant(sgprs::<2>(0), wide), b.load_constant(vgprs::<2>(0), wide)));
        }
        if proofs.target.arch().has(waveproof_semantics::Feature::UnifiedAgprs) {
            proofs.prove(&format!("s_mov_b32 s20, {value}; v_accvgpr_write_b32 a0, s20"), |b| _ = b.copy(a(0), value));
        }
        previous = value;
    });
}

#[test]
fn constants_take_no_literal_where_one_instruction_does_without() {
    let proofs = Proofs::new(Arch::Cdna3.into());
    let scalar =
        [(-1000, "s_movk_i32"), (i32::MIN, "s_brev_b32"), (0xff_ff00, "s_bfm_b32"), (0x3_0005, "s_pack_ll_b32_b16")];
    for (value, name) in scalar {
        assert_eq!(proofs.prove(&format!("s_mov_b32 s0, {value}"), |b| _ = b.load_constant(s(0), value)), [name]);
    }
    assert_eq!(proofs.prove("v_mov_b32 v0, -40", |b| _ = b.load_constant(v(0), -40)), ["v_not_b32_e32"]);
    let one = "s_mov_b32 s0, 0; s_mov_b32 s1, 0x3ff00000";
    assert_eq!(proofs.prove(one, |b| _ = b.load_constant(sgprs::<2>(0), 1.0)), ["s_mov_b64"]);
}

#[test]
fn products_are_right_and_never_dearer_than_a_multiply() {
    let mut turn = 0;
    spread(40, |proofs, factor| {
        // The source is apart from the destination, is the destination, or is scalar.
        turn += 1;
        let x = ["v1", "v0", "v1", "v0", "s1"][turn % 5];
        let specification = format!("s_mov_b32 s20, {factor}; v_mov_b32 v20, {x}; v_mul_lo_u32 v0, v20, s20");
        for narrow in [false, true] {
            fn multiply(b: &Builder, x: impl In<Word>, factor: u32, narrow: bool) {
                _ = if narrow { b.multiply_24(v(0), x, factor) } else { b.multiply(v(0), x, factor) };
            }
            let bound = ["v1.u32 < 0x1000000", "v0.u32 < 0x1000000", "s1.u32 < 0x1000000"];
            proofs.assumption = bound.into_iter().find(|text| narrow && text.starts_with(x));
            let emitted = proofs.prove(&specification, |b| match x {
                "s1" => multiply(b, s(1), factor, narrow),
                _ => multiply(b, v((x == "v1").into()), factor, narrow),
            });
            let limit = if narrow && factor >> 24 == 0 { 2 } else { 4 };
            assert!(emitted.len() <= limit, "{factor}: {emitted:?}");
        }
    });
    let proofs = Proofs::new(Arch::Rdna3.into());
    for (factor, length) in
        [(8, 1), (9, 1), (u32::MAX, 1), (7, 2), (45, 2), (0x1010, 2), (0x0101_0101, 2), (0x1234_5679, 1)]
    {
        let emitted = proofs.prove(&format!("v_mul_lo_u32 v0, v1, {factor}"), |b| _ = b.multiply(v(0), v(1), factor));
        assert_eq!(emitted.len(), length, "{factor}: {emitted:?}");
    }
}

/// Runs a block with each kind of operand, and its text.
macro_rules! each {
    ($name:ident, $text:ident in [$($operand:expr => $written:literal),*] $body:block) => {
        $({ let ($name, $text) = ($operand, $written); $body })*
    };
}

fn sums(proofs: &Proofs, a: impl In<Word>, b: impl In<Word>, [a_text, b_text]: [&str; 2]) {
    let sources = format!("v_mov_b32 v20, {a_text}; v_mov_b32 v21, {b_text}");
    let chained = if proofs.target.arch().row().generation == "gfx9" {
        ["addc_co", "subb_co"]
    } else {
        ["add_co_ci", "sub_co_ci"]
    };
    let (out, carry) = (proofs.mask(4), proofs.mask(6));
    let prove = |last: String, build: &dyn Fn(&Builder)| _ = proofs.prove(&format!("{sources}; {last}"), build);
    prove("v_add_u32 v0, v20, v21".into(), &|builder| _ = builder.add(v(0), a, b));
    prove("v_sub_u32 v0, v20, v21".into(), &|builder| _ = builder.subtract(v(0), a, b));
    prove(format!("v_add_co_u32 v0, {out}, v20, v21"), &|builder| _ = builder.add_with_carry(v(0), mask(4), a, b, OFF));
    prove(format!("v_sub_co_u32 v0, {out}, v20, v21"), &|builder| {
        _ = builder.subtract_with_carry(v(0), mask(4), a, b, OFF)
    });
    let vcc = if proofs.target.wave() == WaveSize::W32 { "vcc_lo" } else { "vcc" };
    for (out, carry, texts) in [(mask(4), mask(6), [out.as_str(), &carry]), (VCC, VCC, [vcc; 2])] {
        let [add, subtract] = chained.map(|name| format!("v_{name}_u32 v0, {}, v20, v21, {}", texts[0], texts[1]));
        prove(add, &|builder| _ = builder.add_with_carry(v(0), out, a, b, carry));
        prove(subtract, &|builder| _ = builder.subtract_with_carry(v(0), out, a, b, carry));
    }
}

#[test]
fn sums_and_differences_of_every_kind_of_operand() {
    for proofs in targets().into_iter().map(Proofs::new) {
        each!(a, a_text in [v(0) => "v0", v(1) => "v1", s(1) => "s1", 7 => "7", 1234 => "1234"] {
            each!(b, b_text in [v(0) => "v0", v(2) => "v2", s(2) => "s2", -3 => "-3", 56789 => "56789"] {
                sums(&proofs, a, b, [a_text, b_text]);
            });
        });
    }
    let proofs = Proofs::new(Arch::Cdna3.into());
    assert_eq!(proofs.prove("v_sub_u32 v0, v1, s2", |b| _ = b.subtract(v(0), v(1), s(2))), ["v_subrev_u32_e32"]);
}

#[test]
fn copies_may_overlap_and_values_become_uniform() {
    for proofs in targets().into_iter().map(Proofs::new) {
        for (to, from) in [(0, 0), (0, 1), (1, 0), (0, 2), (2, 0), (1, 3), (3, 1), (4, 8)] {
            // Everything is read before anything is written.
            let copy = |read: &str, write: &str| {
                let parts = if to > from { [2, 1, 0] } else { [0, 1, 2] };
                parts.map(|part| format!("{write}{}, {read}{}", to + part, from + part)).join(";")
            };
            proofs.prove(&copy("s", "s_mov_b32 s"), |b| _ = b.copy(sgprs::<3>(to), sgprs::<3>(from)));
            proofs.prove(&copy("v", "v_mov_b32 v"), |b| _ = b.copy(vgprs::<3>(to), vgprs::<3>(from)));
            proofs.prove(&copy("s", "v_mov_b32 v"), |b| _ = b.copy(vgprs::<3>(to), sgprs::<3>(from)));
            proofs.prove(&copy("s", "s_mov_b32 s"), |b| _ = b.uniform(sgprs::<3>(to), sgprs::<3>(from)));
            proofs.prove(&copy("v", "v_readfirstlane_b32 s"), |b| _ = b.uniform(sgprs::<3>(to), vgprs::<3>(from)));
            if proofs.target.arch().has(waveproof_semantics::Feature::UnifiedAgprs) {
                proofs.prove(&copy("a", "v_accvgpr_mov_b32 a"), |b| _ = b.copy(agprs::<3>(to), agprs::<3>(from)));
                proofs.prove(&copy("a", "v_accvgpr_read_b32 v"), |b| _ = b.copy(vgprs::<3>(to), agprs::<3>(from)));
                proofs.prove(&copy("s", "v_accvgpr_write_b32 a"), |b| _ = b.copy(agprs::<3>(to), sgprs::<3>(from)));
            }
        }
    }
}

fn lanes(proofs: &Proofs, value: impl In<ScalarValue<1>>, lane: impl In<ScalarValue<1>>, texts: [&str; 2]) {
    let [value_text, lane_text] = texts;
    let write = format!("s_mov_b32 s20, {value_text}; s_mov_b32 s16, m0; s_mov_b32 m0, {lane_text}");
    proofs.prove(&format!("{write}; v_writelane_b32 v0, s20, m0; s_mov_b32 m0, s16"), |b| {
        _ = b.write_lane(v(0), value, lane)
    });
    proofs.prove(&format!("s_mov_b32 s20, {lane_text}; v_readlane_b32 s0, v0, s20"), |b| {
        _ = b.read_lane(s(0), v(0), lane)
    });
}

#[test]
fn a_lane_is_read_and_written_with_every_kind_of_operand() {
    for proofs in targets().into_iter().map(Proofs::new) {
        each!(value, value_text in [s(1) => "s1", M0 => "m0", 5 => "5", 1234 => "1234", 1.5 => "1.5"] {
            each!(lane, lane_text in [s(1) => "s1", s(2) => "s2", M0 => "m0", 31 => "31"] {
                lanes(&proofs, value, lane, [value_text, lane_text]);
            });
        });
    }
}

#[test]
fn mask_operations_cover_the_wave() {
    for proofs in targets().into_iter().map(Proofs::new) {
        let ([d, x, y], lanes) = ([0, 2, 4].map(|first| proofs.mask(first)), proofs.target.wave());
        let prove = |name: &str, operands: &[&str], build: fn(&Builder, Mask, Mask, Mask)| {
            proofs
                .prove(&format!("s_{name}_b{lanes} {}", operands.join(", ")), |b| build(b, mask(0), mask(2), mask(4)));
        };
        prove("and", &[&d, &x, &y], |b, d, x, y| _ = b.mask_and(d, x, y));
        prove("or", &[&d, &x, &y], |b, d, x, y| _ = b.mask_or(d, x, y));
        prove("xor", &[&d, &x, &y], |b, d, x, y| _ = b.mask_xor(d, x, y));
        prove("andn2", &[&d, &x, &y], |b, d, x, y| _ = b.mask_and_not(d, x, y));
        prove("orn2", &[&d, &x, &y], |b, d, x, y| _ = b.mask_or_not(d, x, y));
        prove("nand", &[&d, &x, &y], |b, d, x, y| _ = b.mask_nand(d, x, y));
        prove("nor", &[&d, &x, &y], |b, d, x, y| _ = b.mask_nor(d, x, y));
        prove("xnor", &[&d, &x, &y], |b, d, x, y| _ = b.mask_xnor(d, x, y));
        prove("cselect", &[&d, &x, "-1"], |b, d, x, _| _ = b.mask_select(d, x, -1));
        prove("not", &[&d, &x], |b, d, x, _| _ = b.mask_not(d, x));
        prove("wqm", &[&d, &x], |b, d, x, _| _ = b.mask_whole_quads(d, x));
        prove("mov", &[&d, &x], |b, d, x, _| _ = b.copy(d, x));
        prove("mov", &[&d, "-1"], |b, d, _, _| _ = b.copy(d, -1));
        prove("and_saveexec", &[&d, &x], |b, d, x, _| _ = b.mask_and_saveexec(d, x));
        prove("or_saveexec", &[&d, &x], |b, d, x, _| _ = b.mask_or_saveexec(d, x));
        prove("xor_saveexec", &[&d, &x], |b, d, x, _| _ = b.mask_xor_saveexec(d, x));
        prove("andn2_saveexec", &[&d, &x], |b, d, x, _| _ = b.mask_and_not_saveexec(d, x));
        prove("bcnt1_i32", &["s0", &x], |b, _, x, _| _ = b.mask_count(s(0), x));
        prove("ff1_i32", &["s0", &x], |b, _, x, _| _ = b.mask_first(s(0), x));
    }
}
