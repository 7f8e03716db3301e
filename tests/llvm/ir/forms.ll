; Functions whose machine code has many forms of operands: modifiers, halves, DPP, SDWA and each kind of memory.

define float @modifiers(float %a, float %b, half %c, <2 x half> %d) {
  %magnitude = call float @llvm.fabs.f32(float %a)
  %difference = fsub float %b, %magnitude
  %high = extractelement <2 x half> %d, i32 1
  %sum = fadd half %high, %c
  %wide = fpext half %sum to float
  %fused = call float @llvm.fma.f32(float %difference, float 1.5, float %wide)
  %r = call float @llvm.amdgcn.fmed3.f32(float %fused, float 0.0, float 1.0)
  ret float %r
}

define i32 @classes(float %a, double %b, i32 %c) {
  %x = call i1 @llvm.amdgcn.class.f32(float %a, i32 %c)
  %y = fcmp ogt double %b, 2.5
  %both = and i1 %x, %y
  %saturated = call i32 @llvm.uadd.sat.i32(i32 %c, i32 70000)
  %r = select i1 %both, i32 %saturated, i32 -3
  ret i32 %r
}

define i32 @neighbours(i32 %a, i32 %b, i32 inreg %lane) {
  %left = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a, i32 273, i32 15, i32 15, i1 false)
  %sum = add i32 %left, %b
  %swapped = call i32 @llvm.amdgcn.update.dpp.i32(i32 %b, i32 %sum, i32 177, i32 3, i32 5, i1 true)
  %one = call i32 @llvm.amdgcn.readlane.i32(i32 %swapped, i32 %lane)
  %r = call i32 @llvm.amdgcn.writelane.i32(i32 %one, i32 3, i32 %sum)
  ret i32 %r
}

define i32 @bytes(i32 %a, i32 %b) {
  %high = ashr i32 %a, 16
  %shifted = lshr i32 %b, 8
  %byte = and i32 %shifted, 255
  %product = mul i32 %high, %byte
  %r = shl i32 %product, 24
  ret i32 %r
}

define amdgpu_cs void @memories(ptr addrspace(4) inreg %table, ptr addrspace(1) inreg %out, ptr addrspace(3) %local, ptr addrspace(5) %own, i32 %a) {
  %at = getelementptr i64, ptr addrspace(4) %table, i32 3
  %constant = load i64, ptr addrspace(4) %at
  %second = getelementptr i32, ptr addrspace(3) %local, i32 9
  store i32 %a, ptr addrspace(3) %local
  store i32 7, ptr addrspace(3) %second
  %old = atomicrmw umax ptr addrspace(3) %second, i32 %a monotonic
  store i32 %old, ptr addrspace(5) %own
  %index = zext i32 %a to i64
  %to = getelementptr i8, ptr addrspace(1) %out, i64 %index
  %was = atomicrmw xchg ptr addrspace(1) %to, i64 %constant syncscope("agent") monotonic
  %top = lshr i64 %was, 48
  %half = trunc i64 %top to i16
  store i16 %half, ptr addrspace(1) %out
  ret void
}
