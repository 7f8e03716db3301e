//! The blocks that are not assembly: kernel descriptors and metadata.

use rustc_hash::FxHashSet;
use waveproof_encoding::syntax::{Cursor, Fixup, without_comment};
use waveproof_encoding::{AsmError, Problem, Span};
use waveproof_semantics::{Feature, Target, WaveSize};

use super::symbols::Position;
use super::{Item, Pass, directive};
use crate::descriptor::{reserved_sgprs, vgpr_granule};
use crate::image::Subject;
use crate::setup::DECLARED_VGPRS;
use crate::{Descriptor, Relocation, SymbolKind, metadata};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Descriptor,
    /// What stood before a kernel's code in the second version of the format.
    OldDescriptor,
    Metadata,
}

/// The start and the end of each block.
const BLOCKS: [(&str, &str, Kind); 4] = [
    (".amdhsa_kernel", ".end_amdhsa_kernel", Kind::Descriptor),
    (".amd_kernel_code_t", ".end_amd_kernel_code_t", Kind::OldDescriptor),
    (".amdgpu_metadata", ".end_amdgpu_metadata", Kind::Metadata),
    (".amdgpu_pal_metadata", ".end_amdgpu_pal_metadata", Kind::Metadata),
];

/// Settings that only go into the count of SGPRs. Each is on unless it is given.
const RESERVATIONS: [&str; 3] = ["reserve_vcc", "reserve_xnack_mask", "reserve_flat_scratch"];

struct Block<'t> {
    kind: Kind,
    end: &'static str,
    /// The kernel, if the block names one.
    name: &'t str,
    position: Position,
    span: Span,
    /// Each setting with its line and its expression.
    settings: Vec<(&'t str, usize, Cursor<'t>)>,
    /// The lines of a block of metadata.
    lines: Vec<&'t str>,
}

#[derive(Default)]
pub(super) struct Blocks<'t> {
    open: Option<Block<'t>>,
    /// The descriptors, which may use symbols that later lines define.
    closed: Vec<Block<'t>>,
    pub(super) in_inline_assembly: bool,
    /// The names after `.local`.
    pub(super) locals: FxHashSet<&'t str>,
}

