//! The flags that say when two sequences are equal, which `equiv` and `optimize` share.

use anyhow::Result;
use waveproof_proofs::Comparison;
use waveproof_semantics::{Mode, Target};

use super::options;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Nan {
    /// NaNs must have the same bits.
    Exact,
    /// Any NaN equals any other, where both sides compute a float.
    Any,
}

#[derive(clap::Args)]
pub(super) struct TermsArgs {
    /// Float settings, such as `default` or `denorm32=flush,ieee=0`. The proof covers every value of the others.
    #[arg(long, value_name = "M")]
    mode: Vec<Mode>,
    /// The registers that matter afterwards, such as v1,s[2:3],scc,v0.l,v4[7:0] [default: all].
    #[arg(long, value_name = "REGS", value_delimiter = ',')]
    pub(super) live_out: Vec<String>,
    /// A condition that holds in every lane on entry, such as 'v1.u32 < 32'.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub(super) assume: Vec<String>,
    /// When two NaNs are equal [default: exact; with IR, as the IR says; with MIR, any].
    #[arg(long, value_enum)]
    nan: Option<Nan>,
    /// The two zeros are equal, where both sides compute a float.
    #[arg(long)]
    pub(super) nsz: bool,
}

impl TermsArgs {
    pub(super) fn mode(&self) -> Mode {
        options::mode(Mode::default(), &self.mode)
    }

    pub(super) fn any_nan(&self) -> Option<bool> {
        self.nan.map(|nan| nan == Nan::Any)
    }

    pub(super) fn comparison(&self, target: Target) -> Result<Comparison> {
        let mut comparison = Comparison::new(target, self.mode());
        (comparison.equality.any_nan, comparison.equality.any_zero) = (self.any_nan() == Some(true), self.nsz);
        self.live_out.iter().try_for_each(|register| comparison.live_out(register))?;
        self.assume.iter().try_for_each(|condition| comparison.assume(condition))?;
        Ok(comparison)
    }
}
