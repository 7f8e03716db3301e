//! The shape that all files in `data/tables` share: sections for some formats and architectures, and keyed lines.

use waveproof_semantics::Arch;
use waveproof_semantics::isa::Format;

use super::TableError;

/// A line that applies to the architecture at hand.
#[derive(Clone, Debug)]
pub(super) struct Line {
    file: &'static str,
    number: usize,
    formats: Vec<Format>,
    /// The first word.
    pub(super) key: &'static str,
    /// The other words.
    pub(super) rest: &'static str,
}

impl Line {
    pub(super) fn error(&self, problem: impl ToString) -> TableError {
        TableError::Data { file: self.file, line: self.number, problem: problem.to_string() }
    }

    pub(super) fn applies_to(&self, format: Format) -> bool {
        self.formats.contains(&format)
    }

    pub(super) fn words(&self) -> std::str::SplitWhitespace<'static> {
        self.rest.split_whitespace()
    }

    /// A decimal or hexadecimal number on this line.
    pub(super) fn number(&self, word: &str) -> Result<u32, TableError> {
        let value = word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| u32::from_str_radix(digits, 16));
        value.map_err(|_| self.error(format!("`{word}` is no number")))
    }
}

/// The lines of one file that apply to one architecture.
pub(super) struct Table(pub(super) Vec<Line>);

impl Table {
    /// A section starts with `[FORMAT... on ARCH...]`. `all` is every format, a family or a generation is its chips, and
    /// without `on` it is for every architecture.
    pub(super) fn read(file: &'static str, text: &'static str, arch: Arch) -> Result<Self, TableError> {
        let (mut lines, mut formats, mut applies) = (Vec::new(), Vec::new(), false);
        for (index, text) in text.lines().map(str::trim).enumerate() {
            let (key, rest) = text.split_once(' ').unwrap_or((text, ""));
            let line = Line { file, number: index + 1, formats: formats.clone(), key, rest: rest.trim() };
            if let Some(head) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
                let (names, archs) = head.split_once(" on ").unwrap_or((head, arch.name()));
                let format = |name| Format::from_name(name).ok_or_else(|| line.error(format!("`{name}` is no format")));
                formats = match names {
                    "all" => Format::ALL.to_vec(),
                    _ => names.split_whitespace().map(format).collect::<Result<_, _>>()?,
                };
                applies = false;
                for name in archs.split_whitespace() {
                    applies |= match &Arch::of_family(name)[..] {
                        [] => name.parse::<Arch>().map_err(|error| line.error(error))? == arch,
                        family => family.contains(&arch),
                    };
                }
            } else if applies && !key.is_empty() && !key.starts_with('#') {
                lines.push(line);
            }
        }
        Ok(Table(lines))
    }

    /// Every line with this key for the format.
    pub(super) fn all<'a>(&'a self, format: Format, key: &str) -> impl DoubleEndedIterator<Item = &'a Line> {
        self.0.iter().filter(move |line| line.key == key && line.applies_to(format))
    }

    /// The last line with this key for the format.
    pub(super) fn get(&self, format: Format, key: &str) -> Option<&Line> {
        self.all(format, key).next_back()
    }
}
