//! The operands of `s_waitcnt`, `s_wait_alu` and `s_delay_alu`.

use waveproof_semantics::isa::Class;

use crate::dialect::Counter;
use crate::syntax::{Cursor, Text};
use crate::{AsmError, Codec, Problem};

fn extract(runs: &[(u32, u32)], word: u32) -> u32 {
    runs.iter().rev().fold(0, |value, &(shift, width)| value << width | word >> shift & ((1 << width) - 1))
}

fn deposit(runs: &[(u32, u32)], mut value: u32) -> u32 {
    runs.iter().fold(0, |word, &(shift, width)| {
        let low = value & ((1 << width) - 1);
        value >>= width;
        word | low << shift
    })
}

/// Where an immediate holds the count of one counter: the shift and the width of each run of bits, low run first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CountField(pub &'static [(u32, u32)]);

impl CountField {
    /// The count in an immediate.
    pub fn get(self, word: u32) -> u32 {
        extract(self.0, word)
    }

    /// The immediate with another count.
    pub fn set(self, word: u32, count: u32) -> u32 {
        word & !deposit(self.0, u32::MAX) | deposit(self.0, count)
    }
}

impl Codec<'_> {
    /// The counters that an operand of this class has, by their names in assembly.
    pub fn count_fields(&self, class: Class) -> impl Iterator<Item = (&'static str, CountField)> {
        let counters = match class {
            Class::Waitcnt => self.dialect.waitcnt,
            Class::Depctr => self.dialect.dependencies,
            _ => &[],
        };
        counters.iter().map(|&(name, runs)| (name, CountField(runs)))
    }
}

/// The immediate that waits for nothing.
pub(crate) fn all_ones(counters: &[Counter]) -> u32 {
    counters.iter().fold(0, |word, (_, runs)| word | deposit(runs, u32::MAX))
}

/// Reads counters such as `vmcnt(0) & lgkmcnt(1)`. With `_sat` after its name, too large a count is cut down.
pub(crate) fn parse(cursor: &mut Cursor<'_>, counters: &[Counter]) -> Result<u32, AsmError> {
    let (mut word, mut seen) = (all_ones(counters), 0);
    loop {
        let start = cursor.start();
        let name = cursor.word();
        let found = counters.iter().find(|(known, _)| *known == name.strip_suffix("_sat").unwrap_or(name));
        let (_, runs) = found.ok_or_else(|| cursor.expected_since(start, "the name of a counter"))?;
        let (bits, max) = (deposit(runs, u32::MAX), extract(runs, u32::MAX));
        if seen & bits != 0 && name.starts_with("depctr_") {
            return Err(Problem::Repeated.at(cursor.since(start)));
        }
        cursor.expect(b'(', "`(`")?;
        let limit = if name.ends_with("_sat") { u32::MAX } else { max };
        word = word & !bits | deposit(runs, cursor.integer_in(0, limit.into())?.min(max));
        seen |= bits;
        cursor.expect(b')', "`)`")?;
        if !cursor.eat(b'&') && !cursor.eat(b',') && cursor.at_end() {
            return Ok(word);
        }
    }
}

/// Prints the counters that are waited for, or all of them if none is.
pub(crate) fn print(text: &mut String, word: u32, counters: &[Counter]) {
    let idle = word & all_ones(counters) == all_ones(counters);
    let shown = counters.iter().filter(|(_, runs)| idle || extract(runs, word) != extract(runs, u32::MAX));
    for (index, (name, runs)) in shown.enumerate() {
        text.extend([if index == 0 { "" } else { " " }, name, "("]);
        text.decimal(extract(runs, word));
        text.push(')');
    }
}

const CAUSES: &[&str] = &[
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
const SKIPS: &[&str] = &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
/// Each part of a delay: its name, shift, mask and values.
const DELAY: [(&str, u32, u32, &[&str]); 3] =
    [("instid0", 0, 15, CAUSES), ("instskip", 4, 7, SKIPS), ("instid1", 7, 15, CAUSES)];

pub(crate) fn parse_delay(cursor: &mut Cursor<'_>) -> Result<u32, AsmError> {
    let mut word = 0;
    loop {
        let part = DELAY.iter().find(|(name, ..)| cursor.eat_call(name));
        let (_, shift, _, values) = part.ok_or_else(|| cursor.expected("`instid0`, `instskip` or `instid1`"))?;
        word |= cursor.choice("", values, "a dependency such as VALU_DEP_1, or a distance such as NEXT")? << shift;
        cursor.expect(b')', "`)`")?;
        if !cursor.eat(b'|') {
            return Ok(word);
        }
    }
}

pub(crate) fn print_delay(text: &mut String, word: u32) {
    let parts = DELAY.map(|(name, shift, mask, values)| (name, word >> shift & mask, values));
    if parts.iter().any(|&(_, value, values)| value as usize >= values.len()) {
        return text.hex(word);
    } else if parts.iter().all(|&(_, value, _)| value == 0) {
        return text.push('0');
    }
    for (index, &(name, value, values)) in parts.iter().filter(|(_, value, _)| *value != 0).enumerate() {
        text.extend([if index == 0 { "" } else { " | " }, name, "(", values[value as usize], ")"]);
    }
}
