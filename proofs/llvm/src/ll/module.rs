//! The functions of a file, and what they refer to.

use std::collections::{BTreeMap, HashMap};

use super::body::Body;
use super::tree::WrittenType;
use super::{Attributes, Cursor, Token, Tokens, Ty, Variable};

/// The most tokens in a node of metadata or a group of attributes, so that unclosed ones cannot take long.
const MAX_GROUP: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parameter<'t> {
    pub(crate) ty: Ty,
    pub(crate) attributes: Attributes<'t>,
    /// Without its `%`.
    pub(crate) name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Function<'t> {
    /// The linkage, the calling convention and the result's attributes.
    pub(crate) prefix: Attributes<'t>,
    pub(crate) result: Ty,
    pub(crate) parameters: Vec<Parameter<'t>>,
    pub(crate) attributes: Attributes<'t>,
    pub(crate) body: Body<'t>,
    /// The first attribute, flag, kind of metadata or statement in it that has no known meaning.
    pub(crate) unknown: Option<String>,
}

#[derive(Default)]
pub(crate) struct Module<'t> {
    pub(crate) triple: Option<&'t str>,
    /// Each definition, or what its signature has that is not modelled.
    pub(crate) functions: Vec<(&'t str, Result<Function<'t>, String>)>,
    /// Its global variables, or what each has that is not modelled.
    pub(crate) variables: BTreeMap<&'t str, Result<Variable<'t>, String>>,
    /// The attributes of the functions that it only declares.
    pub(crate) declared: HashMap<&'t str, Attributes<'t>>,
    /// Where each name is in `functions`.
    positions: HashMap<&'t str, usize>,
    pub(super) types: HashMap<&'t str, Result<WrittenType<'t>, String>>,
    pub(super) groups: HashMap<&'t str, Attributes<'t>>,
    pub(super) metadata: HashMap<&'t str, Cursor<'t>>,
}

