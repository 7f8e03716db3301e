//! `waveproof optimize`: cheaper assembly that is proved equal to the input.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use waveproof_proofs::optimize::{Optimized, Optimizer};
use waveproof_proofs::{Comparison, Prover, rules};
use waveproof_semantics::Mode;

use super::options::{self, TargetArgs};
use super::{Outcome, files, prove, proving};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The assembly, or - for standard input [default: -].
    file: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
    /// Float settings, such as `default` or `denorm32=flush,ieee=0`. The result is right for every value of the others.
    #[arg(long, value_name = "M")]
    mode: Vec<Mode>,
    /// The registers that matter afterwards, such as v1,s[2:3],scc [default: all].
    #[arg(long, value_name = "REGS", value_delimiter = ',')]
    live_out: Vec<String>,
    /// A condition that holds in every lane on entry, such as 'v1.u32 < 32'.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// With `any`, a float result that is a NaN may become another NaN.
    #[arg(long, value_parser = ["exact", "any"], default_value = "exact")]
    nan: String,
    /// A float result that is a zero may become the other zero.
    #[arg(long)]
    nsz: bool,
    /// A rule file, or a folder of *.rules files, to use besides the built-in library.
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// The time for all the proofs; a rewrite that is not proved by then is left out.
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = proving::seconds)]
    timeout: Duration,
}

impl Args {
    fn terms(&self) -> Result<Comparison> {
        let mode = options::mode(Mode::default(), &self.mode);
        let mut terms = Comparison::new(self.target.target()?, mode);
        (terms.equality.any_nan, terms.equality.any_zero) = (self.nan == "any", self.nsz);
        self.live_out.iter().try_for_each(|register| terms.live_out(register))?;
        self.assume.iter().try_for_each(|condition| terms.assume(condition))?;
        Ok(terms)
    }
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
    let (terms, file, stdin) = (args.terms()?, args.file.as_deref(), Path::new("-"));
    if file.is_none_or(|file| file == stdin) && args.rules.iter().any(|path| path == stdin) {
        bail!("the assembly and the rules cannot both come from standard input");
    }
    let mut own = Vec::new();
    args.rules.iter().try_for_each(|path| prove::read_rules(path, 0, &mut own))?;
    let text = files::read_text(file)?;
    let optimizer = Optimizer::new(terms.target, &[&own[..], &rules::library()?].concat())?;
    let mut prover = Prover::default();
    prover.timeout = args.timeout;
    proving::warn_about_z3();
    let mut result = optimizer.optimize(&prover, &terms, &files::label(file), &text)?;
    let unused = own.iter().filter(|rule| !optimizer.uses(&rule.name));
    result.notes.extend(unused.map(|rule| format!("rule `{}` gives no rewrite on {}", rule.name, terms.target)));
    if json {
        let (arch, wave) = (terms.target.arch().name(), terms.target.wave().lanes());
        let mut document = json!({"arch": arch, "wave": wave, "changed": result.reason.is_none()});
        if let (Some(keys), serde_json::Value::Object(more)) = (document.as_object_mut(), json!(result)) {
            keys.extend(more);
        }
        files::print_json(&document)?;
    } else {
        files::print(&result.assembly)?;
        // Nothing can be done about a closed standard error.
        _ = std::io::stderr().write_all(summary(&result, args.live_out.is_empty())?.as_bytes());
    }
    Ok(Outcome::Success)
}
