//! What a file of IR holds, as far as its tokens show. That is enough to have it compiled, whole or in parts, and
//! works on statements that the grammar does not cover.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::{Cursor, Token, Tokens};

/// A file of IR, split into its definitions.
pub struct Outline<'t> {
    text: &'t str,
    tokens: Tokens<'t>,
    /// Each function's name, and where its tokens are.
    definitions: Vec<(&'t str, Range<usize>)>,
    positions: HashMap<&'t str, usize>,
}

/// The name and the number of tokens of the definition that some tokens start with.
fn definition<'t>(tokens: &[Token<'t>]) -> Option<(&'t str, usize)> {
    let (at, name) = tokens.iter().enumerate().find_map(|(at, token)| match *token {
        Token::Global(name) => Some((at, name)),
        _ => None,
    })?;
    let mut rest = Cursor(&tokens[at + 1..]);
    rest.group('(')?;
    rest.0 = &rest.0[rest.0.iter().position(|&token| token == Token::Mark('{'))?..];
    rest.group('{')?;
    Some((name, tokens.len() - rest.0.len()))
}

fn chip_in<'t>(tokens: &[Token<'t>]) -> Option<&'t str> {
    tokens.windows(3).find_map(|three| match *three {
        [Token::Text("target-cpu"), Token::Mark('='), Token::Text(chip)] => Some(chip),
        _ => None,
    })
}

fn is_scalar_type(word: &str) -> bool {
    matches!(word, "half" | "bfloat" | "float" | "double")
        || word.strip_prefix('i').is_some_and(|width| width.parse::<u32>().is_ok())
}

