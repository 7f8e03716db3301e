//! An image as assembly that stands for the same code and data.

use std::collections::BTreeMap;
use std::fmt::Write;

use waveproof_encoding::syntax::{Fixup, is_word_byte};
use waveproof_encoding::{Codec, Listing};

use crate::contents::all_references;
use crate::{Binding, Image, Place, Reference, Section, SectionKind, SymbolKind, transfer};

/// The most bytes of data on a line.
const LINE: usize = 16;

/// A symbol as assembly spells it.
pub(crate) fn quoted(name: &str) -> String {
    let is_plain = name.bytes().all(is_word_byte) && name.starts_with(|c: char| !c.is_ascii_digit());
    let is_register = name.strip_prefix(['v', 's', 'a']).is_some_and(|rest| rest.parse::<u8>().is_ok());
    if is_plain && !is_register { name.to_owned() } else { format!("{name:?}") }
}

struct Printer<'a> {
    codec: &'a Codec<'a>,
    section: &'a Section<'a>,
    labels: BTreeMap<u64, Vec<String>>,
    references: BTreeMap<u64, Reference>,
    listing: &'a mut Listing,
}

impl Printer<'_> {
    fn print_labels(&mut self, offset: u64) {
        self.listing.text.extend(self.labels.get(&offset).into_iter().flatten().flat_map(|name| [name, ":\n"]));
    }

    fn data(&mut self, mut offset: u64, end: u64) {
        while offset < end {
            let next = |from: u64| {
                let places = [
                    self.labels.range(from..).next().map(|it| it.0),
                    self.references.range(from..).next().map(|it| it.0),
                ];
                places.into_iter().flatten().fold(end, |end, &place| end.min(place))
            };
            let bytes = self.section.bytes_in(offset..next(offset + 1));
            let zeros =
                bytes.iter().position(|&byte| byte != 0).map_or(next(offset + 1) - offset, |count| count as u64);
            let (line, size) = match self.references.get(&offset) {
                Some(reference) => {
                    let (name, addend, directive) = (
                        quoted(&reference.symbol),
                        reference.addend,
                        if reference.fixup.size() == 8 { ".quad" } else { ".long" },
                    );
                    let line = match reference.fixup {
                        Fixup::Absolute64 | Fixup::Absolute32 => format!("{directive} {name}{addend:+}"),
                        Fixup::Relative64 | Fixup::Relative32 => format!("{directive} {name}-.{addend:+}"),
                        _ => format!("{directive} {reference}"),
                    };
                    (line, reference.fixup.size() as u64)
                }
                None if zeros >= LINE as u64 || zeros >= bytes.len() as u64 => (format!(".zero {zeros}"), zeros),
                None => {
                    let shown = Vec::from_iter(bytes.iter().take(LINE).map(|byte| format!("{byte:#04x}")));
                    (format!(".byte {}", shown.join(", ")), shown.len() as u64)
                }
            };
            self.print_labels(offset);
            _ = writeln!(self.listing.text, "\t{line}");
            offset += size;
        }
    }

    fn code(&mut self) {
        let (codec, bytes) = (self.codec, &self.section.bytes[..]);
        // Decoding starts afresh at each symbol, since what comes before it may be data.
        let starts: Vec<usize> =
            [0].into_iter().chain(self.labels.keys().map(|&at| at as usize)).chain([bytes.len()]).collect();
        let piece = |range: &[usize]| {
            let (start, end) = (range[0], range[1]);
            codec.instructions(&bytes[start..end]).map(move |(offset, decoded)| (start + offset, end, decoded))
        };
        let lines: Vec<_> = starts.windows(2).flat_map(piece).collect();
        let mut targets = BTreeMap::new();
        for (offset, instruction) in
            lines.iter().filter_map(|(offset, _, decoded)| Some((*offset as u64, decoded.ok()?)))
        {
            let target =
                transfer(codec.isa(), &instruction, offset).target().filter(|_| !self.references.contains_key(&offset));
            let Some(target) = target.filter(|&to| lines.binary_search_by_key(&to, |line| line.0 as i64).is_ok())
            else {
                continue;
            };
            let made_up = vec![format!(".L{:x}{}", self.section.address.wrapping_add(target as u64), self.suffix())];
            targets.insert(offset, self.labels.entry(target as u64).or_insert(made_up)[0].clone());
        }
        let mut done = 0;
        for (offset, end, decoded) in lines {
            let (at, next) = (offset as u64, (offset + decoded.map_or(4, |it| it.size())).min(end) as u64);
            let fits = |&(&place, reference): &(&u64, &Reference)| match (reference.fixup, decoded) {
                (Fixup::Branch, Ok(_)) => place == at,
                (fixup, Ok(it)) => place + it.literal_size() as u64 == next && fixup.size() <= it.literal_size(),
                _ => false,
            };
            let reference = self.references.range(at..next).next();
            if at < done || reference.is_some_and(|found| !fits(&found)) {
                let last =
                    self.references.range(at..next).next_back().map_or(0, |(place, it)| place + it.fixup.size() as u64);
                self.data(at.max(done), next.max(done));
                done = done.max(next).max(last);
                continue;
            }
            let symbol = reference.map(|(_, reference)| reference.to_string()).or_else(|| targets.remove(&at));
            self.print_labels(at);
            self.listing.text.push('\t');
            let before = self.listing.undecoded.len();
            codec.list(self.listing, &bytes[..end], offset, decoded, symbol.as_deref());
            self.listing.undecoded[before..]
                .iter_mut()
                .for_each(|(at, _)| *at = at.wrapping_add(self.section.address as usize));
        }
    }

    /// What keeps the labels of two sections apart, where both start at address 0.
    fn suffix(&self) -> String {
        let name = self.section.name.strip_prefix(".text").unwrap_or(&self.section.name);
        name.chars().filter(|&c| u8::try_from(c).is_ok_and(is_word_byte)).collect()
    }
}

