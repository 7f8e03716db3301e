//! Lowers statements.

use waveproof_semantics::definition::{Arg, Statement};
use waveproof_semantics::ir::Type;

use super::values::Val;
use super::{Exit, Lowerer, Variable};
use crate::ast::{Block, Expr, Form, StatementKind};
use crate::error::Result;
use crate::types::{MAX_WIDTH, Ty};

/// The variable that holds an inlined lambda's result. No name in a text can clash with it.
pub(super) const LAMBDA_RESULT: &str = "<result>";

impl Lowerer<'_> {
    /// `tail` says that nothing follows the block in its lambda.
    pub(super) fn statements(&mut self, block: &Block, tail: bool) -> Result<()> {
        for (index, statement) in block.0.iter().enumerate() {
            let tail = tail && index + 1 == block.0.len();
            self.locate(statement.span);
            match &statement.kind {
                StatementKind::Assign(targets, value) => self.assignment(targets, value)?,
                StatementKind::Expr(value) | StatementKind::Return(Some(value)) if tail => {
                    let value = self.value(value)?;
                    self.assign_variable(LAMBDA_RESULT, value)?;
                }
                StatementKind::Expr(Expr { form: Form::Call(name), parts, .. }) => drop(self.call(name, parts)?),
                StatementKind::Expr(expr) => self.gap_statement(expr)?,
                StatementKind::Declare(name, ty, count) => self.declare(name, *ty, *count)?,
                StatementKind::Lambda(name, parameters, body) => {
                    self.scope.variables.insert(name.clone(), Variable::Lambda(parameters.clone(), body.clone()));
                }
                StatementKind::If(condition, then, otherwise) => {
                    let condition = self.condition(condition)?.arg;
                    let then = self.nested(|l| l.statements(then, tail))?;
                    let otherwise = self.nested(|l| l.statements(otherwise, tail))?;
                    if !then.is_empty() || !otherwise.is_empty() {
                        self.out.push(Statement::If(condition, then, otherwise));
                    }
                }
                StatementKind::For(name, bounds, body) => self.counted_loop(name, bounds, body)?,
                StatementKind::Break => self.out.push(Statement::Break),
                StatementKind::Return(value) => {
                    let value = match (value, self.scope.exit) {
                        (Some(value), Exit::Body(ty)) => Some(self.value_as(value, ty)?.arg),
                        (None, Exit::Plain) => None,
                        (_, Exit::Lambda) => return self.fail("a lambda can return only as its last step"),
                        _ => return self.fail("this `return` does not fit its function"),
                    };
                    self.out.push(Statement::Return(value));
                }
                StatementKind::While(..) => return self.fail("a `while` loop cannot be unrolled"),
                StatementKind::Prose(_) => return self.fail("this is prose and not code"),
            }
        }
        Ok(())
    }

    fn counted_loop(&mut self, name: &str, bounds: &[Expr; 2], body: &Block) -> Result<()> {
        let [first, last] = [self.value_as(&bounds[0], Ty::I32)?, self.value_as(&bounds[1], Ty::I32)?];
        let counter = self.temp();
        let shadowed =
            self.scope.variables.insert(name.to_owned(), Variable::Value(Val::new(Arg::Temp(counter), Ty::I32)));
        let body = self.nested(|l| l.statements(body, false))?;
        self.scope.variables.remove(name);
        self.scope.variables.extend(shadowed.map(|variable| (name.to_owned(), variable)));
        self.out.push(Statement::For(counter, [first.arg, last.arg], body));
        Ok(())
    }

    fn declare(&mut self, name: &str, ty: Ty, count: Option<u32>) -> Result<()> {
        // The manuals also declare operands and fields, to say what their types are.
        if self.is_predefined(name) {
            return Ok(());
        }
        let Some(width) = ty.width.checked_mul(count.unwrap_or(1)).filter(|width| (1..=MAX_WIDTH).contains(width))
        else {
            return self.fail(format!("a variable has 1 to {MAX_WIDTH} bits"));
        };
        let variable = match count {
            Some(_) => self.slot(width, Some(Ty::bits(width)), Some(ty)),
            None if self.scope.stored.contains(name) => self.slot(width, Some(ty), None),
            None => Variable::Declared(ty),
        };
        self.scope.variables.insert(name.to_owned(), variable);
        Ok(())
    }

    pub(super) fn slot(&mut self, width: u32, ty: Option<Ty>, element: Option<Ty>) -> Variable {
        self.slots.push(width);
        Variable::Slot { number: self.slots.len() as u32 - 1, ty, element }
    }

    fn assignment(&mut self, targets: &[Expr], value: &Expr) -> Result<()> {
        if let ([target], Form::Member(suffix)) = (targets, &value.form)
            && let Some(wide) = Ty::from_suffix(suffix).filter(|ty| ty.width > Type::MAX_WIDTH)
        {
            let (from, to) = (self.place(&value.parts[0], false)?, self.place(target, true)?);
            for low in (0..wide.width).step_by(32) {
                let (from, to) = (self.part(from.clone(), low, 32)?, self.part(to.clone(), low, 32)?);
                let dword = self.read(from)?;
                self.write(to, dword)?;
            }
            return Ok(());
        }
        let value = self.value(value)?;
        targets.iter().try_for_each(|target| self.assign(target, value))
    }

    fn assign(&mut self, target: &Expr, value: Val) -> Result<()> {
        self.locate(target.span);
        match &target.form {
            Form::Name(name) if !self.is_predefined(name) => self.assign_variable(name, value),
            Form::Concat => {
                let mut low = 0;
                for part in target.parts.iter().rev() {
                    let place = self.place(part, true)?;
                    let Some(ty) = place.ty else { return self.fail("the width of this target is not known") };
                    let bits = self.extract(value, low, ty.width)?;
                    self.write(place, bits)?;
                    low += ty.width;
                }
                if low == value.ty.width {
                    Ok(())
                } else {
                    self.fail(format!("{low} bits are assigned from {}", value.ty.width))
                }
            }
            _ => {
                let place = self.place(target, true)?;
                self.write(place, value)
            }
        }
    }

    pub(super) fn assign_variable(&mut self, name: &str, value: Val) -> Result<()> {
        let variable = match self.scope.variables.get(name) {
            Some(Variable::Value(Val { ty, .. }) | Variable::Declared(ty)) => {
                Variable::Value(self.convert(value, *ty)?)
            }
            Some(Variable::Lambda(..)) => return self.fail(format!("`{name}` is a lambda")),
            None if !self.scope.stored.contains(name) => Variable::Value(value),
            known => {
                let variable = known.cloned().unwrap_or_else(|| self.slot(value.ty.width, Some(value.ty), None));
                let place = self.variable_place(&variable)?;
                self.write(place, value)?;
                variable
            }
        };
        self.scope.variables.insert(name.to_owned(), variable);
        Ok(())
    }
}
