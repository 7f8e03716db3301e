//! The control-flow graph of a function, with its loops and the registers that are live in it.

mod jumps;
mod liveness;
mod loops;
mod nest;

use std::ops::Range;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::Dfs;
use waveproof_encoding::codec;
use waveproof_semantics::Target;
use waveproof_semantics::isa::Field;

use self::jumps::Address;
pub use self::liveness::{Live, Liveness};
pub use self::loops::Loop;
pub use self::nest::{Part, nest};
use crate::{Placed, Transfer, transfer};

/// The scalar code of the registers in which LLVM's calling convention has the address to return to.
const RETURN_ADDRESS: u32 = 30;

/// A block of a [`Cfg`]. Blocks are numbered in the order of their instructions.
pub type BlockId = NodeIndex;

/// Instructions that run one after the other. Only the first can be jumped to, and only the last can jump.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// Their positions in the function.
    pub instructions: Range<usize>,
    /// What the last one calls, if it is a call.
    pub callee: Option<Callee>,
    /// The ways in which control leaves the function from here.
    pub exits: Vec<Exit>,
}

/// How control gets from one block to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// It goes on to the next instruction.
    Next,
    /// It takes a branch or a jump.
    Taken,
    /// It calls code in the same function.
    Call,
    /// It comes back from a call.
    AfterCall,
}

/// What is called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Code in the same function, which an [`Edge::Call`] leads to.
    Local,
    /// The start of a symbol.
    Named(String),
    /// An address that is not known.
    Unknown,
}

/// How control leaves a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The wave ends.
    End,
    /// It jumps to the return address of LLVM's calling convention.
    Return,
    /// It jumps to another address that is not known, and that may be in the function.
    Indirect,
    /// It jumps to a symbol.
    To(String),
    /// It runs past the last instruction.
    PastEnd,
    /// It branches by a distance to something before or after the function.
    Outside,
    /// It runs into bytes that are no instruction, or into the middle of one.
    IntoData,
}

/// The blocks of a function and the ways between them.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    graph: DiGraph<Block, Edge>,
}

/// The position of the instruction that control goes to, unless it leaves.
type Destination = Result<usize, Exit>;

impl Cfg {
    /// The graph of a function's instructions. A jump or a call through registers is followed if the instructions
    /// just before it compute the address from the PC.
    pub fn new(target: Target, instructions: &[Placed]) -> Cfg {
        let isa = codec(target).isa();
        let end = |placed: &Placed| placed.offset + placed.instruction.size() as u64;
        let size = instructions.last().map_or(0, end) as i64;
        let at = |offset: i64| match instructions.binary_search_by_key(&offset, |placed| placed.offset as i64) {
            Ok(index) => Ok(index),
            Err(_) if offset == size => Err(Exit::PastEnd),
            Err(_) => Err(if (0..size).contains(&offset) { Exit::IntoData } else { Exit::Outside }),
        };
        // Each instruction after which control does something other than go on.
        let (mut turns, mut starts) = (Vec::new(), vec![false; instructions.len() + 1]);
        for (index, placed) in instructions.iter().enumerate() {
            let transfer = transfer(isa, &placed.instruction, placed.offset);
            if transfer == Transfer::Next && instructions.get(index + 1).is_some_and(|it| it.offset == end(placed)) {
                continue;
            }
            let named = placed.reference.as_ref().map(|reference| Err(Exit::To(reference.symbol.clone())));
            let to: Option<Destination> = transfer.target().map(|offset| named.unwrap_or_else(|| at(offset)));
            to.iter().flatten().chain([&(index + 1)]).for_each(|&start| starts[start] = true);
            turns.push((index, transfer, to));
        }
        for (index, transfer, to) in &mut turns {
            if matches!(transfer, Transfer::Indirect | Transfer::Call(None)) {
                let start = (0..=*index).rev().find(|&index| starts[index]).unwrap_or(0);
                let returns = instructions[*index].instruction.field(Field::Src0) == Some(RETURN_ADDRESS);
                *to = Some(match jumps::address(target, &instructions[start..=*index]) {
                    Some(Address::Offset(offset)) => at(offset.into()),
                    Some(Address::Symbol(name)) => Err(Exit::To(name.to_owned())),
                    None => Err(if returns { Exit::Return } else { Exit::Indirect }),
                });
                to.iter().flatten().for_each(|&start| starts[start] = true);
            }
        }
        let (mut cfg, mut first) = (Cfg::default(), 0);
        for next in (1..=instructions.len()).filter(|&index| starts[index]) {
            cfg.graph.add_node(Block { instructions: first..next, callee: None, exits: Vec::new() });
            first = next;
        }
        let mut turns = turns.into_iter().peekable();
        for id in cfg.graph.node_indices() {
            let last = cfg.graph[id].instructions.end - 1;
            let (_, transfer, to) = turns.next_if(|turn| turn.0 == last).unwrap_or((last, Transfer::Next, None));
            cfg.connect(id, transfer, to, at(end(&instructions[last]) as i64));
        }
        cfg
    }

    fn connect(&mut self, id: BlockId, transfer: Transfer, to: Option<Destination>, next: Destination) {
        let is_call = matches!(transfer, Transfer::Call(_));
        match to {
            Some(Ok(_)) if is_call => self.graph[id].callee = Some(Callee::Local),
            Some(Err(Exit::To(ref name))) if is_call => self.graph[id].callee = Some(Callee::Named(name.clone())),
            _ if is_call => self.graph[id].callee = Some(Callee::Unknown),
            _ => self.graph[id].exits.extend((transfer == Transfer::End).then_some(Exit::End)),
        }
        let taken =
            to.filter(|to| to.is_ok() || !is_call).map(|to| (to, if is_call { Edge::Call } else { Edge::Taken }));
        let onward = transfer.goes_on().then_some((next, if is_call { Edge::AfterCall } else { Edge::Next }));
        for (destination, edge) in taken.into_iter().chain(onward) {
            match destination {
                Ok(index) => _ = self.graph.add_edge(id, self.block_of(index), edge),
                Err(exit) => self.graph[id].exits.push(exit),
            }
        }
    }

    /// The graph itself, for petgraph's algorithms.
    pub fn graph(&self) -> &DiGraph<Block, Edge> {
        &self.graph
    }

    /// The block that runs first, unless the function has no instruction.
    pub fn entry(&self) -> Option<BlockId> {
        self.graph.node_indices().next()
    }

    /// The block that has the instruction at a position.
    pub fn block_of(&self, index: usize) -> BlockId {
        BlockId::new(self.graph.raw_nodes().partition_point(|node| node.weight.instructions.end <= index))
    }

    /// For each block, whether control can get to it. After a jump to an unknown address it can get to any.
    pub fn reachable(&self) -> Vec<bool> {
        let mut reached = vec![false; self.graph.node_count()];
        let Some(mut search) = self.entry().map(|entry| Dfs::new(&self.graph, entry)) else { return reached };
        while let Some(id) = search.next(&self.graph) {
            reached[id.index()] = true;
            if self.graph[id].exits.iter().any(|exit| matches!(exit, Exit::Indirect | Exit::IntoData)) {
                reached.fill(true);
                break;
            }
        }
        reached
    }
}
