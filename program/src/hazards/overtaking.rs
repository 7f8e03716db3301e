//! What can run while an access is outstanding. Whoever knows where the source had its fences can judge by that.

use std::collections::BTreeSet;

use waveproof_semantics::Target;
use waveproof_semantics::ir::Space;

use super::Counter;
use super::code::{Code, Leave};
use super::loads::Pending;
use super::node::Node;
use super::ordering::{inherited, only_invalidates, operations};
use super::walk::{State, Step, Walker, Watcher};
use crate::Function;

/// An access that other waves can see, on one of its counters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overtaking {
    /// The position of its instruction, unless it is from before the function.
    pub at: Option<usize>,
    /// The space that the counter is for.
    pub space: Space,
    /// The positions of the instructions that can start before it is complete.
    pub by: BTreeSet<usize>,
    /// Whether the function can return before that.
    pub outlasts: bool,
}

struct Follower<'a>(Pending, &'a mut Overtaking);

impl Watcher for Follower<'_> {
    fn step(&mut self, at: usize, node: &Node<'_>, state: &mut State) -> Step {
        if self.0.is_complete(node, state.count) {
            return Step::Done;
        }
        self.1.by.insert(at);
        state.count += self.0.pushed_by(node);
        Step::On
    }

    fn leave(&mut self, _: usize, to: Leave, _: State) -> Step {
        self.1.outlasts |= to != Leave::Callee;
        Step::On
    }
}

/// Every such access of a function. It is `None` if there are too many paths.
pub fn overtakings(target: Target, function: &Function) -> Option<Vec<Overtaking>> {
    let (code, mut walker) = (Code::new(target, std::slice::from_ref(function)), Walker::default());
    // A function that does not return is a kernel or a shader, before which there is nothing.
    let earlier = inherited(&code).filter(|_| function.returns).map(|row| (None, row));
    let own = operations(&code).filter(|&(at, _)| !only_invalidates(&code, at));
    let follow = |(at, row): (Option<usize>, &'static super::Row)| {
        let space = if matches!(row.counter, Counter::Lgkm | Counter::Ds) { Space::Lds } else { Space::Global };
        let mut found = Overtaking { at, space, by: BTreeSet::new(), outlasts: false };
        walker.walk(&code, at.unwrap_or(0), at.is_some(), &mut Follower(Pending::new(code.counters, row), &mut found));
        (!walker.is_spent(&code)).then_some(found)
    };
    earlier.chain(own.map(|(at, row)| (Some(at), row))).map(follow).collect()
}
