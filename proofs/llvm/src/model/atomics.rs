//! Atomic updates and fences, and what the memory model of LLVM's AMDGPUUsage asks of the code for them.

use waveproof_encoding::codec;
use waveproof_prover::Ordering;
use waveproof_semantics::ir::{Graph, Op, Space, Type, Value};

use super::memory::Reach;
use super::{Evaluator, Result, Scalar};
use crate::ll::Ty;
use crate::ll::tree::{Address, Typed};
use crate::logic::Logic;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    Store,
    Update,
    Fence,
}

/// Who must see an operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// No more than share the nearest cache.
    Near,
    /// The waves of a workgroup, on two compute units.
    Workgroup,
    Agent,
    System,
}

/// The caches of a family of chips. Each array has coherence bits, by [`Scope`].
struct Caches {
    /// The operations that an acquire needs after it, each from a scope on. The first tells the family.
    invalidates: &'static [(&'static str, Scope)],
    /// What a release needs before it.
    writes_back: &'static [(&'static str, Scope)],
    load: [u32; 4],
    store: [u32; 4],
    update: [u32; 4],
    operation: [u32; 4],
}

const CACHES: [Caches; 3] = [
    Caches {
        invalidates: &[("buffer_gl0_inv", Scope::Workgroup), ("buffer_gl1_inv", Scope::Agent)],
        writes_back: &[],
        load: [0, 1, 1, 1],
        store: [0; 4],
        update: [0; 4],
        operation: [0; 4],
    },
    Caches {
        invalidates: &[("global_inv", Scope::Workgroup)],
        writes_back: &[("global_wb", Scope::System)],
        load: [0, 4, 8, 12],
        store: [0, 4, 8, 12],
        update: [0, 4, 8, 12],
        operation: [0, 4, 8, 12],
    },
    Caches {
        invalidates: &[("buffer_inv", Scope::Agent)],
        writes_back: &[("buffer_wbl2", Scope::Agent)],
        load: [0, 0, 2, 3],
        store: [0, 0, 2, 3],
        update: [0, 0, 0, 2],
        operation: [0, 0, 2, 3],
    },
];

/// What an update of integers leaves in memory.
fn updated(g: &mut Graph, opcode: &str, old: Value, value: Value) -> Option<Value> {
    let (zero, is_below) = (g.like(old, 0), g.ult(old, value));
    Some(match opcode {
        "xchg" => value,
        "add" | "sub" | "and" | "or" | "xor" => g.binary(Op::named(opcode)?, old, value),
        "nand" => {
            let both = g.and(old, value);
            g.not(both)
        }
        "min" | "max" | "umin" | "umax" => {
            let is_less = if opcode.starts_with('u') { is_below } else { g.binary(Op::Slt, old, value) };
            if opcode.ends_with("min") { g.select(is_less, old, value) } else { g.select(is_less, value, old) }
        }
        "uinc_wrap" => {
            let next = g.with(Op::Add, old, 1);
            g.select(is_below, next, zero)
        }
        "udec_wrap" => {
            let (cases, next) = ([g.eq(old, zero), g.ult(value, old)], g.with(Op::Sub, old, 1));
            let wraps = g.any(cases);
            g.select(wraps, value, next)
        }
        "usub_cond" | "usub_sat" => {
            let difference = g.sub(old, value);
            g.select(is_below, if opcode == "usub_sat" { zero } else { old }, difference)
        }
        _ => return None,
    })
}

