//! Decides what the two sides must agree on, and rewrites both so that each such value is copied aside.
//!
//! Tests of a pass often use none of their results, so three things count: what a terminator or an `S_NOP` reads,
//! virtual registers that nothing reads, and physical ones that nothing reads after they are last written.

use std::collections::{BTreeSet, HashSet};

use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Target, WaveSize};

use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::{Bank, class_name, operand_shape, physical};

const TERMINATORS: [&str; 5] = ["S_ENDPGM", "SI_RETURN", "SI_RETURN_TO_EPILOG", "S_SETPC_B64_return", "S_SETPC_B64"];
/// Beginnings of opcodes that do nothing to registers or memory.
const IDLE: [&str; 17] = [
    "DBG_",
    "CFI_INSTRUCTION",
    "BUNDLE",
    "S_WAIT",
    "S_DELAY_ALU",
    "S_CLAUSE",
    "SCHED_",
    "IGLP_OPT",
    "WAVE_BARRIER",
    "ATOMIC_FENCE",
    "LIFETIME_",
    "V_NOP",
    "BUFFER_GL",
    "BUFFER_INV",
    "BUFFER_WB",
    "GLOBAL_INV",
    "GLOBAL_WB",
];
/// Registers that every instruction may read, so that reading them says nothing.
const AMBIENT: [&str; 6] = ["$exec", "$exec_lo", "$mode", "$flat_scr", "$noreg", "$private_rsrc_reg"];

pub(super) struct Observed {
    /// The virtual registers that hold the copies.
    pub(super) copies: Vec<String>,
    pub(super) physical: BTreeSet<Reg>,
    pub(super) notes: Vec<String>,
}

/// A value to copy aside: its operand, and the number of the instruction before which that is done.
type Reading = (Register, usize);

fn only_reads(instruction: &Instruction) -> bool {
    TERMINATORS.contains(&&*instruction.opcode) || matches!(&*instruction.opcode, "S_NOP" | "FAKE_USE")
}

fn copy(to: Register, from: Register, like: &Instruction, text: String) -> Instruction {
    let explicit = |register, is_def| Operand::Register(Register { is_def, is_implicit: false, ..register });
    let operands = vec![explicit(to, true), explicit(from, false)];
    Instruction { line: like.line, text, flags: Vec::new(), opcode: "COPY".into(), operands }
}

/// Drops what is idle, and makes each undefined value a virtual register that is never written.
fn normalise(function: &mut MachineFunction, target: Target) -> Result<(), String> {
    let (mut kept, mut defined, mut count) = (Vec::<Instruction>::new(), HashSet::new(), 0);
    for mut instruction in std::mem::take(&mut function.instructions) {
        if IDLE.iter().any(|start| instruction.opcode.starts_with(start)) {
            continue;
        } else if kept.last().is_some_and(|last| TERMINATORS.contains(&&*last.opcode)) {
            return Err(format!("it is not straight-line: line {} follows a terminator", instruction.line));
        }
        // LLVM writes the pair where an instruction of wave32 means the low half.
        for register in instruction.registers_mut().filter(|it| it.is_implicit && matches!(&*it.name, "$vcc" | "$exec"))
        {
            register.name += if target.wave() == WaveSize::W32 { "_lo" } else { "" };
        }
        let mut undefined = |register: &Register| {
            count += 1;
            let (name, shape) = (format!("%undef{count}"), operand_shape(function, register, target)?);
            function.classes.insert(name.clone(), class_name(shape));
            Ok::<_, String>(Register {
                is_implicit: register.is_implicit,
                is_tied: register.is_tied,
                ..Register::named(name)
            })
        };
        for register in
            instruction.registers_mut().filter(|it| it.is_undef && !it.is_def && !AMBIENT.contains(&&*it.name))
        {
            if !register.is_implicit || register.is_virtual() {
                *register = undefined(register)?;
            }
        }
        let mut later = Vec::new();
        if instruction.opcode == "IMPLICIT_DEF" || only_reads(&instruction) {
            for result in
                instruction.registers().filter(|it| it.is_def && (!it.is_virtual() || defined.contains(&it.name)))
            {
                later.push(copy(result.clone(), undefined(result)?, &instruction, instruction.text.clone()));
            }
        }
        defined.extend(instruction.registers().filter(|it| it.is_def).map(|it| it.name.clone()));
        kept.extend((instruction.opcode != "IMPLICIT_DEF").then_some(instruction).into_iter().chain(later));
    }
    function.instructions = kept;
    Ok(())
}

fn read_by_terminators(function: &MachineFunction) -> Vec<Reading> {
    let readers = function.instructions.iter().zip(0..).filter(|(instruction, _)| only_reads(instruction));
    let operands =
        readers.flat_map(|(instruction, at)| instruction.registers().map(move |register| (register.clone(), at)));
    operands
        .filter(|(register, _)| !register.is_def && !register.is_undef && !AMBIENT.contains(&&*register.name))
        .collect()
}

