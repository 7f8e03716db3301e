//! The functions in a compiler's output.

use std::collections::BTreeSet;

use waveproof_encoding::{Item, Kernel, Relocation, codec};
use waveproof_proofs::{Program, Statement};
use waveproof_semantics::ir::{Graph, Op, Reg, Type, Value};
use waveproof_semantics::isa::{Access, Class, Field};
use waveproof_semantics::lift::Symbolic;
use waveproof_semantics::{Arch, Target, WaveSize};

use crate::{Error, Source};

/// One compilation of a function.
#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub(crate) program: Program,
    pub(crate) descriptor: Option<Kernel>,
    bytes: Vec<u8>,
    /// Each with the offset of its instruction in the function.
    relocations: Vec<Relocation>,
}

/// Each function's name, and its code or the reason why there is none.
pub(crate) type Functions = Vec<(String, Result<Code, String>)>;

/// The operand of a directive, without quotes.
fn directive<'t>(text: &'t str, names: &[&str]) -> Option<&'t str> {
    let operand = |line: &'t str| names.iter().find_map(|name| line.trim().strip_prefix(name));
    text.lines().find_map(operand).map(|operand| operand.trim().trim_matches('"'))
}

/// The triple and the chip that compiler output names, as in `amdgcn-amd-amdhsa--gfx1100`.
pub(crate) fn named_target(text: &str) -> Option<(&str, &str)> {
    let whole = directive(text, &[".amdgcn_target", ".amd_amdgpu_isa"])?;
    Some(whole.split_at(whole.find("gfx")?))
}

/// The wave size that compiler output names, or else that its use of lane masks gives away.
pub(crate) fn wave_of_code(text: &str, arch: Arch) -> Option<WaveSize> {
    let mentions = |names: [&str; 2]| {
        let code = text.lines().filter_map(|line| line.split(';').next());
        code.flat_map(|line| line.split([' ', '\t', ','])).any(|word| names.contains(&word))
    };
    let errors = |wave| Some(codec(Target::new(arch, wave).ok()?).assemble_all(text, true).errors().count());
    match directive(text, &[".amdhsa_wavefront_size32", ".wavefront_size:"]) {
        Some("0" | "64" | "0x40") => Some(WaveSize::W64),
        Some("1" | "32" | "0x20") => Some(WaveSize::W32),
        _ if mentions(["exec", "vcc"]) && !mentions(["exec_lo", "vcc_lo"]) => Some(WaveSize::W64),
        _ => errors(WaveSize::W32)
            .filter(|&in_32| in_32 > 0 && errors(WaveSize::W64) < Some(in_32))
            .map(|_| WaveSize::W64),
    }
}

/// Whether a text declares functions, as a compiler's output does and a snippet does not.
pub fn has_functions(text: &str) -> bool {
    text.lines().map(str::trim).any(|line| line.starts_with(".type") && line.contains("function"))
}

/// Splits a file at its functions: the labels that `.type` calls so, and those that `is_function` knows.
pub(crate) fn functions(
    target: Target,
    source: Source<'_>,
    is_function: &dyn Fn(&str) -> bool,
) -> Result<Functions, Error> {
    let (codec, Source { name: file, text }) = (codec(target), source);
    let assembled = codec.assemble_all(text, true);
    let starts: Vec<_> =
        assembled.labels.iter().filter(|label| label.is_function || is_function(&label.name)).collect();
    let (mut functions, mut errors) = (Vec::new(), assembled.errors().collect::<Vec<_>>());
    for (position, start) in starts.iter().enumerate() {
        let next = starts.get(position + 1).copied();
        let ends = |label: &&waveproof_encoding::Label| {
            label.line > start.line && (label.name.starts_with(".Lfunc_end") || Some(*label) == next)
        };
        let end = assembled.labels.iter().find(ends);
        let (last_line, mut end) = end.map_or((usize::MAX, assembled.bytes.len()), |end| (end.line, end.offset));
        // Without a label at its end, a function is followed by the padding before the next.
        for statement in assembled.statements.iter().rev().filter(|statement| statement.item == Item::Padding) {
            end = if statement.offset + statement.size == end && statement.offset >= start.offset {
                statement.offset
            } else {
                end
            };
        }
        let own: Vec<_> = errors.extract_if(.., |(at, _)| (start.line..last_line).contains(&at.line)).collect();
        let code = match own.first() {
            Some((at, error)) => Err(format!("{file}:{}: {error}", at.line)),
            None => {
                let range = start.offset..end;
                let inside = assembled.relocations.iter().filter(|relocation| range.contains(&relocation.offset));
                let relocations =
                    inside.map(|at| Relocation { offset: at.offset - range.start, ..at.clone() }).collect();
                let descriptor = assembled.kernels.iter().find(|kernel| kernel.name == start.name).cloned();
                let bytes = assembled.bytes[range.clone()].to_vec();
                Ok(Code {
                    program: Program::from_assembled(codec, &assembled, text, range),
                    descriptor,
                    bytes,
                    relocations,
                })
            }
        };
        functions.push((start.name.clone(), code));
    }
    match errors.first() {
        Some((at, error)) => Err(Error::Syntax { file: file.into(), line: at.line, message: error.to_string() }),
        None => Ok(functions),
    }
}

