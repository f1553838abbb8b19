#include "codec/model/layout/rewrite.h"

#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/model/layout/pattern.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

/* A tensor and its rule. The two tensors that a rule joins are a series too, numbered 0 and 1. */
struct match {
    const struct qfs_tensor *tensor;
    const struct qfs_rewrite_rule *rule;
    struct qfs_capture capture;
};

struct rewriting {
    GArray *matches;      /* of struct match */
    GPtrArray *unmatched; /* of const struct qfs_tensor */
    uint64_t last_number; /* of any series */
    uint64_t checked;     /* bytes that were decoded */
    uint64_t recipes;     /* of `tensors` */
    GPtrArray *tensors;
    GHashTable *names; /* of `tensors` */
};

static void rewriting_clear(struct rewriting *rewriting)
{
    g_array_unref(rewriting->matches);
    g_ptr_array_unref(rewriting->unmatched);
    g_hash_table_unref(rewriting->names);
    g_clear_pointer(&rewriting->tensors, g_ptr_array_unref);
}

typedef struct rewriting qfs_rewriting;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_rewriting, rewriting_clear)

static bool match_rule(struct match *match, const struct qfs_clues *clues)
{
    const struct qfs_rewrite_rule *rule = match->rule;

    if (rule->with && qfs_pattern_matches(rule->with, match->tensor->name, &match->capture))
        match->capture.number = 1;
    else if (!qfs_pattern_matches(rule->from, match->tensor->name, &match->capture))
        return false;
    return !rule->only_if || rule->only_if(clues, match->tensor);
}

static bool is_numbered(const struct qfs_rewrite_rule *rule)
{
    return strchr(rule->from, '#') != NULL;
}

static bool match_all(struct rewriting *rewriting, const GPtrArray *tensors,
                      const struct qfs_rewrite_rule *rules, const struct qfs_clues *clues,
                      GError **error)
{
    for (guint i = 0; i < tensors->len; i++) {
        struct match match = {tensors->pdata[i], rules};

        while (match.rule->from && !match_rule(&match, clues))
            match.rule++;
        if (!match.rule->from) {
            g_ptr_array_add(rewriting->unmatched, tensors->pdata[i]);
            continue;
        }
        if (match.rule->action == QFS_REFUSE)
            return qfs_fail(error, "tensor \"%s\" %s", match.tensor->name, match.rule->to);
        if (is_numbered(match.rule))
            rewriting->last_number = MAX(rewriting->last_number, match.capture.number);
        g_array_append_val(rewriting->matches, match);
    }
    return true;
}

static int compare_series(const struct match *a, const struct match *b)
{
    if (a->rule != b->rule)
        return a->rule < b->rule ? -1 : 1;
    return qfs_capture_compare(&a->capture, &b->capture);
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left;
    const struct match *b = right;
    int order = compare_series(a, b);

    return order
               ? order
               : (a->capture.number > b->capture.number) - (a->capture.number < b->capture.number);
}

static bool check_series(const struct rewriting *rewriting, const struct match *series,
                         size_t count, GError **error)
{
    const struct qfs_rewrite_rule *rule = series->rule;
    uint64_t last = is_numbered(rule) ? rewriting->last_number : rule->with != NULL;
    size_t next = 0;

    while (next < count && series[next].capture.number == next)
        next++;
    if (next < count && series[next].capture.number < next)
        return qfs_fail(error, "tensor \"%s\" is a step too many", series[next].tensor->name);
    if (next > last)
        return true;

    g_autofree char *name =
        qfs_pattern_fill(rule->with && next ? rule->with : rule->from, &series->capture, next);

    return qfs_fail(error, "tensor \"%s\" is missing", name);
}

