/*
 * Finds the rows that fit a model, and which of their tensors it has. That takes no keys, and tells
 * formulas what has() and the sizes that are learnt from shapes come to.
 */
#include "codec/model/convert/converter.h"

#include "codec/base/text.h"
#include "codec/model/architecture/table.h"
#include "codec/model/layout/pattern.h"

#include <string.h>

/* Kinds of model, or of the whole of a vision model, whose rows have another model_type. */
static const struct {
    const char *types, *name, *rows_type;
} aliases[] = {
    {"qwen2_vl qwen2_5_vl", "qwen2vl", "qwen2"},
    {"solar_open", "glm4moe", "glm4_moe"},
    {"qwen3_vl", "qwen3vl", "qwen3"},
    {"qwen3_vl_moe", "qwen3vlmoe", "qwen3_moe"},
    {"gemma4_unified gemma4_unified_text", "gemma4", "gemma4_text"},
};

/* A prefix of the names that rows show, and what a checkpoint may have in its place. */
static const char *const prefixes[][2] = {
    {"", ""},
    {"model.", "model.language_model."},
    {"model.", "model.text_model."},
    {"", "language_model."},
    {"model.", ""},
    {"transformer.", ""},
    {"", "model."},
    {"", "bert."},
    {"", "roberta."},
    {"", "distilbert."},
};

static bool has_edit(const struct qfs_rule *rule, const char *start)
{
    return rule->edits && strstr(rule->edits, start);
}

static bool joins(const struct qfs_rule *rule)
{
    return has_edit(rule, "append") || has_edit(rule, "interleave");
}

static void learn(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                  const struct qfs_shape *shape)
{
    g_auto(GStrv) sizes = qfs_formula_split(rule->shape);
    uint32_t rank = g_strv_length(sizes);
    bool is_transposed = has_edit(rule, "transpose");

    if (joins(rule) || joins(rule + 1) || has_edit(rule, "reshape") || has_edit(rule, "zeros"))
        return;
    for (uint32_t axis = 0; axis < MIN(rank, shape->rank); axis++) {
        uint32_t shown = is_transposed && axis < 2 && shape->rank >= 2 ? 1 - axis : axis;

        qfs_name_mapper_learn(mapper, sizes[rank - 1 - axis], shape->dims[shape->rank - 1 - shown]);
    }
}

/* Of the rules that show one tensor, the first is taken, with those that join it. */
static void survey_part(struct qfs_converter *converter, const struct qfs_stack *stack,
                        const struct qfs_part *part, GHashTable *claimed)
{
    struct qfs_name_mapper *mapper = &converter->mapper;
    g_autofree char *stored_prefix = qfs_name_mapper_in_layer(mapper, stack->stored);
    g_autofree char *layer_prefix = qfs_name_mapper_in_layer(mapper, stack->shown);
    g_autofree char *shown_prefix = g_strconcat(layer_prefix, part->under, NULL);
    bool is_taken = false;

    for (const struct qfs_rule *rule = part->rules; rule->stored; rule++) {
        g_autofree char *shown = rule->shown ? qfs_rule_name(shown_prefix, rule->shown, 0) : NULL;
        const struct qfs_tensor *original = shown ? qfs_converter_original(converter, shown) : NULL;

        is_taken =
            original && (g_hash_table_add(claimed, (void *)original) || (is_taken && joins(rule)));
        if (!is_taken)
            continue;

        char *stored = qfs_rule_name(stored_prefix, rule->stored, 0);

        g_ptr_array_add(converter->names, stored);
        if (!qfs_name_mapper_has(mapper, stored))
            g_hash_table_insert(mapper->stored, stored, (void *)original);
        learn(mapper, rule, &original->shape);
    }
}

/* Starts the mapper anew. Returns how many of the model's tensors the rows know. */
static guint survey(struct qfs_converter *converter, const struct qfs_architecture *row,
                    size_t prefix)
{
    g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    struct qfs_name_mapper *mapper = &converter->mapper;

    qfs_name_mapper_clear(mapper);
    qfs_name_mapper_init(mapper, row, &converter->keys, none, qfs_converter_call);
    g_ptr_array_set_size(converter->names, 0);
    converter->keys.architecture = row->name;
    converter->result->way_back.shown_prefix = prefixes[prefix][0];
    converter->result->way_back.original_prefix = prefixes[prefix][1];
    for (const struct qfs_stack *stack = row->stacks; stack->parts; stack++) {
        for (guint before = G_MAXUINT; g_hash_table_size(claimed) != before; mapper->layer++) {
            before = g_hash_table_size(claimed);
            for (const struct qfs_part *part = stack->parts; part->rules; part++)
                survey_part(converter, stack, part, claimed);
        }
        mapper->layer = 0;
    }
    return g_hash_table_size(claimed);
}

static bool is_for(const struct qfs_architecture *row, const char *outer_type, const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
        if (qfs_words_include(aliases[i].types, outer_type))
            return g_str_equal(row->name, aliases[i].name) &&
                   g_str_equal(row->model_type, aliases[i].rows_type);
    }
    return g_strcmp0(row->model_type, type) == 0;
}

struct choice {
    const struct qfs_architecture *row;
    size_t prefix;
    int score;
};

/* Between rows that know as many tensors. Nemotron-H has a second name for when it has experts. */
static int preference(struct qfs_name_mapper *mapper, const char *class_name)
{
    const struct qfs_architecture *row = mapper->architecture;
    bool has_experts = false;

    qfs_name_mapper_holds(mapper, "expert_inner", &has_experts, NULL);
    return 4 * (g_strcmp0(row->class_name, class_name) == 0) +
           2 * g_str_has_suffix(row->class_name, "ForCausalLM") +
           (has_experts && g_str_has_suffix(row->name, "_moe"));
}

static void try_row(struct qfs_converter *converter, const struct qfs_architecture *row,
                    const char *class_name, struct choice *best)
{
    for (size_t prefix = 0; prefix < G_N_ELEMENTS(prefixes); prefix++) {
        int score = 8 * (int)survey(converter, row, prefix);

        score += preference(&converter->mapper, class_name);
        if (!best->row || score > best->score)
            *best = (struct choice){row, prefix, score};
    }
}

bool qfs_converter_survey(struct qfs_converter *converter, const char *outer_type,
                          const char *class_name, GError **error)
{
    const char *type = qfs_json_string(qfs_json_get(converter->given, "model_type"));
    struct choice best = {0};

    if (!outer_type)
        return qfs_fail(error, "its config gives no model_type");
    for (const struct qfs_architecture *const *family = qfs_families; *family; family++) {
        for (const struct qfs_architecture *row = *family; row->name; row++) {
            if (is_for(row, outer_type, type))
                try_row(converter, row, class_name, &best);
        }
    }
    if (!best.row)
        return qfs_fail(error, "qfs knows no GGUF architecture for the model_type \"%.100s\"",
                        type ? type : outer_type);
    survey(converter, best.row, best.prefix);
    return true;
}
