//! The two files of a review, or each pair of files in two folders, and what kind of comparison they ask for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;
use waveproof_llvm::{Compiled, Source, has_functions, has_several_functions, is_mir};
use waveproof_program::{bundle, is_dump, is_elf, named_target};
use waveproof_semantics::Arch;

use crate::files::{self, Files};
use crate::proofs::shaders;

/// In a folder, these are the files that are compared, besides code objects and bundles of any name.
const CODE_EXTENSIONS: [&str; 7] = ["s", "asm", "isa", "amdgcn", "dis", "lst", "mir"];

/// What two files are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Snippets,
    /// RADV's dumps, with several shaders in at least one.
    Shaders,
    Functions,
    Tests,
    Mir,
}

/// One file.
pub(crate) struct Input {
    pub(crate) name: String,
    /// Empty for a code object.
    pub(crate) text: String,
    object: Option<Vec<u8>>,
}

impl Input {
    pub(crate) fn read(files: &Files, path: &Path) -> Result<Input> {
        Ok(Input::new(files::label(path), files.read(path)?))
    }

    pub(crate) fn new(name: String, bytes: Vec<u8>) -> Input {
        if is_elf(&bytes) || bundle::is_bundle(&bytes) {
            Input { name, text: String::new(), object: Some(bytes) }
        } else {
            Input { name, text: files::text(&bytes), object: None }
        }
    }

    pub(crate) fn source(&self) -> Source<'_> {
        Source { name: &self.name, text: &self.text }
    }

    pub(crate) fn compiled(&self) -> Compiled<'_> {
        self.object.as_ref().map_or(Compiled::Text(self.source()), |bytes| Compiled::Object(&self.name, bytes))
    }

    /// The architecture that its text names.
    pub(super) fn arch(&self) -> Result<Option<Arch>> {
        Ok(named_target(&self.text).map(|(_, chip)| chip.parse()).transpose()?)
    }

    /// Whether it has code, going by what it holds or by its name. LLVM IR has if its CHECK lines are wanted.
    pub(super) fn is_code(&self, with_tests: bool) -> bool {
        let path = Path::new(&self.name);
        self.object.is_some()
            || is_dump(&self.text)
            || files::has_extension(path, &CODE_EXTENSIONS)
            || with_tests && files::has_extension(path, &["ll"])
    }

    pub(super) fn is_same(&self, other: &Input) -> bool {
        (&self.text, &self.object) == (&other.text, &other.object)
    }
}

/// What the user has said that bears on the kind.
#[derive(Clone, Copy)]
pub(super) struct Hints {
    pub(super) arch: Option<Arch>,
    pub(super) has_ir: bool,
    pub(super) has_live_outs: bool,
}

pub(super) fn kind(sides: &[Input; 2], hints: Hints) -> Result<Kind> {
    if sides.iter().any(|side| is_dump(&side.text)) {
        let [first, second] = sides.each_ref().map(|side| shaders(&side.name, &side.text));
        if hints.has_ir || sides.iter().any(|side| side.object.is_some()) {
            bail!("a dump of RADV's can only be compared with another or with assembly, and without --ir");
        }
        return Ok(if first?.len().max(second?.len()) > 1 { Kind::Shaders } else { Kind::Snippets });
    }
    let own = |side: &Input| match side.text.as_str() {
        _ if side.object.is_some() => Kind::Functions,
        text if is_mir(text) => Kind::Mir,
        text if text.lines().any(|line| line.starts_with("define ")) => Kind::Tests,
        text if hints.has_ir || has_functions(text) => Kind::Functions,
        _ => Kind::Snippets,
    };
    let arch = hints.arch.or(sides.iter().find_map(|side| side.arch().ok()?));
    let has_several =
        |side: &Input| side.object.is_some() || arch.is_some_and(|arch| has_several_functions(arch, &side.text));
    Ok(match sides.each_ref().map(own) {
        [first, second] if first == second && first != Kind::Snippets => first,
        [Kind::Snippets, Kind::Snippets] if !hints.has_live_outs => Kind::Snippets,
        // With --live-out, a function may be held against a snippet.
        [Kind::Snippets | Kind::Functions, Kind::Snippets | Kind::Functions] => {
            if hints.has_live_outs && !sides.iter().any(has_several) { Kind::Snippets } else { Kind::Functions }
        }
        _ => bail!("{} and {} must both be assembly, both LLVM IR, or both MIR", sides[0].name, sides[1].name),
    })
}

/// The files under a folder, by their paths from there.
pub(crate) fn files_in(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    let entries = WalkDir::new(folder).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
        let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
        found.extend(
            entry.file_type().is_file().then(|| entry.path().strip_prefix(folder).map(Path::to_owned)).transpose()?,
        );
    }
    Ok(found)
}
