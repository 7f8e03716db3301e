//! Directives about sections and symbols. Each directive is carried out, or is listed here as one that cannot matter,
//! or is kept as a remark that a comparison needs on both sides, or is refused.

use rustc_hash::FxHashMap;
use waveproof_encoding::syntax::{Cursor, is_word_byte};
use waveproof_encoding::{AsmError, Problem};

use super::{Item, Pass};
use crate::image::Subject;
use crate::{Binding, Place, Section, SectionKind, SymbolKind};

/// Directives that cannot matter, and the prefix of more.
const IRRELEVANT: [&str; 9] = [
    // For debuggers.
    ".file",
    ".loc",
    ".loc_label",
    // For people.
    ".ident",
    ".version",
    // Hints for a linker on what it may merge, and on where to put things.
    ".addrsig",
    ".addrsig_sym",
    ".cg_profile",
    // A loader sees such a symbol as it sees any other.
    ".protected",
];
const DEBUGGERS_PREFIX: &str = ".cfi_";
/// The prefixes of directives that tell a loader something. Those that are not modelled are remarks.
const LOADERS_PREFIXES: [&str; 4] = [".amdgpu_", ".amdhsa_", ".amd_amdgpu_", ".hsa_"];
/// The prefixes of directives that change which lines are assembled, or what a symbol or a word in the code stands for.
const REFUSED_PREFIXES: [&str; 12] =
    [".if", ".macro", ".rep", ".irp", ".inc", ".else", ".end", ".org", ".subsection", ".reloc", ".weakref", ".symver"];
const TARGET_DIRECTIVES: [&str; 2] = [".amdgcn_target", ".amd_amdgpu_isa"];

#[derive(Default)]
pub(super) struct Sections<'t> {
    pub(super) current: usize,
    previous: usize,
    pushed: Vec<(usize, usize)>,
    by_name: FxHashMap<&'t str, usize>,
}

/// The start of the triple and the chip that compiler output names, as in `amdgcn-amd-amdhsa--gfx1100`.
pub fn named_target<'t>(text: &'t str) -> Option<(&'t str, &'t str)> {
    let operand = |line: &'t str| TARGET_DIRECTIVES.iter().find_map(|name| line.trim_ascii().strip_prefix(name));
    let whole = Cursor::new(text.lines().find_map(operand)?, 0).quoted()?;
    Some(whole.split_at(whole.find("gfx")?))
}

/// Takes a name up to the next comma. It may be quoted, or be a C++ name that Compiler Explorer has spelt out.
pub(super) fn name<'t>(cursor: &mut Cursor<'t>) -> Result<&'t str, AsmError> {
    if let Some(quoted) = cursor.quoted() {
        return Ok(quoted);
    }
    let (rest, mut depth) = (cursor.rest(), 0);
    let ends = |byte| {
        depth += i32::from(matches!(byte, b'(' | b'<')) - i32::from(matches!(byte, b')' | b'>'));
        byte == b',' && depth <= 0
    };
    let mut name = rest[..rest.bytes().position(ends).unwrap_or(rest.len())].trim_ascii_end();
    if !name.contains(['(', ':']) {
        name = &name[..name.bytes().take_while(|&byte| is_word_byte(byte) || byte == b'-' || byte > 127).count()];
    }
    if name.is_empty() {
        return Err(cursor.expected("a name"));
    }
    cursor.skip(name.len());
    Ok(name)
}

