//! Symbolic constants, and the values of expressions over them.

use std::collections::BTreeMap;

use waveproof_pseudocode::Typed;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{FloatFormat, Graph, Op, Type, Value};
use waveproof_semantics::isa::{Operand, ValueType};

use super::operand::{self, Form, Modifiers};
use super::term::{Node, Term};
use waveproof_prover::{Comparison, Error, inline_constants, names};

/// Functions of the expression language that the assembler lacks.
const FUNCTIONS: [&str; 5] = ["ctz", "clz", "popcount", "log2", "reverse"];
const MAX_NESTING: usize = 16;

/// Whether a name is a constant without being declared: a capital letter, and perhaps digits.
pub(super) fn is_implicit(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase()) && word[1..].bytes().all(|byte| byte.is_ascii_digit())
}

#[derive(Default)]
pub(super) struct Constants {
    values: BTreeMap<String, Typed>,
}

impl Constants {
    /// Makes a variable, unless the name is taken.
    pub(super) fn declare(&mut self, comparison: &mut Comparison, name: &str, width: u32) -> bool {
        let value = comparison.graph.var(Type::bits(width), false);
        comparison.variables.push((name.to_owned(), value));
        self.define(name, value.into())
    }

    pub(super) fn define(&mut self, name: &str, value: Typed) -> bool {
        self.values.insert(name.to_owned(), value).is_none()
    }

    /// Whether a term is for the expression language, and not for the assembler.
    pub(super) fn is_expression(&self, term: &Term) -> bool {
        let is_ours = |name: &str| is_implicit(name) || self.values.contains_key(name) || FUNCTIONS.contains(&name);
        term.leaves().any(|node| matches!(node, Node::Name(name) if is_ours(name)))
    }

    pub(super) fn evaluate(&mut self, comparison: &mut Comparison, term: &Term) -> Result<Typed, Error> {
        self.evaluate_nested(comparison, term, 32, 0)
    }

    /// Leaves a term with only what the expression language knows. Constants that need no declaration are declared,
    /// and each `is_inline(x)` becomes a name for its value. `depth` counts the calls of that around the term.
    fn resolve(&mut self, comparison: &mut Comparison, term: &Term, depth: usize) -> Result<Term, Error> {
        let (mut resolved, mut nodes) = (Vec::new(), term.0.iter().peekable());
        while let Some(node) = nodes.next() {
            resolved.push(match (node, nodes.peek()) {
                (Node::Name(function), Some(Node::Group(inner))) if function == "is_inline" && depth < MAX_NESTING => {
                    let argument = self.evaluate_nested(comparison, inner, 32, depth + 1)?;
                    let name = format!("is_inline_{}", self.values.len());
                    self.define(&name, is_inline(&mut comparison.graph, argument.value).into());
                    nodes.next();
                    Node::Name(name)
                }
                (Node::Name(name), _) if is_implicit(name) && !self.values.contains_key(name) => {
                    self.declare(comparison, name, 32);
                    node.clone()
                }
                (Node::Group(inner), _) => Node::Group(self.resolve(comparison, inner, depth)?),
                _ => node.clone(),
            });
        }
        Ok(Term(resolved))
    }

    fn evaluate_nested(
        &mut self,
        comparison: &mut Comparison,
        term: &Term,
        width: u32,
        depth: usize,
    ) -> Result<Typed, Error> {
        let text = self.resolve(comparison, term, depth)?.to_string();
        let (state, own) = (comparison.initial_state(), |_: &mut Graph, name: &str| self.values.get(name).copied());
        names::typed_expression(&text, &mut comparison.graph, (comparison.target, &state), &own, width)
    }

    /// A constant of an instruction, which cannot depend on registers.
    fn constant(&mut self, comparison: &mut Comparison, term: &Term, width: u32) -> Result<Typed, Error> {
        let typed = self.evaluate_nested(comparison, term, width, 0)?;
        let (graph, nodes) = (&comparison.graph, comparison.graph.reachable([typed.value]));
        if nodes.into_iter().any(|value| matches!(graph.node(value).op, Op::Input(_) | Op::LaneId)) {
            return Err(wrong(term, "a constant cannot depend on a register".into()));
        }
        Ok(typed)
    }

    /// The constant for a field, or for the code of an inline constant.
    pub(super) fn integer(&mut self, comparison: &mut Comparison, term: &Term) -> Result<Value, Error> {
        let typed = self.constant(comparison, term, 32)?;
        operand::integer_bits(&mut comparison.graph, typed, 32).map_err(|message| wrong(term, message))
    }

    /// How an operand gives its constant, and that constant.
    pub(super) fn operand(
        &mut self,
        comparison: &mut Comparison,
        term: &Term,
        operand: &Operand,
    ) -> Result<(Form, Value), Error> {
        if let Some(code) = term.argument("inline") {
            return Ok((Form::Code, self.integer(comparison, code)?));
        }
        let is_narrow_mask = operand.ty == ValueType::Mask && comparison.target.wave() == WaveSize::W32;
        let (form, (modifiers, inner), width) = match term.argument("lit") {
            Some(inner) => (Form::Literal, (Modifiers::default(), inner.clone()), 32),
            None if is_narrow_mask => (Form::Value, Modifiers::split(term, false), 32),
            None => (Form::Value, Modifiers::split(term, operand.ty.is_float()), operand.ty.bits().into()),
        };
        let (typed, g) = (self.constant(comparison, &inner, width)?, &mut comparison.graph);
        let bits = match g.ty(typed.value).float() {
            // The literal of a double is its high half.
            Some(FloatFormat::F64) if form == Form::Literal && operand.ty == ValueType::F64 => {
                let bits = g.to_bits(typed.value);
                Ok(g.extract(bits, 32, 32))
            }
            Some(FloatFormat::F32) if form == Form::Literal => Ok(g.to_bits(typed.value)),
            _ => operand::bits(g, typed, operand.ty, width),
        };
        let bits = bits.and_then(|bits| modifiers.apply(g, bits, operand.ty));
        Ok((form, bits.map_err(|message| wrong(term, message))?))
    }
}

/// What is wrong with an operand or a modifier as a whole.
pub(super) fn wrong(written: &impl ToString, message: String) -> Error {
    Error::Expression { text: written.to_string(), column: 1, message }
}

fn is_inline(g: &mut Graph, value: Value) -> Value {
    let value = g.to_bits(value);
    let ty = match g.width(value) {
        ..=16 => ValueType::F16,
        17..=32 => ValueType::B32,
        _ => ValueType::B64,
    };
    let value = g.zext(value, ty.bits().into());
    let moved = g.with(Op::Add, value, 16);
    inline_constants(ty).filter(|&(code, _)| code >= 240).fold(g.with(Op::Ult, moved, 81), |any, (_, bits)| {
        let same = g.with(Op::Eq, value, bits);
        g.or(any, same)
    })
}
