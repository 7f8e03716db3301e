//! Reads an instruction set from snapshot text.

use super::{BODY_INDENT, CODES_FILE};
use crate::Arch;
use crate::isa::bits::{Pattern, Piece, Placement};
use crate::isa::{
    Access, Class, CodeKind, Codes, Field, Format, Isa, IsaError, Layout, Opcode, Operand, Trait, ValueType, Variant,
};

/// Reads the files of one architecture, given by name, with or without insta's header. Files that are named after no
/// format are passed over.
pub fn parse<'a>(arch: Arch, files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Isa, IsaError> {
    // Every command starts with this, so it moves and allocates as little as it can.
    let mut reader = Reader { opcodes: Vec::with_capacity(2048), ..Reader::default() };
    for (name, text) in files {
        if name != CODES_FILE && name.strip_suffix(".snap").and_then(Format::from_name).is_none() {
            continue;
        }
        let mut in_header = false;
        for (index, line) in text.lines().enumerate() {
            if line == "---" && (index == 0 || in_header) {
                in_header = !in_header;
            } else if !in_header {
                reader.line(line).map_err(|cause| IsaError { place: format!("{arch}/{name}:{}", index + 1), cause })?;
            }
        }
        reader.close();
    }
    Isa::new(arch, reader.codes, reader.layouts, reader.opcodes)
}

#[derive(Default)]
struct Reader {
    codes: Vec<Codes>,
    layouts: Vec<Layout>,
    opcodes: Vec<Opcode>,
    open: Block,
    /// The meaning of the open opcode so far.
    body: String,
}

/// The block that indented lines belong to.
#[derive(Default)]
enum Block {
    #[default]
    None,
    Layout(Box<LayoutDraft>),
    Opcode,
}

struct LayoutDraft {
    head: (Format, Variant, u8),
    pattern: Pattern,
    opcodes: Vec<Placement>,
    fields: Vec<(Field, Placement)>,
}

impl Reader {
    fn close(&mut self) {
        if let (Block::Opcode, Some(opcode)) = (&self.open, self.opcodes.last_mut()) {
            opcode.body.clone_from(&self.body);
            self.body.clear();
        }
        if let Block::Layout(draft) = std::mem::take(&mut self.open) {
            let (format, variant, dwords) = draft.head;
            let opcodes = if draft.opcodes.is_empty() { vec![Placement::default()] } else { draft.opcodes };
            self.layouts.push(Layout::new(format, variant, dwords, draft.pattern, opcodes, draft.fields));
        }
    }

    fn line(&mut self, line: &str) -> Result<(), String> {
        if let (Some(body), Block::Opcode) = (line.strip_prefix(BODY_INDENT), &self.open) {
            self.body.push_str(body);
            self.body.push('\n');
            return Ok(());
        }
        let (key, rest) = line.trim_ascii().split_once(' ').unwrap_or((line.trim_ascii(), ""));
        match (&mut self.open, self.opcodes.last_mut()) {
            _ if key.is_empty() => Ok(()),
            _ if !line.starts_with(' ') => self.head(key, rest),
            (Block::Layout(draft), _) => layout_line(draft, key, rest),
            (Block::Opcode, Some(opcode)) => opcode_line(opcode, key, rest),
            _ => Err("this line is in no block".into()),
        }
    }

    fn head(&mut self, key: &str, rest: &str) -> Result<(), String> {
        self.close();
        let mut words = rest.split_ascii_whitespace();
        let mut next = || words.next().unwrap_or_default();
        match key {
            "code" => {
                let range = next();
                let (first, last) = range.split_once("..").unwrap_or((range, range));
                let kind = named(next(), "kind of code", CodeKind::from_name)?;
                self.codes.push(Codes { first: number(first)?, last: number(last)?, kind, name: next().to_owned() });
            }
            "layout" => {
                let format = named(next(), "format", Format::from_name)?;
                let head = (format, named(next(), "variant", Variant::from_name)?, number(next())?);
                let draft = LayoutDraft { head, pattern: Pattern::default(), opcodes: Vec::new(), fields: Vec::new() };
                self.open = Block::Layout(Box::new(draft));
            }
            _ => {
                let (format, value) = (named(key, "format", Format::from_name)?, number(next())?);
                let name = named(next(), "opcode name", |name| Some(name).filter(|name| !name.is_empty()))?;
                self.opcodes.push(Opcode::new(name, format, value));
                self.open = Block::Opcode;
            }
        }
        Ok(())
    }
}

