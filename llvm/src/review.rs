//! The verdicts on a file's functions.

use waveproof_proofs::{Counterexample, Report, Verdict, parallel};
use waveproof_semantics::Target;

use crate::options::addressed;
use crate::{Error, Options, Source};

/// The answer for one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The function.
    pub name: String,
    /// The CHECK prefix of its code, if that is where it came from.
    pub prefix: Option<String>,
    /// The target.
    pub target: Target,
    /// The verdict.
    pub report: Report,
    /// Everything that was taken for granted.
    pub assumptions: Vec<String>,
    /// With "unknown": an input on which the sides differ, though LLVM may allow that.
    pub difference: Option<Counterexample>,
    /// What the file of known differences says about it.
    pub known: Option<String>,
}

impl Finding {
    pub(crate) fn new(name: &str, target: Target) -> Finding {
        let (name, report) = (name.to_owned(), Report::unknown("it was not compared"));
        Finding { name, prefix: None, target, report, assumptions: Vec::new(), difference: None, known: None }
    }
}

/// A function, or a RUN line, that was not compared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Which.
    pub name: String,
    /// Why.
    pub reason: String,
    /// Whether both sides have it, so that a difference may have gone unseen.
    pub is_paired: bool,
    /// What the file of known differences says about it.
    pub known: Option<String>,
}

/// The answers for a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Review {
    /// In the order of the first side.
    pub findings: Vec<Finding>,
    /// What was not compared.
    pub skipped: Vec<Skipped>,
    /// Entries in the file of known differences that excuse nothing.
    pub stale: Vec<String>,
}

impl Review {
    fn note(&mut self, name: &str, reason: String, is_paired: bool) {
        let skipped = Skipped { name: name.into(), reason, is_paired, known: None };
        self.skipped.extend((!self.skipped.contains(&skipped)).then_some(skipped));
    }

    pub(crate) fn skip(&mut self, name: &str, reason: impl Into<String>) {
        self.note(name, reason.into(), true);
    }

    /// Lists something that has no counterpart, or is not for a target of ours.
    pub(crate) fn leave_out(&mut self, name: &str, reason: String) {
        self.note(name, reason, false);
    }

    /// The names that both sides have and the user wants. The others are listed.
    pub(crate) fn pair<'n>(
        &mut self,
        names: &[Vec<&'n str>; 2],
        sides: [Source<'_>; 2],
        options: &Options<'_>,
    ) -> Vec<&'n str> {
        let is_wanted = |name: &&str| options.only.is_empty() || options.only.iter().any(|only| only == name);
        for (side, word) in ["first", "second"].into_iter().enumerate() {
            for name in names[side].iter().copied().filter(is_wanted).filter(|name| !names[1 - side].contains(name)) {
                self.leave_out(name, format!("only the {word} side, {}, has it", sides[side].name));
            }
        }
        names[0].iter().copied().filter(is_wanted).filter(|name| names[1].contains(name)).collect()
    }

    /// Decides each pair, on as many threads as the options say.
    pub(crate) fn decide<P: Sync>(
        mut self,
        pairs: &[P],
        options: &Options<'_>,
        compare: impl Fn(&P) -> Result<Finding, Error> + Sync,
    ) -> Result<Review, Error> {
        if pairs.is_empty() {
            let reasons: String =
                self.skipped.iter().map(|skipped| format!("\n  {}: {}", skipped.name, skipped.reason)).collect();
            return Err(Error::Question(format!("no function can be compared{reasons}")));
        }
        self.findings = parallel::map(pairs, options.jobs, options.progress, |_, pair| compare(pair))?;
        // A misspelt name would otherwise drop an assumption, or a function, without a word.
        let assumed =
            options.assumptions.iter().filter_map(|text| addressed(text).0).filter(|_| options.only.is_empty());
        match assumed
            .chain(options.only.iter().map(String::as_str))
            .find(|name| !self.names().any(|other| other == *name))
        {
            Some(name) => Err(Error::Question(format!("neither side has a function `{name}`"))),
            None => Ok(self),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.findings.iter().map(|finding| &*finding.name).chain(self.skipped.iter().map(|skipped| &*skipped.name))
    }

    /// Marks the functions that a file lists, one a line as `name: reason`, with `#` for comments.
    pub fn excuse(&mut self, known: Source<'_>) -> Result<(), Error> {
        for (line, number) in
            known.text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        {
            let entry = line.split_once(':').map(|(name, reason)| (name.trim().trim_start_matches('@'), reason.trim()));
            let Some((name, reason)) = entry.filter(|(name, reason)| !name.is_empty() && !reason.is_empty()) else {
                let message = "expected a function's name, `:` and the reason for its difference".into();
                return Err(Error::Syntax { file: known.name.into(), line: number, message });
            };
            let open = self.findings.iter_mut().filter(|finding| !matches!(finding.report.verdict, Verdict::Proved(_)));
            let entries = open.map(|finding| (&finding.name, &mut finding.known));
            let entries = entries.chain(self.skipped.iter_mut().map(|skipped| (&skipped.name, &mut skipped.known)));
            let count =
                entries.filter(|(other, _)| *other == name).map(|(_, known)| *known = Some(reason.into())).count();
            self.stale.extend((count == 0).then(|| name.to_owned()));
        }
        Ok(())
    }

    /// Whether a function is refuted that is not known to differ.
    pub fn has_difference(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.known.is_none() && matches!(finding.report.verdict, Verdict::Refuted(_)))
    }

    /// Whether every function that both sides have is proved, or is known to differ.
    pub fn is_settled(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.known.is_some() || matches!(finding.report.verdict, Verdict::Proved(_)))
            && self.skipped.iter().all(|skipped| skipped.known.is_some() || !skipped.is_paired)
    }
}
