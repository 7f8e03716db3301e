//! Holds compiled code against the LLVM IR that it was made from, as `waveproof validate` does. A [`Request`]
//! checks one file, and a [`Suite`] whole folders of tests.
//!
//! ```
//! use waveproof::files::Files;
//! use waveproof::validate::Request;
//!
//! let folder = tempfile::tempdir()?;
//! let [ir, code] = ["f.ll", "f.s"].map(|name| folder.path().join(name));
//! std::fs::write(&ir, "define i32 @f(i32 %a) {\n%r = add i32 %a, %a\nret i32 %r\n}")?;
//! std::fs::write(&code, "f:\nv_lshlrev_b32 v0, 1, v0\ns_setpc_b64 s[30:31]")?;
//!
//! let mut request = Request::default();
//! request.arch = Some("gfx1100".parse()?);
//! let answer = request.check(&Files::new(), &ir, Some(&code), &|_, _, _| {})?;
//! assert_eq!(answer.json()["results"][0]["rule"], "f");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod causes;
mod entry;
mod job;
mod llc;
mod plan;
mod results;
mod run_line;
mod saved;
mod suite;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use waveproof_llvm::{Compiled, Options, Outline, Review, Source, is_mir, validate};
use waveproof_program::bundle;

use self::llc::Llc;
pub use self::results::SuiteResults;
pub use self::suite::Suite;
use crate::files::{self, Files, is_stdin};
use crate::proofs::{ProverSettings, Report, Terms};
use crate::review::sides::Input;
use crate::review::{self, Answer};
use crate::{Arch, Error, OnProgress, WaveSize};

/// Which functions to validate, and on which terms. Whatever is not set comes from the files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The architecture.
    pub arch: Option<Arch>,
    /// The wave size.
    pub wave: Option<WaveSize>,
    /// The terms. An assumption that starts with `@name:` is for that function alone.
    pub terms: Terms,
    /// The compiler with its options, such as `llc -mcpu=gfx1100 -O0`. It is split into words and given to no shell.
    /// Beside code that is already compiled, it only says which options that had.
    pub llc: Option<String>,
    /// The time for one run of the compiler. The default is a minute.
    pub llc_timeout: Duration,
    /// Only these functions, if there are any.
    pub functions: Vec<String>,
    /// A file of functions that may be wrong, one a line as `name: reason`.
    pub known: Option<PathBuf>,
    /// A folder for a test of each refuted function of one file, which `llc` compiles and `waveproof run` runs.
    pub save_tests: Option<PathBuf>,
    /// How many functions to decide at once, if not one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// The solver and its limits.
    pub prover: ProverSettings,
}

impl Default for Request {
    fn default() -> Self {
        Request {
            arch: None,
            wave: None,
            terms: Terms::default(),
            llc: None,
            llc_timeout: Duration::from_secs(60),
            functions: Vec::new(),
            known: None,
            save_tests: None,
            jobs: None,
            prover: ProverSettings::default(),
        }
    }
}

impl Request {
    /// Validates each function of a file of IR. `code` is assembly, a listing, a code object or a bundle; without it,
    /// [`Request::llc`] compiles the IR. The answer is always [`Answer::Functions`].
    pub fn check(
        &self,
        files: &Files,
        ir: &Path,
        code: Option<&Path>,
        progress: OnProgress<'_>,
    ) -> Result<Answer, Error> {
        Ok(Answer::Functions(self.review(files, ir, code, progress)?))
    }

