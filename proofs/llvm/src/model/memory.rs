//! Addresses, loads and stores: what they promise, and where poison ends up.

use std::collections::BTreeMap;

use waveproof_prover::{DeadMemory, StoredFloat};
use waveproof_semantics::ir::{Access, Graph, Op, Reg, Space, Type, Value};

use super::integers::overflows;
use super::{Evaluator, Holds, Result, Scalar};
use crate::ll::tree::{Address, Typed};
use crate::ll::{Attributes, Ty};
use crate::logic::Logic;

/// The most accesses whose pairs are looked at.
const MAX_ACCESSES: usize = 64;

/// Global addresses that a buffer's descriptor can hold have this many bits.
const ADDRESS_BITS: u32 = 48;

/// Bytes that the IR accesses or calls `dereferenceable`, so that reading them cannot fault.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Readable {
    /// `None` for a flat address.
    pub(crate) space: Option<Space>,
    pub(crate) start: Value,
    pub(crate) bytes: u64,
    /// Whether that holds in this lane, if it is active.
    pub(crate) when: Value,
}

/// The bytes of one load or store.
#[derive(Clone, Copy)]
struct Extent {
    /// `None` for a flat address.
    space: Option<Space>,
    start: Value,
    bytes: u64,
    path: Value,
}

struct Touch {
    extent: Extent,
    writes: bool,
    base: Option<usize>,
    /// Whether it reads memory that nothing may write.
    is_constant: bool,
    /// Whether metadata tells what it may alias.
    is_tagged: bool,
}

pub(super) struct Memory {
    /// What each space holds, as long as that is known.
    contents: BTreeMap<Space, Value>,
    touches: Vec<Touch>,
    /// Scalars that were stored, each with whether it is poison or `undef` and has not been overwritten.
    open: Vec<(Extent, Value)>,
    /// For each float that was stored, whether it may be either zero, and whether it is such a zero.
    zeros: Vec<(Value, Value)>,
    /// Whether a store may run again, so that its last run says nothing about the earlier ones.
    pub(super) in_loop: bool,
}

impl Memory {
    pub(super) fn new(g: &mut Graph) -> Memory {
        let contents = [Space::Global, Space::Lds, Space::Scratch].map(|space| (space, g.input(Reg::Memory(space))));
        Memory { contents: contents.into(), touches: Vec::new(), open: Vec::new(), zeros: Vec::new(), in_loop: false }
    }
}

fn space_of(pointer: &Ty) -> Result<Option<Space>> {
    match pointer {
        Ty::Pointer(0) => Ok(None),
        Ty::Pointer(1 | 4) => Ok(Some(Space::Global)),
        Ty::Pointer(3) => Ok(Some(Space::Lds)),
        Ty::Pointer(5) => Ok(Some(Space::Scratch)),
        _ => Err(format!("an access through `{pointer}`")),
    }
}

/// Whether two accesses both happen and have a byte in common. A flat one may meet any other.
fn overlap(g: &mut Graph, a: Extent, b: Extent) -> Value {
    let both = g.and(a.path, b.path);
    if a.space != b.space && g.width(a.start) != g.width(b.start) {
        return if a.space.is_none() || b.space.is_none() { both } else { g.truth(false) };
    } else if a.space.zip(b.space).is_some_and(|(a, b)| a != b) {
        return g.truth(false);
    }
    let inside = [(a, b), (b, a)].map(|(inner, outer)| {
        let distance = distance(g, inner.start, outer.start);
        g.with(Op::Ult, distance, outer.bytes.into())
    });
    let meet = g.any(inside);
    g.and(both, meet)
}

/// `a - b`, as a constant if they are offsets from one value.
fn distance(g: &mut Graph, a: Value, b: Value) -> Value {
    let [(x, i), (y, j)] = [a, b].map(|value| match (g.node(value).op, g.node(value).args()) {
        (Op::Add, &[base, offset]) if let Some(offset) = g.as_const(offset) => (base, offset),
        _ => (value, 0),
    });
    if x == y { g.like(a, i.wrapping_sub(j)) } else { g.sub(a, b) }
}

/// The pieces of at most a dword that a scalar is moved in: each offset and size in bytes.
fn pieces(width: u32) -> impl Iterator<Item = (u32, u32)> {
    let size = [4, 2, 1].into_iter().find(|size| width.is_multiple_of(8 * size)).unwrap_or(1);
    (0..width.div_ceil(8)).step_by(size as usize).map(move |offset| (offset, size))
}

