//! What a caller gives a function, what it gets back, and what it must expect to lose.

use waveproof_prover::Contract;
use waveproof_semantics::ir::{Graph, Reg, Value, mask};
use waveproof_semantics::{Feature, Target};

use super::Convention;
use super::registers::{extension, has_no_layout, split};
use crate::ll::tree::{Call, Callee};
use crate::ll::{Attributes, Function, Module, Ty};
use crate::logic::Logic;

/// What a callable function gets besides its arguments, unless it says that it needs none: the intrinsic that gives it,
/// the attribute after `amdgpu-no-`, the first register, the lowest bit, and the width.
pub(super) const IMPLICIT: [(&str, &str, Reg, u32, u32); 10] = [
    ("dispatch.ptr", "dispatch-ptr", Reg::Sgpr(4), 0, 64),
    ("queue.ptr", "queue-ptr", Reg::Sgpr(6), 0, 64),
    ("implicitarg.ptr", "implicitarg-ptr", Reg::Sgpr(8), 0, 64),
    ("dispatch.id", "dispatch-id", Reg::Sgpr(10), 0, 64),
    ("workgroup.id.x", "workgroup-id-x", Reg::Sgpr(12), 0, 32),
    ("workgroup.id.y", "workgroup-id-y", Reg::Sgpr(13), 0, 32),
    ("workgroup.id.z", "workgroup-id-z", Reg::Sgpr(14), 0, 32),
    ("workitem.id.x", "workitem-id-x", Reg::Vgpr(31), 0, 10),
    ("workitem.id.y", "workitem-id-y", Reg::Vgpr(31), 10, 10),
    ("workitem.id.z", "workitem-id-z", Reg::Vgpr(31), 20, 10),
];

/// Where a scalar is passed.
#[derive(Clone)]
pub(crate) struct Slot {
    pub(super) registers: Vec<Reg>,
    /// Its lowest bit in the first.
    pub(super) low: u32,
    pub(crate) width: u32,
    /// To how many bits it is extended, and whether with its sign.
    pub(super) extension: Option<(u32, bool)>,
}

impl Slot {
    pub(crate) fn is_scalar(&self) -> bool {
        matches!(self.registers[0], Reg::Sgpr(_))
    }

    /// Each register, with the bits of it that count.
    fn bits(&self) -> impl Iterator<Item = (Reg, u32)> {
        let width = self.extension.map_or(self.width, |(room, _)| room);
        self.registers
            .iter()
            .zip(0..)
            .map(move |(&reg, index)| (reg, (mask((width - 32 * index).min(32)) as u32) << self.low))
    }

    /// What its registers hold for a value, with zeros where nothing counts.
    pub(crate) fn pack(&self, g: &mut Graph, value: Value) -> Vec<Value> {
        let extended = match self.extension {
            Some((room, true)) => g.sext(value, room),
            _ => value,
        };
        let dwords =
            Vec::from_iter((0..self.registers.len() as u32).map(|index| g.bits_of(&[extended], 32 * index, 32)));
        dwords.into_iter().map(|dword| g.with(waveproof_semantics::ir::Op::Shl, dword, self.low.into())).collect()
    }

    /// Its value where some registers hold some dwords, and whether that is extended as it should be.
    pub(crate) fn unpack(&self, g: &mut Graph, registers: &[Reg], dwords: &[Value]) -> (Value, Value) {
        let own = registers.iter().zip(dwords).filter(|(reg, _)| self.registers.contains(reg)).map(|(_, &dword)| dword);
        let own = Vec::from_iter(own);
        let value = g.bits_of(&own, self.low, self.width);
        let Some((room, signed)) = self.extension else { return (value, g.truth(true)) };
        let (given, extended) =
            (g.bits_of(&own, 0, room), if signed { g.sext(value, room) } else { g.zext(value, room) });
        (value, g.eq(given, extended))
    }
}

