//! The modifiers that chain on an instruction. One that the opcode lacks is an error when the code is finished.

use super::builder::Step;
use super::kind::{Alu, Memory};
use super::{Dim, Dpp, Inst, Scope, Select, Swizzle, Unused};

impl<K, R, C> Inst<'_, K, R, C> {
    fn edit(self, change: impl FnOnce(&mut Step)) -> Self {
        self.builder.edit(self.position, change);
        self
    }

    fn with(self, name: &'static str, value: i64) -> Self {
        self.builder.modify(self.position, name, value);
        self
    }

    /// Adds a modifier whose constructor may have been given a wrong argument.
    fn checked(self, name: &'static str, value: Result<u32, &'static str>) -> Self {
        match value {
            Ok(value) => self.with(name, value.into()),
            Err(cause) => self.edit(|step| step.wrong = Some(cause)),
        }
    }
}

/// Methods that set the modifier of a name, to their argument or to a given number.
macro_rules! modifiers {
    ($($(#[$doc:meta])* $method:ident($($argument:ident: $ty:ty)?) $name:literal $(= $value:literal)?;)*) => {$(
        $(#[$doc])*
        pub fn $method(self $(, $argument: $ty)?) -> Self {
            self.with($name, $($argument as i64)? $($value)?)
        }
    )*};
}

impl<R, C> Inst<'_, Alu, R, C> {
    /// Uses VOP3 even where a short encoding would do.
    pub fn e64(self) -> Self {
        self.edit(|step| step.long = true)
    }

    /// Takes the first source from another lane.
    pub fn dpp(self, control: Dpp) -> Self {
        self.checked(if control.eight { "dpp8" } else { "quad_perm" }, control.value)
    }

    modifiers! {
        /// Clamps a float result to 0..1, or saturates an integer one.
        clamp() "clamp" = 1;
        /// Doubles the result.
        mul2() "mul" = 1;
        /// Multiplies the result by four.
        mul4() "mul" = 2;
        /// Halves the result.
        div2() "mul" = 3;
        /// Picks high halves: bit *n* for source *n*, and bit 3 for the result.
        op_sel(bits: u8) "op_sel";
        /// Picks the halves for the high half of a packed result: bit *n* for source *n*.
        op_sel_hi(bits: u8) "op_sel_hi";
        /// Negates the low halves of packed sources: bit *n* for source *n*.
        neg_lo(bits: u8) "neg_lo";
        /// Negates the high halves of packed sources: bit *n* for source *n*.
        neg_hi(bits: u8) "neg_hi";
        /// The rows of 16 lanes that DPP writes.
        row_mask(rows: u8) "row_mask";
        /// The banks of 4 lanes in each row that DPP writes.
        bank_mask(banks: u8) "bank_mask";
        /// A lane that has no source lane reads 0, rather than being left alone.
        bound_ctrl() "bound_ctrl" = 1;
        /// Inactive lanes can be read.
        fi() "fi" = 1;
        /// The part of the result that SDWA writes.
        dst_sel(part: Select) "dst_sel";
        /// What SDWA does with the rest of the result.
        dst_unused(rest: Unused) "dst_unused";
        /// The part of the first source that SDWA reads.
        src0_sel(part: Select) "src0_sel";
        /// The part of the second source that SDWA reads.
        src1_sel(part: Select) "src1_sel";
        /// The byte that a conversion of 8-bit floats reads or writes.
        byte_sel(byte: u8) "byte_sel";
        /// The truth table of `v_bitop3`.
        bitop3(table: u8) "bitop3";
        /// The part of a sparse matrix's index that is used.
        index_key(part: u8) "index_key";
        /// A matrix instruction's broadcast size, or the format of A.
        cbsz(value: u8) "cbsz";
        /// The block of A that a matrix instruction broadcasts.
        abid(block: u8) "abid";
        /// A matrix instruction's lane pattern for B, or the format of B.
        blgp(value: u8) "blgp";
        /// Negates the matrices of an f64 product: bit *n* for source *n*.
        neg_matrices(bits: u8) "neg";
        /// The exports that an interpolation lets stay outstanding.
        wait_exp(count: u8) "wait_exp";
    }
}

impl<R, C> Inst<'_, Memory, R, C> {
    /// Makes a buffer, image or scalar atomic put the old value into its data. Others do if they get a destination.
    pub fn returning(self) -> Self {
        self.edit(|step| step.returning = true)
    }

    /// The pattern of `ds_swizzle_b32`.
    pub fn swizzle(self, pattern: Swizzle) -> Self {
        self.checked("offset", pattern.0).edit(|step| {
            step.wrong = step.wrong.or((step.name != "ds_swizzle_b32").then_some("it takes no swizzle pattern"));
        })
    }

    modifiers! {
        /// Bytes to add to the address.
        offset(bytes: i32) "offset";
        /// The first of two offsets, in elements.
        offset0(elements: u8) "offset0";
        /// The second of two offsets, in elements.
        offset1(elements: u8) "offset1";
        /// The address has an offset.
        offen() "offen" = 1;
        /// The address has an index.
        idxen() "idxen" = 1;
        /// The address register counts elements, not bytes.
        scale_offset() "scale_offset" = 1;
        /// The GLC cache bit.
        glc() "glc" = 1;
        /// The SLC cache bit.
        slc() "slc" = 1;
        /// The DLC cache bit.
        dlc() "dlc" = 1;
        /// CDNA's name for `glc`.
        sc0() "glc" = 1;
        /// CDNA's SC1 cache bit.
        sc1() "sc1" = 1;
        /// CDNA's name for `slc`.
        nt() "slc" = 1;
        /// RDNA4's temporal hint, by its number.
        th(hint: u8) "th";
        /// RDNA4's scope of coherence.
        scope(scope: Scope) "scope";
        /// RDNA4's bit for memory that does not change.
        nv() "nv" = 1;
        /// Works on GDS, not on LDS.
        gds() "gds" = 1;
        /// Loads into LDS, not into registers.
        lds() "lds" = 1;
        /// Reports a failed fetch in one more register.
        tfe() "tfe" = 1;
        /// Reports a level of detail that is not resident.
        lwe() "lwe" = 1;
        /// A typed buffer's format, by its number.
        format(format: u8) "format";
        /// An image's components.
        dmask(components: u8) "dmask";
        /// An image's dimensions.
        dim(dimensions: Dim) "dim";
        /// Coordinates are not normalised.
        unorm() "unorm" = 1;
        /// The image's descriptor has 128 bits.
        r128() "r128" = 1;
        /// Coordinates have 16 bits.
        a16() "a16" = 1;
        /// Components have 16 bits.
        d16() "d16" = 1;
        /// The last export of its kind.
        done() "done" = 1;
        /// An export takes its row from M0.
        row_en() "row_en" = 1;
        /// The vector instructions that a parameter load lets stay outstanding.
        wait_vdst(count: u8) "wait_vdst";
        /// Whether a parameter load lets reads by vector memory stay outstanding.
        wait_vm_vsrc(count: u8) "wait_vm_vsrc";
    }
}
