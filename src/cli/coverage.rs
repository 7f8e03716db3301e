//! `waveproof coverage`: how many opcodes have a meaning, where it comes from and what stands behind it.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};
use waveproof::catalog::{Coverage, Evidence, coverage};
use waveproof::{Arch, Outcome};
use waveproof_semantics::definition::Origin;

use super::streams::{print, print_json};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only this architecture, with the names of what is out of scope.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
}

fn backed_by(coverage: &Coverage, kind: Evidence) -> usize {
    coverage.by_evidence.get(&kind).copied().unwrap_or(0)
}

fn document(coverage: &Coverage) -> Value {
    let Coverage { opcodes, defined, out_of_scope, missing, by_origin, reasons, .. } = coverage;
    let by_evidence: Value = Evidence::ALL.iter().map(|&kind| (kind.name(), backed_by(coverage, kind))).collect();
    json!({
        "opcodes": opcodes, "defined": defined, "out_of_scope": out_of_scope, "missing": missing,
        "by_origin": by_origin, "by_evidence": by_evidence, "reasons": reasons,
    })
}

fn describe(text: &mut String, arch: Arch, coverage: &Coverage, with_names: bool) -> std::fmt::Result {
    let share = |count: usize| {
        format!("{count:>5} of {} ({:4.1}%)", coverage.opcodes, 100.0 * count as f64 / coverage.opcodes as f64)
    };
    writeln!(text, "{arch}\n  {} defined", share(coverage.defined))?;
    for origin in Origin::ALL {
        writeln!(text, "    {:>5} {origin}", coverage.by_origin.get(origin.name()).unwrap_or(&0))?;
    }
    for &kind in Evidence::ALL {
        writeln!(text, "  {} backed by {kind}", share(backed_by(coverage, kind)))?;
    }
    writeln!(text, "  {} out of scope", share(coverage.out_of_scope))?;
    for (reason, names) in &coverage.reasons {
        writeln!(text, "    {:>5} {reason}", names.len())?;
        if with_names {
            names.chunks(4).try_for_each(|row| writeln!(text, "            {}", row.join(" ")))?;
        }
    }
    writeln!(text, "  {} missing", share(coverage.missing.len()))?;
    coverage.missing.iter().try_for_each(|name| writeln!(text, "          {name}"))
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let archs = Arch::ALL.iter().filter(|&&arch| args.arch.is_none_or(|wanted| wanted == arch));
    let all: Vec<(Arch, Coverage)> = archs.map(|&arch| (arch, coverage(arch))).collect();
    if json {
        print_json(&all.iter().map(|(arch, coverage)| (arch.name(), document(coverage))).collect::<Value>())?;
    } else {
        let mut text = String::new();
        all.iter().try_for_each(|(arch, coverage)| describe(&mut text, *arch, coverage, args.arch.is_some()))?;
        print(text)?;
    }
    Ok(if all.iter().all(|(_, coverage)| coverage.missing.is_empty()) { Outcome::Success } else { Outcome::Differs })
}
