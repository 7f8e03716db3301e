//! Reviews straight-line MIR before and after a pass.
//!
//! Both sides become real instructions, with each virtual register in a place of its own, so that a counterexample is
//! replayed like any other. What a side leaves undefined is whatever that place held on entry. A proof takes that to be
//! the same on both sides, which shows that the second only does what the first may. A difference must also remain
//! whatever the first side's undefined values are.

mod alu;
mod lower;
mod memory;
mod observe;
mod opcodes;
mod parse;
mod places;
#[cfg(test)]
mod tests;

use waveproof_proofs::{Comparison, LiveBits, Report};
use waveproof_semantics::ir::{Reg, Type};
use waveproof_semantics::{Mode, Target};

pub use self::parse::is_mir;
use self::parse::{MachineFunction, Register};
use self::places::Places;
use crate::abi::{Convention, function_mode};
use crate::decide::{Doubts, Question, assume_running, decide};
use crate::ll::{Module, Tokens};
use crate::output::{wave_in, wave_of};
use crate::review::{Finding, Review};
use crate::{Error, Options, Source};

/// The keys of `mode:`, each with its bit of MODE.
const SWITCHES: [(&str, u32); 6] = [
    ("ieee", Mode::IEEE),
    ("dx10-clamp", Mode::DX10_CLAMP),
    ("fp32-input-denormals", 0x10),
    ("fp32-output-denormals", 0x20),
    ("fp64-fp16-input-denormals", 0x40),
    ("fp64-fp16-output-denormals", 0x80),
];

/// Flags that let a pass change what an instruction computes.
const PERMISSIONS: [&str; 10] =
    ["nnan", "ninf", "arcp", "contract", "afn", "reassoc", "nuw", "nsw", "exact", "disjoint"];

struct Pair {
    sides: [MachineFunction; 2],
    target: Target,
    mode: Mode,
}

