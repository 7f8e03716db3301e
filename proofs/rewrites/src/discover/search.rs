//! Looks for one or two instructions that pass a slice's tests, are legal, and cost less.
//!
//! For two, every value that one instruction can compute becomes a *helper*, of which only one is kept for each
//! behaviour on the tests. The last instruction is then tried with each helper, as if that were one more input.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::time::Instant;

use rustc_hash::{FxBuildHasher, FxHashSet};
use waveproof_encoding::codec;
use waveproof_program::Function;
use waveproof_program::hazards::{Assume, Checker};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{Run, Target};

use super::operation::{Given, Operation, Operations};
use super::problem::Problem;
use super::rows::{Arg, Filling, Row, shapes};
use super::sieve::Pairing;
use super::slice::{FIRST_SPARE, Kind, Slice};
use crate::cases::LANES;
use crate::cost::Cost;
use crate::optimize::form::Source;

/// How many rows are sifted together.
const BATCH: usize = 4096;
/// Beside a modifier, or beside a constant that is solved for, only this many of the likeliest constants are tried.
const FEW_CONSTANTS: usize = 6;
/// Less work than this is not worth a file in the cache.
pub(super) const LITTLE_WORK: u64 = 10_000;

/// How hard to look. Every slice gets the first level before any gets the second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub(super) instructions: usize,
    /// How many of the likeliest constants to try.
    pool: usize,
    /// The most constants in a candidate. An instruction with modifiers counts as having one more.
    extras: u8,
    /// The most of those constants in an instruction of three sources that has modifiers.
    beside: u8,
    /// The most modifiers on one instruction.
    changes: u8,
    solves: bool,
    /// When to give up, in runs of the simplest operation. It is not a time, so that every machine finds the same.
    work: u64,
}

pub(super) const LEVELS: [Level; 5] = [
    Level { instructions: 1, pool: 9, extras: 3, beside: 0, changes: 1, solves: false, work: 6_000 },
    Level { instructions: 2, pool: 5, extras: 1, beside: 0, changes: 0, solves: false, work: 20_000 },
    Level { instructions: 1, pool: 100, extras: 3, beside: 1, changes: 8, solves: true, work: 100_000 },
    Level { instructions: 2, pool: 18, extras: 2, beside: 0, changes: 1, solves: true, work: 600_000 },
    Level { instructions: 2, pool: 12, extras: 4, beside: 0, changes: 0, solves: false, work: 600_000 },
];

/// An operation, and how it is used.
#[derive(Clone, Copy)]
struct Use {
    index: usize,
    on_masks: bool,
    pairing: Pairing,
}

/// What is known of a helper without running it: its kind, its extras, the inputs that it reads, and its least cost.
type Traits = (Kind, u8, u32, Cost);

pub(super) struct Search<'a> {
    slice: &'a Slice,
    problem: Problem,
    operations: &'a mut Operations,
    level: Level,
    /// Candidates that the prover has turned down.
    refused: &'a [Vec<Instruction>],
    /// The operation and the row of each helper. Their values follow those of the terms in the first tests.
    helpers: Vec<(usize, Row, Kind)>,
    groups: BTreeMap<Traits, Vec<u32>>,
    behaviours: FxHashSet<u64>,
    /// What a candidate must beat, with the instruction that stays.
    bound: Cost,
    best: Option<Vec<Instruction>>,
    /// That of the best, if it is one instruction, and otherwise 0.
    oddness: usize,
    work: u64,
    deadline: Instant,
}

/// The names of the rules on hazards that some code breaks.
fn hazards(target: Target, code: &[Instruction]) -> Vec<&'static str> {
    let functions = [Function::of(code.iter().copied())];
    Checker::new(target, &functions, Assume::default()).check().findings.iter().map(|it| it.rule.name).collect()
}

