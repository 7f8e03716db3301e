//! `--version`, completions, colour and closed pipes.

mod files;

use std::path::Path;
use std::process::{Command, Stdio};

use crate::{ends_with, waveproof};

#[test]
fn the_version_names_the_documented_editions_and_the_solver() {
    let version = ends_with(0, &mut waveproof(Path::new("."), &["--version"]));
    let rows =
        include_str!("../../docs/extraction.md").lines().map(|row| Vec::from_iter(row.split('|').map(str::trim)));
    let editions: Vec<_> = rows.filter(|cells| cells.len() > 3 && cells[1].get(1..4) == Some("DNA")).take(5).collect();
    assert_eq!(editions.len(), 5);
    for cells in editions {
        let start = cells[1].to_lowercase() + " ";
        assert!(
            version.lines().any(|line| line.starts_with(&start) && line.ends_with(cells[2])),
            "{cells:?}\n{version}"
        );
    }
    assert!(version.contains(&format!("Z3 {}", waveproof_smt::z3_version())), "{version}");
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = ends_with(0, &mut waveproof(Path::new("."), &["completions", "bash"]));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("script"), script).unwrap();
    let complete = r#". ./script; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _waveproof waveproof "${@: -1}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[@]}""#;
    for (words, expected) in [(&["rep"][..], "report\n"), (&["equiv", "--live"], "--live-out\n")] {
        let mut bash = Command::new("bash");
        bash.current_dir(&folder).args(["-c", complete, "bash", "waveproof"]).args(words);
        assert_eq!(ends_with(0, &mut bash), expected);
    }
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(ends_with(0, &mut waveproof(folder.path(), &["completions", shell])).contains("live-out"), "{shell}");
    }
}

#[test]
fn no_color_wins() {
    for args in [["--help"], ["--no-such-flag"]] {
        let is_coloured = |no_color: &str| {
            let mut command = waveproof(Path::new("."), &args);
            let output = command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap();
            [output.stdout, output.stderr].concat().contains(&0x1b)
        };
        assert_eq!((is_coloured(""), is_coloured("1")), (true, false), "{args:?}");
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("a.s", "s_mov_b32 s0, 1"),
        ("b.s", "s_mov_b32 s0, 2"),
        ("bad.s", "s_nop 0\nnonsense"),
        ("a.hex", "0303027e"),
        ("bad.hex", "0303027e\nffffffff"),
        ("wrong.rules", "rule wrong {\ns_mov_b32 %d, 1\n=>\ns_mov_b32 %d, 2\n}"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for (code, line) in [
        (0, "--help"),
        (0, "--version"),
        (0, "completions zsh"),
        (0, "show v_add_f32 --arch rdna3"),
        (0, "coverage --arch cdna3"),
        (0, "asm a.s --arch rdna3"),
        (0, "disasm a.hex --hex --arch rdna3"),
        (0, "exec a.s --arch rdna3"),
        (1, "equiv a.s b.s --arch rdna3"),
        (1, "prove wrong.rules --arch rdna3 --no-cache"),
        (1, "diff rdna3 rdna4 v_min_f32"),
        (1, "diff rdna3 rdna4 v_min_f32 --json"),
        (1, "report wrong.rules --arch rdna3 --only wrong --out report --no-cache"),
        (2, "asm bad.s --arch rdna3 --hex --keep-going"),
        (2, "disasm bad.hex --arch rdna3 --hex --keep-going"),
        (2, "run missing.o --launch missing.json"),
    ] {
        let command = || waveproof(folder.path(), &Vec::from_iter(line.split(' ')));
        let output = command().stdout(closed()).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr).to_lowercase();
        assert!(output.status.code() == Some(code) && !complaint.contains("pipe"), "{line}: {output:?}");
        if code == 2 {
            assert_eq!(command().stdout(closed()).stderr(closed()).status().unwrap().code(), Some(2), "{line}");
        }
    }
}