impl<'t> Pass<'_, 't> {
    pub(super) fn enter_section(&mut self, name: &'t str, kind: SectionKind) {
        let next = self.image.sections.len();
        let index = *self.sections.by_name.entry(name).or_insert(next);
        if index == next {
            self.image.sections.push(Section::new(name, kind));
            self.symbols.add_section(name);
        }
        self.sections.previous = std::mem::replace(&mut self.sections.current, index);
    }

    fn section(&mut self, cursor: &mut Cursor<'t>) -> Result<(), AsmError> {
        let name = name(cursor)?;
        let flags = if cursor.eat(b',') { cursor.quoted().unwrap_or(cursor.rest()) } else { "" };
        let kind = match SectionKind::of_name(name) {
            _ if flags.contains('x') => SectionKind::Code,
            Some(SectionKind::Irrelevant) if flags.contains('a') && name != ".eh_frame" => SectionKind::Constants,
            Some(kind) => kind,
            None if flags.contains('w') => SectionKind::Variables,
            None => SectionKind::Constants,
        };
        // The rest says how a linker may merge it with others.
        cursor.skip(cursor.rest().len());
        self.enter_section(name, kind);
        Ok(())
    }

    /// `.comm`, `.lcomm` and `.amdgpu_lds`, which ask the linker for room.
    fn reserve(&mut self, directive: &str, cursor: &mut Cursor<'t>) -> Result<(), AsmError> {
        let (span, name) = (cursor.token(), name(cursor)?);
        cursor.expect(b',', "`,` and a size")?;
        let mut numbers = cursor.with_scope(&self.symbols);
        let size = numbers.integer()? as u64;
        let align = if numbers.eat(b',') { numbers.integer_in(0, 1 << 16)?.into() } else { 0 };
        cursor.skip(numbers.start() - cursor.start());
        let place = match directive {
            ".amdgpu_lds" => Place::Lds(if align == 0 { 4 } else { align }),
            // LLVM writes the alignment of these as a power of two.
            _ => Place::Common(1 << align.min(16)),
        };
        let is_local = directive == ".lcomm" || self.blocks.locals.contains(name);
        let symbol = self.symbols.define(name, place).map_err(|problem| problem.at(span))?;
        (symbol.size, symbol.kind) = (Some(size), SymbolKind::Object);
        symbol.binding = if is_local { Binding::Local } else { Binding::Global };
        Ok(())
    }

    fn attribute(&mut self, directive: &str, cursor: &mut Cursor<'t>) -> Result<(), AsmError> {
        loop {
            let name = name(cursor)?;
            self.blocks.locals.extend((directive == ".local").then_some(name));
            let (_, symbol) = self.symbols.named(name);
            match directive {
                ".hidden" | ".internal" => symbol.hidden = true,
                ".local" => symbol.binding = Binding::Local,
                ".weak" => symbol.binding = Binding::Weak,
                ".amdgpu_hsa_kernel" => symbol.kind = SymbolKind::Function,
                _ => symbol.binding = Binding::Global,
            }
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    fn target(&mut self, cursor: &mut Cursor<'t>) -> Result<(), AsmError> {
        let (token, arch) = (cursor.token(), self.image.arch);
        let chip = cursor.quoted().and_then(|triple| triple.find("gfx").map(|at| &triple[at..]));
        if chip.is_some_and(|chip| chip.parse() != Ok(arch) && !arch.row().also_runs.contains(&chip)) {
            return Err(Problem::OtherTarget(arch).at(token));
        }
        Ok(())
    }

    pub(super) fn directive(&mut self, whole: Cursor<'t>) -> Result<Option<Item>, AsmError> {
        let (mut cursor, span) = (whole, whole.token());
        let directive = cursor.word();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| directive.starts_with(prefix));
        match directive {
            _ if self.start_block(directive, span, &mut cursor)? => return Ok(None),
            ".text" | ".data" | ".bss" | ".rodata" => {
                self.enter_section(directive, SectionKind::of_name(directive).unwrap_or(SectionKind::Constants))
            }
            ".section" => self.section(&mut cursor)?,
            ".pushsection" => {
                self.sections.pushed.push((self.sections.current, self.sections.previous));
                self.section(&mut cursor)?;
            }
            ".popsection" => {
                let popped =
                    self.sections.pushed.pop().ok_or(Problem::Expected("an earlier `.pushsection`").at(span))?;
                (self.sections.current, self.sections.previous) = popped;
            }
            ".previous" => std::mem::swap(&mut self.sections.current, &mut self.sections.previous),
            ".set" | ".equ" | ".equiv" | ".size" => {
                let (span, symbol) = (cursor.token(), name(&mut cursor)?);
                cursor.expect(b',', "a symbol and `,`")?;
                match directive {
                    ".size" => self.symbols.set_size(symbol, cursor),
                    _ => self.symbols.assign(symbol, cursor).map_err(|problem| problem.at(span))?,
                }
                return Ok(None);
            }
            ".type" => {
                let (_, symbol) = self.symbols.named(name(&mut cursor)?);
                match cursor.rest().trim_matches([',', ' ', '\t', '@', '%', '#', '"']) {
                    "function" | "STT_FUNC" => symbol.kind = SymbolKind::Function,
                    "object" | "STT_OBJECT" => symbol.kind = SymbolKind::Object,
                    "notype" | "STT_NOTYPE" => {}
                    _ => return Err(cursor.expected("`@function` or `@object`")),
                }
                return Ok(None);
            }
            ".globl" | ".global" | ".weak" | ".local" | ".hidden" | ".internal" | ".amdgpu_hsa_kernel" => {
                self.attribute(directive, &mut cursor)?
            }
            ".comm" | ".lcomm" | ".amdgpu_lds" => self.reserve(directive, &mut cursor)?,
            _ if TARGET_DIRECTIVES.contains(&directive) => self.target(&mut cursor)?,
            _ if starts(&REFUSED_PREFIXES) => return Err(Problem::UnsupportedDirective.at(span)),
            _ if IRRELEVANT.contains(&directive) || starts(&[DEBUGGERS_PREFIX]) => return Ok(None),
            _ if self.kind() == SectionKind::Irrelevant && !starts(&LOADERS_PREFIXES) => return Ok(None),
            _ => match self.data(directive, cursor) {
                Some(item) => return item,
                None if self.kind() == SectionKind::Code && !starts(&LOADERS_PREFIXES) => {
                    return Err(Problem::UnsupportedDirective.at(span));
                }
                None => {
                    let section = &self.image.sections[self.sections.current];
                    let place = if starts(&LOADERS_PREFIXES) {
                        String::new()
                    } else {
                        format!(" at {}+{}", section.name, section.size)
                    };
                    self.remark(Subject::File, format!("the directive `{directive}`{place}"), cursor.rest());
                    return Ok(None);
                }
            },
        }
        if cursor.at_end() { Ok(None) } else { Err(cursor.expected("the end of the line")) }
    }
}
