//! Which instructions a target allows.
//!
//! An instruction is *well formed* if each operand and modifier means something, so that it can be printed. It is
//! *legal* if it also keeps the rules that tie its operands together.

mod form;
mod memory;
mod vector;

use waveproof_semantics::isa::{Field, Instruction};

pub(crate) use form::in_variant;

use crate::{Codec, Illegal, Rule};

fn require(holds: bool, field: Field, rule: Rule) -> Result<(), Illegal> {
    if holds { Ok(()) } else { Err(Illegal::at(field, rule)) }
}

impl Codec<'_> {
    /// Whether the target allows an instruction.
    pub fn check(&self, instruction: &Instruction) -> Result<(), Illegal> {
        self.isa.encode_words(instruction).map_err(|field| Illegal::at(field, Rule::DoesNotFit))?;
        self.check_rules(instruction)
    }

    /// Like [`Codec::check`], for an instruction whose fields are known to fit.
    pub(crate) fn check_rules(&self, instruction: &Instruction) -> Result<(), Illegal> {
        self.check_form(instruction)?;
        let opcode = self.isa.opcode(instruction.opcode());
        if opcode.format.is_vector_alu() {
            self.check_vector(opcode, instruction)
        } else {
            self.check_memory(opcode, instruction)
        }
    }
}
