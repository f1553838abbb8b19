#include "codec/model/files/coverage.h"

#include "codec/base/text.h"
#include "codec/model/files/name.h"
#include "codec/model/files/side_file.h"

#include <inttypes.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    /* Layers past this count for nothing, which bounds the memory. */
    LAYERS_MAX = 1024,
};

static const char *const count_keys[] = {"num_hidden_layers", "n_layer", "n_layers", "num_layers",
                                         NULL};
static const char *const stack_endings[] = {"layers.", "layer.", "blocks.", "block.", ".h.", NULL};

/* The layers that have tensors under one prefix, such as "model.layers.". */
struct stack {
    uint64_t present[LAYERS_MAX / 64];
    unsigned count, end;
};

static bool has_layer(const struct stack *stack, uint64_t layer)
{
    return stack->present[layer / 64] >> layer % 64 & 1;
}

/* Where the first part of a name that is a number begins, or NULL. */
static const char *first_number(const char *name)
{
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        size_t length = strspn(dot + 1, DIGITS);

        if (length > 0 && dot[1 + length] == '.')
            return dot + 1;
    }
    return NULL;
}

static void add_to_stack(GHashTable *stacks, const char *name, const char *number)
{
    g_autofree char *prefix = g_strdup_printf(".%.*s", (int)(number - name), name);
    g_autofree char *stem = qfs_text_strip_suffix(prefix, stack_endings);
    struct stack *stack = g_hash_table_lookup(stacks, prefix);
    uint64_t layer = g_ascii_strtoull(number, NULL, 10);

    if (!stem || layer >= LAYERS_MAX)
        return;
    if (!stack) {
        stack = g_new0(struct stack, 1);
        g_hash_table_insert(stacks, g_steal_pointer(&prefix), stack);
    }
    stack->count += !has_layer(stack, layer);
    stack->present[layer / 64] |= UINT64_C(1) << layer % 64;
    stack->end = MAX(stack->end, (unsigned)layer + 1);
}

/* Sets `*has_numbers` if any name has a number, in a stack or not. */
static struct stack deepest_stack(const struct qfs_container *container, bool *has_numbers)
{
    g_autoptr(GHashTable) stacks =
        g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    struct stack deepest = {0};
    GHashTableIter all;

    *has_numbers = false;
    for (guint i = 0; i < container->tensors->len; i++) {
        const char *name = ((const struct qfs_stored *)container->tensors->pdata[i])->name;
        const char *number = first_number(name);

        if (number)
            add_to_stack(stacks, name, number);
        *has_numbers |= number != NULL;
    }
    g_hash_table_iter_init(&all, stacks);
    for (struct stack *stack; g_hash_table_iter_next(&all, NULL, (void **)&stack);) {
        if (stack->count > deepest.count ||
            (stack->count == deepest.count && stack->end < deepest.end))
            deepest = *stack;
    }
    return deepest;
}

/* The part of a config that describes the language model. */
static const cJSON *main_config(const cJSON *config)
{
    static const char *const keys[] = {"thinker_config", "text_config", "llm_config",
                                       "language_config"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (cJSON_IsObject(qfs_json_get(config, keys[i])))
            config = qfs_json_get(config, keys[i]);
    }
    return config;
}

/* Some models run their layers several times, and count each run; another key then counts them. */
static bool some_key_counts(const cJSON *config, uint64_t layers)
{
    for (const cJSON *item = config->child; item; item = item->next) {
        uint64_t count;

        if (strstr(item->string, "layers") && qfs_json_count(item, &count) && count == layers)
            return true;
    }
    return false;
}

static bool check_layers(const struct qfs_model *model, bool must_start_at_0, GError **error)
{
    const cJSON *config = main_config(model->config);
    bool has_numbers;
    struct stack stack = deepest_stack(model->container, &has_numbers);
    uint64_t stated = 0;

    for (const char *const *key = count_keys; *key && !stated; key++)
        qfs_json_count(qfs_json_get(config, *key), &stated);
    /* With this key, a layer may do nothing and so have no tensors. */
    if (qfs_json_get(config, "block_configs"))
        return true;
    if (stack.count > 0 && must_start_at_0 && !has_layer(&stack, 0))
        return qfs_fail(error, "it lacks layer 0");
    if (stack.count >= MIN(stated, LAYERS_MAX) ||
        (stack.count == 0 && (has_numbers || stated == 1 || !qfs_json_get(config, *count_keys))) ||
        (stack.count > 0 && stack.count == stack.end && some_key_counts(config, stack.count)))
        return true;
    return qfs_fail(error, "it has %u of the %" PRIu64 " layers that its config.json gives",
                    stack.count, stated);
}