/// Compares the machine functions of two files by name.
pub fn compare_mir(sides: [Source<'_>; 2], options: &Options<'_>) -> Result<Review, Error> {
    let [before, after] = sides.map(|side| {
        parse::functions(side.text).map_err(|(line, message)| Error::Syntax { file: side.name.into(), line, message })
    });
    let (before, after) = (before?, after?);
    let tokens = sides.map(|side| Tokens::new(parse::embedded_ir(side.text)));
    let modules = tokens.each_ref().map(|tokens| Module::parse(tokens).unwrap_or_default());
    let runs = crate::checks::runs(sides[0].text);
    let only_run = runs
        .first()
        .filter(|first| runs.iter().all(|run| ["mcpu", "mattr"].iter().all(|key| run.value(key) == first.value(key))));

    let (mut review, mut pairs) = (Review::default(), Vec::new());
    let names = [&before, &after].map(|all| all.iter().map(|function| &*function.name).collect());
    for name in review.pair(&names, sides, options) {
        let [Some(first), Some(second)] =
            [&before, &after].map(|all| all.iter().find(|function| function.name == name))
        else {
            continue;
        };
        // `llc` writes the chip and its features into the IR, even where its input had none.
        let ir = modules.iter().rev().find_map(|module| module.function(name)?.as_ref().ok());
        let chip = ir.and_then(|ir| ir.attributes.text("target-cpu")).or(only_run.and_then(|run| run.value("mcpu")));
        let wave = ir.and_then(|ir| wave_of(&ir.attributes)).or(only_run.and_then(|run| wave_in(run.value("mattr")?)));
        let mut mode = ir.map_or(Mode::STANDARD, |ir| {
            function_mode(&ir.attributes, Convention::of(ir).unwrap_or(Convention::Callable))
        });
        for (key, bit) in SWITCHES {
            let switch = first.switches.get(key).or(second.switches.get(key));
            mode =
                switch.map_or(mode, |&is_on| mode.overridden_by(Mode::from_register(if is_on { bit } else { 0 }, bit)));
        }
        let mut sides = [first.clone(), second.clone()];
        // `llc` lists its numbered registers in order, having closed the gaps in its input's numbers.
        let numbers: Option<Vec<u32>> = second.listed.iter().map(|name| name[1..].parse().ok()).collect();
        let is_dense =
            numbers.is_some_and(|numbers| !numbers.is_empty() && numbers.into_iter().eq(0..second.listed.len() as u32));
        if is_dense || second.switches.contains_key("exposesReturnsTwice") {
            sides[0].renumber();
        }
        pairs.push(Pair { sides, target: options.target(chip, wave)?, mode: mode.overridden_by(options.mode) });
    }
    review.decide(&pairs, options, |pair| pair.compare(options))
}

impl Pair {
    fn compare(&self, options: &Options<'_>) -> Result<Finding, Error> {
        let mut finding = Finding::new(&self.sides[0].name, self.target);
        let mut question = match self.question(options, &mut finding.assumptions) {
            Ok(question) => question,
            Err(why) => return Ok(Finding { report: Report::unknown(why), assumptions: Vec::new(), ..finding }),
        };
        options.assume(&finding.name, &mut question.comparison, &[])?;
        decide(options, &question, || self.doubts(&question), finding)
    }

    /// The error is the reason for "unknown".
    fn question(&self, options: &Options<'_>, notes: &mut Vec<String>) -> Result<Question, String> {
        let mut sides = self.sides.clone();
        let observed = observe::observe(&mut sides, self.target)?;
        let places = Places::new(&sides, self.target, &observed.copies)?;
        let (before, after) = (lower::lower(&sides[0], &places)?, lower::lower(&sides[1], &places)?);
        let mut comparison = Comparison::new(self.target, self.mode);
        (comparison.others_live, comparison.allow_no_effect, comparison.register_names) = (false, true, places.names());
        comparison.register_names.values_mut().for_each(|name| *name = name.replace("%result of ", "the final "));
        let mut live = Vec::from_iter(observed.physical);
        for name in &observed.copies {
            for reg in places.of(&sides[0], &Register::named(name))?.registers {
                // Inactive lanes of the copy stay 0.
                comparison.entry.set(reg, comparison.graph.int(32, 0));
                live.push(reg);
            }
        }
        for reg in live {
            let mut bits = LiveBits::whole(reg);
            bits.bits = !before.undefined.get(&reg).copied().unwrap_or(0);
            comparison.live.extend((bits.bits != 0).then_some(bits));
        }
        if comparison.live.is_empty() && !before.stores && !after.stores {
            return Err(
                "it has no result that both sides define; add one as an `implicit` operand of its terminator".into()
            );
        }
        assume_running(&mut comparison);
        (comparison.equality.any_nan, comparison.equality.any_zero) =
            (options.any_nan != Some(false), options.any_zero);
        comparison.equality.no_races = options.no_races || before.stores && !before.has_atomics;
        *notes = observed.notes;
        Ok(Question { comparison, programs: [before.program, after.program], entries: Default::default() })
    }

    fn doubts(&self, question: &Question) -> Doubts {
        let changed = self.sides[0]
            .instructions
            .iter()
            .filter(|old| self.sides[1].instructions.iter().all(|new| new.text != old.text));
        let flags: Vec<&str> = changed.flat_map(|instruction| &instruction.flags).map(String::as_str).collect();
        if let Some(flag) = PERMISSIONS.iter().find(|flag| flags.contains(flag)) {
            return Doubts { reasons: vec![format!("what `{flag}` allows")], without: None };
        }
        let (mut without, mut reasons) =
            (question.clone(), vec!["a value that the first side leaves undefined".to_owned()]);
        let comparison = &mut without.comparison;
        for &reg in
            comparison.register_names.keys().filter(|&&reg| comparison.entry.iter().all(|(other, _)| other != reg))
        {
            without.entries[0].set(reg, comparison.graph.unspecified(Type::B32, matches!(reg, Reg::Vgpr(_))));
        }
        if flags.contains(&"nsz") {
            comparison.equality.any_zero = true;
            reasons.push("the sign of a zero under `nsz`".into());
        }
        Doubts { reasons, without: Some(without) }
    }
}
