; Functions that depend on more than their instructions: on data, on callees, on LDS and on a float mode.

@table = hidden addrspace(4) constant [4 x i32] [i32 3, i32 5, i32 8, i32 13]
@other = internal addrspace(4) constant [4 x i32] [i32 1, i32 2, i32 4, i32 7]
@counter = hidden addrspace(1) global i32 6
@shared = internal addrspace(3) global [64 x float] poison

define hidden i32 @up(i32 %a) noinline {
  %r = add i32 %a, 1
  ret i32 %r
}

define hidden i32 @down(i32 %a) noinline {
  %r = sub i32 %a, 1
  ret i32 %r
}

define i32 @look_up(i32 %a) {
  %i = and i32 %a, 3
  %p = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %q = getelementptr i32, ptr addrspace(4) @other, i32 %i
  %x = load i32, ptr addrspace(4) %p
  %y = load i32, ptr addrspace(4) %q
  %r = sub i32 %x, %y
  ret i32 %r
}

define amdgpu_kernel void @calls(ptr addrspace(1) %out, i32 %a) {
  %c = load i32, ptr addrspace(1) @counter
  %x = call i32 @up(i32 %a)
  %y = call i32 @down(i32 %c)
  %r = mul i32 %x, %y
  store i32 %r, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @exchanges(ptr addrspace(1) %data, float %scale) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %u = xor i32 %t, 1
  %p = getelementptr float, ptr addrspace(1) %data, i32 %t
  %x = load float, ptr addrspace(1) %p
  %y = fadd float %x, %scale
  %mine = getelementptr float, ptr addrspace(3) @shared, i32 %t
  %theirs = getelementptr float, ptr addrspace(3) @shared, i32 %u
  store float %y, ptr addrspace(3) %mine
  call void @llvm.amdgcn.s.barrier()
  %z = load float, ptr addrspace(3) %theirs
  store float %z, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @halves(ptr addrspace(1) %out, float %x) {
  %y = fmul float %x, 0.5
  store float %y, ptr addrspace(1) %out
  ret void
}
