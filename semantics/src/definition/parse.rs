//! Reads the snapshots' notation for definitions. Indentation gives the nesting.

use std::iter::Peekable;
use std::str::FromStr;

use super::{
    Action, Arg, Body, Builtin, Control, Definition, Flag, Function, Meaning, Named, Origin, Statement, Storage, Temp,
};
use crate::ir::{Op, Space, Type, mask};
use crate::isa::Field;
use crate::{Doubt, Feature, Forbidden};

const MAX_DEPTH: usize = 64;
const MAX_SLOT_BITS: u32 = 1 << 14;
const MAX_TEMPS: u32 = 1 << 16;

/// A line that is not in the notation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read `{line}` as IR")]
pub struct NotationError {
    /// The line.
    pub line: String,
}

struct Line<'a> {
    indent: usize,
    words: Vec<&'a str>,
    text: &'a str,
}

impl Line<'_> {
    fn error(&self) -> NotationError {
        NotationError { line: self.text.to_owned() }
    }
}

fn lines(text: &str) -> Peekable<impl Iterator<Item = Line<'_>>> {
    let all = text.lines().map(|line| Line {
        indent: line.len() - line.trim_start().len(),
        words: line.split([' ', ',']).filter(|word| !word.is_empty()).collect(),
        text: line.trim(),
    });
    all.filter(|line| !line.words.is_empty() && !line.text.starts_with('#')).peekable()
}

fn temp(word: &str) -> Option<Temp> {
    word.strip_prefix('%')?.parse().ok().filter(|&number| number < MAX_TEMPS).map(Temp)
}

fn arg(word: &str) -> Option<Arg> {
    if word.starts_with('%') {
        return temp(word).map(Arg::Temp);
    }
    let (value, ty) = word.split_once(':').unwrap_or((word, "b32"));
    let ty: Type = ty.parse().ok()?;
    let bits = match (value.strip_prefix("0x"), ty.float()) {
        (Some(hex), _) => u128::from_str_radix(hex, 16).ok()?,
        (None, Some(format)) => format.nearest(value.parse().ok()?).into(),
        (None, None) => value.parse::<i128>().ok()? as u128,
    };
    Some(Arg::Const(ty, bits & mask(ty.width())))
}

fn storage(word: &str) -> Option<Storage> {
    match word.split_once('.') {
        Some(("register", field)) => Field::from_name(field).map(Storage::Register),
        Some(("field", field)) => Field::from_name(field).map(Storage::Field),
        _ if word.starts_with('$') => word[1..].parse().ok().map(Storage::Slot),
        _ => Named::from_name(word).map(Storage::Named).or_else(|| Field::from_name(word).map(Storage::Operand)),
    }
}

fn action(words: &[&str]) -> Option<(Action, Vec<Arg>)> {
    let (&head, mut rest) = words.split_first()?;
    let mut args = Vec::new();
    let space = |name| Space::ALL.into_iter().find(|space| space.name() == name);
    let action = match head.split_once('.').unwrap_or((head, "")) {
        ("get" | "set" | "get_lane" | "set_lane", "") => {
            let place = *rest.split_off_first()?;
            let (place, offset) = place.strip_suffix(']').map_or(Some((place, "0")), |place| place.split_once('['))?;
            args.push(arg(offset)?);
            match head {
                "get" => Action::Get(storage(place)?),
                "set" => Action::Set(storage(place)?),
                "get_lane" => Action::GetLane(Field::from_name(place)?),
                _ => Action::SetLane(Field::from_name(place)?),
            }
        }
        _ if head.starts_with('@') => Action::Call(head[1..].to_owned()),
        ("extract", low) => Action::Op(Op::Extract(low.parse().ok()?)),
        ("number", field) => Action::Number(Field::from_name(field)?),
        ("dwords", field) => Action::Dwords(Field::from_name(field)?),
        ("has", name) => Action::Has(Feature::from_name(name)?),
        ("doubt", name) => Action::Doubt(Doubt::from_name(name)?),
        ("undecided", name) => Action::Undecided(Doubt::from_name(name)?),
        ("forbidden", name) => Action::Forbidden(Forbidden::from_name(name)?),
        ("load", name) => Action::Load(space(name)?),
        ("store", name) => Action::Store(space(name)?),
        _ => (Op::named(head).map(Action::Op))
            .or_else(|| Builtin::from_name(head).map(Action::Builtin))
            .or_else(|| Control::from_name(head).map(Action::Control))?,
    };
    for word in rest {
        args.push(arg(word)?);
    }
    Some((action, args))
}

fn typed_temp(word: &str) -> Option<(Temp, Type)> {
    let (name, ty) = word.split_once(':')?;
    Some((temp(name)?, ty.parse().ok()?))
}

fn simple_statement(words: &[&str]) -> Option<Statement> {
    let (result, words) = match words {
        ["break"] => return Some(Statement::Break),
        ["return"] => return Some(Statement::Return(None)),
        ["return", value] => return Some(Statement::Return(Some(arg(value)?))),
        [result, "=", rest @ ..] => (Some(typed_temp(result)?), rest),
        _ => (None, words),
    };
    action(words).map(|(action, args)| Statement::Do { result, action, args })
}

