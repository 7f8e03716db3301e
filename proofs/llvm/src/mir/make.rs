//! Makes the machine instructions that stand for another one.

use waveproof_semantics::{Target, WaveSize};

use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::{Bank, Shape, class_name};

pub(super) fn exec(target: Target) -> Register {
    Register::named(if target.wave() == WaveSize::W32 { "$exec_lo" } else { "$exec" })
}

pub(super) fn def(register: &Register) -> Operand {
    let plain = Register { part: register.part.clone(), ..Register::named(&register.name) };
    Operand::Register(Register { is_def: true, is_undef: register.is_def && register.is_undef, ..plain })
}

pub(super) fn read(register: &Register) -> Operand {
    let plain = Register { part: register.part.clone(), ..Register::named(&register.name) };
    Operand::Register(Register { is_undef: !register.is_def && register.is_undef, ..plain })
}

impl Instruction {
    /// Another instruction in the place of this one. A counterexample shows it with the text of this one.
    pub(super) fn step(&self, opcode: &str, operands: impl IntoIterator<Item = Operand>) -> Instruction {
        let (text, operands) = (self.text.clone(), operands.into_iter().collect());
        Instruction { line: self.line, block: self.block, text, opcode: opcode.into(), operands, ..Default::default() }
    }

    pub(super) fn copy(&self, to: &Register, from: &Register) -> Instruction {
        self.step("COPY", [def(to), read(from)])
    }

    /// Its operands, without the implicit ones.
    pub(super) fn explicit(&self) -> Vec<&Operand> {
        self.operands.iter().filter(|operand| !matches!(operand, Operand::Register(it) if it.is_implicit)).collect()
    }

    /// A comparison that writes EXEC need not say so.
    pub(super) fn may_write_exec(&self) -> bool {
        self.registers().any(|it| it.is_def && it.name.starts_with("$exec"))
            || ["CMPX", "EXEC"].iter().any(|word| self.opcode.contains(word))
    }

    /// The reason for "unknown", where its operands are not those that its opcode should have.
    pub(super) fn misfit(&self) -> String {
        format!("`{}` on line {} has operands that cannot be mapped", self.opcode, self.line)
    }
}

impl MachineFunction {
    /// A virtual register of ours. A space in its name keeps it apart from those of the text.
    pub(super) fn temporary(&mut self, name: &str, shape: Shape) -> Register {
        self.classes.insert(format!("%{name}"), class_name(shape));
        Register::named(format!("%{name}"))
    }

    /// Like [`MachineFunction::temporary`], with a bit for each lane.
    pub(super) fn mask(&mut self, name: &str, target: Target) -> Register {
        self.temporary(name, (Bank::Scalar, target.wave().lanes()))
    }

    /// The instructions that run one in every lane.
    pub(super) fn in_all_lanes(&mut self, it: Instruction, target: Target) -> [Instruction; 4] {
        let (saved, exec) = (self.mask("EXEC around a whole wave", target), exec(target));
        let (widen, restore) = (it.step("COPY", [def(&exec), Operand::Number(-1)]), it.copy(&exec, &saved));
        [it.copy(&saved, &exec), widen, it, restore]
    }
}
