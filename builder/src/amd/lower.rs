//! From a recorded step to an instruction that the target allows.

use waveproof_encoding::{Argument, Given, Parts, codec};
use waveproof_semantics::Target;
use waveproof_semantics::isa::{CodeKind, EXEC, Half, Instruction, Location, Place, VCC};

use super::allocate::{Allocation, capacity, scalars};
use super::builder::Step;
use super::operand::{File, Item, Raw, Reg};
use crate::error::Caller;
use crate::{Error, ErrorKind};

pub(super) struct Lowering<'a> {
    pub(super) target: Target,
    pub(super) allocation: &'a Allocation,
    pub(super) caller: Caller,
}

impl Lowering<'_> {
    fn illegal(&self, cause: impl ToString) -> Error {
        ErrorKind::Illegal.at(self.caller, cause)
    }

    fn location(&self, reg: Reg) -> Result<Location, Error> {
        let (arch, isa) = (self.target.arch(), codec(self.target).isa());
        let foreign = || ErrorKind::Foreign.at(self.caller, "the temporary belongs to another builder");
        let first = self.allocation.number(reg).ok_or_else(foreign)?;
        let exists = first.saturating_add(reg.dwords.into()) <= capacity(arch, reg.file);
        let name = format_args!("{:?}", reg.file);
        let place = match (reg.file, first as u8) {
            (File::Outside, _) => return Err(self.illegal("the tuple has no such part")),
            _ if !exists => None,
            (File::Vgpr, first) => Some(Place::Vector(first)),
            (File::Agpr, first) => Some(Place::Acc(first)),
            (File::Sgpr, first) => Some(Place::Scalar(first)),
            (File::Ttmp, first) => Some(Place::Scalar(scalars(arch, CodeKind::Ttmp).0 + first)),
            (File::Vcc, half) => Some(Place::Scalar(VCC + half)),
            (File::Exec, half) => Some(Place::Scalar(EXEC + half)),
            (File::M0, _) => isa.code_named("m0").map(Place::Scalar),
            (File::Scc, _) => isa.code_named("src_scc").map(Place::Special),
            (File::Null, _) => isa.code_named("null").map(|_| Place::Null),
        };
        let place = place.ok_or_else(|| {
            let last = u32::from(first) + u32::from(reg.dwords) - 1;
            let number = if exists { String::new() } else { format!(" {last}") };
            self.illegal(format!("{arch} has no {}{number}", name.to_string().to_uppercase()))
        })?;
        let half = reg.high_half.map(|high| if high { Half::Hi } else { Half::Lo });
        Ok(Location { place, dwords: reg.dwords, half })
    }

    fn argument(&self, raw: &Raw) -> Result<Argument, Error> {
        let given = match raw.item {
            Item::Register(reg) => Given::Register(self.location(reg)?),
            Item::Address(_) => Given::Address(raw.regs().map(|reg| self.location(reg)).collect::<Result<_, _>>()?),
            Item::Integer(value) => Given::Integer(value),
            Item::Float(value) => Given::Float(value),
            Item::Notation(text) => Given::Notation(text.to_owned()),
            Item::Message(message) => Given::Notation(message.notation()),
            Item::Waitcnt(counts) => Given::Notation(counts.notation()),
            // The distance is filled in once every instruction's size is known.
            Item::Label(_) => Given::Integer(0),
            Item::Off | Item::Fresh(..) => Given::Off,
        };
        Ok(Argument { given, neg: raw.neg, abs: raw.abs, sext: raw.sext })
    }

    fn parts<'s>(&self, step: &'s Step) -> Result<Parts<'s>, Error> {
        let lacking = || self.illegal(format!("{} lacks this instruction", self.target.arch()));
        let opcode = codec(self.target).opcode_named(step.name).ok_or_else(lacking)?;
        let arguments = step.arguments.iter().map(|raw| self.argument(raw)).collect::<Result<_, _>>()?;
        let parts = Parts { opcode, arguments, modifiers: &step.modifiers, long: step.long, returning: step.returning };
        step.wrong.map_or(Ok(parts), |cause| Err(self.illegal(cause)))
    }

    /// One step, or the two halves of a dual issue.
    pub(super) fn instruction(&self, step: &Step, second: Option<&Step>) -> Result<Instruction, Error> {
        let codec = codec(self.target);
        let composed = self.parts(step).and_then(|parts| {
            let composed = match second {
                Some(second) => codec.compose_pair(&parts, &self.parts(second)?),
                None => codec.compose(&parts),
            };
            let instruction = composed.map_err(|misfit| self.illegal(misfit))?;
            let semantics = waveproof_snapshots::semantics(self.target.arch());
            let forbidden = |instruction: &Instruction| semantics.forbidden(instruction, self.target.wave());
            let Some(row) = forbidden(&instruction) else { return Ok(instruction) };
            // A bug may hit only the short encoding.
            let long = codec.compose(&Parts { long: true, ..parts }).ok();
            long.filter(|long| second.is_none() && forbidden(long).is_none())
                .ok_or_else(|| self.illegal(row.describe()))
        });
        composed.map_err(|error| {
            let second = second.map_or(String::new(), |second| format!(" :: {}", second.name));
            Error { message: format!("{}{second}: {}", step.name, error.message), ..error }
        })
    }
}
