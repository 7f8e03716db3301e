//! The entry points of the parser, and the actions that its grammar calls.

use std::sync::LazyLock;

use lalrpop_util::lexer::Token;
use lalrpop_util::{ParseError, lalrpop_mod};
use waveproof_semantics::ir::{FloatFormat, Type, mask};

use crate::ast::{Block, Expr, Form, Item, Statement, StatementKind};
use crate::error::{Error, Result, Span};
use crate::types::Ty;

lalrpop_mod!(
    #[allow(unreachable_pub, clippy::all)]
    grammar
);

type Failure<'a> = ParseError<usize, Token<'a>, Error>;
type Parsed<'a, T> = std::result::Result<T, Failure<'a>>;

fn explain(failure: Failure<'_>, text: &str) -> Error {
    let at = |start, end, message: String| Span { start, end }.error(message);
    match failure {
        ParseError::User { error } => error,
        ParseError::InvalidToken { location } => {
            let character = text[location..].chars().next().unwrap_or(' ');
            at(location, location + character.len_utf8(), format!("`{character}` is not part of the language"))
        }
        ParseError::UnrecognizedEof { location, .. } => at(location, location, "the text ends too early".into()),
        ParseError::UnrecognizedToken { token: (start, token, end), .. }
        | ParseError::ExtraToken { token: (start, token, end) } => {
            at(start, end, format!("`{token}` was not expected here"))
        }
    }
}

/// Parses statements, such as one instruction's pseudocode.
pub fn parse_block(text: &str) -> Result<Block> {
    static PARSER: LazyLock<grammar::BlockParser> = LazyLock::new(grammar::BlockParser::new);
    PARSER.parse(text).map_err(|failure| explain(failure, text))
}

pub(crate) fn parse_expression(text: &str) -> Result<Expr> {
    static PARSER: LazyLock<grammar::ExprParser> = LazyLock::new(grammar::ExprParser::new);
    PARSER.parse(text).map_err(|failure| explain(failure, text))
}

pub(crate) fn parse_items(text: &str) -> Result<Vec<Item>> {
    grammar::ItemsParser::new().parse(text).map_err(|failure| explain(failure, text))
}

/// A short hash of a text's syntax tree, or of its characters without white space if it is not in the language.
///
/// It tells editions of a manual apart. It is not meant to withstand a forger.
pub fn fingerprint(text: &str) -> String {
    let normal = parse_block(text).map_or_else(|_| text.split_whitespace().collect(), |block| block.to_string());
    let fnv = normal
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{:08x}", (fnv ^ fnv >> 32) as u32)
}

pub(crate) fn expr<'a>(form: Form, parts: Vec<Expr>, start: usize, end: usize) -> Parsed<'a, Expr> {
    Ok(Expr::new(form, parts, Span { start, end })?)
}

pub(crate) fn statement<'a>(kind: StatementKind, start: usize, end: usize) -> Parsed<'a, Statement> {
    Ok(Statement::new(kind, Span { start, end })?)
}

/// `target += value` as `target = target + value`.
pub(crate) fn update<'a>(target: Expr, operator: &'static str, value: Expr) -> Parsed<'a, Statement> {
    let (start, end) = (target.span.start, value.span.end);
    let value = expr(Form::Binary(operator), vec![target.clone(), value], start, end)?;
    statement(StatementKind::Assign(vec![target], value), start, end)
}

/// A chain of `elsif` as nested `if`s.
pub(crate) fn branches<'a>(
    first: (Expr, Block),
    more: Vec<(Expr, Block)>,
    otherwise: Option<Block>,
) -> Parsed<'a, Statement> {
    let nest = |otherwise, (condition, then): (Expr, Block)| {
        let span = condition.span;
        Statement::new(StatementKind::If(condition, then, otherwise), span)
    };
    let wrap = |otherwise, arm| nest(otherwise, arm).map(|inner| Block(vec![inner]));
    Ok(nest(more.into_iter().rev().try_fold(otherwise.unwrap_or_default(), wrap)?, first)?)
}

pub(crate) fn quoted(text: &str) -> String {
    text.trim_matches('"').split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn sized_type<'a>(text: &str, start: usize, end: usize) -> Parsed<'a, Ty> {
    let ty = text.split_once('\'').and_then(|(width, letters)| Ty::new(letters, width.parse().ok()?));
    Ok(ty.ok_or_else(|| Span { start, end }.error(format!("there is no type `{text}`")))?)
}

pub(crate) fn literal<'a>(text: &str, start: usize, end: usize) -> Parsed<'a, Expr> {
    let form = number(text).ok_or_else(|| Span { start, end }.error(format!("`{text}` does not fit its type")))?;
    expr(form, Vec::new(), start, end)
}

fn number(text: &str) -> Option<Form> {
    let (width, text) = match text.split_once('\'') {
        Some((width, rest)) => (Some(width.parse::<u32>().ok()?), rest),
        None => (None, text),
    };
    let digits = text.trim_end_matches(['U', 'L']);
    let value = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u128::from_str_radix(hex, 16).ok()?,
        None if digits.contains(['.', 'e', 'E', 'F']) => {
            let ty = Ty::new("f", width.unwrap_or(if digits.ends_with('F') { 32 } else { 64 }))?;
            let format = ty.format().unwrap_or(FloatFormat::F64);
            return Some(Form::Real(format.to_f64(format.nearest(digits.trim_end_matches('F').parse().ok()?)), ty));
        }
        None => digits.parse().ok()?,
    };
    // As in C, a number without a width takes the first type that holds it, and only hexadecimal turns unsigned.
    let (unsigned, hex) = (text.contains('U'), digits.contains(['x', 'X']));
    let fits = |width: u32| value <= mask(if unsigned || hex { width } else { width - 1 });
    let natural = [32, 64, 128].into_iter().skip(text.contains('L').into()).find(|&width| fits(width));
    let ty = match width {
        Some(width) => Ty::new(if unsigned { "u" } else { "i" }, width)?,
        None if unsigned || value > mask(natural? - 1) => Ty::unsigned(natural?),
        None => Ty::signed(natural?),
    };
    (value <= mask(ty.width.min(Type::MAX_WIDTH))).then_some(Form::Integer(value, ty))
}
