//! Pointers: their arithmetic, their casts, and what an access through one promises.

use waveproof_semantics::Feature;
use waveproof_semantics::ir::{HwReg, Op, Reg, Space, Value};

use super::integers::overflows;
use super::memory::Extent;
use super::values::Base;
use super::{Evaluator, Result, Scalar};
use crate::abi::Convention;
use crate::ll::Ty;
use crate::ll::tree::Typed;
use crate::logic::Logic;

/// Global addresses that a buffer's descriptor can hold have this many bits.
const ADDRESS_BITS: u32 = 48;
/// Where scratch has global addresses, its aperture has so many bits, and the lane's number is this far into the high half.
const GLOBAL_SCRATCH_BITS: u32 = 58;
const LANE_SHIFT: u128 = 20;
/// The spaces that a flat address reaches through an aperture, each with the high half of such an address.
const APERTURES: [(Space, HwReg); 2] = [(Space::Lds, HwReg::SharedAperture), (Space::Scratch, HwReg::PrivateAperture)];

/// Where an access goes in the lanes for which `when` holds.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub(super) space: Space,
    pub(super) start: Value,
    pub(super) when: Value,
}

/// `None` for a flat pointer.
pub(super) fn space_of(pointer: &Ty) -> Result<Option<Space>> {
    match pointer {
        Ty::Pointer(0) => Ok(None),
        Ty::Pointer(1 | 4 | 6) => Ok(Some(Space::Global)),
        Ty::Pointer(3) => Ok(Some(Space::Lds)),
        Ty::Pointer(5) => Ok(Some(Space::Scratch)),
        _ => Err(format!("an access through `{pointer}`")),
    }
}

