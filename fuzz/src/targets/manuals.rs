//! What `extract` reads: manuals as Markdown and as PDF, and Bifrost's XML.

#[path = "../../../spec-extract/tests/readers/typesetter.rs"]
mod typesetter;

use std::sync::LazyLock;

use waveproof_bifrost::{Table, text, xml};
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::{extract, read};

use super::{file, taken};
use crate::Target;

pub(super) const MARKDOWN: Target = Target {
    name: "markdown",
    seeds: || vec![file("spec-extract/tests/readers/fixtures/made-up.md").into()],
    run: manual,
};
pub(super) const PDF: Target = Target { name: "pdf", seeds: pdfs, run: manual };
pub(super) const XML: Target =
    Target { name: "xml", seeds: || vec![file("tests/fixtures/made-up.xml").into()], run: description };

/// A change to a compressed page would seldom get past the checksum, so one seed is plain.
fn pdfs() -> Vec<Vec<u8>> {
    let (compressed, mut plain) = (typesetter::manual().finish(), Vec::new());
    let mut document = lopdf::Document::load_mem(&compressed).expect("our own PDF");
    document.decompress();
    document.save_to(&mut plain).expect("room in memory");
    vec![compressed, plain]
}

fn manual(input: &[u8]) -> bool {
    static SOURCES: LazyLock<Sources> = LazyLock::new(|| Sources::builtin().expect("our own definitions"));
    taken(read(input)).map(|manual| taken(extract(&manual, &SOURCES))).is_some()
}

/// Encodes, decodes and prints an instruction of each entry.
pub(super) fn use_table(table: &Table) {
    for entry in table.entries().iter().take(8) {
        for (word, _) in entry.encodings.iter().take(2).filter_map(|encoding| table.specimen(entry, encoding)) {
            table.decode(entry.unit, word).map(|(entry, fields)| entry.print(&fields));
        }
    }
}

/// What is extracted must be a snapshot that can be read back.
fn description(input: &[u8]) -> bool {
    xml::is_xml(input);
    let Some(xml::Description { table, .. }) = taken(xml::read(input)) else { return false };
    use_table(&table);
    let files = text::render(&table);
    let again = text::parse(files.iter().map(|(name, text)| (name.as_str(), text.as_str())));
    assert_eq!(again.map(|table| text::render(&table)).map_err(|error| error.to_string()), Ok(files));
    true
}
