#include "codec/scheme/rearrange.h"

#include "codec/base/footprint.h"
#include "codec/base/size.h"
#include "codec/kernel/method.h"

#include <inttypes.h>
#include <string.h>

/* For when `tensor` is given recipes of `other`, which is of the same model. */
static void share_kept(struct qfs_tensor *tensor, const struct qfs_tensor *other)
{
    if (!tensor->kept && other->kept)
        tensor->kept = g_ptr_array_ref(other->kept);
}

/* One with no recipes yet, which may be given those of `tensor`. */
static struct qfs_tensor *new_from(const struct qfs_tensor *tensor, const char *name,
                                   const struct qfs_shape *shape)
{
    struct qfs_tensor *made = qfs_tensor_new(name, tensor->format, tensor->type, shape);

    share_kept(made, tensor);
    return made;
}

struct qfs_tensor *qfs_tensor_copy(const struct qfs_tensor *tensor, const char *name)
{
    struct qfs_tensor *copy = new_from(tensor, name, &tensor->shape);

    copy->stored_size = tensor->stored_size;
    qfs_tensor_add_recipes(copy, tensor->recipes, tensor->recipe_count);
    return copy;
}

bool qfs_tensor_reshape(struct qfs_tensor *tensor, const struct qfs_shape *shape, GError **error)
{
    if (qfs_shape_values(shape) != qfs_shape_values(&tensor->shape))
        return qfs_fail(error, "it has %" PRIu64 " values, which is not what its shape should have",
                        qfs_shape_values(&tensor->shape));
    tensor->shape = *shape;
    return true;
}

/*
 * Whether a job may begin at every multiple of `values`. A lone operand needs only whole entries.
 */
static bool can_start_every(const struct qfs_method *method, uint64_t values)
{
    return values % (method->rates[1].bytes ? method->unit_values : method->rates[0].values) == 0;
}

/* Whether rows of this length share no entry of any operand, and so can be moved. */
static bool has_separate_rows(const struct qfs_method *method, uint64_t length)
{
    for (int i = 0; i < QFS_OPERANDS_MAX; i++) {
        if (method->rates[i].values && length % method->rates[i].values != 0)
            return false;
    }
    return true;
}

static bool is_rearranged(const struct qfs_recipe *recipe)
{
    return recipe->rows.length || recipe->transposed_from;
}

/* Adds the values of `recipe` from `start` to `end`. */
static bool append_cut(struct qfs_tensor *part, struct qfs_recipe recipe, uint64_t start,
                       uint64_t end, GError **error)
{
    if (recipe.is_paired || (end - start < recipe.values &&
                             (is_rearranged(&recipe) || !can_start_every(&recipe.method, start))))
        return qfs_fail(error, "it cannot be cut where it has to be");
    recipe.first += start;
    recipe.values = end - start;
    qfs_tensor_add_recipes(part, &recipe, 1);
    return true;
}

struct qfs_tensor *qfs_tensor_part(const struct qfs_tensor *tensor, const char *name,
                                   uint64_t first, const struct qfs_shape *shape, GError **error)
{
    uint64_t values = qfs_shape_values(shape);
    uint64_t all = qfs_shape_values(&tensor->shape);

    if (values == 0 || qfs_size_add(first, values) > all)
        return qfs_null(qfs_fail(error, "it has too few values"));

    g_autoptr(qfs_tensor) part = new_from(tensor, name, shape);
    uint64_t at = 0;

    part->stored_size = (uint64_t)((double)tensor->stored_size * (double)values / (double)all);
    for (guint i = 0; i < tensor->recipe_count; at += tensor->recipes[i++].values) {
        uint64_t start = MAX(at, first);
        uint64_t end = MIN(at + tensor->recipes[i].values, first + values);

        if (start < end && !append_cut(part, tensor->recipes[i], start - at, end - at, error))
            return NULL;
    }
    return g_steal_pointer(&part);
}

bool qfs_tensor_append(struct qfs_tensor *tensor, const struct qfs_tensor *more, GError **error)
{
    struct qfs_shape *shape = &tensor->shape;

    if (tensor->type != more->type || shape->rank == 0 || shape->rank != more->shape.rank ||
        memcmp(shape->dims + 1, more->shape.dims + 1, (shape->rank - 1) * sizeof *shape->dims) != 0)
        return qfs_fail(error, "its rows differ from those of \"%s\"", more->name);
    shape->dims[0] = qfs_size_add(shape->dims[0], more->shape.dims[0]);
    tensor->stored_size += more->stored_size;
    share_kept(tensor, more);
    qfs_tensor_add_recipes(tensor, more->recipes, more->recipe_count);
    return true;
}

/* Values that are only copied need a kernel before they can be moved about. */
static bool make_movable(const struct qfs_tensor *tensor, struct qfs_recipe *recipe, GError **error)
{
    if (!qfs_dtype_is(tensor->type, "BF16") || is_rearranged(recipe) || recipe->values == 0)
        return qfs_fail(error, "it is not a plain matrix of weights");
    if (recipe->verbatim)
        qfs_method_for_type("BF16", &recipe->method);
    recipe->verbatim = false;
    return true;
}

bool qfs_tensor_sole_recipe(const struct qfs_tensor *tensor, struct qfs_recipe *recipe,
                            GError **error)
{
    if (tensor->recipe_count != 1)
        return qfs_fail(error, "it is stored in several pieces");
    *recipe = tensor->recipes[0];
    return make_movable(tensor, recipe, error);
}

