//! The ways of going round loops, and the order in which they are tried.
//!
//! ```text
//!  a few rounds, tested ─► induction, in step ─► induction, out of step ─► more and more rounds
//! ```
//!
//! Unrolling finds bugs, and proves if every loop ends within its rounds. Induction only ever proves.

use std::time::Instant;

use crate::{Prover, Report, Verdict};

/// A loop whose count is known is followed this often at first, and later as far as the limit on steps allows.
const KNOWN_ROUNDS: usize = 70;
/// The most rounds on a condition that is not known. It covers a loop over the lanes.
const MOST_ROUNDS: usize = 65;

/// How one side goes round each of its loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounds {
    /// From the start, and only so often.
    Unrolled {
        /// How often it may go back on a condition that is not known.
        open: usize,
        /// How often it may go back at all.
        all: usize,
    },
    /// From any state that it may have after some rounds.
    Cut {
        /// How many rounds come before the cut.
        peeled: usize,
        /// Whether the cut is after the loop's first test, and not at its head.
        rotated: bool,
        /// How many rounds lie between two cuts.
        factor: usize,
    },
}

/// How both sides go round their loops in one try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule(pub [Rounds; 2]);

const fn cut(peeled: usize, rotated: bool, factor: usize) -> Rounds {
    Rounds::Cut { peeled, rotated, factor }
}

const IN_STEP: Rounds = cut(0, false, 1);

impl Schedule {
    /// The one that is tried first, and the only one for code without loops.
    pub const FIRST: Schedule = Schedule::unrolled(3, KNOWN_ROUNDS);

    const fn unrolled(open: usize, all: usize) -> Schedule {
        Schedule([Rounds::Unrolled { open, all }; 2])
    }

    /// Whether it is for a proof by induction.
    pub fn is_inductive(self) -> bool {
        matches!(self.0[0], Rounds::Cut { .. })
    }

    fn all() -> impl Iterator<Item = Schedule> {
        let others = [cut(0, true, 1), cut(1, false, 1), cut(0, false, 2), cut(0, false, 4), cut(0, false, 8)];
        let out_of_step = others.into_iter().flat_map(|other| [[other, IN_STEP], [IN_STEP, other]]).map(Schedule);
        let longer = [16, MOST_ROUNDS].map(|open| Schedule::unrolled(open, usize::MAX));
        [Schedule::FIRST, Schedule([IN_STEP; 2])].into_iter().chain(out_of_step).chain(longer)
    }
}

impl Prover {
    /// Tries one schedule after the other, until a report is not [partial](Report::is_partial) or the time is up.
    pub fn over_schedules<E>(
        &self,
        deadline: Instant,
        mut attempt: impl FnMut(Schedule) -> Result<Report, E>,
    ) -> Result<Report, E> {
        let (mut rounds, mut limit, mut obstacle) = (None, None, None);
        for schedule in Schedule::all() {
            let report = attempt(schedule)?;
            let (Verdict::Unknown(why), true) = (&report.verdict, report.is_partial) else { return Ok(report) };
            match schedule.0[0] {
                Rounds::Unrolled { .. } if !why.is_empty() => limit = limit.or(Some(format!("; {why}"))),
                Rounds::Unrolled { open, .. } => rounds = Some(open + 1),
                // Schedules that do not fit the loops at all have less to say than one that got further.
                Rounds::Cut { .. } if obstacle.as_ref().is_none_or(|it: &String| it.starts_with(MISFIT)) => {
                    obstacle = obstacle.filter(|_| why.starts_with(MISFIT)).or(Some(why.clone()))
                }
                Rounds::Cut { .. } => {}
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        let late = if Instant::now() >= deadline { "the time limit was reached, and " } else { "" };
        let tried = rounds.map(|count| format!(", and no input that was tried differs within {count} rounds"));
        let induction = obstacle.map(|why| format!("; induction fails because {why}"));
        let [tried, limit, induction] = [tried, limit, induction].map(Option::unwrap_or_default);
        Ok(Report::unknown(format!(
            "{late}a loop was not shown to end{tried}{limit}{induction}; an assumption that bounds its count would settle it"
        )))
    }
}

/// How every reason starts that says that a schedule does not pair the loops.
pub(crate) const MISFIT: &str = "the loops do not pair up";