/// An intrinsic's name without the types that it is overloaded on.
fn without_types(name: &str) -> String {
    let is_type = |part: &&str| {
        let rest = part.strip_prefix("bf").or(part.strip_prefix(['v', 'i', 'f', 'p']));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    Vec::from_iter(name.split('.').take_while(|part| !is_type(part))).join(".")
}

impl<'t> Outline<'t> {
    /// Any text has one. A definition that does not end is not in it.
    pub fn new(text: &'t str) -> Self {
        let tokens = Tokens::new(text);
        let all = &tokens.tokens;
        let starts = |&at: &usize| all[at] == Token::Word("define") && all.get(at + 1) != Some(&Token::Mark(':'));
        let bounds = Vec::from_iter((0..all.len()).filter(starts).chain([all.len()]));
        let found = bounds.windows(2).filter_map(|bounds| {
            let (name, length) = definition(&all[bounds[0]..bounds[1]])?;
            Some((name, bounds[0]..bounds[0] + length))
        });
        let definitions = Vec::from_iter(found);
        let positions = definitions.iter().enumerate().map(|(position, &(name, _))| (name, position)).collect();
        Outline { text, tokens, definitions, positions }
    }

    /// The names of the functions that it defines, in their order.
    pub fn functions(&self) -> impl Iterator<Item = &'t str> {
        self.definitions.iter().map(|&(name, _)| name)
    }

    /// Its `target triple`.
    pub fn triple(&self) -> Option<&'t str> {
        self.tokens.tokens.windows(4).find_map(|four| match *four {
            [Token::Word("target"), Token::Word("triple"), Token::Mark('='), Token::Text(triple)] => Some(triple),
            _ => None,
        })
    }

    /// The functions that have a `"target-cpu"` attribute, each with that chip. It overrides `-mcpu`.
    pub fn chips(&self) -> Vec<(&'t str, &'t str)> {
        let group = |line: &[Token<'t>]| match *line {
            [Token::Word("attributes"), Token::Group(group), ..] => Some((group, chip_in(line)?)),
            _ => None,
        };
        let mut rest = &self.tokens.tokens[..];
        let lines = self.tokens.lines.chunk_by(|a, b| a == b).filter_map(|line| rest.split_off(..line.len()));
        let groups = HashMap::<&str, &str>::from_iter(lines.filter_map(group));
        let own = |(name, range): &(&'t str, Range<usize>)| {
            let tokens = &self.tokens.tokens[range.clone()];
            let mut head = tokens.iter().skip_while(|&&token| token != Token::Global(name));
            let mut depth = 0;
            let grouped = head.find_map(|token| {
                depth += token.nesting();
                if let (Token::Group(group), 0) = (token, depth) { groups.get(group).copied() } else { None }
            });
            Some((*name, chip_in(tokens).or(grouped)?))
        };
        self.definitions.iter().filter_map(own).collect()
    }

    /// The text without the definitions that neither these functions nor the file's globals lead to. Every line keeps
    /// its number.
    pub fn only(&self, functions: &[&str]) -> String {
        let tokens = &self.tokens.tokens;
        let ends = [0].into_iter().chain(self.definitions.iter().map(|(_, range)| range.end));
        let starts = self.definitions.iter().map(|(_, range)| range.start).chain([tokens.len()]);
        let between = ends.zip(starts).flat_map(|(end, start)| Cursor(&tokens[end..start]).globals());
        let mut pending = Vec::from_iter(between.chain(functions.iter().copied()));
        let mut is_needed = vec![false; self.definitions.len()];
        while let Some(name) = pending.pop() {
            if let Some(&position) = self.positions.get(name).filter(|&&position| !is_needed[position]) {
                is_needed[position] = true;
                pending.extend(Cursor(&tokens[self.definitions[position].1.clone()]).globals());
            }
        }
        let mut lines = Vec::from_iter(self.text.split('\n'));
        for ((_, range), _) in self.definitions.iter().zip(is_needed).filter(|(_, is_needed)| !is_needed) {
            lines[self.tokens.lines[range.start] - 1..self.tokens.lines[range.end - 1]].fill("");
        }
        lines.join("\n")
    }

    /// The opcodes and the intrinsics in a function, each by itself and with the first scalar type of its statement.
    pub fn operations(&self, function: &str) -> BTreeSet<String> {
        let range = self.positions.get(function).map_or(0..0, |&position| self.definitions[position].1.clone());
        let (mut rest, mut found) = (&self.tokens.tokens[range.clone()], BTreeSet::new());
        let lines = self.tokens.lines[range].chunk_by(|a, b| a == b).filter_map(|line| rest.split_off(..line.len()));
        for line in lines.skip(1) {
            let intrinsic = Cursor(line).globals().find(|name| name.starts_with("llvm."));
            let operation = match *line {
                _ if let Some(name) = intrinsic => without_types(name),
                [Token::Local(_), Token::Mark('='), Token::Word(opcode), ..] => opcode.to_owned(),
                [Token::Word(opcode @ ("store" | "call" | "fence" | "switch" | "br")), ..] => opcode.to_owned(),
                _ => continue,
            };
            let ty = Cursor(line).words().find(|word| is_scalar_type(word));
            found.extend(ty.map(|ty| format!("{operation} {ty}")));
            found.insert(operation);
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "@table = global ptr @kept\ndefine void @kept() {\nret void\n}\n\
        define { i8, i8 } @leaf() #0 {\nret { i8, i8 } zeroinitializer\n}\n\
        define i7 @\"a b\"(i7 %x) {\ncall { i8, i8 } @leaf() #0\n%y = call i7 @llvm.smax.i7(i7 %x, i7 1)\nret i7 %y\n}\n\
        attributes #0 = { \"target-cpu\"=\"gfx942\" }\ndefine void @unfinished() {";

    #[test]
    fn a_function_alone_keeps_what_it_and_the_globals_refer_to() {
        let outline = Outline::new(TEXT);
        let left = |names: &[&str]| Vec::from_iter(Outline::new(&outline.only(names)).functions().map(str::to_owned));
        assert_eq!(left(&[]), ["kept"]);
        assert_eq!(left(&["leaf"]), ["kept", "leaf"]);
        assert_eq!(left(&["a b"]), ["kept", "leaf", "a b"]);
        assert_eq!(outline.only(&[]).lines().count(), TEXT.lines().count());
    }

    #[test]
    fn chips_and_operations_are_a_functions_own() {
        let outline = Outline::new(TEXT);
        assert_eq!(outline.chips(), [("leaf", "gfx942")]);
        assert_eq!(Vec::from_iter(outline.operations("a b")), ["call", "call i8", "llvm.smax", "llvm.smax i7"]);
    }
}
