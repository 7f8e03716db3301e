//! Damaged files never cause a panic. `WAVEPROOF_SWEEP=N` tries N of each kind.

use std::time::Duration;

use waveproof_proofs::Prover;
use waveproof_semantics::Arch;

use crate::{Error, Options, Review, Source, compare_checks, compare_mir, compare_output};

const WORDS: [&str; 24] = [
    "i1",
    "i7",
    "i64",
    "i128",
    "i200",
    "half",
    "double",
    "ptr",
    "void",
    "<2 x i8>",
    "[0 x i8]",
    "{}",
    "undef",
    "poison",
    "0",
    "-1",
    "99999999999999999999",
    "%a",
    "%0",
    "%0.sub1",
    "$vcc",
    "$scc",
    "(",
    ",",
];

fn example(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The text with a few words dropped, or replaced by others of its own or by awkward ones.
fn damaged(text: &str, random: &mut fastrand::Rng) -> String {
    let mut words: Vec<&str> = text.split_inclusive([' ', '\n']).collect();
    let awkward = format!("{} ", WORDS[random.usize(..WORDS.len())]);
    for _ in 0..random.usize(1..4) {
        let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
        let (old, everywhere) = (words[at], random.bool());
        let new = ["", other, &awkward, &awkward][random.usize(..4)];
        words
            .iter_mut()
            .enumerate()
            .filter(|(index, word)| *index == at || everywhere && **word == old)
            .for_each(|(_, word)| *word = new);
    }
    words.concat()
}

/// Reviews damaged copies of some texts, of which some must be taken and some refused.
fn sweep(texts: &[String], review: impl Fn(Source<'_>, Source<'_>, &Options<'_>) -> Result<Review, Error>) {
    let count = std::env::var("WAVEPROOF_SWEEP").ok().and_then(|count| count.parse().ok()).unwrap_or(1000);
    let mut prover = Prover::default();
    (prover.rungs, prover.timeout, prover.explain) = (Vec::new(), Duration::ZERO, false);
    let options = Options { arch: Some(Arch::Rdna3), ..Options::new(&prover) };
    let is_taken = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        let whole = &texts[random.usize(..texts.len())];
        let text = damaged(whole, &mut random);
        let sides = [whole, &text].map(|text| Source { name: "file", text });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| review(sides[0], sides[1], &options)));
        outcome.unwrap_or_else(|_| panic!("seed {seed}:\n{text}")).is_ok()
    };
    let taken = (0..count).filter(|&seed| is_taken(seed)).count() as u64;
    assert!(0 < taken && taken < count, "{taken} of {count} were taken");
}

#[test]
fn damaged_ir() {
    let files = ["tests/llvm/ir/arithmetic.ll", "tests/llvm/ir/forms.ll", "docs/examples/mix.ll"].map(example);
    let functions: Vec<String> =
        files.iter().flat_map(|file| file.split("define ").skip(1)).map(|it| format!("define {it}")).collect();
    sweep(&functions, |whole, ir, options| {
        let name = whole.text.split(['@', '(']).nth(1).unwrap_or_default();
        let code = ["s_nop 0", "s_nop 1"].map(|line| format!("{name}:\n{line}\n"));
        compare_output(code.each_ref().map(|text| Source { name: "code", text }), Some(ir), options)
    });
}

#[test]
fn damaged_checks() {
    sweep(&[example("docs/examples/test.ll")], |old, new, options| {
        compare_checks([old, new], &["GFX11".into()], options)
    });
}

#[test]
fn damaged_mir() {
    sweep(&["docs/examples/mul24.mir", "tests/llvm/ir/forms.mir"].map(example), |old, new, options| {
        compare_mir([old, new], options)
    });
}
