#include "codec/tensor/rearrange.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"
#include "codec/kernel/method.h"
#include "codec/tensor/band.h"
#include "codec/tensor/fetch.h"
#include "codec/tensor/regrouped.h"
#include "codec/tensor/reworked.h"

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
    struct qfs_tensor *made = qfs_tensor_new(name, tensor->format, tensor->fixed_type, shape);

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

static bool is_rearranged(const struct qfs_recipe *recipe)
{
    return recipe->rows.length || recipe->transposed_from;
}

/* Adds the values of `recipe` from `start` to `end`. */
static bool append_cut(struct qfs_tensor *part, struct qfs_recipe recipe, uint64_t start,
                       uint64_t end, GError **error)
{
    if (recipe.pairing || (end - start < recipe.values &&
                           (is_rearranged(&recipe) || !can_start_every(&recipe.method, start))))
        return qfs_fail(error, "it cannot be cut where it has to be");
    recipe.first += start;
    recipe.values = end - start;
    qfs_tensor_add_recipes(part, &recipe, 1);
    return true;
}

/* A place among the recipes of a tensor, which only moves forward. */
struct cursor {
    const struct qfs_recipe *recipe;
    uint64_t at; /* in values from the start of the recipe; may be beyond its end */
};

/* Adds the next `count` values, which must exist. */
static bool append_next(struct qfs_tensor *part, struct cursor *cursor, uint64_t count,
                        GError **error)
{
    while (count > 0) {
        while (cursor->at >= cursor->recipe->values)
            cursor->at -= cursor->recipe++->values;

        uint64_t taken = MIN(count, cursor->recipe->values - cursor->at);

        if (!append_cut(part, *cursor->recipe, cursor->at, cursor->at + taken, error))
            return false;
        cursor->at += taken;
        count -= taken;
    }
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

    part->stored_size = (uint64_t)((double)tensor->stored_size * (double)values / (double)all);
    return append_next(part, &(struct cursor){tensor->recipes, first}, values, error)
               ? g_steal_pointer(&part)
               : NULL;
}

bool qfs_tensor_append(struct qfs_tensor *tensor, const struct qfs_tensor *more, GError **error)
{
    struct qfs_shape *shape = &tensor->shape;

    if (tensor->fixed_type != more->fixed_type || shape->rank == 0 ||
        shape->rank != more->shape.rank ||
        memcmp(shape->dims + 1, more->shape.dims + 1, (shape->rank - 1) * sizeof *shape->dims) != 0)
        return qfs_fail(error, "its rows differ from those of \"%s\"", more->name);
    shape->dims[0] = qfs_size_add(shape->dims[0], more->shape.dims[0]);
    tensor->stored_size += more->stored_size;
    share_kept(tensor, more);
    qfs_tensor_add_recipes(tensor, more->recipes, more->recipe_count);
    return true;
}

bool qfs_tensor_append_to_each(struct qfs_tensor *tensor, const struct qfs_tensor *more,
                               GError **error)
{
    struct qfs_shape *shape = &tensor->shape;
    const uint64_t *theirs = more->shape.dims;
    uint32_t rank = shape->rank;

    if (tensor->fixed_type != more->fixed_type || rank != more->shape.rank || rank < 2 ||
        rank > 3 || shape->dims[rank - 1] != theirs[rank - 1] ||
        (rank == 3 && shape->dims[0] != theirs[0]))
        return qfs_fail(error, "its rows differ from those of \"%s\"", more->name);

    g_autoptr(qfs_tensor) old = qfs_tensor_copy(tensor, tensor->name);
    struct cursor upper = {old->recipes};
    struct cursor lower = {more->recipes};
    uint64_t matrices = rank == 3 ? shape->dims[0] : 1;

    if (matrices > QFS_STACK_MAX || qfs_shape_values(shape) == 0)
        return qfs_fail(error, "it is empty, or has more matrices than the limit of %d",
                        QFS_STACK_MAX);
    qfs_parse_budget_add(2 * matrices * sizeof *old->recipes);
    tensor->recipe_count = 0;
    for (uint64_t i = 0; i < matrices; i++) {
        if (!append_next(tensor, &upper, qfs_shape_values(shape) / matrices, error) ||
            !append_next(tensor, &lower, qfs_shape_values(&more->shape) / matrices, error))
            return false;
    }
    shape->dims[rank - 2] = qfs_size_add(shape->dims[rank - 2], theirs[rank - 2]);
    tensor->stored_size += more->stored_size;
    share_kept(tensor, more);
    return true;
}

