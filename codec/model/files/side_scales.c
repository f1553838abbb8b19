#include "codec/model/files/side_scales.h"

#include "codec/base/text.h"
#include "codec/model/files/name.h"

#include <string.h>

#define EXTENSION ".safetensors"

/* The name of a file of scales is that of its model, less the extension, and one of these. */
static const char *const endings[] = {
    "_scale" EXTENSION, "_scales" EXTENSION, "-scale" EXTENSION, "-scales" EXTENSION,
    ".scale" EXTENSION, ".scales" EXTENSION, "_map" EXTENSION,   NULL};

/* Files that qfs cannot read, or cannot tell the owner of. A star stands for the model's name. */
static const char *const doubtful[] = {
    "*_scale.pt",       "*_scales.pt",          "*_map.pt", "*_scale.json", "*_scales.json",
    "scales" EXTENSION, "fp8_scales" EXTENSION, NULL};

static bool is_fp8_matrix(const struct qfs_stored *stored)
{
    return stored->type->class == QFS_DTYPE_MINIFLOAT && stored->shape.rank >= 2;
}

/* Whether it has FP8 matrices, and no scales of its own under the usual names. */
static bool may_lack_scales(const struct qfs_container *container)
{
    bool has_codes = false;

    for (guint i = 0; i < container->tensors->len; i++) {
        const struct qfs_stored *stored = container->tensors->pdata[i];

        if (strstr(stored->name, "weight_scale") || strstr(stored->name, "scale_weight"))
            return false;
        has_codes |= is_fp8_matrix(stored);
    }
    return has_codes;
}

/* X_scale may as well be another release of the model, with scales inside it. */
static bool has_weights(const struct qfs_container *container)
{
    for (guint i = 0; i < container->tensors->len; i++) {
        const struct qfs_stored *stored = container->tensors->pdata[i];

        if (stored->shape.rank >= 2 && stored->values > stored->shape.dims[0] &&
            g_str_has_suffix(stored->name, "weight"))
            return true;
    }
    return false;
}

static bool has_only_numbers(const struct qfs_container *container)
{
    for (guint i = 0; i < container->tensors->len; i++) {
        if (((const struct qfs_stored *)container->tensors->pdata[i])->values != 1)
            return false;
    }
    return true;
}

static bool check_not_scales(const char *file, const struct qfs_container *container,
                             struct qfs_sources *sources, GError **error)
{
    g_autofree char *stem = qfs_text_strip_suffix(file, endings);
    g_autofree char *owner = stem ? g_strconcat(stem, EXTENSION, NULL) : NULL;

    return !owner || !has_only_numbers(container) || !qfs_sources_find(sources, owner) ||
           qfs_fail(error, "it is no model, but the scales of %s: use the view of that", owner);
}

static bool check_owners(const struct qfs_container *container, const struct qfs_container *side,
                         GError **error)
{
    for (guint i = 0; i < side->tensors->len; i++) {
        const struct qfs_stored *scale = side->tensors->pdata[i];
        const struct qfs_stored *weight = qfs_container_find(container, scale->name, ".weight");

        if (weight && !is_fp8_matrix(weight))
            return qfs_fail(error, "tensor \"%s\": it has a scale in %s, so it should be FP8",
                            weight->name, scale->source->name);
    }
    return true;
}

static bool check_doubtful(const char *stem, struct qfs_sources *sources, GError **error)
{
    for (const char *const *pattern = doubtful; *pattern; pattern++) {
        g_autofree char *name =
            **pattern == '*' ? g_strconcat(stem, *pattern + 1, NULL) : g_strdup(*pattern);

        if (qfs_sources_find(sources, name))
            return qfs_fail(error, "%s may hold the scales of its FP8, which is not supported",
                            name);
    }
    return true;
}

bool qfs_side_scales_read(const char *file, const struct qfs_container *container,
                          struct qfs_sources *sources, struct qfs_container **scales,
                          GError **error)
{
    if (!check_not_scales(file, container, sources, error))
        return qfs_source_blame(container->first_source, error);
    if (!may_lack_scales(container))
        return true;

    g_autofree char *stem = qfs_model_name_family(file);

    for (const char *const *ending = endings; *ending; ending++) {
        g_autofree char *name = g_strconcat(stem, *ending, NULL);

        if (!qfs_sources_find(sources, name))
            continue;

        const struct qfs_source *source = qfs_sources_open(sources, name, error);
        g_autoptr(qfs_container) side = qfs_container_new(&qfs_safetensors);

        if (!source || !qfs_container_read(side, source, error))
            return false;
        if (!has_weights(side)) {
            *scales = g_steal_pointer(&side);
            return check_owners(container, *scales, error) ||
                   qfs_source_blame(container->first_source, error);
        }
    }
    return check_doubtful(stem, sources, error) || qfs_source_blame(container->first_source, error);
}