/// How one call is made.
pub(crate) struct Signature {
    /// Its operands are the registers of `arguments`, and then those of `implicit`.
    pub(crate) contract: Contract,
    /// For each scalar.
    pub(crate) arguments: Vec<Slot>,
    /// Each with the intrinsic that gives its value.
    pub(crate) implicit: Vec<(&'static str, Slot)>,
    pub(crate) results: Vec<Slot>,
}

/// Gives each scalar of a type the next registers of a bank.
fn slots(
    ty: &Ty,
    attributes: &Attributes<'_>,
    convention: Convention,
    bank: &mut dyn Iterator<Item = Reg>,
) -> Result<Vec<Slot>, String> {
    let mut all = Vec::new();
    for (part, _) in ty.parts()? {
        let ((count, positions), width) = (split(part), part.element().width());
        let registers = Vec::from_iter(bank.take(count));
        if registers.len() < count
            || has_no_layout(part)
            || width > 128
            || convention == Convention::Graphics && *part == Ty::Int(1)
        {
            return Err(format!("a call that passes `{part}` on the stack, or in no certain way"));
        }
        let is_narrow = (2..=16).contains(&width) && convention != Convention::Callable;
        let extension =
            extension(ty, attributes).map(|signed| (if is_narrow { 16 } else { width.next_multiple_of(32) }, signed));
        let slot = |(first, low): (usize, u32)| Slot {
            registers: registers[first..][..width.div_ceil(32) as usize].to_vec(),
            low,
            width,
            extension,
        };
        all.extend(positions.into_iter().map(slot));
    }
    Ok(all)
}

impl Signature {
    /// `site` is a call with its attributes. The error is what is not modelled.
    pub(crate) fn of(
        module: &Module<'_>,
        caller: &Function<'_>,
        (call, attributes): (&Call<'_>, &Attributes<'_>),
        target: Target,
    ) -> Result<Signature, String> {
        let convention = Convention::named(attributes)
            .and_then(|it| Some(it).filter(|it| it.has_caller()).ok_or("a call of a kernel or a shader".into()))?;
        let own = match call.callee {
            Callee::Function(name) if let Some(Ok(callee)) = module.function(name) => Some(&callee.attributes),
            Callee::Function(name) => module.declared.get(name),
            _ => None,
        };
        let everywhere = Vec::from_iter([Some(attributes), own, Some(&caller.attributes)].into_iter().flatten());
        let is_dropped = |name: &str| everywhere.iter().any(|it| it.has(&format!("amdgpu-no-{name}")));
        let drops_any = everywhere.iter().any(|it| it.0.iter().any(|(name, _)| name.starts_with("amdgpu-no-")));
        if call.is_variadic
            || call.attributes.iter().any(|it| ["byval", "byref", "inalloca"].iter().any(|name| it.has(name)))
            || attributes.has("inreg")
        {
            return Err("a call with `...`, `byval` or an `inreg` result".into());
        }
        let [mut sgprs, mut vgprs] = convention.argument_registers(target, drops_any).map(IntoIterator::into_iter);
        let (mut arguments, result) = (Vec::new(), module.resolve(&call.result)?);
        let mut contract = Contract::default();
        contract.kind = format!("a call of {convention:?} that gives {result}");
        for (argument, attributes) in call.arguments.iter().zip(&call.attributes) {
            let bank = if attributes.has("inreg") { &mut sgprs } else { &mut vgprs };
            arguments.extend(slots(&module.resolve(&argument.ty)?, attributes, convention, bank)?);
        }
        let room = if convention == Convention::Callable { 32 } else { 136 };
        let results = slots(&result, attributes, convention, &mut (0..room).map(Reg::Vgpr))?;
        // Only kernels and callable functions have these to pass on. Some chips keep the workgroup's ids in place.
        let has_implicit = convention == Convention::Callable
            && matches!(Convention::of(caller)?, Convention::Callable | Convention::Kernel);
        let is_passed = |name: &str| {
            has_implicit
                && !is_dropped(name)
                && !(name.starts_with("workgroup") && target.arch().has(Feature::ArchitectedIds))
        };
        let implicit =
            Vec::from_iter(IMPLICIT.into_iter().filter(|it| is_passed(it.1)).map(|(name, _, first, low, width)| {
                let second = if let Reg::Sgpr(code) = first { Reg::Sgpr(code + 1) } else { first };
                (
                    name,
                    Slot {
                        registers: [first, second][..width.div_ceil(32) as usize].to_vec(),
                        low,
                        width,
                        extension: None,
                    },
                )
            }));
        contract.operands = arguments.iter().chain(implicit.iter().map(|it| &it.1)).flat_map(Slot::bits).collect();
        contract.kind += &format!(" from {:?}", contract.operands);
        contract.results = results.iter().flat_map(|slot| slot.registers.clone()).collect();
        contract.results.dedup();
        let sgprs = (0..target.arch().row().sgprs).map(Reg::Sgpr).chain([
            Reg::VCC_LO,
            Reg::VCC_HI,
            Reg::m0(target.arch()),
            Reg::Scc,
        ]);
        let vgprs = (0..if target.arch().has(Feature::Agprs) { 512 } else { 256 }).map(Reg::Vgpr);
        contract.clobbered = sgprs
            .chain(vgprs)
            .filter(|&reg| !convention.saves(target.arch(), reg) && !contract.results.contains(&reg))
            .collect();
        contract.fences = true;
        Ok(Signature { contract, arguments, implicit, results })
    }
}
