//! Guesses what the variables of two paired loops are, from the rounds that were traced.
//!
//! Each variable is described by those of the second side that come before it, by what held on entry, and by the number
//! of the round. A register often holds one thing in the lanes that still go round, another in those that have left, and
//! its old value in those that never entered. So there is a guess for each of those three zones.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use waveproof_semantics::ir::{FloatFormat, Graph, Op, Reg, Type, Value};

use super::Pair;
use super::relations::{Guesses, Variable, Zone};
use crate::run::Carried;
use crate::witness::{Plan, Sample};

/// How many guesses are kept for a zone, and for one that no trace had a lane in.
const MOST_GUESSES: usize = 5;
const MOST_BLIND_GUESSES: usize = 2;

/// Tries guesses on the traced rounds.
struct Judge<'a> {
    g: &'a mut Graph,
    rows: &'a [Sample],
}

impl Judge<'_> {
    /// Each value in each lane of each row.
    fn table(&self, values: &[Value]) -> BTreeMap<Value, Vec<u128>> {
        let (plan, lanes) = (Plan::new(self.g, values.iter().copied()), self.g.wave().lanes());
        let mut table = BTreeMap::from_iter(values.iter().map(|&value| (value, Vec::new())));
        for row in self.rows {
            let all = plan.evaluate(self.g, row);
            table.iter_mut().for_each(|(&value, column)| column.extend((0..lanes).map(|lane| all.get(value, lane))));
        }
        table
    }

    /// What a value has grown by after one round, in the first lane that has got that far.
    fn step(&mut self, [head, entry]: [Value; 2], round: Value, running: Value) -> Option<Value> {
        let row = self.rows.iter().find(|row| row.get(round, 0) == 1)?;
        let values = Plan::new(self.g, [head, entry, running]).evaluate(self.g, row);
        let lane = (0..self.g.wave().lanes()).find(|&lane| values.get(running, lane) == 1)?;
        let step = self.g.like(head, values.get(head, lane).wrapping_sub(values.get(entry, lane)));
        Some(step).filter(|&step| self.g.as_const(step) != Some(0))
    }
}

/// What the guesses for one pair of loops are made from.
struct Maker<'a> {
    judge: Judge<'a>,
    pair: &'a Pair<'a>,
    /// The lanes that go round, those that have left, and the others.
    zones: [Value; 3],
    /// The second side's variables so far, with their pairs and their bits as lane masks.
    known: Vec<Value>,
    /// The variables that seem to count the rounds, each with what it then is.
    counters: BTreeMap<Value, Value>,
    on_entry: Vec<(Value, Value)>,
    /// Whether the variables at hand are the second side's.
    is_second: bool,
}

