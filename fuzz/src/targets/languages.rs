//! Rule files; and pseudocode, with the small languages of the flags.

use waveproof_prover::Comparison;
use waveproof_pseudocode::{Context, Module, fingerprint, parse_block};
use waveproof_rewrites::rules;
use waveproof_semantics::{Arch, Mode};
use waveproof_spec_extract::meanings::Sources;

use super::{for_gpu, on_a_gpu, taken, text};
use crate::Target;

pub(super) const RULES: Target = Target { name: "rules", seeds: single_rules, run: instantiate };
pub(super) const PSEUDOCODE: Target = Target { name: "pseudocode", seeds: programs, run: lower };

fn paragraphs(text: &str) -> impl Iterator<Item = &str> {
    text.split("\n\n").filter(|paragraph| paragraph.len() < 1000)
}

fn single_rules() -> Vec<Vec<u8>> {
    let all = rules::LIBRARY.iter().flat_map(|(_, text)| paragraphs(text));
    all.enumerate().map(|(place, rule)| for_gpu(place, rule)).collect()
}

fn instantiate(input: &[u8]) -> bool {
    let (gpu, input) = on_a_gpu(input);
    let Some(rules) = taken(rules::parse("file", &text(input))) else { return false };
    rules.iter().take(2).all(|rule| {
        let variants = rule.variants();
        variants
            .first()
            .into_iter()
            .chain(variants.get(1..).and_then(<[_]>::last))
            .all(|variant| taken(rule.instantiate(variant, gpu)).is_some())
    })
}

const SMALL: [&str; 12] = [
    "v1.u32 < 32 && !isNAN(v0[31:16].f16)",
    "s[2:3].u64 == (64'U(v1) << 32 | exec_lo) || is_pow2(s0) ? ctz(s1) > 1 : popcount({ v0.h, v1.l }) == 2",
    "fma(v0.f32, 2.0F ** v1.i32, -INF.f32) >= 32'F(v[2:3].f64) / 0x1.8p1",
    "signext_from_bit(v0, 12)[v1[4:0] +: 3] % 7 != abs(v2.i16)",
    "tmp = S0.u32; if tmp > 3 then D0.u32 = tmp elsif SCC then D0.f16 = 16'F(1.5) else D0 = ~tmp endif",
    "declare t : 32'U[4]; for i in 0 : 3 do t[i] = S0[i * 8 + 7 : i * 8]; if t[i] == 0 then break endif endfor; D0 = t[1]",
    "twice = lambda(x) (x + x); D0.i32 = twice(S0.i32); VCC.u64[laneId] = S1.f32 < 0.0F",
    "v1[7:0]",
    "s[2:3].f64",
    "v0.l",
    "round=zero,denorm32=flush,ieee=0,default",
    "gfx1100",
];

fn programs() -> Vec<Vec<u8>> {
    let files = Sources::builtin_files();
    let all = SMALL.into_iter().chain(files.iter().flat_map(|(_, text)| paragraphs(text)));
    all.enumerate().map(|(place, text)| for_gpu(place, text)).collect()
}

fn lower(input: &[u8]) -> bool {
    let (gpu, input) = on_a_gpu(input);
    let (text, mut module) = (text(input), Module::default());
    let mut comparison = Comparison::new(gpu, Mode::default());
    let flags = [
        taken(comparison.assume(&text)),
        taken(comparison.live_out(&text)),
        taken(text.parse::<Mode>()).map(drop),
        taken(text.parse::<Arch>()).map(drop),
    ];
    let file = taken(module.add_file(&text)).and_then(|_| taken(module.lower_functions().map_err(|(_, error)| error)));
    let block = taken(parse_block(&text)).and_then(|block| {
        fingerprint(&text);
        let isa = waveproof_snapshots::isa(gpu.arch());
        let context = Context { opcode: isa.named("v_fma_f32").next().map(|id| isa.opcode(id)), ..Context::default() };
        taken(Module::default().lower_instruction(&[&block], &context).map_err(|(_, error)| error))
    });
    flags.iter().any(Option::is_some) || file.is_some() || block.is_some_and(|body| !body.to_string().is_empty())
}
