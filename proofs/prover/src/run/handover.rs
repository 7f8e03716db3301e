//! Control goes to code that is not compared, and comes back: a call, or inline assembly.
//!
//! That is an event with the registers that the other code is given. Both sides then get the same unknown results, and
//! each gets unknown values of its own in whatever else may have changed.

use waveproof_semantics::Feature;
use waveproof_semantics::ir::{Graph, HwReg, Op, Reg, Space, Value};
use waveproof_semantics::lift::Event;

use super::{Path, Run, Runner};
use crate::program::Exit;

/// LLVM's functions expect the stack pointer to be a multiple of this.
const STACK_ALIGNMENT: u128 = 16;
/// No lane has this many bytes of scratch.
const STACK_LIMIT: u128 = 1 << 24;
const STACK_POINTER: Reg = Reg::Sgpr(32);
const RETURN_ADDRESS: [Reg; 2] = [Reg::Sgpr(30), Reg::Sgpr(31)];

/// What other code is given, and what it may change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contract {
    /// What must be the same on both sides, such as a signature or the text of the assembly.
    pub kind: String,
    /// The registers that it is given, each with the bits that count. A VGPR counts in the active lanes.
    pub operands: Vec<(Reg, u32)>,
    /// The registers that it gives back.
    pub results: Vec<Reg>,
    /// The other registers that it may change. Of a VGPR, that is only the active lanes.
    pub clobbered: Vec<Reg>,
    /// Whether it may read and write memory.
    pub fences: bool,
}

/// A statement after which control goes elsewhere than its own meaning says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detour {
    /// It calls a function by LLVM's convention.
    Call(Contract),
    /// It jumps to such a function, which returns to the caller of this one.
    TailCall(Contract),
    /// It does nothing, and stands for inline assembly.
    Assembly(Contract),
    /// It jumps to a symbol, whose code has been put at this position.
    Into(usize, String),
    /// It jumps to the address of the statement at this position.
    Back(usize),
}

impl Contract {
    /// The event, from the values of [`Contract::operands`], each with the lanes in which it counts.
    pub fn event(&self, g: &mut Graph, exec: Value, callee: Option<Value>, operands: &[(Value, Value)]) -> Event {
        let (mut event, active) = (Event::new(g, &self.kind, self.fences), g.lane_bit(exec));
        event.send_always(g, exec);
        callee.into_iter().for_each(|callee| event.send(g, callee, active));
        for (&(value, counts), &(_, bits)) in operands.iter().zip(&self.operands) {
            // Wider than a register, so that no NaN in it passes for another.
            let (kept, enable) = (g.with(Op::And, g.assuming(active, value), bits.into()), g.and(active, counts));
            let wide = g.zext(kept, 33);
            event.send(g, wide, enable);
        }
        event
    }

    /// What it gives back. `moment` tells this event from all others of the same run.
    pub(crate) fn results(&self, g: &mut Graph, moment: Value) -> Vec<Value> {
        let (memory, lane) = (g.input(Reg::Memory(Space::Global)), g.lane_id());
        let result = |(index, reg): (usize, &Reg)| {
            let inputs = if matches!(reg, Reg::Vgpr(_)) { vec![moment, lane] } else { vec![moment] };
            g.opaque(&format!("result {index} of {}", self.kind), memory, &inputs, 1)[0]
        };
        self.results.iter().enumerate().map(result).collect()
    }
}

impl Run {
    /// Records the event of a contract, and gives its results.
    pub(crate) fn hand_over(
        &mut self,
        g: &mut Graph,
        (contract, event): (&Contract, &Event),
        (condition, fenced): (Value, &mut Value),
        epochs: &mut Vec<Value>,
    ) -> Vec<Value> {
        let others = self.events.exported(g);
        let moment = g.concat(others, *fenced);
        self.events.record(g, event, condition, fenced, epochs);
        contract.results(g, moment)
    }
}

