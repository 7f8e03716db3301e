//! Reads a rule file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use waveproof_encoding::codec;
use waveproof_semantics::{Arch, Target};

use super::line::split_outside;
use super::{Family, Line, Rule, case};
use waveproof_prover::Error;

/// The version of the language that this release writes and reads. A file without a `version` line has version 1.
pub const VERSION: u32 = 1;

const MAX_VARIANTS: usize = 1 << 16;
/// A few lines can stand for very many rows and variants, so a file has limits of its own.
const MAX_FILE_VARIANTS: usize = 1 << 20;
const MAX_ROW_BYTES: usize = 64 << 20;
const MAX_SPELLINGS: usize = 256;
pub(super) const MAX_LINE_BYTES: usize = 1 << 14;
const MAX_RULE_LINES: usize = 4096;

/// A line that begins with `#` is a comment, but whoever writes one of these expects more of it.
const PREPROCESSOR: [&str; 8] = ["#if", "#ifdef", "#ifndef", "#elif", "#else", "#endif", "#define", "#include"];

/// The directives that are read after families have been filled in.
pub(super) const DIRECTIVES: [&str; 11] =
    ["assume", "const", "let", "mode", "nan", "zero", "lanes", "races", "live", "dead", "permit"];

/// The targets that a list such as `rdna3, cdna, wave64` names: any of the architectures, in any of the wave sizes.
pub(super) fn targets(text: &str) -> Result<Vec<Target>, String> {
    let (mut archs, mut waves) = (Vec::new(), Vec::new());
    for word in text.to_ascii_lowercase().split([',', ' ']).filter(|word| !word.is_empty()) {
        match word {
            _ if let family @ [_, ..] = &Arch::of_family(word)[..] => archs.extend(family),
            "all" => archs.extend(Arch::ALL),
            _ if let Some(lanes) = word.strip_prefix("wave") => {
                waves.push(lanes.parse().map_err(|error| format!("{error}"))?)
            }
            _ => archs.push(word.parse::<Arch>().map_err(|error| error.to_string())?),
        }
    }
    let named = |target: &Target| {
        (archs.is_empty() || archs.contains(&target.arch())) && (waves.is_empty() || waves.contains(&target.wave()))
    };
    let targets: Vec<Target> = Target::all().filter(named).collect();
    if targets.is_empty() || text.trim().is_empty() { Err(format!("`{text}` names no target")) } else { Ok(targets) }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether a line inside a rule is an instruction or a directive, by its first word.
fn stands_alone(line: &str) -> bool {
    let line = case::keywords(line);
    let word = keyword(&line).0;
    let is_mnemonic = |word: &str| Arch::ALL.iter().any(|&arch| codec(arch).opcode_named(word).is_some());
    let has_operands = !keyword(&line).1.is_empty() && !keyword(&line).1.starts_with(',');
    line.contains(['%', '$', '}'])
        || word == "=>"
        || word.ends_with(':')
        || has_operands && (DIRECTIVES.contains(&word) || ["only", "expect", "each", "tag"].contains(&word))
        || is_mnemonic(&word.to_ascii_lowercase())
}

/// The lines that say something, without comments. A line that ends in a comma, `&&` or `||` goes on in the next.
/// The error is a line and what is wrong there.
fn lines(text: &str) -> Result<Vec<Line>, (usize, String)> {
    let mut lines: Vec<Line> = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let line = line.split("//").next().unwrap_or_default().split(';').next().unwrap_or_default();
        let line = line.trim().replace('\t', " ");
        match lines.last_mut().filter(|last| [",", "&&", "||"].iter().any(|end| last.text.ends_with(end))) {
            _ if PREPROCESSOR.contains(&keyword(&line).0) => {
                return Err((number, format!("`{}` needs a preprocessor, and rule files have none", keyword(&line).0)));
            }
            _ if line.is_empty() || line.starts_with('#') => {}
            // Any word can be a tag, so a stray comma there would swallow a line unnoticed.
            Some(last) if keyword(&last.text).0 != "tag" || !stands_alone(&line) => last.text += &format!(" {line}"),
            _ => lines.push(Line { number, text: case::keywords(&line) }),
        }
    }
    Ok(lines)
}

