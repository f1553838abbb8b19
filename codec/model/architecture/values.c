/* The names in formulas. Each is worked out when it is first needed, so a key may be missing till
 * then. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/base/limits.h"

#include <math.h>
#include <string.h>

/* What every architecture has, unless it says otherwise. */
static const struct qfs_value usual_values[] = {
    /* The last blocks may be for drafting further tokens. */
    {"layers", "count(block_count) - count(nextn_predict_layers, 0)"},
    {"context", "count(context_length)"},
    {"hidden", "count(embedding_length)"},
    {"heads", "count(attention.head_count)"},
    {"key_heads", "count(attention.head_count_kv, heads)"},
    {"head",
     "hidden % heads ? count(attention.key_length) : count(attention.key_length, hidden / heads)"},
    {"rope_head", "head"},
    /* Ollama's converter writes hidden / heads there, whatever the size of a head. */
    {"rotated", "has_key(attention.head_dim) && count(rope.dimension_count, 0) == floor(hidden / "
                "heads) ? rope_head : count(rope.dimension_count, rope_head)"},
    {"queries", "heads * head"},
    {"keys", "key_heads * head"},
    {"experts", "count(expert_count)"},
    {"experts_used", "count(expert_used_count)"},

    /* The metadata for these may be missing or wrong. */
    {"vocabulary"},
    {"inner"},
    {"expert_inner"},
    {"shared_inner"},

    {"is_tower", "0"}, /* these are the rows of a projector file */
    /* As in enum qfs_pooling_mode. Files have -1, signed or not, for one that is not set. */
    {"pooling_type", "number(pooling_type, 0) == -1 || number(pooling_type, 0) == 4294967295 ? 0 : "
                     "number(pooling_type, 0)"},
    {"classifies", "0"}, /* its class has a head, and pools for that by itself */

    {"causal", "1"},
    {"rms_norms", "1"},
    {"woven", "0"}, /* the converter made the halves of each head of queries and keys alternate */
    {"norm_offset", "0"}, /* what it added to norms */
    {"splits_qkv", "1"},  /* a layer's "attn_qkv" is only what the converter's --fuse-qkv joined */
    {"joins_qkv", "0"},   /* llama.cpp takes them only so */

    /* Of each so many layers, all but the last have a window. With 0, all have. */
    {"usual_window_period", "1"},
    {"usual_window", "0"},
    {"window", "count(attention.sliding_window, usual_window)"},
    {"window_period", "!window ? 1 : has_key(attention.sliding_window_pattern) ? "
                      "count(attention.sliding_window_pattern, 0) : usual_window_period"},
    {"lists_windows", "window && length(attention.sliding_window_pattern)"},
    {"sliding", "lists_windows ? item(attention.sliding_window_pattern, layer) != 0 : "
                "!window_period || (layer + 1) % window_period != 0"},

    REQUIRE("!causal || flag(attention.causal, 1)",
            "its \"*.attention.causal\" says that it is not causal"),
    REQUIRE("causal || !flag(attention.causal, 0)",
            "its \"*.attention.causal\" says that it is causal"),
    REQUIRE("!count(expert_count, 0) || number(expert_used_count, 0) <= experts",
            "it uses more experts than it has"),
    {0},
};

struct known {
    double number;
    uint64_t layer;
    bool is_of_layer;
    bool is_learnt;
};

static const struct qfs_value *find_in(const struct qfs_value *values, const char *name)
{
    while (values->name && !g_str_equal(values->name, name))
        values++;
    return values->name ? values : NULL;
}

static const struct qfs_value *find_value(const struct qfs_name_mapper *mapper, const char *name)
{
    const struct qfs_value *value = find_in(usual_values, name);

    for (const struct qfs_value *const *group = mapper->architecture->values; group && *group;
         group++) {
        const struct qfs_value *own = find_in(*group, name);

        value = own ? own : value;
    }
    return value;
}

static void remember(struct qfs_name_mapper *mapper, const struct qfs_value *value,
                     struct known known)
{
    g_hash_table_insert(mapper->known, (void *)value, g_memdup2(&known, sizeof known));
}

