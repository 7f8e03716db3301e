//! Text in, trees or reasons out.

use super::tree::*;
use super::{Function, Module, Tokens, Ty};

const I32: WrittenType<'_> = WrittenType::Simple(Ty::Int(32));

/// Parses a function with this body beside a plain one, which must stay known whatever the body is.
#[track_caller]
fn with_body(body: &str, check: impl FnOnce(&Function<'_>)) {
    let text = format!(
        "define void @f() {{\n{body}\n}}\ndefine void @g() {{ ret void }}
        attributes #0 = {{ nounwind }}\n!0 = !{{i32 0, i32 8}}"
    );
    let tokens = Tokens::new(&text);
    let module = Module::parse(&tokens).unwrap();
    let [f, g] = ["f", "g"].map(|name| module.function(name).unwrap().as_ref().unwrap());
    assert_eq!(g.unknown, None);
    check(f);
}

#[track_caller]
fn with_instruction(text: &str, check: impl FnOnce(&Instruction<'_>)) {
    with_body(text, |function| match &function.body.statements[..] {
        [Statement::Instruction(only)] if function.unknown.is_none() => check(only),
        other => panic!("{:?}: {other:?}", function.unknown),
    });
}

fn names<'t>(instruction: &Instruction<'t>) -> Vec<&'t str> {
    instruction.flags.0.iter().map(|&(name, _)| name).collect()
}

fn word(operand: Operand<'_>) -> Typed<'_> {
    Typed { ty: I32, operand }
}

#[test]
fn an_instruction_has_its_name_flags_and_operands() {
    with_instruction("%r = shl nuw nsw i32 %a, 3, !exact !0", |it| {
        let pair = Pair(word(Operand::Local("a")), Operand::Literal(Literal::Number("3")));
        assert_eq!((it.name, &it.operation), (Some("r"), &Operation::Integer(IntegerOp::Shl, pair)));
        assert!(names(it) == ["nuw", "nsw"] && it.metadata.has("exact"));
    });
    with_instruction("%r = fcmp nnan true float %a, %b", |it| {
        assert!(matches!(it.operation, Operation::CompareFloats(FloatPredicate::True, _)) && names(it) == ["nnan"]);
    });
    with_instruction("%r = phi i32 [ poison, %0 ], [ %a, %\"b c\" ], !dbg !7", |it| {
        let arms = vec![(Operand::Literal(Literal::Poison), "0"), (Operand::Local("a"), "b c")];
        assert_eq!(it.operation, Operation::Phi(I32, arms));
    });
}

#[test]
fn metadata_does_not_replace_the_alignment_of_a_load() {
    with_instruction("%r = load ptr, ptr addrspace(1) %p, align 4, !align !{i64 16}, !range !0", |it| {
        assert!(matches!(it.operation, Operation::Load(_, Address { alignment: Some(4), .. })));
        assert_eq!(it.metadata.integers("range"), Some(vec![0, 8]));
    });
}

#[test]
fn a_call_keeps_the_attributes_of_its_arguments_apart() {
    let text = r#"%r = tail call noundef range(i32 0, 4) i32 (i32, ...) @llvm.f(i32 signext %a) #0 ["align"(i32 1)]"#;
    with_instruction(text, |it| {
        let (callee, arguments) = (Callee::Intrinsic("f"), vec![word(Operand::Local("a"))]);
        let Operation::Call(Call { attributes, is_variadic, .. }) = it.operation.clone() else { panic!("{it:?}") };
        let call = Call { result: I32, callee, arguments, attributes, is_variadic, has_bundles: true };
        assert_eq!(it.operation, Operation::Call(call));
        assert_eq!(names(it), ["noundef", "range", "nounwind"]);
    });
}

#[test]
fn constants_nest() {
    let stored = |text: &str, expected: Operand<'_>| {
        with_instruction(&format!("store {text}, i32 addrspace(1)* %p"), |it| {
            assert!(matches!(&it.operation, Operation::Store(value, _) if value.operand == expected), "{it:?}");
        });
    };
    stored("<{ i32 }> <{ i32 undef }>", Operand::Aggregate(vec![word(Operand::Literal(Literal::Undef))]));
    stored("{} {}", Operand::Aggregate(Vec::new()));
    stored("<2 x i1> splat (i1 true)", Operand::Splat(Box::new(Operand::Literal(Literal::True))));
    stored(
        "i64 add nuw (i64 ptrtoint (ptr getelementptr inbounds (i8, ptr @g, i32 1) to i64), i64 1)",
        Operand::Opaque,
    );
    stored("[2 x i8] c\"ab\"", Operand::Bytes("ab"));
}

