//! The simple conditions that an assumption is put together from, each with its text and its value.

use std::collections::BTreeSet;

use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{FloatFormat, Graph, Op, Type, Value, mask};

use super::{Point, Role, Variable, parse};
use crate::cases::{Cases, LANES, Wanted, first_lanes, lanes_of};

/// The most variables that are related to each other.
const MAX_RELATED: usize = 7;

/// Conditions on a constant `$x`, each with how hard it is to read.
const SHAPES: [(&str, u32); 8] = [
    ("is_pow2($x)", 2),
    ("is_pow2($x + 1)", 3),
    ("is_pow2($x - 1)", 3),
    ("is_pow2(~$x)", 3),
    ("is_pow2(~$x + 1)", 4),
    ("($x & ($x - 1)) == 0", 5),
    ("($x & ($x + 1)) == 0", 5),
    ("is_pow2(($x >> ctz($x)) + 1)", 6),
];
const CLASSES: [&str; 5] = ["isNAN($x)", "isSignalNAN($x)", "isINF($x)", "isZero($x)", "isDENORM($x)"];
/// Equations between two variables, in either order.
const RELATIONS: [(&str, &str, u32); 7] = [
    ("($x & $y)", "0", 3),
    ("($x & $y)", "$y", 3),
    ("~($x | $y)", "0", 4),
    ("$x", "~$y", 2),
    ("$x + $y", "0", 3),
    ("$x + 1", "$y", 3),
    ("$x.i32 >> 31", "$y.i32 >> 31", 5),
];
/// Equations between a variable and a count of bits `$n`.
const SHIFTS: [(&str, &str, u32); 9] = [
    ("($x >> $n)", "0", 3),
    ("($x << $n)", "0", 3),
    ("(~$x >> $n)", "0", 4),
    ("(~$x << $n)", "0", 4),
    ("$x", "1 << $n", 3),
    ("$x", "(1 << $n) - 1", 4),
    ("$x", "0xffffffff >> $n", 4),
    ("~$x", "(1 << $n) - 1", 5),
    ("(($x + (1 << ($n - 1))) >> $n)", "0", 8),
];

pub(super) struct Atom {
    text: String,
    pub(super) size: u32,
    pub(super) is_on_inputs: bool,
    /// Whether it allows an input only one value.
    pub(super) is_pin: bool,
    value: Value,
}

/// An integer that atoms compare.
#[derive(Clone)]
struct Term {
    /// It binds more tightly than a comparison.
    text: String,
    size: u32,
    is_on_inputs: bool,
    value: Value,
}

pub(super) struct Atoms {
    pub(super) all: Vec<Atom>,
    graph: Graph,
    leaves: Vec<Value>,
    cases: Cases,
}

struct Builder<'a> {
    g: Graph,
    names: Vec<(&'a str, Value)>,
    numbers: &'a [u64],
    all: Vec<Atom>,
}

/// A bound as people write it, and what its being unusual adds to the size of an atom.
fn spelled(number: u128, numbers: &[u64]) -> (String, u32) {
    let text = match number {
        ..=256 => number.to_string(),
        _ if number.is_power_of_two() => format!("1 << {}", number.ilog2()),
        _ => format!("{number:#x}"),
    };
    (text, u32::from(number > 2 && !number.is_power_of_two() && !numbers.contains(&(number as u64))))
}

