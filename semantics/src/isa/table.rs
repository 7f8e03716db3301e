//! One architecture's layouts, opcodes and source codes, tied together.

use rustc_hash::FxHashMap;

use super::bits::{Concrete, MAX_DWORDS, NumberSet};
use super::instruction::SLOTS;
use super::layout::Exclusion;
use super::{CodeKind, Field, Format, Instruction, LITERAL_CODE, LONG_LITERAL_CODE, Layout};
use super::{Opcode, OpcodeId, Operand, Trait, Variant};
use crate::Arch;

/// Tables that contradict themselves, or text that is no snapshot.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct IsaError {
    /// A file and line, a format or an opcode.
    pub place: String,
    /// What is wrong there.
    pub cause: String,
}

/// A run of source codes below 256 that are of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Codes {
    /// The first code.
    pub first: u8,
    /// The last code.
    pub last: u8,
    /// What they stand for.
    pub kind: CodeKind,
    /// LLVM's name, for a single code that has one.
    pub name: String,
}

/// The most layouts that may share their top bits.
const CANDIDATES: usize = 16;
const NONE: u16 = u16::MAX;

/// The instruction set of one architecture.
#[derive(Clone, Debug)]
pub struct Isa {
    arch: Arch,
    codes: Vec<Codes>,
    layouts: Vec<Layout>,
    opcodes: Vec<Opcode>,
    kinds: [CodeKind; 256],
    /// By format and variant.
    layout_index: Vec<u16>,
    /// By format and number.
    by_number: Vec<Vec<u16>>,
    /// The layouts that a word may have, by its top bits; each list is padded with `NONE`.
    candidates: Box<[[u16; CANDIDATES]; 1 << Isa::INDEX_BITS]>,
    pub(super) null: Option<u8>,
}

fn layout_key(format: Format, variant: Variant) -> usize {
    format as usize * Variant::ALL.len() + variant as usize
}

impl Isa {
    /// How many top bits of the first dword pick the layouts that decoding tries.
    pub const INDEX_BITS: u32 = 9;

    /// Ties the parts together. Opcodes are sorted by format and number, and twins are linked by name.
    pub fn new(
        arch: Arch,
        codes: Vec<Codes>,
        mut layouts: Vec<Layout>,
        mut opcodes: Vec<Opcode>,
    ) -> Result<Self, IsaError> {
        opcodes.sort_by_cached_key(|opcode| (opcode.format, opcode.number));
        layouts.sort_by_key(|layout| (layout.format, layout.variant));
        let mut kinds = [CodeKind::Reserved; 256];
        for run in &codes {
            (run.first..=run.last).for_each(|code| kinds[usize::from(code)] = run.kind);
        }
        let mut layout_index = vec![NONE; Format::ALL.len() * Variant::ALL.len()];
        for (index, layout) in layouts.iter().enumerate() {
            check_layout(layout)?;
            layout_index[layout_key(layout.format, layout.variant)] = index as u16;
        }
        let mut by_number = vec![Vec::new(); Format::ALL.len()];
        for (index, opcode) in opcodes.iter().enumerate() {
            let fail = |cause: String| Err(IsaError { place: opcode.name.clone(), cause });
            let table: &mut Vec<u16> = &mut by_number[opcode.format as usize];
            let Some(layout) = layouts.get(usize::from(layout_index[layout_key(opcode.format, Variant::Plain)])) else {
                return fail(format!("{} has no layout", opcode.format));
            };
            let room = layout.opcodes.iter().map(|field| field.at.mask()).max().unwrap_or(0);
            if u32::from(opcode.number) > room.min(NumberSet::LIMIT - 1) {
                return fail(format!("{} does not fit the opcode field of {}", opcode.number, opcode.format));
            }
            if table.len() > opcode.number.into() {
                return fail(format!("{} is also the number of {}", opcode.number, opcodes[index - 1].name));
            }
            table.resize(opcode.number.into(), NONE);
            table.push(index as u16);
        }
        link_twins(&mut opcodes);
        for layout in &mut layouts {
            let start = opcodes.partition_point(|opcode| opcode.format < layout.format);
            let end = opcodes.partition_point(|opcode| opcode.format <= layout.format);
            admit_opcodes(layout, &opcodes[start..end]);
        }
        exclude_marked_words(&mut layouts);
        layouts.iter_mut().for_each(Layout::set_signals);
        let mut candidates = Box::new([[NONE; CANDIDATES]; 1 << Isa::INDEX_BITS]);
        for (top, row) in (0..).zip(candidates.iter_mut()) {
            let found = candidates_for(&layouts, top << (32 - Isa::INDEX_BITS));
            let crowded = || IsaError { place: format!("prefix {top:#x}"), cause: "too many layouts share it".into() };
            row.get_mut(..found.len()).ok_or_else(crowded)?.copy_from_slice(&found);
        }
        let null = codes.iter().find(|run| run.kind == CodeKind::Null).map(|run| run.first);
        Ok(Isa { arch, codes, layouts, opcodes, kinds, layout_index, by_number, candidates, null })
    }

