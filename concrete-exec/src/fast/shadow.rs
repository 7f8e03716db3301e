//! Adds to a block the operations that follow unwritten bits through it, and those that report to the sanitizer.
//!
//! Each plane gets a shadow, with a 1 for every bit that depends on something that nothing wrote. Compiled code often
//! carries such bits along and then drops them: in the other half of a register, in an inactive lane, under a mask. So
//! the rules are exact for the operations that can drop bits. For the others, one unwritten bit spoils the result.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Access, Space};

use super::emit::{Emitter, Pending, Plane, Source};
use super::program::{Kind, Probe, Slot, Transfer, WideKind};
use super::updates::Atomic;
use crate::observer::{Deed, SHADOW_LDS, SHADOW_SCRATCH, Shape, Usage};

/// The low half of the lanes' addresses, the high half, and which lanes are enabled.
type Place = [Plane; 3];

pub(super) struct Shadowing<'a> {
    e: &'a mut Emitter,
    /// The slot of a register's shadow. A slot without one is always written.
    slot_of: &'a mut dyn FnMut(Slot) -> Option<Slot>,
    shadows: FxHashMap<Plane, Plane>,
    /// The places that have been checked for unwritten bits, each with its survey of shadow memory if it has one.
    places: FxHashMap<(Space, Place), Option<u32>>,
    /// The probe and the survey of the latest access.
    latest: Option<(usize, Option<u32>)>,
}

impl<'a> Shadowing<'a> {
    /// Emits every operation again, with those for its shadow. The first tells that the block has begun.
    pub(super) fn new(e: &'a mut Emitter, block: Probe, slot_of: &'a mut dyn FnMut(Slot) -> Option<Slot>) -> Self {
        let operations = e.start_again();
        let (shadows, places) = Default::default();
        let mut this = Shadowing { e, slot_of, shadows, places, latest: None };
        this.probe(Kind::Observe, block, &[]);
        for (pending, result) in operations {
            let args: Vec<Plane> = pending.args.into_iter().flatten().collect();
            match pending.kind {
                Kind::Survey | Kind::Check => this.e.repeat(pending, result),
                Kind::Load | Kind::Store => this.transfer(pending, &args, result),
                Kind::Wide => this.wide(pending),
                _ => {
                    // The shadow comes first, so that the result can still take the place of an argument.
                    let shadow = this.pure(pending, &args);
                    this.shadows.extend(result.map(|result| (result, shadow)));
                    this.e.repeat(pending, result);
                }
            }
        }
        this
    }

    /// The shadows of a block's results, with their slots. A result without one steers the wave, and is checked
    /// instead. `writer` gives the address of the instruction that decides it.
    pub(super) fn results(mut self, results: &[(Plane, Slot)], writer: impl Fn(Slot) -> u64) -> Vec<(Plane, Slot)> {
        let (always, mut shadows) = (self.e.constant(1), Vec::new());
        for &(plane, slot) in results {
            let shadow = self.of(plane);
            match (self.slot_of)(slot) {
                Some(home) => shadows.push((shadow, home)),
                None => self.check(
                    shadow,
                    always,
                    Probe::Unwritten { pc: writer(slot), usage: Usage::Branch, per_lane: false },
                ),
            }
        }
        shadows
    }

    fn of(&mut self, plane: Plane) -> Plane {
        let known = match self.e.info(plane).source {
            Source::Constant(_) | Source::Pattern(_) => None,
            Source::Fixed(slot) => (self.slot_of)(slot).map(|slot| self.e.fixed(slot)),
            Source::Computed(_) => Some(self.shadows[&plane]),
        };
        known.unwrap_or_else(|| self.e.constant(0))
    }

    fn op(&mut self, kind: Kind, a: Plane, b: Plane) -> Plane {
        self.e.op(kind, &[a, b])
    }

    fn not(&mut self, a: Plane) -> Plane {
        self.e.with(Kind::Xor, a, u32::MAX)
    }

