//! Compares two files or folders, as `waveproof equiv` does: assembly, listings, code objects, bundles, the CHECK
//! lines of LLVM's tests, and MIR. `docs/llvm.md` says what is assumed of each.
//!
//! ```
//! use waveproof::review::{Answer, Request};
//! use waveproof::{Outcome, files::Files};
//!
//! let folder = tempfile::tempdir()?;
//! let [before, after, ir] = ["a.s", "b.s", "f.ll"].map(|name| folder.path().join(name));
//! std::fs::write(&before, "f:\nv_add_nc_u32 v0, v0, v0\ns_setpc_b64 s[30:31]")?;
//! std::fs::write(&after, "f:\nv_lshlrev_b32 v0, 1, v0\ns_setpc_b64 s[30:31]")?;
//! std::fs::write(&ir, "define i32 @f(i32 %a) {\n%r = add i32 %a, %a\nret i32 %r\n}")?;
//!
//! let mut request = Request::default();
//! (request.arch, request.ir) = (Some("gfx1100".parse()?), Some(ir));
//! let answer = request.compare(&Files::new(), [&before, &after], &|_, _, _| {})?;
//! assert_eq!(answer.outcome(), Outcome::Success, "{answer}");
//! let Answer::Functions(review) = answer else { panic!() };
//! assert_eq!(review.findings[0].name, "f");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod conduct;
pub(crate) mod sides;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
pub use waveproof_llvm::{Finding, Review, Skipped};

use self::conduct::Reviewer;
use crate::files::Files;
use crate::proofs::{Advice, ProverSettings, Report, Terms};
use crate::{Arch, Error, OnProgress, Outcome, Target, WaveSize};

/// What to compare in two files, and on which terms. Whatever is not set comes from the files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The architecture.
    pub arch: Option<Arch>,
    /// The wave size. If neither this nor the code says, a proof holds for both.
    pub wave: Option<WaveSize>,
    /// The terms. An assumption that starts with `@name:` is for that function alone.
    pub terms: Terms,
    /// The IR that both sides were compiled from. For two folders, a folder with a `.ll` file for each of their files.
    pub ir: Option<PathBuf>,
    /// For two versions of a test: the prefixes whose CHECK blocks are compared. `A=B` takes A from the first and B
    /// from the second.
    pub check_prefixes: Vec<String>,
    /// Only these functions, if there are any.
    pub functions: Vec<String>,
    /// A file of functions that may differ, one a line as `name: reason`.
    pub known: Option<PathBuf>,
    /// Whether two snippets are an error, so that the answer is always [`Answer::Functions`].
    pub needs_functions: bool,
    /// How many functions to decide at once, if not one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// The solver and its limits.
    pub prover: ProverSettings,
}

/// What a comparison of two files has found. It prints as `waveproof equiv` prints it.
#[derive(Clone, Debug)]
pub enum Answer {
    /// The files are plain sequences of instructions.
    Snippets {
        /// The names of both files.
        name: String,
        /// The target.
        target: Target,
        /// The verdict.
        report: Report,
    },
    /// They have functions, or are folders.
    Functions(Review),
}

impl Request {
    /// Compares the first file or folder with the second.
    pub fn compare(&self, files: &Files, paths: [&Path; 2], progress: OnProgress<'_>) -> Result<Answer, Error> {
        Ok(Reviewer { request: self, files, paths, progress }.answer()?)
    }
}

impl Answer {
    /// A success if all that should be compared is proved, or is known to differ.
    pub fn outcome(&self) -> Outcome {
        match self {
            Answer::Snippets { report, .. } => (&report.verdict).into(),
            Answer::Functions(review) => Outcome::of(review.has_difference(), !review.is_settled()),
        }
    }

    /// The command's JSON.
    pub fn json(&self) -> Value {
        match self {
            Answer::Snippets { name, target, report } => {
                let mut result = json!({"rule": name, "arch": target.arch().name(), "wave": target.wave().lanes()});
                report.json(Advice::Flags).into_iter().for_each(|(key, value)| result[key] = value);
                json!({"results": [result]})
            }
            Answer::Functions(review) => review.json(),
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Answer::Snippets { report, .. } => writeln!(f, "{report}"),
            Answer::Functions(review) => f.write_str(&review.text()),
        }
    }
}
