//! Writes a slice and its replacement as the text of a rule.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use waveproof_encoding::codec;
use waveproof_prover::Error;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Field, Instruction, ValueType};
use waveproof_semantics::{Mode, RegSet, Run, Target};

use super::Terms;
use super::slice::{FIRST_SPARE, Slice, effects, exec, first};
use crate::rules::{Rule, parse};

/// A rule without its first and last line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Body {
    pub(super) directives: Vec<String>,
    pub(super) sides: [Vec<String>; 2],
}

/// The expressions that take the place of constants: by side, line and field.
pub(super) type Expressions = BTreeMap<(usize, usize, Field), String>;

impl Body {
    /// The whole rule. `heading` is its name, and perhaps `for` and some targets.
    pub(super) fn text(&self, heading: &str) -> String {
        let indented = |lines: &[String]| String::from_iter(lines.iter().map(|line| format!("    {line}\n")));
        let [directives, before, after] = [&self.directives, &self.sides[0], &self.sides[1]].map(|it| indented(it));
        format!("rule {heading} {{\n{directives}{before}  =>\n{after}}}\n")
    }

    /// The rule as `prove` and `optimize` will read it. What is proved is this, so a fault in writing it cannot hide.
    pub(super) fn rule(&self, name: &str) -> Result<Rule, Error> {
        Ok(parse("a discovered rule", &self.text(name))?.remove(0))
    }

    pub(super) fn assuming(mut self, condition: &str) -> Body {
        self.directives.splice(0..0, (!condition.is_empty()).then(|| format!("assume {condition}")));
        self
    }
}

/// An instruction without the suffix that names its size, since that may change with its registers.
pub(super) fn plain_text(target: Target, instruction: &Instruction) -> String {
    codec(target).print(instruction).replacen("_e32 ", " ", 1).replacen("_e64 ", " ", 1)
}

/// The placeholders of a slice and a replacement.
pub(super) struct Names<'a> {
    slice: &'a Slice,
    after: &'a [Instruction],
    all: Vec<(Run, String)>,
}

