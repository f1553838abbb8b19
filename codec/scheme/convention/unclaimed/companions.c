/*
 * Tensors that are left over beside a decoded layer. A loader would pass over them, and compute
 * something else if they are a rotation, a scale or a low-rank branch that the quantizer's own
 * layer applies.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/scheme/scaled.h"

#include <string.h>

enum {
    /* How many dots and underscores from its end the name of a tensor's layer may lie. */
    SEPARATORS_MAX = 8,
};

enum layer_kind {
    NO_LAYER,
    LINEAR, /* it has only its weight and a bias */
    STACK,  /* likewise, but it is fused experts, whose parts follow an underscore */
    ROUTER, /* it may have parameters of its own */
    CAST,   /* to FP8, which takes in layers of every kind, and keeps their branches */
};

/* Both lists are matched as by qfs_is_one_of(). */
static const struct effect {
    const char *text;
    const char *parts;    /* what follows the name of a decoded layer */
    const char *anywhere; /* whole names, beside such a layer or not */
    bool spares_casts;
} effects[] = {
    {"adds a low-rank branch", "lora*|*_lora*|eora*|svd*|adapter*|proj_down*|proj_up*|correction*",
     "*svdquant_lora*", true},
    {"rotates the layer's input or output",
     "*rotat*|had_*|*transform|*transform.*|perm*|*_perm|*_permutation",
     "*hadamard*|*spinquant*|*quarot*|*.had_K|*input_rotation*"},
    {"scales the layer's input", "*smooth*|*prescale*|*pre_scale*|*act_scales|*channel_scales",
     "*pre_quant_scale|*smooth_scale*|*smooth_factor*"},
};

/* What calibration leaves behind, and notes. They are dropped. */
static const char harmless[] =
    "*_amax|*.amax|amax|*observer*|calib*|version|*_version|_extra_state";

/* Adds to the memo, which gives the kind of each decoded layer by its name. */
static void add_layer(GHashTable *layers, const char *name, const struct qfs_shape *shape,
                      enum layer_kind kind)
{
    char *layer = qfs_text_strip_suffix(name, (const char *const[]){".weight", NULL});

    if (!layer && kind == LINEAR && g_str_has_suffix(name, "_proj"))
        g_hash_table_insert(layers, g_strdup(name), GINT_TO_POINTER(STACK));
    if (layer && kind == LINEAR && qfs_is_one_of(layer, "gate|*.gate|*router"))
        kind = ROUTER;
    if (layer && shape->rank >= 2)
        g_hash_table_insert(layers, g_steal_pointer(&layer), GINT_TO_POINTER(kind));
    g_free(layer);
}

static GHashTable *decoded_layers(struct qfs_plan *plan)
{
    if (plan->memo)
        return plan->memo;
    plan->memo = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    plan->free_memo = (GDestroyNotify)g_hash_table_unref;
    for (guint i = plan->self_described; i < plan->tensors->len; i++) {
        const struct qfs_tensor *tensor = plan->tensors->pdata[i];

        add_layer(plan->memo, tensor->name, &tensor->shape, LINEAR);
    }
    for (guint i = 0; i < plan->container->tensors->len; i++) {
        const struct qfs_stored *stored = plan->container->tensors->pdata[i];

        if (!plan->claimed[i] && qfs_scaled_fp8_code(stored->type, NULL))
            add_layer(plan->memo, stored->name, &stored->shape, CAST);
    }
    return plan->memo;
}

/* What follows the name of the innermost decoded layer that `name` lies in, or NULL. */
static const char *find_part(GHashTable *layers, const char *name, enum layer_kind *kind)
{
    g_autofree char *layer = g_strdup(name);
    size_t at = strlen(name);

    for (int tried = 0; at > 0 && tried < SEPARATORS_MAX;) {
        if (!strchr("._", layer[--at]))
            continue;
        layer[at] = '\0';
        tried++;
        *kind = GPOINTER_TO_INT(g_hash_table_lookup(layers, layer));
        if (*kind == STACK || (*kind && name[at] == '.' && !g_str_equal(name + at, ".weight")))
            return name + at + 1;
    }
    *kind = NO_LAYER;
    return NULL;
}

static bool is_models_own(const char *part, enum layer_kind kind)
{
    if (kind == ROUTER || strchr(part, '.'))
        return !qfs_is_one_of(part, "weight*|*quantizer.*");
    return qfs_is_one_of(part, "bias|e_score_correction_bias");
}

bool qfs_scheme_companions(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    GHashTable *layers = decoded_layers(plan);
    enum layer_kind kind;

    if (g_hash_table_size(layers) == 0)
        return true;

    const char *part = find_part(layers, stored->name, &kind);

    for (const struct effect *effect = effects; effect < effects + G_N_ELEMENTS(effects);
         effect++) {
        if ((qfs_is_one_of(part, effect->parts) && !(kind == CAST && effect->spares_casts)) ||
            qfs_is_one_of(stored->name, effect->anywhere))
            return qfs_fail(error, "tensor \"%s\": it %s at run time, which is not supported",
                            stored->name, effect->text);
    }
    if (!part || kind == CAST || qfs_scaled_drop_run_time(plan, stored))
        return true;
    if (qfs_is_one_of(part, harmless)) {
        qfs_plan_claim(plan, stored);
        return true;
    }
    return is_models_own(part, kind) ||
           qfs_fail(error,
                    "tensor \"%s\": it is a part of a quantized layer that is not supported, and "
                    "may change the values",
                    stored->name);
}
