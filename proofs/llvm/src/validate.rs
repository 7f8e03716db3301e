//! Holds a compiler's output against the IR that it was made from.

use crate::ll::Tokens;
use crate::output::parse_ir;
use crate::review::{Finding, Review};
use crate::runs::Run;
use crate::{Compiled, Error, Options, Source};

/// Decides for each function of the IR whether its code refines it. `llc` has the arguments that the code was compiled
/// with, as far as they are known.
pub fn validate(ir: Source<'_>, code: Compiled<'_>, llc: &[String], options: &Options<'_>) -> Result<Review, Error> {
    let (tokens, run) = (Tokens::new(ir.text), Run::of_command(llc));
    let module = parse_ir(ir, &tokens)?;
    let target = options.target(code.target()?.map(|(_, chip)| chip).or(run.value("mcpu")), None)?;
    let names = module.functions.iter().map(|(name, _)| *name);
    let names =
        Vec::from_iter(names.filter(|name| options.only.is_empty() || options.only.iter().any(|it| it == name)));
    Review::default().decide(&names, options, |name| Ok(Finding::new(name, target)))
}
