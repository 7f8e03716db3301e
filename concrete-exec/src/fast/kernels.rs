//! Runs a program. Each operation is a loop over chunks of eight lanes, written so that the compiler vectorises it.

use waveproof_semantics::ir::{FloatFormat, Op, Type};

use super::arena::Arena;
use super::program::{CHUNK, Kind, Operation, Program};
use super::{access, probes, wide};
use crate::executor::Trap;
use crate::reference::Environment;

pub(super) type Lanes = [u32; 8];

/// The arena's memory while a program runs. `N` is the number of chunks in a wave.
///
/// A program is only ever run on the arena that its slots were allocated from, and an arena never shrinks, so every
/// offset in an operation is that of a whole slot. Checking them again would cost as much as the operations do.
#[derive(Clone, Copy)]
pub(super) struct Frame<const N: usize>(*mut u8);

impl<const N: usize> Frame<N> {
    /// A chunk of an argument. A uniform argument has the same for every index.
    #[inline(always)]
    pub(super) fn arg(self, op: &Operation, arg: usize, chunk: usize) -> Lanes {
        // SAFETY: see the type's comment; `chunk` is below `N`, and a uniform slot's stride is 0.
        unsafe { self.0.add(op.args[arg] as usize + chunk * usize::from(op.strides[arg])).cast::<Lanes>().read() }
    }

    #[inline(always)]
    pub(super) fn lane(self, op: &Operation, arg: usize, lane: usize) -> u32 {
        let offset = if op.strides[arg] == 0 { 0 } else { lane % (8 * N) * 4 };
        // SAFETY: see the type's comment; the offset is within a per-lane slot, and 0 in a uniform one.
        unsafe { self.0.add(op.args[arg] as usize + offset).cast::<u32>().read() }
    }

    /// The chunk must be 0 unless the operation is per lane.
    #[inline(always)]
    fn write(self, op: &Operation, chunk: usize, lanes: Lanes) {
        // SAFETY: see the type's comment; a result's slot is per lane exactly if its operation is.
        unsafe { self.0.add(op.result as usize + chunk * CHUNK as usize).cast::<Lanes>().write(lanes) }
    }

    /// Fills the result, one chunk at a time.
    #[inline(always)]
    pub(super) fn fill(self, op: &Operation, mut chunk: impl FnMut(usize) -> Lanes) {
        self.write(op, 0, chunk(0));
        if op.per_lane {
            for index in 1..N {
                self.write(op, index, chunk(index));
            }
        }
    }

    #[inline(always)]
    fn map(self, op: &Operation, f: impl Fn(u32, u32, u32) -> u32) {
        self.fill(
            op,
            #[inline(always)]
            |chunk| zip([self.arg(op, 0, chunk), self.arg(op, 1, chunk), self.arg(op, 2, chunk)], &f),
        );
    }

    /// The host's choice of NaN is not the IR's, so those are put right afterwards. `K` arguments are floats.
    #[inline(always)]
    fn float<const K: usize>(self, op: &Operation, f: impl Fn(f32, f32, f32) -> f32) {
        self.mended(op, f, f32::is_nan, |lane| self.nan(op, K, lane));
    }

    /// The host rounds up to the least normal value in a few cases in which a flushing `primitive` does not.
    #[inline(always)]
    fn flushing<const K: usize>(self, op: &Operation, primitive: Op, f: impl Fn(f32, f32, f32) -> f32) {
        const SINGLE: Type = Type::Float(FloatFormat::F32);
        let in_software = |lane: usize| {
            let args = (0..K).map(|arg| self.lane(op, arg, lane).into()).chain([4]).collect::<Vec<u128>>();
            primitive.evaluate(SINGLE, SINGLE, &args) as u32
        };
        self.mended(op, f, |x| x.is_nan() | (x.abs() == f32::MIN_POSITIVE), in_software);
    }

    /// Computes on the host, and lets `mend` redo each lane whose result is suspect.
    #[inline(always)]
    fn mended(
        self,
        op: &Operation,
        f: impl Fn(f32, f32, f32) -> f32,
        suspect: impl Fn(f32) -> bool,
        mend: impl Fn(usize) -> u32,
    ) {
        let mut suspects = [0; 8];
        let mut results = [[0; 8]; N];
        for (chunk, result) in results.iter_mut().enumerate() {
            let args = [self.arg(op, 0, chunk), self.arg(op, 1, chunk), self.arg(op, 2, chunk)];
            *result = zip(args, |a, b, c| f(real(a), real(b), real(c)).to_bits());
            suspects = zip([suspects, *result, suspects], |seen, bits, _| seen | all(suspect(real(bits))));
        }
        if suspects == [0; 8] {
            self.fill(
                op,
                #[inline(always)]
                |chunk| results[chunk],
            );
        } else {
            self.mend(op, results, &suspect, &mend);
        }
    }