    /// `bits` where any bit of these shadows is set, and 0 elsewhere.
    fn smear(&mut self, shadows: &[Plane], bits: u32) -> Plane {
        let mut left: Vec<Plane> = shadows.iter().copied().filter(|&it| self.e.as_constant(it) != Some(0)).collect();
        let Some(&first) = left.first() else { return self.e.constant(0) };
        loop {
            let mut three = left.split_off(left.len().saturating_sub(3));
            three.resize(3, first);
            let smeared = self.e.pure(Kind::Smear, &three, bits, self.e.varies(&three));
            if left.is_empty() {
                return smeared;
            }
            left.push(smeared);
        }
    }

    fn pure(&mut self, Pending { kind, extra, per_lane, .. }: Pending, args: &[Plane]) -> Plane {
        let shadows: Vec<Plane> = args.iter().map(|&arg| self.of(arg)).collect();
        if shadows.iter().all(|&shadow| self.e.as_constant(shadow) == Some(0)) {
            return shadows[0];
        }
        match (kind, args, &shadows[..]) {
            (Kind::Copy, _, &[sa]) => sa,
            (Kind::Reverse, _, &[sa]) => self.e.op(kind, &[sa]),
            (Kind::Xor, _, &[sa, sb]) => self.op(Kind::Or, sa, sb),
            // A written 0 settles an `and`, and a written 1 an `or`.
            (Kind::And | Kind::Or, &[a, b], &[sa, sb]) => {
                let [a, b] = [a, b].map(|arg| if kind == Kind::Or { self.not(arg) } else { arg });
                let b_lets_through = self.op(Kind::Or, b, sb);
                let (from_a, from_b) = (self.op(Kind::And, sa, b_lets_through), self.op(Kind::And, a, sb));
                self.op(Kind::Or, from_a, from_b)
            }
            // Carries go upward only.
            (Kind::Add | Kind::Sub | Kind::Mul, _, &[sa, sb]) => self.e.op(Kind::Spread, &[sa, sb]),
            (Kind::Shl | Kind::LShr | Kind::AShr, &[_, count], &[sa, of_count]) => {
                let (moved, lost) = (self.op(kind, sa, count), self.smear(&[of_count], u32::MAX));
                self.op(Kind::Or, moved, lost)
            }
            // One written bit that differs settles it.
            (Kind::Eq, &[a, b], &[sa, sb]) => {
                let (either, differing) = (self.op(Kind::Or, sa, sb), self.op(Kind::Xor, a, b));
                let covered = self.op(Kind::Or, differing, either);
                let (is_open, any) = (self.op(Kind::Eq, covered, either), self.smear(&[either], 1));
                self.op(Kind::And, is_open, any)
            }
            (Kind::Select, &[condition, a, b], &[of_condition, sa, sb]) => {
                let (chosen, is_open) = (self.e.op(kind, &[condition, sa, sb]), self.smear(&[of_condition], u32::MAX));
                let (either, differing) = (self.op(Kind::Or, sa, sb), self.op(Kind::Xor, a, b));
                let unsure = self.op(Kind::Or, either, differing);
                let spoilt = self.op(Kind::And, unsure, is_open);
                self.op(Kind::Or, chosen, spoilt)
            }
            (Kind::Ballot, _, _) => {
                let truth = self.smear(&shadows, 1);
                self.e.pure(kind, &[truth], extra, false)
            }
            (Kind::Shuffle, &[_, lane], &[sa, of_lane]) => {
                let moved = if self.e.varies(&[sa]) { self.e.pure(kind, &[sa, lane], extra, per_lane) } else { sa };
                // The lane counts modulo the wave size.
                let counted = self.e.with(Kind::And, of_lane, 31);
                let lost = self.smear(&[counted], u32::MAX);
                self.op(Kind::Or, moved, lost)
            }
            (Kind::FromHalf, _, &[sa]) => {
                let half = self.e.with(Kind::And, sa, 0xffff);
                self.smear(&[half], u32::MAX)
            }
            (Kind::ToHalf | Kind::ToHalfFlushing, ..) => self.smear(&shadows, 0xffff),
            (Kind::Popcount | Kind::Clz | Kind::Ctz, ..) => self.smear(&shadows, 0x3f),
            (Kind::Ult | Kind::Slt | Kind::FEq | Kind::FLt | Kind::FLe, ..) => self.smear(&shadows, 1),
            _ => self.smear(&shadows, u32::MAX),
        }
    }

