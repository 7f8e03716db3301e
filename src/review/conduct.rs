//! Hands each pair of files to the comparison for its kind.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use waveproof_llvm::{Options, Review, compare_checks, compare_mir, compare_output, has_functions};
use waveproof_prover::Prover;

use super::sides::{self, Hints, Input, Kind};
use super::{Answer, Request};
use crate::files::{Files, is_stdin};
use crate::proofs::{Equivalence, Platform, Report, shaders};
use crate::{OnProgress, Target};

pub(super) struct Reviewer<'a> {
    pub(super) request: &'a Request,
    pub(super) files: &'a Files,
    pub(super) paths: [&'a Path; 2],
    pub(super) progress: OnProgress<'a>,
}

impl Reviewer<'_> {
    pub(super) fn answer(&self) -> Result<Answer> {
        match self.paths.map(|path| (is_stdin(path), path.is_dir())) {
            [(true, _), (true, _)] => bail!("only one side can come from standard input"),
            [(false, true), (false, true)] => return self.conduct(|options| self.folders(options)),
            _ => {}
        }
        let sides = [self.read(self.paths[0])?, self.read(self.paths[1])?];
        let kind = self.kind(&sides)?;
        self.check(kind, &sides)?;
        if kind != Kind::Snippets {
            return self.conduct(|options| self.review(kind, &sides, None, options));
        }
        let (target, report) = self.snippets(&sides, &self.request.prover.prover(self.files)?)?;
        self.request.prover.emit(self.files, [("equiv".to_owned(), &report)])?;
        Ok(Answer::Snippets { name: format!("{} => {}", sides[0].name, sides[1].name), target, report })
    }

    fn read(&self, path: &Path) -> Result<Input> {
        Input::read(self.files, path)
    }

    fn kind(&self, sides: &[Input; 2]) -> Result<Kind> {
        let Request { arch, ir, terms, .. } = self.request;
        sides::kind(sides, Hints { arch: *arch, has_ir: ir.is_some(), has_live_outs: !terms.live_out.is_empty() })
    }

    /// Refuses what says nothing about two files of this kind.
    fn check(&self, kind: Kind, sides: &[Input; 2]) -> Result<()> {
        let Request { ir, check_prefixes, functions, known, needs_functions, .. } = self.request;
        match kind {
            Kind::Tests | Kind::Mir if ir.is_some() => bail!("--ir is for assembly, and {} is none", sides[0].name),
            Kind::Snippets | Kind::Shaders | Kind::Functions | Kind::Mir if !check_prefixes.is_empty() => {
                bail!("--check-prefixes is for tests in LLVM IR, and {} is none", sides[0].name)
            }
            Kind::Snippets if *needs_functions || known.is_some() || !functions.is_empty() => {
                let snippet = &sides[usize::from(has_functions(&sides[0].text))].name;
                bail!("--function, --known and --markdown are for functions, and {snippet} has none")
            }
            _ => Ok(()),
        }
    }

    fn conduct(&self, make: impl FnOnce(&Options<'_>) -> Result<Review>) -> Result<Answer> {
        self.request.conduct(self.files, self.progress, make).map(Answer::Functions)
    }

    fn snippets(&self, sides: &[Input; 2], prover: &Prover) -> Result<(Target, Report)> {
        let texts = sides.each_ref().map(|side| (side.name.as_str(), side.text.as_str()));
        Ok(self.equivalence(sides)?.check_with(prover, texts)?)
    }

    fn equivalence(&self, sides: &[Input; 2]) -> Result<Equivalence> {
        let Request { arch, wave, terms, .. } = self.request;
        let named = if arch.is_some() { *arch } else { sides[0].arch()?.or(sides[1].arch()?) };
        let platform = Platform::new(named.context("--arch is needed, such as --arch gfx1100")?, *wave)?;
        Ok(Equivalence::new(platform).terms(terms.clone()))
    }

    /// Compares the shaders of two dumps in order. Each is named by its number and its stage.
    fn shaders(&self, sides: &[Input; 2], options: &Options<'_>) -> Result<Review> {
        let [first, second] = sides.each_ref().map(|side| shaders(&side.name, &side.text));
        let (first, second, equivalence, mut review) = (first?, second?, self.equivalence(sides)?, Review::default());
        if !first.iter().map(|it| &it.stage).eq(second.iter().map(|it| &it.stage)) {
            bail!("{} and {} do not have the same stages in the same order", sides[0].name, sides[1].name);
        }
        for (number, (before, after)) in (1..).zip(first.iter().zip(&second)) {
            let name = format!("{number} {}", before.stage);
            if options.only.is_empty() || options.only.contains(&name) {
                let texts = [(sides[0].name.as_str(), before.text.as_str()), (&sides[1].name, &after.text)];
                match equivalence.check_with(options.prover, texts) {
                    Ok((target, report)) => review.add(&name, target, report),
                    Err(error) => review.skip(&name, error.to_string()),
                }
            }
        }
        Ok(review)
    }

    /// `within` is the path of the two files in their folders, if they are in folders.
    fn review(&self, kind: Kind, sides: &[Input; 2], within: Option<&Path>, options: &Options<'_>) -> Result<Review> {
        let sources = sides.each_ref().map(Input::source);
        // A folder of IR has the IR for each file under the same path.
        let own =
            |ir: &PathBuf| within.filter(|_| ir.is_dir()).map_or(ir.clone(), |path| ir.join(path).with_extension("ll"));
        Ok(match kind {
            Kind::Shaders => self.shaders(sides, options)?,
            _ if options.terms.preset.is_some() => {
                bail!("--preset is for RADV's dumps and listings, and {} is none", sides[0].name)
            }
            Kind::Mir if !options.terms.live_out.is_empty() => {
                bail!("MIR says what is live by its operands, not by --live-out")
            }
            Kind::Mir => compare_mir(sources, options)?,
            Kind::Tests => compare_checks(sources, &self.request.check_prefixes, options)?,
            _ => {
                let ir = self.request.ir.as_ref().map(|ir| self.read(&own(ir))).transpose()?;
                compare_output(sides.each_ref().map(Input::compiled), ir.as_ref().map(Input::source), options)?
            }
        })
    }

    /// Adds the verdicts on the two files that have this path within the folders.
    fn review_file(&self, review: &mut Review, path: &Path, options: &Options<'_>) -> Result<()> {
        let (name, sides) = (
            path.display().to_string(),
            [self.read(&self.paths[0].join(path))?, self.read(&self.paths[1].join(path))?],
        );
        if !sides.iter().any(|side| side.is_code(!self.request.check_prefixes.is_empty())) {
            if !sides[0].is_same(&sides[1]) {
                review.skip(&name, "it differs, and by its name it is no code");
            }
            return Ok(());
        }
        match self.kind(&sides)? {
            Kind::Snippets if !options.only.is_empty() && !options.only.contains(&name) => {}
            Kind::Snippets => {
                let (target, report) = self.snippets(&sides, options.prover)?;
                review.add(&name, target, report);
            }
            kind => {
                let part = self.review(kind, &sides, Some(path), options)?;
                if part.findings.is_empty() && part.skipped.iter().all(|it| !it.is_paired) && options.only.is_empty() {
                    review.skip(&name, "nothing in it was compared");
                }
                review.absorb(&name, part);
            }
        }
        Ok(())
    }

    fn folders(&self, options: &Options<'_>) -> Result<Review> {
        let (first, second, mut review) =
            (sides::files_in(self.paths[0])?, sides::files_in(self.paths[1])?, Review::default());
        for path in first.union(&second) {
            let name = path.display().to_string();
            if !second.contains(path) {
                review.skip(&name, format!("only the first side, {}, has it", self.paths[0].display()));
            } else if !first.contains(path) {
                review.leave_out(&name, format!("only the second side, {}, has it", self.paths[1].display()));
            } else if let Err(error) = self.review_file(&mut review, path, options) {
                // One file that cannot be read should not hide the verdicts on a thousand others.
                review.skip(&name, format!("{error:#}"));
            }
        }
        Ok(review)
    }
}