impl<'t> Evaluator<'_, 't> {
    pub(super) fn element_pointer(&mut self, ty: Ty, base: &Typed<'t>, indices: &[Typed<'t>]) -> Result<Vec<Scalar>> {
        let (pointer, base) = self.typed(base)?;
        if !matches!(pointer.element(), Ty::Pointer(0..=6)) {
            return Err(format!("an address in `{pointer}`"));
        }
        let mut vectors = vec![base];
        for index in indices {
            vectors.push(self.typed(index)?.1);
        }
        let (signed, unsigned) = (self.has("inbounds") || self.has("nusw"), self.has("nuw"));
        self.elementwise(&vectors, |e, x| {
            let (mut address, width) = (e.exposed(x[0]), e.g.width(x[0].bits));
            let (mut ty, mut wraps) = (&ty, Vec::new());
            for (position, &index) in x[1..].iter().enumerate() {
                let bits = e.exposed(index);
                let (count, stride) = match ty {
                    Ty::Struct(..) if position > 0 => {
                        let field = e.g.as_const(bits).and_then(|field| ty.member(field as u64));
                        let (inner, offset, _) = field.ok_or("an index outside its struct")?;
                        ty = inner;
                        (e.g.int(width, 1), offset)
                    }
                    Ty::Array(_, inner) | Ty::Vector(_, inner) if position > 0 => {
                        ty = inner;
                        (e.g.sext(bits, width), ty.size())
                    }
                    _ => (e.g.sext(bits, width), ty.size()),
                };
                let g = &mut *e.g;
                let stride = g.int(width, stride.into());
                let offset = g.mul(count, stride);
                let next = g.add(address, offset);
                let (carries, backward) = (g.ult(next, address), g.is_negative(offset));
                // An index that was widened from half the width cannot overflow, and saying so saves a wide product.
                let is_small = 2 * g.width(bits) <= width && g.as_const(stride) < Some(1 << (width / 2 - 1));
                if signed {
                    wraps.push(g.xor(carries, backward));
                    wraps.extend(overflows(g, Op::Mul, true, [count, stride]).filter(|_| !is_small));
                }
                wraps.extend(unsigned.then_some(carries));
                address = next;
            }
            if *pointer.element() == Ty::Pointer(0) {
                let ([lds, scratch], [new_lds, new_scratch]) = (e.apertures(x[0].bits), e.apertures(address));
                let changes = [e.g.xor(lds, new_lds), e.g.xor(scratch, new_scratch)];
                let crosses = e.g.any(changes);
                // No object lies in two apertures.
                match e.has("inbounds") {
                    true => wraps.push(crosses),
                    false => e.doubt(crosses, "a flat address that lies in another aperture than its base"),
                }
            }
            let (mut result, wraps) = (Scalar { base: x[0].base, ..e.derived(address, x) }, e.g.any(wraps));
            e.poison(&mut result, wraps, "a `getelementptr` that wraps");
            Ok(result)
        })
    }

    /// Whether a flat address is in LDS, and whether it is in scratch.
    pub(super) fn apertures(&mut self, address: Value) -> [Value; 2] {
        let (high, bases) = (self.g.extract(address, 32, 32), APERTURES.map(|it| self.g.input(Reg::Hw(it.1))));
        let low = if self.target.arch().has(Feature::GlobalScratch) { GLOBAL_SCRATCH_BITS - 32 } else { 0 };
        let [top, lds, scratch] = [high, bases[0], bases[1]].map(|it| self.g.extract(it, low, 32 - low));
        if !std::mem::replace(&mut self.memory.has_apertures, true) {
            let clashes = [self.g.eq(lds, scratch), self.g.with(Op::Eq, bases[0], 0), self.g.with(Op::Eq, scratch, 0)];
            self.model.undefined.push(("apertures that meet each other, or null".into(), self.g.any(clashes)));
        }
        [self.g.eq(high, bases[0]), self.g.eq(top, scratch)]
    }

    /// Where scratch has global addresses: the wave's base, and the high half of the distance to this lane's part.
    fn scratch_base(&mut self) -> Option<[Value; 2]> {
        self.target.arch().has(Feature::GlobalScratch).then(|| {
            let [low, high] = [HwReg::ScratchBase(0), HwReg::PrivateAperture].map(|it| self.g.input(Reg::Hw(it)));
            let lane = self.g.lane_id();
            [self.g.concat(high, low), self.g.with(Op::Shl, lane, LANE_SHIFT)]
        })
    }

    /// The place in scratch of a flat address that lies there.
    fn scratch_place(&mut self, address: Value, is_used: Value) -> Value {
        let Some([base, own]) = self.scratch_base() else { return self.g.extract(address, 0, 32) };
        let distance = self.g.sub(address, base);
        let lane = self.g.extract(distance, 32, 32);
        let is_own = self.g.eq(lane, own);
        let is_foreign = self.g.and_not(is_used, is_own);
        self.undefined(is_foreign, "a flat access to the scratch of another lane");
        self.g.extract(distance, 0, 32)
    }

    /// A pointer of 32 bits into constant memory, as a whole address.
    fn widened(&mut self, address: Value) -> Result<Value> {
        let text = self.function.attributes.text("amdgpu-32bit-address-high-bits").unwrap_or("0");
        let high = text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16));
        let high = self.g.int(32, high.map_err(|_| "such high bits for an address")?.into());
        Ok(self.g.concat(high, address))
    }

    pub(super) fn cast_address(&mut self, pointer: Scalar, from: &Ty, to: &Ty) -> Result<Scalar> {
        let (bits, null) = (self.exposed(pointer), u128::from(u32::MAX));
        let cast = match (from, to) {
            (Ty::Pointer(0 | 1 | 4), Ty::Pointer(0 | 1 | 4)) => bits,
            (Ty::Pointer(6), Ty::Pointer(0 | 1 | 4)) => self.widened(bits)?,
            (Ty::Pointer(0 | 1 | 4), Ty::Pointer(6)) => self.g.extract(bits, 0, 32),
            (&Ty::Pointer(space @ (3 | 5)), Ty::Pointer(0)) => {
                let high = self.g.input(Reg::Hw(APERTURES[usize::from(space == 5)].1));
                let (mut whole, zero) = (self.g.concat(high, bits), self.g.int(64, 0));
                if let Some([base, lane]) = self.scratch_base().filter(|_| space == 5) {
                    let distance = self.g.concat(lane, bits);
                    whole = self.g.add(base, distance);
                }
                let is_null = self.g.with(Op::Eq, bits, null);
                self.g.select(is_null, zero, whole)
            }
            (Ty::Pointer(0), Ty::Pointer(3 | 5)) => {
                let (is_null, null, never) = (self.g.with(Op::Eq, bits, 0), self.g.int(32, null), self.g.truth(false));
                let low =
                    if *to == Ty::Pointer(5) { self.scratch_place(bits, never) } else { self.g.extract(bits, 0, 32) };
                self.g.select(is_null, null, low)
            }
            _ => self.unknown(to.width(), "a cast between address spaces"),
        };
        if let (Ty::Pointer(1 | 4), Ty::Pointer(0)) | (Ty::Pointer(0), Ty::Pointer(1 | 3 | 4 | 5)) = (from, to) {
            let ([lds, scratch], is_null) = (self.apertures(bits), self.g.with(Op::Eq, bits, 0));
            let is_foreign = match to {
                Ty::Pointer(space @ (3 | 5)) => {
                    let is_there = self.g.or(if *space == 3 { lds } else { scratch }, is_null);
                    self.g.not(is_there)
                }
                _ => self.g.or(lds, scratch),
            };
            self.doubt(is_foreign, "a cast of a pointer to a space that it is not in");
        }
        Ok(Scalar { base: pointer.base, ..self.derived(cast, &[pointer]) })
    }

    pub(super) fn flat_routes(&mut self, start: Value) -> [Route; 3] {
        let ([lds, scratch], low) = (self.apertures(start), self.g.extract(start, 0, 32));
        let (either, place) = (self.g.or(lds, scratch), self.scratch_place(start, scratch));
        let all =
            [(Space::Lds, low, lds), (Space::Scratch, place, scratch), (Space::Global, start, self.g.not(either))];
        all.map(|(space, start, when)| Route { space, start, when })
    }

    /// Where an access through a pointer goes.
    pub(super) fn routes(&mut self, ty: &Ty, pointer: Scalar) -> Result<Vec<Route>> {
        let (start, when) = (pointer.bits, self.g.truth(true));
        if let Some(space) = space_of(ty)? {
            return Ok(vec![Route {
                space,
                start: if *ty == Ty::Pointer(6) { self.widened(start)? } else { start },
                when,
            }]);
        }
        let all = self.flat_routes(start);
        // A pointer stays in the space that it comes from. Nothing but global memory exists before a kernel starts.
        let is_kernel = Convention::of(self.outer) == Ok(Convention::Kernel);
        let home = match pointer.base {
            Some(Base::Object(object)) => Some(self.objects.space(object)),
            Some(Base::Parameter(index)) if let Ok(space) = space_of(&self.outer.parameters[index].ty) => {
                space.or(is_kernel.then_some(Space::Global))
            }
            _ => None,
        };
        let Some(&only) = all.iter().find(|route| Some(route.space) == home) else { return Ok(all.into()) };
        let strays = self.g.not(only.when);
        self.undefined(strays, "a flat access to another space than its pointer comes from");
        Ok(vec![Route { when, ..only }])
    }

    /// Records that an access lies within its space and its object, and not in a frame that it cannot know of.
    pub(super) fn bound(&mut self, route: Route, pointer: Scalar, bytes: u64) {
        let beyond = |e: &mut Self, offset: Value, room: u64| {
            let fits = e.g.with(Op::Ult, offset, (u128::from(room) + 1).saturating_sub(bytes.into()));
            e.g.and_not(route.when, fits)
        };
        if let Some(Base::Object(object)) = pointer.base
            && let Some((start, size)) = self.objects.bounds(object, route.space)
        {
            let offset = super::memory::distance(self.g, route.start, start);
            let outside = beyond(self, offset, size);
            self.undefined(outside, "an access outside its variable");
        }
        match (route.space, pointer.base, self.inputs.stack_pointer) {
            (Space::Lds, ..) => {
                let outside = beyond(self, route.start, self.target.arch().lds_bytes().into());
                self.undefined(outside, "an access beyond LDS");
            }
            (Space::Scratch, Some(Base::Object(_)), _) => {}
            (Space::Scratch, base, Some(top)) if base.is_some() || !self.objects.has_frame() => {
                let (below, room) = (self.g.ult(route.start, top), self.g.sub(top, route.start));
                let too_near = self.g.with(Op::Ult, room, bytes.into());
                let fits = self.g.and_not(below, too_near);
                let outside = self.g.and_not(route.when, fits);
                self.undefined(outside, "a pointer argument that points above the caller's stack");
            }
            (Space::Scratch, ..) => self.doubt(route.when, "the function's own stack"),
            (Space::Global, ..) => {}
        }
        self.memory.uses_outer_stack |= route.space == Space::Scratch
            && !matches!(pointer.base, Some(Base::Object(_)))
            && self.g.as_const(route.when) == Some(1);
    }

    /// Records that an address is a multiple of `2^bits`.
    pub(super) fn align(&mut self, extent: Extent, pointer: Scalar, bits: u32) {
        let low = self.g.low_bits(extent.start, bits.min(self.g.width(extent.start)));
        let argument = pointer.parameter().and_then(|base| Some((base, self.inputs.arguments.get(base)?.as_ref()?)));
        if let (Some((base, values)), Some(1)) = (argument, self.g.as_const(extent.path))
            && values.len() == 1
            && self.g.width(values[0]) > bits
            && self.g.extract(values[0], 0, bits) == low
        {
            self.model.aligned.entry(base).and_modify(|known| *known = bits.max(*known)).or_insert(bits);
        }
        let misaligned = self.g.is_nonzero(low);
        self.undefined(misaligned, "an access that lacks its alignment");
    }

    /// Doubts an address, or the argument that it is based on, that no allocation can have. Instructions differ in
    /// what they make of its high bits.
    pub(super) fn doubt_wide_address(&mut self, address: Scalar) {
        let argument = address.parameter().and_then(|base| self.inputs.arguments.get(base)?.as_deref());
        for &pointer in argument.filter(|values| values.len() == 1).unwrap_or_default().iter().chain([&address.bits]) {
            if self.g.width(pointer) == 64 {
                let high = self.g.extract(pointer, ADDRESS_BITS, 64 - ADDRESS_BITS);
                let is_wide = self.g.is_nonzero(high);
                let what = format!("an address of more than {ADDRESS_BITS} bits");
                if self.inputs.has_narrow_pointers { self.undefined(is_wide, what) } else { self.doubt(is_wide, what) }
            }
        }
    }
}