    fn probe(&mut self, kind: Kind, probe: Probe, args: &[Plane]) {
        self.e.effect(kind, args, self.e.probes.len() as u32, false);
        self.e.probes.push(probe);
    }

    /// Reports if the shadow has a bit set in an enabled lane.
    fn check(&mut self, shadow: Plane, enable: Plane, probe: Probe) {
        if self.e.as_constant(shadow) != Some(0) {
            self.probe(Kind::ObserveIfAny, probe, &[shadow, enable]);
        }
    }

    /// Checks an access's address and reports the access. Gives the survey of its shadow memory, if it has any.
    fn announce(&mut self, shape: Shape, place: Place, survey: Option<u32>, value: Option<Plane>) -> Option<u32> {
        let Shape { pc, space, per_lane, .. } = shape;
        if !self.places.contains_key(&(space, place)) {
            let ([low, high, enable], always) = (place.map(|plane| self.of(plane)), self.e.constant(1));
            let (address, probe) =
                (self.op(Kind::Or, low, high), Probe::Unwritten { pc, usage: Usage::Address, per_lane });
            self.check(address, place[2], probe);
            self.check(enable, always, probe);
            let shadowed = self.shadow_place(space, place).map(|there| {
                let varies = self.e.varies(&there) || space == Space::Scratch;
                self.e.effect(Kind::Survey, &there, self.e.surveys.len() as u32, varies);
                self.e.surveys.push(Space::Global);
                self.e.surveys.len() as u32 - 1
            });
            self.places.insert((space, place), shadowed);
        }
        // The dwords of one wide load are reported together.
        let earlier = self.latest.filter(|&(_, same)| same == survey).map(|(probe, _)| &mut self.e.probes[probe]);
        match earlier {
            _ if space == Space::Scratch => {}
            Some(Probe::Access { shape: earlier, .. })
                if (earlier.pc, earlier.deed, shape.deed) == (pc, Deed::Load, Deed::Load)
                    && earlier.offset + i64::from(earlier.bytes) == shape.offset =>
            {
                earlier.bytes += shape.bytes
            }
            _ => {
                self.latest = Some((self.e.probes.len(), survey));
                let args = [&place[..], value.as_slice()].concat();
                self.probe(Kind::Observe, Probe::Access { shape, survey }, &args);
            }
        }
        self.places[&(space, place)]
    }

    fn shadow_place(&mut self, space: Space, [low, _, enable]: Place) -> Option<Place> {
        let high = match space {
            Space::Global => return None,
            Space::Lds => SHADOW_LDS,
            Space::Scratch => SHADOW_SCRATCH,
        };
        Some([low, self.e.constant(high), enable])
    }

    /// Loads the shadow of at most a dword of LDS or scratch, or stores one. `transfer` has the shadow's survey.
    fn move_shadow(&mut self, transfer: Transfer, place: Place, stored: Option<Plane>) -> Option<Plane> {
        let Transfer { access: Access { space, per_lane, .. }, pc, .. } = transfer;
        let (there, number) = (self.shadow_place(space, place)?, self.e.transfers.len() as u32);
        self.e.transfers.push(Transfer { access: Access { space: Space::Global, ..transfer.access }, ..transfer });
        if let Some(shadow) = stored {
            self.e.effect(Kind::Store, &[&there[..], &[shadow]].concat(), number, per_lane);
            return None;
        }
        let loaded = self.e.fresh(Kind::Load, &there, number, self.e.varies(&there) || space == Space::Scratch);
        self.check(loaded, place[2], Probe::Unwritten { pc, usage: Usage::Load(space), per_lane });
        Some(loaded)
    }

