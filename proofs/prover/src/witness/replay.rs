//! Runs one side on the reference interpreter, instruction by instruction, with nothing of the symbolic run.

use std::collections::BTreeMap;

use waveproof_concrete_exec::Wave;
use waveproof_concrete_exec::reference::{Environment, Interpreter, evaluate};
use waveproof_program::hazards::synchronising;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Access, Approx, FloatFormat, Graph, Reg, Space, Value};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::lift::{Event, State, Symbolic};

use super::Sample;
use super::evaluate::{Byte, Values, bytes_of};
use crate::outputs::{Output, Place};
use crate::program::{Exit, Next, Statement};
use crate::question::Question;
use crate::run::control_event;
use crate::{Detour, Side};

const MAX_STEPS: usize = 100_000;

/// The sample's memory and approximate results.
pub(super) struct World<'a> {
    sample: &'a Sample,
    written: BTreeMap<Byte, u8>,
    /// What addresses are moved by since the last barrier.
    epoch: u64,
    /// How many barriers and messages there have been.
    events: usize,
    /// For each byte that was touched at a moved address: the code's own address, and after how many events.
    pub(super) origins: BTreeMap<Byte, (u64, usize)>,
}

impl World<'_> {
    pub(super) fn read(&self, access: Access, lane: u32, address: u64) -> u64 {
        let bytes = bytes_of(access, lane, address)
            .rev()
            .map(|byte| self.written.get(&byte).copied().unwrap_or(self.sample.byte(byte)));
        bytes.fold(0, |value, byte| value << 8 | u64::from(byte))
    }

    fn moved(&mut self, access: Access, lane: u32, address: u64) -> u64 {
        if access.space == Space::Scratch || self.epoch == 0 {
            return address;
        }
        let (moved, events) = (address.wrapping_add(self.epoch), self.events);
        let own = bytes_of(access, lane, address).map(|(_, _, own)| (own, events));
        self.origins.extend(bytes_of(access, lane, moved).zip(own));
        moved
    }
}

impl Environment for World<'_> {
    fn load(&mut self, access: Access, lane: u32, address: u64) -> Option<u64> {
        let address = self.moved(access, lane, address);
        Some(self.read(access, lane, address))
    }

    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()> {
        let address = self.moved(access, lane, address);
        self.written.extend(bytes_of(access, lane, address).zip(value.to_le_bytes()));
        Some(())
    }

    fn approximate(&mut self, function: Approx, format: FloatFormat, args: &[u64]) -> u64 {
        self.sample.result(function, format, args)
    }
}

/// An event that has happened.
pub(super) struct Seen {
    /// Its instruction.
    pub(super) index: usize,
    pub(super) fences: bool,
    pub(super) code: u128,
    /// For an export, how many barriers and messages came before it.
    pub(super) after: usize,
    /// Each operand in each lane.
    pub(super) operands: Vec<Vec<u128>>,
}

pub(super) struct Replay<'a> {
    pub(super) wave: Wave,
    pub(super) world: World<'a>,
    pub(super) exit: Exit,
    pub(super) events: Vec<Seen>,
    /// Whether it ran an instruction that the emulator does not have.
    pub(super) has_graphics: bool,
    /// Each instruction's index, and the wave after it.
    pub(super) steps: Vec<(usize, Wave)>,
    /// The instructions with their symbolic parts filled in, where they can be encoded so.
    pub(super) concrete: Vec<Option<Instruction>>,
}

/// A byte of memory by the address that the code used, with the barrier after which it did if that matters.
pub(super) fn name_of(runs: &[Replay<'_>; 2], byte @ (space, _, address): Byte) -> String {
    match runs.iter().find_map(|run| run.world.origins.get(&byte)) {
        Some((own, events)) => format!("{}[{own:#x}] after barrier or message {events}", space.name()),
        None => format!("{}[{address:#x}]", space.name()),
    }
}

/// `value_of` gives the uniform values of the comparison's graph.
pub(super) fn replay<'a>(
    side: &Side<'_>,
    wave: Wave,
    sample: &'a Sample,
    epochs: &[Value],
    value_of: &dyn Fn(Value) -> u128,
) -> Option<Replay<'a>> {
    let (statements, target) = (side.program.statements(), wave.target());
    let codec = waveproof_encoding::Codec::new(side.semantics.isa(), target.wave());
    let concrete = statements.iter().map(|statement| statement.concrete(&codec, value_of)).collect();
    let world = World { sample, written: BTreeMap::new(), epoch: 0, events: 0, origins: BTreeMap::new() };
    let mut run = Replay {
        wave,
        world,
        exit: Exit::FallsThrough,
        events: Vec::new(),
        has_graphics: false,
        steps: Vec::new(),
        concrete,
    };
    let (mut interpreter, base, mut index) =
        (Interpreter::new(side.semantics), run.wave.get(Reg::Pc, 0), side.program.start);
    while let Some(statement) = statements.get(index) {
        let here = base.wrapping_add(side.program.offset(index));
        run.wave.set(Reg::Pc, here);
        // A constant may have been given another encoding, of another size, than the program was laid out with.
        let (control, size) = match &run.concrete[index] {
            Some(instruction) if side.semantics.is_graphics(instruction) => {
                let (instruction, mut state) = (*instruction, State::default());
                let mut graph = Graph::new(target.wave());
                let when = (graph.int(32, 0), synchronising(side.semantics.isa(), &instruction).is_some());
                let (_, event) = side.semantics.lift_graphics(&mut graph, &mut state, &instruction, when).ok()?;
                run.has_graphics = true;
                run.apply(&graph, &state, &[], event.as_ref().map(|event| (event, index)))?;
                (None, instruction.size())
            }
            Some(instruction) => {
                (interpreter.step(&mut run.wave, instruction, &mut run.world).ok()?, instruction.size())
            }
            None => (step_symbolic(side, statement, &mut run, value_of)?, statement.instruction.size()),
        };
        run.steps.push((index, run.wave.clone()));
        match control {
            _ if run.steps.len() > MAX_STEPS => return None,
            Some(Control::End) => return Some(Replay { exit: Exit::Ends, ..run }),
            Some(control) => {
                let (mut graph, state) = (Graph::new(target.wave()), State::default());
                let event = control_event(&mut graph, side.semantics, &state, &statement.instruction, control);
                run.apply(&graph, &state, &[], Some((&event, index)))?;
            }
            None => {}
        }
        if let Some(last) = run.world.events.checked_sub(1) {
            run.world.epoch = value_of(*epochs.get(last)?) as u64;
        }
        let pc = run.wave.get(Reg::Pc, 0);
        let next = if pc == here.wrapping_add(size as u64) {
            Next::Index(index + 1)
        } else {
            side.program.next(index, pc.wrapping_sub(base) as i64).unwrap_or(Next::Exit(Exit::Indirect))
        };
        match next {
            _ if let Some(Detour::Into(to, _) | Detour::Back(to)) = statement.detour => index = to,
            // No interpreter has the code that this leads to.
            _ if statement.detour.is_some() => return None,
            _ if statement.jumps_indirectly(side.semantics) => return Some(Replay { exit: Exit::Indirect, ..run }),
            Next::Index(to) => index = to,
            Next::Exit(exit) => return Some(Replay { exit, ..run }),
        }
    }
    Some(run)
}

