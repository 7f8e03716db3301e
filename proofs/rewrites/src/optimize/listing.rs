//! The text of the input: its instructions, where control can enter it, and the same text with other instructions.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_program::{Assembly, Item, Place, SectionKind, SymbolKind};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Feature, Target};

use super::effects::{Effects, Role};
use super::form::Forms;
use waveproof_prover::{Error, Statement};

/// The most instructions in a block. Extraction takes time quadratic in this.
const MAX_BLOCK: usize = 128;
/// The most instructions in an input.
const MAX_INSTRUCTIONS: usize = 100_000;

pub(super) type Line = (Statement, Effects);

pub(super) struct Listing<'a> {
    text: &'a str,
    pub(super) lines: Vec<Line>,
    /// The positions in `lines` that follow a label or padding.
    entries: BTreeSet<usize>,
    /// Why no instruction can change its address, if that is so.
    pub(super) obstacle: Option<String>,
}

/// The lines of the code that gave this.
fn lines_with(assembly: &Assembly, item: Item) -> impl Iterator<Item = usize> {
    let is_code = |section: usize| assembly.image.sections[section].kind == SectionKind::Code;
    assembly.statements.iter().filter(move |it| it.item == item && is_code(it.section)).map(|it| it.line)
}

fn read(target: Target, file: &str, text: &str) -> Result<(Assembly, Vec<Statement>), Error> {
    let (assembly, contents) = waveproof_prover::read_text(target, file, text)?;
    let padding: BTreeSet<usize> = lines_with(&assembly, Item::Padding).collect();
    let all = contents.functions.into_iter().flat_map(|function| function.instructions).map(Statement::placed);
    let mut statements: Vec<_> = all.filter(|it| !padding.contains(&it.line)).collect();
    statements.sort_by_key(|statement| statement.line);
    if statements.is_empty() { Err(Error::Empty(file.to_owned())) } else { Ok((assembly, statements)) }
}

/// The instructions of a text, without its padding.
pub(super) fn statements(target: Target, file: &str, text: &str) -> Result<Vec<Statement>, Error> {
    Ok(read(target, file, text)?.1)
}

impl<'a> Listing<'a> {
    pub(super) fn read(forms: &Forms, file: &str, text: &'a str) -> Result<Self, Error> {
        let (assembly, statements) = read(forms.target, file, text)?;
        let (image, bytes) = (&assembly.image, assembly.image.code().map(|(_, section)| section.size).sum::<u64>());
        if statements.len().max(bytes as usize / 16) > MAX_INSTRUCTIONS {
            return Err(Error::TooLarge(format!(
                "{file} has more than the {MAX_INSTRUCTIONS} instructions that can be optimized at once"
            )));
        }
        let is_code =
            |place| matches!(place, Place::In(section, _) if image.sections[section].kind == SectionKind::Code);
        let symbols = || image.symbols.iter().filter(|it| it.kind != SymbolKind::Section && is_code(it.place));
        let labels: BTreeSet<&str> = symbols().map(|label| label.name.as_str()).collect();
        // Instructions that follow each other in the text do not in memory, if they are in different sections.
        let sections = assembly.statements.iter().filter(|it| it.item == Item::Instruction);
        let moves = sections.clone().zip(sections.skip(1)).filter(|(a, b)| a.section != b.section).map(|(_, b)| b.line);
        let marks = symbols().map(|label| label.line).chain(lines_with(&assembly, Item::Padding)).chain(moves);
        let entries = marks.map(|line| statements.partition_point(|statement| statement.line < line)).collect();
        let lines: Vec<Line> = statements.into_iter().map(|it| (it.clone(), Effects::of(forms, &it))).collect();
        let source: Vec<&str> = text.lines().collect();
        let data = lines_with(&assembly, Item::Data).next();
        let obstacle = data.map(|line| format!("line {line} is data among the instructions")).or_else(|| {
            lines.iter().enumerate().find_map(|(at, (statement, effects))| {
                let target = statement.text.split([' ', '\t', ',']).next_back().unwrap_or_default();
                let is_label = statement.leaves_to.is_some() || labels.contains(target);
                let is_repeated = at > 0 && lines[at - 1].0.line >= statement.line;
                let why = match effects.role {
                    Role::Branch if !is_label => "branches by a distance, not to a label",
                    _ if effects.reads.contains(&Reg::Pc) => "reads its own address",
                    _ if effects.writes.contains(&Reg::Mode) && forms.target.arch().has(Feature::IndexingMode) => {
                        "writes MODE, which can change the registers that later instructions name"
                    }
                    _ if is_repeated || !source.get(statement.line - 1)?.contains(&statement.text) => {
                        "does not have a line to itself"
                    }
                    _ => return None,
                };
                Some(format!("`{}` on line {} {why}", statement.text, statement.line))
            })
        });
        Ok(Listing { text, lines, entries, obstacle })
    }

    /// Whether running it from the start reaches every instruction once, so that one proof covers them all.
    pub(super) fn is_straight(&self) -> bool {
        self.lines.iter().all(|(_, effects)| effects.role != Role::Branch)
            && !self.lines.iter().rev().skip(1).any(|(_, effects)| effects.leaves())
            && self.entries.range(1..self.lines.len()).next().is_none()
    }

    /// Its lines in order: blocks, and one by one the instructions between those.
    pub(super) fn pieces(&self) -> Vec<&[Line]> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for end in 1..=self.lines.len() {
            let goes_on =
                self.lines.get(end).is_some_and(|next| next.1.is_straight()) && self.lines[start].1.is_straight();
            if !goes_on || self.entries.contains(&end) || end - start == MAX_BLOCK {
                pieces.push(&self.lines[std::mem::replace(&mut start, end)..end]);
            }
        }
        pieces
    }

    /// The text with these instructions in the place of its own. Labels, directives and comments on lines of their
    /// own stay, and so does the whole line of an instruction that has not changed.
    pub(super) fn render(&self, statements: &[Statement]) -> String {
        let old: BTreeMap<usize, &Statement> = self.lines.iter().map(|(it, _)| (it.line, it)).collect();
        let (mut text, mut rest) = (String::new(), statements.iter().peekable());
        for (number, line) in (1..).zip(self.text.lines()) {
            let Some(old) = old.get(&number) else {
                text = text + line + "\n";
                continue;
            };
            let new: Vec<&Statement> = std::iter::from_fn(|| rest.next_if(|next| next.line <= number)).collect();
            if new == [*old] {
                text = text + line + "\n";
                continue;
            }
            let start = &line[..line.find(&old.text).unwrap_or(0)];
            let indent = if start.trim().is_empty() { start } else { "\t" };
            if !start.trim().is_empty() {
                text = text + start.trim_end() + "\n";
            }
            for statement in new {
                text = text + indent + &statement.text + "\n";
            }
        }
        text
    }
}
