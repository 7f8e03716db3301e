//! Checks that the back ends agree bit for bit: on every primitive, and on every defined ALU instruction in every
//! float mode that it can tell apart.

mod forms;
mod primitives;

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::time::Duration;

use waveproof_concrete_exec::Wave;
use waveproof_concrete_exec::fast::Function;
use waveproof_concrete_exec::reference::{Interpreter, SparseMemory, evaluate};
use waveproof_encoding::codec;
use waveproof_semantics::ir::{Graph, Op, Reg, Value};
use waveproof_semantics::isa::{Instruction, OpcodeId};
use waveproof_semantics::lift::{LiftError, State};
use waveproof_semantics::{Mode, Target};
use waveproof_smt::{Limits, Probe};

use fastrand::Rng;
use waveproof_prover::parallel;
use waveproof_prover::{Generator, Plan};

/// The most registers of one instruction that are compared; a matrix has more.
const MAX_REGISTERS: usize = 4;

/// What to check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The target.
    pub target: Target,
    /// Chooses the inputs, and the sample if there is one.
    pub seed: u64,
    /// How many inputs each form gets at least. It gets one for each float mode if those are more.
    pub cases: usize,
    /// How many primitives, and how many opcodes, if not all.
    pub sample: Option<usize>,
    /// How many threads.
    pub jobs: NonZeroUsize,
}

impl Options {
    /// Everything, with 16 inputs and a thread for each core.
    pub fn new(target: Target) -> Options {
        Options {
            target,
            seed: 0,
            cases: 16,
            sample: None,
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        }
    }
}

/// What was checked, and what went wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Primitives, each counted once for each signature.
    pub primitives: usize,
    /// Opcodes.
    pub opcodes: usize,
    /// Instructions: an opcode with some operands and modifiers.
    pub forms: usize,
    /// Inputs.
    pub cases: usize,
    /// Where the back ends disagree.
    pub differences: Vec<String>,
    /// What could not be checked, and why.
    pub unchecked: Vec<String>,
}

enum Subject {
    Primitive(primitives::Signature),
    Opcode(OpcodeId),
}

/// Runs the check. `progress` hears how many primitives and opcodes are done, and of how many.
pub fn run(options: &Options, progress: &(dyn Fn(usize, usize) + Sync)) -> Tally {
    let semantics = waveproof_snapshots::semantics(options.target.arch());
    let is_alu = |format: waveproof_semantics::isa::Format| format.is_scalar_alu() || format.is_vector_alu();
    let opcodes =
        semantics.isa().opcodes().filter(|&(id, opcode)| is_alu(opcode.format) && semantics.definition(id).is_ok());
    let groups: [Vec<Subject>; 2] = [
        primitives::signatures(options.target.wave()).into_iter().map(Subject::Primitive).collect(),
        opcodes.map(|(id, _)| Subject::Opcode(id)).collect(),
    ];
    let mut subjects = Vec::new();
    for mut group in groups {
        Rng::with_seed(options.seed).shuffle(&mut group);
        subjects.extend(group.into_iter().take(options.sample.unwrap_or(usize::MAX)));
    }
    let Ok(tallies) = parallel::map(&subjects, options.jobs.get(), progress, |position, subject| {
        let seed = options.seed.wrapping_mul(1 << 20).wrapping_add(position as u64);
        let mut checker = Checker { options, seed, tally: Tally::default() };
        match subject {
            Subject::Primitive(signature) => checker.primitive(signature),
            &Subject::Opcode(id) => checker.opcode(id),
        }
        Ok::<_, Infallible>(checker.tally)
    });
    let mut total = Tally::default();
    for tally in tallies {
        (total.primitives, total.opcodes) = (total.primitives + tally.primitives, total.opcodes + tally.opcodes);
        (total.forms, total.cases) = (total.forms + tally.forms, total.cases + tally.cases);
        total.differences.extend(tally.differences);
        total.unchecked.extend(tally.unchecked);
    }
    total.differences.sort();
    total.unchecked.sort();
    total
}

