//! Finds accesses to the same bytes that nothing orders.

use waveproof_semantics::ir::{Access, Space};

use super::cells::{Cell, Cells};
use super::order::{Clock, History, Stamp};
use super::postponed::Postponed;
use super::role::Role;
use crate::observer::{Deed, Seen, each_lane};
use crate::reference::Environment;

/// Two accesses that race.
#[derive(Clone, Copy, Debug)]
pub(super) struct Race {
    pub(super) space: Space,
    pub(super) address: u64,
    pub(super) earlier: Stamp,
    pub(super) later: Stamp,
}

pub(super) struct Races {
    pub(super) global: Cells,
    lds: Cells,
    pub(super) postponed: Postponed,
    pub(super) history: History,
    /// The role of each instruction, by the number that stamps have for it.
    pub(super) roles: Vec<Role>,
    /// What has been found and not yet reported.
    pub(super) found: Vec<Race>,
}

/// Holds one access of a wave against the cells that it reaches.
struct Judge<'a> {
    space: Space,
    role: Role,
    clock: &'a mut Clock,
    history: &'a mut History,
    roles: &'a [Role],
    found: &'a mut Vec<Race>,
}

impl Judge<'_> {
    /// Whether there is no such access. LDS starts afresh in each workgroup.
    #[inline(always)]
    fn is_absent(&self, stamp: Stamp) -> bool {
        stamp.phase() < if self.space == Space::Lds { self.clock.start } else { 1 }
    }

    #[inline(always)]
    fn is_plainly_before(&self, earlier: Stamp) -> bool {
        self.is_absent(earlier) || self.clock.follows(earlier)
    }

    /// Whether an access is one that no barrier separates from this one, whoever made it.
    #[inline(always)]
    fn is_recent(&self, stamp: Stamp) -> bool {
        !self.is_absent(stamp) && !(self.clock.start..self.clock.horizon).contains(&stamp.phase())
    }

    #[inline(never)]
    fn hold_against(&mut self, cell: &Cell, later: Stamp, address: u64) {
        let racing = [cell.write, cell.others[0], cell.others[1]].into_iter().find(|&earlier| {
            !self.is_plainly_before(earlier)
                && self.roles[earlier.site()].races_with(self.role, self.space)
                && !self.history.has_passed_on(earlier, self.clock)
        });
        let is_new = |earlier: &Stamp| self.found.iter().all(|race| race.earlier.site() != earlier.site());
        let race = racing.filter(is_new).map(|earlier| Race { space: self.space, address, earlier, later });
        self.found.extend(race);
    }

    #[inline(always)]
    fn remember(&self, cell: &mut Cell, stamp: Stamp) {
        let first = cell.others[0];
        let is_superseded = self.is_plainly_before(first) && first.phase() <= stamp.phase();
        cell.others[usize::from(!is_superseded)] = stamp;
    }

    /// Tells whether the cell is settled now.
    #[inline(always)]
    fn load(&mut self, cell: &mut Cell, me: Stamp, address: u64) -> bool {
        let write = cell.write;
        let is_own = write.phase() >= self.clock.start && cell.writers >> self.clock.wave & 1 != 0;
        if self.is_recent(write) && !is_own {
            self.hold_against(cell, me, address);
        }
        self.remember(cell, me);
        self.space == Space::Global && write == Stamp::NONE && cell.others[0].phase() < self.clock.start
    }

    /// Waves may all store the same value, as when each has worked out the same total. `is_same` tells whether this
    /// store leaves the bytes as they are.
    #[inline(always)]
    fn store(&mut self, cell: &mut Cell, me: Stamp, address: u64, is_same: impl FnOnce() -> bool) {
        let Cell { write, others: [first, second], .. } = *cell;
        let has_varied = self.is_recent(write) || self.is_recent(first) || self.is_recent(second);
        if has_varied {
            let stores = |stamp: Stamp| matches!(self.roles[stamp.site()], Role::Store | Role::CoherentStore);
            if self.is_recent(write) && !cell.has_varied && stores(write) && is_same() {
                if !self.clock.follows(write) {
                    self.remember(cell, write);
                }
                let mates = if write.phase() >= self.clock.start { cell.writers } else { 0 };
                return (cell.write, cell.writers) = (me, mates | 1 << self.clock.wave);
            }
            if ![write, first, second].into_iter().all(|earlier| self.is_plainly_before(earlier)) {
                self.hold_against(cell, me, address);
            }
        }
        *cell = Cell { write: me, others: [Stamp::NONE; 2], writers: 1 << self.clock.wave, has_varied };
    }

    fn acquire(&mut self, cell: &Cell) {
        if !self.is_absent(cell.write) {
            self.history.release(cell.write);
            let phases = cell.others.iter().filter(|other| self.roles[other.site()].writes()).map(|it| it.phase());
            let (phase, clock) = (phases.fold(cell.write.phase(), u64::max), &mut *self.clock);
            if self.space == Space::Lds {
                clock.acquired_in_lds = clock.acquired_in_lds.max(phase);
                clock.acquired = self.history.acquired;
            } else {
                clock.acquired = clock.acquired.max(phase);
                self.history.acquired = self.history.acquired.max(phase);
            }
        }
    }

    fn atomic(&mut self, cell: &mut Cell, me: Stamp, address: u64) {
        if self.role == Role::Exchange {
            self.acquire(cell);
        }
        self.hold_against(cell, me, address);
        // A store stays on record, since the atomics of other waves race with it and not with this one.
        let write = cell.write;
        if self.is_recent(write) && self.roles[write.site()] == Role::Store {
            self.remember(cell, me);
        } else {
            cell.write = me;
            if !self.is_plainly_before(write) {
                self.remember(cell, write);
            }
        }
        // No wave can know what several have made together.
        (cell.writers, cell.has_varied) = (0, true);
    }
}

