/* Tensors as a view shows them, and how to make their bytes. */
#pragma once

#include "codec/kernel/job.h"
#include "codec/tensor/derived.h"

/* Where an operand starts. */
struct qfs_span {
    const struct qfs_source *source;
    uint64_t offset;
    const struct qfs_derived *derived; /* unless NULL: makes its bytes, out of `source` */
};

/* Reads bytes of an operand, and verifies no source. `cache` may be NULL. */
bool qfs_span_read(const struct qfs_span *span, const struct qfs_derived_cache *cache, void *buffer,
                   size_t size, uint64_t offset, GError **error);

/* For values that are not stored in one stretch. No two rows share an entry of any operand. */
struct qfs_rows {
    uint64_t length;   /* in values; 0 if they are in one stretch after all */
    uint64_t stride;   /* from one stored row to the next */
    uint64_t per_head; /* unless 0: of each so many stored rows, the even ones come first */
    uint64_t woven;    /* unless 0: instead, the halves of so many at the start of each alternate */
};

/* How two transposed neighbours share the rows of one matrix. */
enum qfs_pairing {
    QFS_UNPAIRED,
    QFS_IN_TURN, /* they give a value each in turn */
    QFS_ABREAST, /* they give half a row each */
};

/* A stretch of a tensor's values. Each operand has as many bytes as the method's rate needs. */
struct qfs_recipe {
    /* Unless NULL: operand 0 holds the very values, in this type, and a view may copy them. */
    const struct qfs_dtype *verbatim;
    struct qfs_method method; /* only its rate, if the values are not floats */
    struct qfs_span operands[QFS_OPERANDS_MAX];
    uint64_t first; /* how many of the operands' values come before it */
    uint64_t values;
    struct qfs_rows rows;

    uint64_t transposed_from; /* unless 0: it is the transpose of a matrix with so many columns */
    enum qfs_pairing pairing;
    uint32_t band_width; /* if it is transposed: see band.h */
    uint64_t serial;     /* if it is transposed */
};

/* How many recipes, from this one on, make their values together: two halves, or one whole. */
static inline uint32_t qfs_recipe_halves(const struct qfs_recipe *recipe)
{
    return recipe->pairing ? 2 : 1;
}

/* Whether its values follow each other in its operands. */
static inline bool qfs_recipe_is_one_stretch(const struct qfs_recipe *recipe)
{
    const struct qfs_rows *rows = &recipe->rows;

    return rows->length == 0 || (rows->length == rows->stride && !rows->per_head);
}

/* Whether rows of this length share no entry of any operand, and so can be moved. */
bool qfs_recipe_has_separate_rows(const struct qfs_recipe *recipe, uint64_t length);

struct qfs_tensor {
    char *name;
    const char *format;                 /* how it is stored, for people; a static string */
    const struct qfs_dtype *fixed_type; /* NULL for floats of whatever type the view has */
    struct qfs_shape shape;
    uint64_t stored_size;       /* companions included */
    struct qfs_recipe *recipes; /* end to end */
    size_t recipe_count;
    GPtrArray *kept; /* unless NULL: a reference to what owns their derived operands */
};

/* A tensor with no recipes yet. */
struct qfs_tensor *qfs_tensor_new(const char *name, const char *format,
                                  const struct qfs_dtype *fixed_type,
                                  const struct qfs_shape *shape);
void qfs_tensor_free(struct qfs_tensor *tensor);

void qfs_tensor_add_recipes(struct qfs_tensor *tensor, const struct qfs_recipe *recipes,
                            size_t count);

bool qfs_tensor_is_float(const struct qfs_tensor *tensor);

/* Its type, and the bytes that it takes, in a view whose floats have the given type. */
const struct qfs_dtype *qfs_tensor_type(const struct qfs_tensor *tensor,
                                        enum qfs_output float_type);
uint64_t qfs_tensor_size(const struct qfs_tensor *tensor, enum qfs_output float_type);

/* What kernels must make of a floating tensor in such a view. */
enum qfs_output qfs_tensor_output(const struct qfs_tensor *tensor, enum qfs_output float_type);

typedef struct qfs_tensor qfs_tensor;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_tensor, qfs_tensor_free)

/* An array that owns its tensors. */
GPtrArray *qfs_tensors_new(void);
