//! An image as functions and data, each with what it refers to.
//!
//! ```text
//!  sections ── parts: split at symbols ──► references: what each address is ──► digests ──► Function, Datum
//! ```
//!
//! A digest covers a part and everything that it refers to, however indirectly. So one comparison of digests says
//! whether two names stand for the same thing in two files.

mod digests;
mod function;
pub(crate) mod parts;
mod references;

use std::collections::BTreeMap;

use waveproof_encoding::Codec;
use waveproof_encoding::syntax::Fixup;

pub use self::digests::Digest;
use self::digests::Digests;
pub use self::function::{Function, PcUse, Placed};
use self::parts::Parts;
use crate::setup::{Setups, first_difference};
use crate::{Assembly, Binding, Image, Origin, Place, SectionKind, Statement};

/// An address that a linker fills in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reference {
    /// The symbol. Where the file gives only a position, this is the function or the data that is there.
    pub symbol: String,
    /// How the address is written.
    pub fixup: Fixup,
    /// What is added to it.
    pub addend: i64,
    /// What the symbol stands for, unless another file defines it.
    pub definition: Option<Digest>,
    /// Whether the file is a listing that does not show what the symbol stands for.
    pub is_lost: bool,
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let addend = if self.addend == 0 { String::new() } else { format!("{:+}", self.addend) };
        write!(f, "{}{}{addend}", crate::print::quoted(&self.symbol), self.fixup.suffix())
    }
}

/// Something in a file that is no function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Datum {
    /// Its symbol, or its section and offset.
    pub name: String,
    /// Its bytes, its alignment, whether it can be written, and the same of all data that it refers to.
    pub digest: Digest,
    /// Whether something outside the file can reach it.
    pub is_exported: bool,
    /// What it holds, if that is plain bytes.
    pub plain: Option<Plain>,
}

/// Data without addresses in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plain {
    /// Its first bytes. The others are zeros.
    pub bytes: std::sync::Arc<[u8]>,
    /// How many bytes there are before whatever comes next.
    pub size: u64,
    /// What its address is a multiple of.
    pub alignment: u64,
    /// Whether code can write to it.
    pub is_writable: bool,
}

/// What a file holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Contents {
    /// Its functions, in order. Code that no symbol names is a function too.
    pub functions: Vec<Function>,
    /// Its data, without the kernel descriptors, which belong to their functions.
    pub data: Vec<Datum>,
    /// What it says that is not modelled and not about one function.
    remarks: BTreeMap<String, String>,
    /// What it tells a runtime about all of its kernels and shaders.
    launch: BTreeMap<String, String>,
}

/// What contents are made from.
struct Input<'a> {
    codec: &'a Codec<'a>,
    /// What the user calls the file.
    name: &'a str,
    image: &'a Image<'a>,
    /// For each section of a text, its statements in order.
    statements: Vec<Vec<&'a Statement>>,
    text: &'a str,
    /// Whether an instruction that has no text is given its disassembly.
    prints: bool,
}

impl Input<'_> {
    /// The statement that gave a byte.
    fn statement(&self, section: usize, offset: u64) -> Option<&Statement> {
        let all = self.statements.get(section)?;
        all.get(all.partition_point(|it| (it.offset + it.size) as u64 <= offset)).copied()
    }
}

impl Contents {
    /// The contents of a text, which messages call `name`. `is_function` knows the labels that are functions even
    /// though the text does not say so.
    pub fn of_text(
        codec: &Codec<'_>,
        name: &str,
        text: &str,
        assembly: &Assembly,
        is_function: &dyn Fn(&str) -> bool,
    ) -> Contents {
        let mut statements = vec![Vec::new(); assembly.image.sections.len()];
        assembly.statements.iter().filter(|it| it.size > 0).for_each(|it| statements[it.section].push(it));
        Contents::new(&Input { codec, name, image: &assembly.image, statements, text, prints: true }, is_function)
    }

    /// The contents of a code object.
    pub fn of_object(codec: &Codec<'_>, name: &str, image: &Image<'_>, is_function: &dyn Fn(&str) -> bool) -> Contents {
        Contents::new(&Input { codec, name, image, statements: Vec::new(), text: "", prints: true }, is_function)
    }

    /// The same, but sooner, since its instructions get no text.
    pub fn unprinted(codec: &Codec<'_>, image: &Image<'_>) -> Contents {
        Contents::new(&Input { codec, name: "", image, statements: Vec::new(), text: "", prints: false }, &|_| false)
    }