impl Maker<'_> {
    /// The second side's register that is so far from another.
    fn beside(&self, it: &Carried, distance: i16) -> Option<&Carried> {
        let wanted = match it.reg? {
            Reg::Sgpr(code) => Reg::Sgpr(code.checked_add_signed(distance as i8)?),
            Reg::Vgpr(index) => Reg::Vgpr(index.checked_add_signed(distance)?),
            _ => return None,
        };
        let side = self.pair.cuts.iter().find(|cut| cut.carried.iter().any(|other| other.head == it.head))?;
        side.carried.iter().find(|other| other.reg == Some(wanted))
    }

    /// What a value is if it grows by the same amount in each round: by a constant, and by anything.
    fn progressions(&mut self, [head, entry, back]: [Value; 3]) -> [Option<Value>; 2] {
        let (round, width) = (self.pair.round, self.judge.g.width(head));
        if !(8..=64).contains(&width) || !self.judge.g.reachable([back]).contains(&head) {
            return [None; 2];
        }
        let (constant, g) = (self.judge.step([head, entry], round, self.zones[0]), &mut *self.judge.g);
        let zero = g.like(head, 0);
        let grown = g.substitute(&[written(g, back, head)], &[(head, zero)])[0];
        let is_steady = g.reachable([grown]).iter().all(|part| self.on_entry.iter().all(|(head, _)| head != part));
        [constant, Some(grown).filter(|&it| is_steady && can_be_step(g, it) && g.as_const(it).is_none())].map(|step| {
            let rounds = g.extract(round, 0, width);
            let total = g.mul(rounds, step?);
            Some(g.add(entry, total))
        })
    }

    /// Like [`Maker::progressions`] for a variable, which may be either half of a 64-bit number.
    fn counting(&mut self, it: &Carried) -> [Option<Value>; 2] {
        let all = |it: &Carried| [it.head, it.values[0], it.values[1]];
        let neighbours = [(self.beside(it, -1).map(all), Some(all(it))), (Some(all(it)), self.beside(it, 1).map(all))];
        for (pair, low) in neighbours.into_iter().zip([32, 0]) {
            let (Some(lower), Some(upper), g) = (pair.0, pair.1, &mut *self.judge.g) else { continue };
            let feeding = g.reachable([written(g, upper[2], upper[0])]);
            if feeding.contains(&lower[0]) && feeding.contains(&upper[0]) {
                let whole = [0, 1, 2].map(|at| g.concat(upper[at], lower[at]));
                if let Some(found) = self.wide_progression(whole, [lower[0], upper[0]]) {
                    return [Some(self.judge.g.extract(found, low, 32)), None];
                }
            }
        }
        self.progressions(all(it))
    }

    /// The progression that two registers follow together in the traces, if there is one.
    fn wide_progression(&mut self, [head, entry, back]: [Value; 3], halves: [Value; 2]) -> Option<Value> {
        let (round, running) = (self.pair.round, self.zones[0]);
        let (constant, g) = (self.judge.step([head, entry], round, running), &mut *self.judge.g);
        let zeros = halves.map(|half| (half, g.like(half, 0)));
        let grown = g.substitute(&[back], &[&self.on_entry[..], &zeros].concat())[0];
        let guesses = Vec::from_iter(constant.into_iter().chain(can_be_step(g, grown).then_some(grown)).map(|step| {
            let total = g.mul(round, step);
            g.add(entry, total)
        }));
        let table = self.judge.table(&[&guesses[..], &[head, running]].concat());
        guesses.into_iter().find(|guess| agrees(&table, [head, *guess], &[running]))
    }

    /// What is known, cut to a width.
    fn fitting(&mut self, subject: Value) -> Vec<Value> {
        let g = &mut *self.judge.g;
        let (width, per_lane) = (g.width(subject), g.node(subject).per_lane);
        let mut all = Vec::from_iter(self.known.iter().copied().filter(|&it| g.width(it) == width));
        for &it in self.known.iter().filter(|_| width != 32 && width != 64) {
            let lows = [0, 16].into_iter().take(if width == 16 { 2 } else { 1 });
            if g.width(it) == width.next_multiple_of(32) {
                all.extend(lows.map(|low| g.extract(it, low, width)));
            }
        }
        if width == 1 {
            let inverses = Vec::from_iter(all.iter().map(|&it| g.not(it)));
            all.splice(0..0, [false, true].map(|truth| g.truth(truth)).into_iter().chain([self.zones[0]]));
            all.extend(inverses);
        }
        all.retain(|&it| per_lane || !g.node(it).per_lane);
        all
    }

    /// The guesses for a variable that is no lane mask, the best first.
    fn guesses(&mut self, it: &Carried) -> Vec<Value> {
        let is_second = self.is_second;
        let ([counter, progression], others) = (self.counting(it), self.fitting(it.head));
        let is_mask = matches!(it.reg, Some(Reg::EXEC_LO | Reg::EXEC_HI));
        let [counter, progression] = [counter, progression].map(|guess| guess.filter(|_| !is_mask));
        self.counters.extend(counter.map(|value| (it.head, value)));
        let g = &mut *self.judge.g;
        let mut all = match is_second {
            true => Vec::from_iter(counter.into_iter().chain([it.values[0]]).chain(others).chain(progression)),
            false => Vec::from_iter(others.into_iter().chain([it.values[0]]).chain(counter).chain(progression)),
        };
        // A loop that all lanes leave together may keep one value for the whole wave in a VGPR, and branch on that.
        if let (true, Some(Reg::Vgpr(_)), Some([entered, running])) = (is_second, it.reg, self.pair.cuts[1].exec)
            && entered == running
        {
            let first = g.unary(Op::Ctz, running);
            let first = g.zext(first, 32);
            all.push(g.shuffle(it.head, first));
        }
        // Where only half of a register is written, the other half may keep what it had, or be the other side's.
        let new = *g.node(written(g, it.values[1], it.head));
        let has_halves = new.op == Op::Concat && new.args().iter().all(|&half| g.width(half) == 16);
        let sources = Vec::from_iter(all.iter().copied().filter(|_| has_halves && it.reg.is_some()));
        for source in sources.into_iter().filter(|&source| !is_second || source == it.values[0]) {
            let [own_low, own_high, low, high] =
                [(it.head, 0), (it.head, 16), (source, 0), (source, 16)].map(|(whole, at)| g.extract(whole, at, 16));
            all.extend([g.concat(own_high, low), g.concat(high, own_low)]);
        }
        // A narrow value may be kept with zeros or with its sign above it.
        let is_carried = |width: &u32| self.pair.cuts[0].carried.iter().any(|other| g.width(other.head) == *width);
        let widths = Vec::from_iter([8, 16].into_iter().filter(is_carried));
        for width in widths.into_iter().filter(|_| is_second && it.reg.is_some_and(|reg| reg.ty() == Type::B32)) {
            let low = g.extract(it.head, 0, width);
            all.extend([g.zext(low, 32), g.sext(low, 32)]);
        }
        all
    }

    /// A guess for 64 bits whose halves lie apart, or of which one never changes.
    fn by_halves(&mut self, subject: Value, conditions: [Value; 2]) -> Option<Value> {
        let g = &mut *self.judge.g;
        let halves = |g: &mut Graph, whole: Value| [0, 32].map(|low| g.extract(whole, low, 32));
        let own = (g.width(subject) == 64).then(|| halves(g, subject))?;
        let starts = Vec::from_iter(self.on_entry.iter().map(|it| it.1).filter(|&it| g.width(it) == 64));
        let mut parts = Vec::from_iter(self.known.iter().copied().filter(|&it| g.width(it) == 32));
        parts.extend(starts.into_iter().flat_map(|start| halves(g, start)));
        let table = self.judge.table(&[&parts[..], &own, &conditions].concat());
        let [low, high] = own.map(|half| parts.iter().copied().find(|&it| agrees(&table, [half, it], &conditions)));
        Some(self.judge.g.concat(high?, low?))
    }

    /// A variable with those of some guesses that the traces bear out.
    fn variable(&mut self, parts: Vec<Carried>, subject: Value, mut guesses: Vec<Value>) -> Variable {
        let (always, mut seen) = (self.judge.g.truth(true), BTreeSet::new());
        guesses.retain(|&guess| seen.insert(guess));
        let (per_lane, counts) = (self.judge.g.node(subject).per_lane, self.pair.counted[&parts[0].head]);
        let mut zones = if per_lane { self.zones.to_vec() } else { vec![always] };
        zones.retain(|&lanes| self.judge.g.as_const(lanes) != Some(0));
        let mut table = self.judge.table(&[&guesses[..], &zones[..], &[subject, counts]].concat());
        let is_number = self.judge.g.width(subject) >= 16;
        for &lanes in &zones {
            let is_told = guesses.iter().any(|&it| agrees(&table, [subject, it], &[lanes, counts]));
            let whole = (!is_told).then(|| self.by_halves(subject, [lanes, counts])).flatten();
            if let Some(whole) = whole.filter(|&it| seen.insert(it)) {
                table.extend(self.judge.table(&[whole]));
                guesses.push(whole);
            }
        }
        // Where nothing is the same, something may be at a constant distance.
        for &lanes in zones.iter().filter(|_| is_number) {
            let first = table[&lanes].iter().zip(&table[&counts]).position(|(inside, counts)| inside & counts == 1);
            let Some(at) = first.filter(|_| !guesses.iter().any(|&it| agrees(&table, [subject, it], &[lanes, counts])))
            else {
                continue;
            };
            let others = Vec::from_iter(guesses.iter().copied().filter(|it| self.known.contains(it)));
            let moved = Vec::from_iter(
                others
                    .iter()
                    .map(|it| self.judge.g.with(Op::Add, *it, table[&subject][at].wrapping_sub(table[it][at]))),
            );
            table.extend(self.judge.table(&moved));
            guesses.extend(moved.into_iter().filter(|&it| seen.insert(it)));
        }
        let nan = parts[0].free_nan.map(|(format, _)| format);
        let holds = |guess: Value, lanes: Value| agrees_as(&table, [subject, guess], &[lanes, counts], nan);
        let [spare, shared] = [per_lane, false].map(|per_lane| self.judge.g.var(self.judge.g.ty(subject), per_lane));
        // The high half of a pointer seems not to change, but counts with the low one. What it was when a lane left is
        // seldom of use.
        let counter = self.counters.get(&subject).copied().filter(|_| self.is_second);
        let is_wanted = |lanes: Value, guess: Value| match self.judge.g.node(guess).op {
            Op::Shuffle if guess != parts[0].values[0] => lanes == self.zones[0],
            _ => lanes != self.zones[1] || counter.is_none_or(|it| ![it, parts[0].values[0]].contains(&guess)),
        };
        // One guess for all zones leaves the simplest goal.
        // One that is about the variable's own bits says least.
        guesses.sort_by_cached_key(|&guess| {
            let is_partial = self.judge.g.reachable([guess]).contains(&subject);
            (is_partial, Reverse(zones.iter().filter(|&&lanes| holds(guess, lanes)).count()))
        });
        let zone = |&lanes: &Value| {
            let is_seen = table[&lanes].iter().zip(&table[&counts]).any(|(inside, counts)| inside & counts == 1);
            let mut guesses = guesses.clone();
            guesses.sort_by_key(|&it| lanes != self.zones[0] && per_lane || Some(it) != counter);
            let most = if is_seen { MOST_GUESSES } else { MOST_BLIND_GUESSES };
            Zone::new(
                lanes,
                guesses.iter().copied().filter(|&it| is_wanted(lanes, it) && holds(it, lanes)).take(most).collect(),
                spare,
            )
        };
        Variable {
            zones: zones.iter().map(zone).collect(),
            is_mask: subject != parts[0].head,
            parts,
            subject,
            mask: None,
            shared,
        }
    }

    /// The lane mask that starts at a register, if one can.
    fn mask(&mut self, it: &Carried) -> Option<Variable> {
        let Some(Reg::Sgpr(code)) = it.reg else { return None };
        let parts = match self.judge.g.wave().lanes() {
            32 => vec![it.clone()],
            _ => vec![it.clone(), self.beside(it, 1).filter(|_| code.is_multiple_of(2))?.clone()],
        };
        let g = &mut *self.judge.g;
        let [subject, entry] = [|it: &Carried| it.head, |it: &Carried| it.values[0]].map(|get| {
            let whole = parts[1..].iter().fold(get(it), |low, high| g.concat(get(high), low));
            g.lane_bit(whole)
        });
        let mut guesses = self.fitting(subject);
        guesses.insert(2, entry);
        if it.reg == Some(Reg::EXEC_LO) && subject == self.zones[0] {
            // The zones come from this mask, so all that can be said of it is that no lane joins.
            let (outside, g) = (self.judge.g.not(entry), &mut *self.judge.g);
            let (spare, never) = (g.var(Type::BOOL, true), g.truth(false));
            let zones =
                [(entry, Vec::new()), (outside, vec![never])].map(|(lanes, guesses)| Zone::new(lanes, guesses, spare));
            return Some(Variable { parts, subject, zones: zones.into(), mask: None, is_mask: true, shared: never });
        }
        Some(self.variable(parts, subject, guesses))
    }

    /// That some lane goes round, and that no counter has passed what it is compared with.
    fn facts(&mut self, exec: Value) -> Vec<Value> {
        let (g, pair) = (&mut *self.judge.g, self.pair);
        let (is_empty, idle) = (g.with(Op::Eq, exec, 0), g.not(self.zones[0]));
        let mut facts = vec![g.not(is_empty)];
        let heads = BTreeSet::from_iter(self.on_entry.iter().map(|it| it.0));
        // Bounds only serve to show that a narrow counter keeps up with a wide one.
        let is_wide = |it: &Value| g.node(*it).op == Op::Extract(32) || g.width(*it) == 64;
        let has_wide = self.counters.values().any(is_wide);
        for test in g.reachable(pair.arrives(1)).into_iter().filter(|_| has_wide) {
            let (Op::Eq | Op::Ult | Op::Slt, &[a, b]) = (g.node(test).op, g.node(test).args()) else { continue };
            let [first, second] =
                [a, b].map(|it| Vec::from_iter(g.reachable([it]).into_iter().filter(|it| heads.contains(it))));
            let (feeding, bound) = if second.is_empty() {
                (first, b)
            } else if first.is_empty() {
                (second, a)
            } else {
                continue;
            };
            let counters = feeding.iter().filter_map(|it| self.counters.get(it)).filter(|&&it| g.ty(it) == g.ty(bound));
            for counter in Vec::from_iter(counters.copied()) {
                let orders = [Op::Ult, Op::Slt].into_iter().flat_map(|op| [(op, counter, bound), (op, bound, counter)]);
                facts.extend(orders.map(|(op, low, high)| {
                    let holds = g.binary(op, low, high);
                    g.or(idle, holds)
                }));
                // One that counts down never gets above its start.
                let zero = g.like(pair.round, 0);
                let start = g.substitute(&[counter], &[(pair.round, zero)])[0];
                let has_risen = g.binary(Op::Ult, start, counter);
                let stays_below = g.not(has_risen);
                facts.extend(g.as_const(start).is_none().then(|| g.or(idle, stays_below)));
            }
        }
        facts.extend([31, 32].into_iter().filter(|_| has_wide).map(|bits| g.with(Op::Ult, pair.round, 1 << bits)));
        let table = self.judge.table(&facts);
        Vec::from_iter(table.into_iter().filter(|(_, column)| column.iter().all(|&holds| holds == 1)).map(|it| it.0))
    }
}

