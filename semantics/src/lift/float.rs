//! Float arithmetic under the MODE register, and the output modifiers.

use super::interpret::Env;
use super::{Lifter, Result};
use crate::definition::Flag;
use crate::ir::{Approx, Class, FloatFormat, Graph, Op, Reg, Type, Value};
use crate::isa::Field;
use crate::{Doubt, Feature, Mode};

/// How far to follow the masking that `s_setreg_b32` does.
const MASKING_DEPTH: u32 = 24;

/// Bits of a value, looking through masking so that those that it left alone are still recognised.
fn bits_through_masks(g: &mut Graph, value: Value, low: u32, width: u32, depth: u32) -> Value {
    let node = *g.node(value);
    match (node.op, node.args()) {
        (Op::And | Op::Or, &[a, b]) if depth > 0 => {
            let b = bits_through_masks(g, b, low, width, depth - 1);
            if node.op == Op::And && g.as_const(b) == Some(0) {
                return b;
            }
            let a = bits_through_masks(g, a, low, width, depth - 1);
            g.binary(node.op, a, b)
        }
        _ => g.extract(value, low, width),
    }
}

/// f16 and f64 share the upper half of MODE's rounding and denormal fields.
fn field_offset(format: FloatFormat) -> u32 {
    if format.exponent_bits() == 8 { 0 } else { 2 }
}

