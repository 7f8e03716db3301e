//! Compiles the update of an atomic: the steps by which a lane gets from what it has read to what it stores.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Access, Graph, Op, Type, Value};

use super::program::Step;

/// The positions of an atomic's arguments.
pub(super) const ADDRESS: usize = 0;
pub(super) const ENABLE: usize = 1;
const FIRST_INPUT: usize = 2;

/// Its values are numbered: first the operation's arguments, then what was read, and then the results of the steps.
#[derive(Clone, Debug)]
pub(super) struct Update {
    /// The arguments that it uses.
    pub(super) inputs: Vec<usize>,
    pub(super) steps: Vec<Step>,
    pub(super) stored: usize,
    /// Set if all that it does is to add an argument, which most do: that one's number, and the type of the sum.
    pub(super) addend: Option<(usize, Type)>,
}

/// Its operation's arguments are the address, the enable and the [`Input`]s.
#[derive(Clone, Debug)]
pub(super) struct Atomic {
    pub(super) access: Access,
    pub(super) pc: u64,
    /// Whether what it stores depends on what it has read.
    pub(super) keeps_old: bool,
    pub(super) general: Update,
    /// Shorter updates, the shortest first. Each is for an argument that has one truth value in all enabled lanes, such
    /// as whether an access is only partly in range.
    pub(super) shortcuts: Vec<(usize, bool, Update)>,
}

/// What an update uses besides what was read.
pub(super) enum Input {
    Value(Value),
    /// With its width.
    Constant(u128, u32),
}

impl Atomic {
    /// `bound` stands for what was read in `update`.
    pub(super) fn new(whole: &Graph, access: Access, pc: u64, [bound, update]: [Value; 2]) -> (Atomic, Vec<Input>) {
        // The update is copied to a graph of its own, which simplifies it for the shortcuts.
        let (mut g, cone) = (Graph::new(whole.wave()), whole.cone(bound, update));
        let (mut copies, mut originals) = (FxHashMap::default(), FxHashMap::default());
        let used = cone.iter().flat_map(|&value| whole.node(value).args()).chain([&bound, &update]);
        for &leaf in used.filter(|value| !cone.contains(value)) {
            let copy = *copies.entry(leaf).or_insert_with(|| match whole.as_const(leaf) {
                Some(bits) => g.constant(whole.ty(leaf), bits),
                None => g.var(whole.ty(leaf), true),
            });
            originals.insert(copy, leaf);
        }
        for &value in &cone {
            let node = whole.node(value);
            copies.insert(
                value,
                g.add_node(node.op, node.ty, &Vec::from_iter(node.args().iter().map(|arg| copies[arg]))),
            );
        }
        let (old, general, mut shortcuts) = (copies[&bound], copies[&update], Vec::new());
        let needed = g.reachable([general]);
        for (&leaf, truth) in needed.iter().flat_map(|leaf| [(leaf, false), (leaf, true)]) {
            if g.ty(leaf) == Type::BOOL && matches!(g.node(leaf).op, Op::Var { .. }) {
                let known = g.constant(Type::BOOL, truth.into());
                let root = g.substitute(&[general], &[(leaf, known)])[0];
                shortcuts.push((g.reachable([root]).len(), leaf, truth, root));
            }
        }
        shortcuts.retain(|&(size, ..)| 2 * size <= needed.len());
        shortcuts.sort_by_key(|&(size, ..)| size);

        let mut leaves = g.reachable(shortcuts.iter().map(|&(.., root)| root).chain([general]));
        leaves.retain(|&value| value != old && g.node(value).args().is_empty());
        let input = |leaf: &Value| {
            g.as_const(*leaf)
                .map_or_else(|| Input::Value(originals[leaf]), |bits| Input::Constant(bits, g.width(*leaf)))
        };
        let places: FxHashMap<Value, usize> = leaves.iter().copied().chain([old]).zip(FIRST_INPUT..).collect();
        let update_for = |root| Update::new(&g, root, old, places.clone());
        let atomic = Atomic {
            access,
            pc,
            keeps_old: update == bound || !cone.is_empty(),
            general: update_for(general),
            shortcuts: shortcuts
                .iter()
                .map(|&(_, leaf, truth, root)| (places[&leaf], truth, update_for(root)))
                .collect(),
        };
        (atomic, leaves.iter().map(input).collect())
    }
}

impl Update {
    /// `places` has the numbers of the leaves.
    fn new(g: &Graph, root: Value, old: Value, mut places: FxHashMap<Value, usize>) -> Update {
        let (mut inputs, mut steps) = (Vec::new(), Vec::new());
        for value in g.reachable([root]).into_iter().filter(|&value| value != old) {
            let node = g.node(value);
            let args = Vec::from_iter(node.args().iter().map(|arg| places[arg]));
            match (node.op, &args[..]) {
                (_, []) => inputs.push(places[&value]),
                (Op::Cast | Op::ZExt, &[same]) => _ = places.insert(value, same),
                _ => {
                    steps.push(Step::of(g, node, args));
                    places.insert(value, places[&old] + steps.len());
                }
            }
        }
        let (old, stored) = (places[&old], places[&root]);
        let is_nearest = |place: usize| places.iter().any(|(&it, &at)| at == place && g.as_const(it) == Some(0));
        let addend = match &steps[..] {
            [Step { op, ty, args, .. }] if stored == old + 1 => match (op, &args[..]) {
                (Op::Add, &[a, b]) if a.max(b) == old && a != b => Some((a.min(b), *ty)),
                (Op::FAdd, &[a, b, rounding]) if a == old && b != old && is_nearest(rounding) => Some((b, *ty)),
                _ => None,
            },
            _ => None,
        };
        Update { inputs, steps, stored, addend }
    }
}
