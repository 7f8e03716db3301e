//! Rules from files and folders, and the choice among them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use walkdir::WalkDir;
use waveproof_rewrites::rules::{self, Line, Rule};

use crate::files::{Files, has_extension, label};
use crate::{Error, Mode};

/// Rules in the language of `docs/rules.md`.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    pub(crate) rules: Vec<Rule>,
    /// The name and the text of each file.
    pub(crate) sources: Vec<(String, String)>,
}

fn is_chosen(rule: &Rule, text: &str) -> bool {
    rule.name.contains(text) || rule.tags.iter().any(|tag| tag == text)
}

impl RuleSet {
    /// The built-in library.
    pub fn library() -> Result<RuleSet, Error> {
        let mut set = RuleSet::default();
        rules::LIBRARY.iter().try_for_each(|&(name, text)| set.add(name.into(), text.into()))?;
        Ok(set)
    }

    /// The rules in a text, which messages call `name`.
    pub fn parse(name: &str, text: &str) -> Result<RuleSet, Error> {
        let mut set = RuleSet::default();
        set.add(name.into(), waveproof_semantics::text::plain(text).to_string())?;
        Ok(set)
    }

    /// Reads files, and the `*.rules` files in folders and in the folders that those have or link to. Each path must
    /// lead to a rule.
    pub fn read(files: &Files, paths: &[PathBuf]) -> Result<RuleSet, Error> {
        let mut set = RuleSet::default();
        for path in paths {
            let count = set.rules.len();
            set.add_path(files, path)?;
            if set.rules.len() == count {
                let hint = if path.is_dir() { "; rule files end in .rules" } else { "" };
                return Err(Error::new(format!("{} has no rule{hint}", label(path))));
            }
        }
        Ok(set)
    }

    /// Like [`RuleSet::read`], for rules that only add to others. A path need not lead to any.
    pub fn read_additional(files: &Files, paths: &[PathBuf]) -> Result<RuleSet, Error> {
        let mut set = RuleSet::default();
        paths.iter().try_for_each(|path| set.add_path(files, path))?;
        Ok(set)
    }

    fn add(&mut self, name: String, text: String) -> Result<()> {
        self.rules.extend(rules::parse(&name, &text)?);
        self.sources.push((name, text));
        Ok(())
    }

    fn add_path(&mut self, files: &Files, path: &Path) -> Result<()> {
        let mut read = |path: &Path| self.add(label(path), files.read_text(path)?);
        if !path.is_dir() {
            return read(path);
        }
        let (mut entries, mut folders) =
            (WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter(), HashSet::new());
        // A link that leads nowhere matters if it may have led to rules.
        let may_have_rules =
            |path: &Path| path.is_dir() || path.extension().is_none() || has_extension(path, &["rules"]);
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() && !folders.insert(entry.path().canonicalize()?) => {
                    entries.skip_current_dir()
                }
                Ok(entry) if !entry.file_type().is_dir() && has_extension(entry.path(), &["rules"]) => {
                    read(entry.path())?
                }
                Err(error) if error.loop_ancestor().is_none() && error.path().is_none_or(may_have_rules) => {
                    bail!("cannot read {}: {error}", path.display())
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Keeps the rules whose name contains one of these texts, or that have one as a tag. With none, it keeps all.
    pub fn retain(&mut self, texts: &[String]) {
        self.rules.retain(|rule| texts.is_empty() || texts.iter().any(|text| is_chosen(rule, text)));
    }

    /// Whether [`RuleSet::retain`] would keep any rule for this text.
    pub fn matches(&self, text: &str) -> bool {
        self.rules.iter().any(|rule| is_chosen(rule, text))
    }

    /// Gives each rule these float settings, for whatever its own `mode` does not name.
    pub fn default_mode(&mut self, mode: Mode) {
        for rule in self.rules.iter_mut().filter(|_| mode != Mode::default()) {
            rule.directives.insert(0, Line { number: rule.line, text: format!("mode {mode}") });
        }
    }
}
