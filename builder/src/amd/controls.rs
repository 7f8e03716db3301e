//! Constructors for the numbers that stand for patterns, messages and selectors.
//!
//! A wrong argument does not panic: it is an error of the instruction that gets it.

/// Packs small numbers, the first in the lowest bits.
fn packed(lanes: &[u8], bits: u32, cause: &'static str) -> Result<u32, &'static str> {
    let add = |word: u32, &lane: &u8| if lane >> bits == 0 { Ok(word << bits | u32::from(lane)) } else { Err(cause) };
    lanes.iter().rev().try_fold(0, add)
}

/// Which lane each lane takes its first source from. A row is 16 lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    pub(super) value: Result<u32, &'static str>,
    pub(super) eight: bool,
}

impl Dpp {
    /// Reverses each row.
    pub const ROW_MIRROR: Dpp = Dpp::control(0x140);
    /// Reverses each half of a row.
    pub const ROW_HALF_MIRROR: Dpp = Dpp::control(0x141);
    /// On CDNA, each lane of the wave reads the next.
    pub const WAVE_SHL: Dpp = Dpp::control(0x130);
    /// Like [`Dpp::WAVE_SHL`], around the end.
    pub const WAVE_ROL: Dpp = Dpp::control(0x134);
    /// On CDNA, each lane of the wave reads the one before.
    pub const WAVE_SHR: Dpp = Dpp::control(0x138);
    /// Like [`Dpp::WAVE_SHR`], around the end.
    pub const WAVE_ROR: Dpp = Dpp::control(0x13c);
    /// On CDNA, each row reads the last lane of the row before.
    pub const ROW_BCAST15: Dpp = Dpp::control(0x142);
    /// On CDNA, the last two rows read lane 31.
    pub const ROW_BCAST31: Dpp = Dpp::control(0x143);

    const fn control(value: u32) -> Dpp {
        Dpp { value: Ok(value), eight: false }
    }

    fn counted(base: u32, count: u8, least: u8) -> Dpp {
        let cause = if least == 0 { "a row's lanes are 0 to 15" } else { "DPP shifts a row by 1 to 15 lanes" };
        Dpp { value: if (least..16).contains(&count) { Ok(base + u32::from(count)) } else { Err(cause) }, eight: false }
    }

    /// Lane *n* of each four reads lane `lanes[n]` of them.
    pub fn quad_perm(lanes: [u8; 4]) -> Dpp {
        Dpp { value: packed(&lanes, 2, "a quad's lanes are 0 to 3"), eight: false }
    }

    /// On RDNA, lane *n* of each eight reads lane `lanes[n]` of them.
    pub fn dpp8(lanes: [u8; 8]) -> Dpp {
        Dpp { value: packed(&lanes, 3, "the lanes of DPP8 are 0 to 7"), eight: true }
    }

    /// Lane *n* of a row reads lane *n* + `count`.
    pub fn row_shl(count: u8) -> Dpp {
        Dpp::counted(0x100, count, 1)
    }

    /// Lane *n* of a row reads lane *n* - `count`.
    pub fn row_shr(count: u8) -> Dpp {
        Dpp::counted(0x110, count, 1)
    }

    /// Like [`Dpp::row_shr`], around the end of the row.
    pub fn row_ror(count: u8) -> Dpp {
        Dpp::counted(0x120, count, 1)
    }

    /// Each row reads one of its lanes. CDNA calls this `row_newbcast`.
    pub fn row_share(lane: u8) -> Dpp {
        Dpp::counted(0x150, lane, 0)
    }

    /// On RDNA, lane *n* of a row reads lane *n* ^ `mask`.
    pub fn row_xmask(mask: u8) -> Dpp {
        Dpp::counted(0x160, mask, 0)
    }
}

/// Which lane each lane reads in `ds_swizzle_b32`, within groups of 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzle(pub(super) Result<u32, &'static str>);

impl Swizzle {
    /// Lane *n* reads lane `(n & and | or) ^ xor`.
    pub fn bitmask(and: u8, or: u8, xor: u8) -> Swizzle {
        Swizzle(packed(&[and, or, xor], 5, "a swizzle's masks have five bits"))
    }

    /// Lane *n* of each four reads lane `lanes[n]` of them.
    pub fn quad_perm(lanes: [u8; 4]) -> Swizzle {
        Swizzle(Dpp::quad_perm(lanes).value.map(|lanes| 0x8000 | lanes))
    }

    fn grouped(size: u8, fits: bool, masks: impl FnOnce() -> [u8; 3]) -> Swizzle {
        if !(size.is_power_of_two() && fits) {
            return Swizzle(Err("a swizzle's group is a power of two that fits in 32 lanes and holds the lane"));
        }
        let [and, or, xor] = masks();
        Swizzle::bitmask(and, or, xor)
    }

    /// Neighbouring groups of `size` lanes change places.
    pub fn swap(size: u8) -> Swizzle {
        Swizzle::grouped(size, size <= 16, || [31, 0, size])
    }

    /// Reverses each group of `size` lanes.
    pub fn reverse(size: u8) -> Swizzle {
        Swizzle::grouped(size, size <= 32, || [31, 0, size - 1])
    }

    /// Each group of `size` lanes reads one of its lanes.
    pub fn broadcast(size: u8, lane: u8) -> Swizzle {
        Swizzle::grouped(size, size <= 32 && lane < size, || [32 - size, lane, 0])
    }

