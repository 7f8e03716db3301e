//! Arguments in registers, as functions and shaders get them.

use std::collections::VecDeque;

use waveproof_prover::DeadMemory;
use waveproof_semantics::ir::{Access, Op, Reg, Space, Type, Value};
use waveproof_semantics::{Feature, Target};

use super::call::IMPLICIT;
use super::kernel::{architected_ids, id_limits};
use super::{Convention, Interface, Launch};
use crate::ll::tree::Callee;
use crate::ll::{Attributes, Module, Parameter, Ty};
use crate::logic::Logic;

const STACK_POINTER: Reg = Reg::Sgpr(32);
const MAX_STACK_ARGUMENTS: u64 = 1 << 16;
const STACK_ALIGNMENT_BITS: u32 = 4;
/// How many inputs of a pixel shader the hardware can leave out.
const PIXEL_INPUTS: usize = 16;

/// Where a scalar is among the dwords of its part: the first dword, and the bit in it.
pub(crate) type Position = (usize, u32);

/// How many registers a scalar or a vector takes, and where each element is. Only 16-bit elements share a register.
pub(crate) fn split(part: &Ty) -> (usize, Vec<Position>) {
    let (count, width) = (part.count() as usize, part.element().width());
    let each = width.div_ceil(32) as usize;
    match width {
        16 => (count.div_ceil(2), (0..count).map(|index| (index / 2, 16 * (index as u32 % 2))).collect()),
        _ => (count * each, (0..count).map(|index| (index * each, 0)).collect()),
    }
}

/// Whether `llc`'s two instruction selectors put the elements of a vector in different registers, as for `<2 x i48>`.
pub(super) fn has_no_layout(part: &Ty) -> bool {
    let width = part.element().width();
    matches!(part, Ty::Vector(..)) && width > 32 && !width.is_multiple_of(32)
}

/// Whether an integer fills its registers with its sign, with zeros, or with anything.
pub(super) fn extension(ty: &Ty, attributes: &Attributes<'_>) -> Option<bool> {
    let signed = attributes.has("signext");
    (matches!(ty, Ty::Int(_)) && (signed || attributes.has("zeroext"))).then_some(signed)
}

/// LLVM takes the higher bits of a stack address for 0, since a wave's scratch is limited and its lanes share it.
fn stack_bits(target: Target) -> u32 {
    target.arch().row().scratch_bits - target.wave().lanes().ilog2()
}

impl Convention {
    /// The scalar and vector registers for arguments, in order. What comes after them is not modelled.
    pub(super) fn argument_registers(self, target: Target, drops_inputs: bool) -> [VecDeque<Reg>; 2] {
        let first = if target.arch().has(Feature::ScratchBuffer) { 4 } else { 0 };
        let (sgprs, vgprs): (Vec<u8>, u16) = match self {
            // Arguments take the place of some of the special inputs that the function does not need.
            Convention::Callable if drops_inputs => ((first..4).collect(), 31),
            Convention::Callable => ((first..4).chain(16..30).collect(), 31),
            Convention::Graphics => ((4..30).collect(), 32),
            _ => ((0..44).collect(), 136),
        };
        [sgprs.into_iter().map(Reg::Sgpr).collect(), (0..vgprs).map(Reg::Vgpr).collect()]
    }
}

