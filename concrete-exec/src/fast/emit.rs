//! Collects operations on planes, sharing equal ones and dropping those that splitting a value has made trivial.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Op, Space, Type};

use super::program::{Check, Kind, Pattern, Probe, Slot, Transfer, Wide, WideKind};

/// One dword of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Plane(pub(super) u32);

/// Where a plane comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Constant(u32),
    /// It differs between lanes and is known in advance, like a lane's number. This is the number of its [`Pattern`].
    Pattern(u32),
    /// It is in this slot on entry.
    Fixed(Slot),
    /// The operation with this number computes it.
    Computed(u32),
}

#[derive(Clone, Copy)]
pub(super) struct PlaneInfo {
    pub(super) source: Source,
    pub(super) per_lane: bool,
    /// Whether it is known to be 0 or 1.
    is_bit: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pending {
    pub(super) kind: Kind,
    pub(super) args: [Option<Plane>; 4],
    pub(super) extra: u32,
    pub(super) per_lane: bool,
}

#[derive(Default)]
pub(super) struct Emitter {
    pub(super) planes: Vec<PlaneInfo>,
    /// Each operation, and its result if it has exactly one.
    pub(super) operations: Vec<(Pending, Option<Plane>)>,
    pub(super) transfers: Vec<Transfer>,
    pub(super) checks: Vec<Check>,
    pub(super) probes: Vec<Probe>,
    pub(super) surveys: Vec<Space>,
    pub(super) wides: Vec<Wide<Plane>>,
    pub(super) patterns: Vec<Pattern>,
    known_patterns: FxHashMap<Pattern, Plane>,
    leaves: FxHashMap<Source, Plane>,
    shared: FxHashMap<Pending, Plane>,
}

/// The primitive that an integer operation is on dwords, for folding.
fn primitive(kind: Kind) -> Option<Op> {
    Some(match kind {
        Kind::And => Op::And,
        Kind::Or => Op::Or,
        Kind::Xor => Op::Xor,
        Kind::Add => Op::Add,
        Kind::Sub => Op::Sub,
        Kind::Mul => Op::Mul,
        Kind::Shl => Op::Shl,
        Kind::LShr => Op::LShr,
        Kind::AShr => Op::AShr,
        Kind::Eq => Op::Eq,
        Kind::Ult => Op::Ult,
        Kind::Slt => Op::Slt,
        _ => return None,
    })
}

impl Emitter {
    pub(super) fn info(&self, plane: Plane) -> PlaneInfo {
        self.planes[plane.0 as usize]
    }

    fn plane(&mut self, source: Source, per_lane: bool, is_bit: bool) -> Plane {
        self.planes.push(PlaneInfo { source, per_lane, is_bit });
        Plane(self.planes.len() as u32 - 1)
    }

    fn leaf(&mut self, source: Source, per_lane: bool, is_bit: bool) -> Plane {
        let known = self.leaves.get(&source).copied();
        known.unwrap_or_else(|| {
            let plane = self.plane(source, per_lane, is_bit);
            self.leaves.insert(source, plane);
            plane
        })
    }

    pub(super) fn constant(&mut self, value: u32) -> Plane {
        self.leaf(Source::Constant(value), false, value <= 1)
    }

    /// The plane that has these values in the lanes of a wave.
    pub(super) fn pattern(&mut self, lanes: Pattern) -> Plane {
        if lanes.iter().all(|&value| value == lanes[0]) {
            return self.constant(lanes[0]);
        } else if let Some(&plane) = self.known_patterns.get(&lanes) {
            return plane;
        }
        let plane = self.plane(Source::Pattern(self.patterns.len() as u32), true, lanes.iter().all(|&it| it <= 1));
        self.patterns.push(lanes.clone());
        self.known_patterns.insert(lanes, plane);
        plane
    }

    pub(super) fn as_pattern(&self, plane: Plane) -> Option<&Pattern> {
        match self.info(plane).source {
            Source::Pattern(number) => Some(&self.patterns[number as usize]),
            _ => None,
        }
    }

    /// Computes an integer operation now, if its arguments are patterns and constants.
    fn fold_patterns(&mut self, kind: Kind, args: &[Plane]) -> Option<Plane> {
        let known = |&arg: &Plane| matches!(self.info(arg).source, Source::Constant(_) | Source::Pattern(_));
        let op = if kind == Kind::Select { Op::Select } else { primitive(kind)? };
        let lanes = args.iter().all(known).then(|| args.iter().find_map(|&arg| self.as_pattern(arg)))??.len();
        let value = |lane: usize| {
            let at = |&arg: &Plane| self.as_pattern(arg).map_or_else(|| self.as_constant(arg), |it| Some(it[lane]));
            let args = [0, 1, 2].map(|index| args.get(index).and_then(at).unwrap_or(0).into());
            op.evaluate(Type::B32, Type::B32, &args) as u32
        };
        Some(self.pattern((0..lanes).map(value).collect()))
    }

    pub(super) fn fixed(&mut self, slot: Slot) -> Plane {
        self.leaf(Source::Fixed(slot), slot.per_lane, false)
    }

