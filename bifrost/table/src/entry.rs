//! One instruction of one unit.

use std::collections::BTreeMap;

use crate::{Condition, ORDERING};

/// The two halves of a tuple, each with an instruction word of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unit {
    /// The first. Its words have 23 bits, and its instructions are written with `*`.
    Fma,
    /// The second. Its words have 20 bits, and its instructions are written with `+`.
    Add,
}

impl Unit {
    /// Both, in their order in a tuple.
    pub const ALL: [Unit; 2] = [Unit::Fma, Unit::Add];

    /// `fma` or `add`.
    pub fn name(self) -> &'static str {
        ["fma", "add"][self as usize]
    }

    /// `*` or `+`.
    #[doc(hidden)]
    pub fn sign(self) -> char {
        ['*', '+'][self as usize]
    }

    /// The length of a word in bits.
    pub fn bits(self) -> u8 {
        [23, 20][self as usize]
    }

    /// Takes the sign off a name, if it has one.
    #[doc(hidden)]
    pub fn split(name: &str) -> (Option<Unit>, &str) {
        let signed = Unit::ALL.into_iter().find_map(|unit| Some((Some(unit), name.strip_prefix(unit.sign())?)));
        signed.unwrap_or((None, name))
    }
}

/// A selector of three bits, which says where in the tuple a value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Its lowest bit.
    pub start: u8,
    /// A bit for each selector that it may be.
    pub allowed: u8,
    /// Whether only a compiler's IR has it.
    pub pseudo: bool,
}

/// A value of a modifier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// Its name.
    pub name: String,
    /// Whether Bifrost lacks it.
    pub pseudo: bool,
}

/// A setting with named values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modifier {
    /// Its name. One that ends in a source's number belongs to that source.
    pub name: String,
    /// Its lowest bit, if every encoding stores it as it is.
    pub start: Option<u8>,
    /// Its width.
    pub size: u8,
    /// Its values by number, with `None` for a reserved one.
    pub choices: Vec<Option<Choice>>,
    /// The value that it has unless one is given.
    pub default: Option<String>,
    /// Whether only a compiler's IR has it.
    pub pseudo: bool,
}

impl Modifier {
    /// The number of the value with this name.
    pub fn number(&self, name: &str) -> Option<u32> {
        self.choices
            .iter()
            .position(|choice| choice.as_ref().is_some_and(|choice| choice.name == name))
            .map(|at| at as u32)
    }

    /// The name of the value with this number.
    pub fn choice(&self, number: u32) -> Option<&str> {
        self.choices.get(number as usize)?.as_ref().map(|choice| choice.name.as_str())
    }

    /// The numbers that can be encoded. A pseudo-modifier is always 0 to the codec.
    pub fn numbers(&self) -> Vec<u32> {
        let real = (0..).zip(&self.choices).filter(|(_, choice)| choice.as_ref().is_some_and(|choice| !choice.pseudo));
        if self.pseudo { vec![0] } else { real.map(|(number, _)| number).collect() }
    }
}

/// A number in the instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Immediate {
    /// Its name.
    pub name: String,
    /// Its lowest bit.
    pub start: Option<u8>,
    /// Its width.
    pub size: u8,
    /// Whether only a compiler's IR has it.
    pub pseudo: bool,
}

/// Bits that hold the number of the first case that applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Derived {
    /// The lowest bit.
    pub start: u8,
    /// The width.
    pub size: u8,
    /// The cases by number, with `None` for a reserved one.
    pub cases: Vec<Option<Condition>>,
}

/// How a swap changes a modifier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// The modifier.
    pub modifier: String,
    /// Old and new values.
    pub map: Vec<(String, String)>,
}

/// Two sources that change places, with their modifiers, before the instruction is encoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Swap {
    /// Their numbers.
    pub sources: [usize; 2],
    /// When they do.
    pub when: Condition,
    /// What keeps the meaning.
    pub rewrites: Vec<Rewrite>,
}

/// One way to encode an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// The bits that identify it.
    pub mask: u32,
    /// Their value.
    pub exact: u32,
    /// When it applies, if not always.
    pub when: Option<Condition>,
    /// The modifiers that it stores as they are, each with its lowest bit.
    pub copies: Vec<(String, u8)>,
    /// Its own derived bits.
    pub derived: Vec<Derived>,
}