impl<'a> Search<'a> {
    pub(super) fn new(
        (slice, problem): (&'a Slice, Problem),
        operations: &'a mut Operations,
        (level, bound): (Level, Cost),
        refused: &'a [Vec<Instruction>],
        deadline: Instant,
    ) -> Search<'a> {
        let (helpers, groups, behaviours) = Default::default();
        Search {
            slice,
            problem,
            operations,
            level,
            refused,
            helpers,
            groups,
            behaviours,
            bound,
            best: None,
            oddness: 0,
            work: 0,
            deadline,
        }
    }

    /// The cheapest candidate that is found, after the instruction that stays, and the work that it took.
    pub(super) fn run(mut self) -> (Option<Vec<Instruction>>, u64) {
        let (floats, wave) = (self.slice.floats(), self.slice.target.wave());
        let all = self.operations.on(&floats);
        // Rounding leaves floats few exact identities, and their operations are slow to run.
        self.level.work /= if floats.is_empty() || self.level.instructions == 1 { 1 } else { 4 };
        let mut uses = Vec::new();
        for (index, on_masks) in all.into_iter().flat_map(|index| [(index, false), (index, true)]) {
            let operation = &self.operations.all[index];
            let fits_masks = operation.is_bitwise && operation.outputs[0].width(wave) == wave.lanes();
            if (self.slice.may_write_scc || !operation.outputs.contains(&Kind::Scc))
                && operation.modifiers.settings[0].changes <= self.level.changes
                && (!on_masks || fits_masks && !self.slice.masks.is_empty())
            {
                uses.push(Use { index, on_masks, pairing: [None; 2] });
            }
        }
        let lasts = Vec::from_iter(uses.iter().filter_map(|&it| Some(Use { pairing: self.pairing(it)?, ..it })));
        for term in 1..self.problem.terms.len() {
            let values = Vec::from_iter(self.problem.tests[..LANES].iter().map(|test| test.terms[term]));
            self.behaviours.insert(FxBuildHasher.hash_one((self.problem.terms[term].kind, values)));
        }
        let least = self.staying().cycles + self.level.instructions;
        for extras in 0..=self.level.extras {
            if self.level.instructions > 1 {
                uses.iter().for_each(|&helper| self.add_helpers(helper, extras));
            }
            lasts.iter().for_each(|&last| self.try_last(last, extras));
            // One instruction with more constants may yet be shorter or plainer.
            if self.best.is_some() && self.bound.cycles <= least && self.level.instructions > 1 {
                break;
            }
        }
        (self.best, self.work)
    }

    fn staying(&self) -> Cost {
        Cost::of(self.slice.target.arch(), self.slice.staying())
    }

    /// Whether it is worth going on with instructions that cost at least this much. Two must save time.
    fn may_pay(&self, cost: Cost) -> bool {
        let total = self.staying() + cost;
        let saves = total.beats(self.bound) && (cost.slots == 1 || total.cycles < self.slice.cost.cycles);
        saves && self.work < self.level.work
    }

    /// Whether it is worth trying an operation alone. At an equal cost, that is so if it is plainer than the best.
    fn may_pay_alone(&self, it: Use, cost: Cost) -> bool {
        let is_plainer = self.staying() + cost == self.bound && self.oddness(it) < self.oddness;
        self.may_pay(cost) || is_plainer && self.work < self.level.work
    }

    /// How far-fetched an operation is: by its sources, its modifiers, the results that go to waste, and its length.
    fn oddness(&self, it: Use) -> usize {
        let operation = &self.operations.all[it.index];
        let wasted =
            operation.outputs.iter().zip(it.pairing).filter(|(kind, result)| result.is_none() && **kind != Kind::Scc);
        let is_modified = operation.modifiers.settings[0].changes > 0;
        operation.ports.len()
            + 2 * wasted.count()
            + usize::from(is_modified)
            + usize::from(operation.is_sdwa())
            + usize::from(operation.cases.weight > 1)
    }

