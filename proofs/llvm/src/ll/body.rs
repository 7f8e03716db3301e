//! A function's body, and what can be asked of it without evaluating it.

use std::collections::HashSet;

use super::tree::{Call, Callee, Instruction, Operation, Statement, Terminator, WrittenType};
use super::{Attributes, Cursor, Module, Token, Ty};

/// Intrinsics, by how their names begin, that tell of lanes which exchange values through memory.
const SYNCHRONISING: [&str; 2] = ["llvm.amdgcn.wave.barrier", "llvm.amdgcn.s.barrier"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Body<'t> {
    pub(super) statements: Vec<Statement<'t>>,
    /// Whether a word or a name occurs is asked of these, since the tree leaves out what is not evaluated.
    pub(super) tokens: Cursor<'t>,
}

pub(crate) struct Block<'a, 't> {
    /// The first block need not have one.
    pub(crate) label: Option<&'t str>,
    pub(crate) instructions: Vec<&'a Instruction<'t>>,
    pub(crate) terminator: &'a Terminator<'t>,
}

/// Names a statement that the grammar does not cover, by its first word.
fn describe(statement: Cursor<'_>) -> String {
    statement.words().next().map_or("a statement without an opcode".into(), |word| format!("this form of `{word}`"))
}

impl<'t> Body<'t> {
    pub(super) fn parse(module: &Module<'t>, tokens: Cursor<'t>) -> Self {
        Body { statements: module.statements(tokens), tokens }
    }

    /// The first statement that the grammar does not cover.
    pub(super) fn unreadable(&self) -> Option<String> {
        self.statements.iter().find_map(|statement| match statement {
            Statement::Unreadable(tokens) => Some(format!("{} in the IR", describe(*tokens))),
            _ => None,
        })
    }

    /// The error is what keeps the statements from forming blocks.
    pub(crate) fn blocks(&self) -> Result<Vec<Block<'_, 't>>, String> {
        const UNENDED: &str = "a block that ends in no `ret`, `br` or `switch`";
        let (mut blocks, mut label, mut instructions) = (Vec::new(), None, Vec::new());
        for statement in &self.statements {
            match statement {
                Statement::DebugRecord => {}
                Statement::Unreadable(tokens) => return Err(describe(*tokens)),
                Statement::Label(_) if label.is_some() || !instructions.is_empty() => return Err(UNENDED.into()),
                Statement::Label(name) => label = Some(*name),
                _ if label.is_none() && !blocks.is_empty() => return Err("a block without a label".into()),
                Statement::Instruction(instruction) => instructions.push(&**instruction),
                Statement::Terminator(terminator) => blocks.push(Block {
                    label: label.take(),
                    instructions: std::mem::take(&mut instructions),
                    terminator,
                }),
            }
        }
        if blocks.is_empty() || label.is_some() { Err(UNENDED.into()) } else { Ok(blocks) }
    }

    /// Its calls in the order of the text, each with its attributes.
    pub(crate) fn calls_with_attributes(&self) -> impl Iterator<Item = (&Call<'t>, &Attributes<'t>)> {
        self.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(it) if let Operation::Call(call) = &it.operation => Some((call, &it.flags)),
            _ => None,
        })
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call<'t>> {
        self.calls_with_attributes().map(|(call, _)| call)
    }

    /// Whether it has inline assembly that may take or give a value. Any other is just the instructions that it holds.
    pub(crate) fn passes_to_assembly(&self) -> bool {
        let is_bare = |call: &Call<'_>| call.result == WrittenType::Simple(Ty::Void) && call.arguments.is_empty();
        let hides_assembly = |statement: &Statement<'_>| matches!(statement, Statement::Unreadable(tokens) if tokens.words().any(|word| word == "asm"));
        self.calls().any(|call| matches!(call.callee, Callee::Assembly { .. }) && !is_bare(call))
            || self.statements.iter().any(hides_assembly)
    }

    pub(crate) fn has_unreachable(&self) -> bool {
        self.statements.contains(&Statement::Terminator(Terminator::Unreachable))
    }

    /// The functions and global variables that it names, without their `@`.
    pub(crate) fn globals(&self) -> impl Iterator<Item = &'t str> {
        self.tokens.globals()
    }

    /// The local names that it uses. `None` if some result is unused, so that what it uses may have been dropped.
    pub(crate) fn used_names(&self) -> Option<HashSet<&'t str>> {
        let (mut defined, mut used) = (Vec::new(), HashSet::new());
        for (index, token) in self.tokens.0.iter().enumerate() {
            match (token, self.tokens.0.get(index + 1)) {
                (Token::Local(name), Some(Token::Mark('='))) => defined.push(*name),
                (Token::Local(name), _) => _ = used.insert(*name),
                _ => {}
            }
        }
        // An instruction with an effect stays, and so do its operands.
        let lasting = self.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(it) if it.flags.has("volatile") => it.name,
            Statement::Instruction(it) => match &it.operation {
                Operation::Update(..) | Operation::Exchange(..) => it.name,
                Operation::Call(Call { callee: Callee::Intrinsic(name), .. }) if name.contains("atomic") => it.name,
                _ => None,
            },
            _ => None,
        });
        let lasting = HashSet::<&str>::from_iter(lasting);
        defined.iter().all(|name| used.contains(name) || lasting.contains(name)).then_some(used)
    }

    /// Whether it names the address space of scratch.
    pub(crate) fn has_private_pointers(&self) -> bool {
        let private = [Token::Word("addrspace"), Token::Mark('('), Token::Word("5")];
        self.tokens.0.windows(3).any(|tokens| tokens == private)
    }

    /// Whether it has one of these keywords. A label of the same name does not count.
    fn says(&self, words: &[&str]) -> bool {
        let is_one = |pair: &[Token<'_>]| matches!(pair, [Token::Word(word), next] if words.contains(word) && *next != Token::Mark(':'));
        self.tokens.0.windows(2).any(is_one)
    }

    /// Whether it has volatile or atomic accesses or fences, whose number and order matter beyond their results.
    pub(crate) fn orders_accesses(&self) -> bool {
        self.says(&["volatile", "atomic", "atomicrmw", "cmpxchg", "fence"])
    }

    /// Whether its text shows that one lane may rightly touch memory that another writes.
    pub(crate) fn synchronises(&self) -> bool {
        let is_barrier = |name: &str| SYNCHRONISING.iter().any(|start| name.starts_with(start));
        self.orders_accesses() || self.says(&["asm"]) || self.globals().any(is_barrier)
    }
}
