//! Functions whose results the manuals only bound, and the results that the emulator gives for them.

use super::softfloat;
use super::{FloatFormat, Rounding};

/// An approximate function. All take `(x, rm)` but [`Approx::Mac`].
///
/// The hardware's result may depend on the rounding mode, so that is an argument; the emulator's does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Approx {
    /// `1 / x`. The emulator rounds it correctly.
    Rcp,
    /// `1 / sqrt(x)`. The emulator computes it in binary64 and rounds to nearest, as it does those below.
    Rsq,
    /// The square root. The emulator rounds it correctly.
    Sqrt,
    /// `2^x`.
    Exp2,
    /// The base 2 logarithm.
    Log2,
    /// The sine of `x` whole turns.
    Sin,
    /// The cosine of `x` whole turns.
    Cos,
    /// The hyperbolic tangent.
    Tanh,
    /// `(x, y, sum, tag, rm)`: one step of a float dot or matrix product, which the emulator takes as a fused
    /// `x * y + sum`. The manuals give no bound. The constant `b64` tag names the instruction and the step, so
    /// that nothing follows about one product from another.
    Mac,
}

impl Approx {
    /// The manuals' bound on the error, in units in the last place, where they give one.
    pub fn error_bound(self, format: FloatFormat) -> Option<f64> {
        match (self, format) {
            (Approx::Sin | Approx::Cos | Approx::Tanh | Approx::Mac, _) | (_, FloatFormat::Bf16) => None,
            // The RDNA3 manuals promise 0.51 for f16, and the later ones only 1.
            (_, FloatFormat::F16 | FloatFormat::F32) => Some(1.0),
            (_, FloatFormat::F64) => Some(f64::from(1 << 29)),
        }
    }

    /// The emulator's result. It is the same on every host.
    pub fn emulate(self, format: FloatFormat, args: &[u64]) -> u64 {
        const RM: Rounding = Rounding::NearestEven;
        let through_f64 = |function: fn(f64) -> f64| {
            let result = function(format.to_f64(args[0]));
            let invalid = || if result.is_nan() { format.default_nan() } else { format.nearest(result) };
            softfloat::first_nan(format, &args[..1]).unwrap_or_else(invalid)
        };
        match self {
            Approx::Rcp => softfloat::div(format, format.nearest(1.0), args[0], RM),
            Approx::Sqrt => softfloat::sqrt(format, args[0], RM),
            Approx::Mac => softfloat::fma(format, args[0], args[1], args[2], RM.into()),
            Approx::Rsq => through_f64(|x| 1.0 / x.sqrt()),
            Approx::Exp2 => through_f64(libm::exp2),
            Approx::Tanh => through_f64(libm::tanh),
            Approx::Log2 => through_f64(libm::log2),
            Approx::Sin => through_f64(|x| if x == 0.0 { x } else { sine_of_turns(x - x.round()) }),
            Approx::Cos => through_f64(|x| sine_of_turns(0.25 - (x - x.round()).abs())),
        }
    }
}

/// Takes half a turn at most. Reflecting into the first quarter makes whole and half turns give exactly +0.
fn sine_of_turns(turns: f64) -> f64 {
    let reflected = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    libm::sin(reflected * std::f64::consts::TAU)
}
