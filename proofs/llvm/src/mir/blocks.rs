//! Turns the blocks of a function into one list of instructions, with labels and branches.
//!
//! A PHI becomes two copies, as in LLVM: into a register of its own at the end of each predecessor, and out of that at
//! the start of its block. Both run in the lanes that are active there, which is what gives each lane its own value.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use waveproof_program::cfg::{Part, nest};
use waveproof_semantics::Target;

use super::lower::Result;
use super::masks::{self, Parts};
use super::observe::exit_of;
use super::parse::Operand::{Number, Register as Reg};
use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::{Bank, operand_shape};
use super::pseudos::block_number;

/// The opcode that starts a block. Its operand, like that of a branch to it, is then the block's position in the text.
pub(super) const LABEL: &str = "(label)";
/// The opcode that stands where a block has nowhere to go on to, as after `unreachable`.
pub(super) const DEAD_END: &str = "(dead end)";
/// The label after all code.
pub(super) const END: i64 = -1;
/// Finding the lives of registers and the order of blocks takes more than linear time.
const MAX_INSTRUCTIONS: usize = 20_000;

impl Instruction {
    pub(super) fn is_branch(&self) -> bool {
        self.opcode == "S_BRANCH" || self.opcode.starts_with("S_CBRANCH_")
    }

    /// The operand of a label or a branch, once the blocks are in one list.
    pub(super) fn label(&self) -> Option<i64> {
        match self.operands.first() {
            Some(&Number(label)) if self.is_branch() || self.opcode == LABEL => Some(label),
            _ => None,
        }
    }

    /// Whether control never gets to the next instruction.
    pub(super) fn leaves(&self) -> bool {
        matches!(&*self.opcode, "S_BRANCH" | DEAD_END) || exit_of(self).is_some()
    }
}

impl MachineFunction {
    /// Whether control does anything but go from the first instruction to the last.
    pub(super) fn branches(&self) -> bool {
        let steers = |it: &Instruction| {
            it.is_branch() || ["PHI", "SI_WATERFALL_LOOP"].iter().chain(&masks::PSEUDOS).any(|&name| name == it.opcode)
        };
        self.instructions.iter().any(steers)
    }

    /// Each branch and the label that it leads to, by their positions.
    pub(super) fn jumps(&self) -> Vec<(usize, usize)> {
        let all = || self.instructions.iter().zip(0..).filter_map(|(it, at)| Some((it, it.label()?, at)));
        let labels = HashMap::<i64, usize>::from_iter(all().filter(|it| !it.0.is_branch()).map(|it| (it.1, it.2)));
        all().filter(|it| it.0.is_branch()).filter_map(|(_, label, at)| Some((at, *labels.get(&label)?))).collect()
    }

    /// The positions of the instructions in each loop.
    pub(super) fn loops(&self) -> Vec<RangeInclusive<usize>> {
        self.jumps().into_iter().filter(|(from, to)| to < from).map(|(from, to)| to..=from).collect()
    }
}

/// The copies that stand for the PHIs of one block, and for what it gives to those of others. Scalar ones come first.
#[derive(Clone, Default)]
struct Copies {
    entering: [Vec<Instruction>; 2],
    leaving: [Vec<Instruction>; 2],
}

fn eliminate(
    function: &mut MachineFunction,
    phi: &Instruction,
    position: &dyn Fn(&Operand) -> Option<usize>,
    copies: &mut [Copies],
    target: Target,
) -> Result<Vec<usize>> {
    let [Reg(result @ Register { part: None, .. }), sources @ ..] = &phi.operands[..] else { return Err(phi.misfit()) };
    let shape = operand_shape(function, result, target)?;
    let (between, is_vector) =
        (function.temporary(&format!("{} on its way", &result.name[1..]), shape), shape.0 != Bank::Scalar);
    copies[phi.block].entering[usize::from(is_vector)].push(phi.copy(result, &between));
    let give = |pair: &[Operand]| match pair {
        [Reg(source), from] if let Some(from) = position(from) => {
            copies[from].leaving[usize::from(is_vector)].push(phi.copy(&between, source));
            Ok(from)
        }
        _ => Err(phi.misfit()),
    };
    sources.chunks(2).map(give).collect()
}