impl Request {
    /// Has a review made, and holds it against the names that the user gave.
    pub(crate) fn conduct(
        &self,
        files: &Files,
        progress: OnProgress<'_>,
        make: impl FnOnce(&Options<'_>) -> Result<Review>,
    ) -> Result<Review> {
        let Request { arch, wave, terms, ir, check_prefixes, functions, known, jobs, prover: settings, .. } = self;
        if (ir.is_some() || !check_prefixes.is_empty()) && (terms.active_lanes || !terms.live_out.is_empty()) {
            bail!("the IR says which registers and lanes are live, so --live-out and --active-lanes do not go with it");
        }
        let (mut prover, progress) = (settings.prover(files)?, |done, total| progress(done, total, "functions"));
        // The restrictions that it would suggest are the IR's to decide.
        prover.explain = !terms.live_out.is_empty();
        let mut options = Options::new(&prover);
        (options.arch, options.wave, options.terms) = (*arch, *wave, terms.clone());
        (options.only, options.progress) = (functions.clone(), &progress);
        options.jobs = jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let known = known.as_deref().map(|path| Input::read(files, path)).transpose()?;
        // A mistake in this file should not have to wait for the proofs.
        known.as_ref().map(|known| Review::default().excuse(known.source())).transpose()?;
        let mut review = make(&options)?;
        review.check(&options)?;
        known.map(|known| review.excuse(known.source())).transpose()?;
        settings.emit(files, review.findings.iter().map(|finding| (finding.name.clone(), &finding.report)))?;
        Ok(review)
    }
}
