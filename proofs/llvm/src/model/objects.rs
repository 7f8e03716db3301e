//! Variables and `alloca`s. Where one in LDS or on the stack lies is the compiler's choice.

use std::collections::BTreeMap;

use waveproof_semantics::ir::{Op, Space, Value};

use super::memory::{Extent, distance};
use super::values::{Base, number};
use super::{Evaluator, Result, Scalar};
use crate::ll::tree::{Literal, Operand, Typed, WrittenType};
use crate::ll::{Ty, Variable, unescaped};
use crate::logic::Logic;

/// No frame is larger than this, and no value of a variable that is compared.
const MAX_BYTES: u64 = 1 << 24;
/// How many stores to an object a load is held against.
const MAX_STORES: usize = 64;
/// With more variables in LDS than this, only their usual order is tried.
const MAX_ORDERED: usize = 4;

/// What the machine code says about LDS.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lds<'a> {
    /// The variables that the function lays out by itself, which only a kernel or a shader does.
    pub(crate) own: &'a [String],
    /// How many bytes it asks for, if it says.
    pub(crate) size: Option<u64>,
}

struct Object {
    space: Space,
    start: Value,
    /// There is none if only a launch or another file knows.
    size: Option<u64>,
    is_constant: bool,
    /// Whether another address would do as well.
    is_movable: bool,
    /// What has been stored, as long as all of that is known.
    stores: Option<Vec<Extent>>,
}

#[derive(Default)]
pub(super) struct Objects<'t> {
    all: Vec<Object>,
    variables: BTreeMap<&'t str, usize>,
    /// The bytes of the `alloca`s so far.
    frame: u64,
    /// Where each variable is in LDS, and whether it could be nowhere else.
    layout: Option<(BTreeMap<String, u64>, bool)>,
}

impl Objects<'_> {
    /// None yet, with so many bytes of the stack taken.
    pub(super) fn above(frame: u64) -> Self {
        Objects { frame, ..Objects::default() }
    }

    pub(super) fn space(&self, object: usize) -> Space {
        self.all[object].space
    }

    pub(super) fn bounds(&self, object: usize, space: Space) -> Option<(Value, u64)> {
        let it = Some(&self.all[object]).filter(|it| it.space == space)?;
        Some((it.start, it.size?))
    }

    pub(super) fn is_constant(&self, object: usize) -> bool {
        self.all[object].is_constant
    }

    pub(super) fn has_frame(&self) -> bool {
        self.all.iter().any(|it| it.space == Space::Scratch)
    }
}

/// The bytes of a constant, with `None` for those that may be anything. There are none if it holds an address.
pub(crate) fn constant_bytes(ty: &Ty, operand: &Operand<'_>) -> Option<Vec<Option<u8>>> {
    let (size, width) = (Some(ty.size()).filter(|&size| size <= MAX_BYTES)? as usize, ty.element().width());
    let members: Vec<&Operand<'_>> = match operand {
        Operand::Literal(Literal::Undef | Literal::Poison) => return Some(vec![None; size]),
        Operand::Literal(Literal::Zero) => return Some(vec![Some(0); size]),
        Operand::Bytes(text) => {
            return Some(Vec::from_iter(unescaped(text).into_iter().map(Some))).filter(|it| it.len() == size);
        }
        Operand::Literal(literal) if (1..=128).contains(&ty.width()) => {
            let bits = if let Literal::Number(word) = literal { number(word, ty)? } else { 1 };
            let bytes = (bits & waveproof_semantics::ir::mask(width)).to_le_bytes().into_iter().map(Some);
            return Some(bytes.take(ty.stored_bytes() as usize).chain(std::iter::repeat(None)).take(size).collect());
        }
        Operand::Aggregate(members) => members.iter().map(|member| &member.operand).collect(),
        Operand::Splat(element) => vec![element; usize::try_from(ty.count()).ok()?],
        _ => return None,
    };
    let mut bytes = vec![None; size];
    for (member, index) in members.into_iter().zip(0..) {
        let (inner, offset) = match ty {
            Ty::Vector(_, inner) if width.is_multiple_of(8) => (&**inner, index * u64::from(width / 8)),
            _ => ty.member(index).map(|(inner, offset, _)| (inner, offset))?,
        };
        let own = constant_bytes(inner, member)?;
        bytes
            .iter_mut()
            .skip(offset as usize)
            .zip(own)
            .take(inner.stored_bytes() as usize)
            .for_each(|(at, byte)| *at = byte);
    }
    Some(bytes)
}