/// The instruction that last writes a virtual register, unless that result is dead.
fn last_write(function: &MachineFunction, name: &str) -> Option<(usize, bool)> {
    let writers = function.instructions.iter().enumerate().rev().filter(|(_, instruction)| !only_reads(instruction));
    writers
        .flat_map(|(at, it)| it.registers().map(move |register| (at, register)))
        .find_map(|(at, register)| (register.is_def && register.name == name).then_some((at, register.is_dead)))
}

fn unread_physical(function: &MachineFunction, target: Target) -> BTreeSet<Reg> {
    let mut unread = BTreeSet::new();
    for instruction in &function.instructions {
        let (writes, reads): (Vec<&Register>, Vec<&Register>) = instruction.registers().partition(|it| it.is_def);
        for register in reads.into_iter().chain(writes) {
            for reg in physical(register, target).into_iter().flat_map(|place| place.registers) {
                // Any other implicit result only tells liveness about a wider register.
                let is_real = !register.is_implicit || matches!(reg, Reg::Scc | Reg::VCC_LO | Reg::VCC_HI);
                match (register.is_def && !register.is_dead, is_real) {
                    (true, true) => _ = unread.insert(reg),
                    (false, _) if is_real || only_reads(instruction) => _ = unread.remove(&reg),
                    _ => {}
                }
            }
        }
    }
    unread
}

pub(super) fn observe(sides: &mut [MachineFunction; 2], target: Target) -> Result<Observed, String> {
    sides.iter_mut().try_for_each(|function| normalise(function, target))?;
    let [first, second] = sides.each_ref().map(read_by_terminators);
    if first.len() != second.len() {
        return Err(format!(
            "the terminators and `S_NOP`s read {} registers before and {} after",
            first.len(),
            second.len()
        ));
    }
    let mut readings: Vec<[Reading; 2]> = first.into_iter().zip(second).map(Into::into).collect();
    let mentions = || sides[0].instructions.iter().flat_map(Instruction::registers).filter(|it| it.is_virtual());
    let (mut seen, mut dropped): (HashSet<&str>, _) =
        (mentions().filter(|it| !it.is_def).map(|it| &*it.name).collect(), Vec::new());
    for name in mentions().map(|register| &*register.name).filter(|name| seen.insert(name)) {
        match sides.each_ref().map(|function| last_write(function, name)) {
            [Some((first, false)), Some((second, _))] => {
                readings.push([first, second].map(|at| (Register::named(name), at + 1)))
            }
            [Some((_, false)), None] => dropped.push(name),
            _ => {}
        }
    }
    let physical = unread_physical(&sides[0], target);
    let label = |register: &Register| {
        register.part.as_ref().map_or(register.name.clone(), |part| format!("{}.{part}", register.name))
    };
    let compared =
        readings.iter().map(|pair| label(&pair[0].0)).chain(physical.iter().map(|reg| reg.name(target.arch())));
    let compared = compared.chain(["memory".to_owned()]).collect::<Vec<_>>().join(", ");
    let mut notes = vec![format!("what matters is {compared}")];
    notes.extend((!dropped.is_empty()).then(|| format!("the unused {} may be dropped", dropped.join(", "))));

    let (mut copies, mut inserted) = (Vec::<String>::new(), [Vec::new(), Vec::new()]);
    for pair in readings {
        let [(first, bits), (second, other_bits)] =
            [operand_shape(&sides[0], &pair[0].0, target)?, operand_shape(&sides[1], &pair[1].0, target)?];
        if bits.max(32) != other_bits.max(32) {
            return Err(format!("`{}` has {bits} bits before and {other_bits} after", label(&pair[0].0)));
        }
        let bank =
            if (first, second) == (Bank::Scalar, Bank::Scalar) && bits > 16 { Bank::Scalar } else { Bank::Vector };
        let stem = format!("%result of {}", label(&pair[0].0));
        let name = if copies.contains(&stem) { format!("{stem} ({})", copies.len() + 1) } else { stem };
        for ((function, inserted), (register, at)) in sides.iter_mut().zip(&mut inserted).zip(pair) {
            function.classes.insert(name.clone(), class_name((bank, bits.max(32))));
            let (like, text) =
                (&function.instructions[at.saturating_sub(1)], format!("({} is compared)", label(&register)));
            inserted.push((at, copy(Register::named(&name), register, like, text)));
        }
        copies.push(name);
    }
    for (function, mut inserted) in sides.iter_mut().zip(inserted) {
        inserted.sort_by_key(|&(at, _)| std::cmp::Reverse(at));
        inserted.into_iter().for_each(|(at, copy)| function.instructions.insert(at, copy));
        function.instructions.retain(|instruction| !only_reads(instruction));
    }
    Ok(Observed { copies, physical, notes })
}
