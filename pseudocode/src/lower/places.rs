//! Things that can be sliced, read and assigned: variables, operands, registers and memory.

use waveproof_semantics::definition::{Action, Builtin, Storage};
use waveproof_semantics::ir::Op;
use waveproof_semantics::isa::Field;

use super::Lowerer;
use super::names::numbered_operand;
use super::values::Val;
use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::types::{Kind, MAX_WIDTH, Ty};

#[derive(Clone, Copy)]
pub(super) enum Root {
    Value(Val),
    Storage(Storage),
    /// The source with this number.
    Source(Val),
    /// An operand's register in another lane.
    Lane(Field, Val),
    /// Registers from a computed number up, with the built-ins that read and write one.
    File([Builtin; 2], Val),
    Hwreg(Val),
    Memory(Val),
    /// Takes writes and drops them.
    Nowhere,
}

/// A run of bits within a root.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) root: Root,
    pub(super) offset: Val,
    /// The type of the run. An operand has none until a suffix or a slice gives it one.
    pub(super) ty: Option<Ty>,
    /// The type of the elements, if it is an array.
    pub(super) element: Option<Ty>,
    /// Whether it is a named number, which a float suffix converts rather than reinterprets.
    pub(super) is_number: bool,
}

impl Place {
    pub(super) fn new(root: Root, ty: Option<Ty>) -> Place {
        Place { root, offset: Val::constant(Ty::U32, 0), ty, element: None, is_number: false }
    }

    pub(super) fn of(value: Val) -> Place {
        Place::new(Root::Value(value), Some(value.ty))
    }
}

/// Splits `x + c` into the normal form of `x` and `c`, so that the distance of two slice bounds can be found.
fn linear(expr: &Expr) -> (String, u128) {
    match (&expr.form, &expr.parts[..]) {
        (Form::Integer(value, _), _) => (String::new(), *value),
        (Form::Binary("+"), [x, Expr { form: Form::Integer(value, _), .. }]) => {
            let (base, more) = linear(x);
            (base, more.saturating_add(*value))
        }
        _ => (expr.to_string(), 0),
    }
}

fn slice_width(high: &Expr, low: &Expr) -> Option<u32> {
    let ((base, top), (other, bottom)) = (linear(high), linear(low));
    let distance = match (&high.form, &high.parts[..], &low.form, &low.parts[..]) {
        _ if base == other => top.checked_sub(bottom)?,
        // The aligned group that a position lies in.
        (Form::Binary("|"), [x, ones], Form::Binary("&"), [y, _]) if linear(x) == linear(y) => linear(ones).1,
        _ => return None,
    };
    u32::try_from(distance).ok().filter(|&distance| distance < MAX_WIDTH).map(|distance| distance + 1)
}

