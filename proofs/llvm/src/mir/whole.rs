//! The question about a function with branches or a stack frame.
//!
//! With several paths, a result that nothing reads says little, so only what can be seen from outside counts: memory,
//! what the terminators and `S_NOP`s read, and once there is a prologue, what the caller keeps in registers.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_prover::{Comparison, LiveBits, Program};
use waveproof_semantics::Target;
use waveproof_semantics::ir::{Reg, Value};
use waveproof_semantics::lift::State;

use super::blocks::{DEAD_END, END, flatten};
use super::frame::{STACK_POINTER, Stack};
use super::lower::{Result, lower};
use super::make::{def, read};
use super::observe::{AMBIENT, Exit, RESULT, exit_of, normalise, only_reads, written};
use super::parse::Operand::Number;
use super::parse::{Instruction, LIVE_INS, MachineFunction, Register};
use super::places::{Bank, Places, Shape, operand_shape, physical};
use super::{Extras, ordering};
use crate::abi::Convention;

const RETURN_ADDRESS: [Reg; 2] = [Reg::Sgpr(30), Reg::Sgpr(31)];
const DESTINATION: &str = "address of the jump";
/// What the code notes about its own run, beside its results.
const REACHED_END: &str = "flag for a path without a terminator";
const ORDERED: &str = "sequence of volatile and atomic accesses";

/// Whether a pair needs this question, rather than the one about straight-line code.
pub(super) fn is_needed(sides: &[MachineFunction; 2]) -> bool {
    let has_gained_prologue = sides.each_ref().map(MachineFunction::is_laid_out) == [Some(false), Some(true)];
    has_gained_prologue || sides.iter().any(|side| side.branches() || side.names_objects())
}

/// What the terminators and `S_NOP`s of a side read: for each, by its position, the operands by their names.
type Readings = BTreeMap<usize, BTreeMap<String, Register>>;

fn operands(instruction: &Instruction) -> impl Iterator<Item = &Register> {
    instruction.registers().filter(|it| !it.is_def && !it.is_undef && !AMBIENT.contains(&&*it.name))
}

/// Whoever reads a physical register after a terminator finds it by its name. All else goes by position.
fn readings(side: &MachineFunction, by_name: bool) -> Result<Readings> {
    let mut readers = Vec::from_iter(side.instructions.iter().enumerate().filter(|(_, it)| only_reads(it)));
    readers.sort_by_key(|(_, it)| it.line);
    let (loops, mut uses, mut all) = (side.loops(), 0, Readings::new());
    for (at, it) in readers {
        let is_exit = exit_of(it).is_some();
        if !is_exit && operands(it).next().is_some() && loops.iter().any(|range| range.contains(&at)) {
            return Err(format!("`{}` on line {} reads a register in a loop", it.opcode, it.line));
        }
        let named = operands(it).zip(1..).map(|(register, position)| {
            uses += usize::from(!is_exit);
            let name = match is_exit {
                true if it.opcode.starts_with("S_SETPC") && !register.is_implicit => DESTINATION.into(),
                true if by_name => register.name.clone(),
                true => format!("operand {position} of the terminator"),
                false => format!("operand {uses} of the `S_NOP`s"),
            };
            (name, register.clone())
        });
        all.insert(at, named.collect());
    }
    Ok(all)
}

/// The shape of the register that each value is copied into, by the value's name.
fn results(sides: &[MachineFunction; 2], readings: &[Readings; 2], target: Target) -> Result<BTreeMap<String, Shape>> {
    let (mut shapes, mut kept) = (BTreeMap::<String, Shape>::new(), BTreeSet::new());
    for (side, name, register) in
        (0..2).flat_map(|side| readings[side].values().flatten().map(move |it| (side, it.0, it.1)))
    {
        if side == 1 && !shapes.contains_key(name) {
            if name == DESTINATION && register.name != "$sgpr30_sgpr31" {
                return Err(format!("only the second side returns through `{}`", register.name));
            }
            continue;
        }
        let (bank, bits) = operand_shape(&sides[side], register, target)?;
        let own = (if bank == Bank::Scalar && bits > 16 { bank } else { Bank::Vector }, bits.max(32));
        let shape = shapes.entry(name.clone()).or_insert(own);
        if shape.1 != own.1 {
            return Err(format!("{name} has {} bits in one place and {} in another", shape.1, own.1));
        }
        shape.0 = shape.0.max(own.0);
        kept.extend((side == 1).then_some(name));
    }
    match shapes.keys().find(|name| !kept.contains(name)) {
        Some(name) => Err(format!("the first side reads {name}, and the second does not")),
        None => Ok(shapes),
    }
}

