//! Which instruction's results go where, in each stretch of a function that runs under one EXEC and one MODE.

use std::ops::Range;

use rustc_hash::FxHashMap;
use waveproof_program::Placed;
use waveproof_program::cfg::{Cfg, Exit, Liveness};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Field, Instruction};
use waveproof_semantics::{RegSet, Run, Target};

use super::slice::{effects, first};
use crate::optimize::form::{Forms, Source, Split};

/// A function returns its results in the VGPRs below this one.
const RETURNED_VGPRS: u16 = 32;

/// An index into [`Flow::values`].
pub(super) type ValueId = usize;

/// What a register holds between two writes.
pub(super) struct Held {
    pub(super) reg: Reg,
    /// The node that computes it, if that is one that a slice can have.
    pub(super) writer: Option<usize>,
    pub(super) readers: Vec<usize>,
    /// Whether code after the stretch may read it.
    pub(super) escapes: bool,
}

pub(super) struct Node {
    pub(super) instruction: Instruction,
    /// `None` unless it computes registers from registers, lane by lane.
    pub(super) split: Option<Split>,
    /// The value of each of the split's sources and results that is a register.
    pub(super) reads: Vec<Option<ValueId>>,
    pub(super) writes: Vec<Option<ValueId>>,
    /// What SCC holds after it.
    pub(super) scc: ValueId,
}

#[derive(Default)]
pub(super) struct Flow {
    pub(super) nodes: Vec<Node>,
    pub(super) values: Vec<Held>,
    /// The values that are two halves of one: an operand reads both, or a carry goes from one to the other.
    pub(super) pairs: Vec<[ValueId; 2]>,
    current: FxHashMap<Reg, ValueId>,
}

/// What code that does not end the wave is taken to be for: the results that it computes and does not use itself.
fn apparent_results(target: Target, instructions: &[Placed], exit: &Exit) -> RegSet {
    let (mut unread, mut written) = (RegSet::default(), RegSet::default());
    for effects in instructions.iter().map(|placed| effects(target, &placed.instruction)) {
        effects.reads().for_each(|run| unread.remove(run));
        let is_alone = effects.writes().count() == 1;
        for touch in effects.touches().iter().filter(|touch| touch.writes) {
            let is_flag = touch.field.is_none_or(|field| field == Field::Sdst);
            (if is_alone || !is_flag { RegSet::insert } else { RegSet::remove })(&mut unread, touch.run);
            written.insert(touch.run);
        }
    }
    // Returned values fill the VGPRs from the first, whether or not the function reads them too.
    if *exit == Exit::Return && written.contains(Reg::Vgpr(0)) {
        let last = (0..RETURNED_VGPRS).rfind(|&index| unread.contains(Reg::Vgpr(index)));
        unread.insert(Run::new(Reg::Vgpr(0), last.unwrap_or(0) as u8));
    }
    unread
}

/// The stretches of a function, each with what is live after it. `live_out` is what matters at every exit, if known.
pub(super) fn stretches(
    target: Target,
    instructions: &[Placed],
    live_out: Option<RegSet>,
) -> Vec<(Range<usize>, RegSet)> {
    let cfg = Cfg::new(target, instructions);
    let [returned, left] = [Exit::Return, Exit::PastEnd].map(|exit| apparent_results(target, instructions, &exit));
    let liveness = Liveness::new(target, instructions, &cfg, |exit| match (live_out, exit) {
        (Some(live), _) => live,
        (_, Exit::End) => RegSet::default(),
        (_, Exit::Return) => returned,
        (_, Exit::PastEnd) => left,
        _ => RegSet::all(),
    });
    let mut all = Vec::new();
    for block in cfg.graph().node_weights() {
        let (mut end, mut live) = (block.instructions.end, liveness.after(block.instructions.end - 1));
        let mut at_end = live.active;
        for at in block.instructions.clone().rev() {
            let effects = effects(target, &instructions[at].instruction);
            live.step_back(&effects);
            let is_border = |run: Run| run.iter().any(|reg| matches!(reg, Reg::EXEC_LO | Reg::EXEC_HI | Reg::Mode));
            if effects.is_indexed || effects.writes().any(is_border) {
                all.push((at + 1..end, at_end));
                (end, at_end) = (at, live.active);
            }
        }
        all.push((block.instructions.start..end, at_end));
    }
    all.retain(|(range, _)| !range.is_empty());
    all.sort_by_key(|(range, _)| range.start);
    all
}

impl Flow {
    pub(super) fn new(forms: &Forms, instructions: &[Placed], live: &RegSet) -> Flow {
        let mut flow = Flow::default();
        instructions.iter().for_each(|placed| flow.add(forms, placed));
        for (&reg, &value) in &flow.current {
            flow.values[value].escapes = live.contains(reg);
        }
        flow.pairs.sort();
        flow.pairs.dedup();
        flow
    }

    fn define(&mut self, reg: Reg, writer: Option<usize>) -> ValueId {
        self.values.push(Held { reg, writer, readers: Vec::new(), escapes: false });
        self.current.insert(reg, self.values.len() - 1);
        self.values.len() - 1
    }

    fn value(&mut self, reg: Reg) -> ValueId {
        self.current.get(&reg).copied().unwrap_or_else(|| self.define(reg, None))
    }

    fn read(&mut self, reg: Reg) -> ValueId {
        let value = self.value(reg);
        self.values[value].readers.push(self.nodes.len());
        value
    }

    fn add(&mut self, forms: &Forms, Placed { instruction, reference, .. }: &Placed) {
        let (at, effects) = (self.nodes.len(), effects(forms.target, instruction));
        for run in effects.reads().filter(|run| run.len() == 2 && first(*run) != Reg::EXEC_LO) {
            let halves = Vec::from_iter(run.iter().map(|reg| self.value(reg)));
            self.pairs.push([halves[0], halves[1]]);
        }
        let split =
            forms.split(instruction).filter(|split| reference.is_none() && forms.signature(split.form).is_lanewise());
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        if let Some(split) = &split {
            reads.extend(
                split.sources.iter().map(|it| if let Source::Reg(reg) = *it { Some(self.read(reg)) } else { None }),
            );
            writes.extend(split.results.iter().map(|result| result.map(|reg| self.define(reg, Some(at)))));
            self.pairs.extend(self.carried(&reads, &writes));
        } else {
            effects.reads().flat_map(Run::iter).for_each(|reg| _ = self.read(reg));
            effects.writes().flat_map(Run::iter).for_each(|reg| _ = self.define(reg, None));
        }
        let scc = self.value(Reg::Scc);
        self.nodes.push(Node { instruction: *instruction, split, reads, writes, scc });
    }

    /// The pair that a new node completes, if it takes the carry of the node that wrote the register before its own.
    fn carried(&self, reads: &[Option<ValueId>], writes: &[Option<ValueId>]) -> Option<[ValueId; 2]> {
        let (high, carry) = ((*writes.first()?)?, (*reads.last()?)?);
        let earlier = &self.nodes[self.values[carry].writer?].writes;
        let low = earlier[0].filter(|&low| low != carry)?;
        let is_next = Run::new(self.values[low].reg, 2).iter().nth(1) == Some(self.values[high].reg);
        (is_next && self.current[&self.values[low].reg] == low).then_some([low, high])
    }
}
