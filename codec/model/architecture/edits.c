/* The edits that rules name, which undo what the converter did to a tensor. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/tensor/rearrange.h"

#include <math.h>

struct editing {
    struct qfs_name_mapper *mapper;
    struct qfs_tensor **tensor;
    const struct qfs_call *call;
    uint64_t counts[QFS_RANK_MAX]; /* its arguments, if they are whole numbers */
    GError **error;
};

static bool edit_when(const struct editing *edit)
{
    char **arguments = edit->call->arguments;
    bool holds;

    return qfs_name_mapper_holds(edit->mapper, arguments[0], &holds, edit->error) &&
           (!holds || qfs_name_mapper_edit(edit->mapper, arguments[1], edit->error));
}

static bool edit_add(const struct editing *edit)
{
    double amount;

    return qfs_name_mapper_number(edit->mapper, edit->call->arguments[0], &amount, edit->error) &&
           (amount == 0 || qfs_tensor_shift(*edit->tensor, (float)amount, edit->error));
}

static bool edit_log_negated(const struct editing *edit)
{
    return qfs_tensor_revalue(*edit->tensor, QFS_LOG_NEGATED, edit->error);
}

static bool edit_before_softplus(const struct editing *edit)
{
    return qfs_tensor_revalue(*edit->tensor, QFS_BEFORE_SOFTPLUS, edit->error);
}

static bool edit_ones(const struct editing *edit)
{
    return qfs_tensor_revalue(*edit->tensor, QFS_ONES, edit->error);
}

static struct qfs_shape given_shape(const struct editing *edit)
{
    struct qfs_shape shape = {edit->call->count};

    for (uint32_t i = 0; i < shape.rank; i++)
        shape.dims[i] = edit->counts[i];
    return shape;
}

static bool edit_reshape(const struct editing *edit)
{
    struct qfs_shape shape = given_shape(edit);

    return qfs_tensor_reshape(*edit->tensor, &shape, edit->error);
}

static bool fill(const struct editing *edit, float value)
{
    struct qfs_shape shape = given_shape(edit);

    qfs_tensor_fill(*edit->tensor, value, &shape);
    return true;
}

static bool edit_zeros(const struct editing *edit)
{
    return fill(edit, 0);
}

static bool edit_unknown(const struct editing *edit)
{
    static const char note[] = "a tensor that the converter dropped is shown as NaN";

    if (!g_ptr_array_find(edit->mapper->notes, note, NULL))
        g_ptr_array_add(edit->mapper->notes, (char *)note);
    return fill(edit, NAN);
}

static bool keep_rows(struct qfs_tensor **tensor, uint64_t first, uint64_t count, GError **error)
{
    const struct qfs_tensor *whole = *tensor;
    struct qfs_shape shape = whole->shape;
    uint64_t row = qfs_shape_values(&shape) / shape.dims[0];

    if (first + count > shape.dims[0])
        return qfs_fail(error, "it has too few rows");
    shape.dims[0] = count;

    struct qfs_tensor *part = qfs_tensor_part(whole, whole->name, first * row, &shape, error);

    if (!part)
        return false;
    qfs_tensor_free(*tensor);
    *tensor = part;
    return true;
}

static bool edit_rows(const struct editing *edit)
{
    return keep_rows(edit->tensor, edit->counts[0], edit->counts[1], edit->error);
}

static bool edit_unweave(const struct editing *edit)
{
    return qfs_tensor_unweave_heads(*edit->tensor, edit->counts[0], edit->error);
}

static bool edit_weave(const struct editing *edit)
{
    return qfs_tensor_weave_heads(*edit->tensor, edit->counts[0], edit->counts[1], edit->error);
}

static bool edit_regroup_rows(const struct editing *edit)
{
    const uint64_t *counts = edit->counts;
    uint64_t rows = (*edit->tensor)->shape.dims[0];

    if (counts[2] == 0)
        return qfs_tensor_regroup(*edit->tensor, 0, counts[0], counts[1], edit->error);

    g_autoptr(qfs_tensor) rest = qfs_tensor_copy(*edit->tensor, (*edit->tensor)->name);

    qfs_tensor_narrow(rest);
    qfs_tensor_narrow(*edit->tensor);
    return keep_rows(edit->tensor, 0, counts[2], edit->error) &&
           keep_rows(&rest, counts[2], rows - counts[2], edit->error) &&
           qfs_tensor_regroup(rest, 0, counts[0], counts[1], edit->error) &&
           qfs_tensor_append(*edit->tensor, rest, edit->error);
}

