//! What can be wrong with assembly text, and where.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Illegal, Rule};

/// A range of bytes in a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// One past the last.
    pub end: usize,
}

impl Span {
    /// The bytes from `start` up to `end`.
    pub fn new(start: usize, end: usize) -> Self {
        Span { start, end }
    }
}

/// Why bytes are no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The bytes end inside an instruction.
    #[error("the instruction needs {needed} bytes, and only {left} are left")]
    Truncated {
        /// Its length.
        needed: usize,
        /// What there is.
        left: usize,
    },
    /// No format has this first dword with an opcode that it defines.
    #[error("{0:#010x} starts no instruction of this architecture")]
    Unknown(u32),
    /// The opcode exists, but no text stands for its fields.
    #[error("the instruction is malformed: {0}")]
    Malformed(Illegal),
}

/// A problem at a place in the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct AsmError {
    /// The bytes to underline.
    pub span: Span,
    /// What is wrong with them.
    pub problem: Problem,
}

/// What is wrong with a piece of assembly text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The target has no such instruction.
    /// A suggestion takes a search, so it is made only when the error is shown.
    #[error("{}", crate::codec(*.1).unknown_mnemonic(.0))]
    UnknownMnemonic(Box<str>, waveproof_semantics::Arch),
    /// The instruction lacks the encoding that its suffix asks for.
    #[error("the instruction has no `{0}` form on this target")]
    NoSuchForm(&'static str),
    /// Something else should stand here.
    #[error("expected {0}")]
    Expected(&'static str),
    /// A number is too large or too small.
    #[error("the value must be from {min} to {max}")]
    OutOfRange {
        /// The least that it may be.
        min: i64,
        /// The most.
        max: i64,
    },
    /// A constant cannot be given to an operand of this type.
    #[error("the constant cannot be written as {0}")]
    Unrepresentable(&'static str),
    /// A register operand covers the wrong number of registers.
    #[error("{}", match .0 { 0 => "this operand must be `off` here".into(), 1 => "expected a single register".into(), n => format!("expected {n} consecutive registers") })]
    Width(u8),
    /// The target has no register of this name or number.
    #[error("the target has no such register")]
    NoSuchRegister,
    /// The line ends before the last operand.
    #[error("too few operands")]
    TooFewOperands,
    /// The instruction does not take this modifier or further operand.
    #[error("the instruction takes no such operand or modifier on this target")]
    Unexpected,
    /// A modifier or a counter is given twice.
    #[error("this is given twice")]
    Repeated,
    /// Modifiers have a fixed order.
    #[error("this modifier must come earlier in the line")]
    Order,
    /// A name is neither a label nor set to a value.
    #[error("this symbol is not defined")]
    UndefinedSymbol,
    /// A label is defined twice.
    #[error("this label is already defined")]
    DuplicateLabel,
    /// An expression divides by zero.
    #[error("division by zero")]
    DivisionByZero,
    /// An expression is nested too deeply, or a program is too large.
    #[error("this exceeds the limit of {0}")]
    Limit(&'static str),
    /// A directive that would change the code, and that is not implemented, or one that does not exist.
    #[error("this directive is not supported; expand macros and conditionals with `llvm-mc` first")]
    UnsupportedDirective,
    /// A line is meant for the C preprocessor.
    #[error("this line is for the C preprocessor; run `cpp -P` on the file first")]
    Preprocessor,
    /// A line of a listing has text and bytes that are different instructions.
    #[error("the bytes in the comment are `{0}`; remove the comment if the text is meant")]
    StaleBytes(Box<str>),
    /// The file says that it is for another architecture.
    #[error("the file is for another architecture than {0}")]
    OtherTarget(waveproof_semantics::Arch),
    /// A line of hex digits is no instruction.
    #[error("{0}")]
    Undecodable(DecodeError),
    /// The instruction breaks a rule of the target.
    #[error("{0}")]
    Illegal(Rule),
}

impl Problem {
    /// This problem at a place.
    pub fn at(self, span: Span) -> AsmError {
        AsmError { span, problem: self }
    }
}

/// How much of a long line is shown on each side of the start of an error.
const CONTEXT: usize = 120;

impl AsmError {
    /// The line and the column in characters, both from 1, in the text that was parsed.
    pub fn position(&self, text: &str) -> (usize, usize) {
        let before = &text[..text.floor_char_boundary(self.span.start)];
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        (before.bytes().filter(|&byte| byte == b'\n').count() + 1, before[start..].chars().count() + 1)
    }

    /// `file:line:column: error: ...`, then the line with the place underlined.
    pub fn render(&self, file: &str, text: &str) -> String {
        self.render_at(file, self.position(text).0, text)
    }

    /// Like [`AsmError::render`], for a caller that knows the line's number.
    pub fn render_at(&self, file: &str, line: usize, text: &str) -> String {
        let at = text.floor_char_boundary(self.span.start);
        let line_start = text[..at].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[at..].find(['\n', '\r']).map_or(text.len(), |length| at + length);
        let start = line_start.max(text.floor_char_boundary(at.saturating_sub(CONTEXT)));
        let end = line_end.min(text.floor_char_boundary(at + CONTEXT));
        let marked =
            AnnotationKind::Primary.span(at - start..text.floor_char_boundary(self.span.end).clamp(at, end) - start);
        let snippet = Snippet::source(&text[start..end]).line_start(line).annotation(marked);
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        let column = text[line_start..at].chars().count() + 1;
        format!("{file}:{line}:{column}: error: {self}\n{excerpt}")
    }
}
