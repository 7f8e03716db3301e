//! Completes a rule's short list of operands from the defaults of the format.
//!
//! An operand is `[FIELD=]TYPE[:CLASS][:ACCESS]`. Without a field it takes the format's next one. `Dst` and `Sdst`
//! are written and the others read, unless it says otherwise.

use waveproof_semantics::isa::text::parse_operand;
use waveproof_semantics::isa::{Access, Class, Field, Format, Layout, Operand, ValueType, Variant};

use super::data::Table;

pub(super) fn complete(words: &str, defaults: &Table, layouts: &[Layout]) -> Result<Vec<Operand>, String> {
    let format = layouts[0].format;
    let default = |key: &str| defaults.get(format, key).map(|line| line.rest);
    let mut order = default("order").unwrap_or_default().split_whitespace();
    let mut operands = Vec::new();
    for word in words.split_whitespace() {
        let (field, word) = match word.split_once('=') {
            Some(named) => named,
            None => (order.next().ok_or("too many operands")?, word),
        };
        let mut parts = word.split(':');
        let mut ty = size(parts.next().unwrap_or_default(), format, defaults);
        let (accesses, classes): (Vec<&str>, Vec<&str>) = parts.partition(|part| Access::from_name(part).is_some());
        let several = ty.contains('*') && field != "dst";
        let class = match (classes.first(), default(field)) {
            (Some(class), _) => Some(*class),
            _ if ty == "mask" => default("mask"),
            (_, Some("none")) => continue,
            (_, Some(class)) if class.contains(':') => class.split_once(':').map(|(class, forced)| {
                ty = forced.to_owned();
                class
            }),
            (_, class) => default("matrix").filter(|_| several).or(class),
        };
        let class = class.ok_or_else(|| format!("{format} has no default class for {field}"))?;
        let access = accesses.first().copied().unwrap_or(if matches!(field, "dst" | "sdst") { "out" } else { "in" });
        let mut operand = parse_operand(&format!("{access} {field} {class} {ty}"))?;
        if !layouts.iter().any(|layout| layout.variant == Variant::Literal) {
            operand.class = match operand.class {
                Class::Source => Class::NoLiteral,
                Class::ScalarSource => Class::ScalarOrInline,
                class => class,
            };
        }
        if !operand.class.is_implicit() && layouts.iter().all(|layout| layout.placement(operand.field).is_none()) {
            return Err(format!("{format} has no field {field}"));
        }
        operands.push(operand);
    }
    Ok(operands)
}

/// The type that a word in a mnemonic stands for, such as `dwordx2`.
fn size(word: &str, format: Format, defaults: &Table) -> String {
    let found = defaults.all(format, "size").find(|line| line.words().skip(1).any(|other| other == word));
    found.and_then(|line| line.words().next()).unwrap_or(word).to_owned()
}

/// A mask with a bit for each written source that passes the test.
pub(super) fn sources(operands: &[Operand], test: impl Fn(&Operand) -> bool) -> u32 {
    let written = operands.iter().filter(|operand| operand.class != Class::Tied && operand.ty != ValueType::Mask);
    written.filter(|operand| test(operand)).filter_map(|operand| operand.field.source_index()).map(|bit| 1 << bit).sum()
}

/// The modifiers that follow from the types of a vector operation. `halves` is whether it addresses half registers.
pub(super) fn usual_modifiers(operands: &[Operand], halves: bool) -> Vec<(Field, u32)> {
    let floats = sources(operands, |operand| operand.ty.is_float());
    let result = operands.iter().find(|operand| operand.field == Field::Dst);
    let float_result = result.is_some_and(|operand| operand.ty.is_float());
    let result_bit = if result.is_some_and(|operand| operand.ty != ValueType::Mask) { 8 } else { 0 };
    let all = |on: bool| if on { u32::MAX } else { 0 };
    vec![
        (Field::Neg, floats),
        (Field::Abs, floats),
        (Field::OpSel, all(halves) & (sources(operands, |_| true) | result_bit)),
        (Field::Clamp, all(floats != 0 || float_result)),
        (Field::Omod, all(float_result)),
    ]
}