    fn transfer(&mut self, pending: Pending, args: &[Plane], result: Option<Plane>) {
        let (transfer, place, value) =
            (self.e.transfers[pending.extra as usize], [args[0], args[1], args[2]], args.get(3));
        let Transfer { access: Access { space, bytes, per_lane }, offset, survey, pc, .. } = transfer;
        let deed = if value.is_some() { Deed::Store } else { Deed::Load };
        let shape = Shape { pc, space, deed, bytes: bytes.into(), offset, per_lane };
        let shadowed = self.announce(shape, place, Some(survey), value.copied());
        let stored = value.map(|&value| self.of(value));
        let stored = stored.map(|shadow| self.e.with(Kind::And, shadow, u32::MAX >> (32 - 8 * bytes)));
        if let (Space::Global, Some(shadow)) = (space, stored) {
            self.check(shadow, place[2], Probe::Unwritten { pc, usage: Usage::Store, per_lane });
        }
        // The access itself comes before that to its shadow, so a fault names the guest's address.
        self.e.repeat(pending, result);
        let loaded = shadowed.and_then(|survey| self.move_shadow(Transfer { survey, ..transfer }, place, stored));
        let loaded = loaded.unwrap_or_else(|| self.e.constant(0));
        self.shadows.extend(result.map(|result| (result, loaded)));
    }

    fn wide(&mut self, pending: Pending) {
        let wide = self.e.wides[pending.extra as usize].clone();
        let mut shadows_of =
            |args: &[Vec<Plane>]| args.concat().into_iter().map(|plane| self.of(plane)).collect::<Vec<_>>();
        match wide.kind {
            WideKind::Primitive(step) => {
                let shadows = shadows_of(&wide.args);
                for (&result, low) in wide.results.iter().zip((0..).step_by(32)) {
                    let shadow = self.smear(&shadows, u32::MAX >> (32 - (step.ty.width() - low).min(32)));
                    self.shadows.insert(result, shadow);
                }
                self.e.repeat(pending, None);
            }
            WideKind::Tiles(_) => unreachable!("products are gathered into tiles later"),
            WideKind::Atomic(Atomic { access: access @ Access { space, bytes, per_lane }, pc, keeps_old, .. }) => {
                let (mut sources, zero) = (shadows_of(&wide.args[2..]), self.e.constant(0));
                let place = [wide.args[0][0], wide.args[0].get(1).copied().unwrap_or(zero), wide.args[1][0]];
                let shape = Shape { pc, space, deed: Deed::Atomic, bytes: bytes.into(), offset: 0, per_lane };
                let shadowed = self.announce(shape, place, None, None);
                self.e.repeat(pending, None);
                let Some(survey) = shadowed else {
                    let sent = self.smear(&sources, 1);
                    self.check(sent, place[2], Probe::Unwritten { pc, usage: Usage::Store, per_lane });
                    return self.shadows.extend(wide.results.iter().map(|&result| (result, zero)));
                };
                let dword = |index| Transfer {
                    access: Access { bytes: bytes.min(4), ..access },
                    offset: 4 * index,
                    survey,
                    pc,
                    piece: Default::default(),
                };
                for (&result, index) in wide.results.iter().zip(0..) {
                    let loaded = self.move_shadow(dword(index), place, None).unwrap_or(zero);
                    self.shadows.insert(result, loaded);
                    sources.extend(keeps_old.then_some(loaded));
                }
                let new = self.smear(&sources, u32::MAX);
                (0..wide.results.len() as i64).for_each(|index| _ = self.move_shadow(dword(index), place, Some(new)));
            }
        }
    }
}
