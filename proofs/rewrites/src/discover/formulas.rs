//! Small expressions over a rule's symbolic constants, by which a constant of its right side may be computed.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Graph, Op, Type, Value};

use crate::cases::{Cases, LANES, Wanted};
use crate::infer::{Point, parse};

/// The names of the symbols, which are as many as a rule gets.
pub(super) const SYMBOLS: [&str; 3] = ["C", "K", "L"];

/// Functions of one value. The first [`INNER`] are also used inside others.
const UNARY: [&str; 20] = [
    "~$x",
    "-$x",
    "$x + 1",
    "$x - 1",
    "32 - $x",
    "1 << $x",
    "ctz($x)",
    "popcount($x)",
    "$x & 31",
    "0xffffffff >> $x",
    "log2($x)",
    "clz($x)",
    "31 - $x",
    "$x - 32",
    "0xffffffff << $x",
    "reverse($x)",
    "$x << 1",
    "$x >> 16",
    "$x << 16",
    "$x ^ 0x80000000",
];
const INNER: usize = 10;
/// Functions of two, and whether they commute.
const BINARY: [(&str, bool); 10] = [
    ("$x + $y", true),
    ("$x - $y", false),
    ("$x << $y", false),
    ("$x >> $y", false),
    ("$x & $y", true),
    ("$x | $y", true),
    ("$x ^ $y", true),
    ("$x * $y", true),
    ("min($x, $y)", true),
    ("max($x, $y)", true),
];

#[derive(Clone, Debug)]
pub(super) struct Formula {
    pub(super) text: String,
    pub(super) size: u32,
    value: Value,
}

pub(super) struct Formulas {
    graph: Graph,
    leaves: Vec<Value>,
    /// The smallest first.
    all: Vec<Formula>,
    /// Their nodes, in an order of evaluation.
    order: Vec<Value>,
}

/// A template with expressions in it, in parentheses where they are not a whole argument.
fn filled(template: &str, args: &[&(String, u32)]) -> (String, u32) {
    let mut text = template.to_owned();
    for (name, (arg, _)) in ["$x", "$y"].into_iter().zip(args) {
        let is_bare = template.ends_with(')') || !arg.contains(' ') && !arg.starts_with('-');
        text = text.replace(name, &if is_bare { arg.clone() } else { format!("({arg})") });
    }
    (text, 1 + args.iter().map(|arg| arg.1).sum::<u32>())
}

impl Formulas {
    /// Those over the first so many symbols.
    pub(super) fn over(count: usize) -> &'static Formulas {
        static ALL: [OnceLock<Formulas>; SYMBOLS.len()] = [const { OnceLock::new() }; SYMBOLS.len()];
        ALL[count - 1].get_or_init(|| Formulas::new(count))
    }

    fn new(count: usize) -> Formulas {
        let unary = |templates: &[&str], args: &[(String, u32)]| {
            Vec::from_iter(templates.iter().flat_map(|template| args.iter().map(move |arg| filled(template, &[arg]))))
        };
        let symbols = Vec::from_iter(SYMBOLS[..count].iter().map(|&name| (name.to_owned(), 1)));
        let binary = |args: &[(String, u32)]| {
            let pairs = || args.iter().flat_map(|a| symbols.iter().map(move |b| (a, b)));
            let forward = BINARY.iter().flat_map(|it| pairs().map(|(a, b)| filled(it.0, &[a, b])));
            Vec::from_iter(
                forward
                    .chain(BINARY.iter().filter(|it| !it.1).flat_map(|it| pairs().map(|(a, b)| filled(it.0, &[b, a])))),
            )
        };
        let (mut graph, mut seen, mut all) = (Graph::new(WaveSize::W64), FxHashSet::default(), Vec::new());
        let leaves = Vec::from_iter((0..count).map(|_| graph.var(Type::B32, true)));
        let names = Vec::from_iter(SYMBOLS.into_iter().zip(leaves.iter().copied()));
        // It gives back the texts that are new, so that only those are built on.
        let mut add = |mut texts: Vec<(String, u32)>| {
            texts.retain(|(text, size)| {
                let value = parse(&mut graph, &names, text);
                let value =
                    value.filter(|&it| graph.ty(it) == Type::B32 && graph.as_const(it).is_none() && seen.insert(it));
                all.extend(value.map(|value| Formula { text: text.clone(), size: *size, value }));
                value.is_some()
            });
            texts
        };
        add(symbols.clone());
        let inner = add(unary(&UNARY[..INNER], &symbols));
        add(unary(&UNARY[INNER..], &symbols));
        let pairs = add(binary(&symbols));
        add([unary(&UNARY, &inner), binary(&inner), unary(&UNARY[..INNER], &pairs)].concat());
        add(binary(&pairs[..pairs.len().min(3 * count * count)]));
        all.sort_by_key(|formula| formula.size);
        Formulas { order: graph.reachable(all.iter().map(|formula| formula.value)), graph, leaves, all }
    }

    /// Each formula with its value at one point.
    pub(super) fn at(&self, point: &[u64]) -> Vec<(&Formula, u64)> {
        let mut values = vec![0; self.graph.len()];
        for &value in &self.order {
            let (node, mut args) = (self.graph.node(value), [0; 3]);
            args.iter_mut().zip(node.args()).for_each(|(bits, arg)| *bits = values[arg.index()]);
            values[value.index()] = match node.op {
                Op::Var { .. } => self.leaves.iter().position(|&leaf| leaf == value).map_or(0, |at| point[at].into()),
                _ => self.graph.apply(value, &args),
            };
        }
        self.all.iter().map(|formula| (formula, values[formula.value.index()] as u64)).collect()
    }

    /// The values of some formulas at each of many points.
    pub(super) fn columns(&self, formulas: &[&Formula], points: &[Point]) -> Option<Vec<Vec<u64>>> {
        let values = Vec::from_iter(formulas.iter().map(|formula| formula.value));
        let mut cases = Cases::new(&self.graph, Wanted { inputs: &self.leaves, values: &values, ..Wanted::default() })?;
        let mut columns = vec![Vec::new(); values.len()];
        for chunk in points.chunks(LANES) {
            cases.run_on(chunk);
            for (index, column) in columns.iter_mut().enumerate() {
                column.extend((0..chunk.len()).map(|lane| cases.value(index, lane)));
            }
        }
        Some(columns)
    }
}
