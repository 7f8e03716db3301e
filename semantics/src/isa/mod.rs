//! The ISA model: formats, fields, opcodes, operands and instructions.
