//! Sorts tokens into the terminals of the grammar.
//!
//! An attribute or a node of metadata is one terminal together with its arguments. Each has a notation of its own for
//! those, and only the code that asks for it by name reads them.

use super::attributes::quoted;
use super::tree::{Cast, FloatOp, FloatPredicate, IntegerOp, IntegerPredicate, Literal, WrittenType};
use super::types::simple;
use super::{Cursor, Module, Token};

/// The opcodes that have a rule of their own in the grammar, and the words that may stand before `call`.
const OPCODES: [&str; 26] = [
    "ret",
    "br",
    "switch",
    "unreachable",
    "icmp",
    "fcmp",
    "fneg",
    "freeze",
    "select",
    "phi",
    "extractelement",
    "insertelement",
    "shufflevector",
    "extractvalue",
    "insertvalue",
    "alloca",
    "getelementptr",
    "load",
    "store",
    "fence",
    "cmpxchg",
    "atomicrmw",
    "call",
    "tail",
    "musttail",
    "notail",
];
/// The other words that the grammar names.
const KEYWORDS: [&str; 12] =
    ["ptr", "addrspace", "label", "metadata", "x", "to", "splat", "asm", "c", "true", "false", "..."];

/// A name and its arguments.
pub(super) type Attribute<'t> = (&'t str, Cursor<'t>);

#[derive(Clone, Debug)]
pub(super) enum Terminal<'t> {
    Mark(char),
    /// `<{`
    OpenPacked,
    Keyword(&'t str),
    Local(&'t str),
    Global(&'t str),
    Text(&'t str),
    Number(&'t str),
    Literal(Literal<'t>),
    /// A word for a constant whose value is not modelled.
    Opaque,
    Type(WrittenType<'t>),
    IntegerOp(IntegerOp),
    FloatOp(FloatOp),
    Cast(Cast),
    Predicate(&'t str),
    /// `align 4`
    Align(Cursor<'t>),
    /// Any other word, such as `nsw` or `range(i32 0, 8)`.
    Flag(Attribute<'t>),
    /// `"name"="value"`, or the members of a group such as `#0`.
    Attributes(Vec<Attribute<'t>>),
    /// `, !range !0`. With the comma in it, one terminal tells the parser that a list of operands has ended.
    Attachment(Attribute<'t>),
    /// `!0`, `!{...}` or `!DIExpression(...)`.
    Node(&'t str),
    Label(&'t str),
    DebugRecord,
}

/// Whether an instruction can begin with a word.
pub(super) fn is_opcode(word: &str) -> bool {
    OPCODES.contains(&word)
        || IntegerOp::named(word).is_some()
        || FloatOp::named(word).is_some()
        || Cast::named(word).is_some()
}

fn word<'t>(word: &'t str, rest: &mut Cursor<'t>) -> Terminal<'t> {
    match word {
        _ if OPCODES.contains(&word) || KEYWORDS.contains(&word) => Terminal::Keyword(word),
        "null" | "zeroinitializer" => Terminal::Literal(Literal::Zero),
        "undef" => Terminal::Literal(Literal::Undef),
        "poison" => Terminal::Literal(Literal::Poison),
        "none" => Terminal::Opaque,
        "align" => Terminal::Align(rest.group('(').unwrap_or_else(|| rest.take_one())),
        "target" if rest.group('(').is_some() => Terminal::Type(WrittenType::Other(word)),
        _ if word.starts_with("u0x") || word.starts_with("s0x") => Terminal::Opaque,
        _ if word.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+') || word.starts_with("f0x") => {
            Terminal::Number(word)
        }
        _ if let Some(ty) = simple(word) => Terminal::Type(ty),
        _ if let Some(op) = IntegerOp::named(word) => Terminal::IntegerOp(op),
        _ if let Some(op) = FloatOp::named(word) => Terminal::FloatOp(op),
        _ if let Some(cast) = Cast::named(word) => Terminal::Cast(cast),
        _ if IntegerPredicate::named(word).is_some() || FloatPredicate::named(word).is_some() => {
            Terminal::Predicate(word)
        }
        // A bracket after one of these opens the operands of a constant expression.
        _ if ["inbounds", "nusw", "nuw", "nsw", "exact"].contains(&word) => Terminal::Flag((word, Cursor::default())),
        _ => Terminal::Flag((word, rest.group('(').unwrap_or_default())),
    }
}

impl<'t> Module<'t> {
    pub(super) fn terminals(&self, mut rest: Cursor<'t>) -> impl Iterator<Item = Terminal<'t>> {
        std::iter::from_fn(move || {
            Some(match rest.next()? {
                Token::Word(label) | Token::Text(label) if rest.eat(':') => Terminal::Label(label),
                Token::Word(text) => word(text, &mut rest),
                Token::Local(name) => Terminal::Local(name),
                Token::Global(name) => Terminal::Global(name),
                Token::Text(name) if rest.eat('=') => Terminal::Attributes(quoted(name, rest.take_one())),
                Token::Text(text) => Terminal::Text(text),
                Token::Group(name) if name.starts_with("dbg_") && rest.group('(').is_some() => Terminal::DebugRecord,
                Token::Group(name) => {
                    Terminal::Attributes(self.groups.get(name).map(|group| group.0.clone()).unwrap_or_default())
                }
                Token::Meta(id) => {
                    self.node(id, &mut rest);
                    Terminal::Node(id)
                }
                Token::Mark(',') if let [Token::Meta(kind), Token::Meta(id), after @ ..] = rest.0 => {
                    rest.0 = after;
                    Terminal::Attachment((kind, self.node(id, &mut rest)))
                }
                Token::Mark('<') if rest.eat('{') => Terminal::OpenPacked,
                Token::Mark(mark) => Terminal::Mark(mark),
            })
        })
    }

    /// Reads the rest of a node of metadata that begins with `!id`. Gives its members if it is a plain list.
    fn node(&self, id: &str, rest: &mut Cursor<'t>) -> Cursor<'t> {
        let members = match id {
            "" => rest.group('{'),
            _ if rest.group('(').is_some() => None,
            _ => self.metadata.get(id).copied(),
        };
        members.unwrap_or_default()
    }
}
