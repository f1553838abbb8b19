#include "codec/scheme/convention/described/buffer.h"

#include "codec/base/size.h"
#include "codec/tensor/numbers.h"

#include <inttypes.h>

bool qfs_described_setting_is(const struct qfs_described_parts *parts, const char *key,
                              const char *text)
{
    return g_strcmp0(qfs_json_string(qfs_json_get(parts->settings, key)), text) == 0;
}

const struct qfs_stored *qfs_described_buffer(struct qfs_described_parts *parts, const char *suffix,
                                              const char *types, GError **error)
{
    const struct qfs_stored *stored =
        qfs_plan_require(parts->plan, parts->name, suffix, NULL, error);
    g_auto(GStrv) names = g_strsplit(types, ", ", -1);

    if (stored && !g_strv_contains((const char *const *)names, stored->type->name))
        return qfs_null(qfs_fail(error, "\"%s\" is %s and should be %s%s", stored->name,
                                 stored->type->name, names[1] ? "one of " : "", types));
    return stored;
}

bool qfs_described_fail_shape(const struct qfs_stored *stored, const char *needed, GError **error)
{
    g_autoptr(GString) shape = g_string_new(NULL);

    qfs_shape_print(&stored->shape, shape);
    return qfs_fail(error, "its sizes disagree: \"%s\" has the shape %s and should have %s",
                    stored->name, shape->str, needed);
}

/* A dimension of 1 may be left out. */
static bool begins_with(const struct qfs_shape *shape, uint64_t levels, uint64_t rows)
{
    uint32_t at = levels > 1;

    return (levels == 1 || (shape->rank > 0 && shape->dims[0] == levels)) &&
           (rows == 1 || (shape->rank > at && shape->dims[at] == rows));
}

const struct qfs_stored *qfs_described_rows(struct qfs_described_parts *parts, const char *suffix,
                                            const char *types, uint32_t levels, uint64_t least,
                                            struct qfs_table *table, GError **error)
{
    const struct qfs_stored *stored = qfs_described_buffer(parts, suffix, types, error);
    uint64_t rows = parts->weight.rows;

    if (!stored)
        return NULL;
    *table = (struct qfs_table){qfs_place_of(stored), stored->type, stored->values / levels / rows};
    if (begins_with(&stored->shape, levels, rows) && table->stride >= least)
        return stored;

    g_autofree char *needed = g_strdup_printf("%" PRIu64 " rows of at least %" PRIu64 "%s", rows,
                                              least, levels > 1 ? " for each level" : "");

    return qfs_null(qfs_described_fail_shape(stored, needed, error));
}

bool qfs_described_settle_group(struct qfs_described_parts *parts, uint64_t count, GError **error)
{
    struct qfs_described *weight = &parts->weight;
    const char *key =
        qfs_described_setting_is(parts, "scale_mode", "per-head") ? "head_dim" : "group_size";

    weight->group = weight->columns;
    if (count == 1)
        return true;
    if (!qfs_json_count(qfs_json_get(parts->settings, key), &weight->group) || weight->group == 0)
        return qfs_fail(error, "it has several scales for a row, so it needs a positive %s", key);
    return (count >= qfs_size_divide_up(weight->columns, weight->group) &&
            count <= qfs_size_divide_up(parts->padded_columns, weight->group)) ||
           qfs_fail(error,
                    "its sizes disagree: rows of %" PRIu64 " with a %s of %" PRIu64
                    " do not have %" PRIu64 " groups",
                    weight->columns, key, weight->group, count);
}

static const struct scale_kind {
    const char *suffix, *types;
    const char *meaning; /* the dtype that its bytes have, whatever they are stored as */
    const char *factor;  /* the suffix of a number that multiplies it */
} scale_kinds[] = {
    {".scale", QFS_DESCRIBED_FLOATS},
    {".scale_e8m0", "U8, F8_E8M0", "F8_E8M0"},
    {".scale_fp8", "U8, F8_E4M3", "F8_E4M3", ".weight_scale_2"},
};

static const struct scale_kind *find_scale(const struct qfs_described_parts *parts, GError **error)
{
    const struct scale_kind *found = NULL;
    int count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(scale_kinds); i++) {
        if (qfs_container_find(parts->plan->container, parts->name, scale_kinds[i].suffix)) {
            found = &scale_kinds[i];
            count++;
        }
    }
    return count == 1 ? found
                      : qfs_null(qfs_fail(error,
                                          "it needs one of the buffers scale, scale_e8m0 and "
                                          "scale_fp8, and has %d",
                                          count));
}

static bool claim_factor(struct qfs_described_parts *parts, const char *suffix, GError **error)
{
    const struct qfs_stored *stored =
        qfs_described_buffer(parts, suffix, QFS_DESCRIBED_FLOATS, error);

    return stored && qfs_stored_number(stored, &parts->weight.factor, error);
}

bool qfs_described_claim_scale(struct qfs_described_parts *parts, GError **error)
{
    struct qfs_described *weight = &parts->weight;
    const struct scale_kind *kind = find_scale(parts, error);
    const struct qfs_stored *stored =
        kind ? qfs_described_buffer(parts, kind->suffix, kind->types, error) : NULL;

    if (!stored || (kind->factor && !claim_factor(parts, kind->factor, error)))
        return false;
    if (stored->values != 1 && (stored->values == 0 || stored->shape.rank > 2 ||
                                !begins_with(&stored->shape, 1, weight->rows)))
        return qfs_described_fail_shape(stored, "[1], [out] or [out, groups]", error);
    parts->scales = stored;
    weight->scales = (struct qfs_table){qfs_place_of(stored),
                                        kind->meaning ? qfs_dtype_by_safetensors_name(kind->meaning)
                                                      : stored->type,
                                        stored->values / weight->rows};
    return qfs_described_settle_group(parts, MAX(weight->scales.stride, 1), error);
}
