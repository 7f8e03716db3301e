//! Finds out what each address in a part stands for.
//!
//! Position-independent code reads the PC and adds a distance:
//!
//! ```text
//!  s_getpc_b64 s[0:1]
//!  s_add_u32 s0, s0, table@rel32@lo+4
//!  s_addc_u32 s1, s1, table@rel32@hi+12
//! ```
//!
//! A chip with long literals has one `s_add_nc_u64` for the two.
//!
//! In a linked file the distance is a plain number, and in a relocatable one it may count from a section. Both are
//! turned back into the name of what is there, so that code can be compared wherever it lies.

use waveproof_encoding::syntax::Fixup;
use waveproof_semantics::isa::{self, Access, Field, Instruction};

use super::parts::{Body, Parts};
use super::{Input, PcUse};
use crate::{Descriptor, Origin, Place, Relocation, SectionKind, Transfer, transfer};

/// How many instructions after `s_getpc_b64` its result is looked for.
const MAX_DISTANCE: usize = 256;

/// A reference from a part.
#[derive(Clone, Debug)]
pub(super) struct Link {
    /// Where it is, from the start of the part.
    pub(super) offset: u64,
    /// `None` for a neighbour that the part runs into, which no bytes stand for.
    pub(super) fixup: Option<Fixup>,
    pub(super) name: String,
    pub(super) addend: i64,
    /// The part that it leads into, or else the symbol. With neither, a listing does not show it.
    pub(super) part: Option<usize>,
    pub(super) symbol: Option<usize>,
}

/// What is done with the result of one `s_getpc_b64`.
enum Sum {
    /// Its low half is overwritten unread.
    HighOnly,
    /// A literal is added to the whole or to its low half, and perhaps a constant to its high half. These are instructions' positions.
    Added(usize, Option<usize>),
    Other,
}

/// How an instruction uses a scalar register: whether it reads it, and whether it writes it.
fn usage(input: &Input<'_>, instruction: &Instruction, code: u8) -> (bool, bool) {
    let (isa, mut found) = (input.codec.isa(), (false, false));
    for half in instruction.halves().map_or(vec![*instruction], Vec::from) {
        for operand in &isa.opcode(half.opcode()).operands {
            let location = isa.place(&half, operand, input.codec.wave());
            if matches!(location.place, isa::Place::Scalar(first) if code.checked_sub(first).is_some_and(|at| at < location.dwords))
            {
                found = (found.0 || operand.access != Access::Write, found.1 || operand.access != Access::Read);
            }
        }
    }
    found
}

fn name<'a>(input: &Input<'a>, instruction: &Instruction) -> &'a str {
    input.codec.isa().opcode(instruction.opcode()).usual_name()
}

/// The next instruction from a position on that mentions a register, as far as control goes straight on.
fn next_use(input: &Input<'_>, body: &Body, from: usize, code: u8) -> Option<usize> {
    for (index, (_, instruction, _)) in body.instructions.iter().enumerate().skip(from).take(MAX_DISTANCE) {
        if usage(input, instruction, code) != (false, false) {
            return Some(index);
        } else if transfer(input.codec.isa(), instruction, 0) != Transfer::Next {
            break;
        }
    }
    None
}

fn sum(input: &Input<'_>, body: &Body, at: usize) -> Sum {
    let (low, instruction) =
        (body.instructions[at].1.get(Field::Dst) as u8, |index: usize| &body.instructions[index].1);
    let adds = |index: usize, names: [&str; 2], code: u8| {
        let sources = [Field::Src0, Field::Src1].map(|field| instruction(index).get(field));
        names.contains(&name(input, instruction(index)))
            && instruction(index).get(Field::Dst) == code.into()
            && sources.contains(&code.into())
    };
    let Some(first) = next_use(input, body, at + 1, low) else { return Sum::Other };
    if usage(input, instruction(first), low) == (false, true) && name(input, instruction(first)).starts_with("s_mov") {
        return Sum::HighOnly;
    } else if adds(first, ["s_add_nc_u64"; 2], low) && instruction(first).literal_size() == 8 {
        return Sum::Added(first, None);
    } else if !adds(first, ["s_add_u32", "s_add_co_u32"], low) || instruction(first).field(Field::Literal).is_none() {
        return Sum::Other;
    }
    let second = next_use(input, body, first + 1, low + 1);
    Sum::Added(first, second.filter(|&index| adds(index, ["s_addc_u32", "s_add_co_ci_u32"], low + 1)))
}

struct Finder<'a> {
    input: &'a Input<'a>,
    parts: &'a Parts,
    own: usize,
    links: Vec<Link>,
}

