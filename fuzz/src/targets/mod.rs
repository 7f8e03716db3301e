//! The list of targets, and what they share.

mod code;
mod languages;
mod launch;
mod llvm;
mod manuals;
mod snapshots;

use waveproof_semantics::text::decode as text;

use crate::Target;

/// Every target.
pub const TARGETS: [Target; 12] = [
    code::ASSEMBLY,
    code::DECODER,
    code::ELF,
    languages::RULES,
    languages::PSEUDOCODE,
    launch::LAUNCH,
    llvm::IR,
    llvm::MIR,
    manuals::MARKDOWN,
    manuals::PDF,
    manuals::XML,
    snapshots::SNAPSHOT,
];

/// A file of the repository.
fn file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).expect(path)
}

/// The GPU that an input's first byte chooses, and the rest of the input.
fn on_a_gpu(input: &[u8]) -> (waveproof_semantics::Target, &[u8]) {
    let (first, rest) = input.split_first().unwrap_or((&0, &[]));
    let all = Vec::from_iter(waveproof_semantics::Target::all());
    (all[usize::from(*first) % all.len()], rest)
}

/// An input for the GPU at this place among all.
fn for_gpu(place: usize, input: impl AsRef<[u8]>) -> Vec<u8> {
    [&[place as u8], input.as_ref()].concat()
}

/// Whether something was taken. An error is put into words, since that can go wrong too.
fn taken<T>(result: Result<T, impl ToString>) -> Option<T> {
    result.map_err(|error| assert!(!error.to_string().is_empty())).ok()
}