impl Races {
    pub(super) fn new(lds_bytes: u32) -> Races {
        let (history, found) = Default::default();
        let (global, lds, postponed) = (Cells::new(), Cells::new(), Postponed::new(lds_bytes));
        // Site 0 is that of `Stamp::NONE`.
        Races { global, lds, postponed, history, roles: vec![Role::Load], found }
    }

    /// Holds an access against the earlier ones, and remembers it. `memory` has not been changed by it yet.
    pub(super) fn access(&mut self, seen: &Seen<'_>, site: u32, clock: &mut Clock, memory: &mut impl Environment) {
        let (space, bytes, role) = (seen.shape.space, u64::from(seen.shape.bytes), self.roles[site as usize]);
        let (stamp, is_load) = (Stamp::new(clock, site), seen.shape.deed == Deed::Load);
        clock.tick = clock.tick.saturating_add((!is_load).into());
        let Races { global, lds, postponed, history, roles, found } = self;
        let mut judge = Judge { space, role, clock, history, roles, found };
        let cells = if space == Space::Lds { lds } else { global };
        if space == Space::Global {
            if is_load && seen.span.clone().is_some_and(|span| cells.are_settled(span)) {
                return;
            }
        } else if !is_load {
            postponed.before_write(seen, judge.clock, |load, bytes| {
                let reader = &mut Clock { wave: load.wave(), horizon: load.phase(), ..*judge.clock };
                let judge = Judge { clock: reader, history: judge.history, found: judge.found, ..judge };
                cells.visit(bytes, false, |page, cell, _| judge.remember(&mut page.cells[cell], load));
            });
        } else if postponed.takes(seen, stamp, judge.clock) {
            return;
        }
        if seen.shape.deed == Deed::Atomic {
            judge.history.release(stamp);
        }
        for lane in each_lane(seen.lanes) {
            let (me, start) = (stamp.in_lane(lane), seen.address(lane));
            let reached = start..start.saturating_add(bytes);
            match role {
                Role::Load | Role::Guess => cells.visit(reached, true, |page, cell, address| {
                    if judge.load(&mut page.cells[cell], me, address) {
                        page.settle(cell, true);
                    }
                }),
                Role::CoherentLoad => cells.visit(reached, true, |page, cell, _| judge.acquire(&page.cells[cell])),
                Role::Store | Role::CoherentStore => cells.visit(reached, false, |page, cell, address| {
                    let (earlier, value) = (page.cells[cell].write, |lane| seen.value.at(lane) << (32 - 8 * bytes));
                    // Hardware promises no order among the lanes of one store either.
                    if earlier.in_lane(lane) == me
                        && (seen.lanes & ((1 << lane) - 1)) >> earlier.lane() & 1 != 0
                        && seen.address(earlier.lane()) == start
                    {
                        if value(earlier.lane()) != value(lane) && judge.found.is_empty() {
                            judge.found.push(Race { space, address, earlier, later: me });
                        }
                        return;
                    }
                    let mut old = || memory.load(Access { space, bytes: bytes as u8, per_lane: true }, lane, start);
                    let is_same = || old().is_some_and(|old| (old as u32) << (32 - 8 * bytes) == value(lane));
                    judge.store(&mut page.cells[cell], me, address, is_same);
                    page.settle(cell, false);
                }),
                Role::Update | Role::Exchange => cells.visit(reached, false, |page, cell, address| {
                    judge.atomic(&mut page.cells[cell], me, address);
                    page.settle(cell, false);
                }),
            }
        }
    }

    /// Moves a write to LDS into the phase that its wave has just begun, since it was still under way at the barrier.
    pub(super) fn prolong(&mut self, bytes: std::ops::Range<u64>, site: u32, clock: &Clock) {
        self.postponed.note_write(&bytes, clock.phase);
        self.lds.visit(bytes, false, |page, cell, _| {
            let write = &mut page.cells[cell].write;
            if (write.site(), write.wave()) == (site as usize, clock.wave) {
                *write = Stamp::new(clock, site).in_lane(write.lane());
            }
        });
    }
}
