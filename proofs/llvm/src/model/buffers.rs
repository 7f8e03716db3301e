//! The intrinsics for buffers, each of which is one instruction.

use waveproof_semantics::ir::Value;
use waveproof_semantics::isa::{Field, Instruction};

use super::instructions::{Operands, dwords_of};
use super::intrinsics::{Intrinsic, Meaning};
use super::{Evaluator, Result, Scalar};
use crate::ll::Ty;

/// The fields that say who must see an access and how it is cached, each with the place and the width that it has in the
/// last argument. A chip has only some of them.
const COHERENCE: [(Field, u32, u32); 6] = [
    (Field::Glc, 0, 1),
    (Field::Slc, 1, 1),
    (Field::Dlc, 2, 1),
    (Field::Sc1, 4, 1),
    (Field::Th, 0, 3),
    (Field::Scope, 3, 2),
];

/// Gives an instruction the bits of an intrinsic's last argument, and says whether they fit.
pub(super) fn set_coherence(instruction: &mut Instruction, flags: u32, is_atomic: bool) -> bool {
    let settings = COHERENCE.map(|(field, low, width)| (field, flags >> low & ((1 << width) - 1)));
    // An atomic gives back the old value with either of these.
    let returning = [(Field::Glc, 1), (Field::Th, flags & 7 | 1)].into_iter().filter(|_| is_atomic);
    let mut all = settings.into_iter().chain(returning);
    all.all(|(field, value)| instruction.field(field).is_none() || instruction.set(field, value))
}

/// The ending of the mnemonic that moves a type as it is.
fn size_of(ty: &Ty, is_load: bool) -> Option<&'static str> {
    Some(match (ty.element().width() * ty.count() as u32, is_load) {
        (8, true) => "ubyte",
        (8, false) => "byte",
        (16, true) => "ushort",
        (16, false) => "short",
        (32, _) => "dword",
        (64, _) => "dwordx2",
        (96, _) => "dwordx3",
        (128, _) => "dwordx4",
        _ => return None,
    })
}

/// The ending of the mnemonic that converts to or from a format.
fn channels_of(ty: &Ty) -> Option<String> {
    let channels = "xyzw".get(..usize::try_from(ty.count()).ok()?)?;
    match ty.element().width() {
        16 => Some(format!("format_d16_{channels}")),
        32 => Some(format!("format_{channels}")),
        _ => None,
    }
}

fn mnemonic_of(operation: &str, ty: &Ty, is_typed: bool) -> Option<String> {
    let wide = if dwords_of(ty) == 2 { "_x2" } else { "" };
    Some(match (operation, ty) {
        ("load" | "store", _) if is_typed => format!("tbuffer_{operation}_{}", channels_of(ty)?),
        ("load" | "store", _) => format!("buffer_{operation}_{}", size_of(ty, operation == "load")?),
        ("load.format" | "store.format", _) => {
            format!("buffer_{}_{}", operation.strip_suffix(".format")?, channels_of(ty)?)
        }
        ("atomic.fadd", Ty::Vector(2, _)) => format!("buffer_atomic_pk_add_{:?}", ty.format()?).to_lowercase(),
        ("atomic.fadd" | "atomic.fmin" | "atomic.fmax", Ty::Float(format)) => {
            format!("buffer_atomic_{}_{format:?}", &operation["atomic.f".len()..]).to_lowercase()
        }
        _ => format!(
            "buffer_atomic_{}{wide}",
            operation.strip_prefix("atomic.").filter(|_| matches!(ty.width(), 32 | 64))?
        ),
    })
}

impl Evaluator<'_, '_> {
    pub(super) fn buffer(&mut self, it: &Intrinsic<'_>) -> Meaning {
        let name = it.name.strip_prefix("amdgcn.").filter(|_| self.setting.is_stated)?;
        let found = match name.split_once('.')? {
            ("s", "buffer.load") if it.values.len() == 3 => self.scalar_load(it),
            (kind @ ("raw" | "struct"), rest) => {
                let (table, operation) = rest.strip_prefix("ptr.").unwrap_or(rest).split_once('.')?;
                ["buffer", "tbuffer"]
                    .contains(&table)
                    .then(|| self.access(it, operation, kind == "struct", table == "tbuffer"))?
            }
            _ => return None,
        };
        // LLVM moves constants between the parts of an address, which matters to a range check only if their sum wraps.
        self.doubt_always("how the parts of a buffer's address are added up");
        self.expose_memory();
        Some(found)
    }