    /// Lane *n* reads lane *n* + `count`, around the end.
    pub fn rotate_left(count: u8) -> Swizzle {
        Swizzle(packed(&[0, count], 5, "a swizzle rotates by 0 to 31 lanes").map(|bits| 0xc000 | bits))
    }

    /// Lane *n* reads lane *n* - `count`, around the end.
    pub fn rotate_right(count: u8) -> Swizzle {
        Swizzle(Swizzle::rotate_left(count).0.map(|bits| bits | 1 << 10))
    }

    /// The exchange of a step of an FFT.
    pub fn fft(mask: u8) -> Swizzle {
        Swizzle(packed(&[mask], 5, "a swizzle's masks have five bits").map(|bits| 0xe000 | bits))
    }
}

/// A message of `s_sendmsg` or `s_sendmsg_rtn`. Its number depends on the architecture, which may lack it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    name: &'static str,
    /// A geometry shader's operation and stream.
    operation: Option<(&'static str, u8)>,
}

macro_rules! messages {
    ($($name:ident)*) => {$(
        #[doc = concat!("`MSG_", stringify!($name), "`")]
        pub const $name: Message = Message { name: stringify!($name), operation: None };
    )*};
}

impl Message {
    messages! {
        INTERRUPT HS_TESSFACTOR DEALLOC_VGPRS SAVEWAVE STALL_WAVE_GEN HALT_WAVES ORDERED_PS_DONE EARLY_PRIM_DEALLOC
        GS_ALLOC_REQ GET_DOORBELL RTN_GET_DOORBELL RTN_GET_DDID RTN_GET_TMA RTN_GET_REALTIME RTN_SAVE_WAVE RTN_GET_TBA
        RTN_GET_TBA_TO_PC RTN_GET_SE_AID_ID
    }

    /// `MSG_GS`, or with `done` `MSG_GS_DONE`, which may emit a vertex to a stream and may cut its primitive.
    pub fn geometry(done: bool, emit: bool, cut: bool, stream: u8) -> Message {
        let operation = ["NOP", "CUT", "EMIT", "EMIT_CUT"][usize::from(emit) << 1 | usize::from(cut)];
        Message { name: if done { "GS_DONE" } else { "GS" }, operation: Some((operation, stream)) }
    }

    pub(super) fn notation(self) -> String {
        match self.operation {
            None => format!("sendmsg(MSG_{})", self.name),
            Some(("NOP", 0)) => format!("sendmsg(MSG_{}, GS_OP_NOP)", self.name),
            Some((operation, stream)) => format!("sendmsg(MSG_{}, GS_OP_{operation}, {stream})", self.name),
        }
    }
}

/// How many operations of each kind `s_waitcnt` lets stay outstanding. It does not wait for a kind that is not named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waitcnt([Option<u8>; 3]);

impl Waitcnt {
    /// Waits for nothing.
    pub const NONE: Waitcnt = Waitcnt([None; 3]);
    /// Waits for everything.
    pub const ALL: Waitcnt = Waitcnt([Some(0); 3]);

    /// Vector memory.
    pub fn vmcnt(self, count: u8) -> Waitcnt {
        Waitcnt([Some(count), self.0[1], self.0[2]])
    }

    /// Exports.
    pub fn expcnt(self, count: u8) -> Waitcnt {
        Waitcnt([self.0[0], Some(count), self.0[2]])
    }

    /// LDS, GDS, scalar memory and messages.
    pub fn lgkmcnt(self, count: u8) -> Waitcnt {
        Waitcnt([self.0[0], self.0[1], Some(count)])
    }

    pub(super) fn notation(self) -> String {
        let counter = |(name, count): (&str, Option<u8>)| match count {
            Some(count) => format!("{name}({count})"),
            None => format!("{name}_sat(255)"),
        };
        ["vmcnt", "expcnt", "lgkmcnt"].into_iter().zip(self.0).map(counter).collect::<Vec<_>>().join(" ")
    }
}

/// What `v_perm_b32` puts into a byte of its result. Its second source has bytes 0 to 3, and its first 4 to 7.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`B3` is byte 3, and `SignOfB3` has that byte's top bit in all of its own")]
pub enum Byte {
    B0,
    B1,
    B2,
    B3,
    B4,
    B5,
    B6,
    B7,
    SignOfB1,
    SignOfB3,
    SignOfB5,
    SignOfB7,
    Zero,
    Ones,
}

/// The third source of `v_perm_b32`, from the result's lowest byte up.
pub const fn byte_permute([a, b, c, d]: [Byte; 4]) -> u32 {
    u32::from_le_bytes([a as u8, b as u8, c as u8, d as u8])
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }
    )*};
}

choices! {
    /// The part of a register that SDWA works on.
    Select { Byte0 "BYTE_0", Byte1 "BYTE_1", Byte2 "BYTE_2", Byte3 "BYTE_3", Word0 "WORD_0", Word1 "WORD_1", Dword "DWORD" }
    /// What SDWA does with the rest of its destination.
    Unused { Pad "UNUSED_PAD", Sext "UNUSED_SEXT", Preserve "UNUSED_PRESERVE" }
    /// How far an access is coherent on RDNA4.
    Scope { Cu "SCOPE_CU", Se "SCOPE_SE", Device "SCOPE_DEV", System "SCOPE_SYS" }
    /// The dimensions of an image.
    Dim {
        D1 "1D", D2 "2D", D3 "3D", Cube "CUBE", D1Array "1D_ARRAY", D2Array "2D_ARRAY", D2Msaa "2D_MSAA",
        D2MsaaArray "2D_MSAA_ARRAY"
    }
}
