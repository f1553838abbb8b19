#include "codec/model/architecture/keys.h"

#include "codec/container/gguf_field.h"

#include <float.h>
#include <math.h>

/* The first of these is from before 2024, and the rest are Ollama's. */
static const struct {
    const char *key, *other;
} spellings[] = {
    {"rope.scaling.factor", "rope.scale_linear"},
    {"attention.key_length", "attention.head_dim"},
    {"rope.freq_base", "rope.global.freq_base"},
    {"rope.freq_base_swa", "rope.local.freq_base"},
    {"attention.temperature_scale", "rope.scaling_beta"},
    {"rope.scaling.yarn_log_multiplier", "rope.scaling.mscale_all_dim"},
    {"rope.scaling.yarn_beta_fast", "rope.scaling.beta_fast"},
    {"rope.scaling.yarn_beta_slow", "rope.scaling.beta_slow"},
    {"rope.scaling.yarn_ext_factor", "rope.scaling.extrapolation_factor"},
};

void qfs_keys_init(struct qfs_keys *keys, const struct qfs_container *container,
                   const char *architecture)
{
    *keys = (struct qfs_keys){
        .container = container,
        .architecture = architecture,
        .read = g_hash_table_new(NULL, NULL),
        .assumed = g_hash_table_new(g_str_hash, g_str_equal),
        .lists = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
}

void qfs_keys_clear(struct qfs_keys *keys)
{
    g_clear_pointer(&keys->read, g_hash_table_unref);
    g_clear_pointer(&keys->assumed, g_hash_table_unref);
    g_clear_pointer(&keys->lists, g_hash_table_unref);
}

static const char *other_spelling(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (g_str_equal(spellings[i].key, key))
            return spellings[i].other;
    }
    return NULL;
}

/* NULL if the file lacks the key in this very spelling, or `key` is NULL. */
static char *name_if_present(const struct qfs_keys *keys, const char *key)
{
    g_autofree char *name = key ? g_strconcat(keys->architecture, ".", key, NULL) : NULL;

    return name && qfs_gguf_has(keys->container, name) ? g_steal_pointer(&name) : NULL;
}

/* As the file spells it, or else as it should. */
static char *full_name(const struct qfs_keys *keys, const char *key)
{
    g_autofree char *name = g_strconcat(keys->architecture, ".", key, NULL);
    char *other =
        qfs_gguf_has(keys->container, name) ? NULL : name_if_present(keys, other_spelling(key));

    return other ? other : g_steal_pointer(&name);
}

bool qfs_keys_has(const struct qfs_keys *keys, const char *key)
{
    g_autofree char *name = full_name(keys, key);

    return qfs_gguf_has(keys->container, name);
}

bool qfs_keys_gives(const struct qfs_keys *keys, const char *key)
{
    return g_hash_table_contains(keys->assumed, key) || qfs_keys_has(keys, key);
}

double qfs_keys_peek(const struct qfs_keys *keys, const char *key)
{
    const double *assumed = g_hash_table_lookup(keys->assumed, key);
    g_autofree char *name = full_name(keys, key);

    return assumed ? *assumed : qfs_gguf_number(keys->container, name, 0);
}

char *qfs_keys_take(struct qfs_keys *keys, const char *key)
{
    char *name = name_if_present(keys, key);

    if (name)
        g_hash_table_add(keys->read, (void *)qfs_gguf_find(keys->container, name));
    return name;
}

/* A setting may have a value for each layer, and is a number here if they are all the same. */
static bool read_field(const struct qfs_keys *keys, const char *name, double *number,
                       GError **error)
{
    *number = qfs_gguf_number(keys->container, name, NAN);
    if (qfs_gguf_find(keys->container, name)->type != QFS_GGUF_ARRAY)
        return true;

    g_autoptr(GError) failure = NULL;
    g_autoptr(GArray) values = qfs_gguf_numbers(keys->container, name, &failure);

    if (!values)
        return failure->code == QFS_EINVALID ||
               qfs_fail_as(error, failure->code, "%s", failure->message);
    for (guint i = 0; i < values->len; i++) {
        double value = g_array_index(values, double, i);

        *number = i == 0 || value == *number ? value : NAN;
    }
    return true;
}

