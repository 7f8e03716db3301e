//! Cuts a body into statements, and hands each to the grammar.
//!
//! The IR has no mark between two statements, and a line may hold several or a part of one. Parsing each alone lets
//! one that the grammar does not cover leave the others readable.

use lalrpop_util::lalrpop_mod;

use super::terminals::is_opcode;
use super::tree::{Statement, Typed, WrittenType};
use super::{Cursor, Module, Token};

lalrpop_mod!(
    #[allow(unreachable_pub, clippy::all)]
    grammar,
    "/ll/grammar.rs"
);

/// The most brackets that may be open at once, so that walking a tree cannot overflow the stack.
const MAX_NESTING: isize = 64;
pub(super) const TOO_LARGE: &str = "a type that is too large, or nested too deeply";

fn is_shallow(tokens: Cursor<'_>) -> bool {
    let mut depth = 0;
    tokens.0.iter().all(|token| {
        depth += token.nesting();
        depth <= MAX_NESTING
    })
}

/// Whether a statement begins between two runs of tokens, outside all brackets.
fn begins_statement(before: &[Token<'_>], after: &[Token<'_>]) -> bool {
    use Token::*;
    match (before, after) {
        ([] | [.., Mark(':')], _) => true,
        (_, [Local(_), Mark('='), ..] | [Word(_) | Text(_), Mark(':'), ..] | [Group(_), Mark('('), ..]) => true,
        ([.., Mark('=') | Word("tail" | "musttail" | "notail" | "atomicrmw")], _) => false,
        ([.., Word("atomicrmw"), Word("volatile")], _) => false,
        (_, [Word(word), rest @ ..]) => is_opcode(word) && !is_constant_expression(word, rest),
        _ => false,
    }
}

/// A constant expression begins like an instruction, but has a bracket right after its flags.
fn is_constant_expression(opcode: &str, rest: &[Token<'_>]) -> bool {
    let is_flag = |token: &&Token<'_>| matches!(**token, Token::Word(word) if !token.starts_type() && !is_opcode(word));
    // In these, the bracket belongs to an attribute, such as `range(...)` or `syncscope(...)`.
    !matches!(opcode, "call" | "fence") && rest.iter().find(|token| !is_flag(token)) == Some(&Token::Mark('('))
}

impl<'t> Module<'t> {
    /// Every token of the body is part of exactly one statement.
    pub(super) fn statements(&self, Cursor(body): Cursor<'t>) -> Vec<Statement<'t>> {
        let (mut depth, mut bounds) = (0, Vec::new());
        for (index, token) in body.iter().enumerate() {
            bounds.extend((depth == 0 && begins_statement(&body[..index], &body[index..])).then_some(index));
            depth += token.nesting();
        }
        bounds.push(body.len());
        let statement = |tokens: Cursor<'t>| {
            let parsed = is_shallow(tokens).then(|| grammar::StatementParser::new().parse(self.terminals(tokens)).ok());
            parsed.flatten().unwrap_or(Statement::Unreadable(tokens))
        };
        bounds.windows(2).map(|pair| statement(Cursor(&body[pair[0]..pair[1]]))).collect()
    }

    /// A type and a constant, and nothing else.
    pub(super) fn constant(&self, tokens: Cursor<'t>) -> Option<Typed<'t>> {
        is_shallow(tokens).then(|| grammar::TypedParser::new().parse(self.terminals(tokens)).ok())?
    }

    /// Takes a type from the start of some tokens, as in a signature.
    pub(super) fn written_type(&self, cursor: &mut Cursor<'t>) -> Result<WrittenType<'t>, String> {
        let all = cursor.0;
        match cursor.peek().filter(|first| first.starts_type()).ok_or("a missing type")? {
            Token::Mark(open) => _ = cursor.group(open).ok_or("an unclosed bracket")?,
            _ => _ = cursor.next(),
        }
        while cursor.eat_word("addrspace") || cursor.eat('*') || cursor.group('(').is_some() {}
        let tokens = Cursor(&all[..all.len() - cursor.0.len()]);
        if !is_shallow(tokens) {
            return Err(TOO_LARGE.into());
        }
        grammar::TypeParser::new().parse(self.terminals(tokens)).map_err(|_| "a type of this form".into())
    }
}
