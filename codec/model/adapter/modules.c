#include "codec/model/adapter/modules.h"

#include "codec/base/text.h"
#include "codec/model/architecture/name_mapper.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

#define A_SUFFIX ".lora_a"
#define B_SUFFIX ".lora_b"

/* The published models of Llama's kind with these widths all have heads of one size. */
static const uint64_t usual_widths[] = {4096, 5120, 6656, 8192, 16384};
static const uint64_t usual_head = 128;

struct search {
    struct qfs_name_mapper mapper;
    const cJSON *sizes; /* the config of the base's text model; may be NULL */
    bool is_multimodal;
    GArray *adapted;
};

/* A matrix of the base, as the rows have it. */
struct matrix {
    const struct qfs_rule *rule;
    char *name;
    bool is_in_doubt;
};

/* Also sets the layer at hand. Returns NULL if the name is not in this stack. */
static const char *within_stack(struct qfs_name_mapper *mapper, const struct qfs_stack *stack,
                                const char *name)
{
    size_t fixed = strcspn(stack->stored, "#");

    if (strncmp(name, stack->stored, fixed) != 0)
        return NULL;
    mapper->layer = stack->stored[fixed] ? g_ascii_strtoull(name + fixed, NULL, 10) : 0;

    g_autofree char *prefix = qfs_name_mapper_in_layer(mapper, stack->stored);

    return g_str_has_prefix(name, prefix) ? name + strlen(prefix) : NULL;
}

/* Conditions speak of the base's tensors, which are not at hand, so all rules must agree. */
static void find_in_stack(struct qfs_name_mapper *mapper, const struct qfs_stack *stack,
                          const char *stored, struct matrix *matrix)
{
    const char *rest = within_stack(mapper, stack, stored);
    g_autofree char *prefix = qfs_name_mapper_in_layer(mapper, stack->shown);

    for (const struct qfs_part *part = stack->parts; rest && part->rules; part++) {
        for (const struct qfs_rule *rule = part->rules; rule->stored; rule++) {
            if (!rule->shown || !g_str_equal(rule->stored, rest))
                continue;

            g_autofree char *before = matrix->name;

            matrix->name = g_strconcat(prefix, part->under ? part->under : "", rule->shown, NULL);
            matrix->is_in_doubt |= before && (!g_str_equal(before, matrix->name) ||
                                              g_strcmp0(rule->edits, matrix->rule->edits) != 0);
            matrix->rule = rule;
        }
    }
}

/* The name of the module that has a stored matrix, and the rule for it. */
static char *find_module(struct search *search, const char *stored, const struct qfs_rule **rule,
                         GError **error)
{
    const struct qfs_architecture *base = search->mapper.architecture;
    struct matrix matrix = {0};

    for (const struct qfs_stack *stack = base->stacks; stack->parts && !matrix.rule; stack++)
        find_in_stack(&search->mapper, stack, stored, &matrix);

    g_autofree char *name = matrix.name;

    if (!name || matrix.is_in_doubt || strchr(name, '*') || !g_str_has_suffix(name, ".weight"))
        return qfs_null(qfs_fail(error, "that is no one module of %s", base->class_name));
    *rule = matrix.rule;
    name[strlen(name) - strlen(".weight")] = '\0';
    if (search->is_multimodal && g_str_has_prefix(name, "model."))
        return g_strconcat("model.language_model", name + strlen("model"), NULL);
    return g_steal_pointer(&name);
}

/* An adapter records no sizes. Those that a setting simply states, the base's config gives. */
static void assume_sizes(struct search *search)
{
    for (const struct qfs_setting *const *group = search->mapper.architecture->settings; *group;
         group++) {
        for (const struct qfs_setting *setting = *group; setting->key; setting++) {
            uint64_t size;

            if (setting->kind == COUNT &&
                qfs_json_count(qfs_json_get(search->sizes, setting->key), &size))
                qfs_name_mapper_assume(&search->mapper, setting->text, size);
        }
    }
}

static void assume_usual_heads(struct qfs_name_mapper *mapper, uint64_t rows, uint64_t columns)
{
    for (size_t i = 0; i < G_N_ELEMENTS(usual_widths); i++) {
        if (columns == usual_widths[i] && rows % usual_head == 0 &&
            g_str_equal(mapper->architecture->name, "llama")) {
            qfs_name_mapper_assume(mapper, "heads", rows / usual_head);
            qfs_name_mapper_assume(mapper, "key_heads", rows / usual_head);
        }
    }
}

/* The config beside it may be another model's. */
static bool check_size(struct search *search, const struct qfs_rule *rule, unsigned axis,
                       uint64_t found, GError **error)
{
    g_auto(GStrv) sizes = qfs_formula_split(rule->shape);
    uint64_t size = 0;

    if (g_strv_length(sizes) != 2)
        return qfs_fail(error, "that is no matrix");
    return !search->sizes || !qfs_name_mapper_count(&search->mapper, sizes[axis], &size, NULL) ||
           size == 0 || size == found ||
           qfs_fail(error, "the config.json beside it is for a model with other sizes");
}

