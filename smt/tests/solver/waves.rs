//! Lanes and memory.

use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Access, Graph, Op, Reg, Space, Type};
use waveproof_smt::{Answer, Arithmetic, Collisions, Lanes, Limits, check};

use crate::encodings::solve;

#[test]
fn a_model_gives_each_lane_its_value() {
    let mut g = Graph::new(WaveSize::W32);
    let (v0, me) = (g.input(Reg::Vgpr(0)), g.lane_id());
    let neighbour = g.with(Op::Xor, me, 1);
    let theirs = g.shuffle(v0, neighbour);
    let claim = g.eq(theirs, me);
    let Answer::Sat(model) = check(&g, &[claim], Limits::default()) else { panic!("no model") };
    assert!((0..32).all(|lane| model.value(v0, lane) == u128::from(lane ^ 1)));
}

#[test]
fn few_lanes_prove_mask_logic_but_do_not_count() {
    let mut g = Graph::new(WaveSize::W64);
    let [a, b] = [0, 1].map(|index| g.input(Reg::Vgpr(index)));
    let less = g.ult(a, b);
    let not_less = g.not(less);
    let [mask, inverse] = [less, not_less].map(|condition| g.ballot(condition));
    let both = g.and(mask, inverse);
    let disjoint = g.with(Op::Eq, both, 0);
    let overlap = g.not(disjoint);
    assert_eq!(solve(&g, &[overlap], Lanes::Few, Arithmetic::Exact, Collisions::AnyOrder), Answer::Unsat);
    let count = g.unary(Op::Popcount, mask);
    let five = g.with(Op::Eq, count, 5);
    let Answer::Sat(model) = check(&g, &[five], Limits::default()) else { panic!("no model") };
    assert_eq!((0..64).filter(|&lane| model.value(a, lane) < model.value(b, lane)).count(), 5);
}

#[test]
fn any_colliding_lane_may_win() {
    let mut g = Graph::new(WaveSize::W32);
    let access = Access { space: Space::Lds, bytes: 1, per_lane: true };
    let (memory, address, always, me) = (g.input(Reg::Memory(Space::Lds)), g.int(32, 8), g.truth(true), g.lane_id());
    let mine = g.zext(me, 8);
    let after = g.add_node(Op::Store(access), Type::Memory, &[memory, address, always, mine]);
    let read = g.add_node(Op::Load(access), Type::Bits(8), &[after, address, always]);
    let mut possible = |winner, lanes, collisions| {
        let claim = g.with(Op::Eq, read, winner);
        matches!(solve(&g, &[claim], lanes, Arithmetic::Exact, collisions), Answer::Sat(_))
    };
    assert!(possible(31, Lanes::All, Collisions::AsEmulated) && !possible(7, Lanes::All, Collisions::AsEmulated));
    for lanes in [Lanes::Few, Lanes::All] {
        assert!(possible(7, lanes, Collisions::AnyOrder) && !possible(32, lanes, Collisions::AnyOrder));
    }
}
