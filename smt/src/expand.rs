//! Takes the lanes out of a wave's graph: a value and a lane give one bit-vector term.
//!
//! With [`Lanes::All`] every lane is a constant and the result is exact. With [`Lanes::Few`] a lane is a term, inputs
//! are unknown functions of it, and whatever holds in every lane is stated only for the lanes that come up. That
//! leaves the solver more freedom than the wave has, never less.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_semantics::ir::{Graph, Op, Value};

use crate::functions::{Function, Functions};
use crate::memory::Claim;
use crate::model::Source;
use crate::script::{Arithmetic, Encoding, Lanes, Query};
use crate::solver::Unknown;
use crate::term::{Term, Terms};

/// For how many symbolic lanes what holds in every lane is stated.
const MAX_LANES: usize = 40;
/// How many comparisons of masks get a lane of their own.
const MAX_WITNESSES: usize = 6;
const MAX_MASK_DEPTH: u32 = 12;

/// Something that holds in every lane.
#[derive(Clone, Copy)]
pub(crate) enum Universal<'t> {
    Assertion(Value),
    /// The mask has the condition's bit.
    Ballot(Value, Term<'t>),
    Claim(Claim<'t>),
}

pub(crate) struct Expander<'a, 't> {
    pub(crate) wave: &'a Graph,
    pub(crate) terms: &'t Terms,
    pub(crate) encoding: Encoding,
    pub(crate) functions: Functions<'t>,
    /// What each variable stands for.
    pub(crate) sources: Vec<(Value, Source)>,
    pub(crate) universals: Vec<Universal<'t>>,
    pub(crate) bytes: FxHashMap<(Value, Value, Value), Term<'t>>,
    pub(crate) atomics: FxHashMap<Value, Vec<[Term<'t>; 3]>>,
    /// Whether the solver may find a model that no wave has.
    pub(crate) loose: bool,
    /// Whether a sum of products is what its definition says even if no recording confirms that. No proof has this.
    pub(crate) trusts_every_sum: bool,
    values: FxHashMap<(Value, Option<Value>), Term<'t>>,
    lanes: Vec<Term<'t>>,
    /// Conditions that are asserted, and so can be replaced by their truth.
    known: FxHashMap<Value, bool>,
    /// Uniform values of the wave's graph that depend on a ballot.
    masks: FxHashSet<Value>,
    /// The condition behind each variable that stands for a ballot.
    ballots: FxHashMap<Value, Value>,
    witnesses: usize,
}

impl<'a, 't> Expander<'a, 't> {
    pub(crate) fn new(wave: &'a Graph, terms: &'t Terms, encoding: Encoding) -> Self {
        let mut functions = Functions::new(terms);
        functions.abstract_products = matches!(encoding.arithmetic, Arithmetic::Abstract | Arithmetic::Identities);
        functions.abstract_floats = encoding.arithmetic != Arithmetic::Exact;
        functions.identities = encoding.arithmetic == Arithmetic::Identities;
        Expander {
            wave,
            terms,
            encoding,
            functions,
            sources: Vec::new(),
            universals: Vec::new(),
            bytes: FxHashMap::default(),
            atomics: FxHashMap::default(),
            loose: false,
            trusts_every_sum: false,
            values: FxHashMap::default(),
            lanes: Vec::new(),
            known: FxHashMap::default(),
            masks: FxHashSet::default(),
            ballots: FxHashMap::default(),
            witnesses: 0,
        }
    }

    pub(crate) fn lane_width(&self) -> u32 {
        self.wave.wave().lanes().ilog2()
    }

    pub(crate) fn lane(&self, number: u32) -> Term<'t> {
        self.terms.int(self.lane_width(), number.into())
    }

    pub(crate) fn every_lane(&self) -> Vec<Term<'t>> {
        (0..self.wave.wave().lanes()).map(|number| self.lane(number)).collect()
    }

    /// Makes sure that what holds in every lane is stated for this one.
    pub(crate) fn visit(&mut self, lane: Term<'t>) -> Term<'t> {
        if self.encoding.lanes == Lanes::Few && self.lanes.iter().all(|other| other.value != lane.value) {
            self.lanes.push(lane);
        }
        lane
    }

    /// States the whole query as facts, and gives the lane where its `somewhere` holds.
    pub(crate) fn query(&mut self, query: Query<'_>) -> Result<Term<'t>, Unknown> {
        let chosen = self.terms.var(self.lane_width());
        if self.encoding.lanes == Lanes::All {
            self.lanes = self.every_lane();
            self.universals.extend(query.everywhere.iter().map(|&value| Universal::Assertion(value)));
            for &value in query.somewhere {
                let term = self.in_lane(value, chosen);
                self.functions.facts.push(term);
            }
        } else {
            self.visit(chosen);
            for &value in query.everywhere.iter().chain(query.somewhere) {
                let term = self.at(value, chosen);
                self.functions.facts.push(term);
                self.learn(term, true);
            }
            self.universals.extend(query.everywhere.iter().map(|&value| Universal::Assertion(value)));
        }
        self.instantiate()?;
        Ok(chosen)
    }

    fn learn(&mut self, condition: Term<'t>, truth: bool) {
        if self.known.insert(condition.value, truth).is_some() {
            return;
        }
        match (condition.view(), truth) {
            ((Op::Not, args), _) => self.learn(args[0], !truth),
            ((Op::And, args), true) | ((Op::Or, args), false) => {
                args.into_iter().for_each(|arg| grow(|| self.learn(arg, truth)));
            }
            _ => {}
        }
    }

    /// States every universal for every lane, including those that doing so brings up.
    pub(crate) fn instantiate(&mut self) -> Result<(), Unknown> {
        let limit = if self.encoding.lanes == Lanes::All { usize::MAX } else { MAX_LANES };
        let mut done: Vec<usize> = Vec::new();
        loop {
            done.resize(self.universals.len(), 0);
            let lanes = self.lanes.len().min(limit);
            if let Some(why) = self.terms.excess() {
                return Err(why);
            }
            let Some(index) = done.iter().position(|&count| count < lanes) else { break };
            for position in std::mem::replace(&mut done[index], lanes)..lanes {
                let lane = self.lanes[position];
                let fact = match self.universals[index] {
                    Universal::Assertion(value) => self.at(value, lane),
                    Universal::Ballot(condition, mask) => self.at(condition, lane).equals(bit_at(mask, lane)),
                    Universal::Claim(claim) => self.claim(claim, lane),
                };
                self.functions.facts.push(fact);
            }
        }
        self.loose |= self.encoding.lanes == Lanes::Few && (self.lanes.len() > 1 || !self.ballots.is_empty());
        Ok(())
    }

    /// A value in a lane that need not be constant, whichever way lanes are encoded.
    pub(crate) fn in_lane(&mut self, value: Value, lane: Term<'t>) -> Term<'t> {
        if self.encoding.lanes == Lanes::Few || lane.constant().is_some() || !self.wave.node(value).per_lane {
            let lane = self.visit(lane);
            return self.at(value, lane);
        }
        let table: Vec<Term<'t>> = self.every_lane().into_iter().map(|lane| self.at(value, lane)).collect();
        lane.pick(&table)
    }

    pub(crate) fn at(&mut self, value: Value, lane: Term<'t>) -> Term<'t> {
        let key = (value, self.wave.node(value).per_lane.then_some(lane.value));
        let term = match self.values.get(&key) {
            Some(&term) => term,
            // The caller finds out too, and gives up.
            None if self.terms.excess().is_some() => self.terms.int(self.wave.width(value), 0),
            None => {
                let term = grow(|| self.build(value, lane));
                self.values.insert(key, term);
                term
            }
        };
        self.known.get(&term.value).map_or(term, |&truth| self.terms.truth(truth))
    }

    /// The update of an atomic in a lane, for what that lane read.
    pub(crate) fn update(&mut self, bound: Value, update: Value, lane: Term<'t>, read: Term<'t>) -> Term<'t> {
        let key = |value: Value| (value, self.wave.node(value).per_lane.then_some(lane.value));
        let cone: Vec<_> = self.wave.cone(bound, update).into_iter().chain([bound]).map(key).collect();
        let saved: Vec<_> = cone.iter().map(|key| self.values.remove(key)).collect();
        self.values.insert(cone[cone.len() - 1], read);
        let result = self.at(update, lane);
        for (key, old) in cone.into_iter().zip(saved) {
            match old {
                Some(old) => self.values.insert(key, old),
                None => self.values.remove(&key),
            };
        }
        result
    }

    fn build(&mut self, value: Value, lane: Term<'t>) -> Term<'t> {
        let node = *self.wave.node(value);
        let (args, width) = (node.args(), node.ty.width());
        if !node.per_lane && (node.op == Op::Ballot || args.iter().any(|arg| self.is_mask(*arg, lane))) {
            self.masks.insert(value);
        }
        match node.op {
            Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. } | Op::Bound { .. } => {
                let lane = node.per_lane.then_some(lane);
                let term = match lane {
                    Some(lane) => self.functions.apply(Function::OfLane(value), &[lane], width),
                    None => self.terms.var(width),
                };
                self.sources.push((term.value, Source::Leaf(value, lane.map(|lane| lane.value))));
                term
            }
            Op::LaneId => lane.zext(32),
            Op::LaneBit => {
                let mask = self.at(args[0], lane);
                self.mask_bit(mask, lane, MAX_MASK_DEPTH, &mut FxHashMap::default())
            }
            Op::Ballot => self.ballot(args[0]),
            Op::Shuffle => {
                let from = self.at(args[1], lane).zext(self.lane_width());
                self.in_lane(args[0], from)
            }
            Op::Load(_) | Op::Atomic(_) => self.load(value, lane),
            Op::Opaque => {
                let terms = [2, 3].map(|index| self.at(args[index], lane));
                self.functions.apply(Function::Opaque(args[0], args[1]), &terms, width)
            }
            Op::Select => match self.at(args[0], lane) {
                condition if condition.constant() == Some(1) => self.at(args[1], lane),
                condition if condition.constant() == Some(0) => self.at(args[2], lane),
                condition => condition.select(self.at(args[1], lane), self.at(args[2], lane)),
            },
            op => {
                let terms: Vec<Term<'t>> = args.iter().map(|&arg| self.at(arg, lane)).collect();
                if let (Op::Approx(function), Some(format)) = (op, node.ty.float()) {
                    let term = self.functions.approximate(function, format, &terms);
                    let args = terms.iter().map(|term| term.value).collect();
                    self.sources
                        .push((term.value, Source::Approx { node: value, lane: lane.value, function, format, args }));
                    return term;
                }
                if let Op::Dot(dot) = op {
                    let definition = self.wave.expansion(dot).filter(|_| op.is_exact() || self.trusts_every_sum);
                    return self.functions.dot(dot, definition, &terms);
                }
                if op == Op::Eq && self.masks.contains(&value) {
                    self.witness(terms[0], terms[1]);
                }
                let first = args.first().map_or(node.ty, |&arg| self.wave.ty(arg));
                self.functions.primitive(op, node.ty, first, &terms)
            }
        }
    }

    fn is_mask(&mut self, value: Value, lane: Term<'t>) -> bool {
        let node = self.wave.node(value);
        if self.encoding.lanes == Lanes::All || node.per_lane || node.ty.width() == 0 {
            return false;
        }
        self.at(value, lane);
        self.masks.contains(&value)
    }

    fn ballot(&mut self, condition: Value) -> Term<'t> {
        if self.encoding.lanes == Lanes::All {
            let bits: Vec<Term<'t>> = self.every_lane().into_iter().map(|lane| self.at(condition, lane)).collect();
            return bits[1..].iter().fold(bits[0], |low, &bit| bit.above(low));
        }
        let mask = self.terms.var(self.wave.wave().lanes());
        self.ballots.insert(mask.value, condition);
        self.universals.push(Universal::Ballot(condition, mask));
        mask
    }

    /// If two masks differ, they differ in some lane. Naming that lane lets the solver look at it.
    fn witness(&mut self, a: Term<'t>, b: Term<'t>) {
        let width = a.width();
        if self.witnesses == MAX_WITNESSES || !(width == 32 || width == self.wave.wave().lanes()) || a.value == b.value
        {
            return;
        }
        self.witnesses += 1;
        let position = self.terms.var(width.ilog2());
        self.functions.facts.push(a.equals(b) | bit_at(a ^ b, position));
        self.visit(position.zext(self.lane_width()));
        if position.width() < self.lane_width() {
            self.visit(self.terms.truth(true).above(position));
        }
    }

    /// A lane's bit of a mask, looking through mask logic to the conditions behind it.
    fn mask_bit(
        &mut self,
        mask: Term<'t>,
        lane: Term<'t>,
        depth: u32,
        seen: &mut FxHashMap<Value, Term<'t>>,
    ) -> Term<'t> {
        if let Some(&condition) = self.ballots.get(&mask.value) {
            return self.at(condition, lane);
        }
        if let Some(&bit) = seen.get(&mask.value) {
            return bit;
        }
        let bit = match mask.view() {
            (Op::Const(0), _) => self.terms.truth(false),
            (Op::Const(_), _) if (!mask).constant() == Some(0) => self.terms.truth(true),
            (op @ (Op::Not | Op::And | Op::Or | Op::Xor), args) if depth > 0 => {
                let bits: Vec<Term<'t>> =
                    args.into_iter().map(|arg| self.mask_bit(arg, lane, depth - 1, seen)).collect();
                self.terms.node(op, 1, &bits)
            }
            _ => bit_at(mask, lane),
        };
        let bit = self.known.get(&bit.value).map_or(bit, |&truth| self.terms.truth(truth));
        seen.insert(mask.value, bit);
        bit
    }
}

fn bit_at<'t>(mask: Term<'t>, position: Term<'t>) -> Term<'t> {
    (mask >> position.zext(mask.width())).bit(0)
}

/// Graphs can be deeper than a thread's stack.
pub(crate) fn grow<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 10, 4 << 20, work)
}
