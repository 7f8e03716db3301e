//! The flags that say when two sequences are equal, which `equiv` and `optimize` share.

use waveproof::Mode;
use waveproof::proofs::Terms;

use super::options;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Nan {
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
    live_out: Vec<String>,
    /// A condition that holds in every lane on entry, such as 'v1.u32 < 32'.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// When two NaNs are equal [default: exact; with IR, as the IR says; with MIR, any].
    #[arg(long, value_enum)]
    nan: Option<Nan>,
    /// The two zeros are equal, where both sides compute a float.
    #[arg(long)]
    nsz: bool,
    /// Compare VGPRs only in the lanes that are active at the end.
    #[arg(long)]
    active_lanes: bool,
    /// Assume that no lane touches memory that another lane writes.
    #[arg(long)]
    no_races: bool,
    /// Compare only the results: not waits, wait states, coherence bits or cache operations.
    #[arg(long)]
    ignore_hazards: bool,
}

impl From<TermsArgs> for Terms {
    fn from(args: TermsArgs) -> Terms {
        let mut terms = Terms::default();
        (terms.mode, terms.live_out) = (options::mode(Mode::default(), &args.mode), args.live_out);
        (terms.any_nan, terms.any_zero) = (args.nan.map(|nan| nan == Nan::Any), args.nsz);
        (terms.assumptions, terms.active_lanes, terms.no_races) = (args.assume, args.active_lanes, args.no_races);
        terms.ignore_hazards = args.ignore_hazards;
        terms
    }
}
