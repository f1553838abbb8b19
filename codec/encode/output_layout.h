/* Where everything goes in a quantized file. It is worked out before any weight is read. */
#pragma once

#include "codec/model/convert/conversion.h"
#include "codec/model/document.h"

struct qfs_output_request {
    const char *type; /* in lower case */
    bool pure;
    char **keep; /* globs; ends with NULL; may be NULL */
    /* Each is 0 unless the type has a use for it. See output_options.h. */
    uint32_t group_size, levels;
    double ratio;
    bool has_own_group_size; /* the user gave it */
};

enum {
    /* A multiple of every encoder's unit, and small enough to stay in the processor's cache. */
    QFS_OUTPUT_SLICE_VALUES = 32 * 1024,
    QFS_OUTPUT_SLICE_VALUES_MAX = 1024 * 1024,
    /* The last slice of a tensor is followed by this many zeros, so that it has whole groups. */
    QFS_OUTPUT_SLICE_PADDING = 4096,
};

struct qfs_cpu_level;

/* A stretch of a tensor's values, all finite. Where slices begin depends on the tensor alone. */
struct qfs_output_slice {
    const struct qfs_output_tensor *tensor;
    const struct qfs_cpu_level *cpu;
    uint64_t index; /* among the tensor's slices */
    uint64_t first;
    size_t count;
    const float *values;
    /* The thread's own, and aligned: 8 bytes for each value and its padding, or `scratch_size`. */
    void *scratch;
    /* Writes bytes at `offset` of one of the tensor's operands. Not for surveys. */
    bool (*put)(const struct qfs_output_slice *slice, size_t operand, uint64_t offset,
                const void *bytes, size_t size, GError **error);
    void *context; /* of `put` */
};

/*
 * The code of a type that is more than one method with an encoder. Any member may be NULL.
 *
 * A survey is a pass over a tensor's values that leaves its result in the tensor's `state`. All
 * surveys end before any tensor is encoded, so tensors may share a state.
 */
struct qfs_output_coder {
    /* Surveys a slice into its scratch memory, on any thread. It only reads the state. */
    void (*survey)(const struct qfs_output_slice *slice);
    /* Then adds the slice to the state: one call at a time, in the order of the layout. */
    void (*merge)(const struct qfs_output_slice *slice);
    /* After a tensor's last merge, while others are surveyed. True asks for one more survey. */
    bool (*conclude)(const struct qfs_output_tensor *tensor);
    /*
     * Puts a slice's bytes, and sets `decoded`, which has room for the padding, to what they decode
     * to. On any thread, and in any order. Without it, the method's encoder and kernel do that.
     */
    bool (*encode)(const struct qfs_output_slice *slice, float *decoded, GError **error);
};

struct qfs_output_tensor {
    const struct qfs_tensor *from; /* any of the view's, or one that describes `selection` */
    const char *format;
    bool is_quantized;
    bool is_copied; /* its bytes go as they are, to the first offset, and there is no method */
    struct qfs_method method;
    uint64_t values;                    /* as stored, so perhaps padded to whole groups */
    uint64_t offsets[QFS_OPERANDS_MAX]; /* of the operands */
    /* Whole units of the method, up to the maximum above. 0 is QFS_OUTPUT_SLICE_VALUES. */
    uint32_t slice_values;
    const struct qfs_output_coder *coder;  /* or NULL */
    size_t scratch_size;                   /* if the coder needs more than a slice has anyway */
    const struct qfs_selection *selection; /* unless NULL: where its values come from */
    void *state;                           /* the coder's */
    GDestroyNotify free_state;             /* called with the layout's end, unless NULL */
};

static inline uint32_t qfs_output_slice_values(const struct qfs_output_tensor *tensor)
{
    return tensor->slice_values ? tensor->slice_values : QFS_OUTPUT_SLICE_VALUES;
}

/* Bytes that are known already, such as the header. */
struct qfs_literal {
    uint64_t offset;
    GBytes *bytes;
};

struct qfs_output_layout {
    GArray *tensors;  /* of struct qfs_output_tensor */
    GArray *literals; /* of struct qfs_literal; what neither has is zero */
    const char *note; /* for people: a loader that fails with the file; or NULL */
    uint64_t size;
    struct qfs_conversion *conversion; /* or NULL */
    char *llama_cpp; /* for people: whether it runs the file; NULL if that is as for the source */
};

struct qfs_output_layout *qfs_output_layout_new(void);
void qfs_output_layout_free(struct qfs_output_layout *layout);

typedef struct qfs_output_layout qfs_output_layout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_output_layout, qfs_output_layout_free)

/* A tensor stored in a dtype: encoded if it is floating, and otherwise copied. */
struct qfs_output_tensor qfs_output_tensor_as(const struct qfs_tensor *tensor,
                                              const struct qfs_dtype *type);

/* The `slice_values` of whole rows nearest to the usual, or 0 if one row is too many. */
uint32_t qfs_output_whole_rows(uint64_t row_values);

/* Sets the error for values that `tensor` cannot hold, and returns false. */
bool qfs_output_fail_overflow(const struct qfs_output_tensor *tensor, GError **error);

/* Whether it is floating, and the user has not asked to keep it. */
bool qfs_output_may_quantize(const struct qfs_tensor *tensor,
                             const struct qfs_output_request *request);

/* False if its name is that of an embedding, a norm, a router or the head. */
bool qfs_output_may_be_linear(const struct qfs_tensor *tensor);
