//! Splits sections into functions and pieces of data. Every byte that is no padding belongs to exactly one part.

use std::collections::BTreeMap;
use std::ops::Range;

use waveproof_semantics::isa::Instruction;

use super::references::Link;
use super::{Input, PcUse};
use crate::flow::Reach;
use crate::text::data::NOP;
use crate::{Binding, Descriptor, Item, Origin, Place, SectionKind, Symbol, SymbolKind, transfer};

/// `s_code_end`, with which RDNA pads the end of its code.
const CODE_END: u32 = 0xbf9f_0000;
/// The most instructions that are kept of one function. That is far more than a proof can take.
const MAX_INSTRUCTIONS: usize = 1 << 20;

/// A function, or a piece of data.
#[derive(Debug, Default)]
pub(crate) struct Part {
    pub(crate) name: String,
    /// The symbols at its start, that of `name` first.
    pub(crate) symbols: Vec<usize>,
    pub(crate) section: usize,
    pub(crate) range: Range<u64>,
    pub(super) code: Option<Body>,
    pub(super) is_descriptor: bool,
    pub(super) links: Vec<Link>,
}

/// What only a function has.
#[derive(Debug, Default)]
pub(super) struct Body {
    /// Each instruction's offset in the section, and whether control can reach it.
    pub(super) instructions: Vec<(u64, Instruction, bool)>,
    /// Whether the file says that it is a function.
    pub(super) is_declared: bool,
    /// Whether control can pass its end.
    pub(super) runs_on: bool,
    /// Whether control can go to bytes outside it in some other way than by name.
    pub(super) escapes: bool,
    pub(super) pc_use: PcUse,
}

pub(super) struct Parts {
    /// In the order of their sections and offsets.
    pub(super) all: Vec<Part>,
}

/// Where a part starts.
#[derive(Default)]
struct Start {
    symbols: Vec<usize>,
    /// The kernel whose descriptor leads here.
    kernel: Option<String>,
    /// How far in its waves start, if its arguments are preloaded.
    prologue: u64,
    is_declared: bool,
    is_data: bool,
}

impl Parts {
    pub(super) fn split(input: &Input<'_>, is_function: &dyn Fn(&str) -> bool) -> Parts {
        let image = input.image;
        let mut labels: Vec<BTreeMap<u64, Start>> = image.sections.iter().map(|_| BTreeMap::new()).collect();
        for (index, symbol) in image.symbols.iter().enumerate().filter(|(_, symbol)| symbol.kind != SymbolKind::Section)
        {
            if let Place::In(section, offset) = symbol.place
                && offset <= image.sections[section].size
            {
                labels[section].entry(offset).or_default().symbols.push(index);
            }
        }
        for (name, symbol) in image.kernels() {
            let entry = image.entry(symbol).filter(|&(section, offset)| offset <= image.sections[section].size);
            if let Some(start) = entry.map(|(section, offset)| labels[section].entry(offset).or_default()) {
                (start.kernel, start.prologue) =
                    (Some(name.into()), image.descriptor(symbol).map_or(0, |it| it.prologue()));
            }
        }
        let mut parts = Parts { all: Vec::new() };
        for (index, labels) in labels.into_iter().enumerate() {
            match image.sections[index].kind {
                SectionKind::Code => parts.split_code(input, index, labels, is_function),
                SectionKind::Constants | SectionKind::Variables => parts.split_data(input, index, labels),
                _ => {}
            }
        }
        parts
    }

    /// The part that has a byte, or failing that, the one that ends there.
    pub(super) fn at(&self, section: usize, offset: u64) -> Option<usize> {
        let index =
            self.all.partition_point(|part| (part.section, part.range.start) <= (section, offset)).checked_sub(1)?;
        (self.all[index].section == section && offset <= self.all[index].range.end).then_some(index)
    }

    fn push(&mut self, input: &Input<'_>, section: usize, range: Range<u64>, mut start: Start) -> &mut Part {
        let symbols = &input.image.symbols;
        let rank = |symbol: &Symbol| {
            (
                Some(&symbol.name) != start.kernel.as_ref(),
                symbol.kind == SymbolKind::Plain,
                symbol.size.unwrap_or(0) == 0,
                symbol.line,
            )
        };
        start.symbols.sort_by_key(|&symbol| (rank(&symbols[symbol]), &symbols[symbol].name));
        let name = start.kernel.or_else(|| Some(symbols[*start.symbols.first()?].name.clone()));
        let name = name.unwrap_or_else(|| format!("{}+{:#x}", input.image.sections[section].name, range.start));
        self.all.push_mut(Part { name, symbols: start.symbols, section, range, ..Part::default() })
    }