    pub(super) fn as_constant(&self, plane: Plane) -> Option<u32> {
        match self.info(plane).source {
            Source::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn varies(&self, planes: &[Plane]) -> bool {
        planes.iter().any(|&plane| self.info(plane).per_lane)
    }

    /// An operation that is per lane if any argument is.
    pub(super) fn op(&mut self, kind: Kind, args: &[Plane]) -> Plane {
        let folded = self.fold(kind, args).or_else(|| self.fold_patterns(kind, args));
        folded.unwrap_or_else(|| self.pure(kind, args, 0, self.varies(args)))
    }

    /// An operation with a constant as its second argument.
    pub(super) fn with(&mut self, kind: Kind, a: Plane, constant: u32) -> Plane {
        let b = self.constant(constant);
        self.op(kind, &[a, b])
    }

    pub(super) fn pure(&mut self, kind: Kind, args: &[Plane], extra: u32, per_lane: bool) -> Plane {
        let pending = Pending { kind, args: std::array::from_fn(|index| args.get(index).copied()), extra, per_lane };
        let known = self.shared.get(&pending).copied();
        known.unwrap_or_else(|| {
            let plane = self.fresh(kind, args, extra, per_lane);
            self.shared.insert(pending, plane);
            plane
        })
    }

    /// An operation that is not shared with an equal one.
    pub(super) fn fresh(&mut self, kind: Kind, args: &[Plane], extra: u32, per_lane: bool) -> Plane {
        let bits = |planes: &[Plane]| planes.iter().filter(|&&plane| self.info(plane).is_bit).count();
        let is_bit = match kind {
            Kind::Eq | Kind::Ult | Kind::Slt | Kind::FEq | Kind::FLt | Kind::FLe => true,
            Kind::And => bits(args) > 0,
            Kind::Or | Kind::Xor => bits(args) == 2,
            _ => false,
        };
        let plane = self.plane(Source::Computed(self.operations.len() as u32), per_lane, is_bit);
        self.effect(kind, args, extra, per_lane);
        self.operations.last_mut().into_iter().for_each(|(_, result)| *result = Some(plane));
        plane
    }

    pub(super) fn effect(&mut self, kind: Kind, args: &[Plane], extra: u32, per_lane: bool) {
        self.operations.push((
            Pending { kind, args: std::array::from_fn(|index| args.get(index).copied()), extra, per_lane },
            None,
        ));
    }

    /// Takes the operations out, for [`Emitter::repeat`] to put them back with others in between.
    pub(super) fn start_again(&mut self) -> Vec<(Pending, Option<Plane>)> {
        self.shared.clear();
        std::mem::take(&mut self.operations)
    }

    pub(super) fn repeat(&mut self, pending: Pending, result: Option<Plane>) {
        let wide = (pending.kind == Kind::Wide).then(|| &self.wides[pending.extra as usize].results);
        for plane in result.iter().chain(wide.into_iter().flatten()) {
            self.planes[plane.0 as usize].source = Source::Computed(self.operations.len() as u32);
        }
        self.operations.push((pending, result));
    }

    pub(super) fn wide(&mut self, kind: WideKind, args: Vec<Vec<Plane>>, ty: Type, per_lane: bool) -> Vec<Plane> {
        let source = Source::Computed(self.operations.len() as u32);
        let results: Vec<Plane> =
            (0..ty.width().div_ceil(32)).map(|_| self.plane(source, per_lane, ty == Type::BOOL)).collect();
        self.effect(Kind::Wide, &[], self.wides.len() as u32, per_lane);
        self.wides.push(Wide { kind, args, results: results.clone() });
        results
    }

    fn fold(&mut self, kind: Kind, args: &[Plane]) -> Option<Plane> {
        let (&a, &b) = args.first().zip(args.get(1))?;
        let commutes = primitive(kind).is_some_and(Op::commutes) || kind == Kind::MulHigh;
        Some(match (kind, self.as_constant(a), self.as_constant(b)) {
            (Kind::Select, Some(condition), _) => args[if condition != 0 { 1 } else { 2 }],
            (Kind::Select, ..) if b == args[2] => b,
            (_, Some(x), Some(y)) => {
                self.constant(primitive(kind)?.evaluate(Type::B32, Type::B32, &[x.into(), y.into()]) as u32)
            }
            (_, Some(_), None) if commutes => self.op(kind, &[b, a]),
            (Kind::Or | Kind::Xor | Kind::Add | Kind::Sub | Kind::Shl | Kind::LShr | Kind::AShr, _, Some(0)) => a,
            (Kind::And | Kind::Mul | Kind::MulHigh | Kind::Ult, _, Some(0)) => b,
            (Kind::Shl | Kind::LShr | Kind::AShr, Some(0), _) | (Kind::And, _, Some(u32::MAX)) => a,
            (Kind::Shl | Kind::LShr, _, Some(32..)) => self.constant(0),
            (Kind::Mul, _, Some(factor)) if factor.is_power_of_two() => {
                self.with(Kind::Shl, a, factor.trailing_zeros())
            }
            (Kind::And | Kind::Eq, _, Some(1)) if self.info(a).is_bit => a,
            (Kind::Ult, _, Some(1)) | (Kind::Eq, _, Some(0)) if self.info(a).is_bit => self.with(Kind::Xor, a, 1),
            (Kind::Ult, _, Some(2..)) if self.info(a).is_bit => self.constant(1),
            (Kind::Eq | Kind::Ult, ..) if a == b => self.constant((kind == Kind::Eq).into()),
            (Kind::Xor, _, Some(_)) => match self.info(a).source {
                Source::Computed(number) => match self.operations[number as usize].0 {
                    Pending { kind: Kind::Xor, args: [Some(x), Some(y), ..], .. } if y == b => x,
                    _ => return None,
                },
                _ => return None,
            },
            _ => return None,
        })
    }
}