impl<'t> Module<'t> {
    /// The error is a line and what is wrong there.
    pub(crate) fn parse(tokens: &'t Tokens<'t>) -> Result<Module<'t>, (usize, String)> {
        use Token::*;
        let (mut module, mut starts) = (Module::default(), Vec::new());
        for index in 0..tokens.tokens.len() {
            let inside = |skipped: usize| {
                let rest = &tokens.tokens[index + skipped..];
                Cursor(&rest[..rest.len().min(MAX_GROUP)]).group('{')
            };
            match tokens.tokens[index..] {
                [Word("define"), next, ..] if next != Mark(':') => starts.push(index),
                [Word("target"), Word("triple"), Mark('='), Text(triple), ..] => module.triple = Some(triple),
                [Local(name), Mark('='), Word("type"), ..] => {
                    // Stopping at the next definition keeps an unclosed bracket from taking long.
                    let rest = tokens.tokens[index + 3..].split(|&token| token == Mark('=')).next();
                    module.types.insert(name, module.written_type(&mut Cursor(rest.unwrap_or_default())));
                }
                [Meta(id), Mark('='), Meta(""), ..] => _ = module.metadata.insert(id, inside(3).unwrap_or_default()),
                [Word("attributes"), Group(name), Mark('='), ..] => {
                    let whole = inside(3).and_then(|mut list| {
                        Some(module.attributes(&mut list, |_| false)).filter(|_| list.peek().is_none())
                    });
                    // No vocabulary has this name, so the functions that use the group are unknown.
                    let group = whole
                        .unwrap_or_else(|| Attributes(vec![("(in a group that cannot be read)", Cursor::default())]));
                    module.groups.insert(name, group);
                }
                _ => {}
            }
        }
        for line in tokens.by_statement() {
            match line {
                [Global(name), Mark('='), rest @ ..] => {
                    _ = module.variables.insert(name, module.variable(Cursor(rest)))
                }
                [Word("declare"), rest @ ..] => module.declared.extend(module.declaration(rest)),
                _ => {}
            }
        }
        for (position, &start) in starts.iter().enumerate() {
            let end = starts.get(position + 1).copied().unwrap_or(tokens.tokens.len());
            let function = module.definition(&tokens.tokens[start + 1..end]);
            let wrong = |what| (tokens.lines[start], format!("this `define` {what}"));
            let (name, function) = function.map_err(wrong)?;
            if module.positions.insert(name, position).is_some() {
                return Err(wrong("has the name of an earlier one"));
            }
            module.functions.push((name, function));
        }
        Ok(module)
    }

    pub(crate) fn function(&self, name: &str) -> Option<&Result<Function<'t>, String>> {
        self.positions.get(name).map(|&position| &self.functions[position].1)
    }

    fn declaration(&self, tokens: &'t [Token<'t>]) -> Option<(&'t str, Attributes<'t>)> {
        let at = tokens.iter().position(|token| matches!(token, Token::Global(_)))?;
        let mut rest = Cursor(&tokens[at + 1..]);
        rest.group('(')?;
        Some((Cursor(&tokens[at..]).globals().next()?, self.attributes(&mut rest, |_| false)))
    }

    pub(crate) fn ty(&self, cursor: &mut Cursor<'t>) -> Result<Ty, String> {
        self.resolve(&self.written_type(cursor)?)
    }

    fn definition(&self, tokens: &'t [Token<'t>]) -> Result<(&'t str, Result<Function<'t>, String>), &'static str> {
        let named = tokens.iter().enumerate().find_map(|(index, token)| match token {
            Token::Global(name) => Some((index, *name)),
            _ => None,
        });
        let (at, name) = named.ok_or("has no name")?;
        let (mut head, mut rest) = (Cursor(&tokens[..at]), Cursor(&tokens[at + 1..]));
        let list = rest.group('(').ok_or("has no list of parameters")?;
        let attributes = self.attributes(&mut rest, |_| false);
        let has_more = rest.peek() != Some(Token::Mark('{'));
        rest.0 = &rest.0[rest.0.iter().position(|&token| token == Token::Mark('{')).unwrap_or(0)..];
        let body = rest.group('{').ok_or("has no body, or the body does not end")?;
        let prefix = self.attributes(&mut head, Token::starts_type);
        let mut unnamed = 0;
        let parameter = |mut item: Cursor<'t>| {
            let ty = self.ty(&mut item).map_err(|what| if item.eat_word("...") { "`...`".into() } else { what })?;
            let attributes = self.attributes(&mut item, |_| false);
            let name = if let Some(Token::Local(name)) = item.next() { name.to_owned() } else { unnamed.to_string() };
            unnamed = name.parse::<u64>().map_or(unnamed, |number| number.saturating_add(1));
            Ok::<_, String>(Parameter { ty, attributes, name })
        };
        let parameters = list.items().map(parameter).collect::<Result<Vec<_>, _>>();
        let function = parameters.and_then(|parameters| {
            let body = Body::parse(self, body);
            let function =
                Function { prefix, result: self.ty(&mut head)?, parameters, attributes, body, unknown: None };
            let beside = has_more.then(|| "what stands between its attributes and its body".to_owned());
            let unknown = self.unknown_word(&function).or(beside).or_else(|| function.body.unreadable());
            Ok(Function { unknown, ..function })
        });
        Ok((name, function))
    }
}

impl Function<'_> {
    /// Whether two definitions say the same, whatever numbers their metadata and groups of attributes have.
    pub(crate) fn says_the_same(&self, module: &Module<'_>, other: &Function<'_>, other_module: &Module<'_>) -> bool {
        fn resolved<'t>(body: Cursor<'t>, module: &Module<'t>) -> Vec<Token<'t>> {
            let resolve = |&token: &Token<'t>| match token {
                Token::Meta(id) if let Some(node) = module.metadata.get(id) => node.words().map(Token::Word).collect(),
                Token::Group(name) if let Some(group) = module.groups.get(name) => {
                    group.0.iter().flat_map(|(name, rest)| [&[Token::Word(name)], rest.0].concat()).collect()
                }
                _ => vec![token],
            };
            body.0.iter().flat_map(resolve).collect()
        }
        (&self.prefix, &self.result, &self.parameters, &self.attributes)
            == (&other.prefix, &other.result, &other.parameters, &other.attributes)
            && resolved(self.body.tokens, module) == resolved(other.body.tokens, other_module)
    }
}
