//! Every word that a function may have. One that is not here could mean anything, so it makes the verdict unknown.
//!
//! A word that ends in `*` stands for all that begin so.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::{Attributes, Cursor, Function, Module, Token};

/// What `abi` and `model` read. Where they cannot evaluate an instruction, its result is free and it is a doubt.
const MODELLED: &str = "
    ret br switch unreachable phi select freeze call tail musttail notail asm to x addrspace
    add sub mul udiv sdiv urem srem shl lshr ashr and or xor fneg fadd fsub fmul fdiv frem icmp fcmp
    trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast addrspacecast
    extractelement insertelement shufflevector extractvalue insertvalue
    alloca load store getelementptr fence cmpxchg atomicrmw
    true false null none zeroinitializer undef poison splat c
    eq ne ugt uge ult ule sgt sge slt sle oeq ogt oge olt ole one ord ueq une uno
    nuw nsw nusw exact disjoint nneg samesign inbounds fast nnan ninf nsz arcp contract afn reassoc
    volatile atomic syncscope unordered monotonic acquire release acq_rel seq_cst weak sideeffect alignstack
    xchg nand max min umax umin fmax fmin fmaximum fminimum uinc_wrap udec_wrap usub_cond usub_sat
    ccc fastcc coldcc spir_kernel amdgpu_* inreg zeroext signext byval byref
    align range nofpclass nonnull noundef noalias dereferenceable dereferenceable_or_null
    fpmath invariant.load tbaa alias.scope amdgpu.noclobber reqd_work_group_size
    strictfp denormal_fpenv denormal-fp-math denormal-fp-math-f32 amdgpu-ieee amdgpu-dx10-clamp
    no-nans-fp-math no-infs-fp-math no-signed-zeros-fp-math approx-func-fp-math unsafe-fp-math
    target-cpu target-features amdgpu-no-* amdgpu-flat-work-group-size InitialPSInputAddr";

/// What cannot make two compilations differ unseen, each with the reason.
const HARMLESS: [(&str, &str); 5] = [
    (
        "It is for the linker, a debugger or the runtime, and the code is compared as it came out.",
        "private internal external linkonce* weak_odr available_externally dso_local dso_preemptable default hidden
        protected unnamed_addr local_unnamed_addr section comdat uwtable dbg DIAssignID srcloc annotation heapallocsite
        kernel_arg_* vec_type_hint work_group_size_hint llvm.amdgcn.lds.kernel.id amdgpu-implicitarg-num-bytes
        amdgpu-lds-size amdgpu-gds-size amdgpu-git-ptr-high enqueued-block calls-enqueue-kernel runtime-handle
        device-init device-fini dllexport",
    ),
    (
        "It steers the compiler among translations that all have the same results.",
        "alwaysinline noinline inlinehint optnone optsize minsize cold hot nobuiltin builtin no-builtin* nomerge
        noduplicate noimplicitfloat noredzone prof unpredictable llvm.loop nontemporal amdgpu.last.use frame-pointer
        stackrealign no-realign-stack stack-protector-buffer-size min-legal-vector-width amdgpu-waves-per-eu
        amdgpu-num-vgpr amdgpu-num-sgpr amdgpu-agpr-alloc amdgpu-memory-bound amdgpu-wave-* amdgpu-unroll-threshold
        amdgpu-nsa-threshold amdgpu-max-memory-* amdgpu-sched-strategy amdgpu-promote-alloca-*",
    ),
    (
        "It promises something that no proof uses, so a proof covers the inputs that break it too.",
        "nounwind willreturn mustprogress norecurse nosync nofree nocallback noreturn speculatable memory argmemonly
        inaccessiblememonly inaccessiblemem_or_argmemonly readnone readonly writeonly writable nocapture captures
        initializes dead_on_unwind dead_on_return returned sret immarg elementtype nocreateundeforpoison
        null_pointer_is_valid invariant.group tbaa.struct noalias.addrspace llvm.access.group amdgpu.uniform
        uniform-work-group-size amdgpu-max-num-workgroups amdgpu-max-work-group-size",
    ),
    (
        "It permits more to an instruction that is not evaluated, and no proof uses the permission.",
        "amdgpu-unsafe-fp-atomics amdgpu.no.* amdgpu.ignore.denormal.mode mmra less-precise-fpmad no-trapping-math
        amdgpu-32bit-address-high-bits amdgpu-color-export amdgpu-depth-export",
    ),
    ("Both sides run as whole waves, so what one lane sees of another is compared.", "convergent"),
];

fn is_known(word: &str) -> bool {
    fn all() -> impl Iterator<Item = &'static str> {
        HARMLESS.iter().map(|(_, words)| *words).chain([MODELLED]).flat_map(str::split_whitespace)
    }
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| all().collect());
    WORDS.contains(word) || all().any(|known| known.strip_suffix('*').is_some_and(|start| word.starts_with(start)))
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+')
        || ["f0x", "u0x", "s0x"].iter().any(|start| word.starts_with(start))
}

fn unknown_attribute(attributes: &Attributes<'_>) -> Option<String> {
    attributes.0.iter().find(|(name, _)| !is_known(name)).map(|(name, _)| format!("the attribute `{name}`"))
}

impl<'t> Module<'t> {
    /// The first thing in a function that has no known meaning.
    pub(super) fn unknown_word(&self, function: &Function<'t>) -> Option<String> {
        let parameters = function.parameters.iter().map(|parameter| &parameter.attributes);
        let mut lists = parameters.chain([&function.prefix, &function.attributes]);
        lists.find_map(unknown_attribute).or_else(|| self.unknown_in_body(function.body.tokens))
    }

    fn unknown_in_body(&self, mut body: Cursor<'t>) -> Option<String> {
        while let Some(token) = body.next() {
            match (token, body.peek()) {
                (Token::Word(_), Some(Token::Mark(':'))) => {}
                (Token::Word(word), _) if token.starts_type() || is_number(word) || word == "..." => {}
                (Token::Word(word), _) if !is_known(word) => return Some(format!("`{word}` in the IR")),
                (Token::Meta(kind), Some(Token::Meta(_))) if !is_known(kind) => {
                    return Some(format!("the metadata `!{kind}`"));
                }
                // These have arguments in words of their own: classes, effects, or debug information.
                (Token::Word("nofpclass" | "memory" | "captures") | Token::Meta(_), _) => _ = body.group('('),
                (Token::Group(name), _) if name.starts_with("dbg_") => _ = body.group('('),
                (Token::Group(name), _) if let Some(what) = self.groups.get(name).and_then(unknown_attribute) => {
                    return Some(what);
                }
                (Token::Text(name), Some(Token::Mark('='))) if !is_known(name) => {
                    return Some(format!("the attribute `{name}`"));
                }
                (Token::Mark('['), Some(Token::Text(name))) if !is_known(name) && name != "convergencectrl" => {
                    return Some(format!("the operand bundle `{name}`"));
                }
                _ => {}
            }
        }
        None
    }
}