impl<'t> Interface<'_, 't> {
    /// Which scalars and vectors of a pixel shader's VGPR arguments have registers, and whether two come before them.
    fn pixel_inputs(&self) -> Option<(Vec<bool>, bool)> {
        let (function, used) = (self.function, self.function.body.used_names()?);
        let initial = function.attributes.text("InitialPSInputAddr").unwrap_or("0");
        let initial =
            initial.strip_prefix("0x").map_or(initial.parse(), |digits| u32::from_str_radix(digits, 16)).ok()?;
        let mut present = Vec::new();
        for parameter in function.parameters.iter().filter(|parameter| !parameter.attributes.has("inreg")) {
            for _ in parameter.ty.parts().ok()? {
                let number = present.len();
                present.push(number >= PIXEL_INPUTS || used.contains(&*parameter.name) || initial >> number & 1 != 0);
            }
        }
        let any = |count: usize| present.iter().take(count).any(|&is_present| is_present);
        // The hardware needs some interpolation to be enabled.
        let forced = !any(7) || !any(4) && present.get(11) == Some(&true);
        Some((present, forced))
    }

    pub(super) fn pass_arguments(&mut self, &Launch { module, triple, .. }: &Launch<'_, 't>) -> Result<(), String> {
        let drops_inputs = self.function.attributes.0.iter().any(|(name, _)| name.starts_with("amdgpu-no-"));
        let (function, [mut sgprs, mut vgprs]) =
            (self.function, self.convention.argument_registers(self.comparison.target, drops_inputs));
        // Mesa gives a shader the address of a buffer of its own before the arguments.
        sgprs.drain(..if self.convention.is_shader() && triple.contains("mesa3d") { 2 } else { 0 });
        let mut present = Vec::new().into_iter();
        match self.pixel_inputs() {
            _ if self.convention != Convention::PixelShader => {}
            Some((inputs, forced)) => (present, _) = (inputs.into_iter(), vgprs.drain(..2 * usize::from(forced))),
            None => vgprs.clear(),
        }
        if self.returns_in_memory()? {
            vgprs.pop_front();
        }
        // Whether what follows the VGPRs is sure to lie on the stack, in the order of the parameters.
        let mut has_stack = self.convention == Convention::Callable;
        for parameter in &function.parameters {
            let (attributes, mut scalars) = (&parameter.attributes, Some(Vec::new()));
            // The others pass a pointer in a register, as they do for `byref`.
            if attributes.has("byval") && self.convention == Convention::Callable {
                let copy = has_stack.then(|| self.copy_on_stack(module, parameter)).flatten();
                has_stack = copy.is_some();
                self.inputs.arguments.push(copy.map(|start| vec![start]));
                continue;
            }
            for (part, _) in parameter.ty.parts()? {
                let (count, positions) = split(part);
                let bank = if attributes.has("inreg") { &mut sgprs } else { &mut vgprs };
                let is_on_stack = self.convention == Convention::Graphics && *part == Ty::Int(1);
                if is_on_stack || !attributes.has("inreg") && present.next() == Some(false) {
                    scalars = None;
                    continue;
                }
                let registers: Vec<Reg> = bank.drain(..count.min(bank.len())).collect();
                let width = part.element().width();
                if registers.len() < count {
                    // Scalar arguments that find no SGPR go on in VGPRs, after which no place is certain.
                    vgprs.clear();
                    has_stack &= !attributes.has("inreg") && !has_no_layout(part) && width <= 128;
                    let dwords = has_stack.then(|| self.partly_on_stack(&registers, count));
                    let dwords = dwords.filter(|_| extension(&parameter.ty, attributes).is_none());
                    if let Some((scalars, dwords)) = scalars.as_mut().zip(dwords) {
                        let g = &mut self.comparison.graph;
                        scalars.extend(positions.iter().map(|&(first, low)| g.bits_of(&dwords[first..], low, width)));
                        continue;
                    }
                }
                scalars = scalars.filter(|_| registers.len() == count && width <= 128 && !has_no_layout(part));
                let Some(scalars) = &mut scalars else { continue };
                for (first, low) in positions {
                    let registers = &registers[first..first + width.div_ceil(32) as usize];
                    scalars.push(self.receive(registers, low, width, extension(&parameter.ty, attributes)));
                }
            }
            // A `byval` pointer may lead into the function's own stack, which no other argument can.
            self.inputs.arguments.push(scalars.filter(|_| !attributes.has("byval")));
        }
        if function.parameters.iter().any(|parameter| extension(&parameter.ty, &parameter.attributes).is_some()) {
            let narrow = if self.convention == Convention::Callable { "" } else { ", or 16 bits if they fit those" };
            self.notes.push(format!("`zeroext` and `signext` arguments fill their registers{narrow}"));
        }
        if self.convention == Convention::Callable {
            let g = &mut self.comparison.graph;
            let (ids, is_architected) =
                (g.input(Reg::Vgpr(31)), self.comparison.target.arch().has(Feature::ArchitectedIds));
            let groups =
                if is_architected { architected_ids(g) } else { [12, 13, 14].map(|code| g.input(Reg::Sgpr(code))) };
            let axes = [("x", 0), ("y", 10), ("z", 20)].into_iter().zip(id_limits(&function.attributes));
            for (((axis, low), limit), group) in axes.zip(groups) {
                let (id, name) = (g.extract(ids, low, 10), format!("llvm.amdgcn.workitem.id.{axis}"));
                if limit < 1024 && function.body.globals().any(|used| used == name) {
                    let (within, inactive) = (g.with(Op::Ult, id, limit), g.not(self.active));
                    let text = format!("the work-item's id along {axis} is below {limit}");
                    self.comparison.assumptions.push((text, g.or(within, inactive)));
                }
                self.inputs.intrinsics.insert(format!("workitem.id.{axis}"), g.zext(id, 32));
                self.inputs.intrinsics.insert(format!("workgroup.id.{axis}"), group);
            }
            for (name, _, first, ..) in IMPLICIT.into_iter().filter(|it| it.4 == 64) {
                let Reg::Sgpr(code) = first else { continue };
                let [low, high] = [code, code + 1].map(|code| g.input(Reg::Sgpr(code)));
                self.inputs.intrinsics.insert(name.into(), g.concat(high, low));
            }
        }
        Ok(())
    }

    /// Takes room on the stack for an argument, and gives its address.
    fn on_stack(&mut self, bytes: u64, alignment: u64) -> Option<Value> {
        let offset = self.inputs.stack_arguments.next_multiple_of(alignment.max(4));
        self.inputs.stack_arguments = offset.checked_add(bytes).filter(|&end| end < MAX_STACK_ARGUMENTS)?;
        Some(self.comparison.graph.with(Op::Add, self.inputs.stack_pointer?, offset.into()))
    }

    /// The address of a `byval` argument.
    fn copy_on_stack(&mut self, module: &Module<'t>, parameter: &Parameter<'t>) -> Option<Value> {
        let ty = module.ty(&mut parameter.attributes.get("byval")?).ok().filter(|_| parameter.ty == Ty::Pointer(5))?;
        let alignment = parameter.attributes.number("align").unwrap_or(ty.alignment());
        let start = self.on_stack(ty.size().max(4), Some(alignment).filter(|it| (1..=16).contains(it))?)?;
        self.inputs.copies.insert(self.inputs.arguments.len(), ty.size());
        Some(start)
    }

    /// So many dwords of an argument, of which the first are in these registers.
    fn partly_on_stack(&mut self, registers: &[Reg], count: usize) -> Vec<Value> {
        let dword = |index: usize| {
            let address = if index < registers.len() { None } else { self.on_stack(4, 4) };
            let (g, access) = (&mut self.comparison.graph, Access { space: Space::Scratch, bytes: 4, per_lane: true });
            match (registers.get(index), address, g.input(Reg::Memory(Space::Scratch))) {
                (Some(&reg), ..) => g.input(reg),
                (_, Some(address), memory) => g.add_node(Op::Load(access), Type::B32, &[memory, address, self.active]),
                _ => g.var(Type::B32, true),
            }
        };
        (0..count).map(dword).collect()
    }

    /// A scalar from its registers, whose other bits are made what `signed` says.
    fn receive(&mut self, registers: &[Reg], low: u32, width: u32, signed: Option<bool>) -> Value {
        let g = &mut self.comparison.graph;
        let dwords: Vec<Value> = registers.iter().map(|&reg| g.input(reg)).collect();
        let whole = dwords[1..].iter().fold(dwords[0], |low, &high| g.concat(high, low));
        let (value, last) = (g.extract(whole, low, width), registers.len() - 1);
        if let Some(signed) = signed.filter(|_| !width.is_multiple_of(32)) {
            let top = g.extract(dwords[last], 0, width % 32);
            // Only the convention of callable functions widens what LLVM keeps in a 16-bit register.
            let room = if (2..=16).contains(&width) && self.convention != Convention::Callable { 16 } else { 32 };
            let extended = if signed { g.sext(top, room) } else { g.zext(top, room) };
            let mut filled = g.insert(dwords[last], 0, extended);
            if matches!(registers[last], Reg::Vgpr(_)) {
                filled = g.select(self.active, filled, dwords[last]);
            }
            self.comparison.entry.set(registers[last], filled);
        }
        value
    }

    pub(super) fn give_stack(&mut self, launch: &Launch<'_, 't>) {
        let (g, target) = (&mut self.comparison.graph, self.comparison.target);
        let [zero, half] = [0, 1 << 31].map(|address| g.int(32, address));
        let mut starts = vec![zero, half];
        if self.convention.has_caller() {
            let bits = stack_bits(target);
            let (high, low) = (g.var(Type::bits(bits - STACK_ALIGNMENT_BITS), false), g.int(STACK_ALIGNMENT_BITS, 0));
            let pointer = g.concat(high, low);
            starts = vec![g.zext(pointer, 32)];
            // With a buffer, the register counts the bytes of all lanes.
            let is_buffer = target.arch().has(Feature::ScratchBuffer);
            let scale = if is_buffer { target.wave().lanes().ilog2() } else { 0 };
            let zeros = g.int(STACK_ALIGNMENT_BITS + scale, 0);
            let scaled = g.concat(high, zeros);
            self.comparison.entry.set(STACK_POINTER, g.zext(scaled, 32));
            let calls =
                self.function.body.calls().any(|it| matches!(it.callee, Callee::Function(_) | Callee::Pointer(_)));
            if is_buffer && (calls || launch.scalar_inputs.iter().any(|inputs| inputs.contains(&Reg::Sgpr(3)))) {
                super::scratch::give_buffer(g, target, &mut self.comparison.entry, 0, None);
                self.notes.push("s[0:3] is the buffer resource of scratch".into());
            }
            (self.inputs.stack_pointer, self.comparison.stack) = (Some(starts[0]), Some(starts[0]));
            self.notes.push(format!(
                "s32 is a multiple of {} below 2^{}, and the stack from there up is the function's own",
                1 << (STACK_ALIGNMENT_BITS + scale),
                bits + scale
            ));
        } else {
            self.notes.push("scratch is the function's own".into());
        }
        let ranges = starts.into_iter().map(|start| DeadMemory { space: Space::Scratch, start, length: half });
        self.comparison.dead_memory.extend(ranges);
    }
}
