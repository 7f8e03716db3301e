// What the programs share. They are ordinary HIP, and know nothing of the emulator.
#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(9)))
#define HIP(call) EXPECT((call) == hipSuccess)
