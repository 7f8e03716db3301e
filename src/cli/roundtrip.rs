//! `waveproof roundtrip`: proves the encoder and the decoder.

use std::time::Duration;

use anyhow::Result;
use waveproof::Outcome;
use waveproof::audit::RoundTrips;

use super::options::AnyArch;
use super::streams::print_either;

#[derive(clap::Args)]
pub(super) struct Args {
    /// An architecture such as rdna3 or cdna2, an LLVM name such as gfx1100, or bifrost.
    #[arg(long, value_name = "A")]
    arch: AnyArch,
    /// The time limit of each query.
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let time = Duration::from_secs(args.timeout.into());
    let trips = match args.arch {
        AnyArch::Amd(arch) => RoundTrips::of(arch, time),
        AnyArch::Bifrost => RoundTrips::of_bifrost(time),
    };
    print_either(json, || trips.json(), &trips)?;
    Ok((&trips).into())
}
