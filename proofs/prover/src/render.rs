//! Reports as text for people, and as JSON.

use std::fmt::{self, Write};

use serde_json::{Map, Value, json};

use crate::report::{Counterexample, Reading, Refutation, Reliance, Report, TraceLine, Verdict};

/// The most steps of one side that are printed; JSON has them all.
const MAX_TRACE_LINES: usize = 60;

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

fn write_trace(text: &mut String, title: &str, trace: &[TraceLine]) {
    let _ = writeln!(text, "  {title}:");
    let width = trace.iter().map(|line| line.instruction.chars().count()).max().unwrap_or(0).min(60);
    for line in trace.iter().take(MAX_TRACE_LINES) {
        let writes: Vec<String> =
            line.writes.iter().map(|write| format!("{} = {}", write.name, shown(write))).collect();
        let _ = writeln!(text, "{}", format!("    {:width$}  {}", line.instruction, writes.join(", ")).trim_end());
    }
    if trace.len() > MAX_TRACE_LINES {
        let _ = writeln!(text, "    and {} more, which --json lists", trace.len() - MAX_TRACE_LINES);
    }
}

impl Counterexample {
    /// Appends indented lines with the input, both traces and the results.
    #[doc(hidden)]
    pub fn write(&self, text: &mut String) {
        let _ = writeln!(text, "  input, with --mode {}:", self.mode);
        for input in &self.inputs {
            let others =
                if input.lanes.is_empty() { String::new() } else { format!("; by lane: {}", input.lanes.join(",")) };
            let _ = writeln!(text, "    {} = {}{others}", input.name, shown(input));
        }
        self.approximations.iter().for_each(|line| _ = writeln!(text, "    {line}"));
        write_trace(text, "before", &self.before_trace);
        write_trace(text, "after", &self.after_trace);
        let lane = self.lane.map(|lane| format!(", lane {lane}")).unwrap_or_default();
        let _ = writeln!(text, "  {}{lane}: {} before, {} after", self.place, shown(&self.before), shown(&self.after));
        if !self.reproduce.is_empty() {
            let _ = writeln!(text, "  reproduce:");
            self.reproduce.iter().for_each(|line| _ = writeln!(text, "    {line}"));
        }
    }
}

impl Reliance {
    fn write(&self, text: &mut String) {
        let lists = [
            ("assuming", &self.assumptions, "; "),
            ("errata", &self.errata, ", "),
            ("our definitions", &self.definitions, ", "),
            ("approximate", &self.approximations, "; "),
            ("trusting", &self.trusted, "; "),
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
