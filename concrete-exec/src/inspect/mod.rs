//! Ways of looking at a launch: a trace, stops, who wrote what, and a profile. Each runs on one thread.
//!
//! An [`Inspector`] sees registers, so the waves that it follows run on the reference interpreter. A [`Listener`]
//! needs only to hear of instructions and accesses, which the fast executor can tell it.

mod debug;
mod floats;
mod profile;
mod trace;
mod writers;

use std::ops::Range;

pub use debug::Stop;
pub use profile::{AccessProfile, Profile};
pub(crate) use trace::Tracer;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Access, Space};
use waveproof_semantics::isa::Instruction;
pub use writers::Writers;

use crate::launch::Plan;
use crate::observer::Event;
use crate::reference::{Environment, Piece};
use crate::site::Who;
use crate::{Cause, Region, Wave};

/// Which instructions of which waves to trace or to stop at. Each method narrows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    workgroup: Option<[u32; 3]>,
    wave: Option<u32>,
    code: Option<Vec<Range<u64>>>,
    memory: Option<Range<u64>>,
}

impl Selection {
    /// Every instruction of every wave.
    pub fn all() -> Selection {
        Selection::default()
    }

    /// Only the workgroup at this position.
    pub fn workgroup(self, position: [u32; 3]) -> Selection {
        Selection { workgroup: Some(position), ..self }
    }

    /// Only the wave with this number in its workgroup.
    pub fn wave(self, number: u32) -> Selection {
        Selection { wave: Some(number), ..self }
    }

    /// Only the instructions at these addresses, as [`Kernel::instructions_at`](crate::Kernel::instructions_at) gives
    /// them. A wave stops when it comes into one of the ranges, and not at each instruction there.
    pub fn instructions(self, addresses: Vec<Range<u64>>) -> Selection {
        Selection { code: Some(addresses), ..self }
    }

    /// Only instructions that reach some of these addresses of global memory. This counts only for a trace.
    pub fn memory(self, addresses: Range<u64>) -> Selection {
        Selection { memory: Some(addresses), ..self }
    }

    /// Why it selects no wave of a launch, if it does not.
    pub(crate) fn misfit(&self, plan: &Plan) -> Option<String> {
        let (workgroups, waves) = (plan.workgroups, plan.waves());
        let outside = self.workgroup.filter(|wanted| wanted.iter().zip(workgroups).any(|(&id, count)| id >= count));
        let outside = outside.map(|[x, y, z]| format!("a grid of {workgroups:?} has no workgroup ({x}, {y}, {z})"));
        outside.or(self
            .wave
            .filter(|&wave| wave >= waves)
            .map(|wave| format!("there is no wave {wave}: a workgroup has {waves}, which are numbered from 0")))
    }

    fn has_wave(&self, (workgroup, wave): Who) -> bool {
        self.workgroup.is_none_or(|wanted| wanted == workgroup) && self.wave.is_none_or(|wanted| wanted == wave)
    }

    fn has_instruction(&self, address: u64) -> bool {
        self.code.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(&address)))
    }
}

/// Executes the instruction at a wave's PC.
pub(crate) type Execute<'a> = &'a mut dyn FnMut(&mut Wave, &mut dyn Environment) -> Result<Option<Control>, Cause>;

/// Sees the registers around each instruction.
pub(crate) trait Inspector {
    /// A wave takes its turn. Tells whether it wants to see that.
    fn turn(&mut self, who: Who) -> bool;

    /// Has an instruction executed.
    fn step(
        &mut self,
        instruction: &Instruction,
        wave: &mut Wave,
        outside: &mut dyn Environment,
        execute: Execute<'_>,
    ) -> Result<Option<Control>, Cause>;
}

/// One lane's part of an access that has succeeded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    access: Access,
    lane: u32,
    address: u64,
    writes: bool,
    /// What is there afterwards.
    value: u64,
}

impl Touch {
    fn bytes(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.access.bytes.into())
    }
}

/// Hears of instructions and accesses.
pub(crate) trait Listener {
    /// A wave takes its turn.
    fn turn(&mut self, _who: Who) {}

    /// As [`Event::Run`].
    fn run(&mut self, _pc: u64, _instructions: u32, _exec: u64) {}

    /// Whether it must hear of accesses to a space. The others are made a wave at a time.
    fn cares_for(&self, _space: Space) -> bool {
        true
    }

    fn touch(&mut self, touch: Touch);
}

impl Listener for Vec<Touch> {
    fn touch(&mut self, touch: Touch) {
        self.push(touch);
    }
}

/// Passes accesses on, and tells a listener.
pub(crate) struct Tap<'a> {
    pub(crate) inner: &'a mut dyn Environment,
    pub(crate) listener: &'a mut dyn Listener,
}

impl Environment for Tap<'_> {
    fn refuses_forbidden_forms(&self) -> bool {
        self.inner.refuses_forbidden_forms()
    }

    fn load(&mut self, access: Access, lane: u32, address: u64) -> Option<u64> {
        let value = self.inner.load(access, lane, address)?;
        self.listener.touch(Touch { access, lane, address, writes: false, value });
        Some(value)
    }

    fn load_beyond(&mut self, access: Access, address: u64, piece: Piece) -> Option<u64> {
        self.inner.load_beyond(access, address, piece)
    }

    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()> {
        self.inner.store(access, lane, address, value)?;
        self.listener.touch(Touch { access, lane, address, writes: true, value });
        Some(())
    }

    fn update(&mut self, access: Access, lane: u32, address: u64, new: &mut dyn FnMut(u64) -> u64) -> Option<u64> {
        let mut written = None;
        let old = self.inner.update(access, lane, address, &mut |old| *written.insert(new(old)))?;
        self.listener.touch(Touch { access, lane, address, writes: true, value: written.unwrap_or(old) });
        Some(old)
    }

    fn region(&mut self, space: Space, address: u64) -> Option<Region> {
        self.inner.region(space, address).filter(|_| !self.listener.cares_for(space))
    }

    fn observe(&mut self, event: &Event<'_>) {
        if let Event::Run { pc, instructions, exec } = *event {
            self.listener.run(pc, instructions, exec);
        }
    }
}
