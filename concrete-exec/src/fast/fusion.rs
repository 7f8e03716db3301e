//! Joins an integer operation to the next one, if only that uses its result.
//!
//! Going from one operation to the next costs more than such an operation does, and so does passing a value through
//! the arena. The pairs are those that addresses, bit fields and carries are made of.

use super::emit::{Emitter, Pending};
use super::program::{Kind, Slot};

/// The kind that does the first to two arguments, and then the second to that and a third. The second commutes.
fn fused(first: Kind, second: Kind) -> Option<Kind> {
    Some(match (first, second) {
        (Kind::Add, Kind::Add) => Kind::AddAdd,
        (Kind::Shl, Kind::Add) => Kind::ShlAdd,
        (Kind::Ult, Kind::Add) => Kind::UltAdd,
        (Kind::Shl, Kind::Or) => Kind::ShlOr,
        (Kind::And, Kind::Or) => Kind::AndOr,
        (Kind::LShr, Kind::And) => Kind::LShrAnd,
        (Kind::LShr, Kind::Xor) => Kind::LShrXor,
        _ => return None,
    })
}

impl Emitter {
    /// `live` has the positions of the operations that are needed, and `homes` the slot of each plane that is a result.
    /// The first of each pair is left with no user.
    pub(super) fn fuse(&mut self, live: &[usize], homes: &[Option<Slot>]) {
        let mut uses = Vec::from_iter(homes.iter().map(|home| u32::from(home.is_some())));
        let inputs = live.iter().flat_map(|&position| self.inputs(&self.operations[position].0));
        inputs.for_each(|plane| uses[plane.0 as usize] += 1);
        for &[earlier, later] in live.array_windows() {
            let ((first, link), (second, _)) = (self.operations[earlier], self.operations[later]);
            let Some((kind, plane)) = fused(first.kind, second.kind).zip(link) else { continue };
            let position = second.args.iter().position(|&arg| arg == link).filter(|_| uses[plane.0 as usize] == 1);
            if let Some(position) = position {
                let args = [first.args[0], first.args[1], second.args[1 - position], None];
                self.operations[later].0 = Pending { kind, args, ..second };
            }
        }
    }
}
