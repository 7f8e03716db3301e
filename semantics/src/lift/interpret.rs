//! Runs a definition symbolically: calls are inlined, loops unrolled, and branches become selections.

use std::collections::BTreeMap;

use super::pieces::Pieces;
use super::products::SUM_OF_PRODUCTS;
use super::{Lifter, Result};
use crate::definition::{Action, Arg, Body, Builtin, Statement, Temp};
use crate::ir::{Op, Reg, Type, Value};
use crate::isa::Field;

/// The largest matrix product takes about a tenth of this.
const MAX_STATEMENTS: u32 = 4_000_000;
const MAX_CALL_DEPTH: u32 = 24;
/// The definition of a sum of products runs at this depth, where a call of itself is an ordinary call.
const EXPANSION_DEPTH: u32 = MAX_CALL_DEPTH / 2;
/// The value of `rounding` that defers to MODE.
const ROUNDING_BY_MODE: u128 = 4;

/// What a body has written so far that outlives it.
#[derive(Clone, Debug, Default)]
pub(super) struct Effects {
    /// Registers that were written directly.
    pub(super) registers: BTreeMap<Reg, Value>,
    /// Operands that were written, as whole registers, before EXEC and the output modifiers are applied.
    pub(super) results: BTreeMap<Field, Pieces>,
    /// This lane's bit of each mask that was written, by the code of the mask's first register.
    pub(super) masks: BTreeMap<u8, Value>,
}

/// Everything that can differ between two paths through a body.
#[derive(Clone)]
pub(super) struct Env {
    pub(super) effects: Effects,
    pub(super) slots: Vec<Pieces>,
    /// The values of `rounding`, `denormals` and `product`. A callee inherits them and cannot change its caller's.
    pub(super) settings: [Value; 3],
    /// The operands, if an instruction is being called as a function.
    pub(super) operands: Option<BTreeMap<Field, Pieces>>,
    returned: Option<Value>,
}

/// A path that has left a loop or a body early, with the condition for taking it once it is reached.
type Exit = (Value, Env);

/// One call's temporaries and early exits.
struct Frame {
    temps: Vec<Option<Value>>,
    depth: u32,
    /// The condition for reaching the current statement.
    path: Value,
    breaks: Vec<Exit>,
    returns: Vec<Exit>,
}