fn named<'a, T>(word: &'a str, what: &str, find: impl Fn(&'a str) -> Option<T>) -> Result<T, String> {
    find(word).ok_or_else(|| format!("`{word}` is no {what}"))
}

fn number<T: TryFrom<u32>>(word: &str) -> Result<T, String> {
    let value = word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| u32::from_str_radix(digits, 16));
    value.ok().and_then(|value| T::try_from(value).ok()).ok_or_else(|| format!("`{word}` is no number in range"))
}

/// Reads a run of bits: `7`, `15:8` or `55@8`.
pub fn parse_piece(word: &str) -> Result<Piece, String> {
    let (range, to) = word.split_once('@').unwrap_or((word, "0"));
    let (high, low) = range.split_once(':').unwrap_or((range, range));
    Piece::new(number(high)?, number(low)?, number(to)?).ok_or_else(|| format!("`{word}` is no run of bits in a dword"))
}

fn layout_line(draft: &mut LayoutDraft, key: &str, rest: &str) -> Result<(), String> {
    let mut at = Placement::default();
    for word in rest.split_ascii_whitespace() {
        match (key, word.split_once('='), word.strip_prefix('^')) {
            ("fixed", Some((range, value)), _) => draft.pattern.fix(parse_piece(range)?, number(value)?),
            ("fixed", None, _) => return Err(format!("`{word}` gives no value")),
            ("opposite", ..) => draft.pattern.opposite = Some(parse_piece(word)?),
            (_, _, Some(flipped)) => at.flipped = number(flipped)?,
            _ => at.pieces.push(parse_piece(word)?),
        }
    }
    match key {
        "fixed" | "opposite" => {}
        "opcode" => draft.opcodes.push(at),
        _ => draft.fields.push((named(key, "field", Field::from_name)?, at)),
    }
    Ok(())
}

fn opcode_line(opcode: &mut Opcode, key: &str, rest: &str) -> Result<(), String> {
    let words = rest.split_ascii_whitespace();
    let setting = |word: &str| {
        let (field, value) = word.split_once('=').map_or((word, Ok(u32::MAX)), |(field, value)| (field, number(value)));
        Ok::<_, String>((named(field, "field", Field::from_name)?, value?))
    };
    match key {
        "source" => opcode.source = rest.to_owned(),
        "llvm" => opcode.llvm_name = Some(rest.to_owned()),
        "aliases" => opcode.aliases = words.map(str::to_owned).collect(),
        "operands" => opcode.operands = rest.split(',').map(parse_operand).collect::<Result<_, _>>()?,
        "modifiers" => opcode.modifiers = words.map(setting).collect::<Result<_, _>>()?,
        "fixed" => opcode.fixed = words.map(setting).collect::<Result<_, _>>()?,
        "variants" => {
            opcode.variants = words.map(|word| named(word, "variant", Variant::from_name)).collect::<Result<_, _>>()?;
        }
        "traits" => {
            opcode.traits = words.map(|word| named(word, "trait", Trait::from_name)).collect::<Result<_, _>>()?
        }
        _ => return Err(format!("`{key}` is no property of an opcode")),
    }
    Ok(())
}

/// Reads an operand, such as `out dst vgpr f32*4/8`.
pub fn parse_operand(text: &str) -> Result<Operand, String> {
    let mut words = text.split_ascii_whitespace().peekable();
    let access = words.peek().and_then(|word| Access::from_name(word)).inspect(|_| _ = words.next());
    let mut next = || words.next().unwrap_or_default();
    let (field, class) = (named(next(), "field", Field::from_name)?, named(next(), "class", Class::from_name)?);
    let word = next();
    let (word, written_as) = word.split_once('~').map_or((word, None), |(word, other)| (word, Some(other)));
    let (name, counts) = word.split_once('*').unwrap_or((word, "1"));
    let (count, count32) = counts.split_once('/').unwrap_or((counts, counts));
    let ty = named(name, "type", ValueType::from_name)?;
    let width = |count| match number::<u8>(count)? {
        count @ 1..=32 => Ok(u16::from(count) * ty.bits()),
        _ => Err(format!("`{word}` must have 1 to 32 values")),
    };
    Ok(Operand {
        field,
        class,
        access: access.unwrap_or(Access::Read),
        ty,
        written_as: written_as.map_or(Ok(ty), |name| named(name, "type", ValueType::from_name))?,
        bits: width(count)?,
        wave32_bits: if ty == ValueType::Mask { 32 } else { width(count32)? },
    })
}
