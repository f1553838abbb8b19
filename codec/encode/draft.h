/* A draft is the whole layout of a quantized file, made before any weight is read. */
#pragma once

#include "codec/model/document.h"
#include "codec/model/model.h"

struct qfs_draft_request {
    const char *type; /* in lower case */
    bool pure;
    char **keep; /* globs; ends with NULL; may be NULL */
};

struct qfs_draft_tensor {
    const struct qfs_tensor *from;
    const char *format;
    bool is_quantized;
    bool is_copied; /* its bytes go as they are, to the first offset, and there is no method */
    struct qfs_method method;
    uint64_t values;     /* as stored, so perhaps padded to whole groups */
    uint64_t offsets[2]; /* of the method's operands */
};

/* Bytes that are known already, such as the header. */
struct qfs_literal {
    uint64_t offset;
    GBytes *bytes;
};

struct qfs_draft {
    GArray *tensors;  /* of struct qfs_draft_tensor */
    GArray *literals; /* of struct qfs_literal; what neither has is zero */
    uint64_t size;
};

/* The extension of a file of this type, or NULL if there is no such type. */
const char *qfs_draft_extension(const char *type);

/* The types, for people. */
char *qfs_draft_types(void);

/* `documents` are those of the model's folder, each with its text; a GGUF file may carry them. */
struct qfs_draft *qfs_draft_new(const struct qfs_model *model, const GArray *documents,
                                const struct qfs_draft_request *request, GError **error);
void qfs_draft_free(struct qfs_draft *draft);

typedef struct qfs_draft qfs_draft;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_draft, qfs_draft_free)

/* Adds what a loader needs to know of the draft's quantization to a config. Most need nothing. */
void qfs_draft_describe(const struct qfs_draft *draft, const struct qfs_draft_request *request,
                        cJSON *config);

/* The rest is for the files that fill in a draft. */

bool qfs_draft_gguf(struct qfs_draft *draft, const struct qfs_model *model, const GArray *documents,
                    const struct qfs_draft_request *request, GError **error);
bool qfs_draft_safetensors(struct qfs_draft *draft, const struct qfs_model *model,
                           const struct qfs_draft_request *request, GError **error);

/* The name of the `index`-th type that is written as safetensors, or NULL. */
const char *qfs_draft_safetensors_type(size_t index);

/* A tensor stored in a dtype: encoded if it is floating, and otherwise copied. */
struct qfs_draft_tensor qfs_draft_tensor_as(const struct qfs_tensor *tensor,
                                            const struct qfs_dtype *type);

/* Whether it is floating, and the user has not asked to keep it. */
bool qfs_draft_may_quantize(const struct qfs_tensor *tensor,
                            const struct qfs_draft_request *request);

/* Whether a name matches any of the globs, which end with NULL. */
bool qfs_name_matches(const char *name, const char *const *globs);