void qfs_tensor_fill(struct qfs_tensor *tensor, float value, const struct qfs_shape *shape)
{
    qfs_recipe_fill(tensor->recipes, value, qfs_shape_values(shape), &tensor->kept);
    tensor->recipe_count = 1;
    tensor->fixed_type = NULL;
    tensor->stored_size = 0;
    tensor->shape = *shape;
}

void qfs_tensor_narrow(struct qfs_tensor *tensor)
{
    if (qfs_tensor_is_float(tensor))
        tensor->fixed_type = NULL;
}

static bool is_stored_as_f32(const struct qfs_recipe *recipe)
{
    const struct qfs_derived *derived = recipe->operands[0].derived;

    return (recipe->method.kernel == QFS_KERNEL_F32 ||
            recipe->method.kernel == QFS_KERNEL_F32_SHIFTED) &&
           !recipe->method.settings.has_second_scale && (!derived || derived->is_from_f32);
}

void qfs_tensor_keep_f32(struct qfs_tensor *tensor)
{
    for (size_t i = 0; i < tensor->recipe_count; i++) {
        if (!is_stored_as_f32(&tensor->recipes[i]))
            return;
    }
    tensor->fixed_type = qfs_dtype_by_name("F32");
    for (size_t i = 0; i < tensor->recipe_count; i++) {
        struct qfs_recipe *recipe = &tensor->recipes[i];

        if (recipe->method.kernel == QFS_KERNEL_F32 && !is_rearranged(recipe) &&
            !recipe->operands[0].derived)
            recipe->verbatim = tensor->fixed_type;
    }
}

static bool make_movable(const struct qfs_tensor *tensor, struct qfs_recipe *recipe, GError **error)
{
    if (!qfs_tensor_is_float(tensor) || is_rearranged(recipe) || recipe->values == 0)
        return qfs_fail(error, "it is not a plain matrix of weights");
    recipe->verbatim = NULL;
    return true;
}

/* The one recipe of a floating tensor whose values are in their stored order. */
static bool sole_recipe(const struct qfs_tensor *tensor, struct qfs_recipe *recipe, GError **error)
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

    qfs_tensor_narrow(tensor);
    if (!sole_recipe(tensor, &recipe, error))
        return false;

    uint64_t length = recipe.values / rows;

    if (heads == 0 || rows % heads != 0 || rows / heads % 2 != 0 ||
        !qfs_recipe_has_separate_rows(&recipe, length))
        return qfs_fail(error, "its %" PRIu64 " rows do not make %" PRIu64 " heads", rows, heads);
    recipe.rows = (struct qfs_rows){length, length, rows / heads};
    tensor->recipes[0] = recipe;
    return true;
}

bool qfs_tensor_weave_heads(struct qfs_tensor *tensor, uint64_t heads, uint64_t rows,
                            GError **error)
{
    if (!qfs_tensor_unweave_heads(tensor, heads, error))
        return false;
    if (rows == 0 || rows % 2 != 0 || rows > tensor->recipes[0].rows.per_head)
        return qfs_fail(error, "its heads do not start with two halves of %" PRIu64 " rows", rows);
    tensor->recipes[0].rows.woven = rows;
    return true;
}

/* Runs so long are worth a recipe each, and are then read ahead and shared like any tensor. */
static bool has_long_runs(const struct qfs_tensor *tensor, uint64_t run)
{
    return tensor->recipe_count == 1 && run >= QFS_JOB_VALUES_MAX &&
           tensor->recipes->values / run <= QFS_STACK_MAX &&
           can_start_every(&tensor->recipes->method, run);
}

