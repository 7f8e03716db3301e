/* Runs AMD GPU kernels on the CPU. Link with -lwaveproof_c.
 *
 * A kernel's global addresses are addresses of this process. waveproof_run checks them against the memory that it is
 * given. The other two functions are given none, and are UNSAFE: a kernel that strays corrupts or ends the process, as C
 * code would. LDS, scratch and the PC are always checked.
 *
 * Every function may be called from any thread, and leaves the floating-point environment as it found it.
 */
#ifndef WAVEPROOF_H
#define WAVEPROOF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WAVEPROOF_OK = 0,
    WAVEPROOF_INVALID = 1, /* The request makes no sense. Nothing has run. */
    WAVEPROOF_FAULT = 2,   /* The kernel faulted. Memory holds what it had written by then. */
    WAVEPROOF_INTERNAL = 3, /* A bug in waveproof. */
    WAVEPROOF_FINDINGS = 4  /* WAVEPROOF_SANITIZE=1 is in the environment, and the sanitizer has found mistakes. */
};

/* COMPUTE_PGM_RSRC1 for the usual float mode: nearest-even, denormals kept, IEEE and DX10 clamp on. */
#define WAVEPROOF_RSRC1_STANDARD 0x00af0000u

/* What a driver would put in the dispatch registers. Start from zeros. */
typedef struct waveproof_dispatch {
    uint32_t struct_bytes;      /* sizeof(waveproof_dispatch), so that the struct can grow */
    uint32_t wave_size;         /* 32 or 64; 0 for 32 on RDNA and CDNA5, else 64 */
    const char *arch;           /* such as "rdna4" or "gfx950" */
    const void *code;           /* the first instruction; the PC is this very address */
    const uint32_t *user_sgprs; /* the values of s0 and up */
    uint32_t code_bytes;
    uint32_t user_sgpr_count;   /* at most 32 */
    uint32_t workgroups[3];
    uint32_t workgroup_size[3];
    uint32_t rsrc1;             /* COMPUTE_PGM_RSRC1, for its float mode */
    uint32_t rsrc2;             /* COMPUTE_PGM_RSRC2, for which ids a wave gets, and in which SGPRs */
    uint32_t lds_bytes;
    uint32_t scratch_bytes;     /* for each lane */
    uint64_t budget;            /* instructions for each workgroup; 0 for WAVEPROOF_BUDGET, or else ten minutes */
    uint32_t threads;           /* 0 for WAVEPROOF_THREADS, or else 1 */
    uint32_t reserved;          /* 0 */
} waveproof_dispatch;

/* Bytes that a kernel may read and write. */
typedef struct waveproof_memory {
    void *start;
    size_t bytes;
} waveproof_memory;

/* Runs a kernel to its end, and returns one of the codes above. An access outside the `count` parts of `memory` is a
 * fault. They must include the kernel's arguments, and any constants around its code. They may overlap. */
int32_t waveproof_run(const waveproof_dispatch *dispatch, const waveproof_memory *memory, size_t count);

/* The same without any check of global addresses. */
int32_t waveproof_run_unchecked(const waveproof_dispatch *dispatch);

/* remu's interface: wave32 RDNA3 code on a grid of gx * gy * gz workgroups of lx * ly * lz work-items.
 *
 * `args` is in s[0:1] and the packed work-item ids are in v0. The workgroup's ids are in s13 to s15 if gz > 1, or else
 * in s14 and s15 if gy > 1, or else in s15. There are 64 KiB of LDS, and as much scratch for each lane.
 * It returns one of the codes above. remu has no way to ask why, so a failure is also reported on standard error. */
int32_t run_asm(const char *code, uint32_t code_bytes, uint32_t gx, uint32_t gy, uint32_t gz, uint32_t lx, uint32_t ly,
                uint32_t lz, const uint64_t *args);

/* Why this thread's last run failed, in UTF-8, or "" if it did not. The text lasts until the thread's next run. */
const char *waveproof_last_error(void);

/* Such as "0.1.0". */
const char *waveproof_version(void);

#ifdef __cplusplus
}
#endif

#endif
