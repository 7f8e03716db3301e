//! The IR's values as the codec's bits, and claims about them that the solver tries to refute.

use waveproof_bifrost::Choose;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Graph, Op, Type, Value};
use waveproof_semantics::isa::bits::{Bits, NumberSet};
use waveproof_smt::{Answer, Limits, check};

use super::{Counterexample, Verdict};

/// Assumptions and claims about named unknowns.
pub(super) struct Claims {
    graph: Graph,
    unknowns: Vec<(String, Value)>,
    assumptions: Vec<Value>,
    /// Each claim, with what it means if it is false.
    claims: Vec<(Value, String)>,
}

impl Claims {
    pub(super) fn new() -> Self {
        Claims { graph: Graph::new(WaveSize::W32), unknowns: Vec::new(), assumptions: Vec::new(), claims: Vec::new() }
    }

    /// A word that may have any value.
    pub(super) fn unknown(&mut self, name: impl ToString) -> Value {
        let value = self.graph.var(Type::B32, false);
        self.unknowns.push((name.to_string(), value));
        value
    }

    pub(super) fn equal(&mut self, a: Value, b: Value) -> Value {
        self.graph.binary(Op::Eq, a, b)
    }

    pub(super) fn assume(&mut self, condition: Value) {
        self.assumptions.push(condition);
    }

    pub(super) fn claim(&mut self, condition: Value, failure: impl ToString) {
        self.claims.push((condition, failure.to_string()));
    }

    /// Values of the unknowns, in their order, that meet the assumptions.
    pub(super) fn example(&self, limits: Limits) -> Result<Option<Vec<u32>>, String> {
        match check(&self.graph, &self.assumptions, limits) {
            Answer::Sat(model) => {
                Ok(Some(self.unknowns.iter().map(|(_, value)| model.value(*value, 0) as u32).collect()))
            }
            Answer::Unsat => Ok(None),
            Answer::Unknown(why) => Err(why.to_string()),
        }
    }

    /// Whether the assumptions imply every claim. A counterexample is evaluated again without the solver.
    pub(super) fn decide(mut self, limits: Limits) -> Verdict {
        let always = self.graph.truth(true);
        let all = self.claims.iter().fold(always, |all, (claim, _)| self.graph.binary(Op::And, all, *claim));
        let assumed = self.assumptions.iter().fold(always, |all, next| self.graph.binary(Op::And, all, *next));
        let fails = self.graph.not(all);
        self.assume(fails);
        let example = match self.example(limits) {
            Ok(None) => return Verdict::Proved,
            Ok(Some(example)) => example,
            Err(why) => return Verdict::Unknown(why),
        };
        let known =
            self.unknowns.iter().zip(&example).map(|((_, unknown), &bits)| (*unknown, self.graph.int(32, bits.into())));
        let known: Vec<_> = known.collect();
        let roots: Vec<Value> = self.claims.iter().map(|(claim, _)| *claim).chain([assumed]).collect();
        let truths: Vec<_> =
            self.graph.substitute(&roots, &known).into_iter().map(|root| self.graph.as_const(root)).collect();
        let broken = self.claims.into_iter().zip(&truths).find(|(_, truth)| **truth == Some(0));
        let Some(((_, failure), _)) = broken.filter(|_| truths.last() == Some(&Some(1))) else {
            return Verdict::Unknown("the solver's counterexample does not replay".into());
        };
        let values = self.unknowns.into_iter().zip(example).filter(|(_, bits)| *bits != 0);
        Verdict::Refuted(Counterexample {
            failure,
            values: values.map(|((name, _), bits)| (name, bits.into())).collect(),
        })
    }
}

impl Choose for Claims {
    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.graph.select(condition, a, b)
    }

    fn less(&mut self, a: Value, b: Value) -> Value {
        self.graph.binary(Op::Ult, a, b)
    }
}

impl Bits for Claims {
    type Word = Value;
    type Bool = Value;

    fn word(&mut self, value: u32) -> Value {
        self.graph.int(32, value.into())
    }

    fn truth(&mut self, value: bool) -> Value {
        self.graph.truth(value)
    }

    fn rotated(&mut self, word: Value, amount: u8, mask: u32) -> Value {
        let high = self.graph.with(Op::Shl, word, amount.into());
        let low = self.graph.with(Op::LShr, word, ((32 - amount) % 32).into());
        let rotated = self.or(high, low);
        self.graph.with(Op::And, rotated, mask.into())
    }

    fn or(&mut self, a: Value, b: Value) -> Value {
        self.graph.binary(Op::Or, a, b)
    }

    fn xor(&mut self, a: Value, b: Value) -> Value {
        self.graph.binary(Op::Xor, a, b)
    }

    fn test(&mut self, word: Value, mask: u32, value: u32) -> Value {
        let kept = self.graph.with(Op::And, word, mask.into());
        self.graph.with(Op::Eq, kept, value.into())
    }

    fn member(&mut self, word: Value, set: &NumberSet) -> Value {
        let (members, mut any) = (set.iter().collect::<Vec<_>>(), self.graph.truth(false));
        for run in members.chunk_by(|a, b| a + 1 == *b) {
            let above = self.graph.with(Op::Sub, word, run[0].into());
            let within = self.graph.with(Op::Ult, above, run.len() as u128);
            any = self.or(any, within);
        }
        any
    }

    fn both(&mut self, a: Value, b: Value) -> Value {
        self.graph.binary(Op::And, a, b)
    }

    fn either(&mut self, a: Value, b: Value) -> Value {
        self.or(a, b)
    }

    fn not(&mut self, a: Value) -> Value {
        self.graph.not(a)
    }

    fn is_false(&self, a: Value) -> bool {
        self.graph.as_const(a) == Some(0)
    }
}