/// Copies each result aside where it is read, and leads every exit that does not end the wave to the end of the code.
fn record(side: &mut MachineFunction, mut readings: Readings, results: &BTreeMap<String, Shape>) {
    let at_exits = |name: &&String| !name.ends_with("`S_NOP`s");
    for (at, it) in std::mem::take(&mut side.instructions).into_iter().enumerate() {
        let mut steps = Vec::new();
        let (own, exit) = (readings.remove(&at).unwrap_or_default(), exit_of(&it));
        for (name, &shape) in
            results.iter().filter(|(name, _)| own.contains_key(*name) || exit.is_some() && at_exits(name))
        {
            let source = own.get(name).cloned().unwrap_or_else(|| side.temporary(&format!("no {name}"), shape));
            let copy = it.copy(&side.temporary(&format!("{RESULT}{name}"), shape), &source);
            steps.push(Instruction { text: format!("({name} is compared)"), ..copy });
        }
        if it.is_ordered {
            // The sequence is a number in base 3, with a digit for each access.
            let sequence = side.temporary(&format!("{RESULT}{ORDERED}"), (Bank::Vector, 32));
            let digit = 1 + i64::from(it.registers().any(|it| it.is_def && !it.is_implicit));
            let counting = [
                it.step("V_LSHL_ADD_U32_e64", [def(&sequence), read(&sequence), Number(1), read(&sequence)]),
                it.step("V_ADD_U32_e32", [def(&sequence), Number(digit), read(&sequence)]),
            ];
            steps.extend(counting.map(|step| Instruction { text: "(the access is counted)".into(), ..step }));
        }
        match exit {
            Some(Exit::EndsWave) => steps.push(it.step("S_ENDPGM", [])),
            Some(_) => steps.push(it.step("S_BRANCH", [Number(END)])),
            None if it.opcode == DEAD_END => {
                let (it, flag) = (Instruction { text: DEAD_END.into(), ..it }, format!("{RESULT}{REACHED_END}"));
                steps.push(it.step("COPY", [def(&side.temporary(&flag, (Bank::Scalar, 32))), Number(1)]));
                steps.push(it.step("S_BRANCH", [Number(END)]));
            }
            None if only_reads(&it) => {}
            None => steps.push(it),
        }
        side.instructions.extend(steps);
    }
}

/// The one way, other than ending the wave, in which both sides leave.
fn common_exit(sides: &[MachineFunction; 2]) -> Result<Option<Exit>> {
    let mut exits =
        sides.iter().flat_map(|side| &side.instructions).filter_map(exit_of).filter(|&it| it != Exit::EndsWave);
    match exits.next() {
        Some(first) if exits.any(|other| other != first) => {
            Err("the sides do not end in the same kind of terminator".into())
        }
        first => Ok(first),
    }
}

/// What the caller relies on, among the registers that a side writes.
struct Kept {
    /// Each with whether all of it counts, and not only its inactive lanes.
    registers: Vec<(Reg, bool)>,
    /// Whether the first side has no prologue yet, so that the second is held against the values on entry.
    from_entry: bool,
    /// Whether the text does not say if there is a prologue.
    is_doubtful: bool,
}

impl Kept {
    fn new(
        sides: &[MachineFunction; 2],
        results: &BTreeSet<Reg>,
        convention: Convention,
        target: Target,
    ) -> Result<Kept> {
        let (compares_all, from_entry, is_doubtful) = match sides.each_ref().map(MachineFunction::is_laid_out) {
            [Some(true), Some(false)] => return Err("only the first side has its prologue".into()),
            [Some(true), _] => (true, false, false),
            [None, _] if !sides[0].has_virtual() => (true, false, true),
            [_, Some(true)] => (true, true, false),
            _ => (false, false, false),
        };
        let kept = |reg: Reg| match (convention.saves(target.arch(), reg) || RETURN_ADDRESS.contains(&reg))
            && !results.contains(&reg)
        {
            _ if !compares_all && reg != STACK_POINTER => None,
            true => Some((reg, true)),
            false => matches!(reg, Reg::Vgpr(_)).then_some((reg, false)),
        };
        Ok(Kept { registers: written(sides, target).into_iter().filter_map(kept).collect(), from_entry, is_doubtful })
    }

    fn nothing() -> Kept {
        Kept { registers: Vec::new(), from_entry: false, is_doubtful: false }
    }
}

