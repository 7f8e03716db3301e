//! What disassemblers print around instructions: `llvm-objdump -d`, rocgdb, Mesa's RADV and Compiler Explorer.
//!
//! A listing may give an instruction's bytes in a comment. They decide where the text has lost something. Where the two
//! are simply different instructions, somebody has edited one of them, and that is an error.

use waveproof_encoding::syntax::{Cursor, Fixup};
use waveproof_encoding::{AsmError, Problem, Span};
use waveproof_semantics::isa::{Field, Instruction};

use super::{Item, MAX_BYTES, Pass, Statement};
use crate::{Origin, Place, Relocation, SectionKind, SymbolKind, transfer};

/// RADV leaves out these words between a shader and its constants: `s_code_end`, five times.
const CODE_END: [u32; 5] = [0xbf9f_0000; 5];
const CONSTANTS: &str = "constant data";
/// What stands for the target of a branch that a listing does not show.
const LOST_TARGET: &str = "the target of a branch";

#[derive(Default)]
pub(super) struct Listing<'t> {
    /// The address that the listing gives offset 0 of the current section.
    origin: Option<usize>,
    /// Whether the listing has just left out zeros.
    elided: bool,
    /// Whether a line has had text and bytes that agree.
    has_bytes: bool,
    has_constants: bool,
    /// The branches to labels: each statement, and the bytes that it has if its label is missing.
    branches: Vec<(usize, [u8; 4])>,
    /// Relocations as they were listed: the section, the offset, the kind, the symbol and the addend.
    relocations: Vec<(usize, usize, Fixup, &'t str, i64)>,
}

/// The name in a line such as `add(float, float):`.
pub(super) fn demangled_label(line: &str) -> Option<&str> {
    line.strip_suffix(':').filter(|name| name.contains(['(', ':', '<']) && !name.starts_with(['.', '"']))
}

fn hex(digits: &str) -> Option<usize> {
    usize::from_str_radix(digits.trim_ascii(), 16).ok()
}

/// The bytes of dwords that are written as eight hex digits each.
fn dwords(text: &str) -> Option<Vec<u8>> {
    let dword = |word: &str| hex(word).filter(|_| word.len() == 8).map(|value| (value as u32).to_le_bytes());
    Some(text.split_ascii_whitespace().map(dword).collect::<Option<Vec<_>>>()?.concat()).filter(|it| !it.is_empty())
}

/// The bytes in a comment such as `; 7e020302` or `// 000000000004: 7E020302 <f+0x4>`.
fn listed_bytes(comment: &str) -> Option<Vec<u8>> {
    let comment = comment.trim_ascii_start();
    let words = comment.strip_prefix(';').or_else(|| {
        comment
            .strip_prefix("//")?
            .split_once(':')
            .filter(|(address, _)| hex(address).is_some())
            .map(|(_, words)| words)
    });
    dwords(words?.split(['<', ';']).next()?)
}

/// Where the instruction starts and ends in a line of rocgdb's, as in `=> 0x7ffff7e01608 <+8>:  s_branch 2  # 0x...`.
fn after_address(line: &str) -> Option<(usize, usize)> {
    let address = line.trim_start_matches(['=', '>', ' ']).strip_prefix("0x")?;
    let after = address.trim_start_matches(|c: char| c.is_ascii_hexdigit()).trim_ascii_start();
    let mut rest = after.strip_prefix(':').or_else(|| Some(after.strip_prefix('<')?.split_once(">:")?.1))?;
    // With `/r`, the bytes come first.
    while let Some((word, more)) = rest.trim_ascii_start().split_once([' ', '\t'])
        && hex(word).is_some()
    {
        rest = more;
    }
    let start = line.len() - rest.len();
    Some((start, start + rest.split('#').next()?.trim_ascii_end().len()))
}

/// Whether text that does not assemble has one of the faults of older disassemblers: no label for a branch, or `v128`
/// and up for the high halves of `v0` and up.
fn is_misprinted(text: &str) -> bool {
    let is_high_half =
        |word: &str| word.strip_prefix('v').and_then(|it| it.parse::<u32>().ok()).is_some_and(|it| it >= 128);
    text.ends_with("\"\"") || text.contains("16") && text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_high_half)
}

