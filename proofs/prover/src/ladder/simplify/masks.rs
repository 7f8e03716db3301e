//! Lane masks as a condition in each lane, and scalars that were kept in one lane of a VGPR.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Reg, Type, Value, mask};

use super::logic::Logic;

/// How deep a mask or a register is followed.
const MAX_DEPTH: u32 = 200;

/// Whether a value is a ballot, or EXEC on entry.
pub(super) fn is_plain_mask(g: &Graph, value: Value) -> bool {
    let node = g.node(value);
    node.ty.width() == g.wave().lanes()
        && match node.op {
            Op::Ballot | Op::Input(Reg::EXEC_LO) => true,
            Op::Concat => g.node(node.args()[1]).op == Op::Input(Reg::EXEC_LO),
            _ => false,
        }
}

#[derive(Default)]
pub(super) struct Masks {
    are_masks: FxHashMap<Value, bool>,
    bits: FxHashMap<(Value, Option<u8>), Value>,
    in_lanes: FxHashMap<(Value, u32), Option<Value>>,
    symmetries: FxHashMap<[Value; 2], bool>,
}

impl Masks {
    /// Whether a value is made of ballots or of EXEC, by bitwise logic.
    pub(super) fn is_mask(&mut self, g: &Graph, value: Value) -> bool {
        self.is_mask_within(g, value, MAX_DEPTH)
    }

    fn is_mask_within(&mut self, g: &Graph, value: Value, depth: u32) -> bool {
        if let Some(&known) = self.are_masks.get(&value) {
            return known;
        }
        let node = g.node(value);
        let is_mask = match node.op {
            _ if node.per_lane || node.ty.width() < 32 || depth == 0 => false,
            Op::Ballot | Op::Input(Reg::EXEC_LO | Reg::EXEC_HI) => true,
            Op::Not | Op::And | Op::Or | Op::Xor | Op::Select | Op::Concat | Op::Extract(_) => {
                node.args().iter().any(|&arg| self.is_mask_within(g, arg, depth - 1))
            }
            _ => false,
        };
        self.are_masks.insert(value, is_mask);
        is_mask
    }

    /// This lane's bit of a mask. With `half`, the value is that half of a mask of 64, and only its lanes count.
    pub(super) fn bit(&mut self, g: &mut Graph, logic: &mut Logic, value: Value, half: Option<u8>) -> Value {
        self.bit_within(g, logic, (value, half), MAX_DEPTH)
    }

    fn bit_within(&mut self, g: &mut Graph, logic: &mut Logic, key: (Value, Option<u8>), depth: u32) -> Value {
        if let Some(&known) = self.bits.get(&key) {
            return known;
        }
        let ((value, half), node) = (key, *g.node(key.0));
        let mut of = |g: &mut Graph, arg, half| self.bit_within(g, logic, (arg, half), depth - 1);
        let bit = match (node.op, node.args(), half) {
            _ if depth == 0 => None,
            (Op::Const(bits), ..) if bits == 0 || bits == mask(node.ty.width()) => Some(g.truth(bits != 0)),
            (Op::Ballot, &[condition], None) => Some(condition),
            (Op::Not | Op::And | Op::Or | Op::Xor, args, _) => {
                let bits = Vec::from_iter(args.iter().map(|&arg| of(g, arg, half)));
                Some(g.add_node(node.op, Type::BOOL, &bits))
            }
            (Op::Select, &[condition, a, b], _) => {
                let [a, b] = [a, b].map(|arm| of(g, arm, half));
                Some(g.select(condition, a, b))
            }
            (Op::Concat, &[high, low], None) if [high, low].map(|part| g.width(part)) == [32, 32] => {
                let [high, low] = [of(g, high, Some(1)), of(g, low, Some(0))];
                (high == low).then_some(low)
            }
            (Op::Extract(low), &[whole], Some(half)) if low == 32 * half && g.width(whole) == 64 => {
                Some(of(g, whole, None))
            }
            (Op::Input(Reg::Sgpr(code)), _, Some(half)) if code % 2 == half => {
                let [high, low] = [code | 1, code & !1].map(|code| g.input(Reg::Sgpr(code)));
                let whole = g.concat(high, low);
                Some(g.lane_bit(whole))
            }
            _ => None,
        };
        let bit = bit.unwrap_or_else(|| {
            let whole = if half.is_some() { g.concat(value, value) } else { value };
            g.lane_bit(whole)
        });
        let bit = logic.condition(g, bit);
        self.bits.insert(key, bit);
        bit
    }

    /// A value in one lane, if it is a scalar that was put there or can be told from the lane's number.
    pub(super) fn in_lane(&mut self, g: &mut Graph, value: Value, lane: u32) -> Option<Value> {
        self.in_lane_within(g, value, lane, MAX_DEPTH)
    }

    fn in_lane_within(&mut self, g: &mut Graph, value: Value, lane: u32, depth: u32) -> Option<Value> {
        let (node, number) = (*g.node(value), g.int(32, lane.into()));
        if !node.per_lane {
            return Some(value);
        } else if let Some(&known) = self.in_lanes.get(&(value, lane)) {
            return known;
        }
        let mut of = |g: &mut Graph, arg| self.in_lane_within(g, arg, lane, depth.checked_sub(1)?);
        let found = match (node.op, node.args()) {
            (Op::LaneId, _) => Some(number),
            (Op::Select, &[condition, a, b]) => of(g, condition).map(|condition| {
                let decided = g.as_const(condition).map(|truth| if truth == 1 { a } else { b });
                let [a, b] = decided.map_or([a, b], |arm| [arm; 2]);
                let [a, b] = [a, b].map(|arm| of(g, arm).unwrap_or_else(|| g.shuffle(arm, number)));
                g.select(condition, a, b)
            }),
            (Op::Not | Op::And | Op::Or | Op::Eq, args) => {
                let args: Option<Vec<Value>> = args.iter().map(|&arg| of(g, arg)).collect();
                args.map(|args| g.add_node(node.op, node.ty, &args))
            }
            _ => None,
        };
        self.in_lanes.insert((value, lane), found);
        found
    }

    /// Whether a condition is the same in each lane as in the one that `lane` names for it. In whole-quad mode, EXEC is
    /// so for any lane of the same quad.
    pub(super) fn is_symmetric(&mut self, g: &mut Graph, condition: Value, lane: Value) -> bool {
        let (node, lanes) = (*g.node(condition), g.wave().lanes());
        if node.op != Op::LaneBit || g.node(node.args()[0]).per_lane || !g.node(lane).per_lane {
            return !node.per_lane;
        }
        *self.symmetries.entry([condition, lane]).or_insert_with(|| {
            let me = g.lane_id();
            (0..lanes).all(|own| {
                let number = g.int(32, own.into());
                let other = g.substitute(&[lane], &[(me, number)])[0];
                let bits =
                    g.as_const(other).map(|other| [own, other as u32 % lanes].map(|at| g.bit(node.args()[0], at)));
                bits.is_some_and(|bits| bits[0] == bits[1])
            })
        })
    }
}
