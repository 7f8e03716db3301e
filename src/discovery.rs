//! Finds rewrites that would make real code cheaper, proves them, and writes them as rules.
//!
//! ```
//! use waveproof::Arch;
//! use waveproof::discovery::Discovery;
//!
//! let mut discovery = Discovery::default();
//! discovery.arch = Some(Arch::Rdna3);
//! let code = "v_and_b32 v2, v0, v1\nv_xor_b32 v3, v0, v1\nv_add_nc_u32 v4, v2, v3";
//! let found = discovery.search("sum.s", code.as_bytes())?;
//! assert!(found.rules[0].rule.contains("v_or_b32 %d, %a, %b"), "{found}");
//! assert_eq!((found.rules[0].occurrences, found.rules[0].saving.slots), (1, 2));
//! # Ok::<(), waveproof::Error>(())
//! ```
//!
//! Like [`proofs`](crate::proofs), this needs Z3.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use walkdir::WalkDir;
use waveproof_program::{bundle, is_elf};
pub use waveproof_rewrites::discover::{Discovered, Found, Place, Saving};
use waveproof_rewrites::discover::{Discoverer, Input, Terms};
use waveproof_rewrites::rules::library;

use crate::files::{Files, has_extension, label, text};
use crate::hazards::{self, HazardError};
use crate::proofs::{ProverSettings, RuleSet, Shard, open_cache, shaders};
use crate::{Arch, Error, Mode, OnProgress, WaveSize};

/// The files in a folder that are read.
const EXTENSIONS: [&str; 11] = ["s", "asm", "amdgcn", "lst", "dis", "o", "elf", "co", "hsaco", "hipfb", "bundle"];
/// How many files that are passed over are named.
const MAX_NAMED: usize = 10;

/// What to look for, and for how long, as `waveproof discover` does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovery {
    /// The architecture of code that names none. Code for others is then refused, or in a folder passed over.
    pub arch: Option<Arch>,
    /// The wave size, if the code does not show it.
    pub wave: Option<WaveSize>,
    /// Float settings that a rule may need.
    pub mode: Mode,
    /// Whether a rule may need any NaN to equal any other.
    pub any_nan: bool,
    /// Whether a rule may need the two zeros to be equal.
    pub any_zero: bool,
    /// The registers that matter where code ends. If there are none, those are the results that it does not use itself.
    pub live_out: Vec<String>,
    /// Rules that are not to be found again, besides the built-in library.
    pub known: RuleSet,
    /// The time for the whole search, by default a minute. The most frequent code is looked at first.
    pub budget: Duration,
    /// How many threads, if not one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Only this part of the code.
    pub shard: Option<Shard>,
    /// A folder where searches and proofs are kept between runs, such as [`default_cache`](crate::proofs::default_cache).
    pub cache: Option<PathBuf>,
    /// The solver and its limits. The timeout, by default 3 seconds, is for one proof and again for generalising it.
    pub prover: ProverSettings,
}

impl Default for Discovery {
    fn default() -> Self {
        Discovery {
            arch: None,
            wave: None,
            mode: Mode::default(),
            any_nan: false,
            any_zero: false,
            live_out: Vec::new(),
            known: RuleSet::default(),
            budget: Duration::from_secs(60),
            jobs: None,
            shard: None,
            cache: None,
            prover: ProverSettings { timeout: Duration::from_secs(3), ..ProverSettings::default() },
        }
    }
}

/// The files with code under a folder, in order.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_type().is_file() && has_extension(entry.path(), &EXTENSIONS) => {
                all.push(entry.into_path())
            }
            Err(error) if error.depth() == 0 => bail!("cannot read {}: {error}", folder.display()),
            _ => {}
        }
    }
    if all.is_empty() {
        bail!("{} has no code; files with code end in .{}", folder.display(), EXTENSIONS.join(", ."));
    }
    Ok(all)
}

