//! Calls of intrinsics.

use waveproof_semantics::ir::{Op, Type};

use super::floats::float_operands;
use super::values::in_classes;
use super::{Evaluator, Holds, Nan, Result, Scalar};
use crate::ll::tree::{Call, Callee};
use crate::ll::{Attributes, Ty};
use crate::logic::Logic;

/// Intrinsics that have no bearing on values.
const IGNORED: [&str; 8] = [
    "dbg.",
    "lifetime.",
    "experimental.noalias.scope.decl",
    "donothing",
    "sideeffect",
    "amdgcn.sched.",
    "amdgcn.s.wait",
    "amdgcn.wave.barrier",
];

/// Words in the names of intrinsics after which a lane may not go on.
const ENDING: [&str; 8] = ["trap", "endpgm", "kill", "demote", "halt", "chain", "unreachable", "sendmsg"];

/// Beginnings of intrinsics that touch no memory and have one result for each input. Their values are not modelled.
const TOTAL: [&str; 38] = [
    "fptosi.sat",
    "fptoui.sat",
    "scmp",
    "ucmp",
    "ptrmask",
    "vector.reduce.add",
    "vector.reduce.mul",
    "vector.reduce.and",
    "vector.reduce.or",
    "vector.reduce.xor",
    "vector.reduce.sm",
    "vector.reduce.um",
    "amdgcn.ubfe",
    "amdgcn.sbfe",
    "amdgcn.sffbh",
    "amdgcn.alignb",
    "amdgcn.perm.",
    "amdgcn.bitop3",
    "amdgcn.lerp",
    "amdgcn.sad.",
    "amdgcn.msad.",
    "amdgcn.qsad.",
    "amdgcn.mqsad.",
    "amdgcn.mul.",
    "amdgcn.mulhi.",
    "amdgcn.udot",
    "amdgcn.sdot",
    "amdgcn.sudot",
    "amdgcn.cvt.pk.",
    "amdgcn.cvt.pknorm.",
    "amdgcn.mbcnt.",
    "amdgcn.ballot",
    "amdgcn.class",
    "amdgcn.workitem.id.",
    "amdgcn.workgroup.id.",
    "amdgcn.dispatch.",
    "amdgcn.implicitarg.ptr",
    "amdgcn.wavefrontsize",
];

/// Beginnings of intrinsics that touch no memory and do float arithmetic, to a precision that is not modelled.
const ARITHMETIC: &str = "sin cos tan exp exp2 exp10 log log2 log10 pow powi frexp fptrunc.round convert.from.fp16
    vector.reduce.fadd vector.reduce.fmul amdgcn.sin amdgcn.cos amdgcn.exp2 amdgcn.log amdgcn.rcp amdgcn.rsq amdgcn.sqrt
    amdgcn.fract amdgcn.fmed3 amdgcn.fma amdgcn.fmad amdgcn.fmul amdgcn.fdiv amdgcn.div amdgcn.ldexp amdgcn.frexp
    amdgcn.trig amdgcn.cubeid amdgcn.cubema amdgcn.cubesc amdgcn.cubetc amdgcn.cvt.pkrtz amdgcn.cvt.f32 amdgcn.fdot2";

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
    fn may_not_return(&mut self, what: &str) -> String {
        self.doubt_always(what);
        let returns = self.unknown(1, what);
        self.path = self.g.and(self.path, returns);
        what.to_owned()
    }

    pub(super) fn call(&mut self, call: &Call<'t>) -> Result<Vec<Scalar>> {
        let whole = match call.callee {
            Callee::Intrinsic(name) => name,
            Callee::Assembly => return Err(self.may_not_return("inline assembly")),
            Callee::Function(_) | Callee::Pointer => {
                self.model.callee = self.function.body.callee().or(Some("a function through a pointer".into()));
                return Err(self.may_not_return("a call"));
            }
        };
        if IGNORED.iter().any(|start| whole.starts_with(start)) {
            return Ok(Vec::new());
        }
        let name = without_types(whole);
        let unknown = format!("`llvm.{name}`");
        if ENDING.iter().any(|word| name.contains(word)) {
            return Err(self.may_not_return(&unknown));
        }
        let result = self.module.resolve(&call.result).map_err(|_| &unknown)?;
        let arguments = call.arguments.iter().map(|argument| self.typed(argument)).collect::<Result<Vec<_>>>();
        let (types, values): (Vec<Ty>, Vec<Vec<Scalar>>) = arguments.map_err(|_| &unknown)?.into_iter().unzip();
        let known = name.strip_prefix("amdgcn.").and_then(|name| self.inputs.intrinsics.get(name));
        let scalars = match (name, &values[..]) {
            (_, []) if let Some(&bits) = known => vec![Scalar::new(self.g, bits)],
            ("assume", [condition]) if types[0] == Ty::Int(1) && !call.has_bundles => {
                let broken = self.g.not(condition[0].bits);
                self.undefined(broken, "an `llvm.assume` that does not hold");
                Vec::new()
            }
            ("expect" | "arithmetic.fence", [first, ..]) => first.clone(),
            ("is.fpclass", [_, _]) if let Some(format) = types[0].format() => self.elementwise(&values, |e, x| {
                let (bits, classes) = (e.exposed(x[0]), e.g.as_const(x[1].bits).ok_or(&unknown)?);
                let float = e.g.cast(bits, Type::Float(format));
                let holds = in_classes(e.g, float, classes as u32);
                Ok(e.derived(holds, &x[..1]))
            })?,
            _ if name.ends_with(".with.overflow") => self.with_overflow(name, &values)?,
            _ if float_operands(name) == Some(values.len()) => {
                self.elementwise(&values, |e, x| e.float(name, &types[0], x))?
            }
            _ if TOTAL.iter().any(|start| format!("{whole}.").starts_with(start)) => {
                for &operand in values.iter().flatten() {
                    self.exposed(operand);
                    self.doubt(operand.poison, format!("poison that is passed to {unknown}"));
                }
                if let ("amdgcn.ubfe" | "amdgcn.sbfe", [value, offset, width]) = (name, &values.concat()[..]) {
                    let size = self.g.width(value.bits).into();
                    let within = [offset, width].map(|field| self.g.with(Op::Ult, field.bits, size));
                    let within = self.g.all(within);
                    let beyond = self.g.not(within);
                    self.doubt(beyond, format!("a field outside its register in {unknown}"));
                }
                self.unknown_value(&result, &format!("the result of {unknown}"))?
            }
            _ if ARITHMETIC.split_whitespace().any(|start| format!("{whole}.").starts_with(&format!("{start}."))) => {
                self.doubt_always(&unknown);
                let mut scalars = self.unknown_value(&result, &unknown)?;
                for scalar in &mut scalars {
                    if let Holds::Floats(format) = scalar.holds {
                        (scalar.holds, scalar.nan) = (Holds::Results(format), Nan::any(self.g));
                    }
                }
                scalars
            }
            (_, [_, ..]) if matches!(types[0].element(), Ty::Int(_)) => {
                self.elementwise(&values, |e, x| e.integer_intrinsic(name, x).ok_or(unknown.clone()))?
            }
            _ => return Err(unknown),
        };
        let (types, attributes) = (result.scalars()?, Attributes([&self.flags.0[..], &self.metadata.0].concat()));
        if scalars.len() != types.len()
            || scalars.iter().zip(&types).any(|(x, (ty, _))| self.g.width(x.bits) != ty.width())
        {
            return Err(unknown);
        }
        Ok(scalars.into_iter().zip(types).map(|(scalar, (ty, _))| self.restrict(scalar, ty, &attributes)).collect())
    }
}
