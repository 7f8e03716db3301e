//! Inline assembly, as an event with the operands that its text can name.

use super::instructions::dwords_of;
use super::{Evaluator, Result, Scalar};
use crate::assembly::{Place, Template};
use crate::ll::tree::Call;

impl<'t> Evaluator<'_, 't> {
    pub(super) fn assembly(&mut self, call: &Call<'t>) -> Result<Vec<Scalar>> {
        let (template, mut operands) = (Template::of(self.module, call)?, Vec::new());
        let arguments = call.arguments.iter().map(|argument| self.typed(argument)).collect::<Result<Vec<_>>>()?;
        for (input, (_, scalars)) in template.inputs.iter().zip(&arguments).filter(|(input, _)| input.is_seen()) {
            let whole = match input.file {
                's' => Vec::from_iter(scalars.iter().map(|&it| Scalar { bits: self.uniform(it), ..it })),
                _ => scalars.clone(),
            };
            let width = self.g.width(scalars[0].bits) as usize;
            // A register with parts of several scalars is compared whole, whatever is open about one.
            let owner = |index: usize| Some(scalars[index * 32 / width]).filter(|_| width >= 32 || scalars.len() == 1);
            operands.extend(self.dwords(&whole).into_iter().enumerate().map(|(index, dword)| (dword, owner(index))));
        }
        // The registers of the code do not bear on the event, so any will do.
        let contract = template.contract(&Vec::from_iter(template.places().map(Place::any_registers)), self.target);
        let (dwords, mut scalars) = (self.hand_over(&contract, None, &operands), Vec::new());
        let mut rest = &dwords[..];
        for output in &template.outputs {
            let own = rest.split_off(..dwords_of(&output.ty)).unwrap_or_default();
            scalars.extend(self.unpacked(own, &output.ty)?);
        }
        self.doubt_always("what inline assembly does");
        Ok(scalars)
    }
}
