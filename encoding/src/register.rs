//! Register names, both ways.

use waveproof_semantics::Feature;
use waveproof_semantics::isa::{CodeKind, Half, Location, Place};

use crate::syntax::{Cursor, Text};
use crate::{AsmError, Codec, Problem, Span};

/// The most registers that a name may cover.
const LONGEST_TUPLE: i64 = 32;

/// Names that some generation has, so that they are never taken for symbols.
const RESERVED: [&str; 10] =
    ["null", "lds_direct", "flat_scratch", "xnack_mask", "vccz", "execz", "pops_exiting_wave_id", "tba", "tma", "pc"];

impl Codec<'_> {
    /// Reads a register name: `v1`, `s[2:3]`, `vcc_lo`, `exec`, `scc`, `v0.l`, `a3`.
    pub fn parse_register(&self, text: &str) -> Result<Location, AsmError> {
        let mut cursor = Cursor::new(text, 0);
        match self.register(&mut cursor)? {
            Some(location) if cursor.at_end() => Ok(location),
            _ => Err(Problem::Expected("a register").at(Span::new(0, text.len()))),
        }
    }

    /// The first and last code of the SGPRs or of the trap temporaries.
    pub(crate) fn scalar_file(&self, kind: CodeKind) -> (u8, u8) {
        self.isa.codes().iter().find(|run| run.kind == kind).map_or((0, 0), |run| (run.first, run.last))
    }

    /// Reads a register if one stands here. Those that fit operands of any width have one dword.
    pub(crate) fn register(&self, cursor: &mut Cursor<'_>) -> Result<Option<Location>, AsmError> {
        if cursor.peek() != b'[' {
            return self.named_register(cursor);
        }
        let start = cursor.start();
        cursor.eat(b'[');
        let mut whole: Option<Location> = None;
        loop {
            let at = cursor.start();
            let part = self.named_register(cursor)?.filter(|part| part.dwords == 1);
            let part = part.ok_or_else(|| cursor.expected_since(at, "a single register"))?;
            match &mut whole {
                None => whole = Some(part),
                Some(whole) if after(*whole) == Some(part.place) && i64::from(whole.dwords) < LONGEST_TUPLE => {
                    whole.dwords += 1;
                }
                Some(_) => return Err(cursor.expected_since(start, "consecutive registers of one kind")),
            }
            if !cursor.eat(b',') {
                cursor.expect(b']', "`,` or `]`")?;
                return Ok(whole);
            }
        }
    }

    fn named_register(&self, cursor: &mut Cursor<'_>) -> Result<Option<Location>, AsmError> {
        let (saved, start) = (*cursor, cursor.start());
        let word = cursor.word();
        let (prefix, rest) = word.split_at(word.bytes().take_while(u8::is_ascii_lowercase).count());
        let (digits, suffix) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let numbered = matches!(prefix, "v" | "s" | "a" | "acc" | "ttmp");
        let (first, last, suffix) = if numbered && !digits.is_empty() && matches!(suffix, "" | ".l" | ".h") {
            let index = digits.parse().unwrap_or(i64::MAX);
            (index, index, suffix)
        } else if numbered && rest.is_empty() && cursor.eat(b'[') {
            let first = cursor.integer()?;
            let last = if cursor.eat(b':') { cursor.integer()? } else { first };
            cursor.expect(b']', "`]`")?;
            (first, last, [".l", ".h"].into_iter().find(|suffix| cursor.eat_attached(suffix)).unwrap_or_default())
        } else {
            let found = self.special_register(word).map_err(|problem| problem.at(cursor.since(start)))?;
            if found.is_none() {
                *cursor = saved;
            }
            return Ok(found);
        };
        let ((base, top), place): (_, fn(u8) -> Place) = match prefix {
            "v" => ((0, u8::MAX), Place::Vector),
            "s" => (self.scalar_file(CodeKind::Sgpr), Place::Scalar),
            "ttmp" => (self.scalar_file(CodeKind::Ttmp), Place::Scalar),
            _ => ((0, u8::MAX), Place::Acc),
        };
        // A tuple may run on into the next bank.
        let in_file = if prefix == "v" && self.isa.arch().has(Feature::VgprBanks) { first } else { last };
        let exists = 0 <= first && first <= last && in_file <= i64::from(top - base) && last - first < LONGEST_TUPLE;
        if !exists || (!suffix.is_empty() && (prefix != "v" || first != last)) {
            return Err(Problem::NoSuchRegister.at(cursor.since(start)));
        }
        let half = (!suffix.is_empty()).then_some(if suffix == ".h" { Half::Hi } else { Half::Lo });
        Ok(Some(Location { place: place(base + first as u8), dwords: (last - first + 1) as u8, half }))
    }

    fn special_register(&self, word: &str) -> Result<Option<Location>, Problem> {
        if word.is_empty() {
            return Ok(None);
        }
        for run in self.isa.codes() {
            let pair = run.name.strip_suffix("_lo") == Some(word);
            if pair || run.name == word || run.name.strip_prefix("src_") == Some(word) {
                let place = match run.kind {
                    CodeKind::Null => Place::Null,
                    CodeKind::Special => Place::Special(run.first),
                    _ => Place::Scalar(run.first),
                };
                return Ok(Some(Location { place, dwords: 1 + u8::from(pair), half: None }));
            }
        }
        let stem = word.trim_start_matches("src_").trim_end_matches("_lo").trim_end_matches("_hi");
        if RESERVED.contains(&stem) { Err(Problem::NoSuchRegister) } else { Ok(None) }
    }

    pub(crate) fn print_register(&self, text: &mut String, location: Location) {
        let (prefix, first) = match location.place {
            Place::Vector(index) => ("v", index),
            Place::Acc(index) => ("a", index),
            Place::Scalar(code) if self.isa.code_kind(code) == CodeKind::Sgpr => ("s", code),
            Place::Scalar(code) if self.isa.code_kind(code) == CodeKind::Ttmp => {
                ("ttmp", code - self.scalar_file(CodeKind::Ttmp).0)
            }
            Place::Scalar(code) | Place::Special(code) => {
                let name = self.isa.code_name(code).unwrap_or("?");
                let is_pair = location.dwords > 1 && location.place == Place::Scalar(code);
                return text.push_str(name.strip_suffix("_lo").filter(|_| is_pair).unwrap_or(name));
            }
            Place::Null => return text.push_str("null"),
            Place::Off => return text.push_str("off"),
            _ => return text.push('?'),
        };
        prefix.bytes().for_each(|byte| text.push(char::from(byte & 0x7f)));
        if location.dwords > 1 {
            text.push('[');
            text.decimal(first);
            text.push(':');
            text.decimal(u32::from(first) + u32::from(location.dwords) - 1);
            text.push(']');
        } else {
            text.decimal(first);
        }
        if let (Place::Vector(_), Some(half)) = (location.place, location.half) {
            text.push_str(if half == Half::Hi { ".h" } else { ".l" });
        }
    }
}

/// The register that follows a tuple.
fn after(location: Location) -> Option<Place> {
    match location.place {
        Place::Vector(index) => index.checked_add(location.dwords).map(Place::Vector),
        Place::Acc(index) => index.checked_add(location.dwords).map(Place::Acc),
        Place::Scalar(code) => code.checked_add(location.dwords).map(Place::Scalar),
        _ => None,
    }
}
