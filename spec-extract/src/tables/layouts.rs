//! Builds a format's layouts from the manual's field tables, as `layouts.txt` says.

use waveproof_semantics::isa::bits::{Pattern, Piece, Placement};
use waveproof_semantics::isa::text::parse_piece;
use waveproof_semantics::isa::{FIRST_VGPR, Field, Format, Layout, Variant};

use super::TableError;
use super::data::{Line, Table};
use crate::manual::{BitRange, FormatTable};

#[derive(Clone, Default)]
struct Draft {
    pattern: Pattern,
    opcodes: Vec<Placement>,
    fields: Vec<(Field, Placement)>,
    dwords: u32,
    /// The bits that count the dwords of further address registers.
    nsa: Option<Piece>,
}

impl Draft {
    fn field(&mut self, field: Field) -> &mut Placement {
        let index = self.fields.iter().position(|(other, _)| *other == field).unwrap_or_else(|| {
            self.fields.push((field, Placement::default()));
            self.fields.len() - 1
        });
        &mut self.fields[index].1
    }

    /// Adds the rows of a field table, `shift` bits further on than it says.
    fn add(&mut self, format: Format, table: &FormatTable, shift: u32, recipes: &Table) -> Result<(), TableError> {
        let unknown = |problem: String| TableError::Unaccounted(vec![format!("{} {problem}", table.name)]);
        for row in table.fields.iter().filter(|row| !row.name.eq_ignore_ascii_case("reserved")) {
            let recipe = recipes.get(format, &row.name);
            // Only an opcode is ever split, and its high part is printed first.
            let (&range, higher) =
                row.bits.split_last().ok_or_else(|| unknown(format!("gives {} no bits", row.name)))?;
            if !higher.is_empty() && recipe.is_none_or(|line| line.rest != "opcode") {
                return Err(unknown(format!("splits {}", row.name)));
            }
            let part = |range: BitRange, to| {
                let piece = Piece::new(range.high + shift, range.low + shift, to);
                piece.ok_or_else(|| unknown(format!("has {} in bits {}:{}", row.name, range.high, range.low)))
            };
            let piece = |to| part(range, to);
            self.dwords = self.dwords.max((range.high + shift) / 32 + 1);
            match (recipe, row.name.as_str(), table.encoding) {
                (None, "ENCODING", Some(value)) => self.pattern.fix(piece(0)?, value),
                (None, "NSA", _) => self.nsa = Some(piece(0)?),
                (None, ..) => return Err(unknown(format!("has the unknown field {}", row.name))),
                (Some(line), ..) if line.rest == "none" => {}
                (Some(line), ..) if line.rest.starts_with('=') => {
                    self.pattern.fix(piece(0)?, line.number(&line.rest[1..])?);
                }
                (Some(line), ..) if line.rest.contains(':') => {
                    let mut low = range.low;
                    for (name, width) in line.words().filter_map(|word| word.split_once(':')) {
                        let field = Field::from_name(name).ok_or_else(|| line.error("no such field"))?;
                        let high = low + line.number(width)? - 1;
                        self.field(field).pieces.push(part(BitRange { high, low }, 0)?);
                        low = high + 1;
                    }
                }
                (Some(line), ..) => {
                    let (word, flipped) = line.rest.split_once('^').unwrap_or((line.rest, "0"));
                    let (name, to) = word.split_once('@').unwrap_or((word, "0"));
                    if name == "opcode" {
                        let index = line.number(to)? as usize;
                        self.opcodes.resize(self.opcodes.len().max(index + 1), Placement::default());
                        self.opcodes[index].pieces.push(piece(0)?);
                        for &high in higher {
                            self.opcodes[index].pieces.push(part(high, range.high - range.low + 1)?);
                        }
                        continue;
                    }
                    let at = self.field(Field::from_name(name).ok_or_else(|| line.error("no such field"))?);
                    at.pieces.push(piece(line.number(to)?)?);
                    at.flipped |= line.number(flipped)?;
                }
            }
        }
        Ok(())
    }

