//! Decimal numbers to floats, rounded once.

use std::cmp::Ordering;
use std::num::ParseFloatError;

use waveproof_semantics::ir::FloatFormat;

/// No `f64` has more significant digits than this.
const MAX_DIGITS: usize = 770;

/// The power of ten and the significant digits of a number that is not 0. These pairs are in the order of magnitudes.
fn digits(text: &str) -> (i64, String) {
    let (mantissa, exponent) = text
        .trim_start_matches(['-', '+'])
        .split_once(['e', 'E'])
        .unwrap_or((text.trim_start_matches(['-', '+']), "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let power = whole.len() as i64 - (all.len() - all.trim_start_matches('0').len()) as i64;
    (power.saturating_add(exponent.parse().unwrap_or(0)), all.trim_matches('0').to_owned())
}

/// The bits of the float that is nearest to a number, with ties to even.
pub(super) fn nearest(text: &str, format: FloatFormat) -> Result<u64, ParseFloatError> {
    let wide: f64 = text.parse()?;
    if format == FloatFormat::F64 {
        return Ok(wide.to_bits());
    }
    // Rounding to `f64` first may make a tie of what is none. An odd last bit on the true side of it prevents that.
    let is_even = wide.is_normal() && wide.to_bits().is_multiple_of(2);
    let odd = match is_even.then(|| digits(text).cmp(&digits(&format!("{wide:.MAX_DIGITS$e}")))) {
        Some(Ordering::Greater) => wide.to_bits() + 1,
        Some(Ordering::Less) => wide.to_bits() - 1,
        _ => wide.to_bits(),
    };
    Ok(format.nearest(f64::from_bits(odd)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_beside_a_tie_goes_to_its_own_side() {
        // The ties are 1 + 2^-11, 1 + 3 * 2^-11, 1 + 2^-8, 1 + 2^-24, 2^-25 and 65520.
        for (text, format, bits) in [
            ("1.00048828125", FloatFormat::F16, 0x3c00),
            ("1.000488281250000000000000001", FloatFormat::F16, 0x3c01),
            ("1.00146484375", FloatFormat::F16, 0x3c02),
            ("-0.0100146484374999999999999999e2", FloatFormat::F16, 0xbc01),
            ("1.00390625", FloatFormat::Bf16, 0x3f80),
            ("1.0039062500000000000001", FloatFormat::Bf16, 0x3f81),
            ("1.0000000596046447753906250001", FloatFormat::F32, 0x3f80_0001),
            ("2.98023223876953125e-8", FloatFormat::F16, 0),
            ("2.980232238769531250000001e-8", FloatFormat::F16, 1),
            ("65519.99999999999999999", FloatFormat::F16, 0x7bff),
            ("-inf", FloatFormat::F16, 0xfc00),
        ] {
            assert_eq!(nearest(text, format), Ok(bits), "{text}");
        }
    }
}
