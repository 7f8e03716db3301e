//! Verdicts on disk, one file for each variant of a rule or each function of a test.
//!
//! A file is named by the hash of all that its verdicts depend on, carries a checksum of that name and its contents,
//! and appears by a rename. So it can be deleted, damaged or written by two runs at once, and at worst is not used.

use std::io::{Read, Write};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use waveproof_semantics::Target;

use crate::rules::{Line, Rule, Variant};
use waveproof_prover::Prover;

const MAX_FILE_BYTES: u64 = 1 << 26;

/// A folder of verdicts.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    build: blake3::Hash,
}

impl Cache {
    /// `build` must differ whenever the prover or the semantics do. The bytes of the running program will serve.
    pub fn new(folder: impl Into<PathBuf>, build: &[u8]) -> Cache {
        Cache { folder: folder.into(), build: blake3::hash(build) }
    }

    pub(crate) fn key(&self, prover: &Prover, rule: &Rule, variant: &Variant, targets: &[Target]) -> String {
        // Moving a rule within its file changes nothing.
        let texts = |lines: &[Line]| lines.iter().map(|line| line.text.clone()).collect::<Vec<_>>();
        let lines = [&rule.directives, &rule.before, &rule.after].map(|lines| texts(lines));
        let question = (lines, &rule.targets, &rule.spellings, rule.expects_refutation, &variant.values, targets);
        self.key_of(prover, question)
    }

    /// The name of the answer that a prover gives to a question, which must describe all else that it depends on.
    pub fn key_of(&self, prover: &Prover, question: impl std::fmt::Debug) -> String {
        let description = format!("{:?}", (self.build, prover.solver_name(), &prover.rungs, prover.explain, question));
        blake3::hash(description.as_bytes()).to_hex().to_string()
    }

    fn checksum(key: &str, contents: &str) -> String {
        blake3::hash(format!("{key}\n{contents}").as_bytes()).to_hex().to_string()
    }

    /// What was stored under a key, if that is intact.
    pub fn load<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let (path, mut text) = (self.folder.join(key), String::new());
        path.is_file().then_some(())?;
        std::fs::File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_string(&mut text).ok()?;
        let (checksum, contents) = text.split_once('\n')?;
        (checksum == Cache::checksum(key, contents)).then(|| serde_json::from_str(contents).ok())?
    }

    /// A cache that cannot be written only makes the next run slower, so errors are dropped.
    pub fn store(&self, key: &str, reports: &impl Serialize) {
        let write = || -> std::io::Result<()> {
            let contents = serde_json::to_string(reports)?;
            std::fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::Builder::new().make_in(&self.folder, |path| std::fs::File::create_new(path))?;
            file.write_all(format!("{}\n{contents}", Cache::checksum(key, &contents)).as_bytes())?;
            file.persist(self.folder.join(key))?;
            Ok(())
        };
        let _ = write();
    }
}
