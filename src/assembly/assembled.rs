//! A text assembled as far as it goes, with its labels, its relocations and all its errors.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;
use waveproof_encoding::{Codec, codec, push_hex};
use waveproof_program::{Assembler, Assembly, Code, Fixup, Item};

use crate::Target;

/// All that `waveproof asm` knows of a text. It serializes as that command's JSON.
pub struct Assembled<'t> {
    text: &'t str,
    codec: &'static Codec<'static>,
    program: Assembly,
    code: Code,
}

impl<'t> Assembled<'t> {
    /// Assembles a text, as [`Files::read_text`](crate::files::Files::read_text) gives it. A bad line gives no bytes.
    pub fn new(target: impl Into<Target>, text: &'t str) -> Self {
        let codec = codec(target);
        let program = Assembler::new(codec).assemble(text);
        Assembled { text, codec, code: program.code(), program }
    }

    /// The code.
    pub fn bytes(&self) -> &[u8] {
        &self.code.bytes
    }

    /// How many lines are wrong.
    pub fn count_errors(&self) -> usize {
        self.program.errors().count()
    }

    /// Each error with its place in this file, and its line underlined.
    pub fn errors(&self, file: &str) -> impl Iterator<Item = String> {
        self.program.errors().map(move |(statement, error)| error.render_at(file, statement.line, self.text))
    }

    /// What the code refers to and does not hold, in words. Those places are left as 0.
    pub fn unresolved(&self) -> Option<String> {
        let (first, rest) = self.code.unresolved.split_first()?;
        let others = if rest.is_empty() { String::new() } else { format!(" and {} more references", rest.len()) };
        let (symbol, suffix) = (&self.program.image.symbols[first.symbol].name, first.fixup.suffix());
        let why = if first.fixup == Fixup::Branch { "is not in the text" } else { "would be filled in by a linker" };
        Some(format!("`{symbol}{suffix}`{others} {why}"))
    }

    /// One instruction a line, as hex digits in memory order, and `error` for a bad one.
    /// With `line_for_line`, padding is left out, so that each line of output answers one of input.
    pub fn hex_lines(&self, line_for_line: bool) -> String {
        let Assembled { program, code, .. } = self;
        let (mut text, mut done) = (String::with_capacity(3 * code.bytes.len()), 0);
        let mut statements = Vec::from_iter(&program.statements);
        if !line_for_line {
            statements.sort_by_key(|statement| code.offset(statement));
        }
        let push = |text: &mut String, line: &[u8]| {
            push_hex(text, line);
            text.push('\n');
        };
        for statement in statements {
            let (offset, width) = match (&statement.item, code.offset(statement)) {
                (Item::Error(_), _) => {
                    text.push_str("error\n");
                    continue;
                }
                (Item::Padding, Some(offset)) if !line_for_line => (offset, 4),
                (Item::Instruction | Item::Data, Some(offset)) => (offset, statement.size),
                _ => continue,
            };
            // There may be padding between two sections.
            let gap = code.bytes.get(done..offset).filter(|_| !line_for_line).unwrap_or_default();
            gap.chunks(4)
                .chain(code.bytes[offset..][..statement.size].chunks(width))
                .for_each(|line| push(&mut text, line));
            done = offset + statement.size;
        }
        text
    }
}

/// A JSON array whose items are made one at a time.
struct Array<I>(I);

impl<I: Fn() -> J, J: Iterator<Item: Serialize>> Serialize for Array<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

impl Serialize for Assembled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Assembled { codec, program, code, .. } = self;
        let hex = |bytes: &[u8]| {
            let mut text = String::new();
            push_hex(&mut text, bytes);
            text
        };
        let instructions = || {
            program.statements.iter().filter(|at| at.item == Item::Instruction).filter_map(|at| {
                let offset = code.offset(at)?;
                let (bytes, text) =
                    (hex(&code.bytes[offset..][..at.size]), codec.print(&codec.decode(&code.bytes, offset).ok()?));
                Some(json!({"line": at.line, "offset": offset, "hex": bytes, "text": text}))
            })
        };
        let errors = || program.errors().map(|(at, error)| json!({"line": at.line, "message": error.to_string()}));
        let labels =
            || code.labels(program).into_iter().map(|(label, offset)| json!({"name": label.name, "offset": offset}));
        // The offset of a relocation is given as that of its instruction.
        let mut starts =
            Vec::from_iter(program.statements.iter().filter(|at| at.size > 0).filter_map(|at| code.offset(at)));
        starts.sort_unstable();
        let relocations = || {
            code.unresolved.iter().map(|relocation| {
                let (symbol, kind) = (&program.image.symbols[relocation.symbol].name, relocation.fixup.suffix());
                let offset = starts[..starts.partition_point(|&start| start as u64 <= relocation.offset)].last();
                json!({"offset": offset, "symbol": symbol, "kind": kind, "addend": relocation.addend})
            })
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("hex", &hex(&code.bytes))?;
        map.serialize_entry("instructions", &Array(instructions))?;
        map.serialize_entry("labels", &Array(labels))?;
        map.serialize_entry("relocations", &Array(relocations))?;
        map.serialize_entry("errors", &Array(errors))?;
        map.end()
    }
}
