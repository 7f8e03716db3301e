//! The ways to fill an operation's ports. One way is a row, and a lane of the fast executor tries one row.

use waveproof_semantics::Run;

use super::operation::{Given, MAX_PORTS, Operation, Port};
use super::problem::Problem;
use super::slice::Kind;

/// What a port reads: a term, with these bits flipped. So a 32-bit constant needs no term of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arg {
    pub(super) term: u32,
    pub(super) bits: u32,
}

impl Arg {
    /// Stands for the result of whichever instruction comes first in a candidate of two.
    pub(super) const HELPER: Arg = Arg { term: u32::MAX, bits: 0 };

    pub(super) fn constant(bits: u32) -> Arg {
        Arg { term: 0, bits }
    }

    #[inline]
    pub(super) fn value(self, terms: &[u64]) -> u64 {
        terms[self.term as usize] ^ u64::from(self.bits)
    }
}

/// An argument for each port, and then the word of the modifiers.
pub(super) type Row = [Arg; MAX_PORTS + 1];

/// A row without its modifiers.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub(super) row: Row,
    /// The inputs that it reads.
    pub(super) uses: u32,
    /// How many constants it has, and the position of the least likely one among those that are tried.
    pub(super) constants: u8,
    pub(super) rarest: usize,
    /// The one literal that an instruction has room for.
    literal: Option<u32>,
}

/// Which shapes are wanted.
#[derive(Clone, Copy)]
pub(super) struct Filling {
    /// How many of the likeliest constants to try, and the most of them in one shape.
    pub(super) pool: usize,
    pub(super) constants: u8,
    /// Whether a scalar operation works on lane masks.
    pub(super) on_masks: bool,
    /// The registers of the first result, if they are known.
    pub(super) kept: Option<Run>,
    /// The kind of a helper that each shape must read.
    pub(super) helper: Option<Kind>,
    /// The inputs that each shape must read itself.
    pub(super) needed: u32,
}

/// An argument, the inputs that it depends on, and its position among the constants if it is one.
type Choice = (Arg, u32, Option<usize>);

fn choices(problem: &Problem, operation: &Operation, port: usize, filling: Filling) -> Vec<Choice> {
    let (mut all, dwords) = (Vec::new(), operation.constant_dwords(port).filter(|_| filling.constants > 0));
    if dwords == Some(1) {
        let constants = problem.constants.iter().enumerate().take(filling.pool);
        let constants = constants.filter(|&(_, &bits)| !filling.on_masks || bits == 0 || bits == u32::MAX);
        all.extend(constants.map(|(rank, &bits)| (Arg::constant(bits), 0, Some(rank))));
    }
    for (index, term) in problem.terms.iter().enumerate().skip(1) {
        let arg = Arg { term: index as u32, bits: 0 };
        match (term.given, operation.ports[port]) {
            (Given::Constant(_), _) if dwords == Some(2) && (!filling.on_masks || index <= 2) => {
                all.push((arg, 0, Some(index)))
            }
            (Given::Registers(run), Port::Kept) if filling.kept == Some(run) => all.push((arg, term.uses, None)),
            (Given::Registers(_), _) if operation.takes(port, term.kind, filling.on_masks) => {
                all.push((arg, term.uses, None))
            }
            _ => {}
        }
    }
    all.extend(
        filling.helper.filter(|&kind| operation.takes(port, kind, filling.on_masks)).map(|_| (Arg::HELPER, 0, None)),
    );
    all
}

/// Whether a constant surely needs the literal. The inline floats have no bits in their low half but for one.
fn is_literal(bits: u32) -> bool {
    bits.wrapping_add(16) > 80 && bits & 0x3ff != 0
}

pub(super) fn shapes(problem: &Problem, operation: &Operation, filling: Filling) -> Vec<Shape> {
    let ports = Vec::from_iter((0..operation.ports.len()).map(|port| choices(problem, operation, port, filling)));
    let most_uses = |choices: &Vec<Choice>| choices.iter().map(|choice| choice.1.count_ones()).max().unwrap_or(0);
    let mut all = vec![Shape::default()];
    for (port, choices) in ports.iter().enumerate() {
        let (room, mut longer): (u32, _) = (ports[port + 1..].iter().map(most_uses).sum(), Vec::new());
        for shape in &all {
            let must_help = filling.helper.is_some() && port + 1 == ports.len() && !shape.row.contains(&Arg::HELPER);
            for &(arg, uses, rank) in choices {
                let literal = Some(arg.bits).filter(|&bits| is_literal(bits));
                if (filling.needed & !(shape.uses | uses)).count_ones() > room
                    || rank.is_some() && shape.constants == filling.constants
                    || must_help && arg != Arg::HELPER
                    || operation.commutes[port] && arg < shape.row[port - 1]
                    || shape.literal.zip(literal).is_some_and(|(old, new)| old != new)
                {
                    continue;
                }
                let mut new = Shape { uses: shape.uses | uses, literal: shape.literal.or(literal), ..*shape };
                (new.row[port], new.rarest) = (arg, shape.rarest.max(rank.unwrap_or(0)));
                new.constants += u8::from(rank.is_some());
                longer.push(new);
            }
        }
        all = longer;
    }
    all.retain(|shape| {
        filling.needed & !shape.uses == 0 && shape.row.contains(&Arg::HELPER) == filling.helper.is_some()
    });
    all
}
