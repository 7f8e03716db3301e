//! Which files a job reads and which it writes, by whatever names, so that none is both.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};

/// A file's device, and its number there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Identity(u64, u64);

/// What the user calls each file that is read; `None` for one that is written.
#[derive(Debug, Default)]
pub(super) struct Ledger(Mutex<BTreeMap<Identity, Option<String>>>);

impl Identity {
    pub(super) fn of(metadata: &Metadata) -> Identity {
        Identity(metadata.dev(), metadata.ino())
    }

    pub(super) fn of_stream(stream: impl AsFd) -> Option<Identity> {
        Some(Identity::of(&File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?))
    }
}

impl Ledger {
    pub(super) const fn new() -> Ledger {
        Ledger(Mutex::new(BTreeMap::new()))
    }

    pub(super) fn reads(&self, metadata: &Metadata, name: &str) -> Result<()> {
        let mut uses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match uses.entry(Identity::of(metadata)).or_insert_with(|| Some(name.to_owned())) {
            Some(_) => Ok(()),
            None => bail!("it is also an output of this command, and would be lost"),
        }
    }

    pub(super) fn writes(&self, metadata: &Metadata) -> Result<()> {
        let mut uses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match uses.entry(Identity::of(metadata)).or_insert(None) {
            Some(name) => bail!("it is also this command's input, {name}, and would be lost"),
            None => Ok(()),
        }
    }
}
