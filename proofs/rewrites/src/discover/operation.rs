//! What a candidate is made of: each instruction of the chip's tables that computes registers from registers, compiled
//! so that every lane can try other operands and other modifiers.

use waveproof_prover::inline_constants;
use waveproof_semantics::ir::{Op, Reg, Type, mask};
use waveproof_semantics::isa::{
    Class, Field, Format, Instruction, Opcode, OpcodeId, Operand, Place, Trait, ValueType, Variant,
};
use waveproof_semantics::lift::Symbolic;
use waveproof_semantics::{Feature, Mode, Run, Target};

use super::modifiers::Modifiers;
use super::slice::{Entry, FIRST_SPARE, Kind};
use crate::cases::{Cases, LANES, Wanted};
use crate::cost::{Cost, cycles};
use crate::optimize::form::{Form, Forms, Source, Split, takes_plain_constants};
use crate::optimize::signature::{Signature, Slot};

/// The most sources of an operation, with its accumulator and SCC.
pub(super) const MAX_PORTS: usize = 4;

/// A source of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Port {
    Operand(Operand, u8),
    /// What its first result held before.
    Kept,
    Scc,
}

/// What a port is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Given {
    Registers(Run),
    Constant(u64),
}

/// Its `cases` take the ports, the word of the modifiers, and EXEC. They share what each output should be, and which of
/// its bits matter. They give the outputs, and whether those are as they should be.
pub(super) struct Operation {
    form: Form,
    pub(super) ports: Vec<Port>,
    pub(super) outputs: Vec<Kind>,
    pub(super) modifiers: Modifiers,
    /// What it costs at least.
    pub(super) cost: Cost,
    pub(super) is_scalar: bool,
    /// Whether each bit of its result follows from the same bit of its operands, so that it can work on lane masks.
    pub(super) is_bitwise: bool,
    /// For each port, whether it can change places with the one before.
    pub(super) commutes: [bool; MAX_PORTS],
    pub(super) cases: Cases,
}

/// The operations of a target. They are compiled as slices come to need them.
pub(super) struct Operations {
    pub(super) forms: Forms,
    pub(super) all: Vec<Operation>,
    mode: Mode,
    /// Each opcode with the floats of its operands, and where its operations are once they are compiled.
    opcodes: Vec<(OpcodeId, Vec<ValueType>, Option<Vec<usize>>)>,
}

impl Operations {
    pub(super) fn new(target: Target, mode: Mode) -> Operations {
        use Format::*;
        let opcodes = waveproof_snapshots::isa(target.arch()).opcodes().filter(|(_, opcode)| {
            matches!(opcode.format, Sop1 | Sop2 | Sopc | Vop1 | Vop2 | Vopc | Vop3 | Vop3sd | Vop3p)
        });
        let floats =
            |opcode: &Opcode| opcode.operands.iter().map(|it| it.ty.element()).filter(|ty| ty.is_float()).collect();
        let opcodes = opcodes.map(|(id, opcode)| (id, floats(opcode), None)).collect();
        Operations { forms: Forms::new(target), all: Vec::new(), mode, opcodes }
    }

    /// The operations on integers and on these floats, the cheapest and simplest first.
    pub(super) fn on(&mut self, floats: &[ValueType]) -> Vec<usize> {
        let (target, mut chosen) = (self.forms.target, Vec::<usize>::new());
        for (id, _, known) in self.opcodes.iter_mut().filter(|it| it.1.iter().all(|ty| floats.contains(ty))) {
            chosen.extend(&*known.get_or_insert_with(|| {
                let start = self.all.len();
                let new = Modifiers::of(target.arch(), *id).into_iter();
                self.all.extend(
                    new.filter_map(|(template, modifiers)| Operation::new(target, self.mode, template, modifiers)),
                );
                (start..self.all.len()).collect()
            }));
        }
        chosen.sort_by_key(|&index| {
            let it = &self.all[index];
            (
                it.cost,
                it.modifiers.settings.len(),
                it.outputs.len(),
                it.ports.len(),
                it.cases.weight,
                it.form.template.opcode(),
            )
        });
        chosen
    }
}

