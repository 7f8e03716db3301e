//! The e-graph of a block's values, and its growth under the rewrites.
//!
//! Two values are in one class if they are equal in every active lane, whichever kind of register holds them.

use std::collections::BTreeSet;

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Op, Reg, Value, mask};

use super::form::{FormId, Forms};
use super::range::Range;
use super::rewrite::{Computed, Pattern, Rewrite};

const MAX_ITERATIONS: usize = 8;
/// The nodes that rewrites may add, for each one that the block starts with.
const GROWTH: usize = 20;
/// The most partial matches that one pattern keeps at one node, and the most nodes that it may look at there.
const MAX_MATCHES: usize = 64;
const MAX_VISITS: usize = 2000;

/// A dword, or SCC.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Term {
    /// A value from outside the block or from a pinned instruction: a number to tell it by, and its bounds.
    Leaf(usize, u32, u32),
    Const(u32),
    /// One result of an operation.
    Result(FormId, usize, Vec<Id>),
}

impl Language for Term {
    type Discriminant = std::mem::Discriminant<Term>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(self)
    }

    fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Term::Result(form, index, _), Term::Result(other, position, _)) => (form, index) == (other, position),
            _ => self == other,
        }
    }

    fn children(&self) -> &[Id] {
        if let Term::Result(_, _, args) = self { args } else { &[] }
    }

    fn children_mut(&mut self) -> &mut [Id] {
        if let Term::Result(_, _, args) = self { args } else { &mut [] }
    }
}

/// Keeps bounds on each class, and so folds constants.
pub(super) struct Bounds<'a>(&'a Forms);

impl Analysis<Term> for Bounds<'_> {
    type Data = Range;

    fn make(egraph: &mut EGraph<Term, Self>, term: &Term, _: Id) -> Range {
        match *term {
            Term::Leaf(_, low, high) => Range { low: low.into(), high: high.into() },
            Term::Const(bits) => Range::exactly(bits.into()),
            Term::Result(form, index, ref args) => {
                let sources: Vec<Range> = args.iter().map(|&arg| egraph[arg].data).collect();
                egraph.analysis.0.signature(form).bound(index, &sources)
            }
        }
    }

    fn merge(&mut self, a: &mut Range, b: Range) -> DidMerge {
        // Only a new constant is passed on to the users: around a cycle, bounds could narrow one by one for very long.
        let both = a.meet(b);
        let is_news = |old: Range| both.constant().is_some() && old.constant().is_none();
        DidMerge(is_news(std::mem::replace(a, both)), is_news(b))
    }

    fn modify(egraph: &mut EGraph<Term, Self>, id: Id) {
        if let Some(bits) = egraph[id].data.constant() {
            let constant = egraph.add(Term::Const(bits as u32));
            egraph.union(id, constant);
        }
    }
}

pub(super) type Rules<'a> = BTreeSet<&'a str>;

#[derive(Clone, Default)]
struct Match<'a> {
    inputs: Vec<(Reg, Id)>,
    /// The bits that stand where the rule has an expression.
    observed: Vec<(Computed, u32)>,
    /// The rules that made the matched nodes.
    rules: Rules<'a>,
}

pub(super) struct Values<'a> {
    pub(super) egraph: EGraph<Term, Bounds<'a>>,
    pub(super) forms: &'a Forms,
    /// The rules that led to each node.
    made_by: FxHashMap<Term, Rules<'a>>,
    /// The rules that showed a node to be a value that was there anyway.
    redundant_by: FxHashMap<Term, Rules<'a>>,
}

impl<'a> Values<'a> {
    pub(super) fn new(forms: &'a Forms) -> Self {
        let (made_by, redundant_by) = Default::default();
        Values { egraph: EGraph::new(Bounds(forms)), forms, made_by, redundant_by }
    }

