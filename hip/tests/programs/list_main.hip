// The other file. It builds the list, with each node in an allocation of its own.
#include "list.h"

__device__ Node last = {nullptr, 500};

__global__ void chain(Node *node, const Node *next, int value) { *node = {next, value}; }

int main() {
    Node *first;
    HIP(hipGetSymbolAddress((void **)&first, HIP_SYMBOL(last)));
    for (int value = 1; value <= 10; value++) {
        Node *next = first;
        HIP(hipMalloc(&first, sizeof(Node)));
        chain<<<1, 1>>>(first, next, value);
    }
    EXPECT(sum_on_device(first) == 1555 && sum_on_device(first) == 2555);
    puts("passed");
}
