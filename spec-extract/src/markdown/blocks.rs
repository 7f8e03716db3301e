//! Turns Markdown into blocks.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::document::{Block, Content, squeeze};
use crate::manual::{CodeLine, Position};

/// The blocks of a Markdown text, each with its line.
pub(super) fn parse(source: &str) -> Vec<Block> {
    // One conversion has no blank lines, without which a table runs on into the text after it, and a caption
    // becomes the end of what is before it.
    let (mut spaced, mut line_ends, mut in_table) = (String::new(), Vec::new(), false);
    for line in source.split_inclusive('\n') {
        let was_in_table = std::mem::replace(&mut in_table, line.starts_with("| ") || line.starts_with("|-"));
        if was_in_table && !in_table || line.starts_with("*Table ") {
            spaced.push('\n');
        }
        spaced += line;
        line_ends.push(spaced.len());
    }
    let mut builder = Builder::default();
    for (event, range) in Parser::new_ext(&spaced, Options::ENABLE_TABLES).into_offset_iter() {
        let line = line_ends.partition_point(|&end| end <= range.start) + 1;
        builder.take(event, u32::try_from(line).unwrap_or(u32::MAX));
    }
    builder.blocks
}

#[derive(Default)]
struct Builder {
    blocks: Vec<Block>,
    /// The text of the open block, and the line where it starts.
    text: String,
    line: u32,
    /// Whether any of that text is outside backticks.
    has_prose: bool,
    cells: Vec<String>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, line: u32) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => self.open(line.saturating_add(1)),
            Event::Start(
                Tag::Paragraph | Tag::Item | Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::TableHead | Tag::TableRow,
            ) => self.open(line),
            Event::Text(text) => {
                self.has_prose = true;
                self.text.push_str(&text);
            }
            Event::Code(text) => self.text.push_str(&text),
            Event::SoftBreak | Event::HardBreak => self.text.push('\n'),
            Event::InlineHtml(tag) if tag.starts_with("<br") => self.text.push('\n'),
            Event::End(TagEnd::Paragraph | TagEnd::Item) => self.close_paragraph(),
            Event::End(TagEnd::Heading(_)) => self.push(Content::heading(&squeeze(&self.text))),
            Event::End(TagEnd::CodeBlock) => self.close_code(),
            Event::End(TagEnd::TableCell) => self.cells.push(squeeze(&std::mem::take(&mut self.text))),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                let cells = std::mem::take(&mut self.cells);
                self.push(Content::Row(cells));
            }
            _ => {}
        }
    }

    /// Starts a block. A list item's own text ends where a block within it starts.
    fn open(&mut self, line: u32) {
        self.close_paragraph();
        self.line = line;
    }

    fn close_paragraph(&mut self) {
        let text = squeeze(&self.text);
        if text.is_empty() {
            self.text.clear();
        } else if self.has_prose {
            self.push(Content::Paragraph(text));
        } else {
            // A block of one line became inline code.
            self.close_code();
        }
    }

    fn close_code(&mut self) {
        let lines = self.text.lines().zip(self.line..=u32::MAX);
        let lines = lines.map(|(text, line)| CodeLine { text: text.trim_end().into(), position: Position::Line(line) });
        self.push(Content::Code(lines.collect()));
    }

    fn push(&mut self, content: Content) {
        self.blocks.push(Block { content, position: Position::Line(self.line) });
        self.text.clear();
        self.has_prose = false;
    }
}
