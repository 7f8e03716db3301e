// Sums with shuffles and atomics, variables of every kind, the clocks, and workgroups that wait for each other.
#include "check.h"

__constant__ int weights[4];
__device__ unsigned arrived;
__device__ unsigned long long total = 7;
__managed__ int shares[64];

__global__ void reduce(const int *values, int count, float *fractions) {
    extern __shared__ int of_wave[];
    int sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) sum += values[i] * weights[i % 4];
    for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_down(sum, step);
    if (threadIdx.x % warpSize == 0) of_wave[threadIdx.x / warpSize] = sum;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int wave = 1; wave < blockDim.x / warpSize; wave++) sum += of_wave[wave];
    shares[blockIdx.x] = sum;
    atomicAdd(&total, sum);
    __threadfence();
    atomicAdd(&arrived, 1);
    // The time keeps the waiting workgroups from ever being in the same state twice.
    long long began = wall_clock64(), cycles = clock64();
    while (atomicAdd(&arrived, 0) < gridDim.x && wall_clock64() - began < 1ll << 40) {}
    while (clock64() == cycles) {}
    fractions[blockIdx.x] = float(sum) / atomicAdd(&total, 0);
}

int main() {
    const int count = 10000, groups = 64, given[4] = {1, 2, 3, 4};
    int *values;
    float *fractions;
    HIP(hipMallocManaged(&values, count * sizeof(int)));
    HIP(hipMallocManaged(&fractions, groups * sizeof(float)));
    unsigned long long want = 7, got;
    for (int i = 0; i < count; i++) want += (values[i] = i % 13) * given[i % 4];
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(weights), given, sizeof given));
    void *arguments[] = {&values, (void *)&count, &fractions};
    HIP(hipLaunchCooperativeKernel((void *)reduce, groups, 128, arguments, 4 * sizeof(int), 0));
    HIP(hipDeviceSynchronize());
    HIP(hipMemcpyFromSymbol(&got, HIP_SYMBOL(total), sizeof got));
    EXPECT(got == want);
    for (int group = 0; group < groups; group++) EXPECT(shares[group] > 0 && fractions[group] == float(shares[group]) / want);
    EXPECT(hipMemcpyToSymbol(HIP_SYMBOL(weights), given, sizeof given, 4) == hipErrorInvalidValue);
    puts("passed");
}
