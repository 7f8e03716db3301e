//! Constant expressions, with the operators and the precedence of LLVM's assembler.

use super::{Cursor, Fixup, Value};
use crate::{AsmError, Problem};

const MAX_DEPTH: u32 = 64;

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

/// The functions that LLVM's assembler has for counting a kernel's registers.
pub(crate) const FUNCTIONS: [&str; 5] = ["max", "or", "alignto", "totalnumvgprs", "extrasgprs"];

/// A number as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i64),
    Float(f64),
}

impl<'t> Cursor<'t> {
    /// Takes an expression.
    pub fn expression(&mut self) -> Result<Value, AsmError> {
        self.binary(1, 0)
    }

    /// Takes an expression whose value is needed now, and is no address.
    pub fn integer(&mut self) -> Result<i64, AsmError> {
        let start = self.start();
        match self.expression()? {
            Value { pending: true, .. } => Err(Problem::UndefinedSymbol.at(self.since(start))),
            value if value.is_number() => Ok(value.number),
            _ => Err(self.expected_since(start, "a number, not an address")),
        }
    }

    /// Like [`Cursor::integer`], for one that must be in a range.
    pub fn integer_in(&mut self, min: i64, max: i64) -> Result<u32, AsmError> {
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
        let value = if between_bars { self.primary(0)? } else { self.expression()? };
        Ok((Number::Integer(value.number), value))
    }

    /// Takes a decimal or hexadecimal float, if one stands here.
    pub fn float(&mut self) -> Option<f64> {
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

    fn binary(&mut self, lowest: u8, depth: u32) -> Result<Value, AsmError> {
        let start = self.start();
        let mut left = self.primary(depth)?;
        while !matches!(self.peek(), 0 | b',' | b')' | b']' | b':' | b'a'..=b'z') {
            let found = OPERATORS.iter().find(|(text, _)| self.rest().starts_with(text));
            let Some(&(operator, level)) = found.filter(|(_, level)| *level >= lowest) else { break };
            self.skip(operator.len());
            let right = self.binary(level + 1, depth + 1)?;
            left = apply(operator, left, right).map_err(|problem| problem.at(self.since(start)))?;
        }
        Ok(left)
    }

    fn primary(&mut self, depth: u32) -> Result<Value, AsmError> {
        if depth > MAX_DEPTH {
            return Err(Problem::Limit("64 levels in an expression").at(self.token()));
        }
        let (start, first) = (self.start(), self.peek());
        if matches!(first, b'-' | b'+' | b'~' | b'!') {
            self.skip(1);
            let value = self.primary(depth + 1)?;
            return match first {
                b'-' => Ok(value.negated()),
                b'~' => apply("^", value, Value::known(-1)),
                b'!' => apply("==", value, Value::known(0)).map(Value::negated),
                _ => Ok(value),
            }
            .map_err(|problem| problem.at(self.since(start)));
        } else if self.eat(b'(') {
            let value = self.binary(1, depth + 1)?;
            return self.expect(b')', "`)`").map(|()| value);
        }
        let word = self.symbol();
        if word.is_empty() || first.is_ascii_digit() {
            return integer(word).map(Value::known).ok_or_else(|| self.expected_since(start, "a 64-bit integer"));
        } else if FUNCTIONS.contains(&word) && self.eat(b'(') {
            return self.call(word, start, depth);
        }
        let word = self.demangled(start).unwrap_or(word);
        let span = self.since(start);
        let value = crate::dialect::predefined(word).map(Value::known).or_else(|| self.scope?.lookup(word));
        let Some(scope) = self.scope.filter(|_| self.rest().starts_with('@')) else {
            return value.ok_or(Problem::UndefinedSymbol.at(span));
        };
        let suffix = self.rest().split(|c: char| !c.is_ascii_alphanumeric() && c != '@').next().unwrap_or_default();
        let fixup = Fixup::named(suffix).ok_or_else(|| self.expected("a relocation such as `@rel32@lo`"))?;
        self.skip(suffix.len());
        match value.unwrap_or_else(|| scope.external(word)) {
            value if value.pending || !value.is_number() => Ok(Value { fixup: Some(fixup), late: true, ..value }),
            value if !fixup.is_relative() => {
                let bits = fixup.apply(value.number as u64, 0) & u64::MAX >> (64 - 8 * fixup.size());
                Ok(Value { late: true, ..Value::known(bits as i64) })
            }
            _ => Err(Problem::Expected("a label, not a number").at(span)),
        }
    }

    /// Takes the rest of a C++ name that Compiler Explorer has spelt out before a relocation: `f(int)@rel32@lo`.
    fn demangled(&mut self, start: usize) -> Option<&'t str> {
        let (more, _) = self.rest().split_once('@').filter(|_| matches!(self.peek(), b'(' | b':' | b'<'))?;
        let opened = more.matches(['(', '<']).count();
        (opened == more.matches([')', '>']).count() && (opened > 0 || !more.contains(','))).then(|| {
            self.skip(more.len());
            self.text_since(start)
        })
    }

    /// Reads the arguments of one of [`FUNCTIONS`].
    fn call(&mut self, name: &str, start: usize, depth: u32) -> Result<Value, AsmError> {
        let mut values = vec![self.binary(1, depth + 1)?];
        while self.eat(b',') {
            values.push(self.binary(1, depth + 1)?);
        }
        self.expect(b')', "`)`")?;
        let (late, pending) = (values.iter().any(|value| value.late), values.iter().any(|value| value.pending));
        let numbers: Vec<i64> = values.iter().map(|value| value.number).collect();
        let number = match (name, &numbers[..]) {
            _ if pending => Some(0),
            _ if !values.iter().all(Value::is_number) => None,
            ("max", _) => numbers.iter().copied().max(),
            ("or", _) => numbers.iter().copied().reduce(|all, next| all | next),
            ("alignto", &[value, step]) => {
                (value as u64).checked_next_multiple_of(step as u64).map(|value| value as i64)
            }
            _ => self.scope.and_then(|scope| scope.call(name, &numbers)),
        };
        let number = number.ok_or_else(|| self.expected_since(start, "other arguments for this function"))?;
        Ok(Value { late, pending, ..Value::known(number) })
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

fn apply(operator: &str, left: Value, right: Value) -> Result<Value, Problem> {
    let (a, b, late) = (left.number, right.number, left.late || right.late);
    let unlinkable = Problem::Expected("one address, plus or minus a number");
    if left.pending || right.pending {
        return Ok(Value { late, pending: true, ..Value::default() });
    } else if !left.is_number() || !right.is_number() {
        return match operator {
            "+" => left.sum(right).ok_or(unlinkable),
            "-" => left.sum(right.negated()).ok_or(unlinkable),
            _ => Err(unlinkable),
        };
    }
    let truth = |holds: bool| -i64::from(holds);
    let shift = u32::try_from(b).unwrap_or(u32::MAX);
    let number = match operator {
        "/" | "%" if b == 0 => return Err(Problem::DivisionByZero),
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
        _ => a.wrapping_rem(b),
    };
    Ok(Value { late, ..Value::known(number) })
}