impl<'t> Evaluator<'_, 't> {
    /// After an instruction that is not modelled, nothing is known of memory, nor of where poison is still left.
    pub(super) fn forget_memory(&mut self) {
        self.memory.contents.clear();
        self.model.stored_floats.clear();
        let stored: Vec<Value> = self.memory.open.drain(..).map(|(_, open)| open).collect();
        let (open, path) = (self.g.any(stored), std::mem::replace(&mut self.path, self.g.truth(true)));
        self.doubt(open, "poison or `undef` in memory");
        self.path = path;
    }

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
                let [old, new] = [x[0].bits, address].map(|address| e.g.extract(address, 32, 32));
                let crosses = e.g.differ(old, new);
                e.doubt(crosses, "a flat address that lies in another aperture than its base");
            }
            let (mut result, wraps) = (Scalar { base: x[0].base, ..e.derived(address, x) }, e.g.any(wraps));
            e.poison(&mut result, wraps, "a `getelementptr` that wraps");
            Ok(result)
        })
    }

    /// Records what `dereferenceable` promises, as an attribute or as metadata.
    pub(super) fn note_dereferenceable(&mut self, pointer: Scalar, ty: &Ty, attributes: &Attributes<'t>) {
        let Ok(space) = space_of(ty) else { return };
        for name in ["dereferenceable", "dereferenceable_or_null"] {
            let Some(bytes) = attributes.integers(name).and_then(|all| u64::try_from(*all.first()?).ok()) else {
                continue;
            };
            let points = if name == "dereferenceable" { self.g.truth(true) } else { self.g.is_nonzero(pointer.bits) };
            let when = self.g.and(self.path, points);
            self.model.readable.push(Readable { space, start: pointer.bits, bytes, when });
        }
    }

    /// Doubts an address, or the argument that it is based on, that no allocation can have. Instructions differ in
    /// what they make of its high bits.
    fn doubt_wide_address(&mut self, address: Scalar) {
        let argument = address.base.and_then(|base| self.inputs.arguments.get(base)?.as_deref());
        for &pointer in argument.filter(|values| values.len() == 1).unwrap_or_default().iter().chain([&address.bits]) {
            if self.g.width(pointer) == 64 {
                let high = self.g.extract(pointer, ADDRESS_BITS, 64 - ADDRESS_BITS);
                let is_wide = self.g.is_nonzero(high);
                self.doubt(is_wide, format!("an address of more than {ADDRESS_BITS} bits"));
            }
        }
    }

    /// Records what an access promises: a real, aligned address, which is not in this function's stack.
    fn touch(&mut self, ty: &Ty, given: &Address<'t>, writes: bool) -> Result<Extent> {
        let (pointer, value) = self.typed(&given.pointer)?;
        let (space, &[address]) = (space_of(&pointer)?, &value[..]) else { return Err("a missing address".into()) };
        let is_undef = self.g.with(Op::Eq, address.undef, u128::MAX);
        let invalid = self.g.or(is_undef, address.poison);
        self.undefined(invalid, "an access through poison or `undef`");
        let extent = Extent { space, start: self.exposed(address), bytes: ty.stored_bytes(), path: self.path };
        let alignment = given.alignment.unwrap_or(ty.alignment()).clamp(1, 1 << 31).ilog2();
        if alignment > 0 {
            let low = self.g.low_bits(extent.start, alignment);
            let argument = address.base.and_then(|base| Some((base, self.inputs.arguments.get(base)?.as_ref()?)));
            if let (Some((base, values)), Some(1)) = (argument, self.g.as_const(self.path))
                && values.len() == 1
                && self.g.width(values[0]) > alignment
                && self.g.extract(values[0], 0, alignment) == low
            {
                self.model.aligned.entry(base).and_modify(|bits| *bits = alignment.max(*bits)).or_insert(alignment);
            }
            let misaligned = self.g.is_nonzero(low);
            self.undefined(misaligned, "an access that lacks its alignment");
        }
        match (space, self.inputs.stack_pointer, address.base) {
            (Some(Space::Scratch), Some(top), Some(_)) => {
                let below = self.g.ult(extent.start, top);
                let room = self.g.sub(top, extent.start);
                let too_near = self.g.with(Op::Ult, room, extent.bytes.into());
                let fits = self.g.and_not(below, too_near);
                let outside = self.g.not(fits);
                self.undefined(outside, "a pointer argument that points above the caller's stack");
            }
            (Some(Space::Scratch), ..) => self.doubt_always("the function's own stack"),
            _ => {}
        }
        let is_fixed = self.read_fixed(extent, 0, 1).is_some();
        self.model.readable.push(Readable { space, start: extent.start, bytes: extent.bytes, when: self.path });
        if space == Some(Space::Global) && !is_fixed {
            self.doubt_wide_address(address);
        }
        let is_constant = !writes && (pointer == Ty::Pointer(4) || self.metadata.has("invariant.load"));
        let is_tagged =
            ["tbaa", "alias.scope", "noalias", "amdgpu.noclobber"].iter().any(|name| self.metadata.has(name));
        self.memory.touches.extend((!is_fixed).then_some(Touch {
            extent,
            writes,
            base: address.base,
            is_constant,
            is_tagged,
        }));
        Ok(extent)
    }

    fn read_fixed(&mut self, extent: Extent, offset: u64, bytes: u32) -> Option<Value> {
        let fixed = self.inputs.fixed_memory.as_ref().filter(|_| extent.space == Some(Space::Global))?;
        let address = self.g.with(Op::Add, extent.start, offset.into());
        fixed.read(self.g, address, bytes as usize)
    }

    pub(super) fn load(&mut self, ty: &Ty, address: &Address<'t>) -> Result<Vec<Scalar>> {
        let (types, extent) = (ty.scalars()?, self.touch(ty, address, false)?);
        for (stored, open) in self.memory.open.clone() {
            let meets = overlap(self.g, extent, stored);
            let reads_open = self.g.and(meets, open);
            self.doubt(reads_open, "poison or `undef` in memory");
        }
        let is_shared = self.flags.has("atomic");
        let contents = extent.space.and_then(|space| Some((space, *self.memory.contents.get(&space)?)));
        let enable = self.g.and(self.active, self.path);
        // What `!align` promises of a loaded pointer is not used.
        let promises = Attributes(self.metadata.0.iter().copied().filter(|(name, _)| *name != "align").collect());
        let scalar = |(ty, start): (&Ty, u64)| {
            let mut read = |(offset, bytes): (u32, u32)| {
                let offset = start / 8 + u64::from(offset);
                self.read_fixed(extent, offset, bytes).or_else(|| {
                    let (space, memory) = contents.filter(|_| !is_shared)?;
                    let access = Access { space, bytes: bytes as u8, per_lane: true };
                    let address = self.g.with(Op::Add, extent.start, offset.into());
                    Some(self.g.add_node(Op::Load(access), Type::bits(8 * bytes), &[memory, address, enable]))
                })
            };
            let parts = pieces(ty.width()).map(&mut read).collect::<Option<Vec<_>>>();
            let joined = parts.and_then(|parts| parts.into_iter().reduce(|low, high| self.g.concat(high, low)));
            if !ty.width().is_multiple_of(8) {
                self.doubt_always(format!("the bits beside an `{ty}` in memory"));
            }
            let whole = joined.filter(|_| ty.width().is_multiple_of(8));
            let bits = whole.unwrap_or_else(|| self.unknown(ty.width(), "a value that is loaded"));
            let scalar = Scalar::typed(self.g, bits, ty);
            self.restrict(scalar, ty, &promises)
        };
        Ok(types.into_iter().map(scalar).collect())
    }

    pub(super) fn store(&mut self, value: &Typed<'t>, address: &Address<'t>) -> Result<()> {
        let (ty, scalars) = self.typed(value)?;
        let extent = self.touch(&ty, address, true)?;
        for index in 0..self.memory.open.len() {
            let (earlier, open) = self.memory.open[index];
            let meets = overlap(self.g, extent, earlier);
            let covered = self.g.and(open, meets);
            self.doubt(covered, "poison or `undef` in memory");
            self.memory.open[index].1 = self.g.and_not(open, meets);
        }
        for float in &mut self.model.stored_floats {
            let bytes = (float.format.width() / 8).into();
            let meets = overlap(
                self.g,
                extent,
                Extent { space: Some(float.space), start: float.address, bytes, path: float.when },
            );
            float.when = self.g.and_not(float.when, meets);
        }
        if extent.space.is_none() {
            self.memory.contents.clear();
        }
        let enable = self.g.and(self.active, self.path);
        for (scalar, (ty, offset)) in scalars.into_iter().zip(ty.scalars()?) {
            if !ty.width().is_multiple_of(8) {
                return Err(format!("the bits beside an `{ty}` in memory"));
            }
            let start = self.g.with(Op::Add, extent.start, (offset / 8).into());
            self.note_stored(scalar, Extent { start, bytes: u64::from(ty.width() / 8), ..extent });
            let Some((space, memory)) =
                extent.space.and_then(|space| Some((space, self.memory.contents.get_mut(&space)?)))
            else {
                continue;
            };
            for (offset, bytes) in pieces(ty.width()) {
                let (address, bits) =
                    (self.g.with(Op::Add, start, offset.into()), self.g.extract(scalar.bits, 8 * offset, 8 * bytes));
                let access = Access { space, bytes: bytes as u8, per_lane: true };
                *memory = self.g.add_node(Op::Store(access), Type::Memory, &[*memory, address, enable, bits]);
            }
        }
        Ok(())
    }

    fn note_stored(&mut self, scalar: Scalar, extent: Extent) {
        let wholly_undef = self.g.with(Op::Eq, scalar.undef, u128::MAX);
        let open = self.g.or(scalar.poison, wholly_undef);
        let never = self.g.truth(false);
        self.exposed(Scalar { poison: open, any_zero: never, ..scalar });
        self.model.stores_nan_bits |= scalar.nan.is_altered && !self.inputs.any_nan;
        self.model.has_effects |= self.g.as_const(open) != Some(1);
        if let Holds::Results(format) | Holds::Floats(format) = scalar.holds {
            let magnitude = self.g.extract(scalar.bits, 0, format.width() - 1);
            let is_one = self.g.width(scalar.bits) == format.width();
            let zero = if is_one { self.g.with(Op::Eq, magnitude, 0) } else { self.g.truth(true) };
            let either = self.g.all([zero, scalar.any_zero, self.path]);
            self.memory.zeros.push((scalar.any_zero, either));
        }
        if let (Holds::Results(format), Some(space), false) = (scalar.holds, extent.space, self.memory.in_loop)
            && self.model.stored_floats.len() < MAX_ACCESSES
        {
            for offset in (0..extent.bytes).step_by(format.width() as usize / 8) {
                let address = self.g.with(Op::Add, extent.start, offset.into());
                let when = self.g.all([self.active, self.path, scalar.nan.is_free]);
                self.model.stored_floats.push(StoredFloat { space, address, format, when });
            }
        }
        let open = self.g.and(open, self.path);
        if extent.space.is_none() || self.memory.in_loop || self.memory.open.len() >= 4 * MAX_ACCESSES {
            self.doubt(open, "poison or `undef` in memory");
        } else if self.g.as_const(open) != Some(0) {
            self.memory.open.push((extent, open));
        }
    }

    /// Draws the conclusions that need all of the function's accesses.
    pub(super) fn settle_memory(&mut self) {
        for (extent, open) in std::mem::take(&mut self.memory.open) {
            let [bytes, none] = [extent.bytes, 0].map(|count| self.g.like(extent.start, count.into()));
            let length = self.g.select(open, bytes, none);
            self.model.dead_memory.extend(extent.space.map(|space| DeadMemory { space, start: extent.start, length }));
        }
        let zeros = std::mem::take(&mut self.memory.zeros);
        self.model.stores_any_zero = !zeros.is_empty() && zeros.iter().all(|&(any, _)| self.g.as_const(any) == Some(1));
        let either = self.g.any(zeros.into_iter().map(|(_, either)| either));
        self.doubt(either, "the sign of a zero under `nsz`");

        let touches = std::mem::take(&mut self.memory.touches);
        let function = self.function;
        let is_alone =
            |touch: &Touch| touch.base.is_some_and(|base| function.parameters[base].attributes.has("noalias"));
        if touches.len() > MAX_ACCESSES
            && touches.iter().any(|touch| is_alone(touch) || touch.is_constant || touch.is_tagged)
        {
            return self.doubt_always(format!("what more than {MAX_ACCESSES} accesses may alias"));
        }
        for (index, a) in touches.iter().enumerate().take(MAX_ACCESSES) {
            for b in touches[..index].iter().filter(|b| a.writes || b.writes) {
                let apart = a.is_constant || b.is_constant || a.base != b.base && (is_alone(a) || is_alone(b));
                let certain = a.extent.space.is_some() && a.extent.space == b.extent.space;
                let certain = certain && (a.is_constant || b.is_constant || a.base.and(b.base).is_some());
                if apart && certain {
                    let meets = overlap(self.g, a.extent, b.extent);
                    self.undefined(meets, "a store to constant memory, or an overlap with a `noalias` argument");
                } else if (apart || a.is_tagged || b.is_tagged) && a.extent.start != b.extent.start {
                    let meets = overlap(self.g, a.extent, b.extent);
                    self.doubt(meets, "whether two accesses may alias");
                }
            }
        }
    }
}
