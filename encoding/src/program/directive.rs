//! Directives: sections, data, alignment, symbols, and the blocks that describe kernels.

use rustc_hash::FxHashSet;
use waveproof_semantics::Arch;

use super::{Assembler, Item, Kernel, MAX_BYTES, Statement};
use crate::parse::Cursor;
use crate::{AsmError, Problem, Span};

/// `s_nop 0`, which pads code on every architecture.
const NOP: u32 = 0xbf80_0000;

/// Directives that leave the code as it is, and the prefixes of more.
const IGNORED: [&str; 21] = [
    ".globl",
    ".global",
    ".local",
    ".weak",
    ".hidden",
    ".protected",
    ".internal",
    ".size",
    ".file",
    ".loc",
    ".ident",
    ".comm",
    ".lcomm",
    ".addrsig",
    ".addrsig_sym",
    ".weakref",
    ".symver",
    ".cg_profile",
    ".loc_label",
    ".version",
    ".reloc",
];
const IGNORED_PREFIXES: [&str; 5] = [".cfi_", ".amdgpu_", ".amdhsa_", ".amd_amdgpu_", ".hsa_"];
/// Directives that change which lines are assembled.
const STRUCTURAL_PREFIXES: [&str; 6] = [".if", ".macro", ".rep", ".irp", ".inc", ".else"];

/// The start and the end of each block that is not assembly.
const BLOCKS: [(&str, &str); 4] = [
    (".amdhsa_kernel", ".end_amdhsa_kernel"),
    (".amdgpu_metadata", ".end_amdgpu_metadata"),
    (".amdgpu_pal_metadata", ".end_amdgpu_pal_metadata"),
    (".amd_kernel_code_t", ".end_amd_kernel_code_t"),
];

/// A kernel's name, and each of its settings with the line and the expression.
type KernelBlock<'t> = (&'t str, Vec<(&'t str, usize, Cursor<'t>)>);

#[derive(Default)]
pub(super) struct State<'t> {
    /// Whether the current section, and the one before it, hold something other than code.
    pub(super) in_data: (bool, bool),
    pub(super) pushed: Vec<(bool, bool)>,
    /// The directive that ends the current block, and the line and place of the one that began it.
    pub(super) block: Option<(&'static str, usize, Span)>,
    pub(super) functions: FxHashSet<&'t str>,
    pub(super) kernels: Vec<KernelBlock<'t>>,
    /// Whether the text is a disassembly.
    pub(super) listing: bool,
    /// The address that the disassembly gives offset 0.
    pub(super) origin: Option<usize>,
    /// Whether the disassembly has just left out zeros.
    pub(super) elided: bool,
}

impl State<'_> {
    pub(super) fn in_code(&self) -> bool {
        !self.in_data.0
    }
}

