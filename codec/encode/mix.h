/* Which of GGUF's types each matrix gets. A mix spends more bits where errors cost most. */
#pragma once

#include "codec/tensor/recipe.h"

enum qfs_role {
    QFS_ROLE_HEAD,
    QFS_ROLE_VALUES,
    QFS_ROLE_FUSED_ATTENTION,
    QFS_ROLE_ATTENTION_OUTPUT,
    QFS_ROLE_DOWN,
    QFS_ROLE_OTHER,
};

enum qfs_layers {
    QFS_LAYERS_ALL,
    QFS_LAYERS_FIRST_EIGHTH,
    QFS_LAYERS_ENDS_AND_THIRDS, /* the first and last eighth, and every third between */
};

struct qfs_mix {
    const char *name;
    uint32_t file_type; /* llama.cpp's number for it */
    const char *type;
    struct {
        const char *type; /* NULL for the usual one */
        enum qfs_layers layers;
    } better[QFS_ROLE_OTHER];
    const char *embedding; /* for one that is not also the head; NULL for the usual type */
};

/* Ends with one that has no name. */
extern const struct qfs_mix qfs_mixes[];

const struct qfs_mix *qfs_mix_find(const char *name);

/* Whether a tensor's name is that of an output head, or of the embedding of tokens. */
bool qfs_mix_is_head(const char *name);
bool qfs_mix_is_embedding(const char *name);

/* What the choice depends on in the model as a whole. */
struct qfs_mix_survey {
    uint64_t layers;
    bool has_head; /* if not, the embedding serves as one */
};

struct qfs_mix_survey qfs_mix_survey(const GPtrArray *tensors);

/* The type for a matrix, of those whose blocks fit its rows. */
const struct qfs_dtype *qfs_mix_choose(const struct qfs_mix *mix, bool pure,
                                       struct qfs_mix_survey survey,
                                       const struct qfs_tensor *matrix);
