//! Which values in a trace are floats. Registers have no types, so that is read off the instructions around.

use half::{bf16, f16};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Half, Instruction, ValueType};
use waveproof_semantics::{Run, Target};

use crate::executor::Code;

/// So many instructions are searched for the first that uses a value.
const LOOK_AHEAD: usize = 64;

/// How the bits of a register, or of a pair, are read.
#[derive(Clone, Copy)]
pub(super) struct Float {
    ty: ValueType,
    half: Option<Half>,
}

impl Float {
    pub(super) fn is_wide(self) -> bool {
        self.ty == ValueType::F64
    }

    pub(super) fn show(self, bits: u64) -> String {
        let narrow = |bits: u64| match self.ty.element() {
            ValueType::Bf16 => format!("{:?}", bf16::from_bits(bits as u16).to_f32()),
            _ => format!("{:?}", f16::from_bits(bits as u16).to_f32()),
        };
        match self.ty.element() {
            ValueType::F64 => format!("{:?}", f64::from_bits(bits)),
            ValueType::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            _ if self.ty.bits() == 32 => format!("({} {})", narrow(bits), narrow(bits >> 16)),
            _ => narrow(if self.half == Some(Half::Hi) { bits >> 16 } else { bits }),
        }
    }

    /// So many bytes of memory as floats of this type, if they are a whole number of them.
    pub(super) fn show_memory(self, bits: u64, bytes: u8) -> Option<String> {
        let (one, width) = (Float { ty: self.ty.element(), half: None }, self.ty.element().bits());
        let values = Vec::from_iter((0..8 * u16::from(bytes) / width).map(|index| one.show(bits >> (index * width))));
        match &values[..] {
            [] => None,
            [only] => Some(only.clone()),
            _ => Some(format!("({})", values.join(" "))),
        }
    }
}

/// An operand in registers. Its type is `None` if the instruction only moves its bits.
struct Use {
    run: Run,
    ty: Option<ValueType>,
    half: Option<Half>,
    reads: bool,
    writes: bool,
}

impl Use {
    /// The floats in it, each by its first register.
    fn floats(&self) -> impl Iterator<Item = (Reg, Float)> {
        let float = self.ty.filter(|ty| ty.is_float()).map(|ty| Float { ty, half: self.half });
        let step = if float.is_some_and(Float::is_wide) { 2 } else { 1 };
        self.run.iter().step_by(step).filter_map(move |reg| Some((reg, float?)))
    }
}

fn uses(target: Target, instruction: &Instruction) -> Vec<Use> {
    use ValueType::{B16, B32, B64, PkB16, PkB32, Wide};
    let (semantics, mut uses) = (waveproof_snapshots::semantics(target.arch()), Vec::new());
    for part in instruction.halves().map_or(vec![*instruction], Vec::from) {
        let opcode = semantics.isa().opcode(part.opcode());
        uses.extend(semantics.effects(&part, target.wave()).touches().iter().filter_map(|touch| {
            let ty = Some(opcode.operand(touch.field?)?.ty)
                .filter(|ty| !matches!(ty, B16 | B32 | B64 | PkB16 | PkB32 | Wide));
            Some(Use { run: touch.run, ty, half: touch.half, reads: touch.reads, writes: touch.writes })
        }));
    }
    uses
}

/// The registers that the instruction at `pc` writes, each with how to read it if it is the start of a float. That is
/// so if the instruction computes one, or if it only moves bits and the next to use them takes them for one.
pub(super) fn results(code: &Code, target: Target, pc: u64) -> Vec<(Reg, Option<Float>)> {
    let fetch = |pc| Some((pc, code.fetch(waveproof_snapshots::isa(target.arch()), pc).ok()?));
    let onward = std::iter::successors(fetch(pc), |(pc, instruction)| fetch(pc + instruction.size() as u64));
    let mut onward = onward.take(LOOK_AHEAD).map(|(_, instruction)| uses(target, &instruction));
    let (mut results, mut open) = (Vec::new(), Vec::new());
    let as_in = |operand: &Use, reg| operand.floats().find(|&(first, _)| first == reg).map(|(_, float)| float);
    for operand in onward.next().into_iter().flatten().filter(|operand| operand.writes) {
        match operand.ty {
            Some(_) => results.extend(operand.run.iter().map(|reg| (reg, as_in(&operand, reg)))),
            None => open.extend(operand.run.iter()),
        }
    }
    while !open.is_empty() {
        let Some(mut operands) = onward.next() else { break };
        // An instruction reads before it writes.
        operands.sort_by_key(|operand| !operand.reads);
        for operand in operands {
            let settled = open.extract_if(.., |reg| operand.run.iter().any(|other| other == *reg));
            results.extend(settled.map(|reg| (reg, as_in(&operand, reg).filter(|_| operand.reads))));
        }
    }
    results.into_iter().chain(open.into_iter().map(|reg| (reg, None))).collect()
}