impl<'a> Names<'a> {
    pub(super) fn new(slice: &'a Slice, after: &'a [Instruction]) -> Names<'a> {
        let mut holders = slice.holders.clone();
        let is_spare = |reg| match reg {
            Reg::Sgpr(number) => (FIRST_SPARE..FIRST_SPARE + 8).contains(&number),
            Reg::Vgpr(number) => number >= FIRST_SPARE.into(),
            _ => false,
        };
        for instruction in after {
            for run in effects(slice.target, instruction).writes().filter(|&run| is_spare(first(run))) {
                holders.extend((!holders.contains(&run)).then_some(run));
            }
        }
        let (mut letters, mut numbers) = (["dk", "mn", "abcefg", "tuwxyz"].map(str::chars), 1..);
        let name = |holder: Run| {
            let among = |runs: &[Run]| runs.iter().any(|run| run.shared(holder).is_some());
            let role = match among(&slice.inputs) {
                _ if among(&slice.results) => 0,
                true if among(&slice.masks) => 1,
                true => 2,
                false => 3,
            };
            let letter = letters[role].next().map(String::from);
            (holder, format!("%{}", letter.unwrap_or_else(|| format!("t{}", numbers.next().unwrap_or(0)))))
        };
        Names { slice, after, all: holders.into_iter().map(name).collect() }
    }

    /// What a rule calls some registers.
    pub(super) fn of(&self, run: Run) -> String {
        match self.all.iter().find(|(holder, _)| holder.shared(run).is_some()) {
            Some((holder, name)) if *holder == run => name.clone(),
            Some((holder, name)) => format!("{name}.{}", if first(*holder) == first(run) { "lo" } else { "hi" }),
            None if run == exec(self.slice.target) => "exec".into(),
            None => run.name(self.slice.target.arch()),
        }
    }

    fn line(&self, instruction: &Instruction, expression: impl Fn(Field) -> Option<String>) -> String {
        let (target, text) = (self.slice.target, plain_text(self.slice.target, instruction));
        let (opcode, effects) = (codec(target).isa().opcode(instruction.opcode()), effects(target, instruction));
        let (mnemonic, rest) = text.split_once(' ').unwrap_or((&text, ""));
        let mut operands = Vec::from_iter(rest.split(", ").map(str::to_owned));
        for (text, operand) in operands.iter_mut().zip(opcode.operands.iter().filter(|it| !it.class.is_hidden())) {
            if let Some(touch) = effects.touches().iter().find(|touch| touch.field == Some(operand.field)) {
                *text = text.replacen(&touch.run.name(target.arch()), &self.of(touch.run), 1);
            } else if let Some(expression) = expression(operand.field) {
                // The last operand has the modifiers after it.
                *text = expression + &text[text.find(' ').unwrap_or(text.len())..];
            }
        }
        let is_mask = |run: Run| self.slice.masks.contains(&run) || run == exec(target);
        let mut registers = effects.touches().iter().filter(|touch| touch.field.is_some());
        let is_on_masks = opcode.format.is_scalar_alu() && registers.any(|touch| is_mask(touch.run));
        match mnemonic.strip_suffix(&format!("_b{}", target.wave())).filter(|_| is_on_masks) {
            Some(stem) => format!("{stem}_b$W {}", operands.join(", ")),
            None => format!("{mnemonic} {}", operands.join(", ")),
        }
    }

    /// Declares the scalars that only vector instructions name, since those would be taken for VGPRs.
    fn declarations(&self) -> Vec<String> {
        let (target, mut evident) = (self.slice.target, RegSet::default());
        for instruction in self.slice.code.iter().chain(self.after) {
            let opcode = codec(target).isa().opcode(instruction.opcode());
            let is_mask = |field| opcode.operand(field).is_some_and(|operand| operand.ty == ValueType::Mask);
            for touch in effects(target, instruction).touches() {
                if opcode.format.is_scalar_alu() || touch.field.is_some_and(is_mask) {
                    evident.insert(touch.run);
                }
            }
        }
        let declaration = |(class, dwords)| {
            let hidden = self.all.iter().filter(|(run, _)| {
                run.len() == dwords && !run.is_vector() && !run.iter().any(|reg| evident.contains(reg))
            });
            let names = Vec::from_iter(hidden.map(|(_, name)| name.as_str()));
            (!names.is_empty()).then(|| format!("{class} {}", names.join(", ")))
        };
        [("sgpr", 1), ("sgpr64", 2)].into_iter().filter_map(declaration).collect()
    }

    /// The `dead` line, for what the language would not take for a temporary anyway.
    fn dead(&self) -> Option<String> {
        let sides = [&self.slice.code[..], self.after]
            .map(|code| Vec::from_iter(code.iter().map(|it| effects(self.slice.target, it))));
        let touching = |side: usize, run: Run| {
            sides[side]
                .iter()
                .rev()
                .map(move |it| Vec::from_iter(it.touches().iter().filter(|it| it.run.shared(run).is_some())))
        };
        let is_temporary = |reg: Reg| {
            let Some(&(holder, _)) = self.all.iter().find(|(holder, _)| holder.iter().any(|own| own == reg)) else {
                return false;
            };
            (0..2).any(|side| {
                let last = touching(side, Run::new(reg, 1)).find(|touches| !touches.is_empty());
                touching(1 - side, holder).all(|touches| touches.is_empty())
                    && last.is_some_and(|it| it.iter().all(|it| !it.writes))
            })
        };
        let mut dead = RegSet::from_iter(sides.iter().flatten().flat_map(|it| it.writes()).flat_map(Run::iter));
        dead -= self.slice.live();
        let dead = Vec::from_iter(dead.iter().filter(|&reg| !is_temporary(reg)));
        let whole = |reg| {
            self.all
                .iter()
                .map(|it| it.0)
                .find(|run| run.iter().any(|own| own == reg) && run.iter().all(|it| dead.contains(&it)))
        };
        let mut names = Vec::from_iter(dead.iter().map(|&reg| self.of(whole(reg).unwrap_or(Run::new(reg, 1)))));
        names.dedup();
        (!names.is_empty()).then(|| format!("dead {}", names.join(", ")))
    }

    pub(super) fn body(&self, terms: Terms, expressions: &Expressions) -> Body {
        let mut directives = self.declarations();
        directives.extend(match terms.mode {
            Mode::STANDARD => Some("mode default".into()),
            mode => (mode != Mode::default()).then(|| format!("mode {mode}")),
        });
        directives.extend(
            [(terms.any_nan, "nan any"), (terms.any_zero, "zero any")]
                .into_iter()
                .filter(|it| it.0)
                .map(|it| it.1.into()),
        );
        directives.extend(self.dead());
        let side = |side: usize, code: &[Instruction]| {
            code.iter()
                .enumerate()
                .map(|(line, it)| self.line(it, |field| expressions.get(&(side, line, field)).cloned()))
                .collect()
        };
        Body { directives, sides: [side(0, &self.slice.code), side(1, self.after)] }
    }
}
