#define LOOPS_TABLE qfs_described_loops_baseline
#include "codec/encode/convention/described/instantiate.h"

const struct qfs_described_loops *qfs_described_loops(const struct qfs_cpu_level *level)
{
#if defined(__x86_64__)
    extern const struct qfs_described_loops qfs_described_loops_avx2;

    if (level != qfs_cpu_select("scalar"))
        return &qfs_described_loops_avx2;
#endif
    return &qfs_described_loops_baseline;
}
