//! Gives the values of a slice registers of their own, so that code that differs only in its registers is one slice.

use std::collections::BTreeMap;

use waveproof_encoding::codec;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Instruction, ValueType};
use waveproof_semantics::{RegSet, Run};

use super::flow::{Flow, ValueId};
use super::slice::{FIRST_SPARE, Slice, effects, exec};
use crate::cost::Cost;
use crate::optimize::form::{Forms, Source, Split};

/// Some nodes of a flow that make a slice.
pub(super) struct Cut {
    /// In order.
    pub(super) members: Vec<usize>,
    pub(super) stays: Option<usize>,
    /// The values of each result, lowest first.
    pub(super) results: Vec<Vec<ValueId>>,
    pub(super) may_write_scc: bool,
}

/// A slice before it is encoded, which is done only the first time that it is met.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Renamed {
    lines: Vec<Split>,
    stays: Option<usize>,
    holders: Vec<Run>,
    inputs: Vec<Reg>,
    results: Vec<Run>,
    may_write_scc: bool,
    cost: Cost,
}

/// The values of a cut in the order of their first use, in groups that must keep their distance in a register file:
/// the halves of an operand, and a result with what it accumulates on.
fn groups(flow: &Flow, forms: &Forms, cut: &Cut) -> Option<Vec<Vec<ValueId>>> {
    let mut groups: Vec<Vec<ValueId>> = Vec::new();
    let mut tie = |values: &[Option<ValueId>]| {
        let mut new = Vec::from_iter(values.iter().flatten().copied());
        let at = groups.iter().position(|group| group.iter().any(|value| new.contains(value))).unwrap_or(groups.len());
        let old = Vec::from_iter(groups.extract_if(at.., |group| group.iter().any(|value| new.contains(value))));
        new.extend(old.into_iter().flatten());
        if !new.is_empty() {
            groups.insert(at, new);
        }
    };
    for node in cut.members.iter().map(|&member| &flow.nodes[member]) {
        let signature = forms.signature(node.split.as_ref()?.form);
        signature.sources.iter().for_each(|slot| tie(&node.reads[slot.first..][..slot.dwords]));
        signature.results.iter().for_each(|slot| tie(&node.writes[slot.first..][..slot.dwords]));
        let kept = node.reads.len() - usize::from(signature.reads_scc) - signature.kept;
        (0..signature.kept).for_each(|dword| tie(&[node.reads[kept + dword], node.writes[dword]]));
    }
    cut.results.iter().for_each(|values| tie(&Vec::from_iter(values.iter().copied().map(Some))));
    Some(groups)
}

impl Renamed {
    pub(super) fn new(flow: &Flow, forms: &Forms, cut: &Cut) -> Option<Renamed> {
        let (mut new, mut holders, mut next) = (BTreeMap::new(), Vec::new(), [0, 0]);
        for group in groups(flow, forms, cut)? {
            let old = || group.iter().map(|&value| flow.values[value].reg);
            let (low, high) = (old().min()?, old().max()?);
            let was = Run::new(low, 1 + u8::from(low != high));
            was.iter().any(|reg| reg == high).then_some(())?;
            if matches!(low, Reg::EXEC_LO | Reg::EXEC_HI | Reg::Scc) {
                (low == Reg::Scc || was == exec(forms.target)).then_some(())?;
                continue;
            }
            // Every holder starts at an even number, as a pair may have to.
            let number = &mut next[usize::from(was.is_vector())];
            let holder = Run::new(
                if was.is_vector() { Reg::Vgpr((*number).into()) } else { Reg::Sgpr(*number) },
                was.len() as u8,
            );
            *number = Some(*number + 2).filter(|&end| end <= FIRST_SPARE)?;
            for &value in &group {
                new.insert(value, holder.iter().nth(usize::from(flow.values[value].reg != low))?);
            }
            holders.push(holder);
        }
        let reg = |value: ValueId| new.get(&value).copied().unwrap_or(flow.values[value].reg);
        let (mut holds, mut inputs, mut lines) = (BTreeMap::new(), Vec::new(), Vec::new());
        for node in cut.members.iter().map(|&member| &flow.nodes[member]) {
            let mut split = node.split.clone()?;
            for (source, value) in
                split.sources.iter_mut().zip(&node.reads).filter_map(|(it, value)| Some((it, (*value)?)))
            {
                *source = Source::Reg(reg(value));
                let held = holds.entry(reg(value)).or_insert_with(|| {
                    inputs.push(reg(value));
                    value
                });
                // Otherwise an instruction that is not in the slice has written the register in between.
                (*held == value).then_some(())?;
            }
            split.results = node.writes.iter().map(|value| value.map(reg)).collect();
            holds.extend(node.writes.iter().flatten().map(|&value| (reg(value), value)));
            lines.push(split);
        }
        cut.results.iter().flatten().all(|&value| holds.get(&reg(value)) == Some(&value)).then_some(())?;
        Some(Renamed {
            lines,
            stays: cut.members.iter().position(|&member| Some(member) == cut.stays),
            holders,
            inputs,
            results: cut.results.iter().map(|values| Run::new(reg(values[0]), values.len() as u8)).collect(),
            may_write_scc: cut.may_write_scc,
            cost: Cost::of(forms.target.arch(), cut.members.iter().map(|&member| &flow.nodes[member].instruction)),
        })
    }

    pub(super) fn slice(&self, forms: &Forms) -> Option<Slice> {
        let (target, read) = (forms.target, RegSet::from_iter(self.inputs.iter().copied()));
        let code: Vec<Instruction> = self.lines.iter().map(|split| forms.join(split)).collect::<Option<_>>()?;
        let inputs = self.holders.iter().copied().chain([Run::new(Reg::Scc, 1)]).filter_map(|holder| {
            let dwords = Vec::from_iter(holder.iter().filter(|&reg| read.contains(reg)));
            Some(Run::new(*dwords.first()?, dwords.len() as u8))
        });
        Some(Slice {
            target,
            stays: self.stays,
            holders: self.holders.clone(),
            masks: masks(forms, &code),
            inputs: inputs.collect(),
            results: self.results.clone(),
            may_write_scc: self.may_write_scc,
            cost: self.cost.min(Cost::of(target.arch(), &code)),
            code,
        })
    }
}

/// The registers that are an operand for a lane mask, and those that a scalar instruction combines with such.
pub(super) fn masks(forms: &Forms, code: &[Instruction]) -> Vec<Run> {
    let (isa, mut masks) = (codec(forms.target).isa(), vec![exec(forms.target)]);
    loop {
        let count = masks.len();
        for instruction in code {
            let (opcode, effects) = (isa.opcode(instruction.opcode()), effects(forms.target, instruction));
            let operands = || effects.touches().iter().filter_map(|it| Some((it.run, opcode.operand(it.field?)?.ty)));
            let is_on_masks = opcode.format.is_scalar_alu()
                && operands().any(|(run, _)| masks.contains(&run))
                && operands().all(|(run, _)| run.len() == masks[0].len());
            for (run, _) in operands().filter(|&(_, ty)| is_on_masks || ty == ValueType::Mask) {
                masks.extend((!masks.contains(&run)).then_some(run));
            }
        }
        if masks.len() == count {
            return masks.split_off(1);
        }
    }
}
