#include "fs/compare/summary.h"

#include "codec/base/text.h"
#include "fs/compare/loss_report.h"
#include "fs/output/report.h"

#include <math.h>
#include <string.h>

/* No rounding to bf16 has a larger relative error. */
#define ROUNDING 0x1p-8

static const struct side_keys {
    const char *bits, *shape, *format, *only;
} keys[QFS_SIDES] = {
    {"a_bits_per_weight", "a_shape", "a_format", "only_in_a"},
    {"b_bits_per_weight", "b_shape", "b_format", "only_in_b"},
};

/* The tensors of one role, or of one layer. */
struct group {
    char *name;
    struct qfs_loss loss;
    uint64_t tensors, values, stored_sizes[QFS_SIDES];
};

static void group_free(void *group)
{
    g_free(((struct group *)group)->name);
    g_free(group);
}

static bool is_number(const char *part)
{
    return *part && part[strspn(part, "0123456789")] == '\0';
}

/* The name with a star for each part that is a number. */
static char *role_of(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, ".", -1);

    for (char **part = parts; *part; part++) {
        if (is_number(*part))
            memcpy(*part, "*", sizeof "*");
    }
    return g_strjoinv(".", parts);
}

/* The name up to the first part that is a number, or NULL. */
static char *layer_of(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, ".", -1);
    size_t length = 0;

    for (char **part = parts; *part; part++) {
        length += strlen(*part) + 1;
        if (is_number(*part))
            return g_strndup(name, length - 1);
    }
    return NULL;
}

static struct qfs_loss loss_of(const struct qfs_pair *pair)
{
    struct qfs_loss loss = qfs_loss_sum_total(&pair->sum);

    return (struct qfs_loss){loss.signal, pair->incomparable ? INFINITY : loss.noise};
}

static void add_error(cJSON *object, const char *key, struct qfs_loss loss)
{
    qfs_report_add_rounded(object, key, qfs_loss_relative_error(loss));
}

static void add_bits(cJSON *object, enum qfs_side side, uint64_t stored_size, uint64_t values)
{
    qfs_report_add_rounded(object, keys[side].bits,
                           values ? 8 * (double)stored_size / (double)values : 0);
}

static void add_model_bits(cJSON *report, enum qfs_side side, const GPtrArray *tensors)
{
    uint64_t stored_size = 0;
    uint64_t values = 0;

    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];

        if (qfs_tensor_is_float(tensor)) {
            stored_size += tensor->stored_size;
            values += qfs_shape_values(&tensor->shape);
        }
    }
    add_bits(report, side, stored_size, values);
}

/* Groups stand in the order of their first tensors. */
static void add_groups(cJSON *rows, const char *key, char *(*group_of)(const char *name),
                       const GPtrArray *counted)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(qfs_text_hash, g_str_equal);

    for (guint i = 0; i < counted->len; i++) {
        const struct qfs_pair *pair = counted->pdata[i];
        g_autofree char *name = group_of(pair->tensors[QFS_ORIGINAL]->name);

        if (!name)
            continue;

        struct group *group = g_hash_table_lookup(by_name, name);

        if (!group) {
            group = g_new0(struct group, 1);
            group->name = g_steal_pointer(&name);
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_name, group->name, group);
        }
        qfs_loss_add(&group->loss, loss_of(pair));
        group->tensors++;
        group->values += qfs_pair_values(pair);
        for (int side = 0; side < QFS_SIDES; side++)
            group->stored_sizes[side] += pair->tensors[side]->stored_size;
    }
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = groups->pdata[i];
        cJSON *row = qfs_report_row(rows);

        qfs_json_add_text(row, key, group->name);
        qfs_json_add_count(row, "tensors", group->tensors);
        for (enum qfs_side side = 0; side < QFS_SIDES; side++)
            add_bits(row, side, group->stored_sizes[side], group->values);
        add_error(row, "relative_error", group->loss);
    }
}

/* In GGUF, F16 is one of the types that a matrix is quantized to. */
static bool is_quantized(const struct qfs_pair *pair, const struct qfs_model *other)
{
    if (pair->match != QFS_MATCH_FLOATS || qfs_pair_values(pair) == 0)
        return false;

    const char *format = pair->tensors[QFS_OTHER]->format;
    const struct qfs_dtype *type = qfs_dtype_by_name(format);

    return !type || type->class != QFS_DTYPE_FLOAT ||
           (other->container->type == &qfs_gguf && qfs_dtype_is(type, "F16") &&
            !g_str_equal(pair->tensors[QFS_ORIGINAL]->format, format));
}

