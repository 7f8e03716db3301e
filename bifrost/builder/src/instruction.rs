//! An instruction before it is given a unit and a place in a clause.

use std::collections::BTreeMap;
use std::fmt;

use waveproof_bifrost::table;
use waveproof_bifrost::{Entry, Fields};

use crate::{Selector, Unit, Word};
use waveproof_builder::internals::Caller;
use waveproof_builder::{Error, ErrorKind};

const REGISTERS: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Named(u8),
    Temporary { owner: u32, number: u32 },
}

/// A register or a temporary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub(super) Place);

/// One of the 64 registers.
pub const fn r(number: u8) -> Register {
    Register(Place::Named(number))
}

impl Register {
    /// The register's number, or the temporary's.
    pub fn number(self) -> u32 {
        match self.0 {
            Place::Named(number) => number.into(),
            Place::Temporary { number, .. } => number,
        }
    }

    /// Whether it is a temporary.
    pub fn is_temporary(self) -> bool {
        matches!(self.0, Place::Temporary { .. })
    }
}

/// What an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A register or a temporary.
    Register(Register),
    /// These bits. An `f32` or an `i32` converts to its own.
    Constant(u32),
}

macro_rules! operands {
    ($($ty:ty => $convert:expr;)*) => {$(
        impl From<$ty> for Operand {
            fn from(value: $ty) -> Operand {
                $convert(value)
            }
        }
    )*};
}

operands! {
    Register => Operand::Register;
    u32 => Operand::Constant;
    i32 => |value: i32| Operand::Constant(value as u32);
    f32 => |value: f32| Operand::Constant(value.to_bits());
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Operand::Register(register) => {
                write!(f, "{}{}", if register.is_temporary() { '%' } else { 'r' }, register.number())
            }
            Operand::Constant(bits) => write!(f, "{bits:#x}"),
        }
    }
}

/// An instruction that a [`Builder`](super::Builder) has checked.
#[derive(Clone, Debug)]
pub struct Instruction {
    name: &'static str,
    destinations: Vec<Register>,
    sources: Vec<Operand>,
    pub(super) modifiers: BTreeMap<&'static str, &'static str>,
    pub(super) immediates: BTreeMap<&'static str, u32>,
    caller: Caller,
}

/// Modifiers and immediates, by name.
type Settings<'a> = (&'a [(&'static str, &'static str)], &'a [(&'static str, u32)]);

impl Instruction {
    pub(super) fn new(
        name: &'static str,
        to: &[Register],
        sources: &[Operand],
        settings: Settings<'_>,
        caller: Caller,
    ) -> Self {
        let (modifiers, immediates) = (settings.0.iter().copied().collect(), settings.1.iter().copied().collect());
        Instruction { name, destinations: to.to_vec(), sources: sources.to_vec(), modifiers, immediates, caller }
    }

    /// Its name, such as `FADD.f32`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it writes.
    pub fn destinations(&self) -> &[Register] {
        &self.destinations
    }

    /// What it reads, its staging registers first.
    pub fn sources(&self) -> &[Operand] {
        &self.sources
    }

