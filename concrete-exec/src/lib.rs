//! An emulator for AMD GPU waves and kernels. It knows the IR's primitives and no opcode.

pub mod reference;
mod wave;

pub use wave::Wave;
