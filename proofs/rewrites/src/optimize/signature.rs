//! What an operation reads and writes, learnt from the IR of one specimen of it.

use waveproof_semantics::ir::{Graph, Op, Reg, Value};
use waveproof_semantics::isa::{Access, Class, Field, Instruction, Operand, Place, VCC, ValueType};
use waveproof_semantics::lift::{State, Symbolic};
use waveproof_semantics::{Mode, Target};

use super::form::{Form, register_at};
use super::range::{Formulas, Range};

/// An operand, and which of an operation's sources or results are its dwords.
pub(crate) struct Slot {
    pub(crate) operand: Operand,
    pub(crate) first: usize,
    pub(crate) dwords: usize,
}

/// An operation's sources are its operands' dwords, then what its result held, then SCC. Its results are its
/// operands' dwords, then SCC.
pub(crate) struct Signature {
    pub(crate) form: Form,
    pub(crate) sources: Vec<Slot>,
    pub(crate) results: Vec<Slot>,
    /// How many results it reads as well, as an accumulator or a write of half a register does.
    pub(crate) kept: usize,
    pub(crate) reads_scc: bool,
    pub(crate) writes_scc: bool,
    /// An instruction of this form whose operands are apart.
    pub(crate) specimen: Instruction,
    /// The specimen's register for each source, and for each result.
    pub(crate) inputs: Vec<Reg>,
    pub(crate) written: Vec<Reg>,
    /// Each result, in an active lane.
    outputs: Vec<Value>,
    formulas: Formulas,
}

/// A place for an operand that no other operand overlaps.
fn specimen_place(operand: &Operand, position: usize) -> Option<Place> {
    use Class::*;
    let number = 4 * position as u8;
    match operand.class {
        Vcc | HiddenVcc => Some(Place::Scalar(VCC)),
        Source | NoLiteral | Vgpr if operand.ty != ValueType::Mask => Some(Place::Vector(number)),
        Source | NoLiteral | ScalarSource | ScalarOrInline | Sgpr | SgprData | Literal => Some(Place::Scalar(number)),
        _ => None,
    }
}

impl Signature {
    pub(crate) fn of(target: Target, form: &Form) -> Option<Signature> {
        let semantics = waveproof_snapshots::semantics(target.arch());
        let (isa, mut graph) = (semantics.isa(), Graph::new(target.wave()));
        let (mut sources, mut results, mut inputs, mut written) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut places, mut symbolic) = (Vec::new(), Vec::new());
        for (position, &operand) in isa.opcode(form.template.opcode()).operands.iter().enumerate() {
            let is_fixed = form.fixed.iter().any(|&(field, _)| field == operand.field);
            if is_fixed || operand.class == Class::Tied || operand.field == Field::Simm16 {
                continue;
            }
            let dwords = usize::from(isa.dwords(&form.template, &operand, target.wave()));
            let mut place = specimen_place(&operand, position).filter(|_| (1..=2).contains(&dwords))?;
            let (slots, registers) =
                if operand.access == Access::Read { (&mut sources, &mut inputs) } else { (&mut results, &mut written) };
            slots.push(Slot { operand, first: registers.len(), dwords });
            registers.extend((0..dwords).filter_map(|dword| register_at(place, dword)));
            if operand.class == Class::Literal {
                symbolic.push(Symbolic::Constant(Field::Literal, graph.input(register_at(place, 0)?)));
                place = Place::Literal(0);
            }
            places.push((operand.field, place));
        }
        let specimen = form.place(isa, form.template.opcode(), &places)?;
        let mut state = State::with_mode(&mut graph, target.arch(), Mode::default());
        let exec = state.exec(&mut graph);
        let active = graph.lane_bit(exec);
        let step = semantics.lift_symbolic(&mut graph, &mut state, &specimen, &symbolic).ok()?;
        let writes_scc = step.writes.contains(&Reg::Scc);
        written.extend(writes_scc.then_some(Reg::Scc));
        let is_pure = step.control.is_none() && !step.jumps && step.accesses.is_empty();
        if !is_pure || written.is_empty() || step.writes.len() != written.len() {
            return None;
        }
        let mut outputs = Vec::new();
        for reg in &written {
            let value = step.writes.contains(reg).then(|| state.get(&mut graph, *reg))?;
            outputs.push(graph.assuming(active, value));
        }
        let formulas = Formulas::new(graph, outputs.iter().copied());
        let reads = |reg: &Reg| formulas.ops().any(|op| op == Op::Input(*reg));
        let first = results.first().map_or(0, |slot: &Slot| slot.dwords);
        let (kept, reads_scc) = (if written[..first].iter().any(reads) { first } else { 0 }, reads(&Reg::Scc));
        inputs.extend(&written[..kept]);
        inputs.extend(reads_scc.then_some(Reg::Scc));
        let is_local = formulas.ops().all(|op| match op {
            Op::Input(reg) => inputs.contains(&reg) || matches!(reg, Reg::EXEC_LO | Reg::EXEC_HI | Reg::Mode),
            op => op != Op::Shuffle,
        });
        let form = form.clone();
        is_local.then_some(Signature {
            form,
            sources,
            results,
            kept,
            reads_scc,
            writes_scc,
            specimen,
            inputs,
            written,
            outputs,
            formulas,
        })
    }

    /// Whether a lane's results do not depend on which lane it is.
    pub(crate) fn is_lanewise(&self) -> bool {
        self.formulas.ops().all(|op| op != Op::LaneId)
    }

    /// The source that a result is a copy of.
    pub(crate) fn copied(&self, result: usize) -> Option<usize> {
        let op = self.formulas.graph.node(self.outputs[result]).op;
        self.inputs.iter().position(|&reg| op == Op::Input(reg))
    }

    /// Bounds on a result, from those on the sources.
    pub(super) fn bound(&self, result: usize, sources: &[Range]) -> Range {
        let source = |_, op| Some(sources[self.inputs.iter().position(|&reg| op == Op::Input(reg))?]);
        self.formulas.bounds(source)[self.outputs[result].index()]
    }

    pub(crate) fn source_count(&self) -> usize {
        self.inputs.len()
    }

    pub(crate) fn result_count(&self) -> usize {
        self.outputs.len()
    }
}