impl<'t> Assembler<'_, 't> {
    /// Handles a line of a block, if one is open.
    pub(super) fn inside_block(&mut self, cursor: &mut Cursor<'t>) -> bool {
        let Some((end, ..)) = self.state.block else { return false };
        let word = cursor.word();
        if word == end {
            self.state.block = None;
        } else if let (Some(key), Some((_, settings))) = (word.strip_prefix(".amdhsa_"), self.state.kernels.last_mut())
        {
            settings.push((key, self.line, *cursor));
        }
        true
    }

    pub(super) fn close_blocks(&mut self) {
        if let Some((_, line, span)) = self.state.block.take() {
            let item = Item::Error(Box::new(Problem::Expected("the end of this block").at(span)));
            self.program.statements.push(Statement { offset: self.program.bytes.len(), size: 0, line, span, item });
        }
    }

    pub(super) fn kernels(&mut self) -> Vec<Kernel> {
        let blocks = std::mem::take(&mut self.state.kernels).into_iter();
        let mut setting = |(key, line, expression): (&str, usize, Cursor<'t>)| {
            self.symbols.start_statement(line, 0);
            Some((key.to_owned(), self.symbols.evaluate(expression)?.number))
        };
        blocks
            .map(|(name, all)| Kernel {
                name: name.into(),
                settings: all.into_iter().filter_map(&mut setting).collect(),
            })
            .collect()
    }

    pub(super) fn directive(&mut self, mut cursor: Cursor<'t>) -> Result<Option<Item>, AsmError> {
        let span = cursor.token();
        let name = cursor.word();
        if let Some(&(_, end)) = BLOCKS.iter().find(|(start, _)| *start == name) {
            self.state.block = Some((end, self.line, span));
            self.state.kernels.extend((name == BLOCKS[0].0).then(|| (cursor.symbol(), Vec::new())));
            return Ok(None);
        }
        let (current, previous) = self.state.in_data;
        match name {
            ".text" | ".data" | ".bss" | ".rodata" => self.state.in_data = (name != ".text", current),
            ".section" | ".pushsection" => {
                self.state.pushed.extend((name == ".pushsection").then_some(self.state.in_data));
                let section = cursor.symbol();
                let flags = cursor.eat(b',').then(|| cursor.quoted()).flatten().unwrap_or_default();
                self.state.in_data = (!(section.starts_with(".text") || flags.contains('x')), current);
            }
            ".popsection" => self.state.in_data = self.state.pushed.pop().unwrap_or_default(),
            ".previous" => self.state.in_data = (previous, current),
            ".set" | ".equ" | ".equiv" => {
                let symbol = cursor.symbol();
                cursor.expect(b',', "a symbol and `,`")?;
                self.symbols.assign(symbol, cursor);
            }
            ".type" => {
                let symbol = cursor.symbol();
                self.state.functions.extend(cursor.rest().ends_with("function").then_some(symbol));
            }
            ".amdgcn_target" | ".amd_amdgpu_isa" => {
                let (token, arch) = (cursor.token(), self.codec.isa.arch());
                let chip = cursor.quoted().and_then(|triple| triple.find("gfx").map(|at| &triple[at..]));
                // Code for the generic RDNA3 target runs on RDNA3.5 too.
                let generic = arch == Arch::Rdna35 && chip == Some("gfx11-generic");
                if chip.is_some_and(|chip| chip.parse() != Ok(arch)) && !generic {
                    return Err(Problem::OtherTarget(arch).at(token));
                }
            }
            _ if STRUCTURAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                return Err(Problem::UnsupportedDirective.at(span));
            }
            _ if current
                || IGNORED.contains(&name)
                || IGNORED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {}
            _ => return self.emit(name, span, cursor),
        }
        Ok(None)
    }

    /// Handles a directive that puts bytes into the code.
    fn emit(&mut self, name: &str, span: Span, cursor: Cursor<'t>) -> Result<Option<Item>, AsmError> {
        let (mut cursor, bytes) = (cursor.with_scope(&self.symbols), &mut self.program.bytes);
        let before = bytes.len();
        let item = match name {
            ".byte" => data(&mut cursor, 1, bytes)?,
            ".short" | ".hword" | ".2byte" => data(&mut cursor, 2, bytes)?,
            ".long" | ".int" | ".4byte" => data(&mut cursor, 4, bytes)?,
            ".quad" | ".8byte" => data(&mut cursor, 8, bytes)?,
            ".p2align" | ".p2alignl" | ".align" | ".balign" | ".balignl" => {
                let by_power = name.starts_with(".p2");
                let amount = if by_power { 1 << cursor.integer_in(0, 16)? } else { cursor.integer_in(1, 1 << 16)? };
                let (fill, limit) = (optional(&mut cursor)?, optional(&mut cursor)?);
                let gap = before.next_multiple_of(amount as usize) - before;
                if limit.is_none_or(|limit| gap as i64 <= limit) {
                    let size = if name.ends_with('l') || fill.is_none_or(|fill| fill == 0) { 4 } else { 1 };
                    let fill = fill.filter(|&fill| fill != 0 || name.ends_with('l')).unwrap_or(NOP.into());
                    repeat(bytes, gap % size, 1, 0, span)?;
                    repeat(bytes, gap / size, size, fill, span)?;
                }
                Item::Padding
            }
            ".fill" | ".zero" | ".space" | ".skip" => {
                let count = cursor.integer_in(0, MAX_BYTES as i64)? as usize;
                let size = if name == ".fill" { optional(&mut cursor)?.unwrap_or(1).clamp(0, 8) } else { 1 };
                repeat(bytes, count, size as usize, optional(&mut cursor)?.unwrap_or(0), span)?;
                Item::Padding
            }
            _ => return Err(Problem::UnsupportedDirective.at(span)),
        };
        if !cursor.at_end() {
            return Err(cursor.expected("the end of the line"));
        }
        Ok((bytes.len() > before).then_some(item))
    }
}

/// Reads `, n`, where the comma or the number may be missing.
fn optional(cursor: &mut Cursor<'_>) -> Result<Option<i64>, AsmError> {
    (cursor.eat(b',') && cursor.peek() != b',').then(|| cursor.integer()).transpose()
}

fn data(cursor: &mut Cursor<'_>, size: usize, bytes: &mut Vec<u8>) -> Result<Item, AsmError> {
    loop {
        let start = cursor.start();
        let value = cursor.expression()?.number;
        if size < 8 && !(-(1 << (8 * size - 1))..1 << (8 * size)).contains(&value) {
            return Err(
                Problem::OutOfRange { min: -(1 << (8 * size - 1)), max: (1 << (8 * size)) - 1 }.at(cursor.since(start))
            );
        }
        bytes.extend_from_slice(&value.to_le_bytes()[..size]);
        if !cursor.eat(b',') {
            return Ok(Item::Data);
        }
    }
}

fn repeat(bytes: &mut Vec<u8>, count: usize, size: usize, value: i64, span: Span) -> Result<(), AsmError> {
    if bytes.len() + count * size > MAX_BYTES {
        return Err(Problem::Limit("256 MiB of code").at(span));
    }
    bytes.extend(value.to_le_bytes()[..size].iter().cycle().take(count * size));
    Ok(())
}
