//! The snapshots in this folder, embedded as text and parsed on first use.

use std::sync::OnceLock;

use waveproof_semantics::isa::{Isa, text};
use waveproof_semantics::{Arch, Library, Semantics};

/// A file's name and its text, with insta's header.
pub type File = (&'static str, &'static str);

static FOLDERS: &[(&str, &[File])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// Every snapshot file of an architecture, by name.
pub fn files(arch: Arch) -> &'static [File] {
    folder(arch.name())
}

/// Every snapshot file of our own helpers, definitions and errata, by name.
pub fn library_files() -> &'static [File] {
    folder(Library::FOLDER)
}

/// Every snapshot file in the folder of this name.
pub fn folder(name: &str) -> &'static [File] {
    FOLDERS.iter().find(|(other, _)| *other == name).map_or(&[], |(_, files)| files)
}

/// The functions that the definitions of all architectures call.
pub fn library() -> &'static Library {
    static PARSED: OnceLock<Library> = OnceLock::new();
    PARSED.get_or_init(|| Library::unread(library_files().iter().map(|(_, text)| *text)))
}

/// The instruction set of an architecture with its meanings, ready to lift.
pub fn semantics(arch: Arch) -> &'static Semantics<'static> {
    static PAIRED: [OnceLock<Semantics>; Arch::ALL.len()] = [const { OnceLock::new() }; Arch::ALL.len()];
    PAIRED[arch as usize].get_or_init(|| Semantics::new(isa(arch), library()))
}

/// The instruction set of an architecture.
pub fn isa(arch: Arch) -> &'static Isa {
    static PARSED: [OnceLock<Isa>; Arch::ALL.len()] = [const { OnceLock::new() }; Arch::ALL.len()];
    PARSED[arch as usize].get_or_init(|| {
        // The files are part of the build, and a test parses each of them.
        text::parse(arch, files(arch).iter().copied()).unwrap_or_else(|error| panic!("broken snapshot: {error}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rendering_what_was_parsed_gives_the_files_back() {
        for &arch in Arch::ALL {
            let rendered = text::render(isa(arch));
            assert!(rendered.len() > 15, "{arch} has {} files", rendered.len());
            for (name, text) in rendered {
                let (_, file) = files(arch).iter().find(|(other, _)| *other == name).expect("a file for each format");
                assert!(file.replace('\r', "").trim_end().ends_with(text.trim_end()), "{arch}/{name} differs");
            }
        }
    }

    #[test]
    fn each_function_that_is_read_late_is_the_one_in_its_file() {
        let texts = library_files().iter().map(|(_, text)| *text);
        let at_once = Library::parse(texts.clone()).unwrap();
        let heads = Vec::from_iter(texts.flat_map(str::lines).filter_map(|line| line.strip_prefix("fn @")));
        assert!(heads.len() > 100, "{} functions", heads.len());
        for name in heads.into_iter().map(|head| head.split(['(', ' ']).next().unwrap()) {
            assert_eq!(library().function(name).unwrap().to_string(), at_once.function(name).unwrap().to_string());
        }
    }

    #[test]
    fn a_damaged_snapshot_is_refused_with_its_line() {
        let damaged = [("vop2.snap", "---\nsource: x\n---\nlayout vop2 plain 1\n  src0 40:0\n")];
        let error = text::parse("rdna3".parse().unwrap(), damaged).unwrap_err();
        assert_eq!(error.to_string(), "rdna3/vop2.snap:5: `40:0` is no run of bits in a dword");
    }
}
