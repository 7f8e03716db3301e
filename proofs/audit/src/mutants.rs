//! Tests the prover against wrong rules: no mutant that the emulator can tell apart may be proved, by any rung.

use std::time::Duration;

use waveproof_semantics::Target;

use fastrand::Rng;
use waveproof_prover::{Error, Prover, Rung, Verdict};
use waveproof_rewrites::rules::{Applied, Instance, Rule, mutate};

/// What became of the mutants of some rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Audit {
    /// The mutants that assemble and can be asked about.
    pub mutants: usize,
    /// Those with a replayed counterexample.
    pub told_apart: usize,
    /// Runs of one rung, or of all but testing, on one of those.
    pub runs: usize,
    /// The runs that found a counterexample of their own, rather than giving up.
    pub refutations: usize,
    /// The runs that proved one. There must be none.
    pub wrongly_proved: Vec<String>,
}

/// A prover that uses only these rungs, and does not explain.
pub fn prover_with(rungs: &[Rung], timeout: Duration) -> Prover {
    let mut prover = Prover::default();
    (prover.rungs, prover.timeout, prover.explain) = (rungs.to_vec(), timeout, false);
    prover
}

impl Audit {
    /// Mutates one variant of a rule on one target, both chosen by the seed, and tries at most `limit` mutants.
    pub fn rule(&mut self, rule: &Rule, seed: u64, limit: usize, timeout: Duration) -> Result<(), Error> {
        let mut random = Rng::with_seed(seed);
        let variants = rule.variants().into_iter().filter(|variant| !variant.is_optional());
        let mut cases: Vec<_> =
            variants.flat_map(|variant| Target::all().map(move |target| (variant.clone(), target))).collect();
        random.shuffle(&mut cases);
        let applies =
            |(variant, target): &(_, Target)| matches!(rule.instantiate(variant, *target), Ok(Applied::Instance(_)));
        let Some((variant, target)) = cases.into_iter().find(applies) else { return Ok(()) };
        let mut mutants = mutate::mutants(rule, &variant, target)?;
        random.shuffle(&mut mutants);
        let instances =
            mutants.into_iter().filter_map(|(change, mutant)| match mutant.instantiate(&Default::default(), target) {
                Ok(Applied::Instance(instance)) => Some((change, instance)),
                _ => None,
            });
        for (change, instance) in instances.take(limit) {
            self.mutant(&format!("{} [{}] on {target}, {change}", rule.name, variant.label), &instance, timeout);
        }
        Ok(())
    }

    fn mutant(&mut self, name: &str, instance: &Instance, timeout: Duration) {
        let verdict = |rungs: &[Rung]| instance.prove(&prover_with(rungs, timeout)).map(|report| report.verdict);
        let Ok(tested) = verdict(&[Rung::Testing]) else { return };
        self.mutants += 1;
        if !matches!(tested, Verdict::Refuted(_)) && !matches!(verdict(Rung::ALL), Ok(Verdict::Refuted(_))) {
            return;
        }
        self.told_apart += 1;
        let provers: Vec<Rung> = Rung::ALL.iter().copied().filter(|&rung| rung > Rung::Testing).collect();
        for rungs in provers.chunks(1).chain([provers.as_slice()]) {
            self.runs += 1;
            match verdict(rungs) {
                Ok(Verdict::Proved(_) | Verdict::Permitted(..)) => {
                    self.wrongly_proved.push(format!("{name}: by {rungs:?}"))
                }
                Ok(Verdict::Refuted(_)) => self.refutations += 1,
                _ => {}
            }
        }
    }
}
