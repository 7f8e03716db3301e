//! Conditions on an instruction's modifiers, and their notation: `cmpf=lt & (widen0!=none | alias(ordering=eq))`.

use std::fmt;

use crate::{Choose, Entry, Fields};

/// Stands for how the selector of source 0 compares with that of source 1: `lt`, `eq` or `gt`.
pub const ORDERING: &str = "ordering";

/// The deepest nesting that is read.
const MAX_DEPTH: usize = 32;

/// Something that holds of some instructions of an entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// A modifier, or [`ORDERING`], has this value. With `false`, it has another.
    Is(String, bool, String),
    /// Two modifiers have the same value. With `false`, they differ.
    Same(String, bool, String),
    /// Each of these holds.
    All(Vec<Condition>),
    /// One of these holds.
    Any(Vec<Condition>),
    /// A case that is encoded as another instruction with the same effect is, and that decoding therefore never gives.
    Alias(Box<Condition>),
}

impl Condition {
    /// Whether it holds. Without `aliases`, no alias does.
    pub(super) fn holds<B: Choose>(
        &self,
        b: &mut B,
        entry: &Entry,
        fields: &Fields<B::Word>,
        aliases: bool,
    ) -> B::Bool {
        let (found, wanted) = match self {
            Condition::Alias(inner) => {
                return if aliases { inner.holds(b, entry, fields, true) } else { b.truth(false) };
            }
            Condition::All(parts) => {
                return parts.iter().fold(b.truth(true), |all, part| {
                    let next = if b.is_false(all) { all } else { part.holds(b, entry, fields, aliases) };
                    b.both(all, next)
                });
            }
            Condition::Any(parts) => {
                return parts.iter().fold(b.truth(false), |any, part| {
                    let next = part.holds(b, entry, fields, aliases);
                    b.either(any, next)
                });
            }
            Condition::Is(name, wanted, value) if name == ORDERING => match (value.as_str(), &fields.sources[..]) {
                ("lt", &[first, second, ..]) => (b.less(first, second), wanted),
                ("gt", &[first, second, ..]) => (b.less(second, first), wanted),
                (_, &[first, second, ..]) => (b.same(first, second), wanted),
                _ => (b.truth(false), wanted),
            },
            Condition::Is(name, wanted, value) => (fields.has(b, entry, name, value), wanted),
            // By name, since the two may number their values differently.
            Condition::Same(left, wanted, right) => {
                let choices =
                    entry.modifier(left).into_iter().flat_map(|at| entry.modifiers[at].choices.iter().flatten());
                let any = choices.fold(b.truth(false), |any, choice| {
                    let [left, right] = [left, right].map(|name| fields.has(b, entry, name, &choice.name));
                    let both = b.both(left, right);
                    b.either(any, both)
                });
                (any, wanted)
            }
        };
        if *wanted { found } else { b.not(found) }
    }

    /// Whether any part of it is an alias.
    pub fn has_alias(&self) -> bool {
        match self {
            Condition::All(parts) | Condition::Any(parts) => parts.iter().any(Condition::has_alias),
            other => matches!(other, Condition::Alias(_)),
        }
    }

    pub(super) fn check(&self, entry: &Entry) -> Result<(), String> {
        match self {
            Condition::Is(name, _, value) if name == ORDERING => match (value.as_str(), entry.sources.len()) {
                ("lt" | "eq" | "gt", 2..) => Ok(()),
                _ => Err(format!("`{self}` needs two sources, and lt, eq or gt")),
            },
            Condition::Is(name, _, value) => entry.check_choice(name, value),
            Condition::Same(left, _, right) => match [left, right].iter().find(|name| entry.modifier(name).is_none()) {
                Some(name) => Err(format!("it has no modifier `{name}`")),
                None => Ok(()),
            },
            Condition::All(parts) | Condition::Any(parts) if parts.len() < 2 => {
                Err("a list of conditions is empty".into())
            }
            Condition::All(parts) | Condition::Any(parts) => parts.iter().try_for_each(|part| part.check(entry)),
            Condition::Alias(inner) => inner.check(entry),
        }
    }

    /// The conjunction or the disjunction of some conditions.
    pub fn joined(all: bool, mut parts: Vec<Condition>) -> Condition {
        match parts.len() {
            1 => parts.remove(0),
            _ if all => Condition::All(parts),
            _ => Condition::Any(parts),
        }
    }

    /// Reads what `Display` writes.
    pub(super) fn parse(mut text: &str) -> Option<Condition> {
        Condition::list(&mut text, 0).filter(|_| text.is_empty())
    }

    fn list(text: &mut &str, depth: usize) -> Option<Condition> {
        let mut parts = vec![Condition::term(text, depth)?];
        let separator = if text.starts_with(" & ") { " & " } else { " | " };
        while let Some(rest) = text.strip_prefix(separator) {
            *text = rest;
            parts.push(Condition::term(text, depth)?);
        }
        Some(Condition::joined(separator == " & ", parts))
    }

    fn term(text: &mut &str, depth: usize) -> Option<Condition> {
        let is_alias = text.starts_with("alias(");
        if let Some(rest) = text.strip_prefix(if is_alias { "alias(" } else { "(" }).filter(|_| depth < MAX_DEPTH) {
            *text = rest;
            let inner = Condition::list(text, depth + 1)?;
            *text = text.strip_prefix(')')?;
            return Some(if is_alias { Condition::Alias(inner.into()) } else { inner });
        }
        let (word, rest) = text.split_at(text.find([' ', ')']).unwrap_or(text.len()));
        *text = rest;
        let (left, right) = word.split_once('=')?;
        let (left, equal) = (left.trim_end_matches('!').to_owned(), !left.ends_with('!'));
        Some(match right.strip_prefix('$') {
            Some(other) => Condition::Same(left, equal, other.into()),
            None => Condition::Is(left, equal, right.into()),
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |equal: &bool| if *equal { "=" } else { "!=" };
        let part = |part: &Condition| match part {
            Condition::All(_) | Condition::Any(_) => format!("({part})"),
            _ => part.to_string(),
        };
        match self {
            Condition::Is(name, equal, value) => write!(f, "{name}{}{value}", sign(equal)),
            Condition::Same(name, equal, other) => write!(f, "{name}{}${other}", sign(equal)),
            Condition::All(parts) => f.write_str(&parts.iter().map(part).collect::<Vec<_>>().join(" & ")),
            Condition::Any(parts) => f.write_str(&parts.iter().map(part).collect::<Vec<_>>().join(" | ")),
            Condition::Alias(inner) => write!(f, "alias({inner})"),
        }
    }
}