    /// The architecture.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Every opcode, by format and number.
    pub fn opcodes(&self) -> impl ExactSizeIterator<Item = (OpcodeId, &Opcode)> {
        self.opcodes.iter().enumerate().map(|(index, opcode)| (OpcodeId(index as u16), opcode))
    }

    /// An opcode of this instruction set.
    #[inline]
    pub fn opcode(&self, id: OpcodeId) -> &Opcode {
        &self.opcodes[id.index()]
    }

    /// The opcodes that the manual or LLVM calls by this lower-case name, the short format first.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = OpcodeId> + 'a {
        self.opcodes().filter(move |(_, opcode)| opcode.name == name || opcode.mnemonic() == name).map(|(id, _)| id)
    }

    /// For half of a dual issue, the opcode of the same name in the other such format.
    pub fn other_dual(&self, id: OpcodeId) -> Option<OpcodeId> {
        let opcode = self.opcode(id);
        let other = if opcode.format == Format::Vopd { Format::Vopd3 } else { Format::Vopd };
        self.numbered(other, opcode.number.into()).filter(|&it| self.opcode(it).name == opcode.name)
    }

    /// The opcode with this number in a format.
    #[inline]
    pub fn numbered(&self, format: Format, number: u32) -> Option<OpcodeId> {
        self.by_number[format as usize]
            .get(number as usize)
            .filter(|&&index| index != NONE)
            .map(|&index| OpcodeId(index))
    }

    /// Replaces an opcode's meaning.
    pub fn set_body(&mut self, id: OpcodeId, body: String) {
        self.opcodes[id.index()].body = body;
    }

    /// Every layout, by format and variant.
    pub fn layouts(&self) -> &[Layout] {
        &self.layouts
    }

    /// A format's layout in a variant.
    #[inline]
    pub fn layout(&self, format: Format, variant: Variant) -> Option<&Layout> {
        self.layouts.get(usize::from(self.layout_index[layout_key(format, variant)]))
    }

    /// The layout of an instruction of this instruction set.
    #[inline]
    pub fn layout_of(&self, instruction: &Instruction) -> &Layout {
        let key = layout_key(self.opcode(instruction.opcode()).format, instruction.variant());
        &self.layouts[usize::from(self.layout_index[key])]
    }

    /// The source codes below 256.
    pub fn codes(&self) -> &[Codes] {
        &self.codes
    }

    /// What a source code stands for.
    #[inline]
    pub fn code_kind(&self, code: u8) -> CodeKind {
        self.kinds[usize::from(code)]
    }

    /// LLVM's name for a code that has one: `vcc_lo`, `m0`, `null`, `src_scc`, `src_shared_base`.
    pub fn code_name(&self, code: u8) -> Option<&str> {
        self.codes.iter().find(|run| run.first == code && !run.name.is_empty()).map(|run| run.name.as_str())
    }

    /// The code with this name.
    pub fn code_named(&self, name: &str) -> Option<u8> {
        self.codes.iter().find(|run| run.name == name).map(|run| run.first)
    }

    /// An instruction with the opcode's fixed fields set and the lowest value in every other, if the opcode has the
    /// variant. A dual-issue opcode is paired with itself.
    pub fn instruction(&self, opcode: OpcodeId, variant: Variant) -> Option<Instruction> {
        self.pair(opcode, opcode, variant)
    }

    /// Like [`Isa::instruction`], for one half of a dual-issue pair on its own.
    pub fn half(&self, id: OpcodeId) -> Option<Instruction> {
        let partner = self.numbered(self.opcode(id).format, 0)?;
        let as_second = self.pair(partner, id, Variant::Plain).and_then(|pair| Some(pair.halves()?[1]));
        as_second.or_else(|| Some(self.pair(id, partner, Variant::Plain)?.halves()?[0]))
    }

    /// Like [`Isa::instruction`], for the two halves of a dual-issue pair.
    pub fn pair(&self, first: OpcodeId, second: OpcodeId, variant: Variant) -> Option<Instruction> {
        let opcode = self.opcode(first);
        let layout = self.layout(opcode.format, variant)?;
        let admitted = |(field, id): (&super::OpcodeField, OpcodeId)| {
            self.opcode(id).format == opcode.format && field.numbers.contains(self.opcode(id).number.into())
        };
        if !layout.opcodes.iter().zip([first, second]).all(admitted) {
            return None;
        }
        let mut instruction = Instruction::zeroed(layout, first, if layout.opcodes.len() > 1 { second } else { first });
        for (field, at) in layout.fields.iter().filter(|(_, at)| at.flipped != 0) {
            instruction.set(*field, at.flipped & !at.mask());
        }
        for &(field, value) in &opcode.fixed {
            instruction.set(field, value);
        }
        Some(instruction)
    }

    /// The instruction that the words start with, whatever its operands are.
    #[inline(always)]
    pub fn decode_words(&self, words: &[u32; MAX_DWORDS]) -> Option<Instruction> {
        for layout in self.candidates(words[0]) {
            if let (true, [first, second]) = layout.recognise(&mut Concrete, words) {
                let id = self.numbered(layout.format, first)?;
                let second = if second == first { id } else { self.numbered(layout.format, second)? };
                return Some(layout.read(words, id, second));
            }
        }
        None
    }

    /// The layouts that decoding tries for an instruction with this first dword.
    #[inline]
    pub fn candidates(&self, first_dword: u32) -> impl Iterator<Item = &Layout> {
        let indices = &self.candidates[(first_dword >> (32 - Isa::INDEX_BITS)) as usize];
        indices.iter().map_while(|&index| self.layouts.get(usize::from(index)))
    }

    /// An instruction's dwords, padded with zeros. The error is a field whose value the layout cannot hold, or
    /// `Literal` if the sources and the variant disagree about what follows.
    pub fn encode_words(&self, instruction: &Instruction) -> Result<[u32; MAX_DWORDS], Field> {
        let layout = self.layout_of(instruction);
        let value = |index| layout.value(instruction, index);
        for (index, (field, at)) in layout.fields.iter().enumerate() {
            if !at.holds(&mut Concrete, value(index)) {
                return Err(*field);
            }
        }
        let ids = [instruction.opcode(), instruction.second_opcode().unwrap_or(instruction.opcode())];
        let words = layout.pack(&mut Concrete, &ids.map(|id| self.opcode(id).number.into()), value);
        if layout.matches(&mut Concrete, &words) { Ok(words) } else { Err(Field::Literal) }
    }
}

