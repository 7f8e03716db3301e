//! The typed IR that both back ends consume.
//!
//! A [`Graph`] is a hash-consed DAG of [`Node`]s. Arguments precede their users, so id order is a valid order of
//! evaluation, memory operations included. Every value has an exact [`Type`], and is either uniform or per lane.

mod approx;
mod build;
mod dot;
mod eval;
mod fold;
mod graph;
mod idioms;
mod op;
mod opaque;
mod reg;
mod softfloat;
mod types;

pub use approx::Approx;
pub use dot::{Adder, Decoded, Dot, Factor, Row, Tile};
pub(crate) use graph::Unknown;
pub use graph::{Expansion, Graph, Node, Value};
pub use op::{Access, Class, Op, Space};
pub use reg::{HwReg, Reg};
pub use types::{FloatFormat, Rounding, Type, mask, sign_extend};

#[cfg(test)]
mod tests;
