//! Reads a RUN line for its options. Nothing in it is ever run, and only options on a closed list reach `llc`.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::llc::option;

/// The section of `options.txt` that each option is in.
static SECTIONS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("options.txt").lines().filter(|line| !line.starts_with('#'));
    let (mut sections, mut current) = (HashMap::new(), "");
    for word in lines.flat_map(str::split_whitespace) {
        match word.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(section) => current = section,
            None => _ = sections.insert(word, current),
        }
    }
    sections
});

/// Options whose value tests also write as a word of its own.
const WITH_VALUES: [&str; 8] =
    ["o", "march", "mattr", "mcpu", "mtriple", "filetype", "denormal-fp-math", "denormal-fp-math-f32"];

/// The options to pass on, sorted by name and with their values joined to them. The error is why the line is left out.
pub(super) fn options_of(line: &str) -> Result<Vec<String>, String> {
    let first = line.split(['|', ';']).next().and_then(|stage| stage.split("&&").next()).unwrap_or_default();
    let words = shlex::split(&first.replace('<', " ")).ok_or("it has an unclosed quote")?;
    let mut words = words.iter().map(String::as_str);
    match words.next() {
        Some("llc") => {}
        Some("not") => return Err("it expects a failure".into()),
        other => return Err(format!("it starts with `{}`, not with llc", other.unwrap_or_default())),
    }
    let (mut options, mut reads_test) = (Vec::new(), false);
    while let Some(word) = words.next() {
        let (name, value) = match option(word) {
            Some((name, None)) if WITH_VALUES.contains(&name) => (name, words.next()),
            Some(both) => both,
            None if word == "%s" => {
                reads_test = true;
                continue;
            }
            // Where the output goes does not matter.
            None if word.trim_start_matches(['1', '2', '&']).starts_with('>') => {
                word.ends_with('>').then(|| words.next());
                continue;
            }
            None => return Err("its input is not the test itself".into()),
        };
        let is_plain = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || "+-_,.".contains(c));
        match (SECTIONS.get(name).copied(), value) {
            (_, Some("asm")) if name == "filetype" => {}
            _ if name == "filetype" => return Err("it does not ask for assembly".into()),
            (Some("dropped"), _) => {}
            (Some("partial"), _) => return Err("it runs only some passes".into()),
            (Some(_), Some(level)) if name == "O" && is_plain(level) => options.push(format!("-O{level}")),
            (Some(_), Some(value)) if is_plain(value) => options.push(format!("-{name}={value}")),
            (Some(_), Some(_)) => return Err(format!("the value of `-{name}` is not a plain word")),
            // As the last word, it would take one of ours for its value.
            (Some(_), None) if WITH_VALUES.contains(&name) => return Err(format!("`-{name}` has no value")),
            (Some(_), None) => options.push(format!("-{name}")),
            (None, _) => return Err(format!("`-{name}` is not among the options that are passed on")),
        }
    }
    // The sort is stable, so the last value of an option still counts.
    options.sort_by_key(|word| option(word).map(|(name, _)| name.to_owned()));
    if reads_test { Ok(options) } else { Err("its input is not the test itself".into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_options_that_choose_the_code_are_kept() {
        for line in [
            "llc -mtriple amdgcn --mcpu=gfx1100 -O0 -verify-machineinstrs< %s | FileCheck -check-prefix=A %s",
            "llc -O=0 -mcpu gfx1100 '-mtriple=amdgcn' %s -o %t.s 2> %t -filetype=asm && rm -r x",
            "llc -O0 -mcpu=gfx1100 -mtriple=amdgcn -pass-remarks-output=/x <%s >x 2>&1; touch y",
        ] {
            assert_eq!(options_of(line).unwrap(), ["-O0", "-mcpu=gfx1100", "-mtriple=amdgcn"], "{line}");
        }
    }

    #[test]
    fn anything_else_is_left_out_with_its_reason() {
        for (line, reason) in [
            ("not llc < %s", "expects a failure"),
            ("sed s/a/b/ %s | llc", "starts with `sed`"),
            ("llc -load=x.so < %s", "`-load` is not among"),
            ("llc --load-pass-plugin x.so < %s", "`-load-pass-plugin` is not among"),
            ("llc -stats-file=1 < %s", "`-stats-file` is not among"),
            ("llc -time-trace < %s", "`-time-trace` is not among"),
            ("llc -amdgpu-module-splitting-print-module-dotcfg=x < %s", "is not among"),
            ("llc @options < %s", "not the test itself"),
            ("llc -misched @options < %s", "not the test itself"),
            ("llc -mcpu=gfx1100 %t.ll", "not the test itself"),
            ("llc -mcpu=gfx1100", "not the test itself"),
            ("llc '-mattr=$(touch x)' < %s", "not a plain word"),
            ("llc %s -mcpu", "has no value"),
            ("llc -stop-after=finalize-isel < %s", "only some passes"),
            ("llc -filetype=obj < %s", "not ask for assembly"),
            ("llc 'a < %s", "unclosed quote"),
        ] {
            assert!(options_of(line).is_err_and(|why| why.contains(reason)), "{line}: {:?}", options_of(line));
        }
    }
}
