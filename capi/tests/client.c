/* A client of the library. Its arguments are the files of code that c_client.rs assembled. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "waveproof.h"

static uint32_t code[64], out[512];

/* Every kernel goes to the same address, as with a client that frees and allocates. */
static uint32_t load(const char *path) {
    FILE *file = fopen(path, "rb");
    assert(file);
    size_t bytes = fread(code, 1, sizeof code, file);
    fclose(file);
    memset(out, 0xff, sizeof out);
    return (uint32_t)bytes;
}

static void expect(int32_t status, int32_t wanted, const char *words) {
    if (status != wanted || !strstr(waveproof_last_error(), words) || (!wanted && *waveproof_last_error())) {
        printf("wanted %d with `%s`, got %d with `%s`\n", wanted, words, status, waveproof_last_error());
        exit(1);
    }
}

static void like_remu(const char *path) {
    uint32_t bytes = load(path);
    const uint64_t args[1] = {(uintptr_t)out};
    /* The last workgroup's s13, s14 and s15 remain, and the last work-item's v0. */
    const uint32_t grids[4][3] = {{5, 1, 1}, {5, 4, 1}, {5, 4, 3}, {5, 1, 3}};
    const uint32_t ids[4][3] = {{0, 0, 4}, {0, 4, 3}, {4, 3, 2}, {4, 0, 2}};
    for (int i = 0; i < 4; i++) {
        expect(run_asm((const char *)code, bytes, grids[i][0], grids[i][1], grids[i][2], 8, 3, 2, args), 0, "");
        assert(!memcmp(out, ids[i], sizeof ids[i]) && out[3] == (7 | 2 << 10 | 1 << 20));
    }
    expect(run_asm(NULL, 4, 1, 1, 1, 1, 1, 1, args), WAVEPROOF_INVALID, "there is no code");
    expect(run_asm((const char *)code, bytes, 1, 1, 1, 2048, 1, 1, args), WAVEPROOF_INVALID, "1 to 1024 work-items");
}

static waveproof_dispatch dispatch_of(const char *arch, const char *path) {
    static uint32_t sgprs[2];
    sgprs[0] = (uint32_t)(uintptr_t)out, sgprs[1] = (uint32_t)((uint64_t)(uintptr_t)out >> 32);
    return (waveproof_dispatch){
        .struct_bytes = sizeof(waveproof_dispatch), .arch = arch, .code = code, .code_bytes = load(path),
        .user_sgprs = sgprs, .user_sgpr_count = 2, .workgroups = {1, 1, 1}, .workgroup_size = {64, 1, 1},
        .rsrc1 = WAVEPROOF_RSRC1_STANDARD, .rsrc2 = 2 << 1 | 1 << 7,
    };
}

/* The kernel doubles the least denormal, and reads the dword before its own first instruction. */
static void mode_and_pc(const char *arch, const char *path) {
    waveproof_dispatch dispatch = dispatch_of(arch, path);
    memmove(code + 1, code, dispatch.code_bytes);
    code[0] = 0xc0ffee, dispatch.code = code + 1;
#ifdef __x86_64__
    unsigned before = _mm_getcsr(), flushing = before | 0x8040;
    _mm_setcsr(flushing);
#endif
    expect(waveproof_run_unchecked(&dispatch), WAVEPROOF_OK, "");
#ifdef __x86_64__
    assert(_mm_getcsr() == flushing);
    _mm_setcsr(before);
#endif
    assert(out[0] == 2 && out[1] == 0xc0ffee && out[126] == 2 && out[128] == 0xffffffff);
    dispatch.rsrc1 &= ~(3u << 16);
    waveproof_memory memory[] = {{out, 127 * sizeof *out}, {code, sizeof *code}, {out + 100, 28 * sizeof *out}};
    expect(waveproof_run(&dispatch, memory, 2), WAVEPROOF_FAULT, "out of bounds");
    expect(waveproof_run(&dispatch, NULL, 1), WAVEPROOF_INVALID, "the memory is null");
    expect(waveproof_run(&dispatch, memory, 3), WAVEPROOF_OK, "");
    assert(out[0] == 0);
}

#define REFUSED(change, words)                                                  \
    do {                                                                        \
        waveproof_dispatch bad = good;                                          \
        bad.change;                                                             \
        expect(waveproof_run_unchecked(&bad), WAVEPROOF_INVALID, words);        \
    } while (0)

static void failures(const char *endless) {
    waveproof_dispatch good = dispatch_of("gfx950", endless);
    good.budget = 1000;
    expect(waveproof_run_unchecked(&good), WAVEPROOF_FAULT, "budget is exhausted");
    expect(waveproof_run_unchecked(NULL), WAVEPROOF_INVALID, "the dispatch is null");
    REFUSED(struct_bytes = 8, "struct_bytes is 8");
    REFUSED(arch = NULL, "arch is null");
    REFUSED(arch = "gfx803", "`gfx803` is not supported");
    REFUSED(wave_size = 32, "cdna4 has no wave32");
    REFUSED(user_sgprs = NULL, "user_sgprs is null");
    REFUSED(user_sgpr_count = 33, "more than 32");
    REFUSED(lds_bytes = 1 << 20, "bytes of LDS");
    REFUSED(reserved = 1, "reserved");
    code[0] = 0xffffffff;
    expect(waveproof_run_unchecked(&good), WAVEPROOF_FAULT, "undefined instruction");
}

int main(int count, char **paths) {
    assert(count == 6);
    like_remu(paths[1]);
    mode_and_pc("rdna3", paths[2]);
    mode_and_pc("gfx1201", paths[3]);
    mode_and_pc("cdna4", paths[4]);
    failures(paths[5]);
    printf("%s\n", waveproof_version());
    return 0;
}
