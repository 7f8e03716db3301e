//! The prover and the back ends against themselves, by seeded samples.

mod soundness;

use waveproof_audit::selfcheck;
use waveproof_semantics::Target;

#[test]
fn the_interpreter_and_z3_agree_on_a_sample_for_every_target() {
    for (seed, target) in (0..).zip(Target::all()) {
        let mut options = selfcheck::Options::new(target);
        (options.seed, options.sample) = (seed, Some(20));
        let tally = selfcheck::run(&options, &|_, _| {});
        assert_eq!((tally.differences, tally.unchecked), (vec![], vec![]), "{target}");
        assert!(tally.primitives == 20 && tally.opcodes >= 15 && tally.cases > 1000);
    }
}
