//! Drops dead operations, and gives each plane a slot: its final one where that is free, or else a temporary.

use waveproof_semantics::ir::Op;

use super::arena::Arena;
use super::doubles;
use super::emit::{Emitter, Pending, Plane, Source};
use super::program::{Kind, Operation, Program, Slot, Wide, WideKind};
use super::survey::Survey;

/// What an operation weighs if it runs in software, one lane at a time.
const SOFTWARE_WEIGHT: u32 = 600;
/// What any other [`Wide`] weighs.
const VECTOR_WEIGHT: u32 = 30;

impl Emitter {
    pub(super) fn inputs(&self, pending: &Pending) -> impl Iterator<Item = Plane> {
        let wide = (pending.kind == Kind::Wide).then(|| self.wides[pending.extra as usize].args.iter().flatten());
        pending.args.into_iter().flatten().chain(wide.into_iter().flatten().copied())
    }

    fn outputs(&self, (pending, result): &(Pending, Option<Plane>)) -> impl Iterator<Item = Plane> {
        let wide = (pending.kind == Kind::Wide).then(|| &self.wides[pending.extra as usize].results);
        result.iter().copied().chain(wide.into_iter().flatten().copied())
    }

    fn has_effect(&self, pending: &Pending) -> bool {
        match pending.kind {
            Kind::Wide => matches!(self.wides[pending.extra as usize].kind, WideKind::Atomic(_)),
            Kind::Survey | Kind::Load | Kind::Store | Kind::Check | Kind::Observe | Kind::ObserveIfAny => true,
            _ => false,
        }
    }

    /// The positions of the operations that are needed, and for each plane that of the last one that reads it.
    fn liveness(&self, homes: &[Option<Slot>]) -> (Vec<usize>, Vec<Option<usize>>) {
        let mut last_use: Vec<Option<usize>> = vec![None; self.planes.len()];
        let mut live = Vec::new();
        for (position, operation) in self.operations.iter().enumerate().rev() {
            let needed = |plane: Plane| last_use[plane.0 as usize].is_some() || homes[plane.0 as usize].is_some();
            if self.has_effect(&operation.0) || self.outputs(operation).any(needed) {
                self.inputs(&operation.0).for_each(|plane| _ = last_use[plane.0 as usize].get_or_insert(position));
                live.push(position);
            }
        }
        live.reverse();
        (live, last_use)
    }

    /// Makes a program that leaves each of these planes in its slot.
    pub(super) fn schedule(mut self, arena: &mut Arena, results: &[(Plane, Slot)]) -> Program {
        self.gather_products(arena.lanes, results);
        // Each result needs an operation of its own that computes it, in its slot's shape.
        let mut homes: Vec<Option<Slot>> = Vec::new();
        for &(plane, slot) in results {
            let info = self.info(plane);
            if info.source != Source::Fixed(slot) {
                let own = matches!(info.source, Source::Computed(_)) && info.per_lane == slot.per_lane;
                let taken = homes.get(plane.0 as usize).is_some_and(Option::is_some);
                let plane = if own && !taken { plane } else { self.fresh(Kind::Copy, &[plane], 0, slot.per_lane) };
                homes.resize(self.planes.len(), None);
                homes[plane.0 as usize] = Some(slot);
            }
        }
        homes.resize(self.planes.len(), None);
        self.fuse(&self.liveness(&homes).0, &homes);
        let (live, last_use) = self.liveness(&homes);
        Allocation {
            e: &self,
            arena,
            homes,
            last_use,
            slots: vec![None; self.planes.len()],
            free: Default::default(),
            used: [0; 2],
        }
        .run(&live)
    }
}

struct Allocation<'a> {
    e: &'a Emitter,
    arena: &'a mut Arena,
    /// Where each result has to end up.
    homes: Vec<Option<Slot>>,
    last_use: Vec<Option<usize>>,
    slots: Vec<Option<Slot>>,
    /// The uniform and the per-lane temporaries that are free again, and how many of the arena's have been taken.
    free: [Vec<Slot>; 2],
    used: [usize; 2],
}

fn operation(kind: Kind, per_lane: bool, args: &[Slot], result: Slot, extra: u32) -> Operation {
    let arg = |index: usize| args.get(index).copied().unwrap_or_default();
    let strides = std::array::from_fn(|index| if arg(index).per_lane { 4 } else { 0 });
    Operation {
        kind,
        per_lane,
        strides,
        args: std::array::from_fn(|index| arg(index).offset),
        result: result.offset,
        extra,
    }
}

