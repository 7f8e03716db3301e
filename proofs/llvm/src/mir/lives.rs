//! For how long each virtual register needs its place.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::parse::{Instruction, MachineFunction, Register};

/// Parts of the names of opcodes that read other lanes, or may keep some bits of their result's register.
const SEES_MORE: [&str; 13] =
    ["dpp", "sdwa", "LANE", "PERM", "SWIZZLE", "MFMA", "MMA", "16", "MIX", "8_F", "4_F", "REG", "KILL"];

/// Where an instruction mentions a register, and how.
type Mention<'a> = (usize, &'a Instruction, &'a Register);

fn writes_whole(&(_, instruction, register): &Mention<'_>) -> bool {
    register.is_def && register.part.is_none() && instruction.opcode.starts_with(['S', 'V', 'C', 'G', 'F', 'D'])
}

/// The lives of the virtual registers of one side, by the positions of instructions.
pub(super) struct Lives<'a> {
    function: &'a MachineFunction,
    pub(super) mentions: BTreeMap<&'a str, Vec<Mention<'a>>>,
    /// The branches that lead to each label.
    sources: BTreeMap<usize, Vec<usize>>,
}

impl<'a> Lives<'a> {
    pub(super) fn new(function: &'a MachineFunction) -> Self {
        let (mut mentions, mut sources) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (at, instruction) in function.instructions.iter().enumerate() {
            for register in instruction.registers().filter(|it| it.is_virtual()) {
                mentions.entry(register.name.as_str()).or_default().push((at, instruction, register));
            }
        }
        function.jumps().into_iter().for_each(|(from, to)| sources.entry(to).or_default().push(from));
        Lives { function, mentions, sources }
    }

    /// A scalar lives from wherever a path leads to a read of it without writing all of it.
    pub(super) fn of_scalar(&self, name: &str) -> RangeInclusive<usize> {
        let mentions = &self.mentions[name];
        let writes = BTreeSet::from_iter(mentions.iter().filter(|it| writes_whole(it)).map(|it| it.0));
        let mut pending = Vec::from_iter(mentions.iter().filter(|it| !writes_whole(it)).map(|it| it.0));
        let mut live = BTreeSet::from_iter(pending.iter().copied());
        while let Some(at) = pending.pop() {
            let above = at.checked_sub(1).filter(|&above| !self.function.instructions[above].leaves());
            for &earlier in above.iter().chain(self.sources.get(&at).into_iter().flatten()) {
                pending.extend((!writes.contains(&earlier) && live.insert(earlier)).then_some(earlier));
            }
        }
        live.extend(writes);
        live.first().copied().unwrap_or(0)..=live.last().copied().unwrap_or(0)
    }

    /// A write leaves the inactive lanes of a vector as they were, and a faulty pass may make them show. So it lives
    /// throughout, unless it is written first and then read only in the very same lanes.
    pub(super) fn of_vector(&self, name: &str) -> RangeInclusive<usize> {
        let mentions = &self.mentions[name];
        let span = mentions[0].0..=mentions[mentions.len() - 1].0;
        let is_half = |it: &Register| {
            let class = self.function.classes.get(&it.name).filter(|_| it.is_virtual());
            it.part
                .iter()
                .chain([class.unwrap_or(&it.name)])
                .any(|word| word.contains("_16") || word.ends_with("o16") || word.ends_with("i16"))
        };
        let is_brief = writes_whole(&mentions[0])
            && mentions.get(1).is_none_or(|next| next.0 > mentions[0].0)
            && mentions.iter().all(|it| !SEES_MORE.iter().any(|word| it.1.opcode.contains(word)))
            && !mentions[0].1.registers().any(is_half)
            && self.function.instructions[span.clone()].iter().all(|it| it.label().is_none() && !it.may_write_exec());
        if is_brief { span } else { 0..=usize::MAX }
    }
}
