//! A wave's state as IR values.

use std::collections::BTreeMap;

use crate::ir::{Graph, HwReg, Reg, Value};
use crate::{Arch, Feature, Mode, WaveSize};

/// What each register holds, in terms of what the registers held on entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    values: BTreeMap<Reg, Value>,
}

impl State {
    /// The state on entry to a proof: the float fields of MODE that `mode` names are known and the others are free.
    ///
    /// The rest of MODE is 0: no exception traps, and CDNA neither indexes VGPRs nor skips vector instructions.
    pub fn with_mode(graph: &mut Graph, arch: Arch, mode: Mode) -> State {
        let free = Mode::float_bits(arch) & !mode.named_bits();
        let (input, known) = (graph.input(Reg::Mode), graph.int(32, mode.register(arch).into()));
        let mut value = known;
        let mut low = 0;
        while low < 32 {
            let run = (free >> low).trailing_ones();
            if run > 0 {
                let bits = graph.extract(input, low, run);
                value = graph.insert(value, low, bits);
            }
            low += run + 1;
        }
        let mut values = BTreeMap::from([(Reg::Mode, value)]);
        if arch.has(Feature::ScratchBuffer) {
            // Unless a calling convention says otherwise, no buffer reaches scratch and `flat_scratch` is set up.
            values.insert(Reg::Hw(HwReg::ScratchBuffer(3)), graph.int(32, 0));
            let halves = (0..).zip(Reg::flat_scratch(arch));
            values.extend(halves.map(|(dword, reg)| (Reg::Hw(HwReg::ScratchBase(dword)), graph.input(reg))));
        }
        State { values }
    }

    /// What a register holds.
    pub fn get(&self, graph: &mut Graph, reg: Reg) -> Value {
        self.values.get(&reg).copied().unwrap_or_else(|| graph.input(reg))
    }

    /// Gives a register a value of its type. Setting a constant before lifting specialises the IR for it.
    pub fn set(&mut self, reg: Reg, value: Value) {
        self.values.insert(reg, value);
    }

    /// The registers that have been set or written, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Reg, Value)> + '_ {
        self.values.iter().map(|(&reg, &value)| (reg, value))
    }

    /// EXEC, as wide as the wave.
    pub fn exec(&self, graph: &mut Graph) -> Value {
        let low = self.get(graph, Reg::EXEC_LO);
        if graph.wave() == WaveSize::W32 {
            return low;
        }
        let high = self.get(graph, Reg::EXEC_HI);
        graph.concat(high, low)
    }
}
