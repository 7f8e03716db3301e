//! Runs a program. Each operation is a loop over the lanes of a wave, written so that the compiler vectorises it.

use waveproof_semantics::ir::Op;

use super::arena::Arena;
use super::frame::{Frame, all};
use super::host::Host;
use super::program::{Kind, Operation, Program};
use super::singles::{
    fma_of_halves, fma_to_odd, from_half, real, scale, to_half, to_half_flushing, to_signed, to_unsigned,
};
use super::{access, probes, wide};
use crate::executor::Trap;
use crate::reference::Environment;

#[inline(always)]
fn shuffle<H: Host<W>, const W: usize, const N: usize>(frame: Frame<H, W, N>, op: &Operation) {
    if !op.per_lane {
        return frame.spread(op, frame.lane(op, 0, frame.lane(op, 1, 0) as usize));
    }
    let source = frame.read(op.slot(0));
    frame.fill(
        op,
        #[inline(always)]
        |chunk| H::pick(&source, frame.arg(op, 1, chunk)),
    );
}

/// Runs a program on the arena that it was scheduled for.
#[inline(always)]
pub(super) fn execute<H: Host<W>, const W: usize, const N: usize>(
    program: &Program,
    arena: &mut Arena,
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    H::apart(
        #[inline(always)]
        || operate::<H, W, N>(program, arena, outside),
    )
}

