//! Dual-issue pairs such as `V_DUAL_MOV_B32_e32_X_AND_B32_e32_gfx11`: both results, and then the sources of each half.

use waveproof_encoding::{Argument, Parts};
use waveproof_semantics::isa::{Access, Class};

use super::lower::{Lowering, Operands, Result, unexpected};
use super::opcodes::Form;
use super::parse::Operand;

impl Lowering<'_> {
    /// `names` are those of the two halves, without `V_DUAL_`.
    pub(super) fn dual(&mut self, names: [&str; 2], Operands { results, uses, .. }: Operands<'_>) -> Result {
        let (mut uses, mut halves) = (uses.into_iter(), Vec::new());
        for (name, &result) in names.into_iter().zip(&results) {
            let named = |name: &str| Form::new(self.codec, &format!("V_DUAL_{name}"), false);
            // The assembler's names for these say that they have no carry.
            let form = named(name).or_else(|| named(&name.replace("_U32", "_NC_U32")));
            let form = form.ok_or(format!("cannot be mapped to an instruction of {}", self.codec.isa().arch()))?;
            let mut values = Vec::new();
            for operand in &form.opcode.operands {
                match (operand.access, operand.class) {
                    (_, Class::Tied) => match uses.next() {
                        Some(Operand::Register(tied)) if self.place(tied)? == self.place(result)? => {}
                        _ => return Err(unexpected()),
                    },
                    (_, class) if class.is_hidden() => {}
                    (Access::Read, _) => {
                        values.push(self.source(uses.next().ok_or_else(unexpected)?, operand.written_as)?.0)
                    }
                    _ => values.push(self.define(result, !0)?),
                }
            }
            let arguments =
                values.into_iter().map(|given| Argument { given, neg: false, abs: false, sext: false }).collect();
            halves.push(Parts { opcode: form.id, arguments, modifiers: &[], long: false, returning: false });
        }
        let ([first, second], 2, None) = (&halves[..], results.len(), uses.next()) else { return Err(unexpected()) };
        self.emit(self.codec.compose_pair(first, second).map_err(|misfit| format!("is no legal pair: {misfit}"))?)
    }
}
