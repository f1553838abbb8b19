/* An encoder is the reverse of a kernel: given a job's values, it writes that job's input. */
#pragma once

#include "codec/kernel/job.h"

enum {
    QFS_ENCODE_NIBBLE_GROUP = 64,
    QFS_ENCODE_TURBO2_GROUP = 128,
    QFS_ENCODE_NVFP4_GROUP = 16,
    QFS_ENCODE_MXFP4_GROUP = 32,
    QFS_SEARCH_SCRATCH_BYTES = 8, /* for each value */
};

/*
 * `values` are finite, and are followed by zeros to the end of the last unit. Returns false if
 * they are too large for the format.
 */
typedef bool qfs_encoder_fn(const struct qfs_job *job, const float *values, void *input);

/* The types whose scales searched.h finds. */
enum qfs_searched {
    QFS_SEARCHED_FP8,
    QFS_SEARCHED_INT8,
    QFS_SEARCHED_INT4,
    QFS_SEARCHED_NVFP4,
    QFS_SEARCHED_MXFP4,
};

struct qfs_search {
    enum qfs_searched type;
    uint32_t group;
    float global_scale; /* NVFP4's, which divides its scales */
    const float *values;
    size_t count; /* whole groups */
    /* The results: the operands of qfs_method_matrix(), and the scales as a file has them. */
    uint8_t *codes;
    float *scales;
    void *stored_scales;
    uint32_t *scratch;
};

struct qfs_searcher {
    float (*largest)(const float *values, size_t count); /* magnitude */
    void (*run)(const struct qfs_search *search);
};
