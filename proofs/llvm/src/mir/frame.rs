//! The objects of a stack frame, and the instructions that name them.
//!
//! A slot that only spills use becomes a virtual register. The address of any other object becomes a register that
//! holds it from the start: any address that keeps the objects apart, or the one that the second side has chosen.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_prover::{Comparison, DeadMemory};
use waveproof_semantics::Target;
use waveproof_semantics::ir::{Graph, Op, Reg, Space, Type, Value};

use super::lower::Result;
use super::make::read;
use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::Bank;
use super::yaml::{self, Entry, Node};

pub(super) const STACK_POINTER: Reg = Reg::Sgpr(32);
const STACK_ALIGNMENT: i64 = 16;
/// Each pair of objects takes an assumption.
const MAX_OBJECTS: usize = 40;
/// The widest class of registers, in bytes.
const MAX_SLOT: i64 = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Object {
    /// In bytes; 0 if it is only known at run time.
    size: i64,
    alignment: i64,
    /// From the stack pointer on entry. Until the frame is laid out, only a `%fixed-stack` object has one.
    offset: i64,
    /// Within the block of local objects, once a pass has made that.
    local_offset: Option<i64>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    /// By names such as `stack.0`.
    objects: BTreeMap<String, Object>,
    /// `stackSize`
    size: i64,
    /// Whether the pass has run that lays it out and adds the prologue, if the text shows that.
    is_laid_out: Option<bool>,
    /// The objects whose addresses the code takes, and those that it spills to with the bank of what it spills.
    addressed: BTreeSet<String>,
    slots: BTreeMap<String, Bank>,
}

/// The object that an operand such as `%stack.0.name` names.
fn object_of(operand: &Operand) -> Option<String> {
    let Operand::Other(text) = operand else { return None };
    let mut words = text.strip_prefix('%')?.split('.');
    let (list, id) = (words.next()?, words.next()?.parse::<u32>().ok()?);
    matches!(list, "stack" | "fixed-stack").then(|| format!("{list}.{id}"))
}

/// Whether it names an object only for the compiler or for debuggers.
fn is_marker(instruction: &Instruction) -> bool {
    ["LIFETIME_", "DBG_"].iter().any(|start| instruction.opcode.starts_with(start))
}

/// The virtual register that holds an object's address.
fn address_of(object: &str) -> String {
    format!("{object} as an address")
}

impl Frame {
    pub(super) fn read(document: &Node) -> yaml::Result<Frame> {
        let number = |node: &Node, key: &str| match node.entry(key) {
            Some(Entry { line, .. }) => match node.text(key).map(str::parse::<i32>) {
                Some(Ok(number)) if number >= 0 || key.ends_with("offset") => Ok(Some(i64::from(number))),
                _ => Err((*line, format!("expected a number of at most 31 bits after `{key}:`"))),
            },
            None => Ok(None),
        };
        let size = document.entry("frameInfo").map(|info| number(&info.value, "stackSize")).transpose()?;
        let mut frame = Frame { size: size.flatten().unwrap_or(0), ..Frame::default() };
        // That pass is the first to work this out. `isCalleeSavedInfoValid` is no sign, since an earlier one sets it.
        let calls = document.entry("frameInfo").and_then(|info| info.value.text("maxCallFrameSize"));
        frame.is_laid_out = if frame.size > 0 { Some(true) } else { calls.map(|size| size.parse() != Ok(u32::MAX)) };
        for (key, list) in [("stack", "stack"), ("fixedStack", "fixed-stack")] {
            let Some(Entry { value: Node::List(objects), line, .. }) = document.entry(key) else { continue };
            for node in objects {
                let id = number(node, "id")?.ok_or((*line, "each object needs an `id:`".into()))?;
                let object = Object {
                    size: number(node, "size")?.unwrap_or(0),
                    alignment: number(node, "alignment")?.unwrap_or(1).max(1),
                    offset: number(node, "offset")?.unwrap_or(0),
                    local_offset: number(node, "local-offset")?,
                };
                frame.objects.insert(format!("{list}.{id}"), object);
            }
        }
        Ok(frame)
    }