    /// The name of registers with an argument of so many dwords.
    fn argument_in(
        &mut self,
        operands: &mut Operands,
        file: char,
        parts: &[&[Scalar]],
        count: usize,
    ) -> Result<String> {
        let dwords: Vec<Value> = parts.iter().flat_map(|scalars| self.dwords(scalars)).collect();
        if dwords.len() == count {
            Ok(operands.put(file, &dwords).0)
        } else {
            Err("such an argument for a buffer".into())
        }
    }

    fn scalar_load(&mut self, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (count, zero) = (dwords_of(&it.result), self.g.int(32, 0));
        let is_uniform = it.values.iter().flatten().all(|scalar| !self.g.node(scalar.bits).per_lane);
        if !is_uniform || it.result.stored_bytes() != 4 * count as u64 || count > 16 {
            return Err("an `llvm.amdgcn.s.buffer.load` that is not of uniform dwords".into());
        }
        let (mut operands, whole) = (self.operands(), count.next_power_of_two());
        let (target, results) = operands.put('s', &vec![zero; whole]);
        let (resource, offset) = (
            self.argument_in(&mut operands, 's', &[&it.values[0]], 4)?,
            self.argument_in(&mut operands, 's', &[&it.values[1]], 1)?,
        );
        let size = if whole == 1 { String::new() } else { format!("x{whole}") };
        let dwords = self.execute(
            self.assembled(&format!("s_buffer_load_dword{size} {target}, {resource}, {offset}"))?,
            operands,
            &results,
        )?;
        self.unpacked(&dwords, &it.result)
    }

    /// The arguments are any data, the resource, an index, an offset, a scalar offset, a format, and flags.
    fn access(&mut self, it: &Intrinsic<'_>, operation: &str, has_index: bool, is_typed: bool) -> Result<Vec<Scalar>> {
        let (unknown, is_atomic) = (format!("`llvm.{}`", it.name), operation.starts_with("atomic."));
        let sent = if operation.starts_with("load") { 0 } else { 1 + usize::from(operation == "atomic.cmpswap") };
        let (ty, parts) =
            (if sent == 0 { &it.result } else { it.types.first().ok_or(&unknown)? }, 1 + usize::from(has_index));
        let mnemonic = mnemonic_of(operation, ty, is_typed).ok_or(&unknown)?;
        if it.values.len() != sent + 3 + parts + usize::from(is_typed) {
            return Err(unknown);
        }
        let (values, mut operands) = (Vec::from_iter(it.values.iter().map(Vec::as_slice)), self.operands());
        let mut data = Vec::from_iter(values[..sent].iter().flat_map(|scalars| self.dwords(scalars)));
        data.resize(dwords_of(ty) * sent.max(1), self.g.int(32, 0));
        let (data, results) = operands.put('v', &data);
        let resource = self.argument_in(&mut operands, 's', &values[sent..=sent], 4)?;
        let address = self.argument_in(&mut operands, 'v', &values[sent + 1..][..parts], parts)?;
        let offset = self.argument_in(&mut operands, 's', &values[sent + 1 + parts..][..1], 1)?;
        let (flags, index) = (self.immediate(it, values.len() - 1)? as u32, if has_index { " idxen" } else { "" });
        let mut instruction =
            self.assembled(&format!("{mnemonic} {data}, {address}, {resource}, {offset}{index} offen"))?;
        let format = is_typed.then(|| self.immediate(it, values.len() - 2)).transpose()?;
        if !set_coherence(&mut instruction, flags, is_atomic)
            || format.is_some_and(|format| !instruction.set(Field::Format, format as u32))
        {
            return Err(unknown);
        }
        self.model.has_effects |= sent > 0;
        self.model.shares_memory |= is_atomic;
        self.model.stores_nan_bits |=
            values[..sent].iter().copied().flatten().any(|it| it.nan.is_altered) && !self.inputs.any_nan;
        let dwords = self.execute(instruction, operands, &results)?;
        if it.result == Ty::Void { Ok(Vec::new()) } else { self.unpacked(&dwords, &it.result) }
    }
}
