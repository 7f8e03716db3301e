//! A list that grows at a cursor and keeps the first mistake, which is what every builder is underneath.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::error::Caller;
use crate::{Error, ErrorKind};

/// Where an instruction is, or the run of them that a helper emitted. It stays valid whatever is inserted later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    owner: u32,
    first: usize,
    last: usize,
}

impl Position {
    /// The run from this position to a later one.
    #[cfg(feature = "amd")]
    pub(crate) fn through(self, later: Position) -> Position {
        Position { last: later.last, ..self }
    }
}

/// Where a builder inserts. Instructions that are emitted at one cursor stay in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cursor {
    /// Before everything so far.
    Start,
    /// After everything so far. A new builder inserts here.
    End,
    /// Just before an instruction.
    Before(Position),
    /// Just after an instruction.
    After(Position),
}

/// What a builder has been asked to emit.
#[derive(Debug)]
pub struct Sequence<T> {
    /// Tells this builder's handles from another's.
    pub owner: u32,
    /// In the order of the calls.
    items: Vec<(T, Caller)>,
    /// Indices of `items`, in the order of the code.
    order: Vec<usize>,
    cursor: usize,
    mistake: Option<Error>,
}

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        static OWNERS: AtomicU32 = AtomicU32::new(0);
        let owner = OWNERS.fetch_add(1, Ordering::Relaxed);
        Sequence { owner, items: Vec::new(), order: Vec::new(), cursor: 0, mistake: None }
    }
}

impl<T> Sequence<T> {
    /// Adds an item at the cursor.
    pub fn insert(&mut self, item: T, caller: Caller) -> Position {
        let index = self.items.len();
        self.items.push((item, caller));
        self.order.insert(self.cursor, index);
        self.cursor += 1;
        Position { owner: self.owner, first: index, last: index }
    }

    /// The item at one of this sequence's own positions.
    pub fn get_mut(&mut self, position: Position) -> &mut T {
        &mut self.items[position.last].0
    }

    /// Moves the cursor.
    pub fn set_cursor(&mut self, cursor: Cursor, caller: Caller) {
        let find = |index| self.order.iter().rposition(|&other| other == index).unwrap_or(0);
        self.cursor = match cursor {
            Cursor::Start => 0,
            Cursor::End => self.order.len(),
            Cursor::Before(position) if position.owner == self.owner => find(position.first),
            Cursor::After(position) if position.owner == self.owner => find(position.last) + 1,
            _ => return self.fail(ErrorKind::Foreign.at(caller, "the position is in another builder")),
        };
    }

    #[cfg(feature = "amd")]
    pub(crate) fn is_at_end(&self) -> bool {
        self.cursor == self.order.len()
    }

    /// Notes a mistake, unless there has been one.
    pub fn fail(&mut self, mistake: Error) {
        self.mistake.get_or_insert(mistake);
    }

    /// The items in the order of the code, unless a call has failed.
    pub fn items(&self) -> Result<Vec<&(T, Caller)>, Error> {
        self.mistake.clone().map_or_else(|| Ok(self.order.iter().map(|&index| &self.items[index]).collect()), Err)
    }
}
