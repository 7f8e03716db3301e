//! The intrinsics that LLVM defines as direct access to one instruction. Their meaning is the manual's for it.

use waveproof_encoding::codec;
use waveproof_semantics::ir::{Graph, Op, Reg, Value};
use waveproof_semantics::isa::{Field, Instruction};
use waveproof_semantics::lift::State;

use super::intrinsics::{Intrinsic, Meaning};
use super::{Evaluator, Result, Scalar};
use crate::abi::Convention;
use crate::ll::Ty;
use crate::logic::Logic;

/// Each intrinsic, after `llvm.amdgcn.`, and the instruction that takes its operands in order. `?` is the suffix for
/// the type of the first. With a `+`, a last `i1` says whether to clamp.
const TABLE: &str = "
    rcp v_rcp_? rsq v_rsq_? sqrt v_sqrt_? sin v_sin_? cos v_cos_? exp2 v_exp_? log v_log_? fract v_fract_?
    frexp.mant v_frexp_mant_? ldexp v_ldexp_? fmed3 v_med3_? div.fixup v_div_fixup_? trig.preop v_trig_preop_?
    fmul.legacy v_mul_legacy_f32 fma.legacy v_fma_legacy_f32 cubeid v_cubeid_f32 cubema v_cubema_f32
    cubesc v_cubesc_f32 cubetc v_cubetc_f32 cvt.pkrtz v_cvt_pkrtz_f16_f32 cvt.pknorm.i16 v_cvt_pknorm_i16_f32
    cvt.pknorm.u16 v_cvt_pknorm_u16_f32 cvt.pk.i16 v_cvt_pk_i16_i32 cvt.pk.u16 v_cvt_pk_u16_u32
    cvt.pk.u8.f32 v_cvt_pk_u8_f32 mul.u24 v_mul_u32_u24 mul.i24 v_mul_i32_i24 mulhi.u24 v_mul_hi_u32_u24
    mulhi.i24 v_mul_hi_i32_i24 alignbyte v_alignbyte_b32 perm v_perm_b32 lerp v_lerp_u8 sad.u8 v_sad_u8
    sad.hi.u8 v_sad_hi_u8 sad.u16 v_sad_u16 msad.u8 v_msad_u8 qsad.pk.u16.u8 v_qsad_pk_u16_u8
    mqsad.pk.u16.u8 v_mqsad_pk_u16_u8 mqsad.u32.u8 v_mqsad_u32_u8 sffbh v_ffbh_i32 ubfe v_bfe_u32 sbfe v_bfe_i32
    udot2 v_dot2_u32_u16+ sdot2 v_dot2_i32_i16+ udot4 v_dot4_u32_u8+ sdot4 v_dot4_i32_i8+ udot8 v_dot8_u32_u4+
    sdot8 v_dot8_i32_i4+ fdot2 v_dot2_f32_f16+ permlane64 v_permlane64_b32";

/// An instruction in the making: the state that it starts from, and the registers that are still free.
pub(super) struct Operands {
    pub(super) state: State,
    next: [u16; 2],
}

impl Operands {
    pub(super) fn set_mask(&mut self, g: &mut Graph, halves: [Reg; 2], mask: Value) {
        for (reg, low) in halves.into_iter().zip((0..g.width(mask)).step_by(32)) {
            self.state.set(reg, g.extract(mask, low, 32));
        }
    }

    /// Gives some dwords registers of a file, `v` or `s`, and gives the name of those.
    pub(super) fn put(&mut self, file: char, dwords: &[Value]) -> (String, Vec<Reg>) {
        let next = &mut self.next[usize::from(file == 's')];
        let (first, count) = (*next, dwords.len() as u16);
        *next += count.next_multiple_of(4);
        let reg = |index: u16| if file == 's' { Reg::Sgpr(index.min(100) as u8) } else { Reg::Vgpr(index.min(255)) };
        let registers = Vec::from_iter((first..first + count).map(reg));
        registers.iter().zip(dwords).for_each(|(&reg, &value)| self.state.set(reg, value));
        (
            if count == 1 { format!("{file}{first}") } else { format!("{file}[{first}:{}]", first + count.max(1) - 1) },
            registers,
        )
    }
}

/// How many dwords a value takes, with its elements packed.
pub(super) fn dwords_of(ty: &Ty) -> usize {
    (ty.element().width() as usize * ty.count() as usize).div_ceil(32)
}

impl Evaluator<'_, '_> {
    /// The state of an instruction that the lanes here run.
    pub(super) fn operands(&mut self) -> Operands {
        let (state, enabled) = (self.entry.clone(), self.enabled());
        let exec = self.g.ballot(enabled);
        let mut operands = Operands { state, next: [0; 2] };
        operands.set_mask(self.g, [Reg::EXEC_LO, Reg::EXEC_HI], exec);
        operands
    }

