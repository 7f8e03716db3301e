//! Operations on whole values rather than planes: binary64 on the host, sums of products, atomics, and any other primitive in software.

use waveproof_semantics::ir::{Approx, FloatFormat, Op, Type};

use super::arena::Arena;
use super::dots;
use super::program::{Slot, Step, Wide, WideKind};
use crate::executor::Trap;
use crate::reference::{BadAccess, Environment};

const F64: Type = Type::Float(FloatFormat::F64);
const F32: Type = Type::Float(FloatFormat::F32);

fn read(arena: &Arena, planes: &[Slot], lane: usize) -> u128 {
    planes
        .iter()
        .rev()
        .fold(0, |value, &slot| value << 32 | u128::from(arena.dwords(slot)[if slot.per_lane { lane } else { 0 }]))
}

fn write(arena: &mut Arena, planes: &[Slot], values: &[u128]) {
    for (&slot, low) in planes.iter().zip((0..).step_by(32)) {
        let dwords = arena.dwords_mut(slot).iter_mut();
        dwords.zip(values.iter().cycle()).for_each(|(dword, value)| *dword = (value >> low) as u32);
    }
}

fn evaluate(step: &Step, values: &[u128]) -> u128 {
    let args: [u128; 5] = std::array::from_fn(|index| step.args.get(index).map_or(0, |&position| values[position]));
    step.op.evaluate(step.ty, step.first, &args[..step.args.len()])
}

/// The low 64 bits of an argument in every lane.
#[inline(always)]
fn column(arena: &Arena, planes: &[Slot]) -> [u64; 64] {
    let mut column = [0; 64];
    for (&slot, low) in planes.iter().zip([0, 32]) {
        let dwords = arena.dwords(slot);
        if slot.per_lane {
            column.iter_mut().zip(dwords).for_each(|(value, &dword)| *value |= u64::from(dword) << low);
        } else {
            column.iter_mut().for_each(|value| *value |= u64::from(dwords[0]) << low);
        }
    }
    column
}

/// Computes a binary64 primitive on the host, unless it rounds in another direction, or a result is a NaN or at the
/// edge of being flushed.
#[inline(always)]
fn on_host(wide: &Wide<Slot>, step: &Step, lanes: usize, arena: &mut Arena) -> Option<()> {
    let rounding = match wide.args.last().filter(|_| step.op.takes_rounding() && !matches!(step.op, Op::Approx(_))) {
        Some(planes) => (!planes[0].per_lane).then(|| arena.uniform(planes[0]))?,
        None => 0,
    };
    if step.first != F64 && step.ty != F64 || rounding % 4 != 0 && step.op != Op::FRound {
        return None;
    }
    let [xs, ys, zs] = [0, 1, 2].map(|index| column(arena, wide.args.get(index).map_or(&[], Vec::as_slice)));
    let mut results = [0u64; 64];
    macro_rules! each {
        (|$x:pat_param, $y:pat_param, $z:pat_param| $result:expr) => {
            for (lane, result) in results[..lanes].iter_mut().enumerate() {
                let ($x, $y, $z) = (f64::from_bits(xs[lane]), f64::from_bits(ys[lane]), f64::from_bits(zs[lane]));
                *result = $result;
            }
        };
    }
    match (step.op, step.first, step.ty) {
        (Op::FAdd, ..) => each!(|x, y, _| (x + y).to_bits()),
        (Op::FMul, ..) => each!(|x, y, _| (x * y).to_bits()),
        (Op::Fma | Op::Approx(Approx::Mac), ..) => each!(|x, y, z| x.mul_add(y, z).to_bits()),
        (Op::Approx(Approx::Rcp), ..) => each!(|x, _, _| (1.0 / x).to_bits()),
        (Op::FEq, ..) => each!(|x, y, _| (x == y).into()),
        (Op::FLt, ..) => each!(|x, y, _| (x < y).into()),
        (Op::FLe, ..) => each!(|x, y, _| (x <= y).into()),
        (Op::FRound, ..) => {
            each!(|x, _, _| [x.round_ties_even(), x.ceil(), x.floor(), x.trunc()][rounding as usize % 4].to_bits())
        }
        (Op::FConvert, F32, _) => each!(|x, _, _| f64::from(f32::from_bits(x.to_bits() as u32)).to_bits()),
        (Op::FConvert, _, F32) => each!(|x, _, _| (x as f32).to_bits().into()),
        (Op::FromSigned, Type::B32, _) => each!(|x, _, _| f64::from(x.to_bits() as i32).to_bits()),
        (Op::FromUnsigned, Type::B32, _) => each!(|x, _, _| f64::from(x.to_bits() as u32).to_bits()),
        _ => return None,
    }
    if let Some(format) = step.ty.float() {
        let edge = if rounding < 4 { u64::MAX } else { 1 << format.fraction_bits() };
        let magnitudes = results[..lanes].iter().map(|bits| bits & !format.sign_bit());
        if magnitudes.fold(false, |any, magnitude| any | (magnitude > format.infinity()) | (magnitude == edge)) {
            return None;
        }
    }
    for (&slot, low) in wide.results.iter().zip([0, 32]) {
        arena.dwords_mut(slot).iter_mut().zip(results).for_each(|(dword, value)| *dword = (value >> low) as u32);
    }
    Some(())
}

#[inline(always)]
pub(super) fn run(
    wide: &Wide<Slot>,
    per_lane: bool,
    arena: &mut Arena,
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    let lanes = if per_lane { arena.lanes as usize } else { 1 };
    match &wide.kind {
        &WideKind::Primitive(Step { op: Op::Dot(dot), .. }) if per_lane => {
            dots::run(dot, wide, arena);
            Ok(())
        }
        WideKind::Primitive(step) if on_host(wide, step, lanes.max(8), arena).is_some() => Ok(()),
        _ => in_software(wide, lanes, arena, outside),
    }
}

#[inline(never)]
fn in_software(wide: &Wide<Slot>, lanes: usize, arena: &mut Arena, outside: &mut dyn Environment) -> Result<(), Trap> {
    let (mut results, mut values) = ([0; 64], Vec::with_capacity(16));
    for (lane, result) in results[..lanes].iter_mut().enumerate() {
        values.clear();
        values.extend(wide.args.iter().map(|planes| read(arena, planes, lane)));
        *result = match &wide.kind {
            WideKind::Primitive(step) => evaluate(step, &values),
            WideKind::Atomic { .. } if values[1] == 0 => 0,
            &WideKind::Atomic { access, pc, ref steps, update } => {
                let (lane, address) = (lane as u32, values[0] as u64);
                let old = outside.update(access, lane, address, &mut |old| {
                    values.truncate(wide.args.len());
                    values.push(old.into());
                    steps.iter().for_each(|step| values.push(evaluate(step, &values)));
                    values[update] as u64
                });
                old.ok_or_else(|| (pc, BadAccess { access, lane, address }.into()))?.into()
            }
        };
    }
    write(arena, &wide.results, &results[..lanes]);
    Ok(())
}
