//! What two finished runs must agree on.

mod pairs;

use std::collections::BTreeSet;

use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Access, FloatFormat, Graph, Op, Reg, Space, Type, Value, mask};

pub(crate) use self::pairs::paired_stores;
use crate::program::Exit;
use crate::run::{Run, Slot};
use crate::typing::{Typing, alike, join};
use crate::{Comparison, DeadMemory, Equality, LiveBits, StoredFloat};

/// How many selections are looked through to pair the halves of a 64-bit result.
const JOIN_BUDGET: u32 = 64;
/// With more stores than this, a float is looked for only at the very same address, or the work would be quadratic.
const MAX_ALIASES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// On the first side and on the second.
    Register([Reg; 2]),
    /// With the value of its address.
    Memory(Access, Value),
    Exit,
    Event(EventPlace),
    /// A step in a proof, which is never shown as a difference.
    Claim,
}

/// An event, or one of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EventPlace {
    /// Whether it is counted among the events that fence memory, or among the others.
    pub(crate) fences: bool,
    pub(crate) position: usize,
    pub(crate) operand: Option<usize>,
}

/// Bits that must be the same wherever `enable` holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    pub(crate) place: Place,
    /// The whole register or access, on each side.
    pub(crate) whole: [Value; 2],
    pub(crate) bits: [Value; 2],
    pub(crate) enable: Value,
}

impl Output {
    /// The claim that two values are equal wherever `enable` holds.
    pub(crate) fn claim(bits: [Value; 2], enable: Value) -> Output {
        Output { place: Place::Claim, whole: bits, bits, enable }
    }
}

struct Builder<'a> {
    g: &'a mut Graph,
    comparison: &'a Comparison,
    runs: &'a [Run; 2],
    typing: Typing,
    /// What counts as the same in the output at hand.
    equality: Equality,
    /// Whether both sides got to an exit.
    finished: Value,
    outputs: Vec<Output>,
}

/// The registers that are compared.
pub(crate) fn live_registers(comparison: &Comparison, written: &BTreeSet<Reg>) -> Vec<LiveBits> {
    let wide = comparison.target.wave() == WaveSize::W64;
    let always = |reg: Reg| matches!(reg, Reg::EXEC_LO | Reg::Mode | Reg::Hw(_)) || reg == Reg::EXEC_HI && wide;
    let implied = written.iter().filter(|&&reg| {
        !matches!(reg, Reg::Memory(_))
            && (comparison.others_live && comparison.live.iter().all(|live| live.reg != reg) || always(reg))
    });
    let mut live: Vec<LiveBits> =
        comparison.live.iter().copied().chain(implied.map(|&reg| LiveBits::whole(reg))).collect();
    live.retain(|live| always(live.reg) || !comparison.dead.contains(&live.reg));
    // Results come before flags, so that a counterexample names the result if both differ.
    live.sort_by_key(|live| (!matches!(live.reg, Reg::Vgpr(_)), live.reg));
    live.dedup();
    live
}

/// The outputs whose values are not the very same node, the exit first.
pub(crate) fn outputs(g: &mut Graph, comparison: &Comparison, runs: &[Run; 2], live: &[LiveBits]) -> Vec<Output> {
    let mut builder = Builder::new(g, comparison, runs);
    builder.control();
    live.iter().for_each(|&bits| builder.register(bits, live));
    builder.memory();
    builder.outputs
}

fn neighbour(reg: Reg, by: i16) -> Option<Reg> {
    match reg {
        Reg::Vgpr(index) => index.checked_add_signed(by).filter(|&index| index < 512).map(Reg::Vgpr),
        Reg::Sgpr(code) => code.checked_add_signed(by as i8).filter(|&code| code < 128).map(Reg::Sgpr),
        _ => None,
    }
}

impl<'a> Builder<'a> {
    fn new(g: &'a mut Graph, comparison: &'a Comparison, runs: &'a [Run; 2]) -> Self {
        let unfinished = g.or(runs[0].unfinished, runs[1].unfinished);
        let (finished, typing, equality) = (g.not(unfinished), Typing::default(), comparison.equality);
        Builder { g, comparison, runs, typing, equality, finished, outputs: Vec::new() }
    }

