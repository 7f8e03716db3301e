//! Pseudo-instructions that stay within their block, as the instructions that they stand for.

use waveproof_semantics::Target;

use super::lower::Result;
use super::make::{def, exec, read};
use super::parse::Operand::{Number, Other, Register as Reg};
use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::Bank;

/// Pseudo-instructions that have the operands of a real one.
const RENAMED: [(&str, &str); 4] = [
    ("SI_SPILL_S32_TO_VGPR", "V_WRITELANE_B32"),
    ("SI_RESTORE_S32_FROM_VGPR", "V_READLANE_B32"),
    ("SI_WATERFALL_LOOP", "S_CBRANCH_EXECNZ"),
    ("EXIT_STRICT_WWM", "COPY"),
];

/// Sums and differences of 64 bits, each with the instructions for its low and its high half.
const WIDE: [(&str, [&str; 2]); 4] = [
    ("S_ADD_U64_PSEUDO", ["S_ADD_U32", "S_ADDC_U32"]),
    ("S_SUB_U64_PSEUDO", ["S_SUB_U32", "S_SUBB_U32"]),
    ("V_ADD_U64_PSEUDO", ["V_ADD_CO_U32_e64", "V_ADDC_U32_e64"]),
    ("V_SUB_U64_PSEUDO", ["V_SUB_CO_U32_e64", "V_SUBB_U32_e64"]),
];

fn part(whole: &Register, index: usize) -> Register {
    Register { part: Some(format!("sub{index}")), ..whole.clone() }
}

/// The sources go into registers of ours first, where any two of them make a legal instruction.
fn wide(
    function: &mut MachineFunction,
    it: &Instruction,
    opcodes: [&str; 2],
    target: Target,
) -> Result<Vec<Instruction>> {
    let &[Reg(result), first, second] = &it.explicit()[..] else { return Err(it.misfit()) };
    let bank = if it.opcode.starts_with('S') { Bank::Scalar } else { Bank::Vector };
    let [a, b] =
        ["the first term", "the second term"].map(|name| function.temporary(&format!("{name} ({bank:?})"), (bank, 64)));
    let mut steps = vec![it.step("COPY", [def(&a), first.clone()]), it.step("COPY", [def(&b), second.clone()])];
    for (index, opcode) in opcodes.into_iter().enumerate() {
        let mut operands = vec![def(&part(&a, index)), read(&part(&a, index)), read(&part(&b, index))];
        if bank == Bank::Vector {
            let carry = function.mask("the carry", target);
            operands.insert(1, def(&carry));
            operands.extend((index == 1).then(|| read(&carry)).into_iter().chain([Number(0)]));
        }
        steps.push(it.step(opcode, operands));
    }
    steps.push(it.copy(result, &a));
    // It says that it clobbers SCC or VCC, and not what it leaves there.
    let clobbered = it.registers().filter(|register| register.is_def && register.is_implicit && !register.is_dead);
    steps.extend(clobbered.map(|register| it.step("IMPLICIT_DEF", [def(register)])));
    Ok(steps)
}

fn steps(function: &mut MachineFunction, mut it: Instruction, target: Target) -> Result<Vec<Instruction>> {
    if let Some(&(_, opcodes)) = WIDE.iter().find(|(name, _)| *name == it.opcode) {
        return wide(function, &it, opcodes, target);
    } else if let Some(&(_, real)) = RENAMED.iter().find(|(name, _)| *name == it.opcode) {
        return Ok(vec![Instruction { opcode: real.into(), ..it }]);
    }
    Ok(match (&*it.opcode, &it.explicit()[..]) {
        // It only marks where some lanes of the source have no further meaning.
        ("SI_MASKED_UNREACHABLE", []) => Vec::new(),
        ("SI_INIT_M0", &[source @ (Reg(_) | Number(_))]) => {
            vec![it.step("COPY", [def(&Register::named("$m0")), source.clone()])]
        }
        ("WWM_COPY", &[Reg(result), Reg(source)]) => function.in_all_lanes(it.copy(result, source), target).into(),
        ("ENTER_STRICT_WWM", &[Reg(saved), &Number(-1)]) => {
            let operands = [def(saved), Number(-1), Reg(Register { is_implicit: true, is_def: true, ..exec(target) })];
            vec![it.step(&format!("S_OR_SAVEEXEC_B{}", target.wave().lanes()), operands)]
        }
        // This is what `SI_RETURN` becomes. The address is not undefined: LLVM just does not track it.
        ("S_SETPC_B64_return", &[Reg(address), ..]) if address.is_undef && address.name == "$sgpr30_sgpr31" => {
            it.operands.remove(0);
            vec![it]
        }
        _ => vec![it],
    })
}

pub(super) fn expand(function: &mut MachineFunction, target: Target) -> Result {
    for instruction in std::mem::take(&mut function.instructions) {
        let steps = steps(function, instruction, target)?;
        function.instructions.extend(steps);
    }
    Ok(())
}

/// The number of the block that an operand such as `%bb.3` or `%bb.3.exit` names.
pub(super) fn block_number(operand: &Operand) -> Option<u32> {
    let Other(text) = operand else { return None };
    text.strip_prefix("%bb.")?.split('.').next()?.parse().ok()
}