impl Discovery {
    /// Searches assembly, a listing, a dump of RADV, a code object or a bundle, which the result calls `name`.
    pub fn search(&self, name: &str, code: &[u8]) -> Result<Discovered, Error> {
        Ok(self.search_all(&Files::new(), &self.read(name, code)?, self.budget, &|_, _, _| {})?)
    }

    /// Searches such files, and those under folders. A file in a folder that cannot be read is passed over with a note,
    /// as long as another can.
    pub fn run(&self, files: &Files, paths: &[PathBuf], progress: OnProgress<'_>) -> Result<Discovered, Error> {
        let (start, mut inputs, mut skipped, mut seen) = (Instant::now(), Vec::new(), Vec::new(), HashSet::new());
        let mut read = |path: &Path| match seen.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
            true => self.read(&label(path), &files.read(path)?),
            false => Ok(Vec::new()),
        };
        for path in paths {
            if !path.is_dir() {
                inputs.extend(read(path)?);
                continue;
            }
            let all = files_under(path)?;
            for (done, file) in all.iter().enumerate() {
                match start.elapsed() < self.budget / 2 || inputs.is_empty() {
                    true => read(file).map_or_else(|error| skipped.push(error), |new| inputs.extend(new)),
                    false => skipped.push(anyhow!("{}: the time ran out", file.display())),
                }
                progress(done + 1, all.len(), "files");
            }
        }
        if inputs.is_empty() {
            return Err(skipped.into_iter().next().unwrap_or_else(|| anyhow!("no file was given")).into());
        }
        let mut result = self.search_all(files, &inputs, self.budget.saturating_sub(start.elapsed()), progress)?;
        let first_line = |error: &anyhow::Error| format!("{error:#}").lines().next().unwrap_or_default().to_owned();
        result.notes.extend(skipped.iter().take(MAX_NAMED).map(|error| format!("passed over {}", first_line(error))));
        result.notes.extend(
            (skipped.len() > MAX_NAMED).then(|| format!("passed over {} more files", skipped.len() - MAX_NAMED)),
        );
        Ok(result)
    }

    fn read(&self, file: &str, bytes: &[u8]) -> Result<Vec<Input>> {
        let dumped = if is_elf(bytes) || bundle::is_bundle(bytes) { Vec::new() } else { shaders(file, &text(bytes))? };
        let parts = dumped.iter().map(|shader| shader.text.as_bytes()).chain(dumped.is_empty().then_some(bytes));
        let (options, mut inputs) =
            (hazards::Options { arch: self.arch, wave: self.wave, ..Default::default() }, Vec::new());
        for part in parts {
            let read = hazards::input::read(part, &options, &mut |unit| {
                inputs.push(Input { file: file.to_owned(), target: unit.target, functions: unit.functions });
                Ok(())
            });
            match read {
                Err(HazardError::NoArch) => bail!("{file} does not name its chip, so --arch is needed"),
                Err(HazardError::Assembly(error)) => bail!("{file}:{error}"),
                other => other.with_context(|| file.to_owned())?,
            }
        }
        if inputs.iter().flat_map(|input| &input.functions).all(|function| function.instructions.is_empty()) {
            bail!("{file} has no instruction");
        }
        Ok(inputs)
    }

    fn search_all(
        &self,
        files: &Files,
        inputs: &[Input],
        budget: Duration,
        progress: OnProgress<'_>,
    ) -> Result<Discovered> {
        let discoverer = Discoverer {
            prover: self.prover.prover(files)?,
            terms: Terms { mode: self.mode, any_nan: self.any_nan, any_zero: self.any_zero },
            live_out: self.live_out.clone(),
            budget,
            jobs: self.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN),
            shard: self.shard.unwrap_or(Shard::WHOLE),
            cache: self.cache.as_deref().and_then(open_cache),
        };
        Ok(discoverer.run(inputs, &[self.known.rules.clone(), library()?].concat(), progress)?)
    }
}
