//! The one rule that takes four instructions. In wave64, the last of these may get stale values:
//!
//! ```text
//!  v_mov_b32 v0, 0       the first source
//!  s_mov_b64 exec, s[0:1]
//!  v_mov_b32 v1, 0       the latest source, with at most 2 VALU instructions since the first
//!  v_add_f32 v2, v0, v1  with at most 4 more before it
//! ```

use waveproof_semantics::Run;

use super::code::Code;
use super::kinds::{SALU, VALU};
use super::node::Node;
use super::pairs::Registers;
use super::walk::State;

const MAX_BETWEEN_SOURCES: u8 = 2;
const MAX_BEFORE_USE: u8 = 4;

/// The VALU instructions and the writes of EXEC on each path, as lists that share their beginnings. A path's
/// [`State::extra`] is one more than the position of its last entry, and its count is that of the VALU instructions.
#[derive(Default)]
pub(super) struct Trail(Vec<Entry>);

#[derive(Clone, Copy)]
struct Entry {
    /// The VALU instruction. Without one, the entry is a write of EXEC.
    valu: Option<usize>,
    has_changed_exec: bool,
    before: u32,
}

impl Trail {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    fn entry(&self, id: u32) -> Option<Entry> {
        self.0.get((id as usize).checked_sub(1)?).copied()
    }

    fn has_changed_exec(&self, state: State) -> bool {
        self.entry(state.extra).is_some_and(|last| last.has_changed_exec)
    }

    pub(super) fn is_too_long(&self, state: State) -> bool {
        state.count > MAX_BETWEEN_SOURCES + if self.has_changed_exec(state) { 1 + MAX_BEFORE_USE } else { 0 }
    }

    pub(super) fn pass(&mut self, at: usize, node: &Node<'_>, state: &mut State) {
        let valu = node.is(VALU).then_some(at);
        let changes_exec = node.is(SALU) && node.effects.writes().any(|run| Registers::Exec.has(run));
        // Several writes of EXEC in a row are as one, so a loop of scalar instructions adds nothing.
        if valu.is_some() || changes_exec && self.entry(state.extra).is_none_or(|last| last.valu.is_some()) {
            let has_changed_exec = changes_exec || self.has_changed_exec(*state);
            self.0.push(Entry { valu, has_changed_exec, before: state.extra });
            *state = State { count: state.count + u8::from(valu.is_some()), extra: self.0.len() as u32 };
        }
    }

    /// Whether a path from `first` to `user` has the pattern.
    pub(super) fn is_unforwarded(&self, code: &Code<'_>, first: &Node<'_>, user: &Node<'_>, state: State) -> bool {
        if !self.has_changed_exec(state) {
            return false;
        }
        let sources = user.effects.touches().iter().filter(|touch| touch.reads && touch.run.is_vector());
        let mut unwritten = Vec::from_iter(sources.map(|touch| touch.run));
        let mut writes_source = |node: &Node<'_>| {
            let is_written = |source: &mut Run| node.effects.writes().any(|run| run.shared(*source).is_some());
            unwritten.extract_if(.., is_written).count() > 0
        };
        // Going back: the VALU instructions after the latest source, and whether EXEC was written before that.
        let (mut valus, mut latest, mut is_split) = (0, None, false);
        for entry in std::iter::successors(self.entry(state.extra), |entry| self.entry(entry.before)) {
            match entry.valu {
                None => is_split |= latest.is_some(),
                Some(at) => {
                    latest = latest.or(writes_source(&code.nodes[at]).then_some(valus));
                    valus += 1;
                }
            }
        }
        let is_close = |after: u8| after <= MAX_BEFORE_USE && valus - after - 1 <= MAX_BETWEEN_SOURCES;
        is_split && latest.is_some_and(is_close) && writes_source(first)
    }
}
