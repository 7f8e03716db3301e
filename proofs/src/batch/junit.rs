//! Results as JUnit XML.

use std::fmt::Write;

use super::{Entry, Status};
use crate::Advice;

/// Text for an element. XML cannot hold most control characters at all.
fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\'' | '\r' => format!("&#{};", u32::from(c)),
        '\n' | '\t' => c.to_string(),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => '\u{fffd}'.to_string(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Text for an attribute, where a reader would turn a plain line end or tab into a space.
fn attribute(text: &str) -> String {
    escape(text).replace('\n', "&#10;").replace('\t', "&#9;")
}

/// What stands in the place of the results until there are some: one case, which is an error.
pub fn junit_unfinished() -> &'static str {
    r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="waveproof" tests="1" failures="0" errors="1">
  <testsuite name="waveproof" tests="1" failures="0" errors="1">
    <testcase classname="waveproof" name="prove"><error message="the run did not finish"/></testcase>
  </testsuite>
</testsuites>
"#
}

/// One suite for each rule file, and one case for each entry. An unknown is an error, never a pass.
pub fn junit(entries: &[Entry<'_>]) -> String {
    let counts = |entries: &[Entry<'_>]| {
        let count = |status| entries.iter().filter(|entry| entry.status() == status).count();
        let time: f64 = entries.iter().map(|entry| entry.report.time.as_secs_f64()).sum();
        format!(
            r#"tests="{}" failures="{}" errors="{}" time="{time:.3}""#,
            entries.len(),
            count(Status::Failed),
            count(Status::Unknown)
        )
    };
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"waveproof\" {}>\n", counts(entries));
    for suite in entries.chunk_by(|a, b| a.rule.file == b.rule.file) {
        let file = attribute(&suite[0].rule.file);
        let _ = writeln!(xml, r#"  <testsuite name="{file}" {}>"#, counts(suite));
        for entry in suite {
            let (name, line, time) = (attribute(&entry.title()), entry.rule.line, entry.report.time.as_secs_f64());
            let (headline, details) =
                (attribute(&entry.report.headline(Advice::Directives)), escape(&entry.report.details()));
            let inside = match entry.status() {
                Status::Proved => String::new(),
                Status::Failed if entry.rule.expects_refutation => {
                    format!(r#"<failure message="expected to be refuted, but {headline}">{details}</failure>"#)
                }
                Status::Failed => format!(r#"<failure message="{headline}">{details}</failure>"#),
                Status::Unknown => format!(r#"<error message="{headline}"/>"#),
                Status::Permitted | Status::FailedAsExpected => format!("<system-out>{headline}</system-out>"),
            };
            let _ = writeln!(
                xml,
                r#"    <testcase classname="{file}" name="{name}" file="{file}" line="{line}" time="{time:.3}">{inside}</testcase>"#
            );
        }
        xml.push_str("  </testsuite>\n");
    }
    xml + "</testsuites>\n"
}
