//! A reference for reviewing semantics, as one HTML file.
//!
//! The page is `page.html` with its style, its scripts and one JSON document put in. Nothing from a user is ever
//! written as markup: it travels in that document, and the scripts make text nodes of it.

mod comparisons;
mod instructions;
mod rules;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use waveproof_semantics::isa::Opcode;

use self::comparisons::{Comparisons, generations};
use self::instructions::Gatherer;
use crate::differences::Pair;
use crate::differences::matching::names as spellings;
use crate::files::Files;
use crate::proofs::{Error as ProofError, Proving, RuleResults, RuleSet};
use crate::{Arch, Error, OnProgress, Outcome, Target};

/// What every page has near its beginning.
const MARK: &str = "<title>waveproof report</title>";

/// The scripts, which share one scope. Each uses only those before it.
const SCRIPTS: [&str; 8] = [
    include_str!("elements.js"),
    include_str!("diagram.js"),
    include_str!("data.js"),
    include_str!("instruction.js"),
    include_str!("difference.js"),
    include_str!("sections.js"),
    include_str!("search.js"),
    include_str!("navigation.js"),
];

/// What goes into a reference, as for `waveproof report`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// The rules to prove and show. The default has none.
    pub rules: RuleSet,
    /// Whether it is an error if none of the rules applies.
    pub needs_rules: bool,
    /// How to prove them. Its architectures are also those whose instructions are shown.
    pub proving: Proving,
    /// Only the instructions whose name contains one of these texts, if there are any. Each must match an instruction
    /// or one of the rules.
    pub only: Vec<String>,
    /// The architectures or snapshot folders to compare, if not each generation with the one before it.
    pub comparisons: Option<Vec<[String; 2]>>,
    /// The time that the prover has for each instruction that is compared.
    pub comparison_timeout: Duration,
}

impl Default for Contents {
    fn default() -> Self {
        let (rules, proving, only) = Default::default();
        let comparison_timeout = Duration::from_secs(2);
        Contents { rules, needs_rules: false, proving, only, comparisons: None, comparison_timeout }
    }
}

/// A reference that has been written. It prints as the command's summary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written<'a> {
    /// The page.
    pub file: PathBuf,
    /// How many opcodes it shows.
    pub opcodes: usize,
    /// How many differences.
    pub differences: usize,
    /// The verdicts on its rules.
    pub results: RuleResults<'a>,
    rules: usize,
}

/// The version, with all else that a verdict depends on: the editions of the manuals, and Z3's version.
pub fn versions() -> String {
    let manual = |&arch: &Arch| format!("\n{:<9}AMD's manual of {}", arch.name(), arch.row().edition);
    let manuals: String = Arch::ALL.iter().map(manual).collect();
    let (version, z3) = (env!("CARGO_PKG_VERSION"), waveproof_smt::z3_version());
    format!("{version}{manuals}\nbifrost  Mesa's ISA.xml of March 2024\nsolver   Z3 {z3}")
}

/// How many items the objects of a list have under a key.
fn count(list: &Value, key: &str) -> usize {
    list.as_array().into_iter().flatten().filter_map(|item| item[key].as_array()).map(Vec::len).sum()
}

fn page(data: &Value) -> String {
    // In JSON a `<` can only be inside a string, and without one nothing can end the script element.
    let data = data.to_string().replace('<', "\\u003c");
    let script = SCRIPTS.join("\n");
    format!(include_str!("page.html"), style = include_str!("style.css"), data = data, script = script)
}