/* Takes the tensor, even if it fails. */
static bool add(struct rewriting *rewriting, struct qfs_tensor *tensor, unsigned edits,
                GError **error)
{
    g_ptr_array_add(rewriting->tensors, tensor);
    if (!g_hash_table_add(rewriting->names, tensor->name))
        return qfs_fail(error, "two tensors would be called \"%s\"", tensor->name);
    if (!qfs_tensor_edit(tensor, edits, error))
        return qfs_fail_in(error, "tensor \"%s\" does not fit: ", tensor->name);
    rewriting->recipes += tensor->recipe_count;
    return rewriting->recipes <= QFS_TENSORS_MAX ||
           qfs_fail(error, "it would have more matrices than the limit of %d", QFS_TENSORS_MAX);
}

static char *new_name(const struct match *match, uint64_t number)
{
    const struct qfs_rewrite_rule *rule = match->rule;

    if (rule->first_to)
        return qfs_pattern_fill(number ? rule->to : rule->first_to, &match->capture, number - 1);
    return rule->to ? qfs_pattern_fill(rule->to, &match->capture, number)
                    : g_strdup(match->tensor->name);
}

static struct qfs_tensor *renamed(const struct match *match)
{
    g_autofree char *name = new_name(match, match->capture.number);

    return qfs_tensor_copy(match->tensor, name);
}

static bool unstack(struct rewriting *rewriting, const struct match *match, GError **error)
{
    const struct qfs_tensor *stack = match->tensor;
    const uint64_t *dims = stack->shape.dims;

    if (stack->shape.rank != 3 || dims[0] == 0 || dims[0] > QFS_STACK_MAX)
        return qfs_fail(error, "tensor \"%s\" should be a stack of 1 to %d matrices", stack->name,
                        QFS_STACK_MAX);
    for (uint64_t i = 0; i < dims[0]; i++) {
        g_autofree char *name = new_name(match, i);
        struct qfs_shape shape = {2, {dims[1], dims[2]}};
        struct qfs_tensor *matrix =
            qfs_tensor_part(stack, name, i * qfs_shape_values(&shape), &shape, error);

        if (!matrix)
            return qfs_fail_in(error, "tensor \"%s\" does not fit: ", stack->name);
        if (!add(rewriting, matrix, match->rule->edits, error))
            return false;
    }
    return true;
}

static GArray *decode(struct rewriting *rewriting, const struct qfs_tensor *tensor, GError **error)
{
    rewriting->checked = qfs_size_add(rewriting->checked, qfs_tensor_size(tensor, QFS_OUTPUT_BF16));
    if (rewriting->checked > QFS_HEADER_BYTES_MAX)
        return qfs_null(qfs_fail(error, "its norms and biases exceed the limit of %d bytes",
                                 QFS_HEADER_BYTES_MAX));

    GArray *floats = qfs_tensor_floats(tensor, error);

    return floats ? floats
                  : qfs_null(qfs_fail_in(error, "tensor \"%s\" does not fit: ", tensor->name));
}

static bool check_zeros(struct rewriting *rewriting, const struct qfs_tensor *tensor,
                        GError **error)
{
    if (qfs_shape_values(&tensor->shape) == 0)
        return true;

    g_autoptr(GArray) floats = decode(rewriting, tensor, error);

    for (guint i = 0; floats && i < floats->len; i++) {
        if (g_array_index(floats, float, i) != 0)
            return qfs_fail(error, "tensor \"%s\" has no place in the model, and is not all zeros",
                            tensor->name);
    }
    return floats != NULL;
}

static bool check_equal(struct rewriting *rewriting, const struct qfs_tensor *a,
                        const struct qfs_tensor *b, GError **error)
{
    g_autoptr(GArray) ours = decode(rewriting, a, error);
    g_autoptr(GArray) theirs = ours ? decode(rewriting, b, error) : NULL;

    return theirs &&
           (memcmp(ours->data, theirs->data, ours->len * sizeof(float)) == 0 ||
            qfs_fail(error, "tensors \"%s\" and \"%s\" should be equal", a->name, b->name));
}