bool qfs_tensor_unweave_heads(struct qfs_tensor *tensor, uint64_t heads, GError **error)
{
    uint64_t rows = tensor->shape.rank ? tensor->shape.dims[0] : 1;
    struct qfs_recipe recipe;

    if (!qfs_tensor_sole_recipe(tensor, &recipe, error))
        return false;

    uint64_t length = recipe.values / rows;

    if (heads == 0 || rows % heads != 0 || rows / heads % 2 != 0 ||
        !has_separate_rows(&recipe.method, length))
        return qfs_fail(error, "its %" PRIu64 " rows do not make %" PRIu64 " heads", rows, heads);
    recipe.rows = (struct qfs_rows){length, length, rows / heads};
    tensor->recipes[0] = recipe;
    return true;
}

/* Appends a recipe for each matrix that `recipe` holds. */
static bool transpose_each(struct qfs_tensor *tensor, struct qfs_recipe recipe, uint64_t rows,
                           uint64_t columns, GError **error)
{
    uint64_t matrices = recipe.values / (rows * columns);

    if (recipe.values % (rows * columns) != 0 || !has_separate_rows(&recipe.method, columns))
        return qfs_fail(error, "its rows share scales, so it cannot be transposed");
    if (qfs_size_multiply(rows, qfs_recipe_band_step(&recipe)) > QFS_BAND_VALUES_MAX ||
        tensor->recipe_count + matrices > QFS_STACK_MAX)
        return qfs_fail(error, "it has more rows or matrices than qfs can transpose");
    qfs_footprint_add(matrices * sizeof recipe);
    recipe.transposed_from = columns;
    recipe.values = rows * columns;
    for (uint64_t i = 0; i < matrices; i++, recipe.first += recipe.values)
        qfs_tensor_add_recipes(tensor, &recipe, 1);
    return true;
}

bool qfs_tensor_transpose(struct qfs_tensor *tensor, GError **error)
{
    if (tensor->shape.rank < 2)
        return qfs_fail(error, "it should be a matrix");

    g_autoptr(qfs_tensor) old = qfs_tensor_copy(tensor, tensor->name);
    uint64_t *dims = tensor->shape.dims + tensor->shape.rank - 2;
    uint64_t rows = dims[0];

    tensor->recipe_count = 0;
    for (size_t i = 0; i < old->recipe_count; i++) {
        struct qfs_recipe recipe = old->recipes[i];

        if (!make_movable(tensor, &recipe, error) ||
            !transpose_each(tensor, recipe, rows, dims[1], error))
            return false;
    }
    dims[0] = dims[1];
    dims[1] = rows;
    return true;
}

/* A copy whose recipes are transposed. A plain row is the transpose of one column. */
static struct qfs_tensor *as_transposed(const struct qfs_tensor *tensor, GError **error)
{
    g_autoptr(qfs_tensor) copy = qfs_tensor_copy(tensor, tensor->name);

    if (tensor->recipes[0].transposed_from ||
        (qfs_shape_append(&copy->shape, 1, error) && qfs_tensor_transpose(copy, error)))
        return g_steal_pointer(&copy);
    return NULL;
}

static bool append_pair(struct qfs_tensor *tensor, const struct qfs_recipe *even,
                        const struct qfs_recipe *odd, GError **error)
{
    struct qfs_recipe pair[] = {*even, *odd};

    if (even->is_paired || odd->is_paired || !even->transposed_from ||
        even->transposed_from != odd->transposed_from || even->values != odd->values)
        return qfs_fail(error, "it is not laid out like the tensor that it alternates with");
    pair[0].is_paired = pair[1].is_paired = true;
    if (qfs_size_multiply(2 * even->values / even->transposed_from, qfs_recipe_band_step(pair)) >
        QFS_BAND_VALUES_MAX)
        return qfs_fail(error, "it has more rows than qfs can interleave");
    qfs_tensor_add_recipes(tensor, pair, 2);
    return true;
}

bool qfs_tensor_interleave(struct qfs_tensor *tensor, const struct qfs_tensor *odd, GError **error)
{
    struct qfs_shape *shape = &tensor->shape;

    if (shape->rank == 0 || shape->rank != odd->shape.rank ||
        memcmp(shape->dims, odd->shape.dims, shape->rank * sizeof *shape->dims) != 0)
        return qfs_fail(error, "its shape differs from that of the tensor that it alternates with");

    g_autoptr(qfs_tensor) evens = as_transposed(tensor, error);
    g_autoptr(qfs_tensor) odds = evens ? as_transposed(odd, error) : NULL;

    if (!odds)
        return false;
    tensor->recipe_count = 0;
    for (guint i = 0; i < MIN(evens->recipe_count, odds->recipe_count); i++) {
        if (!append_pair(tensor, &evens->recipes[i], &odds->recipes[i], error))
            return false;
    }
    tensor->stored_size += odd->stored_size;
    share_kept(tensor, odd);
    shape->dims[shape->rank - 1] *= 2;
    return true;
}

bool qfs_tensor_shift(struct qfs_tensor *tensor, float amount, GError **error)
{
    struct qfs_recipe recipe;

    if (!qfs_tensor_sole_recipe(tensor, &recipe, error))
        return false;
    if (recipe.method.kernel != QFS_KERNEL_F32)
        return qfs_fail(error, "it is %s and should be F32", tensor->format);
    tensor->recipes[0].method = qfs_method_f32_shifted(amount);
    return true;
}
