//! An instruction's meaning as a snapshot holds it: IR with calls, branches and counted loops still in it.
//!
//! The pseudocode is lowered to this form, reviewers read it, and `lift` inlines and unrolls it into a
//! [`Graph`](crate::ir::Graph). `docs/snapshots.md` describes the notation.

mod parse;
mod print;

pub use parse::NotationError;
pub(crate) use parse::parse_library;

use crate::ir::{Op, Space, Type};
use crate::isa::Field;
use crate::isa::named_enum;
use crate::{Doubt, Feature, Forbidden};

/// What a snapshot says about one opcode.
#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    /// It can be lifted.
    Defined(Box<Definition>),
    /// It assembles and disassembles, but is not modelled, for this reason.
    OutOfScope(String),
}

/// The meaning of an opcode that can be lifted.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Where the body comes from.
    pub origin: Origin,
    /// For a borrowed body, the architecture and the instruction that it is taken from.
    pub lender: Option<String>,
    /// The names of the errata that bear on it.
    pub errata: Vec<String>,
    /// Where `lift` departs from the general rules for it.
    pub flags: Vec<Flag>,
    /// The function that runs after the body if `clamp` is set and the result is an integer.
    pub saturation: Option<String>,
    /// What one lane computes.
    pub body: Body,
}

named_enum! {
    /// Where a definition comes from.
    Origin {
        /// The manual's pseudocode.
        Manual = "manual",
        /// The manual's pseudocode for a twin or for a sibling architecture, since a conversion lost its own.
        Restored = "restored",
        /// Our replacement for pseudocode that is wrong.
        Erratum = "erratum",
        /// Our reading of the manual's prose.
        Ours = "ours",
        /// A later manual's pseudocode for the same instruction, since its own has no types or is wrong.
        Borrowed = "borrowed",
    }
}

named_enum! {
    /// An exception to the rules that `lift` applies to every instruction.
    Flag {
        /// A 16-bit result clears the rest of its register.
        ZeroHigh = "zero_high",
        /// DPP permutes the second source and not the first.
        DppOnSecond = "dpp_on_second",
        /// An inline float is in both halves of a packed source.
        ReplicateInline = "replicate_inline",
        /// An inline constant gives an unspecified source.
        NoInline = "no_inline",
        /// Every lane runs, whatever EXEC holds.
        IgnoresExec = "ignores_exec",
        /// `clamp` has no effect on the result.
        IgnoresClamp = "ignores_clamp",
        /// `omod` has no effect.
        IgnoresOmod = "ignores_omod",
        /// Sources disagree on whether `clamp` and `omod` work, so a proof must hold either way.
        DisputedClamp = "disputed_clamp",
        /// `neg` and `abs` have no effect on the third source.
        PlainThird = "plain_third",
        /// The `abs` bits negate the high halves.
        AbsNegatesHigh = "abs_negates_high",
        /// The `neg_hi` bit of the third source takes its absolute value.
        NegHiIsAbs = "neg_hi_is_abs",
        /// The lowest bit of M0 reads as 0.
        EvenIndex = "even_index",
    }
}

/// A helper, or a definition of our own, that bodies can call.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// The types of its parameters, which are the first temporaries.
    pub parameters: Vec<Type>,
    /// The type that it returns, if any.
    pub result: Option<Type>,
    /// What it does.
    pub body: Body,
}

/// Statements with the variables that they use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// The width in bits of each variable. A variable starts unspecified.
    pub slots: Vec<u32>,
    /// The statements.
    pub statements: Vec<Statement>,
}

/// A value that is assigned once, numbered within its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Temp(pub u32);

/// An argument of a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    /// An earlier result.
    Temp(Temp),
    /// These bits.
    Const(Type, u128),
}

/// One step of a body.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// Computes something or has an effect.
    Do {
        /// Where the result goes, if there is one.
        result: Option<(Temp, Type)>,
        /// What to do.
        action: Action,
        /// With what.
        args: Vec<Arg>,
    },
    /// Runs one list or the other.
    If(Arg, Vec<Statement>, Vec<Statement>),
    /// Counts a `b32` from the first bound to the second, both included. The bounds must fold to constants.
    For(Temp, [Arg; 2], Vec<Statement>),
    /// Leaves the innermost loop.
    Break,
    /// Leaves the body.
    Return(Option<Arg>),
}

/// What a [`Statement::Do`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// A primitive. A float primitive that lacks its rounding argument obeys MODE: in rounding, in flushing its
    /// result, and in FP16 overflow.
    Op(Op),
    /// `(offset)`: reads from a `b32` bit offset. Reading an operand as a float flushes denormals as MODE says.
    Get(Storage),
    /// `(offset, value)`: writes at a `b32` bit offset. An offset that is the lane's number makes a lane mask.
    Set(Storage),
    /// `(offset, lane)`: reads an operand's register in another lane, active or not.
    GetLane(Field),
    /// `(offset, lane, value)`: writes an operand's register in one lane, active or not.
    SetLane(Field),
    /// The number of an operand's first register.
    Number(Field),
    /// How many registers an operand covers; 0 if the instruction does not use it.
    Dwords(Field),
    /// `(address, bytes)`: loads 1, 2, 4 or 8 bytes into a `b64`. A load and a store at one address are an atomic.
    Load(Space),
    /// `(address, bytes, value)`: stores the low bytes of a `b64`.
    Store(Space),
    /// Whether the chip has a feature.
    Has(Feature),
    /// The answer to a doubt, as a `b1` that is false in the emulator.
    Doubt(Doubt),
    /// A value that follows from the instruction's inputs in a way that no source gives. Without a result, all that
    /// the instruction writes is such a value.
    Undecided(Doubt),
    /// The current path meets a forbidden form. Gives the `b32` by which that moves an address.
    Forbidden(Forbidden),
    /// Something that only `lift` can do.
    Builtin(Builtin),
    /// Something that the scheduler must do.
    Control(Control),
    /// Calls the instruction of this name with the arguments as its sources, or else a function of the library.
    Call(String),
}