    /// The virtual registers that hold addresses.
    pub(super) fn registers(&self) -> impl Iterator<Item = String> {
        self.addressed.iter().map(|object| format!("%{}", address_of(object)))
    }
}

impl MachineFunction {
    /// Whether it has its prologue and epilogue. MIR that a person wrote seldom says.
    pub(super) fn is_laid_out(&self) -> Option<bool> {
        let has_objects = self.names_objects() || !self.frame.addressed.is_empty() || !self.frame.slots.is_empty();
        if has_objects { Some(false) } else { self.frame.is_laid_out }
    }

    pub(super) fn has_objects(&self) -> bool {
        !self.frame.objects.is_empty()
    }

    pub(super) fn names_objects(&self) -> bool {
        let real = self.instructions.iter().filter(|it| !is_marker(it));
        real.flat_map(|it| &it.operands).any(|operand| object_of(operand).is_some())
    }

    /// The copies for an instruction such as `SI_SPILL_V64_SAVE`, of which `kind` is the `V64`.
    fn spill(&mut self, it: &Instruction, kind: &str, is_save: bool, target: Target) -> Result<Vec<Instruction>> {
        let (class, bits) = kind.split_at(kind.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let bank = if class == "S" { Bank::Scalar } else { Bank::Vector };
        let (data, object, offset) = match (class.trim_start_matches("WWM_"), &it.explicit()[..]) {
            ("S", &[Operand::Register(data), object]) => (data, object, 0),
            (
                "V" | "A" | "AV",
                &[Operand::Register(data), object, Operand::Register(base), &Operand::Number(offset)],
            ) if matches!(&*base.name, "$sgpr32" | "$sp_reg") => (data, object, offset),
            _ => return Err(it.misfit()),
        };
        let name = object_of(object).filter(|name| name.starts_with("stack"));
        let (Some(name), Ok(bits @ 16..), 0..MAX_SLOT) = (name, bits.parse::<u16>().map(i64::from), offset) else {
            return Err(it.misfit());
        };
        let size = self.frame.objects.get(&name).map_or(0, |object| object.size.min(MAX_SLOT));
        if offset % 4 != 0 || offset + bits / 8 > size || data.is_def == is_save {
            return Err(format!("`{}` on line {} does not fit `%{name}`", it.opcode, it.line));
        } else if *self.frame.slots.entry(name.clone()).or_insert(bank) != bank {
            return Err(format!("`%{name}` holds both SGPRs and VGPRs"));
        }
        let mut slot = self.temporary(&format!("{name} as a slot"), (bank, (size as u32).next_multiple_of(4) * 8));
        let dwords = (offset / 4..(offset + bits / 8 + 3) / 4).map(|index| format!("sub{index}"));
        let words = Vec::from_iter(dwords.chain((bits == 16).then(|| "lo16".into())));
        slot.part = (bits == 16 || bits < 8 * size).then(|| words.join("_"));
        let copy = if is_save { it.copy(&slot, data) } else { it.copy(data, &slot) };
        Ok(if class.starts_with("WWM_") { self.in_all_lanes(copy, target).into() } else { vec![copy] })
    }

    /// Puts virtual registers in the place of all stack objects.
    pub(super) fn replace_objects(&mut self, target: Target) -> Result {
        for mut it in std::mem::take(&mut self.instructions) {
            let spill = it.opcode.strip_prefix("SI_SPILL_").and_then(|rest| rest.rsplit_once('_'));
            if let Some((kind, way @ ("SAVE" | "RESTORE"))) = spill {
                let copies = self.spill(&it, kind, way == "SAVE", target)?;
                self.instructions.extend(copies);
                continue;
            }
            let is_idle = is_marker(&it);
            for operand in it.operands.iter_mut().filter(|_| !is_idle) {
                if let Some(name) = object_of(operand) {
                    *operand = read(&self.temporary(&address_of(&name), (Bank::Scalar, 32)));
                    self.frame.addressed.insert(name);
                }
            }
            self.instructions.push(it);
        }
        match self.frame.addressed.iter().find(|&name| self.frame.slots.contains_key(name)) {
            Some(name) => Err(format!("`%{name}` is a spill slot, and its address is taken too")),
            None => Ok(()),
        }
    }
}

/// Fails unless objects at these offsets are aligned and apart.
fn check_layout<'a>(placed: impl Iterator<Item = (&'a String, &'a Object, i64)>) -> Result {
    let mut placed = Vec::from_iter(placed);
    placed.sort_by_key(|&(_, _, offset)| offset);
    if let Some((name, ..)) = placed.iter().find(|(_, object, offset)| *offset < 0 || offset % object.alignment != 0) {
        return Err(format!("the second side does not align `%{name}`"));
    }
    match placed.array_windows().find(|[(_, object, start), (_, _, next)]| start + object.size > *next) {
        Some([(a, ..), (b, ..)]) => Err(format!("the second side lets `%{a}` and `%{b}` overlap")),
        None => Ok(()),
    }
}