impl Contents {
    /// Writes `index.html` in a folder. It replaces only a page that is an earlier reference.
    pub fn write(&self, files: &Files, folder: &Path, progress: OnProgress<'_>) -> Result<Written<'_>, Error> {
        Ok(self.write_page(files, folder, progress)?)
    }

    /// The opcodes that were asked for, under `archs`. A difference shows both its sides even if one was not asked for,
    /// so those are under `unlisted`.
    fn instructions(&self, archs: &[Arch], wanted: &dyn Fn(&str) -> bool, comparisons: &Comparisons) -> Result<Value> {
        let target = |arch: Arch| Target::with_wave(arch, self.proving.wave).unwrap_or(arch.into());
        let (mut gatherer, mut listed, mut unlisted) = (Gatherer::new()?, Vec::new(), Vec::new());
        for &arch in Arch::ALL {
            let is_listed = |opcode: &Opcode| archs.contains(&arch) && spellings(opcode).any(wanted);
            if archs.contains(&arch) {
                listed.push(gatherer.architecture(target(arch), &is_listed)?);
            }
            if comparisons.involve(arch) {
                let is_side = |opcode: &Opcode| !is_listed(opcode) && comparisons.mention(arch, opcode);
                unlisted.push(gatherer.architecture(target(arch), &is_side)?);
            }
        }
        let mut data = gatherer.finish();
        (data["archs"], data["unlisted"]) = (listed.into(), unlisted.into());
        Ok(data)
    }

    fn write_page(&self, files: &Files, folder: &Path, progress: OnProgress<'_>) -> Result<Written<'_>> {
        let (chosen, rules) = (&self.proving.archs, self.rules.rules.len());
        let archs: Vec<Arch> =
            Arch::ALL.iter().copied().filter(|one| chosen.is_empty() || chosen.contains(one)).collect();
        let only: Vec<String> = self.only.iter().map(|text| text.to_ascii_lowercase()).collect();
        let wanted = |name: &str| only.is_empty() || only.iter().any(|text| name.contains(text));

        // Whatever can be refused is refused before the minutes of proving.
        ensure!(!self.needs_rules || rules > 0, "no rule matches --only");
        let names = self.comparisons.clone().unwrap_or_else(|| generations(&archs));
        let pairs = names.iter().map(|[a, b]| Pair::open(files, a, b)).collect::<Result<Vec<_>, _>>()?;
        let opcodes = || archs.iter().flat_map(|&arch| waveproof_snapshots::isa(arch).opcodes());
        let names_opcode = |text: &str| opcodes().any(|(_, opcode)| spellings(opcode).any(|name| name.contains(text)));
        if let Some((text, _)) =
            self.only.iter().zip(&only).find(|(text, lower)| !self.rules.matches(text) && !names_opcode(lower))
        {
            bail!("no instruction or rule matches --only {text}");
        }
        let output = files.claim_in(folder, ["index.html".into()])?.remove(0);
        let output = output.replacing_only(MARK, "a report of waveproof")?;

        let results =
            if rules > 0 { self.proving.run_any(files, &self.rules, progress)? } else { RuleResults::default() };
        ensure!(!self.needs_rules || !results.entries.is_empty(), ProofError::NothingApplies);
        let mut comparisons = Comparisons::default();
        for pair in pairs.iter().flatten() {
            let found = pair.compare(&wanted, self.comparison_timeout, progress)?;
            comparisons.add(pair.names(), found.into_iter().flat_map(|found| found.all));
        }
        let mut data = self.instructions(&archs, &wanted, &comparisons)?;
        data["rules"] = rules::gather(&self.rules, &results.entries);
        data["totals"] = json!((rules > 0).then(|| results.to_string()));
        data["comparisons"] = comparisons.documents.into();
        data["version"] = json!(format!("waveproof {}", versions()));
        data["only"] = json!(self.only);
        output.write(page(&data).as_bytes())?;
        let (opcodes, differences) = (count(&data["archs"], "opcodes"), count(&data["comparisons"], "findings"));
        Ok(Written { file: folder.join("index.html"), opcodes, differences, results, rules })
    }
}

impl Written<'_> {
    /// That of its rules.
    pub fn outcome(&self) -> Outcome {
        self.results.outcome()
    }

    /// The command's JSON.
    pub fn json(&self) -> Value {
        let (file, summary) = (self.file.display().to_string(), self.results.json()["summary"].take());
        json!({"file": file, "opcodes": self.opcodes, "differences": self.differences, "summary": summary})
    }
}

impl fmt::Display for Written<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Written { file, opcodes, differences, results, rules } = self;
        if *rules > 0 {
            results.fmt(f)?;
        }
        writeln!(f, "wrote {} (opcodes: {opcodes}, differences: {differences}, rules: {rules})", file.display())
    }
}
