//! Reviews MIR before and after a pass.
//!
//! Both sides become real instructions, with each virtual register in a place of its own, so that a counterexample is
//! replayed like any other. What a side leaves undefined is whatever that place held on entry. A proof takes that to be
//! the same on both sides, which shows that the second only does what the first may. A difference must also remain
//! whatever the first side's undefined values are.
//!
//! ```text
//!  file, parse ─► pseudos ─┬─ straight-line code: observe ──────────────────┬─► places ─► lower ─► the prover
//!                          └─ any other: frame ─► masks, blocks ─► whole ───┘
//! ```

mod alu;
mod blocks;
mod compose;
mod dual;
mod file;
mod flags;
mod frame;
mod lives;
mod lower;
mod make;
mod masks;
mod memory;
mod observe;
mod opcodes;
mod ordering;
mod parse;
mod places;
mod pseudos;
mod spacing;
#[cfg(test)]
mod tests;
mod waits;
mod whole;
mod yaml;

use std::collections::HashMap;

use waveproof_prover::{Comparison, Hazards, LiveBits, Program, Report};
use waveproof_semantics::ir::{Reg, Type};
use waveproof_semantics::{Feature, Mode, Target};

use self::file::File;
pub use self::file::is_mir;
use self::observe::Exit;
use self::parse::{MachineFunction, Register};
use self::places::Places;
use crate::abi::{Convention, function_mode};
use crate::decide::{Doubts, Question, assume_running, check_assumptions, decide};
use crate::ll::{Function, Module, Tokens};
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

const NO_RESULT: &str = "it has no result that both sides define; add one as an `implicit` operand of its terminator";

struct Pair {
    sides: [MachineFunction; 2],
    target: Target,
    /// The error is the reason why the sides have no mode in common.
    mode: Result<Mode, String>,
    convention: Convention,
}

