//! An instruction as an operation on dwords, apart from its registers and its encoding; and the way back.
//!
//! ```text
//!  v_add_nc_u32_e32 v1, 7, v0 ── split ──► form: v_add_nc_u32, no modifiers;  sources: 7, v0;  results: v1
//!                             ◄── join ──  the shortest legal encoding
//! ```

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use waveproof_encoding::codec;
use waveproof_semantics::ir::{Graph, Reg};
use waveproof_semantics::isa::{
    Access, Class, FIRST_VGPR, Field, Format, Half, Instruction, Isa, LITERAL_CODE, Opcode, OpcodeId, Operand, Place,
    Trait, ValueType, Variant,
};
use waveproof_semantics::lift::constant_operand;
use waveproof_semantics::{Target, WaveSize};

use super::signature::Signature;
use waveproof_prover::inline_constants;

/// The fields that say where the operands are.
const PLACES: [Field; 7] =
    [Field::Dst, Field::Sdst, Field::SdstEnable, Field::Src0, Field::Src1, Field::Src2, Field::Literal];

/// The inline constants of 32-bit and of 64-bit operands.
static INLINE: LazyLock<[Vec<(u32, u128)>; 2]> =
    LazyLock::new(|| [ValueType::B32, ValueType::B64].map(|ty| inline_constants(ty).collect()));

/// An operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    /// The opcode, as VOP3 if it can be, and the modifiers.
    pub(crate) template: Instruction,
    /// Constants that do not mean what the same bits in a register would, such as those of 16-bit floats.
    pub(crate) fixed: Vec<(Field, Place)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FormId(usize);

/// A dword that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Reg(Reg),
    Const(u32),
}

/// An instruction taken apart, with its dwords in the order that its [`Signature`] gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Split {
    pub(crate) form: FormId,
    pub(crate) sources: Vec<Source>,
    /// `None` stands for `null`.
    pub(crate) results: Vec<Option<Reg>>,
}

/// The forms that have been met on a target.
pub(crate) struct Forms {
    pub(crate) target: Target,
    ids: RefCell<FxHashMap<Form, Option<FormId>>>,
    signatures: RefCell<Vec<Arc<Signature>>>,
}

/// Whether a constant in this operand is the same as a register that holds its bits.
pub(crate) fn takes_plain_constants(opcode: &Opcode, template: &Instruction, operand: &Operand) -> bool {
    use ValueType::*;
    let is_low = operand.field.source_index().is_some_and(|index| template.get(Field::OpSel) >> index & 1 == 0);
    (matches!(operand.ty, B32 | I32 | U32 | F32 | B64 | I64 | U64 | F64)
        || is_low && matches!(operand.ty, B16 | I16 | U16))
        && opcode.format != Format::Vop3p
        && template.variant() != Variant::Sdwa
}

fn constant_bits(ty: ValueType, place: Place) -> Option<u128> {
    match place {
        Place::Inline(code) => {
            INLINE[usize::from(ty.bits() == 64)].iter().find(|entry| entry.0 == u32::from(code)).map(|entry| entry.1)
        }
        Place::Literal(literal) if ty.bits() == 32 => Some(literal.into()),
        Place::Literal(literal) => {
            let mut graph = Graph::new(WaveSize::W32);
            let [code, literal] = [LITERAL_CODE, literal].map(|bits| graph.int(32, bits.into()));
            let value = constant_operand(&mut graph, ty, code, literal);
            graph.as_const(value)
        }
        _ => None,
    }
}

fn constant_place(operand: &Operand, bits: u128) -> Option<Place> {
    let inline = INLINE[usize::from(operand.ty.bits() == 64)].iter().find(|entry| entry.1 == bits);
    let inline = inline.filter(|_| operand.field != Field::Literal).map(|entry| Place::Inline(entry.0 as u8));
    let mut literals = [bits as u32, (bits >> 32) as u32].map(Place::Literal).into_iter();
    inline.or_else(|| literals.find(|&place| constant_bits(operand.ty, place) == Some(bits)))
}

