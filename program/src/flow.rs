//! Where control goes after an instruction, and so which code can be reached.

use waveproof_encoding::Codec;
use waveproof_semantics::isa::{Class, Field, Instruction, Isa};

/// What an instruction does with control. Targets are offsets in the same code as the instruction's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// It goes on to the next instruction.
    Next,
    /// It goes on, or goes to the target.
    Branch(i64),
    /// It goes to the target.
    Jump(i64),
    /// It goes to the target, or to an address in registers, and control may come back to the next instruction.
    Call(Option<i64>),
    /// It goes to an address in registers.
    Indirect,
    /// The wave ends.
    End,
}

/// What the instruction at an offset does with control.
pub fn transfer(isa: &Isa, instruction: &Instruction, offset: u64) -> Transfer {
    let opcode = isa.opcode(instruction.opcode());
    if !opcode.format.is_scalar_alu() && instruction.field(Field::Simm16).is_none() {
        return Transfer::Next;
    }
    let distance = instruction.size() as i64 + 4 * i64::from(instruction.get(Field::Simm16) as i16);
    let target = opcode.operands.iter().any(|it| it.class == Class::Label).then(|| offset as i64 + distance);
    match (opcode.usual_name(), target) {
        ("s_branch", Some(target)) => Transfer::Jump(target),
        ("s_call_b64" | "s_swappc_b64" | "s_cbranch_g_fork" | "s_cbranch_join", _) => Transfer::Call(target),
        ("s_setpc_b64" | "s_rfe_b64" | "s_rfe_restore_b64" | "s_add_pc_i64", _) => Transfer::Indirect,
        (name, _) if name.starts_with("s_endpgm") || name == "s_code_end" => Transfer::End,
        (_, Some(target)) => Transfer::Branch(target),
        (_, None) => Transfer::Next,
    }
}

impl Transfer {
    /// The offset that it names.
    pub fn target(self) -> Option<i64> {
        match self {
            Transfer::Branch(target) | Transfer::Jump(target) | Transfer::Call(Some(target)) => Some(target),
            _ => None,
        }
    }

    /// Whether the next instruction may run after it.
    pub fn goes_on(self) -> bool {
        matches!(self, Transfer::Next | Transfer::Branch(_) | Transfer::Call(_))
    }
}

/// The dwords of a section that control has been followed to.
pub(crate) struct Reach<'a> {
    codec: &'a Codec<'a>,
    bytes: &'a [u8],
    /// Where an instruction starts that can run. The last element is for the end of the section.
    starts: Vec<bool>,
    /// Where a branch leads.
    targets: Vec<bool>,
    /// The dwords of the instructions that can run.
    covered: Vec<bool>,
    /// The greatest offset that the last walk came to.
    pub(crate) farthest: u64,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(codec: &'a Codec<'a>, bytes: &'a [u8]) -> Self {
        let none = vec![false; bytes.len() / 4 + 1];
        Reach { codec, bytes, starts: none.clone(), targets: none.clone(), covered: none, farthest: 0 }
    }

    pub(crate) fn reaches(&self, offset: u64) -> bool {
        offset.is_multiple_of(4) && self.starts.get(offset as usize / 4) == Some(&true)
    }

    pub(crate) fn is_target(&self, offset: u64) -> bool {
        offset.is_multiple_of(4) && self.targets.get(offset as usize / 4) == Some(&true)
    }

    pub(crate) fn covers(&self, offset: u64) -> bool {
        self.covered.get(offset as usize / 4) == Some(&true)
    }

    /// The last offset in a range at which an instruction can run, or else the start of the range.
    pub(crate) fn last_before(&self, range: std::ops::Range<u64>) -> u64 {
        range.clone().rev().find(|&offset| self.reaches(offset)).unwrap_or(range.start)
    }

    /// Follows control from an offset.
    pub(crate) fn walk(&mut self, from: u64) {
        let mut pending = vec![from];
        self.farthest = from;
        while let Some(offset) = pending.pop() {
            let Some(seen @ false) = self.starts.get_mut(offset as usize / 4).filter(|_| offset.is_multiple_of(4))
            else {
                continue;
            };
            (*seen, self.farthest) = (true, self.farthest.max(offset));
            // What cannot be decoded may be an instruction all the same.
            let Ok(instruction) = self.codec.decode(self.bytes, offset as usize) else {
                self.covered[offset as usize / 4] = true;
                pending.push(offset + 4);
                continue;
            };
            self.covered[offset as usize / 4..][..instruction.size() / 4].fill(true);
            let transfer = transfer(self.codec.isa(), &instruction, offset);
            pending.extend(transfer.goes_on().then(|| offset + instruction.size() as u64));
            let target = transfer.target().and_then(|target| u64::try_from(target).ok());
            if let Some((target, mark)) = target.and_then(|to| Some((to, self.targets.get_mut(to as usize / 4)?))) {
                *mark = true;
                pending.push(target);
            }
        }
    }
}