/// Reads the lines that are indented by at least `indent`.
fn block<'a>(
    lines: &mut Peekable<impl Iterator<Item = Line<'a>>>,
    indent: usize,
    depth: usize,
) -> Result<Vec<Statement>, NotationError> {
    let mut statements = Vec::new();
    while let Some(line) = lines.next_if(|line| line.indent >= indent) {
        let arg = |word| arg(word).filter(|_| depth < MAX_DEPTH).ok_or_else(|| line.error());
        statements.push(match line.words[..] {
            ["if", condition] => {
                let (condition, then) = (arg(condition)?, block(lines, line.indent + 1, depth + 1)?);
                let has_else = lines.next_if(|next| next.indent == line.indent && next.text == "else").is_some();
                let otherwise = if has_else { block(lines, line.indent + 1, depth + 1)? } else { Vec::new() };
                Statement::If(condition, then, otherwise)
            }
            ["for", counter, "from", first, "to", last] => {
                let counter = temp(counter).ok_or_else(|| line.error())?;
                Statement::For(counter, [arg(first)?, arg(last)?], block(lines, line.indent + 1, depth + 1)?)
            }
            _ => simple_statement(&line.words).ok_or_else(|| line.error())?,
        });
    }
    Ok(statements)
}

fn body<'a>(lines: &mut Peekable<impl Iterator<Item = Line<'a>>>, indent: usize) -> Result<Body, NotationError> {
    let mut slots = Vec::new();
    while let Some(line) = lines.next_if(|line| line.words[0] == "var") {
        let width = line.text.split_once(':').and_then(|(_, width)| width.parse().ok());
        slots.push(width.filter(|width| (1..=MAX_SLOT_BITS).contains(width)).ok_or_else(|| line.error())?);
    }
    Ok(Body { slots, statements: block(lines, indent, 0)? })
}

fn signature(words: &[&str]) -> Option<Function> {
    let (words, result) = match words {
        [rest @ .., "->", ty] => (rest, Some(ty.parse().ok()?)),
        _ => (words, None),
    };
    let ["fn", name, parameters @ ..] = words else { return None };
    let parameters = parameters.iter().map(|word| Some(typed_temp(word)?.1)).collect::<Option<_>>()?;
    Some(Function { name: name.strip_prefix('@')?.to_owned(), parameters, result, body: Body::default() })
}

/// Reads a file of functions. Lines that start with `#` are comments.
pub(crate) fn parse_library(text: &str) -> Result<Vec<Function>, NotationError> {
    let mut lines = lines(text);
    let mut functions = Vec::new();
    while let Some(line) = lines.next() {
        let function = signature(&line.words).ok_or_else(|| line.error())?;
        functions.push(Function { body: body(&mut lines, line.indent + 1)?, ..function });
    }
    Ok(functions)
}

impl FromStr for Meaning {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Meaning, NotationError> {
        let mut lines = lines(text);
        let first = lines.next().ok_or(NotationError { line: String::new() })?;
        let (origin, lender) = match first.text.split_once(' ') {
            Some(("out_of_scope", reason)) => return Ok(Meaning::OutOfScope(reason.to_owned())),
            Some(("origin", text)) => {
                let (origin, lender) =
                    text.split_once(" from ").map_or((text, None), |(it, from)| (it, Some(from.into())));
                (Origin::from_name(origin).ok_or_else(|| first.error())?, lender)
            }
            _ => return Err(first.error()),
        };
        let (mut errata, mut flags, mut saturation) = (Vec::new(), Vec::new(), None);
        while let Some(line) = lines.next_if(|line| matches!(line.words[0], "erratum" | "flag" | "saturate")) {
            match line.words[..] {
                ["erratum", name] => errata.push(name.to_owned()),
                ["flag", name] => flags.push(Flag::from_name(name).ok_or_else(|| line.error())?),
                ["saturate", name] => saturation = Some(name.trim_start_matches('@').to_owned()),
                _ => return Err(line.error()),
            }
        }
        Ok(Meaning::Defined(Box::new(Definition {
            origin,
            lender,
            errata,
            flags,
            saturation,
            body: body(&mut lines, 0)?,
        })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "\
origin erratum
erratum sample
flag zero_high
saturate @sample_clamped
var $0:96
%0:f16 = get src0[16]
%1:b1 = flt %0, -0.5:f16
if %1
  for %2 from 0 to 3
    set $0[%2], -7:b32
    break
else
  %3:b64 = load.lds 0x12345:b32, 4:b32
  set_lane dst, 3:b32, %3
  return
%4:b3 = extract.2 %3
@finish %4
";

    #[test]
    fn the_notation_reads_back_as_written() {
        assert_eq!(SAMPLE.parse::<Meaning>().unwrap().to_string(), SAMPLE);
        let function = "fn @twice %0:b32 -> b32\n  %1:b32 = add %0, %0\n  return %1\n";
        assert_eq!(parse_library(function).unwrap()[0].to_string(), function);
    }

    #[test]
    fn a_bad_line_is_named() {
        let error = "origin manual\n%0:b32 = frobnicate %1".parse::<Meaning>().unwrap_err();
        assert_eq!(error.line, "%0:b32 = frobnicate %1");
    }
}
