//! Results as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use waveproof_prover::Advice;

use super::{Entry, Status};

/// How a case ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A pass.
    Passed,
    /// A failure.
    Failed,
    /// An error, since an unknown is never a pass.
    Undecided,
    /// It does not count.
    Skipped,
}

/// One result.
#[derive(Clone, Debug)]
pub struct Case<'a> {
    /// The file that it comes from.
    pub file: &'a str,
    /// Its line there.
    pub line: Option<usize>,
    /// What sets it apart from the file's other cases.
    pub name: String,
    /// How long it took.
    pub time: Duration,
    /// How it ends.
    pub ending: Ending,
    /// Why, in one line. It may be empty for a pass.
    pub message: String,
    /// The particulars of a failure or an error.
    pub details: String,
}

fn document(suites: impl IntoIterator<Item = TestSuite>) -> String {
    let xml = Report::new("waveproof").add_test_suites(suites).to_string().expect("a string takes any text");
    // XML cannot hold these two, and the writer lets them through.
    xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn failed(kind: NonSuccessKind, message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message).set_description(details);
    status
}

/// What stands in the place of the results until there are some: one case, which is an error.
pub fn junit_unfinished() -> String {
    let mut suite = TestSuite::new("waveproof");
    suite.add_test_case(TestCase::new("prove", failed(NonSuccessKind::Error, "the run did not finish", "")));
    document([suite])
}

fn test_case(case: &Case<'_>) -> TestCase {
    let status = match case.ending {
        Ending::Passed => TestCaseStatus::success(),
        Ending::Failed => failed(NonSuccessKind::Failure, &case.message, &case.details),
        Ending::Undecided => failed(NonSuccessKind::Error, &case.message, &case.details),
        Ending::Skipped => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(&case.message);
            status
        }
    };
    let mut test = TestCase::new(&case.name, status);
    test.set_classname(case.file).set_time(case.time);
    test.extra.insert("file".into(), case.file.into());
    test.extra.extend(case.line.map(|line| ("line".into(), line.to_string().into())));
    if case.ending == Ending::Passed && !case.message.is_empty() {
        test.set_system_out(&case.message);
    }
    test
}

/// One suite for each run of cases from the same file.
pub fn junit_of(cases: &[Case<'_>]) -> String {
    document(cases.chunk_by(|a, b| a.file == b.file).map(|cases| {
        let mut suite = TestSuite::new(cases[0].file);
        suite.add_test_cases(cases.iter().map(test_case)).set_time(cases.iter().map(|case| case.time).sum());
        suite
    }))
}

fn case<'a>(entry: &Entry<'a>) -> Case<'a> {
    let headline = entry.report.headline(Advice::Directives);
    let surprise = if entry.rule.expects_refutation { "expected to be refuted, but " } else { "" };
    let (ending, message, details) = match entry.status() {
        Status::Failed => (Ending::Failed, format!("{surprise}{headline}"), entry.report.details()),
        Status::Unknown => (Ending::Undecided, headline, String::new()),
        Status::Permitted | Status::FailedAsExpected => (Ending::Passed, headline, String::new()),
        Status::Proved => (Ending::Passed, String::new(), String::new()),
    };
    let (file, line, time) = (&entry.rule.file, Some(entry.rule.line), entry.report.time);
    Case { file, line, name: entry.title(), time, ending, message, details }
}

/// One suite for each rule file, and one case for each entry.
pub fn junit(entries: &[Entry<'_>]) -> String {
    junit_of(&Vec::from_iter(entries.iter().map(case)))
}
