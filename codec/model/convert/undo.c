#include "codec/model/convert/undo.h"

#include <math.h>

struct step {
    const struct qfs_logged_edit *edit;
    struct qfs_undone *undone;
    GPtrArray *selections;
};

static uint64_t argument(struct step step, size_t index)
{
    return (uint64_t)step.edit->arguments[index];
}

/* The number of values in the last so many dimensions. */
static uint64_t inner_values(const struct qfs_shape *shape, uint32_t dimensions)
{
    uint64_t values = 1;

    for (uint32_t i = shape->rank - MIN(dimensions, shape->rank); i < shape->rank; i++)
        values *= shape->dims[i];
    return values;
}

static uint64_t row_values(struct step step)
{
    return inner_values(&step.edit->before, step.edit->before.rank - 1);
}

static float subtract(float value, float amount)
{
    return value - amount;
}

/* In f64, so that libraries that differ in a last bit still give one f32. */
static float negated_exp(float value, float unused)
{
    return (float)-exp((double)value);
}

static void undo_add(struct step step)
{
    if (step.edit->arguments[0] != 0)
        step.undone->values = qfs_selection_apply(step.selections, step.undone->values, subtract,
                                                  (float)step.edit->arguments[0]);
}

static void undo_log_negated(struct step step)
{
    step.undone->values = qfs_selection_apply(step.selections, step.undone->values, negated_exp, 0);
}

static void undo_rows(struct step step)
{
    step.undone->first += argument(step, 0) * row_values(step);
}

static void transpose(struct step step, uint64_t rows, uint64_t columns, uint64_t matrix_values)
{
    step.undone->values = qfs_selection_transpose(step.selections, step.undone->values, rows,
                                                  columns, matrix_values / rows / columns);
}

static void undo_unweave(struct step step)
{
    uint64_t head = step.edit->before.dims[0] / argument(step, 0);

    transpose(step, 2, head / 2, head * row_values(step));
}

static void undo_regroup_rows(struct step step)
{
    const struct qfs_selection *whole = step.undone->values;
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    uint64_t all = qfs_selection_count(whole);
    uint64_t top = argument(step, 2) * row_values(step);

    g_ptr_array_add(parts, (void *)qfs_selection_cut(step.selections, whole, all, 0, top));
    step.undone->values = qfs_selection_cut(step.selections, whole, all, top, all - top);
    transpose(step, argument(step, 1), argument(step, 0), all - top);
    g_ptr_array_add(parts, (void *)step.undone->values);
    step.undone->values = qfs_selection_join(step.selections, parts);
}

static void undo_regroup_columns(struct step step)
{
    transpose(step, argument(step, 1), argument(step, 0), inner_values(&step.edit->before, 1));
}

static void undo_transpose(struct step step)
{
    uint64_t columns = inner_values(&step.edit->before, 1);
    uint64_t values = inner_values(&step.edit->before, 2);

    transpose(step, columns, values / columns, values);
}

static void undo_filling(struct step step)
{
    step.undone->is_made_up = true;
}

static const struct qfs_undoing {
    const char *name;
    void (*undo)(struct step step);
    bool joins;
    uint32_t dimensions; /* of a join: how many of each tensor's last ones stay together */
} undoings[] = {
    {"add", undo_add},
    {"log_negated", undo_log_negated},
    {"reshape"},
    {"rows", undo_rows},
    {"unweave", undo_unweave},
    {"regroup_rows", undo_regroup_rows},
    {"regroup_columns", undo_regroup_columns},
    {"transpose", undo_transpose},
    {"zeros", undo_filling},
    {"unknown", undo_filling},
    {"append", .joins = true, .dimensions = QFS_RANK_MAX},
    {"append_to_each", .joins = true, .dimensions = 2},
    {"interleave", .joins = true, .dimensions = 0},
};

static bool log_edit(struct qfs_name_mapper *mapper, const char *text, GArray *log, GError **error)
{
    struct qfs_tensor *const *last =
        (struct qfs_tensor **)&mapper->tensors->pdata[mapper->tensors->len - 1];
    struct qfs_logged_edit edit = {.before = (*last)->shape};
    g_auto(qfs_call) call = {0};
    bool holds;

    qfs_call_parse(&call, text);
    if (call.arguments && g_str_equal(call.name, "when"))
        return qfs_name_mapper_holds(mapper, call.arguments[0], &holds, error) &&
               (!holds || qfs_undo_log(mapper, call.arguments[1], log, error));
    for (size_t i = 0; i < G_N_ELEMENTS(undoings); i++)
        edit.undoing = g_str_equal(undoings[i].name, call.name) ? &undoings[i] : edit.undoing;
    if (!edit.undoing)
        return qfs_fail(error, "qfs cannot make the converter's changes to it");
    if (edit.undoing->joins)
        edit.other = last[-1]->shape;
    for (size_t i = 0; call.arguments && i < MIN(call.count, G_N_ELEMENTS(edit.arguments)); i++) {
        if (!qfs_name_mapper_number(mapper, call.arguments[i], &edit.arguments[i], error))
            return false;
    }
    g_array_append_val(log, edit);
    return qfs_name_mapper_edit(mapper, text, error);
}

bool qfs_undo_log(struct qfs_name_mapper *mapper, const char *edits, GArray *log, GError **error)
{
    g_auto(GStrv) texts = qfs_formula_split(edits);

    for (char **text = texts; *text; text++) {
        if (!log_edit(mapper, *text, log, error))
            return false;
    }
    return true;
}

void qfs_undo(const struct qfs_logged_edit *edit, GArray *stack, GPtrArray *selections)
{
    struct qfs_undone *last = &g_array_index(stack, struct qfs_undone, stack->len - 1);
    const struct qfs_undoing *undoing = edit->undoing;
    const struct qfs_selection *whole = last->values;
    struct qfs_undone second = {0};

    if (undoing->undo && (whole || undoing->undo == undo_filling))
        undoing->undo((struct step){edit, last, selections});
    if (!undoing->joins)
        return;
    if (whole) {
        uint64_t before = inner_values(&edit->other, undoing->dimensions);
        uint64_t own = inner_values(&edit->before, undoing->dimensions);

        last->values = qfs_selection_cut(selections, whole, before + own, 0, before);
        second.values = qfs_selection_cut(selections, whole, before + own, before, own);
    }
    g_array_append_val(stack, second);
}
