//! Memory, one byte at a time: a load looks back through the stores before it.

use waveproof_semantics::ir::{Access, Op, Reg, Space, Value};

use crate::expand::{Expander, Universal, grow};
use crate::functions::Function;
use crate::model::Source;
use crate::script::Collisions;
use crate::term::Term;

/// If any lane of a store writes this byte, then the winner does.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'t> {
    store: Value,
    byte: Term<'t>,
    written: Term<'t>,
}

/// Whether a write of `[address, enable, value]` covers a byte, and what it puts there.
fn written<'t>([address, enable, value]: [Term<'t>; 3], byte: Term<'t>) -> (Term<'t>, Term<'t>) {
    let ((base, offset), (other_base, other_offset)) = (byte.split_offset(), address.split_offset());
    let distance = (base - other_base) + offset.wrapping_sub(other_offset);
    let bytes: Vec<Term<'t>> = (0..value.width() / 8).map(|index| value.slice(8 * index, 8)).collect();
    (enable & distance.under(bytes.len() as u128), distance.pick(&bytes))
}

fn overlay<'t>(write: [Term<'t>; 3], byte: Term<'t>, old: Term<'t>) -> Term<'t> {
    let (covered, new) = written(write, byte);
    covered.select(new, old)
}

fn gather<'t>(address: Term<'t>, bytes: u8, mut read: impl FnMut(Term<'t>) -> Term<'t>) -> Term<'t> {
    let first = read(address);
    (1..bytes).fold(first, |low, index| read(address + u128::from(index)).above(low))
}

impl<'t> Expander<'_, 't> {
    /// Whether a lane sees only its own part of this access.
    fn is_private(&self, access: Access) -> bool {
        !access.per_lane || access.space == Space::Scratch || self.encoding.collisions == Collisions::Absent
    }

    /// What a load or an atomic reads.
    pub(crate) fn load(&mut self, value: Value, lane: Term<'t>) -> Term<'t> {
        let node = *self.wave.node(value);
        let (Op::Load(access) | Op::Atomic(access)) = node.op else { unreachable!("only these read memory") };
        let [address, enable] = [1, 2].map(|index| self.at(node.args()[index], lane));
        let before = |this: &mut Self, byte| this.byte(node.args()[0], access, byte, lane);
        let read = if node.op == Op::Load(access) || self.is_private(access) {
            gather(address, access.bytes, |byte| before(self, byte))
        } else if let (Collisions::AsEmulated, Some(number)) = (self.encoding.collisions, lane.constant()) {
            let earlier = self.atomic_writes(value, access)[..number as usize].to_vec();
            gather(address, access.bytes, |byte| {
                earlier.iter().fold(before(self, byte), |old, &write| overlay(write, byte, old))
            })
        } else {
            // The order of the lanes is open, so nothing is claimed about what each of them reads.
            self.loose = true;
            self.functions.apply(Function::OfLane(value), &[lane], node.ty.width())
        };
        enable.select(read, read.like(0))
    }

    /// What each lane of an atomic writes, lowest lane first.
    fn atomic_writes(&mut self, atomic: Value, access: Access) -> &[[Term<'t>; 3]] {
        if !self.atomics.contains_key(&atomic) {
            let node = *self.wave.node(atomic);
            let mut writes: Vec<[Term<'t>; 3]> = Vec::new();
            for lane in self.every_lane() {
                let [address, enable] = [1, 2].map(|index| self.at(node.args()[index], lane));
                let read = gather(address, access.bytes, |byte| {
                    let old = self.byte(node.args()[0], access, byte, lane);
                    writes.iter().fold(old, |old, &write| overlay(write, byte, old))
                });
                writes.push([address, enable, self.update(node.args()[3], node.args()[4], lane, read)]);
            }
            self.atomics.insert(atomic, writes);
        }
        &self.atomics[&atomic]
    }

    fn store_in(&mut self, store: Value, lane: Term<'t>) -> [Term<'t>; 3] {
        let node = *self.wave.node(store);
        [1, 2, 3].map(|index| self.in_lane(node.args()[index], lane))
    }

    pub(crate) fn claim(&mut self, claim: Claim<'t>, lane: Term<'t>) -> Term<'t> {
        let node = *self.wave.node(claim.store);
        let [address, enable] = [1, 2].map(|index| self.at(node.args()[index], lane));
        let any_value = self.terms.int(self.wave.width(node.args()[3]), 0);
        written([address, enable, any_value], claim.byte).0.implies(claim.written)
    }

    /// A byte of memory as `reader` sees it from a lane.
    fn byte(&mut self, memory: Value, reader: Access, byte: Term<'t>, lane: Term<'t>) -> Term<'t> {
        let own_view = reader.per_lane && self.is_private(reader);
        let key = (memory, byte.value, if own_view { lane.value } else { byte.value });
        if let Some(&known) = self.bytes.get(&key) {
            return known;
        }
        if self.terms.excess().is_some() {
            return self.terms.int(8, 0);
        }
        let result = grow(|| self.look_back(memory, reader, byte, lane));
        self.bytes.insert(key, result);
        result
    }

    fn look_back(&mut self, memory: Value, reader: Access, byte: Term<'t>, lane: Term<'t>) -> Term<'t> {
        let node = *self.wave.node(memory);
        let (writer, access) = match node.op {
            Op::Store(access) => (memory, access),
            Op::After => match self.wave.node(node.args()[0]).op {
                Op::Atomic(access) => (node.args()[0], access),
                _ => unreachable!("`after` takes an atomic"),
            },
            op => {
                let space = if let Op::Input(Reg::Memory(space)) = op { space } else { reader.space };
                let lane = (space == Space::Scratch).then_some(lane);
                let args: Vec<Term<'t>> = [byte].into_iter().chain(lane).collect();
                let term = self.functions.apply(Function::Initial(memory), &args, 8);
                self.sources.push((term.value, Source::Byte(space, byte.value, lane.map(|lane| lane.value))));
                return term;
            }
        };
        let args = self.wave.node(writer).args().to_vec();
        let old = self.byte(args[0], reader, byte, lane);
        // A scalar load belongs to no lane, so it sees what every lane wrote.
        let private = self.is_private(access) && (reader.per_lane || !access.per_lane);
        let emulated = self.encoding.collisions == Collisions::AsEmulated;
        match (writer == memory, private) {
            (true, true) => overlay(self.store_in(writer, lane), byte, old),
            (true, false) if emulated => {
                self.every_lane().into_iter().fold(old, |old, lane| overlay(self.store_in(writer, lane), byte, old))
            }
            (true, false) => {
                self.loose = true;
                let arbiter = Function::Winner(args[1], args[2], access.bytes);
                let winner = self.functions.apply(arbiter, &[byte], self.lane_width());
                let (written, new) = written(self.store_in(writer, winner), byte);
                self.universals.push(Universal::Claim(Claim { store: writer, byte, written }));
                written.select(new, old)
            }
            (false, true) => {
                let [address, enable, read] = [args[1], args[2], writer].map(|value| self.at(value, lane));
                overlay([address, enable, self.update(args[3], args[4], lane, read)], byte, old)
            }
            (false, false) if emulated => {
                self.atomic_writes(writer, access).iter().fold(old, |old, &write| overlay(write, byte, old))
            }
            (false, false) => {
                self.loose = true;
                self.functions.apply(Function::After(writer), &[byte], 8)
            }
        }
    }
}
