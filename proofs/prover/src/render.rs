//! Reports as text for people, and as JSON.

use std::collections::HashSet;
use std::fmt::{self, Write};

use serde_json::{Map, Value, json};

use crate::report::{Counterexample, Reading, Refutation, Reliance, Report, TraceLine, Verdict};

/// A side with more steps than this is folded. JSON has them all.
const SHORT_TRACE: usize = 16;
/// How many of the steps in which a folded side goes its own way are shown.
const MOST_MARKS: usize = 12;
/// The longest command for reproducing a result that is printed, in bytes.
const LONGEST_COMMAND: usize = 800;

/// Whether advice is given as flags of `waveproof equiv` or as directives of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// `--nan any`
    Flags,
    /// `nan any`
    Directives,
}

fn shown(reading: &Reading) -> String {
    if reading.meaning.is_empty() { reading.value.clone() } else { format!("{} ({})", reading.value, reading.meaning) }
}

impl Refutation {
    fn headline(&self, advice: Advice) -> String {
        let example = &self.counterexample;
        let mut line = if self.holds_with.is_empty() {
            let lane = example.lane.map(|lane| format!(" in lane {lane}")).unwrap_or_default();
            format!("{} differs{lane}", example.place)
        } else {
            let differences: Vec<&str> = self.holds_with.iter().map(|part| part.differences.as_str()).collect();
            let words = self.holds_with.iter().map(|part| match advice {
                Advice::Flags => part.flag.clone(),
                Advice::Directives => format!("`{}`", part.directive),
            });
            let words = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(if advice == Advice::Flags {
                " "
            } else {
                ", "
            });
            format!("the sides differ only {}; proved with {words}", differences.join(", or "))
        };
        example.caveats.iter().for_each(|caveat| _ = write!(line, "; {caveat}"));
        line
    }
}

/// Which steps of a side are its own: they write a value that the other side never does. A step that writes no
/// register, such as a store, is its own if the other side lacks its text.
fn own_steps(trace: &[TraceLine], other: &[TraceLine]) -> Vec<bool> {
    let values = HashSet::<&str>::from_iter(other.iter().flat_map(|line| &line.writes).map(|it| it.value.as_str()));
    let texts = HashSet::<&str>::from_iter(other.iter().map(|line| line.instruction.as_str()));
    let is_own = |line: &TraceLine| match &line.writes[..] {
        [] => !texts.contains(line.instruction.as_str()),
        writes => writes.iter().any(|write| !values.contains(write.value.as_str())),
    };
    trace.iter().map(is_own).collect()
}

/// A long side shows only its first and its last own steps, marked with `>`, each after the step before it.
fn write_trace(text: &mut String, title: &str, [trace, other]: [&[TraceLine]; 2]) {
    let (is_long, is_own) = (trace.len() > SHORT_TRACE, own_steps(trace, other));
    let mut marks = Vec::from_iter((0..trace.len()).filter(|&index| is_long && is_own[index]));
    if marks.len() > MOST_MARKS {
        marks.drain(MOST_MARKS / 2..marks.len() - MOST_MARKS / 2);
    }
    let is_shown = |&index: &usize| !is_long || marks.contains(&index) || marks.contains(&(index + 1));
    let legend =
        if marks.is_empty() || other.is_empty() { "" } else { " (`>` marks what the other side does not compute)" };
    let _ = writeln!(text, "  {title}{legend}:");
    let all = Vec::from_iter(0..trace.len());
    let lengths = all.iter().filter(|index| is_shown(index)).map(|&index| trace[index].instruction.chars().count());
    let width = lengths.max().unwrap_or(0).min(60);
    for run in all.chunk_by(|a, b| !is_shown(a) && !is_shown(b)) {
        if run.len() > 1 {
            let _ = writeln!(text, "    ... {} steps, which --json lists", run.len());
            continue;
        }
        let (line, mark) = (&trace[run[0]], if is_long && is_own[run[0]] { '>' } else { ' ' });
        let writes: Vec<String> =
            line.writes.iter().map(|write| format!("{} = {}", write.name, shown(write))).collect();
        let _ = writeln!(text, "{}", format!("  {mark} {:width$}  {}", line.instruction, writes.join(", ")).trim_end());
    }
}

