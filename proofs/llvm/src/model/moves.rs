//! Instructions that choose, widen or rearrange bits.

use std::fmt::Display;

use waveproof_semantics::ir::{Op, Type, Value};

use super::{Evaluator, Holds, Result, Scalar};
use crate::ll::Ty;
use crate::ll::tree::{Cast, Typed, WrittenType};
use crate::logic::Logic;

impl<'t> Evaluator<'_, 't> {
    /// The first operand of an instruction, whose opcode the error names.
    fn subject(&mut self, opcode: impl Display, operand: &Typed<'t>) -> Result<(Ty, Vec<Scalar>)> {
        self.typed(operand).map_err(|what| format!("{what} in `{opcode}`"))
    }

    pub(super) fn select(
        &mut self,
        condition: &Typed<'t>,
        then: &Typed<'t>,
        otherwise: &Typed<'t>,
    ) -> Result<Vec<Scalar>> {
        let (ty, condition) = self.subject("select", condition)?;
        if *ty.element() != Ty::Int(1) {
            return Err("`select`".into());
        }
        let ((ty, a), (other, b)) = (self.typed(then)?, self.typed(otherwise)?);
        if ty != other {
            return Err("a `select` of two types".into());
        }
        self.elementwise(&[condition, a, b], |e, x| {
            let condition = e.exposed(x[0]);
            let mut chosen = e.choose(condition, x[1], x[2]);
            chosen.poison = e.g.or(chosen.poison, x[0].poison);
            e.relax_choice(chosen, &ty)
        })
    }

    pub(super) fn freeze(&mut self, value: &Typed<'t>) -> Result<Vec<Scalar>> {
        let (_, value) = self.subject("freeze", value)?;
        self.elementwise(&[value], |e, x| {
            // Every use must see the same value, which neither poison nor `undef` can express.
            let is_undef = e.g.is_nonzero(x[0].undef);
            let open = e.g.or(is_undef, x[0].poison);
            e.doubt(open, "the value that `freeze` picks");
            Ok(Scalar { undef: e.g.like(x[0].bits, 0), poison: e.g.truth(false), ..x[0] })
        })
    }

    pub(super) fn extract_element(&mut self, vector: &Typed<'t>, index: &Typed<'t>) -> Result<Vec<Scalar>> {
        let (Ty::Vector(..), value) = self.subject("extractelement", vector)? else {
            return Err("`extractelement`".into());
        };
        let (hits, missed) = self.element_index(index, value.len())?;
        let pairs = hits.into_iter().zip(&value);
        let mut chosen = pairs.fold(value[0], |rest, (hit, &element)| self.choose(hit, element, rest));
        self.poison(&mut chosen, missed, "an index outside its vector");
        Ok(vec![chosen])
    }

    pub(super) fn insert_element(
        &mut self,
        vector: &Typed<'t>,
        element: &Typed<'t>,
        index: &Typed<'t>,
    ) -> Result<Vec<Scalar>> {
        let (ty, value) = self.subject("insertelement", vector)?;
        let ((element, new), (hits, missed)) = (self.typed(element)?, self.element_index(index, value.len())?);
        let &[new] = &new[..] else { return Err("an `insertelement` of no scalar".into()) };
        if element != *ty.element() {
            return Err("an `insertelement` of another type".into());
        }
        if self.g.as_const(missed).is_none() {
            self.doubt(missed, "an index outside its vector, with which LLVM's code overwrites other registers");
        }
        let replace = |(hit, old)| {
            let mut chosen = self.choose(hit, new, old);
            self.poison(&mut chosen, missed, "an index outside its vector");
            chosen
        };
        Ok(hits.into_iter().zip(value).map(replace).collect())
    }

    pub(super) fn shuffle(&mut self, first: &Typed<'t>, second: &Typed<'t>, mask: &Typed<'t>) -> Result<Vec<Scalar>> {
        let (_, first) = self.subject("shufflevector", first)?;
        if first.is_empty() {
            return Err("`shufflevector`".into());
        }
        let both = [first, self.typed(second)?.1].concat();
        let mask = self.typed(mask)?.1;
        let pick = |index: Scalar| {
            let position = self.g.as_const(index.bits).and_then(|position| both.get(position as usize));
            let mut element = *position.ok_or("a shuffle whose mask is not constant")?;
            let is_undef = self.g.is_nonzero(index.undef);
            let open = self.g.or(is_undef, index.poison);
            self.poison(&mut element, open, "an element that a shuffle leaves out");
            Ok(element)
        };
        mask.into_iter().map(pick).collect()
    }

    pub(super) fn extract_value(&mut self, whole: &Typed<'t>, indices: &[u64]) -> Result<Vec<Scalar>> {
        let (ty, whole) = self.subject("extractvalue", whole)?;
        Ok(whole[member(&ty, indices)?].to_vec())
    }

    pub(super) fn insert_value(&mut self, whole: &Typed<'t>, new: &Typed<'t>, indices: &[u64]) -> Result<Vec<Scalar>> {
        let ((ty, mut whole), (_, new)) = (self.subject("insertvalue", whole)?, self.typed(new)?);
        whole.splice(member(&ty, indices)?, new);
        Ok(whole)
    }

    /// Like [`Scalar::select`], but a constant condition leaves nothing of the other arm.
    pub(super) fn choose(&mut self, condition: Value, a: Scalar, b: Scalar) -> Scalar {
        match self.g.as_const(condition) {
            Some(truth) => [b, a][truth as usize],
            None => {
                // What is loaded through a pointer that has lost its base is not checked.
                [a, b].into_iter().filter(|_| a.base != b.base).for_each(|arm| self.lose_track(arm));
                Scalar::select(self.g, condition, a, b)
            }
        }
    }

    /// The fast-math flags of a `select` or a `phi`.
    pub(super) fn relax_choice(&mut self, mut chosen: Scalar, ty: &Ty) -> Result<Scalar> {
        if let Some(format) = ty.format() {
            let x = self.g.cast(chosen.bits, Type::Float(format));
            self.exclude_classes(&mut chosen, x);
            if self.has("nsz") && chosen.holds == Holds::Bits {
                chosen.holds = Holds::Floats(format);
            }
            let any_zero = self.g.truth(self.has("nsz"));
            chosen.any_zero = self.g.or(chosen.any_zero, any_zero);
        }
        Ok(chosen)
    }

    /// Whether an index names each element, and whether it names none.
    fn element_index(&mut self, index: &Typed<'t>, count: usize) -> Result<(Vec<Value>, Value)> {
        let &[index] = &self.typed(index)?.1[..] else { return Err("an index that is no scalar".into()) };
        let bits = self.exposed(index);
        let wide = self.g.zext(bits, self.g.width(bits).max(32));
        let hits = (0..count).map(|position| self.g.with(Op::Eq, wide, position as u128)).collect();
        let inside = self.g.with(Op::Ult, wide, count as u128);
        let outside = self.g.not(inside);
        Ok((hits, self.g.or(outside, index.poison)))
    }

    pub(super) fn cast(&mut self, opcode: Cast, value: &Typed<'t>, to: &WrittenType<'t>) -> Result<Vec<Scalar>> {
        let (from, value) = self.subject(opcode, value)?;
        let (from, to) = (&from, &self.module.resolve(to)?);
        to.scalars()?;
        let width = to.element().width();
        if width == 0 || from.element().width() == 0 || opcode != Cast::Bits && from.count() != to.count() {
            return Err(format!("`{opcode}` from `{from}` to `{to}`"));
        } else if opcode == Cast::Bits {
            return self.bitcast(&value, from, to);
        }
        self.elementwise(&[value], |e, x| {
            let x = x[0];
            let mut result = match opcode {
                Cast::Trunc | Cast::ZExt | Cast::PtrToInt | Cast::IntToPtr => {
                    let defined = e.g.like(x.bits, 0);
                    e.reveal(x);
                    let bits = e.exposed(Scalar { undef: defined, ..x });
                    let (bits, undef) = (e.g.zext(bits, width), e.g.zext(x.undef, width));
                    Scalar { undef, ..e.derived(bits, &[x]) }
                }
                Cast::SExt => {
                    let bits = e.exposed(x);
                    let bits = e.g.sext(bits, width);
                    e.derived(bits, &[x])
                }
                Cast::AddressSpace => e.cast_address(x, from.element(), to.element())?,
                _ => e.convert(opcode, x, from.element(), to.element())?,
            };
            for flag in ["nneg", "nuw", "nsw"].into_iter().filter(|flag| e.flags.has(flag)).collect::<Vec<_>>() {
                let full = e.g.width(x.bits);
                let back = if flag == "nuw" { e.g.zext(result.bits, full) } else { e.g.sext(result.bits, full) };
                let broken = if flag == "nneg" { e.g.is_negative(x.bits) } else { e.g.differ(back, x.bits) };
                e.poison(&mut result, broken, format!("`{opcode} {flag}` that does not hold"));
            }
            Ok(result)
        })
    }

    pub(super) fn bitcast(&mut self, value: &[Scalar], from: &Ty, to: &Ty) -> Result<Vec<Scalar>> {
        let (old, new) = (from.element().width() as usize, to.element().width() as usize);
        if old * value.len() != new * to.count() as usize {
            return Err(format!("`bitcast` from `{from}` to `{to}`"));
        } else if old == new {
            return Ok(value.to_vec());
        }
        let mut scalars = Vec::new();
        for start in (0..old * value.len()).step_by(new) {
            let sources = &value[start / old..(start + new).div_ceil(old)];
            let slice = |e: &mut Self, field: fn(&Scalar) -> Value| {
                let pieces = sources.iter().zip(start / old..).map(|(source, index)| {
                    let (low, high) = (start.max(index * old), (start + new).min((index + 1) * old));
                    e.g.extract(field(source), (low - index * old) as u32, (high - low) as u32)
                });
                pieces.collect::<Vec<_>>().into_iter().reduce(|low, high| e.g.concat(high, low))
            };
            let (Some(bits), Some(undef)) = (slice(self, |x| x.bits), slice(self, |x| x.undef)) else { continue };
            let mut scalar = Scalar { undef, ..self.derived(bits, sources) };
            let is_whole = |holds| matches!(holds, Holds::Results(format) if new % format.width() as usize == 0);
            if is_whole(sources[0].holds) && sources.iter().all(|source| source.holds == sources[0].holds) {
                scalar.holds = sources[0].holds;
                scalar.any_zero = self.g.all(sources.iter().map(|source| source.any_zero));
                scalar.nan.is_free = self.g.all(sources.iter().map(|source| source.nan.is_free));
                scalar.nan.is_quiet = self.g.any(sources.iter().map(|source| source.nan.is_quiet));
                scalar.nan.has_sign = self.g.any(sources.iter().map(|source| source.nan.has_sign));
                let is_alike = |source: &Scalar| source.nan.conditions() == scalar.nan.conditions();
                if !sources.iter().all(is_alike) {
                    sources.iter().for_each(|&source| _ = self.exposed(source));
                }
            } else {
                for &source in sources {
                    let defined = self.g.like(source.bits, 0);
                    self.exposed(Scalar { undef: defined, ..source });
                }
            }
            scalar.nan.is_altered = sources.iter().any(|source| source.nan.is_altered);
            scalars.push(scalar);
        }
        Ok(scalars)
    }
}

/// The scalars of the member that some indices lead to.
fn member(mut ty: &Ty, indices: &[u64]) -> Result<std::ops::Range<usize>> {
    let mut first = 0;
    for &index in indices {
        let (inner, _, before) = ty.member(index).ok_or("an index outside its struct")?;
        (ty, first) = (inner, first + before as usize);
    }
    Ok(first..first + ty.count() as usize)
}
