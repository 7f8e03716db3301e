//! Finds the meaning of an intrinsic by its name.

use waveproof_semantics::ir::Type;

use super::floats::float_operands;
use super::values::in_classes;
use super::{Evaluator, Holds, Nan, Result, Scalar};
use crate::ll::tree::{Call, Operand, WrittenType};
use crate::ll::{Attributes, Ty};
use crate::logic::Logic;

/// Intrinsics that have no bearing on values.
const IGNORED: [&str; 18] = [
    "dbg.",
    "lifetime.",
    "experimental.noalias.scope.decl",
    "donothing",
    "sideeffect",
    "amdgcn.sched.",
    "amdgcn.s.wait",
    "amdgcn.wave.barrier",
    "amdgcn.iglp.opt",
    "amdgcn.s.nop",
    "amdgcn.s.sleep",
    "amdgcn.s.setprio",
    "amdgcn.s.incperflevel",
    "amdgcn.s.decperflevel",
    "amdgcn.s.prefetch",
    "prefetch",
    "fake.use",
    "invariant.end",
];

/// Words in the names of intrinsics after which a lane may not go on.
const ENDING: [&str; 8] = ["trap", "endpgm", "kill", "demote", "halt", "chain", "unreachable", "sendmsg"];

/// Beginnings of intrinsics that touch no memory and have one result for each input. Their values are not modelled.
const TOTAL: &str = "amdgcn.bitop3 amdgcn.udot amdgcn.sdot amdgcn.sudot amdgcn.cvt.pk. amdgcn.workitem.id.
    amdgcn.workgroup.id. amdgcn.dispatch. amdgcn.implicitarg.ptr amdgcn.queue.ptr amdgcn.kernarg.segment.ptr";

/// Beginnings of intrinsics that touch no memory and do float arithmetic, to a precision that is not modelled.
const ARITHMETIC: &str = "sin cos tan exp exp2 exp10 log log2 log10 pow powi fptrunc.round amdgcn.rcp amdgcn.rsq
    amdgcn.fma amdgcn.fmad amdgcn.fmul amdgcn.fdiv amdgcn.cvt.f32 amdgcn.fdot2";

/// A call of an intrinsic.
pub(super) struct Intrinsic<'a> {
    /// Without `llvm.` and the types that end it.
    pub(super) name: &'a str,
    pub(super) result: Ty,
    /// Those of its arguments, apart from metadata.
    pub(super) types: Vec<Ty>,
    pub(super) values: Vec<Vec<Scalar>>,
    /// What each is a multiple of, if it is a pointer.
    pub(super) alignments: Vec<u64>,
    /// The strings among its arguments.
    pub(super) words: Vec<&'a str>,
}

/// `None` stands for an intrinsic of another kind.
pub(super) type Meaning = Option<Result<Vec<Scalar>>>;

/// A name without the suffixes that give its types: `ctlz` for `ctlz.v2i32`.
fn without_types(mut name: &str) -> &str {
    let is_type = |part: &str| {
        let digits = part.trim_start_matches("bf").trim_start_matches(['i', 'f', 'p', 'v']);
        digits != part && digits.starts_with(|c: char| c.is_ascii_digit())
    };
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = stem;
    }
    name
}

