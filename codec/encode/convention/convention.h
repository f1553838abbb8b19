/* What a convention of safetensors output provides. Each has a row in ../safetensors.c. */
#pragma once

#include "codec/encode/pieces.h"

/* A file that is being laid out. */
struct qfs_output_draft {
    const struct qfs_output_convention *convention;
    const struct qfs_model *model;
    const GArray *documents; /* of the model's folder, each with its text */
    const struct qfs_output_request *request;
    const struct qfs_output_layout *layout; /* with the tensors before the present one */
    struct qfs_output_pieces pieces;
    GHashTable *metadata; /* the model's, to add to; it frees its keys and values */
    const char *note;     /* for the layout */
    void *state;          /* the convention's, until the file is laid out */
    GDestroyNotify free_state;
};

struct qfs_output_convention {
    const char *name; /* as --type has it */
    /* Whether to quantize a tensor for which qfs_output_may_quantize() holds. */
    bool (*takes)(const struct qfs_output_draft *draft, const struct qfs_tensor *tensor);
    /* Adds the pieces of such a tensor, and gives it a method or a coder. */
    void (*add)(struct qfs_output_draft *draft, struct qfs_output_tensor *made);

    /* The rest may be NULL. These two are called before the first tensor and after the last. */
    bool (*begin)(struct qfs_output_draft *draft, GError **error);
    bool (*end)(struct qfs_output_draft *draft, GError **error);
    /* Adds members to the model's config. */
    void (*describe)(const struct qfs_output_layout *layout,
                     const struct qfs_output_request *request, cJSON *config);
    const void *variant; /* tells apart conventions that share their functions */
};

/* Adds a piece whose name is that of the tensor with a suffix; see qfs_output_pieces_add(). */
static inline void qfs_output_add(struct qfs_output_draft *draft,
                                  const struct qfs_output_tensor *made, const char *suffix,
                                  const char *type, struct qfs_shape shape, const void *bytes)
{
    qfs_output_pieces_add(&draft->pieces, made->from->name, suffix, type, shape, bytes);
}

extern const struct qfs_output_convention qfs_output_int4, qfs_output_turbo2bit;
extern const struct qfs_output_convention qfs_output_nf4;
extern const struct qfs_output_convention qfs_output_fp8, qfs_output_int8, qfs_output_w4a16,
    qfs_output_nvfp4, qfs_output_mxfp4;
extern const struct qfs_output_convention qfs_output_fp6_e2m3, qfs_output_fp6_e3m2,
    qfs_output_codebook, qfs_output_vq, qfs_output_outlier, qfs_output_prune;
