#include "codec/scheme/convention/table.h"

#include "codec/scheme/convention/conventions.h"
#include "codec/scheme/setting_check.h"

/* The schemes before this one need no settings, so those of their models may say what they like. */
static bool check_settings(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (plan->memo)
        return true;
    qfs_plan_new_memo(plan, 1, g_free);
    plan->self_described = plan->tensors->len;
    return plan->self_described > 0 ||
           qfs_settings_check_model(plan->quantization, plan->container, error);
}

static const struct {
    qfs_scheme_fn *claim;
    const char *methods; /* the quant_methods that announce it, as for qfs_is_one_of() */
    bool also_block_types;
} schemes[] = {
    {qfs_scheme_turbo2bit},
    {qfs_scheme_described},
    {check_settings},
    {qfs_scheme_bitsandbytes, "bitsandbytes*"},
    {qfs_scheme_int4},
    {qfs_scheme_moshi_q8},
    {qfs_scheme_torchao, "torchao"},
    {qfs_scheme_hqq, "hqq"},
    {qfs_scheme_mlx, "mlx"},
    {qfs_scheme_gptq, "gptq|" QFS_AUTO_ROUND},
    {qfs_scheme_awq, "awq"},
    {qfs_scheme_comfyui},
    {qfs_scheme_modelopt, "modelopt*"},
    {qfs_scheme_quark, "quark"},
    {qfs_scheme_compressed_tensors, "compressed-tensors"},
    {qfs_scheme_mxfp4, "mxfp4"},
    {qfs_scheme_llm_int8},
    {qfs_scheme_fp8, "*fp8"},
    /* These come last: what no convention has claimed is refused, or is what its type says. */
    {qfs_scheme_bitsandbytes_orphan},
    {qfs_scheme_unsupported},
    {qfs_scheme_unexplained},
    {qfs_scheme_companions},
    {qfs_scheme_fp8_unscaled},
    {qfs_scheme_gguf_fp8, .also_block_types = true},
    {qfs_scheme_typed, .also_block_types = true},
};

bool qfs_scheme_check_method(const struct qfs_announcement *announcement, GError **error)
{
    for (size_t s = 0; s < G_N_ELEMENTS(schemes); s++) {
        if (schemes[s].methods && qfs_is_one_of(announcement->method, schemes[s].methods))
            return true;
    }
    return !announcement->method ||
           qfs_fail(error, "the quant_method \"%.200s\" in %s is not supported",
                    announcement->method, announcement->place);
}

static bool offer_each(struct qfs_plan *plan, qfs_scheme_fn *claim, GError **error)
{
    bool ok = true;

    for (guint i = 0; ok && i < plan->container->tensors->len; i++) {
        const struct qfs_stored *stored = plan->container->tensors->pdata[i];

        ok = plan->claimed[i] || claim(plan, stored, error) ||
             qfs_source_blame(stored->source, error);
    }
    if (plan->memo)
        plan->free_memo(g_steal_pointer(&plan->memo));
    return ok;
}

GPtrArray *qfs_scheme_plan(const struct qfs_container *container,
                           const struct qfs_quantization *quantization, bool *quantized,
                           GError **error)
{
    g_autoptr(GPtrArray) tensors = qfs_tensors_new();
    g_autofree bool *claimed = g_new0(bool, container->tensors->len);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    struct qfs_plan plan = {.quantization = quantization,
                            .kept = kept,
                            .container = container,
                            .tensors = tensors,
                            .claimed = claimed};

    for (size_t s = 0; s < G_N_ELEMENTS(schemes); s++) {
        if ((!container->type->has_block_types || schemes[s].also_block_types) &&
            !offer_each(&plan, schemes[s].claim, error))
            return NULL;
    }
    *quantized = plan.quantized;
    return g_steal_pointer(&tensors);
}
