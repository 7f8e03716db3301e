//! The Z3 and SMT-LIB back end of waveproof's IR. It knows primitives, and nothing about instructions.
//!
//! ```text
//!  a wave's graph ─ lanes, memory, floats, approximate functions ─► bit-vectors ─► SMT-LIB ─► a solver process
//!                                                                       └─ integers ─┘
//! ```
//!
//! Z3 reads the very text that [`Script::text`] gives, in a child process that is killed when its time is up.
//!
//! ```
//! use waveproof_semantics::{WaveSize, ir::{Graph, Op, Type}};
//! use waveproof_smt::{Answer, Limits, check};
//!
//! let mut graph = Graph::new(WaveSize::W32);
//! let x = graph.var(Type::B32, false);
//! let triple = graph.with(Op::Mul, x, 3);
//! let is_one = graph.with(Op::Eq, triple, 1);
//! let Answer::Sat(model) = check(&graph, &[is_one], Limits::default()) else { panic!() };
//! assert_eq!(model.value(x, 0), 0xaaaa_aaab);
//! ```

#[cfg(not(unix))]
compile_error!("the solver runs in a forked process, which needs a Unix; on Windows, use WSL");

mod approx;
mod expand;
mod float;
mod functions;
mod integer;
mod memory;
mod model;
mod print;
mod probe;
mod script;
mod solver;
mod term;
mod worker;

use waveproof_semantics::ir::{Graph, Value};

pub use approx::within_bound;
pub use model::{Approximation, Model};
pub use probe::Probe;
pub use script::{Arithmetic, Collisions, Encoding, Lanes, Query, Script, Strategy};
pub use solver::{Answer, Limits, Solver, Unknown, z3_is_supported, z3_version};

/// Asks Z3 whether some state of the wave makes every assertion true in every lane.
///
/// Nothing is abstracted, and lanes that collide in memory do so in the emulator's order. [`Script`] has the choices.
pub fn check(graph: &Graph, assertions: &[Value], limits: Limits) -> Answer {
    let query = Query { graph, everywhere: assertions, somewhere: &[] };
    let encoding = Encoding { lanes: Lanes::All, arithmetic: Arithmetic::Exact, collisions: Collisions::AsEmulated };
    match Script::new(query, encoding) {
        Ok(script) => script.solve(&Solver::Z3, limits),
        Err(why) => Answer::Unknown(why),
    }
}
