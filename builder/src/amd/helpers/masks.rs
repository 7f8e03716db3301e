//! Operations on lane masks, which are the `_b32` or the `_b64` instruction by the wave size and set SCC as it does.

use waveproof_semantics::WaveSize;

use crate::amd::class::{Lanes, S, WaveValue};
use crate::amd::kind::Plain;
use crate::amd::operand::Raw;
use crate::amd::{Builder, In, Inst, Out};

/// The names are CDNA's, which RDNA knows as aliases.
macro_rules! operations {
    ($($(#[$doc:meta])* $method:ident($($source:ident),*) -> $class:ty = $name:literal;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method<D: Out<$class>>(&self, dst: D $(, $source: impl In<WaveValue>)*) -> Inst<'_, Plain, D::Result> {
            self.by_wave([concat!($name, "_b32"), concat!($name, "_b64")], &[dst.place() $(, $source.raw())*]).typed()
        }
    )*};
}

impl Builder {
    #[track_caller]
    fn by_wave(&self, names: [&'static str; 2], arguments: &[Raw]) -> crate::amd::inst::Emitted<'_> {
        self.emit(names[usize::from(self.target().wave() == WaveSize::W64)], arguments)
    }

    operations! {
        /// `a & b`
        mask_and(a, b) -> Lanes = "s_and";
        /// `a | b`
        mask_or(a, b) -> Lanes = "s_or";
        /// `a ^ b`
        mask_xor(a, b) -> Lanes = "s_xor";
        /// `a & !b`
        mask_and_not(a, b) -> Lanes = "s_andn2";
        /// `a | !b`
        mask_or_not(a, b) -> Lanes = "s_orn2";
        /// `!(a & b)`
        mask_nand(a, b) -> Lanes = "s_nand";
        /// `!(a | b)`
        mask_nor(a, b) -> Lanes = "s_nor";
        /// `!(a ^ b)`
        mask_xnor(a, b) -> Lanes = "s_xnor";
        /// `!a`
        mask_not(a) -> Lanes = "s_not";
        /// `a` if SCC is set, and otherwise `b`.
        mask_select(a, b) -> Lanes = "s_cselect";
        /// Every quad of which `a` has a lane.
        mask_whole_quads(a) -> Lanes = "s_wqm";
        /// Saves EXEC, and then makes it `a & EXEC`.
        mask_and_saveexec(a) -> Lanes = "s_and_saveexec";
        /// Saves EXEC, and then makes it `a | EXEC`.
        mask_or_saveexec(a) -> Lanes = "s_or_saveexec";
        /// Saves EXEC, and then makes it `a ^ EXEC`.
        mask_xor_saveexec(a) -> Lanes = "s_xor_saveexec";
        /// Saves EXEC, and then makes it `a & !EXEC`.
        mask_and_not_saveexec(a) -> Lanes = "s_andn2_saveexec";
        /// The number of lanes in `a`.
        mask_count(a) -> S<1> = "s_bcnt1_i32";
        /// The first lane in `a`, or -1.
        mask_first(a) -> S<1> = "s_ff1_i32";
    }
}