    fn review(&self, files: &Files, path: &Path, code: Option<&Path>, progress: OnProgress<'_>) -> Result<Review> {
        self.check_terms()?;
        ensure!(!is_stdin(path) || !code.is_some_and(is_stdin), "only one file can come from standard input");
        let (name, text) = (files::label(path), files.read_text(path)?);
        let (ir, outline) = (Source { name: &name, text: &text }, Outline::new(&text));
        ensure!(!is_mir(&text), "{name} is MIR; `waveproof equiv` compares that before and after a pass");
        ensure!(outline.functions().next().is_some(), "{name} defines no function; it must be LLVM IR as text");
        if let Some(missing) = self.functions.iter().find(|wanted| outline.functions().all(|own| own != *wanted)) {
            bail!("{name} defines no function `{missing}`");
        }
        let llc = self.llc.as_deref().map(|command| Llc::new(command, "--llc")).transpose()?;
        let (code, llc) = match (code, llc) {
            (Some(code), llc) => (Input::read(files, code)?, llc),
            (None, Some(llc)) => {
                let llc = self.aimed(llc, &outline).with_context(|| format!("cannot compile {name}"))?;
                let code = llc.compile(&text, self.llc_timeout)?;
                let code = code.map_err(|why| anyhow!("`{llc}` cannot compile {name}: {why}"))?;
                (Input::new("<llc>".into(), code), Some(llc))
            }
            (None, None) => bail!("give the code that {name} was compiled to, or --llc with a command that does that"),
        };
        let arguments = llc.map(|llc| llc.arguments).unwrap_or_default();
        let mut review = self.of_review(path).conduct(files, progress, |options| {
            let mut review = in_each_object(ir, code.compiled(), &arguments, options)?;
            // `llc` compiles such a function for its own chip, whatever the rest of the file is for.
            let chips = HashMap::<&str, &str>::from_iter(outline.chips());
            for finding in &mut review.findings {
                let is_other = |chip: &&&str| chip.parse() != Ok(finding.target.arch());
                if let Some(chip) = chips.get(finding.name.as_str()).filter(is_other) {
                    finding.report = Report::unknown(format!("its attributes ask for the chip `{chip}`"));
                }
            }
            Ok(review)
        })?;
        self.save_tests.iter().try_for_each(|folder| saved::save(files, folder, &outline, &mut review))?;
        Ok(review)
    }

    /// Refuses the terms that the IR decides.
    fn check_terms(&self) -> Result<()> {
        ensure!(
            self.terms.live_out.is_empty() && !self.terms.active_lanes,
            "the IR says which registers and lanes are live, so --live-out and --active-lanes do not go with it"
        );
        ensure!(self.terms.preset.is_none(), "the IR says what may be assumed, so a preset does not go with it");
        Ok(())
    }

    /// A command that compiles for the target that was asked for.
    fn aimed(&self, llc: Llc, ir: &Outline<'_>) -> Result<Llc> {
        let mut llc = llc.aimed_at(ir, self.arch)?;
        if let Some(wave) = self.wave {
            let feature = format!("+wavefrontsize{wave}");
            let named = Vec::from_iter(llc.arguments.iter().filter(|word| word.contains("+wavefrontsize")));
            ensure!(named.iter().all(|word| word.contains(&feature)), "its wave size is not what --wave says");
            llc.arguments.extend(named.is_empty().then(|| format!("-mattr={feature}")));
        }
        Ok(llc)
    }

    /// The same settings, as a comparison of two compilations of some IR has them.
    fn of_review(&self, ir: &Path) -> review::Request {
        let Request { arch, wave, terms, functions, known, jobs, prover, .. } = self.clone();
        review::Request { arch, wave, terms, ir: Some(ir.into()), functions, known, jobs, prover, ..Default::default() }
    }
}

/// Validates some code, or if it is a bundle, each code object in it that `--arch` allows.
fn in_each_object(ir: Source<'_>, code: Compiled<'_>, llc: &[String], options: &Options<'_>) -> Result<Review> {
    let members = match code {
        Compiled::Object(name, bytes) if bundle::is_bundle(bytes) => {
            bundle::members(bytes).map_err(|error| anyhow!("{name}: {error}"))?
        }
        _ => return Ok(validate(ir, code, llc, options)?),
    };
    let (mut review, mut counts) = (Review::default(), HashMap::new());
    for member in members.iter().filter(|member| options.arch.is_none_or(|arch| member.chip.parse() == Ok(arch))) {
        // A library has a bundle for each of its source files, so a chip may come up again.
        let count = *counts.entry(&member.chip).and_modify(|count| *count += 1).or_insert(1);
        let label = if count == 1 { member.chip.clone() } else { format!("{} #{count}", member.chip) };
        match validate(ir, Compiled::Object(code.name(), &member.bytes), llc, options) {
            Ok(part) => review.absorb(&label, part),
            Err(error) => review.skip(&label, error.to_string()),
        }
    }
    ensure!(!counts.is_empty(), "{} has no code object that --arch allows", code.name());
    Ok(review)
}