/// In the place of a replay of a stated behaviour, which has no instructions: what its graph gives for one output.
pub(super) fn stated<'a>(
    question: &Question<'_>,
    (mut wave, sample): (Wave, &'a Sample),
    (output, lane): (Output, u32),
    values: &Values,
) -> Option<Replay<'a>> {
    let mut world = World { sample, written: BTreeMap::new(), epoch: 0, events: 0, origins: BTreeMap::new() };
    match output.place {
        Place::Register([reg, _]) => wave.set_lanes(reg, |lane| values.get(output.whole[0], lane) as u64),
        Place::Memory(access, at) => {
            world.store(access, lane, values.get(at, lane) as u64, values.get(output.whole[0], lane) as u64)?
        }
        Place::Exit if question.goal.graph.width(output.whole[0]) > 1 => {
            wave.set(Reg::Pc, values.get(output.whole[0], 0) as u64)
        }
        Place::Exit | Place::Event(_) | Place::Claim => return None,
    }
    let (exit, (events, steps, concrete)) = (question.runs[0].exits.keys().next()?.clone(), Default::default());
    Some(Replay { wave, world, exit, events, has_graphics: false, steps, concrete })
}

/// Runs an instruction whose constants no encoding can hold together.
fn step_symbolic(
    side: &Side<'_>,
    statement: &Statement,
    run: &mut Replay<'_>,
    value_of: &dyn Fn(Value) -> u128,
) -> Option<Option<Control>> {
    let (mut graph, mut state) = (Graph::new(run.wave.target().wave()), State::default());
    state.set(Reg::Mode, graph.int(32, run.wave.get(Reg::Mode, 0).into()));
    let known = |part: &Symbolic| match *part {
        Symbolic::Field(field, value) => Symbolic::Field(field, graph.int(64, value_of(value))),
        Symbolic::Constant(field, value) => Symbolic::Constant(field, graph.int(64, value_of(value))),
    };
    let symbolic: Vec<Symbolic> = statement.symbolic.iter().map(known).collect();
    let step = side.semantics.lift_symbolic(&mut graph, &mut state, &statement.instruction, &symbolic).ok()?;
    run.apply(&graph, &state, &step.accesses, None)?;
    Some(step.control)
}

impl Replay<'_> {
    /// Evaluates one lifted instruction on the wave: the state that it leaves, its accesses, and its event and index.
    fn apply(
        &mut self,
        graph: &Graph,
        state: &State,
        accesses: &[Value],
        event: Option<(&Event, usize)>,
    ) -> Option<()> {
        let sent = event.iter().flat_map(|(event, _)| event.operands.iter().map(|it| it.value).chain([event.code]));
        let order = graph.reachable(state.iter().map(|(_, value)| value).chain(accesses.iter().copied()).chain(sent));
        let values = evaluate(graph, &order, &self.wave, &mut self.world).ok()?;
        for (reg, value) in state.iter().filter(|(reg, _)| !matches!(reg, Reg::Memory(_))) {
            self.wave.set_lanes(reg, |lane| values.get(value, lane) as u64);
        }
        if let Some((event, index)) = event {
            let lanes = |value| (0..graph.wave().lanes()).map(|lane| values.get(value, lane)).collect();
            let operands = event.operands.iter().map(|sent| lanes(sent.value)).collect();
            // An unknown function gives 0 here.
            let after = self.events.iter().filter(|it| it.fences && it.code != 0 && !event.fences).count();
            self.events.push(Seen { index, fences: event.fences, code: values.get(event.code, 0), after, operands });
            self.world.events += usize::from(event.fences);
        }
        Some(())
    }
}
