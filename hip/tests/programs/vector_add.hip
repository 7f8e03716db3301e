// The first program of every course, with the queries and the timing that usually come with it.
#include <cmath>

#include "check.h"

__global__ void add(const float *a, const float *b, float *sum, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) sum[i] = sqrtf(a[i]) + sinf(b[i]);
}

int main() {
    int devices, value;
    hipDeviceProp_t device;
    HIP(hipGetDeviceCount(&devices));
    HIP(hipSetDevice(devices - 1));
    HIP(hipGetDeviceProperties(&device, 0));
    printf("%s: %d.%d, waves of %d, %zu bytes of LDS\n", device.gcnArchName, device.major, device.minor, device.warpSize,
           device.sharedMemPerBlock);
#define SAME(attribute, property) \
    HIP(hipDeviceGetAttribute(&value, hipDeviceAttribute##attribute, 0)), EXPECT(value > 0 && value == device.property)
    SAME(MaxThreadsPerBlock, maxThreadsPerBlock), SAME(MaxBlockDimZ, maxThreadsDim[2]), SAME(MaxGridDimY, maxGridSize[1]);
    SAME(MultiprocessorCount, multiProcessorCount), SAME(ClockRate, clockRate), SAME(L2CacheSize, l2CacheSize);
    SAME(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor), SAME(MemoryBusWidth, memoryBusWidth);
    SAME(ManagedMemory, managedMemory), SAME(CooperativeLaunch, cooperativeLaunch), SAME(WarpSize, warpSize);
    SAME(MaxSharedMemoryPerMultiprocessor, maxSharedMemoryPerMultiProcessor), SAME(MaxRegistersPerBlock, regsPerBlock);
    EXPECT(device.arch.hasDoubles && device.arch.has3dGrid && !device.arch.hasDynamicParallelism);

    const int count = 1000;
    static float a[count], b[count], sum[count];
    for (int i = 0; i < count; i++) a[i] = i, b[i] = i / 7.0f;
    float *on_a, *on_b, *on_sum, milliseconds;
    HIP(hipMalloc(&on_a, sizeof a));
    HIP(hipMalloc(&on_b, sizeof b));
    HIP(hipMalloc(&on_sum, sizeof sum));
    HIP(hipMemcpy(on_a, a, sizeof a, hipMemcpyHostToDevice));
    HIP(hipMemcpy(on_b, b, sizeof b, hipMemcpyDefault));
    hipEvent_t start, stop;
    HIP(hipEventCreate(&start));
    HIP(hipEventCreate(&stop));
    HIP(hipEventRecord(start));
    add<<<(count + 255) / 256, 256>>>(on_a, on_b, on_sum, getenv("OVERRUN") ? count + 1 : count);
    HIP(hipGetLastError());
    HIP(hipEventRecord(stop));
    HIP(hipEventSynchronize(stop));
    HIP(hipEventElapsedTime(&milliseconds, start, stop));
    HIP(hipMemcpy(sum, on_sum, sizeof sum, hipMemcpyDeviceToHost));
    for (int i = 0; i < count; i++) EXPECT(std::fabs(sum[i] - (std::sqrt(a[i]) + std::sin(b[i]))) < 1e-5);
    EXPECT(milliseconds >= 0);
    HIP(hipFree(on_a));
    HIP(hipFree(on_b));
    HIP(hipFree(on_sum));
    puts("passed");
}
