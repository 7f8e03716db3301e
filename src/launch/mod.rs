//! Launch files: a kernel's grid and arguments as JSON, with the buffers that it should leave. `docs/running.md` has
//! the format.
//!
//! ```no_run
//! use std::path::Path;
//!
//! use waveproof::files::Files;
//! use waveproof::launch::LaunchFile;
//!
//! let files = Files::new();
//! let file = LaunchFile::read(&files, Path::new("launch.json"))?;
//! let kernel = file.kernel(&files.read(Path::new("saxpy.o"))?, None)?;
//! let mut job = file.prepare(&files)?;
//! job.run(&kernel, |device, launch| device.launch(&kernel, launch))?;
//! assert!(job.check().iter().all(|check| check.matches()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod check;
mod element;
mod file;
mod findings;
mod job;
mod listing;
mod profile;

use std::path::{Path, PathBuf};

use anyhow::Context;

use self::arguments::Arguments;
pub use self::check::{Check, Writer};
use self::file::Contents;
pub use self::findings::{finding_json, site_json};
pub use self::job::Job;
pub use self::listing::Listing;
pub use self::profile::{profile_json, profile_text};
use crate::emulator::{Device, Kernel, LoadError, Module};
use crate::files::{Files, label};
use crate::{Arch, Error};

/// A launch file that has been read.
pub struct LaunchFile {
    name: String,
    /// Where the files that it names are.
    folder: PathBuf,
    contents: Contents,
}

impl LaunchFile {
    /// Reads one. The files that it names are in its folder.
    pub fn read(files: &Files, path: &Path) -> Result<LaunchFile, Error> {
        let folder = path.parent().map(Path::to_owned).unwrap_or_default();
        Ok(LaunchFile { folder, ..LaunchFile::parse(&label(path), &files.read_text(path)?)? })
    }

    /// Reads a text, which messages call `name`. The files that it names are in the current folder.
    pub fn parse(name: &str, text: &str) -> Result<LaunchFile, Error> {
        Ok(LaunchFile { name: name.to_owned(), folder: PathBuf::new(), contents: Contents::parse(name, text)? })
    }

    /// The keys that have no meaning, which may be misspelt ones.
    pub fn unknown_keys(&self) -> impl Iterator<Item = &str> {
        self.contents.unknown_keys()
    }

    /// Its kernel in a code object or a bundle. From a bundle, that is the code for `arch`, or else for its `mcpu`.
    pub fn kernel(&self, object: &[u8], arch: Option<Arch>) -> Result<Kernel, Error> {
        self.kernel_for_chip(object, arch.map(Arch::name))
    }

    /// Like [`LaunchFile::kernel`], but takes the name of a chip too, as [`Module::load_for_chip`] does.
    pub fn kernel_for_chip(&self, object: &[u8], chip: Option<&str>) -> Result<Kernel, Error> {
        let mcpu = self.contents.mcpu.as_deref();
        let wanted = mcpu.map(str::parse::<Arch>).transpose().map_err(Error::new)?;
        let module = match (chip, mcpu) {
            // Of an architecture's chips, the file's is the one that is meant.
            (Some(chip), Some(mcpu)) if wanted.is_some_and(|arch| arch.name() == chip) => {
                Module::load_for_chip(object, mcpu)
            }
            (Some(chip), _) => Module::load_for_chip(object, chip),
            // If the code is for one other architecture, that counts, so one launch file serves every target.
            (None, Some(mcpu)) => Module::load_for_chip(object, mcpu).or_else(|error| match error {
                LoadError::Architecture { .. } => Module::load(object).map_err(|_| error),
                _ => Err(error),
            }),
            (None, None) => Module::load(object),
        };
        let module = module.map_err(Error::new)?;
        match (&self.contents.kernel, module.kernels()) {
            (Some(name), _) => module.kernel(name).cloned().map_err(Error::new),
            (None, [only]) => Ok(only.clone()),
            (None, all) => Err(Error::new(format!(
                "it has {} kernels, and the launch file names none; `waveproof kernels` lists them",
                all.len()
            ))),
        }
    }

    /// Reads the files that it names, and puts its buffers on a new device.
    pub fn prepare(&self, files: &Files) -> Result<Job, Error> {
        self.prepare_with(&|name| files.read(&self.folder.join(name)))
    }

    /// Like [`LaunchFile::prepare`], where `read` gives the bytes for each name of a file.
    pub fn prepare_with(&self, read: &dyn Fn(&Path) -> Result<Vec<u8>, Error>) -> Result<Job, Error> {
        let mut arguments = Arguments { read, device: Device::new(), buffers: Vec::new() };
        let launch = arguments.launch(&self.contents).with_context(|| self.name.clone())?;
        // The inputs are kept for a second run, which only a difference calls for.
        if arguments.buffers.iter().all(|placed| placed.expected.is_none()) {
            arguments.buffers.iter_mut().for_each(|placed| placed.input = None);
        }
        Ok(Job { device: arguments.device, launch, buffers: arguments.buffers })
    }
}
