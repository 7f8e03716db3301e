//! The addresses that a linker will choose, as variables that both sides share.

use std::collections::BTreeMap;

use waveproof_semantics::ir::{Graph, Type, Value};

/// The size of an entry of the linker's table, which is also its alignment.
const ENTRY_BYTES: u64 = 8;

/// A uniform `b64` for each symbol that has come up.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    addresses: BTreeMap<String, Value>,
    /// Where the linker's table has the addresses of some.
    entries: BTreeMap<String, Value>,
}

fn multiple_of(g: &mut Graph, alignment: u64) -> Value {
    let zeros = alignment.trailing_zeros().min(32);
    let high = g.var(Type::bits(64 - zeros), false);
    if zeros == 0 {
        return high;
    }
    let low = g.int(zeros, 0);
    g.concat(high, low)
}

impl Symbols {
    /// The address of a symbol. The alignment counts only the first time.
    pub fn address(&mut self, g: &mut Graph, name: &str, alignment: u64) -> Value {
        *self.addresses.entry(name.to_owned()).or_insert_with(|| multiple_of(g, alignment))
    }

    /// The address of a symbol's entry in the linker's table.
    pub(crate) fn entry(&mut self, g: &mut Graph, name: &str) -> Value {
        self.address(g, name, 1);
        *self.entries.entry(name.to_owned()).or_insert_with(|| multiple_of(g, ENTRY_BYTES))
    }

    pub(crate) fn get(&self, name: &str) -> Option<Value> {
        self.addresses.get(name).copied()
    }

    /// The address of each entry of the table, and what it holds.
    pub(crate) fn table(&self) -> impl Iterator<Item = [Value; 2]> {
        self.entries.iter().map(|(name, &entry)| [entry, self.addresses[name]])
    }

    /// Each variable, with what a counterexample calls it.
    pub(crate) fn named(&self) -> impl Iterator<Item = (String, Value)> {
        let entries = self.entries.iter().map(|(name, &value)| (format!("&{name}@got"), value));
        self.addresses.iter().map(|(name, &value)| (format!("&{name}"), value)).chain(entries)
    }
}