    fn new(input: &Input<'_>, is_function: &dyn Fn(&str) -> bool) -> Contents {
        let (image, mut parts) = (input.image, Parts::split(input, is_function));
        references::find(input, &mut parts);
        let (digests, mut setups) = (Digests::new(input, &parts), Setups::new(image, input.codec.wave()));
        let (mut functions, mut data) = (Vec::new(), Vec::new());
        let count = parts.all.iter().filter(|part| part.code.is_some()).count();
        for (index, part) in parts.all.iter().enumerate() {
            if part.code.is_some() {
                let mut function = Function::new(input, &parts, &digests, index);
                function.setup = setups.take(part, (functions.len(), count), function.returns);
                functions.push(function);
                // Another name for a function must lead to the same one on both sides.
                let aliases = part.symbols.iter().map(|&symbol| &image.symbols[symbol]).skip(1);
                data.extend(aliases.filter(|alias| alias.binding != Binding::Local).map(|alias| Datum {
                    name: alias.name.clone(),
                    digest: Digest::of(&part.name),
                    is_exported: true,
                    plain: None,
                }));
            } else if !part.is_descriptor {
                let named = part.symbols.iter().map(|&symbol| &image.symbols[symbol]);
                let named = named.map(|symbol| (symbol.name.clone(), symbol.binding != Binding::Local));
                // A loader finds such things as constructors by their section.
                let section = &image.sections[part.section].name;
                let is_special = ![".text", ".rodata", ".data", ".bss"].iter().any(|usual| section.starts_with(usual));
                let names = named.chain(part.symbols.is_empty().then(|| (part.name.clone(), false)));
                let (digest, within) = (digests.shallow[index], &image.sections[part.section]);
                let plain = part.links.is_empty().then(|| Plain {
                    bytes: within.bytes_in(part.range.clone()).into(),
                    size: part.range.end - part.range.start,
                    alignment: 1 << (within.align.max(1) | part.range.start).trailing_zeros(),
                    is_writable: within.kind == SectionKind::Variables,
                });
                data.extend(names.map(|(name, is_global)| Datum {
                    name,
                    digest,
                    is_exported: is_global || is_special,
                    plain: plain.clone(),
                }));
            }
        }
        for symbol in image.symbols.iter().filter(|symbol| symbol.binding != Binding::Local) {
            let digest = digests::outside(input, symbol).filter(|_| symbol.place != Place::Lost);
            data.extend(digest.map(|digest| Datum {
                name: symbol.name.clone(),
                digest,
                is_exported: true,
                plain: None,
            }));
        }
        let (remarks, launch) = setups.finish();
        Contents { functions, data, remarks, launch }
    }

    /// A difference between two files that bears on all of their code, or only on their kernels and shaders.
    pub fn difference(&self, other: &Contents, is_launched: bool) -> Option<String> {
        first_difference(&self.remarks, &other.remarks)
            .or_else(|| first_difference(&self.launch, &other.launch).filter(|_| is_launched))
    }

    /// The data that something outside can reach and that the second file lacks or has otherwise, each with what is
    /// the matter. Other data matters only to the functions that refer to it.
    pub fn data_differences<'a>(&'a self, second: &'a Contents) -> Vec<(&'a str, &'static str)> {
        let [ours, theirs] = [self, second].map(|it| BTreeMap::from_iter(it.data.iter().map(|it| (&*it.name, it))));
        let matter = |datum: &'a Datum| match theirs.get(&*datum.name) {
            Some(other) if other.digest != datum.digest => Some("its data differs between the sides"),
            Some(other) if other.is_exported => None,
            Some(_) => Some("the second side does not export it"),
            None => Some("the second side lacks it"),
        };
        // Clang marks each HIP compilation with a byte whose name is a hash of the command line.
        let exported = self.data.iter().filter(|datum| datum.is_exported && !datum.name.starts_with("__hip_cuid_"));
        let added =
            second.data.iter().filter(|it| it.is_exported && it.name.starts_with('.') && !ours.contains_key(&*it.name));
        let added = added.map(|datum| (&*datum.name, "only the second side has it"));
        exported.filter_map(|datum| Some((&*datum.name, matter(datum)?))).chain(added).collect()
    }
}

/// A reference with its section, and its offset there.
pub(crate) type Located = (usize, u64, Reference);

/// Every reference in an image, and the positions of the parts that only those name.
pub(crate) fn all_references(codec: &Codec<'_>, image: &Image<'_>) -> (Vec<Located>, Vec<(usize, u64, String)>) {
    let input = Input { codec, name: "", image, statements: Vec::new(), text: "", prints: false };
    let (mut parts, mut all, mut unnamed) = (Parts::split(&input, &|_| false), Vec::new(), Vec::new());
    references::find(&input, &mut parts);
    for (part, link) in parts.all.iter().flat_map(|part| part.links.iter().map(move |link| (part, link))) {
        let Some(fixup) = link.fixup.filter(|_| image.origin != Origin::Listing) else { continue };
        let to = link.part.map(|to| &parts.all[to]).filter(|to| to.name == link.name && to.symbols.is_empty());
        unnamed.extend(to.map(|to| (to.section, to.range.start, to.name.clone())));
        let (symbol, addend) = (link.name.clone(), link.addend);
        all.push((
            part.section,
            part.range.start + link.offset,
            Reference { symbol, fixup, addend, definition: None, is_lost: false },
        ));
    }
    unnamed.sort();
    unnamed.dedup();
    (all, unnamed)
}