    fn push(&mut self, place: Place, whole: [Value; 2], bits: [Value; 2], enable: Value) {
        let enable = self.g.and(enable, self.finished);
        if bits[0] != bits[1] && self.g.as_const(enable) != Some(0) {
            self.outputs.push(Output { place, whole, bits, enable });
        }
    }

    fn relaxed(&self) -> bool {
        self.equality.any_nan || self.equality.any_zero
    }

    fn control(&mut self) {
        let [always, never] = [true, false].map(|truth| self.g.truth(truth));
        for exit in self.runs.iter().flat_map(|run| run.exits.keys()).collect::<BTreeSet<_>>() {
            let taken = self.runs.each_ref().map(|run| run.exits.get(exit).copied().unwrap_or(never));
            self.push(Place::Exit, taken, taken, always);
        }
        let addresses = self.runs.each_ref().map(|run| run.result(self.g, Reg::Pc));
        self.push(Place::Exit, addresses, addresses, always);
        for fences in [true, false] {
            let lists = self.runs.each_ref().map(|run| if fences { &run.events.fences } else { &run.events.exports });
            for position in 0..lists[0].len().max(lists[1].len()) {
                self.event(EventPlace { fences, position, operand: None }, lists.map(|list| list.get(position)));
            }
        }
    }

    /// The sides have the same kind of event, and the second has each operand wherever it counts on the first.
    fn event(&mut self, place: EventPlace, slots: [Option<&Slot>; 2]) {
        let [always, never] = [true, false].map(|truth| self.g.truth(truth));
        let codes = slots.map(|slot| slot.map_or_else(|| self.g.int(128, 0), |slot| slot.code));
        self.push(Place::Event(place), codes, codes, always);
        for (key @ &(number, width), first) in slots[0].into_iter().flat_map(|slot| &slot.operands) {
            let second = slots[1].and_then(|slot| slot.operands.get(key));
            let is_sent = [first.enable, second.map_or(never, |second| second.enable)];
            self.push(Place::Event(place), is_sent, is_sent, first.enable);
            let Some(values) = second.map(|second| [first.value, second.value]) else { continue };
            let is_float = self.relaxed() && width == 32 && values[0] != values[1];
            let excused = if is_float { self.excuse(None, FloatFormat::F32, 0, values) } else { never };
            let place = Place::Event(EventPlace { operand: Some(number), ..place });
            self.fields(place, values, values, (u128::MAX, None), first.enable, excused);
        }
    }

    fn values(&mut self, registers: [Reg; 2]) -> [Value; 2] {
        [0, 1].map(|side| self.runs[side].result(self.g, registers[side]))
    }

    /// Whether these bits are floats that count as the same. A declared format stands in for the IR's.
    fn excuse(&mut self, declared: Option<FloatFormat>, format: FloatFormat, low: u32, values: [Value; 2]) -> Value {
        match declared {
            Some(declared) if declared == format => alike(self.g, self.equality, format, low, values),
            Some(_) => self.g.truth(false),
            None => self.typing.excuse(self.g, self.equality, format, low, values),
        }
    }

    /// The excuse for a whole register: as an `f32`, or as either half of an `f64`.
    fn dword_excuse(&mut self, live: LiveBits, is_high_half: bool, whole: [Value; 2]) -> Value {
        let declared = live.format.or(is_high_half.then_some(FloatFormat::F64));
        let mut excused = self.excuse(declared, FloatFormat::F32, 0, whole);
        for by in [1, -1] {
            let others = [live.reg, live.after].map(|reg| neighbour(reg, by));
            let [Some(a), Some(b)] = others else { continue };
            if declared == Some(FloatFormat::F64) && is_high_half != (by == -1) {
                continue;
            }
            let other = self.values([a, b]);
            let (high, low) = if by == 1 { (other, whole) } else { (whole, other) };
            let pairs = [0, 1].map(|side| join(self.g, high[side], low[side], &mut { JOIN_BUDGET }));
            let as_pair = self.excuse(declared, FloatFormat::F64, 0, pairs);
            excused = self.g.or(excused, as_pair);
        }
        excused
    }

