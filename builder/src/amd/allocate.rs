//! Gives temporaries their registers: the lowest that are aligned and that the code does not name anywhere.

use std::collections::BTreeMap;

use waveproof_semantics::isa::CodeKind;
use waveproof_semantics::{Arch, Feature};

use super::builder::State;
use super::operand::{File, Reg};
use crate::error::Caller;
use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(super) struct Temporary {
    file: File,
    pub(super) dwords: u8,
    caller: Caller,
    pub(super) released: bool,
    /// Which of the helpers' own registers it is. Those hold nothing from one helper to the next.
    scratch: Option<u8>,
}

impl State {
    fn temporary(&mut self, new: Temporary, reusable: impl Fn(&Temporary) -> bool) -> Reg {
        let (file, dwords) = (new.file, new.dwords);
        let fits =
            |old: &Temporary| (old.file, old.dwords, old.scratch) == (file, dwords, new.scratch) && reusable(old);
        let number = self.temporaries.iter().position(fits).unwrap_or_else(|| {
            self.temporaries.push(new);
            self.temporaries.len() - 1
        });
        self.temporaries[number].released = false;
        Reg { temporary: Some((self.sequence.owner, number as u32)), ..Reg::named(file, 0, dwords) }
    }

    pub(super) fn fresh(&mut self, file: File, dwords: u8, caller: Caller) -> Reg {
        // Earlier in the code, a released temporary may still be needed.
        let appending = self.sequence.is_at_end();
        self.temporary(Temporary { file, dwords, caller, released: false, scratch: None }, |old| {
            appending && old.released
        })
    }

    pub(super) fn scratch(&mut self, file: File, which: u8, caller: Caller) -> Reg {
        self.temporary(Temporary { file, dwords: 1, caller, released: false, scratch: Some(which) }, |_| true)
    }

    /// Places the temporaries among these registers around the named ones.
    pub(super) fn allocate(&self, arch: Arch, regs: impl Iterator<Item = Reg>) -> Result<Allocation, Error> {
        let mut taken = FILES.map(|file| vec![false; capacity(arch, file).into()]);
        let mut firsts = BTreeMap::new();
        for reg in regs {
            match (reg.temporary, FILES.iter().position(|&file| file == reg.file)) {
                (Some((owner, number)), _) => firsts.extend((owner == self.sequence.owner).then_some((number, 0))),
                (None, Some(file)) => {
                    taken[file].iter_mut().skip(reg.index.into()).take(reg.dwords.into()).for_each(|one| *one = true);
                }
                (None, None) => {}
            }
        }
        for (&number, first) in &mut firsts {
            let Temporary { file, dwords, caller, .. } = self.temporaries[number as usize];
            let taken = &mut taken[FILES.iter().position(|&other| other == file).unwrap_or(0)];
            let alignment = match file {
                File::Sgpr => dwords.next_power_of_two().min(4),
                _ => dwords.min(1 + u8::from(arch.has(Feature::AlignedVectors))),
            };
            let runs = taken.windows(dwords.into()).enumerate();
            let Some((start, _)) = runs.step_by(alignment.into()).find(|(_, run)| !run.contains(&true)) else {
                let (name, all) = (format!("{file:?}").to_uppercase(), taken.len());
                let cause =
                    format!("out of {name}s: {arch} has {all}, and this temporary needs {dwords} more in a row");
                return Err(ErrorKind::OutOfRegisters.at(caller, cause));
            };
            taken[start..][..dwords.into()].fill(true);
            *first = start as u16;
        }
        let counts = taken.map(|taken| taken.iter().rposition(|&one| one).map_or(0, |last| last as u16 + 1));
        Ok(Allocation { owner: self.sequence.owner, firsts, counts })
    }
}

const FILES: [File; 3] = [File::Vgpr, File::Sgpr, File::Agpr];

/// The first code and the number of the scalar registers of a kind.
pub(super) fn scalars(arch: Arch, kind: CodeKind) -> (u8, u16) {
    let run = waveproof_snapshots::isa(arch).codes().iter().find(|run| run.kind == kind);
    run.map_or((0, 0), |run| (run.first, u16::from(run.last - run.first) + 1))
}

pub(super) fn capacity(arch: Arch, file: File) -> u16 {
    match file {
        File::Vgpr => 256,
        File::Agpr => 256 * u16::from(arch.has(Feature::Agprs)),
        File::Sgpr => scalars(arch, CodeKind::Sgpr).1,
        File::Ttmp => scalars(arch, CodeKind::Ttmp).1,
        File::Vcc | File::Exec => 2,
        File::M0 | File::Scc | File::Null => 1,
        File::Outside => 0,
    }
}

#[derive(Clone, Debug)]
pub(super) struct Allocation {
    owner: u32,
    /// Each temporary's first register.
    firsts: BTreeMap<u32, u16>,
    /// One more than the highest VGPR, SGPR and AGPR.
    pub(super) counts: [u16; 3],
}

impl Allocation {
    /// The number of the first register, unless it is a temporary that has no place here.
    pub(super) fn number(&self, reg: Reg) -> Option<u16> {
        match reg.temporary {
            None => Some(reg.index),
            Some((owner, number)) => {
                Some(self.firsts.get(&number).filter(|_| owner == self.owner)?.saturating_add(reg.index))
            }
        }
    }
}
