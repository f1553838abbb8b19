/* Where everything goes in a quantized file. It is worked out before any weight is read. */
#pragma once

#include "codec/model/document.h"
#include "codec/model/model.h"

struct qfs_output_request {
    const char *type; /* in lower case */
    bool pure;
    char **keep; /* globs; ends with NULL; may be NULL */
};

struct qfs_output_tensor {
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

struct qfs_output_layout {
    GArray *tensors;  /* of struct qfs_output_tensor */
    GArray *literals; /* of struct qfs_literal; what neither has is zero */
    uint64_t size;
};

struct qfs_output_layout *qfs_output_layout_new(void);
void qfs_output_layout_free(struct qfs_output_layout *layout);

typedef struct qfs_output_layout qfs_output_layout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_output_layout, qfs_output_layout_free)

/* A tensor stored in a dtype: encoded if it is floating, and otherwise copied. */
struct qfs_output_tensor qfs_output_tensor_as(const struct qfs_tensor *tensor,
                                              const struct qfs_dtype *type);

/* Whether it is floating, and the user has not asked to keep it. */
bool qfs_output_may_quantize(const struct qfs_tensor *tensor,
                             const struct qfs_output_request *request);