impl<'t> Evaluator<'_, 't> {
    fn pointer_to(&mut self, object: usize) -> Scalar {
        Scalar { base: Some(Base::Object(object)), ..Scalar::new(self.g, self.objects.all[object].start) }
    }

    /// A pointer to the function's own copy of a `byval` argument.
    pub(super) fn copy_at(&mut self, start: Value, size: u64) -> Scalar {
        let (space, size) = (Space::Scratch, Some(size));
        self.objects.all.push(Object { space, start, size, is_constant: false, is_movable: false, stores: None });
        self.pointer_to(self.objects.all.len() - 1)
    }

    /// The `alloca`s lie one after the other at the bottom of the function's own stack.
    pub(super) fn allocate(
        &mut self,
        ty: &WrittenType<'t>,
        count: Option<&Typed<'t>>,
        alignment: Option<u64>,
    ) -> Result<Vec<Scalar>> {
        let (ty, count) = (self.module.resolve(ty)?, count.map(|count| self.typed(count)).transpose()?);
        let count = count.map_or(Some(1), |(_, scalars)| u64::try_from(self.g.as_const(scalars.first()?.bits)?).ok());
        let size =
            count.and_then(|count| count.checked_mul(ty.size())).filter(|size| self.objects.frame + size < MAX_BYTES);
        let (alignment, is_static) = (alignment.unwrap_or(ty.alignment()).clamp(1, MAX_BYTES), self.site.0 == 0);
        let Some(size) = size.filter(|_| is_static && alignment.is_power_of_two()) else {
            return Err("an `alloca` that is not of a fixed size and in the first block".into());
        };
        let bottom = self.inputs.stack_pointer.unwrap_or_else(|| self.g.int(32, 0));
        // The stack pointer is a multiple of 16, and a larger alignment may cost that much room.
        let offset = self.objects.frame.next_multiple_of(alignment.min(16));
        let mut start = self.g.with(Op::Add, bottom, offset.into());
        self.objects.frame = offset + size.max(1);
        if alignment > 16 {
            let up = self.g.with(Op::Add, start, (alignment - 1).into());
            (start, self.objects.frame) =
                (self.g.with(Op::And, up, !u128::from(alignment - 1)), self.objects.frame + alignment);
        }
        let stores = Some(Vec::new());
        self.objects.all.push(Object {
            space: Space::Scratch,
            start,
            size: Some(size),
            is_constant: false,
            is_movable: true,
            stores,
        });
        Ok(vec![self.pointer_to(self.objects.all.len() - 1)])
    }

    /// The address of a variable or of a function.
    pub(super) fn address_of(&mut self, name: &'t str, ty: &Ty) -> Result<Scalar> {
        let (module, label) = (self.module, format!(".L{name}"));
        let symbol = if crate::calls::in_ir(module, &label) == name { label.as_str() } else { name };
        let variable = match module.variables.get(name) {
            _ if let Some(&object) = self.objects.variables.get(name) => return Ok(self.pointer_to(object)),
            Some(Ok(variable)) if *ty == Ty::Pointer(variable.space) && !variable.attributes.has("thread_local") => {
                Some(variable)
            }
            None if *ty == Ty::Pointer(0)
                && (module.function(name).is_some() || module.declared.contains_key(name)) =>
            {
                let address = self.symbols.address(self.g, symbol, 1);
                return Ok(Scalar::new(self.g, address));
            }
            _ => None,
        };
        let (space, start, is_movable) = match variable {
            Some(it) if matches!(it.space, 0 | 1 | 4) => {
                (Space::Global, self.symbols.address(self.g, symbol, it.alignment), false)
            }
            Some(it) if it.space == 3 && self.setting.symbols.contains(symbol) => {
                let address = self.symbols.address(self.g, symbol, it.alignment);
                (Space::Lds, self.g.extract(address, 0, 32), true)
            }
            Some(it)
                if it.space == 3
                    && let Some((address, is_forced)) = self.place_in_lds(name) =>
            {
                (Space::Lds, self.g.int(32, address.into()), !is_forced)
            }
            _ => {
                return Ok(self
                    .unknown_value(ty, &format!("the address of `@{name}`"))?
                    .first()
                    .copied()
                    .ok_or(name)?);
            }
        };
        let Variable { is_constant, ty, initial, .. } = variable.ok_or(name)?;
        let (size, stores) =
            (initial.as_ref().map(|_| ty.size()).filter(|&size| size > 0), (space == Space::Lds).then(Vec::new));
        self.objects.variables.insert(name, self.objects.all.len());
        self.objects.all.push(Object {
            space,
            start,
            size,
            is_constant: *is_constant && initial.is_some(),
            is_movable,
            stores,
        });
        if space == Space::Lds && is_movable {
            self.doubt_always("where its variables lie in LDS");
        }
        Ok(self.pointer_to(self.objects.all.len() - 1))
    }

    /// The address of a variable in LDS, and whether it could have no other. Those without a size share the end.
    fn place_in_lds(&mut self, name: &str) -> Option<(u64, bool)> {
        if self.objects.layout.is_none() {
            let (module, Lds { own, size, .. }) = (self.module, self.setting.lds);
            let all = own.iter().map(|name| Some((name, module.variables.get(name.as_str())?.as_ref().ok()?)));
            let (mut sized, open): (Vec<_>, Vec<_>) =
                all.collect::<Option<Vec<_>>>()?.into_iter().partition(|it| it.1.ty.size() > 0);
            sized.sort_by_key(|(_, it)| std::cmp::Reverse((it.alignment, it.ty.size())));
            // Code that does not say how much it has is taken to have no more than it needs.
            let is_tight = size == sized.first().map(|it| it.1.ty.size()) || size.is_none() && self.setting.is_stated;
            let is_forced = sized.len() <= 1 && open.is_empty() && is_tight;
            let orders = if (2..=MAX_ORDERED).contains(&sized.len()) { (1..=sized.len()).product() } else { 1 };
            let mut order = if orders > 1 { self.pick("layout", 0, orders) } else { 0 };
            // LLVM gives a variable the alignment of its widest access, up to 16 bytes.
            let widens = !is_forced && self.pick("padding", 1, 2) == 1;
            let (mut addresses, mut end) = (BTreeMap::new(), 0u64);
            while !sized.is_empty() {
                let ((name, it), count) = (sized.remove(order % sized.len()), sized.len() + 1);
                let natural = if widens { it.ty.size().min(16).next_power_of_two() } else { 1 };
                let start = end.next_multiple_of(it.alignment.max(natural));
                addresses.insert(name.clone(), start);
                (end, order) = (start.saturating_add(it.ty.size()).min(MAX_BYTES), order / count);
            }
            // What a launch adds comes after all that the kernel has asked for.
            let start = size.unwrap_or(end);
            let fits = end <= size.unwrap_or(self.target.arch().lds_bytes().into());
            let start = start.next_multiple_of(open.iter().map(|it| it.1.alignment).max().unwrap_or(1));
            addresses.extend(open.iter().map(|it| (it.0.clone(), start)));
            addresses.retain(|_, _| fits && (is_forced || self.setting.is_stated));
            self.objects.layout = Some((addresses, is_forced));
        }
        self.objects.layout.as_ref().and_then(|(addresses, is_forced)| Some((*addresses.get(name)?, *is_forced)))
    }

    /// Notes that the bits of a pointer are seen, and that it may be used from anywhere.
    pub(super) fn reveal(&mut self, pointer: Scalar) {
        if matches!(pointer.base, Some(Base::Object(object)) if self.objects.all[object].is_movable) {
            self.doubt_always("the address of an `alloca` or of a variable in LDS");
        }
        self.lose_track(pointer);
    }

    pub(super) fn lose_track(&mut self, pointer: Scalar) {
        if let Some(Base::Object(object)) = pointer.base {
            self.objects.all[object].stores = None;
        }
    }

    /// Whether something else than this function may get hold of an `alloca`.
    pub(super) fn frame_escapes(&self) -> bool {
        self.objects.all.iter().any(|it| it.space == Space::Scratch && it.stores.is_none())
    }

    /// Doubts a load of bytes that may never have been written. After a barrier, another wave may have written LDS.
    pub(super) fn note_use(&mut self, object: usize, extent: Extent, writes: bool) {
        let it = &mut self.objects.all[object];
        let is_shared = it.space == Space::Lds && self.g.as_const(self.behaviour.fences()) != Some(0);
        let stores = match &mut it.stores {
            _ if it.space == Space::Global || is_shared => return,
            Some(stores) if writes && stores.len() < MAX_STORES => return stores.push(extent),
            _ if writes => return,
            stores => stores.clone().unwrap_or_default(),
        };
        let wide_enough = stores.into_iter().filter(|store| store.bytes >= extent.bytes && store.space == extent.space);
        let covers = Vec::from_iter(wide_enough.map(|store| {
            let offset = distance(self.g, extent.start, store.start);
            let inside = self.g.with(Op::Ult, offset, u128::from(store.bytes - extent.bytes) + 1);
            self.g.and(store.path, inside)
        }));
        let is_written = self.g.any(covers);
        let is_fresh = self.g.not(is_written);
        self.doubt(is_fresh, "a load of memory that was never written");
    }
}
