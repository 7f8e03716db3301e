//! The static check for missing waits and wait states.
//!
//! ```
//! use waveproof::Arch;
//! use waveproof::hazards::{Options, check, fix};
//!
//! let code = "global_load_b32 v1, v0, s[0:1]\nv_add_f32 v2, v1, v1 ; too early\n";
//! let mut options = Options::default();
//! options.arch = Some(Arch::Rdna3);
//!
//! let report = check(code.as_bytes(), &options)?;
//! assert_eq!((report.findings[0].rule, report.findings[0].second.line), ("use-before-wait", Some(2)));
//! assert_eq!(fix(code.as_bytes(), &options)?, code.replace("v_add", "s_waitcnt vmcnt(0)\nv_add"));
//! # Ok::<(), waveproof::hazards::HazardError>(())
//! ```

pub(crate) mod input;
mod report;

use waveproof_encoding::codec;
pub use waveproof_program::hazards::Rigour;
use waveproof_program::hazards::{Checker, mend_text};
use waveproof_program::{Origin, ReadError};

use self::input::Unit;
pub use self::report::{Finding, Kind, Location, Report, Surplus, Unchecked};
use crate::assembly::AssemblyError;
use crate::{Arch, TargetError, WaveSize};

/// What to check for, and what the input does not say of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The architecture, if the input names none. Of a bundle, only the code for this one is checked.
    pub arch: Option<Arch>,
    /// The wave size, if the input does not show it.
    pub wave: Option<WaveSize>,
    /// Whether the code may run with XNACK on. An input whose target says `xnack+` does.
    pub xnack: bool,
    /// How much is reported.
    pub rigour: Rigour,
    /// Whether to list the waits and nops that are stronger than needed.
    pub surplus: bool,
}

/// Why an input cannot be checked or mended.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HazardError {
    /// Neither the input nor the options give an architecture.
    #[error("it does not name its chip, so an architecture must be given")]
    NoArch,
    /// The input is for other architectures than the one that was asked for.
    #[error("it is for {found}, not {wanted}")]
    OtherArch {
        /// What it has code for.
        found: String,
        /// What the options say.
        wanted: Arch,
    },
    /// Its chip or its wave size is not supported.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// A line does not assemble.
    #[error(transparent)]
    Assembly(#[from] AssemblyError),
    /// A code object or a bundle is damaged.
    #[error("{0}")]
    Object(String),
    /// It has no instruction.
    #[error("it has no code")]
    Empty,
    /// It cannot be mended, for this reason.
    #[error("it cannot be mended: {0}")]
    Unmendable(String),
}

impl From<ReadError> for HazardError {
    fn from(error: ReadError) -> Self {
        HazardError::Object(error.to_string())
    }
}

/// Checks every path through assembly, a listing, a code object or a bundle.
pub fn check(input: &[u8], options: &Options) -> Result<Report, HazardError> {
    let mut report = Report::default();
    input::read(input, options, &mut |unit: Unit<'_>| {
        let mut checker = Checker::new(unit.target, &unit.functions, unit.assume);
        let checked = checker.check();
        report.add(&unit, checked, if options.surplus { checker.surplus(|_| true) } else { Vec::new() });
        Ok(())
    })?;
    if report.instructions == 0 { Err(HazardError::Empty) } else { Ok(report) }
}

/// The assembly with the least waits and wait states put in that leave no finding. Comments and layout stay. A code
/// object is disassembled first, and so is a listing whose own lines cannot be mended.
pub fn fix(input: &[u8], options: &Options) -> Result<String, HazardError> {
    let mut mended = Vec::new();
    input::read(input, options, &mut |unit: Unit<'_>| {
        let own = unit.text.map(|text| mend_text(unit.target, text, unit.assume));
        let printed = || mend_text(unit.target, &unit.image.print(codec(unit.target)).text, unit.assume);
        let text = own.filter(|own| own.is_ok() || unit.image.origin == Origin::Text).unwrap_or_else(printed);
        if unit.functions.iter().any(|function| !function.instructions.is_empty()) {
            mended.push(text.map_err(|error| HazardError::Unmendable(error.to_string()))?);
        }
        Ok(())
    })?;
    match mended.len() {
        0 | 1 => mended.pop().ok_or(HazardError::Empty),
        count => Err(HazardError::Unmendable(format!("it has {count} code objects, and one text can hold only one"))),
    }
}