static bool evaluate(struct qfs_name_mapper *mapper, const struct qfs_value *value, double *number,
                     GError **error)
{
    const struct known *known = g_hash_table_lookup(mapper->known, value);
    bool used_layer = mapper->used_layer;
    bool used_default = mapper->used_default;

    *number = 0;
    if (known && (!known->is_of_layer || known->layer == mapper->layer)) {
        *number = known->number;
        mapper->used_layer |= known->is_of_layer;
        return true;
    }
    mapper->used_layer = false;
    if (value->formula && !qfs_name_mapper_number(mapper, value->formula, number, error))
        return false;
    remember(mapper, value, (struct known){*number, mapper->layer, mapper->used_layer});
    mapper->used_layer |= used_layer;
    mapper->used_default = used_default;
    return true;
}

static bool resolve(void *context, const struct qfs_call *call, double *number, GError **error)
{
    struct qfs_name_mapper *mapper = context;

    if (call->arguments)
        return mapper->call(mapper, call, number, error);
    if (g_str_equal(call->name, "layer")) {
        mapper->used_layer = true;
        *number = (double)mapper->layer;
        return true;
    }

    const struct qfs_value *value = find_value(mapper, call->name);

    if (!value)
        g_error("%s has no value called \"%s\"", mapper->architecture->name, call->name);
    return evaluate(mapper, value, number, error);
}

bool qfs_name_mapper_number(struct qfs_name_mapper *mapper, const char *formula, double *number,
                            GError **error)
{
    return qfs_formula_evaluate(formula, resolve, mapper, number, error);
}

bool qfs_name_mapper_count(struct qfs_name_mapper *mapper, const char *formula, uint64_t *count,
                           GError **error)
{
    double number;

    if (!qfs_name_mapper_number(mapper, formula, &number, error))
        return false;
    if (!(number >= 0 && number < 0x1p53 && number == floor(number)))
        return qfs_fail(error, "its %s is %g and should be a whole number", formula, number);
    *count = (uint64_t)number;
    return true;
}

bool qfs_name_mapper_holds(struct qfs_name_mapper *mapper, const char *formula, bool *holds,
                           GError **error)
{
    double number = 1;
    bool ok = !formula || qfs_name_mapper_number(mapper, formula, &number, error);

    *holds = number != 0;
    return ok;
}

bool qfs_name_mapper_layers(struct qfs_name_mapper *mapper, const char *formula, uint64_t *count,
                            GError **error)
{
    return qfs_name_mapper_count(mapper, formula, count, error) &&
           (*count <= QFS_LAYERS_MAX ||
            qfs_fail(error, "it has more layers than the limit of %d", QFS_LAYERS_MAX));
}

static gboolean is_worked_out(void *value, void *known, void *unused)
{
    return !((const struct known *)known)->is_learnt;
}

void qfs_name_mapper_forget(struct qfs_name_mapper *mapper)
{
    g_hash_table_foreach_remove(mapper->known, is_worked_out, NULL);
}

void qfs_name_mapper_assume(struct qfs_name_mapper *mapper, const char *name, uint64_t number)
{
    const struct qfs_value *value = find_value(mapper, name);

    if (!value)
        return;
    qfs_name_mapper_forget(mapper);
    remember(mapper, value, (struct known){(double)number, .is_learnt = true});
}

void qfs_name_mapper_learn(struct qfs_name_mapper *mapper, const char *size, uint64_t found)
{
    char *name;
    uint64_t times = g_ascii_strtoull(size, &name, 10);
    const struct qfs_value *value = find_value(mapper, name + strspn(name, " *"));
    const struct known *known = g_hash_table_lookup(mapper->known, value);

    if (value && !value->formula && !(known && known->is_learnt))
        qfs_name_mapper_assume(mapper, value->name, found / MAX(times, 1));
}

static bool check_group(struct qfs_name_mapper *mapper, const struct qfs_value *values,
                        GError **error)
{
    for (bool holds; values->name; values++) {
        if (!values->problem)
            continue;
        if (!qfs_name_mapper_holds(mapper, values->formula, &holds, error))
            return false;
        if (!holds) {
            g_autoptr(GString) problem = g_string_new(values->problem);

            g_string_replace(problem, "*", mapper->keys->architecture, 0);
            return qfs_fail(error, "%s", problem->str);
        }
    }
    return true;
}

bool qfs_name_mapper_check_requirements(struct qfs_name_mapper *mapper, GError **error)
{
    for (const struct qfs_value *const *group = mapper->architecture->values; group && *group;
         group++) {
        if (!check_group(mapper, *group, error))
            return false;
    }
    return check_group(mapper, usual_values, error);
}
