//! Keeps each step of a float dot or matrix product as one node, and its definition beside the graph.
//!
//! The emulator runs such a node much faster than the hundreds that its definition takes, and a proof that only moves
//! a product never has to look inside.

use super::interpret::Env;
use super::{Lifter, Result, State};
use crate::ir::{Adder, Dot, Expansion, Factor, FloatFormat, Graph, Op, Reg, Type, Value};
use crate::{Feature, Mode};

/// The function of the library whose calls become an [`Op::Dot`].
pub(super) const SUM_OF_PRODUCTS: &str = "sum_of_products";
/// The value of `product` which says that recordings confirm the sum.
const RECORDED: u32 = u32::MAX;

// The numbers that definitions give the formats.
const FACTORS: [(u32, Factor); 5] =
    [(0, Factor::Fp8), (1, Factor::Bf8), (16, Factor::F16), (17, Factor::Bf16), (33, Factor::Xf32)];
const RESULTS: [(u32, FloatFormat); 3] = [(16, FloatFormat::F16), (17, FloatFormat::Bf16), (32, FloatFormat::F32)];

const ADDERS: [(Feature, Adder); 3] = [
    (Feature::OnesComplementAdder, Adder::OnesComplement),
    (Feature::GroupedAdder, Adder::Grouped),
    (Feature::WideAdder, Adder::Wide),
];

fn numbered<T: Copy>(table: &[(u32, T)], number: u32) -> Option<T> {
    table.iter().find(|&&(known, _)| known == number).map(|&(_, item)| item)
}

impl Lifter<'_> {
    /// The arguments are the formats of the result, of `a` and of `b`, the number of products, and the node's own.
    pub(super) fn sum_of_products(&mut self, args: &[Value], env: &Env) -> Result<Value> {
        let known = |value: &Value| self.g.as_const(*value).map(|bits| bits as u32);
        let shape = args.first_chunk::<4>().and_then(|shape| shape.iter().map(known).collect::<Option<Vec<u32>>>());
        let dot = shape.as_deref().zip(known(&env.settings[2])).and_then(|(shape, tag)| self.dot(shape, tag));
        let (Some(dot), Some(shape), &[_, _, _, _, a, b, c, saturate]) = (dot, &shape, args) else {
            return Err(self.malformed(format!("this chip has no such @{SUM_OF_PRODUCTS}")));
        };
        if self.g.expansion(dot).is_none() {
            let expansion = self.expand(dot, shape)?;
            self.g.set_expansion(dot, expansion);
        }
        let [a, b] = [a, b].map(|source| self.g.zext(source, dot.source_width()));
        self.primitive(Op::Dot(dot), Type::B32, &[a, b, c, saturate], env)
    }

    fn dot(&self, shape: &[u32], tag: u32) -> Option<Dot> {
        let dot = Dot {
            adder: ADDERS.into_iter().find(|&(feature, _)| self.arch.has(feature))?.1,
            factors: [numbered(&FACTORS, shape[1])?, numbered(&FACTORS, shape[2])?],
            count: shape[3].try_into().ok()?,
            result: numbered(&RESULTS, shape[0])?,
            unconfirmed: (tag != RECORDED).then_some(tag),
        };
        dot.exists().then_some(dot)
    }

    /// Runs the definition on variables, in the standard mode.
    fn expand(&self, dot: Dot, shape: &[u32]) -> Result<Expansion> {
        let (mut graph, mut state, source) =
            (Graph::new(self.g.wave()), State::default(), Type::bits(dot.source_width()));
        state.set(Reg::Mode, graph.int(32, Mode::STANDARD.register(self.arch).into()));
        let parameters @ [a, b, c, saturate] = [source, source, Type::B32, Type::BOOL].map(|ty| graph.var(ty, false));
        let mut args: Vec<Value> = shape.iter().map(|&number| graph.int(32, number.into())).collect();
        args.extend([graph.zext(a, 128), graph.zext(b, 128), c, saturate]);
        let result = Lifter::new(self.semantics, &mut graph, &state, self.instruction, &[])?
            .run_function(SUM_OF_PRODUCTS, &args)?;
        let is_closed = |&result: &Value| {
            let is_known = |value: &Value| graph.node(*value).op.is_exact() || parameters.contains(value);
            graph.ty(result) == Type::B32 && graph.reachable([result]).iter().all(is_known)
        };
        let result = result.filter(is_closed);
        let result =
            result.ok_or_else(|| self.malformed(format!("@{SUM_OF_PRODUCTS} is no function of its arguments")))?;
        Ok(Expansion { graph, parameters, result })
    }
}