impl Lowerer<'_> {
    pub(super) fn place(&mut self, expr: &Expr, writing: bool) -> Result<Place> {
        match (&expr.form, &expr.parts[..]) {
            (Form::Name(name), _) => self.named(name, writing),
            (Form::Member(name), [inner]) => {
                if let Some(place) = inner.name().map_or(Ok(None), |group| self.qualified(group, name, writing))? {
                    return Ok(place);
                }
                let place = self.place(inner, writing)?;
                match (Ty::from_suffix(name), name.as_str()) {
                    (Some(ty), _) => self.retyped(place, ty, writing),
                    (_, "l" | "h") => self.part(place, if name == "h" { 16 } else { 0 }, 16),
                    _ => self.fail(format!("`.{name}` is no type or field")),
                }
            }
            (Form::Index, [inner, index]) => {
                if let Some(root) = self.indexed_root(inner, index)? {
                    return Ok(Place::new(root, None));
                }
                let (place, index) = (self.place(inner, writing)?, self.value_as(index, Ty::U32)?);
                let Some(element) = place.element else { return self.run(place, index, 1) };
                let offset = self.integer_arithmetic("*", index, Val::constant(Ty::U32, element.width.into()))?;
                Ok(Place { ty: Some(element), ..self.run(place, offset, element.width)? })
            }
            (Form::Slice, [inner, high, low]) => {
                let place = self.place(inner, writing)?;
                if let Some(width) = slice_width(high, low) {
                    let low = self.value_as(low, Ty::U32)?;
                    return self.run(place, low, width);
                }
                let Some(width) = slice_width(low, high).filter(|_| !writing) else {
                    return self.fail("the width of this slice is not constant");
                };
                let low = self.value_as(high, Ty::U32)?;
                let bits = self.run(place, low, width).and_then(|place| self.read(place))?;
                Ok(Place::of(self.op(Op::Reverse, bits.ty, &[bits])?))
            }
            (Form::Run, [inner, low, width]) => {
                let (place, low) = (self.place(inner, writing)?, self.value_as(low, Ty::U32)?);
                match self.value(width)?.integer().and_then(|width| u32::try_from(width).ok()) {
                    Some(width @ 1..=MAX_WIDTH) => self.run(place, low, width),
                    _ => self.fail("the width of this slice is not a positive constant"),
                }
            }
            _ if writing => self.fail("this cannot be assigned"),
            _ => Ok(Place::of(self.value(expr)?)),
        }
    }

    /// `MEM[address]`, `VGPR[lane][register]` and their like.
    fn indexed_root(&mut self, inner: &Expr, index: &Expr) -> Result<Option<Root>> {
        let name = inner.root().name().filter(|name| !self.context.closed && !self.scope.variables.contains_key(*name));
        Ok(Some(match (name, &inner.form, &inner.parts[..]) {
            (Some("MEM"), Form::Name(_), _) => Root::Memory(self.value(index)?),
            (Some("S"), Form::Name(_), _) => Root::Source(self.value_as(index, Ty::U32)?),
            (Some("HW_REGISTERS"), Form::Name(_), _) => Root::Hwreg(self.value_as(index, Ty::U32)?),
            (Some("SGPR"), Form::Name(_), _) => {
                Root::File([Builtin::GetSgpr, Builtin::SetSgpr], self.value_as(index, Ty::U32)?)
            }
            (Some("VGPR"), Form::Index, [file, lane]) if file.name().is_some() => {
                let operand = index.root().name().and_then(|name| match name {
                    "ADDR" => Some(Field::Addr),
                    "DATA0" => Some(Field::Data0),
                    _ => numbered_operand(name),
                });
                match (operand, lane.name() == Some("laneId")) {
                    (Some(field), true) => Root::Storage(Storage::Register(field)),
                    (Some(field), false) => Root::Lane(field, self.value_as(lane, Ty::U32)?),
                    (None, true) => Root::File([Builtin::GetVgpr, Builtin::SetVgpr], self.value_as(index, Ty::U32)?),
                    (None, false) => return self.fail("a lane and a register cannot both be computed"),
                }
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn part(&mut self, place: Place, low: u32, width: u32) -> Result<Place> {
        self.run(place, Val::constant(Ty::U32, low.into()), width)
    }

    fn run(&mut self, place: Place, low: Val, width: u32) -> Result<Place> {
        let offset = self.integer_arithmetic("+", place.offset, low)?;
        if let (true, Root::Value(value), Some(low)) = (self.context.closed, place.root, offset.bits())
            && low + u128::from(width) > value.ty.width.into()
        {
            return self.fail(format!("this value has only {} bits", value.ty.width));
        }
        Ok(Place { offset, ..Place::new(place.root, Some(Ty::bits(width))) })
    }

    /// A suffix takes the low bits of something wider, and extends something narrower.
    fn retyped(&mut self, place: Place, ty: Ty, writing: bool) -> Result<Place> {
        let narrower = place.ty.is_some_and(|known| known.width < ty.width);
        if narrower && !place.is_number && ty.format().is_some() {
            return self.fail(format!("there are too few bits here for {ty}"));
        }
        match (narrower || place.is_number && ty.format().is_some(), writing) {
            (true, true) => Ok(place),
            (true, false) => {
                let value = self.read(place)?;
                let value =
                    if ty.format().is_none() && value.ty.format().is_some() { self.plain(value)? } else { value };
                Ok(Place::of(self.convert(value, ty)?))
            }
            (false, _) => Ok(Place { ty: Some(ty), element: None, ..place }),
        }
    }

    pub(super) fn read(&mut self, place: Place) -> Result<Val> {
        let ty = self.checked(place.ty.unwrap_or(match place.root {
            Root::Storage(Storage::Slot(number)) => Ty::bits(self.slots[number as usize]),
            _ => Ty::bits(32),
        }))?;
        let offset = place.offset;
        let whole = match place.root {
            Root::Value(value) if value.ty == ty && offset.bits() == Some(0) => return Ok(value),
            Root::Value(value) if value.ty.width == ty.width && offset.bits() == Some(0) => {
                return self.reinterpret(value, ty);
            }
            Root::Value(value) => value,
            Root::Storage(storage) => return self.compute(Action::Get(storage), ty, vec![offset.arg]),
            Root::Lane(field, lane) => return self.compute(Action::GetLane(field), ty, vec![offset.arg, lane.arg]),
            Root::Source(number) => {
                let get = |l: &mut Self, field| l.compute(Action::Get(Storage::Operand(field)), ty, vec![offset.arg]);
                let mut value = get(self, Field::Src2)?;
                for (index, field) in [(1, Field::Src1), (0, Field::Src0)] {
                    let (chosen, source) =
                        (self.compare("==", number, Val::constant(Ty::U32, index))?, get(self, field)?);
                    value = self.op(Op::Select, ty, &[chosen, source, value])?;
                }
                return Ok(value);
            }
            Root::File([get, _], first) => {
                let mut whole = self.compute(Action::Builtin(get), Ty::bits(32), vec![first.arg])?;
                for dword in 1..ty.width.div_ceil(32) {
                    let number = self.integer_arithmetic("+", first, Val::constant(Ty::U32, dword.into()))?;
                    let high = self.compute(Action::Builtin(get), Ty::bits(32), vec![number.arg])?;
                    whole = self.op(Op::Concat, Ty::bits(whole.ty.width + 32), &[high, whole])?;
                }
                whole
            }
            Root::Hwreg(number) => self.helper_value("hwreg_read", &[number])?,
            Root::Memory(address) => return self.load(address, offset, ty),
            Root::Nowhere => return self.fail("this cannot be read"),
        };
        let bits = match offset.bits() {
            Some(low) => self.extract(whole, low.min(MAX_WIDTH.into()) as u32, ty.width)?,
            None => {
                let whole = self.plain(whole)?;
                let shifted = self.shift(false, whole, offset)?;
                self.extract(shifted, 0, ty.width)?
            }
        };
        self.reinterpret(bits, ty)
    }

    /// The helper, the address and the size of a memory access.
    fn access(&mut self, address: Val, offset: Val, ty: Ty) -> Result<(super::Memory, [Val; 2])> {
        match (self.context.memory.clone(), offset.bits().filter(|low| low % 8 == 0), ty.width) {
            (Some(memory), Some(low), 8 | 16 | 32 | 64) => {
                let address = self.integer_arithmetic("+", address, Val::constant(Ty::U32, low / 8))?;
                Ok((memory, [address, Val::constant(Ty::U32, (ty.width / 8).into())]))
            }
            (None, ..) => self.fail("this instruction has no memory"),
            _ => self.fail("memory is accessed as 1, 2, 4 or 8 whole bytes"),
        }
    }

    fn load(&mut self, address: Val, offset: Val, ty: Ty) -> Result<Val> {
        let (memory, args) = self.access(address, offset, ty)?;
        let loaded = self.helper_value(&memory.load, &args)?;
        let bits = self.extract(loaded, 0, ty.width)?;
        self.reinterpret(bits, ty)
    }

    pub(super) fn write(&mut self, place: Place, value: Val) -> Result<()> {
        let value = match place.ty {
            // A float in plain bits of its own width stays a float, so that the output modifiers find it.
            Some(ty) if ty.kind != Kind::Bits || ty.width != value.ty.width => self.convert(value, ty)?,
            _ => value,
        };
        let offset = place.offset;
        match place.root {
            Root::Storage(storage) => {
                if let (Storage::Slot(number), Some(low)) = (storage, offset.bits()) {
                    let width = &mut self.slots[number as usize];
                    *width = (low + u128::from(value.ty.width)).clamp((*width).into(), MAX_WIDTH.into()) as u32;
                }
                self.effect(Action::Set(storage), vec![offset.arg, value.arg]);
            }
            Root::Lane(field, lane) => self.effect(Action::SetLane(field), vec![offset.arg, lane.arg, value.arg]),
            Root::File([_, set], first) if offset.bits() == Some(0) && value.ty.width % 32 == 0 => {
                for dword in 0..value.ty.width / 32 {
                    let number = self.integer_arithmetic("+", first, Val::constant(Ty::U32, dword.into()))?;
                    let bits = self.extract(value, dword * 32, 32)?;
                    self.effect(Action::Builtin(set), vec![number.arg, bits.arg]);
                }
            }
            Root::Hwreg(number) if offset.bits() == Some(0) => drop(self.call_helper("hwreg_write", &[number, value])?),
            Root::Memory(address) => {
                let (memory, [address, bytes]) = self.access(address, offset, value.ty)?;
                let bits = self.plain(value)?;
                self.call_helper(&memory.store, &[address, bytes, bits])?;
            }
            Root::Nowhere => {}
            _ => return self.fail("this cannot be assigned"),
        }
        Ok(())
    }
}