    pub(super) fn dwords(&mut self, scalars: &[Scalar]) -> Vec<Value> {
        let bits = Vec::from_iter(scalars.iter().map(|scalar| scalar.bits));
        let count = bits.first().map_or(0, |&first| self.g.width(first) * bits.len() as u32).div_ceil(32);
        (0..count).map(|index| self.g.bits_of(&bits, 32 * index, 32)).collect()
    }

    pub(super) fn assembled(&self, text: &str) -> Result<Instruction> {
        codec(self.target).parse(text).map_err(|_| format!("`{}` on this chip", text.split(' ').next().unwrap_or(text)))
    }

    /// Runs an instruction, and gives what it leaves in some registers in the lanes that are here.
    pub(super) fn execute(
        &mut self,
        instruction: Instruction,
        operands: Operands,
        results: &[Reg],
    ) -> Result<Vec<Value>> {
        let (semantics, reached, enabled) =
            (waveproof_snapshots::semantics(self.target.arch()), self.is_reached(), self.enabled());
        let after = self.behaviour.execute(self.g, (semantics, instruction), operands.state, reached)?;
        let result = |&reg: &Reg| {
            let value = after.get(self.g, reg);
            self.g.assuming(enabled, value)
        };
        Ok(results.iter().map(result).collect())
    }

    /// A value of a scalar or vector type, from its dwords.
    pub(super) fn unpacked(&mut self, dwords: &[Value], ty: &Ty) -> Result<Vec<Scalar>> {
        let (element, width) = (ty.element(), ty.element().width());
        if dwords.len() < dwords_of(ty) || !(1..=128).contains(&width) {
            return Err(format!("an intrinsic that gives `{ty}`"));
        }
        let bits = Vec::from_iter((0..ty.count() as u32).map(|index| self.g.bits_of(dwords, index * width, width)));
        Ok(bits.into_iter().map(|bits| Scalar::typed(self.g, bits, element)).collect())
    }

    /// An instruction with a result in VGPRs, with these operands in VGPRs, and with some text at its end.
    fn vector(&mut self, mnemonic: &str, sources: &[Vec<Scalar>], ty: &Ty, more: &str) -> Result<Vec<Scalar>> {
        let operands = self.operands();
        self.vector_from(operands, mnemonic, sources, ty, more)
    }

    pub(super) fn vector_from(
        &mut self,
        mut operands: Operands,
        mnemonic: &str,
        sources: &[Vec<Scalar>],
        ty: &Ty,
        more: &str,
    ) -> Result<Vec<Scalar>> {
        let zero = self.g.int(32, 0);
        let (mut text, results) = operands.put('v', &vec![zero; dwords_of(ty)]);
        for source in sources {
            let dwords = self.dwords(source);
            text += &format!(", {}", operands.put('v', &dwords).0);
        }
        let dwords = self.execute(self.assembled(&format!("{mnemonic} {text}{more}"))?, operands, &results)?;
        let scalars = self.unpacked(&dwords, ty)?;
        Ok(self.computed(scalars))
    }

