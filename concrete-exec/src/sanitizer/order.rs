//! Which accesses are ordered, by barriers and by atomics.
//!
//! Time is counted in phases. A workgroup starts in a phase of its own, and each wave moves on to the next when it
//! signals a barrier. An access is ordered before a wave's next one if that wave made it, if the wave has since passed
//! a barrier with its maker, or if its maker released it and the wave has acquired something as late.
//!
//! The last rule takes all atomics and flags for one. So it may see an order where there is none, but it sees every
//! order that there is, in constant time and space.

use rustc_hash::FxHashMap;

/// A workgroup has at most 1024 work-items, in waves of at least 32.
pub(super) const MAX_WAVES: usize = 32;
const LANE_BITS: u32 = 6;
const WAVE_BITS: u32 = 5;
const SITE_BITS: u32 = 17;
const TICK_BITS: u32 = 6;
const PHASE_SHIFT: u32 = LANE_BITS + WAVE_BITS + SITE_BITS + TICK_BITS;
pub(super) const MAX_SITES: usize = 1 << SITE_BITS;
/// Half of the phases that a stamp can hold, which leaves the workgroup that starts here room to finish.
pub(super) const MAX_PHASE: u64 = 1 << (63 - PHASE_SHIFT);

/// Who made an access, when, and with which instruction. Later phases compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
    /// No access. It is in phase 0, which no workgroup has.
    pub(super) const NONE: Stamp = Stamp(0);

    pub(super) fn new(&Clock { wave, phase, tick, .. }: &Clock, site: u32) -> Stamp {
        let time = phase << TICK_BITS | u64::from(tick.min((1 << TICK_BITS) - 1));
        Stamp(((time << SITE_BITS | u64::from(site)) << WAVE_BITS | u64::from(wave)) << LANE_BITS)
    }

    fn tick(self) -> u8 {
        (self.0 >> (PHASE_SHIFT - TICK_BITS)) as u8 % (1 << TICK_BITS)
    }

    #[inline(always)]
    pub(super) fn in_lane(self, lane: u32) -> Stamp {
        Stamp(self.0 >> LANE_BITS << LANE_BITS | u64::from(lane))
    }

    #[inline(always)]
    pub(super) fn phase(self) -> u64 {
        self.0 >> PHASE_SHIFT
    }

    #[inline(always)]
    pub(super) fn site(self) -> usize {
        (self.0 >> (LANE_BITS + WAVE_BITS)) as usize % MAX_SITES
    }

    #[inline(always)]
    pub(super) fn wave(self) -> u32 {
        (self.0 >> LANE_BITS) as u32 % (1 << WAVE_BITS)
    }

    pub(super) fn lane(self) -> u32 {
        self.0 as u32 % (1 << LANE_BITS)
    }
}

/// Where one wave stands in time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    pub(super) wave: u32,
    /// The first phase of its workgroup.
    pub(super) start: u64,
    /// The phase of its accesses.
    pub(super) phase: u64,
    /// How many writes it has made in this phase, any of which may be a release. Stamps count only the first few.
    pub(super) tick: u8,
    /// It is ordered after what its workgroup did before this phase. That is `phase`, except inside a split barrier.
    pub(super) horizon: u64,
    /// The latest phase of a release that it has acquired.
    pub(super) acquired: u64,
    /// Likewise through LDS, which tells it only of its own workgroup.
    pub(super) acquired_in_lds: u64,
}

impl Clock {
    /// Whether an access is this wave's own, or one of its workgroup from before a barrier.
    #[inline(always)]
    pub(super) fn follows(&self, earlier: Stamp) -> bool {
        earlier.phase() >= self.start && (earlier.phase() < self.horizon || earlier.wave() == self.wave)
    }
}

/// The workgroups that have started, and what they have released.
#[derive(Default)]
pub(super) struct History {
    /// Each phase in which one started or was taken up again, with its number.
    starts: Vec<(u64, u64)>,
    /// By a workgroup's number: the last phase in which it released, and each wave's tick when it last did so then.
    released: FxHashMap<u64, (u64, [Option<u8>; MAX_WAVES])>,
    /// The most that a wave of the running workgroup has acquired, which it may pass on to the others.
    pub(super) acquired: u64,
}

impl History {
    pub(super) fn switch_to(&mut self, workgroup: u64, phase: u64) {
        self.starts.push((phase, workgroup));
        self.acquired = 0;
    }

    /// The number of the workgroup that made an access.
    pub(super) fn workgroup(&self, stamp: Stamp) -> u64 {
        self.starts[self.starts.partition_point(|&(start, _)| start <= stamp.phase()).saturating_sub(1)].1
    }

    pub(super) fn running(&self) -> u64 {
        self.starts.last().map_or(0, |&(_, workgroup)| workgroup)
    }

    /// Notes that all that is ordered before an access may now be acquired.
    pub(super) fn release(&mut self, stamp: Stamp) {
        let (phase, ticks) = self.released.entry(self.workgroup(stamp)).or_default();
        if stamp.phase() > *phase {
            (*phase, *ticks) = (stamp.phase(), [None; MAX_WAVES]);
        }
        let tick = &mut ticks[stamp.wave() as usize];
        *tick = (*tick).max((stamp.phase() == *phase).then(|| stamp.tick()));
    }

    /// Whether a wave is ordered after an access by way of atomics or flags. What its own workgroup did before it last
    /// gave way to others counts as ordered too.
    pub(super) fn has_passed_on(&self, earlier: Stamp, to: &Clock) -> bool {
        if earlier.phase() < to.start && self.workgroup(earlier) == self.running() {
            return true;
        }
        let covers = |(phase, ticks): &(u64, [Option<u8>; MAX_WAVES])| {
            (earlier.phase(), Some(earlier.tick())) <= (*phase, ticks[earlier.wave() as usize])
        };
        let acquired = if earlier.phase() >= to.start { to.acquired.max(to.acquired_in_lds) } else { to.acquired };
        earlier.phase() <= acquired && self.released.get(&self.workgroup(earlier)).is_some_and(covers)
    }
}
