//! Reads YAML documents into trees that keep the line of each key, which `yaml-rust2`'s own trees do not.

use std::collections::HashSet;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::spacing::mended;

/// The most lists and maps within each other, so that reading cannot overflow the stack.
const MAX_DEPTH: usize = 32;

/// The error is a line, from 1, and what is wrong there.
pub(super) type Result<T> = std::result::Result<T, (usize, String)>;

#[derive(Debug)]
pub(super) enum Node {
    Scalar(String),
    /// The lines after a `|`, without their common indentation.
    Block(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) line: usize,
    pub(super) value: Node,
}

impl Node {
    /// Whether nothing at all is written for it.
    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Node::Scalar(text) if text.is_empty())
    }

    pub(super) fn entry(&self, key: &str) -> Option<&Entry> {
        if let Node::Map(entries) = self { entries.iter().find(|entry| entry.key == key) } else { None }
    }

    /// The scalar that a map has for a key.
    pub(super) fn text(&self, key: &str) -> Option<&str> {
        if let Node::Scalar(text) = &self.entry(key)?.value { Some(text) } else { None }
    }
}

/// Each document of a text, with its first line.
pub(super) fn documents(text: &str) -> Result<Vec<(usize, Node)>> {
    // The parser would take a byte order mark for a part of the first word.
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    strict_documents(text).or_else(|_| strict_documents(&mended(text)))
}

fn strict_documents(text: &str) -> Result<Vec<(usize, Node)>> {
    let (mut reader, mut all) = (Reader(Parser::new_from_str(text)), Vec::new());
    loop {
        match reader.event()? {
            (Event::StreamEnd, _) => return Ok(all),
            (Event::DocumentStart, line) => all.extend(reader.node(0)?.map(|(_, node)| (line, node))),
            _ => {}
        }
    }
}

struct Reader<'a>(Parser<std::str::Chars<'a>>);

impl Reader<'_> {
    fn event(&mut self) -> Result<(Event, usize)> {
        let event = self.0.next_token().map(|(event, at)| (event, at.line()));
        event.map_err(|error| (error.marker().line(), format!("this is not YAML: {}", error.info())))
    }

    /// The next node and its line, or `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<(usize, Node)>> {
        let (event, line) = self.event()?;
        let node = match event {
            Event::SequenceEnd | Event::MappingEnd => return Ok(None),
            _ if depth > MAX_DEPTH => return Err((line, "the YAML is nested too deeply".into())),
            Event::Scalar(text, TScalarStyle::Literal, ..) => Node::Block(text),
            Event::Scalar(text, ..) => Node::Scalar(text),
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                while let Some((_, item)) = self.node(depth + 1)? {
                    items.push(item);
                }
                Node::List(items)
            }
            Event::MappingStart(..) => Node::Map(self.entries(depth + 1)?),
            _ => return Err((line, "aliases of YAML are not supported".into())),
        };
        Ok(Some((line, node)))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>> {
        let (mut entries, mut keys) = (Vec::new(), HashSet::new());
        while let Some((line, key)) = self.node(depth)? {
            let (Node::Scalar(key), Some((_, value))) = (key, self.node(depth)?) else {
                return Err((line, "expected a word as the key".into()));
            };
            if !keys.insert(key.clone()) {
                return Err((line, format!("there is already a `{key}:`")));
            }
            entries.push(Entry { key, line, value });
        }
        Ok(entries)
    }
}
