//! Registers and their parts as users write them, in live-outs and in expressions.

use std::collections::BTreeMap;

use waveproof_pseudocode::Typed;
use waveproof_semantics::Target;
use waveproof_semantics::ir::{FloatFormat, Graph, Reg, Type, Value, mask};
use waveproof_semantics::lift::State;

use crate::{Error, LiveBits};

/// The most suffixes and differences that may follow one of LLVM's names without a space.
const MAX_SUFFIXES: usize = 16;

/// What some registers hold together, if that fits a value.
pub fn joined(graph: &mut Graph, state: &State, registers: &[Reg]) -> Option<Value> {
    let values: Vec<Value> = registers.iter().map(|&reg| state.get(graph, reg)).collect();
    values
        .into_iter()
        .rev()
        .reduce(|high, low| if graph.width(high) < Type::MAX_WIDTH { graph.concat(high, low) } else { high })
        .filter(|_| registers.len() <= 4)
}

/// Adds an expression to the graph. `own` resolves names before the registers of `state` do.
pub(crate) fn expression(
    text: &str,
    graph: &mut Graph,
    entry: (Target, &State),
    own: &dyn Fn(&mut Graph, &str) -> Option<Value>,
) -> Result<Value, Error> {
    Ok(typed_expression(text, graph, entry, &|graph, name| own(graph, name).map(Typed::from), 32)?.value)
}

/// Like [`expression`], with signs, and with `width` bits for an integer that has no width of its own.
pub fn typed_expression(
    text: &str,
    graph: &mut Graph,
    (target, state): (Target, &State),
    own: &dyn Fn(&mut Graph, &str) -> Option<Typed>,
    width: u32,
) -> Result<Typed, Error> {
    let wrong = |at: usize, message| {
        let column = text.char_indices().take_while(|&(start, _)| start < at).count() + 1;
        Error::Expression { text: text.to_owned(), column, message }
    };
    let (plain, locals) = without_locals(text, &mut |name| own(graph, name))
        .map_err(|(at, name)| wrong(at, format!("`{name}` is not known here")))?;
    let mut resolve = |graph: &mut Graph, name: &str| match locals.get(name).copied().or_else(|| own(graph, name)) {
        None if name == "lane" => Some(graph.lane_id().into()),
        None => joined(graph, state, &Reg::named(name, target)?).map(Typed::from),
        known => known,
    };
    waveproof_pseudocode::typed_expression(&plain, graph, &mut resolve, width)
        .map_err(|error| wrong(error.span.start, error.message))
}

/// A text in the language, and the values of the names that were made up for it.
type Renamed = (String, BTreeMap<String, Typed>);

/// Puts a plain name as long as the old one in the place of each of LLVM's, such as `%0`, `%x.addr` or `%v[1]`. Each is
/// the longest that `find` knows, so that a suffix can follow. The error is an unknown name, with its offset.
fn without_locals<'t>(text: &'t str, find: &mut dyn FnMut(&str) -> Option<Typed>) -> Result<Renamed, (usize, &'t str)> {
    let (mut plain, mut locals, mut rest) = (String::new(), BTreeMap::new(), text);
    while let Some(at) = rest.find('%') {
        plain += &rest[..at];
        rest = &rest[at..];
        // After a value, it is the remainder.
        if plain.trim_end().ends_with(|c: char| c.is_alphanumeric() || "_)]}".contains(c)) {
            plain.push('%');
            rest = &rest[1..];
            continue;
        }
        let quoted = rest.strip_prefix("%\"").and_then(|name| name.find('"')).map(|length| length + 3);
        let run =
            1 + rest[1..].find(|c: char| !c.is_ascii_alphanumeric() && !"_.$-".contains(c)).unwrap_or(rest.len() - 1);
        let whole = quoted.unwrap_or(run);
        let element =
            rest[whole..].strip_prefix('[').and_then(|index| index.find(']')).map(|length| whole + length + 2);
        let shorter = rest[..run].rmatch_indices(['.', '-']).map(|(end, _)| end).take(MAX_SUFFIXES);
        let found = element
            .into_iter()
            .chain([whole])
            .chain(shorter)
            .find_map(|end| Some((end, find(&rest[..end].replace('"', ""))?)));
        let (end, value) = found.ok_or((text.len() - rest.len(), &rest[..whole]))?;
        let name = format!("_{:0digits$}", locals.len(), digits = end - 1);
        plain += &name;
        locals.insert(name, value);
        rest = &rest[end..];
    }
    Ok((plain + rest, locals))
}

/// Reads a register or run of them, then an optional part, then an optional float type. `find` knows the registers.
pub fn live_bits(text: &str, find: &dyn Fn(&str) -> Option<Vec<Reg>>) -> Result<Vec<LiveBits>, Error> {
    let formats = [
        (".f16", FloatFormat::F16),
        (".bf16", FloatFormat::Bf16),
        (".f32", FloatFormat::F32),
        (".f64", FloatFormat::F64),
    ];
    let typed =
        formats.into_iter().find_map(|(suffix, format)| Some((text.trim().strip_suffix(suffix)?, Some(format))));
    let (name, format) = typed.unwrap_or((text.trim(), None));
    let part = || -> Option<(Vec<Reg>, u32)> {
        let (whole, high, low) = match name.rsplit_once('.') {
            Some((whole, "l" | "L")) => (whole, 15, 0),
            Some((whole, "h" | "H")) => (whole, 31, 16),
            _ => {
                let (whole, range) = name.strip_suffix(']')?.rsplit_once('[')?;
                let (high, low) = range.split_once(':').unwrap_or((range, range));
                (whole, high.trim().parse().ok()?, low.trim().parse().ok()?)
            }
        };
        let registers =
            find(whole).filter(|registers| registers.len() == 1 && low <= high && high < registers[0].ty().width())?;
        Some((registers, (mask(high - low + 1) << low) as u32))
    };
    let (registers, bits) =
        find(name).map(|registers| (registers, !0)).or_else(part).ok_or_else(|| Error::LiveOut(text.to_owned()))?;
    if format == Some(FloatFormat::F64) && (registers.len() % 2 != 0 || bits != !0) {
        return Err(Error::LiveOut(text.to_owned()));
    }
    // The format of a pair is given on its low register.
    let format_at = |index: usize| format.filter(|&format| format != FloatFormat::F64 || index.is_multiple_of(2));
    Ok(registers
        .into_iter()
        .enumerate()
        .map(|(index, reg)| LiveBits { bits, format: format_at(index), ..LiveBits::whole(reg) })
        .collect())
}