    /// Which output of an operation would be which result of the slice, if it has them all.
    fn pairing(&self, Use { index, on_masks, .. }: Use) -> Option<Pairing> {
        let (operation, mut pairing) = (&self.operations.all[index], [None; 2]);
        for (result, &run) in self.slice.results.iter().enumerate() {
            let fits = |&output: &usize| {
                pairing[output].is_none() && operation.output(output, on_masks) == self.slice.kind(run)
            };
            pairing[(0..operation.outputs.len()).find(fits)?] = Some(result);
        }
        Some(pairing)
    }

    /// The rows of an operation that have at most so many extras, each with their count and the inputs that it reads.
    /// They must read a helper of a kind, if that is given, and the inputs that are needed.
    fn rows(
        &mut self,
        it: Use,
        extras: u8,
        (helper, needed): (Option<Kind>, u32),
    ) -> impl Iterator<Item = (Row, u8, u32)> + use<> {
        let (operation, level) = (&self.operations.all[it.index], self.level);
        let settings =
            Vec::from_iter(operation.modifiers.settings.iter().take_while(|it| it.changes <= level.changes).copied());
        let (modified, ports) = (u8::from(settings[0].changes > 0), operation.ports.len());
        let pool = if modified > 0 { FEW_CONSTANTS } else { level.pool };
        let kept = it.pairing[0].map(|result| self.slice.results[result]);
        let most = if modified > 0 && ports > 2 { level.beside } else { u8::MAX };
        let shapes = extras.checked_sub(modified).map(|constants| constants.min(most)).map(|constants| {
            shapes(&self.problem, operation, Filling { pool, constants, on_masks: it.on_masks, kept, helper, needed })
        });
        let shapes = shapes.unwrap_or_default();
        self.work += 1 + shapes.len() as u64 / 16;
        let count = settings.len();
        (0..shapes.len() * count).map(move |at| {
            let mut shape = shapes[at / count];
            shape.row[ports] = Arg::constant(settings[at % count].word);
            (shape.row, shape.constants + modified, shape.uses)
        })
    }

    fn add_helpers(&mut self, it: Use, extras: u8) {
        let operation = &self.operations.all[it.index];
        let (kind, cost, weight) = (operation.output(0, it.on_masks), operation.cost, operation.cases.weight);
        let is_wide = |run: &Run| run.len() == 2 && !self.slice.masks.contains(run);
        let has_use = match kind {
            Kind::Vector(2) | Kind::Scalar(2) => self.slice.holders.iter().any(is_wide),
            _ => true,
        };
        // The last instruction reads at most two other values, so a helper must take in all the rest.
        let fewest = self.problem.needed.count_ones().saturating_sub(2 + self.slice.staying().len() as u32 * 2).max(1);
        let is_readable =
            operation.is_scalar || !matches!(self.slice.kind(self.slice.results[0]), Kind::Scalar(_) | Kind::Scc);
        let total = cost + Cost { cycles: 1, slots: 1, bytes: 4 };
        if !has_use || !is_readable || !self.may_pay(total) || Instant::now() >= self.deadline {
            return;
        }
        for (row, _, uses) in
            self.rows(it, extras, (None, 0)).filter(|row| row.1 == extras && row.2.count_ones() >= fewest)
        {
            let (operation, tests) = (&mut self.operations.all[it.index], &mut self.problem.tests[..LANES]);
            operation.run(&row, tests, &[]);
            let values = Vec::from_iter((0..LANES).map(|lane| operation.cases.value(0, lane)));
            self.work += weight + 2;
            let is_varied = values.iter().any(|&value| value != values[0]);
            if is_varied && self.behaviours.insert(FxBuildHasher.hash_one((kind, &values))) {
                self.groups.entry((kind, extras, uses, cost)).or_default().push(tests[0].terms.len() as u32);
                tests.iter_mut().zip(values).for_each(|(test, value)| test.terms.push(value));
                self.helpers.push((it.index, row, kind));
            } else if self.work >= self.level.work {
                return;
            }
        }
    }