struct Checker<'a> {
    options: &'a Options,
    seed: u64,
    tally: Tally,
}

/// Every value of the bits of MODE that some nodes read.
fn modes(graph: &Graph, order: &[Value], target: Target) -> Vec<u32> {
    let read = order.iter().map(|&value| graph.node(value)).fold(0, |bits, node| match node.op {
        Op::Extract(low) if graph.node(node.args()[0]).op == Op::Input(Reg::Mode) => {
            bits | (u32::MAX >> (32 - node.ty.width())) << low
        }
        _ => bits,
    });
    let others = Mode::STANDARD.register(target.arch()) & !read;
    std::iter::successors(Some(0u32), |bits| Some(bits.wrapping_sub(read) & read).filter(|&next| next != 0))
        .map(|bits| bits | others)
        .collect()
}

impl Checker<'_> {
    fn primitive(&mut self, signature: &primitives::Signature) {
        let mut graph = Graph::new(self.options.target.wave());
        let outputs = primitives::build(&mut graph, signature);
        let order = graph.reachable(outputs.iter().copied());
        let run = |wave: &Wave, lane| {
            let values =
                evaluate(&graph, &order, wave, &mut SparseMemory::default()).map_err(|error| error.to_string())?;
            Ok(outputs.iter().map(|&output| values.get(output, lane)).collect())
        };
        let cases = self.options.cases * if signature.op.is_lane_local() { 8 } else { 1 };
        self.compare(&format!("{signature:?}"), &graph, &outputs, cases, &mut { run });
        self.tally.primitives += 1;
    }

    fn opcode(&mut self, id: OpcodeId) {
        let codec = codec(self.options.target);
        let mut failure = None;
        let before = self.tally.forms;
        for instruction in forms::forms(codec, id, &mut Rng::with_seed(self.seed)) {
            match self.instruction(&instruction) {
                Ok(()) => self.tally.forms += 1,
                Err(error @ LiftError::Unsupported { .. }) => failure = Some(error.to_string()),
                Err(error) => self.tally.differences.push(format!("`{}`: {error}", codec.print(&instruction))),
            }
        }
        let opcode = codec.isa().opcode(id);
        match self.tally.forms > before {
            true => self.tally.opcodes += 1,
            false if forms::needs_wave32(opcode) && self.options.target.wave().lanes() != 32 => {}
            false => self
                .tally
                .unchecked
                .push(failure.unwrap_or_else(|| format!("`{}` has no form that could be made up", opcode.mnemonic()))),
        }
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), LiftError> {
        let target = self.options.target;
        let (semantics, mut graph) = (waveproof_snapshots::semantics(target.arch()), Graph::new(target.wave()));
        let mut state = State::with_mode(&mut graph, target.arch(), Mode::default());
        let step = semantics.lift(&mut graph, &mut state, instruction)?;
        let mut registers: Vec<Reg> = step.writes.into_iter().filter(|reg| !matches!(reg, Reg::Memory(_))).collect();
        Rng::with_seed(self.seed).shuffle(&mut registers);
        registers.truncate(MAX_REGISTERS);
        registers.push(Reg::Pc);
        let outputs: Vec<Value> = registers.iter().map(|&reg| state.get(&mut graph, reg)).collect();
        // The interpreter lifts the instruction again for each mode, as it does when it runs a program.
        let mut interpreter = Interpreter::new(semantics);
        let mut interpret = |wave: &Wave, lane| {
            let mut wave = wave.clone();
            interpreter
                .step(&mut wave, instruction, &mut SparseMemory::default())
                .map_err(|error| error.to_string())?;
            Ok(registers.iter().map(|&reg| wave.get(reg, lane).into()).collect())
        };
        let name = format!("`{}`", codec(target).print(instruction));
        self.compare(&name, &graph, &outputs, self.options.cases, &mut interpret);
        Ok(())
    }

    /// Compares Z3's values for some outputs, in one lane, with the interpreter's and the fast executor's.
    fn compare(&mut self, name: &str, graph: &Graph, outputs: &[Value], cases: usize, interpret: Interpret<'_>) {
        let (target, plan) = (self.options.target, Plan::new(graph, outputs.iter().copied()));
        let mut generator = Generator::new(graph, &plan, self.seed);
        let (lane, modes) = (generator.random.u32(..target.wave().lanes()), modes(graph, &plan.order, target));
        let make_wave = |case: usize| {
            let (sample, mut wave) = (generator.sample(graph, &plan.leaves, case), Wave::new(target));
            for &leaf in &plan.leaves {
                if let Op::Input(reg) = graph.node(leaf).op {
                    wave.set_lanes(reg, |lane| sample.get(leaf, lane) as u64);
                }
            }
            wave.set(Reg::Mode, modes[case % modes.len()].into());
            // An inactive lane computes nothing, so it is kept rare.
            wave.set_exec(wave.exec() | u64::from(case % 8 != 7 || modes.len() > 1) << lane);
            wave
        };
        let waves: Vec<Wave> = (0..cases.max(modes.len())).map(make_wave).collect();
        let answers =
            Probe::new(graph, &outputs.iter().map(|&output| (output, lane)).collect::<Vec<_>>()).and_then(|probe| {
                let approximates = probe.inputs().any(|(node, _)| matches!(graph.node(node).op, Op::Approx(_)));
                let inputs = |wave: &Wave| {
                    let values = approximates
                        .then(|| evaluate(graph, &plan.order, wave, &mut SparseMemory::default()).ok())
                        .flatten();
                    let input = |(node, lane): (Value, u32)| match (graph.node(node).op, &values) {
                        (Op::Input(reg), _) => wave.get(reg, lane).into(),
                        (Op::Approx(_), Some(values)) => values.get(node, lane),
                        _ => 0,
                    };
                    probe.inputs().map(input).collect()
                };
                probe.evaluate(
                    &waves.iter().map(inputs).collect::<Vec<_>>(),
                    Limits { time: Duration::from_secs(600), memory: 4 << 30 },
                )
            });
        let answers = match answers {
            Ok(answers) => answers,
            Err(why) => return self.tally.unchecked.push(format!("{name}: {why}")),
        };
        // Accesses cannot be compiled outside a block. The emulator's own tests compare the executors on those.
        let mut compiled = Function::new(graph, outputs);
        for (wave, answer) in waves.iter().zip(answers) {
            self.tally.cases += 1;
            let fast = compiled.as_mut().map(|compiled| {
                for &leaf in &plan.leaves {
                    if let Op::Input(reg) = graph.node(leaf).op {
                        compiled.set(leaf, |lane| wave.get(reg, lane).into());
                    }
                }
                compiled.run();
                ("the fast executor", Ok(outputs.iter().map(|&output| compiled.get(output, lane)).collect()))
            });
            for (engine, result) in std::iter::once(("the interpreter", interpret(wave, lane))).chain(fast) {
                if answer.is_none() || result.as_ref().ok() != answer.as_ref() {
                    let inputs: Vec<String> = wave
                        .nonzero()
                        .take(24)
                        .map(|reg| format!("{}={:#x}", reg.name(target.arch()), wave.get(reg, lane)))
                        .collect();
                    let answer = answer
                        .map_or("that an approximate result breaks its axiom".into(), |values| format!("{values:x?}"));
                    return self.tally.differences.push(format!(
                        "{name} in lane {lane} with {}: {engine} gives {result:x?}, and Z3 {answer}",
                        inputs.join(" ")
                    ));
                }
            }
        }
    }
}

/// Computes the outputs in a lane from a wave.
type Interpret<'a> = &'a mut dyn FnMut(&Wave, u32) -> Result<Vec<u128>, String>;
