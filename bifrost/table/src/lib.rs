//! The instruction words of Arm's Mali Bifrost GPUs: their table, its snapshots, and the encoder and the decoder.
//!
//! The table says how instructions are encoded and not what they do, so nothing here is lifted to the IR.

mod codec;
mod condition;
#[cfg(feature = "tools")]
mod describe;
mod entry;
mod table;
pub mod text;
#[cfg(feature = "tools")]
pub mod xml;

use std::sync::LazyLock;

pub use codec::{Choose, Encoded, Fields};
pub use condition::{Condition, ORDERING};
#[cfg(feature = "tools")]
pub use describe::{Description, NoSuchEntry, describe};
pub use entry::{Choice, Derived, Encoding, Entry, Immediate, Modifier, Rewrite, Source, Swap, Unit};
pub use table::Table;

/// The name on the command line and of the folder of snapshots.
pub const NAME: &str = "bifrost";

/// The table in the built-in snapshots.
pub fn table() -> &'static Table {
    static PARSED: LazyLock<Table> = LazyLock::new(|| {
        // The files are part of the build, and a test parses them.
        text::parse(waveproof_snapshots::folder(NAME).iter().copied())
            .unwrap_or_else(|error| panic!("broken snapshot: {error}"))
    });
    &PARSED
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_every_entry_and_renders_as_its_files() {
        assert_eq!(table().entries().len(), 362);
        for (name, text) in text::render(table()) {
            let (_, file) = waveproof_snapshots::folder(NAME)
                .iter()
                .find(|(other, _)| *other == name)
                .expect("a file for each unit");
            assert!(file.replace('\r', "").trim_end().ends_with(text.trim_end()), "bifrost/{name} differs");
        }
        let error = text::parse([("add.snap", "+X\n  src at=far\n")]).unwrap_err();
        assert_eq!(error.to_string(), "bifrost/add.snap:2: `src at=far` is no line of an entry");
    }
}
