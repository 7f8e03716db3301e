//! Inline assembly: its text and constraints in the IR, and where that text stands in a compiler's output.

use waveproof_prover::Contract;
use waveproof_semantics::Target;
use waveproof_semantics::ir::{Reg, mask};

use crate::ll::tree::{Call, Callee, Literal, Operand};
use crate::ll::{Module, Ty, unescaped};

const START: &str = ";;#ASMSTART";
const END: &str = ";;#ASMEND";

/// What a compiler made of one piece of inline assembly.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    /// The line at which it starts, from 1.
    pub(crate) line: usize,
    text: String,
}

/// A compiler's output with one instruction that does nothing in the place of each block, and the blocks. Every line
/// keeps its number. It is `None` if there is no block.
pub(crate) fn set_apart(text: &str) -> Option<(String, Vec<Block>)> {
    let (mut rest, mut blocks, mut is_inside) = (String::new(), Vec::<Block>::new(), false);
    for (line, number) in text.contains(START).then_some(text)?.lines().zip(1..) {
        match (line.trim(), blocks.last_mut()) {
            (START, _) if !is_inside => {
                blocks.push(Block { line: number, text: String::new() });
                (is_inside, rest) = (true, rest + "s_nop 0");
            }
            (END, _) if is_inside => is_inside = false,
            (_, Some(block)) if is_inside => block.text += &format!("{line}\n"),
            _ => rest += line,
        }
        rest.push('\n');
    }
    Some((rest, blocks))
}

/// An operand of inline assembly.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) ty: Ty,
    /// `v`, `s` or `a`, or `i` for a constant.
    pub(crate) file: char,
    /// Its number in the text. An input that is tied to an output has that one's.
    number: usize,
    /// The register that its constraint names, or the constant.
    fixed: Option<String>,
    /// Whether the text names it, by any number that it has.
    is_named: bool,
}

impl Place {
    /// Whether the assembly can find it in a register.
    pub(crate) fn is_seen(&self) -> bool {
        self.file != 'i' && (self.is_named || self.fixed.is_some())
    }

    fn bits(&self) -> u32 {
        self.ty.element().width() * self.ty.count() as u32
    }

    /// As many registers of its file as it takes.
    pub(crate) fn any_registers(&self) -> Vec<Reg> {
        let reg = |index: u32| if self.file == 's' { Reg::Sgpr(index as u8) } else { Reg::Vgpr(index as u16) };
        (0..self.bits().div_ceil(32)).map(reg).collect()
    }
}

enum Piece {
    Text(String),
    Operand(usize),
}

/// Inline assembly as the IR has it.
pub(crate) struct Template {
    kind: String,
    pieces: Vec<Piece>,
    pub(crate) outputs: Vec<Place>,
    pub(crate) inputs: Vec<Place>,
    clobbers: Vec<String>,
    has_effects: bool,
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn pieces(text: &str) -> Result<Vec<Piece>, String> {
    let (mut all, mut rest) = (vec![Piece::Text(String::new())], text);
    loop {
        let (plain, after) = rest.split_once('$').map_or((rest, None), |(plain, after)| (plain, Some(after)));
        if let Some(Piece::Text(last)) = all.last_mut() {
            *last += plain;
            last.extend(after.is_some_and(|it| it.starts_with('$')).then_some('$'));
        }
        let Some(after) = after else { return Ok(all) };
        let (digits, next) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            _ if after.starts_with('$') => {
                rest = &after[1..];
                continue;
            }
            Some(braced) => braced,
            None => after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())),
        };
        all.extend([
            Piece::Operand(digits.parse().map_err(|_| "a modifier in inline assembly")?),
            Piece::Text(String::new()),
        ]);
        rest = next;
    }
}

