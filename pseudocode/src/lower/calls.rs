//! Lowers calls: of lambdas, which are inlined, and of helpers and instructions, which are not.

use std::collections::BTreeMap;

use waveproof_semantics::definition::Action;

use super::statements::LAMBDA_RESULT;
use super::values::Val;
use super::{Exit, Lowerer, Scope, Variable, scopes};
use crate::ast::{Block, Expr, StatementKind, is_address_call};
use crate::error::Result;

impl Lowerer<'_> {
    pub(super) fn call(&mut self, name: &str, args: &[Expr]) -> Result<Option<Val>> {
        if is_address_call(name) {
            return self.address().map(Some);
        }
        if let Some(Variable::Lambda(parameters, body)) = self.scope.variables.get(name).cloned() {
            return self.inline(name, &parameters, &body, args, self.scope.variables.clone());
        }
        if let Some((parameters, body)) = self.module.lambda(name) {
            return self.inline(name, parameters, body, args, BTreeMap::new());
        }
        if let Some(value) = self.builtin(name, args)? {
            return Ok(Some(value));
        }
        let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        if self.builtin_effect(name, &args)? { Ok(None) } else { self.call_helper(name, &args) }
    }

    pub(super) fn call_helper(&mut self, name: &str, args: &[Val]) -> Result<Option<Val>> {
        let Some(signature) =
            self.context.callees.and_then(|callees| callees(name)).or_else(|| self.module.signature(name))
        else {
            return self.fail(format!("there is no function `{name}` of {} argument(s)", args.len()));
        };
        if args.len() != signature.parameters.len() {
            return self.fail(format!("`{name}` takes {} argument(s), not {}", signature.parameters.len(), args.len()));
        }
        let args = args.iter().zip(signature.parameters).map(|(&arg, ty)| Ok(self.convert(arg, ty)?.arg));
        let (args, action) = (args.collect::<Result<Vec<_>>>()?, Action::Call(name.to_owned()));
        match signature.result {
            Some(ty) => self.compute(action, ty, args).map(Some),
            None => {
                self.effect(action, args);
                Ok(None)
            }
        }
    }

    pub(super) fn helper_value(&mut self, name: &str, args: &[Val]) -> Result<Val> {
        self.call_helper(name, args)?.map_or_else(|| self.fail(format!("`{name}` gives no value")), Ok)
    }

    fn inline(
        &mut self,
        name: &str,
        parameters: &[String],
        body: &Block,
        args: &[Expr],
        variables: BTreeMap<String, Variable>,
    ) -> Result<Option<Val>> {
        if args.len() != parameters.len() {
            return self.fail(format!("`{name}` takes {} argument(s), not {}", parameters.len(), args.len()));
        }
        let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        let mut scope = Scope { variables, stored: scopes::stored_names(body), exit: Exit::Lambda };
        scope
            .variables
            .retain(|name, _| name != LAMBDA_RESULT && !parameters.contains(name) && !scopes::assigns(body, name));
        if body.0.last().is_some_and(|last| matches!(last.kind, StatementKind::If(..))) {
            scope.stored.insert(LAMBDA_RESULT.to_owned());
        }
        self.inlined(scope, |l| {
            l.bind(parameters.iter().zip(args), body)?;
            l.statements(body, true)?;
            let result = l.scope.variables.get(LAMBDA_RESULT).map(|result| l.variable_place(result)).transpose()?;
            result.map(|place| l.read(place)).transpose()
        })
    }

    /// Gives parameters their values. One that the body assigns gets storage.
    pub(super) fn bind<'n>(
        &mut self,
        parameters: impl IntoIterator<Item = (&'n String, Val)>,
        body: &Block,
    ) -> Result<()> {
        for (name, value) in parameters {
            if scopes::assigns(body, name) {
                self.scope.stored.insert(name.clone());
            }
            self.assign_variable(name, value)?;
        }
        Ok(())
    }
}
