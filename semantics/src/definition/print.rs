//! Writes definitions in the snapshots' notation.

use std::fmt::{self, Display, Formatter};

use super::{Action, Arg, Body, Function, Meaning, Statement, Storage, Temp};
use crate::ir::{Op, Type, sign_extend};

impl Display for Temp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Arg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Arg::Temp(temp) => temp.fmt(f),
            Arg::Const(ty @ Type::Float(format), bits) => match format.to_f64(bits as u64) {
                value if value.is_finite() && format!("{value:?}").len() <= 8 => write!(f, "{value:?}:{ty}"),
                _ => write!(f, "{bits:#x}:{ty}"),
            },
            Arg::Const(ty, bits @ ..=4096) => write!(f, "{bits}:{ty}"),
            Arg::Const(ty, bits) => match sign_extend(bits, ty.width()) {
                small @ -4096..0 => write!(f, "{small}:{ty}"),
                _ => write!(f, "{bits:#x}:{ty}"),
            },
        }
    }
}

impl Display for Storage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Storage::Slot(slot) => write!(f, "${slot}"),
            Storage::Operand(field) => field.fmt(f),
            Storage::Register(field) => write!(f, "register.{field}"),
            Storage::Field(field) => write!(f, "field.{field}"),
            Storage::Named(named) => named.fmt(f),
        }
    }
}

/// A `b32` that needs no type to be understood.
fn count(arg: &Arg) -> String {
    match arg {
        Arg::Const(_, number) => number.to_string(),
        Arg::Temp(temp) => temp.to_string(),
    }
}

fn action(action: &Action, args: &[Arg]) -> String {
    let at = |verb: &str, place: &dyn Display| {
        let offset = args.first().map(count).filter(|offset| offset != "0");
        (format!("{verb} {place}{}", offset.map_or(String::new(), |offset| format!("[{offset}]"))), ", ", 1)
    };
    let plain = |head: String| (head, " ", 0);
    let (mut text, mut separator, skip) = match action {
        Action::Op(Op::Extract(low)) => plain(format!("extract.{low}")),
        Action::Op(op) => plain(op.name().into()),
        Action::Get(storage) => at("get", storage),
        Action::Set(storage) => at("set", storage),
        Action::GetLane(field) => at("get_lane", field),
        Action::SetLane(field) => at("set_lane", field),
        Action::Number(field) => plain(format!("number.{field}")),
        Action::Dwords(field) => plain(format!("dwords.{field}")),
        Action::Load(space) => plain(format!("load.{}", space.name())),
        Action::Store(space) => plain(format!("store.{}", space.name())),
        Action::Has(feature) => plain(format!("has.{feature}")),
        Action::Doubt(doubt) => plain(format!("doubt.{doubt}")),
        Action::Undecided(doubt) => plain(format!("undecided.{doubt}")),
        Action::Forbidden(row) => plain(format!("forbidden.{row}")),
        Action::Builtin(builtin) => plain(builtin.to_string()),
        Action::Control(control) => plain(control.to_string()),
        Action::Call(name) => plain(format!("@{name}")),
    };
    for arg in args.iter().skip(skip) {
        text += &format!("{separator}{arg}");
        separator = ", ";
    }
    text
}

fn block(f: &mut Formatter<'_>, statements: &[Statement], depth: usize) -> fmt::Result {
    let indent = "  ".repeat(depth);
    for statement in statements {
        match statement {
            Statement::Do { result: Some((temp, ty)), action: a, args } => {
                writeln!(f, "{indent}{temp}:{ty} = {}", action(a, args))?
            }
            Statement::Do { result: None, action: a, args } => writeln!(f, "{indent}{}", action(a, args))?,
            Statement::If(condition, then, otherwise) => {
                writeln!(f, "{indent}if {condition}")?;
                block(f, then, depth + 1)?;
                if !otherwise.is_empty() {
                    writeln!(f, "{indent}else")?;
                    block(f, otherwise, depth + 1)?;
                }
            }
            Statement::For(counter, [first, last], body) => {
                writeln!(f, "{indent}for {counter} from {} to {}", count(first), count(last))?;
                block(f, body, depth + 1)?;
            }
            Statement::Break => writeln!(f, "{indent}break")?,
            Statement::Return(Some(value)) => writeln!(f, "{indent}return {value}")?,
            Statement::Return(None) => writeln!(f, "{indent}return")?,
        }
    }
    Ok(())
}

impl Body {
    fn write(&self, f: &mut Formatter<'_>, depth: usize) -> fmt::Result {
        for (slot, width) in self.slots.iter().enumerate() {
            writeln!(f, "{}var ${slot}:{width}", "  ".repeat(depth))?;
        }
        block(f, &self.statements, depth)
    }
}

impl Display for Body {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parameters: Vec<String> = self.parameters.iter().enumerate().map(|(n, ty)| format!(" %{n}:{ty}")).collect();
        let result = self.result.map_or(String::new(), |ty| format!(" -> {ty}"));
        writeln!(f, "fn @{}{}{result}", self.name, parameters.join(","))?;
        self.body.write(f, 1)
    }
}

impl Display for Meaning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let definition = match self {
            Meaning::OutOfScope(reason) => return writeln!(f, "out_of_scope {reason}"),
            Meaning::Defined(definition) => definition,
        };
        let lender = definition.lender.as_ref().map_or(String::new(), |lender| format!(" from {lender}"));
        writeln!(f, "origin {}{lender}", definition.origin)?;
        definition.errata.iter().try_for_each(|name| writeln!(f, "erratum {name}"))?;
        definition.flags.iter().try_for_each(|flag| writeln!(f, "flag {flag}"))?;
        definition.saturation.iter().try_for_each(|name| writeln!(f, "saturate @{name}"))?;
        definition.body.fmt(f)
    }
}