/// What a question compares although a pass may have been free to change it.
struct Extras {
    /// What cannot be taken out of the question again.
    certain: Vec<String>,
    /// Registers, each with what it is.
    registers: Vec<(Reg, &'static str)>,
}

fn convention(definition: Option<&Function<'_>>) -> Convention {
    definition.and_then(|it| Convention::of(it).ok()).unwrap_or(Convention::Callable)
}

/// The float mode, from whichever side gives it. The error is the reason for "unknown".
fn common_mode(sides: [&MachineFunction; 2], definitions: [Option<&Function<'_>>; 2]) -> Result<Mode, String> {
    let [first, second] = definitions.map(|it| Some(function_mode(&it?.attributes, convention(it))));
    if first.zip(second).is_some_and(|(first, second)| first != second) {
        return Err("the IR of the two sides gives different float modes".into());
    }
    let start = first.or(second).unwrap_or(Mode::STANDARD);
    SWITCHES.into_iter().try_fold(start, |mode, (key, bit)| match sides.map(|side| side.switches.get(key)) {
        [Some(first), Some(second)] if first != second => Err(format!("`{key}` is {first} before and {second} after")),
        [Some(&is_on), _] | [_, Some(&is_on)] => {
            Ok(mode.overridden_by(Mode::from_register(u32::from(is_on) * bit, bit)))
        }
        _ => Ok(mode),
    })
}

/// Compares the machine functions of two files by name.
pub fn compare_mir(sides: [Source<'_>; 2], options: &Options<'_>) -> Result<Review, Error> {
    let [before, after] = sides.map(|side| {
        File::parse(side.text).map_err(|(line, message)| Error::Syntax { file: side.name.into(), line, message })
    });
    let files = [before?, after?];
    let tokens = files.each_ref().map(|file| Tokens::new(&file.ir));
    let modules = tokens.each_ref().map(|tokens| Module::parse(tokens).unwrap_or_default());
    let runs = crate::runs::runs(sides[0].text);
    let only_run = runs
        .first()
        .filter(|first| runs.iter().all(|run| ["mcpu", "mattr"].iter().all(|key| run.value(key) == first.value(key))));

    let (mut review, mut pairs) = (Review::default(), Vec::new());
    let names = files.each_ref().map(|file| file.functions.iter().map(|function| &*function.name).collect());
    let by_name =
        files.each_ref().map(|file| file.functions.iter().map(|it| (&*it.name, it)).collect::<HashMap<_, _>>());
    for name in review.pair(&names, sides, options) {
        let [first, second] = by_name.each_ref().map(|all| all[name]);
        // `llc` writes the chip and its features into the IR, even where its input had none.
        let ir = modules.iter().rev().find_map(|module| module.function(name)?.as_ref().ok());
        let chip = ir.and_then(|ir| ir.attributes.text("target-cpu")).or(only_run.and_then(|run| run.value("mcpu")));
        let wave = ir.and_then(|ir| wave_of(&ir.attributes)).or(only_run.and_then(|run| wave_in(run.value("mattr")?)));
        let definitions = modules.each_ref().map(|module| module.function(name).and_then(|it| it.as_ref().ok()));
        let mode = common_mode([first, second], definitions).map(|mode| mode.overridden_by(options.terms.mode));
        let convention = convention(ir);
        let mut sides = [first.clone(), second.clone()];
        // `llc` lists its numbered registers in order, having closed the gaps in its input's numbers.
        let numbers: Option<Vec<u32>> = second.listed.iter().map(|name| name[1..].parse().ok()).collect();
        let is_dense =
            numbers.is_some_and(|numbers| !numbers.is_empty() && numbers.into_iter().eq(0..second.listed.len() as u32));
        if is_dense || second.switches.contains_key("exposesReturnsTwice") {
            sides[0].renumber();
        }
        pairs.push(Pair { sides, target: options.target(chip, wave)?, mode, convention });
    }
    review.decide(&pairs, options, |pair| pair.compare(options))
}

impl Pair {
    fn compare(&self, options: &Options<'_>) -> Result<Finding, Error> {
        let (mut finding, prover) = (Finding::new(&self.sides[0].name, self.target), options.prover.starting_now());
        let options = &Options { prover: &prover, ..options.clone() };
        check_assumptions(options, &finding.name, self.target, None)?;
        let (mut question, extras) = match self.question(options, &mut finding.assumptions) {
            Ok(both) => both,
            Err(why) => return Ok(Finding { report: Report::unknown(why), assumptions: Vec::new(), ..finding }),
        };
        options.assume(&finding.name, &mut question.comparison, &[])?;
        decide(options, &question, || self.doubts(&question, extras), finding)
    }

    /// The error is the reason for "unknown".
    fn question(&self, options: &Options<'_>, notes: &mut Vec<String>) -> Result<(Question, Extras), String> {
        let mut sides = self.sides.clone();
        flags::check(&sides)?;
        if self.target.arch().has(Feature::ScratchBuffer) && sides.iter().any(MachineFunction::has_objects) {
            return Err(format!(
                "a stack frame on {}, which reaches it through a buffer, is not modelled",
                self.target.arch()
            ));
        }
        if !options.terms.ignore_hazards {
            waits::check(&sides)?;
        }
        ordering::match_up(&mut sides)?;
        let (is_whole, mut comparison) = (whole::is_needed(&sides), Comparison::new(self.target, self.mode.clone()?));
        sides.iter_mut().try_for_each(|side| pseudos::expand(side, self.target))?;
        let (programs, extras) = match is_whole {
            true => whole::pose(sides, self.convention, &mut comparison, notes)?,
            false => self.pose_straight(sides, &mut comparison, notes)?,
        };
        (comparison.others_live, comparison.allow_no_effect) = (false, true);
        comparison.register_names.values_mut().for_each(|name| *name = name.replace("%result of ", "the final "));
        assume_running(&mut comparison);
        (comparison.equality.any_nan, comparison.equality.any_zero) =
            (options.terms.any_nan != Some(false), options.terms.any_zero);
        comparison.equality.no_races = options.terms.no_races;
        comparison.hazards = if options.terms.ignore_hazards { Hazards::Ignored } else { Hazards::OnlyCoherence };
        Ok((Question { comparison, programs, entries: Default::default() }, extras))
    }

    /// Rewrites two sides without branches, and sets up their comparison.
    fn pose_straight(
        &self,
        mut sides: [MachineFunction; 2],
        comparison: &mut Comparison,
        notes: &mut Vec<String>,
    ) -> Result<([Program; 2], Extras), String> {
        let mut observed = observe::observe(&mut sides, self.target)?;
        let mut extras = Extras { certain: observed.doubts, registers: Vec::new() };
        extras.certain.extend(ordering::aliasing(&sides));
        extras
            .registers
            .extend(observed.lingering.iter().map(|&reg| (reg, "a register that is read but not `killed`")));
        if observed.exit == Some(Exit::Returns) && !sides[0].has_virtual() {
            let mut saved = observe::written(&sides, self.target);
            saved.retain(|reg| self.convention.saves(self.target.arch(), *reg) && !observed.physical.contains(reg));
            observed.notes.extend(saved.first().map(|_| "callee-saved registers count".into()));
            extras
                .registers
                .extend(saved.into_iter().map(|reg| (reg, "a callee-saved register, which a prologue may yet save")));
        }
        let places = Places::new(&sides, self.target, &observed.copies)?;
        let (before, after) = (lower::lower(&sides[0], &places)?, lower::lower(&sides[1], &places)?);
        comparison.register_names = places.names();
        let mut live = Vec::from_iter(observed.physical);
        live.extend(extras.registers.iter().map(|&(reg, _)| reg));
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
            return Err(NO_RESULT.into());
        }
        *notes = observed.notes;
        Ok(([before.program, after.program], extras))
    }

    fn doubts(&self, question: &Question, Extras { mut certain, registers }: Extras) -> Doubts {
        let changed = flags::changed(&self.sides[0], &self.sides[1]);
        let flags: Vec<&str> = changed.iter().flat_map(|instruction| &instruction.flags).map(String::as_str).collect();
        certain.extend(flags::permission(&self.sides).map(|flag| format!("what `{flag}` allows")));
        if !certain.is_empty() {
            return Doubts { reasons: certain, without: None };
        }
        let (mut without, mut reasons) =
            (question.clone(), vec!["a value that the first side leaves undefined".to_owned()]);
        let comparison = &mut without.comparison;
        for &reg in
            comparison.register_names.keys().filter(|&&reg| comparison.entry.iter().all(|(other, _)| other != reg))
        {
            without.entries[0].set(reg, comparison.graph.unspecified(Type::B32, matches!(reg, Reg::Vgpr(_))));
        }
        for (reg, reason) in registers {
            comparison.live.retain(|live| live.reg != reg);
            reasons.extend(reasons.iter().all(|other| other != reason).then(|| reason.into()));
        }
        // Passes order accesses as one lane sees them, but MIR does not promise that lanes keep apart.
        let accesses = |it: &parse::Instruction| ["STORE", "WRITE"].iter().any(|word| it.opcode.contains(word));
        if !comparison.equality.no_races
            && self.sides[0].instructions.iter().any(accesses)
            && !ordering::synchronises(&self.sides[0])
        {
            comparison.equality.no_races = true;
            reasons.push("a race between lanes, which --no-races rules out".into());
        }
        if flags.contains(&"nsz") {
            comparison.equality.any_zero = true;
            reasons.push("the sign of a zero under `nsz`".into());
        }
        Doubts { reasons, without: Some(without) }
    }
}
