// Code with loops, calls, barriers, LDS, atomics and a table, so that a compiler's output has all that goes with them.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

__constant float weights[4] = {0.5f, 1.25f, -3.0f, 7.5f};

__attribute__((noinline)) static float blend(float x, half y, int turns) {
    for (int i = 0; i < turns; i++)
        x = x * weights[i & 3] + (float)(y * (half)i);
    return x;
}

__kernel void reduce(__global float *out, __global const half *in, __global int *count, int turns) {
    __local float partial[64];
    unsigned id = __builtin_amdgcn_workitem_id_x();
    partial[id] = blend(out[id], in[id], turns);
    __builtin_amdgcn_s_barrier();
    if (id % 3 == 0)
        out[id] = partial[id ^ 1] / partial[63 - id];
    __atomic_fetch_add(count, id / (turns | 1), __ATOMIC_RELAXED);
}

__kernel void scale(__global double *values, __global const long *index) {
    double kept[16];
    for (int i = 0; i < 16; i++)
        kept[index[i] & 15] = values[i] * 1.5;
    values[0] = kept[index[16] & 15];
}