impl<'t> Pass<'_, 't> {
    /// Opens a block, if the directive starts one.
    pub(super) fn start_block(&mut self, name: &str, span: Span, cursor: &mut Cursor<'t>) -> Result<bool, AsmError> {
        let Some(&(_, end, kind)) = BLOCKS.iter().find(|(start, ..)| *start == name) else { return Ok(false) };
        let (position, settings, lines) = ((self.line, self.sections.current, self.offset()), Vec::new(), Vec::new());
        let name = if kind == Kind::Descriptor { directive::name(cursor)? } else { "" };
        self.blocks.open = Some(Block { kind, end, name, position, span, settings, lines });
        if kind == Kind::Descriptor {
            let defined = self.symbols.define_label(&format!("{name}.kd"), SymbolKind::Object);
            self.out.bytes.resize(Descriptor::SIZE, 0);
            self.append(defined.map(|()| Some(Item::Data)).map_err(|problem| problem.at(span)), span);
        }
        Ok(true)
    }

    /// Handles a line of a block, if one is open.
    pub(super) fn inside_block(&mut self, whole: &'t str, mut cursor: Cursor<'t>) -> bool {
        let Some(block) = &mut self.blocks.open else { return false };
        let (is_blank, token, word) = (cursor.at_end(), cursor.token(), cursor.word());
        match (block.kind, word.strip_prefix(".amdhsa_")) {
            _ if word == block.end => self.end_block(),
            (Kind::Metadata, _) if whole.contains('\'') => block.lines.push(whole),
            (Kind::Metadata, _) => block.lines.push(without_comment(whole)),
            _ if is_blank => {}
            (Kind::Descriptor, Some(key)) => block.settings.push((key, self.line, cursor)),
            (Kind::OldDescriptor, _) if cursor.eat(b'=') => block.settings.push((word, self.line, cursor)),
            _ => self.fail(Problem::Expected("a setting of the kernel, or the end of the block").at(token)),
        }
        true
    }

    fn end_block(&mut self) {
        let Some(block) = self.blocks.open.take() else { return };
        if block.kind != Kind::Metadata {
            return self.blocks.closed.push(block);
        }
        let text = Vec::from_iter(block.lines.iter().map(|line| line.trim_ascii_end().replace('\t', " "))).join("\n");
        match metadata::parse(&text) {
            Ok(documents) => self.image.metadata.extend(documents.into_iter().filter(|it| it.as_str() != Some(""))),
            // An assembler needs nothing of it, and a comparison needs the same on both sides.
            Err(why) => self.remark(Subject::File, format!("metadata that cannot be read ({why})"), text),
        }
    }

    pub(super) fn close_blocks(&mut self) {
        if let Some(block) = self.blocks.open.take() {
            self.line = block.position.0;
            self.fail(Problem::Expected("the end of this block").at(block.span));
        }
    }

    pub(super) fn finish_blocks(&mut self) {
        for block in std::mem::take(&mut self.blocks.closed) {
            let (_, section, offset) = block.position;
            let mut value = |&(key, line, expression): &(&'t str, usize, Cursor<'t>)| {
                (key, self.symbols.number_at((line, section, offset), expression).ok_or(expression.rest()))
            };
            let settings: Vec<_> = block.settings.iter().map(&mut value).collect();
            if block.kind == Kind::Descriptor {
                self.descriptor(&block, &settings);
                continue;
            }
            for (key, value) in settings {
                if let ("wavefront_size", Ok(power @ (5 | 6))) = (key, value) {
                    self.image.wave = Some(if power == 5 { WaveSize::W32 } else { WaveSize::W64 });
                }
                let value = value.map_or_else(str::to_owned, |number| number.to_string());
                self.remark(Subject::Code(section, offset as u64), format!("`{key}`"), value);
            }
        }
    }

    /// Fills in the 64 bytes of a descriptor, as LLVM's assembler does.
    fn descriptor(&mut self, block: &Block<'t>, settings: &[(&str, Result<i64, &str>)]) {
        let (arch, kernel) = (self.image.arch, || Subject::Kernel(block.name.into()));
        let mut descriptor = Descriptor::usual(Target::new(arch, self.codec.wave()).unwrap_or(arch.into()));
        let given = |name: &str| settings.iter().rev().find(|(key, _)| *key == name).and_then(|(_, value)| value.ok());
        if let Some(narrow) = given("wavefront_size32") {
            descriptor.set("wavefront_size32", narrow as u64);
            self.image.wave = self.image.wave.or(Some(descriptor.wave()));
        }
        let granule = u64::from(vgpr_granule(arch, descriptor.wave()));
        for &(key, value) in settings {
            let blocks = |count: u64, granule: u64| count.max(1).div_ceil(granule) - 1;
            let is_stored = match (key, value.ok().and_then(|value| u64::try_from(value).ok())) {
                (_, None) => false,
                ("next_free_vgpr", Some(count)) => {
                    self.remark(kernel(), DECLARED_VGPRS, count.to_string());
                    descriptor.set("vgpr_blocks", blocks(count, granule))
                }
                ("next_free_sgpr", Some(count)) => {
                    let reserved = reserved_sgprs(arch, RESERVATIONS.map(|name| given(name) != Some(0)));
                    !arch.has(Feature::CountedSgprs)
                        || descriptor.set("sgpr_blocks", blocks(count + u64::from(reserved), 8))
                }
                ("accum_offset", Some(count)) => {
                    count.is_multiple_of(4) && descriptor.set("accum_blocks", blocks(count, 4))
                }
                (_, Some(value)) => RESERVATIONS.contains(&key) || descriptor.set(key, value),
            };
            if !is_stored {
                let value = value.map_or_else(str::to_owned, |number| number.to_string());
                self.remark(kernel(), format!("`.amdhsa_{key}`, which is not modelled with this value,"), value);
            }
        }
        if given("user_sgpr_count").is_none() {
            descriptor.set("user_sgpr_count", descriptor.user_sgprs().iter().map(|it| u64::from(it.dwords())).sum());
        }
        let (symbol, code) = self.symbols.named(block.name);
        let (binding, hidden) = (code.binding, code.hidden);
        let (_, own) = self.symbols.named(&format!("{}.kd", block.name));
        (own.binding, own.hidden, own.size) = (binding, hidden, Some(Descriptor::SIZE as u64));
        let (_, section, offset) = block.position;
        let section = &mut self.image.sections[section];
        if let Some(bytes) = section.bytes.to_mut().get_mut(offset..offset + Descriptor::SIZE) {
            bytes.copy_from_slice(&descriptor.bytes);
            let (offset, addend) = (offset as u64 + Descriptor::ENTRY_BYTE, Descriptor::ENTRY_BYTE as i64);
            section.relocations.push(Relocation { offset, fixup: Fixup::Relative64, symbol, addend });
        }
    }
}
