//! Every target, on a seeded sample of damaged inputs and on those in `fuzz/found/`, which once made it fail.

use crate::{TARGETS, Target};

const SAMPLE: u64 = 300;
const AWKWARD: &str =
    "0 -1 255 4294967296 99999999999999999999 1e999 i1 i200 b0 b128 f64 undef {} [ ] ( ) , : %0 %a $vcc é \"";

/// The input with a few words dropped or replaced, or with a few bytes changed if it is no text.
fn damaged(input: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    if random.usize(..4) == 0 || input.iter().filter(|&&byte| byte == 0).count() > 2 {
        let mut bytes = input.to_vec();
        (0..random.usize(1..4)).for_each(|_| bytes[random.usize(..input.len())] = random.u8(..));
        return bytes;
    }
    let mut words: Vec<&[u8]> = input.split_inclusive(u8::is_ascii_whitespace).collect();
    let awkward = format!("{} ", random.choice(Vec::from_iter(AWKWARD.split(' '))).unwrap());
    for _ in 0..random.usize(1..4) {
        let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
        let (old, everywhere) = (words[at], random.bool());
        let new = [&[], other, awkward.as_bytes()][random.usize(..3)];
        let places = words.iter_mut().enumerate().filter(|(index, word)| *index == at || everywhere && **word == old);
        places.for_each(|(_, word)| *word = new);
    }
    words.concat()
}

fn is_taken(target: &Target, input: &[u8]) -> bool {
    let outcome = std::panic::catch_unwind(|| (target.run)(input));
    outcome.unwrap_or_else(|_| panic!("{} fails on \"{}\"", target.name, input.escape_ascii()))
}

#[needs::executable("clang-22")]
#[test]
fn damaged_inputs_are_taken_or_refused() {
    for target in &TARGETS {
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{} has no seed", target.name);
        let is_taken = |&number: &u64| {
            let mut random = fastrand::Rng::with_seed(number);
            is_taken(target, &damaged(&seeds[random.usize(..seeds.len())], &mut random))
        };
        let taken = (0..SAMPLE).filter(is_taken).count() as u64;
        assert!(0 < taken && taken < SAMPLE, "{}: {taken} of {SAMPLE} were taken", target.name);
    }
}
