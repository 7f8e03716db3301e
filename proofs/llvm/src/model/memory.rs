//! Loads and stores: what they promise, and where poison ends up.

use waveproof_prover::{DeadMemory, FixedMemory, Location, StoredFloat};
use waveproof_semantics::ir::{Access, Graph, Op, Space, Value};

use super::addresses::{Route, space_of};
use super::atomics::Kind;
use super::values::Base;
use super::{Evaluator, Holds, Result, Scalar};
use crate::ll::tree::{Address, Typed};
use crate::ll::{Attributes, Ty};
use crate::logic::Logic;

/// The most accesses whose pairs are looked at.
const MAX_ACCESSES: usize = 64;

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
pub(super) struct Extent {
    /// `None` for a flat address.
    pub(super) space: Option<Space>,
    pub(super) start: Value,
    pub(super) bytes: u64,
    pub(super) path: Value,
}

/// An access that has been checked.
pub(super) struct Reach {
    pub(super) extent: Extent,
    pub(super) routes: Vec<Route>,
    /// Whether it is no concern of the prover's where the code makes it.
    is_own: bool,
}

impl Reach {
    /// For an access that the code may as well leave out.
    pub(super) fn unseen(&self) -> Reach {
        Reach { extent: self.extent, routes: self.routes.clone(), is_own: true }
    }
}

struct Touch {
    extent: Extent,
    writes: bool,
    base: Option<Base>,
    /// Whether it reads memory that nothing may write.
    is_constant: bool,
    /// Whether metadata tells what it may alias.
    is_tagged: bool,
}

pub(super) struct Memory {
    /// Whether the behaviour has all that was written so far.
    pub(super) is_known: bool,
    fixed: Option<FixedMemory>,
    touches: Vec<Touch>,
    /// Scalars that were stored, each with whether it is poison or `undef` and has not been overwritten.
    open: Vec<(Extent, Value)>,
    /// For each float that was stored, whether it may be either zero, and whether it is such a zero.
    zeros: Vec<(Value, Value)>,
    /// Whether a store may run again, so that its last run says nothing about the earlier ones.
    pub(super) in_loop: bool,
    /// Whether it has been said that the apertures are apart.
    pub(super) has_apertures: bool,
    /// Whether it uses scratch that is not its own.
    pub(super) uses_outer_stack: bool,
    /// Whether it hands over to code that is not known, and whether that may touch memory.
    pub(super) hands_over: Option<bool>,
}

