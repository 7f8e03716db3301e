//! What bears on two sequences besides their instructions: the data and the functions that they refer to, the
//! registers that their loader gives them, and whatever else their texts define.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::codec;
use waveproof_program::{Fixup, Function, PcUse, Reference, Room, Transfer, reserved_sgprs, transfer};
use waveproof_semantics::Target;
use waveproof_semantics::ir::{Op, Reg};
use waveproof_semantics::isa::Field;
use waveproof_semantics::lift::Symbolic;

use crate::{Comparison, Program, Side, Statement};

/// Addresses of code have this many bits.
const ADDRESS_BITS: u32 = 47;
/// No file has more code than this.
const MAX_CODE_BYTES: u128 = 1 << 30;

const BANKS: &str = "the code reaches VGPRs beyond v255, whose waits and whose count are not followed";

fn references(program: &Program) -> impl Iterator<Item = &Reference> {
    program.statements().iter().filter_map(|statement| statement.relocation.as_ref())
}

/// Why two sequences cannot be proved equal whatever their instructions are.
pub(crate) fn difference(comparison: &Comparison, programs: [&Program; 2]) -> Option<String> {
    let target = comparison.target;
    if programs.iter().any(|program| program.switches_banks(target)) && !programs[0].is_same(programs[1]) {
        return Some(BANKS.into());
    } else if comparison.stated.is_some() {
        if programs[1].switches_banks(target) {
            return Some(BANKS.into());
        }
        return shortage(target, programs[1]).map(|why| format!("the code {why}"));
    }
    let [ours, theirs] = programs.map(|program| BTreeMap::from_iter(references(program).map(|it| (&it.symbol, it))));
    // A callee whose code is part of both is compared as it runs.
    let is_inside = |symbol: &str| programs.iter().all(|program| program.callees.contains(symbol));
    let is_changed = |it: &Reference| theirs.get(&it.symbol).is_some_and(|other| other.definition != it.definition);
    let changed = ours.iter().find(|(symbol, it)| is_changed(it) && !is_inside(symbol));
    match changed {
        Some((symbol, it)) if it.is_lost => {
            Some(format!("a listing does not show `{symbol}`; compare the code objects"))
        }
        Some((symbol, _)) => Some(format!("`{symbol}`, or something that it refers to, is not the same on both sides")),
        None => rest_of_texts(programs).or_else(|| lack_of_room(target, programs)),
    }
}

/// A difference in what two texts define beside the sequences that they start with.
fn rest_of_texts(programs: [&Program; 2]) -> Option<String> {
    let [Some(first), Some(second)] = programs.map(|program| program.beside.as_deref()) else { return None };
    let [a, b] = programs.map(|program| &program.function.setup);
    let is_same = |(a, b): (&Function, &Function)| (&a.name, a.digest, &a.setup) == (&b.name, b.digest, &b.setup);
    let mut others = first.functions.iter().zip(&second.functions).take_while(|&pair| is_same(pair));
    let count = others.by_ref().count();
    if let Some(other) = first.functions.get(count).or(second.functions.get(count)) {
        return Some(format!(
            "the code at `{}` is a function of its own, and differs; to compare every function, give --live-out or --ir",
            other.name
        ));
    } else if let Some((name, matter)) = first.data_differences(second).first() {
        return Some(format!("`{name}` can be reached from outside, and {matter}"));
    }
    // A kernel may be held against a snippet, which says nothing of how it is launched.
    let are_launched = a.descriptor.is_some() && b.descriptor.is_some();
    let mode = || (a.mode != b.mode).then(|| "the kernel descriptors have different float modes".to_owned());
    let setup = || a.difference(b).or_else(|| a.input_difference(b)).or_else(mode);
    first.difference(second, are_launched).or_else(|| setup().filter(|_| are_launched))
}

