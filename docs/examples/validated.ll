; Functions whose code from LLVM 22 does not do what their IR says. See ../findings.md.

define float @scale_by_successor(float %x, float %y) {
  %next = fadd ninf float %y, 1.0
  %r = fmul contract float %next, %x
  ret float %r
}

define half @narrow_product(float %a, float %b) "denormal-fp-math-f32"="preserve-sign" {
  %product = fmul float %a, %b
  %r = fptrunc float %product to half
  ret half %r
}

define i32 @pick(i32 %a, i32 %b) {
entry:
  %less = icmp ult i32 %a, %b
  br i1 %less, label %then, label %done
then:
  br label %done
done:
  %r = phi i32 [ %a, %entry ], [ %b, %then ]
  ret i32 %r
}

define i32 @lowest_bit(i32 %x) {
  %top = shl i32 %x, 31
  %spread = ashr i32 %top, 31
  %r = call i32 @llvm.amdgcn.ubfe.i32(i32 %spread, i32 0, i32 1)
  ret i32 %r
}

define i64 @masked_product(i64 %a, i64 %c) {
  %high = lshr i64 %a, 32
  %masked = and i64 %high, 16777215
  %product = mul i64 %masked, 765
  %r = add i64 %c, %product
  ret i64 %r
}