/// A block's instructions in their order. A mask that a PHI gives may be needed to bring lanes back, and one that a PHI
/// takes may come from a terminator. Vector copies need the lanes that are in the block.
fn joined(Parts { opening, body, mut closing }: Parts, copies: Copies) -> Vec<Instruction> {
    let Copies { entering: [scalars_in, vectors_in], leaving: [scalars_out, vectors_out] } = copies;
    let branches = closing.split_off(closing.iter().position(Instruction::is_branch).unwrap_or(closing.len()));
    [scalars_in, opening, vectors_in, body, vectors_out, closing, scalars_out, branches].into_iter().flatten().collect()
}

fn in_order(parts: &[Part]) -> Vec<usize> {
    let own = |part: &Part| match part {
        Part::Node(node) => vec![*node],
        Part::Loop(inner) => in_order(inner),
    };
    parts.iter().flat_map(own).collect()
}

/// Lays out the blocks that can be reached so that only the edges of loops lead back.
pub(super) fn flatten(function: &mut MachineFunction, target: Target) -> Result {
    let count = function.blocks.len();
    let positions = HashMap::<u32, usize>::from_iter(function.blocks.iter().filter_map(|it| it.number).zip(0..));
    if count == 0 || positions.len() != count {
        return Err("its blocks do not each have a number of their own".into());
    } else if function.instructions.len() + count > MAX_INSTRUCTIONS {
        return Err(format!("a side has more than {MAX_INSTRUCTIONS} instructions"));
    }
    let position = |operand: &Operand| positions.get(&block_number(operand)?).copied();
    let (mut bodies, mut copies, mut phis) = (vec![Vec::new(); count], vec![Copies::default(); count], Vec::new());
    for it in std::mem::take(&mut function.instructions) {
        match &*it.opcode {
            "PHI" => phis.push((eliminate(function, &it, &position, &mut copies, target)?, it)),
            _ => bodies[it.block].push(it),
        }
    }
    let (mut blocks, mut successors) = (Vec::new(), vec![Vec::new(); count]);
    for (at, (body, copies)) in bodies.into_iter().zip(copies).enumerate() {
        let mut block = joined(masks::lower(function, body, target)?, copies);
        let like = Instruction { block: at, line: block.last().map_or(0, |it| it.line), ..Instruction::default() };
        if let Some([last, next]) = block.array_windows().find(|[a, b]| a.leaves() || a.is_branch() && !b.is_branch()) {
            return Err(format!("line {} follows the `{}` that ends its block", next.line, last.opcode));
        }
        for branch in block.iter_mut().filter(|it| it.is_branch()) {
            if branch.registers().any(|it| it.is_undef) {
                return Err(format!("`{}` on line {} has an undefined condition", branch.opcode, branch.line));
            }
            let to = branch.operands.first().and_then(position).ok_or_else(|| branch.misfit())?;
            branch.operands[0] = Number(to as i64);
            successors[at].push(to);
        }
        match block.last() {
            Some(last) if last.leaves() => {}
            _ if at + 1 == count || function.blocks[at].is_dead_end => block.push(like.step(DEAD_END, [])),
            _ => {
                let text = "(on to the next block)".into();
                block.push(Instruction { text, ..like.step("S_BRANCH", [Number(at as i64 + 1)]) });
                successors[at].push(at + 1);
            }
        }
        block.insert(0, like.step(LABEL, [Number(at as i64)]));
        blocks.push(block);
    }
    let (mut is_reached, mut pending) = (vec![false; count], vec![0]);
    while let Some(at) = pending.pop() {
        pending.extend(successors[at].iter().filter(|_| !is_reached[at]));
        is_reached[at] = true;
    }
    (0..count).filter(|&at| !is_reached[at]).for_each(|at| successors[at].clear());
    for (sources, phi) in phis {
        // Otherwise the PHI would give whatever came in last, where LLVM gives nothing in particular.

        if phi.block == 0 || (0..count).any(|from| successors[from].contains(&phi.block) && !sources.contains(&from)) {
            return Err(format!("the `PHI` on line {} lacks a value for one way into its block", phi.line));
        }
    }
    let order = in_order(&nest(&successors, 0)).into_iter().filter(|&at| is_reached[at]);
    function.instructions = order.flat_map(|at| std::mem::take(&mut blocks[at])).collect();
    function.instructions.push(Instruction::default().step(LABEL, [Number(END)]));
    Ok(())
}
