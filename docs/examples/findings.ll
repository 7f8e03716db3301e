; Functions that GlobalISel in LLVM 22 miscompiles. See ../findings.md.

define i48 @extend_48(i48 %a) {
  %left = shl i48 %a, 3
  %r = ashr i48 %left, 5
  ret i48 %r
}

define amdgpu_ps <2 x half> @uniform_halves(<2 x half> inreg %a) {
  %r = call <2 x half> @llvm.roundeven.v2f16(<2 x half> %a)
  ret <2 x half> %r
}

define amdgpu_ps i64 @multiply_33(i33 inreg %a, i33 inreg %b) {
  %product = mul i33 %a, %b
  %r = sext i33 %product to i64
  ret i64 %r
}

define amdgpu_ps <8 x double> @insert_double(<8 x double> inreg %a, i32 inreg %index) {
  %r = insertelement <8 x double> %a, double 3.0, i32 %index
  ret <8 x double> %r
}
