//! Runs an atomic for a whole wave. No host has atomics on vectors, so the lanes go one by one, in order. Neighbouring
//! lanes with one address share one of the host's atomics.

use waveproof_semantics::ir::{Access, Op, Type, mask};

use super::arena::Arena;
use super::frame::Frame;
use super::host::Host;
use super::program::{F32, F64, Slot, Step, Wide};
use super::singles::real;
use super::updates::{ADDRESS, Atomic, ENABLE, Update};
use crate::Region;
use crate::executor::Trap;
use crate::reference::{BadAccess, Environment};

/// The usual steps are quicker on the host than in software.
#[inline(always)]
fn evaluate(step: &Step, values: &[u128]) -> u128 {
    let arg = |index: usize| values[step.args[index]];
    match (step.op, step.ty) {
        (Op::Select, _) => arg(if arg(0) != 0 { 1 } else { 2 }),
        (Op::Ult, _) => (arg(0) < arg(1)).into(),
        (Op::FAdd, F32) if arg(2) == 0 => add_singles(arg(0) as u64, arg(1) as u64).into(),
        (Op::FFlush, F32) if arg(0) & 0x7f80_0000 != 0 => arg(0),
        _ => {
            let args: [u128; 5] = std::array::from_fn(|index| if index < step.args.len() { arg(index) } else { 0 });
            step.op.evaluate(step.ty, step.first, &args[..step.args.len()])
        }
    }
}

/// The host's choice of NaN is not the IR's.
#[cold]
fn add_in_software(ty: Type, x: u64, y: u64) -> u64 {
    Op::FAdd.evaluate(ty, ty, &[x.into(), y.into(), 0]) as u64
}

#[inline(always)]
fn add_singles(x: u64, y: u64) -> u64 {
    let sum = real(x as u32) + real(y as u32);
    if sum.is_nan() { add_in_software(F32, x, y) } else { sum.to_bits().into() }
}

#[inline(always)]
fn add_doubles(x: u64, y: u64) -> u64 {
    let sum = f64::from_bits(x) + f64::from_bits(y);
    if sum.is_nan() { add_in_software(F64, x, y) } else { sum.to_bits() }
}

/// An argument of at most 64 bits in every lane.
#[inline(always)]
fn column(arena: &Arena, planes: &[Slot]) -> [u64; 64] {
    let mut column = [0; 64];
    for (&slot, low) in planes.iter().zip([0, 32]) {
        if slot.per_lane {
            column.iter_mut().zip(arena.dwords(slot)).for_each(|(value, &dword)| *value |= u64::from(dword) << low);
        } else {
            column.iter_mut().for_each(|value| *value |= u64::from(arena.uniform(slot)) << low);
        }
    }
    column
}

impl Atomic {
    /// Gives what each lane has read. `enabled` has a bit for each lane that takes part, and `update` is told a lane
    /// and what that has read.
    #[inline(always)]
    fn in_order(
        &self,
        addresses: &[u64; 64],
        mut enabled: u64,
        outside: &mut dyn Environment,
        mut update: impl FnMut(usize, u64) -> u64,
    ) -> Result<[u64; 64], Trap> {
        let (access @ Access { space, bytes, .. }, mut found) = (self.access, [0; 64]);
        // The high half of the latest address, and the region around that.
        let (mut high, mut region) = (u64::MAX, Region::EMPTY);
        while enabled != 0 {
            let first = enabled.trailing_zeros() as usize;
            let (address, mut end) = (addresses[first], first + 1);
            while end < 64 && addresses[end] == address && enabled >> end & 1 != 0 {
                end += 1;
            }
            if high != address >> 32 {
                (high, region) = (address >> 32, outside.region(space, address).unwrap_or(Region::EMPTY));
            }
            let done = region.update_in(
                space,
                address & u64::from(u32::MAX),
                bytes,
                #[inline(always)]
                |mut held| {
                    for (lane, found) in (first..).zip(&mut found[first..end]) {
                        (*found, held) = (held, update(lane, held));
                    }
                    held
                },
            );
            if done.is_none() {
                let lane = first as u32;
                let old = outside.update(access, lane, address, &mut |held| update(first, held));
                end = first + 1;
                found[first] = old.ok_or_else(|| (self.pc, BadAccess { access, lane, address }.into()))?;
            }
            enabled &= u64::MAX.unbounded_shl(end as u32);
        }
        Ok(found)
    }

    /// `lanes` has a bit for each lane that takes part if it is enabled.
    #[inline(always)]
    pub(super) fn run<H: Host<W>, const W: usize, const N: usize>(
        &self,
        Wide { args, results, .. }: &Wide<Slot>,
        lanes: u64,
        arena: &mut Arena,
        outside: &mut dyn Environment,
    ) -> Result<(), Trap> {
        let (frame, mut update) = (Frame::<H, W, N>::of(arena), &self.general);
        let enabled = lanes & frame.nonzero_in(args[ENABLE][0]);
        for (condition, truth, shorter) in self.shortcuts.iter().rev() {
            if frame.nonzero_in(args[*condition][0]) & enabled == if *truth { enabled } else { 0 } {
                update = shorter;
            }
        }
        let addends = update.addend.map_or([0; 64], |(arg, _)| column(arena, &args[arg]));
        let found = self.updated(update, args, [&column(arena, &args[ADDRESS]), &addends], enabled, arena, outside)?;
        for (&slot, low) in results.iter().zip([0, 32]) {
            let mut dwords = [0; 64];
            dwords.iter_mut().zip(&found).for_each(|(dword, old)| *dword = (old >> low) as u32);
            arena.set(slot, &dwords);
        }
        Ok(())
    }

    #[inline(never)]
    fn updated(
        &self,
        update: &Update,
        args: &[Vec<Slot>],
        [addresses, addends]: [&[u64; 64]; 2],
        enabled: u64,
        arena: &Arena,
        outside: &mut dyn Environment,
    ) -> Result<[u64; 64], Trap> {
        match update.addend {
            Some((_, F32)) => self.in_order(addresses, enabled, outside, |lane, old| add_singles(old, addends[lane])),
            Some((_, F64)) => self.in_order(addresses, enabled, outside, |lane, old| add_doubles(old, addends[lane])),
            Some((_, ty @ Type::Bits(_))) => {
                let kept = mask(ty.width()) as u64;
                self.in_order(addresses, enabled, outside, |lane, old| old.wrapping_add(addends[lane]) & kept)
            }
            _ => {
                let mut values = vec![0; args.len() + 1 + update.steps.len()];
                self.in_order(addresses, enabled, outside, |lane, old| {
                    update.inputs.iter().for_each(|&input| values[input] = arena.value(&args[input], lane));
                    values[args.len()] = old.into();
                    (args.len() + 1..)
                        .zip(&update.steps)
                        .for_each(|(place, step)| values[place] = evaluate(step, &values));
                    values[update.stored] as u64
                })
            }
        }
    }
}