    fn split_data(&mut self, input: &Input<'_>, index: usize, mut starts: BTreeMap<u64, Start>) {
        let (image, size) = (input.image, input.image.sections[index].size);
        let is_descriptor =
            |start: &Start| start.symbols.iter().any(|&symbol| image.symbols[symbol].kernel().is_some());
        let ends = starts
            .iter()
            .filter(|(_, start)| is_descriptor(start))
            .map(|(offset, _)| offset.saturating_add(Descriptor::SIZE as u64));
        for offset in Vec::from_iter(ends.chain([0]).filter(|&offset| offset < size)) {
            starts.entry(offset).or_default();
        }
        let mut starts = starts.into_iter().peekable();
        while let Some((offset, start)) = starts.next() {
            let (end, is_descriptor) = (starts.peek().map_or(size, |next| next.0), is_descriptor(&start));
            self.push(input, index, offset..end, start).is_descriptor = is_descriptor;
        }
    }

    /// A shader can compile to no instruction at all. It then has the address of the next function, and is still one
    /// of its own.
    fn split_off_empty(&mut self, input: &Input<'_>, section: usize, offset: u64, start: &mut Start) {
        let symbols = &input.image.symbols;
        let is_empty = |symbol: &mut usize| {
            let Symbol { kind, size, name, .. } = &symbols[*symbol];
            (*kind, *size) == (SymbolKind::Function, Some(0)) && Some(name) != start.kernel.as_ref()
        };
        let mut empty = Vec::from_iter(start.symbols.extract_if(.., is_empty));
        empty.sort_by_key(|&symbol| (symbols[symbol].line, &symbols[symbol].name));
        if start.kernel.is_none() && start.symbols.iter().all(|&symbol| symbols[symbol].kind == SymbolKind::Plain) {
            start.symbols.extend(empty.pop());
        }
        for symbol in empty {
            let part = self.push(input, section, offset..offset, Start { symbols: vec![symbol], ..Start::default() });
            part.code = Some(Body { is_declared: true, runs_on: true, ..Body::default() });
        }
    }

    /// A function starts at a label that is declared to be one, or that no earlier code leads to or past.
    fn split_code(
        &mut self,
        input: &Input<'_>,
        index: usize,
        mut labels: BTreeMap<u64, Start>,
        is_function: &dyn Fn(&str) -> bool,
    ) {
        let (symbols, section) = (&input.image.symbols, &input.image.sections[index]);
        let (mut reach, mut firm) = (Reach::new(input.codec, &section.bytes), Vec::new());
        for (&offset, start) in &mut labels {
            start.symbols.retain(|&symbol| !symbols[symbol].is_temporary() || is_function(&symbols[symbol].name));
            let has = |test: &dyn Fn(&Symbol) -> bool| start.symbols.iter().any(|&symbol| test(&symbols[symbol]));
            let is_declared =
                start.kernel.is_some() || has(&|it| it.kind == SymbolKind::Function || is_function(&it.name));
            let is_data = !is_declared && has(&|it| it.kind == SymbolKind::Object);
            let (is_firm, is_heading) = (
                is_declared || is_data || has(&|it| it.binding != Binding::Local),
                has(&|it| it.kind == SymbolKind::Heading),
            );
            (start.is_declared, start.is_data) = (is_declared, is_data);
            firm.extend((is_firm || is_heading).then_some((offset, is_firm)));
        }
        labels.retain(|_, start| !start.symbols.is_empty() || start.kernel.is_some());
        let padding =
            |offset: &u64| word(&section.bytes, *offset).is_some_and(|word| [NOP, CODE_END, 0].contains(&word));
        let first = labels.keys().next().copied();
        if first.map_or(section.size > 0, |first| {
            !(0..first).step_by(4).all(|offset| padding(&offset)) || firm.is_empty() && first > 0
        }) {
            labels.insert(0, Start::default());
        }
        // A listing shows every label as a heading, so one that a branch leads to is no function.
        firm.iter().filter(|(offset, _)| !labels[offset].is_data).for_each(|&(offset, _)| {
            reach.walk(offset);
            reach.walk(offset + labels[&offset].prologue);
        });
        firm.retain(|&(offset, is_firm)| is_firm || !reach.is_target(offset));
        let (mut starts, mut frontier) = (Vec::new(), None);
        for (offset, mut start) in labels {
            let is_firm = firm.binary_search_by_key(&offset, |it| it.0).is_ok();
            let is_inside = reach.reaches(offset) || frontier >= Some(offset) || offset == section.size;
            if is_firm || starts.is_empty() || !is_inside {
                let is_values = input.statement(index, offset).is_some_and(|it| it.item == Item::Data);
                start.is_data |= !is_firm && !starts.is_empty() && is_values;
                let next = firm.get(firm.partition_point(|it| it.0 <= offset)).map_or(section.size, |it| it.0);
                if !start.is_data {
                    reach.walk(offset);
                    frontier = Some(if is_firm { reach.last_before(offset..next) } else { reach.farthest });
                }
                starts.push((offset, start));
            }
        }
        let mut starts = starts.into_iter().peekable();
        while let Some((offset, mut start)) = starts.next() {
            self.split_off_empty(input, index, offset, &mut start);
            let (limit, is_data, is_declared) =
                (starts.peek().map_or(section.size, |next| next.0), start.is_data, start.is_declared);
            let part = self.push(input, index, offset..limit, start);
            if !is_data {
                trim(input, &reach, part);
                part.code = Some(Body { is_declared, ..decode(input, &reach, part) });
            }
        }
        let is_padding = |part: &Part| part.section == index && part.range.is_empty() && part.symbols.is_empty();
        self.all.pop_if(|part| is_padding(part));
    }
}