impl<'t> Pass<'_, 't> {
    /// Handles a line that only a listing has. For any other it is false, after leaving only the statement in the
    /// cursor, and restoring the zeros that `...` left out.
    pub(super) fn listing_line(&mut self, whole: &'t str, cursor: &mut Cursor<'t>) -> bool {
        let (line, span) = (cursor.rest(), cursor.token());
        if self.image.origin == Origin::Text
            && matches!(line.as_bytes(), [b'a'..=b'z', b'_', ..])
            && !line.ends_with("amdgpu")
        {
            return false;
        }
        let heading = line.strip_suffix(">:").and_then(|line| line.split_once('<'));
        let heading = heading.filter(|(address, _)| address.trim_ascii().bytes().all(|byte| byte.is_ascii_hexdigit()));
        let between = |start, end| line.strip_prefix(start)?.strip_suffix(end);
        if line.ends_with("file format elf64-amdgpu") || line == "End of assembler dump." {
        } else if let Some(section) = between("Disassembly of section ", ":") {
            self.listing.origin = None;
            self.enter_section(section, SectionKind::Code);
        } else if let Some(subject) = between("Dump of assembler code ", ":") {
            subject.strip_prefix("for function ").into_iter().for_each(|name| self.heading(name));
        } else if line == "..." {
            self.listing.elided = true;
        } else if let Some(count) = between("(then repeated ", " times)").and_then(|count| count.parse().ok()) {
            self.repeat(count, span);
        } else if let Some(bytes) = line.strip_prefix('[').and_then(|rest| dwords(rest.split_once(']')?.1)) {
            self.constants(bytes, span);
        } else if line.split_ascii_whitespace().nth(1).is_some_and(|kind| kind.starts_with("R_AMDGPU_")) {
            self.listed_relocation(line).unwrap_or_else(|| self.fail(Problem::Expected("a relocation").at(span)));
        } else if let Some((address, name)) = heading {
            self.reach(hex(address), span);
            self.heading(name);
        } else {
            if let Some((start, end)) = after_address(line) {
                *cursor = Cursor::new(&self.text[..span.start + end], span.start + start);
                self.image.origin = Origin::Listing;
            } else if self.image.origin == Origin::Listing {
                self.reach(whole.split_once("// ").and_then(|(_, comment)| hex(comment.split_once(':')?.0)), span);
            }
            return false;
        }
        self.image.origin = Origin::Listing;
        true
    }

    fn heading(&mut self, name: &str) {
        // Local symbols of different objects may share a name.
        let numbered = (2..).map(|number| format!("{name}.{number}"));
        let mut names = std::iter::once(name.to_owned()).chain(numbered).take(1000);
        names.any(|name| self.symbols.define_label(&name, SymbolKind::Heading).is_ok());
    }

    /// Notes the address of the next line.
    fn reach(&mut self, address: Option<usize>, span: Span) {
        let (Some(address), offset) = (address, self.offset()) else { return };
        let wanted = address.wrapping_sub(*self.listing.origin.get_or_insert(address.wrapping_sub(offset)));
        if std::mem::take(&mut self.listing.elided) && (offset + 1..MAX_BYTES).contains(&wanted) {
            self.out.clear();
            self.out.zeros = wanted - offset;
            self.append(Ok(Some(Item::Padding)), span);
            self.symbols.start_statement(self.line, self.sections.current, self.offset());
        }
    }

    fn repeat(&mut self, count: u16, span: Span) {
        let is_plain = |last: &&Statement| {
            last.item == Item::Instruction && self.unfinished.last() != Some(&(self.statements.len() - 1))
        };
        let Some(last) = self.statements.last().filter(is_plain).cloned() else {
            return self.fail(Problem::Expected("an instruction to repeat on the line before").at(span));
        };
        for _ in 0..count {
            self.out.clear();
            self.out.bytes.extend_from_slice(&self.image.sections[last.section].bytes[last.offset..][..last.size]);
            self.append(Ok(Some(Item::Instruction)), last.span);
        }
    }

    fn constants(&mut self, bytes: Vec<u8>, span: Span) {
        self.out.clear();
        if !std::mem::replace(&mut self.listing.has_constants, true) {
            self.out.bytes.extend(CODE_END.map(u32::to_le_bytes).as_flattened());
            self.append(Ok(Some(Item::Padding)), span);
            self.symbols.start_statement(self.line, self.sections.current, self.offset());
            _ = self.symbols.define_label(CONSTANTS, SymbolKind::Object);
        }
        self.out.bytes.extend(bytes);
        self.append(Ok(Some(Item::Data)), span);
    }

    /// Records `ADDRESS: KIND SYMBOL+ADDEND`, which `-r` prints after the instruction that it belongs to.
    fn listed_relocation(&mut self, line: &'t str) -> Option<()> {
        let (_, rest) = line.split_once(':')?;
        let (kind, target) = rest.trim_ascii().split_once([' ', '\t'])?;
        let (fixup, target, last) = (Fixup::named(kind)?, target.trim_ascii(), self.statements.last()?);
        let (symbol, addend) = target.split_at(target.rfind("+0x").or(target.rfind("-0x")).unwrap_or(target.len()));
        let offset = last.offset + if fixup == Fixup::Branch { 0 } else { last.size.checked_sub(fixup.size())? };
        let addend = if addend.is_empty() { 0 } else { Cursor::new(addend, 0).integer().ok()? };
        self.listing.relocations.push((last.section, offset, fixup, symbol, addend));
        Some(())
    }

    /// Whether an instruction's text could have been printed for these bytes, though it assembles to others. Older
    /// disassemblers leave out which half of a register is meant, and LLVM misprints some constants.
    fn is_lossy_print(&self, written: &Instruction, listed: &Instruction) -> bool {
        let plain = |instruction: &Instruction| {
            let mut instruction = *instruction;
            instruction.set(Field::OpSel, 0);
            self.codec.print_as_llvm(&instruction).replace(".h", ".l").replace("lit(", "").replace(')', "")
        };
        plain(written) == plain(listed)
    }

    /// What a line is, given the bytes in its comment. The span is made empty if the bytes stand in for the text.
    pub(super) fn weigh_listed_bytes(
        &mut self,
        item: Result<Option<Item>, AsmError>,
        span: Span,
        comment: &str,
    ) -> (Result<Option<Item>, AsmError>, Span) {
        let (Some(bytes), Ok(Some(Item::Instruction)) | Err(_)) = (listed_bytes(comment), &item) else {
            return (item, span);
        };
        let (text, is_listing) =
            (&self.text[span.start..span.end], self.listing.has_bytes || self.image.origin == Origin::Listing);
        let listed = self.codec.decode(&bytes, 0).ok().filter(|instruction| instruction.size() == bytes.len());
        let written = self.codec.decode(&self.out.bytes, 0).ok().filter(|_| item.is_ok());
        let mnemonic = text.split_ascii_whitespace().next().unwrap_or_default();
        let named = self
            .codec
            .opcode_named(mnemonic.trim_end_matches("_dpp").trim_end_matches("_e32").trim_end_matches("_e64"));
        let name_of = |id| &self.codec.isa().opcode(id).name;
        let is_named = listed.zip(named).is_some_and(|(listed, id)| name_of(listed.opcode()) == name_of(id));
        let is_branch = listed.is_some_and(|it| transfer(self.codec.isa(), &it, 0).target().is_some());
        let bytes_decide = match (written, listed) {
            (Some(_), Some(_)) if is_branch && is_named && self.symbols.was_late() => {
                self.listing.branches.extend(bytes.first_chunk().map(|&bytes| (self.statements.len(), bytes)));
                return (item, span);
            }
            (Some(_), _) if self.out.bytes == bytes => {
                (self.listing.has_bytes, self.image.origin) = (true, Origin::Listing);
                return (item, span);
            }
            (Some(written), Some(listed)) if self.is_lossy_print(&written, &listed) => true,
            (Some(_), Some(listed)) if is_listing => {
                return (Err(Problem::StaleBytes(self.codec.print(&listed).into()).at(span)), span);
            }
            (Some(_), _) => false,
            (None, Some(_)) => text.starts_with("(invalid") || is_named && is_misprinted(text),
            (None, None) => false,
        };
        if !bytes_decide {
            return (item, span);
        } else if is_branch && text.ends_with("\"\"") {
            self.listing.relocations.push((self.sections.current, self.offset(), Fixup::Branch, LOST_TARGET, 0));
        }
        self.out.clear();
        self.out.bytes = bytes;
        (Ok(Some(Item::Instruction)), Span::new(span.start, span.start))
    }

    /// A branch to a label that the listing does not print goes where its bytes say.
    pub(super) fn finish_listing(&mut self) {
        for (index, bytes) in std::mem::take(&mut self.listing.branches) {
            let statement = &mut self.statements[index];
            let section = &mut self.image.sections[statement.section];
            let linked = section.relocations.iter().rposition(|it| it.offset == statement.offset as u64);
            if linked.is_some() || matches!(&statement.item, Item::Error(it) if it.problem == Problem::UndefinedSymbol)
            {
                linked.into_iter().for_each(|position| _ = section.relocations.remove(position));
                section.bytes.to_mut()[statement.offset..][..4].copy_from_slice(&bytes);
                statement.item = Item::Instruction;
            }
        }
        for (section, offset, fixup, name, addend) in std::mem::take(&mut self.listing.relocations) {
            let is_code = self.image.code().any(|(_, section)| section.name == name);
            let (mut symbol, found) = self.symbols.named(name);
            // What the listing does not show may be in the same file, and differ from one listing to the next.
            if found.place == Place::Undefined && !is_code {
                found.place = Place::Lost;
            } else if found.place == Place::Undefined {
                symbol =
                    self.symbols.section_start(self.image.sections.iter().position(|it| it.name == name).unwrap_or(0));
            }
            let relocation = Relocation { offset: offset as u64, fixup, symbol, addend };
            self.image.sections[section].relocations.push(relocation);
        }
    }
}
