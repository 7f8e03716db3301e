//! The table of counters, applied to instructions. The static check and the sanitizer both ask here.

use std::sync::OnceLock;

use waveproof_encoding::codec;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Access, Field, Format, Instruction, Isa, Opcode, Trait};
use waveproof_semantics::{Arch, Effects, Run, Touch};

use super::chips::{self, Chip};
use super::wait::Forms;
use super::{Counter, Guard, Row, Traffic, Wait};

/// What is known of an opcode before its fields are looked at.
#[derive(Clone, Copy)]
enum Role {
    None,
    Waits,
    Sends(Traffic),
}

/// The counters of a chip: what raises them, and what waits for them.
pub struct Counters {
    arch: Arch,
    isa: &'static Isa,
    pub(super) chip: &'static Chip,
    pub(super) forms: Forms,
    /// By opcode.
    roles: Vec<Role>,
}

/// How an instruction runs into an operation that is still outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Clash {
    /// The registers that both use.
    pub registers: Run,
    /// Whether the instruction reads them. Otherwise it overwrites them.
    pub reads: bool,
}

impl Counters {
    /// Those of an architecture.
    pub fn of(arch: Arch) -> &'static Counters {
        static ALL: [OnceLock<Counters>; Arch::ALL.len()] = [const { OnceLock::new() }; Arch::ALL.len()];
        ALL[arch as usize].get_or_init(|| {
            let (codec, chip) = (codec(arch), chips::of(arch));
            let forms = Forms::new(codec, &chip.limits.concat());
            let role = |(id, opcode)| match traffic_of(opcode) {
                _ if forms.has(id) => Role::Waits,
                traffic => traffic.map_or(Role::None, Role::Sends),
            };
            Counters { arch, isa: codec.isa(), chip, roles: codec.isa().opcodes().map(role).collect(), forms }
        })
    }

    /// The whole table.
    pub fn table(&self) -> &'static [Row] {
        self.chip.traffic
    }

    /// The counters that some traffic raises. The rows of one kind of traffic stand together.
    pub fn rows(&self, traffic: Traffic) -> &'static [Row] {
        let rest = &self.table()[self.table().iter().take_while(|row| row.traffic != traffic).count()..];
        &rest[..rest.iter().take_while(|row| row.traffic == traffic).count()]
    }

    /// What an instruction sends out of the wave, if anything.
    #[inline]
    pub fn traffic(&self, instruction: &Instruction) -> Option<Traffic> {
        let Role::Sends(traffic) = self.roles[instruction.opcode().index()] else { return None };
        let (opcode, get) = (self.isa.opcode(instruction.opcode()), |field| instruction.get(field));
        let returns = || opcode.has(Trait::Atomic) && self.isa.returns(instruction);
        Some(match traffic {
            Traffic::VectorLoad if get(Field::Lds) != 0 => Traffic::LoadToLds,
            Traffic::VectorStore if returns() => Traffic::VectorLoad,
            Traffic::FlatStore if returns() => Traffic::FlatLoad,
            Traffic::Lds if get(Field::Gds) != 0 => Traffic::Gds,
            Traffic::OtherExport if get(Field::Target) < 12 => Traffic::ColorExport,
            Traffic::OtherExport if get(Field::Target) < 20 => Traffic::PositionExport,
            traffic => traffic,
        })
    }

    /// Whether an instruction does nothing but wait for counters.
    #[inline]
    pub fn only_waits(&self, instruction: &Instruction) -> bool {
        matches!(self.roles[instruction.opcode().index()], Role::Waits)
    }

    /// What an instruction waits for before it runs, as a wait instruction or by a field of its own.
    #[inline]
    pub fn wait(&self, instruction: &Instruction) -> Wait {
        if self.only_waits(instruction) {
            // A count that a register adds to is not known.
            let is_known = instruction.field(Field::Dst).is_none_or(|code| code == self.isa.off_code());
            return if is_known { self.forms.read(instruction) } else { Wait::NONE };
        }
        let mut wait = Wait::NONE;
        for (field, counter, none) in [
            (Field::WaitExp, Counter::Exp, 7),
            (Field::WaitVa, Counter::VaVdst, 15),
            (Field::WaitVm, Counter::VmVsrc, 1),
        ] {
            if let Some(count) = instruction.field(field).filter(|&count| count < none) {
                wait = wait.with(counter, Some(count as u8));
            }
        }
        wait
    }

    /// The instructions that make a wave wait so.
    pub fn instructions(&self, wait: Wait) -> Vec<Instruction> {
        self.forms.write(codec(self.arch), wait)
    }

    /// The greatest value of a counter, or 0 if the chip lacks it. The wave stalls rather than exceed it.
    pub fn limit(&self, counter: Counter) -> u8 {
        self.forms.limits.get(counter).unwrap_or(0)
    }

    /// Whether `later` traffic completes after that of a row, and counts on the same counter.
    #[inline]
    pub fn follows(&self, row: &Row, later: Traffic) -> bool {
        row.queue.is_some() && self.rows(later).iter().any(|it| (it.counter, it.queue) == (row.counter, row.queue))
    }

    /// Whether an operation is complete after a wait, if `behind` later ones [follow](Counters::follows) it.
    #[inline]
    pub fn is_complete(&self, row: &Row, behind: u8, wait: &Wait) -> bool {
        behind >= wait.get(row.counter).unwrap_or_else(|| self.limit(row.counter))
    }

    /// The registers that an operation keeps busy while it counts on a row's counter.
    pub fn guarded<'e>(&self, row: &Row, effects: &'e Effects) -> impl Iterator<Item = &'e Touch> + use<'e> {
        let (guard, exec) = (row.guard, Run::new(Reg::EXEC_LO, 2));
        effects.touches().iter().filter(move |touch| match guard {
            Guard::Results => touch.writes,
            Guard::Sources => touch.reads && (touch.run.is_vector() || touch.run.shared(exec).is_some()),
        })
    }

    /// Whether `second` must not run while `first` counts on a row's counter, and why.
    pub fn clash(&self, row: &Row, first: &Effects, (second, effects): (&Instruction, &Effects)) -> Option<Clash> {
        let comes_later = row.writes_before.is_some() && self.traffic(second) == row.writes_before;
        let takes_whole = self.chip.half_loads_take_whole && self.isa.opcode(second.opcode()).format.is_vector_alu();
        self.guarded(row, first).find_map(|busy| {
            effects.touches().iter().find_map(|touch| {
                let is_other_half = busy.half.zip(touch.half).is_some_and(|(ours, theirs)| ours != theirs);
                let registers = busy.run.shared(touch.run).filter(|_| takes_whole || !is_other_half)?;
                let reads = touch.reads && row.guard == Guard::Results;
                (reads || touch.writes && !comes_later).then_some(Clash { registers, reads })
            })
        })
    }
}