impl Finder<'_> {
    /// A link to a position. `bias` is what the addend has beyond the distance from the symbol to that position.
    fn to_position(&self, offset: u64, fixup: Fixup, (section, at): (usize, u64), bias: i64) -> Option<Link> {
        let to = self.parts.at(section, at)?;
        let (part, offset) = (&self.parts.all[to], offset - self.parts.all[self.own].range.start);
        let addend = ((at - part.range.start) as i64).wrapping_add(bias);
        Some(Link { offset, fixup: Some(fixup), name: part.name.clone(), addend, part: Some(to), symbol: None })
    }

    fn relocated(&self, relocation: &Relocation, bias: i64) -> Link {
        let &Relocation { offset, fixup, symbol: number, addend } = relocation;
        let symbol = &self.input.image.symbols[number];
        let place = if let Place::In(section, start) = symbol.place { Some((section, start)) } else { None };
        let by_position =
            place.filter(|_| symbol.is_temporary() && !fixup.is_through_table()).and_then(|(section, start)| {
                self.to_position(offset, fixup, (section, start.wrapping_add_signed(addend.wrapping_sub(bias))), bias)
            });
        by_position.unwrap_or_else(|| {
            let (offset, part) = (
                offset - self.parts.all[self.own].range.start,
                place.and_then(|(section, at)| self.parts.at(section, at)),
            );
            Link { offset, fixup: Some(fixup), name: symbol.name.clone(), addend, part, symbol: Some(number) }
        })
    }

    /// In a linked file, the links for a sum that leads to an entry of the linker's table of addresses.
    fn through_table(&self, (section, at): (usize, u64), literals: &[(u64, Fixup)], pc: u64) -> Option<Vec<Link>> {
        let table = Some(&self.input.image.sections[section]).filter(|table| table.kind == SectionKind::Tables)?;
        let [entry] = table.relocations_in(at..at + 1) else { return None };
        let start = self.parts.all[self.own].range.start;
        let held = Some(self.relocated(&Relocation { offset: start, ..*entry }, 0)).filter(|held| held.addend == 0)?;
        let link = |&(offset, direct): &(u64, Fixup)| {
            let fixup = Some(match direct {
                Fixup::RelativeHigh => Fixup::TableHigh,
                Fixup::RelativeLow => Fixup::TableLow,
                _ => Fixup::Table32,
            });
            Link { offset: offset - start, fixup, addend: (offset - pc) as i64, ..held.clone() }
        };
        Some(literals.iter().map(link).collect())
    }

    /// Adds the links for a sum whose literals are plain numbers, and says what the PC is used for.
    fn resolved(&mut self, body: &Body, pc: u64, low: usize, high: Option<usize>) -> PcUse {
        let (image, own) = (self.input.image, &self.parts.all[self.own]);
        let literal = |index: usize| body.instructions[index].1.field(Field::Literal);
        let (first, is_long) = (body.instructions[low].1.literal(), body.instructions[low].1.literal_size() == 8);
        let mut distance = if is_long { first as i64 } else { (first as i32).into() };
        match high
            .map(|index| (literal(index), [Field::Src0, Field::Src1].map(|it| body.instructions[index].1.get(it))))
        {
            Some((Some(upper), _)) => distance = i64::from(upper) << 32 | distance & 0xffff_ffff,
            // These are the codes of 0 and -1.
            Some((None, sources)) if !sources.contains(&if distance < 0 { 193 } else { 128 }) => {
                return PcUse::Unexplained;
            }
            _ => {}
        }
        let fixup = if is_long { Fixup::Relative64 } else { Fixup::RelativeLow };
        let places = [(Some(low), fixup), (high.filter(|&index| literal(index).is_some()), Fixup::RelativeHigh)];
        let literals: Vec<_> =
            places.into_iter().filter_map(|(index, fixup)| Some((body.instructions[index?].0 + 4, fixup))).collect();
        let to = pc.wrapping_add_signed(distance);
        let position = match image.origin {
            Origin::Linked => image.locate(image.sections[own.section].address.wrapping_add(to)),
            _ => Some((own.section, to)),
        };
        let link = |&(offset, fixup): &(u64, Fixup)| self.to_position(offset, fixup, position?, (offset - pc) as i64);
        let links: Option<Vec<Link>> = literals.iter().map(link).collect();
        let code = body.instructions[low].1.get(Field::Dst) as u8;
        let user = next_use(self.input, body, high.unwrap_or(low) + 1, code).map(|index| &body.instructions[index].1);
        match links.or_else(|| self.through_table(position?, &literals, pc)) {
            // A listing without relocations shows 0 for what a linker is yet to fill in.
            None if image.origin == Origin::Listing => PcUse::Lost,
            _ if image.origin == Origin::Listing && distance == 0 => PcUse::Lost,
            None => PcUse::Unexplained,
            Some(links) if links[0].part == Some(self.own) && to != own.range.start => {
                let is_branch =
                    user.is_some_and(|user| transfer(self.input.codec.isa(), user, 0) == Transfer::Indirect);
                if is_branch { PcUse::FarBranch } else { PcUse::Unexplained }
            }
            Some(links) => {
                self.links.extend(links);
                if literals.len() == 2 || is_long { PcUse::Named } else { PcUse::Near }
            }
        }
    }

    fn code(&mut self, body: &Body) -> PcUse {
        let own = &self.parts.all[self.own];
        let (section, mut pc_use, mut done) = (&self.input.image.sections[own.section], PcUse::None, Vec::new());
        let relocation = |index: usize| {
            section.relocations_in(body.instructions[index].0 + 4..body.instructions[index].0 + 5).first()
        };
        for (at, (offset, instruction, _)) in body.instructions.iter().enumerate() {
            if name(self.input, instruction) != "s_getpc_b64" {
                continue;
            }
            let pc = offset + instruction.size() as u64;
            pc_use = pc_use.max(match sum(self.input, body, at) {
                Sum::HighOnly => PcUse::Near,
                Sum::Added(low, high) if relocation(low).is_some_and(|it| it.fixup.is_relative()) => {
                    let both = [Some(low), high].map(|index| relocation(index?));
                    for relocation in both.into_iter().flatten() {
                        self.links.push(self.relocated(relocation, (relocation.offset - pc) as i64));
                        done.push(relocation.offset);
                    }
                    if both[1].is_some() || body.instructions[low].1.literal_size() == 8 {
                        PcUse::Named
                    } else {
                        PcUse::Near
                    }
                }
                Sum::Added(low, high) if relocation(low).or(high.and_then(relocation)).is_none() => {
                    self.resolved(body, pc, low, high)
                }
                _ => PcUse::Unexplained,
            });
        }
        let rest =
            section.relocations_in(own.range.clone()).iter().filter(|it| done.binary_search(&it.offset).is_err());
        self.links.extend(Vec::from_iter(rest.map(|relocation| self.relocated(relocation, 0))));
        self.links.extend(body.runs_on.then(|| self.neighbour(self.own + 1)).flatten());
        pc_use
    }

    fn neighbour(&self, index: usize) -> Option<Link> {
        let part = self.parts.all.get(index).filter(|part| part.section == self.parts.all[self.own].section)?;
        Some(Link { offset: 0, fixup: None, name: part.name.clone(), addend: 0, part: Some(index), symbol: None })
    }

    /// Data without a size may be the start, or the end, of something that has further labels.
    fn data(&mut self) {
        let (image, own) = (self.input.image, &self.parts.all[self.own]);
        let relocations = image.sections[own.section].relocations_in(own.range.clone());
        self.links = relocations.iter().map(|relocation| self.relocated(relocation, 0)).collect();
        // A linker has turned a descriptor's way to its code into a plain distance.
        let descriptor =
            own.symbols.iter().map(|&symbol| &image.symbols[symbol]).find(|symbol| symbol.kernel().is_some());
        let entry = descriptor.filter(|_| relocations.is_empty()).and_then(|symbol| image.entry(symbol));
        let field = own.range.start + Descriptor::ENTRY_BYTE;
        self.links.extend(
            entry.and_then(|entry| self.to_position(field, Fixup::Relative64, entry, Descriptor::ENTRY_BYTE as i64)),
        );
        let size = own.symbols.iter().filter_map(|&symbol| image.symbols[symbol].size).max();
        let is_plain_data = |link: &Link| {
            link.part.map(|it| &self.parts.all[it]).is_some_and(|it| it.code.is_none() && !it.is_descriptor)
        };
        let before = self.own.checked_sub(1).filter(|_| size.is_none());
        let after = size.is_none_or(|size| size > own.range.end - own.range.start).then_some(self.own + 1);
        let neighbours = [before, after].into_iter().flatten().filter_map(|index| self.neighbour(index));
        self.links.extend(Vec::from_iter(neighbours.filter(is_plain_data)));
    }
}

/// Gives every part its links.
pub(super) fn find(input: &Input<'_>, parts: &mut Parts) {
    for own in 0..parts.all.len() {
        let mut finder = Finder { input, parts, own, links: Vec::new() };
        let pc_use = match &parts.all[own].code {
            Some(body) => finder.code(body),
            None => {
                finder.data();
                PcUse::None
            }
        };
        let mut links = finder.links;
        links.sort_by_key(|link| link.offset);
        parts.all[own].links = links;
        parts.all[own].code.iter_mut().for_each(|body| body.pc_use = pc_use);
    }
}
