// Loads a code object by itself, from its path and from memory, and makes mistakes.
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define FAILS(call, error) ((call) == (error) ? (void)0 : (printf("line %d: %s\n", __LINE__, #call), exit(9)))
#define HIP(call) FAILS(call, hipSuccess)

int main(int count, char **words) {
    static char image[1 << 16];
    fread(image, 1, sizeof image, fopen(words[1], "rb"));
    hipModule_t modules[2];
    hipFunction_t scale;
    HIP(hipModuleLoad(&modules[0], words[1]));
    HIP(hipModuleLoadData(&modules[1], image));
    int *cells, got[4];
    HIP(hipMalloc((void **)&cells, sizeof got));
    HIP(hipMemsetD32(cells, 1, 4));
    struct { int *cells; int term; } packed = {cells, 5};
    size_t size = sizeof packed;
    void *each[] = {&packed.cells, &packed.term};
    void *list[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    for (int i = 0; i < 2; i++) {
        hipDeviceptr_t factor;
        HIP(hipModuleGetFunction(&scale, modules[i], "scale"));
        HIP(hipModuleGetGlobal(&factor, NULL, modules[i], "factor"));
        if (i) HIP(hipMemsetD32(factor, 10, 1));
        HIP(hipModuleLaunchKernel(scale, 1, 1, 1, 4, 1, 1, 0, 0, i ? NULL : each, i ? list : NULL));
    }
    HIP(hipMemcpyDtoH(got, cells, sizeof got));
    printf("%d %d\n", got[0], got[3]);

    hipGraph_t graph;
    FAILS(hipGraphCreate(&graph, 0), hipErrorNotSupported);
    FAILS(hipModuleGetFunction(&scale, modules[0], "absent"), hipErrorNotFound);
    FAILS(hipModuleLoadData(&modules[0], "no code at all"), hipErrorInvalidImage);
    FAILS(hipMemcpy(cells + 1, got, sizeof got, hipMemcpyHostToDevice), hipErrorInvalidValue);
    FAILS(hipMemcpy(got, cells, sizeof got, hipMemcpyHostToDevice), hipErrorInvalidValue);
    FAILS(hipMalloc((void **)&packed.cells, -1), hipErrorOutOfMemory);
    FAILS(hipSetDevice(1), hipErrorInvalidDevice);
    HIP(hipFree(cells));
    FAILS(hipFree(cells), hipErrorInvalidValue);
    puts(hipGetErrorName(hipGetLastError()));
    HIP(hipModuleUnload(modules[1]));
    FAILS(hipModuleLaunchKernel(scale, 1, 1, 1, 4, 1, 1, 0, 0, each, NULL), hipErrorInvalidDeviceFunction);
    // The host's own memory is out of a kernel's reach.
    packed.cells = got;
    HIP(hipModuleGetFunction(&scale, modules[0], "scale"));
    HIP(hipModuleLaunchKernel(scale, 1, 1, 1, 4, 1, 1, 0, 0, each, NULL));
    puts("not reached");
}