    pub(super) fn as_instruction(&mut self, it: &Intrinsic<'_>, whole: &str) -> Meaning {
        let (name, whole, unknown) =
            (it.name.strip_prefix("amdgcn.")?, whole.strip_prefix("amdgcn.")?, format!("`llvm.{}`", it.name));
        let words = Vec::from_iter(TABLE.split_whitespace());
        let listed = words.chunks(2).find(|row| row[0] == name || row[0] == whole).map(|row| row[1]);
        let suffix = it
            .types
            .first()
            .and_then(Ty::format)
            .map(|format| format!("{format:?}").to_lowercase())
            .unwrap_or_default();
        let found = match (name, it.values.len()) {
            ("s.barrier", 0) => self.barrier(),
            ("s.sendmsg", 2) if it.types[1] == Ty::Int(32) => self.message(it),
            ("permlane64", 1) if self.g.wave().lanes() == 32 => Ok(it.values[0].clone()),
            ("update.dpp", 6) | ("mov.dpp", 5) | ("mov.dpp8" | "ds.swizzle" | "ds.bpermute" | "ds.permute", 2) => {
                self.move_across(name, it)
            }
            ("permlane16" | "permlanex16", 6) => self.move_across(name, it),
            ("div.scale", 3) => self.scale_for_division(it, &suffix),
            ("div.fmas", 4) => {
                let (mut operands, enabled) = (self.operands(), self.enabled());
                let is_scaled = self.g.and(enabled, it.values[3][0].bits);
                let mask = self.g.ballot(is_scaled);
                operands.set_mask(self.g, [Reg::VCC_LO, Reg::VCC_HI], mask);
                self.vector_from(operands, &format!("v_div_fmas_{suffix}"), &it.values[..3], &it.result, "")
            }
            ("frexp.exp", 1) => {
                let result = if it.result == Ty::Int(16) { "i16" } else { "i32" };
                self.vector(&format!("v_frexp_exp_{result}_{suffix}"), &it.values, &it.result, "")
            }
            (_, 6) if name.starts_with("mfma.") => {
                (3..6).map(|at| self.immediate(it, at)).collect::<Result<Vec<_>>>().and_then(|fields| {
                    let more = ["cbsz", "abid", "blgp"]
                        .iter()
                        .zip(fields)
                        .filter(|it| it.1 != 0)
                        .map(|(name, value)| format!(" {name}:{value}"));
                    self.vector(
                        &format!("v_{}", whole.replace('.', "_")),
                        &it.values[..3],
                        &it.result,
                        &String::from_iter(more),
                    )
                })
            }
            (_, 3) if name.starts_with("wmma.") => {
                let parts = Vec::from_iter(whole.split('.').take(4));
                self.vector(&format!("v_{}", parts.join("_")), &it.values, &it.result, "")
            }
            // Each factor comes after a flag that says whether it is signed.
            (_, 6) if name.starts_with("wmma.i32.") || name.starts_with("sudot") => {
                [0, 2, 5].map(|at| self.immediate(it, at)).into_iter().collect::<Result<Vec<_>>>().and_then(|flags| {
                    let mnemonic = match name {
                        "sudot4" => "v_dot4_i32_iu8".into(),
                        "sudot8" => "v_dot8_i32_iu4".into(),
                        _ => format!("v_{}", Vec::from_iter(whole.split('.').take(4)).join("_")),
                    };
                    let more =
                        format!(" neg_lo:[{},{},0]{}", flags[0], flags[1], if flags[2] != 0 { " clamp" } else { "" });
                    self.vector(&mnemonic, &[1, 3, 4].map(|at| it.values[at].clone()), &it.result, &more)
                })
            }
            _ if let Some(mnemonic) = listed?.strip_suffix('+') => self.immediate(it, 3).and_then(|clamp| {
                self.vector(mnemonic, &it.values[..3], &it.result, if clamp != 0 { " clamp" } else { "" })
            }),
            // Only the low half of a wider product would be this instruction's.
            _ if name.starts_with("mul.") && it.result != Ty::Int(32) => return None,
            _ => self.vector(&listed?.replace('?', &suffix), &it.values, &it.result, ""),
        };
        if found.is_err() && !self.setting.is_stated && !name.starts_with("s.") {
            return None;
        }
        self.pass(&it.values, &unknown);
        if let ("ubfe" | "sbfe", [value, offset, width]) = (name, &it.values.concat()[..]) {
            let size = self.g.width(value.bits).into();
            let within = [offset, width].map(|field| self.g.with(Op::Ult, field.bits, size));
            let within = self.g.all(within);
            let beyond = self.g.not(within);
            self.doubt(beyond, format!("a field outside its register in {unknown}"));
        } else if it.types.iter().any(|ty| ty.format().is_some()) && (listed.is_some() || name.starts_with("div."))
            || name.contains("mfma")
            || name.contains("wmma")
        {
            // LLVM folds these with constants, and with the operations around them.
            self.doubt_always(unknown);
        }
        Some(found)
    }

    /// The numerator or the denominator, scaled, and whether the quotient must be scaled back.
    fn scale_for_division(&mut self, it: &Intrinsic<'_>, suffix: &str) -> Result<Vec<Scalar>> {
        let (chosen, mut operands, zero) =
            (usize::from(self.immediate(it, 2)? == 0), self.operands(), self.g.int(32, 0));
        let (mut text, mut results) = operands.put('v', &vec![zero; dwords_of(&it.types[0])]);
        let (name, mask) = operands.put('s', &vec![zero; self.g.wave().lanes() as usize / 32]);
        text += &format!(", {name}");
        for at in [chosen, 1, 0] {
            let dwords = self.dwords(&it.values[at]);
            text += &format!(", {}", operands.put('v', &dwords).0);
        }
        let count = results.len();
        results.extend(mask);
        let dwords = self.execute(self.assembled(&format!("v_div_scale_{suffix} {text}"))?, operands, &results)?;
        let (scaled, mask) = (self.unpacked(&dwords[..count], &it.types[0])?, self.g.join(&dwords[count..]));
        let (mut all, flag) = (self.computed(scaled), self.g.lane_bit(mask));
        all.push(Scalar::new(self.g, flag));
        Ok(all)
    }

