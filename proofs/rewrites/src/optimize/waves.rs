//! Optimizes code whose user may not have chosen a wave size.

use waveproof_encoding::codec;
use waveproof_program::Assembler;
use waveproof_prover::{Error, Platform, Prover, Terms};
use waveproof_semantics::Target;

use super::{Optimized, Optimizer};
use crate::rules::{Rule, library};

/// Optimizes a text with the library and some more rules. The result is right on each target that the text may be
/// for, and comes with the first of those.
pub fn optimize(
    (platform, terms): (Platform, &Terms),
    prover: &Prover,
    own: &[Rule],
    (file, text): (&str, &str),
) -> Result<(Target, Optimized), Error> {
    let ((target, other), rules, mut prover) =
        (platform.targets([text; 2])?, [own, &library()?].concat(), prover.clone());
    prover.timeout /= 1 + u32::from(other.is_some());
    let on = |target: Target| {
        let (comparison, optimizer) = (terms.comparison(target)?, Optimizer::new(target, &rules)?);
        let mut result = optimizer.optimize(&prover, &comparison, file, text)?;
        let unused = own.iter().filter(|rule| !optimizer.uses(&rule.name));
        result.notes.extend(unused.map(|rule| format!("rule `{}` gives no rewrite on {target}", rule.name)));
        Ok::<_, Error>(result)
    };
    let result = on(target)?;
    // A result that assembles only in wave32 cannot be taken for wave64 code.
    let assembles =
        |&wide: &Target| Assembler::new(codec(wide)).with_exits().assemble(&result.assembly).errors().next().is_none();
    let wide = other.filter(|_| result.reason.is_none()).filter(assembles).and_then(|wide| on(wide).ok());
    if wide.is_none_or(|wide| wide.assembly == result.assembly) {
        return Ok((target, result));
    }
    let (assembly, before) = (text.to_owned(), result.before);
    let reason = Some("the cheapest code depends on the wave size, which the input does not show; give --wave".into());
    Ok((target, Optimized { assembly, before, after: before, reason, ..Optimized::default() }))
}
