//! One expression straight to a graph, for assumptions and computed constants.

use waveproof_semantics::definition::{Action, Arg, Statement};
use waveproof_semantics::ir::{Graph, Type, Value, mask};

use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::lower::{Context, Lowerer};
use crate::module::Module;
use crate::parse::parse_expression;
use crate::types::Ty;

/// Maps a name to its value, or to `None` if it is unknown.
type Resolver<'a, T> = dyn FnMut(&mut Graph, &str) -> Option<T> + 'a;

/// A value, and whether it is a signed integer, which a graph does not record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Typed {
    /// Its node.
    pub value: Value,
    /// Whether its top bit is a sign.
    pub is_signed: bool,
    /// Whether the text alone decides it. Arithmetic on it is then exact, as on a number that is written out.
    pub is_number: bool,
}

impl From<Value> for Typed {
    /// Plain bits, or a float.
    fn from(value: Value) -> Typed {
        Typed { value, is_signed: false, is_number: false }
    }
}

impl Typed {
    fn ty(self, graph: &Graph) -> Ty {
        let integer = if self.is_signed { Ty::signed } else { Ty::bits };
        graph.ty(self.value).float().map_or(integer(graph.width(self.value)), Ty::float)
    }
}

/// Adds an expression to a graph. A comparison or a logical operator gives a `b1`.
///
/// `resolve` gives the values of names: `v1`, `exec`, `C`, `%a`, or a run of registers such as `s[2:3]`. Bits count as
/// unsigned until a suffix says otherwise, and `.l` and `.h` take a half. Float arithmetic rounds to nearest and
/// keeps denormals, whatever MODE holds. Arithmetic on numbers is exact, and comparisons go by value.
///
/// ```
/// use waveproof_semantics::{WaveSize, ir::Graph};
///
/// let mut graph = Graph::new(WaveSize::W32);
/// let mut resolve = |graph: &mut Graph, name: &str| (name == "C").then(|| graph.int(32, 48));
/// let value = waveproof_pseudocode::expression("ctz(C) + 1", &mut graph, &mut resolve)?;
/// assert_eq!(graph.as_const(value), Some(5));
/// # Ok::<(), waveproof_pseudocode::Error>(())
/// ```
pub fn expression(text: &str, graph: &mut Graph, resolve: &mut Resolver<'_, Value>) -> Result<Value> {
    Ok(typed_expression(text, graph, &mut |graph, name| resolve(graph, name).map(Typed::from), 32)?.value)
}

/// Like [`expression`], with signs. An integer whose width only plain numbers decide, as `1 << N`, gets at least `width`.
pub fn typed_expression(text: &str, graph: &mut Graph, resolve: &mut Resolver<'_, Typed>, width: u32) -> Result<Typed> {
    let mut expr = parse_expression(text)?;
    let mut inputs = Vec::new();
    check(&mut expr, text)?;
    bind(&mut expr, graph, resolve, &mut inputs);
    check_magnitudes(&expr, graph, &inputs)?;
    let parameters: Vec<(String, Ty)> = inputs.iter().map(|(name, typed)| (name.clone(), typed.ty(graph))).collect();
    let (module, context) = (Module::default(), Context { closed: true, ..Context::default() });
    let (body, result_type) = Lowerer::new(&module, &context).expression(&expr, &parameters, width)?;
    let mut temps: Vec<Value> = inputs.into_iter().map(|(_, typed)| typed.value).collect();
    let value_of = |graph: &mut Graph, temps: &[Value], arg| match arg {
        Arg::Const(ty, bits) => graph.constant(ty, bits),
        Arg::Temp(temp) => temps[temp.0 as usize],
    };
    for statement in body.statements {
        match statement {
            Statement::Return(Some(result)) => {
                let (value, is_number) = (value_of(graph, &temps, result), matches!(result, Arg::Const(..)));
                return Ok(Typed { value, is_signed: result_type.is_signed(), is_number });
            }
            Statement::Do { result: Some((_, ty)), action: Action::Op(op), args } => {
                let mut args: Vec<Value> = args.into_iter().map(|arg| value_of(graph, &temps, arg)).collect();
                if op.takes_rounding() && (args.len() == 1 || graph.ty(args[args.len() - 1]) != Type::Bits(2)) {
                    args.push(graph.int(2, 0));
                }
                temps.push(graph.add_node(op, ty, &args));
            }
            _ => break,
        }
    }
    Err(expr.span.error("only operators and built-in functions can be used here"))
}

