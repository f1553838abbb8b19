#include "codec/encode/encoder.h"

#define ENCODER_TABLE qfs_encoders_baseline
#include "codec/encode/instantiate.h"

qfs_encoder_fn *qfs_encoder_for(const struct qfs_method *method, const struct qfs_cpu_level *level)
{
#if defined(__x86_64__)
    extern qfs_encoder_fn *const qfs_encoders_avx2[];

    if (level != qfs_cpu_select("scalar"))
        return qfs_encoders_avx2[method->kernel];
#endif
    return qfs_encoders_baseline[method->kernel];
}
