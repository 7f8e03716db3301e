#define __global__ __attribute__((global))

extern "C" __global__ void saxpy(float a, const float *x, float *y) {
    unsigned i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
    y[i] += a * x[i];
}
