#include "codec/encode/dispatch.h"

#define LOOPS_TABLE qfs_described_loops_baseline
#include "codec/encode/convention/described/instantiate.h"

extern const struct qfs_described_loops qfs_described_loops_avx2;

const struct qfs_described_loops *qfs_described_loops(const struct qfs_cpu_level *level)
{
    return QFS_BEST_BUILD(qfs_described_loops, level);
}
