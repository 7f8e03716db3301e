//! Constant expressions, with the operators and the precedence of LLVM's assembler.

use super::Cursor;
use crate::constant::Number;
use crate::{AsmError, Problem, Span};

const MAX_DEPTH: u32 = 64;

/// Where symbols get their values.
pub(crate) trait Scope {
    /// A symbol's value, if it has one or may yet get one.
    fn lookup(&self, name: &str) -> Option<Value>;
    /// The offset of the statement that is being assembled.
    fn here(&self) -> i64;
    /// The 32 bits for `SYMBOL@kind + ...`, whose value so far is `value`, in a literal.
    fn relocate(&self, symbol: &str, kind: &str, value: Value) -> i64;
}

/// The value of an expression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Value {
    pub(crate) number: i64,
    /// Labels added less labels subtracted: 1 for an address.
    pub(crate) labels: i32,
    /// It depends on a label or on a later line, so it is never an inline constant.
    pub(crate) late: bool,
    /// It depends on something that has no value yet, so `number` means nothing.
    pub(crate) pending: bool,
}

impl Value {
    pub(crate) fn known(number: i64) -> Self {
        Value { number, ..Value::default() }
    }
}

/// Longer operators come first.
const OPERATORS: [(&str, u8); 20] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<>", 3),
    ("<=", 3),
    (">=", 3),
    ("<<", 6),
    (">>", 6),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("|", 5),
    ("^", 5),
    ("&", 5),
    ("!", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

/// A symbol with `@` and a kind of relocation after it.
type Relocated<'t> = Option<(&'t str, &'t str)>;

impl<'t> Cursor<'t> {
    pub(crate) fn expression(&mut self) -> Result<Value, AsmError> {
        let mut relocated = None;
        let value = self.binary(1, 0, &mut relocated)?;
        Ok(match (relocated, self.scope) {
            (Some((symbol, kind)), Some(scope)) => {
                Value { number: scope.relocate(symbol, kind, value), labels: 0, late: true, pending: false }
            }
            _ => value,
        })
    }

    /// An expression whose value is needed now.
    pub(crate) fn integer(&mut self) -> Result<i64, AsmError> {
        let start = self.start();
        let value = self.expression()?;
        if value.pending { Err(Problem::UndefinedSymbol.at(self.since(start))) } else { Ok(value.number) }
    }

    pub(crate) fn integer_in(&mut self, min: i64, max: i64) -> Result<u32, AsmError> {
        let start = self.start();
        match self.integer()? {
            value if (min..=max).contains(&value) => Ok(value as u32),
            _ => Err(Problem::OutOfRange { min, max }.at(self.since(start))),
        }
    }

    /// A float, or an integer expression with what is known of it. Between bars, where `|` ends it, it has no operator.
    pub(crate) fn number(&mut self, between_bars: bool) -> Result<(Number, Value), AsmError> {
        if let Some(float) = self.float() {
            return Ok((Number::Float(float), Value::default()));
        }
        let value = if between_bars { self.primary(0, &mut None)? } else { self.expression()? };
        Ok((Number::Integer(value.number), value))
    }

    fn float(&mut self) -> Option<f64> {
        let mut ahead = *self;
        let sign = if ahead.eat(b'-') { -1.0 } else { 1.0 };
        let text = ahead.rest().as_bytes();
        let radix = if matches!(text, [b'0', b'x' | b'X', ..]) { 16 } else { 10 };
        let run = |from: usize, radix| {
            from + text[from..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
        };
        let first = if radix == 16 { 2 } else { 0 };
        let point = run(first, radix);
        let digits = if text.get(point) == Some(&b'.') { run(point + 1, radix) } else { point };
        let mut end = digits;
        if text.get(digits).map(u8::to_ascii_lowercase) == Some(if radix == 16 { b'p' } else { b'e' }) {
            end = run(digits + 1 + usize::from(matches!(text.get(digits + 1), Some(b'+' | b'-'))), 10);
        }
        if end == point || text.get(end).is_some_and(u8::is_ascii_alphanumeric) {
            return None;
        }
        let word = &ahead.rest()[..end];
        let value = if radix == 16 {
            let fraction = word.get(point + 1..digits).unwrap_or_default();
            let significand = u64::from_str_radix(&format!("{}{fraction}", &word[first..point]), 16).ok()?;
            let exponent: i16 = word.get(digits + 1..)?.parse().ok()?;
            significand as f64 * 0.5f64.powi(4 * fraction.len().min(64) as i32) * 2f64.powi(exponent.into())
        } else {
            word.parse().ok()?
        };
        ahead.skip(end);
        *self = ahead;
        Some(sign * value)
    }

    fn binary(&mut self, lowest: u8, depth: u32, relocated: &mut Relocated<'t>) -> Result<Value, AsmError> {
        let start = self.start();
        let mut left = self.primary(depth, relocated)?;
        while !matches!(self.peek(), 0 | b',' | b')' | b']' | b':' | b'a'..=b'z') {
            let found = OPERATORS.iter().find(|(text, _)| self.rest().starts_with(text));
            let Some(&(operator, level)) = found.filter(|(_, level)| *level >= lowest) else { break };
            self.skip(operator.len());
            let right = self.binary(level + 1, depth + 1, relocated)?;
            left = apply(operator, left, right).ok_or_else(|| Problem::DivisionByZero.at(self.since(start)))?;
        }
        Ok(left)
    }

    fn primary(&mut self, depth: u32, relocated: &mut Relocated<'t>) -> Result<Value, AsmError> {
        if depth > MAX_DEPTH {
            return Err(Problem::Limit("64 levels in an expression").at(self.token()));
        }
        let (start, first) = (self.start(), self.peek());
        if matches!(first, b'-' | b'+' | b'~' | b'!') {
            self.skip(1);
            let value = self.primary(depth + 1, relocated)?;
            return Ok(match first {
                b'-' => Value { number: value.number.wrapping_neg(), labels: value.labels.wrapping_neg(), ..value },
                b'~' => Value { number: !value.number, labels: 0, ..value },
                b'!' => Value { number: (value.number == 0).into(), labels: 0, ..value },
                _ => value,
            });
        } else if self.eat(b'(') {
            let value = self.binary(1, depth + 1, relocated)?;
            return self.expect(b')', "`)`").map(|()| value);
        }
        let word = self.symbol();
        if word.is_empty() || first.is_ascii_digit() {
            return integer(word).map(Value::known).ok_or_else(|| self.expected_since(start, "a 64-bit integer"));
        } else if matches!(word, "max" | "or") && self.eat(b'(') {
            let mut value = self.binary(1, depth + 1, relocated)?;
            while self.eat(b',') {
                let next = self.binary(1, depth + 1, relocated)?;
                value = apply(if word == "or" { "|" } else { word }, value, next).unwrap_or(value);
            }
            return self.expect(b')', "`)`").map(|()| value);
        }
        let span = self.since(start);
        let value = crate::symbolic::predefined(word).map(Value::known).or_else(|| self.scope?.lookup(word));
        if self.rest().starts_with('@') && self.scope.is_some() {
            let kind = self.rest().split(|c: char| !c.is_ascii_alphanumeric() && c != '@').next().unwrap_or_default();
            self.skip(kind.len());
            *relocated = Some((word, kind));
            return Ok(value.unwrap_or(Value { late: true, ..Value::default() }));
        }
        value.ok_or(Problem::UndefinedSymbol.at(Span::new(start, span.end)))
    }
}

fn integer(word: &str) -> Option<i64> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [.., b'h' | b'H'] => (&word[..word.len() - 1], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', _, ..] => (&word[1..], 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}

/// `None` for a division by zero.
fn apply(operator: &str, left: Value, right: Value) -> Option<Value> {
    let (a, b, pending) = (left.number, right.number, left.pending || right.pending);
    let truth = |holds: bool| -i64::from(holds);
    let shift = u32::try_from(b).unwrap_or(u32::MAX);
    let number = match operator {
        _ if pending => 0,
        "/" | "%" if b == 0 => return None,
        "||" => (a != 0 || b != 0).into(),
        "&&" => (a != 0 && b != 0).into(),
        "==" => truth(a == b),
        "!=" | "<>" => truth(a != b),
        "<=" => truth(a <= b),
        ">=" => truth(a >= b),
        "<" => truth(a < b),
        ">" => truth(a > b),
        "<<" => a.checked_shl(shift).unwrap_or(0),
        ">>" => (a as u64).checked_shr(shift).unwrap_or(0) as i64,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "!" => a | !b,
        "*" => a.wrapping_mul(b),
        "/" => a.wrapping_div(b),
        "%" => a.wrapping_rem(b),
        _ => a.max(b),
    };
    let labels = match operator {
        "+" => left.labels.wrapping_add(right.labels),
        "-" => left.labels.wrapping_sub(right.labels),
        _ => 0,
    };
    Some(Value { number, labels, late: left.late || right.late, pending })
}