impl Builder<'_> {
    fn term(&mut self, text: String, size: u32, is_on_inputs: bool) -> Option<Term> {
        Some(Term { value: parse(&mut self.g, &self.names, &text)?, text, size, is_on_inputs })
    }

    /// Adds a condition and its opposite.
    fn both(&mut self, texts: [String; 2], size: u32, is_on_inputs: bool, value: Value) {
        let values = [value, self.g.not(value)];
        if self.g.as_const(value).is_none() {
            let atom = |(text, value)| Atom { text, size, is_on_inputs, is_pin: false, value };
            self.all.extend(texts.into_iter().zip(values).map(atom));
        }
    }

    fn written(&mut self, texts: [String; 2], size: u32, is_on_inputs: bool) {
        if let Some(value) = parse(&mut self.g, &self.names, &texts[0]).filter(|&it| self.g.ty(it) == Type::BOOL) {
            self.both(texts, size, is_on_inputs, value);
        }
    }

    fn predicate(&mut self, text: String, size: u32, is_on_inputs: bool) {
        let opposite = if text.contains(" == ") { text.replace(" == ", " != ") } else { format!("!{text}") };
        self.written([text, opposite], size, is_on_inputs);
    }

    fn equalities(&mut self, term: &Term, numbers: impl IntoIterator<Item = u128>) {
        let all_ones = mask(self.g.width(term.value));
        for number in numbers.into_iter().filter(|&number| number <= all_ones) {
            let (text, odd) = spelled(number, self.numbers);
            let (value, odd) = (self.g.with(Op::Eq, term.value, number), if number == all_ones { 0 } else { odd });
            self.both(
                ["==", "!="].map(|sign| format!("{} {sign} {text}", term.text)),
                term.size + 1 + odd,
                term.is_on_inputs,
                value,
            );
            if let [.., equal, _] = &mut self.all[..] {
                equal.is_pin |= equal.value == value && term.is_on_inputs && term.size == 1;
            }
        }
    }

    fn bounds(&mut self, term: &Term, limits: impl IntoIterator<Item = u128>) {
        let all_ones = mask(self.g.width(term.value));
        for limit in limits.into_iter().filter(|&limit| (2..all_ones).contains(&limit)) {
            let ((text, odd), value) = (spelled(limit, self.numbers), self.g.with(Op::Ult, term.value, limit));
            self.both(
                ["<", ">="].map(|sign| format!("{} {sign} {text}", term.text)),
                term.size + 1 + odd,
                term.is_on_inputs,
                value,
            );
        }
    }

    fn signed_bounds(&mut self, term: &Term, width: u32) {
        let powers = (0..width - 1).map(|bit| 1i128 << bit);
        for limit in powers.flat_map(|power| [power, -power]).chain([0, 65]) {
            let (text, value) = (spelled(limit.unsigned_abs(), &[]).0, self.g.with(Op::Slt, term.value, limit as u128));
            let text = match limit {
                0.. => text,
                -256..0 => limit.to_string(),
                _ => format!("-({text})"),
            };
            self.both(
                ["<", ">="].map(|sign| format!("{}.i{width} {sign} {text}", term.text)),
                3,
                term.is_on_inputs,
                value,
            );
        }
    }

    /// Adds the atoms of one variable, and gives it and its parts as terms.
    fn variable(&mut self, Variable { name, width, role, parts, floats }: &Variable) -> Vec<Term> {
        let is_on_inputs = *role != Role::Constant && *role != Role::Mode;
        let part = |&(low, count): &(u32, u32)| match (low, count) {
            (_, 1) => format!("{name}[{low}]"),
            (0, ..=8) if *role != Role::Mode => format!("({name} & {})", mask(count)),
            (0, _) if *role != Role::Mode => format!("({name} & {:#x})", mask(count)),
            _ => format!("{name}[{}:{low}]", low + count - 1),
        };
        let texts = [(name.clone(), 1)].into_iter().chain(parts.iter().map(|it| (part(it), 2)));
        let terms = Vec::from_iter(texts.filter_map(|(text, size)| self.term(text, size, is_on_inputs)));
        match (role, &terms[..]) {
            (Role::Mode, [_, fields @ ..]) => fields.iter().for_each(|field| self.equalities(field, 0..4)),
            (Role::Exec, [whole, ..]) => {
                self.equalities(whole, [0]);
                self.predicate(format!("~{name} == 0"), 3, true);
            }
            (Role::Constant | Role::Input, [whole, ..]) => {
                self.integer(&terms, *width);
                floats
                    .iter()
                    .flat_map(|&format| as_floats(name, *width, format))
                    .for_each(|it| self.float(&it, is_on_inputs));
                if *width >= 16 {
                    self.bit_patterns(whole);
                }
                return terms;
            }
            _ => {}
        }
        Vec::new()
    }

    fn integer(&mut self, terms: &[Term], width: u32) {
        let own = self.numbers.iter().map(|&number| u128::from(number));
        let powers = (5..width).flat_map(|bit| [1 << bit, (1 << bit) - 1]);
        let limits =
            BTreeSet::from_iter((2..=33).chain([65]).chain(powers).chain(own.clone().flat_map(|it| [it, it + 1])));
        for term in terms {
            let edges = [mask(width), mask(width) >> 1, 1 << (width - 1)].into_iter().filter(|_| term.size == 1);
            self.equalities(term, BTreeSet::from_iter((0..=8).chain([16, 24, 31, 32]).chain(edges).chain(own.clone())));
            self.bounds(term, limits.iter().copied());
        }
        if let (16 | 32 | 64, Some(whole)) = (width, terms.first()) {
            self.signed_bounds(whole, width);
        }
    }

    fn bit_patterns(&mut self, Term { text: name, is_on_inputs, .. }: &Term) {
        for low in [1, 3, 7, 15, 31, 63, 255, 0xffff] {
            self.predicate(format!("({name} & {}) == 0", spelled(low, &[]).0), 3, *is_on_inputs);
        }
        if !is_on_inputs {
            SHAPES.iter().for_each(|(shape, size)| self.predicate(shape.replace("$x", name), *size, false));
            if let Some(ones) = self.term(format!("popcount({name})"), 2, false) {
                self.equalities(&ones, 2..5);
                self.bounds(&ones, 2..5);
            }
        }
    }

    fn float(&mut self, float: &str, is_on_inputs: bool) {
        CLASSES.iter().for_each(|class| self.predicate(class.replace("$x", float), 2, is_on_inputs));
        self.predicate(format!("sign({float}) == 0"), 3, is_on_inputs);
        if let Some(exponent) = self.term(format!("exponent({float})"), 2, is_on_inputs) {
            let tops = FloatFormat::ALL.map(|format| mask(format.exponent_bits()));
            self.equalities(&exponent, [0].into_iter().chain(tops));
            let near = tops.into_iter().flat_map(|top| (top - 25..top).chain([top / 2, top / 2 + 1]));
            self.bounds(&exponent, BTreeSet::from_iter(near.chain(2..26)));
        }
        for bound in ["0.0", "1.0"] {
            ["<", "<=", ">", ">="]
                .into_iter()
                .for_each(|sign| self.order(format!("{float} {sign} {bound}"), 4, is_on_inputs));
        }
    }

    /// A comparison of floats, whose opposite is no other comparison.
    fn order(&mut self, text: String, size: u32, is_on_inputs: bool) {
        self.written([text.clone(), format!("!({text})")], size, is_on_inputs);
    }

    /// Relates two variables. It is called for both orders, and `is_first` in one.
    fn pair(&mut self, [x, y]: [&Variable; 2], [ours, theirs]: [&[Term]; 2], is_first: bool) {
        let is_on_inputs = x.role == Role::Input || y.role == Role::Input;
        // Few compilers can tell how the bits of an input relate to something else.
        let more = 2 * u32::from(is_on_inputs);
        let fill = |text: &str, other: &str| text.replace("$x", &x.name).replace("$y", other).replace("$n", other);
        for (a, b) in ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b))).filter(|(a, b)| a.size == b.size) {
            let size = a.size + b.size;
            self.written(
                [format!("{} < {}", a.text, b.text), format!("{} <= {}", b.text, a.text)],
                size + 1,
                is_on_inputs,
            );
            if is_first {
                self.predicate(format!("{} == {}", a.text, b.text), size + 1, is_on_inputs);
                if let Some(sum) = self.term(format!("{} + {}", a.text, b.text), size + 1, is_on_inputs) {
                    self.bounds(&sum, (2..=33).chain([64, 65, 256]));
                    self.equalities(&sum, [8, 16, 24, 31, 32]);
                }
            }
        }
        for count in theirs.iter().filter(|_| x.width >= 32) {
            if !is_on_inputs {
                self.predicate(fill("is_pow2(($x >> $n) + 1)", &count.text), 4 + count.size, false);
            }
            for (left, right, size) in SHIFTS {
                self.predicate(
                    fill(&format!("{left} == {right}"), &count.text),
                    size + count.size + more,
                    is_on_inputs,
                );
            }
        }
        if x.width != y.width || x.width < 16 {
            return;
        }
        for (left, right, size) in RELATIONS {
            self.predicate(fill(&format!("{left} == {right}"), &y.name), size + 1 + more, is_on_inputs);
        }
        let [a, b] = [x, y].map(|it| format!("{}.i{}", it.name, it.width));
        self.written([format!("{a} < {b}"), format!("{b} <= {a}")], 4, is_on_inputs);
        if is_first && x.width == 32 {
            let sum = format!("64'U({}) + {}", x.name, y.name);
            self.written(["<", ">="].map(|sign| format!("{sum} {sign} 1 << 32")), 5, is_on_inputs);
        }
        for &format in x.floats.iter().filter(|format| format.width() == x.width) {
            let [a, b] = [x, y].map(|it| format!("{}.{}", it.name, Type::Float(format)));
            ["<", "<="].into_iter().for_each(|sign| self.order(format!("{a} {sign} {b}"), 4, is_on_inputs));
        }
    }
}

