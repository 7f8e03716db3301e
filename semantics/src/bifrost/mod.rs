//! The instruction words of Arm's Mali Bifrost GPUs: their table, its snapshots, and the encoder and the decoder.
//!
//! The table says how instructions are encoded and not what they do, so nothing here is lifted to the IR.

mod codec;
mod condition;
mod entry;
mod table;
pub mod text;

pub use codec::{Choose, Encoded, Fields};
pub use condition::{Condition, ORDERING};
pub use entry::{Choice, Derived, Encoding, Entry, Immediate, Modifier, Rewrite, Source, Swap, Unit};
pub use table::Table;

/// The name on the command line and of the folder of snapshots.
pub const NAME: &str = "bifrost";
