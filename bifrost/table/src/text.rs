//! The notation of Bifrost's snapshots: one file for each unit.
//!
//! ```text
//! +NAME.f32                          the unit's sign and the name
//!   attributes dests=0 last=true
//!   src at=0 allows=0xf7             a selector's lowest bit, and a bit for each value that it may have
//!   modifier round size=2 at=9 default=none: none - rtz (rto)      `-` is reserved, and `(...)` is pseudo
//!   immediate index size=4 pseudo
//!   swap 0 1 if cmpf=lt
//!     rewrite cmpf lt>gt
//!   encoding mask=0xff000 exact=0x12000 if round!=rtz
//!     copy neg0 at=7                 where this encoding stores a modifier
//!     derived size=1 at=8            two spaces in, every encoding has it
//!       1 if widen0=$widen1          `$` marks another modifier
//! ```

use crate::{Choice, Condition, Derived, Encoding, Entry, Immediate, Modifier, Rewrite, Source, Swap, Table, Unit};
use waveproof_semantics::isa::IsaError;

/// The name and the text of each file.
pub fn render(table: &Table) -> Vec<(String, String)> {
    let file = |unit: Unit| {
        let entries: Vec<String> =
            table.entries().iter().filter(|entry| entry.unit == unit).map(render_entry).collect();
        (format!("{}.snap", unit.name()), entries.join("\n"))
    };
    Unit::ALL.map(file).into()
}

fn place(size: u8, start: Option<u8>, pseudo: bool) -> String {
    let start = start.map_or(String::new(), |start| format!(" at={start}"));
    format!("size={size}{start}{}", if pseudo { " pseudo" } else { "" })
}

fn render_derived(text: &mut String, indent: &str, all: &[Derived]) {
    for Derived { start, size, cases } in all {
        *text += &format!("{indent}derived {}\n", place(*size, Some(*start), false));
        let cases = cases.iter().enumerate().filter_map(|(number, case)| Some((number, case.as_ref()?)));
        text.extend(cases.map(|(number, case)| format!("{indent}  {number} if {case}\n")));
    }
}

/// One entry's lines.
pub fn render_entry(entry: &Entry) -> String {
    let mut text = entry.full_name() + "\n";
    let attributes: String = entry.attributes.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    text.extend((!attributes.is_empty()).then(|| format!("  attributes{attributes}\n")));
    for Source { start, allowed, pseudo } in &entry.sources {
        let allowed = if *allowed == u8::MAX { String::new() } else { format!(" allows={allowed:#x}") };
        text += &format!("  src at={start}{allowed}{}\n", if *pseudo { " pseudo" } else { "" });
    }
    for Modifier { name, start, size, choices, default, pseudo } in &entry.modifiers {
        let choice = |choice: &Option<Choice>| match choice {
            None => " -".to_owned(),
            Some(Choice { name, pseudo: true }) => format!(" ({name})"),
            Some(Choice { name, .. }) => format!(" {name}"),
        };
        let default = default.as_ref().map_or(String::new(), |default| format!(" default={default}"));
        let choices: String = choices.iter().map(choice).collect();
        text += &format!("  modifier {name} {}{default}:{choices}\n", place(*size, *start, *pseudo));
    }
    for Immediate { name, start, size, pseudo } in &entry.immediates {
        text += &format!("  immediate {name} {}\n", place(*size, *start, *pseudo));
    }
    for Swap { sources: [left, right], when, rewrites } in &entry.swaps {
        text += &format!("  swap {left} {right} if {when}\n");
        for Rewrite { modifier, map } in rewrites {
            let map: String = map.iter().map(|(from, to)| format!(" {from}>{to}")).collect();
            text += &format!("    rewrite {modifier}{map}\n");
        }
    }
    render_derived(&mut text, "  ", &entry.derived);
    for Encoding { mask, exact, when, copies, derived } in &entry.encodings {
        let when = when.as_ref().map_or(String::new(), |when| format!(" if {when}"));
        text += &format!("  encoding mask={mask:#x} exact={exact:#x}{when}\n");
        text.extend(copies.iter().map(|(name, start)| format!("    copy {name} at={start}\n")));
        render_derived(&mut text, "    ", derived);
    }
    text
}