    /// Adds a term. A copy joins the class of its source.
    pub(super) fn add(&mut self, term: Term) -> Id {
        let source = match &term {
            Term::Result(form, index, args) => self.forms.signature(*form).copied(*index).map(|source| args[source]),
            _ => None,
        };
        let id = self.egraph.add(term);
        source.into_iter().for_each(|source| _ = self.egraph.union(id, source));
        self.egraph.find(id)
    }

    pub(super) fn constant(&self, class: Id) -> Option<u32> {
        self.egraph[class].data.constant().map(|bits| bits as u32)
    }

    pub(super) fn made_by(&self, term: &Term) -> impl Iterator<Item = &'a str> + '_ {
        self.made_by.get(term).into_iter().flatten().copied()
    }

    pub(super) fn redundant_by(&self, term: &Term) -> impl Iterator<Item = &'a str> + '_ {
        self.redundant_by.get(term).into_iter().flatten().copied()
    }

    fn rebuild(&mut self) {
        self.egraph.rebuild();
        for map in [&mut self.made_by, &mut self.redundant_by] {
            let mut entries: Vec<_> = map.drain().collect();
            entries.sort_by_key(|(_, rules)| std::cmp::Reverse(rules.len()));
            map.extend(entries.into_iter().map(|(term, rules)| (term.map_children(|id| self.egraph.find(id)), rules)));
        }
    }