/// A register that a sequence names and does not have.
fn shortage(target: Target, program: &Program) -> Option<String> {
    let room = Some(program.function.setup.room).filter(|&room| room != Room::default())?;
    let named =
        program.statements().iter().flat_map(|statement| statement.registers(codec(target).isa(), target.wave()));
    let named = BTreeSet::from_iter(named.map(|(reg, _)| reg));
    // VCC, the XNACK mask and the base of scratch are the highest of the SGPRs that a kernel asks for.
    let is_used = [106, 104, 102].map(|low| named.contains(&Reg::Sgpr(low)) || named.contains(&Reg::Sgpr(low + 1)));
    let taken = reserved_sgprs(target.arch(), is_used) - reserved_sgprs(target.arch(), [false; 3]);
    named.into_iter().find_map(|reg| {
        let (number, count) = match reg {
            Reg::Vgpr(index @ ..Reg::FIRST_ACC) => (index, room.vgprs?),
            Reg::Vgpr(index) => (index - Reg::FIRST_ACC, room.agprs?),
            Reg::Sgpr(code @ ..102) => (code.into(), room.sgprs?.saturating_sub(taken)),
            _ => return None,
        };
        (u32::from(number) >= count)
            .then(|| format!("names {}, and is given only {count} such registers", reg.name(target.arch())))
    })
}

fn lack_of_room(target: Target, programs: [&Program; 2]) -> Option<String> {
    let [first, second] = programs.map(|program| &program.function.setup);
    if first.room == second.room && programs[0].is_same(programs[1]) {
        return None;
    }
    let (side, why) = [1, 0].into_iter().find_map(|side| Some((side, shortage(target, programs[side])?)))?;
    Some(format!("the {} side {why}", ["first", "second"][side]))
}

/// Why sides with equal results may still differ: the second has less room, and may use what it does not name.
pub(crate) fn hidden_shortage(target: Target, programs: [&Program; 2]) -> Option<String> {
    let [first, second] = programs.map(|program| &program.function.setup);
    let calls = |it: &Statement| {
        matches!(transfer(codec(target).isa(), &it.instruction, 0), Transfer::Call(_) | Transfer::Indirect)
    };
    let hides_use = programs[1].statements().iter().any(calls) || programs[1].indexes_registers(target);
    let shrinks = |get: fn(Room) -> Option<u32>| get(first.room).zip(get(second.room)).is_some_and(|(a, b)| b < a);
    let is_launched = second.descriptor.is_some() || !programs[1].function.returns;
    if hides_use && is_launched && (shrinks(|it| it.vgprs) || shrinks(|it| it.agprs) || shrinks(|it| it.sgprs)) {
        return Some(
            "the second side is given fewer registers, and calls or indexes beyond those that it names".into(),
        );
    }
    (second.has_dynamic_stack && shrinks(|it| it.scratch)).then(|| "the second side is given a smaller stack".into())
}

