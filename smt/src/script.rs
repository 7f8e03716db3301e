//! A query, the choices in encoding it, and the SMT-LIB script that results.

use std::fmt::Write;
use std::time::Instant;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Value};

use crate::expand::Expander;
use crate::model::{Model, Source};
use crate::print::{Printer, Word, sort, words};
use crate::solver::{Answer, Limits, Solver, Unknown};
use crate::term::Terms;

/// Asks for a state of the wave. All conditions are `b1` values of the graph.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// The graph.
    pub graph: &'a Graph,
    /// Conditions that hold in every lane.
    pub everywhere: &'a [Value],
    /// Conditions that hold together in at least one lane. Each is simplified by those before it.
    pub somewhere: &'a [Value],
}

/// How lanes are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// One symbolic lane, and those that it reads from. The other lanes' bits of every mask are left free.
    Few,
    /// Each of the 32 or 64.
    All,
}

/// How arithmetic is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// As circuits.
    Exact,
    /// With unknown functions for products, quotients, and float arithmetic on finite magnitudes.
    Abstract,
    /// Likewise, and with IEEE 754 identities tried on every float operation rather than only on constants.
    Identities,
    /// As polynomials over the integers, with each product of unknowns bounded but otherwise free.
    Integers,
    /// As polynomials over the integers, with true products.
    NonlinearIntegers,
}

/// What happens when lanes touch the same byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collisions {
    /// The highest lane wins a store, and the lowest goes first in an atomic. The hardware does not promise that.
    AsEmulated,
    /// Any lane may win a byte; which one depends only on the store's addresses and enabled lanes. Nothing is known
    /// about an atomic's results.
    AnyOrder,
    /// It is taken for granted that no lane touches a byte that another lane writes.
    Absent,
}

/// The choices in encoding a query. Under all of them, `unsat` means that no state exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Encoding {
    /// How lanes are encoded.
    pub lanes: Lanes,
    /// How arithmetic is encoded.
    pub arithmetic: Arithmetic,
    /// What happens when lanes touch the same byte.
    pub collisions: Collisions,
}

/// How Z3 treats a bit-vector script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Simplify, turn into clauses, and solve those.
    Direct,
    /// Whatever Z3 chooses.
    Default,
}

const CHECK: &str = "(check-sat)\n";

/// A name in the script, and the bits of a variable that it stands for, from this bit up.
pub(crate) type Piece = (String, Value, u32);

/// An encoded query.
#[derive(Debug)]
pub struct Script {
    text: String,
    terms: Graph,
    sources: Vec<(Value, Source)>,
    pieces: Vec<Piece>,
    lane: Value,
    contradictory: bool,
    integers: bool,
    loose_lanes: bool,
    loose_arithmetic: bool,
    used_identities: bool,
}

impl Script {
    /// Encodes a query, unless it is too large.
    pub fn new(query: Query<'_>, encoding: Encoding) -> Result<Script, Unknown> {
        Script::encode(query, encoding, None)
    }

    /// Like [`Script::new`], and gives up on a large query once the deadline has passed.
    pub fn by(deadline: Instant, query: Query<'_>, encoding: Encoding) -> Result<Script, Unknown> {
        Script::encode(query, encoding, Some(deadline))
    }

    fn encode(query: Query<'_>, encoding: Encoding, deadline: Option<Instant>) -> Result<Script, Unknown> {
        let terms = Terms::new(query.graph.wave(), deadline);
        let mut expander = Expander::new(query.graph, &terms, encoding);
        let lane = expander.query(query)?.value;
        if encoding.lanes == Lanes::Few {
            expander.functions.facts.append(&mut expander.functions.hints);
        }
        let mut facts: Vec<Value> =
            expander.functions.facts.iter().filter(|fact| fact.constant() != Some(1)).map(|fact| fact.value).collect();
        let contradiction =
            expander.functions.facts.iter().find(|fact| fact.constant() == Some(0)).map(|fact| fact.value);
        facts.sort_unstable();
        facts.dedup();
        let facts = contradiction.map_or(facts, |fact| vec![fact]);
        let Expander { sources, loose, functions, .. } = expander;
        let (abstracted, used_identities) = (functions.abstracted, functions.used_identities);
        drop(functions);
        let terms = terms.0.into_inner();
        let integers = matches!(encoding.arithmetic, Arithmetic::Integers | Arithmetic::NonlinearIntegers);
        let (mut text, pieces) = match integers {
            true => crate::integer::script(&terms, &facts, encoding.arithmetic == Arithmetic::NonlinearIntegers)?,
            false => bit_vector_script(&terms, &facts),
        };
        text.insert_str(0, "(set-option :produce-models true)\n");
        text.push_str(CHECK);
        Ok(Script {
            text,
            terms,
            sources,
            pieces,
            lane,
            contradictory: contradiction.is_some(),
            integers,
            loose_lanes: loose,
            loose_arithmetic: abstracted || integers,
            used_identities,
        })
    }

