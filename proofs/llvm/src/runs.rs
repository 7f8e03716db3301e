//! The RUN lines of a test, and what the options of `llc` in them mean.

use crate::abi::Denormals;

/// Options of `llc` that stand for fast-math flags on every instruction.
const RELAXATIONS: [(&str, &[&str]); 6] = [
    ("enable-unsafe-fp-math", &["afn", "arcp", "contract", "reassoc"]),
    ("enable-no-nans-fp-math", &["nnan"]),
    ("enable-no-infs-fp-math", &["ninf"]),
    ("enable-no-signed-zeros-fp-math", &["nsz"]),
    ("enable-approx-func-fp-math", &["afn"]),
    ("fp-contract=fast", &["contract"]),
];

/// A RUN line that pipes `llc` into FileCheck.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    /// Without their leading dashes.
    pub(crate) options: Vec<String>,
    pub(crate) prefixes: Vec<String>,
}

/// The options among some words, with the value of `-name value` joined on by `=`.
fn options_in(command: &str) -> Vec<String> {
    let words: Vec<String> = command.split_whitespace().map(|word| word.replace(['"', '\''], "")).collect();
    let option = |(index, word): (usize, &String)| {
        let name = word.strip_prefix('-')?.trim_start_matches('-');
        let takes_value = ["mcpu", "mtriple", "mattr", "check-prefix", "check-prefixes"].contains(&name)
            || name.starts_with("denormal-fp-math") && !name.contains('=');
        Some(words.get(index + 1).filter(|_| takes_value).map_or(name.into(), |value| format!("{name}={value}")))
    };
    words.iter().enumerate().filter_map(option).collect()
}

/// The commands in a test's RUN lines, each with the number of the line where it starts.
pub fn run_lines(text: &str) -> Vec<(usize, String)> {
    let (mut commands, mut goes_on) = (Vec::<(usize, String)>::new(), false);
    for (line, number) in text.lines().zip(1..) {
        let comment = line.trim_start().strip_prefix([';', '#']);
        let Some(part) = comment.and_then(|it| it.trim_start_matches([';', ' ', '\t']).strip_prefix("RUN:")) else {
            continue;
        };
        let unfinished = part.trim_end().strip_suffix('\\');
        match commands.last_mut().filter(|_| goes_on) {
            Some((_, command)) => command.push_str(unfinished.unwrap_or(part)),
            None => commands.push((number, unfinished.unwrap_or(part).to_owned())),
        }
        goes_on = unfinished.is_some();
    }
    commands
}

pub(crate) fn runs(text: &str) -> Vec<Run> {
    let run = |line: &str| {
        let (tool, checker) = line.split_once("FileCheck").unwrap_or((line, ""));
        let listed = options_in(checker);
        let lists = listed.iter().filter_map(|option| option.strip_prefix("check-prefix")?.split_once('='));
        let mut prefixes: Vec<String> = lists.flat_map(|(_, list)| list.split(',')).map(str::to_owned).collect();
        prefixes.extend((prefixes.is_empty() && !checker.is_empty()).then(|| "CHECK".into()));
        Some(Run { options: options_in(tool.split_once("llc")?.1), prefixes })
    };
    run_lines(text).iter().filter_map(|(_, line)| run(line)).collect()
}

impl Run {
    /// A command that is not piped into FileCheck.
    pub(crate) fn of_command(words: &[String]) -> Run {
        Run { options: options_in(&words.join(" ")), prefixes: Vec::new() }
    }

    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.options.iter().rev().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    pub(crate) fn features(&self) -> String {
        self.options.iter().filter_map(|option| option.strip_prefix("mattr=")).collect::<Vec<_>>().join(",")
    }

    pub(crate) fn flags(&self) -> Vec<&'static str> {
        let is_on = |name: &str| {
            self.options.iter().any(|option| option == name) || matches!(self.value(name), Some("1" | "true"))
        };
        RELAXATIONS.iter().filter(|(name, _)| is_on(name)).flat_map(|(_, flags)| flags.iter().copied()).collect()
    }

    pub(crate) fn denormals(&self) -> Denormals<'_> {
        ["denormal-fp-math-f32", "denormal-fp-math"].map(|name| self.value(name))
    }

    pub(crate) fn shares(&self, prefixes: &[&str]) -> usize {
        prefixes.iter().filter(|&&prefix| self.prefixes.iter().any(|own| own == prefix)).count()
    }
}