fn check_layout(layout: &Layout) -> Result<(), IsaError> {
    let (wide, narrow): (Vec<_>, Vec<_>) = layout.fields.iter().partition(|(field, _)| field.is_wide());
    let cause = if wide.len() > 1 || narrow.len() > SLOTS {
        "it has more fields than an instruction can hold"
    } else if narrow.iter().any(|(_, at)| (at.mask() | at.flipped) >> 16 != 0) {
        "only an offset, lane selectors and a literal may have more than 16 bits"
    } else if layout.fields.windows(2).any(|pair| pair[0].0 == pair[1].0) {
        "it has a field twice"
    } else if layout.opcodes.iter().any(|opcode| {
        opcode.at.pieces.len() > 2 || opcode.at.pieces.first().is_some_and(|it| it.to != 0) || opcode.at.flipped != 0
    }) {
        "an opcode field must be one or two plain runs of bits"
    } else if !(1..=2).contains(&layout.opcodes.len()) || !(1..=MAX_DWORDS).contains(&layout.dwords.into()) {
        "it needs one or two opcode fields and one to four dwords"
    } else {
        return Ok(());
    };
    Err(IsaError { place: format!("{} {}", layout.format, layout.variant), cause: cause.into() })
}

fn link_twins(opcodes: &mut [Opcode]) {
    let short = opcodes.iter().enumerate().filter(|(_, opcode)| opcode.format.is_short_vector());
    let short: FxHashMap<&str, usize> = short.map(|(index, opcode)| (opcode.name.as_str(), index)).collect();
    let long = opcodes.iter().enumerate().filter(|(_, opcode)| opcode.format.is_vop3());
    let pairs: Vec<_> = long.filter_map(|(index, opcode)| Some((*short.get(opcode.name.as_str())?, index))).collect();
    opcodes.iter_mut().for_each(|opcode| opcode.twin = None);
    for (short, long) in pairs {
        opcodes[short].twin = Some(OpcodeId(long as u16));
        opcodes[long].twin = Some(OpcodeId(short as u16));
    }
}