impl Image<'_> {
    fn print_symbols(&self, text: &mut String, names: &[String]) {
        for (symbol, name) in self.symbols.iter().zip(names).filter(|(_, name)| !name.is_empty()) {
            let kind = match symbol.kind {
                SymbolKind::Function => Some("function"),
                SymbolKind::Object => Some("object"),
                _ => None,
            };
            let size = symbol.size.unwrap_or(0);
            let lines = [
                (symbol.binding == Binding::Global && symbol.place != Place::Undefined)
                    .then(|| format!(".globl {name}")),
                (symbol.binding == Binding::Weak).then(|| format!(".weak {name}")),
                (symbol.hidden && symbol.binding != Binding::Local).then(|| format!(".hidden {name}")),
                kind.map(|kind| format!(".type {name},@{kind}")),
                match symbol.place {
                    Place::In(..) => symbol.size.map(|size| format!(".size {name}, {size}")),
                    Place::Absolute(value) => Some(format!(".set {name}, {value:#x}")),
                    Place::Common(align) => Some(format!(".comm {name}, {size}, {}", align.max(1).ilog2())),
                    Place::Lds(align) => Some(format!(".amdgpu_lds {name}, {size}, {align}")),
                    Place::Undefined | Place::Lost => None,
                },
            ];
            lines.into_iter().flatten().for_each(|line| _ = writeln!(text, "\t{line}"));
        }
    }

    /// The text of a code object: its code, with a label at each branch's target and a name for each address, then its
    /// data, its symbols and its metadata. The offsets of what is no instruction include their section's address.
    pub fn print(&self, codec: &Codec<'_>) -> Listing {
        use SectionKind::*;
        let (mut listing, (references, unnamed)) = (Listing::default(), all_references(codec, self));
        let is_shown = |index: usize| matches!(self.sections[index].kind, Code | Constants | Variables | Registers);
        let mut seen = std::collections::BTreeSet::new();
        let name = |symbol: &crate::Symbol| match symbol.place {
            _ if symbol.kind == SymbolKind::Section || symbol.name.is_empty() || symbol.name == "0" => String::new(),
            Place::In(section, offset) if !is_shown(section) || offset > self.sections[section].size => String::new(),
            // These only count registers for LLVM's own use.
            Place::Absolute(_) if symbol.binding == Binding::Local => String::new(),
            _ if !seen.insert(symbol.name.clone()) => quoted(&format!("{}.{}", symbol.name, seen.len())),
            _ => quoted(&symbol.name),
        };
        let names: Vec<String> = self.symbols.iter().map(name).collect();
        let mut labels = vec![BTreeMap::<u64, Vec<String>>::new(); self.sections.len()];
        let named = self.symbols.iter().zip(&names).filter_map(|(symbol, name)| match symbol.place {
            Place::In(section, offset) if !name.is_empty() => Some((section, offset, name.clone())),
            _ => None,
        });
        let unnamed = unnamed.into_iter().map(|(section, offset, name)| (section, offset, quoted(&name)));
        named.chain(unnamed).for_each(|(section, offset, name)| labels[section].entry(offset).or_default().push(name));
        let mut by_section = vec![BTreeMap::new(); self.sections.len()];
        references
            .into_iter()
            .for_each(|(section, offset, reference)| _ = by_section[section].insert(offset, reference));

        let mut order: Vec<usize> = (0..self.sections.len()).filter(|&index| is_shown(index)).collect();
        order.sort_by_key(|&index| self.sections[index].kind != Code);
        for index in order {
            let section = &self.sections[index];
            let flags = match section.kind {
                Code => "\"ax\"",
                Constants => "\"a\"",
                Variables if section.bytes.is_empty() && section.size > 0 => "\"aw\",@nobits",
                Variables => "\"aw\"",
                _ => "\"\"",
            };
            _ = writeln!(
                listing.text,
                "\t.section {:?},{flags}\n\t.p2align {}",
                section.name,
                section.align.ilog2().min(16)
            );
            let (labels, references) = (std::mem::take(&mut labels[index]), std::mem::take(&mut by_section[index]));
            let mut printer = Printer { codec, section, labels, references, listing: &mut listing };
            if section.kind == Code {
                printer.code()
            } else {
                printer.data(0, section.size)
            }
            printer.print_labels(section.size);
        }
        self.print_symbols(&mut listing.text, &names);
        for document in &self.metadata {
            let name = if document["amdpal.pipelines"].is_nil() { "amdgpu_metadata" } else { "amdgpu_pal_metadata" };
            _ = writeln!(listing.text, "\t.{name}\n{}\n...\n\t.end_{name}", crate::metadata::print(document));
        }
        listing
    }
}