#[test]
fn statements_need_no_lines_of_their_own() {
    let body = "atomicrmw volatile add ptr %p, i32 1 seq_cst udiv i32 1, %a
        #dbg_value(i32 %a, !1, !DIExpression(), !2)
        switch i32 %a, label %x [
            i32 1, label %add
        ] x: br label %add add: fence syncscope(\"agent\") release unreachable";
    with_body(body, |function| {
        let blocks = function.body.blocks().unwrap();
        let shapes = Vec::from_iter(blocks.iter().map(|it| (it.label, it.instructions.len(), it.terminator.labels())));
        assert_eq!(shapes, [(None, 2, vec!["x", "add"]), (Some("x"), 0, vec!["add"]), (Some("add"), 1, vec![])]);
    });
}

#[test]
fn what_is_not_understood_makes_only_its_function_unknown() {
    let deep = format!("%r = freeze {}i8{} undef", "{".repeat(9999), "}".repeat(9999));
    for (body, reason) in [
        ("%r = add i32 %a", "this form of `add` in the IR"),
        ("%r = add i32 %a, %b, %c", "this form of `add` in the IR"),
        ("%r = add i32 %a, %b nsw", "this form of `add` in the IR"),
        ("%r = icmp oeq i32 %a, %b", "this form of `icmp` in the IR"),
        ("%r = load i32, ptr addrspace(\"G\") %p", "this form of `load` in the IR"),
        ("store i32 0, ptr %p, align -4", "this form of `store` in the IR"),
        ("ret i32", "this form of `ret` in the IR"),
        ("next: nsw ret void", "this form of `nsw` in the IR"),
        ("%a ret void", "a statement without an opcode in the IR"),
        ("#novel(%a) ret void", "a statement without an opcode in the IR"),
        (&deep, "this form of `freeze` in the IR"),
        ("%r = va_arg ptr %p, i32", "`va_arg` in the IR"),
        ("%r = add novel i32 %a, %b", "`novel` in the IR"),
        ("%r = add i32 %a, %b, !novel !0", "the metadata `!novel`"),
        ("call void @g() \"novel\"=\"1\"", "the attribute `novel`"),
        ("call void @g() [\"novel\"()]", "the operand bundle `novel`"),
    ] {
        with_body(body, |function| assert_eq!(function.unknown.as_deref(), Some(reason), "{body}"));
    }
}

#[test]
fn blocks_have_labels_and_ends() {
    let unended = "a block that ends in no `ret`, `br` or `switch`";
    for (body, reason) in [
        ("", unended),
        ("%r = freeze i32 0 next: ret void", unended),
        ("ret void last:", unended),
        ("ret void ret void", "a block without a label"),
    ] {
        with_body(body, |function| assert_eq!(function.body.blocks().err().as_deref(), Some(reason), "{body}"));
    }
}

#[test]
fn assembly_that_cannot_be_read_may_take_values() {
    for (body, passes) in [
        (r#"call void asm sideeffect "s_nop 0", ""()"#, false),
        (r#"call void asm "", "v"(i32 %a)"#, true),
        (r#"%r = call i32 asm "", "=v"()"#, true),
        (r#"call void asm ""()"#, true),
    ] {
        with_body(body, |function| assert_eq!(function.body.passes_to_assembly(), passes, "{body}"));
    }
}

#[test]
fn signatures_use_the_same_types() {
    let result = |ty: &str| {
        let text = format!("%pair = type {{ i8, [2 x half] }}\n%self = type {{ %self }}\ndefine {ty} @f() {{ }}");
        let tokens = Tokens::new(&text);
        let function = Module::parse(&tokens).unwrap().functions.remove(0).1;
        function.map_or_else(|reason| reason, |function| function.result.to_string())
    };
    assert_eq!(result("%pair"), "{ i8, [2 x half] }");
    assert_eq!(result("void (%self*, ...) addrspace(4)*"), "ptr addrspace(4)");
    assert_eq!(result("%self"), "a type that is too large, or nested too deeply");
    assert_eq!(result("%other"), "the unknown type `%other`");
    assert_eq!(result("<vscale x 2 x i8>"), "a vector without a length");
    assert_eq!(result("<2 x fp128>"), "the type `fp128`");
}

#[test]
fn a_range_counts_whole_or_not_at_all() {
    with_instruction("%r = load i32, ptr %p, !range !{i32 0, i32 4, i32 u0x10, i32 u0x20}", |it| {
        assert_eq!(it.metadata.integers("range"), None);
    });
}

#[test]
fn a_keyword_in_quotes_is_no_keyword() {
    let tokens = Tokens::new("define void @f() \"nnan\" \"align\"=\"8\" \"no-trapping-math\"=\"true\" { ret void }");
    let module = Module::parse(&tokens).unwrap();
    let attributes = &module.function("f").unwrap().as_ref().unwrap().attributes;
    assert_eq!(Vec::from_iter(attributes.0.iter().map(|(name, _)| *name)), ["no-trapping-math"]);
    with_instruction("%r = call nsz float @h(float %a) \"nnan\" \"ninf\"=\"true\"", |it| {
        assert_eq!(names(it), ["nsz"])
    });
}
