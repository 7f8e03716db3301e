//! Checks that every paragraph of Notes has been read. Ours is a list of hashes; the text stays in the manuals.

use waveproof_pseudocode::fingerprint;

use super::Sources;
use super::rule::Kind;
use crate::Manual;

/// Conversions differ in spacing and punctuation, so only letters and digits count.
fn hash(paragraph: &str) -> String {
    let kept: String = paragraph.chars().filter(char::is_ascii_alphanumeric).collect();
    fingerprint(&format!("\"{}\"", kept.to_ascii_lowercase()))
}

/// The hash and the instruction of each paragraph of Notes that `notes.wp` lacks, and any `modelled_by` there that
/// names nothing.
pub fn unsorted_notes(sources: &Sources, manual: &Manual) -> Vec<String> {
    let notes = || sources.rules.iter().filter(|rule| rule.kind == Kind::Notes);
    let sorted: Vec<&str> = notes().flat_map(|rule| rule.words("paragraphs")).collect();
    let paragraphs =
        manual.instructions.iter().flat_map(|entry| entry.notes.iter().map(move |text| (entry, hash(text))));
    let unsorted = paragraphs.filter(|(_, hash)| !sorted.contains(&hash.as_str()));
    let exists = |label: &str| sources.rules.iter().any(|rule| rule.declaration.label == label);
    let dangling = notes().flat_map(|rule| rule.words("modelled_by")).filter(|label| !exists(label));
    let unsorted = unsorted.map(|(entry, hash)| format!("{hash}: Notes of {} at {}", entry.name, entry.position));
    unsorted.chain(dangling.map(|label| format!("{label} is not declared"))).collect()
}
