#include "codec/model/layout/restore.h"

#include "codec/model/layout/families.h"
#include "codec/model/layout/pattern.h"
#include "codec/model/layout/text_model.h"

static const struct qfs_rewrite_rule language_model_alone[] = {
    {"language_model.*", "*"},
    {"model.language_model.*", "model.*"},
    {0},
};

static const struct qfs_family *find(const struct qfs_family *family, const struct qfs_clues *clues)
{
    while (family->types && *family->types && !qfs_words_include(family->types, clues->type) &&
           !qfs_words_include(family->types, clues->text_type))
        family++;
    return family->types ? family : NULL;
}

static bool follow(GPtrArray **tensors, const struct qfs_family *families,
                   const struct qfs_clues *clues, GError **error)
{
    for (const struct qfs_family *row = find(families, clues); row; row = find(row + 1, clues)) {
        if (row->mlx_loss && clues->is_from_mlx)
            return qfs_fail(error, "MLX's converter %s", row->mlx_loss);
        for (size_t i = 0; i < QFS_FAMILY_TABLES_MAX && row->tables[i]; i++) {
            if (!qfs_rewrite(tensors, row->tables[i], clues, error))
                return false;
        }
    }
    return true;
}

static bool has_tower_config(const struct qfs_clues *clues)
{
    const cJSON *vision = qfs_json_get(clues->config, "vision_config");

    return clues->text_config != clues->config || (vision && vision->child);
}

/* Refuses what MLX has done to a model that no table accounts for. */
static bool check_mlx(GPtrArray **tensors, const struct qfs_clues *clues, bool is_alone,
                      GError **error)
{
    bool sees = find(qfs_mlx_vision_families, clues);

    if (!qfs_rewrite(tensors, qfs_mlx_remains, clues, error))
        return false;
    if (!sees && !is_alone && has_tower_config(clues))
        return qfs_fail(error, "the layout that MLX gives a model of type \"%.100s\" is unknown",
                        clues->type ? clues->type : "");
    return (sees && !is_alone) || find(qfs_mlx_text_families, clues) ||
           qfs_rewrite(tensors, qfs_mlx_strangers, clues, error);
}

static bool has_head(const GPtrArray *tensors)
{
    for (guint i = 0; i < tensors->len; i++) {
        if (g_str_equal(((const struct qfs_tensor *)tensors->pdata[i])->name, "lm_head.weight"))
            return true;
    }
    return false;
}

bool qfs_layout_restore(struct qfs_model *model, GError **error)
{
    if (model->container->type->holds_documents)
        return true;

    struct qfs_clues clues = qfs_clues_find(model, model->config);
    g_autoptr(GPtrArray) tensors = g_ptr_array_ref(model->tensors);
    bool is_alone =
        clues.type && clues.is_from_mlx && clues.is_text_only && !qfs_towers_are_optional(&clues);
    bool was_within =
        is_alone && (has_tower_config(&clues) || find(qfs_mlx_vision_families, &clues));

    if (was_within && !qfs_text_model_exists(&clues))
        return qfs_fail(error, "MLX's converter has dropped its vision tower, and transformers has "
                               "no class for its language model alone");
    if (!(is_alone ? qfs_rewrite(&tensors, language_model_alone, &clues, error)
                   : follow(&tensors, qfs_mlx_vision_families, &clues, error)) ||
        !follow(&tensors, qfs_mlx_text_families, &clues, error) ||
        !follow(&tensors, qfs_quantizer_families, &clues, error) ||
        (clues.is_from_mlx && !check_mlx(&tensors, &clues, is_alone, error)))
        return false;
    if (was_within)
        qfs_text_model_promote(model->config, has_head(tensors));
    else if (clues.is_from_mlx && qfs_towers_are_optional(&clues))
        qfs_towers_drop_missing(model->config, &clues);
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&tensors);
    return true;
}
