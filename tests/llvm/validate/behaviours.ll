; Functions with loops, calls, atomics and images, whose code the tests damage.
target triple = "amdgcn-amd-amdpal"

@table = addrspace(4) constant [4 x i32] [i32 11, i32 22, i32 33, i32 44], align 4
@shared = internal addrspace(3) global [64 x i32] poison, align 4

declare hidden i32 @outside(i32)

define i32 @divergent(i32 %x, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %x, %entry ], [ %new, %loop ]
  %mixed = xor i32 %sum, %i
  %new = add i32 %mixed, 77
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %new
}

define amdgpu_kernel void @nested(ptr addrspace(1) %out, i32 %rows, i32 %columns) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %start = phi i32 [ 1, %entry ], [ %new, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %sum = phi i32 [ %start, %outer ], [ %new, %inner ]
  %mixed = xor i32 %sum, %j
  %new = add i32 %mixed, 77
  %j.next = add i32 %j, 1
  %more = icmp ult i32 %j.next, %columns
  br i1 %more, label %inner, label %latch
latch:
  %i.next = add i32 %i, 1
  %again = icmp ult i32 %i.next, %rows
  br i1 %again, label %outer, label %done
done:
  store i32 %new, ptr addrspace(1) %out
  ret void
}

define i32 @overwrites(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 inreg %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  store i32 %i, ptr addrspace(1) %at
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %seen = load i32, ptr addrspace(1) %q
  ret i32 %seen
}

define i32 @calls(i32 %x, i32 %y) {
  %sum = add i32 %x, 77
  %got = call i32 @outside(i32 %sum)
  %result = xor i32 %got, %y
  ret i32 %result
}

define i32 @assembly(i32 %x) {
  %sum = add i32 %x, 77
  %got = call i32 asm sideeffect "v_not_b32 $0, $1", "=v,v"(i32 %sum)
  ret i32 %got
}

define i32 @looks_up(i32 %x) {
  %index = and i32 %x, 3
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %found = load i32, ptr addrspace(4) %at
  ret i32 %found
}

define i32 @on_stack(i32 %x, i32 %y) {
  %pair = alloca [2 x i32], addrspace(5)
  %second = getelementptr i32, ptr addrspace(5) %pair, i32 1
  store i32 77, ptr addrspace(5) %pair
  store i32 %y, ptr addrspace(5) %second
  %index = and i32 %x, 1
  %at = getelementptr i32, ptr addrspace(5) %pair, i32 %index
  %found = load i32, ptr addrspace(5) %at
  ret i32 %found
}

define amdgpu_kernel void @exchanges(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %id, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other = xor i32 %id, 33
  %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %other
  %found = load i32, ptr addrspace(3) %theirs
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %found, ptr addrspace(1) %at
  ret void
}

define i32 @acquires(ptr addrspace(1) %flag, ptr addrspace(1) %data) {
  %seen = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
  %found = load i32, ptr addrspace(1) %data
  %sum = add i32 %seen, %found
  ret i32 %sum
}

define amdgpu_kernel void @retries(ptr addrspace(1) %p, i32 %x) {
  %old = atomicrmw min ptr addrspace(1) %p, i32 %x monotonic
  ret void
}

define float @may_fuse(float %a, float %b, float %c) {
  %product = fmul contract float %a, %b
  %sum = fadd contract float %product, %c
  ret float %sum
}

define amdgpu_ps void @samples(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %s, float %t) {
  %texel = call <2 x float> @llvm.amdgcn.image.sample.2d.v2f32.f32.v8i32.v4i32(i32 3, float %s, float %t, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %r = extractelement <2 x float> %texel, i32 0
  %g = extractelement <2 x float> %texel, i32 1
  call void @llvm.amdgcn.exp.f32(i32 0, i32 3, float %r, float %g, float poison, float poison, i1 true, i1 true)
  ret void
}