impl<'t> Evaluator<'_, 't> {
    /// Says what the code must keep of the volatile or atomic instruction at hand, whose accesses start at `first`.
    pub(super) fn order(&mut self, kind: Kind, reach: &Reach, first: usize) -> Result<()> {
        let spaces = Vec::from_iter(reach.routes.iter().map(|route| route.space));
        let (is_atomic, is_volatile) = (kind == Kind::Update || self.flags.has("atomic"), self.flags.has("volatile"));
        // Lanes talk through volatile LDS, and through atomics.
        self.model.shares_memory |= kind != Kind::Load && (is_atomic || is_volatile && spaces == [Space::Lds]);
        if (is_atomic || is_volatile) && spaces != [Space::Scratch] {
            let (ordering, enabled) = (self.ordering(kind, &spaces, is_atomic)?, self.enabled());
            self.behaviour.order(self.g, first, enabled, ordering);
        }
        Ok(())
    }

    pub(super) fn fence(&mut self) -> Result<()> {
        let (ordering, enabled) = (self.ordering(Kind::Fence, &[Space::Global, Space::Lds], true)?, self.enabled());
        // Within a wave nothing else is needed, so its lanes may talk across this.
        self.model.shares_memory |= ordering.releases.is_empty() && ordering.acquires.is_empty();
        self.behaviour.order(self.g, self.behaviour.accesses(), enabled, ordering);
        Ok(())
    }

    fn ordering(&mut self, kind: Kind, spaces: &[Space], is_atomic: bool) -> Result<Ordering> {
        let isa = codec(self.target).isa();
        let caches = CACHES.iter().find(|it| isa.opcodes().any(|(_, opcode)| opcode.name == it.invalidates[0].0));
        let (caches, name) = (caches.ok_or("this chip's memory model")?, self.flags.text("syncscope").unwrap_or(""));
        let (level, is_alone) =
            name.strip_suffix("one-as").map_or((name, false), |it| (it.trim_end_matches('-'), true));
        let (is_global, within) =
            (spaces.contains(&Space::Global), if self.setting.spans_units { Scope::Workgroup } else { Scope::Near });
        let scope = match level {
            _ if !is_atomic || self.flags.has("unordered") => None,
            "singlethread" | "wavefront" => None,
            "workgroup" => Some(within),
            "" | "agent" | "cluster" if !is_global => Some(within),
            "agent" | "cluster" => Some(Scope::Agent),
            "" => Some(Scope::System),
            _ => return Err(format!("the scope `{name}`")),
        };
        let has = |words: [&str; 3]| words.iter().any(|word| self.flags.has(word));
        let is_sequential = self.flags.has("seq_cst");
        let releases = has(["release", "acq_rel", "seq_cst"]) && (kind != Kind::Load || is_sequential);
        let acquires = has(["acquire", "acq_rel", "seq_cst"]) && kind != Kind::Store;
        let (mut ordering, word) = (Ordering::default(), if is_atomic { "an atomic" } else { "a volatile" });
        ordering.text =
            [&format!("{word} load"), &format!("{word} store"), "an atomic update", "a fence"][kind as usize].into();
        let bits = [caches.load, caches.store, caches.update, [0; 4]][kind as usize];
        ordering.reach = bits[scope.unwrap_or(if is_atomic { Scope::Near } else { Scope::System }) as usize];
        ordering.is_atomic = is_atomic;
        let Some(scope) = scope else { return Ok(ordering) };
        // The accesses to one space stay in order by themselves, as far as they share a cache.
        let orders_global = scope > Scope::Near && (is_global || !is_alone);
        let ordered = [(Space::Global, orders_global), (Space::Lds, !is_alone)];
        let ordered = Vec::from_iter(ordered.into_iter().filter(|it| it.1).map(|it| it.0));
        let needed = |all: &[(&'static str, Scope)]| {
            let wanted = all.iter().filter(|it| orders_global && it.1 <= scope);
            Vec::from_iter(wanted.map(|it| (it.0, caches.operation[scope as usize])))
        };
        if releases {
            ordering.releases = ordered.clone();
            ordering.before = if kind == Kind::Load { Vec::new() } else { needed(caches.writes_back) };
        }
        if acquires {
            (ordering.acquires, ordering.after) = (ordered, needed(caches.invalidates));
        }
        Ok(ordering)
    }

    /// Replaces a value in memory by what `new` makes of it, and gives the old one.
    fn atomically(
        &mut self,
        ty: &Ty,
        address: &Address<'t>,
        new: &mut dyn FnMut(&mut Self, Value) -> Result<Value>,
    ) -> Result<Value> {
        let (reach, first, bytes) = (self.address(address, ty, true)?, self.behaviour.accesses(), ty.stored_bytes());
        if !matches!(bytes, 1 | 2 | 4 | 8) || u64::from(ty.element().width()) * ty.count() != 8 * bytes {
            return Err(format!("an atomic update of `{ty}`"));
        }
        self.before_reading(reach.extent);
        self.before_writing(reach.extent);
        let mut result = self.g.int(8 * bytes as u32, 0);
        for &route in reach.routes.iter().rev() {
            let (at, old) = (self.locate(&reach, route, (0, bytes)), self.g.bound(self.g.ty(result), true));
            let new = new(self, old)?;
            let found = self.behaviour.update(self.g, at, old, new);
            result = self.g.select(route.when, found, result);
        }
        self.model.has_effects = true;
        self.order(Kind::Update, &reach, first)?;
        if self.setting.is_stated {
            // Lanes may take their turns in any order, and a compiler may make one update of all theirs.
            let enabled = self.enabled();
            let lanes = self.g.ballot(enabled);
            let fewer = self.g.with(Op::Sub, lanes, 1);
            let others = self.g.and(lanes, fewer);
            let is_crowded = self.g.is_nonzero(others);
            self.doubt(is_crowded, "the order in which lanes make an atomic update");
            return Ok(result);
        }
        Ok(self.unknown(8 * bytes as u32, "the result of an atomic update"))
    }

    /// The bits of an operand that goes to memory whole.
    fn sent(&mut self, value: &Typed<'t>) -> Result<(Ty, Value)> {
        let (ty, scalars) = self.typed(value)?;
        if scalars.is_empty() || ty.stored_bytes() > 8 || ty.element().width() == 0 {
            return Err(format!("an atomic update of `{ty}`"));
        }
        let bits = Vec::from_iter(scalars.iter().map(|&scalar| self.exposed(scalar)));
        for scalar in scalars {
            self.reveal(scalar);
            self.doubt(scalar.poison, "poison or `undef` in memory");
        }
        Ok((ty, self.g.join(&bits)))
    }

    /// A value of a scalar or vector type, from all its bits.
    pub(super) fn parted(&mut self, whole: Value, ty: &Ty) -> Vec<Scalar> {
        let width = ty.element().width();
        let parts = Vec::from_iter((0..ty.count() as u32).map(|index| self.g.extract(whole, index * width, width)));
        parts.into_iter().map(|bits| Scalar::typed(self.g, bits, ty.element())).collect()
    }

    pub(super) fn update(&mut self, opcode: &str, address: &Address<'t>, value: &Typed<'t>) -> Result<Vec<Scalar>> {
        let ((ty, value), unknown) = (self.sent(value)?, format!("`atomicrmw {opcode}`"));
        let old = self.atomically(&ty, address, &mut |e, old| {
            let (Some(format), "fadd" | "fsub") = (ty.format(), opcode) else {
                return updated(e.g, opcode, old, value).ok_or(unknown.clone());
            };
            e.doubt_always("how an atomic update of floats rounds and flushes");
            let (float, width, flushes) = (Type::Float(format), format.width(), e.pick("flush", 0, 2) == 1);
            // The float mode of an atomic need not be the function's.
            let sums = Vec::from_iter((0..ty.count() as u32).map(|index| {
                let (g, flush) = (&mut *e.g, |g: &mut Graph, x| {
                    let condition = g.truth(flushes);
                    g.add_node(Op::FFlush, float, &[x, condition])
                });
                let [a, b] = [old, value].map(|whole| {
                    let bits = g.extract(whole, index * width, width);
                    let x = g.cast(bits, float);
                    flush(g, x)
                });
                let b = if opcode == "fsub" { g.unary(Op::FNeg, b) } else { b };
                let sum = super::floats::rounded(g, Op::FAdd, float, &[a, b]);
                let sum = flush(g, sum);
                g.to_bits(sum)
            }));
            Ok(e.g.join(&sums))
        })?;
        Ok(self.parted(old, &ty))
    }

    /// A weak exchange may fail for no reason, but need not.
    pub(super) fn exchange(&mut self, address: &Address<'t>, [expected, new]: &[Typed<'t>; 2]) -> Result<Vec<Scalar>> {
        let ((ty, expected), (other, new)) = (self.sent(expected)?, self.sent(new)?);
        if ty != other || ty.count() != 1 {
            return Err("a `cmpxchg` of two types".into());
        }
        let old = self.atomically(&ty, address, &mut |e, old| {
            let matches = e.g.eq(old, expected);
            Ok(e.g.select(matches, new, old))
        })?;
        let matched = self.g.eq(old, expected);
        Ok([old, matched].map(|bits| Scalar::new(self.g, bits)).into())
    }
}
