//! Numbers as text.

/// Appends numbers without going through `fmt`, which would take most of the disassembler's time.
pub(crate) trait Text {
    fn decimal(&mut self, value: impl itoa::Integer);
    fn hex(&mut self, value: u32);
    fn signed_hex(&mut self, value: i32);
    /// `[a,b,c]`.
    fn list(&mut self, values: impl Iterator<Item = u32>);
}

impl Text for String {
    fn decimal(&mut self, value: impl itoa::Integer) {
        // For a few bytes, a loop is quicker than a call to copy them.
        itoa::Buffer::new().format(value).bytes().for_each(|byte| self.push(char::from(byte & 0x7f)));
    }

    fn hex(&mut self, value: u32) {
        self.push_str("0x");
        for digit in (0..=(value | 1).ilog2() / 4).rev() {
            self.push(b"0123456789abcdef"[(value >> (4 * digit) & 15) as usize].into());
        }
    }

    fn signed_hex(&mut self, value: i32) {
        self.push_str(if value < 0 { "-" } else { "" });
        self.hex(value.unsigned_abs());
    }

    fn list(&mut self, values: impl Iterator<Item = u32>) {
        for (index, value) in values.enumerate() {
            self.push(if index == 0 { '[' } else { ',' });
            self.decimal(value);
        }
        self.push(']');
    }
}
