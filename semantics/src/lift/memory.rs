//! Loads, stores and atomics.
//!
//! The pseudocode writes an atomic as a load, some arithmetic, and a store to the same address. So a load first gives
//! a placeholder. Once the definition has run, a placeholder whose address was also stored to becomes the bound value
//! of an atomic, and any other becomes a plain load.

use std::collections::BTreeMap;

use super::{Lifter, Result};
use crate::Doubt;
use crate::ir::{Access, Op, Reg, Space, Type, Value};

struct Transfer {
    access: Access,
    address: Value,
    /// The condition for reaching it within the definition.
    path: Value,
    /// The placeholder of a load, or what a store writes.
    value: Value,
}

#[derive(Default)]
pub(super) struct Transfers {
    loads: Vec<Transfer>,
    stores: Vec<Transfer>,
}

impl Lifter<'_> {
    fn shape(&mut self, space: Space, address: Value, bytes: Value) -> Result<Access> {
        let per_lane = self.is_vector();
        let fits =
            self.g.ty(address) == Type::bits(space.address_width()) && (per_lane || !self.g.node(address).per_lane);
        match self.g.as_const(bytes) {
            Some(bytes @ (1 | 2 | 4 | 8)) if fits => Ok(Access { space, bytes: bytes as u8, per_lane }),
            _ => Err(self.malformed("a memory access has a bad size or address")),
        }
    }

    pub(super) fn load(&mut self, space: Space, address: Value, bytes: Value, path: Value) -> Result<Value> {
        let access = self.shape(space, address, bytes)?;
        let value = match self.transfers.loads.iter_mut().find(|load| load.access == access && load.address == address)
        {
            Some(earlier) => {
                earlier.path = self.g.or(earlier.path, path);
                earlier.value
            }
            None => {
                let value = self.g.bound(Type::Bits(access.bytes * 8), access.per_lane);
                self.transfers.loads.push(Transfer { access, address, path, value });
                value
            }
        };
        let value = if space == Space::Lds { self.within_lds(address, value) } else { value };
        Ok(self.g.zext(value, 64))
    }

    /// What was loaded from LDS, with zeros for the bytes that lie beyond the largest allocation. Each byte is checked
    /// by itself, so it does not matter how an access is split. The emulator faults instead.
    fn within_lds(&mut self, address: Value, value: Value) -> Value {
        let bytes = (0..self.g.width(value) / 8).map(|byte| {
            let at = self.g.with(Op::Add, address, byte.into());
            let inside = self.g.with(Op::Ult, at, self.arch.lds_bytes().into());
            let (loaded, zero) = (self.g.extract(value, 8 * byte, 8), self.g.int(8, 0));
            self.g.select(inside, loaded, zero)
        });
        let bytes: Vec<Value> = bytes.collect();
        let checked = bytes.into_iter().reduce(|low, high| self.g.concat(high, low)).unwrap_or(value);
        let gives_zero = self.doubt(Doubt::LdsRange);
        self.g.select(gives_zero, checked, value)
    }

    pub(super) fn store(
        &mut self,
        space: Space,
        address: Value,
        bytes: Value,
        value: Value,
        path: Value,
    ) -> Result<()> {
        let access = self.shape(space, address, bytes)?;
        let value = self.g.zext(value, u32::from(access.bytes) * 8);
        self.transfers.stores.push(Transfer { access, address, path, value });
        Ok(())
    }

    pub(super) fn commit_memory(&mut self, writes: &mut BTreeMap<Reg, Value>, accesses: &mut Vec<Value>) {
        let Transfers { loads, mut stores } = std::mem::take(&mut self.transfers);
        if loads.is_empty() && stores.is_empty() {
            return;
        }
        for store in &mut stores {
            store.value = self.spoiled(store.value, store.access.per_lane);
        }
        let skipped = self.skipped();
        let running = self.g.not(skipped);
        let running = self.g.and(self.enabled, running);
        let mut resolved: Vec<(Value, Value)> = Vec::new();
        for load in &loads {
            let (reg, ty) = (Reg::Memory(load.access.space), self.g.ty(load.value));
            let memory = writes.get(&reg).copied().unwrap_or_else(|| self.before.get(self.g, reg));
            // Whether to load can depend on what earlier loads gave, but not on this one or on later ones.
            let unresolved = loads[resolved.len()..].iter().map(|other| (other.value, self.g.like(other.value, 0)));
            let known: Vec<_> = resolved.iter().copied().chain(unresolved).collect();
            let enable = self.g.and(running, load.path);
            let at = self.g.substitute(&[load.address, enable], &known);
            let mut update = None;
            for store in stores.extract_if(.., |store| store.access == load.access && store.address == load.address) {
                let always = store.path == load.path;
                update = Some(if always {
                    store.value
                } else {
                    self.g.select(store.path, store.value, update.unwrap_or(load.value))
                });
            }
            let result = match update {
                None => self.g.add_node(Op::Load(load.access), ty, &[memory, at[0], at[1]]),
                Some(update) => {
                    let others: Vec<_> =
                        known.iter().copied().filter(|&(placeholder, _)| placeholder != load.value).collect();
                    let update = self.g.substitute(&[update], &others)[0];
                    let atomic =
                        self.g.add_node(Op::Atomic(load.access), ty, &[memory, at[0], at[1], load.value, update]);
                    writes.insert(reg, self.g.add_node(Op::After, Type::Memory, &[atomic]));
                    atomic
                }
            };
            accesses.extend(self.g.as_const(result).is_none().then_some(result));
            resolved.push((load.value, result));
        }
        let registers = writes.iter_mut().filter(|(reg, _)| !matches!(reg, Reg::Memory(_)));
        registers.for_each(|(_, value)| *value = self.g.substitute(&[*value], &resolved)[0]);
        for store in stores {
            let reg = Reg::Memory(store.access.space);
            let memory = writes.get(&reg).copied().unwrap_or_else(|| self.before.get(self.g, reg));
            let enable = self.g.and(running, store.path);
            let args = self.g.substitute(&[store.address, enable, store.value], &resolved);
            let after = self.g.add_node(Op::Store(store.access), Type::Memory, &[memory, args[0], args[1], args[2]]);
            if after != memory {
                accesses.push(after);
                writes.insert(reg, after);
            }
        }
    }
}