    #[cold]
    #[inline(never)]
    fn mend(self, op: &Operation, mut results: [Lanes; N], suspect: &dyn Fn(f32) -> bool, mend: &dyn Fn(usize) -> u32) {
        let lanes = results[..if op.per_lane { N } else { 1 }].as_flattened_mut().iter_mut().enumerate();
        lanes.filter(|(_, bits)| suspect(real(**bits))).for_each(|(lane, bits)| *bits = mend(lane));
        self.fill(op, |chunk| results[chunk]);
    }

    /// The IR's choice of NaN for a lane. Three floats are those of a fused multiply-add, whose product comes first.
    fn nan(self, op: &Operation, floats: usize, lane: usize) -> u32 {
        let arg = |arg: usize| real(self.lane(op, arg, lane));
        let product = (floats == 3).then(|| arg(0) * arg(1)).filter(|product| product.is_nan());
        let first = (0..floats - usize::from(product.is_some())).map(arg).find(|arg| arg.is_nan());
        first.map_or(FloatFormat::F32.default_nan() as u32, |nan| nan.to_bits() | FloatFormat::F32.quiet_bit() as u32)
    }
}

#[inline(always)]
pub(super) fn zip([a, b, c]: [Lanes; 3], f: impl Fn(u32, u32, u32) -> u32) -> Lanes {
    let mut result = [0; 8];
    for lane in 0..8 {
        result[lane] = f(a[lane], b[lane], c[lane]);
    }
    result
}