/// A copy of an atomic would share the name of its old value with the original, and may end up inside it.
fn can_be_step(g: &Graph, step: Value) -> bool {
    g.reachable([step]).iter().all(|&it| !matches!(g.node(it).op, Op::Atomic(_)))
}

/// What a round gives a variable in the lanes where it gives it anything.
fn written(g: &Graph, mut value: Value, head: Value) -> Value {
    while let (Op::Select, &[_, new, old]) = (g.node(value).op, g.node(value).args())
        && (old == head || g.node(old).op == Op::Select)
    {
        value = new;
    }
    value
}

fn agrees(table: &BTreeMap<Value, Vec<u128>>, values: [Value; 2], conditions: &[Value]) -> bool {
    agrees_as(table, values, conditions, None)
}

/// Whether two values are the same, or both NaNs of a format, wherever all conditions hold.
fn agrees_as(
    table: &BTreeMap<Value, Vec<u128>>,
    values: [Value; 2],
    conditions: &[Value],
    nan: Option<FloatFormat>,
) -> bool {
    let ([first, second], conditions) =
        (values.map(|it| &table[&it]), Vec::from_iter(conditions.iter().map(|it| &table[it])));
    let is_nan = |bits: u128| nan.is_some_and(|format| format.to_f64(bits as u64).is_nan());
    (0..first.len()).all(|at| {
        first[at] == second[at]
            || is_nan(first[at]) && is_nan(second[at])
            || conditions.iter().any(|holds| holds[at] == 0)
    })
}