/// Reads files, by name and text. Each may start with insta's header.
pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Table, IsaError> {
    let (mut entries, mut places) = (Vec::new(), Vec::new());
    for (file, text) in files {
        let header = if text.starts_with("---") {
            text.lines().skip(1).take_while(|line| *line != "---").count() + 2
        } else {
            0
        };
        for (index, line) in text.lines().enumerate().skip(header).filter(|(_, line)| !line.trim().is_empty()) {
            let place = || format!("{}/{file}:{}", super::NAME, index + 1);
            if let (Some(unit), name) = Unit::split(line) {
                entries.push(Entry::new(unit, name));
                places.push(place());
            } else if entries.last_mut().and_then(|entry| parse_line(entry, line)).is_none() {
                return Err(IsaError { place: place(), cause: format!("`{}` is no line of an entry", line.trim()) });
            }
        }
    }
    Table::new(entries).map_err(|(index, cause)| IsaError { place: places.swap_remove(index), cause })
}

/// A decimal or a hexadecimal number.
pub fn number<T: TryFrom<u32>>(text: &str) -> Option<T> {
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    hex.map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()?.try_into().ok()
}

fn parse_line(entry: &mut Entry, line: &str) -> Option<()> {
    let (line, when) = match line.split_once(" if ") {
        Some((line, when)) => (line, Some(Condition::parse(when)?)),
        None => (line, None),
    };
    let (head, choices) = line.split_once(": ").unwrap_or((line, ""));
    let words: Vec<&str> = head.split_whitespace().collect();
    let value = |key: &str| words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
    let (size, pseudo) = (value("size").and_then(number), words.contains(&"pseudo"));
    let start = value("at").map_or(Some(None), |start| number(start).map(Some))?;
    let pairs = |words: &[&str], sign| -> Option<Vec<(String, String)>> {
        words.iter().map(|word| word.split_once(sign).map(|(a, b)| (a.into(), b.into()))).collect()
    };
    match words[..] {
        ["attributes", ref rest @ ..] => entry.attributes.extend(pairs(rest, '=')?),
        ["src", ..] => {
            entry.sources.push(Source {
                start: start?,
                allowed: value("allows").map_or(Some(u8::MAX), number)?,
                pseudo,
            });
        }
        ["modifier", name, ..] => {
            let choice = |word: &str| {
                (word != "-")
                    .then(|| Choice { name: word.trim_matches(['(', ')']).into(), pseudo: word.starts_with('(') })
            };
            let (choices, default) =
                (choices.split_whitespace().map(choice).collect(), value("default").map(Into::into));
            entry.modifiers.push(Modifier { name: name.into(), start, size: size?, choices, default, pseudo });
        }
        ["immediate", name, ..] => entry.immediates.push(Immediate { name: name.into(), start, size: size?, pseudo }),
        ["swap", left, right] => {
            entry.swaps.push(Swap { sources: [number(left)?, number(right)?], when: when?, rewrites: Vec::new() });
        }
        ["rewrite", modifier, ref map @ ..] => {
            entry.swaps.last_mut()?.rewrites.push(Rewrite { modifier: modifier.into(), map: pairs(map, '>')? });
        }
        ["encoding", ..] => {
            let (mask, exact) = (number(value("mask")?)?, number(value("exact")?)?);
            entry.encodings.push(Encoding { mask, exact, when, copies: Vec::new(), derived: Vec::new() });
        }
        ["copy", name, _] => entry.encodings.last_mut()?.copies.push((name.into(), start?)),
        ["derived", ..] => derived(entry).push(Derived { start: start?, size: size?, cases: Vec::new() }),
        [case] => {
            let (cases, case) = (&mut derived(entry).last_mut()?.cases, usize::from(number::<u16>(case)?));
            cases.resize(cases.len().max(case + 1), None);
            cases[case] = Some(when?);
        }
        _ => return None,
    }
    Some(())
}

/// The derived bits of the encoding that is being read, or before any, those of the entry.
fn derived(entry: &mut Entry) -> &mut Vec<Derived> {
    entry.encodings.last_mut().map_or(&mut entry.derived, |encoding| &mut encoding.derived)
}
