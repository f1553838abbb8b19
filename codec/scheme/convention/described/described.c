/*
 * Described tensors, qfs's own layout for quantizers that have no file format: the metadata gives
 * each weight N its settings, and its buffers are the tensors N.B. See docs/described.md.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/kernel/method.h"
#include "codec/scheme/convention/described/weight.h"
#include "codec/scheme/matrix.h"

#include <string.h>

#define METADATA_KEY "qfs.described"

enum {
    VERSION = 1,
};

/* Matrix kernels take levels times scales and nothing else, with no scales for padding. */
static bool fits_matrix(const struct qfs_described_parts *parts)
{
    const struct qfs_described *weight = &parts->weight;

    return parts->scales && !parts->rotation && weight->outlier_positions.stride == 0 &&
           weight->columns <= QFS_COLUMNS_MAX &&
           parts->padded_columns - weight->columns <= QFS_ROW_PADDING_MAX &&
           weight->scales.stride <= qfs_size_divide_up(weight->columns, weight->group);
}

static struct qfs_matrix matrix_of(const struct qfs_described_parts *parts)
{
    const struct qfs_described *weight = &parts->weight;

    return (struct qfs_matrix){
        .shape = parts->shape,
        .tiling = {1, weight->rows, weight->columns, weight->scales.stride ? 1 : weight->rows,
                   MIN(weight->group, weight->columns)},
        .code = weight->code,
        .codes = parts->codes,
        .scales = {parts->scales, parts->scales ? weight->scales.type->name : NULL,
                   .times = &weight->factor},
    };
}

static void set_general(const struct qfs_described_parts *parts, struct qfs_recipe *recipe)
{
    const struct qfs_derived *values = qfs_described_values(parts->plan, &parts->weight);

    if (parts->rotation)
        values = qfs_described_rotated(parts->plan, values, parts->rotation);
    recipe->operands[0] = (struct qfs_span){values->stored.source, 0, values};
    qfs_method_for_type("F32", &recipe->method);
}

/* Chooses the fastest way that fits. All give the same bits. */
static bool add_claimed(const struct qfs_described_parts *parts, GError **error)
{
    const struct qfs_described *weight = &parts->weight;
    struct qfs_matrix matrix = matrix_of(parts);
    struct qfs_recipe recipe = {.values = weight->rows * weight->columns};

    if (fits_matrix(parts) && weight->code.bits)
        return qfs_plan_add_matrix(parts->plan, parts->name, parts->format, &matrix, error);
    if (fits_matrix(parts) && qfs_described_fits_codebook(weight)) {
        if (!qfs_described_codebook(parts, &matrix.scales, &matrix.tiling, &recipe, error))
            return false;
    } else if (!parts->rotation && qfs_described_fits_binned(weight)) {
        qfs_described_binned(parts, &recipe);
    } else {
        set_general(parts, &recipe);
    }
    qfs_plan_add_recipe(parts->plan, parts->name, parts->format, &parts->shape, &recipe);
    return true;
}

static bool add_weight(struct qfs_plan *plan, const cJSON *settings, GError **error)
{
    struct qfs_described_parts parts = {plan, settings->string, settings};

    plan->quantized = true;
    return qfs_described_claim(&parts, error) && add_claimed(&parts, error);
}

static cJSON *parse(const char *text, GError **error)
{
    g_autoptr(cJSON) description = qfs_json_parse_python(text, strlen(text), error);
    uint64_t version;

    if (!description)
        return NULL;
    if (!qfs_json_count(qfs_json_get(description, "version"), &version))
        return qfs_null(qfs_fail(error, "it has no version"));
    if (version != VERSION)
        return qfs_null(qfs_fail(
            error, "version %" G_GUINT64_FORMAT " is not supported: this qfs reads version %d",
            version, VERSION));
    if (!cJSON_IsObject(qfs_json_get(description, "tensors")))
        return qfs_null(qfs_fail(error, "its \"tensors\" is not an object"));
    return g_steal_pointer(&description);
}

/* Adds every weight that the metadata describes, and puts its name into `names`. */
static bool add_weights(struct qfs_plan *plan, const char *text, GHashTable *names, GError **error)
{
    g_autoptr(cJSON) description = parse(text, error);

    if (!description)
        return qfs_fail_in(error, "metadata \"" METADATA_KEY "\": ");
    for (const cJSON *item = qfs_json_get(description, "tensors")->child; item; item = item->next) {
        /* A repeated name would have its indices read again, any number of times. */
        bool is_new = g_hash_table_add(names, g_strdup(item->string));

        if (is_new ? !add_weight(plan, item, error) : !qfs_fail(error, "it is described twice"))
            return qfs_fail_in(error, "described tensor \"%.200s\": ", item->string);
    }
    return true;
}

/* Whether the buffer of this name can only be a described weight's. */
static bool is_telling(const struct qfs_plan *plan, const char *name, const char *suffix)
{
    static const char *const telling[] = {".weight_int", ".weight_binary", ".weight_ternary",
                                          ".dense_int",  ".weight_pruned", ".indices_per_level",
                                          NULL};

    if (g_str_equal(suffix, ".indices"))
        return qfs_container_find(plan->container, name, ".codebook");
    if (g_str_equal(suffix, ".weight_packed") || g_str_equal(suffix, ".weight_fp"))
        return g_hash_table_contains(plan->container->metadata, METADATA_KEY);
    return g_strv_contains(telling, suffix);
}

/* A buffer that nothing used may be one that changes the values, such as a zero point. */
static bool check_unused(const struct qfs_plan *plan, const struct qfs_stored *stored,
                         GError **error)
{
    const char *suffix = strrchr(stored->name, '.');

    if (!suffix || g_str_equal(suffix, ".bias"))
        return true;

    g_autofree char *name = g_strndup(stored->name, (size_t)(suffix - stored->name));

    if (g_hash_table_contains(plan->memo, name))
        return qfs_fail(error, "described tensor \"%s\": its settings have no use for \"%s\"", name,
                        stored->name);
    return !is_telling(plan, name, suffix) ||
           qfs_fail(error,
                    "tensor \"%s\": it is a buffer of a described tensor, which the metadata "
                    "\"" METADATA_KEY "\" does not list",
                    stored->name);
}

bool qfs_scheme_described(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!plan->memo) {
        const char *text = g_hash_table_lookup(plan->container->metadata, METADATA_KEY);

        plan->memo = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
        plan->free_memo = (GDestroyNotify)g_hash_table_unref;
        if (text && !add_weights(plan, text, plan->memo, error))
            return false;
    }
    return plan->claimed[stored->index] || check_unused(plan, stored, error);
}