impl Guesses {
    /// Nothing is guessed of a variable that is not among the `needed` values.
    pub(super) fn new(g: &mut Graph, pair: &Pair<'_>, rows: &[Sample], needed: &BTreeSet<Value>) -> Guesses {
        let rounds = [g.like(pair.round, 0), g.with(Op::Add, pair.round, 1)];
        let stages = [0, 1].map(|stage| {
            let carried = pair.cuts.iter().flat_map(|cut| &cut.carried).map(|it| (it.head, it.values[stage]));
            Vec::from_iter(carried.chain([(pair.round, rounds[stage])]))
        });
        let exec = pair.cuts[1].exec.expect("the second side is machine code");
        let [entered, running] = exec.map(|mask| g.lane_bit(mask));
        let [outside, idle] = [entered, running].map(|lanes| g.not(lanes));
        let zones = [running, g.and(entered, idle), g.and(outside, idle)];
        let (known, counters, on_entry) = (Vec::new(), BTreeMap::new(), stages[0].clone());
        let (mut maker, mut variables) =
            (Maker { judge: Judge { g, rows }, pair, zones, known, counters, on_entry, is_second: true }, Vec::new());
        let mut first_side = 0;
        for side in [1, 0] {
            (first_side, maker.is_second) = (variables.len(), side == 1);
            let mut carried = Vec::from_iter(pair.cuts[side].carried.iter().filter(|it| needed.contains(&it.head)));
            carried.sort_by_key(|it| !matches!(it.reg, Some(Reg::EXEC_LO | Reg::EXEC_HI)));
            let mut mask = None;
            for it in carried {
                let guesses = maker.guesses(it);
                let own = maker.variable(vec![it.clone()], it.head, guesses);
                if let Some(new) = maker.mask(it) {
                    maker.known.extend((side == 1).then_some(new.subject));
                    mask = Some(variables.len());
                    variables.push(new);
                }
                let is_part = |&at: &usize| variables[at].parts.iter().any(|part: &Carried| part.head == it.head);
                variables.push(Variable { mask: mask.filter(is_part), ..own });
                if side == 1 {
                    let lower = maker.beside(it, -1).map(|low| low.head);
                    maker
                        .known
                        .extend([it.head].into_iter().chain(lower.map(|low| maker.judge.g.concat(it.head, low))));
                }
            }
        }
        let facts = maker.facts(exec[1]).into_iter().map(Some).collect();
        Guesses { variables, facts, stages, replaced: 0, first_side }
    }
}
