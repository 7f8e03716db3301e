//! Builds random expressions twice, with and without simplification, and compares them in every lane.

use proptest::prelude::*;

use crate::WaveSize;
use crate::ir::{Class, FloatFormat, Graph, Op, Type, Value, mask};

const WIDTHS: [u32; 8] = [1, 1, 8, 16, 32, 32, 64, 65];
const OPS: &str = "not and or xor add sub mul udiv urem shl lshr ashr reverse eq ult slt select select concat concat \
                   zext sext cast cast fneg fabs fquiet fflush lane_bit ballot shuffle";

struct Dice(u64);

impl Dice {
    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (self.0 ^ self.0 >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(31)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.roll() as usize % items.len()]
    }

    fn bits(&mut self) -> u128 {
        let any = u128::from(self.roll()) << 64 | u128::from(self.roll());
        self.pick(&[0, 1, 2, 8, 16, 32, 0xff, 0xffff, 0x7f80_0001, u128::MAX, any, any, any])
    }
}

fn lanes(graph: &Graph, value: Value, known: &[[u128; 32]], dice: &mut Dice) -> [u128; 32] {
    let node = graph.node(value);
    let arg = |index: usize| &known[node.args()[index].index()];
    let uniform = dice.bits();
    std::array::from_fn(|lane| match node.op {
        Op::Var { per_lane, .. } => (if per_lane { dice.bits() } else { uniform }) & mask(node.ty.width()),
        Op::LaneBit => arg(0)[lane] >> lane & 1,
        Op::Ballot => (0..32).map(|other| arg(0)[other] << other).sum(),
        Op::Shuffle => arg(0)[arg(1)[lane] as usize % 32],
        _ => graph.apply(value, &(0..node.args().len()).map(|index| arg(index)[lane]).collect::<Vec<_>>()),
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn simplifying_changes_no_bit(seed in any::<u64>()) {
        let mut dice = Dice(seed);
        let mut graph = Graph::new(WaveSize::W32);
        let mut ops: Vec<Op> = OPS.split_whitespace().filter_map(Op::named).collect();
        ops.extend([0, 0, 0, 1, 8, 16, 32].map(Op::Extract));
        ops.extend([Class::Nan, Class::Signalling, Class::Infinite, Class::Zero, Class::Denormal].map(Op::FIs));
        let mut types = WIDTHS.map(Type::bits).to_vec();
        types.extend([Type::Bits(2), Type::Float(FloatFormat::F32)]);
        let mut pool: Vec<Value> = types.iter().map(|&ty| graph.var(ty, dice.roll() & 1 == 0)).collect();
        let mut pairs = Vec::new();
        while pairs.len() < 80 {
            let (op, arity) = (dice.pick(&ops), dice.pick(&[1, 2, 2, 3]));
            let recent = pool.len().saturating_sub(dice.pick(&[3, 8, 100]));
            let mut args: Vec<Value> = (0..arity).map(|_| dice.pick(&pool[recent..])).collect();
            if dice.roll().is_multiple_of(3) {
                let (model, place) = (dice.pick(&args), dice.roll() as usize % arity);
                args[place] = graph.like(model, dice.bits());
            }
            let arg_types: Vec<Type> = args.iter().map(|&arg| graph.ty(arg)).collect();
            let joined = Type::bits(arg_types.iter().map(|ty| ty.width()).sum::<u32>().min(128));
            let candidates = [dice.pick(&types), dice.pick(&types), dice.pick(&arg_types), Type::BOOL, joined];
            if let Some(&ty) = candidates.iter().find(|&&ty| op.accepts(ty, &arg_types, 32)) {
                pairs.push((graph.add_unsimplified(op, ty, &args), graph.add_node(op, ty, &args)));
                pool.push(pairs[pairs.len() - 1].1);
            }
        }
        let mut known = vec![[0; 32]; graph.len()];
        for value in graph.reachable(pairs.iter().flat_map(|&(plain, simplified)| [plain, simplified])) {
            known[value.index()] = lanes(&graph, value, &known, &mut dice);
        }
        for (plain, simplified) in pairs {
            prop_assert_eq!(graph.ty(plain), graph.ty(simplified));
            prop_assert!(graph.node(simplified).per_lane <= graph.node(plain).per_lane);
            prop_assert_eq!(known[plain.index()], known[simplified.index()], "{}", graph.listing([plain, simplified]));
        }
    }
}
