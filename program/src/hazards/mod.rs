//! Missing waits and wait states.
//!
//! ```text
//!  traffic: counters and their order ─┐              ┌─► findings ──► mend ──► layout ──► rewrite: the text
//!                                      ├─ chips ─┐    │
//!  pairs: what must lie between two ──┘          ├─ walk ─► surplus: what is not needed
//!  functions ── cfg ──► code: nodes and links ───┘    │
//!                                                     └─► compare: what a second side has lost
//! ```
//!
//! Results are untimed everywhere else in waveproof. Here two tables say when a result may be used. A [`Checker`]
//! starts a watch at each instruction that a row is about, and follows all paths from there until the danger is over.
//! A [`Scoreboard`] applies the first table to the one path that a wave really takes.

mod checker;
mod chips;
mod code;
mod compare;
mod counters;
mod fences;
mod finding;
mod forwarding;
mod history;
mod kinds;
mod layout;
mod loads;
mod matrices;
mod mend;
mod node;
mod ordering;
mod overtaking;
mod pairs;
mod retime;
mod rewrite;
mod scoreboard;
mod surplus;
mod traffic;
mod wait;
mod walk;
mod watches;

pub use self::checker::{Assume, Checked, Checker, Rigour};
pub use self::compare::{Regression, regression};
pub use self::counters::{Clash, Counters};
pub use self::finding::{Filler, Finding, Remedy, Rule, Site, Unchecked};
pub use self::layout::{MendError, Slot, rework};
pub use self::mend::Edit;
pub use self::ordering::{Synchronising, coherence, synchronising};
pub use self::overtaking::{Overtaking, overtakings};
pub use self::retime::retime;
pub use self::rewrite::mend_text;
pub use self::scoreboard::{Outstanding, Scoreboard};
pub use self::traffic::{Guard, Queue, Row, Traffic};
pub use self::wait::{Counter, Wait};
