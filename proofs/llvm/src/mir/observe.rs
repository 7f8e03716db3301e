//! Decides what the two sides must agree on, and rewrites both so that each such value is copied aside.
//!
//! Tests of a pass often use none of their results, so four things count: what a terminator or an `S_NOP` reads, what
//! is live into a block, virtual registers that nothing reads, and physical ones that nothing reads after they are
//! last written.

use std::collections::{BTreeSet, HashSet};

use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Target, WaveSize};

use super::make::exec;
use super::parse::{Instruction, LIVE_INS, MachineFunction, Operand, Register};
use super::places::{Bank, class_name, operand_shape, physical};

/// Where control goes after a function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exit {
    EndsWave,
    Returns,
    Epilog,
    Jumps,
}

const TERMINATORS: [(&str, Exit); 5] = [
    ("S_ENDPGM", Exit::EndsWave),
    ("SI_RETURN", Exit::Returns),
    ("S_SETPC_B64_return", Exit::Returns),
    ("SI_RETURN_TO_EPILOG", Exit::Epilog),
    ("S_SETPC_B64", Exit::Jumps),
];
/// Beginnings of opcodes that do nothing to registers or memory: they are for debuggers, schedulers and timing.
const IDLE: [&str; 11] = [
    "DBG_",
    "CFI_INSTRUCTION",
    "BUNDLE",
    "S_WAIT",
    "S_DELAY_ALU",
    "S_CLAUSE",
    "SCHED_",
    "IGLP_OPT",
    "WAVE_BARRIER",
    "LIFETIME_",
    "V_NOP",
];
/// Where EXEC is kept while a value is copied aside in other lanes, and what it was on entry.
const SAVED_EXEC: &str = "%the saved EXEC";
const ENTRY_EXEC: &str = "%EXEC on entry";
/// How the name of a register that holds a copy begins, after its `%`.
pub(super) const RESULT: &str = "result of ";
/// Registers that every instruction may read, so that reading them says nothing.
pub(super) const AMBIENT: [&str; 6] = ["$exec", "$exec_lo", "$mode", "$flat_scr", "$noreg", "$private_rsrc_reg"];

pub(super) struct Observed {
    /// The virtual registers that hold the copies.
    pub(super) copies: Vec<String>,
    pub(super) physical: BTreeSet<Reg>,
    /// Physical registers that both sides leave a result in, which is read but not `killed`.
    pub(super) lingering: BTreeSet<Reg>,
    pub(super) notes: Vec<String>,
    /// What is compared although a pass may have been free to change it.
    pub(super) doubts: Vec<String>,
    pub(super) exit: Option<Exit>,
}

/// A value to copy aside: its operand, and the number of the instruction before which that is done.
type Reading = (Register, usize);

pub(super) fn exit_of(instruction: &Instruction) -> Option<Exit> {
    TERMINATORS.iter().find(|(opcode, _)| *opcode == instruction.opcode).map(|&(_, exit)| exit)
}

pub(super) fn only_reads(instruction: &Instruction) -> bool {
    exit_of(instruction).is_some() || matches!(&*instruction.opcode, "S_NOP" | "FAKE_USE" | LIVE_INS)
}

fn copy(to: Register, from: Register, like: &Instruction, text: String) -> Instruction {
    let explicit = |register, is_def| Operand::Register(Register { is_def, is_implicit: false, ..register });
    let operands = vec![explicit(to, true), explicit(from, false)];
    Instruction { text, ..like.step("COPY", operands) }
}

