//! Machine functions, and the instructions of their bodies.

use std::collections::HashMap;

use super::frame::Frame;

/// The opcode that stands for the `liveins:` of a block other than the first. Its `text` is the block's name.
pub(super) const LIVE_INS: &str = "(liveins)";
/// What a memory operand says of an access that other lanes or waves may be watching.
const ORDERINGS: [&str; 7] = ["volatile", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
/// The flags of a register. The last four are for register allocators, bundles and debuggers, and change no value.
const REGISTER_FLAGS: [&str; 10] = [
    "def",
    "implicit",
    "implicit-def",
    "dead",
    "undef",
    "killed",
    "renamable",
    "early-clobber",
    "internal",
    "debug-use",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Register {
    /// With its `%` or `$`.
    pub(super) name: String,
    /// A subregister index, such as `sub1`.
    pub(super) part: Option<String>,
    pub(super) is_def: bool,
    pub(super) is_implicit: bool,
    pub(super) is_dead: bool,
    pub(super) is_killed: bool,
    pub(super) is_undef: bool,
    pub(super) is_tied: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(Register),
    Number(i64),
    /// A block, a symbol, a subregister index and the like.
    Other(String),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Instruction {
    pub(super) line: usize,
    /// The position of its block among those of the function.
    pub(super) block: usize,
    /// Without what it says about memory.
    pub(super) text: String,
    /// What it says about memory.
    pub(super) accesses: String,
    pub(super) flags: Vec<String>,
    /// Whether it says that its access to memory is volatile or atomic.
    pub(super) is_ordered: bool,
    pub(super) opcode: String,
    /// The results first.
    pub(super) operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    /// The 3 of `bb.3`.
    pub(super) number: Option<u32>,
    /// Whether its list of successors is there and is empty.
    pub(super) is_dead_end: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct MachineFunction {
    pub(super) name: String,
    pub(super) blocks: Vec<Block>,
    pub(super) frame: Frame,
    pub(super) instructions: Vec<Instruction>,
    /// The class of each virtual register.
    pub(super) classes: HashMap<String, String>,
    /// The virtual registers that are listed before the body, as `llc` lists them all.
    pub(super) listed: Vec<String>,
    /// The first flag of a register that has no known meaning.
    pub(super) unknown_flag: Option<String>,
    /// Its keys that are `true` or `false`, among which is the float mode.
    pub(super) switches: HashMap<String, bool>,
}

impl Register {
    pub(super) fn named(name: impl Into<String>) -> Register {
        Register { name: name.into(), ..Register::default() }
    }

    pub(super) fn is_virtual(&self) -> bool {
        self.name.starts_with('%')
    }
}

impl Instruction {
    pub(super) fn registers(&self) -> impl Iterator<Item = &Register> {
        self.operands.iter().filter_map(|operand| if let Operand::Register(it) = operand { Some(it) } else { None })
    }

    pub(super) fn registers_mut(&mut self) -> impl Iterator<Item = &mut Register> {
        self.operands.iter_mut().filter_map(|operand| if let Operand::Register(it) = operand { Some(it) } else { None })
    }
}

fn without_comments(line: &str) -> String {
    let mut pieces = line.split(';').next().unwrap_or_default().split("/*");
    let first = pieces.next().unwrap_or_default();
    pieces.fold(first.to_owned(), |text, piece| text + piece.split_once("*/").map_or("", |(_, rest)| rest))
}

/// The pieces between the commas that are outside all brackets.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |c: char| {
        depth += i32::from("(<".contains(c)) - i32::from(")>".contains(c));
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty())
}

impl MachineFunction {
    /// Whether it has virtual registers that its text names. The names of those that stand for a result have spaces.
    pub(super) fn has_virtual(&self) -> bool {
        self.instructions.iter().flat_map(Instruction::registers).any(|it| it.is_virtual() && !it.name.contains(' '))
    }

    /// Reads a body that starts on some line of its file. The error is a line and what is wrong there.
    pub(super) fn read_body(&mut self, body: &str, first_line: usize) -> Result<(), (usize, String)> {
        // The block that the last line branches to, and the name of the current one.
        let (mut branch, mut name) = (None, String::new());
        for (line, number) in body.lines().zip(first_line..) {
            let (code, block) = (without_comments(line), self.blocks.len().saturating_sub(1));
            let code = code.trim().trim_end_matches(['{', '}']).trim_end();
            if let Some(header) = code.strip_prefix("bb.") {
                let digits = header.split(|c: char| !c.is_ascii_digit()).next();
                // A branch to the next block keeps the code straight.
                if branch.take().as_deref() == digits {
                    self.instructions.pop();
                }
                name = format!("bb.{}", digits.unwrap_or_default());
                self.blocks.push(Block { number: digits.and_then(|it| it.parse().ok()), is_dead_end: false });
            } else if let Some(list) = code.strip_prefix("liveins:") {
                if block > 0 {
                    // A mask after a register narrows it to some of its parts, and all of them are compared.
                    let register =
                        |item: &str| Operand::Register(Register::named(item.split(':').next().unwrap_or(item).trim()));
                    let like = Instruction { line: number, block, text: name.clone(), ..Default::default() };
                    self.instructions.push(like.step(LIVE_INS, items(list).map(register)));
                    branch = None;
                }
            } else if let Some(list) = code.strip_prefix("successors:") {
                self.blocks.last_mut().into_iter().for_each(|it| it.is_dead_end = list.trim().is_empty());
            } else if !code.is_empty() {
                let instruction = self.instruction(code, number).map_err(|message| (number, message))?;
                branch =
                    code.strip_prefix("S_BRANCH %bb.").and_then(|to| to.split(['.', ',']).next()).map(str::to_owned);
                self.instructions.push(Instruction { block, ..instruction });
            }
        }
        Ok(())
    }

    fn instruction(&mut self, code: &str, line: usize) -> Result<Instruction, String> {
        let (text, accesses) = code.split_once("::").map_or((code, ""), |(text, accesses)| (text.trim(), accesses));
        let is_ordered = accesses.split(['(', ' ']).any(|word| ORDERINGS.contains(&word));
        let (results, mut rest) =
            text.split_once('=').filter(|(results, _)| !results.contains(['&', '"'])).unwrap_or(("", text));
        let mut operands: Vec<Operand> = items(results).map(|item| self.operand(item, true)).collect();
        let mut flags = Vec::new();
        let opcode = loop {
            let (word, after) = rest.trim_start().split_once(char::is_whitespace).unwrap_or((rest.trim_start(), ""));
            rest = after;
            match word.chars().next() {
                Some('a'..='z') => flags.push(word.to_owned()),
                Some('A'..='Z') if operands.iter().all(|operand| matches!(operand, Operand::Register(_))) => {
                    break word;
                }
                _ => return Err("expected registers, `=` and an opcode in capitals".into()),
            }
        };
        let is_operand = |item: &&str| {
            !["debug-", "pcsections", "mmra", "cfi-type", "heap-alloc"].iter().any(|key| item.starts_with(key))
        };
        operands.extend(items(rest).filter(is_operand).map(|item| self.operand(item, false)));
        let (text, accesses, opcode) = (text.into(), accesses.trim().into(), opcode.into());
        Ok(Instruction { line, block: 0, text, accesses, flags, is_ordered, opcode, operands })
    }

    fn operand(&mut self, item: &str, is_def: bool) -> Operand {
        let other = Operand::Other(item.into());
        let Some(start) = item.find(['%', '$']) else {
            let digits = item.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16));
            let number = item.parse().or(digits.unwrap_or(item.parse()).map(|bits| bits as i64));
            return number.map_or(other, Operand::Number);
        };
        let (flags, word) = (item[..start].split_whitespace().collect::<Vec<_>>(), &item[start..]);
        let word = word.split(['(', ' ']).next().unwrap_or_default();
        let (word, class) = word.split_once(':').map_or((word, None), |(word, class)| (word, Some(class)));
        let (name, part) = word.split_once('.').map_or((word, None), |(name, part)| (name, Some(part.to_owned())));
        if ["%bb", "%subreg", "%stack", "%fixed-stack", "%const", "%ir", "%ir-block"].contains(&name) && part.is_some()
            || item[..start].contains('(')
        {
            return other;
        }
        self.classes.extend(class.map(|class| (name.to_owned(), class.to_owned())));
        if let Some(flag) = flags.iter().find(|flag| !REGISTER_FLAGS.contains(flag)) {
            self.unknown_flag.get_or_insert(flag.to_string());
        }
        let has = |flag| flags.contains(&flag);
        Operand::Register(Register {
            name: name.into(),
            part,
            is_def: is_def || has("def") || has("implicit-def"),
            is_implicit: has("implicit") || has("implicit-def"),
            is_dead: has("dead"),
            is_killed: has("killed"),
            is_undef: has("undef"),
            is_tied: item.contains("tied-def"),
        })
    }

    /// Numbers the virtual registers as `llc` does when it reads them: in the order in which they first appear.
    pub(super) fn renumber(&mut self) {
        let mentioned = self.instructions.iter().flat_map(Instruction::registers).filter(|it| it.is_virtual());
        let (mut names, mut count) = (HashMap::new(), 0);
        for name in self.listed.iter().chain(mentioned.map(|register| &register.name)) {
            names.entry(name.clone()).or_insert_with(|| {
                count += 1;
                if name[1..].parse::<u32>().is_ok() { format!("%{}", count - 1) } else { name.clone() }
            });
        }
        for register in self.instructions.iter_mut().flat_map(Instruction::registers_mut) {
            register.name = names.get(&register.name).unwrap_or(&register.name).clone();
        }
        self.classes =
            self.classes.drain().filter_map(|(name, class)| Some((names.get(&name)?.clone(), class))).collect();
    }
}