impl Lifter<'_> {
    fn initial_env(&mut self) -> Env {
        let settings = [ROUNDING_BY_MODE, 0, 0].map(|bits| self.g.int(32, bits));
        Env { effects: Effects::default(), slots: Vec::new(), settings, operands: None, returned: None }
    }

    /// What a function of the library returns. Whatever else it does is dropped.
    pub(super) fn run_function(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let (mut env, always) = (self.initial_env(), self.g.truth(true));
        self.call(name, args, None, &mut env, always, EXPANSION_DEPTH)
    }

    pub(super) fn run_definition(&mut self) -> Result<Effects> {
        let (env, always) = (self.initial_env(), self.g.truth(true));
        let mut env = self.run_body(&self.definition.body, &[], env, always, 0)?;
        self.always_flushes = self.g.bit(env.settings[1], 3);
        let clamp = self.clamp();
        if let Some(name) = self.definition.saturation.as_deref().filter(|_| self.g.as_const(clamp) != Some(0)) {
            let mut saturated = env.clone();
            self.call(name, &[], None, &mut saturated, always, 0)?;
            env = self.merge(clamp, saturated, env)?;
        }
        Ok(env.effects)
    }

    fn run_body(&mut self, body: &Body, args: &[Value], mut env: Env, path: Value, depth: u32) -> Result<Env> {
        let mut unset = |width: u32| {
            Pieces((0..width).step_by(64).map(|low| self.open(Type::bits((width - low).min(64)))).collect())
        };
        env.slots = body.slots.iter().map(|&width| unset(width)).collect();
        env.returned = None;
        let temps = args.iter().copied().map(Some).collect();
        let mut frame = Frame { temps, depth, path, breaks: Vec::new(), returns: Vec::new() };
        let rest = self.run_block(&body.statements, &mut frame, env)?;
        let joined = self.join(frame.returns, rest)?.filter(|_| frame.breaks.is_empty());
        joined.ok_or_else(|| self.malformed("`break` outside a loop"))
    }

    fn spend(&mut self) -> Result<()> {
        self.spent += 1;
        if self.spent > MAX_STATEMENTS { Err(self.malformed("it unrolls to too many statements")) } else { Ok(()) }
    }

    /// Runs statements. Gives `None` if every path through them leaves early.
    fn run_block(&mut self, statements: &[Statement], frame: &mut Frame, mut env: Env) -> Result<Option<Env>> {
        for statement in statements {
            self.spend()?;
            let next = match statement {
                Statement::Do { result, action, args } => {
                    let args = args.iter().map(|&arg| self.arg(frame, arg)).collect::<Result<Vec<_>>>()?;
                    let value = self.act(action, &args, result.map(|(_, ty)| ty), &mut env, frame)?;
                    if let Some((temp, ty)) = *result {
                        let value = value.filter(|&value| self.g.ty(value) == ty);
                        frame.assign(temp, value.ok_or_else(|| self.malformed(format!("{temp} is not a {ty}")))?);
                    }
                    continue;
                }
                Statement::If(condition, then, otherwise) => self.run_if(*condition, [then, otherwise], frame, env)?,
                Statement::For(counter, bounds, body) => self.run_for(*counter, *bounds, body, frame, env)?,
                Statement::Break => {
                    frame.breaks.push((self.g.truth(true), env));
                    None
                }
                Statement::Return(value) => {
                    env.returned = value.map(|value| self.arg(frame, value)).transpose()?;
                    frame.returns.push((self.g.truth(true), env));
                    None
                }
            };
            let Some(next) = next else { return Ok(None) };
            env = next;
        }
        Ok(Some(env))
    }

    fn run_if(&mut self, condition: Arg, arms: [&[Statement]; 2], frame: &mut Frame, env: Env) -> Result<Option<Env>> {
        let condition = self.arg(frame, condition)?;
        if self.g.ty(condition) != Type::BOOL {
            return Err(self.malformed("a condition is not a b1"));
        }
        if let Some(truth) = self.g.as_const(condition) {
            return self.run_block(arms[usize::from(truth == 0)], frame, env);
        }
        let (outer, inverse) = (frame.path, self.g.not(condition));
        let (mut paths, mut ends, mut left) = (Vec::new(), Vec::new(), false);
        for (arm, guard) in arms.into_iter().zip([condition, inverse]) {
            let (breaks, returns) = (frame.breaks.len(), frame.returns.len());
            frame.path = self.g.and(outer, guard);
            let end = self.run_block(arm, frame, env.clone())?;
            // An exit is tried only after the earlier ones, so it needs no guard against an arm that always leaves.
            let needs_guard = !matches!(ends[..], [None]);
            for (taken, _) in frame.breaks[breaks..].iter_mut().chain(&mut frame.returns[returns..]) {
                left = true;
                if needs_guard {
                    *taken = self.g.and(guard, *taken);
                }
            }
            paths.push(if end.is_some() { frame.path } else { self.g.truth(false) });
            ends.push(end);
        }
        frame.path = if left { self.g.or(paths[0], paths[1]) } else { outer };
        Ok(match (ends.pop().flatten(), ends.pop().flatten()) {
            (Some(otherwise), Some(then)) => Some(self.merge(condition, then, otherwise)?),
            (otherwise, then) => then.or(otherwise),
        })
    }

    fn run_for(
        &mut self,
        counter: Temp,
        bounds: [Arg; 2],
        body: &[Statement],
        frame: &mut Frame,
        env: Env,
    ) -> Result<Option<Env>> {
        let [first, last] = [self.arg(frame, bounds[0])?, self.arg(frame, bounds[1])?].map(|v| self.g.as_const(v));
        let (first, last) = first.zip(last).ok_or_else(|| self.unsupported("a loop's bounds are not constant"))?;
        let (outer_breaks, path, returns) = (std::mem::take(&mut frame.breaks), frame.path, frame.returns.len());
        let mut rest = Some(env);
        for count in first as i32..=last as i32 {
            let Some(env) = rest else { break };
            self.spend()?;
            frame.assign(counter, self.g.int(32, count as u128));
            rest = self.run_block(body, frame, env)?;
        }
        let breaks = std::mem::replace(&mut frame.breaks, outer_breaks);
        if frame.returns.len() > returns {
            return if breaks.is_empty() { Ok(rest) } else { Err(self.malformed("a loop both breaks and returns")) };
        }
        frame.path = path;
        self.join(breaks, rest)
    }

    /// Merges early exits, of which the first whose condition holds is taken, with the path that took none.
    fn join(&mut self, exits: Vec<Exit>, mut rest: Option<Env>) -> Result<Option<Env>> {
        for (taken, env) in exits.into_iter().rev() {
            rest = Some(match rest {
                Some(later) => self.merge(taken, env, later)?,
                None => env,
            });
        }
        Ok(rest)
    }

    fn merge(&mut self, condition: Value, mut a: Env, mut b: Env) -> Result<Env> {
        let registers: Vec<Reg> = a.effects.registers.keys().chain(b.effects.registers.keys()).copied().collect();
        let mut effects = Effects::default();
        for reg in registers {
            let [x, y] = [&a, &b].map(|env| self.as_left(&env.effects, reg));
            effects.registers.insert(reg, self.g.select(condition, x, y));
        }
        for field in a.effects.results.keys().chain(b.effects.results.keys()).copied().collect::<Vec<_>>() {
            let (x, y) = (self.result(&mut a.effects, field)?.clone(), self.result(&mut b.effects, field)?);
            effects.results.insert(field, Pieces::select(self.g, condition, &x, y));
        }
        if !a.effects.masks.keys().eq(b.effects.masks.keys()) {
            return Err(self.malformed("a lane mask is written on some paths only"));
        }
        for ((&code, &x), &y) in a.effects.masks.iter().zip(b.effects.masks.values()) {
            effects.masks.insert(code, self.g.select(condition, x, y));
        }
        let operands =
            a.operands.iter_mut().flat_map(|all| all.values_mut()).zip(b.operands.iter().flat_map(|all| all.values()));
        for (x, y) in a.slots.iter_mut().zip(&b.slots).chain(operands) {
            *x = Pieces::select(self.g, condition, x, y);
        }
        let settings = std::array::from_fn(|index| self.g.select(condition, a.settings[index], b.settings[index]));
        let returned = match (a.returned, b.returned) {
            (Some(x), Some(y)) if self.g.ty(x) == self.g.ty(y) => Some(self.g.select(condition, x, y)),
            _ => None,
        };
        Ok(Env { effects, settings, returned, ..a })
    }

    /// What a register holds after these effects. A path that sets no PC goes on to the next instruction.
    fn as_left(&mut self, effects: &Effects, reg: Reg) -> Value {
        let value = self.current(effects, reg);
        let falls_through = reg == Reg::Pc && !effects.registers.contains_key(&reg);
        if falls_through { self.g.with(Op::Add, value, self.instruction.size() as u128) } else { value }
    }

    fn arg(&mut self, frame: &Frame, arg: Arg) -> Result<Value> {
        match arg {
            Arg::Const(ty, bits) => Ok(self.g.constant(ty, bits)),
            Arg::Temp(temp) => {
                let value = frame.temps.get(temp.0 as usize).copied().flatten();
                value.ok_or_else(|| self.malformed(format!("{temp} is used before it is assigned")))
            }
        }
    }

    fn act(
        &mut self,
        action: &Action,
        args: &[Value],
        ty: Option<Type>,
        env: &mut Env,
        frame: &Frame,
    ) -> Result<Option<Value>> {
        let is_b32 = |count: usize| args.iter().take(count).all(|&arg| self.g.ty(arg) == Type::B32);
        let (one_b32, two_b32) = (is_b32(1), is_b32(2));
        let is_float = args.iter().all(|&arg| self.g.ty(arg).float().is_some());
        let effect = |done: Result<()>| done.map(|()| None);
        Ok(Some(match (action, args, ty) {
            (Action::Op(op), _, Some(ty)) => self.primitive(*op, ty, args, env)?,
            (Action::Get(storage), &[offset], Some(ty)) if one_b32 => self.get(*storage, offset, ty, env)?,
            (Action::Set(storage), &[offset, value], None) if one_b32 => {
                return effect(self.set(*storage, offset, value, env));
            }
            (Action::GetLane(field), &[offset, lane], Some(ty)) if two_b32 => {
                self.get_lane(*field, offset, lane, ty, env)?
            }
            (Action::SetLane(field), &[offset, lane, value], None) if two_b32 => {
                return effect(self.set_lane(*field, offset, lane, value, &mut env.effects));
            }
            (Action::Number(field), [], _) => self.register_number(*field)?,
            (Action::Dwords(field), [], _) => {
                let dwords = self.opcode.operand(*field).map_or(0, |operand| self.locate(operand).dwords);
                self.g.int(32, dwords.into())
            }
            (Action::Load(space), &[address, bytes], _) => self.load(*space, address, bytes, frame.path)?,
            (Action::Store(space), &[address, bytes, value], None) => {
                return effect(self.store(*space, address, bytes, value, frame.path));
            }
            (Action::Has(feature), [], _) => self.g.truth(self.arch.has(*feature)),
            (Action::Doubt(doubt), [], _) => self.doubt(*doubt),
            (Action::Undecided(doubt), [], Some(ty)) => self.undecided(*doubt, ty),
            (Action::Undecided(doubt), [], None) => {
                self.leave_undecided(*doubt, frame.path);
                return Ok(None);
            }
            (Action::Forbidden(row), [], _) => self.forbid(*row, frame.path),
            (Action::Builtin(Builtin::Unspecified), [], Some(ty)) => self.open(ty),
            (Action::Builtin(Builtin::FlushInput), &[x], _) if is_float => self.flush_input(x, env),
            (Action::Builtin(Builtin::FlushResult), &[x], _) if is_float => self.flush_result(x, env),
            (Action::Builtin(builtin), _, _) if two_b32 => return self.indexed(*builtin, args, &mut env.effects),
            (Action::Control(control), [], None) => {
                match self.g.as_const(frame.path) {
                    Some(_) => self.control = Some(*control),
                    None => return Err(self.unsupported("which barrier or message it uses is not known")),
                }
                return Ok(None);
            }
            (Action::Call(name), _, _) if name == SUM_OF_PRODUCTS && frame.depth < EXPANSION_DEPTH => {
                self.sum_of_products(args, env)?
            }
            (Action::Call(name), _, _) => return self.call(name, args, ty, env, frame.path, frame.depth),
            _ => return Err(self.malformed(format!("{action:?} does not take these arguments"))),
        }))
    }

    fn call(
        &mut self,
        name: &str,
        args: &[Value],
        ty: Option<Type>,
        env: &mut Env,
        path: Value,
        depth: u32,
    ) -> Result<Option<Value>> {
        if depth >= MAX_CALL_DEPTH {
            return Err(self.malformed("its calls nest too deeply"));
        }
        let semantics = self.semantics;
        let mut inner = Env {
            effects: std::mem::take(&mut env.effects),
            slots: Vec::new(),
            settings: env.settings,
            operands: env.operands.clone(),
            returned: None,
        };
        let callee = semantics.callee(name);
        if let Some(function) = semantics.library().function(name).filter(|_| callee.is_none()) {
            if !args.iter().map(|&arg| self.g.ty(arg)).eq(function.parameters.iter().copied()) {
                return Err(self.malformed(format!("@{name} does not take these arguments")));
            }
            let inner = self.run_body(&function.body, args, inner, path, depth + 1)?;
            (env.effects, env.operands) = (inner.effects, inner.operands);
            return Ok(inner.returned);
        }
        let (id, ty) = callee.zip(ty).ok_or_else(|| self.malformed(format!("there is no @{name}")))?;
        let sources = [Field::Src0, Field::Src1, Field::Src2].into_iter().zip(args.iter().copied());
        let operands = sources.chain([(Field::Dst, self.open(ty))]).map(|(field, value)| (field, Pieces(vec![value])));
        inner.operands = Some(operands.collect());
        let inner = self.run_body(&semantics.definition(id)?.body, &[], inner, path, depth + 1)?;
        env.effects = inner.effects;
        Ok(inner.operands.map(|operands| operands[&Field::Dst].get(self.g, 0, ty)))
    }
}

impl Frame {
    fn assign(&mut self, temp: Temp, value: Value) {
        let index = temp.0 as usize;
        if self.temps.len() <= index {
            self.temps.resize(index + 1, None);
        }
        self.temps[index] = Some(value);
    }
}
