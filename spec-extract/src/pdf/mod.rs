//! The reader for AMD's PDFs.
//!
//! ```text
//! content streams ── content ──► runs of text, shaded boxes ── layout ──► blocks ── document ──► Manual
//! ```

mod content;
mod fonts;
mod layout;

use std::collections::BTreeMap;

use lopdf::{Document, LoadOptions, ObjectId};

use crate::ReadError;
use crate::document::{self, Title};
use crate::manual::{Manual, SourceKind};

/// The most that one stream may inflate to. The largest page of a manual takes well under a megabyte.
const STREAM_LIMIT: usize = 16 << 20;

/// How far from the end of a whole PDF its end marker may be.
const TRAILER_BYTES: usize = 1024;

pub(crate) fn read(bytes: &[u8]) -> Result<Manual, ReadError> {
    // lopdf would rebuild the index of a file that was cut short, and so hide the pages that are gone.
    if !bytes[bytes.len().saturating_sub(TRAILER_BYTES)..].windows(5).any(|window| window == b"%%EOF") {
        return Err(ReadError::DamagedPdf("it has no end marker".into()));
    }
    let pdf = Document::load_mem_with_options(bytes, LoadOptions::with_max_decompressed_size(STREAM_LIMIT))
        .map_err(|error| ReadError::DamagedPdf(error.to_string()))?;

    let mut fonts = fonts::Fonts::new(&pdf);
    let mut layout = layout::Layout::default();
    let mut title = None;
    for (number, id) in pages(&pdf)? {
        let page = content::page(&pdf, id, &mut fonts)
            .map_err(|error| ReadError::DamagedPdf(format!("page {number}: {error}")))?;
        layout.add_page(number, &page);
        // A foreign file is refused on its first page with text, however long it is.
        if title.is_none() && !layout.blocks().is_empty() {
            title = Some(Title::find(layout.blocks())?);
        }
    }
    document::assemble(title.ok_or(ReadError::NotAManual)?, layout.blocks(), SourceKind::Pdf)
}

/// The pages by number. lopdf passes over one whose type is garbled, so they are counted.
fn pages(pdf: &Document) -> Result<BTreeMap<u32, ObjectId>, ReadError> {
    let count = || pdf.get_dict_in_dict(pdf.catalog()?, b"Pages")?.get_deref(b"Count", pdf)?.as_i64();
    let count = count().map_err(|error| ReadError::DamagedPdf(format!("its list of pages: {error}")))?;
    let pages = pdf.get_pages();
    if usize::try_from(count) != Ok(pages.len()) {
        return Err(ReadError::DamagedPdf(format!("{} of its {count} pages can be read", pages.len())));
    }
    Ok(pages)
}
