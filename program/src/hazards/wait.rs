//! Counters, and the instructions that wait for them.

use std::fmt;

use waveproof_encoding::{Codec, CountField};
use waveproof_semantics::isa::{Class, Field, Instruction, Opcode, OpcodeId, Variant};

macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A count of unfinished work that a wave can wait for. No chip has all of them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Counter { $($(#[$doc])* $variant,)* }

        impl Counter {
            /// Every counter.
            pub const ALL: &[Counter] = &[$(Counter::$variant,)*];

            /// Its name in assembly.
            pub fn name(self) -> &'static str {
                match self { $(Counter::$variant => $name,)* }
            }
        }
    };
}

counters! {
    /// Vector memory: loads, and stores too on a chip that has no counter for those.
    Vm = "vmcnt",
    /// Vector stores.
    Vs = "vscnt",
    /// LDS, GDS, scalar memory and messages.
    Lgkm = "lgkmcnt",
    /// Exports and parameter loads.
    Exp = "expcnt",
    /// Vector loads.
    Load = "loadcnt",
    /// Vector stores.
    Store = "storecnt",
    /// Image samples.
    Sample = "samplecnt",
    /// Ray intersections.
    Bvh = "bvhcnt",
    /// LDS.
    Ds = "dscnt",
    /// Scalar memory and messages.
    Km = "kmcnt",
    /// Copies between memory and LDS that go past the registers.
    Async = "asynccnt",
    /// Copies of whole tiles.
    Tensor = "tensorcnt",
    /// VALU instructions that have yet to write their VGPRs.
    VaVdst = "va_vdst",
    /// Memory instructions that have yet to read their VGPRs.
    VmVsrc = "vm_vsrc",
    /// VALU instructions that have yet to write an SGPR.
    VaSdst = "va_sdst",
    /// VALU instructions that have yet to write VCC.
    VaVcc = "va_vcc",
    /// SALU instructions that have yet to write an SGPR.
    SaSdst = "sa_sdst",
    /// VALU instructions that have yet to read an SGPR.
    VaSsrc = "va_ssrc",
    /// Instructions that are held back.
    Hold = "hold_cnt",
    /// Memory instructions whose addresses are not yet translated, so that they may run again.
    X = "xcnt",
}

impl Counter {
    /// Whether it counts memory traffic, and not the progress of instructions through a pipeline.
    pub fn is_for_memory(self) -> bool {
        self < Counter::VaVdst
    }

    fn named(name: &str) -> Option<Counter> {
        Counter::ALL.iter().copied().find(|counter| counter.name() == name.trim_start_matches("depctr_"))
    }
}

/// For each counter, the most that may still be outstanding when the wave goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wait([u8; Counter::ALL.len()]);

impl Default for Wait {
    fn default() -> Wait {
        Wait::NONE
    }
}

impl Wait {
    /// Waits for nothing.
    pub const NONE: Wait = Wait([u8::MAX; _]);

    /// The count for a counter, if it is waited for.
    #[inline]
    pub fn get(&self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != u8::MAX)
    }

    /// The same, but with another count for one counter, or with none.
    #[must_use]
    pub fn with(mut self, counter: Counter, count: Option<u8>) -> Wait {
        self.0[counter as usize] = count.unwrap_or(u8::MAX);
        self
    }

    /// What waits for all that either does.
    #[must_use]
    pub fn and(self, other: Wait) -> Wait {
        Wait(std::array::from_fn(|index| self.0[index].min(other.0[index])))
    }

    /// The counters that are waited for, with their counts.
    pub fn iter(self) -> impl Iterator<Item = (Counter, u8)> {
        Counter::ALL.iter().filter_map(move |&counter| Some((counter, self.get(counter)?)))
    }
}

impl FromIterator<(Counter, u8)> for Wait {
    fn from_iter<I: IntoIterator<Item = (Counter, u8)>>(counts: I) -> Wait {
        counts.into_iter().fold(Wait::NONE, |all, (counter, count)| all.and(Wait::NONE.with(counter, Some(count))))
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &Vec::from_iter(self.iter().map(|(counter, count)| format!("{}({count})", counter.name()))).join(" "),
        )
    }
}

/// An instruction that does nothing but wait: where its immediate has each count. With none, it waits for everything.
type Form = (OpcodeId, Vec<(Counter, CountField)>);

/// The wait instructions of a chip.
pub(super) struct Forms {
    /// In the order in which a new wait tries them: `s_waitcnt` first, and otherwise those of one counter.
    forms: Vec<Form>,
    /// The greatest value of each counter that the chip has. To wait for that is not to wait.
    pub(super) limits: Wait,
}

