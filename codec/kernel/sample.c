#include "codec/kernel/sample.h"

#include "codec/kernel/code.h"
#include "codec/kernel/method.h"

#include <string.h>

bool qfs_sample_get(size_t index, struct qfs_sample *sample)
{
    const struct qfs_sample configured[] = {
        {"F32 shifted", qfs_method_f32_shifted(-1)},
        {"INT4", qfs_method_int4(64)},
        {"INT4/128", qfs_method_int4(128)},
        {"INT4/32", qfs_method_int4(32)},
        {"INT4/50", qfs_method_int4(50)},
        {"INT8", qfs_method_int8(4096, 1.0F / 127)},
        {"NF4", qfs_method_bnb4(QFS_BNB4_NF4, 64)},
        {"NF4 nested", qfs_method_bnb4_nested(QFS_BNB4_NF4, 64, 256, 0.05F)},
        {"FP4/4096", qfs_method_bnb4(QFS_BNB4_FP4, 4096)},
        {"UINT2",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 2}, 2, 64, QFS_OFFSET_ADDED)},
        {"UINT3",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 3}, 3, 128, QFS_OFFSET_SUBTRACTED)},
        {"UINT4",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 4}, 4, 128, QFS_OFFSET_SUBTRACTED)},
        {"UINT6",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 6}, 6, 64, QFS_OFFSET_ADDED)},
        {"UINT8",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 8}, 8, 128, QFS_OFFSET_SUBTRACTED)},
        {"E2M1/16", qfs_method_matrix((struct qfs_code){QFS_CODE_E2M1, 4}, 4, 16, QFS_OFFSET_NONE)},
        {"E2M1/32", qfs_method_matrix((struct qfs_code){QFS_CODE_E2M1, 4}, 4, 32, QFS_OFFSET_NONE)},
        {"E3M2/32", qfs_method_matrix((struct qfs_code){QFS_CODE_E3M2, 6}, 6, 32, QFS_OFFSET_NONE)},
        {"E4M3", qfs_method_matrix((struct qfs_code){QFS_CODE_E4M3, 8}, 8, 128, QFS_OFFSET_NONE)},
        {"codebook 32", qfs_method_codebook(32, 64)},
        {"codebook 256", qfs_method_codebook(256, 128)},
        {"binned", qfs_method_binned(4, 128)},
        {"lanewise", qfs_method_lanewise((struct qfs_code){QFS_CODE_UNSIGNED, 4}, 4)},
        {"act-order", qfs_method_act_order((struct qfs_code){QFS_CODE_UNSIGNED, 4}, 4, 4096, 32)},
        {"act-order, wide",
         qfs_method_act_order((struct qfs_code){QFS_CODE_UNSIGNED, 4}, 4, 14336, 112)},
        {"turbo2bit", qfs_method_turbo2(128, 128)},
        {"turbo2bit/96", qfs_method_turbo2(96, 128)},
        {"turbo2bit/256", qfs_method_turbo2(256, 256)},
    };

    for (enum qfs_kernel kernel = 0; kernel < QFS_KERNEL_COUNT; kernel++) {
        sample->name = qfs_kernel_name(kernel);
        if (qfs_method_for_type(sample->name, &sample->method) && index-- == 0)
            return true;
    }
    if (index >= sizeof configured / sizeof *configured)
        return false;
    *sample = configured[index];
    return true;
}

static void fill(const struct qfs_job *job, uint8_t *input, uint64_t state, uint64_t keep,
                 uint64_t set)
{
    for (size_t at = 0; at < job->input_size; at += sizeof state) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        uint64_t bits = ((state ^ state >> 32) & keep) | set;

        memcpy(input + at, &bits, sizeof bits);
    }
}

void qfs_sample_fill_wild(const struct qfs_job *job, void *input, uint64_t seed)
{
    fill(job, input, seed, ~0ULL, 0);
}

void qfs_sample_fill_tame(const struct qfs_job *job, void *input, uint64_t seed)
{
    /* These exponent bits make any aligned F16, F32 or F64 a small normal number. */
    fill(job, input, seed, 0x83FF83FF83FF83FFULL, 0x3C003C003C003C00ULL);
}
