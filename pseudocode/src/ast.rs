//! The syntax tree. Its `Display` is the normal form that errata pin: no comments, layout or spare parentheses.

use std::fmt::{self, Display, Formatter};

use crate::error::{Result, Span};
use crate::types::Ty;

/// Deep enough for any manual by a wide margin, and shallow enough for any stack.
const MAX_DEPTH: u32 = 150;

fn deeper(span: Span, parts: impl IntoIterator<Item = u32>) -> Result<u32> {
    match parts.into_iter().max().unwrap_or(0) {
        depth @ ..MAX_DEPTH => Ok(depth + 1),
        _ => Err(span.error(format!("this is nested more than {MAX_DEPTH} deep"))),
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(crate) form: Form,
    /// The subexpressions, in the order that `form` documents.
    pub(crate) parts: Vec<Expr>,
    pub(crate) span: Span,
    depth: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Integer(u128, Ty),
    Real(f64, Ty),
    Name(String),
    /// `[value]`: a type suffix, or a field.
    Member(String),
    /// `[value, index]`
    Index,
    /// `[value, high, low]`
    Slice,
    /// `[value, low, width]`
    Run,
    /// `[value]`
    Cast(Ty),
    /// The arguments.
    Call(String),
    /// The parts, highest first.
    Concat,
    Unary(&'static str),
    Binary(&'static str),
    /// `[condition, if_true, if_false]`
    Choice,
}

impl Expr {
    pub(crate) fn new(form: Form, parts: Vec<Expr>, span: Span) -> Result<Expr> {
        Ok(Expr { depth: deeper(span, parts.iter().map(|part| part.depth))?, form, parts, span })
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match &self.form {
            Form::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The expression without the suffixes, indices and slices around it.
    pub(crate) fn root(&self) -> &Expr {
        match self.form {
            Form::Member(_) | Form::Index | Form::Slice | Form::Run => self.parts[0].root(),
            _ => self,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) kind: StatementKind,
    pub(crate) span: Span,
    depth: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum StatementKind {
    /// One or more targets, and the value.
    Assign(Vec<Expr>, Expr),
    /// A call, or the value of a lambda.
    Expr(Expr),
    /// A name, its type, and the number of elements of an array.
    Declare(String, Ty, Option<u32>),
    Lambda(String, Vec<String>, Block),
    If(Expr, Block, Block),
    For(String, [Expr; 2], Block),
    While(Expr, Block),
    Break,
    Return(Option<Expr>),
    /// A quoted sentence in the place of code.
    Prose(String),
}

impl Statement {
    pub(crate) fn new(kind: StatementKind, span: Span) -> Result<Statement> {
        let mut statement = Statement { kind, span, depth: 0 };
        statement.depth =
            deeper(span, statement.blocks().into_iter().flat_map(|block| &block.0).map(|inner| inner.depth))?;
        Ok(statement)
    }

    pub(crate) fn blocks(&self) -> Vec<&Block> {
        match &self.kind {
            StatementKind::If(_, then, otherwise) => vec![then, otherwise],
            StatementKind::Lambda(_, _, body) | StatementKind::For(_, _, body) | StatementKind::While(_, body) => {
                vec![body]
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            StatementKind::Assign(targets, value) => [value].into_iter().chain(targets).collect(),
            StatementKind::Expr(value) | StatementKind::If(value, ..) | StatementKind::While(value, _) => vec![value],
            StatementKind::For(_, bounds, _) => bounds.iter().collect(),
            StatementKind::Return(value) => value.iter().collect(),
            _ => Vec::new(),
        }
    }
}

/// A list of statements.
#[derive(Clone, Debug, Default)]
pub struct Block(pub(crate) Vec<Statement>);

/// The function that stands for a call's address; its arguments are names that the manuals never define.
pub(crate) fn is_address_call(name: &str) -> bool {
    name.starts_with("Calc") && name.ends_with("Addr")
}

impl Block {
    /// Whether any expression in it, other than the arguments of an address call, satisfies the test.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        fn within(expr: &Expr, test: &mut impl FnMut(&Expr) -> bool) -> bool {
            let opaque = matches!(&expr.form, Form::Call(name) if is_address_call(name));
            test(expr) || !opaque && expr.parts.iter().any(|part| within(part, test))
        }
        self.0.iter().any(|statement| {
            statement.expressions().into_iter().any(|expr| within(expr, test))
                || statement.blocks().into_iter().any(|block| block.any(test))
        })
    }
}

/// A top-level part of one of our own files.
pub(crate) enum Item {
    Constant(String, Expr),
    /// A lambda that every block can call. Being inlined, it serves all widths and formats.
    Lambda(String, Span, Vec<String>, Block),
    Function(FunctionItem),
    Declaration(Declaration),
}

#[derive(Clone, Debug)]
pub(crate) struct FunctionItem {
    pub(crate) name: String,
    pub(crate) parameters: Vec<(String, Ty)>,
    pub(crate) result: Option<Ty>,
    pub(crate) body: Block,
    pub(crate) span: Span,
}

/// `KIND label key "text"... do statements end`: something said about instructions. The extractor gives it a meaning.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// The first word, such as `define` or `erratum`.
    pub kind: String,
    /// The second word.
    pub label: String,
    /// The keys, each with its quoted texts.
    pub clauses: Vec<Clause>,
    /// The statements, if it has any.
    pub body: Option<Block>,
    /// Where it is.
    pub span: Span,
}

/// A key and its texts, in which every run of white space is one space.
pub type Clause = (String, Vec<String>);

fn list(f: &mut Formatter<'_>, head: &dyn Display, parts: &[impl Display]) -> fmt::Result {
    write!(f, "({head}")?;
    parts.iter().try_for_each(|part| write!(f, " {part}"))?;
    f.write_str(")")
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let head = match &self.form {
            Form::Integer(value, ty) => return write!(f, "{value}:{ty}"),
            Form::Real(value, ty) => return write!(f, "{value}:{ty}"),
            Form::Name(name) => return f.write_str(name),
            Form::Member(name) => &format!(".{name}"),
            Form::Cast(ty) => &format!("'{ty}"),
            Form::Call(name) => name.as_str(),
            Form::Unary(operator) | Form::Binary(operator) => operator,
            Form::Index => "[]",
            Form::Slice => "[:]",
            Form::Run => "[+:]",
            Form::Concat => "{}",
            Form::Choice => "?",
        };
        list(f, &head, &self.parts)
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let head = match &self.kind {
            StatementKind::Assign(..) => "=".into(),
            StatementKind::Expr(_) => "do".into(),
            StatementKind::Declare(name, ty, count) => format!("declare {name} {ty} {}", count.unwrap_or(0)),
            StatementKind::Lambda(name, parameters, _) => format!("lambda {name} {}", parameters.join(" ")),
            StatementKind::If(..) => "if".into(),
            StatementKind::For(counter, ..) => format!("for {counter}"),
            StatementKind::While(..) => "while".into(),
            StatementKind::Break => "break".into(),
            StatementKind::Return(_) => "return".into(),
            StatementKind::Prose(text) => format!("prose {}", text.replace(' ', "")),
        };
        list(f, &head, &self.expressions())?;
        self.blocks().into_iter().try_for_each(|block| block.fmt(f))
    }
}

impl Display for Block {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        list(f, &"block", &self.0)
    }
}
