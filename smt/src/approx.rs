//! What a proof may assume about an approximate function: its special cases, its sign and its error bound.

use waveproof_semantics::ir::{Approx, FloatFormat, mask};

use crate::float::Float;
use crate::functions::{Function, Functions};
use crate::term::Term;

/// Whether the manuals allow `result` for an argument. Without a stated bound, only the emulator's result counts.
///
/// This is for counterexamples, so it errs on the side of refusing; what proofs assume is a little wider.
pub fn within_bound(function: Approx, format: FloatFormat, args: &[u64], result: u64) -> bool {
    let emulated = function.emulate(format, args);
    let Some(bound) = function.error_bound(format).filter(|_| result != emulated) else { return result == emulated };
    let (x, given) = (format.to_f64(args[0]), format.to_f64(result));
    let exact = FloatFormat::F64.to_f64(function.emulate(FloatFormat::F64, &[x.to_bits()]));
    let special = x == 0.0 || !x.is_finite() || !exact.is_finite() || exact == 0.0;
    // Of two units in the last place that meet at a power of two, take the smaller.
    let smaller = (emulated & !format.sign_bit()).min(result & !format.sign_bit()).saturating_sub(1);
    let at = smaller + u64::from(given.abs() <= exact.abs() || result & mask(format.fraction_bits()) as u64 != 0);
    let unit = format.to_f64(at + 1) - format.to_f64(at);
    let margin = if format == FloatFormat::F64 { 2.0 } else { 1e-6 };
    let same_sign = (result ^ emulated) & format.sign_bit() == 0;
    !special && same_sign && given.is_finite() && unit.is_finite() && (given - exact).abs() <= (bound - margin) * unit
}

impl<'t> Functions<'t> {
    /// The variable for a result, with its axiom among the facts.
    pub(crate) fn approximate(&mut self, function: Approx, format: FloatFormat, args: &[Term<'t>]) -> Term<'t> {
        let tag = if function == Approx::Mac { args[3].constant().unwrap_or(0) } else { 0 };
        let result = self.apply(Function::Approx(function, format, tag), args, format.width());
        if function != Approx::Mac {
            let axiom = self.axiom(function, format, args[0], result);
            self.facts.push(axiom);
        }
        result
    }

    fn axiom(&mut self, function: Approx, format: FloatFormat, x: Term<'t>, result: Term<'t>) -> Term<'t> {
        let (x, result) = (Float::new(format.into(), x), Float::new(format.into(), result));
        let nearest = self.terms.int(2, 0);
        let reference = match (function, x.bits.constant()) {
            (_, Some(bits)) => Some(x.bits.like(function.emulate(format, &[bits as u64]).into())),
            (Approx::Rcp, _) => Some(self.divide(Float::new(x.format, x.bits.like(x.format.one())), x, nearest)),
            (Approx::Sqrt, _) => Some(self.square_root(x, nearest)),
            _ => None,
        };
        let mut ordinary = match function {
            Approx::Rcp => result.sign.equals(x.sign) & !result.nan(),
            Approx::Rsq | Approx::Sqrt | Approx::Exp2 => !result.sign & !result.nan(),
            Approx::Log2 => !result.nan(),
            Approx::Sin | Approx::Cos | Approx::Tanh | Approx::Mac => self.terms.truth(true),
        };
        if let (Some(reference), Some(bound)) = (reference, function.error_bound(format)) {
            // The reference is itself rounded, and steps are half as long below a power of two.
            let (reference, steps) = (Float::new(x.format, reference), (bound + 0.5).floor() as u128);
            let (at, to) = (reference.magnitude, result.magnitude);
            let near_power = reference.fraction().under(steps + 1);
            let down = (at - to).under(steps + 1) | near_power & (at - to).under(2 * steps + 1);
            let same_sign = result.sign.equals(reference.sign) | reference.zero();
            ordinary = ordinary & same_sign & to.below(at).select(down, (to - at).under(steps + 1));
        }
        let mut axiom = ordinary;
        if matches!(function, Approx::Rsq | Approx::Sqrt | Approx::Log2) {
            axiom = x.sign.select(result.bits.equals(x.default_nan()), axiom);
        }
        for special in [0, format.sign_bit(), format.infinity(), format.sign_bit() | format.infinity()] {
            axiom =
                x.bits.is(special.into()).select(result.bits.is(function.emulate(format, &[special]).into()), axiom);
        }
        x.nan().select(result.bits.equals(x.propagate(x.bits)), axiom)
    }
}
