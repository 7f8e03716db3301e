//! Gives a load what was stored at its address, and takes it past the stores that plainly lie elsewhere.

use waveproof_semantics::ir::{Access, Graph, Op, Space, Type, Value};
use waveproof_smt::Collisions;

use super::sums::Sums;

/// How many stores that may or may not have happened one load can take its value from.
const MAX_CHOICES: usize = 64;

pub(super) struct Forwarder<'a> {
    pub(super) g: &'a mut Graph,
    pub(super) sums: &'a mut Sums,
    pub(super) collisions: Collisions,
}

impl Forwarder<'_> {
    pub(super) fn load(&mut self, access: Access, [mut memory, address, enable]: [Value; 3]) -> Value {
        let (size, own, mut stored) = (i128::from(access.bytes), self.sums.sum(self.g, address), Vec::new());
        let width = u32::from(access.bytes) * 8;
        let oldest = loop {
            let node = *self.g.node(memory);
            let (Op::Store(written), &[before, at, when, value]) = (node.op, node.args()) else { break None };
            let Some(distance) = own.above(&self.sums.sum(self.g, at), access.space.address_width()) else {
                break None;
            };
            // Whether the load sees nothing of this store but what its own lane wrote.
            let is_private = !written.per_lane
                || access.per_lane && (access.space == Space::Scratch || self.collisions == Collisions::Absent);
            if distance >= written.bytes.into() || distance + size <= 0 {
                if !is_private && [address, at].iter().any(|&it| self.g.node(it).per_lane) {
                    break None;
                }
            } else if !is_private || stored.len() == MAX_CHOICES {
                break None;
            } else if distance < 0 || distance + size > written.bytes.into() {
                break Some(self.in_halves(access, [memory, address, enable]));
            } else {
                let part = self.g.extract(value, 8 * distance as u32, width);
                if when == enable || self.g.as_const(when) == Some(1) {
                    break Some(part);
                }
                stored.push((when, part));
            }
            memory = before;
        };
        let oldest = match oldest {
            Some(value) => value,
            None if access.bytes == 8 => self.in_halves(access, [memory, address, enable]),
            None if stored.is_empty() => return self.plain(access, [memory, address, enable]),
            None => self.plain(access, [memory, address, enable]),
        };
        let value = stored.into_iter().rfold(oldest, |older, (when, part)| self.g.select(when, part, older));
        let zero = self.g.int(width, 0);
        self.g.select(enable, value, zero)
    }

    fn in_halves(&mut self, access: Access, [memory, address, enable]: [Value; 3]) -> Value {
        let half = Access { bytes: access.bytes / 2, ..access };
        let [low, high] = [0, half.bytes].map(|offset| {
            let address = self.g.with(Op::Add, address, offset.into());
            self.load(half, [memory, address, enable])
        });
        self.g.concat(high, low)
    }

    /// A load that is the same in every lane is a scalar load, unless lanes may have left different things there.
    fn plain(&mut self, access: Access, args: [Value; 3]) -> Value {
        let is_uniform = args.iter().all(|&arg| !self.g.node(arg).per_lane)
            && access.space != Space::Scratch
            && matches!(self.g.node(args[0]).op, Op::Input(_) | Op::Var { .. });
        let access = Access { per_lane: access.per_lane && !is_uniform, ..access };
        self.g.add_node(Op::Load(access), Type::Bits(access.bytes * 8), &args)
    }
}