    /// The script in standard SMT-LIB 2, up to its `check-sat`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it simplified to `false`, so that no solver is needed.
    pub fn is_contradictory(&self) -> bool {
        self.contradictory
    }

    /// Whether a model may give lanes a freedom that they lack in a wave.
    pub fn loosens_lanes(&self) -> bool {
        self.loose_lanes
    }

    /// Whether a model may rest on results that the arithmetic does not give.
    pub fn loosens_arithmetic(&self) -> bool {
        self.loose_arithmetic
    }

    /// Whether an IEEE 754 identity took the place of a float circuit.
    pub fn uses_identities(&self) -> bool {
        self.used_identities
    }

    /// Runs a solver on it.
    pub fn solve(&self, solver: &Solver, limits: Limits) -> Answer {
        self.solve_by(solver, limits, Strategy::Direct)
    }

    /// Like [`Script::solve`], with a choice of how Z3 goes about it. Other solvers get the same text either way.
    pub fn solve_by(&self, solver: &Solver, limits: Limits, strategy: Strategy) -> Answer {
        if self.contradictory {
            return Answer::Unsat;
        }
        let mut text = self.text.clone();
        if *solver == Solver::Z3 && strategy == Strategy::Direct && !self.integers {
            text.truncate(text.len() - CHECK.len());
            text.push_str("(check-sat-using (then simplify bit-blast sat))\n");
        }
        if !self.pieces.is_empty() {
            let names: Vec<&str> = self.pieces.iter().map(|(name, ..)| name.as_str()).collect();
            let _ = writeln!(text, "(get-value ({}))", names.join(" "));
        }
        if *solver == Solver::Z3 {
            text.push_str("(get-info :reason-unknown)\n");
        }
        let reply = match solver.run(&text, limits) {
            Ok(reply) => reply,
            Err(why) => return Answer::Unknown(why),
        };
        // A solver may skip a command that it cannot read and go on, so the answer counts only if nothing precedes it.
        let (first, rest) = reply.trim_start().split_once('\n').unwrap_or((reply.trim(), ""));
        match first.trim() {
            "unsat" => Answer::Unsat,
            "sat" => self.model(rest).map_or_else(|| Answer::Unknown(Unknown::from_reply(rest)), Answer::Sat),
            _ => Answer::Unknown(Unknown::from_reply(&reply)),
        }
    }

    fn model(&self, reply: &str) -> Option<Model> {
        let words = words(reply);
        let given: FxHashMap<&str, u128> = words
            .windows(2)
            .filter_map(
                |pair| if let [Word::Name(name), Word::Number(bits)] = pair { Some((*name, *bits)) } else { None },
            )
            .collect();
        let mut values = FxHashMap::default();
        for (name, var, low) in &self.pieces {
            let bits = given.get(name.as_str())? << low;
            *values.entry(*var).or_insert(0) |= bits & waveproof_semantics::ir::mask(self.terms.width(*var));
        }
        Some(Model::new(&self.terms, &self.sources, self.lane, values))
    }
}

fn bit_vector_script(terms: &Graph, facts: &[Value]) -> (String, Vec<Piece>) {
    let printer = Printer::new(terms, facts);
    let pieces: Vec<Piece> = printer.variables().into_iter().map(|var| (printer.name(var), var, 0)).collect();
    let mut text = String::from("(set-logic QF_BV)\n");
    for (name, var, _) in &pieces {
        let _ = writeln!(text, "(declare-fun {name} () {})", sort(terms.width(*var)));
    }
    let all: String = facts.iter().map(|&fact| format!(" {}", printer.name(fact))).collect();
    let _ = writeln!(text, "(assert\n{})", printer.within_lets(&format!("(and true true{all})")));
    (text, pieces)
}
