//! Missing waits and wait states.

mod chips;
mod counters;
mod scoreboard;
mod traffic;
mod wait;

pub use self::counters::{Clash, Counters};
pub use self::scoreboard::{Outstanding, Scoreboard};
pub use self::traffic::{Guard, Queue, Row, Traffic};
pub use self::wait::{Counter, Wait};
