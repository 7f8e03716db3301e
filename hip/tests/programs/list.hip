// One file of a program of two. It sums a linked list whose last node is a variable in the other file's code.
#include "list.h"

static __device__ int calls;

__global__ void sum(const Node *node, int *out) {
    for (*out = 1000 * ++calls; node; node = node->next) *out += node->value;
}

int sum_on_device(const Node *first) {
    int *out, result;
    HIP(hipMalloc(&out, sizeof(int)));
    sum<<<1, 1>>>(first, out);
    HIP(hipMemcpyDtoH(&result, out, sizeof(int)));
    HIP(hipFree(out));
    return result;
}
