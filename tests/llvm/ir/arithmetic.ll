; Functions that SelectionDAG and GlobalISel compile alike, or differently only where the IR leaves room.

define i16 @narrow_shifts(i16 %a, i16 %b, i8 %c) {
  %left = shl i16 %a, %b
  %count = zext i8 %c to i16
  %r = lshr i16 %left, %count
  ret i16 %r
}

define i8 @saturating_byte(i8 %a, i8 %b) {
  %r = call i8 @llvm.sadd.sat.i8(i8 %a, i8 %b)
  ret i8 %r
}

define <3 x i16> @packed_minimum(<3 x i16> %a, <3 x i16> %b) {
  %least = call <3 x i16> @llvm.smin.v3i16(<3 x i16> %a, <3 x i16> %b)
  %r = sub <3 x i16> %least, <i16 1, i16 300, i16 -7>
  ret <3 x i16> %r
}

define signext i16 @extended(i8 zeroext %a, i16 signext %b) {
  %wide = zext i8 %a to i16
  %r = mul i16 %wide, %b
  ret i16 %r
}

define { i64, i1 } @wide_sum(i64 %a, i64 inreg %b) {
  %r = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %a, i64 %b)
  ret { i64, i1 } %r
}

define i32 @leading_zeros(i64 %a) {
  %count = call i64 @llvm.ctlz.i64(i64 %a, i1 true)
  %r = trunc i64 %count to i32
  ret i32 %r
}

define i32 @rotation(i32 %a, i32 %b, i32 %c) {
  %r = call i32 @llvm.fshl.i32(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

define i32 @choice(i32 %a, i32 %b, i32 %c) {
  %less = icmp slt i32 %a, %b
  br i1 %less, label %then, label %join
then:
  %shifted = ashr i32 %c, %a
  br label %join
join:
  %r = phi i32 [ %shifted, %then ], [ %b, %0 ]
  ret i32 %r
}

define <2 x half> @signs(<2 x half> %a, <2 x half> %b, <2 x half> %c) {
  %negated = fneg <2 x half> %a
  %magnitude = call <2 x half> @llvm.fabs.v2f16(<2 x half> %b)
  %r = call <2 x half> @llvm.fma.v2f16(<2 x half> %negated, <2 x half> %magnitude, <2 x half> %c)
  ret <2 x half> %r
}

define double @widening(half %a, float %b, i32 %c) {
  %x = fpext half %a to float
  %product = fmul float %x, %b
  %wide = fpext float %product to double
  %count = uitofp i32 %c to double
  %r = fsub double %wide, %count
  ret double %r
}

define i16 @conversion(float %a) {
  %floor = call float @llvm.floor.f32(float %a)
  %r = fptosi float %floor to i16
  ret i16 %r
}

define amdgpu_ps { i32, float } @shader(i16 inreg %a, i32 inreg %b, float %unused, float %c) {
  %wide = sext i16 %a to i32
  %n = call i32 @llvm.umax.i32(i32 %wide, i32 %b)
  %x = fmul float %c, 3.0
  %first = insertvalue { i32, float } poison, i32 %n, 0
  %r = insertvalue { i32, float } %first, float %x, 1
  ret { i32, float } %r
}

define amdgpu_gfx i64 @graphics(i32 inreg %a, i64 %b) {
  %count = zext i32 %a to i64
  %r = shl i64 %b, %count
  ret i64 %r
}

define void @pointers(ptr addrspace(1) %out, ptr addrspace(3) %in, i32 %index) {
  %at = getelementptr i16, ptr addrspace(3) %in, i32 %index
  %value = load i16, ptr addrspace(3) %at
  %shifted = lshr i16 %value, 3
  %next = getelementptr i16, ptr addrspace(1) %out, i32 5
  store i16 %shifted, ptr addrspace(1) %next
  ret void
}

define amdgpu_kernel void @kernel(ptr addrspace(1) noalias %out, i8 %count, ptr addrspace(1) noalias %in, <2 x i16> %bias) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <2 x i16>, ptr addrspace(1) %in, i32 %id
  %pair = load <2 x i16>, ptr addrspace(1) %from
  %sum = add <2 x i16> %pair, %bias
  %bits = bitcast <2 x i16> %sum to i32
  %by = zext i8 %count to i32
  %r = lshr i32 %bits, %by
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %r, ptr addrspace(1) %to
  ret void
}

define i64 @global_index() {
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = shl nsw i32 %group, 8
  %index = add nsw i32 %first, %item
  %r = zext nneg i32 %index to i64
  ret i64 %r
}
