//! Has Z3 compute values from the exact encoding, to compare it with the emulator.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Value};

use crate::expand::Expander;
use crate::model::Source;
use crate::print::{Printer, literal, sort};
use crate::script::{Arithmetic, Collisions, Encoding, Lanes};
use crate::solver::{Limits, Solver, Unknown};
use crate::term::Terms;

/// Some values of a graph, each in one lane, as an SMT-LIB function of its inputs. Memory starts as zeros.
#[derive(Debug)]
pub struct Probe {
    definition: String,
    /// A node of the wave's graph, a lane and a width.
    inputs: Vec<(Value, u32, u32)>,
    outputs: usize,
}

impl Probe {
    /// Encodes the values, each given with its lane.
    pub fn new(graph: &Graph, outputs: &[(Value, u32)]) -> Result<Probe, Unknown> {
        let terms = Terms::new(graph.wave(), None);
        let encoding =
            Encoding { lanes: Lanes::All, arithmetic: Arithmetic::Exact, collisions: Collisions::AsEmulated };
        let mut expander = Expander::new(graph, &terms, encoding);
        expander.trusts_every_sum = true;
        let mut roots: Vec<Value> =
            outputs.iter().map(|&(value, lane)| expander.at(value, expander.lane(lane)).value).collect();
        expander.instantiate()?;
        roots.push(expander.functions.facts.iter().fold(terms.truth(true), |all, &fact| all & fact).value);
        let sources: FxHashMap<Value, Source> = expander.sources.into_iter().collect();
        let terms = terms.0.borrow();
        let printer = Printer::new(&terms, &roots);
        let (mut inputs, mut parameters, mut zeros) = (Vec::new(), String::new(), String::new());
        for var in printer.variables() {
            let (node, lane) = match sources.get(&var) {
                Some(&Source::Leaf(node, lane)) => (node, lane),
                Some(&Source::Approx { node, lane, .. }) => (node, Some(lane)),
                _ => {
                    let _ = writeln!(
                        zeros,
                        "(define-fun {} () {} {})",
                        printer.name(var),
                        sort(terms.width(var)),
                        literal(terms.width(var), 0)
                    );
                    continue;
                }
            };
            inputs.push((node, lane.and_then(|lane| terms.as_const(lane)).unwrap_or(0) as u32, terms.width(var)));
            let _ = write!(parameters, "({} {})", printer.name(var), sort(terms.width(var)));
        }
        // One result of 128 bits for each value, so that shared terms are computed once.
        let padded = |&root: &Value| format!(" ((_ zero_extend {}) {})", 128 - terms.width(root), printer.vector(root));
        let body = format!("(concat #x0{})", roots.iter().map(padded).collect::<String>());
        let (width, body) = (4 + 128 * roots.len(), printer.within_lets(&body));
        let definition = format!("{zeros}(define-fun probe ((unused Bool){parameters}) (_ BitVec {width})\n{body})\n");
        Ok(Probe { definition, inputs, outputs: outputs.len() })
    }

    /// The nodes and lanes that a case must give values for: inputs, variables, unspecified values and the results of
    /// approximate functions.
    pub fn inputs(&self) -> impl Iterator<Item = (Value, u32)> + '_ {
        self.inputs.iter().map(|&(node, lane, _)| (node, lane))
    }

    /// Z3's values for each case, or `None` for a case whose approximate results break the axioms.
    pub fn evaluate(&self, cases: &[Vec<u128>], limits: Limits) -> Result<Vec<Option<Vec<u128>>>, Unknown> {
        let mut text = self.definition.clone();
        for case in cases {
            let args: Vec<String> =
                self.inputs.iter().zip(case).map(|(&(.., width), &bits)| literal(width, bits)).collect();
            let _ = writeln!(text, "(simplify (probe true {}))", args.join(" "));
        }
        let reply = Solver::Z3.run(&text, limits)?;
        let values = |digits: &str| -> Option<Option<Vec<u128>>> {
            let digits = digits.strip_prefix("#x0").filter(|digits| digits.len() == 32 * (self.outputs + 1))?;
            let number = |index: usize| u128::from_str_radix(digits.get(32 * index..32 * index + 32)?, 16).ok();
            let values: Vec<u128> = (0..self.outputs).map(number).collect::<Option<_>>()?;
            Some((number(self.outputs)? == 1).then_some(values))
        };
        let results: Option<Vec<_>> = reply.split_whitespace().map(values).collect();
        results.filter(|results| results.len() == cases.len()).ok_or_else(|| Unknown::from_reply(&reply))
    }
}