/// An instruction of one unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The unit.
    pub unit: Unit,
    /// The name, without the unit's sign: `FADD.f32`.
    pub name: String,
    /// What matters to a compiler and not to the encoding, such as `staging`, `message`, `dests` and `pseudo`.
    pub attributes: BTreeMap<String, String>,
    /// Its sources.
    pub sources: Vec<Source>,
    /// Its modifiers.
    pub modifiers: Vec<Modifier>,
    /// Its immediates.
    pub immediates: Vec<Immediate>,
    /// Its swaps, in the order in which they are made.
    pub swaps: Vec<Swap>,
    /// The derived bits that all its encodings have.
    pub derived: Vec<Derived>,
    /// Its encodings. The first that applies is used.
    pub encodings: Vec<Encoding>,
}

fn require(holds: bool, cause: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause()) }
}

impl Entry {
    /// An entry with nothing but its name.
    pub fn new(unit: Unit, name: &str) -> Entry {
        let (attributes, sources, modifiers, immediates, swaps, derived, encodings) = Default::default();
        Entry { unit, name: name.into(), attributes, sources, modifiers, immediates, swaps, derived, encodings }
    }

    /// The name with the unit's sign.
    pub fn full_name(&self) -> String {
        format!("{}{}", self.unit.sign(), self.name)
    }

    /// Whether an attribute is `true`.
    pub fn is(&self, attribute: &str) -> bool {
        self.attributes.get(attribute).is_some_and(|value| value == "true")
    }

    /// Whether only a compiler's IR has it, so that it has no encoding.
    pub fn is_pseudo(&self) -> bool {
        self.is("pseudo")
    }

    /// The position of the modifier with this name.
    pub fn modifier(&self, name: &str) -> Option<usize> {
        self.modifiers.iter().position(|modifier| modifier.name == name)
    }

    /// The pairs of modifiers that a swap exchanges.
    pub(super) fn swapped_modifiers(&self, swap: &Swap) -> impl Iterator<Item = (usize, Option<usize>)> {
        let [left, right] = swap.sources.map(|source| source.to_string());
        let stems = self.modifiers.iter().enumerate();
        stems.filter_map(move |(at, one)| {
            Some((at, self.modifier(&format!("{}{right}", one.name.strip_suffix(&left)?))))
        })
    }

    /// Where an encoding stores a modifier as it is.
    pub(crate) fn start_of(&self, encoding: &Encoding, modifier: &Modifier) -> Option<u8> {
        let copied = encoding.copies.iter().find(|(name, _)| *name == modifier.name).map(|(_, start)| *start);
        copied.or(modifier.start).filter(|_| !modifier.pseudo)
    }

    /// The name, the lowest bit and the width of everything that an encoding stores.
    pub fn fields(&self, encoding: &Encoding) -> Vec<(String, u8, u8)> {
        let sources = self.sources.iter().enumerate().filter(|(_, source)| !source.pseudo);
        let mut all: Vec<_> = sources.map(|(index, source)| (format!("src{index}"), source.start, 3)).collect();
        all.extend(
            self.modifiers.iter().filter_map(|one| Some((one.name.clone(), self.start_of(encoding, one)?, one.size))),
        );
        let immediates = self.immediates.iter().filter(|immediate| !immediate.pseudo);
        all.extend(immediates.filter_map(|one| Some((one.name.clone(), one.start?, one.size))));
        all.extend(self.derived.iter().chain(&encoding.derived).map(|bits| ("derived".into(), bits.start, bits.size)));
        all
    }

    /// The bits of an encoding that belong to no field, which decoding ignores and encoding clears.
    pub fn ignored_bits(&self, encoding: &Encoding) -> u32 {
        let used = self
            .fields(encoding)
            .iter()
            .fold(encoding.mask, |used, (_, start, size)| used | ((1 << size) - 1) << start);
        !used & ((1 << self.unit.bits()) - 1)
    }

