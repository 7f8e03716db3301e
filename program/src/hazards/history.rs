//! What some rules need to know of everything that ran before an instruction, however long ago: which SGPRs the VALU
//! has read, and whether expert scheduling is on.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_semantics::WaveSize;
use waveproof_semantics::isa::Field;

use super::code::{Code, Link};
use super::kinds::{DIV_FMAS, DS_NOP, EXPERT, SALU, SETREG, SMEM, TAKES_MASK, VALU};
use super::node::Node;

/// Which reads of an SGPR by the VALU make it a hazard to write it and read it again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exposure {
    None,
    /// A read as a lane mask in wave64, until the register is next written.
    Masks,
    /// Any read of either register of an aligned pair, until a run of `ds_nop`.
    Pairs,
}

/// What may be so on some path.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct History {
    /// A bit for each scalar code.
    exposed: u128,
    is_expert: bool,
}

/// Gives each node what its history says of it.
pub(super) fn trace(code: &mut Code<'_>) {
    let (chip, wave) = (code.counters.chip, code.target.wave());
    let exposes = chip.exposure == Exposure::Pairs || chip.exposure == Exposure::Masks && wave == WaveSize::W64;
    if !exposes && chip.scheduling_register.is_none() {
        return;
    }
    // LLVM's calling convention lets other functions read any pair, and has expert scheduling off between them.
    let foreign = History { exposed: if chip.exposure == Exposure::Pairs { u128::MAX } else { 0 }, is_expert: false };
    for function in 0..code.is_callable.len() {
        let nodes = code.starts[function]..code.starts[function + 1];
        let entry = if code.is_callable[function] { foreign } else { History::default() };
        let blocks = nodes.clone().filter(|&at| at == nodes.start || !code.nodes[at - 1].goes_straight);
        let mut stale = BTreeSet::from_iter(blocks.filter(|&at| code.reached[at]));
        let mut known = BTreeMap::from([(nodes.start, entry)]);
        while let Some(start) = stale.pop_first() {
            let (mut history, mut idle) = (known.get(&start).copied().unwrap_or_default(), 0);
            let mut last = start;
            for (at, node) in code.nodes.iter_mut().enumerate().skip(start) {
                (last, idle) = (at, if node.is(DS_NOP) { idle + 1 } else { 0 });
                history.exposed &= if chip.exposure == Exposure::Pairs && idle >= wave.lanes() / 8 { 0 } else { !0 };
                history.step(node, chip.exposure, chip.scheduling_register);
                if !node.goes_straight {
                    break;
                }
            }
            let mut pass = |to: usize, history: History| {
                let old = known.get(&to).copied().unwrap_or_default();
                let new =
                    History { exposed: old.exposed | history.exposed, is_expert: old.is_expert | history.is_expert };
                if new != old && nodes.contains(&to) {
                    known.insert(to, new);
                    stale.insert(to);
                }
            };
            for link in code.links(last) {
                match *link {
                    Link::To(to) | Link::Call { to: Some(to), .. } if nodes.contains(&to) => pass(to, history),
                    Link::Call { back: Some(back), .. } => {
                        pass(back, History { is_expert: history.is_expert, ..foreign })
                    }
                    Link::Back(_) if !code.is_callable[function] => {
                        code.callers[function].iter().for_each(|&back| pass(back, history));
                    }
                    _ => {}
                }
            }
        }
    }
}

impl History {
    fn step(&mut self, node: &mut Node<'_>, exposure: Exposure, scheduling_register: Option<u32>) {
        const EVEN: u128 = u128::MAX / 3;
        node.kinds |= if self.is_expert { EXPERT } else { 0 };
        if !node.is(SALU | SMEM | VALU) {
            return;
        }
        let mask = Some(if node.is(DIV_FMAS) { Field::Sdst } else { Field::Src2 }).filter(|_| node.is(TAKES_MASK));
        let (mut written, mut read) = (0, 0);
        for touch in node.effects.touches().iter().filter(|touch| !touch.run.is_vector()) {
            let counts = touch.field.is_some() && (exposure == Exposure::Pairs || touch.field == mask);
            written |= if touch.writes { touch.run.scalars() } else { 0 };
            read |= if touch.reads && counts && node.is(VALU) { touch.run.scalars() } else { 0 };
        }
        if exposure == Exposure::Pairs {
            self.exposed |= ((read | read >> 1) & EVEN) * 3;
            node.exposed = written & self.exposed;
        } else {
            node.exposed = written & self.exposed;
            self.exposed = self.exposed & !written | read;
        }
        let word = node.instruction.get(Field::Simm16);
        if node.is(SETREG) && Some(word & 0x7ff) == scheduling_register {
            // A value from a register may be any.
            self.is_expert = node.instruction.field(Field::Literal).is_none_or(|mode| mode & 0b11 != 0);
        }
    }
}
