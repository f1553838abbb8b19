/* What schemes work with, as they turn a container's stored tensors into a view's tensors. */
#pragma once

#include "codec/base/text.h"
#include "codec/scheme/settings.h"
#include "codec/tensor/recipe.h"

struct qfs_plan {
    const struct qfs_container *container;
    const struct qfs_quantization *quantization;
    GPtrArray *tensors;    /* of struct qfs_tensor */
    GPtrArray *kept;       /* owns the derived operands; each tensor has a reference to it */
    bool *claimed;         /* by the index of a stored tensor */
    uint64_t claimed_size; /* bytes claimed since the last tensor was added */
    bool quantized;        /* whether any tensor so far was */
    guint self_described;  /* how many of the first tensors came with all that they need */
    /* For a scheme that works something out once. It is NULL at the first tensor that each sees. */
    void *memo;
    GDestroyNotify free_memo;
};

/*
 * A scheme is offered each stored tensor that is still unclaimed. If the tensor belongs to its
 * convention, it claims the whole set of companions and adds what they stand for. Otherwise it does
 * nothing. It fails if the tensor is one of its own and cannot be decoded for certain.
 */
typedef bool qfs_scheme_fn(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error);

/* Gives the plan a memo of `size` zeroed bytes, and returns it. */
void *qfs_plan_new_memo(struct qfs_plan *plan, size_t size, GDestroyNotify free_memo);

void qfs_plan_claim(struct qfs_plan *plan, const struct qfs_stored *stored);

/* Claims the tensor `name` + `suffix` if there is one, and returns it. */
const struct qfs_stored *qfs_plan_claim_any(struct qfs_plan *plan, const char *name,
                                            const char *suffix);

/* The same, but the tensor must exist and have the dtype `type`, unless that is NULL. */
const struct qfs_stored *qfs_plan_require(struct qfs_plan *plan, const char *name,
                                          const char *suffix, const char *type, GError **error);

/* A short list of I64 numbers, in which conventions record shapes and settings. */
struct qfs_record {
    uint32_t count;
    uint64_t numbers[QFS_RANK_MAX + 2];
};

bool qfs_plan_record(struct qfs_plan *plan, const char *name, const char *suffix,
                     struct qfs_record *record, GError **error);

/* A record of one number. */
bool qfs_plan_number(struct qfs_plan *plan, const char *name, const char *suffix, uint64_t *number,
                     GError **error);

/* The shape in a record's first `count` numbers, less the zeros that pad it. */
bool qfs_record_shape(const struct qfs_record *record, uint32_t count, struct qfs_shape *shape,
                      GError **error);

/* Fails unless `shape` has as many values as a convention recorded beside it. */
bool qfs_plan_check_values(const struct qfs_shape *shape, uint64_t recorded, GError **error);

/*
 * Adds a float tensor that `method` decodes from `operands`, one for each of its rates. Fails
 * unless each has just the size that the shape needs, or that `padded_values` need if that is more.
 */
bool qfs_plan_add(struct qfs_plan *plan, const char *name, const char *format,
                  const struct qfs_shape *shape, const struct qfs_method *method,
                  const struct qfs_stored *const *operands, uint64_t padded_values, GError **error);

/* Adds a float tensor of one recipe, whose operands the caller has checked. */
void qfs_plan_add_recipe(struct qfs_plan *plan, const char *name, const char *format,
                         const struct qfs_shape *shape, const struct qfs_recipe *recipe);

/* Copies the struct of `size` bytes that begins with `derived`, to last as long as the tensors. */
const struct qfs_derived *qfs_plan_keep(struct qfs_plan *plan, const struct qfs_derived *derived,
                                        size_t size);

/*
 * Claims a stored tensor and adds it unchanged. Unless it `keeps_type`, it is a float tensor, and a
 * view with another float type converts it.
 */
void qfs_plan_add_verbatim(struct qfs_plan *plan, const struct qfs_stored *stored, bool keeps_type);