fn word(bytes: &[u8], offset: u64) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset as usize..)?.first_chunk()?))
}

/// Takes the padding off the end of a function: what does nothing, and what is never run.
fn trim(input: &Input<'_>, reach: &Reach<'_>, part: &mut Part) {
    let (image, start) = (input.image, part.range.start);
    let size = part.symbols.iter().filter_map(|&symbol| image.symbols[symbol].size).max();
    while part.range.end >= start + 4 && !reach.is_target(part.range.end) {
        let last = part.range.end - 4;
        let is_beyond = size.is_some_and(|size| last - start >= size);
        let is_filling = input.statement(part.section, last).is_some_and(|it| it.item == Item::Padding);
        let is_unused = !reach.covers(last);
        let is_padding = match word(&image.sections[part.section].bytes, last) {
            Some(CODE_END) => is_unused || reach.reaches(last),
            Some(NOP) => is_unused || reach.reaches(last) && (is_beyond || is_filling),
            Some(0) => is_unused && (is_beyond || is_filling) || is_beyond && image.origin == Origin::Linked,
            _ => false,
        };
        if !is_padding {
            break;
        }
        part.range.end = last;
    }
}

fn decode(input: &Input<'_>, reach: &Reach<'_>, part: &Part) -> Body {
    let (section, Range { start, end }) = (&input.image.sections[part.section], part.range.clone());
    let (mut body, mut offset) = (Body { runs_on: start == end, ..Body::default() }, start);
    while offset < end && body.instructions.len() < MAX_INSTRUCTIONS {
        let is_reached = reach.reaches(offset);
        let decoded = input.codec.decode(&section.bytes[..end as usize], offset as usize).ok();
        let next = offset + decoded.map_or(4, |instruction| instruction.size() as u64);
        // Data must not swallow the instruction after it.
        let Some(instruction) = decoded.filter(|_| is_reached || !(offset + 4..next).any(|at| reach.reaches(at)))
        else {
            body.escapes |= is_reached && input.codec.decode(&section.bytes, offset as usize).is_ok();
            body.runs_on |= is_reached && offset + 4 >= end;
            offset += 4;
            continue;
        };
        let transfer = transfer(input.codec.isa(), &instruction, offset);
        let target = transfer.target().filter(|_| section.relocations_in(offset..offset + 2).is_empty());
        body.runs_on |= is_reached && (transfer.goes_on() && next == end || target == Some(end as i64));
        body.escapes |= is_reached && target.is_some_and(|target| !(start as i64..=end as i64).contains(&target));
        body.instructions.push((offset, instruction, is_reached));
        offset = next;
    }
    body.escapes |= offset < end;
    body
}
