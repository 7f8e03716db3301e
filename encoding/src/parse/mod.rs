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

use waveproof_semantics::isa::{Class, Field, Format, Instruction, OpcodeId, Trait, Variant};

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
        if opcode.format == Format::Vopd {
            return finish(self.pair(id, cursor, start)?);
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

    /// Reads a dual-issue pair, whose first mnemonic has been taken. Each half is read as if it were the first.
    fn pair<'t>(&self, first: OpcodeId, cursor: Cursor<'t>, start: usize) -> Result<Draft<'_, 't>, AsmError> {
        let half = |id, cursor: Cursor<'t>, start| {
            let halves = self.isa.pair(first, id, Variant::Plain).and_then(|pair| pair.halves());
            let blank = halves.ok_or_else(|| Problem::Illegal(Rule::DualOpcode).at(cursor.since(start)))?[1];
            let mut draft = Draft::new(self, blank, cursor, start);
            draft.read(false).map(|()| draft)
        };
        if self.isa.opcode(first).has(Trait::OnlyY) {
            return Err(Problem::Illegal(Rule::DualOpcode).at(cursor.since(start)));
        }
        let x = half(first, cursor, start)?;
        let mut cursor = x.cursor;
        if !(cursor.eat(b':') && cursor.eat_attached(":")) {
            return Err(cursor.expected("`::` and the second instruction of the pair"));
        }
        let second_start = cursor.start();
        let (second, _) = self.mnemonic(&mut cursor)?;
        let y = half(second, cursor, second_start)?;
        if !y.cursor.at_end() {
            return Err(Problem::Unexpected.at(y.cursor.token()));
        } else if (x.instruction.get(Field::Dst) ^ y.instruction.get(Field::Dst)) & 1 == 0 {
            return Err(Problem::Illegal(Rule::DualParity).at(y.span_of(Field::Dst)));
        }
        x.join(y)
    }
}
