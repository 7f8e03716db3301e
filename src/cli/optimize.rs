//! `waveproof optimize`: cheaper assembly that is proved equal to the input.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use waveproof_proofs::optimize::{Optimized, Optimizer};
use waveproof_proofs::{Prover, rules};

use super::options::{self, TargetArgs};
use super::terms::TermsArgs;
use super::{Outcome, files, prove, proving};

#[derive(clap::Args)]
#[command(mut_arg("wave", |arg| arg.help("Lanes in a wave [default: what the code shows, or else both]")))]
#[command(mut_arg("nan", |arg| arg.help("When two NaNs are equal [default: exact]")))]
pub(super) struct Args {
    /// The assembly, or - for standard input [default: -].
    file: Option<PathBuf>,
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
    let (platform, file, stdin) =
        (options::platform(args.target.arch, args.target.wave)?, args.file.as_deref(), Path::new("-"));
    if file.is_none_or(|file| file == stdin) && args.rules.iter().any(|path| path == stdin) {
        bail!("the assembly and the rules cannot both come from standard input");
    }
    let mut own = Vec::new();
    args.rules.iter().try_for_each(|path| prove::read_rules(path, &mut own))?;
    let text = files::read_text(file)?;
    let all = [&own[..], &rules::library()?].concat();
    proving::warn_about_z3();
    let (target, result) = platform.optimize(&text, |target, parts| {
        let (terms, optimizer, mut prover) =
            (args.terms.comparison(target)?, Optimizer::new(target, &all)?, Prover::default());
        prover.timeout = args.timeout / parts;
        let mut result = optimizer.optimize(&prover, &terms, &files::label(file), &text)?;
        let unused = own.iter().filter(|rule| !optimizer.uses(&rule.name));
        result.notes.extend(unused.map(|rule| format!("rule `{}` gives no rewrite on {target}", rule.name)));
        anyhow::Ok(result)
    })?;
    if json {
        let (arch, wave) = (target.arch().name(), target.wave().lanes());
        let mut document = json!({"arch": arch, "wave": wave, "changed": result.reason.is_none()});
        if let (Some(keys), serde_json::Value::Object(more)) = (document.as_object_mut(), json!(result)) {
            keys.extend(more);
        }
        files::print_json(&document)?;
    } else {
        files::print(&result.assembly)?;
        eprint!("{}", summary(&result, args.terms.live_out.is_empty())?);
    }
    Ok(Outcome::Success)
}
