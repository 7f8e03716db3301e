//! Hashes that say whether a name stands for the same thing in two files.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};

use petgraph::graph::DiGraph;

use super::parts::{Part, Parts};
use super::references::Link;
use super::{Input, PcUse, Reference};
use crate::{Place, SectionKind, Symbol};

/// A cryptographic hash. Things with the same digest are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

struct Digester(blake3::Hasher);

impl Hasher for Digester {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Only the whole hash is used.
    fn finish(&self) -> u64 {
        0
    }
}

impl Digest {
    pub(super) fn of(value: impl Hash) -> Digest {
        let mut digester = Digester(blake3::Hasher::new());
        value.hash(&mut digester);
        Digest(digester.0.finalize().into())
    }
}

/// What a symbol outside all sections stands for. What a listing leaves out is the same only in the very same file.
pub(super) fn outside(input: &Input<'_>, symbol: &Symbol) -> Option<Digest> {
    match symbol.place {
        Place::Absolute(value) => Some(Digest::of(("number", value))),
        Place::Common(align) => Some(Digest::of(("zeros", align, symbol.size))),
        Place::Lds(align) => Some(Digest::of(("LDS", align, symbol.size))),
        Place::Lost => Some(Digest::of(("lost", input.name))),
        Place::In(..) | Place::Undefined => None,
    }
}

pub(super) struct Digests {
    /// For each part, its own bytes and the names that it refers to.
    pub(super) own: Vec<Digest>,
    /// That, and the same of everything that it leads to.
    deep: Vec<Digest>,
    /// That again, but with only the names of the functions among those.
    pub(super) shallow: Vec<Digest>,
    /// Every section of the file.
    whole: OnceCell<Digest>,
}

/// For each part, a digest of it and of all the parts that the chosen links lead to.
fn closure(parts: &Parts, own: &[Digest], follows: impl Fn(&Part) -> bool) -> Vec<Digest> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<_> = parts.all.iter().map(|_| graph.add_node(())).collect();
    for (from, part) in parts.all.iter().enumerate() {
        let targets = part.links.iter().filter_map(|link| link.part).filter(|&to| follows(&parts.all[to]));
        targets.for_each(|to| _ = graph.add_edge(nodes[from], nodes[to], ()));
    }
    // Parts that lead to each other share one digest. Each such group comes after those that it leads to.
    let mut closed: Vec<Option<Digest>> = vec![None; own.len()];
    for group in petgraph::algo::kosaraju_scc(&graph) {
        let names = |index: usize| (group.len() > 1).then(|| &parts.all[index].name);
        let mut members: Vec<_> = group.iter().map(|node| (names(node.index()), own[node.index()])).collect();
        let beyond = group.iter().flat_map(|&node| graph.neighbors(node));
        let mut beyond: Vec<_> =
            beyond.filter_map(|to| Some((&parts.all[to.index()].name, closed[to.index()]?))).collect();
        members.sort();
        beyond.sort();
        beyond.dedup();
        let digest = Digest::of((members, beyond));
        group.iter().for_each(|node| closed[node.index()] = Some(Digest::of((digest, own[node.index()]))));
    }
    closed.into_iter().flatten().collect()
}

impl Digests {
    pub(super) fn new(input: &Input<'_>, parts: &Parts) -> Digests {
        let mut digests = Digests { own: Vec::new(), deep: Vec::new(), shallow: Vec::new(), whole: OnceCell::new() };
        digests.own = parts.all.iter().map(|part| digests.of_part(input, parts, part)).collect();
        digests.deep = closure(parts, &digests.own, |_| true);
        digests.shallow = closure(parts, &digests.own, |to| to.code.is_none());
        digests
    }

    fn whole(&self, input: &Input<'_>) -> Digest {
        *self.whole.get_or_init(|| {
            let image = input.image;
            let sections =
                image.sections.iter().filter(|it| !matches!(it.kind, SectionKind::Irrelevant | SectionKind::Tables));
            let sections = sections.filter(|section| section.size > 0).map(|section| {
                let relocations = section.relocations.iter().map(|it| {
                    let symbol = &image.symbols[it.symbol];
                    let place =
                        if let Place::In(to, at) = symbol.place { Some((&image.sections[to].name, at)) } else { None };
                    (it.offset, it.fixup, &symbol.name, place, outside(input, symbol), it.addend)
                });
                (&section.name, section.address, section.size, &section.bytes[..], Vec::from_iter(relocations))
            });
            Digest::of(Vec::from_iter(sections))
        })
    }

    /// What a link says beyond the part that it leads into.
    fn of_link(&self, input: &Input<'_>, parts: &Parts, link: &Link) -> Option<Digest> {
        match (link.symbol.map(|symbol| &input.image.symbols[symbol]), link.part) {
            (Some(Symbol { place: Place::In(_, at), .. }), Some(to)) => {
                Some(Digest::of(at - parts.all[to].range.start))
            }
            (Some(Symbol { place: Place::In(_, at), .. }), None) => Some(Digest::of((self.whole(input), at))),
            (Some(symbol), _) => outside(input, symbol),
            (None, _) => Some(Digest::of(0u64)),
        }
    }

    fn of_part(&self, input: &Input<'_>, parts: &Parts, part: &Part) -> Digest {
        let section = &input.image.sections[part.section];
        let mut bytes = section.bytes_in(part.range.clone()).to_vec();
        for (link, fixup) in part.links.iter().filter_map(|link| Some((link, link.fixup?))) {
            bytes.iter_mut().skip(link.offset as usize).take(fixup.size()).for_each(|byte| *byte = 0);
        }
        let links = part.links.iter().filter(|link| link.fixup.is_some() || part.code.is_none());
        let links =
            Vec::from_iter(links.map(|it| (it.offset, it.fixup, &it.name, it.addend, self.of_link(input, parts, it))));
        if let Some(body) = &part.code {
            let is_placed = body.escapes || body.pc_use == PcUse::Unexplained;
            let place = is_placed.then(|| (self.whole(input), &section.name, part.range.start));
            return Digest::of((bytes, links, place, (body.pc_use == PcUse::Lost).then_some(input.name)));
        }
        let size = part.symbols.iter().filter_map(|&symbol| input.image.symbols[symbol].size).max();
        let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        // A variable may claim more bytes than it has, and then the rest are its neighbour's.
        let room = part.range.end - part.range.start;
        let size = size.unwrap_or(room);
        // Beyond a dword, alignment comes and goes with the neighbours, and no load needs it.
        let most = size.clamp(1, 4).next_power_of_two();
        let align = (section.align | part.range.start | most).trailing_zeros();
        Digest::of((&bytes[..length], size, size.min(room), align, section.kind == SectionKind::Variables, links))
    }

    /// A link as the user of a function sees it. There is none for a neighbour.
    pub(super) fn reference(&self, input: &Input<'_>, parts: &Parts, link: &Link) -> Option<Reference> {
        let definition =
            self.of_link(input, parts, link).map(|own| Digest::of((own, link.part.map(|to| self.deep[to]))));
        let is_lost = link.symbol.is_some_and(|symbol| input.image.symbols[symbol].place == Place::Lost);
        Some(Reference { symbol: link.name.clone(), fixup: link.fixup?, addend: link.addend, definition, is_lost })
    }

    pub(super) fn deep(&self, part: usize) -> Digest {
        self.deep[part]
    }
}
