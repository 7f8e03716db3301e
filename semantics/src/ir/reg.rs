//! The pieces of a wave's state.

use super::{Space, Type};
use crate::{Arch, Feature, Target, WaveSize};

/// One piece of state that an instruction can read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reg {
    /// A scalar register by its operand code, 0 to 127. VCC, the trap temporaries, M0 and EXEC are among them.
    Sgpr(u8),
    /// A vector register. 256 to 511 are the accumulation registers of the chips that have them.
    Vgpr(u16),
    /// The scalar condition code.
    Scc,
    /// The MODE register.
    Mode,
    /// The address of the instruction that runs next.
    Pc,
    /// Other state of the wave, one dword each.
    #[doc(hidden)]
    Hw(HwReg),
    /// An address space.
    #[doc(hidden)]
    Memory(Space),
}

/// State that no operand code writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum HwReg {
    /// The high half of the flat addresses that reach LDS.
    SharedAperture,
    /// The high half of the flat addresses that reach scratch.
    PrivateAperture,
    /// 1 if no other wave of the workgroup has signalled the barrier yet. The scheduler provides it.
    FirstAtBarrier,
    /// A hardware register other than MODE, by the number that `s_getreg_b32` takes.
    Numbered(u8),
    /// A dword of the buffer resource that reaches the wave's own scratch. The launch provides it.
    ScratchBuffer(u8),
    /// A dword of what `flat_scratch` must hold to reach the same.
    ScratchBase(u8),
}

impl Reg {
    /// The low half of VCC.
    pub const VCC_LO: Reg = Reg::Sgpr(106);
    /// The high half of VCC.
    pub const VCC_HI: Reg = Reg::Sgpr(107);
    /// The low half of EXEC.
    pub const EXEC_LO: Reg = Reg::Sgpr(126);
    /// The high half of EXEC.
    pub const EXEC_HI: Reg = Reg::Sgpr(127);
    /// The index of `a0` among the vector registers.
    pub const FIRST_ACC: u16 = 256;

    /// The registers that a name such as `v1`, `s[2:3]` or `vcc` covers, lowest first.
    pub fn named(name: &str, target: Target) -> Option<Vec<Reg>> {
        let (name, arch) = (name.to_ascii_lowercase(), target.arch());
        let halves = if target.wave() == WaveSize::W32 { 1 } else { 2 };
        match name.as_str() {
            "vcc" => return Some([Reg::VCC_LO, Reg::VCC_HI][..halves].to_vec()),
            "exec" => return Some([Reg::EXEC_LO, Reg::EXEC_HI][..halves].to_vec()),
            "null" => return None,
            _ => {}
        }
        let scalars = || (0..128).map(Reg::Sgpr).chain([Reg::Scc, Reg::Mode]);
        let one = |name: &str| match (name.get(..1)?, name.get(1..)?.parse::<u16>()) {
            ("v", Ok(index)) if index < if arch.has(Feature::VgprBanks) { 1024 } else { 256 } => Some(Reg::Vgpr(index)),
            ("a", Ok(index @ ..256)) if arch.has(Feature::Agprs) => Some(Reg::Vgpr(Reg::FIRST_ACC + index)),
            _ => scalars().find(|reg| reg.name(arch) == name),
        };
        let Some((file, range)) = name.strip_suffix(']').and_then(|name| name.split_once('[')) else {
            return Some(vec![one(&name)?]);
        };
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        let known = matches!(file, "v" | "s" | "a" | "ttmp") && first <= last;
        known.then(|| (first..=last).map(|index| one(&format!("{file}{index}"))).collect())?
    }

    /// M0, whose code differs between the families.
    pub fn m0(arch: Arch) -> Reg {
        Reg::Sgpr(arch.row().m0)
    }

    /// The two halves of `flat_scratch`, on the chips whose kernels set it up.
    pub fn flat_scratch(arch: Arch) -> [Reg; 2] {
        match arch.has(Feature::ScratchBaseRegisters) {
            true => [102, 103].map(Reg::Sgpr),
            false => [20, 21].map(|number| Reg::Hw(HwReg::Numbered(number))),
        }
    }

    /// A trap temporary, 0 to 15.
    pub fn ttmp(index: u8) -> Reg {
        Reg::Sgpr(108 + index)
    }

    /// Whether only a trap handler can write it.
    pub(crate) fn is_trap_temporary(self) -> bool {
        (Reg::ttmp(0)..=Reg::ttmp(15)).contains(&self)
    }

    /// The type of the value that it holds.
    #[doc(hidden)]
    pub fn ty(self) -> Type {
        match self {
            Reg::Scc => Type::BOOL,
            Reg::Pc => Type::B64,
            Reg::Memory(_) => Type::Memory,
            Reg::Sgpr(_) | Reg::Vgpr(_) | Reg::Mode | Reg::Hw(_) => Type::B32,
        }
    }

    /// Its name in assembly, or a name in the same style.
    pub fn name(self, arch: Arch) -> String {
        let name = match self {
            _ if self == Reg::m0(arch) => "m0",
            Reg::Sgpr(102) if arch.has(Feature::ScratchBaseRegisters) => "flat_scratch_lo",
            Reg::Sgpr(103) if arch.has(Feature::ScratchBaseRegisters) => "flat_scratch_hi",
            Reg::Sgpr(104) if arch.has(Feature::ScratchBaseRegisters) => "xnack_mask_lo",
            Reg::Sgpr(105) if arch.has(Feature::ScratchBaseRegisters) => "xnack_mask_hi",
            Reg::VCC_LO => "vcc_lo",
            Reg::VCC_HI => "vcc_hi",
            Reg::EXEC_LO => "exec_lo",
            Reg::EXEC_HI => "exec_hi",
            Reg::Sgpr(code @ 108..=123) => return format!("ttmp{}", code - 108),
            Reg::Sgpr(124 | 125) => "null",
            Reg::Sgpr(code) => return format!("s{code}"),
            Reg::Vgpr(index @ Reg::FIRST_ACC..) if !arch.has(Feature::VgprBanks) => {
                return format!("a{}", index - Reg::FIRST_ACC);
            }
            Reg::Vgpr(index) => return format!("v{index}"),
            Reg::Scc => "scc",
            Reg::Mode => "mode",
            Reg::Pc => "pc",
            Reg::Hw(HwReg::SharedAperture) => "shared_aperture",
            Reg::Hw(HwReg::PrivateAperture) => "private_aperture",
            Reg::Hw(HwReg::FirstAtBarrier) => "first_at_barrier",
            Reg::Hw(HwReg::Numbered(id)) => return format!("hwreg{id}"),
            Reg::Hw(HwReg::ScratchBuffer(dword)) => return format!("scratch_buffer{dword}"),
            Reg::Hw(HwReg::ScratchBase(dword)) => return format!("scratch_base{dword}"),
            Reg::Memory(space) => space.name(),
        };
        name.to_owned()
    }
}
