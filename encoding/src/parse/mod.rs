//! One line of assembly to an instruction.
//!
//! A mnemonic stands for several forms: short or VOP3, plain, DPP or SDWA. Each is tried in turn, shortest first, by
//! reading the operands that its opcode lists. If none fits, the error of the one that got furthest is reported.

mod case;
mod compose;
mod draft;
mod given;
mod immediate;
mod memory;
mod mnemonic;
mod modifiers;
mod operand;

use waveproof_semantics::isa::{Class, Format, Instruction, OpcodeId, Variant};

use compose::within;
pub use compose::{Argument, Given, Misfit, Parts};
use draft::Draft;
pub(crate) use mnemonic::Mnemonics;

use crate::syntax::{Cursor, Value, without_comment};
use crate::{AsmError, Codec, Problem, Rule, Span};

impl Codec<'_> {
    /// Reads one instruction, which may be followed by a comment, and checks that it is legal.
    pub fn parse(&self, line: &str) -> Result<Instruction, AsmError> {
        Ok(self.statement(Cursor::new(without_comment(line), 0), true)?.0)
    }

    /// Reads one instruction that has an encoding, but may break the rules that [`Codec::check`] knows.
    pub fn parse_unchecked(&self, line: &str) -> Result<Instruction, AsmError> {
        Ok(self.statement(Cursor::new(without_comment(line), 0), false)?.0)
    }

    /// Reads an instruction of a file. If its literal or its branch is left for a linker, the address comes with it.
    /// Such a literal holds 0, and such a branch leads to itself.
    pub fn statement(&self, cursor: Cursor<'_>, checked: bool) -> Result<(Instruction, Option<Value>), AsmError> {
        // To LLVM, `V1` is a symbol, so it is a register only in a line that has no other meaning.
        self.as_written(cursor, checked).or_else(|error| {
            let Some(text) = self.in_lower_case(cursor) else { return Err(error) };
            let mut folded = Cursor::new(&text, 0);
            folded.scope = cursor.scope;
            let moved = |at| at + cursor.start();
            self.as_written(folded, checked).map_err(|mut error| {
                error.span = Span::new(moved(error.span.start), moved(error.span.end));
                error
            })
        })
    }

    fn as_written(&self, mut cursor: Cursor<'_>, checked: bool) -> Result<(Instruction, Option<Value>), AsmError> {
        let start = cursor.start();
        let (id, suffix) = self.mnemonic(&mut cursor)?;
        let (opcode, name) = (self.isa.opcode(id), cursor.since(start));
        let finish = |draft: Draft<'_, '_>| match if checked { self.check_rules(&draft.instruction) } else { Ok(()) } {
            Ok(()) => Ok((draft.instruction, draft.linked)),
            Err(illegal) => Err(draft.blame(illegal)),
        };
        if opcode.format.is_dual() {
            return self.pair(id, cursor, start, finish);
        }
        let mut best: Option<(usize, AsmError)> = None;
        for &variant in suffix.variants {
            for id in [Some(id), opcode.twin].into_iter().flatten() {
                let opcode = self.isa.opcode(id);
                let long = opcode.format.is_vector_alu() && !opcode.format.is_short_vector();
                if !(if long { suffix.long } else { suffix.short }) {
                    continue;
                }
                let Some(blank) = self.isa.instruction(id, variant) else { continue };
                let has_vcc =
                    variant != Variant::Sdwa && opcode.operands.iter().any(|operand| operand.class == Class::Vcc);
                for without_vcc in [false, true].into_iter().take(1 + usize::from(has_vcc)) {
                    let mut draft = Draft::new(self, blank, cursor, start);
                    match draft.read(without_vcc) {
                        Ok(()) => return finish(draft),
                        Err(_) if without_vcc => {}
                        Err(error) => {
                            // VOP3 allows the most, so its complaint is the one that no other form would avoid.
                            let progress = 2 * draft.progress() + usize::from(long && variant == Variant::Plain);
                            if best.as_ref().is_none_or(|(furthest, _)| progress > *furthest) {
                                best = Some((progress, error));
                            }
                        }
                    }
                }
            }
        }
        Err(best.map_or(Problem::NoSuchForm(suffix.text).at(name), |(_, error)| error))
    }

    fn mnemonic(&self, cursor: &mut Cursor<'_>) -> Result<(OpcodeId, mnemonic::Suffix), AsmError> {
        let start = cursor.start();
        match cursor.word() {
            "" => Err(cursor.expected("an instruction")),
            word => self
                .find_mnemonic(word)
                .ok_or_else(|| Problem::UnknownMnemonic(word.into(), self.isa.arch()).at(cursor.since(start))),
        }
    }

    /// The opcodes that two halves have in each format that has both, the shorter format first.
    fn dual_forms(&self, ids: [OpcodeId; 2]) -> impl Iterator<Item = [OpcodeId; 2]> {
        [Format::Vopd, Format::Vopd3].into_iter().filter_map(move |format| {
            let there = |id| {
                Some(id).into_iter().chain(self.isa.other_dual(id)).find(|&it| self.isa.opcode(it).format == format)
            };
            let (x, y) = (there(ids[0])?, there(ids[1])?);
            self.isa.pair(x, y, Variant::Plain).map(|_| [x, y])
        })
    }

    /// Reads a dual-issue pair, whose first mnemonic has been taken.
    fn pair<'t, T>(
        &self,
        first: OpcodeId,
        cursor: Cursor<'t>,
        start: usize,
        finish: impl Fn(Draft<'_, 't>) -> Result<T, AsmError>,
    ) -> Result<T, AsmError> {
        let misplaced = |span| Problem::Illegal(Rule::DualOpcode).at(span);
        let half = |id, cursor: Cursor<'t>, start| {
            let blank = self.isa.half(id).ok_or_else(|| misplaced(cursor.since(start)))?;
            let mut draft = Draft::new(self, blank, cursor, start);
            draft.read(false).map(|()| draft)
        };
        let unpaired = |at: Cursor<'_>| at.expected("`::` and the second instruction of the pair");
        if self.dual_forms([first, self.isa.numbered(Format::Vopd, 0).unwrap_or(first)]).next().is_none() {
            return Err(misplaced(cursor.since(start)));
        }
        let Some(length) = cursor.rest().find("::") else { return Err(unpaired(half(first, cursor, start)?.cursor)) };
        let mut after = cursor;
        after.skip(length + 2);
        let second_start = after.start();
        let (second, _) = self.mnemonic(&mut after)?;
        let mut outcome = Err(misplaced(after.since(second_start)));
        for (tried, [x, y]) in self.dual_forms([first, second]).enumerate() {
            outcome = outcome.or_else(|earlier| {
                let x = half(x, cursor, start);
                let x = x.and_then(|x| if x.cursor.rest().starts_with("::") { Ok(x) } else { Err(unpaired(x.cursor)) });
                let pair = x.and_then(|x| match half(y, after, second_start)? {
                    y if y.cursor.at_end() => x.join(y),
                    y => Err(Problem::Unexpected.at(y.cursor.token())),
                });
                // If the text is in the short format's notation, that format's complaint is the one to report.
                pair.map_err(|error| if tried > 0 && error.span.start < earlier.span.start { earlier } else { error })
                    .and_then(&finish)
            });
        }
        outcome
    }
}