/// Whether the sides are the same code, from the same state and with as much scratch.
pub(crate) fn are_same(comparison: &Comparison, sides: [&Side<'_>; 2]) -> bool {
    let [first, second] = sides.map(|side| side.program.function.setup.room.scratch);
    comparison.stated.is_none()
        && std::ptr::eq(sides[0].semantics, sides[1].semantics)
        && sides[0].entry == sides[1].entry
        && sides[0].program.is_same(sides[1].program)
        && first.zip(second).is_none_or(|(first, second)| second >= first)
        && comparison.live.iter().all(|live| live.reg == live.after)
}

/// What was taken for granted of the symbols that other files define.
pub(crate) fn assumptions(program: &Program) -> impl Iterator<Item = String> {
    let outside = references(program).filter(|it| it.definition.is_none() && it.fixup != Fixup::Branch);
    BTreeSet::from_iter(outside.map(|it| &it.symbol))
        .into_iter()
        .map(|symbol| format!("`{symbol}` is the same on both sides"))
}

/// Why running a sequence by itself would not show all that it does.
pub(crate) fn obstacle(program: &Program) -> Option<String> {
    let function = &program.function;
    let has_company =
        function.unreached.is_some() || program.beside.as_ref().is_none_or(|it| it.functions.len() + it.data.len() > 0);
    let branch = references(program).find(|it| it.fixup == Fixup::Branch && it.definition.is_some());
    Some(match &function.runs_into {
        _ if program.offset(0) != 0 => "the code starts with bytes that are no instruction".into(),
        _ if branch.is_some_and(|it| it.is_lost) => "the listing does not show where a branch leads".into(),
        _ if branch.is_some() => "a branch leads into another section".into(),
        _ if function.pc_use == PcUse::Lost => {
            "the code reaches something that the listing does not show; list it with -r, or compare the code objects"
                .into()
        }
        _ if function.pc_use == PcUse::Unexplained && has_company => {
            "the code reads its own address, and may reach any other byte of its file from there".into()
        }
        _ if function.escapes && has_company => "a branch leads out of the function".into(),
        _ if function.has_stray_reference => "a linker fills in bytes of the code that are no literal".into(),
        Some((next, _)) => format!("the code can run past its end, into `{next}`"),
        None => return None,
    })
}

/// A symbol that only one side refers to and whose contents the file gives. A counterexample may give it others.
pub(crate) fn unshared_symbol(programs: [&Program; 2]) -> Option<String> {
    let key = |it: &Reference| (it.symbol.clone(), it.fixup.is_through_table(), it.definition.is_some());
    let [first, second] = programs.map(|program| {
        BTreeSet::from_iter(references(program).filter(|it| !program.callees.contains(&it.symbol)).map(key))
    });
    let found =
        first.symmetric_difference(&second).find(|(_, is_through_table, is_defined)| *is_through_table || *is_defined);
    found.map(|(symbol, ..)| symbol.clone())
}

/// The question with each relocation as the distance to a variable for its symbol, and without the message that only
/// gives a wave's registers back just before its end. It is `None` if there is neither.
pub(crate) fn link(comparison: &Comparison, programs: [&Program; 2]) -> Option<(Comparison, [Program; 2])> {
    let codec = codec(comparison.target);
    let name = |statement: &Statement| codec.isa().opcode(statement.instruction.opcode()).name.as_str();
    let may_release = |program: &Program, index: usize| match &program.statements()[index..] {
        [message, end, ..] => (name(message), name(end)) == ("s_sendmsg", "s_endpgm"),
        _ => false,
    };
    let is_plain = |program: &&Program| {
        program.function.pc_use != PcUse::Near
            && references(program).all(|reference| reference.fixup == Fixup::Branch)
            && !(0..program.statements().len()).any(|index| may_release(program, index))
    };
    if programs.iter().all(is_plain) {
        return None;
    }
    let (mut comparison, mut has_symbols) = (comparison.clone(), false);
    let (release, nothing) = (codec.parse("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)").ok(), codec.parse("s_nop 0").ok()?);
    let (g, mut linked) = (&mut comparison.graph, programs.map(Program::clone));
    let pc = g.input(Reg::Pc);
    for (program, index) in
        (0..2).flat_map(|side| (0..programs[side].statements().len()).map(move |index| (side, index)))
    {
        let (original, statement) = (programs[program], &mut linked[program].statements_mut()[index]);
        if may_release(original, index) && Some(statement.instruction) == release {
            statement.instruction = nothing;
        }
        let Some(reference) = statement.relocation.as_ref().filter(|it| it.fixup != Fixup::Branch) else { continue };
        let symbol = match reference.fixup.is_through_table() {
            true => comparison.symbols.entry(g, &reference.symbol),
            false => comparison.symbols.address(g, &reference.symbol, 1),
        };
        has_symbols = true;
        let (mut value, size) =
            (g.with(Op::Add, symbol, reference.addend as u128), statement.instruction.literal_size());
        if reference.fixup.is_relative() {
            let here =
                g.with(Op::Add, pc, u128::from(original.offset(index)) + (statement.instruction.size() - size) as u128);
            value = g.sub(value, here);
        }
        let literal = g.extract(value, if reference.fixup.is_high() { 32 } else { 0 }, 32);
        statement.symbolic.push(Symbolic::Field(Field::Literal, literal));
        for (field, low) in [(Field::Literal2, 32), (Field::Literal3, 48)].into_iter().filter(|_| size == 8) {
            statement.symbolic.push(Symbolic::Field(field, g.extract(value, low, 16)));
        }
    }
    if has_symbols {
        let is_low = g.with(Op::Ult, pc, (1 << ADDRESS_BITS) - (1 << 32));
        let text = format!("the code lies below 2^{ADDRESS_BITS}, and a symbol is the same on both sides");
        comparison.assumptions.push((text, is_low));
    }
    if programs.iter().all(|program| program.function.pc_use == PcUse::Near) {
        let low = g.extract(pc, 0, 32);
        let fits = g.with(Op::Ult, low, (1 << 32) - MAX_CODE_BYTES);
        comparison
            .assumptions
            .push(("the code does not straddle a multiple of 4 GiB, as both sides expect".into(), fits));
    }
    comparison.variables.extend(comparison.symbols.named());
    Some((comparison, linked))
}