/// Refuses what would be read otherwise than it is written, and fixes the type of a number that gives its own.
fn check(expr: &mut Expr, text: &str) -> Result<()> {
    let is_order = |expr: &Expr| matches!(expr.form, Form::Binary("<" | "<=" | ">" | ">="));
    match expr.form {
        Form::Real(value, ty) if value.is_infinite() => return Err(expr.span.error(format!("this does not fit {ty}"))),
        Form::Integer(bits, ty) if bits > mask(ty.width - 1) => expr.form = Form::Integer(bits, Ty::unsigned(ty.width)),
        _ if is_order(expr) && expr.parts.iter().any(is_order) => {
            return Err(expr.span.error("comparisons cannot be chained; join them with `&&`"));
        }
        _ => {}
    }
    expr.parts.iter_mut().try_for_each(|part| check(part, text))?;
    let is_operator = matches!(expr.form, Form::Unary(_) | Form::Binary(_) | Form::Choice);
    for part in expr.parts.iter_mut().filter(|_| is_operator) {
        if let (Form::Integer(_, ty), true) = (&part.form, text[part.span.start..part.span.end].contains(['U', '\''])) {
            *part = Expr::new(Form::Cast(*ty), vec![part.clone()], part.span)?;
        }
    }
    Ok(())
}

/// Refuses `abs` of plain bits, which would do nothing.
fn check_magnitudes(expr: &Expr, graph: &Graph, inputs: &[(String, Typed)]) -> Result<()> {
    let is_plain = |part: &Expr| {
        let typed = inputs.iter().find(|(name, _)| Some(name.as_str()) == part.name());
        typed.is_some_and(|(_, typed)| !typed.is_signed && graph.ty(typed.value).float().is_none())
    };
    if matches!(&expr.form, Form::Call(name) if name == "abs") && expr.parts.iter().any(is_plain) {
        return Err(expr.span.error("`abs` needs to know what these bits are; add a suffix such as `.i32` or `.f32`"));
    }
    expr.parts.iter().try_for_each(|part| check_magnitudes(part, graph, inputs))
}

/// Finds the names that the resolver knows. A run of registers becomes one name, and a named integer its number.
fn bind(expr: &mut Expr, graph: &mut Graph, resolve: &mut Resolver<'_, Typed>, inputs: &mut Vec<(String, Typed)>) {
    let name = match (&expr.form, &expr.parts[..]) {
        (Form::Name(name), _) => Some(name.clone()),
        (Form::Slice, [file, first, last]) => match (file.name(), &first.form, &last.form) {
            (Some(file @ ("v" | "s" | "a" | "ttmp")), Form::Integer(first, _), Form::Integer(last, _)) => {
                Some(format!("{file}[{first}:{last}]"))
            }
            _ => None,
        },
        _ => None,
    };
    if let Some(name) = name {
        let known = inputs.iter().any(|(other, _)| *other == name);
        let value =
            if known { None } else { resolve(graph, &name).filter(|typed| graph.ty(typed.value) != Type::Memory) };
        let number = value.filter(|typed| typed.is_number && graph.ty(typed.value).float().is_none());
        if let Some((bits, ty)) = number.and_then(|typed| Some((graph.as_const(typed.value)?, typed.ty(graph)))) {
            (expr.form, expr.parts) = (Form::Integer(bits, ty), Vec::new());
        } else if known || value.is_some() {
            inputs.extend(value.map(|value| (name.clone(), value)));
            (expr.form, expr.parts) = (Form::Name(name), Vec::new());
        }
    }
    expr.parts.iter_mut().for_each(|part| bind(part, graph, resolve, inputs));
}
