//! Watches a launch for mistakes that need not show in its results. `docs/sanitizer.md` says which.
//!
//! The fast executor compiles a second version of each block, which follows unwritten bits and reports each access.
//! The scheduler reports barriers. `races` judges the accesses, and `paths` the instructions.

mod cells;
mod finding;
mod memory;
mod order;
mod paths;
mod postponed;
mod races;
mod report;
mod role;
mod writes;

use std::rc::Rc;

pub use finding::{Finding, FindingKind, Findings};
pub(crate) use memory::Watched;
use order::{Clock, MAX_PHASE, MAX_SITES, MAX_WAVES};
use paths::{Paths, State};
use races::{Race, Races};
use report::{Report, Spot};
use role::Role;
use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_semantics::ir::{Reg, Space};
use waveproof_semantics::{RegSet, Run};
use writes::Writes;

use crate::launch::Plan;
use crate::memory::{Global, Pointer, Scratch, Storage, View, is_service};
use crate::observer::{Deed, Event, Seen, Usage, each_lane};
use crate::{Kernel, Wave};

/// What is known of one wave.
struct Watch {
    clock: Clock,
    path: Rc<State>,
    blocks: u64,
    /// The address of the block that it runs.
    block: u64,
    /// The lanes that it started with.
    lanes: u64,
    shadow_scratch: Scratch,
    /// Its last load of unwritten bits.
    unwritten_load: Option<(Spot, Space)>,
    /// Its last barrier.
    barrier: u64,
    writes: Writes,
}

/// What is kept of a workgroup while it waits for others.
struct Aside {
    waves: Vec<Watch>,
    shadow_lds: Storage,
    acquired: u64,
}

pub(crate) struct Sanitizer<'a> {
    plan: &'a Plan,
    global: &'a Global,
    pointers: Vec<Pointer>,
    report: Report<'a>,
    paths: Paths,
    races: Races,
    /// The number that stamps have for an instruction's loads, stores or atomics.
    numbers: FxHashMap<(u64, Deed), u32>,
    /// By that number: the instruction's address, and whether lanes make the access.
    sites: Vec<(u64, bool)>,
    /// The instructions whose writes to LDS have been under way at a barrier.
    prolonged: FxHashSet<u64>,
    /// Which bits of its registers a wave starts with.
    written_at_start: Wave,
    shadow_lds: Storage,
    waves: Vec<Watch>,
    running: usize,
    aside: FxHashMap<u64, Aside>,
    /// The instruction that made the last access, if that was to the memory through which a wave prints.
    printing: Option<u64>,
    /// The latest phase that any wave has reached.
    phase: u64,
}

impl<'a> Sanitizer<'a> {
    pub(crate) fn new(kernel: &'a Kernel, plan: &'a Plan, global: &'a Global, pointers: Vec<Pointer>) -> Self {
        let (target, code) = (kernel.target, &kernel.loaded.code);
        let (mut written, mut written_at_start) = (RegSet::default(), Wave::unwritten(target));
        for reg in plan.inputs(kernel) {
            written.insert(Run::new(reg, 1));
            written_at_start.set(reg, u64::MAX);
        }
        Sanitizer {
            plan,
            global,
            pointers,
            report: Report::new(target, code),
            paths: Paths::new(target, code.clone(), kernel.descriptor.allocated, written),
            races: Races::new(plan.lds_bytes),
            numbers: FxHashMap::default(),
            sites: vec![(0, false)],
            prolonged: FxHashSet::default(),
            written_at_start,
            shadow_lds: Storage::copy_of(&vec![0; plan.lds_bytes as usize]),
            waves: Vec::new(),
            running: 0,
            aside: FxHashMap::default(),
            printing: None,
            phase: 0,
        }
    }

    /// The findings, and whether there were more.
    pub(crate) fn finish(self) -> (Vec<Finding>, bool) {
        (self.report.findings, self.report.is_cut)
    }

    /// Whether stamps or cells have run out of room, so that the launch cannot go on.
    pub(crate) fn is_full(&self) -> bool {
        self.phase >= MAX_PHASE || self.sites.len() >= MAX_SITES || self.races.global.is_full()
    }

    fn switch_to(&mut self, workgroup: u64) {
        self.phase += 1;
        self.races.history.switch_to(workgroup, self.phase);
        self.report.running.0 = self.plan.workgroup(workgroup).0;
    }

    /// The running workgroup gives way to others.
    pub(crate) fn set_aside(&mut self) {
        let (waves, history) = (std::mem::take(&mut self.waves), &self.races.history);
        let aside = Aside { waves, shadow_lds: self.shadow_lds.clone(), acquired: history.acquired };
        self.aside.insert(history.running(), aside);
    }

