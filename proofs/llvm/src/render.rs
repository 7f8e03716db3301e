//! A review as text, as a comment for a code review, and as JSON.

use std::fmt::Write;

use serde_json::{Value, json};
use waveproof_prover::{Advice, Verdict};

use crate::{Finding, Review};

/// A name, with where it was found.
fn title<const N: usize>(name: &str, places: [&Option<String>; N]) -> String {
    let places = Vec::from_iter(places.into_iter().flatten().map(String::as_str));
    if places.is_empty() { name.into() } else { format!("{name} ({})", places.join(", ")) }
}

impl Finding {
    fn title(&self) -> String {
        title(&self.name, [&self.file, &self.prefix])
    }

    fn headline(&self) -> String {
        let known = self.known.as_ref().map(|reason| format!(" [known: {reason}]")).unwrap_or_default();
        format!("{}{known}", self.report.headline(Advice::Flags))
    }

    /// The indented lines that follow its verdict.
    #[doc(hidden)]
    pub fn details(&self) -> String {
        let mut text = self.report.details();
        self.difference.iter().for_each(|example| example.write(&mut text));
        if !matches!(self.report.verdict, Verdict::Proved(_)) && !self.assumptions.is_empty() {
            let _ = writeln!(text, "  assuming: {}", self.assumptions.join("; "));
        }
        text
    }
}

/// Text that Markdown shows as it is, within a line.
fn literal(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_control() => " ".into(),
        _ if "\\`<>*_[]|@#&!~$".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Like [`literal`], for one of our messages, which put code between backticks. Nothing is special there.
fn message(text: &str) -> String {
    // A name in the message may have backticks too. Markdown is sure to pair them as we do only if each stands alone.
    if text.contains("``") || !text.matches('`').count().is_multiple_of(2) || text.contains(char::is_control) {
        return literal(text);
    }
    let part = |(index, part): (usize, &str)| if index % 2 == 1 { part.into() } else { literal(part) };
    text.split('`').enumerate().map(part).collect::<Vec<String>>().join("`")
}

impl Review {
    fn with(&self, verdict: &'static str) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.report.verdict.name() == verdict)
    }

    fn counts(&self) -> [(&'static str, usize); 4] {
        let count = |verdict| self.with(verdict).count();
        [
            ("equal", count("proved")),
            ("different", count("refuted")),
            ("unknown", count("unknown")),
            ("skipped", self.skipped.len()),
        ]
    }

    fn summary(&self) -> String {
        let known = self.findings.iter().filter(|finding| finding.known.is_some()).count();
        let counts = self.counts().map(|(name, count)| format!("{count} {name}")).join(", ");
        if known == 0 { counts } else { format!("{counts}; {known} of those known") }
    }

    /// Each function with its assumptions or its counterexample, and then the counts.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for finding in &self.findings {
            let _ = write!(text, "{}: {}\n{}", finding.title(), finding.headline(), finding.details());
        }
        self.skipped.iter().for_each(|skipped| {
            _ = writeln!(text, "{}: skipped: {}", title(&skipped.name, [&skipped.file]), skipped.reason)
        });
        self.stale.iter().for_each(|name| _ = writeln!(text, "{name}: listed as known to differ, but does not"));
        text + &self.summary() + "\n"
    }

    /// A comment for a code review, with the details folded away.
    pub fn markdown(&self) -> String {
        let mut targets: Vec<String> = self.findings.iter().map(|finding| finding.target.to_string()).collect();
        targets.sort();
        targets.dedup();
        let mut text = format!("**waveproof** on {}: {}\n", targets.join(", "), self.summary());
        let fold = |text: &mut String, title: &str, body: &str| {
            // The fence must be longer than any run of backticks in a name.
            let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
            let _ = write!(text, "\n<details><summary>{title}</summary>\n\n{fence}\n{body}{fence}\n\n</details>\n");
        };
        for (verdict, heading) in [("refuted", "Different"), ("unknown", "Unknown")] {
            for (index, finding) in self.with(verdict).enumerate() {
                let heading = if index == 0 { format!("\n### {heading}\n") } else { String::new() };
                let _ =
                    write!(text, "{heading}\n**{}**: {}\n", literal(&finding.title()), message(&finding.headline()));
                if verdict == "refuted" || finding.difference.is_some() {
                    fold(&mut text, "Counterexample", &finding.details());
                }
            }
        }
        for (index, skipped) in self.skipped.iter().enumerate() {
            let heading = if index == 0 { "\n### Skipped\n\n" } else { "" };
            let _ = writeln!(
                text,
                "{heading}- **{}**: {}",
                literal(&title(&skipped.name, [&skipped.file])),
                message(&skipped.reason)
            );
        }
        let equal: String =
            self.with("proved").map(|finding| format!("{}\n{}", finding.title(), finding.details())).collect();
        if !equal.is_empty() {
            text += "\n### Equal\n";
            fold(&mut text, "Functions and assumptions", &equal);
        }
        text
    }

    /// The command's JSON document.
    pub fn json(&self) -> Value {
        let result = |finding: &Finding| {
            let (arch, wave) = (finding.target.arch().name(), finding.target.wave().lanes());
            let mut keys = serde_json::Map::from_iter(
                [("rule", json!(finding.name)), ("arch", json!(arch)), ("wave", json!(wave))]
                    .map(|(key, value)| (key.to_owned(), value)),
            );
            keys.extend(finding.report.json(Advice::Flags));
            keys.insert("assumptions".into(), json!(finding.assumptions));
            keys.extend(finding.file.as_ref().map(|file| ("file".into(), json!(file))));
            keys.extend(finding.prefix.as_ref().map(|prefix| ("prefix".into(), json!(prefix))));
            keys.extend(finding.difference.as_ref().map(|example| ("difference".into(), json!(example))));
            keys.extend(finding.known.as_ref().map(|reason| ("known".into(), json!(reason))));
            Value::Object(keys)
        };
        let skipped = self
            .skipped
            .iter()
            .map(|it| json!({"rule": it.name, "reason": it.reason, "paired": it.is_paired, "file": it.file}));
        json!({
            "results": self.findings.iter().map(result).collect::<Vec<_>>(),
            "skipped": skipped.collect::<Vec<_>>(),
            "stale": self.stale,
            "summary": serde_json::Map::from_iter(self.counts().map(|(name, count)| (name.to_owned(), json!(count)))),
        })
    }
}
