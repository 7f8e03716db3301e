//! `waveproof equiv` on what LLVM's reviewers have: whole functions, CHECK lines and MIR.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use waveproof_llvm::{Options, Review, Source, compare_checks, compare_mir, compare_output, has_functions, is_mir};

use super::{Outcome, files};

#[derive(clap::Args)]
#[group(id = "review")]
#[command(next_help_heading = "LLVM's functions, tests and MIR")]
pub(super) struct Args {
    /// The IR that both sides were compiled from. They are then compared function by function.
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

/// What the two files are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Snippets,
    Functions,
    Tests,
    Mir,
}

fn is_ir(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("define "))
}

impl Args {
    pub(super) fn kind(&self, sides: [Source<'_>; 2], has_live_outs: bool) -> Result<Kind> {
        let own = |Source { text, .. }: Source<'_>| match text {
            _ if is_mir(text) => Kind::Mir,
            _ if is_ir(text) => Kind::Tests,
            _ if self.ir.is_some() || has_functions(text) => Kind::Functions,
            _ => Kind::Snippets,
        };
        let kind = match sides.map(own) {
            [first, second] if first == second => first,
            // With --live-out, a function may be held against a snippet.
            [Kind::Snippets, Kind::Functions] | [Kind::Functions, Kind::Snippets] => {
                if has_live_outs {
                    Kind::Snippets
                } else {
                    Kind::Functions
                }
            }
            _ => bail!("{} and {} must both be assembly, both LLVM IR, or both MIR", sides[0].name, sides[1].name),
        };
        match kind {
            Kind::Tests | Kind::Mir if self.ir.is_some() => {
                bail!("--ir is for assembly, and {} is none", sides[0].name)
            }
            Kind::Snippets | Kind::Functions | Kind::Mir if !self.check_prefixes.is_empty() => {
                bail!("--check-prefixes is for tests in LLVM IR, and {} is none", sides[0].name)
            }
            Kind::Snippets if self.markdown || self.known.is_some() || !self.function.is_empty() => {
                let snippet = sides[usize::from(has_functions(sides[0].text))].name;
                bail!("--function, --known and --markdown are for functions, and {snippet} has none")
            }
            _ => Ok(kind),
        }
    }

    pub(super) fn review(&self, kind: Kind, sides: [Source<'_>; 2], mut options: Options<'_>) -> Result<Review> {
        options.only = self.function.clone();
        options.jobs = self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let read = |path: &PathBuf| anyhow::Ok((files::label(Some(path)), files::read_text(Some(path))?));
        let (ir, known) = (self.ir.as_ref().map(read).transpose()?, self.known.as_ref().map(read).transpose()?);
        let [ir, known] = [&ir, &known].map(|file| file.as_ref().map(|(name, text)| Source { name, text }));
        // A mistake in this file should not have to wait for the proofs.
        known.map(|known| Review::default().excuse(known)).transpose()?;
        let mut review = match kind {
            Kind::Mir if !options.live_out.is_empty() => {
                bail!("MIR says what is live by its operands, not by --live-out")
            }
            Kind::Mir => compare_mir(sides, &options)?,
            Kind::Tests => compare_checks(sides, &self.check_prefixes, &options)?,
            _ => compare_output(sides, ir, &options)?,
        };
        known.map(|known| review.excuse(known)).transpose()?;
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