static bool add_factor(struct qfs_name_mapper *mapper, const struct qfs_tensor *stored,
                       const char *module, const char *factor, enum qfs_side side,
                       const char *edits, GError **error)
{
    g_autofree char *name = g_strconcat("base_model.model.", module, ".", factor, NULL);

    g_ptr_array_add(mapper->tensors, qfs_tensor_copy(stored, name));
    mapper->side = side;
    return qfs_name_mapper_edit(mapper, edits, error);
}

/* `stored` is the name of the base's matrix. The A of an embedding is stored transposed. */
static bool add_module(struct search *search, const char *stored, GError **error)
{
    struct qfs_name_mapper *mapper = &search->mapper;
    g_autofree char *a_name = g_strconcat(stored, A_SUFFIX, NULL);
    g_autofree char *b_name = g_strconcat(stored, B_SUFFIX, NULL);
    const struct qfs_tensor *a = qfs_name_mapper_take(mapper, a_name, error);
    const struct qfs_tensor *b = a ? qfs_name_mapper_take(mapper, b_name, error) : NULL;
    const struct qfs_rule *rule = NULL;
    struct qfs_module module = {b ? find_module(search, stored, &rule, error) : NULL};
    bool is_embedding = g_str_equal(stored, "token_embd.weight");

    if (!module.name)
        return false;
    module.rank = b->shape.dims[1];
    g_array_append_val(search->adapted, module);
    if (a->shape.rank != 2 || b->shape.rank != 2 || a->shape.dims[is_embedding] != module.rank ||
        qfs_shape_values(&a->shape) == 0 || qfs_shape_values(&b->shape) == 0)
        return qfs_fail(error, "its factors are not two matrices of one rank");
    if (is_embedding)
        return add_factor(mapper, a, module.name, "lora_embedding_A", QFS_WHOLE, "transpose",
                          error) &&
               add_factor(mapper, b, module.name, "lora_embedding_B", QFS_COLUMNS, rule->edits,
                          error);
    if (!search->sizes)
        assume_usual_heads(mapper, b->shape.dims[0], a->shape.dims[1]);
    if (!check_size(search, rule, 0, b->shape.dims[0], error) ||
        !check_size(search, rule, 1, a->shape.dims[1], error))
        return false;
    if (add_factor(mapper, a, module.name, "lora_A.weight", QFS_COLUMNS, rule->edits, error) &&
        add_factor(mapper, b, module.name, "lora_B.weight", QFS_ROWS, rule->edits, error))
        return true;
    if (search->sizes)
        return false;
    return qfs_fail_in(error, "the base model's config.json is not beside it, and ");
}

static void module_clear(void *module)
{
    g_free(((struct qfs_module *)module)->name);
}

static bool add_modules(struct search *search, const GPtrArray *tensors, GError **error)
{
    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];
        g_autofree char *stored =
            qfs_text_strip_suffix(tensor->name, (const char *const[]){A_SUFFIX, B_SUFFIX, NULL});

        if (!stored)
            return qfs_fail(error, "its tensor \"%s\" is no factor of a LoRA", tensor->name);
        if (!g_hash_table_contains(search->mapper.taken, tensor) &&
            !add_module(search, stored, error))
            return qfs_fail_in(error, "it adapts \"%s\", but ", stored);
    }
    return tensors->len > 0 || qfs_fail(error, "it adapts nothing");
}

bool qfs_modules_find(struct qfs_modules *modules, const struct qfs_model *adapter,
                      const struct qfs_architecture *base, GError **error)
{
    const cJSON *config = adapter->adapter->base;
    const cJSON *text = qfs_json_get(config, "text_config");
    g_autoptr(GArray) adapted = g_array_new(FALSE, FALSE, sizeof(struct qfs_module));
    struct search search = {
        .sizes = text ? text : config, .is_multimodal = text, .adapted = adapted};
    g_auto(qfs_keys) keys = {0};

    g_array_set_clear_func(adapted, module_clear);
    qfs_keys_init(&keys, adapter->container, base->name);
    qfs_name_mapper_init(&search.mapper, base, &keys, adapter->tensors, qfs_name_mapper_call);
    assume_sizes(&search);

    bool ok = add_modules(&search, adapter->tensors, error);

    if (ok)
        *modules = (struct qfs_modules){base, g_steal_pointer(&adapted),
                                        g_steal_pointer(&search.mapper.tensors)};
    qfs_name_mapper_clear(&search.mapper);
    return ok;
}

void qfs_modules_clear(struct qfs_modules *modules)
{
    g_clear_pointer(&modules->adapted, g_array_unref);
    g_clear_pointer(&modules->tensors, g_ptr_array_unref);
}