impl Lifter<'_> {
    pub(super) fn mode_bits(&mut self, low: u32, width: u32) -> Value {
        let mode = self.before.get(self.g, Reg::Mode);
        bits_through_masks(self.g, mode, low, width, MASKING_DEPTH)
    }

    fn mode_flag(&mut self, bit: u32) -> Value {
        self.mode_bits(bit.trailing_zeros(), 1)
    }

    fn format_of(&self, x: Value) -> FloatFormat {
        self.g.ty(x).float().unwrap_or(FloatFormat::F32)
    }

    /// Whether denormals of a format are flushed. `direction` is 0 for an input and 1 for a result.
    fn flushes(&mut self, format: FloatFormat, direction: u32, env: &Env) -> Value {
        let kept_by_mode = self.mode_bits(4 + field_offset(format) + direction, 1);
        let (keep, force) = (self.g.bit(env.settings[1], direction), self.g.bit(env.settings[1], 2 + direction));
        let kept = self.g.or(kept_by_mode, keep);
        let flushed = self.g.not(kept);
        self.g.or(flushed, force)
    }

    fn flush(&mut self, x: Value, direction: u32, env: &Env) -> Value {
        let flushed = self.flushes(self.format_of(x), direction, env);
        self.g.binary(Op::FFlush, x, flushed)
    }

    pub(super) fn flush_input(&mut self, x: Value, env: &Env) -> Value {
        self.flush(x, 0, env)
    }

    pub(super) fn flush_result(&mut self, x: Value, env: &Env) -> Value {
        self.flush(x, 1, env)
    }

    fn checked(&mut self, op: Op, ty: Type, args: &[Value]) -> Result<Value> {
        let types: Vec<Type> = args.iter().map(|&arg| self.g.ty(arg)).collect();
        if !op.accepts(ty, &types, self.g.wave().lanes()) {
            return Err(self.malformed(format!("`{}` cannot make a {ty} from its arguments", op.name())));
        }
        Ok(self.g.add_node(op, ty, args))
    }

    /// A primitive as a definition uses it. Without a rounding argument, a float primitive obeys MODE.
    pub(super) fn primitive(&mut self, op: Op, ty: Type, args: &[Value], env: &Env) -> Result<Value> {
        // The pseudocode of an atomic takes what memory holds as it is, but the unit flushes that like the data.
        let flushed: Vec<Value>;
        let mut args = args;
        if !self.is_alu() && matches!(op, Op::FAdd | Op::FEq | Op::FLt | Op::FLe) {
            let mut flush =
                |arg: Value| if self.g.ty(arg).float().is_some() { self.flush_input(arg, env) } else { arg };
            flushed = args.iter().map(|&arg| flush(arg)).collect();
            args = &flushed;
        }
        let explicit = args.len() > 1 && args.last().is_some_and(|&last| self.g.ty(last) == Type::Bits(2));
        let (Some(format), Some(&first), true) = (ty.float(), args.first(), op.takes_rounding() && !explicit) else {
            let result = self.checked(op, ty, args)?;
            return Ok(if op.takes_rounding() { self.keep_signalling(op, result, args) } else { result });
        };
        let from_integer = matches!(op, Op::FromSigned | Op::FromUnsigned);
        let exact = match self.g.ty(first) {
            Type::Float(source) => op == Op::FConvert && source.width() < format.width(),
            source => source.width() <= format.fraction_bits() + 1,
        };
        let mut all = args.to_vec();
        if op == Op::Approx(Approx::Mac) {
            let step = self.g.int(32, self.products.into());
            self.products += 1;
            all.push(self.g.concat(env.settings[2], step));
        }
        let mut rounding = if exact { self.g.int(2, 0) } else { self.rounding(format, env) };
        if op.can_underflow() && !exact {
            let flushing = self.flushes(format, 1, env);
            rounding = self.g.concat(flushing, rounding);
        }
        all.push(rounding);
        self.approximates |= matches!(op, Op::Approx(_));
        let mut result = self.checked(op, ty, &all)?;
        if format == FloatFormat::F16 || format == FloatFormat::Bf16 && op == Op::FConvert {
            result = self.limit_overflow(result, args);
        }
        result = self.keep_signalling(op, result, args);
        let never_denormal = from_integer || exact && self.format_of(first).exponent_bits() < format.exponent_bits();
        Ok(if never_denormal { result } else { self.flush_result(result, env) })
    }

    /// While MODE's IEEE bit is clear, the ALU passes on a signalling NaN without making it quiet.
    fn keep_signalling(&mut self, op: Op, result: Value, args: &[Value]) -> Value {
        if !self.arch.has(Feature::IeeeMode) || !self.is_alu() || op == Op::Approx(Approx::Mac) {
            return result;
        }
        let quiets = self.mode_flag(Mode::IEEE);
        if self.g.as_const(quiets) == Some(1) {
            return result;
        }
        let floats: Vec<Value> = args.iter().copied().filter(|&arg| self.g.ty(arg).float().is_some()).collect();
        // An invalid product gives a NaN with no other payload than the quiet bit, which therefore stays.
        let mut signals = self.g.truth(false);
        for arg in floats.into_iter().rev() {
            let (is_nan, is_signalling) = (self.g.is(Class::Nan, arg), self.g.is(Class::Signalling, arg));
            signals = self.g.select(is_nan, is_signalling, signals);
        }
        let passes = self.g.not(quiets);
        let condition = self.g.and(passes, signals);
        self.g.binary(Op::FSignal, result, condition)
    }

    fn rounding(&mut self, format: FloatFormat, env: &Env) -> Value {
        let (by_mode, fixed) = (self.g.bit(env.settings[0], 2), self.g.extract(env.settings[0], 0, 2));
        self.when(by_mode, fixed, |l| l.mode_bits(field_offset(format), 2))
    }

    /// With FP16_OVFL, an infinity that comes from finite arguments becomes the largest value, even at a pole.
    fn limit_overflow(&mut self, result: Value, args: &[Value]) -> Value {
        let limited = self.mode_flag(Mode::FP16_OVERFLOW);
        self.when(limited, result, |l| {
            let mut overflowed = l.g.is(Class::Infinite, result);
            for &arg in args {
                if l.g.ty(arg).float().is_some() {
                    let infinite = l.g.is(Class::Infinite, arg);
                    let finite = l.g.not(infinite);
                    overflowed = l.g.and(overflowed, finite);
                }
            }
            let bits = l.g.to_bits(result);
            let largest = l.g.with(Op::Sub, bits, 1);
            let largest = l.g.cast(largest, l.g.ty(result));
            l.g.select(overflowed, largest, result)
        })
    }

    /// A modifier's bits as they take effect. Where that is disputed, a proof must hold with and without them.
    fn output_modifier(&mut self, field: Field, width: u32, ignored: Flag) -> Value {
        let (bits, zero) = (self.modifier(field, 0, width), self.g.int(width, 0));
        match self.g.as_const(bits) {
            _ if self.flag(ignored) => zero,
            Some(0) => zero,
            _ if self.flag(Flag::DisputedClamp) => {
                let which = self.g.truth(field == Field::Clamp);
                let without = self.doubt_about(Doubt::DisputedClamp, vec![which]);
                self.g.select(without, zero, bits)
            }
            _ => bits,
        }
    }

    pub(super) fn clamp(&mut self) -> Value {
        self.output_modifier(Field::Clamp, 1, Flag::IgnoresClamp)
    }

    pub(super) fn omod(&mut self) -> Value {
        self.output_modifier(Field::Omod, 2, Flag::IgnoresOmod)
    }

    /// Whether `omod` has no effect. Before RDNA4 it needs IEEE mode off, and a result that is flushed.
    fn omod_is_barred(&mut self, format: FloatFormat) -> Value {
        if !self.arch.has(Feature::IeeeMode) {
            return self.g.truth(false);
        }
        let mut flushed_anyway = self.always_flushes;
        if !self.arch.has(Feature::OmodWithForcedFlush) {
            flushed_anyway = self.when(flushed_anyway, flushed_anyway, |l| {
                let barred = l.doubt(Doubt::ForcedFlushOmod);
                l.g.not(barred)
            });
        }
        let (kept_by_mode, obeys) = (self.mode_bits(5 + field_offset(format), 1), self.g.not(flushed_anyway));
        let (kept, ieee) = (self.g.and(kept_by_mode, obeys), self.mode_flag(Mode::IEEE));
        self.g.or(ieee, kept)
    }

    /// Scales by `omod`. A zero or a denormal gives +0, and a normal value that underflows the zero of its sign.
    pub(super) fn apply_omod(&mut self, x: Value, omod: Value) -> Value {
        let (format, absent) = (self.format_of(x), self.g.with(Op::Eq, omod, 0));
        if self.g.as_const(absent) == Some(1) {
            return x;
        }
        let barred = self.omod_is_barred(format);
        let skipped = self.g.or(absent, barred);
        let applies = self.g.not(skipped);
        self.when(applies, x, |l| {
            let mut factor = l.g.float(format, 0.5);
            for (code, value) in [(1, 2.0), (2, 4.0)] {
                let (chosen, value) = (l.g.with(Op::Eq, omod, code), l.g.float(format, value));
                factor = l.g.select(chosen, value, factor);
            }
            let direction = if l.approximates { l.g.int(2, 0) } else { l.mode_bits(field_offset(format), 2) };
            let (always, zero) = (l.g.truth(true), l.g.like(x, 0));
            let rounding = l.g.concat(always, direction);
            let mut scaled = l.g.add_node(Op::FMul, Type::Float(format), &[x, factor, rounding]);
            if format == FloatFormat::F16 {
                scaled = l.limit_overflow(scaled, &[x]);
            }
            let [input, scaled] = [x, scaled].map(|value| l.g.binary(Op::FFlush, value, always));
            let (is_zero, is_nan) = (l.g.is(Class::Zero, input), l.g.is(Class::Nan, x));
            let number = l.g.select(is_zero, zero, scaled);
            l.g.select(is_nan, x, number)
        })
    }

    /// Clamps to the range from +0 to 1. A NaN becomes +0 with DX10_CLAMP, and always on RDNA4.
    pub(super) fn apply_clamp(&mut self, x: Value, clamp: Value) -> Value {
        self.when(clamp, x, |l| {
            let (zero, one) = (l.g.like(x, 0), l.g.float(l.format_of(x), 1.0));
            let drops_nan = if l.arch.has(Feature::IeeeMode) { l.mode_flag(Mode::DX10_CLAMP) } else { l.g.truth(true) };
            let (is_nan, low, high) =
                (l.g.is(Class::Nan, x), l.g.binary(Op::FLe, x, zero), l.g.binary(Op::FLt, one, x));
            let dropped = l.g.and(is_nan, drops_nan);
            let to_zero = l.g.or(low, dropped);
            let capped = l.g.select(high, one, x);
            l.g.select(to_zero, zero, capped)
        })
    }
}
