//! The statements of a function's body, as the grammar gives them.

use super::{Attributes, Cursor, Ty};

/// Declares an enum in which each variant is one word of the IR.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name { $($variant),* }

        impl $name {
            pub(crate) fn named(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word),* })
            }
        }
    };
}

words!(IntegerOp {
    Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
    Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
});

words!(FloatOp { Add = "fadd", Sub = "fsub", Mul = "fmul", Div = "fdiv", Rem = "frem" });

words!(Cast {
    Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
    FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
    PtrToInt = "ptrtoint", IntToPtr = "inttoptr", Bits = "bitcast", AddressSpace = "addrspacecast",
});

words!(IntegerPredicate {
    Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
    Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
});

words!(
    /// Bits 0 to 3 of a variant's position say whether it holds for equal, greater, less and unordered operands.
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
);

/// A type as the text has it. [`Module::resolve`](super::Module::resolve) looks up its names and makes it a [`Ty`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WrittenType<'t> {
    /// `void`, a number or a pointer.
    Simple(Ty),
    /// `%name`
    Named(&'t str),
    Vector(u64, Box<Self>),
    Array(u64, Box<Self>),
    /// With whether it is packed.
    Struct(Vec<Self>, bool),
    /// `<vscale x 4 x i32>`
    Scalable,
    /// One that is not modelled, such as `fp128` or `token`.
    Other(&'t str),
}

/// A constant that is one word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Literal<'t> {
    /// `false`, `null` or `zeroinitializer`.
    Zero,
    True,
    Undef,
    Poison,
    /// Its bits depend on the type that it is given.
    Number(&'t str),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operand<'t> {
    Local(&'t str),
    Global(&'t str),
    Literal(Literal<'t>),
    /// The members of a constant vector, array or struct.
    Aggregate(Vec<Typed<'t>>),
    /// A vector with the same constant in every element.
    Splat(Box<Operand<'t>>),
    /// A cast or an address that is a constant, with its flags.
    Expression(Box<Operation<'t>>, Attributes<'t>),
    /// `c"..."`, with its escapes as they are written.
    Bytes(&'t str),
    /// `metadata !"..."`, or the number of a node.
    Metadata(&'t str),
    /// A constant whose value is not modelled.
    Opaque,
}

/// An operand with the type that stands before it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Typed<'t> {
    pub(crate) ty: WrittenType<'t>,
    pub(crate) operand: Operand<'t>,
}

/// Two operands that share the type before the first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pair<'t>(pub(crate) Typed<'t>, pub(crate) Operand<'t>);

/// Where a load or a store goes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address<'t> {
    pub(crate) pointer: Typed<'t>,
    /// In bytes. Without it, the address is aligned as the type of the value is.
    pub(crate) alignment: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Callee<'t> {
    /// By what follows `llvm.` in its name.
    Intrinsic(&'t str),
    Function(&'t str),
    Pointer(Operand<'t>),
    /// Inline assembly, with its escapes as they are written.
    Assembly {
        text: &'t str,
        constraints: &'t str,
        has_effects: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call<'t> {
    pub(crate) result: WrittenType<'t>,
    pub(crate) callee: Callee<'t>,
    pub(crate) arguments: Vec<Typed<'t>>,
    /// Those of each argument. They say how it is passed; no proof uses what they promise.
    pub(crate) attributes: Vec<Attributes<'t>>,
    /// Whether the callee's type has a `...`.
    pub(crate) is_variadic: bool,
    /// Whether operand bundles follow the arguments.
    pub(crate) has_bundles: bool,
}

/// An instruction that ends a block. Labels lack their `%`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Terminator<'t> {
    Return(Option<Operand<'t>>),
    Jump(&'t str),
    Branch { condition: Typed<'t>, then: &'t str, otherwise: &'t str },
    Switch { tested: Typed<'t>, otherwise: &'t str, cases: Vec<(Operand<'t>, &'t str)> },
    Unreachable,
}

impl<'t> Terminator<'t> {
    /// What it tests or returns.
    pub(crate) fn operand(&self) -> Option<&Operand<'t>> {
        match self {
            Terminator::Return(operand) => operand.as_ref(),
            Terminator::Branch { condition: tested, .. } | Terminator::Switch { tested, .. } => Some(&tested.operand),
            Terminator::Jump(_) | Terminator::Unreachable => None,
        }
    }

    /// Where it may go, in the order of the text.
    pub(crate) fn labels(&self) -> Vec<&'t str> {
        match self {
            Terminator::Return(_) | Terminator::Unreachable => Vec::new(),
            Terminator::Jump(label) => vec![label],
            Terminator::Branch { then, otherwise, .. } => vec![then, otherwise],
            Terminator::Switch { otherwise, cases, .. } => {
                [*otherwise].into_iter().chain(cases.iter().map(|&(_, label)| label)).collect()
            }
        }
    }
}

/// What an instruction other than a terminator does.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operation<'t> {
    Integer(IntegerOp, Pair<'t>),
    CompareIntegers(IntegerPredicate, Pair<'t>),
    Float(FloatOp, Pair<'t>),
    CompareFloats(FloatPredicate, Pair<'t>),
    Negate(Typed<'t>),
    Cast(Cast, Typed<'t>, WrittenType<'t>),
    Freeze(Typed<'t>),
    Select {
        condition: Typed<'t>,
        then: Typed<'t>,
        otherwise: Typed<'t>,
    },
    /// Each value has the label of the block that it comes from.
    Phi(WrittenType<'t>, Vec<(Operand<'t>, &'t str)>),
    ExtractElement {
        vector: Typed<'t>,
        index: Typed<'t>,
    },
    InsertElement {
        vector: Typed<'t>,
        element: Typed<'t>,
        index: Typed<'t>,
    },
    Shuffle {
        first: Typed<'t>,
        second: Typed<'t>,
        mask: Typed<'t>,
    },
    ExtractValue {
        whole: Typed<'t>,
        indices: Vec<u64>,
    },
    InsertValue {
        whole: Typed<'t>,
        member: Typed<'t>,
        indices: Vec<u64>,
    },
    Alloca {
        ty: WrittenType<'t>,
        count: Option<Typed<'t>>,
        alignment: Option<u64>,
    },
    ElementPointer {
        pointee: WrittenType<'t>,
        base: Typed<'t>,
        indices: Vec<Typed<'t>>,
    },
    Load(WrittenType<'t>, Address<'t>),
    Store(Typed<'t>, Address<'t>),
    /// Its ordering and its scope are among the flags, as for the other atomic instructions.
    Fence,
    /// `cmpxchg`, with the value that is expected and the new one.
    Exchange(Address<'t>, [Typed<'t>; 2]),
    /// `atomicrmw`. If it has no opcode here, that is among the flags.
    Update(Option<String>, Address<'t>, Typed<'t>),
    Call(Call<'t>),
}

impl<'t> Operation<'t> {
    /// Every operand, apart from those of a `phi`.
    pub(crate) fn operands(&self) -> Vec<&Operand<'t>> {
        use Operation::*;
        let typed: Vec<&Typed<'t>> = match self {
            Integer(_, pair) | CompareIntegers(_, pair) | Float(_, pair) | CompareFloats(_, pair) => {
                return vec![&pair.0.operand, &pair.1];
            }
            Call(self::Call { callee: Callee::Pointer(callee), arguments, .. }) => {
                return arguments.iter().map(|it| &it.operand).chain([callee]).collect();
            }
            Negate(only) | Cast(_, only, _) | Freeze(only) | ExtractValue { whole: only, .. } => vec![only],
            Select { condition: a, then: b, otherwise: c }
            | InsertElement { vector: a, element: b, index: c }
            | Shuffle { first: a, second: b, mask: c }
            | Exchange(Address { pointer: a, .. }, [b, c]) => vec![a, b, c],
            ExtractElement { vector: a, index: b }
            | InsertValue { whole: a, member: b, .. }
            | Store(a, Address { pointer: b, .. })
            | Update(_, Address { pointer: a, .. }, b) => vec![a, b],
            Alloca { count, .. } => count.iter().collect(),
            ElementPointer { base, indices, .. } => indices.iter().chain([base]).collect(),
            Load(_, address) => vec![&address.pointer],
            Call(call) => call.arguments.iter().collect(),
            Phi(..) | Fence => Vec::new(),
        };
        typed.into_iter().map(|it| &it.operand).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instruction<'t> {
    /// Of its result, without the `%`.
    pub(crate) name: Option<&'t str>,
    pub(crate) operation: Operation<'t>,
    /// For a call, also its attributes and those of its result.
    pub(crate) flags: Attributes<'t>,
    /// Apart from the flags, since a kind of metadata may have any name, even that of a flag.
    pub(crate) metadata: Attributes<'t>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Statement<'t> {
    Label(&'t str),
    Instruction(Box<Instruction<'t>>),
    Terminator(Terminator<'t>),
    /// Such as `#dbg_value(...)`, which has no bearing on values.
    DebugRecord,
    /// What the grammar does not cover. It makes its function unknown.
    Unreadable(Cursor<'t>),
}
