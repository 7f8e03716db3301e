//! Deadlines, memory caps, and solvers that misbehave.

use std::time::Duration;

use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Graph, Op, Type, Value};
use waveproof_smt::{Answer, Arithmetic, Collisions, Encoding, Lanes, Limits, Query, Script, Solver, Unknown, check};

/// That quotient and remainder do not add up to the dividend: false, and far beyond a SAT solver at this width.
fn hard(rounds: u32) -> (Graph, Value) {
    let mut g = Graph::new(WaveSize::W32);
    let [mut x, y] = [(); 2].map(|()| g.var(Type::bits(128), false));
    for _ in 0..rounds {
        x = g.binary(Op::UDiv, x, y);
        x = g.mul(x, x);
    }
    let (quotient, remainder) = (g.binary(Op::UDiv, x, y), g.binary(Op::URem, x, y));
    let product = g.mul(quotient, y);
    let sum = g.add(product, remainder);
    let same = g.eq(sum, x);
    let differs = g.not(same);
    (g, differs)
}

#[test]
fn a_solver_that_overruns_is_stopped_and_the_next_query_works() {
    let (mut graph, goal) = hard(2);
    let limits = Limits { time: Duration::from_millis(200), ..Limits::default() };
    assert_eq!(check(&graph, &[goal], limits), Answer::Unknown(Unknown::Timeout));
    let free = graph.var(Type::BOOL, false);
    assert!(matches!(check(&graph, &[free], Limits::default()), Answer::Sat(_)));
}

#[test]
fn the_memory_cap_holds() {
    let (graph, goal) = hard(40);
    match check(&graph, &[goal], Limits { time: Duration::from_secs(600), memory: 64 << 20 }) {
        Answer::Unknown(why) => assert!(why.to_string().contains("memory limit"), "{why}"),
        answer => panic!("{answer:?}"),
    }
}

#[test]
fn only_a_clean_unsat_from_another_solver_counts() {
    let (graph, goal) = hard(0);
    let encoding = Encoding { lanes: Lanes::Few, arithmetic: Arithmetic::Exact, collisions: Collisions::AnyOrder };
    let script = Script::new(Query { graph: &graph, everywhere: &[], somewhere: &[goal] }, encoding).unwrap();
    let shell = |line: &str, time| {
        script.solve(
            &Solver::Command(["sh", "-c", line].map(String::from).to_vec()),
            Limits { time, ..Limits::default() },
        )
    };
    let long = Limits::default().time;
    assert_eq!(shell("echo unsat", long), Answer::Unsat);
    assert_eq!(
        shell("echo '(error x)'; echo unsat", long),
        Answer::Unknown(Unknown::Failed("it said `(error x)`".into()))
    );
    assert_eq!(shell("echo sat", long), Answer::Unknown(Unknown::Failed("it said nothing".into())));
    assert_eq!(shell("echo unknown", long), Answer::Unknown(Unknown::GaveUp));
    assert_eq!(shell("sleep 100", Duration::from_millis(50)), Answer::Unknown(Unknown::Timeout));
}