/// Rewrites both sides, and sets up their comparison.
pub(super) fn pose(
    mut sides: [MachineFunction; 2],
    convention: Convention,
    comparison: &mut Comparison,
    notes: &mut Vec<String>,
) -> Result<([Program; 2], Extras)> {
    let (target, original) = (comparison.target, sides.clone());
    for side in &mut sides {
        side.instructions.retain(|it| it.opcode != LIVE_INS);
        side.replace_objects(target)?;
        normalise(side, target, false)?;
        flatten(side, target)?;
    }
    let mut extras = Extras { certain: Vec::from_iter(ordering::aliasing(&sides)), registers: Vec::new() };
    let exit = common_exit(&sides)?;
    let at_exits = || original[0].instructions.iter().filter(|it| exit_of(it).is_some()).flat_map(operands);
    let by_name = at_exits().all(|register| !register.is_virtual());
    let readings = [readings(&sides[0], by_name)?, readings(&sides[1], by_name)?];
    let results = results(&sides, &readings, target)?;
    let mut compared = Vec::from_iter(results.keys().cloned().chain(["memory".into()]));
    let users = |side: &MachineFunction| {
        let users =
            side.instructions.iter().filter(|it| only_reads(it) && exit_of(it).is_none() && it.opcode != LIVE_INS);
        Vec::from_iter(users.flat_map(|it| operands(it).map(|_| side.blocks[it.block].number)))
    };
    extras.certain.extend((users(&original[0]) != users(&original[1])).then(|| "which `S_NOP` is which".into()));

    let returned = at_exits().filter_map(|it| physical(it, target)).flat_map(|place| place.registers).collect();
    let kept = match exit {
        Some(Exit::Returns) if convention.has_caller() => Kept::new(&original, &returned, convention, target)?,
        _ => Kept::nothing(),
    };
    let has = |wanted: fn(&Instruction) -> bool| sides.iter().flat_map(|side| &side.instructions).any(wanted);
    let (has_dead_end, is_ordered) = (has(|it| it.opcode == DEAD_END), has(|it| it.is_ordered));
    let mut noted = results.clone();
    noted.extend(is_ordered.then(|| (ORDERED.into(), (Bank::Vector, 32))));
    for (side, readings) in sides.iter_mut().zip(readings) {
        record(side, readings, &results);
    }
    if has_dead_end {
        noted.insert(REACHED_END.into(), (Bank::Scalar, 32));
        extras.certain.push("a path that ends without a terminator, as after `unreachable`".into());
    }

    // These registers keep their places throughout, and hold something from the start.
    let mut declare = |name: &str, shape| sides.each_mut().map(|side| side.temporary(name, shape).name)[0].clone();
    let copies = Vec::from_iter(noted.iter().map(|(name, &shape)| declare(&format!("{RESULT}{name}"), shape)));
    let on_entry = |&(reg, _): &(Reg, bool)| {
        let bank = if matches!(reg, Reg::Vgpr(_)) { Bank::Vector } else { Bank::Scalar };
        kept.from_entry.then(|| declare(&format!("{} on entry", reg.name(target.arch())), (bank, 32)))
    };
    let on_entry = Vec::from_iter(kept.registers.iter().map(on_entry));
    let addresses = Vec::from_iter(sides.iter().flat_map(|side| side.frame.registers()));
    for name in &addresses {
        sides.iter_mut().for_each(|side| _ = side.temporary(&name[1..], (Bank::Scalar, 32)));
    }
    let lasting = Vec::from_iter(copies.iter().chain(on_entry.iter().flatten()).chain(&addresses).cloned());
    let places = Places::new(&sides, target, &lasting)?;
    let registers = |name: &str| Ok::<_, String>(places.of(&sides[0], &Register::named(name))?.registers);
    let [before, after] = [lower(&sides[0], &places)?, lower(&sides[1], &places)?];
    if results.is_empty() && !is_ordered && !before.stores && !after.stores {
        return Err(super::NO_RESULT.into());
    }

    let mut stack = Stack { comparison, sides: &sides, has_caller: convention.has_caller(), notes };
    extras.certain.extend(stack.doubt());
    let addresses: Vec<(Register, Value)> = stack.enter()?;
    for (register, address) in addresses {
        comparison.entry.set(registers(&register.name)?[0], address);
    }
    for name in &copies {
        for reg in registers(name)? {
            comparison.entry.set(reg, comparison.graph.int(32, 0));
            let bits = !before.undefined.get(&reg).copied().unwrap_or(0);
            comparison.live.extend((bits != 0).then_some(LiveBits { bits, ..LiveBits::whole(reg) }));
        }
    }
    let exec = State::default().exec(&mut comparison.graph);
    let is_active = comparison.graph.lane_bit(exec);
    let is_inactive = comparison.graph.not(is_active);
    for (&(reg, is_whole), on_entry) in kept.registers.iter().zip(&on_entry) {
        let first = on_entry.as_deref().map(registers).transpose()?.map_or(reg, |place| place[0]);
        if first != reg {
            let value = comparison.entry.get(&mut comparison.graph, reg);
            comparison.entry.set(first, value);
        }
        comparison.live.push(LiveBits { reg: first, when: (!is_whole).then_some(is_inactive), ..LiveBits::whole(reg) });
        extras
            .registers
            .extend(kept.is_doubtful.then_some((reg, "a register of the caller, which a prologue may yet save")));
    }
    compared.extend((!kept.registers.is_empty()).then(|| "what the caller keeps in registers".into()));
    if exit == Some(Exit::Returns) && original[1].is_laid_out() == Some(false) && !kept.is_doubtful {
        notes.push("a prologue will save the caller's registers".into());
    }
    notes.insert(0, format!("what matters is {}", compared.join(", ")));
    comparison.register_names = places.names();
    Ok(([before.program, after.program], extras))
}