impl Forms {
    pub(super) fn new(codec: &Codec<'_>, limits: &[(Counter, u8)]) -> Forms {
        let limits = Wait::from_iter(limits.iter().copied());
        let form = |(id, opcode)| {
            let fields = fields(codec, opcode)?;
            // Where `s_waitcnt` names counters that the chip no longer has, it waits for everything.
            let is_current = fields.iter().all(|&(counter, _)| limits.get(counter).is_some());
            Some((id, if is_current { fields } else { Vec::new() }))
        };
        let mut forms: Vec<Form> = codec.isa().opcodes().filter_map(form).collect();
        forms.sort_by_key(|(id, fields)| (codec.isa().opcode(*id).name != "s_waitcnt", fields.len()));
        Forms { forms, limits }
    }

    pub(super) fn has(&self, id: OpcodeId) -> bool {
        self.fields(id).is_some()
    }

    fn fields(&self, id: OpcodeId) -> Option<&[(Counter, CountField)]> {
        self.forms.iter().find(|form| form.0 == id).map(|form| &form.1[..])
    }

    /// What a wait instruction waits for.
    pub(super) fn read(&self, instruction: &Instruction) -> Wait {
        let counts = |fields: &[(Counter, CountField)]| {
            let count = |&(counter, field): &(Counter, CountField)| {
                let count = u8::try_from(field.get(instruction.get(Field::Simm16))).ok()?;
                (count < self.limits.get(counter)?).then_some((counter, count))
            };
            fields.iter().filter_map(count).collect()
        };
        match self.fields(instruction.opcode()) {
            Some([]) => self.limits.iter().map(|(counter, _)| (counter, 0)).collect(),
            Some(fields) => counts(fields),
            None => Wait::NONE,
        }
    }

    /// Moves into a wait instruction whatever part of `wait` it can hold, and gives the rest.
    pub(super) fn strengthen(&self, instruction: &mut Instruction, mut wait: Wait) -> Wait {
        let present = self.read(instruction);
        for &(counter, _) in self.fields(instruction.opcode()).unwrap_or_default() {
            if let Some(count) = wait.get(counter).filter(|&count| present.get(counter).is_none_or(|old| count < old)) {
                self.set(instruction, counter, count);
            }
            wait = wait.with(counter, None);
        }
        wait
    }

    /// Gives a wait instruction another count for one of its counters. The counter's limit stands for no wait.
    pub(super) fn set(&self, instruction: &mut Instruction, counter: Counter, count: u8) {
        for &(_, field) in self.fields(instruction.opcode()).unwrap_or_default().iter().filter(|it| it.0 == counter) {
            instruction.set(Field::Simm16, field.set(instruction.get(Field::Simm16), count.into()));
        }
    }

    /// The instructions for a wait.
    pub(super) fn write(&self, codec: &Codec<'_>, mut wait: Wait) -> Vec<Instruction> {
        let mut written = Vec::new();
        for (id, fields) in &self.forms {
            let is_wanted = fields.iter().any(|&(counter, _)| wait.get(counter).is_some());
            let Some(mut instruction) = codec.isa().instruction(*id, Variant::Plain).filter(|_| is_wanted) else {
                continue;
            };
            instruction.set(Field::Dst, codec.isa().off_code());
            instruction.set(Field::Simm16, fields.iter().fold(0, |word, (_, field)| field.set(word, u32::MAX)));
            wait = self.strengthen(&mut instruction, wait);
            written.push(instruction);
        }
        written
    }
}

/// The counts in the immediate of an opcode that waits. One that has no operand for them says them in its name.
fn fields(codec: &Codec<'_>, opcode: &Opcode) -> Option<Vec<(Counter, CountField)>> {
    const WHOLE: CountField = CountField(&[(0, 16)]);
    const BYTES: [CountField; 2] = [CountField(&[(8, 6)]), CountField(&[(0, 6)])];
    let names = opcode.name.strip_prefix("s_wait")?.trim_start_matches("cnt").trim_start_matches('_');
    match (opcode.operand(Field::Simm16).map(|operand| operand.class), names.split_once('_')) {
        (Some(class @ (Class::Waitcnt | Class::Depctr)), _) => {
            codec.count_fields(class).map(|(name, field)| Some((Counter::named(name)?, field))).collect()
        }
        (None, _) => (names == "idle").then(Vec::new),
        (_, Some((high, low))) => Some(vec![(Counter::named(high)?, BYTES[0]), (Counter::named(low)?, BYTES[1])]),
        (_, None) => Some(vec![(Counter::named(names)?, WHOLE)]),
    }
}