/// The floats of a format that a variable is, or holds.
fn as_floats(name: &str, width: u32, format: FloatFormat) -> Vec<String> {
    let parts: &[&str] = if format.width() == width { &[""] } else { &["[15:0]", "[31:16]"] };
    parts.iter().map(|part| format!("{name}{part}.{}", Type::Float(format))).collect()
}

/// The first so many points at which a condition over some leaves holds.
pub(super) fn satisfying(
    graph: &Graph,
    leaves: &[Value],
    condition: Value,
    points: &[Point],
    most: usize,
) -> Vec<Point> {
    let wanted = Wanted { inputs: leaves, conditions: &[condition], ..Wanted::default() };
    let Some(mut cases) = Cases::new(graph, wanted) else { return Vec::new() };
    let found = points.chunks(LANES).flat_map(|chunk| {
        cases.run_on(chunk);
        lanes_of(cases.holds(0) & first_lanes(chunk.len())).map(|lane| chunk[lane].clone())
    });
    found.take(most).collect()
}

impl Atoms {
    pub(super) fn new(variables: &[Variable], numbers: &[u64]) -> Option<Atoms> {
        let mut g = Graph::new(WaveSize::W64);
        let leaves = Vec::from_iter(variables.iter().map(|it| g.var(Type::bits(it.width), true)));
        let names = variables.iter().map(|it| it.name.as_str()).zip(leaves.iter().copied()).collect();
        let mut builder = Builder { g, names, numbers, all: Vec::new() };
        let mut related = Vec::from_iter(variables.iter().map(|it| (it, builder.variable(it))));
        related.retain(|(_, terms)| !terms.is_empty());
        related.truncate(MAX_RELATED);
        for (first, x) in related.iter().enumerate() {
            for (second, y) in related.iter().enumerate().filter(|&(second, _)| second != first) {
                builder.pair([x.0, y.0], [&x.1, &y.1], first < second);
            }
        }
        let Builder { g: graph, all, .. } = builder;
        let conditions = Vec::from_iter(all.iter().map(|atom| atom.value));
        let cases = Cases::new(&graph, Wanted { inputs: &leaves, conditions: &conditions, ..Wanted::default() })?;
        Some(Atoms { all, graph, leaves, cases })
    }

