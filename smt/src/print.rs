//! Bit-vector terms as SMT-LIB, and a solver's values back. A term of one bit has the sort `Bool`.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Value};

/// Some roots and all that they need. Names follow the order of evaluation, so dead terms do not change the text.
pub(crate) struct Printer<'a> {
    graph: &'a Graph,
    order: Vec<Value>,
    numbers: FxHashMap<Value, usize>,
}

pub(crate) fn sort(width: u32) -> String {
    if width == 1 { "Bool".into() } else { format!("(_ BitVec {width})") }
}

pub(crate) fn literal(width: u32, bits: u128) -> String {
    if width == 1 { (bits == 1).to_string() } else { format!("(_ bv{bits} {width})") }
}

impl<'a> Printer<'a> {
    pub(crate) fn new(graph: &'a Graph, roots: &[Value]) -> Self {
        let mut order = graph.reachable(roots.iter().copied());
        order.retain(|&value| graph.as_const(value).is_none());
        let numbers = order.iter().enumerate().map(|(number, &value)| (value, number)).collect();
        Printer { graph, order, numbers }
    }

    pub(crate) fn variables(&self) -> Vec<Value> {
        self.order.iter().copied().filter(|&value| self.graph.node(value).args().is_empty()).collect()
    }

    pub(crate) fn name(&self, value: Value) -> String {
        match self.graph.as_const(value) {
            Some(bits) => literal(self.graph.width(value), bits),
            None => format!("t{}", self.numbers[&value]),
        }
    }

    /// The value as a bit-vector, even if it has one bit.
    pub(crate) fn vector(&self, value: Value) -> String {
        if self.graph.width(value) == 1 { format!("(ite {} #b1 #b0)", self.name(value)) } else { self.name(value) }
    }

    /// `body`, inside a `let` for every term.
    pub(crate) fn within_lets(&self, body: &str) -> String {
        let (mut text, mut depth) = (String::new(), 0);
        for &value in self.order.iter().filter(|&&value| !self.graph.node(value).args().is_empty()) {
            let _ = writeln!(text, "(let (({} {}))", self.name(value), self.expression(value));
            depth += 1;
        }
        text + body + &")".repeat(depth)
    }

    fn expression(&self, value: Value) -> String {
        let node = self.graph.node(value);
        let (args, width) = (node.args(), node.ty.width());
        let first = self.graph.width(args[0]);
        let plain = |name: &str| {
            format!("({name}{})", args.iter().map(|&arg| format!(" {}", self.name(arg))).collect::<String>())
        };
        let call = |name: &str| {
            format!("({name}{})", args.iter().map(|&arg| format!(" {}", self.vector(arg))).collect::<String>())
        };
        let vector = match node.op {
            Op::Select => return plain("ite"),
            Op::Eq => return plain("="),
            Op::Ult => return call("bvult"),
            Op::Slt => return call("bvslt"),
            Op::Not | Op::And | Op::Or | Op::Xor if width == 1 => return plain(node.op.name()),
            Op::Extract(low) => call(&format!("(_ extract {} {low})", u32::from(low) + width - 1)),
            Op::ZExt => call(&format!("(_ zero_extend {})", width - first)),
            Op::SExt => call(&format!("(_ sign_extend {})", width - first)),
            Op::Concat => call("concat"),
            Op::Reverse => {
                let bit = |index: u32| call(&format!("(_ extract {index} {index})"));
                (1..width).fold(bit(0), |high, index| format!("(concat {high} {})", bit(index)))
            }
            Op::Not | Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Mul | Op::UDiv | Op::URem => {
                call(&format!("bv{}", node.op.name()))
            }
            Op::Shl | Op::LShr | Op::AShr => call(&format!("bv{}", node.op.name())),
            op => unreachable!("`{}` is lowered before it is printed", op.name()),
        };
        if width == 1 { format!("(= {vector} #b1)") } else { vector }
    }
}

/// The words of a solver's reply, with each number in any notation as one.
pub(crate) enum Word<'a> {
    Number(u128),
    Name(&'a str),
}

pub(crate) fn words(reply: &str) -> Vec<Word<'_>> {
    let mut tokens = reply.split(|c: char| c.is_whitespace() || c == '(' || c == ')').filter(|token| !token.is_empty());
    let mut words = Vec::new();
    while let Some(token) = tokens.next() {
        let number = match token {
            "true" => Some(1),
            "false" => Some(0),
            "_" => tokens.next().zip(tokens.next()).and_then(|(bits, _)| bits.strip_prefix("bv")?.parse().ok()),
            _ => match token.split_at_checked(2) {
                Some(("#x", digits)) => u128::from_str_radix(digits, 16).ok(),
                Some(("#b", digits)) => u128::from_str_radix(digits, 2).ok(),
                _ => token.parse().ok(),
            },
        };
        words.push(number.map_or(Word::Name(token), Word::Number));
    }
    words
}
