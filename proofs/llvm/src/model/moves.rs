//! Instructions that choose, widen or rearrange bits.

use waveproof_semantics::ir::{Op, Type, Value};

use super::{Evaluator, Holds, Result, Scalar};
use crate::ll::{Cursor, Token, Ty};
use crate::logic::Logic;

impl<'t> Evaluator<'_, 't> {
    pub(super) fn rearrangement(&mut self, opcode: &str, operands: &[Cursor<'t>]) -> Result<Vec<Scalar>> {
        let mut first = operands.first().copied().ok_or(format!("`{opcode}`"))?;
        let (ty, value) = self.typed(&mut first).map_err(|what| format!("{what} in `{opcode}`"))?;
        if first.eat_word("to") {
            let to = self.module.ty(&mut first)?;
            return self.cast(opcode, value, &ty, &to);
        }
        match opcode {
            "select" if *ty.element() == Ty::Int(1) => {
                let ((ty, a), (other, b)) = (self.operand(operands, 1)?, self.operand(operands, 2)?);
                if ty != other {
                    return Err("a `select` of two types".into());
                }
                self.elementwise(&[value, a, b], |e, x| {
                    let condition = e.exposed(x[0]);
                    let mut chosen = Scalar::select(e.g, condition, x[1], x[2]);
                    chosen.poison = e.g.or(chosen.poison, x[0].poison);
                    e.relax_choice(chosen, &ty)
                })
            }
            "freeze" => self.elementwise(&[value], |e, x| {
                // Every use must see the same value, which neither poison nor `undef` can express.
                let is_undef = e.g.is_nonzero(x[0].undef);
                let open = e.g.or(is_undef, x[0].poison);
                e.doubt(open, "the value that `freeze` picks");
                Ok(Scalar { undef: e.g.like(x[0].bits, 0), poison: e.g.truth(false), ..x[0] })
            }),
            "extractelement" if !value.is_empty() && matches!(ty, Ty::Vector(..)) => {
                let (hits, missed) = self.element_index(operands, 1, value.len())?;
                let pairs = hits.into_iter().zip(&value);
                let mut chosen = pairs.fold(value[0], |rest, (hit, &element)| self.choose(hit, element, rest));
                self.poison(&mut chosen, missed, "an index outside its vector");
                Ok(vec![chosen])
            }
            "insertelement" => {
                let ((element, new), (hits, missed)) =
                    (self.operand(operands, 1)?, self.element_index(operands, 2, value.len())?);
                let &[new] = &new[..] else { return Err("an `insertelement` of no scalar".into()) };
                if element != *ty.element() {
                    return Err("an `insertelement` of another type".into());
                }
                if self.g.as_const(missed).is_none() {
                    self.doubt(
                        missed,
                        "an index outside its vector, with which LLVM's code overwrites other registers",
                    );
                }
                let replace = |(hit, old)| {
                    let mut chosen = self.choose(hit, new, old);
                    self.poison(&mut chosen, missed, "an index outside its vector");
                    chosen
                };
                Ok(hits.into_iter().zip(value).map(replace).collect())
            }
            "shufflevector" if !value.is_empty() => {
                let both = [value, self.operand(operands, 1)?.1].concat();
                let mask = self.operand(operands, 2)?.1;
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
            "extractvalue" => Ok(value[member(&ty, &operands[1..])?].to_vec()),
            "insertvalue" => {
                let (mut whole, new) = (value, self.operand(operands, 1)?.1);
                whole.splice(member(&ty, &operands[2..])?, new);
                Ok(whole)
            }
            _ => Err(format!("`{opcode}`")),
        }
    }

    /// Like [`Scalar::select`], but a constant condition leaves nothing of the other arm.
    pub(super) fn choose(&mut self, condition: Value, a: Scalar, b: Scalar) -> Scalar {
        match self.g.as_const(condition) {
            Some(truth) => [b, a][truth as usize],
            None => Scalar::select(self.g, condition, a, b),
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
    fn element_index(&mut self, operands: &[Cursor<'t>], at: usize, count: usize) -> Result<(Vec<Value>, Value)> {
        let &[index] = &self.operand(operands, at)?.1[..] else { return Err("an index that is no scalar".into()) };
        let bits = self.exposed(index);
        let wide = self.g.zext(bits, self.g.width(bits).max(32));
        let hits = (0..count).map(|position| self.g.with(Op::Eq, wide, position as u128)).collect();
        let inside = self.g.with(Op::Ult, wide, count as u128);
        let outside = self.g.not(inside);
        Ok((hits, self.g.or(outside, index.poison)))
    }

    fn cast(&mut self, opcode: &str, value: Vec<Scalar>, from: &Ty, to: &Ty) -> Result<Vec<Scalar>> {
        to.scalars()?;
        let width = to.element().width();
        if width == 0 || from.element().width() == 0 || opcode != "bitcast" && from.count() != to.count() {
            return Err(format!("`{opcode}` from `{from}` to `{to}`"));
        } else if opcode == "bitcast" {
            return self.bitcast(&value, from, to);
        }
        self.elementwise(&[value], |e, x| {
            let x = x[0];
            let mut result = match opcode {
                "trunc" | "zext" | "ptrtoint" | "inttoptr" => {
                    let defined = e.g.like(x.bits, 0);
                    let bits = e.exposed(Scalar { undef: defined, ..x });
                    let (bits, undef) = (e.g.zext(bits, width), e.g.zext(x.undef, width));
                    Scalar { undef, ..e.derived(bits, &[x]) }
                }
                "sext" => {
                    let bits = e.exposed(x);
                    let bits = e.g.sext(bits, width);
                    e.derived(bits, &[x])
                }
                "addrspacecast" => {
                    let same = [from, to].iter().all(|ty| matches!(ty.element(), Ty::Pointer(0 | 1 | 4)));
                    let bits = if same { e.exposed(x) } else { e.unknown(width, "a cast between address spaces") };
                    Scalar { base: x.base.filter(|_| same), ..e.derived(bits, &[x]) }
                }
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

    fn bitcast(&mut self, value: &[Scalar], from: &Ty, to: &Ty) -> Result<Vec<Scalar>> {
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
fn member(mut ty: &Ty, indices: &[Cursor<'_>]) -> Result<std::ops::Range<usize>> {
    let mut first = 0;
    for index in indices {
        let found = match index.peek() {
            Some(Token::Word(word)) => word.parse().ok().and_then(|index| ty.member(index)),
            _ => None,
        };
        let (inner, _, before) = found.ok_or("an index outside its struct")?;
        (ty, first) = (inner, first + before as usize);
    }
    Ok(first..first + ty.count() as usize)
}
