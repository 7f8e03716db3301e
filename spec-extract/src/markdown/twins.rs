//! Fills an entry's gaps from its twin.
//!
//! An operation with two encodings has two entries of one name, such as VOP2 and VOP3, or the halves of a dual issue.
//! The PDFs print the same pseudocode, notes and examples under both, and a conversion seldom loses both copies.

use std::collections::HashMap;

use crate::manual::{BlockOrigin, Entry, NotesOrigin};

pub(super) fn restore(entries: &mut [Entry]) {
    let mut first_of_name: HashMap<String, usize> = HashMap::new();
    for index in 0..entries.len() {
        let first = *first_of_name.entry(entries[index].name.clone()).or_insert(index);
        if let Ok([first, second]) = entries.get_disjoint_mut([first, index]) {
            fill(first, second);
            fill(second, first);
        }
    }
}

/// Gives the entry the pseudocode of another.
pub(super) fn take_block(entry: &mut Entry, twin: &Entry) {
    entry.pseudocode.clone_from(&twin.pseudocode);
    entry.block_origin = BlockOrigin::Twin { format: twin.format.clone(), name: twin.name.clone() };
}

fn fill(entry: &mut Entry, twin: &Entry) {
    if entry.pseudocode.is_empty() && !twin.pseudocode.is_empty() {
        take_block(entry, twin);
    }
    if entry.notes.is_empty() && twin.notes_origin == NotesOrigin::Lost {
        entry.notes_origin = NotesOrigin::Lost;
    }
    if entry.examples.len() < twin.examples.len() {
        entry.examples.clone_from(&twin.examples);
    }
    // The two may be cut into paragraphs at different places, so each is looked for in the other's whole text.
    let absent = |notes: &[String], other: &[String]| -> Vec<String> {
        let other = other.concat().replace(' ', "");
        notes.iter().filter(|note| !other.contains(&note.replace(' ', ""))).cloned().collect()
    };
    if !absent(&twin.notes, &entry.notes).is_empty() {
        entry.notes = [twin.notes.clone(), absent(&entry.notes, &twin.notes)].concat();
        entry.notes_origin = NotesOrigin::Twin;
        // Notes that lost their heading along with the block before them were taken for description.
        entry.description.retain(|paragraph| !twin.notes.contains(paragraph));
    }
}
