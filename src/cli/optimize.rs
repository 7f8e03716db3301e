//! `waveproof optimize`: cheaper assembly that is proved equal to the input.

use std::fmt::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use waveproof::Outcome;
use waveproof::files::{is_stdin, label};
use waveproof::optimizer::{Optimized, Optimizer};
use waveproof::proofs::{Equivalence, Platform, RuleSet, Terms};

use super::options::TargetArgs;
use super::proving;
use super::streams::{FILES, print, print_json};
use super::terms::TermsArgs;

#[derive(clap::Args)]
#[command(mut_arg("wave", |arg| arg.help("Lanes in a wave [default: what the code shows, or else both]")))]
#[command(mut_arg("nan", |arg| arg.help("When two NaNs are equal [default: exact]")))]
pub(super) struct Args {
    /// The assembly, or - for standard input.
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    terms: TermsArgs,
    /// A rule file, or a folder of *.rules files, to use besides the built-in library.
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// The time for the search, and again for all the proofs. What is not reached by then stays as it is.
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = proving::seconds)]
    timeout: Duration,
}

fn summary(result: &Optimized, all_live: bool) -> Result<String> {
    let mut text = String::new();
    if let Some(reason) = &result.reason {
        writeln!(text, "unchanged ({}): {reason}", result.before)?;
        if all_live {
            writeln!(text, "  note: every register is live, temporaries too; --live-out names those that matter")?;
        }
    } else {
        let steps = if result.proofs > 1 { format!(" in {} steps", result.proofs) } else { String::new() };
        writeln!(text, "proved{steps}: {} -> {}", result.before, result.after)?;
        let none = "none; only dead code, copies, constants and encodings changed";
        writeln!(text, "  rules: {}", if result.rules.is_empty() { none.into() } else { result.rules.join(", ") })?;
    }
    result.notes.iter().try_for_each(|note| writeln!(text, "  note: {note}"))?;
    Ok(text)
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let (platform, terms) = (Platform::new(args.target.arch, args.target.wave)?, Terms::from(args.terms));
    if is_stdin(&args.file) && args.rules.iter().any(|path| is_stdin(path)) {
        bail!("the assembly and the rules cannot both come from standard input");
    }
    let optimizer = Optimizer::new().with_rule_set(RuleSet::read_additional(&FILES, &args.rules)?);
    let (text, all_live) = (FILES.read_text(&args.file)?, terms.live_out.is_empty());
    proving::warn_about_z3();
    let terms = Equivalence::new(platform).terms(terms).timeout(args.timeout);
    let (target, result) = optimizer.optimize_file(&terms, &label(&args.file), &text)?;
    if json {
        let (arch, wave) = (target.arch().name(), target.wave().lanes());
        let mut document = json!({"arch": arch, "wave": wave, "changed": result.reason.is_none()});
        if let (Some(keys), serde_json::Value::Object(more)) = (document.as_object_mut(), json!(result)) {
            keys.extend(more);
        }
        print_json(&document)?;
    } else {
        print(&result.assembly)?;
        eprint!("{}", summary(&result, all_live)?);
    }
    Ok(Outcome::Success)
}
