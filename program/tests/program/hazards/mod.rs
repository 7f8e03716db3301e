//! The static check. Code is written with `|` between its lines.

mod comparison;
mod mending;
mod pairs;
mod paths;
mod random;

use waveproof_encoding::codec;
use waveproof_program::hazards::{Assume, Checker, Finding, Rigour};
use waveproof_program::{Assembler, Contents, Function};
use waveproof_semantics::{Arch, Target, WaveSize};

fn text(lines: &str) -> String {
    lines.split('|').map(|line| format!("{}\n", line.trim())).collect()
}

#[track_caller]
pub(crate) fn functions(target: impl Into<Target>, lines: &str) -> Vec<Function> {
    let (codec, text) = (codec(target), text(lines));
    let assembly = Assembler::new(codec).with_exits().assemble(&text);
    assert_eq!(assembly.errors().next().map(|(_, error)| error.render("input", &text)), None);
    Contents::of_text(codec, "input", &text, &assembly, &|_| false).functions
}

fn wide(arch: Arch) -> Target {
    Target::new(arch, WaveSize::W64).unwrap()
}

fn with(rigour: Rigour) -> Assume {
    let mut assume = Assume::default();
    assume.rigour = rigour;
    assume
}

#[track_caller]
fn findings(target: impl Into<Target>, lines: &str, assume: Assume) -> Vec<Finding> {
    let target = target.into();
    let checked = Checker::new(target, &functions(target, lines), assume).check();
    assert_eq!(checked.unchecked, []);
    checked.findings
}

/// Each finding's rule and remedy.
#[track_caller]
fn found(target: impl Into<Target>, lines: &str, assume: Assume) -> String {
    let target = target.into();
    let described = findings(target, lines, assume).into_iter().map(|finding| {
        let remedy = finding.remedy.instructions(target.arch()).into_iter().map(|it| codec(target).print(&it));
        format!("{}: {}", finding.rule.name, Vec::from_iter(remedy).join(" | "))
    });
    Vec::from_iter(described).join(", ")
}

#[track_caller]
fn check(target: impl Into<Target>, lines: &str, expected: &str) {
    assert_eq!(found(target, lines, Assume::default()), expected, "{lines}");
}
