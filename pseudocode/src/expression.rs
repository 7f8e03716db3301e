//! One expression straight to a graph, for assumptions and computed constants.

use waveproof_semantics::definition::{Action, Arg, Statement};
use waveproof_semantics::ir::{Graph, Type, Value};

use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::lower::{Context, Lowerer};
use crate::module::Module;
use crate::parse::parse_expression;
use crate::types::Ty;

/// Maps a name to its value, or to `None` if it is unknown.
type Resolver<'a> = dyn FnMut(&mut Graph, &str) -> Option<Value> + 'a;

/// Adds an expression to a graph. A comparison or a logical operator gives a `b1`.
///
/// `resolve` gives the values of names: `v1`, `exec`, `C`, `%a`, or a run of registers such as `s[2:3]`. Bits count as
/// unsigned until a suffix says otherwise, and `.l` and `.h` take a half. Float arithmetic rounds to nearest and
/// keeps denormals, whatever MODE holds.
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
pub fn expression(text: &str, graph: &mut Graph, resolve: &mut Resolver<'_>) -> Result<Value> {
    let mut expr = parse_expression(text)?;
    let mut inputs = Vec::new();
    bind(&mut expr, graph, resolve, &mut inputs);
    let typed = |(name, value): &(String, Value)| {
        (name.clone(), graph.ty(*value).float().map_or(Ty::bits(graph.width(*value)), Ty::float))
    };
    let parameters: Vec<(String, Ty)> = inputs.iter().map(typed).collect();
    let (module, context) = (Module::default(), Context { closed: true, ..Context::default() });
    let body = Lowerer::new(&module, &context).expression(&expr, &parameters)?;
    let mut temps: Vec<Value> = inputs.into_iter().map(|(_, value)| value).collect();
    let value_of = |graph: &mut Graph, temps: &[Value], arg| match arg {
        Arg::Const(ty, bits) => graph.constant(ty, bits),
        Arg::Temp(temp) => temps[temp.0 as usize],
    };
    for statement in body.statements {
        match statement {
            Statement::Return(Some(result)) => return Ok(value_of(graph, &temps, result)),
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

/// Finds the names that the resolver knows. A run of registers becomes one name.
fn bind(expr: &mut Expr, graph: &mut Graph, resolve: &mut Resolver<'_>, inputs: &mut Vec<(String, Value)>) {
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
        let value = if known { None } else { resolve(graph, &name).filter(|&value| graph.ty(value) != Type::Memory) };
        if known || value.is_some() {
            inputs.extend(value.map(|value| (name.clone(), value)));
            (expr.form, expr.parts) = (Form::Name(name), Vec::new());
        }
    }
    expr.parts.iter_mut().for_each(|part| bind(part, graph, resolve, inputs));
}