fn register_place(reg: Reg) -> Option<Place> {
    match reg {
        Reg::Sgpr(code) => Some(Place::Scalar(code)),
        Reg::Vgpr(index) => u8::try_from(index).ok().map(Place::Vector),
        _ => None,
    }
}

/// The register so many dwords on from a place.
pub(crate) fn register_at(place: Place, dword: usize) -> Option<Reg> {
    match place {
        Place::Scalar(code) => code.checked_add(dword as u8).map(Reg::Sgpr),
        Place::Vector(index) => index.checked_add(dword as u8).map(|index| Reg::Vgpr(index.into())),
        _ => None,
    }
}

/// The register so many places before or after another.
pub(crate) fn neighbour(reg: Reg, by: isize) -> Option<Reg> {
    match register_place(reg)? {
        Place::Scalar(code) => code.checked_add_signed(by as i8).map(Reg::Sgpr),
        Place::Vector(index) => index.checked_add_signed(by as i8).map(|index| Reg::Vgpr(index.into())),
        _ => None,
    }
}

/// An instruction of this opcode with the modifiers of another, as far as it has their fields.
fn with_modifiers(isa: &Isa, id: OpcodeId, of: &Instruction, literal: bool) -> Option<Instruction> {
    let variant = match of.variant() {
        Variant::Sdwa => Variant::Sdwa,
        _ if literal || isa.opcode(id).needs_literal() => Variant::Literal,
        _ => Variant::Plain,
    };
    let mut instruction = isa.instruction(id, variant)?;
    for (field, value) in of.fields().filter(|(field, _)| !PLACES.contains(field)) {
        instruction.set(field, value);
    }
    Some(instruction)
}

impl Form {
    /// The operation under this opcode with these operands. It may be illegal, or have lost a modifier.
    pub(crate) fn place(&self, isa: &Isa, id: OpcodeId, places: &[(Field, Place)]) -> Option<Instruction> {
        let (opcode, places) = (isa.opcode(id), || places.iter().chain(&self.fixed));
        let literal = places().any(|(_, place)| matches!(place, Place::Literal(_)));
        let mut instruction = with_modifiers(isa, id, &self.template, literal)?;
        for &(field, place) in places() {
            if opcode.operand(field)?.class.is_implicit() {
                continue;
            }
            let is_high = self.template.get(Field::OpSel) >> field.source_index().unwrap_or(3) & 1 != 0;
            let half = u32::from(is_high && opcode.format.is_short_vector() && opcode.has(Trait::True16)) << 7;
            let code = match place {
                Place::Scalar(code) | Place::Inline(code) => code.into(),
                Place::Vector(index) => u32::from(index) | half | field.source_index().map_or(0, |_| FIRST_VGPR),
                Place::Null => isa.off_code(),
                Place::Literal(bits) if field == Field::Literal => bits,
                Place::Literal(bits) => instruction.set(Field::Literal, bits).then_some(LITERAL_CODE)?,
                _ => return None,
            };
            instruction.set(field, code).then_some(())?;
        }
        Some(instruction)
    }
}

impl Forms {
    pub(crate) fn new(target: Target) -> Forms {
        Forms { target, ids: RefCell::default(), signatures: RefCell::default() }
    }

    /// `None` if the form does more than compute registers from registers, lane by lane.
    pub(crate) fn id(&self, form: Form) -> Option<FormId> {
        *self.ids.borrow_mut().entry(form).or_insert_with_key(|form| {
            let mut signatures = self.signatures.borrow_mut();
            signatures.push(Arc::new(Signature::of(self.target, form)?));
            Some(FormId(signatures.len() - 1))
        })
    }

    pub(crate) fn signature(&self, id: FormId) -> Arc<Signature> {
        Arc::clone(&self.signatures.borrow()[id.0])
    }