static bool edit_regroup_columns(const struct editing *edit)
{
    return qfs_tensor_regroup(*edit->tensor, (*edit->tensor)->shape.rank - 1, edit->counts[0],
                              edit->counts[1], edit->error);
}

static bool edit_transpose(const struct editing *edit)
{
    return qfs_tensor_transpose(*edit->tensor, edit->error);
}

typedef bool join_fn(struct qfs_tensor *tensor, const struct qfs_tensor *more, GError **error);

static const struct edit {
    const char *name;
    bool (*make)(const struct editing *edit);
    bool reads_arguments; /* itself, as they are not all whole numbers */
    join_fn *join;
    enum qfs_side side; /* unless QFS_WHOLE: it only puts these in another order */
} known_edits[] = {
    {"when", edit_when, true}, /* (CONDITION, EDIT) */
    {"add", edit_add, true},   /* (AMOUNT), to F32 values before they are rounded */
    {"reshape", edit_reshape}, /* (SIZES...) */
    {"rows", edit_rows},       /* (FIRST, COUNT): keeps only these */
    {"unweave", edit_unweave, .side = QFS_ROWS}, /* (HEADS) */
    {"weave", edit_weave},                       /* (HEADS, ROWS) */
    /* (OUTER, INNER), as in rearrange.h. A third argument is how many rows stay at the top. */
    {"regroup_rows", edit_regroup_rows, .side = QFS_ROWS},
    {"regroup_columns", edit_regroup_columns, .side = QFS_COLUMNS},
    {"transpose", edit_transpose},
    {"log_negated", edit_log_negated}, /* undoes -exp(), before any edit that moves values */
    {"before_softplus", edit_before_softplus}, /* undoes softplus(), likewise */
    {"ones", edit_ones},                       /* makes each value 1, likewise */

    /* (SIZES...): these stand in for what the converter dropped, and keep nothing of the tensor. */
    {"zeros", edit_zeros},
    {"unknown", edit_unknown}, /* NaN, so that nothing computed from it passes for a result */

    /* These join it to what the rule before made, under the same name. Further edits are to both.
     */
    {"append", .join = qfs_tensor_append},
    {"append_to_each", .join = qfs_tensor_append_to_each},
    {"interleave", .join = qfs_tensor_interleave},
};

static const struct edit *find_edit(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known_edits); i++) {
        if (g_str_equal(known_edits[i].name, name))
            return &known_edits[i];
    }
    g_error("there is no edit called \"%s\"", name);
}

static bool make_edit(struct qfs_name_mapper *mapper, const struct qfs_call *call, GError **error)
{
    const struct edit *edit = find_edit(call->name);
    GPtrArray *tensors = mapper->tensors;
    struct editing editing = {mapper, (struct qfs_tensor **)&tensors->pdata[tensors->len - 1], call,
                              .error = error};

    if (mapper->side != QFS_WHOLE && edit->make != edit_when && edit->side != mapper->side)
        return edit->side != QFS_WHOLE ||
               qfs_fail(error, "the converter's changes to it cannot be undone in its factors");
    if (edit->join) {
        g_autoptr(qfs_tensor) more = g_ptr_array_steal_index(tensors, tensors->len - 1);

        return edit->join(tensors->pdata[tensors->len - 1], more, error);
    }
    for (unsigned i = 0; !edit->reads_arguments && i < call->count; i++) {
        if (!qfs_name_mapper_count(mapper, call->arguments[i], &editing.counts[i], error))
            return false;
    }
    return edit->make(&editing);
}

bool qfs_name_mapper_edit(struct qfs_name_mapper *mapper, const char *edits, GError **error)
{
    g_auto(GStrv) texts = qfs_formula_split(edits);

    for (char **text = texts; *text; text++) {
        g_auto(qfs_call) call = {0};

        qfs_call_parse(&call, *text);
        if (!make_edit(mapper, &call, error))
            return false;
    }
    return true;
}
