//! The intrinsics for images and interpolation. Each is one instruction, whose result is an unknown function.

use waveproof_semantics::ir::{Op, Reg, Value};
use waveproof_semantics::isa::Field;

use super::buffers::set_coherence;
use super::instructions::{Operands, dwords_of};
use super::intrinsics::{Intrinsic, Meaning};
use super::{Evaluator, Result, Scalar};
use crate::abi::Convention;
use crate::ll::Ty;
use crate::ll::tree::{Call, Callee};
use crate::logic::Logic;

/// How an intrinsic's name ends, what the assembler calls that shape, and in how many directions it has a gradient.
type Shape = (&'static str, &'static str, usize);
const SHAPES: [Shape; 8] = [
    ("1d", "1D", 1),
    ("2d", "2D", 2),
    ("3d", "3D", 3),
    ("cube", "CUBE", 2),
    ("1darray", "1D_ARRAY", 1),
    ("2darray", "2D_ARRAY", 2),
    ("2dmsaa", "2D_MSAA", 2),
    ("2darraymsaa", "2D_MSAA_ARRAY", 2),
];

/// Words in the names of intrinsics whose result depends on which other lanes run.
const ACROSS: [&str; 8] = ["dpp", "swizzle", "permute", "lane", "ballot", "amdgcn.icmp", "amdgcn.fcmp", "wave."];

impl Evaluator<'_, '_> {
    pub(super) fn graphics(&mut self, it: &Intrinsic<'_>, whole: &str) -> Meaning {
        let name = it.name.strip_prefix("amdgcn.").filter(|_| self.setting.is_stated)?;
        let found = match (name, it.values.len()) {
            // The lanes that are here keep their values, and every lane computes its own anyway.
            ("wqm" | "softwqm", 1) => return Some(self.in_whole_quads().map(|_| it.values[0].clone())),
            ("lds.param.load", 3) => self.parameter(it),
            ("interp.inreg", 3) if let Some(step @ ("p10" | "p2")) = whole.strip_prefix("amdgcn.interp.inreg.") => {
                self.in_whole_quads().and_then(|operands| {
                    self.vector_from(operands, &format!("v_interp_{step}_f32"), &it.values, &it.result, "")
                })
            }
            _ => {
                let (operation, shape) = name.strip_prefix("image.")?.rsplit_once('.')?;
                self.image(it, operation, *SHAPES.iter().find(|row| row.0 == shape)?)
            }
        };
        // LLVM may pick another instruction that gives the same, and nothing here knows that it does.
        self.doubt_always(format!("`llvm.{}`", it.name));
        Some(found)
    }