impl Code {
    /// Whether both have the same instructions, and start in the same way.
    pub(crate) fn is_same(&self, other: &Code) -> bool {
        (&self.bytes, &self.descriptor, &self.relocations) == (&other.bytes, &other.descriptor, &other.relocations)
    }

    /// A branch to somewhere outside the function.
    pub(crate) fn escape(&self, target: Target) -> Option<&str> {
        let isa = codec(target).isa();
        let escapes = |&(index, statement): &(usize, &Statement)| {
            let (instruction, end) = (statement.instruction, self.program.offset(index) as i64);
            let to = end + instruction.size() as i64 + 4 * i64::from(instruction.get(Field::Simm16) as i16);
            isa.opcode(instruction.opcode()).operands.iter().any(|operand| operand.class == Class::Label)
                && !(0..=self.bytes.len() as i64).contains(&to)
        };
        self.program.statements().iter().enumerate().find(escapes).map(|(_, statement)| statement.text.as_str())
    }

    /// The first register of the address in each scalar load.
    pub(crate) fn scalar_bases(&self) -> Vec<Reg> {
        let bases = self.program.statements().iter().filter_map(|statement| statement.instruction.field(Field::Sbase));
        bases.map(|code| Reg::Sgpr(code as u8)).collect()
    }

    pub(crate) fn symbols(&self) -> BTreeSet<&str> {
        self.relocations.iter().map(|relocation| relocation.symbol.as_str()).collect()
    }

    /// An instruction that hands control to other code, other than the return.
    pub(crate) fn call(&self, target: Target) -> Option<&str> {
        let isa = codec(target).isa();
        let calls = |statement: &&Statement| match isa.opcode(statement.instruction.opcode()).name.as_str() {
            "s_swappc_b64" | "s_call_b64" => true,
            "s_setpc_b64" => statement.registers(isa, target.wave()).first() != Some(&(Reg::Sgpr(30), Access::Read)),
            _ => false,
        };
        self.program.statements().iter().find(calls).map(|statement| statement.text.as_str())
    }

    /// The program to run: never empty, and with each relocation as the distance to a variable for its symbol.
    pub(crate) fn linked(&self, target: Target, g: &mut Graph, symbols: &mut Vec<(String, Value)>) -> Program {
        let (codec, mut program) = (codec(target), self.program.clone());
        let Ok(nothing) = codec.parse("s_nop 0") else { return program };
        if program.statements().is_empty() {
            return Program::new(vec![Statement::new(nothing, "s_nop 0")]);
        }
        // This message only gives the wave's registers back early.
        let release = codec.parse("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)").ok();
        let end = codec.opcode_named("s_endpgm");
        for index in 0..program.statements().len() {
            let offset = program.offset(index);
            let ends_next = program.statements().get(index + 1).map(|next| next.instruction.opcode()) == end;
            let statement = &mut program.statements_mut()[index];
            if ends_next && Some(statement.instruction) == release {
                statement.instruction = nothing;
            }
            let Some(relocation) = self.relocations.iter().find(|at| at.offset as u64 == offset) else { continue };
            let (kind, half) = relocation.kind.rsplit_once('@').unwrap_or_default();
            if !matches!((kind, half), ("@rel32" | "@gotpcrel32" | "@abs32", "lo" | "hi")) {
                continue;
            }
            let name = format!("&{}{}", relocation.symbol, if kind == "@gotpcrel32" { "@got" } else { "" });
            if symbols.iter().all(|(other, _)| *other != name) {
                symbols.push((name.clone(), g.var(Type::B64, false)));
            }
            let Some(&(_, symbol)) = symbols.iter().find(|(other, _)| *other == name) else { continue };
            let mut value = g.with(Op::Add, symbol, relocation.addend as u128);
            if kind != "@abs32" {
                let (base, literal) = (g.input(Reg::Pc), offset as usize + statement.instruction.size() - 4);
                let here = g.with(Op::Add, base, literal as u128);
                value = g.sub(value, here);
            }
            let literal = g.extract(value, if half == "hi" { 32 } else { 0 }, 32);
            statement.symbolic.push(Symbolic::Field(Field::Literal, literal));
        }
        program
    }
}