    /// A move from other lanes, a dword at a time. What it reads from a lane that is not here has no value.
    fn move_across(&mut self, name: &str, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let constant = |at: usize| self.immediate(it, at).map(|bits| bits as u32);
        let fields =
            |first: usize| [Field::DppCtrl, Field::RowMask, Field::BankMask, Field::BoundCtrl].into_iter().zip(first..);
        let dpp =
            |first: usize| fields(first).map(|(field, at)| Ok((field, constant(at)?))).collect::<Result<Vec<_>>>();
        let plain = "v_mov_b32_dpp v0, v4 quad_perm:[0,1,2,3] row_mask:0xf bank_mask:0xf".to_owned();
        // The arguments that go into v0, v4 and v8.
        let (text, settings, sources) = match name {
            "update.dpp" => (plain, dpp(2)?, vec![0, 1]),
            "mov.dpp" => (plain, dpp(1)?, vec![0, 0]),
            "mov.dpp8" => {
                let lanes = constant(1)?;
                let lanes = Vec::from_iter((0..8).map(|lane| (lanes >> (3 * lane) & 7).to_string()));
                (format!("v_mov_b32_dpp v0, v4 dpp8:[{}]", lanes.join(",")), Vec::new(), vec![0, 0])
            }
            "ds.swizzle" => (format!("ds_swizzle_b32 v0, v4 offset:{}", constant(1)? & 0xffff), Vec::new(), vec![0, 0]),
            "ds.bpermute" | "ds.permute" => {
                (format!("{}_b32 v0, v4, v8", name.replace('.', "_")), Vec::new(), vec![1, 0, 1])
            }
            _ => (
                format!("v_{name}_b32 v0, v4, s0, s4 op_sel:[{},{}]", constant(4)?, constant(5)?),
                Vec::new(),
                vec![0, 1],
            ),
        };
        let (mut instruction, mut dwords) = (self.assembled(&text)?, Vec::new());
        if !settings.into_iter().all(|(field, value)| instruction.set(field, value))
            || codec(self.target).check(&instruction).is_err()
        {
            return Err(format!("such an `llvm.{}` on this chip", it.name));
        }
        let is_permlane = name.starts_with("permlane");
        if is_permlane && self.immediate(it, 4)? != 0 {
            if self.memory.in_loop {
                return Err("a read of inactive lanes in or after a loop".into());
            }
            self.doubt_always("a value from a lane that is not active");
        }
        let sources = Vec::from_iter(sources.into_iter().map(|at| self.dwords(&it.values[at])));
        let selectors = Vec::from_iter((2..4).filter(|_| is_permlane).map(|at| self.uniform(it.values[at][0])));
        if sources.iter().any(|source| source.len() != dwords_of(&it.result))
            || selectors.iter().any(|&it| self.g.width(it) != 32)
        {
            return Err(format!("such an `llvm.{}`", it.name));
        }
        for index in 0..dwords_of(&it.result) {
            let mut operands = self.operands();
            sources.iter().for_each(|source| _ = operands.put('v', &source[index..=index]));
            selectors.iter().for_each(|&selector| _ = operands.put('s', &[selector]));
            dwords.extend(self.execute(instruction, operands, &[Reg::Vgpr(0)])?);
        }
        self.unpacked(&dwords, &it.result)
    }

    /// A workgroup of one wave has nobody to wait for, so the code may leave the barrier out.
    fn barrier(&mut self) -> Result<Vec<Scalar>> {
        let sizes = self.outer.attributes.text("amdgpu-flat-work-group-size");
        let most = sizes.and_then(|text| text.rsplit(',').next()?.trim().parse::<u32>().ok());
        // Unless they say otherwise, only compute shaders and kernels have larger workgroups.
        let is_graphics =
            Convention::of(self.outer).is_ok_and(Convention::is_shader) && !self.outer.prefix.has("amdgpu_cs");
        let is_alone = most.map_or(is_graphics, |most| most <= self.g.wave().lanes());
        if is_alone && !self.setting.has("s_barrier") {
            self.model.shares_memory = true;
            return Ok(Vec::new());
        }
        self.expose_memory();
        let is_split = codec(self.target).isa().named("s_barrier_signal").next().is_some();
        for text in if is_split { &["s_barrier_signal -1", "s_barrier_wait -1"][..] } else { &["s_barrier"] } {
            let operands = self.operands();
            self.execute(self.assembled(text)?, operands, &[])?;
        }
        Ok(Vec::new())
    }

    fn message(&mut self, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (number, m0, mut operands) = (self.immediate(it, 0)?, self.uniform(it.values[1][0]), self.operands());
        operands.state.set(Reg::m0(self.target.arch()), m0);
        self.expose_memory();
        self.model.has_effects = true;
        self.execute(self.assembled(&format!("s_sendmsg {number}"))?, operands, &[]).map(|_| Vec::new())
    }
}