    /// Applies the rewrites until nothing changes, or a limit is reached; then it gives false. `exec` has the classes
    /// of EXEC's halves.
    pub(super) fn saturate(&mut self, rewrites: &[&'a Rewrite], exec: &[(Reg, Id)]) -> bool {
        let mut by_root: FxHashMap<_, Vec<&Rewrite>> = FxHashMap::default();
        for &rewrite in rewrites {
            if let Pattern::Result { form, index, .. } = &*rewrite.from {
                by_root.entry((form.template.opcode(), *index)).or_default().push(rewrite);
            }
        }
        self.rebuild();
        let limit = (1 + GROWTH) * self.egraph.nodes().len();
        for _ in 0..MAX_ITERATIONS {
            let mut classes: Vec<Id> = self.egraph.classes().map(|class| class.id).collect();
            classes.sort();
            let mut found = Vec::new();
            for (class, term) in classes.iter().flat_map(|&id| self.egraph[id].iter().map(move |term| (id, term))) {
                let Term::Result(form, index, _) = *term else { continue };
                let key = (self.forms.signature(form).form.template.opcode(), index);
                for &rewrite in by_root.get(&key).into_iter().flatten() {
                    let start = Match { inputs: exec.to_vec(), ..Match::default() };
                    let matches = self.match_term(&rewrite.from, term, start, &mut { MAX_VISITS });
                    found.extend(matches.into_iter().map(|found| (class, rewrite, found)));
                }
            }
            let mut changed = false;
            for (class, rewrite, found) in found {
                if self.egraph.nodes().len() >= limit {
                    self.rebuild();
                    return false;
                }
                changed |= self.apply(class, rewrite, found).is_some();
            }
            self.rebuild();
            if !changed {
                return true;
            }
        }
        false
    }

    fn match_class(&self, pattern: &Pattern, class: Id, mut so_far: Match<'a>, visits: &mut usize) -> Vec<Match<'a>> {
        let fits = match *pattern {
            Pattern::Input(reg) => match so_far.inputs.iter().find(|(other, _)| *other == reg) {
                Some(&(_, bound)) => self.egraph.find(bound) == self.egraph.find(class),
                None => {
                    so_far.inputs.push((reg, class));
                    true
                }
            },
            Pattern::Const(bits) => self.constant(class) == Some(bits),
            Pattern::Computed(computed) => {
                so_far.observed.extend(self.constant(class).map(|bits| (computed, bits)));
                self.constant(class).is_some()
            }
            Pattern::Result { .. } => {
                let terms = self.egraph[class].iter();
                return terms.flat_map(|term| self.match_term(pattern, term, so_far.clone(), visits)).collect();
            }
        };
        if fits { vec![so_far] } else { Vec::new() }
    }

    fn match_term(&self, pattern: &Pattern, term: &Term, mut so_far: Match<'a>, visits: &mut usize) -> Vec<Match<'a>> {
        let (Pattern::Result { form, fields, index, args, .. }, Term::Result(id, position, classes)) = (pattern, term)
        else {
            return Vec::new();
        };
        let (signature, mut template) = (self.forms.signature(*id), form.template);
        for &(field, computed) in fields {
            let bits = signature.form.template.get(field);
            template.set(field, bits);
            so_far.observed.push((computed, bits));
        }
        *visits = visits.saturating_sub(1);
        let is_same = (index, template, &form.fixed) == (position, signature.form.template, &signature.form.fixed);
        if !is_same || args.len() != classes.len() || *visits == 0 {
            return Vec::new();
        }
        so_far.rules.extend(self.made_by(term));
        args.iter().zip(classes).fold(vec![so_far], |matches, (arg, &class)| {
            let further = matches.into_iter().flat_map(|so_far| self.match_class(arg, class, so_far, visits));
            further.take(MAX_MATCHES).collect()
        })
    }

    /// Adds the right side if the assumptions hold. `None` if that changes nothing.
    fn apply(&mut self, class: Id, rewrite: &'a Rewrite, mut found: Match<'a>) -> Option<()> {
        let conditions = &*rewrite.conditions;
        let bounds = conditions.formulas.bounds(|value, op| match op {
            Op::Input(reg) => found.inputs.iter().find(|input| input.0 == reg).map(|input| self.egraph[input.1].data),
            _ => {
                let &(_, bits) = found.observed.iter().find(|(computed, _)| computed.variable == Some(value))?;
                Some(Range::exactly(u128::from(bits) & mask(conditions.formulas.graph.width(value))))
            }
        });
        let is = |value: Value, bits: u32| bounds[value.index()].constant() == Some(bits.into());
        if !found.observed.iter().all(|&(computed, bits)| is(computed.value, bits))
            || !conditions.assumptions.iter().all(|&assumption| is(assumption, 1))
        {
            return None;
        }
        found.rules.insert(&conditions.rule);
        let first_new = self.egraph.nodes().len();
        let new = self.instantiate(&rewrite.to, &found, &bounds)?;
        let is_old = usize::from(new) < first_new || self.constant(new).is_some() && self.constant(class).is_none();
        if is_old && self.egraph.find(class) != self.egraph.find(new) {
            for term in self.egraph[class].iter() {
                self.redundant_by.entry(term.clone()).or_insert_with(|| found.rules.clone());
            }
        }
        let mut merged = self.egraph.union(class, new);
        for both in &rewrite.others {
            if let [Some(from), Some(to)] = both.each_ref().map(|side| self.instantiate(side, &found, &bounds)) {
                merged |= self.egraph.union(from, to);
            }
        }
        (merged || self.egraph.nodes().len() > first_new).then_some(())
    }

    fn instantiate(&mut self, pattern: &Pattern, found: &Match<'a>, bounds: &[Range]) -> Option<Id> {
        let bits = |computed: &Computed| bounds[computed.value.index()].constant().map(|bits| bits as u32);
        let term = match pattern {
            Pattern::Input(reg) => return found.inputs.iter().find(|input| input.0 == *reg).map(|input| input.1),
            Pattern::Const(bits) => Term::Const(*bits),
            Pattern::Computed(computed) => Term::Const(bits(computed)?),
            Pattern::Result { form, fields, index, args, .. } => {
                let mut form = form.clone();
                for (field, computed) in fields {
                    form.template.set(*field, bits(computed)?).then_some(())?;
                }
                let form =
                    self.forms.id(form).filter(|&form| self.forms.signature(form).source_count() == args.len())?;
                let args: Option<_> = args.iter().map(|arg| self.instantiate(arg, found, bounds)).collect();
                Term::Result(form, *index, args?)
            }
        };
        if self.egraph.lookup(term.clone()).is_none() {
            self.made_by.insert(term.clone(), found.rules.clone());
        }
        Some(self.add(term))
    }
}
