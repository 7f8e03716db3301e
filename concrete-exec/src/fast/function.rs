//! A graph without memory, compiled to be evaluated on many inputs.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Value};

use super::arena::Arena;
use super::host::{Host, Job, dispatch};
use super::kernels::execute;
use super::lower::Lowering;
use super::program::{Program, Slot};
use crate::Executor;
use crate::reference::SparseMemory;

/// Computes some values of a graph from its leaves, for a whole wave at once.
pub struct Function {
    arena: Arena,
    program: Program,
    leaves: FxHashMap<Value, Vec<Slot>>,
    roots: FxHashMap<Value, Vec<Slot>>,
}

impl Function {
    /// Compiles the roots, unless they depend on memory. Every leaf starts as 0, and approximate functions give the
    /// emulator's results.
    pub fn new(graph: &Graph, roots: &[Value]) -> Option<Function> {
        let needed = graph.reachable(roots.iter().copied());
        let uses_memory = |op| matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Opaque);
        if needed.iter().any(|&value| uses_memory(graph.node(value).op)) {
            return None;
        }
        let (mut arena, mut leaves) = (Arena::new(graph.wave().lanes()), FxHashMap::default());
        let mut slots = |value: Value| -> Vec<Slot> {
            (0..graph.width(value).div_ceil(32)).map(|_| arena.allocate(graph.node(value).per_lane)).collect()
        };
        let lowering = Lowering::new(
            graph,
            needed,
            &mut |leaf| leaves.entry(leaf).or_insert(slots(leaf)).clone(),
            &|_| Default::default(),
            &FxHashMap::default(),
            false,
        );
        let roots: FxHashMap<Value, Vec<Slot>> = roots.iter().map(|&root| (root, slots(root))).collect();
        let placed =
            roots.iter().flat_map(|(&root, slots)| lowering.planes(root).iter().copied().zip(slots.iter().copied()));
        let placed: Vec<_> = placed.collect();
        Some(Function { program: lowering.e.schedule(&mut arena, &placed), arena, leaves, roots })
    }

    /// Gives a leaf its value in each lane; a uniform leaf takes that of lane 0. Other values are ignored.
    pub fn set(&mut self, leaf: Value, value: impl Fn(u32) -> u128) {
        for (&slot, low) in self.leaves.get(&leaf).into_iter().flatten().zip((0..).step_by(32)) {
            if slot.per_lane {
                self.arena
                    .dwords_mut(slot)
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(dword, lane)| *dword = (value(lane) >> low) as u32);
            } else {
                self.arena.set_uniform(slot, (value(0) >> low) as u32);
            }
        }
    }

    /// Computes the roots.
    pub fn run(&mut self) {
        self.run_as(Executor::Fast);
    }

    /// The same, with no more of the host's instructions than this executor uses.
    pub fn run_as(&mut self, executor: Executor) {
        let lanes = self.arena.lanes;
        dispatch(self, lanes, executor);
    }

    /// A root's value in a lane, as the last run left it.
    pub fn get(&self, root: Value, lane: u32) -> u128 {
        self.roots.get(&root).map_or(0, |planes| self.arena.value(planes, lane as usize))
    }
}

impl Job for &mut Function {
    type Output = ();

    #[inline(always)]
    fn run<H: Host<W>, const W: usize, const N: usize>(self) {
        // Only an access can trap, and there is none.
        _ = execute::<H, W, N>(&self.program, &mut self.arena, &mut SparseMemory::default());
    }
}
