//! Registers and their parts as users write them, in live-outs and in expressions.

use waveproof_semantics::Target;
use waveproof_semantics::ir::{FloatFormat, Graph, Reg, Type, Value, mask};
use waveproof_semantics::lift::State;

use crate::{Error, LiveBits};

/// What some registers hold together, if that fits a value.
pub(crate) fn joined(graph: &mut Graph, state: &State, registers: &[Reg]) -> Option<Value> {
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
    (target, state): (Target, &State),
    own: &dyn Fn(&mut Graph, &str) -> Option<Value>,
) -> Result<Value, Error> {
    let mut resolve = |graph: &mut Graph, name: &str| match own(graph, name) {
        None if name == "lane" => Some(graph.lane_id()),
        None => joined(graph, state, &Reg::named(name, target)?),
        known => known,
    };
    waveproof_pseudocode::expression(text, graph, &mut resolve).map_err(|error| Error::Expression {
        text: text.to_owned(),
        column: text.char_indices().take_while(|&(at, _)| at < error.span.start).count() + 1,
        message: error.message,
    })
}

/// Reads a register or run of them, then an optional part, then an optional float type. `find` knows the registers.
pub(crate) fn live_bits(text: &str, find: &dyn Fn(&str) -> Option<Vec<Reg>>) -> Result<Vec<LiveBits>, Error> {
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