/// Drops what is idle, and makes each undefined value a virtual register that is never written.
pub(super) fn normalise(function: &mut MachineFunction, target: Target, is_straight: bool) -> Result<(), String> {
    let (mut kept, mut defined, mut count) = (Vec::<Instruction>::new(), HashSet::new(), 0);
    if !is_straight {
        // A register may then have a value from further down, if more than one instruction starts it afresh.
        let (results, mut seen) = (function.instructions.iter().flat_map(Instruction::registers), HashSet::new());
        let starts = results.filter(|it| it.is_def && (it.is_undef || it.part.is_none()));
        defined.extend(starts.filter(|it| !seen.insert(&it.name)).map(|it| it.name.clone()));
    }
    for mut instruction in std::mem::take(&mut function.instructions) {
        if IDLE.iter().any(|start| instruction.opcode.starts_with(start)) {
            continue;
        } else if is_straight && kept.last().is_some_and(|last| exit_of(last).is_some()) {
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
        // Writing a part with `undef` gives up the other parts.
        for result in instruction.registers().filter(|it| it.is_def && it.is_undef && defined.contains(&it.name)) {
            let Some(written) = result.part.as_deref().filter(|_| instruction.opcode != "IMPLICIT_DEF") else {
                continue;
            };
            let others =
                (0..32).map(|index| format!("sub{index}")).filter(|part| written.split('_').all(|it| it != part));
            for other in others.map(|part| Register { part: Some(part), ..Register::named(&result.name) }) {
                let Ok(source) = undefined(&other) else { break };
                later.push(copy(other, source, &instruction, instruction.text.clone()));
            }
        }
        defined.extend(instruction.registers().filter(|it| it.is_def).map(|it| it.name.clone()));
        kept.extend((instruction.opcode != "IMPLICIT_DEF").then_some(instruction).into_iter().chain(later));
    }
    function.instructions = kept;
    Ok(())
}

/// What some instructions read, in order.
fn read_by(function: &MachineFunction, is_reader: impl Fn(&Instruction) -> bool) -> Vec<Reading> {
    let readers = function.instructions.iter().zip(0..).filter(|(instruction, _)| is_reader(instruction));
    let operands =
        readers.flat_map(|(instruction, at)| instruction.registers().map(move |register| (register.clone(), at)));
    operands
        .filter(|(register, _)| !register.is_def && !register.is_undef && !AMBIENT.contains(&&*register.name))
        .collect()
}

/// Pairs what the terminators and `S_NOP`s read. Whoever reads a physical register finds it by its name, not by its
/// position among the operands.
fn read_by_terminators(sides: &[MachineFunction; 2]) -> Result<Vec<[Reading; 2]>, String> {
    let [first, mut second] = sides.each_ref().map(|side| read_by(side, |it| only_reads(it) && it.opcode != LIVE_INS));
    if first.len() != second.len() {
        let (before, after) = (first.len(), second.len());
        return Err(format!("the terminators and `S_NOP`s read {before} registers before and {after} after"));
    }
    for (index, (register, _)) in first.iter().enumerate().filter(|(_, (register, _))| !register.is_virtual()) {
        let partner = second[index..].iter().position(|(other, _)| other.name == register.name);
        let lacks = || format!("a terminator or an `S_NOP` reads `{}` before, and none does after", register.name);
        second[index..=index + partner.ok_or_else(lacks)?].rotate_right(1);
    }
    Ok(first.into_iter().zip(second).map(Into::into).collect())
}

/// Pairs what is live into each block of the first side with the same registers at that block of the second.
fn live_ins(sides: &[MachineFunction; 2], doubts: &mut Vec<String>) -> Vec<[Reading; 2]> {
    let pair = |(register, at): Reading| {
        let (block, others) = (&sides[0].instructions[at].text, &sides[1].instructions);
        let there = others.iter().position(|it| it.opcode == LIVE_INS && it.text == *block);
        if there.is_none_or(|there| others[there].registers().all(|it| it.name != register.name)) {
            doubts.push(format!("`{}`, which is no longer live into `{block}`", register.name));
        }
        // Where the block is gone, the end of the function stands for it.
        [(register.clone(), at), (register, there.unwrap_or(others.len()))]
    };
    read_by(&sides[0], |it| it.opcode == LIVE_INS).into_iter().map(pair).collect()
}

/// Which lanes of a VGPR count, besides those that are active where it is read.
#[derive(Clone, Copy, PartialEq)]
enum Lanes {
    Active,
    /// A virtual register has nothing in the lanes that were never active.
    OnEntry,
    All,
}

/// The instructions that make a copy in these lanes.
fn in_lanes(aside: Instruction, lanes: Lanes, target: Target) -> Vec<Instruction> {
    let step = |to, from| copy(to, from, &aside, "(inactive lanes are compared too)".into());
    let mut widen = step(exec(target), Register::named(ENTRY_EXEC));
    match lanes {
        Lanes::Active => return vec![aside],
        Lanes::OnEntry => {}
        Lanes::All => widen.operands[1] = Operand::Number(-1),
    }
    let saved = || Register::named(SAVED_EXEC);
    let (save, restore) = (step(saved(), exec(target)), step(exec(target), saved()));
    (lanes == Lanes::OnEntry).then(|| aside.clone()).into_iter().chain([save, widen, aside, restore]).collect()
}

/// The physical registers that either side writes.
pub(super) fn written(sides: &[MachineFunction; 2], target: Target) -> BTreeSet<Reg> {
    let results = sides.iter().flat_map(|side| &side.instructions).flat_map(Instruction::registers);
    results.filter(|it| it.is_def).filter_map(|it| physical(it, target)).flat_map(|place| place.registers).collect()
}

/// The instruction that last writes a virtual register, unless that result is dead.
fn last_write(function: &MachineFunction, name: &str) -> Option<(usize, bool)> {
    let writers = function.instructions.iter().enumerate().rev().filter(|(_, instruction)| !only_reads(instruction));
    writers
        .flat_map(|(at, it)| it.registers().map(move |register| (at, register)))
        .find_map(|(at, register)| (register.is_def && register.name == name).then_some((at, register.is_dead)))
}

/// The physical registers that are written, are not `dead`, and have no later read that `ends` their life.
fn surviving(function: &MachineFunction, target: Target, ends: impl Fn(&Register) -> bool) -> BTreeSet<Reg> {
    let mut unread = BTreeSet::new();
    for instruction in &function.instructions {
        let (writes, reads): (Vec<&Register>, Vec<&Register>) = instruction.registers().partition(|it| it.is_def);
        for register in reads.into_iter().chain(writes) {
            for reg in physical(register, target).into_iter().flat_map(|place| place.registers) {
                // Any other implicit result only tells liveness about a wider register.
                let is_real = !register.is_implicit || matches!(reg, Reg::Scc | Reg::VCC_LO | Reg::VCC_HI);
                match (register.is_def && !register.is_dead, is_real) {
                    (true, true) => _ = unread.insert(reg),
                    (false, _) if !register.is_def && !ends(register) => {}
                    (false, _) if is_real || only_reads(instruction) => _ = unread.remove(&reg),
                    _ => {}
                }
            }
        }
    }
    unread
}

pub(super) fn observe(sides: &mut [MachineFunction; 2], target: Target) -> Result<Observed, String> {
    sides.iter_mut().try_for_each(|function| normalise(function, target, true))?;
    let [exit, other] = sides.each_ref().map(|side| side.instructions.iter().find_map(exit_of));
    if exit != other {
        return Err("the sides do not end in the same kind of terminator".into());
    }
    let (mut readings, mut doubts) = (read_by_terminators(sides)?, Vec::new());
    readings.extend(live_ins(sides, &mut doubts));
    let changes_exec = sides.iter().flat_map(|side| &side.instructions).any(Instruction::may_write_exec);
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
    let physical = surviving(&sides[0], target, |_| true);
    let [first, second] = sides.each_ref().map(|side| surviving(side, target, |read| read.is_killed));
    let lingering = &(&first & &second) - &physical;
    let label = |register: &Register| {
        register.part.as_ref().map_or(register.name.clone(), |part| format!("{}.{part}", register.name))
    };
    let compared = readings
        .iter()
        .map(|pair| label(&pair[0].0))
        .chain(physical.union(&lingering).map(|reg| reg.name(target.arch())));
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
        let stem = format!("%{RESULT}{}", label(&pair[0].0));
        let name = if copies.contains(&stem) { format!("{stem} ({})", copies.len() + 1) } else { stem };
        let lanes = match pair.iter().any(|(register, _)| register.is_virtual()) {
            _ if bank == Bank::Scalar => Lanes::Active,
            true if changes_exec => Lanes::OnEntry,
            true => Lanes::Active,
            false => Lanes::All,
        };
        for ((function, inserted), (register, at)) in sides.iter_mut().zip(&mut inserted).zip(pair) {
            function.classes.insert(name.clone(), class_name((bank, bits.max(32))));
            let like = function.instructions.get(at.saturating_sub(1)).cloned().unwrap_or_default();
            let text = format!("({} is compared)", label(&register));
            inserted.push((at, in_lanes(copy(Register::named(&name), register, &like, text), lanes, target)));
        }
        copies.push(name);
    }
    for (function, mut inserted) in sides.iter_mut().zip(inserted) {
        inserted.sort_by_key(|&(at, _)| std::cmp::Reverse(at));
        inserted.into_iter().for_each(|(at, copies)| _ = function.instructions.splice(at..at, copies));
        let mask = class_name((Bank::Scalar, target.wave().lanes()));
        function.classes.extend([SAVED_EXEC, ENTRY_EXEC].map(|name| (name.to_owned(), mask.clone())));
        if function.instructions.iter().flat_map(Instruction::registers).any(|it| it.name == ENTRY_EXEC) {
            let keep =
                copy(Register::named(ENTRY_EXEC), exec(target), &function.instructions[0], "(EXEC is kept)".into());
            function.instructions.insert(0, keep);
        }
        function.instructions.retain(|instruction| !only_reads(instruction));
    }
    Ok(Observed { copies, physical, lingering, notes, doubts, exit })
}