/* Kept tensors do not count: a few large norms would make any error look small. */
static void add_losses(cJSON *report, const GArray *pairs, const struct qfs_model *other)
{
    g_autoptr(GPtrArray) counted = g_ptr_array_new();
    g_autoptr(GArray) losses = g_array_new(FALSE, FALSE, sizeof(struct qfs_tensor_loss));
    struct qfs_loss kept_loss = {0};
    uint64_t kept = 0;
    double tolerance = 0;

    for (guint i = 0; i < pairs->len; i++) {
        if (is_quantized(&g_array_index(pairs, struct qfs_pair, i), other))
            tolerance = ROUNDING;
    }
    for (guint i = 0; i < pairs->len; i++) {
        struct qfs_pair *pair = &g_array_index(pairs, struct qfs_pair, i);

        kept += pair->match == QFS_MATCH_BYTES && !pair->incomparable;
        if (pair->match != QFS_MATCH_FLOATS)
            continue;

        const struct qfs_tensor *tensor = pair->tensors[QFS_OTHER];
        struct qfs_tensor_loss loss = {tensor->name, tensor->format, loss_of(pair)};

        if (is_quantized(pair, other) || qfs_loss_relative_error(loss.loss) > tolerance) {
            g_ptr_array_add(counted, pair);
            g_array_append_val(losses, loss);
        } else {
            qfs_loss_add(&kept_loss, loss.loss);
            kept++;
        }
    }
    qfs_json_add_count(report, "tensors_changed", counted->len);
    qfs_json_add_count(report, "tensors_kept", kept);
    qfs_report_add_losses(report, losses);
    add_error(report, "kept_relative_error", kept_loss);
    add_groups(cJSON_AddArrayToObject(report, "roles"), "role", role_of, counted);
    add_groups(cJSON_AddArrayToObject(report, "layers"), "layer", layer_of, counted);
}

static cJSON *add_row(cJSON *report, const char *list, const struct qfs_pair *pair)
{
    cJSON *row = qfs_report_row(qfs_json_get(report, list));

    qfs_json_add_text(row, "tensor", pair->tensors[pair->owner]->name);
    return row;
}

static void describe(cJSON *row, const char *shape_key, const char *format_key,
                     const struct qfs_tensor *tensor)
{
    g_autoptr(GString) shape = g_string_new(NULL);

    qfs_shape_print(&tensor->shape, shape);
    cJSON_AddRawToObject(row, shape_key, shape->str);
    qfs_json_add_text(row, format_key, tensor->format);
}

/* Whatever an error cannot express. */
static void add_mismatch(cJSON *report, const struct qfs_pair *pair)
{
    if (pair->match == QFS_MATCH_ALONE || pair->match == QFS_MATCH_TIED) {
        cJSON *row = add_row(report, keys[pair->owner].only, pair);

        describe(row, "shape", "format", pair->tensors[pair->owner]);
        if (pair->match == QFS_MATCH_TIED) {
            qfs_json_add_text(row, "tied_to", pair->tensors[!pair->owner]->name);
            add_error(row, "relative_error", loss_of(pair));
        }
    } else if (pair->match == QFS_MATCH_UNLIKE) {
        cJSON *row = add_row(report, "unlike", pair);

        for (int side = 0; side < QFS_SIDES; side++)
            describe(row, keys[side].shape, keys[side].format, pair->tensors[side]);
    } else if (pair->incomparable) {
        const char *list = pair->match == QFS_MATCH_BYTES ? "unequal_integers" : "not_finite";

        qfs_json_add_count(add_row(report, list, pair), "values", pair->incomparable);
    }
}

void qfs_pairs_summarize(const GArray *pairs, const struct qfs_opened *const models[QFS_SIDES],
                         cJSON *report)
{
    for (enum qfs_side side = 0; side < QFS_SIDES; side++)
        qfs_json_add_text(report, keys[side].format, models[side]->model->format);
    for (enum qfs_side side = 0; side < QFS_SIDES; side++)
        add_model_bits(report, side, models[side]->model->tensors);
    add_losses(report, pairs, models[QFS_OTHER]->model);
    for (enum qfs_side side = 0; side < QFS_SIDES; side++)
        cJSON_AddArrayToObject(report, keys[side].only);
    cJSON_AddArrayToObject(report, "unlike");
    cJSON_AddArrayToObject(report, "not_finite");
    cJSON_AddArrayToObject(report, "unequal_integers");
    for (guint i = 0; i < pairs->len; i++)
        add_mismatch(report, &g_array_index(pairs, struct qfs_pair, i));
}