    /// The value of a modifier: the one that was given, or the default.
    pub fn modifier(&self, name: &str) -> Option<&'static str> {
        let default = |entry: &'static Entry| entry.modifiers[entry.modifier(name)?].default.as_deref();
        self.modifiers.get(name).copied().or(self.implied(name)).or_else(|| self.entries().find_map(default))
    }

    /// The value of an immediate, if one was given.
    pub fn immediate(&self, name: &str) -> Option<u32> {
        self.immediates.get(name).copied()
    }

    /// Whether it exists only in a compiler's IR, and so has no word.
    pub fn is_pseudo(&self) -> bool {
        self.entries().all(Entry::is_pseudo)
    }

    /// The units that have a word for it with some selectors.
    pub fn units(&self) -> Vec<Unit> {
        self.entries().filter(|entry| !entry.is_pseudo() && self.fits(entry).is_ok()).map(|entry| entry.unit).collect()
    }

    /// Its word on a unit, with a selector for each source but staging registers and those that only an IR has.
    /// Sources change places, with their modifiers, where the encoding calls for that.
    #[track_caller]
    pub fn encode(&self, unit: Unit, selectors: &[Selector]) -> Result<Word, Error> {
        let caller = std::panic::Location::caller();
        let illegal = |cause: String| ErrorKind::Illegal.at(caller, format!("{}: {cause}", self.name));
        let entry = self.entries().find(|entry| entry.unit == unit && !entry.is_pseudo());
        let entry = entry.ok_or_else(|| illegal(format!("the {} unit has no word for it", unit.name())))?;
        let mut fields = self.fields(entry).map_err(illegal)?;
        let real: Vec<usize> = (0..entry.sources.len()).filter(|&index| !entry.sources[index].pseudo).collect();
        if real.len() != selectors.len() {
            return Err(illegal(format!("it takes {} selectors, not {}", real.len(), selectors.len())));
        }
        real.into_iter().zip(selectors).for_each(|(index, &selector)| fields.sources[index] = selector as u32);
        let word = table().encode(entry, &fields).and_then(|bits| Word::decode(unit, bits));
        word.ok_or_else(|| illegal(format!("no word is `{}`", entry.print(&fields))))
    }

    fn entries(&self) -> impl Iterator<Item = &'static Entry> {
        Unit::ALL.into_iter().filter_map(|unit| table().entry(unit, self.name))
    }

    /// A load or a store of less than 32 bits extends with zeros, and a load then fills the register. With the table's
    /// own default it would write a part and keep the rest.
    fn implied(&self, modifier: &str) -> Option<&'static str> {
        let is_access =
            |entry: &Entry| entry.attributes.get("message").is_some_and(|kind| kind == "load" || kind == "store");
        let is_narrow =
            || [".i8", ".i16", ".i24"].iter().any(|size| self.name.ends_with(size)) && self.entries().any(is_access);
        match modifier {
            "extend" if is_narrow() => Some("zext"),
            "lane_dest" if is_narrow() && self.modifier("extend") != Some("none") => {
                self.entries().any(|entry| entry.modifier(modifier).is_some()).then_some("w0")
            }
            _ => None,
        }
    }

    /// Its numbers as an entry has them, with the first selector that each source allows.
    fn fields(&self, entry: &Entry) -> Result<Fields<u32>, String> {
        // A modifier that only the other unit has may be left off, and a store has no bits for its extension.
        let idle = |name, value| {
            self.implied(name) == Some(value)
                || (value == "none" && self.entries().any(|other| other.modifier(name).is_some()))
        };
        let lacking = self.modifiers.iter().find(|&(name, value)| entry.modifier(name).is_none() && !idle(name, value));
        let unknown = self.immediates.keys().find(|&name| entry.immediates.iter().all(|one| one.name != *name));
        if let Some(name) = lacking.map(|(name, _)| name).or(unknown) {
            return Err(format!("it has no `{name}`"));
        }
        let selectors =
            entry.sources.iter().map(|source| if source.pseudo { 0 } else { source.allowed.trailing_zeros() });
        let mut fields = Fields { sources: selectors.collect(), modifiers: Vec::new(), immediates: Vec::new() };
        for modifier in &entry.modifiers {
            let name = modifier.name.as_str();
            let value = self.modifiers.get(name).copied().or(self.implied(name)).or(modifier.default.as_deref());
            let number =
                value.map(|value| modifier.number(value).ok_or_else(|| format!("its `{name}` cannot be `{value}`")));
            fields.modifiers.push(number.transpose()?.filter(|_| !modifier.pseudo).unwrap_or(0));
        }
        for immediate in &entry.immediates {
            let value = self.immediate(&immediate.name).unwrap_or(0);
            if value.checked_shr(immediate.size.into()).unwrap_or(0) != 0 {
                return Err(format!("its `{}` has {} bits, too few for {value}", immediate.name, immediate.size));
            }
            fields.immediates.push(if immediate.pseudo { 0 } else { value });
        }
        Ok(fields)
    }

    pub(super) fn knows_its_modifiers(&self) -> bool {
        self.entries().any(|entry| {
            self.modifiers
                .iter()
                .all(|(name, value)| entry.modifier(name).is_some_and(|at| entry.modifiers[at].number(value).is_some()))
        })
    }

    /// Whether an entry takes it. Of the selectors, only the first two bear on that.
    fn fits(&self, entry: &Entry) -> Result<(), String> {
        let mut fields = self.fields(entry)?;
        let mut encodes_with = |pair: u32| {
            fields.sources.iter_mut().zip([pair / 8, pair % 8]).for_each(|(source, selector)| *source = selector);
            table().encode(entry, &fields).is_some()
        };
        if entry.is_pseudo() || (0..64).any(&mut encodes_with) {
            Ok(())
        } else {
            Err("no word has these modifiers and immediates together".into())
        }
    }

    pub(super) fn check(&self, builder: u32) -> Result<(), Error> {
        let wrong = |kind: ErrorKind, cause: &str| Err(kind.at(self.caller, format!("{}: {cause}", self.name)));
        for operand in self.destinations.iter().map(|&register| register.into()).chain(self.sources.iter().copied()) {
            match operand {
                Operand::Register(Register(Place::Named(REGISTERS..))) => {
                    return wrong(ErrorKind::Illegal, &format!("Bifrost has no {operand}"));
                }
                Operand::Register(Register(Place::Temporary { owner, .. })) if owner != builder => {
                    return wrong(ErrorKind::Foreign, "the temporary belongs to another builder");
                }
                _ => {}
            }
        }
        let outcome = self.entries().map(|entry| self.fits(entry)).reduce(|first, second| second.or(first));
        outcome.unwrap_or(Ok(())).or_else(|cause| wrong(ErrorKind::Illegal, &cause))
    }
}

impl fmt::Display for Instruction {
    /// `%1 = FADD.f32 r0, %0 round=rtz`
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let destinations: Vec<String> =
            self.destinations.iter().map(|&register| Operand::from(register).to_string()).collect();
        let sources: Vec<String> = self.sources.iter().map(|source| format!(" {source}")).collect();
        let equals = if destinations.is_empty() { "" } else { " = " };
        write!(f, "{}{equals}{}{}", destinations.join(", "), self.name, sources.join(","))?;
        let mut modifiers = self.modifiers.clone();
        for name in ["extend", "lane_dest"] {
            modifiers
                .extend(self.implied(name).filter(|_| !self.modifiers.contains_key(name)).map(|value| (name, value)));
        }
        modifiers.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
        self.immediates.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}
