//! Checks types and lowers statements to the form that snapshots hold.
//!
//! Integers follow C: arithmetic is at least 32 bits wide, the wider operand decides, and at equal widths unsigned
//! wins. Bitwise operators keep their width. A variable has the type of its declaration or of its first value.

mod builtins;
mod calls;
mod names;
mod operators;
mod places;
mod scopes;
mod statements;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use waveproof_semantics::definition::{Action, Arg, Body, Statement, Temp};
use waveproof_semantics::ir::{Op, Type};
use waveproof_semantics::isa::Opcode;

use crate::ast::{Block, Expr, FunctionItem};
use crate::error::{Result, Span};
use crate::module::Module;
use crate::types::{Signature, Ty};
use values::Val;

/// How an instruction's `MEM` reaches memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory {
    /// The expression that `ADDR` and the `Calc…Addr` calls stand for.
    pub address: String,
    /// The helper `(address, bytes)` that loads.
    pub load: String,
    /// The helper `(address, bytes, value)` that stores.
    pub store: String,
}

/// Gives the signature of an instruction that pseudocode calls as a function.
type Callees<'a> = dyn Fn(&str) -> Option<Signature> + 'a;

/// What the meaning of a block depends on besides its text.
#[derive(Clone, Default)]
pub struct Context<'a> {
    /// The opcode, whose format says what `S0`, `DATA` and the like are.
    pub opcode: Option<&'a Opcode>,
    /// What `MEM` is.
    pub memory: Option<Memory>,
    /// Whether reciprocals and roots are the hardware's approximations.
    pub approximate: bool,
    /// Whether float sums and products are steps of a dot product whose accuracy is unknown.
    pub product: bool,
    /// The instructions that can be called.
    pub callees: Option<&'a Callees<'a>>,
    /// Whether the state and the operands are out of reach, as they are in a user's expression.
    pub closed: bool,
}

#[derive(Clone)]
enum Variable {
    /// It is only ever assigned whole and in one block, so it needs no storage.
    Value(Val),
    /// Declared, but without a value so far.
    Declared(Ty),
    Slot {
        number: u32,
        ty: Option<Ty>,
        element: Option<Ty>,
    },
    Lambda(Vec<String>, Block),
}

/// The names of one body or lambda.
#[derive(Default)]
struct Scope {
    variables: BTreeMap<String, Variable>,
    /// The names that need storage.
    stored: BTreeSet<String>,
    /// What `return` does.
    exit: Exit,
}

#[derive(Clone, Copy, Default)]
enum Exit {
    /// Leaves the body, with a value of this type.
    Body(Ty),
    #[default]
    Plain,
    /// Assigns the result of an inlined lambda.
    Lambda,
}

pub(crate) struct Lowerer<'a> {
    module: &'a Module,
    context: &'a Context<'a>,
    out: Vec<Statement>,
    slots: Vec<u32>,
    temps: u32,
    scope: Scope,
    /// Reads and pure results that the current block can use again.
    reusable: Vec<(Action, Type, Vec<Arg>, Arg)>,
    /// Whether the block applies `OPSEL` to its result by itself.
    whole_result: bool,
    /// Whether the block adds the offset fields to its address by itself.
    adds_offset: bool,
    /// How many constants and lambdas are being expanded.
    expansions: u32,
    /// The expression being lowered, for errors.
    span: Span,
}

impl<'a> Lowerer<'a> {
    pub(crate) fn new(module: &'a Module, context: &'a Context<'a>) -> Self {
        Lowerer {
            module,
            context,
            out: Vec::new(),
            slots: Vec::new(),
            temps: 0,
            scope: Scope::default(),
            reusable: Vec::new(),
            whole_result: false,
            adds_offset: false,
            expansions: 0,
            span: Span::default(),
        }
    }

    pub(crate) fn top_level(&mut self, block: &Block) -> Result<()> {
        let mentions = |names: &[&str]| block.any(&mut |expr| expr.name().is_some_and(|name| names.contains(&name)));
        self.whole_result = mentions(&["OPSEL"]) && self.context.opcode.is_some();
        self.adds_offset = mentions(&["OFFSET", "OFFSET0", "OFFSET1"]);
        self.scope = Scope { stored: scopes::stored_names(block), ..Scope::default() };
        self.statements(block, false)
    }