static bool regroup_long_runs(struct qfs_tensor *tensor, struct qfs_regrouping order,
                              GError **error)
{
    struct qfs_recipe whole = tensor->recipes[0];
    uint64_t runs = whole.values / order.run;

    qfs_parse_budget_add(runs * sizeof whole);
    tensor->recipe_count = 0;
    for (uint64_t i = 0; i < runs; i++) {
        uint64_t within = i % (order.outer * order.inner);
        uint64_t from = i - within + within % order.outer * order.inner + within / order.outer;

        if (!append_cut(tensor, whole, from * order.run, (from + 1) * order.run, error))
            return false;
    }
    return true;
}

bool qfs_tensor_regroup(struct qfs_tensor *tensor, uint32_t axis, uint64_t outer, uint64_t inner,
                        GError **error)
{
    const struct qfs_shape *shape = &tensor->shape;
    uint64_t groups = qfs_size_multiply(outer, inner);

    if (axis >= shape->rank || groups == 0 || qfs_shape_values(shape) == 0 ||
        shape->dims[axis] % groups != 0)
        return qfs_fail(error, "it does not divide into %" PRIu64 " groups of %" PRIu64, outer,
                        inner);

    struct qfs_regrouping order = {outer, inner, shape->dims[axis] / groups};

    for (uint32_t i = axis + 1; i < shape->rank; i++)
        order.run *= shape->dims[i];
    if (outer == 1 || inner == 1)
        return true;
    qfs_tensor_narrow(tensor);
    for (size_t i = 0; i < tensor->recipe_count; i++) {
        if (!make_movable(tensor, &tensor->recipes[i], error))
            return false;
    }
    if (has_long_runs(tensor, order.run))
        return regroup_long_runs(tensor, order, error);
    if (outer * order.run > QFS_REGROUPED_VALUES_MAX)
        return qfs_fail(error, "its groups are larger than qfs can put back in order");
    tensor->recipes[0] =
        qfs_recipes_regroup(tensor->recipes, tensor->recipe_count, order, &tensor->kept);
    tensor->recipe_count = 1;
    return true;
}

/* Adds a transposed recipe, or a pair of them, and settles how it is cut into bands. */
static bool append_transposed(struct qfs_tensor *tensor, struct qfs_recipe *recipe, GError **error)
{
    uint32_t halves = qfs_recipe_halves(recipe);

    if (qfs_band_width(recipe) == 0) {
        for (uint32_t i = 0; i < halves; i++)
            qfs_recipe_decode_first(&recipe[i], &tensor->kept);
    }
    recipe->band_width = qfs_band_width(recipe);
    recipe->serial = qfs_serial_new();
    if (recipe->band_width == 0)
        return qfs_fail(error, "it has more rows than qfs can transpose");
    qfs_parse_budget_add(halves * sizeof *recipe);
    qfs_tensor_add_recipes(tensor, recipe, halves);
    return true;
}

/* Takes the next `values` values, which one recipe must hold, as a matrix to be transposed. */
static bool take_matrix(struct cursor *cursor, uint64_t values, uint64_t columns,
                        struct qfs_recipe *matrix, GError **error)
{
    *matrix = *cursor->recipe;
    if (values % columns != 0 || matrix->values - cursor->at < values)
        return qfs_fail(error, "it is stored in uneven pieces, so it cannot be transposed");
    matrix->first += cursor->at;
    matrix->values = values;
    matrix->transposed_from = columns;
    cursor->at += values;
    if (cursor->at == cursor->recipe->values)
        *cursor = (struct cursor){cursor->recipe + 1};
    return true;
}

static bool transpose_next(struct qfs_tensor *tensor, struct cursor *cursor, uint64_t values,
                           uint64_t columns, GError **error)
{
    uint64_t halves = 2 * cursor->recipe->values == values ? 2 : 1;
    struct qfs_recipe matrix[2];

    for (uint64_t i = 0; i < halves; i++) {
        if (!take_matrix(cursor, values / halves, columns, &matrix[i], error))
            return false;
        matrix[i].pairing = halves == 2 ? QFS_ABREAST : QFS_UNPAIRED;
    }
    return append_transposed(tensor, matrix, error);
}