/// Sets up the stack of a comparison.
pub(super) struct Stack<'a> {
    pub(super) comparison: &'a mut Comparison,
    pub(super) sides: &'a [MachineFunction; 2],
    pub(super) has_caller: bool,
    pub(super) notes: &'a mut Vec<String>,
}

impl Stack<'_> {
    /// LLVM takes the higher bits of a stack address for 0, since a wave's scratch is limited and its lanes share it.
    fn bits(&self) -> u32 {
        let target = self.comparison.target;
        target.arch().row().scratch_bits - target.wave().lanes().ilog2()
    }

    fn any_address(&mut self, name: &str, alignment: i64) -> Value {
        let (bits, g) = (self.bits(), &mut self.comparison.graph);
        let low = alignment.trailing_zeros().min(bits - 1);
        let high = g.var(Type::bits(bits - low), false);
        let high = g.zext(high, 32);
        let address = g.with(Op::Shl, high, low.into());
        self.comparison.variables.push((name.into(), address));
        address
    }

    fn own(&mut self, start: Value, bytes: i64) {
        let length = self.comparison.graph.int(32, bytes as u128);
        self.comparison.dead_memory.extend((bytes > 0).then_some(DeadMemory { space: Space::Scratch, start, length }));
    }

    /// Each object whose address a side takes, as the second side has it if it does.
    fn addressed(&self) -> Result<BTreeMap<String, Object>> {
        let [first, second] = self.sides.each_ref().map(|side| &side.frame);
        let described = |name: &String| match [first, second].map(|frame| frame.objects.get(name).copied()) {
            [Some(old), Some(new)] if new.size < old.size || new.alignment < old.alignment => {
                Err(format!("`%{name}` is smaller or less aligned after"))
            }
            [Some(old), Some(new)] if name.starts_with("fixed") && old.offset != new.offset => {
                Err(format!("`%{name}` has moved"))
            }
            [Some(Object { local_offset: old @ Some(_), .. }), Some(new)] if old != new.local_offset => {
                Err(format!("`%{name}` has moved"))
            }
            [_, None] if second.addressed.contains(name) => Err(format!("`%{name}` is not declared")),
            [old, new] => {
                let object = new.or(old).filter(|object| object.size > 0);
                Ok((name.clone(), object.ok_or(format!("`%{name}` has no size"))?))
            }
        };
        first.addressed.union(&second.addressed).map(described).collect()
    }

    /// Gives the address for each register that holds one, and takes the function's own stack out of the comparison.
    pub(super) fn enter(&mut self) -> Result<Vec<(Register, Value)>> {
        let (objects, [first, second]) = (self.addressed()?, self.sides);
        let are_laid_out = self.sides.each_ref().map(|side| side.is_laid_out() == Some(true));
        if objects.is_empty() && (second.frame.size == 0 || !are_laid_out[1]) {
            return Ok(Vec::new());
        } else if objects.len() > MAX_OBJECTS {
            return Err(format!("the sides have more than {MAX_OBJECTS} stack objects"));
        }
        let base =
            if self.has_caller { self.any_address("s32", STACK_ALIGNMENT) } else { self.comparison.graph.int(32, 0) };
        if self.has_caller {
            self.comparison.entry.set(STACK_POINTER, base);
            self.notes.push(format!("s32 is a multiple of {STACK_ALIGNMENT} below 2^{}", self.bits()));
        }
        self.notes.push("what is left in the function's own stack frame does not matter".into());
        let addresses = match are_laid_out {
            [false, false] => self.anywhere(&objects, base)?,
            [true, false] => return Err("only the first side has its stack frame laid out".into()),
            [true, true] if second.frame.size < first.frame.size => return Err("`stackSize` has shrunk".into()),
            [_, true] => self.as_laid_out(&objects, base)?,
        };
        Ok(objects.keys().map(|name| Register::named(format!("%{}", address_of(name)))).zip(addresses).collect())
    }

    /// The first side must do with any layout, so it may be given the second's.
    fn as_laid_out(&mut self, objects: &BTreeMap<String, Object>, base: Value) -> Result<Vec<Value>> {
        let frame = &self.sides[1].frame;
        check_layout(objects.iter().map(|(name, object)| (name, object, object.offset)))?;
        for (name, object) in objects {
            if !frame.objects.contains_key(name) || object.offset + object.size > frame.size {
                return Err(format!("`%{name}` is not within the second side's stack frame"));
            } else if self.has_caller && object.alignment > STACK_ALIGNMENT {
                return Err(format!("`%{name}` needs the stack realigned, which is not modelled"));
            }
        }
        self.own(base, frame.size);
        Ok(objects.values().map(|object| self.comparison.graph.with(Op::Add, base, object.offset as u128)).collect())
    }

    /// Any addresses that a later pass may choose.
    fn anywhere(&mut self, objects: &BTreeMap<String, Object>, base: Value) -> Result<Vec<Value>> {
        let local = || objects.iter().filter_map(|(name, object)| Some((name, object, object.local_offset?)));
        check_layout(local())?;
        let block = local().map(|(_, it, _)| it.alignment).max().map(|most| self.any_address("the local block", most));
        // Each object's address, its size, and the group within which its place is known.
        let mut placed = Vec::<(Value, i64, Value)>::new();
        for (name, object) in objects {
            let (group, offset) = match block.zip(object.local_offset) {
                _ if name.starts_with("fixed") => (base, object.offset),
                Some(both) => both,
                None => (self.any_address(&format!("%{name}"), object.alignment), 0),
            };
            let address = self.comparison.graph.with(Op::Add, group, offset as u32 as u128);
            self.own(address, if name.starts_with("fixed") { 0 } else { object.size });
            placed.push((address, object.size, group));
        }
        let g = &mut self.comparison.graph;
        let ends_by = |g: &mut Graph, (start, size, _): (Value, i64, Value), other: Value| {
            let last = g.with(Op::Add, start, (size - 1) as u128);
            g.binary(Op::Ult, last, other)
        };
        let mut are_apart = g.truth(true);
        for (index, &a) in placed.iter().enumerate() {
            for &b in placed[..index].iter().filter(|b| b.2 != a.2) {
                let (below, above) = (ends_by(g, a, b.0), ends_by(g, b, a.0));
                let either = g.or(below, above);
                are_apart = g.and(are_apart, either);
            }
        }
        if g.as_const(are_apart) != Some(1) {
            self.comparison.assumptions.push(("stack objects do not overlap".into(), are_apart));
        }
        Ok(placed.into_iter().map(|(address, ..)| address).collect())
    }

    /// What a difference may rest on, if the sides do not keep the same things in memory.
    pub(super) fn doubt(&self) -> Option<String> {
        let [first, second] = self.sides;
        let may_reach = |it: &Instruction| it.opcode.starts_with("SCRATCH_") || it.opcode.starts_with("FLAT_");
        let has_moved = first.is_laid_out() != second.is_laid_out() && second.frame.size > 0
            || first.frame.addressed != second.frame.addressed;
        (has_moved && first.instructions.iter().any(may_reach))
            .then(|| "an access outside its stack object, or a load from one that was never written".into())
    }
}
