//! The operands of loads, stores and atomics, whose order in MIR depends on the format and the name's suffixes.

use waveproof_encoding::Given;
use waveproof_semantics::Feature;
use waveproof_semantics::isa::{Access, Field, Format, Half, Trait};

use super::alu::written_bits;
use super::compose::NULL;
use super::lower::{Lowering, Operands, Result, number, unexpected};
use super::opcodes::Form;
use super::parse::Operand;

/// The fields of the operands that come before the numbers, where the instruction has them.
fn register_order(form: &Form<'_>) -> Option<Vec<Field>> {
    use Field::{Addr, Data0, Data1, Saddr, Sbase, Soffset, Srsrc};
    let sends = form.opcode.operand(Data0).is_some_and(|data| matches!(data.access, Access::Read | Access::Atomic));
    let order: &[(Field, bool)] = match form.opcode.format {
        Format::Ds => &[(Addr, true), (Data0, true), (Data1, true)],
        Format::Smem if !sends => &[(Sbase, true), (Soffset, form.has("sgpr"))],
        Format::Flat | Format::Global if sends => &[(Addr, true), (Data0, true), (Saddr, form.has("saddr"))],
        Format::Flat | Format::Global => &[(Saddr, form.has("saddr")), (Addr, true)],
        Format::Scratch => &[
            (Data0, sends),
            (Addr, !form.has("saddr") && !form.has("st")),
            (Saddr, form.has("saddr") || form.has("svs")),
        ],
        Format::Mubuf => &[(Data0, sends), (Addr, !form.has("offset")), (Srsrc, true), (Soffset, true)],
        _ => return None,
    };
    Some(
        order
            .iter()
            .filter(|&&(field, has)| has && form.opcode.operand(field).is_some())
            .map(|&(field, _)| field)
            .collect(),
    )
}

impl Lowering<'_> {
    pub(super) fn memory(&mut self, form: &Form<'_>, Operands { results, uses, .. }: Operands<'_>) -> Result {
        let (opcode, order) = (form.opcode, register_order(form).ok_or("is not modelled")?);
        let (registers, mut rest) = uses.split_at_checked(order.len()).ok_or_else(unexpected)?;
        let mut next_number = || number(rest.split_off_first().ok_or_else(unexpected)?);
        let mut modifiers = Vec::new();
        let offset = match opcode.format {
            Format::Smem if !form.has("imm") => 0,
            _ if opcode.has(Trait::TwoOffsets) => {
                modifiers.extend([("offset0", next_number()?), ("offset1", next_number()?)]);
                0
            }
            Format::Ds => next_number()? & 0xffff,
            _ => next_number()?,
        };
        if opcode.format == Format::Ds && next_number().is_ok_and(|gds| gds != 0) {
            return Err("uses the global data share, which is out of scope".into());
        }
        modifiers.extend(
            ["idxen", "offen"].into_iter().filter(|&mode| form.has(mode) || form.has("bothen")).map(|mode| (mode, 1)),
        );
        modifiers
            .extend((offset != 0 && (opcode.format != Format::Smem || form.has("sgpr"))).then_some(("offset", offset)));
        if opcode.has(Trait::Atomic) && !form.has("rtn") && opcode.format != Format::Ds && !results.is_empty() {
            return Err(unexpected());
        }
        self.stores |= order.contains(&Field::Data0);

        // A buffer atomic returns in the registers that it sends, and a 16-bit load keeps the other half of its input.
        let in_place =
            opcode.operand(Field::Data0).is_some_and(|data| data.access == Access::Atomic) && !results.is_empty();
        let tied = rest.iter().find(|operand| number(operand).is_err()).or(registers.first().filter(|_| in_place));
        if let (Some(tied), Some(result)) = (tied, results.first()) {
            self.tie(result, tied)?;
        }
        let (mut results, mut values) = (results.into_iter(), Vec::new());
        for operand in opcode.operands.iter().filter(|operand| !operand.class.is_hidden()) {
            let given = order
                .iter()
                .position(|&field| field == operand.field)
                .filter(|_| !(in_place && operand.field == Field::Data0));
            let (value, half) = match (given, operand.access) {
                // MIR may have 0 where only a register can be encoded.
                (Some(position), _)
                    if operand.field == Field::Soffset
                        && *registers[position] == Operand::Number(0)
                        && self.codec.isa().arch().has(Feature::RegisterBufferOffset) =>
                {
                    (NULL, None)
                }
                (Some(position), _) => self.source(registers[position], operand.ty)?,
                (None, Access::Read) if opcode.format == Format::Smem => (Given::Integer(offset), None),
                (None, Access::Read) => (Given::Off, None),
                _ if let Some(result) = results.next() => {
                    (self.define(result, written_bits(&opcode.name))?, self.place(result)?.half)
                }
                _ if opcode.has(Trait::Atomic) => (Given::Off, None),
                _ => return Err(unexpected()),
            };
            if half.is_some_and(|half| (half == Half::Hi) != opcode.name.contains("d16_hi")) {
                return Err(unexpected());
            }
            values.push(value);
        }
        if results.next().is_some() {
            return Err(unexpected());
        }
        self.emit(self.compose(form, values, &modifiers)?)
    }
}