impl Operation {
    fn new(target: Target, mode: Mode, template: Instruction, modifiers: Modifiers) -> Option<Operation> {
        let (form, opcode) =
            (Form { template, fixed: Vec::new() }, waveproof_snapshots::isa(target.arch()).opcode(template.opcode()));
        let signature = Signature::of(target, &form).filter(|_| !opcode.has(Trait::EarlyClobber))?;
        let kind = |slot: &Slot| match slot.operand.class {
            _ if slot.operand.ty == ValueType::Mask => Kind::Mask,
            Class::Vgpr => Kind::Vector(slot.dwords as u8),
            _ => Kind::Scalar(slot.dwords as u8),
        };
        let run = |all: &[Reg], slot: &Slot| Run::new(all[slot.first], slot.dwords as u8);
        let scc = Run::new(Reg::Scc, 1);
        let sources = signature
            .sources
            .iter()
            .map(|slot| (Port::Operand(slot.operand, slot.dwords as u8), run(&signature.inputs, slot)));
        let kept = signature
            .results
            .first()
            .filter(|_| signature.kept > 0)
            .map(|slot| (Port::Kept, run(&signature.written, slot)));
        let (ports, inputs): (Vec<_>, Vec<_>) =
            sources.chain(kept).chain(signature.reads_scc.then_some((Port::Scc, scc))).unzip();
        let results = signature.results.iter().map(|slot| (kind(slot), run(&signature.written, slot)));
        let (outputs, written): (Vec<_>, Vec<_>) =
            results.chain(signature.writes_scc.then_some((Kind::Scc, scc))).unzip();
        let is_implicit = |slot: &Slot| slot.operand.class.is_implicit();
        if ports.len() > MAX_PORTS
            || !matches!(outputs[..], [_] | [_, Kind::Mask | Kind::Scc])
            || signature.sources.iter().chain(&signature.results).any(is_implicit)
        {
            return None;
        }

        let mut entry = Entry::new(target, mode, &inputs);
        let word = entry.graph.var(Type::B32, false);
        let mut parts = modifiers.symbolic(&mut entry.graph, word);
        let literal = ports.iter().position(|port| matches!(port, Port::Operand(it, _) if it.class == Class::Literal));
        parts.extend(literal.map(|port| Symbolic::Constant(Field::Literal, entry.leaves[port])));
        let values =
            entry.run(&[signature.specimen], &Vec::from_iter(parts.into_iter().map(|it| (0, it))), &written)?;
        let (g, mut shared) = (&mut entry.graph, Vec::new());
        let is_right = values.iter().fold(g.truth(true), |all, &value| {
            let [wanted, matters] = [(); 2].map(|()| g.var(g.ty(value), false));
            shared.extend([wanted, matters]);
            let wrong = g.xor(value, wanted);
            let wrong = g.and(wrong, matters);
            let is_right = g.with(Op::Eq, wrong, 0);
            g.and(all, is_right)
        });
        let is_scalar = opcode.format.is_scalar_alu();
        let is_bitwise = g.reachable([values[0]]).into_iter().all(|value| match g.node(value).op {
            Op::Extract(_) | Op::Concat => g.width(value).is_multiple_of(32),
            op => matches!(op, Op::Var { .. } | Op::Not | Op::And | Op::Or | Op::Xor | Op::Select),
        });
        let mut leaves = entry.leaves.clone();
        leaves.insert(ports.len(), word);
        let cases =
            Cases::new(g, Wanted { inputs: &leaves, shared: &shared, values: &values, conditions: &[is_right] })?;
        let bytes = if opcode.twin.is_some() && modifiers.settings.len() == 1 { 4 } else { template.size() };
        let cost = Cost { cycles: cycles(target.arch(), template.opcode()), slots: 1, bytes };
        let commutes = [false; MAX_PORTS];
        let mut operation = Operation {
            form,
            ports,
            outputs,
            modifiers,
            cost,
            is_scalar,
            is_bitwise: is_scalar && is_bitwise,
            commutes,
            cases,
        };
        let widths = Vec::from_iter(leaves.iter().map(|&leaf| g.width(leaf)));
        (1..operation.ports.len()).for_each(|port| operation.commutes[port] = operation.can_swap(port, &widths));
        Some(operation)
    }

