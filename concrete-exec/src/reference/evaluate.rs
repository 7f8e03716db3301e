//! Gives the nodes of a graph their values.

use waveproof_semantics::ir::{Access, Graph, Op, Value, mask};

use super::{BadAccess, Environment, Piece};
use crate::Wave;

/// The values of the nodes that were evaluated.
#[derive(Clone, Debug)]
pub struct Values {
    /// For each node, where its values start in `bits`, and 1 if it has one a lane.
    places: Vec<(usize, usize)>,
    bits: Vec<u128>,
}

impl Values {
    /// A node's value in a lane; 0 for memory, and for a node that was not evaluated.
    pub fn get(&self, value: Value, lane: u32) -> u128 {
        self.bits[self.position(value, lane)]
    }

    fn position(&self, value: Value, lane: u32) -> usize {
        let (start, stride) = self.places[value.index()];
        start + stride * lane as usize
    }
}

/// Evaluates nodes in the given order, which must be that of [`Graph::reachable`].
///
/// The environment's memory changes in place, so the nodes may hold only one history of each address space.
pub fn evaluate(
    graph: &Graph,
    order: &[Value],
    wave: &Wave,
    outside: &mut dyn Environment,
) -> Result<Values, BadAccess> {
    evaluate_instruction(graph, order, &[], wave, outside)
}

/// The same for one instruction, whose loads are known to be these pieces.
pub(super) fn evaluate_instruction(
    graph: &Graph,
    order: &[Value],
    pieces: &[(Value, Piece)],
    wave: &Wave,
    outside: &mut dyn Environment,
) -> Result<Values, BadAccess> {
    let mut evaluation =
        Evaluation { graph, pieces, wave, values: Values { places: vec![(0, 0); graph.len()], bits: vec![0] } };
    for &value in order {
        let node = graph.node(value);
        let every_lane = node.per_lane || matches!(node.op, Op::Store(access) if access.per_lane);
        evaluation.values.places[value.index()] = (evaluation.values.bits.len(), node.per_lane.into());
        for lane in 0..if every_lane { graph.wave().lanes() } else { 1 } {
            let bits = evaluation.compute(value, lane, outside)?;
            evaluation.values.bits.push(bits);
        }
    }
    Ok(evaluation.values)
}

struct Evaluation<'a> {
    graph: &'a Graph,
    pieces: &'a [(Value, Piece)],
    wave: &'a Wave,
    values: Values,
}

impl Evaluation<'_> {
    fn compute(&mut self, value: Value, lane: u32, outside: &mut dyn Environment) -> Result<u128, BadAccess> {
        let node = self.graph.node(value);
        let lanes = self.graph.wave().lanes();
        let args = self.arguments(value, lane);
        let (address, enabled) = (args[1] as u64, args[2] != 0);
        let accessed = |access: Access, result: Option<u64>| result.ok_or(BadAccess { access, lane, address });
        Ok(match node.op {
            Op::Input(reg) => self.wave.get(reg, lane).into(),
            Op::Var { .. } | Op::Unspecified { .. } => outside.free(node.op, lane) & mask(node.ty.width()),
            Op::Bound { .. } | Op::After => 0,
            Op::LaneId => lane.into(),
            Op::LaneBit => args[0] >> lane & 1,
            Op::Ballot => (0..lanes).map(|other| self.values.get(node.args()[0], other) << other).sum(),
            Op::Shuffle => self.values.get(node.args()[0], args[1] as u32 % lanes),
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) if !enabled => 0,
            Op::Load(access) => {
                let loaded = outside.load(access, lane, address).or_else(|| {
                    let &(_, piece) = self.pieces.iter().find(|&&(load, _)| load == value)?;
                    outside.load_beyond(access, address, piece)
                });
                accessed(access, loaded)?.into()
            }
            Op::Store(access) => {
                accessed(access, outside.store(access, lane, address, args[3] as u64).map(|()| 0))?.into()
            }
            Op::Atomic(access) => {
                let (bound, update) = (node.args()[3], node.args()[4]);
                accessed(
                    access,
                    outside.update(access, lane, address, &mut |old| self.updated(bound, update, lane, old)),
                )?
                .into()
            }
            Op::Approx(function) if let Some(format) = node.ty.float() => {
                outside.approximate(function, format, &args.map(|arg| arg as u64)[..node.args().len()]).into()
            }
            _ => self.graph.apply(value, &args[..node.args().len()]),
        })
    }

    fn arguments(&self, value: Value, lane: u32) -> [u128; 5] {
        let args = self.graph.node(value).args();
        std::array::from_fn(|index| args.get(index).map_or(0, |&arg| self.values.get(arg, lane)))
    }

    /// Computes an atomic's update again, with what this lane read in the place of the bound value.
    fn updated(&mut self, bound: Value, update: Value, lane: u32, old: u64) -> u64 {
        let position = self.values.position(bound, lane);
        self.values.bits[position] = old.into();
        for value in self.graph.cone(bound, update) {
            let (position, args) = (self.values.position(value, lane), self.arguments(value, lane));
            self.values.bits[position] = self.graph.apply(value, &args[..self.graph.node(value).args().len()]);
        }
        self.values.get(update, lane) as u64
    }
}