    fn register(&mut self, live: LiveBits, all: &[LiveBits]) {
        let (place, whole) = (Place::Register([live.reg, live.after]), self.values([live.reg, live.after]));
        if whole[0] == whole[1] {
            return;
        }
        self.equality = live.equality.unwrap_or(self.comparison.equality);
        let g = &mut *self.g;
        let is_named = self.comparison.live_after_end && self.comparison.live.contains(&live);
        let ended = self.runs[0].exits.get(&Exit::Ends).copied().filter(|_| !is_named).unwrap_or(g.truth(false));
        let mut enable = g.not(ended);
        enable = live.when.map_or(enable, |when| g.and(enable, when));
        let mut values = whole;
        if self.equality.active_lanes && matches!(live.reg, Reg::Vgpr(_)) {
            let exec = self.runs[0].exec(g);
            let active = g.lane_bit(exec);
            enable = g.and(enable, active);
        } else if let Some(half) = live.mask_of.filter(|_| self.equality.active_lanes) {
            let exec = self.runs[0].result(g, half);
            values = whole.map(|value| g.and(value, exec));
        }
        let width = g.width(whole[0]);
        let holds_low_half =
            |other: &LiveBits| neighbour(live.reg, -1) == Some(other.reg) && other.format == Some(FloatFormat::F64);
        let is_high_half = live.format.is_none() && all.iter().any(holds_low_half);
        let mut excused = g.truth(false);
        if self.relaxed() && width == 32 {
            excused = self.dword_excuse(live, is_high_half, whole);
        }
        let format = live.format.or(is_high_half.then_some(FloatFormat::F64));
        self.fields(place, whole, values, (live.bits.into(), format), enable, excused);
    }

    /// Compares live bits in as few fields as the floats in them allow. `excused` covers them all.
    fn fields(
        &mut self,
        place: Place,
        whole: [Value; 2],
        values: [Value; 2],
        live: (u128, Option<FloatFormat>),
        enable: Value,
        excused: Value,
    ) {
        let (width, (live_bits, declared)) = (self.g.width(values[0]), live);
        let mut fields = vec![(0, width, excused)];
        if self.relaxed() && width == 32 {
            let halves = [0, 16].map(|low| {
                let [a, b] =
                    [FloatFormat::F16, FloatFormat::Bf16].map(|format| self.excuse(declared, format, low, values));
                let either = self.g.or(a, b);
                (low, 16, self.g.or(excused, either))
            });
            if halves.iter().any(|half| half.2 != excused) {
                fields = halves.to_vec();
            }
        }
        for (low, width, excused) in fields {
            let kept = live_bits >> low & mask(width);
            if kept != 0 {
                let (skip, span) = (kept.trailing_zeros(), 128 - kept.leading_zeros() - kept.trailing_zeros());
                let bits = values
                    .map(|value| self.g.extract(value, low + skip, span))
                    .map(|bits| self.g.with(Op::And, bits, kept >> skip));
                let unexcused = self.g.not(excused);
                let enable = self.g.and(enable, unexcused);
                self.push(place, whole, bits, enable);
            }
        }
    }

    /// Memory can differ only where one of the sides has stored, so those places are read back from both.
    fn memory(&mut self) {
        self.equality = self.comparison.equality;
        let (mut seen, mut dead) = (BTreeSet::new(), self.comparison.dead_memory.clone());
        dead.extend(self.comparison.stored_floats.iter().map(|&float| self.dead_if_alike(float)));
        for &store in self.runs.iter().flat_map(|run| &run.stores) {
            let node = *self.g.node(store);
            let (Op::Store(access) | Op::Atomic(access)) = node.op else { continue };
            let (address, enable) = (node.args()[1], node.args()[2]);
            let memories = self.values([Reg::Memory(access.space); 2]);
            let is_dead = access.space == Space::Scratch && self.comparison.scratch_is_dead;
            if is_dead || memories[0] == memories[1] || !seen.insert((access, address, enable)) {
                continue;
            }
            let ty = Type::Bits(access.bytes * 8);
            let whole = memories.map(|memory| self.g.add_node(Op::Load(access), ty, &[memory, address, enable]));
            let live = self.live_bytes(access, address, &dead);
            let mut excused = self.g.int(ty.width(), 0);
            if self.relaxed() {
                excused = self.stored_floats(access, address, whole);
            }
            let unexcused = self.g.not(excused);
            let compared = self.g.and(live, unexcused);
            let bits = whole.map(|value| self.g.and(value, compared));
            self.push(Place::Memory(access, address), whole, bits, enable);
        }
    }