impl Counterexample {
    /// Appends indented lines with the input, both traces and the results.
    #[doc(hidden)]
    pub fn write(&self, text: &mut String) {
        if self.is_timing() {
            return;
        }
        let _ = writeln!(text, "  input, with --mode {}:", self.mode);
        for input in &self.inputs {
            let others =
                if input.lanes.is_empty() { String::new() } else { format!("; by lane: {}", input.lanes.join(",")) };
            let _ = writeln!(text, "    {} = {}{others}", input.name, shown(input));
        }
        self.approximations.iter().for_each(|line| _ = writeln!(text, "    {line}"));
        // A source has no instructions to show.
        let has_source = self.before_trace.is_empty();
        if !has_source {
            write_trace(text, "before", [&self.before_trace, &self.after_trace]);
        }
        write_trace(text, if has_source { "the code" } else { "after" }, [&self.after_trace, &self.before_trace]);
        let [first, second] = if has_source { ["by the IR", "by the code"] } else { ["before", "after"] };
        let lane = self.lane.map(|lane| format!(", lane {lane}")).unwrap_or_default();
        let _ =
            writeln!(text, "  {}{lane}: {} {first}, {} {second}", self.place, shown(&self.before), shown(&self.after));
        if self.reproduce.iter().any(|command| command.len() > LONGEST_COMMAND) {
            let _ = writeln!(text, "  reproduce: --json has the commands");
        } else if !self.reproduce.is_empty() {
            let _ = writeln!(text, "  reproduce:");
            self.reproduce.iter().for_each(|line| _ = writeln!(text, "    {line}"));
        }
    }
}

impl Reliance {
    fn write(&self, text: &mut String) {
        // What the reader can check against their own code comes first.
        let lists = [
            ("assuming", &self.assumptions, "; "),
            ("trusting", &self.trusted, "; "),
            ("approximate", &self.approximations, "; "),
            ("errata", &self.errata, ", "),
            ("our definitions", &self.definitions, ", "),
        ];
        for (title, items, separator) in lists.into_iter().filter(|(_, items, _)| !items.is_empty()) {
            let _ = writeln!(text, "  {title}: {}", items.join(separator));
        }
        self.solver.iter().for_each(|solver| _ = writeln!(text, "  solver: {solver}"));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}\n{}", self.headline(Advice::Flags), self.details()).trim_end())
    }
}

impl Report {
    /// The verdict in one line.
    pub fn headline(&self, advice: Advice) -> String {
        let rung = self.rung.map(|rung| format!(" ({rung})")).unwrap_or_default();
        match &self.verdict {
            Verdict::Proved(_) => format!("proved{rung}"),
            Verdict::Permitted(permissions, _) => {
                let names: Vec<&str> = permissions.iter().map(|permission| permission.name()).collect();
                format!("permitted by {}, which is not an equality{rung}", names.join(" and "))
            }
            Verdict::Refuted(refutation) => format!("refuted: {}", refutation.headline(advice)),
            Verdict::Unknown(why) => format!("unknown: {why}"),
        }
    }

    /// The indented lines that follow the headline.
    pub fn details(&self) -> String {
        let mut text = String::new();
        match &self.verdict {
            Verdict::Proved(reliance) | Verdict::Permitted(_, reliance) => reliance.write(&mut text),
            Verdict::Refuted(refutation) => {
                refutation.counterexample.write(&mut text);
                if !refutation.modes.is_empty() {
                    let others = if refutation.holds_with.len() > 1 { ", with the other restrictions" } else { "" };
                    let _ = writeln!(text, "  by float mode{others}:");
                    refutation.modes.iter().for_each(|(mode, verdict)| _ = writeln!(text, "    {verdict:8} {mode}"));
                }
            }
            Verdict::Unknown(_) => {}
        }
        text
    }

    /// The keys of one result in the command's JSON, but for those that name the question.
    #[doc(hidden)]
    pub fn json(&self, advice: Advice) -> Map<String, Value> {
        let mut keys = vec![
            ("verdict", json!(self.verdict.name())),
            ("summary", json!(self.headline(advice))),
            ("rung", json!(self.rung)),
            ("seconds", json!(self.time.as_secs_f64())),
        ];
        match &self.verdict {
            Verdict::Proved(reliance) => keys.push(("relies_on", json!(reliance))),
            Verdict::Permitted(permissions, reliance) => {
                keys.extend([("permissions", json!(permissions)), ("relies_on", json!(reliance))])
            }
            Verdict::Refuted(refutation) => {
                let modes: Vec<Value> =
                    refutation.modes.iter().map(|(mode, verdict)| json!({"mode": mode, "verdict": verdict})).collect();
                keys.extend([
                    ("counterexample", json!(refutation.counterexample)),
                    ("holds_with", json!(refutation.holds_with)),
                    ("modes", json!(modes)),
                ]);
            }
            Verdict::Unknown(why) => keys.push(("reason", json!(why))),
        }
        keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