impl Runner<'_> {
    /// Takes a path on from a statement with a detour, once it has run.
    pub(super) fn detour(
        &mut self,
        run: &mut Run,
        mut path: Path,
        index: usize,
        detour: &Detour,
    ) -> Result<(), String> {
        let (pc, base) = (path.state.get(self.g, Reg::Pc), self.g.input(Reg::Pc));
        let (to, expected) = match detour {
            Detour::Into(to, symbol) => (*to, self.symbols.get(symbol).ok_or("a call leads to no known symbol")?),
            Detour::Back(to) => (*to, self.g.with(Op::Add, base, self.side.program.offset(*to).into())),
            Detour::Assembly(contract) | Detour::Call(contract) => {
                let callee = matches!(detour, Detour::Call(_)).then_some(pc);
                self.hand_over(run, &mut path, index, contract, callee);
                self.go_to(run, path, index + 1);
                return Ok(());
            }
            Detour::TailCall(contract) => {
                let [low, high] = RETURN_ADDRESS.map(|reg| path.state.get(self.g, reg));
                self.hand_over(run, &mut path, index, contract, Some(pc));
                path.address = self.g.concat(high, low);
                self.leave(run, path, Exit::Indirect);
                return Ok(());
            }
        };
        let arrives = self.g.eq(pc, expected);
        self.require(run, &path, arrives, "a call or a return may go elsewhere than it seems to");
        self.go_to(run, path, to);
        Ok(())
    }

    /// Notes something that the run takes for granted on a path, and that must be proved.
    fn require(&mut self, run: &mut Run, path: &Path, holds: Value, otherwise: &'static str) {
        if self.g.as_const(holds) != Some(1) {
            run.provisos.push((path.condition, holds, otherwise));
        }
    }

    fn hand_over(&mut self, run: &mut Run, path: &mut Path, index: usize, contract: &Contract, callee: Option<Value>) {
        if callee.is_some() {
            self.check_stack(run, path);
        }
        let (exec, g) = (path.state.exec(self.g), &mut *self.g);
        let operands =
            Vec::from_iter(contract.operands.iter().map(|&(reg, _)| (path.state.get(g, reg), g.truth(true))));
        let event = contract.event(g, exec, callee, &operands);
        let results = run.hand_over(g, (contract, &event), (path.condition, &mut path.events), self.epochs);
        let lost =
            Vec::from_iter(contract.clobbered.iter().map(|reg| g.unspecified(reg.ty(), matches!(reg, Reg::Vgpr(_)))));
        let active = g.lane_bit(exec);
        for (&reg, value) in contract.clobbered.iter().zip(lost).chain(contract.results.iter().zip(results)) {
            let old = path.state.get(g, reg);
            path.state.set(reg, if matches!(reg, Reg::Vgpr(_)) { g.select(active, value, old) } else { value });
            run.writes.entry(index).or_default().insert(reg);
        }
    }

    /// A callee may use all scratch from the stack pointer up, so nothing of this side's may lie there.
    fn check_stack(&mut self, run: &mut Run, path: &Path) {
        let g = &mut *self.g;
        let bottom = self.stack.unwrap_or_else(|| g.int(32, 0));
        let (mut top, mut conditions) = (path.state.get(g, STACK_POINTER), Vec::new());
        let arch = self.side.semantics.isa().arch();
        if arch.has(Feature::ScratchBuffer) {
            // The register counts the bytes of all lanes, and the callee needs both ways of reaching scratch.
            let lanes = g.wave().lanes();
            let rest = g.with(Op::And, top, u128::from(lanes) - 1);
            top = g.with(Op::LShr, top, lanes.ilog2().into());
            let buffer = (0..4).map(|dword| (Reg::Sgpr(dword), HwReg::ScratchBuffer(dword)));
            for (reg, own) in buffer.chain(Reg::flat_scratch(arch).into_iter().zip((0..).map(HwReg::ScratchBase))) {
                let [given, own] = [reg, Reg::Hw(own)].map(|reg| path.state.get(g, reg));
                conditions.push(g.eq(given, own));
            }
            conditions.push(g.with(Op::Eq, rest, 0));
        }
        let (frame, low) = (g.sub(top, bottom), g.with(Op::And, top, STACK_ALIGNMENT - 1));
        conditions.extend([g.with(Op::Ult, frame, STACK_LIMIT), g.with(Op::Eq, low, 0)]);
        for touch in run.touches.iter().filter(|it| it.access.space == Space::Scratch && it.write.is_some()) {
            let last = g.with(Op::Add, touch.address, u128::from(touch.access.bytes) - 1);
            let (below, idle) = (g.ult(last, top), g.not(touch.enable));
            conditions.push(g.or(below, idle));
        }
        let all = conditions.into_iter().fold(g.truth(true), |all, condition| g.and(all, condition));
        self.require(run, path, all, "the stack pointer of a call may be misaligned, or not above the caller's frame");
    }

    /// Runs a load of an address from the linker's table, which nothing writes. Gives whether the statement is one.
    pub(super) fn load_from_table(&mut self, run: &mut Run, path: &mut Path, index: usize) -> bool {
        let (statement, isa) = (&self.side.program.statements()[index], self.side.semantics.isa());
        let is_load =
            matches!(isa.opcode(statement.instruction.opcode()).name.as_str(), "s_load_b64" | "s_load_dwordx2");
        if !is_load || self.symbols.table().next().is_none() {
            return false;
        }
        let mut trial = path.state.clone();
        let Ok(step) = self.lift(&mut trial, index) else { return false };
        let Some(address) = step.accesses.first().map(|&load| self.g.node(load).args()[1]) else { return false };
        let parts = self.g.reachable([address]);
        let found = self.symbols.table().find(|[entry, _]| parts.binary_search(entry).is_ok());
        let Some([entry, symbol]) = found else { return false };
        let Ok(halves @ [Reg::Sgpr(_), Reg::Sgpr(_)]) = <[Reg; 2]>::try_from(&step.writes[..]) else { return false };
        for (reg, low) in halves.into_iter().zip([0, 32]) {
            path.state.set(reg, self.g.extract(symbol, low, 32));
        }
        run.writes.entry(index).or_default().extend(halves);
        let is_entry = self.g.eq(address, entry);
        self.require(run, path, is_entry, "a load from the linker's table may miss its entry");
        true
    }
}
