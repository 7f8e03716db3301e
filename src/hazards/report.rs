//! What the check found, in terms of the user's own lines.

use std::fmt;

use waveproof_encoding::codec;
use waveproof_program::Placed;
use waveproof_program::hazards::{Checked, Edit, Site};
use waveproof_semantics::isa::Instruction;

use super::input::Unit;

/// The most stretches of a path that its text shows.
const SHOWN_STRETCHES: usize = 8;

/// An instruction of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "tools", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Location {
    /// Its function.
    pub function: String,
    /// Its line, from 1, unless the input is a code object.
    pub line: Option<usize>,
    /// Its offset in bytes from the start of its function.
    pub offset: u64,
    /// Its text.
    pub text: String,
}

/// What sort of thing is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "tools", derive(serde::Serialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Kind {
    /// A wait for memory.
    Wait,
    /// Wait states, or a wait for a pipeline.
    Hazard,
}

/// Two instructions that are too close on some path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "tools", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing is missing.
    pub kind: Kind,
    /// The name of the rule.
    pub rule: &'static str,
    /// What goes wrong.
    pub about: &'static str,
    /// The manual's section, or the part of LLVM, that has the rule.
    pub source: &'static str,
    /// Whether LLVM keeps the rule though the manuals do not ask that, or though AMD's own kernels do not keep it.
    pub disputed: bool,
    /// The architecture and the wave size.
    pub target: String,
    /// The function of the second instruction.
    pub function: String,
    /// The earlier instruction, unless it is a caller's that the input lacks.
    pub first: Option<Location>,
    /// The instruction that comes too early.
    pub second: Location,
    /// The registers that they share, if the rule is about registers.
    pub registers: Option<String>,
    /// The first and the last instruction of each straight stretch that leads from one to the other.
    pub path: Vec<[Location; 2]>,
    /// The least that mends it, to be put just before the second.
    pub fix: Vec<String>,
}

/// A wait or a nop that is stronger than any rule needs. It may still stand for a fence within a workgroup.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "tools", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Surplus {
    /// The instruction.
    pub at: Location,
    /// What would be enough in its place, if anything is needed.
    pub enough: Option<String>,
}

/// A place from which paths could not be followed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "tools", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Unchecked {
    /// The last instruction that was checked.
    pub at: Location,
    /// Why, as a sentence for a person.
    pub why: String,
}

/// The result of a check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "tools", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// In the order of the code.
    pub findings: Vec<Finding>,
    /// Only if the options ask for them. They can all be weakened together.
    pub surplus: Vec<Surplus>,
    /// With any of these, the lack of findings proves nothing.
    pub unchecked: Vec<Unchecked>,
    /// How many instructions there are.
    pub instructions: usize,
}

impl Report {
    pub(super) fn add(&mut self, unit: &Unit<'_>, checked: Checked, surplus: Vec<Edit>) {
        let (codec, arch) = (codec(unit.target), unit.target.arch());
        let printed = |instruction: Instruction| Placed::new(0, instruction).printed(codec);
        let location = |site: Site| {
            let function = &unit.functions[site.function];
            let placed = &function.instructions[site.index];
            let text = if placed.text.is_empty() { placed.printed(codec) } else { placed.text.clone() };
            let line = Some(placed.line).filter(|&line| line > 0);
            Location { function: function.name.clone(), line, offset: placed.offset, text }
        };
        self.instructions += unit.functions.iter().map(|function| function.instructions.len()).sum::<usize>();
        self.findings.extend(checked.findings.iter().map(|found| Finding {
            kind: if found.is_wait() { Kind::Wait } else { Kind::Hazard },
            rule: found.rule.name,
            about: found.rule.about,
            source: found.rule.source,
            disputed: found.rule.is_disputed,
            target: unit.target.to_string(),
            function: unit.functions[found.second.function].name.clone(),
            first: found.first.map(location),
            second: location(found.second),
            registers: found.registers.map(|run| run.name(arch)),
            path: found.path.iter().map(|stretch| [*stretch.start(), *stretch.end()].map(location)).collect(),
            fix: found.remedy.instructions(arch).into_iter().map(printed).collect(),
        }));
        self.unchecked
            .extend(checked.unchecked.iter().map(|it| Unchecked { at: location(it.site()), why: it.to_string() }));
        self.surplus
            .extend(surplus.iter().map(|it| Surplus { at: location(it.site), enough: it.becomes.map(printed) }));
    }
}

impl Location {
    fn place(&self) -> String {
        self.line.map_or_else(|| format!("{}+{:#x}", self.function, self.offset), |line| format!("line {line}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.text)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == Kind::Wait { "missing wait" } else { "hazard" };
        let registers = self.registers.as_ref().map(|names| format!(" ({names})")).unwrap_or_default();
        writeln!(f, "{kind}: {}{registers}", self.about)?;
        self.first.iter().try_for_each(|first| writeln!(f, "  first   {first}"))?;
        writeln!(f, "  second  {}", self.second)?;
        if self.path.len() > 1 {
            let stretch = |[from, to]: &[Location; 2]| {
                if from == to { from.place() } else { format!("{} to {}", from.place(), to.place()) }
            };
            let mut stretches = Vec::from_iter(self.path.iter().map(stretch));
            if let hidden @ 1.. = stretches.len().saturating_sub(SHOWN_STRETCHES) {
                stretches.splice(SHOWN_STRETCHES / 2..SHOWN_STRETCHES / 2 + hidden, [format!("{hidden} more")]);
            }
            writeln!(f, "  path    {}", stretches.join(", then "))?;
        }
        let standing = if self.disputed { ", disputed" } else { "" };
        writeln!(f, "  rule    {} on {}{standing} ({})", self.rule, self.target, self.source)?;
        writeln!(f, "  fix     `{}` before the second", self.fix.join("` and `"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        for Surplus { at, enough } in &self.surplus {
            let enough = enough.as_ref().map_or("no rule needs it".into(), |weaker| format!("`{weaker}` is enough"));
            writeln!(f, "surplus: {at}: {enough}")?;
        }
        self.unchecked.iter().try_for_each(|Unchecked { at, why }| writeln!(f, "not checked: {at}: {why}"))?;
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        writeln!(f, "{} in {}", counted(self.findings.len(), "finding"), counted(self.instructions, "instruction"))
    }
}