    /// Turns the `Src0` field into a variant's marker, and takes `Src0` from the variant's own dword.
    fn extended(
        &self,
        format: Format,
        line: &Line,
        recipes: &Table,
        tables: &[FormatTable],
    ) -> Result<Self, TableError> {
        let mut draft = self.clone();
        let mut words = line.words().skip(1);
        let table = find(tables, line, words.next().unwrap_or_default())?;
        let markers = words.map(|word| line.number(word)).collect::<Result<Vec<_>, _>>()?;
        let source = std::mem::replace(draft.field(Field::Src0), Placement { pieces: Vec::new(), flipped: FIRST_VGPR });
        match (&source.pieces[..], &markers[..]) {
            (&[piece], &[marker]) => draft.pattern.fix(piece, marker),
            (&[piece], &[plain, fetching]) if plain & 3 == 1 && fetching == plain + 1 => {
                draft.pattern.fix(Piece { from: piece.from + 2, mask: piece.mask >> 2, ..piece }, plain >> 2);
                draft.pattern.opposite = Some(Piece { mask: 1, ..piece });
                draft.field(Field::Fi).pieces.push(Piece { from: piece.from + 1, mask: 1, ..piece });
            }
            _ => return Err(line.error("these markers do not fit SRC0")),
        }
        // The manuals number an extra dword's bits as if it followed a single one.
        draft.add(format, table, (self.dwords - 1) * 32, recipes)?;
        Ok(draft)
    }

    fn finish(mut self, format: Format, variant: Variant) -> Layout {
        self.fields.iter_mut().for_each(|(_, at)| at.pieces.sort_by_key(|piece| piece.to));
        // The export format has one instruction, which is number 0 of a field without bits.
        self.opcodes.resize(self.opcodes.len().max(1), Placement::default());
        Layout::new(format, variant, self.dwords as u8, self.pattern, self.opcodes, self.fields)
    }
}

fn find<'a>(tables: &'a [FormatTable], line: &Line, names: &str) -> Result<&'a FormatTable, TableError> {
    let table = tables.iter().find(|table| names.split_whitespace().any(|name| name == table.name));
    table.ok_or_else(|| line.error(format!("the manual has no field table named {names}")))
}

/// Every layout of a format, the plain one first.
pub(super) fn build(
    format: Format,
    table: &Line,
    recipes: &Table,
    tables: &[FormatTable],
) -> Result<Vec<Layout>, TableError> {
    let mut plain = Draft::default();
    let prefix = recipes.get(format, "prefix");
    for (line, word) in recipes.all(format, "prefix").flat_map(|line| line.words().map(move |word| (line, word))) {
        let (left, right) = word.split_once('=').ok_or_else(|| line.error("expected `=`"))?;
        let piece = |word| parse_piece(word).map_err(|error| line.error(error));
        match Field::from_name(left) {
            Some(field) => plain.field(field).pieces.push(piece(right)?),
            None => plain.pattern.fix(piece(left)?, line.number(right)?),
        }
    }
    plain.add(format, find(tables, table, table.rest)?, if prefix.is_some() { 64 } else { 0 }, recipes)?;
    let mut others = Vec::new();
    if let Some(count) = plain.nsa {
        let with = |extra: u32| {
            let mut draft = Draft { dwords: 2 + extra, ..plain.clone() };
            draft.pattern.fix(count, extra);
            draft.fields.retain(|(_, at)| at.pieces.iter().all(|piece| u32::from(piece.dword) < 2 + extra));
            draft
        };
        let variants = (1..=plain.dwords - 2).zip([Variant::Nsa, Variant::LongNsa]);
        others.extend(variants.map(|(extra, variant)| with(extra).finish(format, variant)));
        plain = with(0);
    }
    for line in recipes.all(format, "variant") {
        let variant = line.words().next().and_then(Variant::from_name).ok_or_else(|| line.error("no such variant"))?;
        if variant.is_plain_or_literal() {
            let mut long = plain.clone();
            let mut add = |field, dword, from, mask| {
                long.field(field).pieces.push(Piece { dword: (plain.dwords + dword) as u8, from, to: 0, mask });
                long.dwords = plain.dwords + dword + 1;
            };
            add(Field::Literal, 0, 0, u32::MAX);
            if variant == Variant::LongLiteral {
                add(Field::Literal2, 1, 0, 0xffff);
                add(Field::Literal3, 1, 16, 0xffff);
            }
            others.push(long.finish(format, variant));
        } else {
            others.push(plain.extended(format, line, recipes, tables)?.finish(format, variant));
        }
    }
    Ok([plain.finish(format, Variant::Plain)].into_iter().chain(others).collect())
}