    /// `None` for an instruction that must stay as it is.
    pub(crate) fn split(&self, instruction: &Instruction) -> Option<Split> {
        use Format::*;
        let (isa, wave) = (codec(self.target).isa(), self.target.wave());
        let opcode = isa.opcode(instruction.opcode());
        if !matches!(opcode.format, Sop1 | Sop2 | Sopc | Sopk | Vop1 | Vop2 | Vopc | Vop3 | Vop3sd | Vop3p)
            || !matches!(instruction.variant(), Variant::Plain | Variant::Literal | Variant::Sdwa)
        {
            return None;
        }
        let long = opcode.twin.filter(|_| opcode.format.is_short_vector() && instruction.variant() != Variant::Sdwa);
        let template = with_modifiers(isa, long.unwrap_or(instruction.opcode()), instruction, false)?;
        let mut form = Form { template, fixed: Vec::new() };
        for operand in &opcode.operands {
            let location = isa.place(instruction, operand, wave);
            match location.place {
                Place::Vector(_) if location.half == Some(Half::Hi) && operand.class != Class::Tied => {
                    let bits = form.template.get(Field::OpSel) | 1 << operand.field.source_index().unwrap_or(3);
                    form.template.set(Field::OpSel, bits).then_some(())?;
                }
                Place::Inline(_) | Place::Literal(_) if takes_plain_constants(opcode, &template, operand) => {}
                Place::Inline(_) | Place::Literal(_) | Place::Null if operand.access == Access::Read => {
                    form.fixed.push((operand.field, location.place))
                }
                _ => {}
            }
        }
        let form = self.id(form)?;
        let signature = self.signature(form);
        let place = |field| Some(isa.place(instruction, opcode.operand(field)?, wave).place);
        let (mut sources, mut results) = (Vec::new(), Vec::new());
        for slot in &signature.sources {
            let place = place(slot.operand.field)?;
            let bits = constant_bits(slot.operand.ty, place);
            for dword in 0..slot.dwords {
                let constant = bits.map(|bits| Source::Const((bits >> (32 * dword)) as u32));
                sources.push(constant.or(register_at(place, dword).map(Source::Reg))?);
            }
        }
        for slot in &signature.results {
            let place = place(slot.operand.field)?;
            for dword in 0..slot.dwords {
                results.push(if place == Place::Null { None } else { Some(register_at(place, dword)?) });
            }
        }
        for &result in &results[..signature.kept] {
            sources.push(Source::Reg(result?));
        }
        sources.extend(signature.reads_scc.then_some(Source::Reg(Reg::Scc)));
        results.extend(signature.writes_scc.then_some(Some(Reg::Scc)));
        let writes_exec = results.iter().flatten().any(|&reg| reg == Reg::EXEC_LO || reg == Reg::EXEC_HI);
        (!writes_exec).then_some(Split { form, sources, results })
    }

    /// The shortest legal instruction that splits into exactly this.
    pub(crate) fn join(&self, split: &Split) -> Option<Instruction> {
        let (codec, signature) = (codec(self.target), self.signature(split.form));
        let (form, mut places) = (&signature.form, Vec::new());
        let opcode = codec.isa().opcode(form.template.opcode());
        for slot in &signature.sources {
            let place = match split.sources[slot.first..slot.first + slot.dwords] {
                [Source::Reg(reg), ..] => register_place(reg),
                _ if !takes_plain_constants(opcode, &form.template, &slot.operand) => None,
                [Source::Const(bits)] => constant_place(&slot.operand, bits.into()),
                [Source::Const(low), Source::Const(high)] => {
                    constant_place(&slot.operand, u128::from(high) << 32 | u128::from(low))
                }
                _ => None,
            };
            places.push((slot.operand.field, place?));
        }
        for slot in &signature.results {
            places.push((slot.operand.field, split.results[slot.first].map_or(Some(Place::Null), register_place)?));
        }
        let short = opcode.twin.filter(|_| !opcode.format.is_short_vector());
        let semantics = waveproof_snapshots::semantics(self.target.arch());
        let ids = short.into_iter().chain([form.template.opcode()]);
        ids.filter_map(|id| form.place(codec.isa(), id, &places))
            .filter(|instruction| codec.check(instruction).is_ok())
            .filter(|instruction| semantics.forbidden(instruction, self.target.wave()).is_none())
            .find(|instruction| self.split(instruction).as_ref() == Some(split))
    }
}
