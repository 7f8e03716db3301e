//! The float fields of the MODE register, and the `--mode` notation for them.

use std::fmt;
use std::str::FromStr;

use crate::{Arch, Feature};

/// A named group of MODE bits, with the spellings of its values.
struct Setting {
    name: &'static str,
    mask: u32,
    values: &'static [(&'static str, u32)],
}

const ROUNDINGS: &[(&str, u32)] = &[("nearest-even", 0), ("up", 0x5555), ("down", 0xaaaa), ("zero", 0xffff)];
const DENORMALS: &[(&str, u32)] = &[("keep", !0), ("flush", 0), ("flush-in", 0xaaaa), ("flush-out", 0x5555)];
const KEEP_OR_FLUSH: &[(&str, u32)] = &[("keep", !0), ("flush", 0)];
const FLAG: &[(&str, u32)] = &[("0", 0), ("1", !0)];

/// Wider groups come first, so that printing prefers them.
const SETTINGS: &[Setting] = &[
    Setting { name: "round", mask: 0xf, values: ROUNDINGS },
    Setting { name: "round32", mask: 0x3, values: ROUNDINGS },
    Setting { name: "round16", mask: 0xc, values: ROUNDINGS },
    Setting { name: "denorm32", mask: 0x30, values: DENORMALS },
    Setting { name: "denorm32-in", mask: 0x10, values: KEEP_OR_FLUSH },
    Setting { name: "denorm32-out", mask: 0x20, values: KEEP_OR_FLUSH },
    Setting { name: "denorm16", mask: 0xc0, values: DENORMALS },
    Setting { name: "denorm16-in", mask: 0x40, values: KEEP_OR_FLUSH },
    Setting { name: "denorm16-out", mask: 0x80, values: KEEP_OR_FLUSH },
    Setting { name: "ieee", mask: Mode::IEEE, values: FLAG },
    Setting { name: "dx10-clamp", mask: Mode::DX10_CLAMP, values: FLAG },
    Setting { name: "fp16-overflow", mask: Mode::FP16_OVERFLOW, values: FLAG },
];

/// Values for some of the MODE register's float fields. The default names none.
///
/// ```
/// # use waveproof_semantics::Mode;
/// let mode: Mode = "default,denorm32=flush".parse()?;
/// assert_eq!(mode.register("gfx1201".parse().unwrap()), 0xc0);
/// # Ok::<(), waveproof_semantics::ModeError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    named: u32,
    bits: u32,
}

impl Mode {
    /// The bit that makes `clamp` turn a NaN into 0. RDNA4 lacks it.
    pub const DX10_CLAMP: u32 = 1 << 8;
    /// The bit that makes min and max quiet signalling NaNs. RDNA4 lacks it.
    pub const IEEE: u32 = 1 << 9;
    /// The bit that makes an overflowed f16 result the largest finite value.
    pub const FP16_OVERFLOW: u32 = 1 << 23;
    const FLOAT_BITS: u32 = 0xff | Self::DX10_CLAMP | Self::IEEE | Self::FP16_OVERFLOW;

    /// What `default` means: nearest-even, denormals kept, IEEE and DX10 clamp on, FP16 overflow off.
    pub const STANDARD: Mode = Mode { named: Self::FLOAT_BITS, bits: 0xf0 | Self::DX10_CLAMP | Self::IEEE };

    /// The bits of MODE that bear on float results on an architecture.
    #[doc(hidden)]
    pub fn float_bits(arch: Arch) -> u32 {
        if arch.has(Feature::IeeeMode) { Self::FLOAT_BITS } else { Self::FLOAT_BITS & !(Self::DX10_CLAMP | Self::IEEE) }
    }

    /// Names the float bits under `mask`, with the values that they have in `register`.
    pub fn from_register(register: u32, mask: u32) -> Mode {
        let named = mask & Self::FLOAT_BITS;
        Mode { named, bits: register & named }
    }

    /// The bits that are named.
    #[doc(hidden)]
    pub fn named_bits(self) -> u32 {
        self.named
    }

    /// This mode with whatever `later` names in its place.
    pub fn overridden_by(self, later: Mode) -> Mode {
        Mode { named: self.named | later.named, bits: self.bits & !later.named | later.bits }
    }

    /// The register for an execution: what is named, and the standard values for the rest.
    pub fn register(self, arch: Arch) -> u32 {
        self.full_register() & Self::float_bits(arch)
    }

    /// Like [`Mode::register`], on a chip that has every setting.
    #[doc(hidden)]
    pub fn full_register(self) -> u32 {
        Self::STANDARD.overridden_by(self).bits
    }
}

impl FromStr for Mode {
    type Err = ModeError;

    fn from_str(text: &str) -> Result<Mode, ModeError> {
        let mut mode = Mode::default();
        for item in text.to_ascii_lowercase().split(',').map(str::trim).filter(|item| !item.is_empty()) {
            if item == "default" {
                mode = Mode::STANDARD;
                continue;
            }
            let (name, value) = item.split_once('=').unwrap_or((item, ""));
            let name = name.trim().replace("64", "16");
            let Some(setting) = SETTINGS.iter().find(|setting| setting.name == name) else {
                let names: Vec<&str> = SETTINGS.iter().map(|setting| setting.name).collect();
                return Err(ModeError::UnknownSetting { name, known: names.join(", ") });
            };
            let Some(&(_, bits)) = setting.values.iter().find(|(spelling, _)| *spelling == value.trim()) else {
                let values: Vec<&str> = setting.values.iter().map(|(spelling, _)| *spelling).collect();
                return Err(ModeError::UnknownValue { name, value: value.to_owned(), known: values.join(", ") });
            };
            mode = mode.overridden_by(Mode::from_register(bits, setting.mask));
        }
        Ok(mode)
    }
}

impl fmt::Display for Mode {
    /// Prints the settings that are wholly named, in the notation that `from_str` reads.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.named;
        let mut items = Vec::new();
        for setting in SETTINGS {
            let value = setting.values.iter().find(|(_, bits)| (bits ^ self.bits) & setting.mask == 0);
            if let Some((spelling, _)) = value.filter(|_| left & setting.mask == setting.mask) {
                items.push(format!("{}={spelling}", setting.name));
                left &= !setting.mask;
            }
        }
        f.pad(&items.join(","))
    }
}

/// A `--mode` list that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModeError {
    /// No field has this name.
    #[error("`{name}` is not a mode setting; use default, {known}")]
    UnknownSetting {
        /// The name as given.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The field has no such value.
    #[error("`{name}` cannot be `{value}`; use {known}")]
    UnknownValue {
        /// The field.
        name: String,
        /// The value as given.
        value: String,
        /// The values that exist.
        known: String,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_items_win() {
        let mode: Mode = "round=up, default, round16=zero,denorm32-in=flush,ieee=0".parse().unwrap();
        assert_eq!(mode.full_register(), 0b01_1110_1100);
    }

    #[test]
    fn every_register_value_survives_printing() {
        for bits in 0..1 << 10 {
            let mode = Mode::from_register(bits, !0);
            assert_eq!(mode.to_string().parse(), Ok(mode));
        }
    }

    #[test]
    fn mistakes_are_named() {
        assert!(matches!("speed=1".parse::<Mode>(), Err(ModeError::UnknownSetting { name, .. }) if name == "speed"));
        assert!(matches!("round=odd".parse::<Mode>(), Err(ModeError::UnknownValue { value, .. }) if value == "odd"));
    }
}
