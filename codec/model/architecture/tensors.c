/* Follows an architecture's rules, each of which must find its tensor. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/tensor/rearrange.h"

#include <inttypes.h>
#include <string.h>

char *qfs_rule_name(const char *prefix, const char *pattern, uint64_t expert)
{
    const char *star = strchr(pattern, '*');

    if (!star)
        return g_strconcat(prefix, pattern, NULL);
    return g_strdup_printf("%s%.*s%" PRIu64 "%s", prefix, (int)(star - pattern), pattern, expert,
                           star + 1);
}

static bool fail_shape(const struct qfs_shape *actual, const struct qfs_shape *expected,
                       GError **error)
{
    g_autoptr(GString) text = g_string_new("its shape is ");

    qfs_shape_print(actual, text);
    g_string_append(text, " and should be ");
    qfs_shape_print(expected, text);
    return qfs_fail(error, "%s", text->str);
}

/* Also learns the sizes that are still unknown. ggml drops leading dimensions of 1. */
static bool match_shape(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                        const struct qfs_shape *actual, struct qfs_shape *expected, GError **error)
{
    g_auto(GStrv) sizes = qfs_formula_split(rule->shape);
    uint32_t rank = g_strv_length(sizes);
    bool matches = actual->rank <= rank;

    *expected = (struct qfs_shape){.rank = rank};
    for (uint32_t i = 0; i < rank; i++) {
        uint64_t found = i + actual->rank >= rank ? actual->dims[i + actual->rank - rank] : 1;

        qfs_name_mapper_learn(mapper, sizes[i], found);
        if (!qfs_name_mapper_count(mapper, sizes[i], &expected->dims[i], error))
            return false;
        matches &= expected->dims[i] == found;
    }
    if (!matches)
        return fail_shape(actual, expected, error);
    return qfs_shape_values(expected) > 0 || qfs_fail(error, "it is empty");
}

static struct qfs_tensor *cut_expert(const struct qfs_tensor *stack, const struct qfs_shape *shape,
                                     uint64_t expert, const char *name, GError **error)
{
    struct qfs_shape one = {shape->rank - 1};

    memcpy(one.dims, shape->dims + 1, one.rank * sizeof *one.dims);
    return qfs_tensor_part(stack, name, expert * qfs_shape_values(&one), &one, error);
}

/* `shape` is kept from one expert of a stack to the next. */
static bool add_tensor(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                       const struct qfs_tensor *stored, uint64_t expert, const char *name,
                       struct qfs_shape *shape, GError **error)
{
    bool is_stack = rule->shown && strchr(rule->shown, '*') && !strchr(rule->stored, '*');

    if ((expert == 0 || !is_stack) && !match_shape(mapper, rule, &stored->shape, shape, error))
        return false;
    if (!name)
        return true;

    struct qfs_tensor *tensor =
        is_stack ? cut_expert(stored, shape, expert, name, error) : qfs_tensor_copy(stored, name);

    if (!tensor)
        return false;
    g_ptr_array_add(mapper->tensors, tensor);
    return (is_stack || qfs_tensor_reshape(tensor, shape, error)) &&
           qfs_name_mapper_edit(mapper, rule->edits, error);
}

/* How many numbers a rule's "*" stands for. */
static bool count_items(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                        uint64_t *count, GError **error)
{
    g_auto(GStrv) sizes = qfs_formula_split(rule->shape);

    return qfs_name_mapper_count(mapper, strchr(rule->stored, '*') ? "experts" : sizes[0], count,
                                 error);
}

static bool follow_rule(void *context, const struct qfs_rule *rule, struct qfs_prefixes prefixes,
                        GError **error)
{
    struct qfs_name_mapper *mapper = context;
    struct qfs_shape shape = {0};
    uint64_t count = 1;

    if (rule->shown && strchr(rule->shown, '*') && !count_items(mapper, rule, &count, error))
        return false;
    if (mapper->tensors->len + count > QFS_TENSORS_MAX)
        return qfs_fail(error, "it would have more tensors than the limit of %d", QFS_TENSORS_MAX);
    for (uint64_t expert = 0; expert < count; expert++) {
        g_autofree char *stored_name = qfs_rule_name(prefixes.stored, rule->stored, expert);
        g_autofree char *name =
            rule->shown ? qfs_rule_name(prefixes.shown, rule->shown, expert) : NULL;
        const struct qfs_tensor *stored =
            rule->is_field ? qfs_name_mapper_take_item(mapper, rule->stored, error)
                           : qfs_name_mapper_take(mapper, stored_name, error);

        if (!stored)
            return false;
        if (!add_tensor(mapper, rule, stored, expert, name, &shape, error))
            return qfs_fail_in(error, "its tensor \"%s\" does not fit: ", stored_name);
    }
    return true;
}

struct visitor {
    qfs_rule_fn *visit;
    void *context;
};

static bool visit_part(struct qfs_name_mapper *mapper, struct visitor visitor,
                       const struct qfs_part *part, struct qfs_prefixes prefixes, GError **error)
{
    g_autofree char *shown = g_strconcat(prefixes.shown, part->under, NULL);
    bool is_there;
    bool holds;

    if (!qfs_name_mapper_holds(mapper, part->when, &is_there, error))
        return false;
    for (const struct qfs_rule *rule = part->rules; is_there && rule->stored; rule++) {
        if (!qfs_name_mapper_holds(mapper, rule->when, &holds, error) ||
            (holds && !visitor.visit(visitor.context, rule,
                                     (struct qfs_prefixes){prefixes.stored, shown}, error)))
            return false;
    }
    return true;
}

static bool visit_stack(struct qfs_name_mapper *mapper, struct visitor visitor,
                        const struct qfs_stack *stack, GError **error)
{
    uint64_t count;
    bool holds;

    if (!qfs_name_mapper_layers(mapper, stack->count, &count, error))
        return false;
    for (uint64_t layer = 0, number = 0; layer < count; layer++, number += holds) {
        mapper->layer = number;

        g_autofree char *shown = qfs_name_mapper_in_layer(mapper, stack->shown);

        mapper->layer = layer;

        g_autofree char *stored = qfs_name_mapper_in_layer(mapper, stack->stored);

        if (!qfs_name_mapper_holds(mapper, stack->only, &holds, error))
            return false;
        for (const struct qfs_part *part = stack->parts; holds && part->rules; part++) {
            if (!visit_part(mapper, visitor, part, (struct qfs_prefixes){stored, shown}, error))
                return false;
        }
    }
    mapper->layer = 0;
    return true;
}

bool qfs_name_mapper_each_rule(struct qfs_name_mapper *mapper, qfs_rule_fn *visit, void *context,
                               GError **error)
{
    for (const struct qfs_stack *stack = mapper->architecture->stacks; stack->parts; stack++) {
        if (!visit_stack(mapper, (struct visitor){visit, context}, stack, error))
            return false;
    }
    return true;
}

bool qfs_name_mapper_map_tensors(struct qfs_name_mapper *mapper, GError **error)
{
    return qfs_name_mapper_each_rule(mapper, follow_rule, mapper, error);
}
