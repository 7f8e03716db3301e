//! Lifts each form of a matrix product once, on variables, and makes every use of it by substitution.
//!
//! Running the definition of such a product takes a hundred times as long as building the nodes that it leaves.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Result, State, Step};
use crate::ir::{Graph, Op, Reg, Type, Value};
use crate::isa::{Format, Instruction, Isa, Place};
use crate::{Gap, Semantics, WaveSize};

/// What an instruction computes, in terms of a variable for each of its registers.
#[derive(Debug)]
pub(crate) struct Template {
    variables: Vec<Value>,
    /// The nodes that depend on those, in order.
    nodes: Vec<Value>,
    /// The position of each register that it writes, and the value.
    writes: Vec<(usize, Value)>,
}

/// Everything about an instruction but the numbers of its vector registers, and the registers that it may use.
fn form(isa: &Isa, instruction: &Instruction, wave: WaveSize) -> Option<(String, Vec<Reg>)> {
    let opcode = isa.opcode(instruction.opcode());
    let is_product = matches!(opcode.format, Format::Mai | Format::MaiScaled)
        || ["v_wmma_", "v_swmmac_"].iter().any(|start| opcode.name.starts_with(start));
    is_product.then_some(())?;
    let (mut registers, mut operands) = (vec![Reg::EXEC_LO, Reg::EXEC_HI], Vec::new());
    for operand in &opcode.operands {
        let location = isa.place(instruction, operand, wave);
        let (file, first, constant) = match location.place {
            Place::Vector(first) => (0, first, None),
            Place::Acc(first) => (Reg::FIRST_ACC, first, None),
            Place::Inline(code) => (0, 0, Some(code)),
            _ => return None,
        };
        // The positions show which operands overlap.
        let mut positions = Vec::new();
        for dword in 0..if constant.is_some() { 0 } else { location.dwords } {
            let reg = Reg::Vgpr(file + u16::from(first.checked_add(dword)?));
            positions.push(registers.iter().position(|&other| other == reg).unwrap_or(registers.len()));
            registers.extend((!registers.contains(&reg)).then_some(reg));
        }
        operands.push((file, first % 2, constant, location.half, positions));
    }
    let settings = Vec::from_iter(instruction.fields().filter(|&(field, _)| opcode.operand(field).is_none()));
    Some((format!("{} {} {settings:?} {operands:?}", isa.arch(), opcode.name), registers))
}

impl Semantics<'_> {
    /// Like [`Semantics::lift`], and quicker if many matrix products are lifted into one graph.
    pub fn lift_often(&self, g: &mut Graph, state: &mut State, instruction: &Instruction) -> Result<Step> {
        let Some((form, registers)) = form(self.isa(), instruction, g.wave()) else {
            return self.lift(g, state, instruction);
        };
        let key = (form, state.get(g, Reg::Mode));
        if !g.templates.contains_key(&key) {
            let template = self.template(g, instruction, &registers, key.1).map(Arc::new);
            g.templates.insert(key.clone(), template);
        }
        let Some(template) = g.templates[&key].clone() else { return self.lift(g, state, instruction) };

        let given = template.variables.iter().zip(&registers).map(|(&variable, &reg)| (variable, state.get(g, reg)));
        let mut new = FxHashMap::from_iter(given);
        for &value in &template.nodes {
            let node = *g.node(value);
            let args = Vec::from_iter(node.args().iter().map(|arg| *new.get(arg).unwrap_or(arg)));
            new.insert(value, g.add_node(node.op, node.ty, &args));
        }
        let (here, mut step) = (state.get(g, Reg::Pc), Step::default());
        state.set(Reg::Pc, g.with(Op::Add, here, instruction.size() as u128));
        for &(position, value) in &template.writes {
            state.set(registers[position], new.get(&value).copied().unwrap_or(value));
            step.writes.push(registers[position]);
        }
        Ok(step)
    }

    /// There is none if the results depend on more than the registers, MODE and the answers to doubts.
    fn template(&self, g: &mut Graph, instruction: &Instruction, registers: &[Reg], mode: Value) -> Option<Template> {
        let variables = Vec::from_iter(registers.iter().map(|reg| g.var(Type::B32, matches!(reg, Reg::Vgpr(_)))));
        let mut state = State::default();
        registers.iter().zip(&variables).chain([(&Reg::Mode, &mode)]).for_each(|(&reg, &value)| state.set(reg, value));
        let step = self.lift(g, &mut state, instruction).ok()?;
        (step == Step { writes: step.writes.clone(), ..Step::default() }).then_some(())?;
        let write = |reg: &Reg| Some((registers.iter().position(|other| other == reg)?, state.get(g, *reg)));
        let writes: Vec<(usize, Value)> = step.writes.iter().map(write).collect::<Option<_>>()?;

        let (of_mode, mut nodes) = (g.reachable([mode]), Vec::new());
        for value in g.reachable(writes.iter().map(|write| write.1)) {
            let node = g.node(value);
            let is_doubt = matches!(g.gap(value), Some(Gap::Doubt(_))) && node.ty == Type::BOOL && !node.per_lane;
            let is_state = matches!(node.op, Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. });
            if is_state && !is_doubt && !variables.contains(&value) && of_mode.binary_search(&value).is_err() {
                return None;
            } else if node.args().iter().any(|arg| variables.contains(arg) || nodes.binary_search(arg).is_ok()) {
                nodes.push(value);
            }
        }
        Some(Template { variables, nodes, writes })
    }
}
