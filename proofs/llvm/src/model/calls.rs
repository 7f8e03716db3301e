//! Calls. A callee that the file defines is evaluated in place, and any other is an event.

use waveproof_prover::Contract;
use waveproof_semantics::ir::{Op, Value};

use super::{Evaluator, Result, Scalar};
use crate::abi::Signature;
use crate::ll::Function;
use crate::ll::Ty;
use crate::ll::tree::{Call, Callee, Operand};
use crate::logic::Logic;

impl<'t> Evaluator<'_, 't> {
    pub(super) fn call(&mut self, call: &Call<'t>) -> Result<Vec<Scalar>> {
        let module = self.module;
        let found = match &call.callee {
            // LLVM calls an intrinsic that it does not know like any other function.
            Callee::Intrinsic(name)
                if self.setting.is_stated && self.setting.symbols.contains(&format!("llvm.{name}")) =>
            {
                let address = self.symbols.address(self.g, &format!("llvm.{name}"), 1);
                let address = Scalar::new(self.g, address);
                self.hand_to(address, call)
            }
            Callee::Intrinsic(name) => return self.intrinsic(name, call),
            Callee::Function(name)
                if let Some(Ok(callee)) = module.function(name).filter(|_| self.setting.callees.has(name)) =>
            {
                return self.inline(callee, call);
            }
            _ if !self.setting.is_stated => {
                Err(if matches!(call.callee, Callee::Assembly { .. }) { "inline assembly" } else { "a call" }.into())
            }
            Callee::Assembly { .. } => self.assembly(call),
            Callee::Function(name) => {
                self.address_of(name, &Ty::Pointer(0)).and_then(|address| self.hand_to(address, call))
            }
            Callee::Pointer(pointer) => {
                self.value(&Ty::Pointer(0), pointer).and_then(|address| self.hand_to(address[0], call))
            }
        };
        found.map_err(|what| self.may_not_return(&what))
    }

    fn inline(&mut self, callee: &'t Function<'t>, call: &Call<'t>) -> Result<Vec<Scalar>> {
        let arguments = call.arguments.iter().map(|argument| self.typed(argument)).collect::<Result<Vec<_>>>()?;
        let fits = arguments.iter().map(|it| &it.0).eq(callee.parameters.iter().map(|it| &it.ty));
        if !fits || self.module.resolve(&call.result)? != callee.result {
            return Err(self.may_not_return("a call of a function as one of another type"));
        }
        let (outer, path, site) = (std::mem::replace(&mut self.function, callee), self.path, self.site);
        let (values, returned) = (std::mem::take(&mut self.values), std::mem::take(&mut self.returned));
        for (parameter, (ty, scalars)) in callee.parameters.iter().zip(arguments) {
            let types = ty.scalars()?;
            let scalars = scalars
                .into_iter()
                .zip(types)
                .map(|(scalar, (ty, _))| self.restrict(scalar, ty, &parameter.attributes));
            let scalars = scalars.collect();
            self.values.insert(&parameter.name, scalars);
            if parameter.attributes.has("noalias") {
                self.doubt_always("what the `noalias` arguments of a callee may alias");
            }
        }
        let ended = self.body();
        (self.function, self.path, self.site, self.values) = (outer, path, site, values);
        let results = std::mem::replace(&mut self.returned, returned);
        ended.map_err(|what| self.may_not_return(&what))?;
        // A callee that never returns has no result.
        if results.is_empty() {
            self.value(&callee.result, &Operand::Literal(crate::ll::tree::Literal::Poison))
        } else {
            Ok(results)
        }
    }

    /// Records the event of a contract. Each operand comes with the scalar that it is made from.
    pub(super) fn hand_over(
        &mut self,
        contract: &Contract,
        callee: Option<Value>,
        operands: &[(Value, Option<Scalar>)],
    ) -> Vec<Value> {
        let sent = |&(value, scalar): &(Value, Option<Scalar>)| {
            let Some(scalar) = scalar else { return (value, self.g.truth(true)) };
            let is_undef = self.g.is_all_ones(scalar.undef);
            let open = self.g.or(is_undef, scalar.poison);
            self.exposed(Scalar { poison: open, ..scalar });
            self.reveal(scalar);
            (value, self.g.not(open))
        };
        let (operands, enabled, reached) =
            (Vec::from_iter(operands.iter().map(sent)), self.enabled(), self.is_reached());
        let exec = self.g.ballot(enabled);
        let event = contract.event(self.g, exec, callee, &operands);
        if contract.fences {
            self.expose_memory();
        }
        self.memory.hands_over = self.memory.hands_over.max(Some(contract.fences));
        self.model.has_effects = true;
        self.behaviour.hand_over(self.g, (contract, &event), reached)
    }

    fn hand_to(&mut self, address: Scalar, call: &Call<'t>) -> Result<Vec<Scalar>> {
        let signature = Signature::of(self.module, self.outer, (call, &self.flags), self.target)?;
        let is_undef = self.g.is_all_ones(address.undef);
        let is_null = self.g.with(Op::Eq, address.bits, 0);
        let is_known = self.g.as_const(address.bits).is_some();
        let invalid = self.g.any([is_undef, address.poison].into_iter().chain(is_known.then_some(is_null)));
        self.undefined(invalid, "a call of null, poison or `undef`");
        let mut scalars = Vec::new();
        for argument in &call.arguments {
            scalars.extend(self.typed(argument)?.1);
        }
        let mut operands = Vec::new();
        for (&scalar, slot) in scalars.iter().zip(&signature.arguments) {
            let bits = if slot.is_scalar() { self.uniform(scalar) } else { scalar.bits };
            operands.extend(slot.pack(self.g, bits).into_iter().map(|dword| (dword, Some(scalar))));
        }
        for (name, slot) in &signature.implicit {
            let value = *self
                .inputs
                .intrinsics
                .get(*name)
                .ok_or_else(|| format!("passing `llvm.amdgcn.{name}` to a callee"))?;
            let bits = self.g.zext(value, slot.width);
            operands.extend(slot.pack(self.g, bits).into_iter().map(|dword| (dword, None)));
        }
        let dwords = self.hand_over(&signature.contract, Some(address.bits), &operands);
        let (result, mut results) = (self.module.resolve(&call.result)?, Vec::new());
        for (slot, (ty, _)) in signature.results.iter().zip(result.scalars()?) {
            let (bits, is_extended) = slot.unpack(self.g, &signature.contract.results, &dwords);
            let is_not = self.g.not(is_extended);
            self.undefined(is_not, "a result that is not extended as its callee promises");
            let (scalar, attributes) = (Scalar::typed(self.g, bits, ty), self.flags.clone());
            results.push(self.restrict(scalar, ty, &attributes));
        }
        // LLVM may move, merge and drop a call that promises to touch little.
        self.doubt_always("what a callee promises");
        Ok(results)
    }
}
