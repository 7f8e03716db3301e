//! `waveproof report`: a reference for reviewing semantics, as one HTML file.
//!
//! The page is `page.html` with its style, its scripts and one JSON document put in. Nothing from a user is ever
//! written as markup: it travels in that document, and the scripts make text nodes of it.

mod differences;
mod instructions;
mod rules;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use waveproof::Arch;
use waveproof_proofs::batch::Summary;

use super::prove::{self, RuleArgs};
use super::{Outcome, about, files, options};

/// What every page has near its beginning.
const MARK: &str = "<title>waveproof report</title>";

#[derive(clap::Args)]
#[command(mut_arg("arch", |arg| arg.help("Only these architectures [default: all]")))]
#[command(mut_arg("only", |arg| arg.help("Only instructions and rules whose name contains this text, and rules with this tag")))]
pub(super) struct Args {
    /// Write index.html in this folder.
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Prove no rules.
    #[arg(long, conflicts_with = "paths")]
    no_rules: bool,
    /// Compare no architectures.
    #[arg(long, conflicts_with = "diff")]
    no_diffs: bool,
    /// Compare these architectures or snapshot folders [default: each generation with the one before it].
    #[arg(long, num_args = 2, value_names = ["A", "B"])]
    diff: Vec<String>,
    /// The time that the prover has for each instruction that is compared.
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    diff_timeout: u32,
    #[command(flatten)]
    rules: RuleArgs,
}

fn page(data: &Value) -> String {
    // In JSON a `<` can only be inside a string, and without one nothing can end the script element.
    let data = data.to_string().replace('<', "\\u003c");
    let script = [include_str!("elements.js"), include_str!("sections.js"), include_str!("navigation.js")].join("\n");
    format!(include_str!("page.html"), style = include_str!("style.css"), data = data, script = script)
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let RuleArgs { arch, wave, only, paths, .. } = &args.rules;
    let archs: Vec<Arch> = Arch::ALL.iter().copied().filter(|one| arch.is_empty() || arch.contains(one)).collect();
    let only: Vec<String> = only.iter().map(|text| text.to_ascii_lowercase()).collect();
    let wanted = |name: &str| only.is_empty() || only.iter().any(|text| name.contains(text));

    // Whatever can be refused is refused before the minutes of proving.
    let rule_files = if args.no_rules { Vec::new() } else { args.rules.files()? };
    let chosen = args.rules.choose(&rule_files);
    ensure!(paths.is_empty() || !chosen.is_empty(), "no rule matches --only");
    let pairs = match &args.diff[..] {
        _ if args.no_diffs => Vec::new(),
        [] => differences::generations(&archs),
        given => given.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect(),
    };
    let comparisons = differences::Comparisons::open(&pairs)?;
    let target = |&arch: &Arch| options::target(arch, *wave).unwrap_or(arch.into());
    let mut data = instructions::gather(archs.iter().map(target), &wanted)?;
    let count = |list: &Value, key: &str| -> usize {
        list.as_array().into_iter().flatten().filter_map(|item| item[key].as_array()).map(Vec::len).sum()
    };
    let opcodes = count(&data["archs"], "opcodes");
    let names =
        || archs.iter().flat_map(|&arch| waveproof_snapshots::isa(arch).opcodes()).map(|(_, opcode)| &opcode.name);
    let names_opcode =
        |text: &str| opcodes > 0 && (only.len() == 1 || names().any(|name| name.contains(&text.to_ascii_lowercase())));
    if let Some(text) = args.rules.unmatched(&chosen, names_opcode) {
        bail!("no instruction or rule matches --only {text}");
    }
    let output =
        files::claim_in(&args.out, ["index.html".into()])?.remove(0).replacing_only(MARK, "a report of waveproof")?;

    let entries = if chosen.is_empty() { Vec::new() } else { args.rules.prove(&chosen, None)? };
    ensure!(paths.is_empty() || !entries.is_empty(), waveproof_proofs::Error::NothingApplies);
    let summary = Summary { entries: &entries, rules: chosen.len() };
    data["rules"] = rules::gather(&chosen, &rule_files, &entries);
    data["totals"] = json!((!chosen.is_empty()).then(|| summary.to_string()));
    data["comparisons"] = comparisons.gather(&wanted, args.diff_timeout)?;
    data["version"] = json!(format!("waveproof {}", about::long_version()));
    data["only"] = json!(args.rules.only);

    output.write(page(&data).as_bytes())?;
    let (file, differences) =
        (args.out.join("index.html").display().to_string(), count(&data["comparisons"], "findings"));
    if json {
        let rules = summary.json()["summary"].take();
        files::print_json(&json!({"file": file, "opcodes": opcodes, "differences": differences, "summary": rules}))?;
    } else {
        let totals = data["totals"].as_str().unwrap_or_default();
        let rules = chosen.len();
        files::print(format!(
            "{totals}wrote {file} (opcodes: {opcodes}, differences: {differences}, rules: {rules})\n"
        ))?;
    }
    Ok(prove::outcome(&summary))
}
