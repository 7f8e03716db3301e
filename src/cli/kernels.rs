//! `waveproof kernels`: what there is to run in a file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use waveproof::Outcome;
use waveproof::files::label;
use waveproof::launch::Listing;

use super::streams::{FILES, print_either};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  waveproof kernels saxpy.o\n  waveproof kernels libsolver.so --json")]
pub(super) struct Args {
    /// A code object, an offload bundle, or a host object, library or program with HIP code in it.
    file: PathBuf,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let listing = Listing::of(&FILES.read(&args.file)?).with_context(|| label(&args.file))?;
    print_either(json, || listing.json(), &listing).map(|()| Outcome::Success)
}
