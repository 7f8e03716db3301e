//! An emitted instruction, as a handle for its modifiers, its results and its position.

use std::marker::PhantomData;
use std::ops::{Deref, Neg};

use super::operand::{Outcome, Raw, Reg};
use super::{Builder, In, Operand, Out, Register};
use crate::Position;

/// Which modifiers an [`Inst`] has.
pub mod kind {
    /// None: a scalar instruction, half of a dual issue, or what a helper emitted.
    #[derive(Clone, Copy, Debug)]
    pub enum Plain {}
    /// Those of the vector ALU.
    #[derive(Clone, Copy, Debug)]
    pub enum Alu {}
    /// Those of memory, images and exports.
    #[derive(Clone, Copy, Debug)]
    pub enum Memory {}
}

/// An instruction that has been emitted, with the result `R` and the second result `C`. As an operand it is its result.
#[derive(Clone, Copy)]
pub struct Inst<'b, K, R = (), C = ()> {
    pub(super) builder: &'b Builder,
    pub(super) position: Position,
    results: (R, C),
    kind: PhantomData<K>,
}

/// An [`Inst`] before it has its types, so that the code that emits is compiled once.
pub(crate) struct Emitted<'b> {
    pub(super) builder: &'b Builder,
    pub(super) position: Position,
    pub(super) results: [Reg; 2],
}

impl<'b> Emitted<'b> {
    pub(crate) fn typed<K, R: Outcome, C: Outcome>(self) -> Inst<'b, K, R, C> {
        let Emitted { builder, position, results: [first, second] } = self;
        Inst { builder, position, results: (R::from_reg(first), C::from_reg(second)), kind: PhantomData }
    }
}

impl<K, R, C> Inst<'_, K, R, C> {
    /// The destination.
    pub fn result(self) -> R {
        self.results.0
    }

    /// The second destination: a carry, or the mask of `v_div_scale_f32`.
    pub fn carry(self) -> C {
        self.results.1
    }

    /// Where it is, for a [`Cursor`](crate::Cursor).
    pub fn position(self) -> Position {
        self.position
    }
}

impl<K, R: std::fmt::Debug, C: std::fmt::Debug> std::fmt::Debug for Inst<'_, K, R, C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Inst").field("position", &self.position).field("results", &self.results).finish()
    }
}

impl<K, R, C> Deref for Inst<'_, K, R, C> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.results.0
    }
}

impl<K, R: Neg, C> Neg for Inst<'_, K, R, C> {
    type Output = R::Output;

    fn neg(self) -> R::Output {
        -self.result()
    }
}

impl<K: Copy, R: Operand, C: Copy> Operand for Inst<'_, K, R, C> {
    fn raw(self) -> Raw {
        self.result().raw()
    }
}

impl<Class, K: Copy, R: In<Class>, C: Copy> In<Class> for Inst<'_, K, R, C> {}

impl<Class, K: Copy, R: Out<Class>, C: Copy> Out<Class> for Inst<'_, K, R, C> {
    type Result = R::Result;

    fn place(self) -> Raw {
        self.result().place()
    }
}

impl<K: Copy, R: Register, C: Copy> Register for Inst<'_, K, R, C> {
    type Plain = R::Plain;
    type Source = R::Source;
}