static bool same_shape(const struct qfs_shape *a, const struct qfs_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

static bool join(struct qfs_tensor *whole, const struct match *next, GError **error)
{
    g_autoptr(qfs_tensor) more = qfs_tensor_copy(next->tensor, next->tensor->name);

    if (whole->fixed_type != more->fixed_type) {
        qfs_tensor_narrow(whole);
        qfs_tensor_narrow(more);
    }
    if (next->rule->action == QFS_FUSE)
        return qfs_tensor_append_to_each(whole, more, error);
    if (next->rule->action == QFS_INTERLEAVE)
        return qfs_tensor_interleave(whole, more, error);
    return qfs_tensor_append(whole, more, error);
}

static bool shape_as_stack(struct qfs_tensor *whole, const struct match *series, size_t count,
                           GError **error)
{
    const struct qfs_shape *each = &series->tensor->shape;
    struct qfs_shape shape = {1, {count}};

    for (uint32_t i = 0; i < each->rank; i++) {
        if (!qfs_shape_append(&shape, each->dims[i], error))
            return false;
    }
    return qfs_tensor_reshape(whole, &shape, error);
}

static bool combine(struct rewriting *rewriting, const struct match *series, size_t count,
                    GError **error)
{
    const struct qfs_rewrite_rule *rule = series->rule;
    const struct qfs_tensor *first = series->tensor;
    g_autoptr(qfs_tensor) whole = renamed(series);

    for (const struct match *next = series + 1; next < series + count; next++) {
        if (!rule->with && !same_shape(&first->shape, &next->tensor->shape))
            return qfs_fail(error, "tensors \"%s\" and \"%s\" differ in shape", first->name,
                            next->tensor->name);
        if (rule->action == QFS_KEEP_ONE && !check_equal(rewriting, first, next->tensor, error))
            return false;
        if (rule->action != QFS_KEEP_ONE && !join(whole, next, error))
            return qfs_fail_in(error, "tensor \"%s\" does not fit: ", first->name);
    }
    return (rule->action != QFS_STACK || shape_as_stack(whole, series, count, error)) &&
           add(rewriting, g_steal_pointer(&whole), rule->edits, error);
}

static bool follow_rule(struct rewriting *rewriting, const struct match *series, size_t count,
                        GError **error)
{
    const struct qfs_rewrite_rule *rule = series->rule;

    if (rule->action == QFS_UNSTACK)
        return unstack(rewriting, series, error);
    if (rule->action == QFS_DROP_ZEROS)
        return check_zeros(rewriting, series->tensor, error);
    if (rule->action != QFS_RENAME)
        return combine(rewriting, series, count, error);
    for (size_t i = 0; i < count; i++) {
        if (!add(rewriting, renamed(series + i), rule->edits, error))
            return false;
    }
    return true;
}

static bool add_all(struct rewriting *rewriting, GError **error)
{
    const struct match *all = (const struct match *)rewriting->matches->data;
    size_t count = rewriting->matches->len;

    for (guint i = 0; i < rewriting->unmatched->len; i++) {
        const struct qfs_tensor *tensor = rewriting->unmatched->pdata[i];

        if (!add(rewriting, qfs_tensor_copy(tensor, tensor->name), 0, error))
            return false;
    }
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_series(&all[start], &all[end]) == 0)
            end++;
        if (!check_series(rewriting, all + start, end - start, error) ||
            !follow_rule(rewriting, all + start, end - start, error))
            return false;
    }
    return true;
}

bool qfs_rewrite(GPtrArray **tensors, const struct qfs_rewrite_rule *rules,
                 const struct qfs_clues *clues, GError **error)
{
    g_auto(qfs_rewriting) state = {
        .matches = g_array_new(FALSE, FALSE, sizeof(struct match)),
        .unmatched = g_ptr_array_new(),
        .tensors = qfs_tensors_new(),
        .names = g_hash_table_new(qfs_text_hash, g_str_equal),
    };

    if (!match_all(&state, *tensors, rules, clues, error))
        return false;
    if (state.matches->len == 0)
        return true;
    g_array_sort(state.matches, compare_matches);
    if (!add_all(&state, error))
        return false;
    g_ptr_array_unref(*tensors);
    *tensors = g_steal_pointer(&state.tensors);
    return true;
}
