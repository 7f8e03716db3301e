//! Results as JUnit XML.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use waveproof_prover::Advice;

use super::{Entry, Status};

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

fn case(entry: &Entry<'_>) -> TestCase {
    let (headline, details) = (entry.report.headline(Advice::Directives), entry.report.details());
    let surprise = if entry.rule.expects_refutation { "expected to be refuted, but " } else { "" };
    let status = match entry.status() {
        Status::Failed => failed(NonSuccessKind::Failure, &format!("{surprise}{headline}"), &details),
        Status::Unknown => failed(NonSuccessKind::Error, &headline, ""),
        _ => TestCaseStatus::success(),
    };
    let mut case = TestCase::new(entry.title(), status);
    case.set_classname(&entry.rule.file).set_time(entry.report.time);
    case.extra.insert("file".into(), (&entry.rule.file).into());
    case.extra.insert("line".into(), entry.rule.line.to_string().into());
    if matches!(entry.status(), Status::Permitted | Status::FailedAsExpected) {
        case.set_system_out(headline);
    }
    case
}

/// One suite for each rule file, and one case for each entry. An unknown is an error, never a pass.
pub fn junit(entries: &[Entry<'_>]) -> String {
    document(entries.chunk_by(|a, b| a.rule.file == b.rule.file).map(|entries| {
        let mut suite = TestSuite::new(&entries[0].rule.file);
        suite.add_test_cases(entries.iter().map(case)).set_time(entries.iter().map(|entry| entry.report.time).sum());
        suite
    }))
}
