//! Typed instruction builders, generated from the same tables as the assembler.
//!
//! Each architecture has a cargo feature, and a module with its `Builder`. `amd` has what AMD's share.

#[cfg(feature = "amd")]
pub mod amd;
mod error;
mod sequence;

pub use error::{Error, ErrorKind};
pub use sequence::{Cursor, Position};

/// What a builder in another crate is made of.
#[doc(hidden)]
pub mod internals {
    pub use crate::error::Caller;
    pub use crate::sequence::Sequence;
}

/// A module with the builder of one of AMD's architectures.
macro_rules! architecture {
    ($module:ident, $feature:literal, $arch:ident, $name:literal $(, $wave64:ident)?) => {
        #[cfg(feature = $feature)]
        #[doc = concat!("The builder for ", $name, ".")]
        pub mod $module {
            use waveproof_semantics::Arch;

            use crate::amd::generated::*;

            #[doc = concat!("Builds ", $name, " code. What every architecture has comes from [`crate::amd::Builder`].")]
            #[derive(Debug)]
            pub struct Builder(crate::amd::Builder);

            impl Builder {
                /// An empty builder for the usual wave size: 32 where the chip has it, or else 64.
                pub fn new() -> Self {
                    Builder(crate::amd::Builder::new(Arch::$arch))
                }

                $(
                    /// An empty builder for waves of 64 lanes.
                    pub fn $wave64() -> Self {
                        let target = waveproof_semantics::Target::new(Arch::$arch, waveproof_semantics::WaveSize::W64);
                        Builder(crate::amd::Builder::new(target.expect("RDNA has both wave sizes")))
                    }
                )?
            }

            impl Default for Builder {
                fn default() -> Self {
                    Builder::new()
                }
            }

            impl std::ops::Deref for Builder {
                type Target = crate::amd::Builder;

                fn deref(&self) -> &crate::amd::Builder {
                    &self.0
                }
            }

            include!(concat!(env!("OUT_DIR"), "/", stringify!($module), ".rs"));
        }
    };
}

architecture!(rdna3, "rdna3", Rdna3, "RDNA3", wave64);
architecture!(rdna3_5, "rdna3-5", Rdna35, "RDNA3.5", wave64);
architecture!(rdna4, "rdna4", Rdna4, "RDNA4", wave64);
architecture!(cdna3, "cdna3", Cdna3, "CDNA3");
architecture!(cdna4, "cdna4", Cdna4, "CDNA4");
architecture!(gcn5, "gcn5", Gcn5, "GCN5");
architecture!(gfx906, "gfx906", Gfx906, "Vega 7nm");
architecture!(cdna1, "cdna1", Cdna1, "CDNA1");
architecture!(cdna2, "cdna2", Cdna2, "CDNA2");
architecture!(rdna1, "rdna1", Rdna1, "RDNA1", wave64);
architecture!(rdna2, "rdna2", Rdna2, "RDNA2", wave64);
architecture!(cdna5, "cdna5", Cdna5, "CDNA5");