fn takes_long_literal(operand: &Operand) -> bool {
    operand.bits == 64 && (operand.class.takes_literal() || operand.field == Field::Literal)
}

/// Records which of a format's opcodes have the layout, and when each calls for a literal.
fn admit_opcodes(layout: &mut Layout, opcodes: &[Opcode]) {
    let (variant, paired) = (layout.variant, layout.opcodes.len() > 1);
    let (is_long, code) = (variant == Variant::LongLiteral, [LITERAL_CODE, LONG_LITERAL_CODE]);
    for (half, slot) in layout.opcodes.iter_mut().enumerate() {
        (slot.numbers, slot.with_literal) = Default::default();
        let mut sources: Vec<(Field, NumberSet)> = Vec::new();
        for opcode in opcodes {
            let number = opcode.number.into();
            let has_variant = match variant {
                Variant::Plain | Variant::Literal => true,
                Variant::LongLiteral => opcode.operands.iter().any(takes_long_literal),
                _ => opcode.variants.contains(&variant),
            };
            if !has_variant || (paired && opcode.has([Trait::OnlyY, Trait::OnlyX][half])) {
                continue;
            }
            slot.numbers.insert(number);
            for operand in &opcode.operands {
                if operand.field == Field::Literal {
                    slot.with_literal.insert(number);
                } else if operand.class.takes_literal() && (!is_long || operand.bits == 64) {
                    let field = if half == 1 && operand.field == Field::Src0 { Field::Src0Y } else { operand.field };
                    let index = sources.iter().position(|(other, _)| *other == field).unwrap_or_else(|| {
                        sources.push((field, NumberSet::default()));
                        sources.len() - 1
                    });
                    sources[index].1.insert(number);
                }
            }
        }
        let placed = |(field, numbers)| {
            let at = &layout.fields.iter().find(|(other, _)| *other == field)?.1;
            Some((at.pattern_for(code[usize::from(is_long)])?, numbers))
        };
        slot.sources = sources.into_iter().filter_map(placed).collect();
    }
}

/// A word with the marker of DPP, SDWA or a long literal is not plain, and a scale load before a matrix instruction is
/// part of it.
fn exclude_marked_words(layouts: &mut [Layout]) {
    for index in 0..layouts.len() {
        let (format, variant) = (layouts[index].format, layouts[index].variant);
        let claims = |other: &&Layout| match other.format.is_prefixed() {
            true => format == Format::Vop3p,
            false => other.format == format && variant.is_plain_or_literal() && other.variant > Variant::Literal,
        };
        let exclusions = |other: &Layout| {
            let field = &other.opcodes[0];
            let marks = match other.variant {
                Variant::LongLiteral if variant == Variant::LongLiteral => Vec::new(),
                Variant::LongLiteral => {
                    let always = field.with_literal.iter().next().map(|_| (other.pattern, field.with_literal.clone()));
                    field.sources.iter().cloned().chain(always).collect()
                }
                _ => vec![(other.pattern, field.numbers.clone())],
            };
            Vec::from_iter(marks.into_iter().map(|(pattern, numbers)| Exclusion {
                pattern,
                opcode: field.at.clone(),
                numbers,
            }))
        };
        layouts[index].exclusions = layouts.iter().filter(claims).flat_map(exclusions).collect();
    }
}

/// The layouts whose pattern allows these top bits. The format with the longest prefix comes first.
fn candidates_for(layouts: &[Layout], word: u32) -> Vec<u16> {
    let top = !0 << (32 - Isa::INDEX_BITS);
    let allows = |layout: &Layout| (word ^ layout.pattern.value[0]) & layout.pattern.mask[0] & top == 0;
    let mut found: Vec<u16> = (0..layouts.len() as u16).filter(|&index| allows(&layouts[usize::from(index)])).collect();
    found.sort_by_key(|&index| std::cmp::Reverse((layouts[usize::from(index)].pattern.mask[0] & top).count_ones()));
    found
}