/// Marks the first of each four loads or stores that move consecutive dwords.
fn mark_fours(program: &mut Program) {
    let Program { operations, transfers, .. } = program;
    let mut rest = &mut operations[..];
    while let [first, ..] = *rest {
        let follows = |index: usize| {
            let Some(op) = rest.get(index).filter(|op| op.kind == first.kind && op.per_lane == first.per_lane) else {
                return false;
            };
            let (it, head) = (&transfers[op.extra as usize], &transfers[first.extra as usize]);
            (it.access.bytes, it.survey, it.offset) == (4, head.survey, head.offset.wrapping_add(4 * index as i64))
        };
        let is_four = matches!(first.kind, Kind::Load | Kind::Store) && (0..4).all(follows);
        if is_four {
            rest[0].kind = if first.kind == Kind::Load { Kind::LoadFour } else { Kind::StoreFour };
        }
        rest = &mut rest[if is_four { 4 } else { 1 }..];
    }
}

impl Allocation<'_> {
    fn run(mut self, live: &[usize]) -> Program {
        let e = self.e;
        let (transfers, checks, surveys) = (e.transfers.clone(), e.checks.clone(), e.surveys.clone());
        let mut program = Program { transfers, checks, surveys, probes: e.probes.clone(), ..Program::default() };
        let fixed = e.planes.iter().zip(&self.last_use).filter_map(|(info, last)| match info.source {
            Source::Fixed(slot) => Some((slot, (*last)?)),
            _ => None,
        });
        let read_until: rustc_hash::FxHashMap<Slot, usize> = fixed.collect();
        let mut late = Vec::new();
        for &position in live {
            let (pending, result) = e.operations[position];
            let args: Vec<Slot> = pending.args.into_iter().flatten().map(|plane| self.slot(plane)).collect();
            // Every operation reads all its arguments for a lane before it writes, so its result may take their place.
            e.inputs(&pending).for_each(|plane| self.release(plane, position));
            for plane in e.outputs(&e.operations[position]) {
                let home = self.homes[plane.0 as usize];
                let in_place = home.filter(|home| read_until.get(home).is_none_or(|&last| last <= position));
                let slot = in_place.unwrap_or_else(|| self.temporary(e.info(plane).per_lane));
                self.slots[plane.0 as usize] = Some(slot);
                late.extend(
                    home.filter(|_| in_place.is_none())
                        .map(|home| operation(Kind::Copy, home.per_lane, &[slot], home, 0)),
                );
            }
            let mut extra = pending.extra;
            program.weight += 2;
            if pending.kind == Kind::Wide {
                let wide = &e.wides[extra as usize];
                let mut slots = |planes: &Vec<Plane>| planes.iter().map(|&plane| self.slot(plane)).collect::<Vec<_>>();
                extra = program.wides.len() as u32;
                program.wides.push(Wide {
                    kind: wide.kind.clone(),
                    args: wide.args.iter().map(&mut slots).collect(),
                    results: slots(&wide.results),
                });
                program.weight += match &wide.kind {
                    WideKind::Tiles(tiles) => tiles.weight(),
                    WideKind::Primitive(step) if matches!(step.op, Op::Dot(_)) || doubles::covers(step) => {
                        VECTOR_WEIGHT
                    }
                    _ if pending.per_lane => SOFTWARE_WEIGHT,
                    _ => VECTOR_WEIGHT,
                };
            }
            program.weight += if matches!(pending.kind, Kind::Load | Kind::Store | Kind::Shuffle) { 20 } else { 0 };
            let result = result.map(|plane| self.slot(plane)).unwrap_or_default();
            program.operations.push(operation(pending.kind, pending.per_lane, &args, result, extra));
        }
        program.operations.extend(late);
        mark_fours(&mut program);
        self.arena.surveys.resize(self.arena.surveys.len().max(program.surveys.len()), Survey::UNKNOWN);
        program
    }

    fn slot(&mut self, plane: Plane) -> Slot {
        match self.e.info(plane).source {
            Source::Constant(value) => self.arena.constant(value),
            Source::Pattern(number) => self.arena.pattern(&self.e.patterns[number as usize]),
            Source::Fixed(slot) => slot,
            Source::Computed(_) => self.slots[plane.0 as usize].unwrap_or_default(),
        }
    }

    fn release(&mut self, plane: Plane, position: usize) {
        let index = plane.0 as usize;
        if self.homes[index].is_none() && self.last_use[index].take_if(|last| *last == position).is_some() {
            self.slots[index].into_iter().for_each(|slot| self.free[usize::from(slot.per_lane)].push(slot));
        }
    }

    fn temporary(&mut self, per_lane: bool) -> Slot {
        let class = usize::from(per_lane);
        self.free[class].pop().unwrap_or_else(|| {
            if self.used[class] == self.arena.temporaries[class].len() {
                let slot = self.arena.allocate(per_lane);
                self.arena.temporaries[class].push(slot);
            }
            self.used[class] += 1;
            self.arena.temporaries[class][self.used[class] - 1]
        })
    }
}
