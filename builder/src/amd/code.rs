//! Finishing a builder, and the code that comes of it.

use std::collections::BTreeMap;

use waveproof_encoding::codec;
use waveproof_semantics::Target;
use waveproof_semantics::isa::Instruction;

use super::allocate::Allocation;
use super::builder::{Entry, Step};
use super::layout::{self, Line};
use super::lower::Lowering;
use super::operand::{Item, Reg};
use super::{Builder, Label, Register};
use crate::{Error, ErrorKind};

/// Legal instructions with their registers and branches settled.
#[derive(Clone, Debug)]
pub struct Code {
    target: Target,
    bytes: Vec<u8>,
    /// Each with its offset, and the number of the label that it branches to.
    instructions: Vec<(usize, Instruction, Option<u32>)>,
    /// The offset of each label, by its number.
    labels: BTreeMap<u32, usize>,
    pub(super) allocation: Allocation,
}

impl Builder {
    /// The code so far, or the first mistake in it. A helper has whatever wait states its own instructions need
    /// between them. All other waits are the caller's.
    pub fn finish(&self) -> Result<Code, Error> {
        self.finish_mending(false)
    }

    /// The same, with every wait and wait state put in that the code lacks.
    pub fn finish_with_waits(&self) -> Result<Code, Error> {
        self.finish_mending(true)
    }

    fn finish_mending(&self, everything: bool) -> Result<Code, Error> {
        let (state, target) = (self.state.borrow(), self.target());
        let (entries, codec) = (state.sequence.items()?, codec(target));
        let steps =
            entries.iter().filter_map(|(entry, _)| if let Entry::Step(step) = entry { Some(step) } else { None });
        let regs = steps.flat_map(Step::regs).chain(state.reserved.iter().copied());
        let allocation = state.allocate(target.arch(), regs)?;
        let own = |label: Label, caller| match label.owner == state.sequence.owner {
            true => Ok(label.number),
            false => Err(ErrorKind::Foreign.at(caller, "the label belongs to another builder")),
        };
        let is_half =
            |step: &Step| codec.opcode_named(step.name).is_some_and(|id| codec.isa().opcode(id).format.is_dual());
        let (mut lines, mut labels) = (Vec::new(), BTreeMap::new());
        let mut entries = entries.into_iter();
        while let Some(&(ref entry, caller)) = entries.next() {
            let step = match entry {
                Entry::Step(step) => step,
                Entry::Label(label) if labels.insert(own(*label, caller)?, lines.len()).is_some() => {
                    return Err(ErrorKind::Label.at(caller, "the label is bound twice"));
                }
                _ => continue,
            };
            let second = match is_half(step).then(|| entries.next()) {
                None => None,
                Some(Some((Entry::Step(second), _))) if is_half(second) => Some(second),
                Some(_) => {
                    let cause = format!("{}: the second half of the dual issue must come next", step.name);
                    return Err(ErrorKind::Illegal.at(caller, cause));
                }
            };
            let instruction = Lowering { target, allocation: &allocation, caller }.instruction(step, second)?;
            let label =
                step.arguments.iter().find_map(|raw| if let Item::Label(to) = raw.item { Some(to) } else { None });
            let label = label.map(|label| own(label, caller)).transpose()?;
            lines.push(Line { instruction, label, plan: step.plan, caller });
        }
        let mut offsets = layout::place(&mut lines, &labels)?;
        if everything || lines.iter().any(|line| line.plan.is_some()) {
            offsets = layout::mend(target, &mut lines, &mut labels, everything)?;
        }
        let mut bytes = Vec::new();
        for line in &lines {
            codec
                .encode(&line.instruction, &mut bytes)
                .map_err(|illegal| ErrorKind::Illegal.at(line.caller, illegal))?;
        }
        let instructions =
            offsets.iter().zip(lines).map(|(&offset, line)| (offset, line.instruction, line.label)).collect();
        let labels = labels.into_iter().map(|(number, position)| (number, offsets[position])).collect();
        Ok(Code { target, bytes, instructions, labels, allocation })
    }
}

impl Code {
    /// The architecture and the wave size.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The machine code.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Assembly in LLVM's syntax, which gives the same bytes.
    pub fn text(&self) -> String {
        let mut labels: Vec<(usize, u32)> = self.labels.iter().map(|(&number, &offset)| (offset, number)).collect();
        labels.sort_unstable();
        let (codec, mut text, mut labels) = (codec(self.target), String::new(), labels.into_iter().peekable());
        let mut bind_up_to = |text: &mut String, offset| {
            while let Some((_, number)) = labels.next_if(|&(at, _)| at <= offset) {
                *text += &format!(".L{number}:\n");
            }
        };
        for (offset, instruction, label) in &self.instructions {
            bind_up_to(&mut text, *offset);
            match label {
                Some(number) => codec.print_to(&mut text, instruction, Some(&format!(".L{number}"))),
                None => text += &codec.print(instruction),
            }
            text.push('\n');
        }
        bind_up_to(&mut text, self.bytes.len());
        text
    }

    /// The number of a register, or of a tuple's first. A temporary that this code does not use has none.
    pub fn number(&self, register: impl Register) -> Option<u16> {
        register.raw().reg().and_then(|reg: Reg| self.allocation.number(reg))
    }
}