pub(super) fn keyword(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

#[derive(Default)]
struct Parser {
    lists: BTreeMap<String, Vec<Vec<String>>>,
    spellings: Arc<Vec<Vec<String>>>,
    /// What the rows so far take in memory, and how many variants the rules so far have.
    row_bytes: usize,
    variants: usize,
    names: BTreeSet<String>,
    rules: Vec<Rule>,
    /// The rule being read, and whether its `=>` has been seen.
    open: Option<(Rule, bool)>,
}

/// Reads the rules of a file. `file` is its name in messages.
pub fn parse(file: &str, text: &str) -> Result<Vec<Rule>, Error> {
    let mut parser = Parser::default();
    let wrong = |(line, message)| Error::Syntax { file: file.to_owned(), line, message };
    for (position, line) in lines(text).map_err(wrong)?.into_iter().enumerate() {
        let number = line.number;
        let read = match parser.open {
            _ if line.text.len() > MAX_LINE_BYTES => Err(format!("the line is longer than {MAX_LINE_BYTES} bytes")),
            Some(_) => parser.inside(line),
            None => parser.outside(file, &line, position == 0),
        };
        read.map_err(|message| wrong((number, message)))?;
    }
    match parser.open {
        Some((rule, _)) => Err(rule.error(rule.line, "its `}` is missing")),
        None => Ok(parser.rules),
    }
}

impl Parser {
    fn outside(&mut self, file: &str, line: &Line, is_first: bool) -> Result<(), String> {
        match keyword(&line.text) {
            ("version", _) if !is_first => return Err("`version` must be the first line".into()),
            ("version", number) => match number.parse() {
                Ok(1..=VERSION) => {}
                _ => return Err(format!("this release reads rule files of version {VERSION}, not `{number}`")),
            },
            ("spell", _) if self.spellings.len() == MAX_SPELLINGS => {
                return Err(format!("the file has more than {MAX_SPELLINGS} `spell` lines"));
            }
            ("spell", names) => Arc::make_mut(&mut self.spellings)
                .push(names.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect()),
            ("list", rest) => {
                let (name, rows) = rest
                    .split_once('=')
                    .filter(|(name, _)| is_name(name.trim()))
                    .ok_or("write `list NAME = row, row, ...`")?;
                let rows = self.rows(rows)?;
                self.lists.insert(name.trim().to_owned(), rows);
            }
            ("rule", rest) => {
                let (name, targets_text) =
                    keyword(rest.strip_suffix('{').ok_or("a rule's first line ends in `{`")?.trim());
                let targets = match keyword(targets_text) {
                    ("", _) => None,
                    ("for", list) => Some(targets(list)?),
                    (other, _) => return Err(format!("expected `for` or `{{`, not `{other}`")),
                };
                if !is_name(&name.replace(['-', '.'], "_")) {
                    return Err(format!("`{name}` is no name for a rule"));
                } else if !self.names.insert(name.to_owned()) {
                    return Err(format!("there is already a rule called `{name}`"));
                }
                let rule = Rule {
                    name: name.to_owned(),
                    file: file.to_owned(),
                    line: line.number,
                    targets,
                    tags: Vec::new(),
                    expects_refutation: false,
                    families: Vec::new(),
                    spellings: self.spellings.clone(),
                    directives: Vec::new(),
                    before: Vec::new(),
                    after: Vec::new(),
                };
                self.open = Some((rule, false));
            }
            (other, _) => {
                return Err(format!(
                    "expected `rule`, `list`, `spell` or `version`, not `{}`",
                    other.chars().take(40).collect::<String>()
                ));
            }
        }
        Ok(())
    }

    /// Rows between commas, of cells between spaces. A row may be a range `1..4` or a list `$name`.
    fn rows(&mut self, text: &str) -> Result<Vec<Vec<String>>, String> {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in split_outside(text, |c| c == ',') {
            let start = rows.len();
            let range = row
                .split_once("..")
                .and_then(|(first, last)| Some((first.parse::<i64>().ok()?, last.parse::<i64>().ok()?)));
            if range.is_some_and(|(first, last)| first > last) {
                return Err(format!("the range `{row}` is empty"));
            } else if let Some((first, last)) = range {
                rows.extend((first..=last).take(MAX_VARIANTS + 1).map(|number| vec![number.to_string()]));
            } else if let Some(name) = row.strip_prefix('$').filter(|name| is_name(name)) {
                rows.extend(self.lists.get(name).cloned().ok_or_else(|| format!("there is no list called `{name}`"))?);
            } else {
                let cells = split_outside(row, char::is_whitespace).into_iter().filter(|cell| !cell.is_empty());
                rows.push(cells.map(|cell| cell.trim_matches('"').to_owned()).collect());
            }
            // An empty row takes room too.
            let bytes = |row: &Vec<String>| row.iter().map(|cell| cell.len() + 64).sum::<usize>().max(64);
            self.row_bytes += rows[start..].iter().map(bytes).sum::<usize>();
            if rows.len() > MAX_VARIANTS {
                return Err(format!("there are more than {MAX_VARIANTS} rows"));
            } else if self.row_bytes > MAX_ROW_BYTES {
                return Err(format!("the file's lists and families take more than {} MiB", MAX_ROW_BYTES >> 20));
            }
        }
        Ok(rows)
    }

    fn families(&mut self, word: &str, rest: &str) -> Result<Vec<Family>, String> {
        let placeholders = || {
            let names: Vec<&str> = rest.split([',', ' ']).filter(|name| !name.is_empty()).collect();
            let valid = !names.is_empty() && names.iter().all(|name| name.strip_prefix('%').is_some_and(is_name));
            if valid { Ok(names) } else { Err(format!("`{word}` takes placeholders, such as %a")) }
        };
        let choice = |name: String, values: &[&str]| Family {
            names: vec![name],
            rows: values.iter().map(|&value| vec![value.to_owned()]).collect(),
        };
        match word {
            "any" => Ok(placeholders()?.into_iter().map(|name| choice(name.to_owned(), &["vgpr", "sgpr"])).collect()),
            "alias" => match placeholders()?.as_slice() {
                [first, others @ ..] if !others.is_empty() => {
                    Ok(vec![choice(format!("{first}.alias"), &[&["distinct"], others].concat())])
                }
                _ => Err("`alias` takes a placeholder and those that it may be the same register as".into()),
            },
            _ => {
                let (names, rows) = rest.split_once(" in ").ok_or("write `each NAME ... in row, row, ...`")?;
                let names: Vec<String> =
                    names.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect();
                let rows = self.rows(rows)?;
                if let Some(name) = names.iter().find(|name| !is_name(name) || *name == "W") {
                    return Err(format!("`{name}` cannot name a column"));
                } else if let Some(row) = rows.iter().find(|row| row.len() != names.len()) {
                    return Err(format!("the row `{}` should have {} values", row.join(" "), names.len()));
                } else if rows.is_empty() {
                    return Err("the family has no rows".into());
                }
                Ok(vec![Family { names, rows }])
            }
        }
    }

    fn inside(&mut self, line: Line) -> Result<(), String> {
        let (word, rest) = keyword(&line.text);
        let families = if matches!(word, "each" | "any" | "alias") { self.families(word, rest)? } else { Vec::new() };
        let Some((rule, is_after)) = &mut self.open else { return Ok(()) };
        match word {
            "}" | "=>" if !rest.is_empty() => return Err(format!("`{word}` stands on a line of its own")),
            "}" if !*is_after => return Err("the rule has no `=>`".into()),
            "}" if rule.before.is_empty() || rule.after.is_empty() => {
                return Err("a side has no instruction; write `s_nop 0` to mean nothing".into());
            }
            "}" if self.variants + rule.count_variants() > MAX_FILE_VARIANTS => {
                return Err(format!("the file has more than {MAX_FILE_VARIANTS} variants"));
            }
            "}" => {
                self.variants += rule.count_variants();
                self.rules.extend(self.open.take().map(|(rule, _)| rule));
            }
            "=>" if *is_after => return Err("the rule has a second `=>`".into()),
            "=>" => *is_after = true,
            "rule" => return Err(format!("the `}}` of rule `{}` is missing", rule.name)),
            "tag" => rule.tags.extend(rest.split([',', ' ']).filter(|tag| !tag.is_empty()).map(str::to_owned)),
            "expect" if rest == "refuted" => rule.expects_refutation = true,
            "expect" => return Err("write `expect refuted`".into()),
            "each" | "any" | "alias" => {
                rule.families.extend(families);
                let names: Vec<&String> = rule.families.iter().flat_map(|family| &family.names).collect();
                if names.iter().collect::<BTreeSet<_>>().len() != names.len() {
                    return Err("a name belongs to two families".into());
                } else if rule.count_variants() > MAX_VARIANTS {
                    return Err(format!("the rule has more than {MAX_VARIANTS} variants"));
                }
            }
            _ if rule.directives.len() + rule.before.len() + rule.after.len() >= MAX_RULE_LINES => {
                return Err(format!("the rule has more than {MAX_RULE_LINES} lines"));
            }
            _ if word == "only" || DIRECTIVES.contains(&word) || super::placeholders::declared(word).is_some() => {
                rule.directives.push(line)
            }
            _ if *is_after => rule.after.push(line),
            _ => rule.before.push(line),
        }
        Ok(())
    }
}
