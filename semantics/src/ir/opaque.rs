//! Functions of which nothing is known, such as what a texture unit computes.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Graph, Op, Type, Unknown, Value};
use crate::{Arch, Gap};

impl Graph {
    /// So many dwords that follow from a memory and some inputs. The same name is the same function.
    ///
    /// Any number of inputs is taken in, 128 bits at a time, by a chain of [`Op::Opaque`]. A wave applies the function
    /// only finitely often, so some choice of the links loses nothing, and the chain can be any function at all.
    pub fn opaque(&mut self, name: &str, memory: Value, inputs: &[Value], dwords: usize) -> Vec<Value> {
        let key = self.opaque_key(name);
        let mut chunks: Vec<Value> = Vec::new();
        for &input in inputs {
            match chunks.last_mut().filter(|last| self.width(**last) + self.width(input) <= Type::MAX_WIDTH) {
                Some(last) => *last = self.concat(input, *last),
                None => chunks.push(input),
            }
        }
        let link = |g: &mut Graph, state: Value, chunk: Value| {
            let chunk = g.zext(chunk, Type::MAX_WIDTH);
            g.add_node(Op::Opaque, g.ty(state), &[key, memory, state, chunk])
        };
        let nothing = self.int(Type::MAX_WIDTH, 0);
        let mut state = chunks.iter().fold(nothing, |state, &chunk| link(self, state, chunk));
        let dword = |index: usize| {
            if index.is_multiple_of(4) && (index > 0 || chunks.is_empty()) {
                state = link(self, state, nothing);
            }
            self.extract(state, index as u32 % 4 * 32, 32)
        };
        (0..dwords).map(dword).collect()
    }

    /// The unspecified `b64` that stands for which function a name is.
    pub fn opaque_key(&mut self, name: &str) -> Value {
        let unknown = Unknown { gap: Gap::Opaque, arch: Arch::Rdna3, name: name.to_owned(), inputs: Vec::new() };
        self.shared_unknown(unknown, Type::B64, false)
    }
}

/// A function for each key, for trying inputs. The least and the greatest key give all zeros and all ones, so that a
/// difference which rests on any bit of a result does not survive both.
pub(super) fn evaluate(key: u64, state: u128, chunk: u128) -> u128 {
    let half = |which: u8| {
        let mut hasher = DefaultHasher::new();
        (which, key, state, chunk).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    match key {
        0 => 0,
        u64::MAX => u128::MAX,
        _ => half(0) << 64 | half(1),
    }
}
