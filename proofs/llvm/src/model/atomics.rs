//! What the memory model of LLVM's AMDGPUUsage asks of the code for fences, and for atomic and volatile accesses.

use waveproof_encoding::codec;
use waveproof_prover::Ordering;
use waveproof_semantics::ir::Space;

use super::memory::Reach;
use super::{Evaluator, Result};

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

impl Evaluator<'_, '_> {
    /// Says what the code must keep of the volatile or atomic instruction at hand, whose accesses start at `first`.
    pub(super) fn order(&mut self, kind: Kind, reach: &Reach, first: usize) -> Result<()> {
        let spaces = reach.extent.space.map_or(Space::ALL.into(), |space| vec![space]);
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
}