    /// Tries an operation as the last of the candidates that have exactly so many extras.
    fn try_last(&mut self, it: Use, extras: u8) {
        let (cost, needed, mut batch) = (self.operations.all[it.index].cost, self.problem.needed, Vec::new());
        if Instant::now() >= self.deadline {
            return;
        } else if self.level.instructions == 1 && self.may_pay_alone(it, cost) {
            for (row, ..) in self.rows(it, extras, (None, needed)).filter(|row| row.1 == extras) {
                self.offer(it, row, &mut batch);
                if batch.is_empty() && !self.may_pay_alone(it, cost) {
                    break;
                }
            }
        }
        let groups = std::mem::take(&mut self.groups);
        let mut kinds =
            Vec::from_iter(groups.keys().filter(|traits| self.may_pay(cost + traits.3)).map(|traits| traits.0));
        kinds.dedup();
        for kind in kinds {
            let groups = Vec::from_iter(groups.iter().filter(|(traits, _)| traits.0 == kind));
            for (row, own, uses) in self.rows(it, extras, (Some(kind), 0)) {
                let fitting =
                    groups.iter().filter(|(traits, _)| traits.1 + own == extras && needed & !(uses | traits.2) == 0);
                for (traits, terms) in fitting {
                    for &term in terms.iter().take(if self.may_pay(cost + traits.3) { usize::MAX } else { 0 }) {
                        let row = row.map(|arg| if arg == Arg::HELPER { Arg { term, bits: 0 } } else { arg });
                        if traits.1 == 0 { self.offer(it, row, &mut batch) } else { self.push(it, row, &mut batch) }
                    }
                }
            }
        }
        self.groups = groups;
        self.sift(it, &mut batch);
    }

    /// Adds a row to a batch. Where it has the constant 0 and no rare one, another constant is solved for in its place.
    fn offer(&mut self, it: Use, row: Row, batch: &mut Vec<Row>) {
        let operation = &self.operations.all[it.index];
        let is_dword =
            matches!(operation.output(0, it.on_masks), Kind::Vector(1) | Kind::Scalar(1)) && it.pairing[1].is_none();
        if self.level.solves && is_dword && operation.modifiers.settings[0].changes == 0 {
            let (ports, few) = (operation.ports.len(), &self.problem.constants[..FEW_CONSTANTS]);
            let others = row[..ports].iter().filter(|arg| arg.term == 0).count().saturating_sub(1);
            let is_common = row[..ports].iter().all(|arg| arg.term != 0 || few.contains(&arg.bits));
            let is_wanted = is_common && (others == 0 || self.level.instructions == 1);
            for port in (0..ports).filter(|&port| is_wanted && row[port] == Arg::constant(0)) {
                let (rows, work) = self.operations.all[it.index].solve(row, port, &self.problem.tests, it.pairing);
                self.work += work;
                batch.extend(rows);
            }
        }
        self.push(it, row, batch);
    }

    #[inline]
    fn push(&mut self, it: Use, row: Row, batch: &mut Vec<Row>) {
        batch.push(row);
        if batch.len() >= BATCH {
            self.sift(it, batch);
        }
    }

    /// Empties a batch, and keeps the best of its rows that pass every test.
    fn sift(&mut self, it: Use, batch: &mut Vec<Row>) {
        self.work += self.operations.all[it.index].sift(batch, &self.problem.tests[..LANES], it.pairing, u64::MAX);
        let (arch, first_helper) = (self.slice.target.arch(), self.problem.terms.len() as u32);
        for row in batch.drain(..) {
            let helper =
                row.iter().find_map(|arg| arg.term.checked_sub(first_helper)).map(|it| self.helpers[it as usize]);
            let row = row.map(|arg| if arg.term >= first_helper { Arg::HELPER } else { arg });
            let least =
                helper.iter().fold(self.operations.all[it.index].cost, |sum, it| sum + self.operations.all[it.0].cost);
            let pays = |search: &Self, cost: Cost| {
                if cost.slots == 1 { search.may_pay_alone(it, cost) } else { search.may_pay(cost) }
            };
            if pays(self, least)
                && self.passes(it, &row, helper)
                && let row = self.tidied(it, row, helper)
                && let Some(new) = self.encode(it, &row, helper).filter(|new| pays(self, Cost::of(arch, new)))
                && let code = [self.slice.staying(), &new].concat()
                && !self.refused.contains(&code)
                && let old = hazards(self.slice.target, &self.slice.code)
                && hazards(self.slice.target, &code).iter().all(|rule| old.contains(rule))
            {
                self.oddness = if new.len() == 1 { self.oddness(it) } else { 0 };
                (self.bound, self.best) = (Cost::of(arch, &code), Some(code));
            }
        }
    }

