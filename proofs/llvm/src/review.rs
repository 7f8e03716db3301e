//! The verdicts on a file's functions.

use std::collections::{HashMap, HashSet};

use waveproof_prover::{Counterexample, Report, Verdict, parallel};
use waveproof_semantics::Target;

use crate::options::{addressed, named_entry};
use crate::{Error, Options, Source, Test};

/// The answer for one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The function.
    pub name: String,
    /// Its file within a folder, or its chip within a bundle.
    pub file: Option<String>,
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
    /// For code that is refuted against its IR, a test that shows that, if one can be made.
    pub test: Option<Test>,
}

impl Finding {
    pub(crate) fn new(name: &str, target: Target) -> Finding {
        let (name, report) = (name.to_owned(), Report::unknown("it was not compared"));
        Finding {
            name,
            file: None,
            prefix: None,
            target,
            report,
            assumptions: Vec::new(),
            difference: None,
            known: None,
            test: None,
        }
    }
}

/// A function, or a RUN line, that was not compared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Which.
    pub name: String,
    /// Its file within a folder, or its chip within a bundle.
    pub file: Option<String>,
    /// Why.
    pub reason: String,
    /// Whether a difference may have gone unseen: both sides have it, or one lacks what it should have.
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
        self.skipped.push(Skipped { name: name.into(), file: None, reason, is_paired, known: None });
    }

    /// Lists something that should have been compared, and was not.
    #[doc(hidden)]
    pub fn skip(&mut self, name: &str, reason: impl Into<String>) {
        self.note(name, reason.into(), true);
    }

    /// Lists something that needs no counterpart, or is not for a target of ours.
    #[doc(hidden)]
    pub fn leave_out(&mut self, name: &str, reason: String) {
        self.note(name, reason, false);
    }

    /// Adds the verdict on two snippets.
    #[doc(hidden)]
    pub fn add(&mut self, name: &str, target: Target, report: Report) {
        let assumptions =
            if let Verdict::Proved(reliance) = &report.verdict { reliance.assumptions.clone() } else { Vec::new() };
        self.findings.push(Finding { report, assumptions, ..Finding::new(name, target) });
    }

    /// Adds the review of one file of a folder, or of one code object of a bundle.
    #[doc(hidden)]
    pub fn absorb(&mut self, file: &str, part: Review) {
        let within = |inner: Option<String>| Some(inner.map_or(file.into(), |inner| format!("{file}, {inner}")));
        self.findings.extend(part.findings.into_iter().map(|it| Finding { file: within(it.file.clone()), ..it }));
        self.skipped.extend(part.skipped.into_iter().map(|it| Skipped { file: within(it.file.clone()), ..it }));
    }

    /// The names that both sides have and the user wants. The others are listed, and only a new one is harmless.
    pub(crate) fn pair<'n>(
        &mut self,
        names: &[Vec<&'n str>; 2],
        sides: [Source<'_>; 2],
        options: &Options<'_>,
    ) -> Vec<&'n str> {
        self.pair_unless(names, sides.map(|side| side.name), options, &|side, _| side == 1)
    }

    /// Like [`Review::pair`], where `is_harmless` says of a side and a name whether the other side may lack it.
    pub(crate) fn pair_unless<'n>(
        &mut self,
        names: &[Vec<&'n str>; 2],
        files: [&str; 2],
        options: &Options<'_>,
        is_harmless: &dyn Fn(usize, &str) -> bool,
    ) -> Vec<&'n str> {
        let is_wanted = |name: &&str| options.only.is_empty() || options.only.iter().any(|only| only == name);
        let sets = names.each_ref().map(|all| HashSet::<&str>::from_iter(all.iter().copied()));
        for (side, word) in ["first", "second"].into_iter().enumerate() {
            for name in names[side].iter().copied().filter(is_wanted).filter(|name| !sets[1 - side].contains(name)) {
                let matters = !is_harmless(side, name) || !options.only.is_empty() && !options.is_batch;
                self.note(name, format!("only the {word} side, {}, has it", files[side]), matters);
            }
        }
        names[0].iter().copied().filter(is_wanted).filter(|name| sets[1].contains(name)).collect()
    }

    /// Decides each pair, on as many threads as the options say.
    pub(crate) fn decide<P: Sync>(
        mut self,
        pairs: &[P],
        options: &Options<'_>,
        compare: impl Fn(&P) -> Result<Finding, Error> + Sync,
    ) -> Result<Review, Error> {
        let mut seen = HashSet::new();
        self.skipped.retain(|it| seen.insert((it.name.clone(), it.reason.clone())));
        self.findings = parallel::map(pairs, options.jobs, options.progress, |_, pair| compare(pair))?;
        Ok(self)
    }

    /// Fails if nothing was compared, or if the options name a function that was not there. A misspelt name would
    /// otherwise drop an assumption, or a function, without a word.
    #[doc(hidden)]
    pub fn check(&self, options: &Options<'_>) -> Result<(), Error> {
        if self.findings.is_empty() {
            let reasons: String =
                self.skipped.iter().map(|skipped| format!("\n  {}: {}", skipped.name, skipped.reason)).collect();
            return Err(Error::Question(format!("no function can be compared{reasons}")));
        }
        let assumed =
            options.terms.assumptions.iter().filter_map(|text| addressed(text).0).filter(|_| options.only.is_empty());
        let mut named = assumed.chain(options.only.iter().map(String::as_str));
        let missing = named.find(|name| !self.names().any(|other| other == *name));
        missing.map_or(Ok(()), |name| Err(Error::Question(format!("neither side has a function `{name}`"))))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.findings.iter().map(|finding| &*finding.name).chain(self.skipped.iter().map(|skipped| &*skipped.name))
    }

    /// Marks the functions that a file lists, one a line as `name: reason`, with `#` for comments.
    #[doc(hidden)]
    pub fn excuse(&mut self, known: Source<'_>) -> Result<(), Error> {
        let mut entries = Vec::new();
        for (line, number) in
            known.text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        {
            let entry = named_entry(line.trim_start_matches('@')).map(|(name, reason)| (name.trim(), reason.trim()));
            let Some((name, reason)) = entry.filter(|(name, reason)| !name.is_empty() && !reason.is_empty()) else {
                let message = "expected a function's name, `:` and the reason for its difference".into();
                return Err(Error::Syntax { file: known.name.into(), line: number, message });
            };
            entries.push((name, reason));
        }
        let (reasons, mut used) = (HashMap::<&str, &str>::from_iter(entries.iter().copied()), HashSet::new());
        let open = self.findings.iter_mut().filter(|finding| !matches!(finding.report.verdict, Verdict::Proved(_)));
        let open = open.map(|finding| (&finding.name, &mut finding.known));
        for (name, known) in open.chain(self.skipped.iter_mut().map(|skipped| (&skipped.name, &mut skipped.known))) {
            if let Some((&name, &reason)) = reasons.get_key_value(name.as_str()) {
                *known = Some(reason.into());
                used.insert(name);
            }
        }
        self.stale.extend(entries.iter().filter(|(name, _)| !used.contains(name)).map(|&(name, _)| name.to_owned()));
        Ok(())
    }

    /// Whether a function is refuted that is not known to differ.
    pub fn has_difference(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.known.is_none() && matches!(finding.report.verdict, Verdict::Refuted(_)))
    }

    /// Whether everything that should be compared is proved, or is known to differ.
    pub fn is_settled(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.known.is_some() || matches!(finding.report.verdict, Verdict::Proved(_)))
            && self.skipped.iter().all(|skipped| skipped.known.is_some() || !skipped.is_paired)
    }
}
