//! Runs rows against the tests, and solves for a constant that no list has.

use super::operation::Operation;
use super::problem::Test;
use super::rows::{Arg, Row};
use crate::cases::{LANES, first_lanes, lanes_of};

/// How many tests the bytes of a constant are chosen by, and how many choices of its lower bytes are followed up.
const SOLVING_TESTS: usize = 10;
const SOLVING_WIDTH: usize = 3;

/// For each output of an operation, the result of the slice that it must equal.
pub(super) type Pairing = [Option<usize>; 2];

impl Operation {
    /// Keeps the rows whose outputs are right in these bits on all the tests. It gives the work that that took.
    pub(super) fn sift(&mut self, rows: &mut Vec<Row>, tests: &[Test], pairing: Pairing, bits: u64) -> u64 {
        let (ports, mut runs) = (self.ports.len(), 0);
        let inputs = ports + usize::from(self.modifiers.settings[0].changes > 0);
        for test in tests {
            if rows.is_empty() {
                break;
            }
            self.cases.set(ports + 1, |_| test.exec);
            for (output, result) in pairing.into_iter().enumerate().take(self.outputs.len()) {
                self.cases.share(2 * output, result.map_or(0, |result| test.wanted[result]));
                // A flag has one bit, and the executor expects no more.
                let all = if self.outputs[output] == super::slice::Kind::Scc { 1 } else { bits };
                self.cases.share(2 * output + 1, result.map_or(0, |_| all));
            }
            let mut kept = 0;
            for start in (0..rows.len()).step_by(LANES) {
                let chunk = &rows[start..rows.len().min(start + LANES)];
                for input in 0..inputs {
                    self.cases.set(input, |lane| chunk.get(lane).map_or(0, |row| row[input].value(&test.terms)));
                }
                self.cases.run();
                for lane in lanes_of(self.cases.holds(0) & first_lanes(chunk.len())) {
                    rows[kept] = rows[start + lane];
                    kept += 1;
                }
                runs += 1;
            }
            rows.truncate(kept);
        }
        runs * self.cases.weight
    }

    /// Runs one row on up to [`LANES`] tests at once. `helper` has what [`Arg::HELPER`] stands for in each.
    pub(super) fn run(&mut self, row: &Row, tests: &[Test], helper: &[u64]) {
        let ports = self.ports.len();
        for (input, &arg) in row.iter().enumerate().take(ports + 1) {
            match arg {
                Arg::HELPER => self.cases.set(input, |lane| helper.get(lane).copied().unwrap_or(0)),
                _ => self.cases.set(input, |lane| tests.get(lane).map_or(0, |test| arg.value(&test.terms))),
            }
        }
        self.cases.set(ports + 1, |lane| tests.get(lane).map_or(0, |test| test.exec));
        self.cases.run();
    }

    /// Rows like this one with a constant in a port that may make the first output right, and the work that it took.
    ///
    /// It goes a byte at a time from the lowest. That finds the constant wherever a byte of the result depends on no
    /// higher byte of it: in sums, products and logic, and in the selectors of a permutation.
    pub(super) fn solve(&mut self, row: Row, port: usize, tests: &[Test], pairing: Pairing) -> (Vec<Row>, u64) {
        let (mut rows, mut work) = (vec![row], 0);
        for low in [0, 8, 16, 24] {
            let with = |row: Row| {
                (0..=0xff).map(move |byte| {
                    let mut row = row;
                    row[port].bits |= byte << low;
                    row
                })
            };
            rows = rows.into_iter().flat_map(with).collect();
            work += self.sift(&mut rows, &tests[..SOLVING_TESTS], pairing, (1 << (low + 8)) - 1);
            // Where a byte hardly matters, all zeros or all ones give the shortest encoding.
            if rows.len() > SOLVING_WIDTH {
                rows.drain(SOLVING_WIDTH - 1..rows.len() - 1);
            }
        }
        (rows, work)
    }
}
