//! The primitives against independent implementations, and the simplifier against the primitives.

mod floats;
mod simplifier;
