/*
 * Follows an architecture's rules. Each rule must find its tensor, so however many layers a file
 * claims, the work ends with the tensors that it has.
 */
#include "codec/model/architecture/name_mapper.h"

#include "codec/base/size.h"
#include "codec/model/architecture/published.h"
#include "codec/tensor/rearrange.h"

#include <inttypes.h>
#include <string.h>

/* What goes before the names in a rule. */
struct prefixes {
    const char *stored;
    const char *shown;
};

static char *full_name(const char *prefix, const char *pattern, uint64_t expert)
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

/* Also learns the dimensions that are still unknown. ggml drops leading dimensions of 1. */
static bool match_shape(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                        const struct qfs_shape *actual, struct qfs_shape *expected, GError **error)
{
    uint32_t rank = 0;

    while (rank < RULE_RANK_MAX && rule->shape[rank] != NO_DIM)
        rank++;

    bool matches = actual->rank <= rank;

    *expected = (struct qfs_shape){.rank = rank};
    for (uint32_t i = 0; i < rank; i++) {
        uint64_t *dim = &mapper->dims[rule->shape[i]];
        uint64_t found = i + actual->rank >= rank ? actual->dims[i + actual->rank - rank] : 1;
        uint64_t times = (rule->flags & DOUBLED) && rule->shape[i] == INNER ? 2 : 1;

        if (*dim == 0)
            *dim = found / times;
        expected->dims[i] = qfs_size_multiply(*dim, times);
        matches &= expected->dims[i] == found;
    }
    if (!matches)
        return fail_shape(actual, expected, error);
    return qfs_shape_values(expected) > 0 || qfs_fail(error, "it is empty");
}

static bool is_stack(const struct qfs_rule *rule)
{
    return strchr(rule->shown, '*') && !strchr(rule->stored, '*');
}

static struct qfs_tensor *cut_expert(const struct qfs_rule *rule, const struct qfs_tensor *stack,
                                     const struct qfs_shape *shape, uint64_t expert,
                                     const char *name, GError **error)
{
    uint64_t halves = rule->flags & (GATE_HALF | UP_HALF) ? 2 : 1;
    struct qfs_shape matrix = {2, {shape->dims[1] / halves, shape->dims[2]}};
    uint64_t index = expert * halves + (rule->flags & UP_HALF ? 1 : 0);

    return qfs_tensor_part(stack, name, index * qfs_shape_values(&matrix), &matrix, error);
}

static bool undo_conversion(const struct qfs_name_mapper *mapper, unsigned flags,
                            struct qfs_tensor *tensor, GError **error)
{
    const struct qfs_architecture *architecture = mapper->architecture;

    /* Ollama's converter leaves the biases in their first order. */
    if ((flags & ROTATED) && architecture->weaves_heads &&
        (tensor->shape.rank > 1 || !qfs_published_is_from_ollama(mapper->keys)))
        return qfs_tensor_unweave_heads(tensor, tensor->shape.dims[0] / mapper->dims[HEAD], error);
    if ((flags & NORM) && architecture->norm_offset != 0)
        return qfs_tensor_shift(tensor, -architecture->norm_offset, error);
    return !(flags & TRANSPOSED) || qfs_tensor_transpose(tensor, error);
}

/* Makes one tensor of the last two. */
static bool interleave_last(GPtrArray *tensors, GError **error)
{
    g_autoptr(qfs_tensor) odd = g_ptr_array_steal_index(tensors, tensors->len - 1);

    return qfs_tensor_interleave(tensors->pdata[tensors->len - 1], odd, error);
}

static bool add_tensor(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                       const struct qfs_tensor *stored, uint64_t expert, const char *name,
                       GError **error)
{
    struct qfs_shape shape;

    if (!match_shape(mapper, rule, &stored->shape, &shape, error))
        return false;

    struct qfs_tensor *tensor = is_stack(rule)
                                    ? cut_expert(rule, stored, &shape, expert, name, error)
                                    : qfs_tensor_copy(stored, name);

    if (!tensor)
        return false;
    g_ptr_array_add(mapper->tensors, tensor);
    return (is_stack(rule) || qfs_tensor_reshape(tensor, &shape, error)) &&
           undo_conversion(mapper, rule->flags, tensor, error) &&
           (!(rule->flags & INTERLEAVED) || interleave_last(mapper->tensors, error));
}

static bool follow_rule(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                        struct prefixes prefixes, GError **error)
{
    uint64_t count = strchr(rule->shown, '*') ? mapper->dims[EXPERTS] : 1;

    if (mapper->tensors->len + count > QFS_TENSORS_MAX)
        return qfs_fail(error, "it would have more tensors than the limit of %d", QFS_TENSORS_MAX);
    for (uint64_t expert = 0; expert < count; expert++) {
        g_autofree char *stored_name = full_name(prefixes.stored, rule->stored, expert);
        g_autofree char *name = full_name(prefixes.shown, rule->shown, expert);
        const struct qfs_tensor *stored = qfs_name_mapper_take(mapper, stored_name, error);

        if (!stored)
            return false;
        if (!add_tensor(mapper, rule, stored, expert, name, error))
            return qfs_fail_in(error, "its tensor \"%s\" does not fit: ", stored_name);
    }
    return true;
}

static bool is_present(const struct qfs_name_mapper *mapper, const struct qfs_part *part)
{
    return (!part->with || qfs_name_mapper_has(mapper, part->with)) &&
           !(part->without && qfs_name_mapper_has(mapper, part->without));
}

static bool map_parts(struct qfs_name_mapper *mapper, const struct qfs_part *parts,
                      struct prefixes prefixes, GError **error)
{
    for (const struct qfs_part *part = parts; part < parts + PARTS_MAX && part->rules; part++) {
        if (!is_present(mapper, part))
            continue;
        for (const struct qfs_rule *rule = part->rules; rule->stored; rule++) {
            if (!follow_rule(mapper, rule, prefixes, error))
                return false;
        }
    }
    return true;
}

bool qfs_name_mapper_map_tensors(struct qfs_name_mapper *mapper, GError **error)
{
    const struct qfs_architecture *architecture = mapper->architecture;

    if (!map_parts(mapper, architecture->outer, (struct prefixes){"", ""}, error))
        return false;
    for (uint64_t layer = 0; layer < mapper->dims[LAYERS]; layer++) {
        g_autofree char *stored = g_strdup_printf("blk.%" PRIu64 ".", layer);
        g_autofree char *shown =
            g_strdup_printf("%s.%" PRIu64 ".", architecture->layer_prefix, layer);

        if (!map_parts(mapper, architecture->layer, (struct prefixes){stored, shown}, error))
            return false;
    }
    return true;
}
