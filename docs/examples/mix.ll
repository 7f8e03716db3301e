define <2 x half> @mix(<2 x half> %a, <2 x half> %b, <2 x half> %c) #0 {
  %x = fpext <2 x half> %a to <2 x float>
  %y = fpext <2 x half> %b to <2 x float>
  %z = fpext <2 x half> %c to <2 x float>
  %sum = call <2 x float> @llvm.fmuladd.v2f32(<2 x float> %x, <2 x float> %y, <2 x float> %z)
  %r = fptrunc <2 x float> %sum to <2 x half>
  ret <2 x half> %r
}

attributes #0 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
