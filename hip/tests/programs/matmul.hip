// A product of matrices in tiles, with a template, rows that have a pitch, pinned memory and a stream.
#include "check.h"

struct Matrix {
    double *cells;
    size_t pitch;
    __device__ double &at(int row, int column) const { return cells[row * pitch / sizeof(double) + column]; }
};

template <int TILE> __global__ __launch_bounds__(TILE * TILE) void multiply(Matrix a, Matrix b, Matrix c, int side) {
    __shared__ double left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    double sum = 0;
    for (int start = 0; start < side; start += TILE) {
        left[y][x] = a.at(row, start + x);
        right[y][x] = b.at(start + y, column);
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        if (side > 0) __syncthreads();
    }
    c.at(row, column) = sum;
}

int main() {
    const int side = 48, row = side * sizeof(double);
    double *host[3];
    Matrix on[3];
    hipStream_t stream;
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    for (int m = 0; m < 3; m++) {
        HIP(hipHostMalloc(&host[m], side * row));
        HIP(hipMallocPitch(&on[m].cells, &on[m].pitch, row, side));
        for (int i = 0; i < side * side; i++) host[m][i] = (i * (m + 3)) % 11 - 5;
        HIP(hipMemcpy2DAsync(on[m].cells, on[m].pitch, host[m], row, row, side, hipMemcpyHostToDevice, stream));
    }
    hipLaunchKernelGGL(multiply<16>, dim3(3, 3), dim3(16, 16), 0, stream, on[0], on[1], on[2], side);
    HIP(hipMemcpy2DAsync(host[2], row, on[2].cells, on[2].pitch, row, side, hipMemcpyDeviceToHost, stream));
    bool is_done = false;
    HIP(hipLaunchHostFunc(stream, [](void *flag) { *(bool *)flag = hipDeviceSynchronize() == hipSuccess; }, &is_done));
    HIP(hipStreamSynchronize(stream));
    for (int i = 0; i < side * side; i++) {
        double sum = 0;
        for (int k = 0; k < side; k++) sum += host[0][i / side * side + k] * host[1][k * side + i % side];
        EXPECT(host[2][i] == sum);
    }
    hipFuncAttributes kernel;
    HIP(hipFuncGetAttributes(&kernel, (void *)multiply<16>));
    EXPECT(is_done && kernel.maxThreadsPerBlock == 256 && kernel.sharedSizeBytes == 2 * 16 * 16 * sizeof(double));
    multiply<16><<<1, dim3(32, 16)>>>(on[0], on[1], on[2], side);
    EXPECT(hipPeekAtLastError() == hipErrorInvalidConfiguration && hipGetLastError() == hipErrorInvalidConfiguration);
    HIP(hipGetLastError());
    HIP(hipStreamDestroy(stream));
    puts("passed");
}
