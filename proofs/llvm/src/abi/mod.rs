//! LLVM's calling conventions for AMDGPU: where arguments and results are, and what else a caller relies on.

mod call;
mod kernel;
mod metadata;
mod mode;
mod registers;
mod results;
mod scratch;

use std::collections::BTreeMap;

use waveproof_program::Descriptor;
use waveproof_prover::{Comparison, Program};
use waveproof_semantics::ir::{HwReg, Reg, Value};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Arch, Feature, Target};

pub(crate) use self::call::Signature;
pub(crate) use self::metadata::mismatch;
pub(crate) use self::mode::{Denormals, function_mode, mode_with_options};
pub(crate) use self::registers::split;
pub(crate) use self::scratch::give_to_kernel;
use crate::ll::{Attributes, Function, Module};
use crate::model::Inputs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Convention {
    Callable,
    /// `amdgpu_gfx`, for functions that shaders call.
    Graphics,
    Shader,
    PixelShader,
    Kernel,
}

impl Convention {
    /// The error is a convention that is not modelled.
    pub(crate) fn of(function: &Function<'_>) -> Result<Convention, String> {
        Convention::named(&function.prefix)
    }

    /// The one among the attributes of a function or a call.
    fn named(attributes: &Attributes<'_>) -> Result<Convention, String> {
        let is_convention =
            |name: &&str| name.ends_with("cc") || name.starts_with("amdgpu_") || name.starts_with("spir_");
        Ok(match attributes.0.iter().map(|&(name, _)| name).find(is_convention) {
            None | Some("ccc" | "fastcc" | "coldcc") => Convention::Callable,
            Some("amdgpu_gfx") => Convention::Graphics,
            Some("amdgpu_ps") => Convention::PixelShader,
            Some("amdgpu_cs" | "amdgpu_vs" | "amdgpu_gs" | "amdgpu_hs" | "amdgpu_es" | "amdgpu_ls") => {
                Convention::Shader
            }
            Some("amdgpu_kernel" | "spir_kernel") => Convention::Kernel,
            Some(other) => return Err(format!("the calling convention `{other}` is not modelled")),
        })
    }

    pub(crate) fn has_caller(self) -> bool {
        matches!(self, Convention::Callable | Convention::Graphics)
    }

    /// Whether a function of this convention must give a register back as it got it.
    pub(crate) fn saves(self, arch: Arch, reg: Reg) -> bool {
        match (self, reg) {
            _ if !self.has_caller() => false,
            (_, Reg::Sgpr(..4)) => arch.has(Feature::ScratchBuffer),
            (Convention::Graphics, Reg::Sgpr(code)) => matches!(code, 4..=29 | 32 | 33 | 64..=105),
            (_, Reg::Sgpr(code)) => matches!(code, 32..=39 | 48..=55 | 64..=71 | 80..=87 | 96..=105),
            (_, Reg::Vgpr(index @ Reg::FIRST_ACC..)) => arch.has(Feature::UnifiedAgprs) && index - Reg::FIRST_ACC >= 32,
            (_, Reg::Vgpr(index)) => index >= 40 && index % 16 >= 8,
            _ => false,
        }
    }

    pub(crate) fn is_shader(self) -> bool {
        matches!(self, Convention::Shader | Convention::PixelShader)
    }
}

/// Sets up a comparison for one function.
pub(crate) struct Interface<'a, 't> {
    pub(crate) comparison: &'a mut Comparison,
    pub(crate) function: &'a Function<'t>,
    pub(crate) convention: Convention,
    /// This lane's bit of EXEC on entry.
    pub(crate) active: Value,
    pub(crate) inputs: Inputs,
    /// What the two sides start with, where that can differ.
    pub(crate) entries: [State; 2],
    /// What has been assumed, in words.
    pub(crate) notes: Vec<String>,
    /// What the IR leaves in the registers of its result.
    pub(crate) returned: BTreeMap<Reg, Value>,
}

/// What a kernel's entry depends on besides its IR.
pub(crate) struct Launch<'a, 't> {
    pub(crate) descriptors: [Option<&'a Descriptor>; 2],
    /// What each side asks of the hardware in `COMPUTE_PGM_RSRC2`, if it says.
    pub(crate) requests: [Option<u32>; 2],
    /// Whether the first side is the IR itself.
    pub(crate) is_stated: bool,
    pub(crate) module: &'a Module<'t>,
    /// Whether the firmware preloads the arguments that a descriptor asks for.
    pub(crate) preloads: bool,
    pub(crate) programs: &'a [Program; 2],
    /// Whether `llc` was asked to reach scratch with instructions of its own, where it would use a buffer.
    pub(crate) has_flat_scratch: bool,
    /// The SGPRs that each side reads before it writes them.
    pub(crate) scalar_inputs: [Vec<Reg>; 2],
    pub(crate) triple: &'a str,
    /// How many low bits of some parameters are known to be 0.
    pub(crate) aligned: &'a BTreeMap<usize, u32>,
}

impl Launch<'_, '_> {
    /// Whether a kernel that has no descriptor starts with a buffer resource for scratch.
    fn gives_scratch_buffer(&self, target: Target) -> bool {
        let has_runtime = ["amdhsa", "mesa3d"].iter().any(|system| self.triple.contains(system));
        has_runtime && target.arch().has(Feature::ScratchBuffer) && !self.has_flat_scratch
    }
}

/// The hardware register that has the number of the wave's cluster, which is 0 outside one.
const CLUSTER_STATUS: HwReg = HwReg::Numbered(28);

impl<'t> Interface<'_, 't> {
    /// Gives the function its arguments, and takes its own stack out of the comparison.
    pub(crate) fn enter(&mut self, launch: &Launch<'_, 't>) -> Result<(), String> {
        if let Some(what) = &self.function.unknown {
            return Err(what.clone());
        }
        let target = self.comparison.target;
        scratch::check(target, self.convention, launch)?;
        self.give_stack(launch);
        if target.arch().has(Feature::Clusters) {
            let zero = self.comparison.graph.int(32, 0);
            self.comparison.entry.set(Reg::Hw(CLUSTER_STATUS), zero);
            self.notes.push("the workgroup is in no cluster".into());
        }
        match self.convention {
            Convention::Kernel => self.launch(launch),
            _ => self.pass_arguments(launch),
        }
    }
}
