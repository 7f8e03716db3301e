//! `waveproof equiv` on what LLVM's reviewers have: whole functions, CHECK lines and MIR.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use waveproof_llvm::{Options, Review, compare_checks, compare_mir, compare_output, has_functions};

use super::sides::{Input, Kind};
use super::{Outcome, files};

#[derive(clap::Args)]
#[group(id = "review")]
#[command(next_help_heading = "LLVM's functions, tests and MIR")]
pub(super) struct Args {
    /// The IR that both sides were compiled from. They are then compared function by function. For two folders, a
    /// folder with a .ll file for each.
    #[arg(long, value_name = "FILE.ll", conflicts_with_all = ["live_out", "active_lanes", "check_prefixes"])]
    ir: Option<PathBuf>,
    /// Compare the CHECK blocks of the RUN lines with these prefixes, in two versions of a test. A=B takes A from the
    /// first and B from the second.
    #[arg(long, alias = "check-prefix", value_name = "P", value_delimiter = ',', conflicts_with_all = ["live_out", "active_lanes"])]
    check_prefixes: Vec<String>,
    /// Compare only this function.
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Functions that may differ, one a line as `name: reason`. They are shown, but do not change the exit code.
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Print a summary for a review comment.
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// How many functions to decide at once [default: one for each core].
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Args {
    pub(super) fn has_ir(&self) -> bool {
        self.ir.is_some()
    }

    pub(super) fn has_prefixes(&self) -> bool {
        !self.check_prefixes.is_empty()
    }

    /// Refuses flags that say nothing about two files of this kind.
    pub(super) fn check(&self, kind: Kind, sides: &[Input; 2]) -> Result<()> {
        match kind {
            Kind::Tests | Kind::Mir if self.ir.is_some() => {
                bail!("--ir is for assembly, and {} is none", sides[0].name)
            }
            Kind::Snippets | Kind::Functions | Kind::Mir if self.has_prefixes() => {
                bail!("--check-prefixes is for tests in LLVM IR, and {} is none", sides[0].name)
            }
            Kind::Snippets if self.markdown || self.known.is_some() || !self.function.is_empty() => {
                let snippet = &sides[usize::from(has_functions(&sides[0].text))].name;
                bail!("--function, --known and --markdown are for functions, and {snippet} has none")
            }
            _ => Ok(()),
        }
    }

    /// The IR for two files. If `--ir` is a folder, it has the IR for each file of theirs under the same path.
    fn ir(&self, within: Option<&Path>) -> Result<Option<Input>> {
        let own =
            |ir: &PathBuf| within.filter(|_| ir.is_dir()).map_or(ir.clone(), |path| ir.join(path).with_extension("ll"));
        self.ir.as_ref().map(|ir| Input::read(&own(ir))).transpose()
    }

    pub(super) fn review(
        &self,
        kind: Kind,
        sides: &[Input; 2],
        within: Option<&Path>,
        options: &Options<'_>,
    ) -> Result<Review> {
        let sources = sides.each_ref().map(Input::source);
        Ok(match kind {
            Kind::Mir if !options.live_out.is_empty() => {
                bail!("MIR says what is live by its operands, not by --live-out")
            }
            Kind::Mir => compare_mir(sources, options)?,
            Kind::Tests => compare_checks(sources, &self.check_prefixes, options)?,
            _ => compare_output(
                sides.each_ref().map(Input::compiled),
                self.ir(within)?.as_ref().map(Input::source),
                options,
            )?,
        })
    }

    /// Has a review made with the options completed, and holds it against the names that the user gave.
    pub(super) fn conduct(
        &self,
        mut options: Options<'_>,
        make: impl FnOnce(&Options<'_>) -> Result<Review>,
    ) -> Result<Review> {
        options.only = self.function.clone();
        options.jobs = self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let known = self.known.as_deref().map(Input::read).transpose()?;
        // A mistake in this file should not have to wait for the proofs.
        known.as_ref().map(|known| Review::default().excuse(known.source())).transpose()?;
        let mut review = make(&options)?;
        review.check(&options)?;
        known.map(|known| review.excuse(known.source())).transpose()?;
        Ok(review)
    }

    pub(super) fn print(&self, review: &Review, json: bool) -> Result<Outcome> {
        files::print(match (json, self.markdown) {
            (true, _) => format!("{:#}\n", review.json()),
            (_, true) => review.markdown(),
            _ => review.text(),
        })?;
        Ok(match (review.has_difference(), review.is_settled()) {
            (true, _) => Outcome::Differs,
            (_, true) => Outcome::Success,
            _ => Outcome::Unknown,
        })
    }
}
