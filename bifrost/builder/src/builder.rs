//! Records instructions and hands out temporaries.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::panic::Location;

use crate::instruction::Place;
use crate::{Instruction, Operand, Register};
use waveproof_builder::internals::Sequence;
use waveproof_builder::{Cursor, Error, ErrorKind, Position};

/// What the elements of an operation are. An instruction for any integer, such as `ICMP.i32`, suits both kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// Floats.
    Float,
    /// Signed integers.
    Signed,
    /// Unsigned integers.
    Unsigned,
}

/// Which instruction a method emits.
#[derive(Clone, Copy)]
pub(super) enum Name {
    Exact(&'static str),
    /// The first of these, each with its type's letter and its elements' bits, that has this type and size and takes
    /// the modifiers.
    Among(&'static [(&'static str, char, u32)], Option<Type>, u32),
}

/// Builds a list of instructions. Every method takes `&self`, so that calls can be nested.
///
/// An instruction with a result has two methods: `fadd_f32` writes a fresh temporary, and `fadd_f32_to` a given
/// destination. Those without a type in their name, such as `fadd`, choose by their first arguments.
#[derive(Debug)]
pub struct Builder {
    sequence: RefCell<Sequence<Instruction>>,
    temporaries: Cell<u32>,
}

impl Default for Builder {
    fn default() -> Self {
        Builder::new()
    }
}

impl Builder {
    /// An empty builder.
    pub fn new() -> Self {
        Builder { sequence: RefCell::new(Sequence::default()), temporaries: Cell::new(0) }
    }

    /// Moves the place where instructions are inserted.
    #[track_caller]
    pub fn set_cursor(&self, cursor: Cursor) {
        self.sequence.borrow_mut().set_cursor(cursor, Location::caller());
    }

    /// A fresh temporary. Temporaries are numbered, and are not given registers.
    pub fn temporary(&self) -> Register {
        let number = self.temporaries.replace(self.temporaries.get() + 1);
        Register(Place::Temporary { owner: self.sequence.borrow().owner, number })
    }

    pub(super) fn temporaries(&self, count: usize) -> Vec<Register> {
        (0..count).map(|_| self.temporary()).collect()
    }

    /// The instructions so far, or the first mistake: each must be a pseudo-instruction or have a word on some unit.
    pub fn finish(&self) -> Result<Vec<Instruction>, Error> {
        let sequence = self.sequence.borrow();
        let checked =
            |(instruction, _): &(Instruction, _)| instruction.check(sequence.owner).map(|()| instruction.clone());
        sequence.items()?.into_iter().map(checked).collect()
    }

    /// What every generated method does.
    #[track_caller]
    pub(super) fn emit<R>(
        &self,
        name: Name,
        destinations: Vec<Register>,
        sources: &[Operand],
        modifiers: &[(&'static str, &'static str)],
        immediates: &[(&'static str, u32)],
    ) -> Inst<'_, R> {
        let caller = Location::caller();
        let named = |name| Instruction::new(name, &destinations, sources, (modifiers, immediates), caller);
        let mut sequence = self.sequence.borrow_mut();
        let instruction = match name {
            Name::Exact(name) => named(name),
            Name::Among(variants, ty, bits) => {
                let letters = ty.map(|ty| ["f", "si", "ui"][ty as usize]);
                let sized = variants
                    .iter()
                    .filter(|(_, letter, size)| *size == bits && letters.is_none_or(|all| all.contains(*letter)));
                sized.map(|(name, ..)| named(name)).find(Instruction::knows_its_modifiers).unwrap_or_else(|| {
                    let names: Vec<&str> = variants.iter().map(|(name, ..)| *name).collect();
                    let ty = ty.map_or(String::new(), |ty| format!("{ty:?} ").to_lowercase());
                    let with: String = modifiers.iter().map(|(name, value)| format!(" with {name}={value}")).collect();
                    let cause = format!("none of {} takes {ty}elements of {bits} bits{with}", names.join(", "));
                    sequence.fail(ErrorKind::NoVariant.at(caller, cause));
                    named(names[0])
                })
            }
        };
        Inst { builder: self, position: sequence.insert(instruction, caller), result: PhantomData }
    }
}

/// An instruction that has been emitted, on which modifiers chain. If `R` is [`Register`], it is its first result as
/// an operand.
#[derive(Clone, Copy, Debug)]
pub struct Inst<'b, R> {
    builder: &'b Builder,
    position: Position,
    result: PhantomData<R>,
}

impl<R> Inst<'_, R> {
    fn with<T>(&self, change: impl FnOnce(&mut Instruction) -> T) -> T {
        change(self.builder.sequence.borrow_mut().get_mut(self.position))
    }

    pub(super) fn modifier(self, name: &'static str, value: &'static str) -> Self {
        self.with(|instruction| instruction.modifiers.insert(name, value));
        self
    }

    pub(super) fn immediate(self, name: &'static str, value: u32) -> Self {
        self.with(|instruction| instruction.immediates.insert(name, value));
        self
    }

    /// Where it is, for a [`Cursor`].
    pub fn position(self) -> Position {
        self.position
    }

    /// All its destinations.
    pub fn results(self) -> Vec<Register> {
        self.with(|instruction| instruction.destinations().to_vec())
    }
}

impl Inst<'_, Register> {
    /// Its first destination.
    pub fn result(self) -> Register {
        self.with(|instruction| instruction.destinations()[0])
    }
}

impl From<Inst<'_, Register>> for Register {
    fn from(inst: Inst<'_, Register>) -> Register {
        inst.result()
    }
}

impl From<Inst<'_, Register>> for Operand {
    fn from(inst: Inst<'_, Register>) -> Operand {
        inst.result().into()
    }
}