/// The traffic of an opcode whose fields are all 0.
fn traffic_of(opcode: &Opcode) -> Option<Traffic> {
    let name = opcode.name.as_str();
    let stores = opcode.has(Trait::Store) || opcode.has(Trait::Atomic);
    Some(match opcode.format {
        Format::Smem => Traffic::Scalar,
        Format::Ds if name == "ds_nop" => return None,
        Format::Ds if name.starts_with("ds_gws_") => Traffic::Gds,
        Format::Ds => Traffic::Lds,
        Format::Ldsdir => Traffic::Parameter,
        Format::Tensor => Traffic::Tile,
        Format::Flat | Format::Global if name.contains("_prefetch_") => return None,
        Format::Exp => Traffic::OtherExport,
        Format::Flat if stores => Traffic::FlatStore,
        Format::Flat => Traffic::FlatLoad,
        Format::Mubuf | Format::Mtbuf | Format::Mimg | Format::Vsample | Format::Global | Format::Scratch => match () {
            _ if opcode.operands.is_empty() && name.contains("_wb") && !name.contains("invl1") => Traffic::WriteBack,
            _ if opcode.operands.is_empty() => Traffic::Invalidate,
            _ if name.contains("_async_from_lds_") => Traffic::StoreFromLds,
            _ if stores => Traffic::VectorStore,
            _ if opcode.has(Trait::Ray) => Traffic::Ray,
            _ if opcode.operand(Field::Ssamp).is_some() || opcode.has(Trait::Msaa) => Traffic::Sample,
            _ if opcode.operands.iter().all(|operand| operand.access == Access::Read) => Traffic::LoadToLds,
            _ => Traffic::VectorLoad,
        },
        _ if name.starts_with("s_sendmsg") => Traffic::Message,
        _ if matches!(name, "s_barrier_signal_isfirst" | "s_get_barrier_state" | "s_barrier_leave") => Traffic::Message,
        _ => return None,
    })
}
