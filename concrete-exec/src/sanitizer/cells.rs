//! Who last read and wrote each part of a memory.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::order::Stamp;

const PAGE_BYTES: u64 = 4096;
/// So many cells take 4 GiB.
const MAX_CELLS: usize = 1 << 27;

/// The accesses to some bytes that a later one may race with.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub(super) write: Stamp,
    /// Accesses by two different waves, if there were so many. Whichever wave comes next differs from one of them.
    pub(super) others: [Stamp; 2],
    /// A bit for each wave that has written what is there now, of the workgroup that made `write`.
    pub(super) writers: u32,
    /// Whether the bytes had another value for an access that no barrier separates from `write`.
    pub(super) has_varied: bool,
}

/// A page's cells are as wide as the narrowest access to it, and at most a dword.
pub(super) struct Page {
    /// The logarithm of a cell's size.
    shift: u32,
    pub(super) cells: Vec<Cell>,
    /// A bit for each cell that two workgroups have read and none has written. More loads tell nothing new about it.
    settled: Vec<u64>,
}

impl Page {
    fn split(&mut self, shift: u32) {
        let parts = 1 << (self.shift - shift);
        self.cells = self.cells.iter().flat_map(|&cell| std::iter::repeat_n(cell, parts)).collect();
        (self.shift, self.settled) = (shift, vec![0; self.cells.len() / 64]);
    }

    /// The cells of some bytes that start in this page, as far as it goes.
    #[inline(always)]
    fn covering(&self, bytes: &Range<u64>) -> Range<usize> {
        let start = bytes.start % PAGE_BYTES;
        let end = (start + (bytes.end - bytes.start)).min(PAGE_BYTES);
        (start >> self.shift) as usize..((end - 1) >> self.shift) as usize + 1
    }

    #[inline(always)]
    fn is_settled(&self, Range { start, end }: Range<usize>) -> bool {
        let (first, last) = (start / 64, (end - 1) / 64);
        let wanted = |word| {
            let from = if word == first { u64::MAX << (start % 64) } else { u64::MAX };
            from & if word == last { u64::MAX >> (63 - (end - 1) % 64) } else { u64::MAX }
        };
        (first..last + 1).all(|word| !self.settled[word] & wanted(word) == 0)
    }

    #[inline(always)]
    pub(super) fn settle(&mut self, cell: usize, is_settled: bool) {
        let word = &mut self.settled[cell / 64];
        *word = *word & !(1 << (cell % 64)) | u64::from(is_settled) << (cell % 64);
    }
}

/// The cells of an address space. A page gets them when it is first touched.
pub(super) struct Cells {
    pages: Vec<Page>,
    numbers: FxHashMap<u64, usize>,
    /// The page that was last asked for, and its place in `pages`.
    latest: (u64, usize),
    count: usize,
}

impl Cells {
    pub(super) fn new() -> Cells {
        Cells { pages: Vec::new(), numbers: FxHashMap::default(), latest: (u64::MAX, 0), count: 0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.count > MAX_CELLS
    }

    #[inline(never)]
    fn look_up(&mut self, page: u64) {
        const DWORDS: usize = PAGE_BYTES as usize / 4;
        let number = *self.numbers.entry(page).or_insert_with(|| {
            self.pages.push(Page { shift: 2, cells: vec![Cell::default(); DWORDS], settled: vec![0; DWORDS / 64] });
            self.count += DWORDS;
            self.pages.len() - 1
        });
        self.latest = (page, number);
    }

    #[inline(always)]
    fn page(&mut self, address: u64) -> &mut Page {
        if self.latest.0 != address / PAGE_BYTES {
            self.look_up(address / PAGE_BYTES);
        }
        &mut self.pages[self.latest.1]
    }

    /// Whether all of some bytes are settled. It gives up on more than a few pages.
    #[inline]
    pub(super) fn are_settled(&mut self, mut bytes: Range<u64>) -> bool {
        let is_short = bytes.end - bytes.start <= 8 * PAGE_BYTES && !self.is_full();
        while is_short && !bytes.is_empty() {
            let page = self.page(bytes.start);
            if !page.is_settled(page.covering(&bytes)) {
                return false;
            }
            bytes.start = (bytes.start | (PAGE_BYTES - 1)) + 1;
        }
        is_short
    }

    /// Visits the cells of exactly these bytes, each with its page, its place there and its address. A load passes
    /// over those that are settled.
    #[inline(always)]
    pub(super) fn visit(&mut self, mut bytes: Range<u64>, is_load: bool, mut visit: impl FnMut(&mut Page, usize, u64)) {
        let shift = (bytes.start | bytes.end | 4).trailing_zeros();
        while !bytes.is_empty() && !self.is_full() {
            let (known, base) = (self.page(bytes.start).cells.len(), bytes.start & !(PAGE_BYTES - 1));
            let page = &mut self.pages[self.latest.1];
            if shift < page.shift {
                page.split(shift);
                self.count += page.cells.len() - known;
            }
            for cell in page.covering(&bytes) {
                if !is_load || page.settled[cell / 64] >> (cell % 64) & 1 == 0 {
                    visit(page, cell, base + ((cell as u64) << page.shift));
                }
            }
            bytes.start = base.saturating_add(PAGE_BYTES);
        }
    }
}