bool qfs_keys_agree(double a, double b)
{
    return fabs(a - b) <= 1e-5 * MIN(fabs(a), fabs(b));
}

bool qfs_keys_number(struct qfs_keys *keys, const char *key, double fallback, double *number,
                     GError **error)
{
    const double *assumed = g_hash_table_lookup(keys->assumed, key);
    g_autofree char *name = qfs_keys_take(keys, key);
    g_autofree char *other = qfs_keys_take(keys, other_spelling(key));
    double first = fallback;
    double second = fallback;

    if ((name && !read_field(keys, name, &first, error)) ||
        (other && !read_field(keys, other, &second, error)))
        return false;
    if (name && other && !qfs_keys_agree(first, second))
        return qfs_fail(error, "its \"%s\" and \"%s\" disagree", name, other);
    *number = other ? second : first;
    if (assumed)
        *number = *assumed;
    return true;
}

static bool read_positive(struct qfs_keys *keys, const char *key, double fallback, bool whole,
                          double *number, GError **error)
{
    g_autofree char *name = full_name(keys, key);
    double value;

    if (!qfs_keys_number(keys, key, 0, &value, error))
        return false;
    if (value == 0 && fallback == QFS_REQUIRED)
        return qfs_fail(error, "its \"%s\" is missing or 0", name);
    if (whole && !(value >= 0 && value <= INT32_MAX && value == floor(value)))
        return qfs_fail(error, "its \"%s\" should be a whole number from 1 to %d", name, INT32_MAX);
    if (value != 0 && !(value >= FLT_MIN && value <= FLT_MAX))
        return qfs_fail(error, "its \"%s\" should be a positive number", name);
    *number = value == 0 ? fallback : value;
    return true;
}

bool qfs_keys_count(struct qfs_keys *keys, const char *key, double fallback, uint64_t *count,
                    GError **error)
{
    double number;

    if (!read_positive(keys, key, fallback, true, &number, error))
        return false;
    *count = (uint64_t)number;
    return true;
}

bool qfs_keys_real(struct qfs_keys *keys, const char *key, double fallback, float *real,
                   GError **error)
{
    double number;

    if (!read_positive(keys, key, fallback, false, &number, error))
        return false;
    *real = (float)number;
    return true;
}

bool qfs_keys_flag(struct qfs_keys *keys, const char *key, bool fallback, bool *flag,
                   GError **error)
{
    double number;

    if (!qfs_keys_number(keys, key, fallback, &number, error))
        return false;
    *flag = number == 1;
    return number == 0 || number == 1 ||
           qfs_fail(error, "its \"%s.%s\" should be true or false", keys->architecture, key);
}

bool qfs_keys_list(struct qfs_keys *keys, const char *key, const GArray **list, GError **error)
{
    g_autofree char *name = qfs_keys_take(keys, key);
    const struct qfs_gguf_field *field = name ? qfs_gguf_find(keys->container, name) : NULL;

    *list = g_hash_table_lookup(keys->lists, field);
    if (*list || !field || field->type != QFS_GGUF_ARRAY)
        return true;
    *list = qfs_gguf_numbers(keys->container, name, error);
    return *list && g_hash_table_insert(keys->lists, (void *)field, (GArray *)*list);
}

bool qfs_keys_item(struct qfs_keys *keys, const char *key, uint64_t index, double *number,
                   GError **error)
{
    const GArray *list;

    if (!qfs_keys_gives(keys, key))
        return qfs_fail(error, "its \"%s.%s\" is missing", keys->architecture, key);
    if (!qfs_keys_list(keys, key, &list, error))
        return false;
    if (!list)
        return qfs_keys_number(keys, key, NAN, number, error);
    if (index >= list->len)
        return qfs_fail(error, "its \"%s.%s\" has too few items", keys->architecture, key);
    *number = g_array_index(list, double, index);
    return true;
}
