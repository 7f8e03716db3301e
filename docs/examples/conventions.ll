define void @store_48(<2 x i48> %a, ptr addrspace(1) %p) {
  %element = extractelement <2 x i48> %a, i32 1
  %wide = zext i48 %element to i64
  store i64 %wide, ptr addrspace(1) %p
  ret void
}

define <2 x i48> @return_48() {
  ret <2 x i48> <i48 4294967297, i48 8589934594>
}

define <2 x bfloat> @return_bfloats() {
  ret <2 x bfloat> <bfloat 1.0, bfloat 2.0>
}

define i16 @middle_of_three(<3 x i16> inreg %a) {
  %element = extractelement <3 x i16> %a, i32 1
  ret i16 %element
}
