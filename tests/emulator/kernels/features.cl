// One kernel for each part of the launch and the instruction set that compiled code leans on.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define LOCAL_ID __builtin_amdgcn_workitem_id_x()
#define ID (__builtin_amdgcn_workgroup_id_x() * 128 + LOCAL_ID)
#define BARRIER                                             \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");  \
    __builtin_amdgcn_s_barrier();                           \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#define KERNEL(name) kernel void name(global ulong *out, global const ulong *in)

KERNEL(collatz) {
    uint n = in[ID] % 200 + 1, steps = 0;
    for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    out[ID] = steps;
}

KERNEL(reduce) {
    local ulong sums[128];
    sums[LOCAL_ID] = in[ID];
    for (uint step = 64; step > 0; step /= 2) {
        BARRIER;
        if (LOCAL_ID < step) sums[LOCAL_ID] += sums[LOCAL_ID + step];
    }
    BARRIER;
    out[ID] = sums[0];
}

KERNEL(histogram) {
    __atomic_fetch_add(&out[in[ID] % 8], in[ID], __ATOMIC_RELAXED);
    __atomic_fetch_max((global uint *)&out[8], (uint)in[ID], __ATOMIC_RELAXED);
}

KERNEL(divide_64) {
    ulong a = in[ID], b = in[ID ^ 1] >> a % 64 | 2;
    out[ID] = a / b ^ (long)a % (long)b;
}

KERNEL(divide_f32) { out[ID] = as_uint(as_float((uint)in[ID] & 0x80ffffff) / as_float((uint)(in[ID] >> 32) & 0xbfffffff | 1)); }

KERNEL(divide_f64) { out[ID] = as_ulong(as_double(in[ID] & 0x801fffffffffffff) / as_double(in[ID ^ 1] >> 2 | 1)); }

KERNEL(halves) {
    half a = as_half((ushort)(in[ID] & 0xbfff)), b = as_half((ushort)(in[ID] >> 16 & 0xbfff));
    half product = a * b;
    out[ID] = as_ushort((half)(product + a));
}

__attribute__((noinline)) uint2 advance(uint2 pair) { return (uint2)(pair.y, pair.x + pair.y); }

__attribute__((noinline)) uint fibonacci(uint n) {
    uint2 pair = (uint2)(0, 1);
    while (n--) pair = advance(pair);
    return pair.x;
}

KERNEL(calls) { out[ID] = fibonacci(in[ID] % 7); }

constant uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

KERNEL(scratch) {
    volatile uint table[32];
    for (uint i = 0; i < 32; i++) table[i] = i * primes[in[ID] % 8];
    out[ID] = table[in[ID ^ 1] % 32];
}

KERNEL(shuffles) {
    uint lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)), mine = in[ID];
    uint far = __builtin_amdgcn_ds_bpermute((lane ^ 21) * 4, mine);
    uint near = __builtin_amdgcn_update_dpp(0u, mine, 0x1b, 0xf, 0xf, false);
    out[ID] = (ulong)far << 32 | near;
}

struct Affine { uchar shift; ulong factor; };

kernel void arguments(global uint *out, struct Affine affine, local uint *shared) {
    uint x = __builtin_amdgcn_workgroup_id_x() * 5 + __builtin_amdgcn_workitem_id_x();
    uint y = __builtin_amdgcn_workgroup_id_y() * 3 + __builtin_amdgcn_workitem_id_y();
    uint z = __builtin_amdgcn_workgroup_id_z() * 2 + __builtin_amdgcn_workitem_id_z();
    uint index = (z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x;
    volatile local uint *mine = shared + x % 5 + y % 3 * 5 + z % 2 * 15;
    *mine = index * affine.factor;
    out[index] = *mine + affine.shift;
}
