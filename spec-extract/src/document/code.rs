//! Text in the code font: joins wrapped lines, and tells pseudocode from what else is set that way.

use super::pattern;
use crate::manual::CodeLine;

/// How many characters fit on a line of a code block.
const COLUMNS: usize = 105;

/// What a block in the code font holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It starts as pseudocode does.
    Statements,
    /// Assembly, a matrix formula or a table.
    Listing,
    /// Pseudocode only if it goes on from pseudocode.
    Unclear,
}

/// Judges a block by its first line that is no comment.
pub(crate) fn kind(lines: &[CodeLine]) -> Kind {
    let mut code = lines.iter().map(|line| without_comment(&line.text).trim()).filter(|text| !text.is_empty());
    let Some(first) = code.next() else { return Kind::Statements };
    let matrix_formula = pattern!(r"^D = A \(");
    let statement = pattern!(r"^;$|^(declare|if|for|while)\b|^[A-Za-z_{(].*(=|;$)|^\w+\(");
    if is_assembly(first) || matrix_formula.is_match(first) {
        Kind::Listing
    } else if statement.is_match(first) {
        Kind::Statements
    } else {
        Kind::Unclear
    }
}

/// Whether the text starts with an instruction in assembly.
pub(crate) fn is_assembly(text: &str) -> bool {
    pattern!(r"^[sv]_[a-z0-9_]+( +[^ =(]|$)").is_match(text)
}

/// Whether the line is a worked example: `NAME(x) => y`.
pub(crate) fn is_example(line: &str) -> bool {
    pattern!(r"^ *[A-Z]+_[A-Z0-9_]+\(.*\) *=>").is_match(line)
}

/// Parts the worked examples that were set as one paragraph, where the typesetter also turns `=>` into an arrow.
pub(super) fn run_in_examples(paragraph: &str) -> Vec<String> {
    let parted = pattern!(r" ([A-Z]+_[A-Z0-9_]+\([^()]*\) ?⇒)").replace_all(paragraph, "\n$1");
    parted.lines().map(|line| line.replace('⇒', "=>")).collect()
}

/// The line up to its comment.
fn without_comment(text: &str) -> &str {
    text.split_once("//").map_or(text, |(code, _)| code)
}

/// Drops the blank lines at either end.
pub(super) fn trim(mut lines: Vec<CodeLine>) -> Vec<CodeLine> {
    lines.truncate(lines.iter().rposition(|line| !line.text.is_empty()).map_or(0, |last| last + 1));
    lines.into_iter().skip_while(|line| line.text.is_empty()).collect()
}

/// Joins the lines that the typesetter wrapped.
pub(super) fn unwrap(printed: &[CodeLine]) -> Vec<CodeLine> {
    let mut lines: Vec<CodeLine> = Vec::new();
    let mut above = "";
    for line in printed {
        match lines.last_mut() {
            Some(last) if wraps(&last.text, above, &line.text) => {
                // The typesetter also breaks after a hyphen, as in `-1`.
                if !above.ends_with('-') || above.ends_with(" -") && !line.text.starts_with(char::is_numeric) {
                    last.text.push(' ');
                }
                last.text.push_str(&line.text);
            }
            _ => lines.push(line.clone()),
        }
        above = &line.text;
    }
    lines
}

/// Whether `next` goes on from `so_far`, whose last printed line is `above`. Nothing marks a wrap, but the rest of a
/// wrapped line has no indentation, and its first word did not fit above.
fn wraps(so_far: &str, above: &str, next: &str) -> bool {
    let word = next.split(' ').next().unwrap_or_default();
    if word.is_empty() || next.starts_with("//") || above.chars().count() + 1 + word.chars().count() <= COLUMNS {
        return false;
    }
    let starts_statement =
        pattern!(r"^((declare|if|elsif|for|while) .*|else|end(if|for);?|\S+ [-+]?= .*|\w+\(.*\);?)$");
    if so_far.contains("//") {
        !starts_statement.is_match(next) && !next.contains(" => ")
    } else {
        !pattern!(r"(;| then| do)$").is_match(above) && !pattern!(r"^(elsif|else|endif|endfor)\b").is_match(next)
    }
}