    pub(crate) fn function(mut self, function: &FunctionItem) -> Result<Body> {
        self.span = function.span;
        self.scope = Scope { stored: scopes::stored_names(&function.body), ..Scope::default() };
        self.scope.exit = function.result.map(|ty| self.checked(ty)).transpose()?.map_or(Exit::Plain, Exit::Body);
        self.bind_parameters(&function.parameters, &function.body)?;
        self.statements(&function.body, false)?;
        if function.result.is_some() && !always_returns(&self.out) {
            return Err(function.span.error(format!("`{}` does not return a value on every path", function.name)));
        }
        Ok(self.finish())
    }

    /// A user's expression whose surroundings have `width` bits, with the type of its result.
    pub(crate) fn expression(mut self, expr: &Expr, parameters: &[(String, Ty)], width: u32) -> Result<(Body, Ty)> {
        self.bind_parameters(parameters, &Block::default())?;
        let value = self.value_within(expr, width)?;
        let value = self.convert(value, value.promised())?;
        self.out.push(Statement::Return(Some(value.arg)));
        Ok((self.finish(), value.ty))
    }

    fn bind_parameters(&mut self, parameters: &[(String, Ty)], body: &Block) -> Result<()> {
        let values = parameters.iter().map(|&(_, ty)| Ok(Val::new(Arg::Temp(self.temp()), self.checked(ty)?)));
        let values = values.collect::<Result<Vec<_>>>()?;
        self.bind(parameters.iter().map(|(name, _)| name).zip(values), body)
    }

    pub(crate) fn finish(self) -> Body {
        Body { slots: self.slots, statements: self.out }
    }

    /// Within a constant or a lambda, errors point at its use: its own text may be in another file.
    fn locate(&mut self, span: Span) {
        if self.expansions == 0 {
            self.span = span;
        }
    }

    fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(self.span.error(message))
    }

    /// Refuses a type that no value can have.
    fn checked(&self, ty: Ty) -> Result<Ty> {
        if (1..=Type::MAX_WIDTH).contains(&ty.width) {
            Ok(ty)
        } else {
            self.fail(format!("a value cannot have {} bits", ty.width))
        }
    }

    fn temp(&mut self) -> Temp {
        self.temps += 1;
        Temp(self.temps - 1)
    }

    /// Emits an action with a result, unless the same result is at hand.
    fn compute(&mut self, action: Action, ty: Ty, args: Vec<Arg>) -> Result<Val> {
        let lowered = self.checked(ty)?.lowered();
        if let Some((.., arg)) =
            self.reusable.iter().find(|known| (&known.0, known.1, &known.2) == (&action, lowered, &args))
        {
            return Ok(Val::new(*arg, ty));
        }
        let temp = self.temp();
        match action {
            Action::Op(Op::Approx(_)) | Action::Builtin(_) | Action::Load(_) => {}
            Action::Undecided(_) | Action::Forbidden(_) => {}
            Action::Call(_) => self.reusable.retain(|(action, ..)| names::is_fixed(action)),
            _ => self.reusable.push((action.clone(), lowered, args.clone(), Arg::Temp(temp))),
        }
        self.out.push(Statement::Do { result: Some((temp, lowered)), action, args });
        Ok(Val::new(Arg::Temp(temp), ty))
    }

    /// Emits an action that may change anything that can be written.
    fn effect(&mut self, action: Action, args: Vec<Arg>) {
        if names::disturbs_sources(&action) {
            self.reusable.clear();
        }
        self.reusable.retain(|(action, ..)| names::is_fixed(action));
        self.out.push(Statement::Do { result: None, action, args });
    }

    /// Lowers a nested block by itself.
    fn nested(&mut self, lower: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Statement>> {
        self.reusable.retain(|(action, ..)| names::is_fixed(action));
        let (outer, reusable) = (std::mem::take(&mut self.out), self.reusable.clone());
        lower(self)?;
        let inner = std::mem::take(&mut self.reusable);
        self.reusable = reusable.into_iter().filter(|known| inner.contains(known)).collect();
        Ok(std::mem::replace(&mut self.out, outer))
    }
}

fn always_returns(statements: &[Statement]) -> bool {
    match statements.last() {
        Some(Statement::If(_, then, otherwise)) => always_returns(then) && always_returns(otherwise),
        last => matches!(last, Some(Statement::Return(_))),
    }
}