#[inline(always)]
fn operate<H: Host<W>, const W: usize, const N: usize>(
    program: &Program,
    arena: &mut Arena,
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    let (mut frame, mut operations) = (Frame::<H, W, N>::of(arena), program.operations.iter());
    while let Some(op) = operations.next() {
        match op.kind {
            Kind::Copy => frame.map(op, |a, _, _| a),
            Kind::And => frame.map(op, |a, b, _| a & b),
            Kind::Or => frame.map(op, |a, b, _| a | b),
            Kind::Xor => frame.map(op, |a, b, _| a ^ b),
            Kind::Add => frame.map(op, |a, b, _| a.wrapping_add(b)),
            Kind::Sub => frame.map(op, |a, b, _| a.wrapping_sub(b)),
            Kind::Mul => frame.map(op, |a, b, _| a.wrapping_mul(b)),
            Kind::MulHigh => frame.map(op, |a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32),
            Kind::MulHighSigned => frame.map(op, |a, b, _| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32),
            Kind::Shl => frame.map(op, |a, b, _| a.unbounded_shl(b)),
            Kind::LShr => frame.map(op, |a, b, _| a.unbounded_shr(b)),
            Kind::AShr => frame.map(op, |a, b, _| (a as i32 >> b.min(31)) as u32),
            Kind::Eq => frame.map(op, |a, b, _| (a == b).into()),
            Kind::Ult => frame.map(op, |a, b, _| (a < b).into()),
            Kind::Slt => frame.map(op, |a, b, _| ((a as i32) < b as i32).into()),
            Kind::Select => frame.map(op, |c, a, b| a & c.wrapping_neg() | b & c.wrapping_sub(1)),
            Kind::Popcount => frame.map(op, |a, _, _| a.count_ones()),
            Kind::Clz => frame.map(op, |a, _, _| a.leading_zeros()),
            Kind::Ctz => frame.map(op, |a, _, _| a.trailing_zeros()),
            Kind::Reverse => frame.map(op, |a, _, _| a.reverse_bits()),
            Kind::AddAdd => frame.map(op, |a, b, c| a.wrapping_add(b).wrapping_add(c)),
            Kind::ShlAdd => frame.map(op, |a, b, c| a.unbounded_shl(b).wrapping_add(c)),
            Kind::UltAdd => frame.map(op, |a, b, c| c.wrapping_add((a < b).into())),
            Kind::ShlOr => frame.map(op, |a, b, c| a.unbounded_shl(b) | c),
            Kind::AndOr => frame.map(op, |a, b, c| a & b | c),
            Kind::LShrAnd => frame.map(op, |a, b, c| a.unbounded_shr(b) & c),
            Kind::LShrXor => frame.map(op, |a, b, c| a.unbounded_shr(b) ^ c),
            Kind::FAdd => frame.float::<2>(op, |x, y, _| x + y),
            Kind::FMul => frame.float::<2>(op, |x, y, _| x * y),
            Kind::Fma => frame.float::<3>(op, f32::mul_add),
            Kind::FmaOdd => frame.float::<3>(op, fma_to_odd),
            Kind::FmaOfHalves => frame.float::<3>(op, fma_of_halves),
            Kind::FMulFlushing => frame.flushing::<2>(op, Op::FMul, |x, y, _| x * y),
            Kind::FmaFlushing => frame.flushing::<3>(op, Op::Fma, f32::mul_add),
            Kind::FScaleFlushing => frame.flushing::<2>(op, Op::FScale, |x, n, _| scale(x, n)),
            Kind::ToHalfFlushing => frame.map(op, |a, _, _| to_half_flushing(a)),
            Kind::FDiv => frame.float::<2>(op, |x, y, _| x / y),
            Kind::FSqrt => frame.float::<1>(op, |x, _, _| x.sqrt()),
            Kind::FRsq => frame.float::<1>(op, |x, _, _| (1.0 / f64::from(x).sqrt()) as f32),
            Kind::FScale => frame.float::<1>(op, |x, n, _| scale(x, n)),
            Kind::Floor => frame.float::<1>(op, |x, _, _| x.floor()),
            Kind::Ceil => frame.float::<1>(op, |x, _, _| x.ceil()),
            Kind::Trunc => frame.float::<1>(op, |x, _, _| x.trunc()),
            Kind::RoundEven => frame.float::<1>(op, |x, _, _| x.round_ties_even()),
            Kind::FEq => frame.map(op, |a, b, _| (real(a) == real(b)).into()),
            Kind::FLt => frame.map(op, |a, b, _| (real(a) < real(b)).into()),
            Kind::FLe => frame.map(op, |a, b, _| (real(a) <= real(b)).into()),
            Kind::FFlush => frame.map(op, |a, _, _| a & (all(a & 0x7f80_0000 != 0) | 1 << 31)),
            Kind::ToSigned => frame.map(op, |a, _, _| to_signed(real(a))),
            Kind::ToUnsigned => frame.map(op, |a, _, _| to_unsigned(real(a))),
            Kind::FromSigned => frame.map(op, |a, _, _| (a as i32 as f32).to_bits()),
            Kind::FromUnsigned => frame.map(op, |a, _, _| (a as f32).to_bits()),
            Kind::FromHalf => frame.map(op, |a, _, _| from_half(a)),
            Kind::ToHalf => frame.map(op, |a, _, _| to_half(a)),
            Kind::Ballot => frame.spread(op, (frame.nonzero(op, 0) >> op.extra) as u32),
            Kind::Shuffle => shuffle(frame, op),
            Kind::Survey => arena.surveys[op.extra as usize].take(
                frame,
                op,
                (arena.turn, program.surveys[op.extra as usize]),
                outside,
            ),
            Kind::LoadFour | Kind::StoreFour
                if access::four(frame, op, operations.as_slice(), program, &arena.surveys) =>
            {
                operations.nth(2);
            }
            Kind::Load | Kind::LoadFour => {
                access::load(frame, op, &program.transfers[op.extra as usize], &arena.surveys, outside)?
            }
            Kind::Store | Kind::StoreFour => {
                access::store(frame, op, &program.transfers[op.extra as usize], &arena.surveys, outside)?
            }
            Kind::Check => {
                if frame.nonzero(op, 0) != 0 {
                    let (pc, row) = program.checks[op.extra as usize];
                    return Err((pc, row.into()));
                }
            }
            Kind::Smear => frame.map(op, |a, b, c| all(a | b | c != 0) & op.extra),
            Kind::Spread => frame.map(op, |a, b, _| a | b | (a | b).wrapping_neg()),
            Kind::ObserveIfAny if frame.nonzero(op, 0) == 0 => {}
            Kind::Observe | Kind::ObserveIfAny => {
                probes::run(&program.probes[op.extra as usize], op, arena, outside);
                frame = Frame::of(arena);
            }
            Kind::Wide => {
                wide::run::<H, W, N>(&program.wides[op.extra as usize], op.per_lane, arena, outside)?;
                frame = Frame::of(arena);
            }
        }
    }
    Ok(())
}
