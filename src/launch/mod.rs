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
//! job.device.launch(&kernel, &job.launch)?;
//! assert!(job.check().iter().all(|check| check.matches()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod check;
mod element;
mod file;
mod findings;

use std::path::{Path, PathBuf};

use anyhow::Context;

use self::arguments::{Arguments, Placed};
pub use self::check::Check;
use self::file::Contents;
pub use self::findings::finding_json;
use crate::emulator::{Device, Kernel, Launch, Module};
use crate::files::{Files, label};
use crate::{Arch, Error};

/// A launch file that has been read.
pub struct LaunchFile {
    name: String,
    /// Where the files that it names are.
    folder: PathBuf,
    contents: Contents,
}

/// A launch whose buffers are on a device.
pub struct Job {
    /// The device.
    pub device: Device<'static>,
    /// The grid and the arguments.
    pub launch: Launch,
    buffers: Vec<Placed>,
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
        let wanted = self.contents.mcpu.as_deref().map(str::parse::<Arch>).transpose().map_err(Error::new)?;
        let module = match (arch, wanted) {
            (Some(arch), _) => Module::load_for(object, arch),
            // The target comes from the code, so one launch file serves every target.
            (None, Some(arch)) => Module::load(object).or_else(|_| Module::load_for(object, arch)),
            (None, None) => Module::load(object),
        };
        let module = module.map_err(Error::new)?;
        match (&self.contents.kernel, module.kernels()) {
            (Some(name), _) => module.kernel(name).cloned().map_err(Error::new),
            (None, [only]) => Ok(only.clone()),
            (None, all) => Err(Error::new(format!("it has {} kernels, and the launch file names none", all.len()))),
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
        Ok(Job { device: arguments.device, launch, buffers: arguments.buffers })
    }
}

impl Job {
    /// Each buffer's name, such as `arg2` or `arg2.1` for a field of a struct, with what it holds now.
    pub fn buffers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.buffers.iter().map(|placed| (placed.name.as_str(), self.device.read(placed.buffer)))
    }

    /// How each buffer that has an `expected` file compares with it.
    pub fn check(&self) -> Vec<Check> {
        self.buffers.iter().filter_map(|placed| Check::of(placed, self.device.read(placed.buffer))).collect()
    }
}
