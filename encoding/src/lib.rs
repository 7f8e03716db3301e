//! Bytes and assembly text to and from AMD GPU instructions.