    /// Whether every name refers to something and every field fits the word. Overlaps are left to the proofs.
    pub fn check(&self) -> Result<(), String> {
        let choices =
            self.modifiers.iter().flat_map(|modifier| modifier.choices.iter().flatten().map(|choice| &choice.name));
        let fields: Vec<_> =
            self.modifiers.iter().map(|one| &one.name).chain(self.immediates.iter().map(|one| &one.name)).collect();
        for name in choices.chain(fields.iter().copied()).chain([&self.name]).chain(self.attributes.keys()) {
            let plain =
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
            require(plain, || format!("`{name}` is no name"))?;
        }
        for (index, name) in fields.iter().enumerate() {
            require(!fields[..index].contains(name) && *name != ORDERING, || format!("the name `{name}` is taken"))?;
        }
        for modifier in &self.modifiers {
            require(modifier.choices.iter().any(Option::is_some), || format!("`{}` has no values", modifier.name))?;
            modifier.default.iter().try_for_each(|default| self.check_choice(&modifier.name, default))?;
        }
        let derived = || self.derived.iter().chain(self.encodings.iter().flat_map(|encoding| &encoding.derived));
        let conditions = derived().flat_map(|bits| bits.cases.iter().flatten());
        let conditions = conditions.chain(self.encodings.iter().flat_map(|encoding| &encoding.when));
        conditions.chain(self.swaps.iter().map(|swap| &swap.when)).try_for_each(|condition| condition.check(self))?;
        for bits in derived() {
            let fits = bits.size < 32 && bits.cases.len() <= 1 << bits.size;
            require(fits, || format!("the derived bits at {} have more cases than values", bits.start))?;
        }
        self.swaps.iter().try_for_each(|swap| self.check_swap(swap))?;
        if self.is_pseudo() {
            return Ok(());
        }
        require(!self.encodings.is_empty(), || "it has no encoding, and is no pseudo-instruction".into())?;
        let unplaced = self.immediates.iter().find(|immediate| !immediate.pseudo && immediate.start.is_none());
        unplaced.map_or(Ok(()), |immediate| Err(format!("`{}` has no place in the word", immediate.name)))?;
        self.encodings.iter().try_for_each(|encoding| self.check_encoding(encoding))
    }

    pub(super) fn check_choice(&self, modifier: &str, choice: &str) -> Result<(), String> {
        let index = self.modifier(modifier).ok_or_else(|| format!("it has no modifier `{modifier}`"))?;
        require(self.modifiers[index].number(choice).is_some(), || format!("`{modifier}` has no value `{choice}`"))
    }

    fn check_swap(&self, swap: &Swap) -> Result<(), String> {
        require(swap.sources.iter().all(|&source| source < self.sources.len()), || {
            "it swaps a source that it lacks".into()
        })?;
        for (left, right) in self.swapped_modifiers(swap) {
            let alike = right.is_some_and(|right| self.modifiers[left].choices == self.modifiers[right].choices);
            require(alike, || {
                format!("a swap has nothing with the same values to exchange `{}` with", self.modifiers[left].name)
            })?;
        }
        for Rewrite { modifier, map } in &swap.rewrites {
            require(self.modifier(modifier).is_some(), || format!("it has no modifier `{modifier}`"))?;
            map.iter().flat_map(|(from, to)| [from, to]).try_for_each(|choice| self.check_choice(modifier, choice))?;
        }
        Ok(())
    }

    fn check_encoding(&self, encoding: &Encoding) -> Result<(), String> {
        let (Encoding { mask, exact, .. }, bits) = (encoding, self.unit.bits());
        require(mask >> bits == 0 && exact & !mask == 0, || {
            format!("{exact:#x} under {mask:#x} is no pattern of {bits} bits")
        })?;
        for (name, _) in &encoding.copies {
            require(self.modifier(name).is_some(), || format!("it has no modifier `{name}`"))?;
        }
        for (name, start, size) in self.fields(encoding) {
            require(start.saturating_add(size) <= bits, || {
                format!("`{name}` at bit {start} does not fit in {bits} bits")
            })?;
        }
        let mut stored = self.modifiers.iter().filter(|modifier| self.start_of(encoding, modifier).is_some());
        let overfull = stored.find(|modifier| modifier.numbers().iter().any(|number| number >> modifier.size != 0));
        overfull.map_or(Ok(()), |modifier| Err(format!("`{}` has more values than its bits hold", modifier.name)))
    }
}