    /// A workgroup that gave way goes on, in phases that come after all others.
    pub(crate) fn take_up(&mut self, workgroup: u64) {
        let Some(Aside { waves, shadow_lds, acquired }) = self.aside.remove(&workgroup) else { return };
        self.switch_to(workgroup);
        (self.waves, self.shadow_lds, self.races.history.acquired) = (waves, shadow_lds, acquired);
        let (start, earliest) = (self.phase, self.waves.iter().map(|watch| watch.clock.horizon).min().unwrap_or(0));
        for Watch { clock, .. } in &mut self.waves {
            (clock.start, clock.horizon, clock.phase) =
                (start, start + clock.horizon - earliest, start + clock.phase - earliest);
            self.phase = self.phase.max(clock.phase);
        }
    }

    /// Starts the next workgroup, and gives its waves their shadow registers.
    pub(crate) fn begin_workgroup<'w>(&mut self, workgroup: u64, waves: impl Iterator<Item = &'w mut Wave>) {
        self.switch_to(workgroup);
        self.shadow_lds.bytes_mut().fill(u8::MAX);
        self.waves.clear();
        for (wave, number) in waves.zip(0..MAX_WAVES as u32) {
            wave.written
                .get_or_insert_with(|| Box::new(self.written_at_start.clone()))
                .reset_to(&self.written_at_start);
            let (phase, lanes) = (self.phase, wave.target().wave().lanes());
            self.waves.push(Watch {
                clock: Clock { wave: number, start: phase, phase, horizon: phase, ..Clock::default() },
                path: self.paths.first(),
                blocks: 0,
                block: 0,
                lanes: wave.exec(),
                shadow_scratch: Scratch { bytes: Vec::new(), limit: self.plan.scratch_bytes, lanes },
                unwritten_load: None,
                barrier: 0,
                writes: Writes::default(),
            });
        }
    }

    /// A wave takes its turn. `has_passed` says that the barrier at which it waited has completed.
    pub(crate) fn resume(&mut self, wave: usize, has_passed: bool) {
        (self.running, self.report.running.1) = (wave, wave as u32);
        let clock = &mut self.waves[wave].clock;
        clock.horizon = if has_passed { clock.phase } else { clock.horizon };
    }

    /// The running wave has signalled the barrier at this address.
    pub(crate) fn signal(&mut self, pc: u64, exec: u64) {
        let watch = &mut self.waves[self.running];
        if let Some(lane) = each_lane(watch.lanes & !exec).next() {
            let spot = Spot { lane: Some(lane), ..Spot::of("passed over", pc) };
            self.report.add(FindingKind::Race, &[spot], || "only some lanes of a wave reach this barrier".into());
        }
        (watch.barrier, watch.clock.phase, watch.clock.tick) = (pc, watch.clock.phase + 1, 0);
        self.phase = self.phase.max(watch.clock.phase);
        // A barrier does not wait for memory, so a write that is still under way may land after it.
        for write in watch.writes.latest(watch.path.writes_under_way().collect()) {
            write.reached().for_each(|bytes| self.races.prolong(bytes, write.site, &watch.clock));
            self.prolonged.insert(write.pc);
        }
    }

    /// A barrier has completed. `signalled` is one of the waves that reached it, and `missing` one that ended instead.
    pub(crate) fn complete(&mut self, signalled: usize, missing: Option<usize>) {
        let acquired = self.waves.iter().map(|watch| watch.clock.acquired).max().unwrap_or(0);
        self.waves.iter_mut().for_each(|watch| watch.clock.acquired = acquired);
        if let Some(missing) = missing {
            let who = Some((self.report.running.0, signalled as u32));
            let spot = Spot { who, ..Spot::of("reached", self.waves[signalled].barrier) };
            let message = || format!("only some waves reach this barrier: wave {missing} ends without it");
            self.report.add(FindingKind::Race, &[spot], message);
        }
    }

    #[inline]
    fn observe(&mut self, event: &Event<'_>, memory: &mut View<'_>) {
        let watch = &mut self.waves[self.running];
        match *event {
            Event::Block { pc, instructions } => {
                (watch.blocks, watch.block) = (watch.blocks + 1, pc);
                self.paths.advance(&mut watch.path, (pc, instructions), &mut self.report);
            }
            Event::Run { .. } => {}
            Event::Access(ref seen) => {
                let is_printing = self.global.has_services && is_service(seen.address(seen.lanes.trailing_zeros()));
                self.printing = is_printing.then_some(seen.shape.pc);
                if !is_printing {
                    self.access(seen, memory)
                }
            }
            // The device library sends all the words of a packet, whether a call has so many or not.
            Event::Unwritten { pc, usage: Usage::Store, .. } if self.printing == Some(pc) => {}
            Event::Unwritten { pc, lane, usage } => self.unwritten(Spot { lane, ..Spot::of("used", pc) }, usage),
        }
    }

    fn access(&mut self, seen: &Seen<'_>, memory: &mut View<'_>) {
        let shape = seen.shape;
        let site = self.numbers.get(&(shape.pc, shape.deed)).copied().unwrap_or_else(|| self.number(seen));
        let watch = &mut self.waves[self.running];
        self.races.access(seen, site, &mut watch.clock, memory);
        if shape.space == Space::Lds {
            self.access_lds(seen, site);
        }
        while let Some(race) = self.races.found.pop() {
            self.report_race(race);
        }
    }

    #[inline]
    fn access_lds(&mut self, seen: &Seen<'_>, site: u32) {
        let (watch, pc) = (&mut self.waves[self.running], seen.shape.pc);
        if !watch.path.overtaken.is_empty() {
            let direct = watch.path.overtaken.iter().filter(|&&(by, _)| by == pc).map(|&(_, load)| load);
            let met = watch.writes.latest(direct.collect()).find_map(|write| Some((write.pc, write.met_by(seen)?)));
            if let Some((load, lane)) = met {
                let spots = [Spot::of("issued", load), Spot { lane: Some(lane), ..Spot::of("used", pc) }];
                self.report.add(FindingKind::Wait, &spots, || {
                    format!("LDS at {:#x} is used before the wait for the load that fills it", seen.address(lane))
                });
            }
        }
        if seen.shape.deed != Deed::Load {
            watch.writes.push(seen, site, watch.blocks);
        } else if self.races.roles[site as usize] == Role::Guess {
            // An atomic on a byte or a half swaps the whole dword, and puts back the rest as it was.
            let (dwords, _) = self.shadow_lds.bytes_mut().as_chunks_mut::<4>();
            for lane in each_lane(seen.lanes) {
                let shadow = dwords.get_mut(seen.address(lane) as usize / 4).filter(|shadow| shadow.contains(&0));
                shadow.into_iter().for_each(|shadow| *shadow = [0; 4]);
            }
        }
    }

    /// Gives an instruction's access a number and a role.
    #[cold]
    fn number(&mut self, Seen { shape, .. }: &Seen<'_>) -> u32 {
        self.races.roles.push(Role::of(shape, self.report.code, self.plan.target()));
        self.sites.push((shape.pc, shape.per_lane));
        let number = self.sites.len().min(MAX_SITES) as u32 - 1;
        *self.numbers.entry((shape.pc, shape.deed)).or_insert(number)
    }

    fn report_race(&mut self, Race { space, address, earlier, later }: Race) {
        let [first, second] = [earlier, later].map(|stamp| {
            let (pc, per_lane) = self.sites[stamp.site()];
            let who = Some((self.plan.workgroup(self.races.history.workgroup(stamp)).0, stamp.wave()));
            Spot { role: self.races.roles[stamp.site()].name(), pc, who, lane: per_lane.then(|| stamp.lane()) }
        });
        self.report.add(FindingKind::Race, &[first, second], || {
            let place = match self
                .global
                .nearest(address, &self.pointers)
                .filter(|near| address.wrapping_sub(near.address) < near.bytes)
            {
                _ if space == Space::Lds => format!("LDS at {address:#x}"),
                Some(near) => format!("byte {} of {}", address - near.address, near.name),
                None => format!("global memory at {address:#x}"),
            };
            let workgroups = [first, second].map(|spot| spot.who.map(|(workgroup, _)| workgroup));
            match () {
                _ if first.who == second.who => format!("two lanes of one store write different values to {place}"),
                _ if workgroups[0] != workgroups[1] => format!("two workgroups reach {place}, and nothing orders them"),
                _ if self.prolonged.contains(&first.pc) => {
                    format!(
                        "two waves reach {place}, and the first did not wait for its {} before the barrier",
                        first.role
                    )
                }
                _ => format!("two waves reach {place} with no barrier in between"),
            }
        });
    }

    #[cold]
    fn unwritten(&mut self, spot: Spot, usage: Usage) {
        let watch = &mut self.waves[self.running];
        let sink = match usage {
            Usage::Load(space) => return watch.unwritten_load = Some((spot, space)),
            Usage::Store => "a store to global memory",
            Usage::Address => "an address",
            Usage::Branch => "a branch or EXEC",
        };
        // The path already has the whole block, and so reads that come after this one.
        let is_earlier = |&&(pc, _): &&(u64, Reg)| pc <= spot.pc || pc < watch.block;
        let suspect = watch.path.suspects.iter().rev().find(is_earlier).or(watch.path.suspects.last());
        let source = match (watch.unwritten_load, suspect) {
            (Some((load, Space::Lds)), _) => Some((load, "LDS".to_owned())),
            (_, Some(&(pc, reg))) => Some((Spot::of("", pc), reg.name(self.plan.target().arch()))),
            (load, None) => load.map(|(load, _)| (load, "scratch".to_owned())),
        };
        let read =
            source.iter().map(|&(read, _)| Spot { role: "likely read", ..read }).filter(|read| read.pc != spot.pc);
        self.report.add(FindingKind::Uninitialised, &Vec::from_iter(read.chain([spot])), || {
            let from = source.as_ref().map_or("a register that was written only in part", |(_, name)| name);
            format!("bits that nothing wrote reach {sink}, probably from {from}")
        });
    }
}
