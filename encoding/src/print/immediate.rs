//! Operands that stand for themselves, by name where they have one.

use waveproof_semantics::isa::{Class, Field, Instruction, Operand};

use crate::symbolic::{counters, message, names};
use crate::syntax::Text;
use crate::{Codec, constant};

pub(super) fn print_immediate(codec: &Codec<'_>, text: &mut String, instruction: &Instruction, operand: &Operand) {
    let value = instruction.get(operand.field);
    match operand.class {
        Class::Number if value <= 64 => text.decimal(value),
        Class::Label | Class::OptionalNumber => text.decimal(value),
        Class::SignedHex => text.signed_hex(codec.isa.offset(instruction)),
        Class::Constant => match constant::inline_twin(value, operand.written_as) {
            Some(code) => constant::print_inline(text, code, operand.written_as, false),
            None => text.hex(value),
        },
        Class::Waitcnt => counters::print(text, value, codec.dialect.waitcnt),
        Class::Depctr if value & !counters::all_ones(codec.dialect.dependencies) == 0 => {
            counters::print(text, value, codec.dialect.dependencies);
        }
        Class::DelayAlu => counters::print_delay(text, value),
        Class::Hwreg => names::print_hardware_register(text, value, codec.dialect),
        Class::Sendmsg => message::print(text, value, codec.dialect),
        Class::Version => names::print_version(text, value),
        Class::GprIdx if value < 16 => names::print_index_mode(text, value),
        Class::Attribute => names::print_attribute(text, value, instruction.get(Field::AttrChan)),
        Class::ExportTarget => names::print_export_target(text, value, codec.dialect),
        Class::Parameter => text.push_str(names::parameter(value).unwrap_or("?")),
        _ => text.hex(value),
    }
}