impl<'t> Evaluator<'_, 't> {
    /// Whatever is undefined after such a call, `unreachable` above all, may never happen.
    pub(super) fn may_not_return(&mut self, what: &str) -> String {
        self.doubt_always(what);
        let returns = self.unknown(1, what);
        self.path = self.g.and(self.path, returns);
        what.to_owned()
    }

    /// The constant that an argument is.
    pub(super) fn immediate(&self, it: &Intrinsic<'_>, position: usize) -> Result<u128> {
        let bits = it.values.get(position).and_then(|scalars| self.g.as_const(scalars.first()?.bits));
        bits.ok_or_else(|| format!("`llvm.{}` without a constant for argument {}", it.name, position + 1))
    }

    /// The intrinsics whose values are not modelled, though they touch no memory.
    fn unknown_function(&mut self, it: &Intrinsic<'_>, whole: &str) -> Meaning {
        let (unknown, dotted) = (format!("`llvm.{}`", it.name), format!("{whole}."));
        if TOTAL.split_whitespace().any(|start| dotted.starts_with(start)) {
            self.pass(&it.values, &unknown);
            return Some(self.unknown_value(&it.result, &format!("the result of {unknown}")));
        }
        ARITHMETIC.split_whitespace().find(|start| dotted.starts_with(&format!("{start}.")))?;
        self.doubt_always(&unknown);
        Some(self.unknown_value(&it.result, &unknown).map(|scalars| self.computed(scalars)))
    }

    /// Notes that all bits of some operands go to something that need not hand on their poison.
    pub(super) fn pass(&mut self, operands: &[Vec<Scalar>], to: &str) {
        for &operand in operands.iter().flatten() {
            self.exposed(operand);
            self.reveal(operand);
            self.doubt(operand.poison, format!("poison that is passed to {to}"));
        }
    }

    /// Makes the floats among some scalars results of arithmetic, which may be any NaN.
    pub(super) fn computed(&mut self, mut scalars: Vec<Scalar>) -> Vec<Scalar> {
        for scalar in &mut scalars {
            if let Holds::Floats(format) = scalar.holds {
                (scalar.holds, scalar.nan) = (Holds::Results(format), Nan::any(self.g));
            }
        }
        scalars
    }

    fn meaning(&mut self, it: &Intrinsic<'_>, whole: &str, has_bundles: bool) -> Result<Vec<Scalar>> {
        let (name, types, values, unknown) = (it.name, &it.types, &it.values, format!("`llvm.{}`", it.name));
        let known = name.strip_prefix("amdgcn.").and_then(|name| self.inputs.intrinsics.get(name));
        // LLVM can tell from a required size that part of an id is the same throughout a wave.
        let is_laid_out = name.starts_with("amdgcn.workitem.id") && self.outer.attributes.has("reqd_work_group_size");
        if is_laid_out && self.setting.has("v_readfirstlane") {
            self.doubt_always("which work-items share a wave");
        }
        match (name, &values[..]) {
            (_, []) if let Some(&bits) = known => Ok(vec![Scalar::new(self.g, bits)]),
            ("assume", [condition]) if types[0] == Ty::Int(1) => {
                let broken = self.g.not(condition[0].bits);
                self.undefined(broken, "an `llvm.assume` that does not hold");
                let has_bundles = self.g.truth(has_bundles);
                self.doubt(has_bundles, "the bundles of an `llvm.assume`");
                Ok(Vec::new())
            }
            (
                "expect" | "arithmetic.fence" | "ssa.copy" | "launder.invariant.group" | "strip.invariant.group",
                [first, ..],
            ) => Ok(first.iter().map(|&scalar| Scalar { factors: None, ..scalar }).collect()),
            ("is.fpclass" | "amdgcn.class", [_, _]) if let Some(format) = types[0].format() => {
                self.elementwise(values, |e, x| {
                    let (bits, classes) = (e.exposed(x[0]), e.exposed(x[1]));
                    let float = e.g.cast(bits, Type::Float(format));
                    let holds = match e.g.as_const(classes) {
                        Some(classes) => in_classes(e.g, float, classes as u32),
                        None if e.g.width(classes) < 10 => return Err(unknown.clone()),
                        None => (0..10).fold(e.g.truth(false), |any, bit| {
                            let both = [e.g.bit(classes, bit), in_classes(e.g, float, 1 << bit)];
                            let here = e.g.all(both);
                            e.g.or(any, here)
                        }),
                    };
                    Ok(e.derived(holds, x))
                })
            }
            _ if name.ends_with(".with.overflow") => self.with_overflow(name, values),
            _ if float_operands(name) == Some(values.len()) => {
                self.elementwise(values, |e, x| e.float(name, &types[0], x))
            }
            _ if let Some(found) = self.generic(it).or_else(|| self.among_lanes(it)).or_else(|| self.buffer(it)) => {
                found
            }
            _ if let Some(found) = self.graphics(it, whole) => found,
            _ if let Some(found) = self.as_instruction(it, whole).or_else(|| self.unknown_function(it, whole)) => found,
            (_, [_, ..]) if matches!(types[0].element(), Ty::Int(_)) => {
                self.elementwise(values, |e, x| e.integer_intrinsic(name, x).ok_or(unknown.clone()))
            }
            _ => Err(unknown),
        }
    }

    /// `whole` is what follows `llvm.` in its name.
    pub(super) fn intrinsic(&mut self, whole: &'t str, call: &Call<'t>) -> Result<Vec<Scalar>> {
        self.model.shares_memory |= whole == "amdgcn.wave.barrier";
        if IGNORED.iter().any(|start| whole.starts_with(start)) {
            return Ok(Vec::new());
        }
        let name = without_types(whole);
        let unknown = format!("`llvm.{name}`");
        if ENDING.iter().any(|word| name.contains(word)) && !(self.setting.is_stated && name == "amdgcn.s.sendmsg") {
            return Err(self.may_not_return(&unknown));
        }
        let result = self.module.resolve(&call.result).map_err(|_| &unknown)?;
        let (metadata, plain): (Vec<_>, Vec<_>) =
            call.arguments.iter().partition(|it| it.ty == WrittenType::Other("metadata"));
        let words =
            metadata.iter().filter_map(|it| if let Operand::Metadata(word) = it.operand { Some(word) } else { None });
        let arguments = plain.into_iter().map(|argument| self.typed(argument)).collect::<Result<Vec<_>>>();
        let (types, values): (Vec<Ty>, Vec<Vec<Scalar>>) = arguments.map_err(|_| &unknown)?.into_iter().unzip();
        if values.iter().any(Vec::is_empty) {
            return Err(unknown);
        }
        let alignments = call.attributes.iter().map(|it| it.number("align").unwrap_or(1)).collect();
        let it = Intrinsic { name, result, types, values, alignments, words: words.collect() };
        let (scalars, result) = (self.meaning(&it, whole, call.has_bundles)?, &it.result);
        let (types, attributes) = (result.scalars()?, Attributes([&self.flags.0[..], &self.metadata.0].concat()));
        if scalars.len() != types.len()
            || scalars.iter().zip(&types).any(|(x, (ty, _))| self.g.width(x.bits) != ty.width())
        {
            return Err(unknown);
        }
        Ok(scalars.into_iter().zip(types).map(|(scalar, (ty, _))| self.restrict(scalar, ty, &attributes)).collect())
    }
}