bool qfs_tensor_transpose(struct qfs_tensor *tensor, GError **error)
{
    if (tensor->shape.rank < 2 || qfs_shape_values(&tensor->shape) == 0)
        return qfs_fail(error, "it should be a matrix");
    qfs_tensor_narrow(tensor);

    g_autoptr(qfs_tensor) old = qfs_tensor_copy(tensor, tensor->name);
    struct cursor cursor = {old->recipes};
    uint64_t *dims = tensor->shape.dims + tensor->shape.rank - 2;
    uint64_t rows = dims[0];
    uint64_t matrices = qfs_shape_values(&tensor->shape) / (rows * dims[1]);

    if (matrices > QFS_STACK_MAX)
        return qfs_fail(error, "it has more rows or matrices than qfs can transpose");
    for (size_t i = 0; i < old->recipe_count; i++) {
        if (!make_movable(old, &old->recipes[i], error))
            return false;
        qfs_recipe_shorten_groups(&old->recipes[i], dims[1], &tensor->kept);
    }
    tensor->recipe_count = 0;
    for (uint64_t i = 0; i < matrices; i++) {
        if (!transpose_next(tensor, &cursor, rows * dims[1], dims[1], error))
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

    if (even->pairing || odd->pairing || !even->transposed_from ||
        even->transposed_from != odd->transposed_from || even->values != odd->values)
        return qfs_fail(error, "it is not laid out like the tensor that it alternates with");
    pair[0].pairing = pair[1].pairing = QFS_IN_TURN;
    return append_transposed(tensor, pair, error);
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
    share_kept(tensor, odds);
    tensor->recipe_count = 0;
    for (guint i = 0; i < MIN(evens->recipe_count, odds->recipe_count); i++) {
        if (!append_pair(tensor, &evens->recipes[i], &odds->recipes[i], error))
            return false;
    }
    tensor->fixed_type = evens->fixed_type;
    tensor->stored_size += odd->stored_size;
    shape->dims[shape->rank - 1] *= 2;
    return true;
}

bool qfs_tensor_shift(struct qfs_tensor *tensor, float amount, GError **error)
{
    struct qfs_recipe recipe;

    qfs_tensor_narrow(tensor);
    if (!sole_recipe(tensor, &recipe, error))
        return false;
    if (recipe.method.kernel != QFS_KERNEL_F32)
        return qfs_fail(error, "it is %s and should be F32", tensor->format);
    recipe.method = qfs_method_f32_shifted(amount);
    tensor->recipes[0] = recipe;
    return true;
}

bool qfs_tensor_widen(struct qfs_tensor *tensor, GError **error)
{
    struct qfs_recipe recipe;

    qfs_tensor_narrow(tensor);
    if (!sole_recipe(tensor, &recipe, error))
        return false;
    if (!qfs_recipe_widen(&recipe, &tensor->kept))
        return qfs_fail(error, "it is %s and should be F32, F16 or BF16", tensor->format);
    tensor->recipes[0] = recipe;
    return true;
}

bool qfs_tensor_revalue(struct qfs_tensor *tensor, enum qfs_revaluing revaluing, GError **error)
{
    if (!qfs_tensor_widen(tensor, error))
        return false;
    qfs_recipe_revalue(tensor->recipes, revaluing, &tensor->kept);
    return true;
}

GArray *qfs_tensor_floats(const struct qfs_tensor *tensor, GError **error)
{
    struct qfs_recipe recipe;

    if (!sole_recipe(tensor, &recipe, error))
        return NULL;
    if (recipe.values > qfs_job_stride(&recipe.method))
        return qfs_null(qfs_fail(error, "it is too large for what it should hold"));

    g_autoptr(GArray) floats =
        g_array_set_size(g_array_new(FALSE, FALSE, sizeof(float)), (guint)recipe.values);

    return qfs_recipe_floats(&recipe, 0, floats->len, &g_array_index(floats, float, 0), error)
               ? g_steal_pointer(&floats)
               : NULL;
}
