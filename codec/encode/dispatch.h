/* What encodes is compiled as NAME_baseline and, on x86, as NAME_avx2. Both give the same bits. */
#pragma once

#include "codec/kernel/cpu.h"

#if defined(__x86_64__)
#define QFS_BEST_BUILD(name, level) \
    ((level) != qfs_cpu_select("scalar") ? &name##_avx2 : &name##_baseline)
#else
#define QFS_BEST_BUILD(name, level) (&name##_baseline)
#endif