/// Bits that a body can read, and mostly write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// A variable.
    Slot(u32),
    /// An operand: a source with its modifiers applied, or a result before its own are.
    Operand(Field),
    /// An operand's whole registers, whichever half the instruction names.
    Register(Field),
    /// The bits of a field of the instruction, padded with zeros.
    Field(Field),
    /// Anything else.
    Named(Named),
}

named_enum! {
    /// State and facts that bodies refer to by name.
    Named {
        Scc = "scc",
        /// VCC, or the mask operand that takes its place.
        Vcc = "vcc",
        Exec = "exec",
        M0 = "m0",
        /// The address of this instruction when read, and of the next to run when written.
        Pc = "pc",
        Mode = "mode",
        /// 0 to 3 override MODE's rounding until the body ends; 4, the initial value, does not.
        Rounding = "rounding",
        /// Bit 0 keeps input denormals and bit 1 results, whatever MODE says; bits 2 and 3 flush them.
        Denormals = "denormals",
        /// Tells the steps of this body's dot or matrix product from those of others. All ones says that recordings
        /// confirm its `sum_of_products`.
        Product = "product",
        SharedAperture = "shared_aperture",
        PrivateAperture = "private_aperture",
        FirstAtBarrier = "first_at_barrier",
        /// The number of lanes.
        WaveSize = "wave_size",
        /// The architecture's number. Only released snapshot folders read it; our definitions ask for features.
        Arch = "arch",
        /// The instruction's offset field, sign-extended where it is signed.
        ByteOffset = "byte_offset",
        /// What a register's offset is multiplied by: the size of the access with `scale_offset`, and otherwise 1.
        OffsetScale = "offset_scale",
        /// Whether the instruction's buffer resource is the one that reaches the wave's scratch.
        IsScratchBuffer = "is_scratch_buffer",
        /// Whether `flat_scratch` holds the base of the wave's scratch.
        ScratchIsSetUp = "scratch_is_set_up",
        /// The low half of the flat address of the wave's scratch, where that is not 0.
        ScratchBaseLow = "scratch_base_low",
    }
}

named_enum! {
    /// Operations that need the wave's state as a whole.
    Builtin {
        /// `(index)`: a VGPR by a computed number.
        GetVgpr = "get_vgpr",
        /// `(index, value)`
        SetVgpr = "set_vgpr",
        /// `(index)`: an SGPR by a computed number.
        GetSgpr = "get_sgpr",
        /// `(index, value)`
        SetSgpr = "set_sgpr",
        /// `(number)`: a hardware register, MODE included.
        GetHwreg = "get_hwreg",
        /// `(number, value)`
        SetHwreg = "set_hwreg",
        /// `(x)`: flushes an input denormal as MODE says.
        FlushInput = "flush_input",
        /// `(x)`: flushes a denormal result as MODE says.
        FlushResult = "flush_result",
        /// A value that the manuals leave open.
        Unspecified = "unspecified",
    }
}

named_enum! {
    /// What an instruction asks of whatever runs the wave, beyond its change of state.
    Control {
        /// The wave ends.
        End = "end_wave",
        /// Signal the workgroup's barrier, then wait for it.
        Barrier = "barrier",
        /// Signal the workgroup's barrier and go on.
        BarrierSignal = "barrier_signal",
        /// Wait until the barrier that this wave signalled is complete.
        BarrierWait = "barrier_wait",
        /// A message goes to the rest of the chip. The emulator drops it; a proof must not.
        Message = "message",
    }
}

impl Body {
    /// Puts statements without variables before its own.
    pub fn prepend(&mut self, mut first: Vec<Statement>) {
        fn temps(statements: &mut [Statement], visit: &mut dyn FnMut(&mut Temp)) {
            for statement in statements {
                let (assigned, args, arms): (Option<&mut Temp>, &mut [Arg], [&mut [Statement]; 2]) = match statement {
                    Statement::Do { result, args, .. } => {
                        (result.as_mut().map(|it| &mut it.0), args, [&mut [], &mut []])
                    }
                    Statement::If(test, then, otherwise) => (None, std::slice::from_mut(test), [then, otherwise]),
                    Statement::For(counter, bounds, body) => (Some(counter), bounds, [body, &mut []]),
                    Statement::Return(value) => (None, value.as_mut_slice(), [&mut [], &mut []]),
                    Statement::Break => continue,
                };
                let used = args.iter_mut().filter_map(|arg| if let Arg::Temp(temp) = arg { Some(temp) } else { None });
                used.chain(assigned).for_each(&mut *visit);
                arms.into_iter().for_each(|arm| temps(arm, visit));
            }
        }
        let mut count = 0;
        temps(&mut first, &mut |temp| count = count.max(temp.0 + 1));
        temps(&mut self.statements, &mut |temp| temp.0 += count);
        self.statements.splice(..0, first);
    }

    /// Calls `visit` with every action, nested ones included.
    pub fn actions<'a>(&'a self, visit: &mut impl FnMut(&'a Action)) {
        fn walk<'a>(statements: &'a [Statement], visit: &mut impl FnMut(&'a Action)) {
            for statement in statements {
                match statement {
                    Statement::Do { action, .. } => visit(action),
                    Statement::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|arm| walk(arm, visit)),
                    Statement::For(_, _, body) => walk(body, visit),
                    Statement::Break | Statement::Return(_) => {}
                }
            }
        }
        walk(&self.statements, visit);
    }
}