    /// The bytes of a float, if the two sides leave floats there that count as the same.
    fn dead_if_alike(&mut self, StoredFloat { space, address, format, when }: StoredFloat) -> DeadMemory {
        let (access, ty) =
            (Access { space, bytes: (format.width() / 8) as u8, per_lane: true }, Type::bits(format.width()));
        let memories = self.values([Reg::Memory(space); 2]);
        let floats = memories.map(|memory| self.g.add_node(Op::Load(access), ty, &[memory, address, when]));
        let same = alike(self.g, self.equality, format, 0, floats);
        let (same, [bytes, none]) =
            (self.g.and(when, same), [access.bytes, 0].map(|count| self.g.like(address, count.into())));
        DeadMemory { space, start: address, length: self.g.select(same, bytes, none) }
    }

    /// A mask of the bytes of an access that lie in no dead range.
    fn live_bytes(&mut self, access: Access, address: Value, dead: &[DeadMemory]) -> Value {
        let g = &mut *self.g;
        let mut live = g.int(u32::from(access.bytes) * 8, u128::MAX);
        for dead in dead.iter().filter(|dead| dead.space == access.space) {
            for byte in 0..u128::from(access.bytes) {
                let at = g.with(Op::Add, address, byte);
                let distance = g.sub(at, dead.start);
                let (inside, without) = (g.ult(distance, dead.length), g.with(Op::And, live, !(0xff << (8 * byte))));
                live = g.select(inside, without, live);
            }
        }
        live
    }

    /// The stores of a side that have this shape, each with its address, enable and value. Two neighbouring dwords
    /// count as one value, with the position of the stored dword in it.
    fn stored(&mut self, side: usize, access: Access, address: Value) -> Vec<([Value; 3], Value, u32)> {
        let nodes = self.runs[side].stores.iter().map(|&store| *self.g.node(store));
        let stores: Vec<[Value; 3]> = nodes
            .filter(|node| node.op == Op::Store(access))
            .map(|node| [1, 2, 3].map(|index| node.args()[index]))
            .collect();
        let may_be_it = |store: &[Value; 3]| stores.len() <= MAX_ALIASES || store[0] == address;
        let mut all: Vec<_> =
            stores.iter().filter(|store| may_be_it(store)).map(|&store| (store, store[2], 0)).collect();
        for pair in stores.windows(2).filter(|pair| access.bytes == 4 && pair.iter().any(may_be_it)) {
            let wide = join(self.g, pair[1][2], pair[0][2], &mut { JOIN_BUDGET });
            all.extend([(pair[0], wide, 0), (pair[1], wide, 32)]);
        }
        all
    }

    /// A mask of the bits read back at an address that are floats which count as the same: each side has stored a
    /// float of one format there, and that is what is still there.
    fn stored_floats(&mut self, access: Access, address: Value, read: [Value; 2]) -> Value {
        let width = u32::from(access.bytes) * 8;
        let mut excused = self.g.int(width, 0);
        let stores = [0, 1].map(|side| self.stored(side, access, address));
        for format in FloatFormat::ALL {
            let (size, split) = (format.width(), format.width() > width);
            for low in
                (0..width.max(size)).step_by(size.min(width) as usize).filter(|_| !split || size == 64 && width == 32)
            {
                let [(a, x), (b, y)] = [0, 1].map(|side| {
                    let (mut typed, mut float) = (self.g.truth(false), self.g.int(size, 0));
                    for &([at, enable, value], holder, position) in &stores[side] {
                        let fits = if split { position == low && holder != value } else { holder == value };
                        let start = if split { 0 } else { low };
                        let is_float =
                            if fits { self.typing.is_float(self.g, holder, start, format) } else { continue };
                        if self.g.as_const(is_float) != Some(0) {
                            let conditions = [enable, self.g.eq(at, address), self.g.eq(value, read[side])];
                            let here =
                                conditions.into_iter().fold(is_float, |all, condition| self.g.and(all, condition));
                            let bits = self.g.extract(holder, start, size);
                            (typed, float) = (self.g.or(typed, here), self.g.select(here, bits, float));
                        }
                    }
                    (typed, float)
                });
                let conditions = [b, alike(self.g, self.equality, format, 0, [x, y])];
                let same = conditions.into_iter().fold(a, |all, condition| self.g.and(all, condition));
                let with = self.g.with(Op::Or, excused, if split { u128::MAX } else { mask(size) << low });
                excused = self.g.select(same, with, excused);
            }
        }
        excused
    }
}
