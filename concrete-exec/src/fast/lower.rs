//! Splits the nodes of a graph into operations on planes. This file has lanes and memory; arithmetic is beside it.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Access, Graph, Node, Op, Space, Value, sign_extend};

use super::emit::{Emitter, Plane};
use super::program::{Check, Kind, Slot, Step, Transfer, WideKind};
use super::updates::{Atomic, Input};
use crate::reference::Piece;

/// A value's planes, lowest first. Bits above the value's width are 0.
pub(super) type Planes = Vec<Plane>;

pub(super) struct Lowering<'a> {
    pub(super) graph: &'a Graph,
    pub(super) e: Emitter,
    planes: Vec<Planes>,
    lane_id: Plane,
    /// Whether each lane makes its own load even if all have one address, for a listener to hear of.
    is_tapped: bool,
    surveyed: FxHashMap<(Space, [Plane; 3]), u32>,
}

impl<'a> Lowering<'a> {
    /// Lowers the roots and all that they need. `leaf` gives the slots of an input, and `origin` the address of the
    /// instruction that makes an access, with its place among that one's loads. `checks` has the conditions on which
    /// the wave stops, which are roots too.
    pub(super) fn new(
        graph: &'a Graph,
        roots: impl IntoIterator<Item = Value>,
        leaf: &mut dyn FnMut(Value) -> Vec<Slot>,
        origin: &dyn Fn(Value) -> (u64, Piece),
        checks: &FxHashMap<Value, Check>,
        is_tapped: bool,
    ) -> Self {
        let (planes, surveyed) = (vec![Vec::new(); graph.len()], FxHashMap::default());
        let mut e = Emitter::default();
        let lane_id = e.pattern((0..graph.wave().lanes()).collect());
        let mut lowering = Lowering { graph, e, planes, lane_id, is_tapped, surveyed };
        for value in graph.reachable(roots.into_iter().chain(checks.keys().copied())) {
            let node = graph.node(value);
            lowering.planes[value.index()] = match node.op {
                Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. } => {
                    let mut planes: Planes = leaf(value).into_iter().map(|slot| lowering.e.fixed(slot)).collect();
                    planes.resize(node.ty.width().div_ceil(32) as usize, lowering.e.constant(0));
                    planes
                }
                Op::Load(access) | Op::Store(access) => lowering.transfer(node, access, origin(value)),
                Op::Atomic(access) => lowering.atomic(node, access, origin(value).0),
                _ => lowering.compute(node),
            };
            // A condition is an earlier node than the accesses of its instruction, so it is checked before them.
            if let Some(&check) = checks.get(&value) {
                let (condition, number) = (lowering.planes(value)[0], lowering.e.checks.len() as u32);
                lowering.e.checks.push(check);
                lowering.e.effect(Kind::Check, &[condition], number, false);
            }
        }
        lowering
    }

    pub(super) fn planes(&self, value: Value) -> &[Plane] {
        &self.planes[value.index()]
    }

    pub(super) fn constant(&mut self, bits: u128, width: u32) -> Planes {
        (0..width).step_by(32).map(|low| self.e.constant((bits >> low) as u32)).collect()
    }

    fn compute(&mut self, node: &Node) -> Planes {
        let args: Vec<Planes> = node.args().iter().map(|&arg| self.planes(arg).to_vec()).collect();
        let me = self.lane_id;
        match node.op {
            Op::Const(bits) => self.constant(bits, node.ty.width()),
            Op::Bound { .. } | Op::After => self.constant(0, node.ty.width()),
            Op::LaneId => vec![me],
            Op::LaneBit => {
                let (mask, position) = match args[0][..] {
                    [low, high] => {
                        let is_low = self.e.with(Kind::Ult, me, 32);
                        (self.e.op(Kind::Select, &[is_low, low, high]), self.e.with(Kind::And, me, 31))
                    }
                    _ => (args[0][0], me),
                };
                let shifted = self.e.op(Kind::LShr, &[mask, position]);
                vec![self.e.with(Kind::And, shifted, 1)]
            }
            Op::Ballot => (0..node.ty.width())
                .step_by(32)
                .map(|first| self.e.pure(Kind::Ballot, &args[0], first, false))
                .collect(),
            Op::Shuffle => {
                let (lane, per_lane) = (args[1][0], self.e.varies(&args[1]));
                let moved = |plane: &Plane| {
                    if self.e.varies(&[*plane]) && lane != me {
                        self.e.pure(Kind::Shuffle, &[*plane, lane], 0, per_lane)
                    } else {
                        *plane
                    }
                };
                args[0].iter().map(moved).collect()
            }
            _ => self.integer(node, &args).or_else(|| self.float(node, &args)).unwrap_or_else(|| {
                let per_lane = self.e.varies(&args.concat());
                let step = Step::of(self.graph, node, (0..args.len()).collect());
                self.e.wide(WideKind::Primitive(step), args, node.ty, per_lane)
            }),
        }
    }

    /// A load or a store, as one operation for each dword. Accesses that differ by constants share one survey.
    fn transfer(&mut self, node: &Node, access: Access, (pc, piece): (u64, Piece)) -> Planes {
        let address = self.graph.node(node.args()[1]);
        let (base, offset) = match (address.op, address.args()) {
            (Op::Add, &[base, offset]) if let Some(offset) = self.graph.as_const(offset) => {
                (base, sign_extend(offset, address.ty.width()) as i64)
            }
            _ => (node.args()[1], 0),
        };
        let high = self.planes(base).get(1).copied().unwrap_or_else(|| self.e.constant(0));
        let place = [self.planes(base)[0], high, self.planes(node.args()[2])[0]];
        let stored = node.args().get(3).map(|&value| self.planes(value).to_vec());
        // Lanes that agree on the address get the same value, except from scratch.
        let varies = self.e.varies(&place) || access.space == Space::Scratch || self.is_tapped && access.per_lane;
        let survey = *self.surveyed.entry((access.space, place)).or_insert_with(|| {
            self.e.effect(Kind::Survey, &place, self.e.surveys.len() as u32, varies);
            self.e.surveys.push(access.space);
            self.e.surveys.len() as u32 - 1
        });
        let mut loaded = Vec::new();
        for dword in 0..access.bytes.div_ceil(4) {
            let (access, offset) =
                (Access { bytes: access.bytes.min(4), ..access }, offset.wrapping_add(4 * i64::from(dword)));
            let number = self.e.transfers.len() as u32;
            let piece = Piece { before: piece.before + 4 * u16::from(dword), ..piece };
            self.e.transfers.push(Transfer { access, offset, survey, pc, piece });
            match &stored {
                Some(planes) => self.e.effect(
                    Kind::Store,
                    &[&place[..], &[planes[usize::from(dword)]]].concat(),
                    number,
                    access.per_lane,
                ),
                None => loaded.push(self.e.fresh(Kind::Load, &place, number, varies)),
            }
        }
        loaded
    }

    fn atomic(&mut self, node: &Node, access: Access, pc: u64) -> Planes {
        let &[_, address, enable, bound, update] = node.args() else { return Vec::new() };
        let (atomic, inputs) = Atomic::new(self.graph, access, pc, [bound, update]);
        let mut args = vec![self.planes(address).to_vec(), self.planes(enable).to_vec()];
        args.extend(inputs.into_iter().map(|input| match input {
            Input::Value(value) => self.planes(value).to_vec(),
            Input::Constant(bits, width) => self.constant(bits, width),
        }));
        self.e.wide(WideKind::Atomic(atomic), args, node.ty, access.per_lane)
    }
}
