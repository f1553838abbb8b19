#include "codec/kernel/cpu.h"

#include <strings.h>

extern qfs_kernel_fn *const qfs_kernels_scalar[],
    *const qfs_kernels_avx2[], *const qfs_kernels_avx512[], *const qfs_kernels_neon[];

static const struct qfs_cpu_level levels[] = {
    {"scalar", qfs_kernels_scalar},
#if defined(__x86_64__)
    {"avx2", qfs_kernels_avx2},
    {"avx512", qfs_kernels_avx512},
#elif defined(__aarch64__)
    {"neon", qfs_kernels_neon},
#endif
};

/* The index in `levels` that each name allows, on whichever architecture. */
static const struct {
    const char *name;
    size_t index;
} caps[] = {{"scalar", 0}, {"avx2", 1}, {"neon", 1}, {"avx512", 2}};

const char *qfs_cpu_built_in(size_t index)
{
    return index < sizeof levels / sizeof *levels ? levels[index].name : NULL;
}

const struct qfs_cpu_level *qfs_cpu_levels(size_t *count)
{
    *count = sizeof levels / sizeof *levels;
#if defined(__x86_64__)
    /* Every CPU with AVX2 and FMA has F16C, which older compilers cannot ask for by name. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        *count = 1;
    else if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl"))
        *count = 2;
#endif
    return levels;
}

const struct qfs_cpu_level *qfs_cpu_select(const char *cap)
{
    size_t count;
    const struct qfs_cpu_level *usable = qfs_cpu_levels(&count);

    if (!cap || !*cap)
        return &usable[count - 1];
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++) {
        if (strcasecmp(caps[i].name, cap) == 0)
            return &usable[caps[i].index < count ? caps[i].index : count - 1];
    }
    return NULL;
}