impl Template {
    /// The error is what is not modelled.
    pub(crate) fn of(module: &Module<'_>, call: &Call<'_>) -> Result<Template, String> {
        let Callee::Assembly { text, constraints, has_effects } = call.callee else { return Err("a call".into()) };
        let (text, result) = (String::from_utf8_lossy(&unescaped(text)).into_owned(), module.resolve(&call.result)?);
        let (pieces, mut results) =
            (pieces(&without_spaces(&text))?, result.parts()?.into_iter().map(|(part, _)| part.clone()));
        let (mut outputs, mut inputs, mut clobbers) = (Vec::<Place>::new(), Vec::new(), Vec::new());
        let (mut arguments, mut kind) =
            (call.arguments.iter(), format!("`{text}` with `{constraints}`, giving {result}"));
        for (constraint, number) in constraints.split(',').map(str::trim).filter(|it| !it.is_empty()).zip(0..) {
            let (code, unknown) =
                (constraint.trim_start_matches(['=', '&', '~']), format!("the constraint `{constraint}`"));
            let braced = code.strip_prefix('{').and_then(|it| it.strip_suffix('}')).map(str::to_lowercase);
            if constraint.starts_with('~') {
                clobbers.push(braced.ok_or(unknown)?);
                continue;
            }
            let argument = if constraint.starts_with('=') { None } else { Some(arguments.next().ok_or(&unknown)?) };
            let ty = argument.map_or_else(|| results.next().ok_or(unknown.clone()), |it| module.resolve(&it.ty))?;
            let is_named = pieces.iter().any(|piece| matches!(piece, Piece::Operand(it) if *it == number));
            let own = |file: char, fixed| Place { ty: ty.clone(), file, number, fixed, is_named };
            let place = match (code, argument.map(|it| &it.operand)) {
                ("v" | "s" | "a", _) => own(code.chars().next().unwrap_or('v'), None),
                ("r", _) => own('s', None),
                ("i" | "n", Some(Operand::Literal(Literal::Number(word)))) if matches!(ty, Ty::Int(_)) => {
                    own('i', Some(word.to_string()))
                }
                (_, Some(_)) if let Some(output) = code.parse().ok().and_then(|tied: usize| outputs.get(tied)) => {
                    Place { ty: ty.clone(), is_named: true, ..output.clone() }
                }
                _ if let Some(name) = braced => {
                    own(if name.starts_with(['v', 'a']) && name != "vcc" { 'v' } else { 's' }, Some(name))
                }
                _ => return Err(unknown),
            };
            if !(8..=1024).contains(&place.bits())
                || place.ty.element().width() > 128
                || is_named && place.number != number
            {
                return Err(format!("an operand of type `{ty}` in inline assembly"));
            } else if argument.is_none() && !place.is_seen() {
                return Err("an output that the text of its inline assembly does not name".into());
            }
            kind += &format!(", {ty} {}", place.fixed.as_deref().unwrap_or_default());
            if argument.is_none() { outputs.push(place) } else { inputs.push(place) }
        }
        if arguments.next().is_some() || results.next().is_some() {
            return Err("inline assembly with too few constraints".into());
        }
        Ok(Template { kind, pieces, outputs, inputs, clobbers, has_effects })
    }

    /// The outputs, and then the inputs that are in registers which the assembly can find.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Place> {
        self.outputs.iter().chain(self.inputs.iter().filter(|it| it.is_seen()))
    }

    /// `registers` has those of each of [`Template::places`].
    pub(crate) fn contract(&self, registers: &[Vec<Reg>], target: Target) -> Contract {
        let (mut contract, (outputs, inputs)) = (Contract::default(), registers.split_at(self.outputs.len()));
        contract.kind = self.kind.clone();
        contract.results = outputs.concat();
        for (place, registers) in self.places().skip(outputs.len()).zip(inputs) {
            let bits = (0..).map(|index: u32| mask((place.bits() - 32 * index).min(32)) as u32);
            contract.operands.extend(registers.iter().copied().zip(bits));
        }
        contract.clobbered = self.clobbers.iter().filter_map(|name| Reg::named(name, target)).flatten().collect();
        // Whatever assembly does to EXEC or MODE, it must leave them as the code around it needs them.
        contract.clobbered.retain(|reg| !matches!(*reg, Reg::EXEC_LO | Reg::EXEC_HI | Reg::Mode));
        contract.fences = self.has_effects && self.clobbers.iter().any(|name| name == "memory");
        contract
    }

    /// The contract of a block, if that is this assembly with some registers for its operands.
    pub(crate) fn matching(&self, block: &Block, target: Target) -> Option<Contract> {
        let (text, mut names) = (without_spaces(&block.text), std::collections::BTreeMap::new());
        let mut rest = text.as_str();
        for piece in &self.pieces {
            match piece {
                Piece::Text(plain) => rest = rest.strip_prefix(plain.as_str())?,
                Piece::Operand(number) => {
                    let word =
                        rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).unwrap_or(rest.len());
                    let length = if rest[word..].starts_with('[') { rest.find(']')? + 1 } else { word };
                    let name = rest.split_at(length).0;
                    (*names.entry(*number).or_insert(name) == name).then_some(())?;
                    rest = &rest[length..];
                }
            }
        }
        rest.is_empty().then_some(())?;
        let number = |text: &str| {
            text.strip_prefix("0x").map_or(text.parse().ok(), |digits| i128::from_str_radix(digits, 16).ok())
        };
        for constant in self.inputs.iter().filter(|it| it.file == 'i' && it.is_named) {
            let [given, printed] =
                [constant.fixed.as_deref(), names.get(&constant.number).copied()].map(|it| number(it?));
            ((given? ^ printed?) as u128 & mask(constant.bits().min(128)) == 0).then_some(())?;
        }
        let registers = |place: &Place| {
            let (printed, count) =
                (names.get(&place.number).map(|name| Reg::named(name, target)), place.bits().div_ceil(32) as usize);
            let fixed = place.fixed.as_deref().map(|name| Reg::named(name, target));
            let all = printed.clone().or(fixed.clone())??;
            let is_of_file = |reg: &Reg| match *reg {
                Reg::Vgpr(index) => {
                    place.file == 'v' && (index < Reg::FIRST_ACC || fixed.is_some())
                        || place.file == 'a' && index >= Reg::FIRST_ACC
                }
                other => place.file == 's' && matches!(other, Reg::Sgpr(..126)),
            };
            let agrees = fixed.clone().is_none_or(|fixed| fixed.is_some_and(|it| it.first() == all.first()));
            (agrees && all.len() == count && all.iter().all(is_of_file)).then_some(all)
        };
        Some(self.contract(&self.places().map(registers).collect::<Option<Vec<_>>>()?, target))
    }
}
