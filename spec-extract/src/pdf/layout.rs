//! Groups a page's text into headings, paragraphs, code and table rows, by font and position.
//!
//! The manuals are typeset in reading order, so runs are taken as they are drawn. Every table cell has a filled
//! background, which gives rows and columns. An entry's heading is a table of one row in bold.

use super::content::{Page, Rectangle, Run};
use super::fonts::Face;
use crate::document::{Block, Content, squeeze};
use crate::manual::{CodeLine, Position};

/// The share of the page's height, at the top and at the bottom, that holds the running header and footer.
const MARGIN: f32 = 0.06;
/// The smallest size of a section heading, in points. Prose has 10.
const HEADING_SIZE: f32 = 10.5;
/// The longest step between baselines within a paragraph, in ems.
const PARAGRAPH_STEP: f32 = 1.6;
/// The longest step between baselines within a code block, in ems: one blank line.
const CODE_STEP: f32 = 3.5;
/// The longest step in a code block that leaves no line blank.
const CODE_LINE_STEP: f32 = 2.2;

/// Runs on one baseline.
struct Line<'a>(&'a [&'a Run]);

impl Line<'_> {
    fn text(&self) -> String {
        let mut text = String::new();
        let mut end = f32::MAX;
        for run in self.0 {
            if run.left - end > 0.15 * run.size {
                text.push(' ');
            }
            text.push_str(&run.text);
            end = run.right;
        }
        text
    }

    /// The size of its largest text. Code within prose is set smaller.
    fn size(&self) -> f32 {
        self.0.iter().map(|run| run.size).fold(0.0, f32::max)
    }

    /// The face of all its words. Signs such as arrows come from a fallback font and do not count.
    fn face(&self) -> Face {
        let mut faces =
            self.0.iter().filter(|run| run.text.contains(|c: char| c.is_ascii_graphic())).map(|run| run.face);
        let first = faces.next().unwrap_or(self.0[0].face);
        if faces.all(|face| face == first) { first } else { Face::Plain }
    }
}

fn lines<'a>(runs: &'a [&'a Run]) -> impl Iterator<Item = Line<'a>> {
    // Superscripts and subscripts stay on their line.
    runs.chunk_by(|a, b| (a.baseline - b.baseline).abs() < 0.6 * a.size.max(b.size)).map(Line)
}

/// Appends the next line of a paragraph or a cell. A line may break after the hyphen within a word.
fn append(text: &mut String, line: &str) {
    if !text.is_empty() && (!text.ends_with('-') || text.ends_with(" -")) {
        text.push(' ');
    }
    text.push_str(&squeeze(line));
}

/// The line of text that was placed last.
#[derive(Clone, Copy)]
struct Above {
    page: u32,
    baseline: f32,
    size: f32,
    face: Face,
}

/// The blocks of the pages so far.
#[derive(Default)]
pub(super) struct Layout {
    blocks: Vec<Block>,
    above: Option<Above>,
}

impl Layout {
    pub(super) fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub(super) fn add_page(&mut self, number: u32, page: &Page) {
        let body = MARGIN * page.height..(1.0 - MARGIN) * page.height;
        let placed: Vec<(&Run, Option<Rectangle>)> = (page.runs.iter())
            .filter(|run| body.contains(&run.baseline) && !run.text.is_empty())
            .map(|run| (run, page.boxes.iter().rev().find(|cell| holds(cell, run) && is_cell(cell, page)).copied()))
            .collect();
        let same_row = |a: Option<Rectangle>, b: Option<Rectangle>| match (a, b) {
            (Some(a), Some(b)) => near(a.top, b.top),
            (a, b) => a.is_none() && b.is_none(),
        };
        for group in placed.chunk_by(|a, b| same_row(a.1, b.1)) {
            let runs: Vec<&Run> = group.iter().map(|&(run, _)| run).collect();
            match group[0].1 {
                Some(cell) => self.add_row(number, page, cell.top, &runs),
                None => lines(&runs).for_each(|line| self.add_line(number, &line)),
            }
        }
    }

    fn add_row(&mut self, number: u32, page: &Page, top: f32, runs: &[&Run]) {
        let mut boxes: Vec<&Rectangle> = page.boxes.iter().filter(|cell| near(cell.top, top)).collect();
        boxes.sort_by(|a, b| a.left.total_cmp(&b.left));
        let cells: Vec<String> = (boxes.iter())
            .map(|cell| {
                let runs: Vec<&Run> = runs.iter().copied().filter(|run| holds(cell, run)).collect();
                let mut text = String::new();
                lines(&runs).for_each(|line| append(&mut text, &line.text()));
                squeeze(&text)
            })
            .collect();
        let heading = match cells.as_slice() {
            [name, opcode] if Line(runs).face() == Face::Bold => {
                Content::instruction(&format!("{} {opcode}", name.replace(' ', "")))
            }
            _ => None,
        };
        self.blocks.push(Block { content: heading.unwrap_or(Content::Row(cells)), position: Position::Page(number) });
        self.above = None;
    }

    fn add_line(&mut self, page: u32, line: &Line<'_>) {
        let (baseline, size, face, text) = (line.0[0].baseline, line.size(), line.face(), line.text());
        let position = Position::Page(page);
        let above = self.above.replace(Above { page, baseline, size, face });
        // How far below the last line this one is, in ems; nothing if that was a table or on another page.
        let step = above.filter(|above| above.page == page).map(|above| (above.baseline - baseline) / size);
        let is_heading = face == Face::Bold && size >= HEADING_SIZE;
        let follows = step.is_some_and(|step| (0.0..PARAGRAPH_STEP).contains(&step));
        let same_style = above.is_some_and(|above| above.face == face && near(above.size, size));
        let code_line = |text: &str| CodeLine { text: text.trim_end().to_owned(), position };

        match self.blocks.last_mut().map(|block| &mut block.content) {
            Some(Content::Code(lines)) if face == Face::Code && step.is_none_or(|step| step < CODE_STEP) => {
                if step.is_some_and(|step| step > CODE_LINE_STEP) {
                    lines.push(code_line(""));
                }
                lines.push(code_line(&text));
            }
            Some(Content::Section { title, .. }) if is_heading && follows && same_style => append(title, &text),
            Some(Content::Paragraph(paragraph)) if follows && !is_heading && !text.starts_with(BULLETS) => {
                append(paragraph, &text);
            }
            _ if face == Face::Code => {
                self.blocks.push(Block { content: Content::Code(vec![code_line(&text)]), position })
            }
            _ => {
                let text = squeeze(text.trim_start_matches(BULLETS));
                let content = if is_heading { Content::heading(&text) } else { Content::Paragraph(text) };
                self.blocks.push(Block { content, position });
            }
        }
    }
}

const BULLETS: [char; 3] = ['•', '◦', '▪'];

fn near(a: f32, b: f32) -> bool {
    (a - b).abs() < 0.1
}

fn holds(cell: &Rectangle, run: &Run) -> bool {
    (cell.left..cell.right).contains(&(run.left + 0.5)) && (cell.bottom..cell.top).contains(&run.baseline)
}

/// Whether a filled rectangle is a table cell, which has another beside it, and not the shading of a page or a block.
fn is_cell(cell: &Rectangle, page: &Page) -> bool {
    let beside = |other: &Rectangle| near(other.left, cell.right) || near(other.right, cell.left);
    page.boxes.iter().any(|other| beside(other) && other.bottom < cell.top && other.top > cell.bottom)
}
