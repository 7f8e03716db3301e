//! Runs the `console` examples of the README and of every page of the manual, as `docs/testing.md` describes them.

use std::path::{Path, PathBuf};
use std::process::Command;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    root().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path())
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let all = files("docs").filter(|path| path.is_file()).chain([root().join("README.md")]);
    all.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

/// Whether the lines are the wanted ones, among which `...` stands for any.
fn fits(wanted: &[&str], lines: &[&str]) -> bool {
    match wanted {
        [] => lines.is_empty(),
        [any, rest @ ..] if any.trim() == "..." => (0..=lines.len()).any(|skipped| fits(rest, &lines[skipped..])),
        [line, rest @ ..] => lines.first() == Some(line) && fits(rest, &lines[1..]),
    }
}

/// Makes a file that a page shows. One that is in `docs/examples` must be shown as it is.
fn show(path: &Path, text: &str) {
    match std::fs::read_to_string(path) {
        Ok(known) => assert_eq!(known, text, "{}", path.display()),
        Err(_) => std::fs::write(path, text).unwrap(),
    }
}

/// Gives how many commands ran.
fn run_block(folder: &Path, block: &str) -> usize {
    let program = Path::new(env!("CARGO_BIN_EXE_waveproof")).parent().unwrap();
    let path = format!("{}:{}", program.display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let (line, wanted) = step.trim_end().split_once('\n').unwrap_or((step.trim_end(), ""));
        if let Some(name) = line.strip_prefix("cat ") {
            show(&folder.join(name), &format!("{wanted}\n"));
            continue;
        }
        let mut shell = Command::new("sh");
        shell.current_dir(folder).env("PATH", &path).env("WAVEPROOF_CACHE", folder.join("cache"));
        let output = String::from_utf8(shell.args(["-c", &format!("exec 2>&1; {line}")]).output().unwrap().stdout);
        let output = output.unwrap();
        assert!(fits(&Vec::from_iter(wanted.lines()), &Vec::from_iter(output.lines())), "$ {line}\n{output}");
        count += 1;
    }
    count
}

#[needs::executable("clang-22")]
#[test]
fn every_example_prints_what_its_page_shows() {
    let mut count = 0;
    for (_, page) in pages().filter(|(_, page)| page.contains("```console")) {
        let folder = tempfile::tempdir().unwrap();
        files("docs/examples").for_each(|file| _ = std::fs::copy(&file, folder.path().join(file.file_name().unwrap())));
        std::os::unix::fs::symlink(root().join("snapshots"), folder.path().join("snapshots")).unwrap();
        for [prose, block] in Vec::from_iter(page.split("\n```")).as_chunks().0 {
            let (language, text) = block.split_once('\n').unwrap();
            let words = Vec::from_iter(prose.split_whitespace());
            match words[..] {
                [.., "In", name] if name.ends_with("`:") => {
                    show(&folder.path().join(name.trim_matches(['`', ':'])), &format!("{text}\n"))
                }
                _ if language == "console" => count += run_block(folder.path(), text),
                _ => assert!(!language.is_empty() && !text.starts_with("$ "), "mark this block's language:\n{text}"),
            }
        }
    }
    assert!(count >= 12, "only {count} commands ran");
}

mod program {
    include!("../../docs/examples/saxpy.rs");

    /// It reads its kernel from the current folder, so another test runs it in a process of its own.
    #[test]
    #[ignore = "the_readmes_program_runs starts it"]
    fn inner_saxpy() {
        main().unwrap()
    }
}

#[needs::executable("clang-22")]
#[test]
fn the_readmes_program_runs() {
    let (folder, mut clang) = (tempfile::tempdir().unwrap(), Command::new("clang-22"));
    clang.args("-target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -c".split(' '));
    crate::ends_with(0, clang.arg(root().join("docs/examples/saxpy.cl")).current_dir(&folder));
    let mut inner = Command::new(std::env::current_exe().unwrap());
    let output = crate::ends_with(0, inner.args(["inner_saxpy", "--ignored"]).current_dir(&folder));
    assert!(output.contains("1 passed"), "{output}");
    assert!(include_str!("../../README.md").contains(include_str!("../../docs/examples/saxpy.rs")));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, page) in pages() {
        let prose: String = page.split("\n```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split_once(')')).map(|(link, _)| link);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' ']).to_lowercase().replace([',', '\''], "").replace(' ', "-")
            };
            let has_heading = || std::fs::read_to_string(&target).unwrap().lines().any(|line| anchor(line) == heading);
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", path.display());
        }
    }
}