    /// The state of an instruction that the lanes here run. In a pixel shader, the others of their quads help.
    fn in_whole_quads(&mut self) -> Result<Operands> {
        // What looks at other lanes would see the helpers too, and is evaluated without them.
        let looks_around = |call: &Call<'_>| match call.callee {
            Callee::Intrinsic(name) => ACROSS.iter().any(|word| name.contains(word)),
            _ => true,
        };
        if self.outer.body.calls().any(looks_around) {
            return Err("whole quads beside a call, or beside a read of other lanes".into());
        }
        let (mut operands, enabled, me) = (self.operands(), self.enabled(), self.g.lane_id());
        // Helpers must have computed the operands. They need not run the instruction itself.
        if Convention::of(self.outer) == Ok(Convention::PixelShader) && self.pick("helpers", 0, 2) == 1 {
            let quad = [0, 1, 2, 3].map(|flip| {
                let lane = self.g.with(Op::Xor, me, flip);
                self.g.shuffle(enabled, lane)
            });
            let helps = self.g.any(quad);
            let exec = self.g.ballot(helps);
            operands.set_mask(self.g, [Reg::EXEC_LO, Reg::EXEC_HI], exec);
        }
        Ok(operands)
    }

    /// The arguments are a channel, an attribute and M0.
    fn parameter(&mut self, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (channel, attribute) = (self.immediate(it, 0)? as usize, self.immediate(it, 1)?);
        let channel = "xyzw".chars().nth(channel).filter(|_| it.types[2] == Ty::Int(32)).ok_or("such a parameter")?;
        let (m0, mut operands) = (self.uniform(it.values[2][0]), self.operands());
        operands.state.set(Reg::m0(self.target.arch()), m0);
        let instruction = self.assembled(&format!("lds_param_load v0, attr{attribute}.{channel}"))?;
        let dwords = self.execute(instruction, operands, &[Reg::Vgpr(0)])?;
        self.unpacked(&dwords, &it.result)
    }

    /// Some scalars in registers. Half a register that is left may hold anything, so it keeps what came with the value.
    fn packed(&mut self, values: &[Vec<Scalar>]) -> Vec<Value> {
        let mut scalars = values.concat();
        let odd = (scalars.iter().map(|it| self.g.width(it.bits)).sum::<u32>() % 32 == 16).then(|| scalars.pop());
        let last = odd.flatten().map(|last| match (self.g.node(last.bits).op, self.g.node(last.bits).args()) {
            (Op::Extract(0), &[whole]) if self.g.width(whole) == 32 => whole,
            _ => self.g.zext(last.bits, 32),
        });
        self.dwords(&scalars).into_iter().chain(last).collect()
    }

    /// The arguments are any data, a mask of channels unless it is atomic, the address, the resource, any sampler with
    /// a flag, what to do on a failure, and the coherence bits.
    fn image(&mut self, it: &Intrinsic<'_>, operation: &str, (_, shape, axes): Shape) -> Result<Vec<Scalar>> {
        let (unknown, is_atomic) = (format!("such an `llvm.{}`", it.name), operation.starts_with("atomic."));
        let has = |word: &&str| operation.split('.').any(|part| part == *word);
        let sent = usize::from(is_atomic || has(&"store")) + usize::from(has(&"cmpswap"));
        let (has_sampler, count) = (["sample", "gather4", "getlod"].iter().any(has), it.values.len());
        // An offset, a bias and a value to compare with have a register each. Then come two gradients, and the place.
        let (first, extras) = (sent + usize::from(!is_atomic), ["o", "b", "c"].into_iter().filter(has).count());
        let gradient = if ["d", "cd"].iter().any(has) { axes } else { 0 };
        let (place, resource) = (first + extras + 2 * gradient, count.saturating_sub(if has_sampler { 5 } else { 3 }));
        let ty = if sent == 0 { &it.result } else { &it.types[0] };
        let is_known = |ty: &Ty| matches!(ty.element().width(), 16 | 32 | 64);
        if resource <= place
            || self.immediate(it, count - 2)? != 0
            || !is_known(ty)
            || !it.types[..resource].iter().all(is_known)
        {
            return Err(unknown);
        }
        let channels = if is_atomic { (1 << (dwords_of(ty) * sent).min(4)) - 1 } else { self.immediate(it, sent)? };
        let (d16, a16) = (!is_atomic && ty.element().width() == 16, it.types[place].width() == 16);
        let given = if has(&"gather4") || has(&"msaa") { 4 } else { channels.count_ones() as usize };
        let has_level = ["l", "lz", "d", "cd"].iter().any(has);
        let mut operands = if has_sampler && !has_level { self.in_whole_quads()? } else { self.operands() };
        let mut data = self.packed(&it.values[..sent]);
        data.resize(given.div_ceil(1 + usize::from(d16)), self.g.int(32, 0));
        let (data, results) = operands.put('v', &data);
        let (singles, slopes) = it.values[first..place].split_at(extras);
        let groups = singles.chunks(1).chain(slopes.chunks(axes)).chain([&it.values[place..resource]]);
        let address = Vec::from_iter(groups.flat_map(|group| self.packed(group)));
        let (range, registers) = operands.put('v', &address);
        // The newer formats list four or five registers, of which the last begins all that are left.
        let listed = |most: usize| {
            let numbers =
                registers.iter().filter_map(|reg| if let Reg::Vgpr(number) = reg { Some(number) } else { None });
            let (mut names, rest) =
                (Vec::from_iter(numbers.clone().take(most).map(|it| format!("v{it}"))), numbers.skip(most - 1));
            if let [first, .., last] = Vec::from_iter(rest)[..] {
                names[most - 1] = format!("v[{first}:{last}]");
            }
            format!("[{}]", names.join(", "))
        };
        let mut descriptors = String::new();
        for descriptor in &it.values[resource..=resource + usize::from(has_sampler)] {
            let dwords = self.dwords(descriptor);
            descriptors += &format!(", {}", operands.put('s', &dwords).0);
        }
        let g16 = if gradient > 0 && it.types[place - 1].width() == 16 { "_g16" } else { "" };
        let mnemonic = operation.replace("getresinfo", "get.resinfo").replace("getlod", "get.lod").replace('.', "_");
        let flags = [(a16, " a16"), (d16, " d16")].map(|(is_set, flag)| if is_set { flag } else { "" }).concat();
        let text = |address| {
            format!(
                "image_{mnemonic}{g16} {data}, {address}{descriptors} dmask:{channels} dim:SQ_RSRC_IMG_{shape}{flags}"
            )
        };
        let mut forms = [range, listed(5), listed(4)].into_iter().map(|address| self.assembled(&text(address)));
        let mut instruction = forms.find_map(Result::ok).ok_or(&unknown)?;
        let is_unnormalised = !has_sampler || self.immediate(it, resource + 2)? != 0;
        let is_set = instruction.field(Field::Unorm).is_none() || instruction.set(Field::Unorm, is_unnormalised.into());
        if !is_set || !set_coherence(&mut instruction, self.immediate(it, count - 1)? as u32, is_atomic) {
            return Err(unknown);
        }
        self.expose_memory();
        self.model.has_effects |= sent > 0;
        self.model.shares_memory |= is_atomic;
        let mut dwords = self.execute(instruction, operands, &results)?;
        if it.result == Ty::Void {
            return Ok(Vec::new());
        }
        // Elements beyond the chosen channels have no value.
        dwords.resize(dwords.len().max(dwords_of(&it.result)), self.g.int(32, 0));
        let mut scalars = self.unpacked(&dwords, &it.result)?;
        scalars.iter_mut().skip(given).for_each(|scalar| scalar.undef = self.g.like(scalar.bits, u128::MAX));
        Ok(scalars)
    }
}
