// The code object for module.c.
static volatile int one = 1;
int factor;

__attribute__((constructor)) static void prepare(void) { factor = 3 * one; }

__attribute__((amdgpu_kernel)) void scale(int *cells, int term) {
    int *cell = &cells[__builtin_amdgcn_workitem_id_x()];
    *cell = *cell * factor + term;
}
