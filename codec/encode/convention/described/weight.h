/* What the research types share: each writes described tensors, as in docs/described.md. */
#pragma once

#include "codec/encode/convention/convention.h"
#include "codec/encode/convention/described/loops.h"

/* The operands of a weight with scales. Those of its type follow. */
enum {
    QFS_WEIGHT_CODES,
    QFS_WEIGHT_SCALES,
    QFS_WEIGHT_OWN,
};

/* The first member of each type's state. */
struct qfs_weight {
    uint64_t rows, columns;
    uint32_t group;  /* columns that share a scale; the last of a row may be fewer */
    uint32_t bits;   /* of codes, for each value; every row starts at a new byte */
    uint32_t planes; /* of codes, one after another */
};

bool qfs_weight_takes(const struct qfs_output_draft *draft, const struct qfs_tensor *tensor);
bool qfs_weights_begin(struct qfs_output_draft *draft, GError **error);
bool qfs_weights_end(struct qfs_output_draft *draft, GError **error);

#define QFS_DESCRIBED_CONVENTION(name, add)                             \
    {                                                                   \
        name, qfs_weight_takes, add, qfs_weights_begin, qfs_weights_end \
    }

/* Gives `made` a state of `size` bytes, zero but for its weight. Returns its settings, to add to.
 */
cJSON *qfs_weight_describe(struct qfs_output_draft *draft, struct qfs_output_tensor *made,
                           const char *value_repr, const struct qfs_output_coder *coder,
                           size_t size);

/* Adds the buffers of codes and of scales. */
void qfs_weight_add_scaled(struct qfs_output_draft *draft, struct qfs_output_tensor *made,
                           const char *suffix, const char *type, uint32_t bits, uint32_t planes);

/* The length of each stretch of a slice: a row, or all of it if no group ends early. */
size_t qfs_weight_stretch_length(const struct qfs_output_slice *slice);

/*
 * Encodes `values`, which stand for the slice's, and puts their codes and scales. That takes the
 * usual scratch memory, and no more.
 */
bool qfs_weight_encode(const struct qfs_output_slice *slice, const float *values,
                       qfs_stretch_fn *encode, const void *book, float *decoded, GError **error);

/* Fails unless all that a slice decodes to is finite in bf16. */
bool qfs_weight_check_range(const struct qfs_output_slice *slice, const float *decoded,
                            GError **error);