static bool has_embedding(const struct qfs_container *container)
{
    for (guint i = 0; i < container->tensors->len; i++) {
        const char *name = ((const struct qfs_stored *)container->tensors->pdata[i])->name;

        if (strstr(name, "emb") || strstr(name, "wte") || strstr(name, "shared.weight"))
            return true;
    }
    return false;
}

bool qfs_coverage_check_set(const struct qfs_model *model, GError **error)
{
    return check_layers(model, true, error) &&
           (!qfs_json_get(main_config(model->config), "vocab_size") ||
            has_embedding(model->container) || qfs_fail(error, "it lacks the embedding"));
}

/* What cannot be read proves nothing, but a passing fault must not leave a verdict behind. */
static bool shrug(const GError *failure, GError **error)
{
    return !failure || !qfs_error_is_transient(failure->code) ||
           qfs_fail_as(error, failure->code, "%s", failure->message);
}

/* A shard that was renamed still has just the tensors that the index gives one of its files. */
static bool check_against_index(const struct qfs_container *container, struct qfs_sources *sources,
                                const char *file, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) index = NULL;
    const char *shard = NULL;
    guint listed = 0;
    guint held = 0;

    if (!qfs_side_file_json(sources, file, &index, &failure))
        return shrug(failure, error);

    const cJSON *map = qfs_json_get(index, "weight_map");

    for (const cJSON *item = cJSON_IsObject(map) ? map->child : NULL; item;
         item = item->next, listed++) {
        if (!qfs_json_string(item) || !qfs_container_find(container, item->string, ""))
            continue;
        if (shard && !g_str_equal(shard, item->valuestring))
            return true;
        shard = item->valuestring;
        held++;
    }
    return !shard || held < container->tensors->len || held == listed ||
           qfs_fail(error, "it has only the tensors that %s gives to %.200s", file, shard);
}

/* Checkpoints of one model have the same tensors, and its parts have none in common. */
static bool check_against_sibling(const struct qfs_container *container,
                                  struct qfs_sources *sources, const char *file, GError **error)
{
    g_autoptr(qfs_container) other = qfs_container_new(&qfs_safetensors);
    g_autoptr(GError) failure = NULL;
    const struct qfs_source *source =
        qfs_sources_find(sources, file) ? qfs_sources_open(sources, file, &failure) : NULL;

    if (!source || !qfs_container_read(other, source, &failure))
        return shrug(failure, error);
    for (guint i = 0; i < other->tensors->len; i++) {
        if (qfs_container_find(container, ((struct qfs_stored *)other->tensors->pdata[i])->name,
                               ""))
            return true;
    }
    return qfs_fail(error, "it is one part of a model, and %s is another", file);
}

/* For names like "model-00002.safetensors" and "part1.safetensors". */
static bool check_against_siblings(const struct qfs_container *container,
                                   struct qfs_sources *sources, GError **error)
{
    const char *file = container->first_source->name;
    struct qfs_model_name name;

    qfs_model_name_parse(file, &name);
    name.parts = 1;
    for (name.number_at = name.extension_at;
         name.number_at > 0 && g_ascii_isdigit(file[name.number_at - 1]);)
        name.number_at--;
    name.number_length = name.extension_at - name.number_at;

    unsigned number = (unsigned)g_ascii_strtoull(file + name.number_at, NULL, 10);
    const unsigned neighbours[] = {number + 1, number - 1};

    for (size_t i = 0; name.number_length > 0 && i < G_N_ELEMENTS(neighbours); i++) {
        g_autofree char *sibling =
            qfs_model_name_part(file, &name, neighbours[i], qfs_model_name_is_padded(file, &name));

        if (!check_against_sibling(container, sources, sibling, error))
            return false;
    }
    return true;
}

bool qfs_coverage_check_file(const struct qfs_model *model, struct qfs_sources *sources,
                             GError **error)
{
    g_autofree char *usual = g_strconcat(model->weights_stem, ".safetensors", NULL);
    g_autofree char *index = g_strconcat(usual, QFS_INDEX_SUFFIX, NULL);

    return check_layers(model, false, error) &&
           check_against_index(model->container, sources, index, error) &&
           check_against_siblings(model->container, sources, error);
}