    /// Whether a test finds that a port can change places with the one before. Floats cannot, for their NaNs.
    fn can_swap(&mut self, port: usize, widths: &[u32]) -> bool {
        let [Port::Operand(a, _), Port::Operand(b, _)] = self.ports[port - 1..=port] else { return false };
        if (a.ty, a.class) != (b.ty, b.class) || a.ty.is_float() || self.modifiers.settings.len() > 1 {
            return false;
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut point = |_| Vec::from_iter(widths.iter().map(|&width| (random.u128(..) & mask(width)) as u64));
        let mut points = Vec::from_iter((0..LANES).map(&mut point));
        let [straight, swapped] = [(); 2].map(|()| {
            self.cases.run_on(&points);
            points.iter_mut().for_each(|point| point.swap(port - 1, port));
            Vec::from_iter((0..self.outputs.len() * LANES).map(|at| self.cases.value(at / LANES, at % LANES)))
        });
        straight == swapped
    }

    /// What an output is, if the operation is used on lane masks or if it is not.
    pub(super) fn output(&self, index: usize, on_masks: bool) -> Kind {
        if on_masks && matches!(self.outputs[index], Kind::Scalar(_)) { Kind::Mask } else { self.outputs[index] }
    }

    /// Whether a port can read a value. What is kept depends on the result's register, and is not asked about.
    pub(super) fn takes(&self, port: usize, kind: Kind, on_masks: bool) -> bool {
        match (self.ports[port], kind) {
            (Port::Operand(operand, _), _) if on_masks || operand.ty == ValueType::Mask => kind == Kind::Mask,
            (Port::Operand(operand, dwords), Kind::Vector(own)) => {
                own == dwords && matches!(operand.class, Class::Source | Class::NoLiteral | Class::Vgpr)
            }
            (Port::Operand(operand, dwords), Kind::Scalar(own)) => {
                own == dwords && operand.class != Class::Literal && (operand.class != Class::Vgpr || self.is_sdwa())
            }
            (port, _) => port == Port::Scc && kind == Kind::Scc,
        }
    }

    /// The dwords of the constants that a port takes, if it takes any.
    pub(super) fn constant_dwords(&self, port: usize) -> Option<u8> {
        use Class::*;
        let Port::Operand(operand, dwords) = self.ports[port] else { return None };
        let takes =
            matches!(operand.class, Source | NoLiteral | ScalarSource | ScalarOrInline | Literal) || self.is_sdwa();
        (takes && operand.ty != ValueType::Mask).then_some(dwords)
    }

    pub(super) fn is_sdwa(&self) -> bool {
        self.form.template.variant() == Variant::Sdwa
    }

    /// The shortest legal instruction with these modifiers and operands. An output without registers is not needed.
    pub(super) fn encode(
        &self,
        forms: &Forms,
        word: u32,
        given: &[Given],
        outputs: &[Option<Run>],
    ) -> Option<Instruction> {
        let (arch, mut form, mut sources) = (forms.target.arch(), self.form.clone(), Vec::new());
        self.modifiers.apply(&mut form.template, word);
        let opcode = waveproof_snapshots::isa(arch).opcode(form.template.opcode());
        for (&port, &given) in self.ports.iter().zip(given) {
            match (port, given) {
                (_, Given::Registers(run)) => sources.extend(run.iter().map(Source::Reg)),
                (Port::Operand(operand, dwords), Given::Constant(bits))
                    if takes_plain_constants(opcode, &form.template, &operand) =>
                {
                    sources.extend((0..dwords).map(|dword| Source::Const((bits >> (32 * dword)) as u32)))
                }
                (Port::Operand(operand, _), Given::Constant(bits)) => {
                    let inline =
                        inline_constants(operand.ty).find(|it| it.1 == bits.into() && operand.class != Class::Literal);
                    form.fixed.push((
                        operand.field,
                        inline.map_or(Place::Literal(bits as u32), |it| Place::Inline(it.0 as u8)),
                    ));
                }
                _ => return None,
            }
        }
        let mut results = Vec::new();
        for (&kind, &run) in self.outputs.iter().zip(outputs) {
            let (dwords, spare) = (kind.width(forms.target.wave()).div_ceil(32) as u8, FIRST_SPARE + 4);
            match (run, kind) {
                (Some(run), _) => results.extend(run.iter().map(Some)),
                (_, Kind::Scc) => results.push(Some(Reg::Scc)),
                (_, Kind::Vector(_)) => results.extend(Run::new(Reg::Vgpr(spare.into()), dwords).iter().map(Some)),
                // Sources disagree on whether a scalar instruction sets SCC if its result goes nowhere.
                _ if arch.has(Feature::NullRegister) && !self.is_scalar => results.extend((0..dwords).map(|_| None)),
                _ => results.extend(Run::new(Reg::Sgpr(spare), dwords).iter().map(Some)),
            }
        }
        let split = Split { form: forms.id(form)?, sources, results };
        let signature = forms.signature(split.form);
        let fits = (signature.source_count(), signature.result_count()) == (split.sources.len(), split.results.len());
        fits.then(|| forms.join(&split))?
    }
}
