define amdgpu_kernel void @compare_three(<3 x i16> %a, ptr addrspace(1) %p) {
  %x = extractelement <3 x i16> %a, i32 0
  %y = extractelement <3 x i16> %a, i32 1
  %z = extractelement <3 x i16> %a, i32 2
  %is_x = icmp eq i16 %x, 1
  %is_y = icmp eq i16 %y, 2
  %is_z = icmp eq i16 %z, 3
  %two = and i1 %is_x, %is_y
  %all = and i1 %two, %is_z
  %result = zext i1 %all to i32
  store i32 %result, ptr addrspace(1) %p
  ret void
}
