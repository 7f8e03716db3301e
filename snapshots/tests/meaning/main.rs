//! What the snapshots mean, run on the reference interpreter and compared with the host and with outside data.

mod chapters;
mod division;
mod every_opcode;
mod examples;
mod floats;
mod generations;
mod integers;
mod lanes;
mod machine;
mod matrices;
mod memory;
mod products;
mod vectors;

use std::path::{Path, PathBuf};

/// A file of the outside data, or `None` after saying that the test is skipped.
fn data(file: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("WAVEPROOF_DATA");
    if folder.is_none() {
        eprintln!("skipped: WAVEPROOF_DATA is not set");
    }
    Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder?).join(file))
}
