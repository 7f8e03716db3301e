// Prints the same on the host and on the device, and then perhaps fails an assertion.
#include <cassert>

#include "check.h"

__host__ __device__ void report(int i) {
    const char *long_text = "a string that is too long for one packet, since that holds only seven words of eight bytes";
    printf("%d: %5u %-4x| %lld %c %s %.3f %e %*d %%\n", i, 7u * i, 255 - i, -(1ll << 40) * i, 'a' + i, i % 2 ? long_text : "b",
           i / 3.0f, 1e10 * i, i, 5);
}

__global__ void print(int limit) {
    report(threadIdx.x);
    assert(threadIdx.x < limit);
}

int main(int count, char **) {
    for (int i = 0; i < 5; i++) report(i);
    puts("device");
    print<<<1, 5>>>(count > 1 ? 3 : 5);
    HIP(hipDeviceSynchronize());
    puts("device");
}