impl Memory {
    pub(super) fn new(fixed: Option<FixedMemory>) -> Memory {
        let (touches, open, zeros, in_loop, has_apertures, uses_outer_stack, hands_over) = Default::default();
        Memory { is_known: true, fixed, touches, open, zeros, in_loop, has_apertures, uses_outer_stack, hands_over }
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
pub(super) fn distance(g: &mut Graph, a: Value, b: Value) -> Value {
    let [(x, i), (y, j)] = [a, b].map(|value| match (g.node(value).op, g.node(value).args()) {
        (Op::Add, &[base, offset]) if let Some(offset) = g.as_const(offset) => (base, offset),
        _ => (value, 0),
    });
    if x == y { g.like(a, i.wrapping_sub(j)) } else { g.sub(a, b) }
}

/// The pieces of at most a dword that so many bytes are moved in: each offset and size.
fn pieces(bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    let size = move |offset: u64| [4, 2, 1].into_iter().find(|size| offset + size <= bytes).map(|size| (offset, size));
    std::iter::successors(size(0), move |&(offset, last)| size(offset + last))
}

impl<'t> Evaluator<'_, 't> {
    /// After an instruction that is not modelled, nothing is known of memory, nor of where poison is still left.
    pub(super) fn forget_memory(&mut self) {
        self.memory.is_known = false;
        self.expose_memory();
    }

    /// Others may see what has been stored so far, and store something else there.
    pub(super) fn expose_memory(&mut self) {
        self.model.stored_floats.clear();
        let stored: Vec<Value> = self.memory.open.drain(..).map(|(_, open)| open).collect();
        let (open, path) = (self.g.any(stored), std::mem::replace(&mut self.path, self.g.truth(true)));
        self.doubt(open, "poison or `undef` in memory");
        self.path = path;
    }

    /// Records what `dereferenceable` promises, as an attribute or as metadata.
    pub(super) fn note_dereferenceable(&mut self, pointer: Scalar, ty: &Ty, attributes: &Attributes<'t>) {
        let (Ok(space), false) = (space_of(ty), *ty == Ty::Pointer(6)) else { return };
        for name in ["dereferenceable", "dereferenceable_or_null"] {
            let Some(bytes) = attributes.integers(name).and_then(|all| u64::try_from(*all.first()?).ok()) else {
                continue;
            };
            let points = if name == "dereferenceable" { self.g.truth(true) } else { self.g.is_nonzero(pointer.bits) };
            let here = self.is_here();
            let when = self.g.and(here, points);
            self.model.readable.push(Readable { space, start: pointer.bits, bytes, when });
        }
    }

    pub(super) fn address(&mut self, given: &Address<'t>, ty: &Ty, writes: bool) -> Result<Reach> {
        let (pointer, value) = self.typed(&given.pointer)?;
        let &[address] = &value[..] else { return Err("a missing address".into()) };
        self.touch((&pointer, address), ty.stored_bytes(), given.alignment.unwrap_or(ty.alignment()), writes)
    }

    /// Records what an access promises: a real, aligned address, which is not in this function's stack.
    pub(super) fn touch(
        &mut self,
        (ty, pointer): (&Ty, Scalar),
        bytes: u64,
        alignment: u64,
        writes: bool,
    ) -> Result<Reach> {
        let is_undef = self.g.is_all_ones(pointer.undef);
        let invalid = self.g.or(is_undef, pointer.poison);
        self.undefined(invalid, "an access through poison or `undef`");
        let (start, path, base) = (self.exposed(Scalar { poison: invalid, ..pointer }), self.is_here(), pointer.base);
        let mut routes = self.routes(ty, pointer)?;
        let extent = match routes[..] {
            [Route { space, start, .. }] => Extent { space: Some(space), start, bytes, path },
            _ => Extent { space: None, start, bytes, path },
        };
        if alignment > 1 {
            self.align(extent, pointer, alignment.min(1 << 31).ilog2());
        }
        routes.iter().for_each(|&route| self.bound(route, pointer, bytes));
        // Stated as the code has it, the access is easier to compare.
        if *ty == Ty::Pointer(0) && self.setting.has("flat_") && matches!(base, Some(Base::Parameter(_))) {
            routes = self.flat_routes(start).into();
        }
        let is_fixed = self.is_fixed(extent);
        if !self.setting.is_stated {
            self.model.readable.push(Readable { space: extent.space, start: extent.start, bytes, when: path });
        }
        if extent.space == Some(Space::Global) && !is_fixed {
            self.doubt_wide_address(pointer);
        }
        let is_fixed_object = matches!(base, Some(Base::Object(object)) if self.objects.is_constant(object));
        let is_constant =
            !writes && (matches!(ty, Ty::Pointer(4 | 6)) || is_fixed_object || self.metadata.has("invariant.load"));
        let is_tagged =
            ["tbaa", "alias.scope", "noalias", "amdgpu.noclobber"].iter().any(|name| self.metadata.has(name));
        if is_fixed_object {
            self.doubt_always("what a constant variable holds");
        } else if is_constant && !is_fixed && self.g.as_const(self.behaviour.fences()) != Some(0) {
            self.doubt_always("constant memory across a barrier or a call");
        }
        if let Some(Base::Object(object)) = base {
            self.note_use(object, extent, writes);
        }
        // No pointer from elsewhere reaches an `alloca`, and the prover knows where each lies.
        let is_own = self.is_own(base);
        self.memory.touches.extend((!is_fixed && !is_own).then_some(Touch {
            extent,
            writes,
            base,
            is_constant,
            is_tagged,
        }));
        Ok(Reach { extent, routes, is_own })
    }

    fn is_own(&self, base: Option<Base>) -> bool {
        matches!(base, Some(Base::Object(object)) if self.objects.space(object) == Space::Scratch)
    }

    fn is_fixed(&mut self, extent: Extent) -> bool {
        let fixed = self.memory.fixed.as_ref().filter(|_| extent.space == Some(Space::Global));
        fixed.is_some_and(|fixed| fixed.read(self.g, extent.start, 1).is_some())
    }

    /// Where some bytes of an access go on one of its routes.
    pub(super) fn locate(&mut self, reach: &Reach, route: Route, (offset, bytes): (u64, u64)) -> Location {
        let (enabled, address) = (self.enabled(), self.g.with(Op::Add, route.start, offset.into()));
        let access = Access { space: route.space, bytes: bytes as u8, per_lane: true };
        Location { access, address, enable: self.g.and(enabled, route.when), is_own: reach.is_own }
    }

    /// The bytes of an access from an offset on, each as a `b8`.
    pub(super) fn read(&mut self, reach: &Reach, from: u64, count: u64) -> Vec<Value> {
        let is_plain = !self.flags.has("volatile") && !self.flags.has("atomic");
        let mut bytes = Vec::new();
        for (offset, size) in pieces(count) {
            let mut whole = None;
            for &route in reach.routes.iter().rev() {
                let mut at = self.locate(reach, route, (from + offset, size));
                // All lanes read the same, as far as nothing has been written.
                let is_uniform = [at.address, route.when, self.path].iter().all(|&it| !self.g.node(it).per_lane);
                if is_uniform
                    && is_plain
                    && route.space == Space::Global
                    && self.behaviour.is_untouched(self.g, route.space)
                {
                    (at.access.per_lane, at.enable) = (false, self.g.and(self.path, route.when));
                }
                let loaded = self.behaviour.load(self.g, at);
                whole = Some(whole.map_or(loaded, |other| self.g.select(route.when, loaded, other)));
            }
            let is_known = self.setting.is_stated || self.is_fixed(reach.extent) || self.is_certain();
            let whole =
                whole.filter(|_| is_known).unwrap_or_else(|| self.unknown(8 * size as u32, "a value that is loaded"));
            bytes.extend((0..size as u32).map(|byte| self.g.extract(whole, 8 * byte, 8)));
        }
        bytes
    }

    /// Whether two compilations are sure to find in memory what the behaviour does.
    pub(super) fn is_certain(&self) -> bool {
        self.memory.is_known && !self.flags.has("atomic") && self.g.as_const(self.behaviour.fences()) == Some(0)
    }

    /// Stores bytes from an offset on.
    pub(super) fn write(&mut self, reach: &Reach, from: u64, bytes: &[Value]) {
        for (offset, size) in pieces(bytes.len() as u64) {
            let value = self.g.join(&bytes[offset as usize..][..size as usize]);
            for &route in &reach.routes {
                let at = self.locate(reach, route, (from + offset, size));
                self.behaviour.store(self.g, at, value);
            }
        }
    }

    /// Records that a copy does not go to a part of its own source.
    pub(super) fn keep_apart(&mut self, source: Extent, target: Extent) {
        if source.space.is_some() == target.space.is_some() {
            let meets = overlap(self.g, source, target);
            let is_same = if self.g.ty(source.start) == self.g.ty(target.start) {
                self.g.eq(source.start, target.start)
            } else {
                meets
            };
            let overlaps = self.g.and_not(meets, is_same);
            return self.undefined(overlaps, "an `llvm.memcpy` between bytes that overlap");
        }
        self.doubt_always("whether an `llvm.memcpy` overlaps");
    }

    /// Doubts a load of what an earlier store left open.
    pub(super) fn before_reading(&mut self, extent: Extent) {
        for (stored, open) in self.memory.open.clone() {
            let meets = overlap(self.g, extent, stored);
            let reads_open = self.g.and(meets, open);
            self.doubt(reads_open, "poison or `undef` in memory");
        }
    }

    pub(super) fn load(&mut self, ty: &Ty, address: &Address<'t>) -> Result<Vec<Scalar>> {
        let (_, reach, first) = (ty.scalars()?, self.address(address, ty, false)?, self.behaviour.accesses());
        self.before_reading(reach.extent);
        // What `!align` promises of a loaded pointer is not used.
        let promises = Attributes(self.metadata.0.iter().copied().filter(|(name, _)| *name != "align").collect());
        let mut scalars = Vec::new();
        for (part, offset) in ty.parts()? {
            let (element, bytes) = (part.element(), self.read(&reach, offset, part.stored_bytes()));
            let (width, used) = (element.width(), element.width() * part.count() as u32);
            let beside = (used % 8 != 0).then(|| self.g.bits_of(&bytes, used, 8 - used % 8));
            for index in 0..part.count() as u32 {
                let bits = self.g.bits_of(&bytes, index * width, width);
                let mut scalar = Scalar::typed(self.g, bits, element);
                // Only a store of the same type gives such a load a meaning, and LLVM's stores clear the other bits.
                if let Some(is_set) = beside.map(|bits| self.g.is_nonzero(bits)) {
                    self.poison(&mut scalar, is_set, format!("bits that are set beside an `{part}` in memory"));
                }
                scalars.push(self.restrict(scalar, element, &promises));
            }
        }
        self.order(Kind::Load, &reach, first)?;
        Ok(scalars)
    }

    /// Forgets what earlier stores left where a new one goes.
    pub(super) fn before_writing(&mut self, extent: Extent) {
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
    }

    pub(super) fn store(&mut self, value: &Typed<'t>, address: &Address<'t>) -> Result<()> {
        let (ty, scalars) = self.typed(value)?;
        let (reach, first, mut rest) = (self.address(address, &ty, true)?, self.behaviour.accesses(), &scalars[..]);
        self.before_writing(reach.extent);
        for (part, offset) in ty.parts()? {
            let (own, width) = (rest.split_off(..part.count() as usize).unwrap_or_default(), part.element().width());
            for (&scalar, index) in own.iter().zip(0..) {
                let start = self.g.with(Op::Add, reach.extent.start, (offset + index * u64::from(width / 8)).into());
                self.reveal(scalar);
                if width.is_multiple_of(8) {
                    self.note_stored(
                        scalar,
                        Extent { start, bytes: u64::from(width / 8), ..reach.extent },
                        reach.is_own,
                    );
                } else {
                    self.exposed(scalar);
                    self.doubt(scalar.poison, "poison or `undef` in memory");
                    self.model.has_effects = true;
                }
            }
            if !(width * own.len() as u32).is_multiple_of(8) {
                self.doubt_always(format!("the bits beside an `{part}` in memory"));
            }
            let bits = Vec::from_iter(own.iter().map(|scalar| scalar.bits));
            let bytes = Vec::from_iter((0..part.stored_bytes() as u32).map(|byte| self.g.bits_of(&bits, 8 * byte, 8)));
            self.write(&reach, offset, &bytes);
        }
        self.order(Kind::Store, &reach, first)
    }

    fn note_stored(&mut self, scalar: Scalar, extent: Extent, is_own: bool) {
        let wholly_undef = self.g.with(Op::Eq, scalar.undef, u128::MAX);
        let open = self.g.or(scalar.poison, wholly_undef);
        let never = self.g.truth(false);
        self.exposed(Scalar { poison: open, any_zero: never, ..scalar });
        self.model.stores_nan_bits |= scalar.nan.is_altered && !self.inputs.any_nan;
        self.model.has_effects |= self.g.as_const(open) != Some(1) && !is_own;
        if let Holds::Results(format) | Holds::Floats(format) = scalar.holds {
            let magnitude = self.g.extract(scalar.bits, 0, format.width() - 1);
            let is_one = self.g.width(scalar.bits) == format.width();
            let zero = if is_one { self.g.with(Op::Eq, magnitude, 0) } else { self.g.truth(true) };
            let either = self.g.all([zero, scalar.any_zero, self.path]);
            self.memory.zeros.push((scalar.any_zero, either));
        }
        if let (Holds::Results(format), Some(space), false) =
            (scalar.holds, extent.space, self.memory.in_loop || is_own)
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
        let function = self.outer;
        let is_alone = |touch: &Touch| matches!(touch.base, Some(Base::Parameter(base)) if function.parameters[base].attributes.has("noalias"));
        let are_variables = |touches: [&Touch; 2]| touches.iter().all(|it| matches!(it.base, Some(Base::Object(_))));
        if touches.len() > MAX_ACCESSES
            && touches.iter().any(|touch| is_alone(touch) || touch.is_constant || touch.is_tagged)
        {
            return self.doubt_always(format!("what more than {MAX_ACCESSES} accesses may alias"));
        }
        for (index, a) in touches.iter().enumerate().take(MAX_ACCESSES) {
            for b in touches[..index].iter().filter(|b| a.writes || b.writes) {
                let apart = a.is_constant
                    || b.is_constant
                    || a.base != b.base
                        && (is_alone(a)
                            || is_alone(b)
                            || are_variables([a, b]) && a.extent.space == Some(Space::Global));
                let certain = a.extent.space.is_some() && a.extent.space == b.extent.space;
                let certain = certain && (a.is_constant || b.is_constant || a.base.and(b.base).is_some());
                if apart && certain {
                    let meets = overlap(self.g, a.extent, b.extent);
                    let cause = "a store to constant memory, or an overlap with a `noalias` argument";
                    // The extents say which loops must have ended. Those in or before a loop are of use to its proof.
                    let from = if self.memory.in_loop { self.model.undefined.len() } else { self.earlier_cases };
                    super::merge(self.g, &mut self.model.undefined, from, (cause.into(), meets));
                } else if (apart || a.is_tagged || b.is_tagged) && a.extent.start != b.extent.start {
                    let meets = overlap(self.g, a.extent, b.extent);
                    self.doubt(meets, "whether two accesses may alias");
                }
            }
        }
    }
}