    /// A row with 31 in the place of -1 where that does as well, as it does for a count of bits.
    fn tidied(&mut self, it: Use, mut row: Row, helper: Option<(usize, Row, Kind)>) -> Row {
        for port in 0..self.operations.all[it.index].ports.len() {
            let mut other = row;
            other[port] = Arg::constant(31);
            if row[port] == Arg::constant(u32::MAX) && self.passes(it, &other, helper) {
                row = other;
            }
        }
        row
    }

    /// Whether a row passes every test.
    fn passes(&mut self, it: Use, row: &Row, helper: Option<(usize, Row, Kind)>) -> bool {
        self.problem.tests.chunks(LANES).rev().all(|tests| {
            let values = helper.map(|(index, row, _)| {
                let operation = &mut self.operations.all[index];
                operation.run(&row, tests, &[]);
                Vec::from_iter((0..LANES).map(|lane| operation.cases.value(0, lane)))
            });
            let operation = &mut self.operations.all[it.index];
            operation.run(row, tests, &values.unwrap_or_default());
            self.work += 2 * operation.cases.weight + 4;
            let mut pairs = it.pairing.iter().enumerate().filter_map(|(output, result)| Some((output, (*result)?)));
            pairs.all(|(output, result)| {
                (0..tests.len()).all(|lane| operation.cases.value(output, lane) == tests[lane].wanted[result])
            })
        })
    }

    /// The instructions of a row. If there is no helper, a constant that the encoding has no room for gets a move.
    fn encode(&mut self, it: Use, row: &Row, helper: Option<(usize, Row, Kind)>) -> Option<Vec<Instruction>> {
        self.work += 50;
        let (forms, all) = (&self.operations.forms, &self.operations.all);
        let spare = |kind: Kind| match (kind, kind.width(forms.target.wave()).div_ceil(32) as u8) {
            (Kind::Scc, _) => Run::new(Reg::Scc, 1),
            (Kind::Vector(_), dwords) => Run::new(Reg::Vgpr(FIRST_SPARE.into()), dwords),
            (_, dwords) => Run::new(Reg::Sgpr(FIRST_SPARE), dwords),
        };
        let temporary = spare(helper.map_or(Kind::Scalar(1), |(.., kind)| kind));
        let encode = |operation: &Operation, row: &Row, outputs: [Option<Run>; 2]| {
            let given = row.map(|arg| match arg.term {
                0 => Given::Constant(arg.bits.into()),
                _ if arg == Arg::HELPER => Given::Registers(temporary),
                term => self.problem.terms[term as usize].given,
            });
            operation.encode(forms, row[operation.ports.len()].bits, &given, &outputs)
        };
        let last =
            |row: &Row| encode(&all[it.index], row, it.pairing.map(|result| result.map(|it| self.slice.results[it])));
        if let Some((index, first, _)) = helper {
            return Some(vec![encode(&all[index], &first, [Some(temporary), None])?, last(row)?]);
        }
        let moved = |port: usize| {
            let mut load = forms.split(&codec(forms.target).parse("s_mov_b32 s0, s1").ok()?)?;
            (load.sources, load.results) = (vec![Source::Const(row[port].bits)], temporary.iter().map(Some).collect());
            let mut row = *row;
            row[port] = Arg::HELPER;
            Some(vec![forms.join(&load)?, last(&row)?])
        };
        let constants = (0..all[it.index].ports.len()).filter(|&port| row[port].term == 0);
        last(row).map(|only| vec![only]).or_else(|| { constants }.find_map(moved))
    }
}
