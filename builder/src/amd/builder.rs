//! Records instructions, labels and temporaries.

use std::cell::RefCell;
use std::panic::Location;

use waveproof_semantics::{Feature, Target};

use super::allocate::Temporary;
use super::inst::Emitted;
use super::operand::{File, Item, Outcome, Raw, Reg};
use super::{Agpr, Mask, Register, Sgpr, Vgpr};
use crate::error::Caller;
use crate::sequence::Sequence;
use crate::{Cursor, ErrorKind, Position};

/// A place to branch to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub(super) owner: u32,
    pub(super) number: u32,
}

/// An instruction as it was asked for.
#[derive(Clone, Debug, Default)]
pub(super) struct Step {
    pub(super) name: &'static str,
    pub(super) arguments: Vec<Raw>,
    pub(super) modifiers: Vec<(&'static str, i64)>,
    pub(super) long: bool,
    pub(super) returning: bool,
    /// If a helper emitted it among others, a number that is the same for all of those.
    pub(super) plan: Option<usize>,
    /// What was wrong with a modifier's constructor.
    pub(super) wrong: Option<&'static str>,
}

impl Step {
    pub(super) fn new(name: &'static str, arguments: &[Raw]) -> Step {
        Step { name, arguments: arguments.to_vec(), ..Step::default() }
    }

    pub(super) fn regs(&self) -> impl Iterator<Item = Reg> {
        self.arguments.iter().flat_map(Raw::regs)
    }
}

#[derive(Debug)]
pub(super) enum Entry {
    Step(Step),
    Label(Label),
    /// The position of a helper that had nothing to emit.
    Nothing,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) sequence: Sequence<Entry>,
    pub(super) temporaries: Vec<Temporary>,
    pub(super) reserved: Vec<Reg>,
    labels: u32,
    pub(super) plans: usize,
}

/// Builds code for one target, with the instructions that are alike on RDNA3 to RDNA4, CDNA3 and CDNA4,
/// and the helpers. On another architecture, one that it lacks is an error when the code is finished.
///
/// The builder of each architecture dereferences to this, so a function that takes a `&Builder` serves them all. Every
/// method takes `&self`, so that calls can be nested.
#[derive(Debug)]
pub struct Builder {
    target: Target,
    pub(super) state: RefCell<State>,
}

impl Builder {
    /// An empty builder.
    pub fn new(target: impl Into<Target>) -> Self {
        let state =
            State { sequence: Sequence::default(), temporaries: Vec::new(), reserved: Vec::new(), labels: 0, plans: 0 };
        Builder { target: target.into(), state: RefCell::new(state) }
    }

    /// The architecture and the wave size.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Moves the place where instructions are inserted.
    #[track_caller]
    pub fn set_cursor(&self, cursor: Cursor) {
        self.state.borrow_mut().sequence.set_cursor(cursor, Location::caller());
    }

    /// A label that is not yet bound.
    pub fn label(&self) -> Label {
        let mut state = self.state.borrow_mut();
        state.labels += 1;
        Label { owner: state.sequence.owner, number: state.labels - 1 }
    }

    /// Puts a label at the cursor.
    #[track_caller]
    pub fn bind(&self, label: Label) -> Position {
        self.state.borrow_mut().sequence.insert(Entry::Label(label), Location::caller())
    }

    /// A fresh VGPR.
    #[track_caller]
    pub fn vgpr(&self) -> Vgpr {
        self.vgprs()
    }

    /// A fresh SGPR.
    #[track_caller]
    pub fn sgpr(&self) -> Sgpr {
        self.sgprs()
    }

    /// `N` fresh, consecutive VGPRs.
    #[track_caller]
    pub fn vgprs<const N: u8>(&self) -> Vgpr<N> {
        self.like(super::vgprs::<N>(0).0)
    }

    /// `N` fresh, consecutive SGPRs.
    #[track_caller]
    pub fn sgprs<const N: u8>(&self) -> Sgpr<N> {
        self.like(super::sgprs::<N>(0).0)
    }

    /// `N` fresh, consecutive AGPRs.
    #[track_caller]
    pub fn agprs<const N: u8>(&self) -> Agpr<N> {
        self.like(super::agprs::<N>(0).0)
    }

    /// A fresh lane mask.
    #[track_caller]
    pub fn mask(&self) -> Mask {
        self.like(super::mask(0).0)
    }

    /// Promises that the code that is appended from now on does not need a temporary, so that a later one of its class
    /// and width may have its registers. A part of a temporary, or a named register, is not released.
    pub fn release(&self, temporary: impl Register) {
        let (reg, mut state) = (self.settle(temporary.raw(), Location::caller()).reg(), self.state.borrow_mut());
        if let Some(Reg { temporary: Some((owner, number)), dwords, .. }) = reg
            && owner == state.sequence.owner
        {
            let temporary = &mut state.temporaries[number as usize];
            temporary.released |= dwords == temporary.dwords;
        }
    }

    /// Keeps temporaries out of registers that the code does not name.
    pub fn reserve(&self, registers: impl Register) {
        let reg = self.settle(registers.raw(), Location::caller()).reg();
        self.state.borrow_mut().reserved.extend(reg);
    }

    /// When a [`Kernel`](super::Kernel) starts, the register with its workgroup's position along x.
    pub fn workgroup_id_x(&self) -> Sgpr {
        if self.target.arch().has(Feature::ArchitectedIds) { super::ttmp(9) } else { super::s(2) }
    }

    #[track_caller]
    fn like<R: Outcome>(&self, model: Reg) -> R {
        R::from_reg(
            self.settle(Item::Fresh(model.file, model.dwords).into(), Location::caller()).reg().unwrap_or(model),
        )
    }

    /// Gives a mask its width, and makes a temporary that is asked for.
    pub(super) fn settle(&self, raw: Raw, caller: Caller) -> Raw {
        let sized = |dwords| if dwords == Reg::MASK { self.target.wave().lanes() as u8 / 32 } else { dwords };
        let item = match raw.item {
            Item::Register(reg) => Item::Register(Reg { dwords: sized(reg.dwords), ..reg }),
            Item::Fresh(file, dwords) => Item::Register(self.state.borrow_mut().fresh(file, sized(dwords), caller)),
            other => other,
        };
        Raw { item, ..raw }
    }

    /// What every generated method does.
    #[track_caller]
    pub(crate) fn emit(&self, name: &'static str, arguments: &[Raw]) -> Emitted<'_> {
        let (caller, mut step) = (Location::caller(), Step::new(name, arguments));
        step.arguments.iter_mut().for_each(|raw| *raw = self.settle(*raw, caller));
        let results = results(&step.arguments);
        let position = self.state.borrow_mut().sequence.insert(Entry::Step(step), caller);
        Emitted { builder: self, position, results }
    }

    pub(super) fn edit(&self, position: Position, change: impl FnOnce(&mut Step)) {
        if let Entry::Step(step) = self.state.borrow_mut().sequence.get_mut(position) {
            change(step);
        }
    }

    pub(super) fn modify(&self, position: Position, name: &'static str, value: i64) {
        self.edit(position, |step| step.modifiers.push((name, value)));
    }

    pub(super) fn refuse(&self, caller: Caller, cause: &str) {
        self.state.borrow_mut().sequence.fail(ErrorKind::Illegal.at(caller, cause));
    }
}

/// The registers of the first two operands, which are the destinations if there are any.
pub(super) fn results(arguments: &[Raw]) -> [Reg; 2] {
    [0, 1].map(|index| arguments.get(index).and_then(Raw::reg).unwrap_or(Reg::named(File::Null, 0, 1)))
}