    /// For each atom, the mask of the points where it holds. There are 1 to 64 of them.
    pub(super) fn masks(&mut self, points: &[Point]) -> impl Iterator<Item = u64> {
        self.cases.run_on(points);
        let (cases, used) = (&self.cases, first_lanes(points.len()));
        (0..self.all.len()).map(move |atom| cases.holds(atom) & used)
    }

    /// The first so many points at which all of some atoms hold.
    pub(super) fn satisfying(&mut self, atoms: &[usize], points: &[Point], most: usize) -> Vec<Point> {
        let g = &mut self.graph;
        let all = atoms.iter().fold(g.truth(true), |all, &atom| g.and(all, self.all[atom].value));
        satisfying(g, &self.leaves, all, points, most)
    }

    pub(super) fn size(&self, atoms: &[usize]) -> u32 {
        atoms.iter().map(|&atom| self.all[atom].size).sum()
    }

    /// Some alternatives, each a conjunction of atoms.
    pub(super) fn text(&self, alternatives: &[Vec<usize>]) -> String {
        let conjunction = |atoms: &Vec<usize>| {
            let text =
                Vec::from_iter(BTreeSet::from_iter(atoms).into_iter().map(|&it| &*self.all[it].text)).join(" && ");
            if atoms.len() > 1 && alternatives.len() > 1 { format!("({text})") } else { text }
        };
        Vec::from_iter(alternatives.iter().map(conjunction)).join(" || ")
    }
}