#[inline(always)]
fn real(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
pub(super) fn all(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

/// Multiplying by 2^112 moves the exponent, and makes denormals normal.
#[inline(always)]
fn from_half(half: u32) -> u32 {
    let magnitude = (half & 0x7fff) << 13;
    let special = magnitude | 0x7f80_0000 | all(magnitude > 0x0f80_0000) & 0x0040_0000;
    let finite = (real(magnitude) * real(0x7780_0000)).to_bits();
    (half & 0x8000) << 16 | if magnitude >= 0x0f80_0000 { special } else { finite }
}

/// Adding a half rounds a denormal result at the right place; a normal one is rounded on its bits.
#[inline(always)]
fn to_half(bits: u32) -> u32 {
    let magnitude = bits & 0x7fff_ffff;
    let denormal = (real(magnitude) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = (magnitude.wrapping_sub(0x3800_0000 - 0xfff - (magnitude >> 13 & 1)) >> 13).min(0x7c00);
    let finite = if magnitude < 0x3880_0000 { denormal } else { normal };
    bits >> 16 & 0x8000 | if magnitude > 0x7f80_0000 { 0x7e00 | magnitude >> 13 & 0x3ff } else { finite }
}

/// With eleven digits, the values from here up to the least normal f16 would round to less than it.
#[inline(always)]
fn to_half_flushing(bits: u32) -> u32 {
    to_half(bits) - u32::from((0x387f_e000..0x387f_f000).contains(&(bits & 0x7fff_ffff)))
}

/// The product is exact in binary64, and Knuth's two-sum recovers what rounding the sum has lost.
#[inline(always)]
fn fma_to_odd(x: f32, y: f32, z: f32) -> f32 {
    let (product, addend) = (f64::from(x) * f64::from(y), f64::from(z));
    let wide = product + addend;
    let taken = wide - product;
    let (lost, near) = ((product - (wide - taken)) + (addend - taken), wide as f32);
    let outward = ((wide - f64::from(near)) + lost) * 1f64.copysign(wide);
    real(near.to_bits().wrapping_sub((outward < 0.0).into()) | u32::from(outward.abs() > 0.0))
}

/// On values from f16, the sum in binary64 is exact wherever that matters to the final rounding.
#[inline(always)]
fn fma_of_halves(x: f32, y: f32, z: f32) -> f32 {
    let wide = f64::from(x) * f64::from(y) + f64::from(z);
    let near = wide as f32;
    let inexact = f64::from(near) != wide;
    real((near.to_bits().wrapping_sub((f64::from(near).abs() > wide.abs()).into())) | u32::from(inexact))
}

#[inline(always)]
fn scale(x: f32, exponent: f32) -> f32 {
    let power = f64::from_bits((((exponent.to_bits() as i32).clamp(-400, 400) + 1023) as u64) << 52);
    (f64::from(x) * power) as f32
}

#[inline(always)]
fn ballot<const N: usize>(frame: Frame<N>, op: &Operation) -> u32 {
    let mut bits = [0; 8];
    for chunk in 0..4 {
        let places = std::array::from_fn(|lane| (chunk * 8 + lane) as u32);
        let truths = frame.arg(op, 0, (op.extra as usize / 8 + chunk) % N);
        bits = zip([bits, truths, places], |bits, truth, place| bits | truth << place);
    }
    bits.into_iter().fold(0, |mask, bits| mask | bits)
}

#[inline(always)]
fn shuffle<const N: usize>(frame: Frame<N>, op: &Operation) {
    if !op.per_lane {
        let value = frame.lane(op, 0, frame.lane(op, 1, 0) as usize);
        return frame.fill(
            op,
            #[inline(always)]
            |_| [value; 8],
        );
    }
    let source: [Lanes; N] = std::array::from_fn(|chunk| frame.arg(op, 0, chunk));
    frame.fill(
        op,
        #[inline(always)]
        |chunk| access::select_lanes(&source, frame.arg(op, 1, chunk)),
    );
}

/// Runs a program on the arena that it was scheduled for.
#[inline(always)]
pub(super) fn execute<const N: usize>(
    program: &Program,
    arena: &mut Arena,
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    debug_assert_eq!(arena.lanes as usize, 8 * N);
    let mut frame = Frame::<N>(arena.chunks.as_mut_ptr().cast());
    for op in &program.operations {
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
            Kind::ToSigned => frame.map(op, |a, _, _| real(a) as i32 as u32),
            Kind::ToUnsigned => frame.map(op, |a, _, _| real(a) as u32),
            Kind::FromSigned => frame.map(op, |a, _, _| (a as i32 as f32).to_bits()),
            Kind::FromUnsigned => frame.map(op, |a, _, _| (a as f32).to_bits()),
            Kind::FromHalf => frame.map(op, |a, _, _| from_half(a)),
            Kind::ToHalf => frame.map(op, |a, _, _| to_half(a)),
            Kind::Ballot => {
                let mask = ballot(frame, op);
                frame.fill(
                    op,
                    #[inline(always)]
                    |_| [mask; 8],
                );
            }
            Kind::Shuffle => shuffle(frame, op),
            Kind::Survey => {
                arena.surveys[op.extra as usize] =
                    access::survey(frame, op, program.surveys[op.extra as usize], outside)
            }
            Kind::Load => access::load(frame, op, &program.transfers[op.extra as usize], &arena.surveys, outside)?,
            Kind::Store => access::store(frame, op, &program.transfers[op.extra as usize], &arena.surveys, outside)?,
            Kind::Check => {
                if (0..N).any(|chunk| frame.arg(op, 0, chunk) != [0; 8]) {
                    let (pc, row) = program.checks[op.extra as usize];
                    return Err((pc, row.into()));
                }
            }
            Kind::Smear => frame.map(op, |a, b, c| all(a | b | c != 0) & op.extra),
            Kind::Spread => frame.map(op, |a, b, _| a | b | (a | b).wrapping_neg()),
            Kind::ObserveIfAny if (0..N).all(|chunk| frame.arg(op, 0, chunk) == [0; 8]) => {}
            Kind::Observe | Kind::ObserveIfAny => {
                probes::run(&program.probes[op.extra as usize], op, arena, outside);
                frame = Frame(arena.chunks.as_mut_ptr().cast());
            }
            Kind::Wide => {
                wide::run(&program.wides[op.extra as usize], op.per_lane, arena, outside)?;
                frame = Frame(arena.chunks.as_mut_ptr().cast());
            }
        }
    }
    Ok(())
}

/// Work that is compiled once for each wave size and each set of host instructions.
pub(super) trait Job {
    type Output;

    /// Must be `#[inline(always)]`, with all that it calls to run programs, to be compiled for the chosen set.
    fn run<const N: usize>(self) -> Self::Output;
}

/// Does a job with the best instructions that the host has, or with those that every host has.
pub(super) fn dispatch<J: Job>(job: J, lanes: u32, portable: bool) -> J::Output {
    #[cfg(target_arch = "x86_64")]
    if !portable
        && is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi2")
    {
        #[target_feature(enable = "avx2,fma,bmi2")]
        fn with_avx2<J: Job, const N: usize>(job: J) -> J::Output {
            job.run::<N>()
        }
        // SAFETY: the host has just been found to have these instructions.
        return unsafe { if lanes == 32 { with_avx2::<J, 4>(job) } else { with_avx2::<J, 8>(job) } };
    }
    let _ = portable;
    if lanes == 32 { job.run::<4>() } else { job.run::<8>() }
}
